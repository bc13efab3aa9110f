//! An encrypted pipe over real UDP and a simulated bad network, with nothing above the transport.
//!
//! The client knows the server's public identity key. The two agree on session keys in one frame
//! each way. The client then sends each line both reliably and unreliably, and the server prints
//! what arrives.

use std::error::Error;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire_seal::{
    ClientHandshake, Entropy, Secrets, ServerHandshake, ServerHello, ServerIdentity, SessionKeys,
    Trust,
};
use tickwire_transport::{
    Channel, ConditionedSocket, Conditions, ConnectionId, DatagramSocket, Dialer, Link, Listener,
    ListenerEvent, UdpSocket,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Both ends mix this into the keys. A game uses its join token's id.
const CONTEXT: &str = "secure_pipe";
const GOSSIP: Channel = Channel::new(0).unwrap();
const LINES: [&str; 4] = ["north", "east", "south", "west"];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let identity = ServerIdentity::generate(&mut Entropy::from_os()?);
    let mut server_socket = UdpSocket::bind("127.0.0.1:0".parse()?)?;
    let address = server_socket.local_addr();
    let udp = Box::new(UdpSocket::for_peer(address)?);
    let mut client_socket = ConditionedSocket::new(udp, Conditions::mobile(), 1)?;

    let (lines, ()) = tokio::try_join!(
        server(&mut server_socket, &identity),
        client(&mut client_socket, address, identity.public_key()),
    )?;
    assert_eq!(lines, LINES);
    Ok(())
}

async fn client(socket: &mut dyn DatagramSocket, server: SocketAddr, identity: [u8; 32]) -> Result {
    let mut entropy = Entropy::from_os()?;
    let handshake = ClientHandshake::new(&mut entropy);
    let mut dialer = Dialer::new(Instant::now(), Default::default(), entropy)?;
    // A server sends a new peer at most three times what it got, so the hello is padded.
    let hello = [&handshake.public_key()[..], &[0; 128]].concat();
    dialer.link_mut().send_frame(&hello)?;

    let mut reply = Vec::new();
    while !dialer.link_mut().poll_frame(&mut reply) {
        drive(&mut dialer, socket, server).await?;
        dialer.link().close_cause().map_or(Ok(()), Err)?;
    }
    let (id, rest) = reply.split_first_chunk().ok_or("short reply")?;
    let (public_key, signature) = rest.split_at_checked(32).ok_or("short reply")?;
    let hello = ServerHello {
        public_key,
        signature,
        binding: &[],
        error: "",
    };
    let trust = Trust::new(&identity);
    let (session, _) = handshake.finish(CONTEXT, &hello, &trust)?;
    secure(
        dialer.link_mut(),
        session,
        ConnectionId(u32::from_le_bytes(*id)),
    );

    for line in LINES {
        dialer.link_mut().send_frame(line.as_bytes())?;
        dialer.link_mut().send_unreliable(GOSSIP, line.as_bytes())?;
    }
    dialer.link_mut().close();
    while dialer.link().close_cause().is_none() {
        drive(&mut dialer, socket, server).await?;
    }
    let rtt = dialer.link().stats().rtt.unwrap_or_default();
    println!("client: done, round trip {rtt:.0?}");
    Ok(socket.flush().await?)
}

/// Sends what is ready, then waits for one datagram or the next deadline.
async fn drive(dialer: &mut Dialer, socket: &mut dyn DatagramSocket, server: SocketAddr) -> Result {
    let mut datagram = Vec::new();
    while dialer.poll_transmit(Instant::now(), &mut datagram) {
        socket.send_to(&datagram, server).await?;
    }
    if let Some(deadline) = dialer.poll_timeout()
        && receive(socket, &mut datagram, deadline).await? == Some(server)
    {
        dialer.handle_datagram(Instant::now(), &mut datagram);
    }
    dialer.handle_timeout(Instant::now());
    Ok(())
}

/// Serves until one link has ended, and gives the lines that came reliably.
async fn server(socket: &mut dyn DatagramSocket, identity: &ServerIdentity) -> Result<Vec<String>> {
    let mut listener = Listener::new(Default::default(), Entropy::from_os()?)?;
    let (mut bytes, mut lines) = (Vec::new(), Vec::new());
    loop {
        while let Some(event) = listener.poll_event() {
            if let ListenerEvent::Closed(_, cause) = event {
                println!("server: {cause}");
                return Ok(lines);
            }
            let id = listener.connection_id(event.link()).ok_or("no link")?;
            let link = listener.link_mut(event.link()).ok_or("no link")?;
            while link.poll_frame(&mut bytes) {
                if link.is_sealed() {
                    // Anyone may use this pipe. A real server checks a credential first.
                    link.mark_authenticated();
                    println!("server: reliable   {}", bytes.escape_ascii());
                    lines.push(String::from_utf8(bytes.clone())?);
                } else {
                    answer_hello(link, id, &bytes, identity)?;
                }
            }
            while link.poll_unreliable(&mut bytes) == Some(GOSSIP) {
                println!("server: unreliable {}", bytes.escape_ascii());
            }
        }
        while let Some(to) = listener.poll_transmit(Instant::now(), &mut bytes) {
            socket.send_to(&bytes, to).await?;
        }
        let idle = Instant::now() + Duration::from_secs(60);
        let deadline = listener.poll_timeout().unwrap_or(idle);
        if let Some(from) = receive(socket, &mut bytes, deadline).await? {
            listener.handle_datagram(Instant::now(), from, &mut bytes);
        }
        listener.handle_timeout(Instant::now());
    }
}

fn answer_hello(
    link: &mut Link,
    id: ConnectionId,
    hello: &[u8],
    identity: &ServerIdentity,
) -> Result {
    let mut entropy = Entropy::from_os()?;
    let client_key = hello.get(..32).ok_or("short hello")?;
    let secrets = Secrets::generate(&mut entropy);
    let (session, reply) =
        ServerHandshake::new(&mut entropy).accept(CONTEXT, client_key, &secrets, identity)?;
    link.send_frame(&[&id.0.to_le_bytes()[..], &reply.public_key, &reply.signature].concat())?;
    secure(link, session, id);
    Ok(())
}

fn secure(link: &mut Link, session: SessionKeys, id: ConnectionId) {
    link.seal(session.sealer, session.opener);
    let (sealer, opener) = session.lane.derive(&id.0.to_le_bytes());
    link.start_lane(sealer, opener, id);
}

async fn receive(
    socket: &mut dyn DatagramSocket,
    datagram: &mut Vec<u8>,
    until: Instant,
) -> Result<Option<SocketAddr>> {
    let received = tokio::time::timeout_at(until.into(), socket.recv_from(datagram)).await;
    Ok(received.ok().transpose()?)
}

#[test]
fn every_line_arrives() {
    main().unwrap();
}
