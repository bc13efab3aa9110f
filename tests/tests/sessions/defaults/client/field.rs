//! A game of points on a line, with both modes, whose rules leave everything to the test.

use std::sync::Arc;

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, EventRecord, InputRecord};
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::{SECOND, await_world, classic_if, events};

pub(super) struct Field;

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Input {
    pub(super) speed: f32,
    #[delta(max_len = 1 << 20)]
    pub(super) ballast: Vec<u8>,
}

/// Something happened to an entity.
#[derive(Clone, Debug, PartialEq, Delta)]
pub(super) struct News {
    pub(super) about: NetId,
    pub(super) ballast: Vec<u8>,
}

impl Game for Field {
    type Input = Input;
    type Entity = f32;
    type Global = ();
    type Event = News;
    type Command = ();
    type Reply = ();
    type Push = (u32, Vec<u8>);
    type JoinData = ();

    fn step(&self, x: &mut f32, input: &Input, context: &mut StepContext<'_, Self>) {
        *x += input.speed * context.dt();
    }

    fn position(x: &f32) -> Option<[f32; 3]> {
        Some([*x, 0.0, 0.0])
    }
}

impl Rules<Field> for Field {
    fn join(&mut self, world: &mut World<Field>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, 0.0);
        Ok(())
    }
}

impl ClassicAdapter<Field> for Field {
    fn write_entity(&self, x: &f32, _: View, record: &mut EntityRecord) -> bool {
        record.position[0] = *x;
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<f32> {
        Some(record.position[0])
    }

    fn write_input(&self, input: &Input) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction[0] = input.speed;
        record
    }

    fn read_input(&self, record: &InputRecord, _: &Input) -> Input {
        walk(record.direction[0])
    }

    fn write_event(&self, news: &News) -> Option<EventRecord> {
        let mut record = EventRecord::default();
        record.kind = tickwire_wire::proto::GameEventType::Damage;
        record.target = Some(news.about);
        Some(record)
    }

    fn read_event(&self, record: &EventRecord) -> Option<News> {
        record.target.map(news)
    }
}

pub(super) fn walk(speed: f32) -> Input {
    let ballast = Vec::new();
    Input { speed, ballast }
}

pub(super) fn news(about: NetId) -> News {
    let ballast = Vec::new();
    News { about, ballast }
}

/// Bytes that no encoding shrinks, and that differ from those of the next `seed`.
pub(super) fn noise(seed: u32, len: usize) -> Vec<u8> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    let bytes = states.skip(2).map(|state| (state >> 24) as u8);
    bytes.take(len).collect()
}

/// One player on one server, over a clean link, with no events left.
pub(super) struct Match {
    pub(super) sim: Simulation<Field>,
    pub(super) server: ServerId,
    pub(super) client: ClientId,
    pub(super) player: PlayerId,
    pub(super) avatar: NetId,
}

impl Match {
    pub(super) fn new() -> Self {
        Self::with(|client| client)
    }

    /// A match on the lane, and one in classic mode.
    pub(super) fn in_both_modes() -> [Self; 2] {
        let classic = |client: ClientBuilder<Field>| {
            let client = client.classic(Arc::new(Field));
            client.configure(classic_if(true))
        };
        [Self::new(), Self::with(classic)]
    }

    pub(super) fn with(change: impl FnOnce(ClientBuilder<Field>) -> ClientBuilder<Field>) -> Self {
        let mut sim = Simulation::new(1);
        let server = ServerBuilder::new(Field, Field).classic(Arc::new(Field));
        let server = sim.add_server(server).unwrap();
        let client = change(ClientBuilder::direct_as(Field, server.address(), "ann"));
        let link = Conditions::from_round_trip(SECOND / 50, Default::default(), 0.0);
        let client = sim.add_client(client, link).unwrap();
        await_world(&mut sim, client, 5 * SECOND);
        sim.run_for(SECOND);
        events(&mut sim, client);
        let player = sim.server(server).player_of("ann").unwrap();
        let (avatar, _) = sim.server(server).world().entities().next().unwrap();
        Self {
            sim,
            server,
            client,
            player,
            avatar,
        }
    }

    pub(super) fn world(&mut self) -> &mut World<Field> {
        self.sim.server_mut(self.server).world_mut()
    }

    pub(super) fn client(&mut self) -> &mut Client<Field> {
        self.sim.client_mut(self.client)
    }

    pub(super) fn events(&mut self) -> Vec<Event<Field>> {
        events(&mut self.sim, self.client)
    }
}
