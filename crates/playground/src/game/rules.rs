//! What only the server runs: slots, hits, repairs, scores and chat.

use std::collections::BTreeMap;

use macroquad::math::Vec2;
use tickwire::prelude::*;

use super::{
    Arena, BEAM_RELOAD_TICKS, ChatLine, Command, Happening, Pilot, SLOTS, Score, Ship, Slot, Thing,
    map,
};

const BOLT_DAMAGE: u8 = 2;
pub(super) const BEAM_DAMAGE: u8 = 5;
const REPAIR: u8 = 5;
const RESPAWN_TICKS: u64 = 90;
const RESTOCK_TICKS: u64 = 480;

#[derive(Default)]
pub(crate) struct Deathmatch {
    players: BTreeMap<PlayerId, Member>,
    /// When each destroyed ship comes back.
    respawns: BTreeMap<NetId, Tick>,
    pads: [Pad; map::REPAIR_PADS.len()],
}

#[derive(Clone, Copy)]
struct Member {
    slot: Slot,
    ship: NetId,
}

#[derive(Clone, Copy, Default)]
struct Pad {
    kit: Option<NetId>,
    restock: Tick,
}

impl Rules<Arena> for Deathmatch {
    fn join(
        &mut self,
        world: &mut World<Arena>,
        player: PlayerId,
        pilot: &Pilot,
    ) -> Result<(), Refusal> {
        let scores = &mut world.global_mut().0;
        let mut slots = (0..SLOTS).map(Slot);
        let slot = slots.find(|slot| !scores.contains_key(slot));
        let slot = slot.ok_or("arena_full")?;
        let score = Score {
            pilot: pilot.clone(),
            ..Score::default()
        };
        scores.insert(slot, score);
        let start = map::STARTS[usize::from(slot.0)];
        let ship = world.spawn_for(player, Thing::Ship(Ship::new(slot, start)));
        self.players.insert(player, Member { slot, ship });
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Arena>, player: PlayerId) {
        if let Some(member) = self.players.remove(&player) {
            world.global_mut().0.remove(&member.slot);
        }
    }

    fn tick(&mut self, world: &mut World<Arena>) {
        let mut hits = self.beam_hits(world);
        hits.extend(bolt_hits(world));
        for hit in hits {
            self.damage(world, hit);
        }
        self.serve_pads(world);
        self.respawn(world);
    }

    fn command(
        &mut self,
        world: &mut World<Arena>,
        player: PlayerId,
        command: Command,
    ) -> Result<(), Refusal> {
        let Command::Say { text } = command;
        if text.trim().is_empty() || text.contains(char::is_control) {
            return Err("nothing_to_say".into());
        }
        let slot = self.players.get(&player).ok_or("not_playing")?.slot;
        let score = world.global().0.get(&slot).ok_or("not_playing")?;
        let pilot = score.pilot.clone();
        world.broadcast(ChatLine { slot, pilot, text })?;
        Ok(())
    }
}

struct Hit {
    ship: NetId,
    by: Slot,
    damage: u8,
}

impl Deathmatch {
    /// A beam is instant, so it is judged against the ships as its pilot was seeing them.
    fn beam_hits(&self, world: &World<Arena>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (&player, member) in &self.players {
            // A held player is not stepped, so its reload would read as "just fired" for ever.
            let stepped = world.player(player).is_some_and(|it| it.is_connected());
            let shooter = world.entity(member.ship).and_then(Thing::as_ship);
            let fired = |ship: &&Ship| ship.is_alive() && ship.beam_reload == BEAM_RELOAD_TICKS;
            let Some(shooter) = shooter.filter(|_| stepped).filter(fired) else {
                continue;
            };
            let (from, to) = shooter.line_of_fire();
            for (ship, _) in living_ships(world).filter(|(id, _)| *id != member.ship) {
                let seen = world.as_seen_by(player, ship);
                let seen = seen.filter(|seen| seen.as_ship().is_some_and(Ship::is_alive));
                if let Some(at) = seen.map(|seen| seen.position())
                    && map::nearest_on_line(from, to, at).distance(at) <= Ship::RADIUS
                {
                    let (by, damage) = (member.slot, BEAM_DAMAGE);
                    hits.push(Hit { ship, by, damage });
                }
            }
        }
        hits
    }

    fn damage(&mut self, world: &mut World<Arena>, Hit { ship, by, damage }: Hit) {
        let target = world.entity_mut(ship).and_then(Thing::as_ship_mut);
        let Some(target) = target.filter(|target| target.is_alive()) else {
            return;
        };
        target.health = target.health.saturating_sub(damage);
        if target.is_alive() {
            world
                .emit(Happening::Hit { ship, by }, Audience::Seeing(ship))
                .ok();
            return;
        }
        let victim = target.slot;
        target.velocity = [0.0; 2];
        for (slot, score) in &mut world.global_mut().0 {
            score.kills = score.kills.saturating_add((*slot == by).into());
            score.deaths = score.deaths.saturating_add((*slot == victim).into());
        }
        self.respawns.insert(ship, world.tick() + RESPAWN_TICKS);
        world
            .emit(Happening::Destroyed { ship, victim, by }, Audience::All)
            .ok();
    }

    fn serve_pads(&mut self, world: &mut World<Arena>) {
        for (pad, position) in self.pads.iter_mut().zip(map::REPAIR_PADS) {
            let Some(kit) = pad.kit else {
                let position = position.into();
                pad.kit =
                    (world.tick() >= pad.restock).then(|| world.spawn(Thing::Repair { position }));
                continue;
            };
            let taker = living_ships(world).find(|(_, ship)| {
                ship.health < Ship::FULL_HEALTH && touches(ship, position, Ship::RADIUS)
            });
            if let Some((ship, _)) = taker {
                if let Some(taker) = world.entity_mut(ship).and_then(Thing::as_ship_mut) {
                    taker.health = (taker.health + REPAIR).min(Ship::FULL_HEALTH);
                }
                world.despawn(kit);
                world
                    .emit(Happening::Repaired { ship }, Audience::Seeing(ship))
                    .ok();
                (pad.kit, pad.restock) = (None, world.tick() + RESTOCK_TICKS);
            }
        }
    }

    fn respawn(&mut self, world: &mut World<Arena>) {
        self.respawns.retain(|&id, due| {
            if world.tick() < *due {
                return true;
            }
            let start = safest_start(world);
            if let Some(ship) = world.teleport(id).and_then(Thing::as_ship_mut) {
                *ship = Ship::new(ship.slot, start);
            }
            false
        });
    }
}

/// A bolt in flight is drawn at the same moment as the ships around it, so it needs no rewinding.
fn bolt_hits(world: &mut World<Arena>) -> Vec<Hit> {
    let mut landed = Vec::new();
    for (id, thing) in world.entities() {
        if let Thing::Bolt(bolt) = thing
            && let Some((ship, _)) = living_ships(world)
                .find(|(_, ship)| ship.slot != bolt.slot && touches(ship, thing.position(), 0.1))
        {
            let (by, damage) = (bolt.slot, BOLT_DAMAGE);
            landed.push((id, Hit { ship, by, damage }));
        }
    }
    for (bolt, _) in &landed {
        world.despawn(*bolt);
    }
    landed.into_iter().map(|(_, hit)| hit).collect()
}

fn safest_start(world: &World<Arena>) -> Vec2 {
    let room = |start: &Vec2| {
        let distances = living_ships(world).map(|(_, ship)| start.distance(ship.position.into()));
        distances.fold(f32::INFINITY, f32::min)
    };
    let starts = map::STARTS.into_iter();
    starts
        .max_by(|a, b| room(a).total_cmp(&room(b)))
        .unwrap_or(map::STARTS[0])
}

fn living_ships(world: &World<Arena>) -> impl Iterator<Item = (NetId, &Ship)> {
    let ships = world
        .entities()
        .filter_map(|(id, thing)| Some((id, thing.as_ship()?)));
    ships.filter(|(_, ship)| ship.is_alive())
}

fn touches(ship: &Ship, point: Vec2, radius: f32) -> bool {
    point.distance(ship.position.into()) <= Ship::RADIUS + radius
}
