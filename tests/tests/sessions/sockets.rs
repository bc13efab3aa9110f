//! Whole sessions on loopback sockets, and on sockets that fail as real ones do.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Instant;

use tickwire::prelude::*;
use tickwire::transport::{Conditions, DropCause};
use tickwire_transport::internal::MAX_INBOUND_DATAGRAM;
use tickwire_transport::{ConditionedSocket, DatagramSocket, UdpSocket};

use crate::ferry::*;
use crate::support::SECOND;

/// A loopback socket whose calls keep failing with `fault`, or having to wait if there is none.
#[derive(Debug)]
struct Moody {
    socket: UdpSocket,
    fault: Option<ErrorKind>,
    calls: [u32; 2],
}

impl Moody {
    fn boxed(fault: Option<ErrorKind>) -> Box<dyn DatagramSocket> {
        let socket = UdpSocket::bind(([127, 0, 0, 1], 0).into()).unwrap();
        Box::new(Self {
            socket,
            fault,
            calls: [0; 2],
        })
    }

    fn trouble<T>(
        &mut self,
        direction: usize,
        every: u32,
        cx: &Context<'_>,
    ) -> Option<Poll<io::Result<T>>> {
        self.calls[direction] += 1;
        self.calls[direction]
            .is_multiple_of(every)
            .then(|| match self.fault {
                Some(kind) => Poll::Ready(Err(kind.into())),
                None => {
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
            })
    }
}

impl DatagramSocket for Moody {
    fn poll_recv_from(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.trouble(0, 2, cx)
            .unwrap_or_else(|| self.socket.poll_recv_from(cx, datagram))
    }

    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>> {
        self.trouble(1, 5, cx)
            .unwrap_or_else(|| self.socket.poll_send_to(cx, datagram, to))
    }

    fn local_addr(&self) -> SocketAddr {
        self.socket.local_addr()
    }
}

fn harbour() -> ServerBuilder<Ferry> {
    ServerBuilder::new(FERRY, Harbour::default())
}

fn sailor(server: SocketAddr) -> ClientBuilder<Ferry> {
    ClientBuilder::direct(FERRY, server).join_data(Role::Sailor("ann".into()))
}

/// Waits for snapshots and for the answer to a command, with no attempt failing on the way.
#[track_caller]
fn play(client: &mut Client<Ferry>) {
    let (deadline, mut answered) = (Instant::now() + 30 * SECOND, false);
    while !answered || client.stats().snapshots < 3 {
        assert!(Instant::now() < deadline, "{}", client.stats());
        std::thread::sleep(SECOND / 100);
        client.update();
        while let Some(event) = client.poll_event() {
            match event {
                Event::Joined(_) => drop(client.command(&Order::Count(1)).unwrap()),
                Event::CommandDone(_, outcome) => answered = outcome.is_ok(),
                Event::Retrying(_) | Event::Disconnected(_) => panic!("{event:?}"),
                _ => {}
            }
        }
    }
}

/// Both ends on sockets that `open` makes.
fn play_on(open: fn() -> Box<dyn DatagramSocket>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let (server, driver) = runtime
        .block_on(async { harbour().serve_on(open()) })
        .unwrap();
    let driver = std::thread::spawn(move || runtime.block_on(driver));
    let client = sailor(server.local_addr()).datagram_socket(move |_| Ok(open()));
    play(&mut client.connect().unwrap());
    drop(server);
    driver.join().unwrap().unwrap();
}

/// Windows reports a dead peer's ICMP message as the failure of the next call, whoever that is for.
#[test]
fn resets_from_a_dead_peer_disturb_nobody() {
    play_on(|| Moody::boxed(Some(ErrorKind::ConnectionReset)));
}

#[test]
fn resets_disturb_nobody_behind_a_conditioner() {
    play_on(|| {
        let socket = Moody::boxed(Some(ErrorKind::ConnectionReset));
        Box::new(ConditionedSocket::new(socket, Conditions::lan(), 1).unwrap())
    });
}

#[test]
fn a_socket_that_would_block_is_tried_again() {
    play_on(|| Moody::boxed(None));
}

#[tokio::test]
async fn a_socket_that_is_broken_stops_the_server_with_its_error() {
    let (server, driver) = harbour()
        .serve_on(Moody::boxed(Some(ErrorKind::NetworkDown)))
        .unwrap();
    assert_eq!(driver.await.unwrap_err().kind(), ErrorKind::NetworkDown);
    assert!(!server.is_running());
}

#[test]
fn oversize_and_empty_datagrams_are_counted_and_disturb_nobody() {
    let server = harbour().bind("127.0.0.1:0").unwrap();
    let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    for len in [MAX_INBOUND_DATAGRAM, MAX_INBOUND_DATAGRAM + 1, 0, 9000] {
        sender.send_to(&vec![0; len], server.local_addr()).unwrap();
    }
    play(&mut sailor(server.local_addr()).connect().unwrap());
    let drops = server.stats().transport.drops;
    assert_eq!(
        [DropCause::Oversize, DropCause::Undersize].map(|cause| drops.get(cause)),
        [2, 1]
    );
}

/// Only Linux has all of 127.0.0.0/8 on its loopback interface.
#[test]
#[cfg(target_os = "linux")]
fn a_server_on_all_interfaces_answers_from_the_address_that_was_dialled() {
    let open = harbour().configure(|config| config.admission = tickwire::server::Admission::Open);
    let server = open.bind("0.0.0.0:0").unwrap();
    let address = ([127, 0, 0, 2], server.local_addr().port()).into();
    play(&mut sailor(address).connect().unwrap());
}

/// A datagram that the first poll does not send waits for its resend, 200 ms later.
#[tokio::test]
async fn a_join_leaves_on_the_first_poll_of_a_new_socket() {
    for conditions in [None, Some(Conditions::default())] {
        let server = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        server.set_read_timeout(Some(5 * SECOND)).unwrap();
        let mut client = sailor(server.local_addr().unwrap());
        if let Some(conditions) = conditions {
            client = client.conditions(conditions);
        }
        let (_client, driver) = client.connect_with_driver().unwrap();
        // With no await, the runtime never learns that the socket is writable.
        let (mut driver, waker) = (std::pin::pin!(driver), std::task::Waker::noop());
        for _ in 0..3 {
            _ = driver.as_mut().poll(&mut Context::from_waker(waker));
        }
        assert!(server.recv(&mut [0; MAX_INBOUND_DATAGRAM]).unwrap() > 0);
    }
}

#[test]
#[ignore = "needs IPv6"]
fn an_ipv6_socket_serves_clients_of_either_family() {
    // The mapped form of 127.0.0.1 is dual stack without listening beyond loopback.
    for (listen, dial) in [("[::1]:0", "::1"), ("[::ffff:127.0.0.1]:0", "127.0.0.1")] {
        let server = harbour().bind(listen).unwrap();
        let address = SocketAddr::new(dial.parse().unwrap(), server.local_addr().port());
        play(&mut sailor(address).connect().unwrap());
    }
}

// Elsewhere, a datagram on loopback may still be on its way when it has been sent.
#[cfg(target_os = "linux")]
#[test]
fn an_engines_tick_finds_every_datagram_read_however_busy_the_server_is() {
    use crate::busy::Hall;

    let server = ServerBuilder::new(Hall, Hall).configure(|config| config.auto_tick = false);
    let server = server.bind("127.0.0.1:0").unwrap();
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = || socket.send_to(&[0], server.local_addr()).unwrap();
    let read = || server.stats().transport.drops.total();
    send();
    let started = Instant::now();
    while read() == 0 {
        assert!(started.elapsed() < 10 * SECOND);
        std::thread::yield_now();
    }
    for round in 1..=50 {
        (0..20).for_each(|_| _ = send());
        server.tick();
        assert_eq!(read(), 1 + 20 * round);
    }
}
