//! A game in which players push discs, in both ways of stepping it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tickwire::game::{Prediction, Request};
use tickwire::prelude::*;
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, ServerId, Simulation};

use super::engine::Engine;
use crate::support::SECOND;

pub(super) const SPEED: f32 = 5.0;
/// The distance at which a player touches a disc.
pub(super) const REACH: f32 = 1.0;
pub(super) const TICK: Duration = Duration::from_nanos(16_666_667);

pub(super) struct Rink<const EXTERNAL: bool>;

#[derive(Clone, Copy, Debug, Default, Delta, PartialEq)]
pub(super) enum Rule {
    #[default]
    Never,
    Always,
    Near,
    Touching,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Disc {
    #[delta(step = 0.001)]
    pub(super) at: [f32; 2],
    #[delta(step = 0.01)]
    pub(super) velocity: [f32; 2],
    #[delta(step = 0.001, angle)]
    pub(super) angle: f32,
    pub(super) rule: Rule,
    pub(super) is_player: bool,
    pub(super) is_mute: bool,
    #[delta(team_only)]
    pub(super) strides: u32,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Stick {
    #[delta(step = 0.01, range = -1.0..=1.0)]
    pub(super) run: [f32; 2],
    pub(super) shout: Press,
    #[delta(owner_only)]
    pub(super) secret: u8,
    #[delta(team_only)]
    pub(super) call: u8,
}

#[derive(Clone, Copy, Debug, Delta, PartialEq)]
pub(super) enum Sound {
    /// With where it was made, which a rollback may change.
    Shout(f32),
    Bounce,
}

impl Disc {
    pub(super) fn new(at: [f32; 2], rule: Rule) -> Self {
        Self {
            at,
            rule,
            ..Self::default()
        }
    }

    pub(super) fn walk(&mut self, stick: &Stick, dt: f32) -> Option<Sound> {
        self.velocity = stick.run.map(|axis| axis * SPEED);
        self.strides += u32::from(stick.run != [0.0; 2]);
        self.glide(dt);
        (stick.shout.get().is_some() && !self.is_mute).then_some(Sound::Shout(self.at[0]))
    }

    /// A player who runs into it from the left sends it off at twice the pace.
    pub(super) fn slide<'a>(
        &mut self,
        mut others: impl Iterator<Item = &'a Self>,
        dt: f32,
    ) -> Option<Sound> {
        let is_hit = others.any(|other| {
            other.is_player
                && other.velocity[0] > self.velocity[0].max(0.0)
                && (0.0..REACH).contains(&(self.at[0] - other.at[0]))
                && (self.at[1] - other.at[1]).abs() < REACH
        });
        if is_hit {
            self.velocity[0] = 2.0 * SPEED;
        }
        self.glide(dt);
        is_hit.then_some(Sound::Bounce)
    }

    fn glide(&mut self, dt: f32) {
        self.at = [0, 1].map(|axis| self.at[axis] + self.velocity[axis] * dt);
    }
}

impl Stick {
    pub(super) fn along(x: f32) -> Self {
        Self {
            run: [x, 0.0],
            ..Self::default()
        }
    }
}

impl<const EXTERNAL: bool> Game for Rink<EXTERNAL> {
    type Input = Stick;
    type Entity = Disc;
    type Global = u32;
    type Event = Sound;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    const EXTERNAL_SIMULATION: bool = EXTERNAL;

    fn step(&self, disc: &mut Disc, stick: &Stick, context: &mut StepContext<'_, Self>) {
        assert!(!EXTERNAL);
        if let Some(sound) = disc.walk(stick, context.dt()) {
            context.effect(sound);
        }
    }

    fn step_spawned(&self, disc: &mut Disc, context: &mut StepContext<'_, Self>) {
        if let Some(sound) = disc.slide(context.others().map(|(_, it)| it), context.dt()) {
            context.effect(sound);
        }
    }

    fn position(disc: &Disc) -> Option<[f32; 3]> {
        Some([disc.at[0], disc.at[1], 0.0])
    }

    fn prediction(&self, disc: &Disc) -> Prediction {
        match disc.rule {
            Rule::Never => Prediction::Never,
            Rule::Always => Prediction::Always,
            Rule::Near => Prediction::Near(4.0),
            Rule::Touching => Prediction::Touching(2.0),
        }
    }

    /// A shout from far to the left has an echo.
    fn effect_kind(sound: &Sound) -> u64 {
        matches!(sound, Sound::Shout(..-100.0)).into()
    }

    fn decay_input(stick: &mut Stick, seconds: f32) {
        stick.run[1] *= 1.0 - seconds;
    }
}

/// Puts each player in a lane of its own, 10 from the last.
#[derive(Default)]
pub(super) struct Keeper(Engine);

impl<const EXTERNAL: bool> Rules<Rink<EXTERNAL>> for Keeper {
    fn join(
        &mut self,
        world: &mut World<Rink<EXTERNAL>>,
        player: PlayerId,
        (): &(),
    ) -> Result<(), Refusal> {
        let lane = 10.0 * (world.players().len() - 1) as f32;
        let disc = Disc::new([0.0, lane], Rule::Always);
        world.spawn_for(
            player,
            Disc {
                is_player: true,
                ..disc
            },
        );
        Ok(())
    }

    /// It takes three seconds to answer.
    fn command(
        &mut self,
        world: &mut World<Rink<EXTERNAL>>,
        _: PlayerId,
        (): (),
    ) -> Result<(), Refusal> {
        let pause = async {
            tickwire::sim::sleep(3 * SECOND).await;
            Ok(())
        };
        world.reply_later(pause, |_: &mut Self, _, result| Ok(result?))
    }

    fn simulate(&mut self, request: &mut Request<Rink<EXTERNAL>>) {
        self.0.run(request);
    }
}

/// A server and its players.
pub(super) struct Stage<const EXTERNAL: bool> {
    pub(super) sim: Simulation<Rink<EXTERNAL>>,
    pub(super) server: ServerId,
}

/// One player, and what its client has done since the warm-up.
pub(super) struct Skater {
    pub(super) client: ClientId,
    pub(super) player: PlayerId,
    pub(super) body: NetId,
    pub(super) engine: Rc<RefCell<Engine>>,
    pub(super) events: Rc<RefCell<Vec<SceneEvent<Sound>>>>,
}

pub(super) fn clean() -> Conditions {
    Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.0)
}

impl<const EXTERNAL: bool> Stage<EXTERNAL> {
    pub(super) fn new(configure: impl FnOnce(&mut ServerConfig)) -> Self {
        Self::of(ServerBuilder::new(Rink, Keeper::default()).configure(configure))
    }

    pub(super) fn of(server: ServerBuilder<Rink<EXTERNAL>>) -> Self {
        let mut sim = Simulation::new(17);
        let server = sim.add_server(server).unwrap();
        Self { sim, server }
    }

    /// Adds a player, and waits for its clocks to settle.
    pub(super) fn join(&mut self, link: Conditions) -> Skater {
        let client = ClientBuilder::direct(Rink, self.server.address());
        let client = self.sim.add_client(client, link).unwrap();
        let (engine, events) = (
            Rc::<RefCell<Engine>>::default(),
            Rc::<RefCell<Vec<_>>>::default(),
        );
        let shared = (engine.clone(), events.clone());
        self.sim.set_late_script(client, move |_, client| {
            while let Some(mut request) = client.poll_request() {
                shared.0.borrow_mut().run(&mut request);
                client.answer(request);
            }
            while let Some(event) = client.poll_event() {
                if let Event::Scene(event) = event {
                    shared.1.borrow_mut().push(event);
                }
            }
        });
        self.sim.run_for(3 * SECOND);
        events.take();
        Skater {
            client,
            player: self.sim.client(client).player().unwrap(),
            body: self.sim.client(client).controlled().next().unwrap(),
            engine,
            events,
        }
    }

    pub(super) fn world(&mut self) -> &mut World<Rink<EXTERNAL>> {
        self.sim.server_mut(self.server).world_mut()
    }

    pub(super) fn hold(&mut self, skater: &Skater, stick: Stick) {
        self.sim.client_mut(skater.client).set_input(stick);
    }

    pub(super) fn drawn(&self, skater: &Skater, id: NetId) -> Disc {
        self.sim.client(skater.client).entity(id).unwrap()
    }

    pub(super) fn predicts(&self, skater: &Skater, id: NetId) -> bool {
        self.sim
            .client(skater.client)
            .scene()
            .unwrap()
            .predicted(id)
            .is_some()
    }

    pub(super) fn stats(&self, skater: &Skater) -> tickwire::predict::SceneStats {
        self.sim.client(skater.client).stats().scene
    }

    /// Runs up to the end of the client's next frame.
    pub(super) fn frame(&mut self, skater: &Skater) {
        let frames =
            |sim: &Simulation<_>| sim.client(skater.client).scene().unwrap().stats().frames;
        let before = frames(&self.sim);
        assert!(self.sim.run_until(SECOND, |sim| frames(sim) > before));
    }

    /// The ticks that pass until `done` holds in one of the client's frames.
    pub(super) fn ticks_until(&mut self, skater: &Skater, done: impl Fn(&Self) -> bool) -> f32 {
        let start = self.sim.now();
        while !done(self) {
            assert!(self.sim.now() < start + 10 * SECOND);
            self.frame(skater);
        }
        (self.sim.now() - start).div_duration_f32(TICK)
    }
}
