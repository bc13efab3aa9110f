//! A realm and one client. Every state that the client is told is checked against the server's.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use tickwire_delta::{Quantized, View};
use tickwire_game::{EntityUpdate, NetId, StampedInput, Tick, Update};
use tickwire_transport::{Conditioner, Conditions};

use super::arena::{Arena, Board, Event, Input, Role, Thing, realm};
use super::link::{Random, SNAPSHOT};
use crate::internal::{LaneDecoder, LaneEncoder, Realm};
use crate::lane::{LaneConfig, PacketError};
use crate::{PlayerId, World, WorldConfig};

pub(super) struct Pair {
    pub(super) realm: Realm<Arena>,
    pub(super) player: PlayerId,
    pub(super) encoder: LaneEncoder<Arena>,
    pub(super) decoder: LaneDecoder<Arena>,
    /// On the reliable stream, a loss becomes a delay.
    pub(super) stream: Conditions,
    pub(super) ticks_per_snapshot: u64,
    /// What the client shows.
    pub(super) shown: BTreeMap<NetId, EntityUpdate<Thing>>,
    pub(super) board: Board,
    pub(super) events: Vec<(Tick, Event)>,
    /// Every arrival and removal of an entity, in order.
    pub(super) appeared: Vec<NetId>,
    pub(super) vanished: Vec<NetId>,
    /// What the client should have at each tick.
    truth: BTreeMap<Tick, (BTreeMap<NetId, Expected>, Board)>,
    max_packet: usize,
    down: Conditioner,
    up: Conditioner,
    in_stream: VecDeque<(Instant, Vec<u8>)>,
    random: Random,
    now: Instant,
}

/// A state, whether it is controlled, and its teleports.
type Expected = (Thing, bool, u8);

impl Pair {
    pub(super) fn new(role: Role) -> Self {
        Self::with(role, WorldConfig::default(), LaneConfig::default())
    }

    pub(super) fn with(role: Role, config: WorldConfig, lane: LaneConfig) -> Self {
        let mut realm = realm(config);
        Self {
            player: realm.join("user", "", &role).unwrap(),
            realm,
            max_packet: lane.max_packet,
            encoder: LaneEncoder::new(lane),
            decoder: LaneDecoder::new(),
            down: clean(1),
            up: clean(2),
            stream: Conditions::default(),
            in_stream: VecDeque::new(),
            random: Random::new(1),
            ticks_per_snapshot: 1,
            shown: BTreeMap::new(),
            board: Board::default(),
            events: Vec::new(),
            appeared: Vec::new(),
            vanished: Vec::new(),
            truth: BTreeMap::new(),
            now: Instant::now(),
        }
    }

    pub(super) fn world(&mut self) -> &mut World<Arena> {
        self.realm.world_mut()
    }

    pub(super) fn avatar(&self) -> NetId {
        self.realm.world().player(self.player).unwrap().controlled()[0]
    }

    pub(super) fn input(&mut self, player: PlayerId, input: Input) {
        self.realm
            .set_input(player, StampedInput::new(Tick(0), input));
    }

    pub(super) fn reseed(&mut self, seed: u64) {
        (self.down, self.up, self.random) = (clean(seed), clean(!seed), Random::new(seed));
    }

    pub(super) fn set_link(&mut self, link: Conditions) {
        self.set_packet_links(link, link);
        self.stream = link;
    }

    pub(super) fn set_packet_links(&mut self, down: Conditions, up: Conditions) {
        self.down.set_conditions(down).unwrap();
        self.up.set_conditions(up).unwrap();
    }

    pub(super) fn run(&mut self, snapshots: usize) {
        for _ in 0..snapshots {
            self.step();
        }
    }

    /// One snapshot over the links. Returns the bytes of its packets.
    pub(super) fn step(&mut self) -> usize {
        let packets = self.snapshot();
        for packet in &packets {
            self.down.push(self.now, (), packet);
        }
        self.exchange();
        packets.iter().map(Vec::len).sum()
    }

    /// Advances to the next snapshot and returns its packets, which are not sent.
    pub(super) fn snapshot(&mut self) -> Vec<Vec<u8>> {
        self.now += SNAPSHOT;
        (0..self.ticks_per_snapshot).for_each(|_| self.realm.tick());
        self.realm.capture();
        self.encoder
            .encode(self.realm.captured(), self.player)
            .unwrap();
        let world = self.realm.world();
        self.truth
            .insert(world.tick(), (self.expected(), world.global().clone()));

        while let Some(message) = self.encoder.poll_reliable() {
            let stall =
                self.random.below(100) as u32 * u32::from(self.random.chance(self.stream.loss));
            let arrival = self.now + self.stream.latency + SNAPSHOT * stall;
            self.in_stream.push_back((arrival, message.to_vec()));
        }
        let packets = std::iter::from_fn(|| self.encoder.poll_packet().map(<[u8]>::to_vec));
        let packets: Vec<_> = packets.collect();
        assert!(!packets.is_empty());
        assert!(packets.iter().all(|packet| packet.len() <= self.max_packet));
        packets
    }

    /// Delivers what is due to the client, and its acknowledgements to the server.
    pub(super) fn exchange(&mut self) {
        let mut packet = Vec::new();
        while self.down.poll(self.now, &mut packet).is_some() {
            let outcome = self.deliver(&packet).map(drop);
            assert!(
                matches!(outcome, Ok(()) | Err(PacketError::Late)),
                "{outcome:?}"
            );
        }
        while self
            .in_stream
            .front()
            .is_some_and(|(at, _)| *at <= self.now)
            && let Some((_, message)) = self.in_stream.pop_front()
        {
            let mut update = Update::default();
            self.decoder.handle_reliable(&message, &mut update).unwrap();
            self.show(&update);
        }
        if self.decoder.ack_due() {
            let mut ack = Vec::new();
            self.decoder.write_ack(&mut ack);
            self.up.push(self.now, (), &ack);
        }
        while self.up.poll(self.now, &mut packet).is_some() {
            self.encoder.handle_ack(&packet).unwrap();
        }
    }

    pub(super) fn deliver(&mut self, packet: &[u8]) -> Result<Update<Arena>, PacketError> {
        let mut update = Update::default();
        self.decoder.handle_packet(packet, &mut update)?;
        self.show(&update);
        Ok(update)
    }

    pub(super) fn sees(&self, id: NetId) -> bool {
        self.shown.contains_key(&id)
    }

    pub(super) fn is_converged(&self) -> bool {
        let shown = self.shown.iter().map(|(id, entity)| (*id, summary(entity)));
        shown.eq(self.expected()) && self.board == *self.realm.world().global()
    }

    pub(super) fn show(&mut self, update: &Update<Arena>) {
        for removal in &update.removed {
            assert!(self.shown.remove(&removal.id).is_some());
            assert!(
                !self.truth[&removal.tick].0.contains_key(&removal.id),
                "blinked out"
            );
            self.vanished.push(removal.id);
        }
        for entity in &update.entities {
            assert_eq!(
                Some(&summary(entity)),
                self.truth[&entity.tick].0.get(&entity.id)
            );
            match self.shown.insert(entity.id, entity.clone()) {
                Some(old) => assert!(old.tick < entity.tick),
                None => self.appeared.push(entity.id),
            }
        }
        if let Some(board) = &update.global {
            assert_ne!(*board, self.board);
            assert!(
                update
                    .snapshot
                    .is_none_or(|tick| self.truth[&tick].1 == *board)
            );
            self.board = board.clone();
        }
        let events = update.events.iter();
        self.events
            .extend(events.map(|timed| (timed.tick, timed.event.clone())));
        assert_eq!(self.decoder.stats().in_view, self.shown.len());
    }

    fn expected(&self) -> BTreeMap<NetId, Expected> {
        let entities = &self.realm.world().entities;
        let records = self.encoder.in_view().filter_map(|slot| entities.at(slot));
        let expected = records.map(|record| {
            let (state, controlled) = match (record.owner == Some(self.player), record.controlled) {
                (true, true) => (record.state.clone(), true),
                (true, false) => (Quantized::new(&record.state, View::Owner).value(), false),
                (false, _) => (Quantized::new(&record.state, View::Public).value(), false),
            };
            (record.id, (state, controlled, record.teleports))
        });
        expected.collect()
    }
}

fn clean(seed: u64) -> Conditioner {
    Conditioner::new(Conditions::default(), seed).unwrap()
}

fn summary(entity: &EntityUpdate<Thing>) -> Expected {
    (entity.state.clone(), entity.controlled, entity.teleports)
}
