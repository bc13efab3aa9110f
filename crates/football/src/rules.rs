//! What only the server runs: the teams, the lobby and the goals.

use rapier2d::math::Vector;
use tickwire::game::Request;
use tickwire::prelude::*;

use crate::game::{BALL_RADIUS, Body, Football, Kind, PITCH, Phase, Ready, Side, TEAM_SIZE};
use crate::physics::{Physics, platform_at};

pub(crate) const CRATES: usize = 6;
pub(crate) const GOALS_TO_WIN: u8 = 5;
/// The ticks from a goal to the kick-off.
const CELEBRATION: u64 = 90;
/// A ball that stays within this many metres of one spot for this many ticks is stuck.
const STUCK: (f32, u64) = (1.5, 240);

pub(crate) struct Referee {
    physics: Physics,
    crates: usize,
    last_goal: Tick,
    /// Where the ball has lately been, and since when.
    spot: (Vector, Tick),
}

impl Referee {
    pub(crate) fn new(crates: usize) -> Self {
        Self {
            physics: Physics::default(),
            crates,
            last_goal: Tick(0),
            spot: (Vector::ZERO, Tick(0)),
        }
    }
}

pub(crate) fn server(game: Football, crates: usize) -> ServerBuilder<Football> {
    ServerBuilder::new(game, Referee::new(crates)).configure(|config| config.snapshot_rate = 20)
}

impl Rules<Football> for Referee {
    fn start(&mut self, world: &mut World<Football>) {
        world.spawn(platform_at(world.tick(), world.tick_rate().dt()));
        world.spawn(Body::new(Kind::Ball, [0.0; 2]));
        for nth in 0..self.crates {
            world.spawn(Body::new(Kind::Crate, crate_spot(nth, self.crates)));
        }
    }

    fn join(
        &mut self,
        world: &mut World<Football>,
        player: PlayerId,
        (): &(),
    ) -> Result<(), Refusal> {
        let sides = [Side::West, Side::East].map(|side| (team(world, side).len(), side));
        let (size, side) = if sides[1].0 < sides[0].0 {
            sides[1]
        } else {
            sides[0]
        };
        if size == TEAM_SIZE {
            return Err("match_full".into());
        }
        let kind = Kind::Player {
            side,
            is_ready: false,
        };
        world.spawn_for(player, Body::new(kind, player_spot(side, size)));
        Ok(())
    }

    fn command(
        &mut self,
        world: &mut World<Football>,
        player: PlayerId,
        ready: Ready,
    ) -> Result<(), Refusal> {
        if world.global().phase != Phase::Lobby {
            return Err("match_under_way".into());
        }
        let own = world
            .player(player)
            .and_then(|it| it.controlled().first().copied());
        if let Some(Kind::Player { is_ready, .. }) =
            own.and_then(|id| Some(&mut world.entity_mut(id)?.kind))
        {
            *is_ready = ready.0;
        }
        Ok(())
    }

    fn simulate(&mut self, request: &mut Request<Football>) {
        self.physics.run(request);
    }

    fn tick(&mut self, world: &mut World<Football>) {
        match world.global().phase {
            Phase::Lobby if is_everyone_ready(world) => {
                world.global_mut().score = [0; 2];
                self.kick_off(world, Phase::Playing);
            }
            Phase::Playing if world.players().len() == 0 => self.kick_off(world, Phase::Lobby),
            Phase::Playing => {
                self.free_ball(world);
                if let Some(side) = scorer(world) {
                    let game = world.global_mut();
                    game.score[side as usize] += 1;
                    game.phase = Phase::Scored(side);
                    self.last_goal = world.tick();
                }
            }
            Phase::Scored(_) if world.tick() >= self.last_goal + CELEBRATION => {
                let is_over = world.global().score.contains(&GOALS_TO_WIN);
                self.kick_off(
                    world,
                    if is_over {
                        Phase::Lobby
                    } else {
                        Phase::Playing
                    },
                );
            }
            Phase::Lobby | Phase::Scored(_) => {}
        }
    }
}

impl Referee {
    /// Drops a ball that is stuck, as in a corner or a scrum, on the centre spot.
    fn free_ball(&mut self, world: &mut World<Football>) {
        let Some((id, ball)) = world.entities().find(|(_, it)| it.kind == Kind::Ball) else {
            return;
        };
        let (position, now) = (Vector::from(ball.position), world.tick());
        if position.distance(self.spot.0) > STUCK.0 {
            self.spot = (position, now);
        } else if now >= self.spot.1 + STUCK.1
            && let Some(ball) = world.teleport(id)
        {
            (*ball, self.spot.1) = (Body::new(Kind::Ball, [0.0; 2]), now);
        }
    }

    /// Puts everything in its place. The physics hears of that in its next restore.
    fn kick_off(&mut self, world: &mut World<Football>, phase: Phase) {
        world.global_mut().phase = phase;
        self.spot = (Vector::ZERO, world.tick());
        let mut places = Vec::new();
        for side in [Side::West, Side::East] {
            let kind = Kind::Player {
                side,
                is_ready: false,
            };
            let players = team(world, side).into_iter().enumerate();
            places.extend(players.map(|(nth, id)| (id, Body::new(kind, player_spot(side, nth)))));
        }
        for (nth, id) in find(world, |it| it.kind == Kind::Crate)
            .into_iter()
            .enumerate()
        {
            places.push((id, Body::new(Kind::Crate, crate_spot(nth, self.crates))));
        }
        let balls = find(world, |it| it.kind == Kind::Ball).into_iter();
        places.extend(balls.map(|id| (id, Body::new(Kind::Ball, [0.0; 2]))));
        for (id, place) in places {
            if let Some(body) = world.teleport(id) {
                *body = place;
            }
        }
    }
}

/// A player whose slot is only held does not keep the others waiting.
fn is_everyone_ready(world: &World<Football>) -> bool {
    let present = world.players().filter(|(_, player)| player.is_connected());
    let bodies = present.filter_map(|(_, player)| world.entity(*player.controlled().first()?));
    let mut answers = bodies
        .map(|it| matches!(it.kind, Kind::Player { is_ready: true, .. }))
        .peekable();
    answers.peek().is_some() && answers.all(|is_ready| is_ready)
}

fn scorer(world: &World<Football>) -> Option<Side> {
    let (_, ball) = world.entities().find(|(_, it)| it.kind == Kind::Ball)?;
    let has_scored = |side: &Side| ball.position[0] * side.forward() > PITCH[0] + BALL_RADIUS;
    [Side::West, Side::East].into_iter().find(has_scored)
}

fn team(world: &World<Football>, side: Side) -> Vec<NetId> {
    find(world, |body| body.side() == Some(side))
}

fn find(world: &World<Football>, wanted: impl Fn(&Body) -> bool) -> Vec<NetId> {
    let found = world.entities().filter(|(_, body)| wanted(body));
    found.map(|(id, _)| id).collect()
}

fn player_spot(side: Side, nth: usize) -> [f32; 2] {
    let [x, y] = [[4.0, 0.5], [8.0, -2.0], [13.0, 0.0], [8.0, 2.0]][nth % TEAM_SIZE];
    [x, y].map(|axis| -axis * side.forward())
}

/// Crates stand in two rows along the pitch.
fn crate_spot(nth: usize, count: usize) -> [f32; 2] {
    let share = ((nth / 2) as f32 + 0.5) / count.div_ceil(2) as f32;
    let y = if nth.is_multiple_of(2) { 4.5 } else { -4.5 };
    [(2.0 * share - 1.0) * (PITCH[0] - 1.0), y]
}
