//! A game of walkers and crates, and a rig that plays it and keeps what each end hears.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::client::{CommandId, State};
use tickwire::prelude::*;
use tickwire::server::ServerConfig;
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::SECOND;

pub(super) const STEP: Duration = Duration::from_millis(10);

pub(super) struct Depot;

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Thing {
    pub(super) x: f32,
    pub(super) is_restless: bool,
    pub(super) noise: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Delta)]
pub(super) struct Parcel(#[delta(max_len = 1_000_000)] pub(super) Vec<u8>);

impl Game for Depot {
    type Input = i8;
    type Entity = Thing;
    type Global = ();
    type Event = Parcel;
    type Command = ();
    type Reply = ();
    type Push = Parcel;
    type JoinData = ();

    fn step(&self, thing: &mut Thing, input: &i8, _: &mut StepContext<'_, Self>) {
        thing.x += f32::from(*input) / 16.0;
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some([thing.x, 0.0, 0.0])
    }
}

#[derive(Clone, Default)]
pub(super) struct Keeper {
    pub(super) heard: Arc<Mutex<Vec<BlobEvent>>>,
}

impl Rules<Depot> for Keeper {
    fn join(&mut self, world: &mut World<Depot>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Thing::default());
        Ok(())
    }

    fn tick(&mut self, world: &mut World<Depot>) {
        let restless = world.entities().filter(|(_, it)| it.is_restless);
        for id in restless.map(|(id, _)| id).collect::<Vec<_>>() {
            let noise = &mut world.entity_mut(id).unwrap().noise;
            *noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        }
    }

    fn command(&mut self, _: &mut World<Depot>, _: PlayerId, _: ()) -> Result<(), Refusal> {
        Ok(())
    }

    fn blob(&mut self, world: &mut World<Depot>, player: PlayerId, event: BlobEvent) {
        if matches!(&event, BlobEvent::Started { name, .. } if name == "unwanted") {
            assert!(world.cancel_blob(player, event.id()));
        }
        self.heard.lock().unwrap().push(event);
    }
}

pub(super) fn bytes(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

/// 100 ms of round trip, this many bytes a second each way, and a queue of this many ms.
pub(super) fn bottleneck(bandwidth: u64, queue: u32) -> Conditions {
    let mut link = Conditions::from_round_trip(SECOND / 10, Duration::ZERO, 0.0);
    (link.bandwidth, link.max_queue_delay) = (Some(bandwidth), SECOND * queue / 1000);
    link
}

pub(super) struct Rig {
    pub(super) sim: Simulation<Depot>,
    pub(super) server: ServerId,
    pub(super) keeper: Keeper,
    pub(super) users: Vec<User>,
    /// Each user sends four commands a second.
    pub(super) has_commands: bool,
    steps: u32,
}

pub(super) struct User {
    pub(super) client: ClientId,
    pub(super) player: PlayerId,
    pub(super) heard: Heard,
}

/// What a client has told its game.
#[derive(Default)]
pub(super) struct Heard {
    commands: Vec<(CommandId, Duration)>,
    pub(super) round_trips: Vec<Duration>,
    /// The lengths of its pushes and events.
    pub(super) parcels: Vec<usize>,
    pub(super) blobs: Vec<BlobEvent>,
    pub(super) endings: usize,
}

impl Heard {
    pub(super) fn take(&mut self, client: &mut Client<Depot>, now: Duration) {
        while let Some(event) = client.poll_event() {
            self.parcels.extend(event.game_event().map(|it| it.0.len()));
            match event {
                Event::Push(parcel) => self.parcels.push(parcel.0.len()),
                Event::Blob(event) => self.blobs.push(event),
                Event::Disconnected(_) => self.endings += 1,
                Event::CommandDone(id, Ok(())) => {
                    let sent = self.commands.iter().find(|it| it.0 == id).unwrap().1;
                    self.round_trips.push(now - sent);
                }
                _ => {}
            }
        }
    }

    /// Walks to and fro, and with `has_commands` sends one on every 25th step.
    pub(super) fn play(
        &mut self,
        client: &mut Client<Depot>,
        step: u32,
        now: Duration,
        has_commands: bool,
    ) {
        client.set_input(if step % 140 < 70 { 1 } else { -1 });
        if has_commands && step.is_multiple_of(25) {
            self.commands
                .extend(client.command(&()).map(|id| (id, now)));
        }
    }

    /// The bytes that have arrived of the one blob that is under way.
    pub(super) fn progress(&self) -> usize {
        match self.blobs.last() {
            Some(BlobEvent::Progress { done, .. }) => *done,
            Some(BlobEvent::Received { bytes, .. }) => bytes.len(),
            _ => 0,
        }
    }

    pub(super) fn has_finished(&self) -> bool {
        matches!(
            self.blobs.last(),
            Some(BlobEvent::Received { .. } | BlobEvent::Sent { .. })
        )
    }
}

pub(super) fn server(keeper: &Keeper) -> ServerBuilder<Depot> {
    ServerBuilder::new(Depot, keeper.clone()).configure(|it| it.transport.max_blob_len = 8 << 20)
}

impl Rig {
    /// One user who has played for two seconds.
    pub(super) fn new(link: Conditions) -> Self {
        let mut rig = Self::empty(|_| {});
        rig.join(link);
        rig.run(SECOND * 2);
        rig
    }

    pub(super) fn empty(change: impl FnOnce(&mut ServerConfig)) -> Self {
        let (mut sim, keeper) = (Simulation::new(5), Keeper::default());
        Self {
            server: sim.add_server(server(&keeper).configure(change)).unwrap(),
            sim,
            keeper,
            users: Vec::new(),
            has_commands: false,
            steps: 0,
        }
    }

    pub(super) fn join(&mut self, link: Conditions) {
        self.join_as(ClientBuilder::direct(Depot, self.server.address()), link);
    }

    pub(super) fn join_as(&mut self, client: ClientBuilder<Depot>, link: Conditions) {
        let client = self.sim.add_client(client, link).unwrap();
        self.run_until(SECOND * 5, |rig| {
            rig.sim.client(client).state() == State::InWorld
        });
        let (player, heard) = (self.sim.client(client).player().unwrap(), Heard::default());
        self.users.push(User {
            client,
            player,
            heard,
        });
    }

    pub(super) fn world(&mut self) -> &mut World<Depot> {
        self.sim.server_mut(self.server).world_mut()
    }

    /// The first user's, as are the next few.
    pub(super) fn client(&mut self) -> &mut Client<Depot> {
        self.sim.client_mut(self.users[0].client)
    }

    pub(super) fn player(&self) -> PlayerId {
        self.users[0].player
    }

    pub(super) fn heard(&mut self) -> &mut Heard {
        &mut self.users[0].heard
    }

    pub(super) fn stats(&self) -> tickwire::server::PlayerStats {
        let server = self.sim.server(self.server);
        server.player_stats(self.player()).unwrap()
    }

    pub(super) fn set_link(&mut self, link: Conditions) {
        self.sim.set_conditions(self.users[0].client, link).unwrap();
    }

    pub(super) fn send_blob(&mut self, user: usize, len: usize) -> tickwire::replica::BlobId {
        let player = self.users[user].player;
        self.world().send_blob(player, "map", bytes(len)).unwrap()
    }

    pub(super) fn run(&mut self, span: Duration) {
        let end = self.sim.now() + span;
        self.run_until(span + STEP, |rig| rig.sim.now() >= end);
    }

    /// Gives how long it took.
    #[track_caller]
    pub(super) fn run_until(
        &mut self,
        limit: Duration,
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> Duration {
        let start = self.sim.now();
        while !done(self) {
            assert!(self.sim.now() < start + limit, "not within {limit:?}");
            self.sim.run_for(STEP);
            self.steps += 1;
            for User { client, heard, .. } in &mut self.users {
                let now = self.sim.now();
                let client = self.sim.client_mut(*client);
                heard.take(client, now);
                heard.play(client, self.steps, now, self.has_commands);
            }
        }
        assert_eq!(self.sim.spinner(), None);
        self.sim.now() - start
    }
}
