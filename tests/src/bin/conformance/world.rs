//! Rewind and area of interest, through a realm that runs the built-in game.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tickwire_game::{Tick, TickRate, TickTime};
use tickwire_replica::classic::ClassicConfig;
use tickwire_replica::internal::{ClassicEncoder, Realm};
use tickwire_replica::{PlayerId, Refusal, Rules, Viewpoint, World, WorldConfig};
use tickwire_rpg::internal::{position_at, rewind_time};
use tickwire_rpg::{Actor, Entity, Kind, Rpg, RpgAdapter};
use tickwire_wire::internal::version;
use tickwire_wire::{Encoding, Message};

use crate::fields::{Fields, same};
use crate::physics::{EXPECTED_POSITION, expect_bits, floats};
use crate::suite::Suite;

/// Rules under which only the case changes the world.
struct Still;

impl Rules<Rpg> for Still {
    fn join(&mut self, _: &mut World<Rpg>, _: PlayerId, (): &()) -> Result<(), Refusal> {
        Ok(())
    }
}

pub(crate) fn check_rewind(suite: &mut Suite) -> Result<()> {
    let file = suite.load("hitbox_rewind.json")?;
    suite.cases("rewind", &file["cases"], |case| {
        let rate = TickRate::new(case.field("tickRate")?).context("no such tick rate")?;
        let limit = Duration::from_millis(case.field("maxRewindMs")?);
        let view = TickTime::new(Tick(case.field("renderTick")?), case.field("renderAlpha")?);
        match &*case.field::<String>("kind")? {
            "clamp" => {
                let time = rewind_time(Tick(case.field("currentTick")?), Some(view), rate, limit);
                same(time.tick(), Tick(case.field("expectedTick")?))?;
                expect_bits(case, ["expectedAlpha"], [time.fraction()])
            }
            "interp" => blend(case, view, rate, limit),
            other => bail!("unknown kind {other}"),
        }
    });
    Ok(())
}

fn blend(case: &Value, view: TickTime, rate: TickRate, limit: Duration) -> Result<()> {
    let mut config = WorldConfig::default();
    config.start_tick = view.tick() - 1;
    let mut realm = Realm::new(Arc::default(), Box::new(Still), rate, config).with_history(limit);
    let id = realm
        .world_mut()
        .spawn(actor_at(floats(case, ["ax", "ay", "az"])?));
    realm.tick();
    if case.field("hasNext")? {
        *realm.world_mut().entity_mut(id).context("gone")? =
            actor_at(floats(case, ["bx", "by", "bz"])?);
        realm.tick();
    }
    let found = position_at(view, |tick| {
        realm
            .world()
            .at(id, tick.into())
            .map(|past| past.position())
    });
    same(found.is_some(), case.field::<bool>("expectedFound")?)?;
    found.map_or(Ok(()), |position| {
        expect_bits(case, EXPECTED_POSITION, position)
    })
}

/// What a spectator at the centre is sent in a classic keyframe.
pub(crate) fn check_interest(suite: &mut Suite) -> Result<()> {
    let file = suite.load("aoi.json")?;
    suite.cases("interest", &file["cases"], |case| {
        let mut config = Rpg::world_config();
        config.interest_radius = case.field("radius")?;
        let mut realm = Realm::new(Arc::default(), Box::new(Still), TickRate::default(), config);
        let player = realm.join_classic("spectator", "")?;
        let world = realm.world_mut();
        world
            .set_viewpoint(
                player,
                Viewpoint::Point([case.field("centerX")?, case.field("centerY")?, 0.0]),
            )
            .unwrap();
        for entity in case["entities"].as_array().context("no entities")? {
            let id = world.spawn(actor_at([entity.field("x")?, entity.field("y")?, 0.0]));
            world
                .set_classic_name(id, entity.field::<String>("id")?)
                .unwrap();
        }
        realm.capture();

        let adapter = Arc::new(RpgAdapter::new(Arc::default()));
        let mut encoder = ClassicEncoder::new(
            adapter,
            version::CURRENT,
            Encoding::Protobuf,
            ClassicConfig::default(),
            "spectator",
        );
        let mut body = Vec::new();
        encoder.encode(realm.captured(), player, None, &mut body)?;
        let Message::Snapshot(snapshot) = Message::decode(&body)? else {
            bail!("not a snapshot");
        };
        let mut ids: Vec<_> = snapshot
            .entities
            .into_iter()
            .map(|entity| entity.id)
            .collect();
        same(ids.len(), case.field::<usize>("expectedCount")?)?;
        // Our list grows as needed, so the case's fixed buffer only says how much of it is known.
        ids.truncate(
            case.field_or_default::<Option<usize>>("bufferSize")?
                .unwrap_or(usize::MAX),
        );
        same(ids, case.field::<Vec<String>>("expectedIds")?)
    });
    Ok(())
}

fn actor_at(position: [f32; 3]) -> Entity {
    Actor::new(Kind::Mob, position).into()
}
