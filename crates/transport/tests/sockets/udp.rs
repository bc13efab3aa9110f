use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use tickwire_transport::internal::MAX_INBOUND_DATAGRAM;
use tickwire_transport::{DatagramSocket, Endpoint, UdpSocket};

fn bind(address: &str) -> UdpSocket {
    UdpSocket::bind(address.parse().unwrap()).unwrap()
}

/// Sends `len` bytes, and gives the source and length that the other socket sees.
async fn pass(
    from: &mut dyn DatagramSocket,
    to: &mut dyn DatagramSocket,
    address: SocketAddr,
    len: usize,
) -> (SocketAddr, usize) {
    let mut datagram = vec![1; len];
    from.send_to(&datagram, address).await.unwrap();
    from.flush().await.unwrap();
    let arrival = tokio::time::timeout(Duration::from_secs(30), to.recv_from(&mut datagram));
    (arrival.await.expect("it was lost").unwrap(), datagram.len())
}

#[tokio::test]
async fn an_oversize_datagram_still_reads_as_oversize() {
    for bind in [UdpSocket::bind, UdpSocket::bind_server] {
        let mut server = bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = server.local_addr();
        let mut client = UdpSocket::for_peer(address).unwrap();
        let max = MAX_INBOUND_DATAGRAM;
        for len in [0, max, max + 1, max + 2, 8000, 65_507, 1] {
            assert_eq!(
                pass(&mut client, &mut server, address, len).await,
                (client.local_addr(), len.min(max + 1))
            );
        }
    }
}

/// Windows tells of each datagram that found its port closed, by failing a later call.
#[tokio::test]
async fn a_dead_peer_and_an_oversize_one_cost_the_others_nothing() {
    for open in [UdpSocket::bind, UdpSocket::bind_server] {
        let mut server = open("127.0.0.1:0".parse().unwrap()).unwrap();
        let server: &mut dyn DatagramSocket = &mut server;
        let address = server.local_addr();
        let [mut player, mut oversize] = [(); 2].map(|()| bind("127.0.0.1:0"));
        let (to_player, from_oversize) = (player.local_addr(), oversize.local_addr());
        // Connected to itself, it keeps its port and refuses everyone else.
        let dead = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let to_dead = dead.local_addr().unwrap();
        dead.connect(to_dead).unwrap();
        for len in 1..=20 {
            server.send_to(b"anyone there?", to_dead).await.unwrap();
            assert_eq!(
                pass(server, &mut player, to_player, len).await,
                (address, len)
            );
            server.send_to(b"anyone there?", to_dead).await.unwrap();
            assert_eq!(
                pass(&mut oversize, server, address, 9000).await.0,
                from_oversize
            );
            assert_eq!(
                pass(&mut player, server, address, len).await,
                (to_player, len)
            );
        }
    }
}

#[tokio::test]
async fn a_datagram_that_cannot_be_sent_is_counted_and_the_next_goes() {
    let (mut client, mut server) = (bind("127.0.0.1:0"), bind("127.0.0.1:0"));
    let address = server.local_addr();
    let socket: &mut dyn DatagramSocket = &mut client;
    socket.send_to(&[0; 70_000], address).await.unwrap();
    assert_eq!(pass(socket, &mut server, address, 5).await.1, 5);
    assert_eq!(client.peer_errors(), 1);
}

#[tokio::test]
#[ignore = "needs IPv6"]
async fn an_ipv6_socket_shows_and_reaches_ipv4_peers_by_their_plain_address() {
    // The mapped form of 127.0.0.1 is dual stack without listening beyond loopback.
    let mut server = bind("[::ffff:127.0.0.1]:0");
    let address = ([127, 0, 0, 1], server.local_addr().port()).into();
    let mut client = UdpSocket::for_peer(address).unwrap();
    let (from, _) = pass(&mut client, &mut server, address, 1).await;
    assert_eq!(from, client.local_addr());
    assert_eq!(pass(&mut server, &mut client, from, 1).await.0, address);
}

#[tokio::test]
#[ignore = "needs IPv6"]
async fn ipv6_peers_reach_each_other() {
    let mut server = bind("[::1]:0");
    let address = server.local_addr();
    let mut client = UdpSocket::for_peer(address).unwrap();
    assert_eq!(
        pass(&mut client, &mut server, address, 1).await.0,
        client.local_addr()
    );
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_batch_is_answered_from_the_addresses_that_it_came_to_and_keeps_its_times() {
    use std::future::poll_fn;
    use std::time::Instant;

    let mut server = UdpSocket::bind_server("0.0.0.0:0".parse().unwrap()).unwrap();
    let dialled = [2, 2, 3, 1].map(|host| ([127, 0, 0, host], server.local_addr().port()).into());
    let client = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    // Linux turns its stamps on a moment after the first socket asks, and until then stamps a
    // datagram when it is read.
    let deadline = Instant::now() + Duration::from_secs(30);
    let mut are_stamped = false;
    while !are_stamped {
        assert!(Instant::now() < deadline);
        let before = Instant::now();
        for address in dialled {
            client.send_to::<SocketAddr>(b"?", address).unwrap();
        }
        let (sent, mut arrivals) = (before..Instant::now(), Vec::new());
        for _ in dialled {
            let arrival = poll_fn(|cx| server.poll_recv(cx, &mut Vec::new())).await;
            arrivals.push(arrival.unwrap());
        }
        are_stamped = arrivals.iter().all(|it| sent.contains(&it.at.unwrap()));
        for arrival in arrivals {
            let sent = poll_fn(|cx| server.poll_send(cx, b"!", arrival.route)).await;
            sent.unwrap();
        }
        poll_fn(|cx| server.poll_flush(cx)).await.unwrap();
        assert_eq!(
            dialled.map(|_| client.recv_from(&mut [0]).unwrap().1),
            dialled
        );
    }
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let holder = bind("127.0.0.1:0");
    let error = UdpSocket::bind(holder.local_addr()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AddrInUse);
    assert!(error.to_string().contains(&holder.local_addr().to_string()));
}

#[test]
fn binding_outside_a_runtime_is_an_error() {
    assert!(UdpSocket::bind("127.0.0.1:0".parse().unwrap()).is_err());
}

#[tokio::test]
async fn an_ip_address_resolves_to_itself() {
    let endpoint: Endpoint = "::1:7000".parse().unwrap();
    assert_eq!(
        endpoint.resolve().await.unwrap(),
        ["[::1]:7000".parse().unwrap()]
    );
}
