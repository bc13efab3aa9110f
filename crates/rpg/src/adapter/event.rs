//! Events as protocol 3's records.

use tickwire_replica::classic::{EventRecord, GameEventType};

use crate::content::{AbilityId, StatusId};
use crate::{Event, EventKind};

const KINDS: [(EventKind, GameEventType); 9] = [
    (EventKind::Damage, GameEventType::Damage),
    (EventKind::Heal, GameEventType::Heal),
    (EventKind::Death, GameEventType::Death),
    (EventKind::Cast, GameEventType::AbilityCast),
    (EventKind::Experience, GameEventType::XpGain),
    (EventKind::LevelUp, GameEventType::LevelUp),
    (EventKind::StatusApplied, GameEventType::StatusApplied),
    (EventKind::StatusRemoved, GameEventType::StatusRemoved),
    (EventKind::ProjectileHit, GameEventType::ProjectileHit),
];

const CRITICAL: u32 = 1;
const IMMUNE: u32 = 2;
const PERIODIC: u32 = 4;

pub(super) fn write(event: &Event) -> Option<EventRecord> {
    let flag = |bit, set| if set { bit } else { 0 };
    let mut record = EventRecord::default();
    record.kind = KINDS.iter().find(|(kind, _)| *kind == event.kind)?.1;
    (record.source, record.target, record.amount) = (event.source, event.target, event.amount);
    record.ability = event.ability.map_or(0, |ability| ability.0);
    record.status = event.status.map_or(0, |status| status.0);
    record.flags = flag(CRITICAL, event.critical)
        | flag(IMMUNE, event.immune)
        | flag(PERIODIC, event.periodic);
    Some(record)
}

pub(super) fn read(record: &EventRecord) -> Option<Event> {
    Some(Event {
        kind: KINDS.iter().find(|(_, kind)| *kind == record.kind)?.0,
        source: record.source,
        target: record.target,
        amount: record.amount,
        ability: (record.ability != 0).then_some(AbilityId(record.ability)),
        status: (record.status != 0).then_some(StatusId(record.status)),
        critical: record.flags & CRITICAL != 0,
        immune: record.flags & IMMUNE != 0,
        periodic: record.flags & PERIODIC != 0,
    })
}
