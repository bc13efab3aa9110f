//! A network between one node and Redis, which fails at a chosen message.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::wait_until;

pub(super) struct Relay {
    pub(super) address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The first message with this text in it, in either direction, does not get through.
    trigger: Option<&'static str>,
    stuck: Option<Stuck>,
    partitioned: bool,
}

struct Stuck {
    message: Vec<u8>,
    from: TcpStream,
    to: TcpStream,
}

impl Relay {
    pub(super) fn to(redis: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<State>>::default(),
        );
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for node in listener.incoming().flatten() {
                let open = !shared.lock().unwrap().partitioned;
                let Some(redis) = open.then(|| TcpStream::connect(redis).ok()).flatten() else {
                    continue;
                };
                for ends in [[&node, &redis], [&redis, &node]] {
                    let [from, to] = ends.map(|end| end.try_clone().unwrap());
                    let state = Arc::clone(&shared);
                    thread::spawn(move || forward(from, to, &state));
                }
            }
        });
        Self { address, state }
    }

    /// Runs `step`, and cuts the network at the message that has `text` in it.
    pub(super) fn cut_at(&self, text: &'static str, step: impl FnOnce()) {
        self.state.lock().unwrap().trigger = Some(text);
        step();
        wait_until(|| self.state.lock().unwrap().stuck.is_some());
    }

    /// Breaks the connection at the end where the stuck message came from.
    pub(super) fn reset(&self) {
        let state = self.state.lock().unwrap();
        let stuck = state.stuck.as_ref().unwrap();
        stuck.from.shutdown(Shutdown::Both).unwrap();
    }

    /// Lets new connections through.
    pub(super) fn heal(&self) {
        self.state.lock().unwrap().partitioned = false;
    }

    /// Lets the stuck request reach Redis, and waits until Redis is done with it.
    pub(super) fn deliver(&self) {
        let mut stuck = self.state.lock().unwrap().stuck.take().unwrap();
        stuck.to.write_all(&stuck.message).unwrap();
        stuck.to.shutdown(Shutdown::Write).unwrap();
        stuck.to.read_to_end(&mut Vec::new()).ok();
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(len @ 1..) = from.read(&mut buffer) {
        let message = buffer[..len].to_vec();
        let mut state = state.lock().unwrap();
        let text = String::from_utf8_lossy(&message);
        if state.trigger.take_if(|it| text.contains(*it)).is_some() {
            state.stuck = Some(Stuck { message, from, to });
            state.partitioned = true;
            return;
        }
        to.write_all(&message).ok();
    }
    to.shutdown(Shutdown::Write).ok();
}
