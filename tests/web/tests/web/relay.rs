//! A network between a browser and a server, on a second loopback address with the same ports.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tickwire::transport::{Conditions, DatagramSocket};
use tickwire_transport::internal::Background;
use tickwire_transport::{ConditionedSocket, UdpSocket};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};

use crate::support::hello;

const FRONT: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub(crate) struct Relay {
    pub(crate) address: SocketAddr,
    pub(crate) udp: Arc<Udp>,
    /// A change cuts every TCP connection, and its end stops the relay.
    pub(crate) cut: watch::Sender<()>,
    _thread: Background,
}

#[derive(Default)]
pub(crate) struct Udp {
    /// Drops WebTransport's packets in silence, as a firewall does.
    pub(crate) is_blocked: AtomicBool,
    /// QUIC's bytes, down and up.
    pub(crate) bytes: [AtomicU64; 2],
}

impl Relay {
    /// The conditions are for UDP alone.
    pub(crate) fn to(server: SocketAddr, conditions: Conditions) -> Self {
        let quic = SocketAddr::new(server.ip(), hello(server).port.unwrap());
        let (address, udp) = ((FRONT, server.port()).into(), Arc::<Udp>::default());
        let (cut, mut cuts) = watch::channel(());
        let ((), thread) = Background::spawn("relay", || {
            let listener = tickwire_transport::internal::tcp::bind(address)?;
            listener.set_nonblocking(true)?;
            tokio::spawn(relay_tcp(
                TcpListener::from_std(listener)?,
                server,
                cuts.clone(),
            ));
            let front = Box::new(UdpSocket::bind((FRONT, quic.port()).into())?);
            let front = ConditionedSocket::new(front, conditions, 1).unwrap();
            tokio::spawn(relay_udp(Box::new(front), quic, Arc::clone(&udp)));
            std::io::Result::Ok(((), async move { while cuts.changed().await.is_ok() {} }))
        })
        .unwrap();
        Self {
            address,
            udp,
            cut,
            _thread: thread,
        }
    }
}

async fn relay_tcp(listener: TcpListener, server: SocketAddr, cuts: watch::Receiver<()>) {
    while let Ok((mut front, _)) = listener.accept().await {
        let (mut back, mut cuts) = (TcpStream::connect(server).await.unwrap(), cuts.clone());
        cuts.mark_unchanged();
        [&front, &back]
            .iter()
            .for_each(|it| it.set_nodelay(true).unwrap());
        tokio::spawn(async move {
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut front, &mut back) => {}
                _ = cuts.changed() => {}
            }
        });
    }
}

async fn relay_udp(mut front: Box<dyn DatagramSocket>, server: SocketAddr, udp: Arc<Udp>) {
    let (answers, mut answered) = mpsc::channel::<(SocketAddr, Vec<u8>)>(1024);
    let (mut backs, mut datagram) = (HashMap::new(), Vec::new());
    let passes = |way: usize, datagram: &[u8]| {
        udp.bytes[way].fetch_add(datagram.len() as u64, Relaxed);
        !udp.is_blocked.load(Relaxed)
    };
    loop {
        tokio::select! {
            Ok(browser) = front.recv_from(&mut datagram) => if passes(1, &datagram) {
                let back = backs.entry(browser).or_insert_with(|| open_back(browser, answers.clone()));
                back.send_to(&datagram, server).await.ok();
            },
            Some((browser, datagram)) = answered.recv() => if passes(0, &datagram) {
                front.send_to(&datagram, browser).await.unwrap();
            },
        }
    }
}

fn open_back(
    browser: SocketAddr,
    answers: mpsc::Sender<(SocketAddr, Vec<u8>)>,
) -> Arc<tokio::net::UdpSocket> {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let socket = Arc::new(tokio::net::UdpSocket::from_std(socket).unwrap());
    let reader = Arc::clone(&socket);
    tokio::spawn(async move {
        let mut datagram = [0; 1500];
        while let Ok(len) = reader.recv(&mut datagram).await {
            answers.send((browser, datagram[..len].to_vec())).await.ok();
        }
    });
    socket
}
