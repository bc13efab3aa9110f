mod budget;
mod decoding;
mod encoding;
mod limits;
mod round_trip;

use std::collections::BTreeMap;
use std::sync::Arc;

use tickwire_delta::{Delta, View};
use tickwire_game::internal::InputAck;
use tickwire_game::{Game, NetId, StepContext, Tick, TickRate, Update};
use tickwire_wire::proto::{EntitySnapshot, SnapshotMessage};
use tickwire_wire::{Encoding, Envelope, Payload};

use super::*;
use crate::internal::{ClassicDecoder, ClassicEncoder, ClassicError, Decoded, Realm};
use crate::{PlayerId, Refusal, Rules, World, WorldConfig};

/// A game whose types are close to the records, so that tests can say what goes on the wire.
struct Yard;

#[derive(Clone, Debug, Default, PartialEq, Delta)]
struct Thing {
    at: [f32; 3],
    hp: i32,
    facing: u32,
    flying: bool,
    owner: Option<NetId>,
    stats: BTreeMap<u32, i32>,
    /// Each status's source.
    statuses: BTreeMap<u32, Option<NetId>>,
}

#[derive(Clone, Debug, PartialEq, Delta)]
struct Happening {
    kind: i32,
    target: Option<NetId>,
    amount: i32,
}

impl Game for Yard {
    /// Whom to fire at.
    type Input = Option<NetId>;
    type Entity = Thing;
    type Global = ();
    type Event = Happening;
    type Command = Option<NetId>;
    type Reply = ();
    type Push = Option<NetId>;
    type JoinData = ();

    fn step(&self, _: &mut Thing, input: &Option<NetId>, context: &mut StepContext<'_, Self>) {
        if input.is_some() {
            context.spawn(Thing {
                flying: true,
                owner: context.id(),
                ..Thing::default()
            });
        }
    }

    fn position(thing: &Thing) -> Option<[f32; 3]> {
        Some(thing.at)
    }

    fn take_actions(from: &mut Option<NetId>, into: &mut Option<NetId>) {
        *into = from.take().or(*into);
    }
}

impl Rules<Yard> for Yard {
    fn join(&mut self, world: &mut World<Self>, player: PlayerId, (): &()) -> Result<(), Refusal> {
        world.spawn_for(player, Thing::default());
        Ok(())
    }
}

impl ClassicAdapter<Yard> for Yard {
    fn write_entity(&self, thing: &Thing, _: View, record: &mut EntityRecord) -> bool {
        record.kind = if thing.flying {
            EntityKind::Projectile
        } else {
            EntityKind::Mob
        };
        (record.position, record.hp, record.facing, record.owner) =
            (thing.at, thing.hp, thing.facing, thing.owner);
        record.stats.extend(
            thing
                .stats
                .iter()
                .map(|(&id, &value)| StatRecord { id, value }),
        );
        let status = |(&id, &source)| StatusRecord {
            id,
            stacks: 1,
            expires: None,
            source,
        };
        record.statuses.extend(thing.statuses.iter().map(status));
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Thing> {
        // Stat 0 stands for a stat that the game does not keep, which costs it no allocation.
        let stats = record.stats.iter().filter(|stat| stat.id != 0);
        (record.hp >= 0).then(|| Thing {
            at: record.position,
            hp: record.hp,
            facing: record.facing,
            flying: record.kind == EntityKind::Projectile,
            owner: record.owner,
            stats: stats.map(|stat| (stat.id, stat.value)).collect(),
            statuses: record
                .statuses
                .iter()
                .map(|status| (status.id, status.source))
                .collect(),
        })
    }

    fn is_teleport(&self, before: &EntityRecord, after: &EntityRecord) -> bool {
        (after.position[0] - before.position[0]).abs() > 10.0
    }

    fn write_input(&self, input: &Option<NetId>) -> InputRecord {
        InputRecord {
            attack_target: *input,
            ..InputRecord::default()
        }
    }

    fn read_input(&self, record: &InputRecord, _: &Option<NetId>) -> Option<NetId> {
        record.attack_target
    }

    fn write_event(&self, event: &Happening) -> Option<EventRecord> {
        let kind = event.kind.try_into().ok()?;
        Some(EventRecord {
            kind,
            target: event.target,
            amount: event.amount,
            status: 7,
            ..EventRecord::default()
        })
    }

    fn read_event(&self, record: &EventRecord) -> Option<Happening> {
        Some(Happening {
            kind: record.kind.into(),
            target: record.target,
            amount: record.amount,
        })
    }

    fn write_command(&self, id: &Option<NetId>, names: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some((1, names.name((*id)?)?.into()))
    }

    fn read_command(
        &self,
        _: u32,
        name: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<Option<NetId>, PayloadError> {
        Ok(names.id(str::from_utf8(name).map_err(|_| PayloadError::InvalidPayload)?))
    }

    fn write_push(&self, id: &Option<NetId>, names: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        self.write_command(id, names)
    }

    fn read_push(
        &self,
        opcode: u32,
        name: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<Option<NetId>, PayloadError> {
        self.read_command(opcode, name, names)
    }
}

/// A decoder for the user `me`, and the entities that its updates add up to.
struct Client {
    decoder: ClassicDecoder<Yard>,
    update: Update<Yard>,
    things: BTreeMap<NetId, Thing>,
}

impl Client {
    fn new() -> Self {
        Self {
            decoder: ClassicDecoder::new(Arc::new(Yard), "me"),
            update: Update::default(),
            things: BTreeMap::new(),
        }
    }

    fn read(&mut self, body: &[u8]) -> Result<Decoded, ClassicError> {
        let decoded = self.decoder.decode(body, &mut self.update)?;
        for removal in &self.update.removed {
            assert!(self.things.remove(&removal.id).is_some());
        }
        self.things.extend(
            self.update
                .entities
                .iter()
                .map(|entity| (entity.id, entity.state.clone())),
        );
        Ok(decoded)
    }

    fn receive(&mut self, message: &SnapshotMessage) -> Decoded {
        self.read(&body_of(message)).unwrap()
    }

    fn id(&self, name: &str) -> NetId {
        *self
            .things
            .keys()
            .find(|id| self.decoder.name(**id) == Some(name))
            .unwrap()
    }

    fn thing(&self, name: &str) -> &Thing {
        &self.things[&self.id(name)]
    }

    fn names(&self) -> Vec<&str> {
        self.things
            .keys()
            .map(|id| self.decoder.name(*id).unwrap())
            .collect()
    }
}

/// A server with the player `me`, who sees 50 units, and that player's client.
struct Pair {
    realm: Realm<Yard>,
    player: PlayerId,
    encoder: ClassicEncoder<Yard>,
    ack: Option<InputAck>,
    client: Client,
}

impl Pair {
    fn new() -> Self {
        Self::with(3, Encoding::Protobuf, ClassicConfig::default())
    }

    fn with(version: u32, encoding: Encoding, config: ClassicConfig) -> Self {
        let rule = WorldConfig {
            interest_radius: 50.0,
            ..WorldConfig::default()
        };
        let mut realm = Realm::new(Arc::new(Yard), Box::new(Yard), TickRate::default(), rule);
        let player = realm.join_classic("me", "").unwrap();
        let encoder = ClassicEncoder::new(Arc::new(Yard), version, encoding, config, "me");
        Self {
            realm,
            player,
            encoder,
            ack: None,
            client: Client::new(),
        }
    }

    fn world(&mut self) -> &mut World<Yard> {
        self.realm.world_mut()
    }

    fn me(&self) -> NetId {
        self.realm.world().player(self.player).unwrap().controlled()[0]
    }

    fn spawn(&mut self, name: &str, x: f32) -> NetId {
        let id = self.world().spawn(Thing {
            at: [x, 0.0, 0.0],
            ..Thing::default()
        });
        self.world().set_classic_name(id, name).unwrap();
        id
    }

    fn edit(&mut self, id: NetId) -> &mut Thing {
        self.world().entity_mut(id).unwrap()
    }

    /// Runs a tick and delivers its snapshot.
    fn snapshot(&mut self) -> SnapshotMessage {
        self.realm.tick();
        self.realm.capture();
        let mut body = Vec::new();
        self.encoder
            .encode(self.realm.captured(), self.player, self.ack, &mut body)
            .unwrap();
        assert!(body.len() <= tickwire_wire::MAX_BODY_LEN);
        assert_eq!(self.client.read(&body), Ok(Decoded::Fresh));
        SnapshotMessage::decode_payload(&Envelope::parse(&body).unwrap()).unwrap()
    }
}

fn body_of(message: &SnapshotMessage) -> Vec<u8> {
    let mut body = Vec::new();
    message.encode_body(Encoding::Protobuf, &mut body).unwrap();
    body
}

fn entry(id: &str, handle: u32, x: f32) -> EntitySnapshot {
    EntitySnapshot {
        id: id.into(),
        handle,
        x,
        ..Default::default()
    }
}

fn delta(tick: u64, entities: impl IntoIterator<Item = EntitySnapshot>) -> SnapshotMessage {
    SnapshotMessage {
        tick,
        entities: entities.into_iter().collect(),
        ..Default::default()
    }
}

fn keyframe(tick: u64, entities: impl IntoIterator<Item = EntitySnapshot>) -> SnapshotMessage {
    SnapshotMessage {
        full: true,
        ..delta(tick, entities)
    }
}

fn damage(target: NetId, amount: i32) -> Happening {
    Happening {
        kind: GameEventType::Damage.into(),
        target: Some(target),
        amount,
    }
}
