//! Frames exchanged with kcp-go over loopback, in both directions, plain and keyed.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::net::{SocketAddr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tickwire_seal::{DatagramKey, Entropy};
use tickwire_transport::{
    Dialer, DialerConfig, DropCause, Listener, ListenerConfig, ListenerEvent, Rate, SendError,
};

use crate::fields::same;
use crate::suite::Suite;

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let program = build(&suite.dir().join("peers/kcpgo.go"))?;
    let hex_key = "5c".repeat(32);
    for (name, key) in [("plain", ""), ("keyed", &hex_key)] {
        suite.case("we dial, 300 frames", name, || dial(&program, key));
        suite.case("it dials, 300 frames", name, || serve(&program, key));
    }
    suite.case("it answers keepalives", "plain", || idle(&program));
    Ok(())
}

const FRAMES: usize = 300;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Builds the peer beside this program.
fn build(source: &Path) -> Result<PathBuf> {
    let program = std::env::current_exe()?.with_file_name("kcp-go-peer");
    let built = Command::new("go")
        .args(["build", "-o"])
        .args([&program, source])
        .envs([("GO111MODULE", "off"), ("GOPATH", "/usr/share/gocode")])
        .env("GOCACHE", program.with_file_name("go-cache"))
        .output()
        .context("cannot run go; install golang-go and golang-github-xtaci-kcp-dev")?;
    ensure!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    Ok(program)
}

/// A running peer, which is stopped when dropped.
struct Peer(Child);

impl Peer {
    fn start(program: &Path, role: &str, address: &str, key: &str) -> Result<Self> {
        let mut command = Command::new(program);
        command
            .args([role, address])
            .args((!key.is_empty()).then_some(key));
        Ok(Self(command.stdout(Stdio::piped()).spawn()?))
    }

    fn stdout(&mut self) -> Result<impl BufRead + use<>> {
        Ok(BufReader::new(self.0.stdout.take().context("no output")?))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A loopback socket that waits briefly for each datagram, and fails once time is up.
struct Socket {
    socket: UdpSocket,
    opened: Instant,
}

impl Socket {
    fn bind() -> Result<Self> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_read_timeout(Some(Duration::from_millis(2)))?;
        let opened = Instant::now();
        Ok(Self { socket, opened })
    }

    fn receive(&self, datagram: &mut Vec<u8>) -> Result<Option<SocketAddr>> {
        ensure!(self.opened.elapsed() < TIME_LIMIT, "out of time");
        datagram.resize(2048, 0);
        match self.socket.recv_from(datagram) {
            Ok((len, from)) => {
                datagram.truncate(len);
                Ok(Some(from))
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Our dialer, aimed at a kcp-go echo server of its own.
struct Call {
    dialer: Dialer,
    socket: Socket,
    server: SocketAddr,
    _peer: Peer,
}

impl Call {
    fn start(program: &Path, key: &str, mut config: DialerConfig) -> Result<Self> {
        let mut peer = Peer::start(program, "serve", "127.0.0.1:0", key)?;
        let line = peer
            .stdout()?
            .lines()
            .next()
            .context("the peer did not start")??;
        config.datagram_key = DatagramKey::parse(key).ok();
        Ok(Self {
            server: line.trim_start_matches("listening ").parse()?,
            dialer: Dialer::new(Instant::now(), config, Entropy::from_seed(1))?,
            socket: Socket::bind()?,
            _peer: peer,
        })
    }

    fn step(&mut self) -> Result<()> {
        let mut datagram = Vec::new();
        while self.dialer.poll_transmit(Instant::now(), &mut datagram) {
            self.socket.socket.send_to(&datagram, self.server)?;
        }
        if self.socket.receive(&mut datagram)? == Some(self.server) {
            self.dialer.handle_datagram(Instant::now(), &mut datagram);
        }
        self.dialer.handle_timeout(Instant::now());
        self.dialer
            .link()
            .close_cause()
            .map_or(Ok(()), |cause| Err(cause.into()))
    }

    fn echo(&mut self, frames: &[Vec<u8>]) -> Result<()> {
        let (mut unsent, mut echo) = (frames.iter().peekable(), Vec::new());
        for (index, expected) in frames.iter().enumerate() {
            while !self.dialer.link_mut().poll_frame(&mut echo) {
                match unsent
                    .peek()
                    .map(|frame| self.dialer.link_mut().send_frame(frame))
                {
                    Some(Ok(())) => drop(unsent.next()),
                    None | Some(Err(SendError::Full)) => self.step()?,
                    Some(Err(error)) => bail!(error),
                }
            }
            ensure!(echo == *expected, "frame {index} came back altered");
        }
        same(self.dialer.link().stats().drops.total(), 0)
    }
}

fn dial(program: &Path, key: &str) -> Result<()> {
    let mut entropy = Entropy::from_seed(2);
    // The extremes, the edge of our segments, and then sizes of every magnitude up to 100 kB.
    let mut sizes = vec![1, 1 << 20, 1121, 1122, 1123];
    sizes.resize_with(FRAMES, || 1e5_f64.powf(entropy.next_f64()) as usize);
    let mut frames: Vec<_> = sizes.into_iter().map(|size| vec![0; size]).collect();
    frames.iter_mut().for_each(|frame| entropy.fill(frame));
    Call::start(program, key, DialerConfig::default())?.echo(&frames)
}

fn idle(program: &Path) -> Result<()> {
    let config = DialerConfig::default();
    let too_long = config.link.silence_timeout + Duration::from_secs(1);
    let mut call = Call::start(program, "", config)?;
    call.echo(&[b"before".to_vec()])?;
    let quiet = Instant::now();
    while quiet.elapsed() < too_long {
        call.step()?;
    }
    call.echo(&[b"after".to_vec()])
}

fn serve(program: &Path, key: &str) -> Result<()> {
    let mut config = ListenerConfig::default();
    config.datagram_key = DatagramKey::parse(key).ok();
    // The peer writes megabytes at once, as no game client does.
    config.datagram_rate = Rate::per_second(1_000_000);
    config.link.send_buffer = 16 << 20;
    let mut listener = Listener::new(config, Entropy::from_seed(1))?;
    let socket = Socket::bind()?;
    let mut peer = Peer::start(
        program,
        "dial",
        &socket.socket.local_addr()?.to_string(),
        key,
    )?;

    let (mut bytes, mut echoed) = (Vec::new(), 0);
    while peer.0.try_wait()?.is_none() {
        if let Some(from) = socket.receive(&mut bytes)? {
            listener.handle_datagram(Instant::now(), from, &mut bytes);
        }
        listener.handle_timeout(Instant::now());
        while let Some(event) = listener.poll_event() {
            if let ListenerEvent::Closed(_, cause) = event {
                bail!(cause);
            }
            let link = listener
                .link_mut(event.link())
                .context("the link is gone")?;
            link.mark_authenticated();
            while link.poll_frame(&mut bytes) {
                link.send_frame(&bytes)?;
                echoed += 1;
            }
        }
        while let Some(to) = listener.poll_transmit(Instant::now(), &mut bytes) {
            socket.socket.send_to(&bytes, to)?;
        }
    }
    let mut verdict = String::new();
    peer.stdout()?.read_to_string(&mut verdict)?;
    ensure!(
        peer.0.wait()?.success() && verdict.starts_with("ok"),
        "the peer failed"
    );
    same(
        (echoed, listener.stats().drops.get(DropCause::Malformed)),
        (FRAMES, 0),
    )
}
