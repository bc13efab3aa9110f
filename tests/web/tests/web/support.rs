use std::net::SocketAddr;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickwire::prelude::*;
use tickwire::server::{PlayerStats, WebConfig};
use tickwire_transport::internal::Hello;
use tickwire_web_tests::{Keeper, Yard};
use tokio_tungstenite::tungstenite;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const FRAME: Duration = Duration::from_micros(16_667);

pub(crate) fn yard(web: WebConfig) -> ServerBuilder<Yard> {
    ServerBuilder::new(Yard, Keeper { carts: 30 }).web(web)
}

pub(crate) fn server() -> Server<Yard> {
    yard(WebConfig::default()).bind("127.0.0.1:0").unwrap()
}

/// Gives what `check` does, once that is something.
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + 60 * SECOND;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(FRAME);
    }
}

/// Waits until the server has run for this many seconds more.
pub(crate) fn wait_ticks(server: &Server<Yard>, seconds: u64) {
    let rate = server.with_world(|world| world.tick_rate().hz());
    let end = server.stats().tick.0 + seconds * u64::from(rate);
    wait_for("ticks", || (server.stats().tick.0 >= end).then_some(()));
}

pub(crate) fn player(server: &Server<Yard>, user: &str) -> Option<PlayerId> {
    server.with_world(|world| Some(world.players().find(|it| it.1.user_id() == user)?.0))
}

pub(crate) fn stats_of(server: &Server<Yard>, user: &str) -> PlayerStats {
    wait_for(user, || server.player_stats(player(server, user)?))
}

pub(crate) fn place_of(server: &Server<Yard>, user: &str) -> f32 {
    server.with_world(|world| world.entities().find(|it| it.1.name == user).unwrap().1.x)
}

pub(crate) fn hello(server: SocketAddr) -> Hello {
    let stream = std::net::TcpStream::connect(server).unwrap();
    let (mut socket, _) = tungstenite::client(format!("ws://{server}"), stream).unwrap();
    Hello::decode(&socket.read().unwrap().into_data()).unwrap()
}

/// A native player who walks to and fro, on a thread of its own.
pub(crate) struct Walker {
    pub(crate) client: Arc<Mutex<Client<Yard>>>,
    _stop: Sender<()>,
}

impl Walker {
    pub(crate) fn new(builder: ClientBuilder<Yard>) -> Self {
        let client = Arc::new(Mutex::new(builder.connect().unwrap()));
        let ((stop, stopped), shared) = (mpsc::channel(), Arc::clone(&client));
        std::thread::spawn(move || {
            let started = Instant::now();
            for frame in 1.. {
                let pause = (started + FRAME * frame).saturating_duration_since(Instant::now());
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
                let mut client = shared.lock().unwrap();
                client.set_input(if frame % 60 < 30 { 1 } else { -1 });
                client.update();
                while client.poll_event().is_some() {}
            }
        });
        Self {
            client,
            _stop: stop,
        }
    }

    /// Where it draws another player.
    pub(crate) fn sees(&self, user: &str) -> Option<f32> {
        let client = self.client.lock().unwrap();
        Some(client.entities().find(|it| it.state.name == user)?.state.x)
    }
}
