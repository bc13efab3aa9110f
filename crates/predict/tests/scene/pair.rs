//! A real client and server on the simulator, played one frame at a time.

use std::sync::Arc;
use std::time::Duration;

use tickwire_client::{Client, ClientBuilder, ClientConfig, Event, Protocol};
use tickwire_game::{InputTiming, NetId, Tick};
use tickwire_predict::{InputStats, Scene, SceneEvent, SceneStats};
use tickwire_server::{ServerBuilder, ServerConfig};
use tickwire_sim::{ClientId, Conditions, Frames, ServerId, Simulation};

use crate::game::{Input, SPEED, Thing, Yard, distance};

pub(crate) const ME: NetId = NetId::new(0, 0);
pub(crate) const BOTH: [InputTiming; 2] = [InputTiming::Stamped, InputTiming::OnArrival];

/// Times are in seconds, each way.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub(crate) timing: InputTiming,
    pub(crate) latency: f64,
    pub(crate) jitter: f64,
    pub(crate) loss: f64,
    pub(crate) frame: f64,
    /// The client's clock over the server's.
    pub(crate) skew: f64,
}

impl Setup {
    pub(crate) fn near(timing: InputTiming) -> Self {
        Self {
            timing,
            latency: 0.010,
            jitter: 0.004,
            loss: 0.0,
            frame: 1.0 / 144.0,
            skew: 60.0 / 59.6,
        }
    }

    pub(crate) fn far(timing: InputTiming) -> Self {
        Self {
            latency: 0.050,
            jitter: 0.015,
            ..Self::near(timing)
        }
    }

    fn link(self) -> Conditions {
        Conditions::from_round_trip(span(self.latency * 2.0), span(self.jitter), self.loss)
    }
}

pub(crate) fn span(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

pub(crate) struct Pair {
    pub(crate) sim: Simulation<Yard>,
    pub(crate) client: ClientId,
    pub(crate) server: ServerId,
    pub(crate) setup: Setup,
    pub(crate) events: Vec<SceneEvent<u32>>,
    /// The longest move on screen in one frame, as a multiple of full speed.
    pub(crate) render_ratio: f32,
}

impl Pair {
    pub(crate) fn new(setup: Setup) -> Self {
        Self::with(setup, |_, _| {})
    }

    /// A pair that has sent nothing yet. Classic mode is in the clear, so that a filter can read it.
    pub(crate) fn with(
        setup: Setup,
        change: impl Fn(&mut ClientConfig, &mut ServerConfig),
    ) -> Self {
        let (mut client, mut server) = (ClientConfig::default(), ServerConfig::default());
        if setup.timing == InputTiming::OnArrival {
            client.protocol = Protocol::ClassicUnsealed;
            server.protocol = tickwire_server::Protocol::ClassicUnsealed;
        }
        change(&mut client, &mut server);
        let mut sim = Simulation::new(1);
        let server = ServerBuilder::new(Yard, Yard).config(server);
        let server = sim.add_server(server.classic(Arc::new(Yard))).unwrap();
        let client = ClientBuilder::direct_as(Yard, server.address(), "ann").config(client);
        let client = (sim.add_client(client.classic(Arc::new(Yard)), setup.link())).unwrap();
        sim.set_server_clock(server, 1.0 / setup.skew).unwrap();
        (sim.set_frames(client, Frames::repeating([span(setup.frame)]))).unwrap();
        Self {
            sim,
            client,
            server,
            setup,
            events: Vec::new(),
            render_ratio: 0.0,
        }
    }

    /// A pair that has played `script` for three seconds.
    pub(crate) fn warm(setup: Setup, script: fn(f64) -> Input) -> Self {
        let mut pair = Self::new(setup);
        pair.play(3.0, script);
        pair
    }

    /// Plays for a while from the join on, and returns the statistics of that while alone.
    pub(crate) fn play(&mut self, seconds: f64, script: fn(f64) -> Input) -> SceneStats {
        assert!((self.sim).run_until(span(10.0), |sim| sim.client(self.client).scene().is_some()));
        self.sim
            .set_conditions(self.client, self.setup.link())
            .unwrap();
        let (before, end) = (self.scene().stats().clone(), self.now() + seconds);
        let mut longest = 0.0f32;
        self.render_ratio = 0.0;
        while self.now() < end {
            let (drawn, sum) = (self.scene().entity(ME), self.scene().stats().correction_sum);
            self.frame(script(self.now()));
            longest = longest.max((self.scene().stats().correction_sum - sum) as f32);
            if let Some((a, b)) = drawn.zip(self.scene().entity(ME)) {
                let ratio = distance(&a, &b) / (SPEED * self.setup.frame as f32);
                self.render_ratio = self.render_ratio.max(ratio);
            }
        }
        let mut stats = self.scene().stats().since(&before);
        stats.max_correction = longest;
        stats
    }

    pub(crate) fn frame(&mut self, input: Input) {
        self.client().set_input(input);
        self.sim.run_for(span(self.setup.frame));
        while let Some(event) = self.client().poll_event() {
            if let Event::Scene(event) = event {
                self.events.push(event);
            }
        }
    }

    pub(crate) fn now(&self) -> f64 {
        self.sim.now().as_secs_f64()
    }

    pub(crate) fn client(&mut self) -> &mut Client<Yard> {
        self.sim.client_mut(self.client)
    }

    pub(crate) fn scene(&self) -> &Scene<Yard> {
        self.sim.client(self.client).scene().unwrap()
    }

    /// The server's tick.
    pub(crate) fn tick(&self) -> Tick {
        self.sim.server(self.server).world().tick()
    }

    /// The player's entity on the server.
    pub(crate) fn thing(&mut self) -> &mut Thing {
        let world = self.sim.server_mut(self.server).world_mut();
        world.entity_mut(ME).unwrap()
    }

    pub(crate) fn inputs(&self) -> InputStats {
        let server = self.sim.server(self.server);
        let player = server.player_of("ann").unwrap();
        server.player_stats(player).unwrap().input
    }
}
