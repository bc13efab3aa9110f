//! Measures the motion that is drawn, which is what a player calls smooth or jerky.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use tickwire_game::Game;
use tickwire_predict::{DrawnId, Scene};
use web_time::Instant;

/// Standing still for less than this, between two steps, is a freeze. For longer it is a rest.
const LONGEST_FREEZE: Duration = Duration::from_millis(500);
/// The most entities that are followed in a window, besides the player's own.
const MAX_TRAILS: usize = 4096;
const MAX_SPEEDS: usize = 64;
/// An entity with fewer steps has no usual speed, and is judged by that of its group.
const FEW_STEPS: u64 = 8;
/// A step at this many times its entity's usual speed is a jump.
const JUMP: f32 = 2.0;

/// How smoothly things were drawn in one window. Its `Display` is the probe's line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Smoothness {
    /// Where the first entity that the player controls is drawn, if it has one with a position.
    pub observer: Option<[f32; 3]>,
    /// The longest time between two frames.
    pub longest_frame: Duration,
    /// The entities that the player controls.
    pub own: Motion,
    /// All the others that have a position.
    pub others: Motion,
}

/// The drawn motion of a group of entities. A step is one entity's move from one frame to the next,
/// and its speed is its length in the units of `Game::position` per second of that frame.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Motion {
    /// How many were drawn.
    pub entities: usize,
    /// Their steps. A frame in which an entity stood still has none.
    pub steps: u64,
    /// The median of the entities' median speeds.
    pub median_speed: f32,
    /// The speed of the worst step, over the median speed of the entity that made it. Among steps
    /// at twice that median or more, the worst is the fastest.
    pub worst_over_median: f32,
    /// The length of that step.
    pub worst_step: f32,
    /// The time of its frame.
    pub worst_frame: Duration,
    /// The entity that made it.
    pub worst_entity: Option<DrawnId>,
    /// The share of frames in which an entity on the move stood still.
    pub frozen_share: f32,
}

impl fmt::Display for Smoothness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.observer {
            Some([x, y, z]) => write!(f, "observer=({x:.1}, {y:.1}, {z:.1})")?,
            None => f.write_str("observer=none")?,
        }
        let (longest, own, others) = (millis(self.longest_frame), &self.own, &self.others);
        write!(
            f,
            " longest_frame={longest:.0}ms; own: {own}; others: {others}"
        )
    }
}

impl fmt::Display for Motion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "entities={} steps={}", self.entities, self.steps)?;
        if let Some(entity) = self.worst_entity {
            write!(
                f,
                " median={:.2}/s worst={:.2}x worst_step={:.3} worst_frame={:.0}ms",
                self.median_speed,
                self.worst_over_median,
                self.worst_step,
                millis(self.worst_frame),
            )?;
            if let Some(id) = entity.net_id() {
                write!(f, " worst_entity={id}")?;
            }
        }
        write!(f, " frozen={:.1}%", self.frozen_share * 100.0)
    }
}

fn millis(span: Duration) -> f64 {
    span.as_secs_f64() * 1e3
}

#[derive(Default)]
pub(super) struct Probe {
    last_frame: Option<Instant>,
    /// The scene's count as of that frame.
    frozen_frames: u64,
    longest_frame: Duration,
    observer: Option<[f32; 3]>,
    trails: BTreeMap<DrawnId, Trail>,
}

/// What is known of one entity. Only its tally starts again with a window.
struct Trail {
    position: [f32; 3],
    drawn_at: Instant,
    is_own: bool,
    /// The frames and the time since its last step, until it counts as resting.
    pause: Option<(u64, Duration)>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    steps: u64,
    frozen: u64,
    /// The speed of every `2^thinning`th step.
    speeds: Vec<f32>,
    thinning: u32,
    worst: Step,
}

#[derive(Clone, Copy, Default)]
struct Step {
    speed: f32,
    frame: Duration,
}

impl Probe {
    /// Looks at the frame that was drawn at `now`.
    pub(super) fn observe<G: Game>(&mut self, now: Instant, scene: &Scene<G>) {
        let before = self.last_frame;
        if before.is_some_and(|before| now <= before) {
            return;
        }
        self.last_frame = Some(now);
        let frame = before.map_or(Duration::ZERO, |before| now - before);
        self.longest_frame = self.longest_frame.max(frame);
        let frozen_frames = scene.stats().frozen_frames;
        let is_starved = std::mem::replace(&mut self.frozen_frames, frozen_frames) < frozen_frames;
        self.observer = None;
        for drawn in scene.entities() {
            let is_finite = |position: &[f32; 3]| position.iter().all(|axis| axis.is_finite());
            let Some(position) = G::position(&drawn.state).filter(is_finite) else {
                continue;
            };
            if drawn.controlled {
                self.observer.get_or_insert(position);
            } else if self.trails.len() >= MAX_TRAILS && !self.trails.contains_key(&drawn.id) {
                continue;
            }
            let trail = self.trails.entry(drawn.id).or_insert_with(|| Trail {
                position,
                drawn_at: now,
                is_own: drawn.controlled,
                pause: None,
                tally: Tally::default(),
            });
            // An entity that has been out of view has not jumped to where it is now.
            if Some(trail.drawn_at) == before {
                trail.follow(position, frame, is_starved && !drawn.controlled);
            } else {
                trail.pause = None;
            }
            (trail.position, trail.drawn_at, trail.is_own) = (position, now, drawn.controlled);
        }
    }

    /// Ends a window.
    pub(super) fn take(&mut self) -> Smoothness {
        let smoothness = Smoothness {
            observer: self.observer,
            longest_frame: std::mem::take(&mut self.longest_frame),
            own: self.motion(true),
            others: self.motion(false),
        };
        self.trails.retain(|_, trail| {
            trail.tally = Tally::default();
            Some(trail.drawn_at) == self.last_frame
        });
        smoothness
    }

    fn motion(&mut self, is_own: bool) -> Motion {
        let (mut motion, mut frozen, mut movers) = (Motion::default(), 0, Vec::new());
        for (id, Trail { tally, .. }) in self.trails.iter_mut().filter(|it| it.1.is_own == is_own) {
            motion.entities += 1;
            motion.steps += tally.steps;
            frozen += tally.frozen;
            if let Some(speed) = median(&mut tally.speeds) {
                movers.push((*id, speed, tally.steps >= FEW_STEPS, tally.worst));
            }
        }
        motion.frozen_share = frozen as f32 / (frozen + motion.steps).max(1) as f32;
        let any_steady = movers.iter().any(|(_, _, is_steady, _)| *is_steady);
        let usual = movers.iter().filter(|it| it.2 == any_steady);
        let mut speeds: Vec<_> = usual.map(|(_, speed, ..)| *speed).collect();
        motion.median_speed = median(&mut speeds).unwrap_or_default();
        let mut highest = (false, 0.0);
        for (id, speed, is_steady, worst) in movers {
            let ratio = worst.speed
                / if is_steady {
                    speed
                } else {
                    motion.median_speed
                };
            // The fading correction of a thing at rest has a huge ratio, and must not hide a real jump.
            let is_jump = ratio >= JUMP;
            let rank = (is_jump, if is_jump { worst.speed } else { ratio });
            if rank > highest {
                highest = rank;
                motion.worst_over_median = ratio;
                motion.worst_step = worst.speed * worst.frame.as_secs_f32();
                motion.worst_frame = worst.frame;
                motion.worst_entity = Some(id);
            }
        }
        motion
    }
}

impl Trail {
    fn follow(&mut self, position: [f32; 3], frame: Duration, is_starved: bool) {
        let axes = position.iter().zip(self.position);
        let steps = axes.map(|(now, before)| f64::from(now - before));
        let length = steps.map(|step| step * step).sum::<f64>().sqrt() as f32;
        if length > 0.0 {
            let paused = self.pause.replace((0, Duration::ZERO));
            self.tally.frozen += paused.map_or(0, |(frames, _)| frames);
            let speed = length / frame.as_secs_f32();
            self.tally.add(Step { speed, frame });
        } else if let Some((frames, span)) = self.pause {
            if is_starved {
                // With no snapshots it is frozen, for however long.
                self.tally.frozen += 1;
            } else {
                self.pause = Some((frames + 1, span + frame)).filter(|it| it.1 < LONGEST_FREEZE);
            }
        }
    }
}

impl Tally {
    fn add(&mut self, step: Step) {
        if self.steps.is_multiple_of(1 << self.thinning) {
            self.speeds.push(step.speed);
        }
        if self.speeds.len() == MAX_SPEEDS {
            self.speeds = self.speeds.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
        self.steps += 1;
        if step.speed > self.worst.speed {
            self.worst = step;
        }
    }
}

fn median(values: &mut [f32]) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
