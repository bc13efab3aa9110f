//! The built-in game in protocol 3's messages.

mod entity;
mod event;
mod payload;
mod speed;

use std::sync::Arc;

use prost::Message;
use tickwire_delta::View;
use tickwire_replica::classic::{
    ClassicAdapter, EntityAction, EntityKind, EntityNames, EntityRecord, EventRecord, InputRecord,
    PayloadError,
};
use tickwire_wire::facing;

use self::payload::{Heard, SAID, SAY, Said, Say, WARP, Warp, decode};
pub(crate) use self::speed::Hearsay;
use crate::content::{AbilityId, Delivery};
use crate::physics::{Verdict, resolve_direction};
use crate::vector::{length_squared, sub};
use crate::{Cast, Command, Entity, Event, Input, Push, Reply, Rpg};

/// The built-in game in protocol 3's own messages, which lets it play with Cuvara peers.
#[derive(Clone, Debug)]
pub struct RpgAdapter {
    game: Arc<Rpg>,
    /// The server is older than protocol 3.
    planar: bool,
}

/// No actor gets this far between two snapshots by walking or falling.
const TELEPORT_DISTANCE: f32 = 15.0;

impl RpgAdapter {
    /// The adapter for `game`. It needs the map to tell whether an actor is standing on something.
    pub fn new(game: Arc<Rpg>) -> Self {
        Self {
            game,
            planar: false,
        }
    }
}

impl ClassicAdapter<Rpg> for RpgAdapter {
    fn write_entity(&self, entity: &Entity, view: View, record: &mut EntityRecord) -> bool {
        entity::write(&self.game, entity, view, record);
        true
    }

    /// Protocol 3 shows everyone an actor's velocity, which on the lane only its owner needs.
    fn reads_owner_only(&self) -> bool {
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Entity> {
        entity::read(&self.game, record, self.planar)
    }

    fn for_version(&self, version: u32) -> Option<Arc<dyn ClassicAdapter<Rpg>>> {
        let (game, planar) = (Arc::clone(&self.game), version < 3);
        Some(Arc::new(Self { game, planar }))
    }

    fn overlay(&self, predicted: &mut Entity, received: &Entity) {
        let mut merged = received.clone();
        match (&mut merged, &*predicted) {
            (Entity::Actor(merged), Entity::Actor(predicted)) => {
                merged.private.timers = predicted.private.timers;
                speed::revise(merged, predicted, self.game.content());
                // The wire rounds it, and that is no reason to correct a prediction.
                if facing::encode(merged.facing) == facing::encode(predicted.facing) {
                    merged.facing = predicted.facing;
                }
            }
            (Entity::Projectile(merged), Entity::Projectile(predicted)) => {
                merged.ability = predicted.ability;
                (merged.radius, merged.range) = (predicted.radius, predicted.range);
            }
            _ => {}
        }
        *predicted = merged;
    }

    fn is_teleport(&self, before: &EntityRecord, after: &EntityRecord) -> bool {
        let revived = before.action == EntityAction::Dead && after.action != EntityAction::Dead;
        let leapt = length_squared(sub(after.position, before.position))
            > TELEPORT_DISTANCE * TELEPORT_DISTANCE;
        revived || (leapt && after.kind != EntityKind::Projectile)
    }

    fn has_cuvara_interest(&self) -> bool {
        true
    }

    fn write_input(&self, input: &Input) -> InputRecord {
        let mut record = InputRecord::default();
        record.direction = input.direction;
        record.jump = input.jump.is_pressed();
        record.attack_target = input.attack.get().copied();
        if let Some(cast) = input.cast.get() {
            (record.ability, record.ability_target, record.aim) =
                (cast.ability.0, cast.target, cast.aim);
        }
        record
    }

    fn read_input(&self, record: &InputRecord, held: &Input) -> Input {
        let rejected = resolve_direction(record.direction).0 == Verdict::Rejected;
        // An aim that is not finite would be clamped into a valid one, and protocol 3 refuses it.
        let abilities = &self.game.content().abilities;
        let delivery = abilities
            .get(&AbilityId(record.ability))
            .map(|it| it.delivery);
        let aimless = matches!(delivery, Some(Delivery::Target { .. } | Delivery::Caster));
        let well_aimed = aimless || record.aim.iter().all(|axis| axis.is_finite());
        let cast = (record.ability != 0 && well_aimed).then_some(Cast {
            ability: AbilityId(record.ability),
            target: record.ability_target,
            aim: record.aim,
        });
        Input {
            direction: if rejected {
                held.direction
            } else {
                record.direction
            },
            jump: record.jump.into(),
            attack: record.attack_target.into(),
            cast: cast.into(),
        }
    }

    fn write_event(&self, event: &Event) -> Option<EventRecord> {
        event::write(event)
    }

    fn read_event(&self, record: &EventRecord) -> Option<Event> {
        event::read(record)
    }

    fn write_command(&self, command: &Command, _: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some(match command {
            Command::Say(text) => (SAY, Say { text: text.clone() }.encode_to_vec()),
            &Command::Warp([x, y]) => (WARP, Warp { x, y }.encode_to_vec()),
            Command::Other { opcode, payload } => (*opcode, payload.clone()),
        })
    }

    fn read_command(
        &self,
        opcode: u32,
        payload: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Command, PayloadError> {
        match opcode {
            SAY => decode(payload).map(|Say { text }| Command::Say(text)),
            WARP => decode(payload).map(|Warp { x, y }| Command::Warp([x, y])),
            _ => Err(PayloadError::UnknownOpcode),
        }
    }

    fn write_reply(&self, reply: &Reply, _: &dyn EntityNames) -> Vec<u8> {
        match reply {
            &Reply::Heard(listeners) => Heard { listeners }.encode_to_vec(),
            Reply::Warped => Vec::new(),
            Reply::Other(payload) => payload.clone(),
        }
    }

    fn read_reply(
        &self,
        opcode: u32,
        payload: &[u8],
        _: &mut dyn EntityNames,
    ) -> Result<Reply, PayloadError> {
        match opcode {
            SAY => decode(payload).map(|Heard { listeners }| Reply::Heard(listeners)),
            WARP => Ok(Reply::Warped),
            _ => Ok(Reply::Other(payload.to_vec())),
        }
    }

    fn write_push(&self, push: &Push, names: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        Some(match push {
            Push::Said { speaker, text } => {
                let speaker_id = speaker.and_then(|id| names.name(id)).unwrap_or("").into();
                let text = text.clone();
                (SAID, Said { speaker_id, text }.encode_to_vec())
            }
            Push::Other { opcode, payload } => (*opcode, payload.clone()),
        })
    }

    fn read_push(
        &self,
        opcode: u32,
        payload: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<Push, PayloadError> {
        match opcode {
            SAID => decode(payload).map(|Said { speaker_id, text }| Push::Said {
                speaker: names.id(&speaker_id),
                text,
            }),
            _ => Ok(Push::Other {
                opcode,
                payload: payload.to_vec(),
            }),
        }
    }
}
