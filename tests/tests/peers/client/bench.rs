//! A client on the simulator, and a raw server that answers as a test tells it to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire_client::*;
use tickwire_sim::{ClientId, Conditions, Fate, Frames, RawServer, ServerId, Simulation};
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use crate::rail::Rail;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
/// The length of a frame, and the round trip.
const STEP: Duration = Duration::from_millis(20);

pub(crate) struct Bench {
    pub(crate) sim: Simulation<Rail>,
    pub(crate) id: ClientId,
    pub(crate) server_id: ServerId,
    pub(crate) events: Vec<Event<Rail>>,
    pub(crate) provider: Arc<Mutex<Provider>>,
}

#[derive(Default)]
pub(crate) struct Provider {
    pub(crate) calls: usize,
    pub(crate) error: Option<AuthError>,
    pub(crate) hangs: bool,
}

impl Bench {
    /// A client that does not encrypt, about to connect.
    pub(crate) fn new(change: impl FnOnce(&mut ClientConfig)) -> Self {
        let provider = Arc::new(Mutex::new(Provider::default()));
        let shared = Arc::clone(&provider);
        let auth = move |_| {
            let shared = Arc::clone(&shared);
            async move {
                shared.lock().unwrap().calls += 1;
                if shared.lock().unwrap().hangs {
                    std::future::pending::<()>().await;
                }
                let error = shared.lock().unwrap().error.clone();
                error.map_or(Ok("login".to_owned()), Err)
            }
        };
        let mut sim = Simulation::new(1);
        let server_id = sim.add_raw_server(Default::default()).unwrap();
        let client = ClientBuilder::gateway(Rail, server_id.address(), auth)
            .classic(Arc::new(Rail))
            .configure(|config| config.protocol = Protocol::ClassicUnsealed)
            .configure(change);
        let link = Conditions::from_round_trip(STEP, Duration::ZERO, 0.0);
        let id = sim.add_client(client, link).unwrap();
        sim.set_frames(id, Frames::repeating([STEP])).unwrap();
        Self {
            sim,
            id,
            server_id,
            events: Vec::new(),
            provider,
        }
    }

    /// A client in the world, with no events left.
    pub(crate) fn joined(change: impl FnOnce(&mut ClientConfig)) -> Self {
        let mut bench = Self::new(change);
        bench.settle();
        assert_eq!(bench.client().state(), State::InWorld, "{:?}", bench.events);
        bench.events.clear();
        bench
    }

    pub(crate) fn client(&mut self) -> &mut Client<Rail> {
        self.sim.client_mut(self.id)
    }

    pub(crate) fn server(&mut self) -> &mut RawServer {
        self.sim.raw_server(self.server_id)
    }

    /// Answers every message of one type with `replies` instead.
    pub(crate) fn answer(&mut self, kind: MsgType, replies: impl IntoIterator<Item = Message>) {
        let replies: Vec<_> = replies.into_iter().collect();
        self.server().set_script(move |message, usual| {
            if message.kind() == Some(kind) {
                usual.clone_from(&replies);
            }
        });
    }

    /// Changes each of the usual replies.
    pub(crate) fn alter(&mut self, change: impl Fn(&mut Message) + 'static) {
        (self.server()).set_script(move |_, usual| usual.iter_mut().for_each(&change));
    }

    /// Loses every datagram, or none. The gateway hop is not affected.
    pub(crate) fn cut_game_hop(&mut self, cut: bool) {
        (self.sim).set_filter(move |_| if cut { Fate::Drop } else { Fate::Pass });
    }

    /// Every message that the client has sent, on either hop.
    pub(crate) fn heard(&mut self) -> Vec<Message> {
        self.server().inbox.messages().collect()
    }

    pub(crate) fn count(&mut self, kind: MsgType) -> usize {
        let heard = self.server().inbox.messages();
        heard.filter(|one| one.kind() == Some(kind)).count()
    }

    pub(crate) fn step(&mut self) {
        self.sim.run_for(STEP);
        while let Some(event) = self.client().poll_event() {
            self.events.push(event);
        }
    }

    pub(crate) fn run(&mut self, span: Duration) {
        (0..span.div_duration_f32(STEP).ceil() as u32).for_each(|_| self.step());
    }

    /// Runs for at least a frame, and says how long it took until `done`.
    #[track_caller]
    pub(crate) fn run_until(&mut self, done: impl Fn(&mut Self) -> bool) -> Duration {
        let frames = (1..20_000).find(|_| {
            self.step();
            done(self)
        });
        assert!(frames.is_some(), "it never happened: {:?}", self.events);
        STEP * frames.unwrap()
    }

    /// Runs until the client is in the world or has stopped trying.
    pub(crate) fn settle(&mut self) {
        use State::*;
        self.run_until(|bench| matches!(bench.client().state(), InWorld | Ended | Disconnected));
    }

    /// Why the first connection failed.
    #[track_caller]
    pub(crate) fn failure(&self) -> &ConnectError {
        match self.events.last() {
            Some(Event::ConnectFailed(error)) => error,
            _ => panic!("it did not fail: {:?}", self.events),
        }
    }
}

/// For [`Bench::alter`]: changes the gateway's ticket.
pub(crate) fn ticket(change: impl Fn(&mut EnterWorldResponse)) -> impl Fn(&mut Message) {
    move |reply| {
        if let Message::EnterWorldResp(ticket) = reply {
            change(ticket);
        }
    }
}

/// For [`Bench::alter`]: changes the game server's reply to the join.
pub(crate) fn admission(change: impl Fn(&mut JoinTokenResponse)) -> impl Fn(&mut Message) {
    move |reply| {
        if let Message::JoinTokenResp(admission) = reply {
            change(admission);
        }
    }
}

pub(crate) fn kick(reason: &str) -> Message {
    Message::from(KickMessage {
        reason: reason.into(),
        ruling: None,
        transfer: None,
    })
}

pub(crate) fn disconnect(reason: &str) -> Message {
    let reason = reason.into();
    DisconnectMessage { reason }.into()
}
