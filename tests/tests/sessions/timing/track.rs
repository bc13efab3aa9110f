//! A runner on a straight track, in both modes, whose steps note each press.

use std::sync::Arc;
use std::time::Duration;

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{
    ClassicAdapter, EntityNames, EntityRecord, InputRecord, PayloadError,
};
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::{SECOND, await_world, classic_if};

/// Metres a second.
pub(super) const SPEED: f32 = 5.0;
pub(super) const MS: Duration = Duration::from_millis(1);

pub(super) struct Track;

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Pad {
    pub(super) run: bool,
    pub(super) press: Press<u32>,
}

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Runner {
    pub(super) x: f32,
    pub(super) presses: i32,
    /// Only the server's copy has them all.
    #[delta(skip)]
    pub(super) acted: Vec<u32>,
}

impl Game for Track {
    type Input = Pad;
    type Entity = Runner;
    type Global = ();
    type Event = ();
    /// A speed for the world, in percent, or nothing.
    type Command = Option<u8>;
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, runner: &mut Runner, pad: &Pad, context: &mut StepContext<'_, Self>) {
        runner.x += f32::from(pad.run) * SPEED * context.dt();
        runner.presses += i32::from(pad.press.is_pressed());
        runner.acted.extend(pad.press.get());
    }

    fn position(runner: &Runner) -> Option<[f32; 3]> {
        Some([runner.x, 0.0, 0.0])
    }
}

impl Rules<Track> for Track {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Runner::default());
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Self>,
        _: PlayerId,
        percent: Option<u8>,
    ) -> Result<(), Refusal> {
        match percent {
            Some(0) => world.pause(),
            Some(percent) => {
                world.set_speed(f32::from(percent) / 100.0).unwrap();
                world.resume();
            }
            None => {}
        }
        Ok(())
    }
}

impl ClassicAdapter<Track> for Track {
    fn write_entity(&self, runner: &Runner, _: View, record: &mut EntityRecord) -> bool {
        (record.position[0], record.hp) = (runner.x, runner.presses);
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Runner> {
        Some(Runner {
            x: record.position[0],
            presses: record.hp,
            acted: Vec::new(),
        })
    }

    fn write_input(&self, pad: &Pad) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction[0] = pad.run.into();
        record.ability = pad.press.get().map_or(0, |number| number + 1);
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Pad) -> Pad {
        Pad {
            run: record.direction[0] > 0.0,
            press: record.ability.checked_sub(1).into(),
        }
    }

    fn write_command(&self, percent: &Option<u8>, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((1, Vec::from_iter(*percent)))
    }

    fn read_command(
        &self,
        _: u32,
        bytes: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Option<u8>, PayloadError> {
        Ok(bytes.first().copied())
    }

    fn read_reply(&self, _: u32, _: &[u8], _: &mut dyn EntityNames) -> Result<(), PayloadError> {
        Ok(())
    }
}

/// One client and its server, three seconds after the join.
pub(super) struct Race {
    pub(super) sim: Simulation<Track>,
    pub(super) server: ServerId,
    pub(super) client: ClientId,
    pub(super) pressed: u32,
    running: bool,
}

pub(super) fn clean() -> Conditions {
    Conditions::from_round_trip(60 * MS, 2 * MS, 0.0)
}

impl Race {
    pub(super) fn new(classic: bool, link: Conditions) -> Self {
        Self::with(classic, link, |_| {})
    }

    pub(super) fn with(
        classic: bool,
        link: Conditions,
        change: impl FnOnce(&mut ServerConfig),
    ) -> Self {
        let mut race = Self::unjoined(classic, link, change);
        await_world(&mut race.sim, race.client, 20 * SECOND);
        race.sim.run_for(3 * SECOND);
        race
    }

    pub(super) fn unjoined(
        classic: bool,
        link: Conditions,
        change: impl FnOnce(&mut ServerConfig),
    ) -> Self {
        let mut sim = Simulation::new(3);
        let server = ServerBuilder::new(Track, Track).classic(Arc::new(Track));
        let server = sim.add_server(server.configure(change)).unwrap();
        let client = ClientBuilder::direct_as(Track, server.address(), "ann");
        let client = (client.classic(Arc::new(Track))).configure(classic_if(classic));
        let client = sim.add_client(client, link).unwrap();
        Self {
            sim,
            server,
            client,
            pressed: 0,
            running: false,
        }
    }

    pub(super) fn run(&mut self) {
        self.running = true;
        self.set_input(None);
    }

    /// Makes `count` numbered presses, each followed by `pause`.
    pub(super) fn press(&mut self, count: u32, pause: Duration) {
        for _ in 0..count {
            self.set_input(Some(self.pressed));
            self.pressed += 1;
            self.sim.run_for(pause);
        }
    }

    pub(super) fn on_server(&self) -> &Runner {
        let world = self.sim.server(self.server).world();
        let mut entities = world.entities();
        let own = entities.find(|(id, _)| world.controller(*id).is_some());
        own.unwrap().1
    }

    pub(super) fn world(&mut self) -> &mut World<Track> {
        self.sim.server_mut(self.server).world_mut()
    }

    pub(super) fn drawn(&self) -> Runner {
        let client = self.sim.client(self.client);
        client.entity(client.controlled().next().unwrap()).unwrap()
    }

    pub(super) fn corrections(&self) -> u64 {
        self.sim.client(self.client).stats().scene.corrections
    }

    pub(super) fn late_inputs(&self) -> u64 {
        let server = self.sim.server(self.server);
        let stats = server.player_stats(server.player_of("ann").unwrap());
        stats.unwrap().input.late
    }

    /// Turns running on or off.
    pub(super) fn toggle(&mut self) {
        self.running = !self.running;
        self.set_input(None);
    }

    fn set_input(&mut self, press: Option<u32>) {
        let (run, press) = (self.running, press.into());
        (self.sim.client_mut(self.client)).set_input(Pad { run, press });
    }
}
