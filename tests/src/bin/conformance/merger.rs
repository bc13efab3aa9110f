//! Merging snapshots, by sending each case to the classic decoder as Protobuf frames.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tickwire_game::{NetId, SpawnKey, Update};
use tickwire_replica::internal::{ClassicDecoder, Decoded};
use tickwire_rpg::{Rpg, RpgAdapter};
use tickwire_wire::proto::{EntitySnapshot, SnapshotMessage, StatValue, StatusEffect};
use tickwire_wire::{Encoding, Payload};

use crate::fields::{Fields, same};
use crate::suite::Suite;

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let file = suite.load("snapshot_merger.json")?;
    suite.cases("merge", &file["cases"], |case| {
        let connect = || ClassicDecoder::new(Arc::new(RpgAdapter::new(Arc::default())), "p1");
        let mut decoder = connect();
        for step in items(case, "steps") {
            let mut body = Vec::new();
            snapshot(step)?.encode_body(Encoding::Protobuf, &mut body)?;
            let decoded = decoder.decode(&body, &mut Update::default())?;
            ensure!(decoded != Decoded::Unresolved, "a step did not resolve");
        }
        // A decoder lasts for one connection; it has no other reset.
        if case.field_or_default("resetAfterSteps")? {
            decoder = connect();
        }
        expect_totals(case, &decoder)?;
        case.get("expectedEntityState")
            .map_or(Ok(()), |expected| expect_entity(expected, &decoder))
    });
    Ok(())
}

fn items<'v>(object: &'v Value, key: &str) -> &'v [Value] {
    object[key].as_array().map_or(&[], Vec::as_slice)
}

fn snapshot(step: &Value) -> Result<SnapshotMessage> {
    let mut sources = Vec::new();
    let entities = items(step, "entities")
        .iter()
        .map(|entity| entry(entity, &mut sources));
    let mut message = SnapshotMessage {
        tick: step.field("tick")?,
        ack_tick: step.field("ackTick")?,
        full: step.field("full")?,
        entities: entities.collect::<Result<_>>()?,
        removed: step.field("removed")?,
        ..Default::default()
    };
    // A status names its source by handle only. One that the step does not list gets its handle
    // from an entry that the same snapshot removes.
    for (handle, id) in (1..).zip(sources) {
        match message.entities.iter_mut().find(|entry| entry.id == id) {
            Some(listed) => listed.handle = handle,
            None => {
                message.removed.push(id.clone());
                message.entities.push(EntitySnapshot {
                    id,
                    handle,
                    ..Default::default()
                });
            }
        }
    }
    Ok(message)
}

/// `sources` collects the ids that statuses name; a handle is a place in it, counted from 1.
fn entry(entity: &Value, sources: &mut Vec<String>) -> Result<EntitySnapshot> {
    let stat = |stat: &Value| {
        Ok(StatValue {
            stat_id: stat.field("statId")?,
            value: stat.field("value")?,
        })
    };
    let status = |status: &Value| {
        let source: String = status.field_or_default("sourceId")?;
        if !source.is_empty() && !sources.contains(&source) {
            sources.push(source.clone());
        }
        Ok(StatusEffect {
            effect_id: status.field("effectId")?,
            stacks: status.field("stacks")?,
            expires_tick: status.field("expiresTick")?,
            source: sources
                .iter()
                .position(|known| *known == source)
                .map_or(0, |index| index as u32 + 1),
        })
    };
    let mut entry = EntitySnapshot {
        id: entity.field("id")?,
        x: entity.field("x")?,
        y: entity.field("y")?,
        hp: entity.field("hp")?,
        max_hp: entity.field("maxHp")?,
        z: entity.field_or_default("z")?,
        speed: Some(entity.field_or_default("speed")?).filter(|speed| *speed != 0.0),
        facing_brad: entity.field_or_default("facingBrad")?,
        action: entity.field_or_default("action")?,
        changed_fields: entity.field_or_default("changedFields")?,
        vel_x: entity.field_or_default("velX")?,
        vel_y: entity.field_or_default("velY")?,
        vel_z: entity.field_or_default("velZ")?,
        owner_id: entity.field_or_default("ownerId")?,
        spawn_seq: entity.field_or_default("spawnSeq")?,
        stats: items(entity, "stats")
            .iter()
            .map(stat)
            .collect::<Result<_>>()?,
        stats_removed: entity.field_or_default("statsRemoved")?,
        statuses: items(entity, "statuses")
            .iter()
            .map(status)
            .collect::<Result<_>>()?,
        statuses_removed: entity.field_or_default("statusesRemoved")?,
        ..Default::default()
    };
    entry.set_kind(&entity.field::<String>("type")?);
    Ok(entry)
}

fn expect_totals(case: &Value, decoder: &ClassicDecoder<Rpg>) -> Result<()> {
    let stats = decoder.stats();
    for (key, actual) in [
        ("expectedTick", stats.tick.0),
        (
            "expectedAckTick",
            stats.input_ack.map_or(0, |ack| ack.stamp.0),
        ),
        ("expectedKeyframes", stats.keyframes),
        ("expectedDeltas", stats.deltas),
        ("expectedCount", stats.entities as u64),
    ] {
        same(actual, case.field::<u64>(key)?).context(key)?;
    }
    let mut ids: Vec<_> = decoder
        .records()
        .filter_map(|(id, ..)| decoder.name(id))
        .collect();
    ids.sort_unstable();
    same(ids, case.field::<Vec<String>>("expectedEntityIds")?)
}

fn expect_entity(expected: &Value, decoder: &ClassicDecoder<Rpg>) -> Result<()> {
    let name = |id: Option<NetId>| id.and_then(|id| decoder.name(id)).unwrap_or_default();
    let found = decoder
        .records()
        .find(|(id, ..)| expected["id"] == name(Some(*id)));
    let (id, record, spawn_key) = found.context("the entity is not held")?;
    let bits = |float: f32| format!("0x{:08X}", float.to_bits());
    let statuses = record.statuses.iter().map(|status| {
        let expires = status.expires.map_or(0, |tick| tick.0);
        json!({ "effectId": status.id, "stacks": status.stacks, "expiresTick": expires, "sourceId": name(status.source) })
    });
    let stats = record
        .stats
        .iter()
        .map(|stat| json!({ "statId": stat.id, "value": stat.value }));
    let ([x, y, z], [vel_x, vel_y, vel_z]) = (record.position.map(bits), record.velocity.map(bits));
    let actual = json!({
        "id": name(Some(id)), "type": record.kind.as_str(), "hp": record.hp, "maxHp": record.max_hp,
        "x": x, "y": y, "z": z, "velX": vel_x, "velY": vel_y, "velZ": vel_z, "speed": bits(record.speed),
        "facingBrad": record.facing, "action": i32::from(record.action),
        "ownerId": name(record.owner), "spawnSeq": spawn_key.map_or(0, SpawnKey::get),
        "stats": stats.collect::<Vec<_>>(), "statuses": statuses.collect::<Vec<_>>(),
    });

    let Value::Object(mut expected) = expected.clone() else {
        bail!("the expected state is not an object");
    };
    let statuses = expected
        .get_mut("statuses")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for status in statuses.filter_map(Value::as_object_mut) {
        status.entry("sourceId").or_insert("".into());
    }
    expected
        .iter()
        .try_for_each(|(key, value)| same(&actual[key], value).context(key.clone()))
}
