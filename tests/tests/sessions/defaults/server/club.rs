//! A game whose clients tell the rules what to do, so that each test can script both ends.

use std::sync::Arc;

use tickwire::client::{CommandError, ConnectError, JoinInfo, Reason};
use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{ClassicAdapter, EntityRecord, InputRecord};
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::*;

/// The value is the hash of its data.
#[derive(Default)]
pub(super) struct Club(pub(super) u64);

#[derive(Clone, Debug, Default, Delta)]
pub(super) enum Wish {
    #[default]
    Nothing,
    Refuse(String),
    /// Refused twice with leave to try again, and then granted.
    Wait,
    Kick(String),
    Team(u8),
    Carry(#[delta(max_len = 1 << 20)] String),
}

impl Game for Club {
    type Input = ();
    /// A player's team.
    type Entity = u8;
    /// How often `Rules::join` has run, or a command has asked to wait.
    type Global = u32;
    type Event = ();
    type Command = Wish;
    type Reply = ();
    type Push = String;
    type JoinData = Wish;

    const VERSION: u32 = 7;

    fn data_hash(&self) -> u64 {
        self.0
    }

    fn step(&self, _: &mut u8, (): &(), _: &mut StepContext<'_, Self>) {}

    fn position(_: &u8) -> Option<[f32; 3]> {
        None
    }
}

impl Rules<Club> for Club {
    fn join(&mut self, world: &mut World<Club>, id: PlayerId, wish: &Wish) -> Result<(), Refusal> {
        *world.global_mut() += 1;
        let team = match wish {
            Wish::Refuse(code) => return Err(code.clone().into()),
            Wish::Wait if *world.global() < 3 => return Err(Refusal::new("loading").try_again()),
            Wish::Team(team) => *team,
            _ => 0,
        };
        world.spawn_for(id, team);
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Club>,
        id: PlayerId,
        wish: Wish,
    ) -> Result<(), Refusal> {
        match wish {
            Wish::Refuse(code) => return Err(code.into()),
            Wish::Wait => *world.global_mut() += 1,
            Wish::Kick(code) => _ = world.kick(id, code),
            _ => {}
        }
        Ok(())
    }
}

impl ClassicAdapter<Club> for Club {
    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_entity(&self, team: &u8, _: View, record: &mut EntityRecord) -> bool {
        record.position[0] = (*team).into();
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<u8> {
        Some(record.position[0] as u8)
    }

    fn write_input(&self, (): &()) -> InputRecord {
        InputRecord::default()
    }

    fn read_input(&self, _: &InputRecord, (): &()) {}
}

pub(super) fn server() -> ServerBuilder<Club> {
    ServerBuilder::new(Club(0), Club(0)).classic(Arc::new(Club(0)))
}

pub(super) fn client(server: ServerId, user: &str) -> ClientBuilder<Club> {
    ClientBuilder::direct_as(Club(0), server.address(), user).classic(Arc::new(Club(0)))
}

pub(super) fn start(server: ServerBuilder<Club>) -> (Simulation<Club>, ServerId) {
    let mut sim = Simulation::new(1);
    let server = sim.add_server(server).unwrap();
    (sim, server)
}

/// Runs until the client has joined or has stopped trying.
pub(super) fn outcome(sim: &mut Simulation<Club>, id: ClientId) -> Result<JoinInfo, ConnectError> {
    for _ in 0..3000 {
        sim.run_for(SECOND / 10);
        for event in events(sim, id) {
            match event {
                Event::Joined(info) => return Ok(info),
                Event::ConnectFailed(error) => return Err(error),
                Event::ReconnectFailed { last_error, .. } => return Err(last_error.unwrap()),
                _ => {}
            }
        }
    }
    panic!("no outcome: {}", sim.client(id).stats());
}

#[track_caller]
pub(super) fn join(sim: &mut Simulation<Club>, client: ClientBuilder<Club>) -> ClientId {
    let id = sim.add_client(client, link(0.0)).unwrap();
    outcome(sim, id).unwrap();
    id
}

#[track_caller]
pub(super) fn refusal(sim: &mut Simulation<Club>, client: ClientBuilder<Club>) -> Reason {
    let id = sim.add_client(client, link(0.0)).unwrap();
    match outcome(sim, id) {
        Err(ConnectError::Refused { error, .. }) => error,
        other => panic!("not refused: {other:?}"),
    }
}

pub(super) fn results(sim: &mut Simulation<Club>, id: ClientId) -> Vec<Result<(), CommandError>> {
    let results = events(sim, id).into_iter().filter_map(|event| match event {
        Event::CommandDone(_, result) => Some(result),
        _ => None,
    });
    results.collect()
}
