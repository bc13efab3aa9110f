//! The built-in game's movement, motor and projectiles, compared to the bit.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tickwire_rpg::internal::{
    Body, Capsule, Flight, FlightOutcome, Motor, Verdict, move_planar, sweep,
};
use tickwire_rpg::map::{Block, Bounds, Map, Terrain};

use crate::fields::{Fields, FromVector, same};
use crate::suite::Suite;

pub(crate) const EXPECTED_POSITION: [&str; 3] = ["expectedX", "expectedY", "expectedZ"];

pub(crate) fn check_movement(suite: &mut Suite) -> Result<()> {
    let file = suite.load("movement.json")?;
    suite.cases("move", &file["cases"], |case| {
        let mut position = floats(case, ["posX", "posY"])?;
        let direction = floats(case, ["moveX", "moveY"])?;
        let [speed, dt] = floats(case, ["speed", "dt"])?;
        let verdict = move_planar(
            &mut position,
            direction,
            speed,
            dt,
            &bounds(case)?,
            case.field("dead")?,
        );
        expect_verdict(case, verdict)?;
        expect_bits(case, ["expectedX", "expectedY"], position)
    });
    Ok(())
}

pub(crate) fn check_motor(suite: &mut Suite) -> Result<()> {
    let file = suite.load("motor3d.json")?;
    suite.cases("motor", &file["cases"], |case| {
        let mut motor = Motor::default();
        [
            motor.gravity,
            motor.jump_speed,
            motor.step_height,
            motor.slope_limit,
        ] = floats(case, ["gravity", "jumpSpeed", "stepHeight", "maxSlopeRise"])?;
        motor.capsule = capsule(case)?;
        let mut body = Body {
            position: floats(case, ["posX", "posY", "posZ"])?,
            vertical_speed: case.field("velZ")?,
            grounded: case.field("grounded")?,
        };
        let (map, direction) = (map(case)?, floats(case, ["moveX", "moveY"])?);
        let [speed, dt] = floats(case, ["speed", "dt"])?;
        let jumps: u32 = case.field("jumpTicks")?;
        let mut verdict = None;
        for tick in 0..case.field("ticks")? {
            verdict = Some(motor.step(&map, &mut body, direction, tick < jumps, speed, dt));
        }
        expect_verdict(case, verdict.context("no ticks")?)?;
        expect_bits(case, EXPECTED_POSITION, body.position)?;
        expect_bits(case, ["expectedVelZ"], [body.vertical_speed])?;
        same(body.grounded, case.field::<bool>("expectedGrounded")?)
    });
    Ok(())
}

pub(crate) fn check_projectiles(suite: &mut Suite) -> Result<()> {
    let file = suite.load("projectile.json")?;
    suite.cases("projectile", &file["cases"], |case| {
        let (a, b) = (
            floats(case, ["ax", "ay", "az"])?,
            floats(case, ["bx", "by", "bz"])?,
        );
        let radius = case.field("radius")?;
        let ok = match &*case.field::<String>("kind")? {
            "spawn" => {
                let launched =
                    Flight::launch(a, b, case.field("speed")?, radius, case.field("range")?);
                let flight = launched.unwrap_or_default();
                expect_flight(case, &flight)?;
                expect_bits(
                    case,
                    ["expectedVx", "expectedVy", "expectedVz"],
                    flight.velocity,
                )?;
                launched.is_some()
            }
            "step" => fly(
                case,
                Flight {
                    position: a,
                    velocity: b,
                    radius,
                    range: case.field("range")?,
                },
            )?,
            "sweep" => {
                let hit = sweep(&map(case)?, a, b, radius);
                expect_bits(case, ["expectedT"], [hit.map_or(1.0, |hit| hit.fraction)])?;
                expect_bits(case, EXPECTED_POSITION, hit.map_or(b, |hit| hit.point))?;
                hit.is_some()
            }
            "segment_capsule" => {
                let hit = capsule(case)?.hit(floats(case, ["cx", "cy", "cz"])?, a, b, radius);
                expect_bits(case, ["expectedT"], [hit.unwrap_or(1.0)])?;
                hit.is_some()
            }
            other => bail!("unknown kind {other}"),
        };
        same(ok, case.field::<bool>("expectedOk")?)
    });
    Ok(())
}

/// Returns whether it is still flying.
fn fly(case: &Value, mut flight: Flight) -> Result<bool> {
    let (map, dt, most) = (map(case)?, case.field("dt")?, case.field("ticks")?);
    let (mut steps, mut outcome) = (0_u32, FlightOutcome::Flying);
    while steps < most && outcome == FlightOutcome::Flying {
        outcome = flight.step(&map, dt);
        steps += 1;
    }
    same(steps, case.field::<u32>("expectedTicks")?)?;
    same(
        outcome == FlightOutcome::HitWorld,
        case.field::<bool>("expectedHitWorld")?,
    )?;
    expect_flight(case, &flight)?;
    Ok(outcome == FlightOutcome::Flying)
}

pub(crate) fn floats<const N: usize>(case: &Value, keys: [&str; N]) -> Result<[f32; N]> {
    let mut floats = [0.0; N];
    for (float, key) in floats.iter_mut().zip(keys) {
        *float = case.field(key)?;
    }
    Ok(floats)
}

pub(crate) fn expect_bits<const N: usize>(
    case: &Value,
    keys: [&str; N],
    actual: [f32; N],
) -> Result<()> {
    let expected = floats(case, keys)?;
    same(actual.map(f32::to_bits), expected.map(f32::to_bits))
        .with_context(|| format!("{keys:?} are {actual:?}, not {expected:?}"))
}

fn expect_verdict(case: &Value, verdict: Verdict) -> Result<()> {
    same(
        format!("{verdict:?}"),
        case.field::<String>("expectedResult")?,
    )
}

fn expect_flight(case: &Value, flight: &Flight) -> Result<()> {
    expect_bits(case, EXPECTED_POSITION, flight.position)?;
    expect_bits(case, ["expectedRemaining"], [flight.range])
}

fn capsule(case: &Value) -> Result<Capsule> {
    let [radius, height] = floats(case, ["capsuleRadius", "capsuleHeight"])?;
    Ok(Capsule { radius, height })
}

fn bounds(case: &Value) -> Result<Bounds> {
    Ok(Bounds::new(
        floats(case, ["minX", "minY"])?,
        floats(case, ["maxX", "maxY"])?,
    ))
}

fn map(case: &Value) -> Result<Map> {
    let corners = float_list(case, "boxes")?;
    let blocks = corners
        .as_chunks()
        .0
        .iter()
        .map(|&[a, b, c, d, e, f]| Block::new([a, b, c], [d, e, f]));
    let map = Map::flat(bounds(case)?)?.with_blocks(blocks)?;
    let columns = case.field("hfCols")?;
    if columns == 0 {
        return Ok(map);
    }
    let origin = floats(case, ["hfOriginX", "hfOriginY"])?;
    let heights = float_list(case, "hfHeights")?;
    Ok(map.with_terrain(Terrain::new(
        origin,
        case.field("hfCell")?,
        columns,
        case.field("hfRows")?,
        heights,
    )?))
}

fn float_list(case: &Value, key: &str) -> Result<Vec<f32>> {
    let text: String = case.field(key)?;
    text.split_terminator(',')
        .map(|float| f32::from_vector(&float.into()))
        .collect()
}
