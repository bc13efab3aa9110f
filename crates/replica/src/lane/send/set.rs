//! Chooses one client's predicted set, and writes the trailer that names it.
//!
//! What must stay true: members come from the client's view, so an input reaches only those who see
//! its entity; and the trailer fits one packet.

use tickwire_delta::BitWriter;
use tickwire_game::{Game, NetId, Prediction};

use crate::PlayerId;
use crate::capture::Capture;
use crate::interest::{Interest, Seen};
use crate::lane::format::write_count;
use crate::lane::trailer::Kind;
use crate::spans::Span;

/// How much further than its distance a member may be before it leaves.
const HYSTERESIS: f32 = 1.25;

/// More than the trailer's kind and count take.
const FRAMING_BITS: usize = 24;

type Point = [f32; 3];

/// The entities that one client predicts besides its own.
#[derive(Debug, Default)]
pub(super) struct PredictedSet {
    /// By rising slot.
    members: Vec<Seen>,
    pub(super) trailer: BitWriter,
    /// The rest are buffers. These are the positions of the player's entities, and then of members.
    points: Vec<Point>,
    waiting: Vec<Pick>,
    picked: Vec<Pick>,
}

#[derive(Clone, Copy, Debug)]
struct Pick {
    seen: Seen,
    id: NetId,
    rule: Prediction,
    position: Option<Point>,
    inputs: Option<Span>,
    /// What its distances are divided by, so that a member is not easily displaced.
    favour: f32,
    /// From the player, divided so.
    distance: f32,
}

impl PredictedSet {
    #[inline]
    pub(super) fn contains(&self, seen: Seen) -> bool {
        self.members.binary_search(&seen).is_ok()
    }

    /// Chooses the members for a snapshot, as many as a trailer of `max_bits` can name.
    pub(super) fn choose<G: Game>(
        &mut self,
        (capture, player): (&Capture<G>, PlayerId),
        interest: &Interest,
        max_bits: usize,
    ) {
        self.survey(capture, player, interest);
        self.pick(
            capture.sets.max_members,
            max_bits.saturating_sub(FRAMING_BITS),
        );
        self.members.clear();
        self.members.extend(self.picked.iter().map(|it| it.seen));
        self.members.sort_unstable();
        self.picked.sort_unstable_by_key(|it| it.id);

        self.trailer.clear();
        Kind::Set.write(&mut self.trailer);
        write_count(self.picked.len(), &mut self.trailer);
        let mut next = 0;
        for pick in &self.picked {
            let index = u64::from(pick.id.index());
            self.trailer.write_gamma(index - next, 0);
            next = index + 1;
            self.trailer.write_bool(pick.inputs.is_some());
            if let Some(inputs) = pick.inputs {
                capture.sets.bits.copy(inputs, &mut self.trailer);
            }
        }
        let mut chosen = capture.sets.chosen.lock();
        let ids = chosen.entry(player).or_default();
        ids.clear();
        ids.extend(self.picked.iter().map(|it| it.id));
    }

    /// Lists the predictable entities in view, the most wanted first.
    fn survey<G: Game>(&mut self, capture: &Capture<G>, player: PlayerId, interest: &Interest) {
        self.points.clear();
        self.waiting.clear();
        let mut plays = false;
        for &seen in interest.seen() {
            let Some(sample) = capture.index.sample(seen.slot) else {
                continue;
            };
            if sample.controlled && sample.owner == Some(player) {
                plays = true;
                self.points.extend(sample.position);
            } else if let Some(candidate) = capture.sets.all.get(&seen.slot) {
                self.waiting.push(Pick {
                    seen,
                    id: candidate.id,
                    rule: candidate.rule,
                    position: sample.position,
                    inputs: candidate.inputs_for(interest.team()),
                    favour: if self.contains(seen) { HYSTERESIS } else { 1.0 },
                    distance: f32::INFINITY,
                });
            }
        }
        // A spectator touches nothing, and is better served by what really happened.
        if !plays {
            self.waiting.clear();
        }
        for pick in &mut self.waiting {
            let distances = self.points.iter().map(|point| pick.distance_to(*point));
            pick.distance = distances.fold(f32::INFINITY, f32::min);
        }
        // A distance is not negative, so its bits sort as it does.
        let order = |it: &Pick| (it.rule != Prediction::Always, it.distance.to_bits(), it.id);
        self.waiting.sort_unstable_by_key(order);
    }

    /// Takes those that need no touch, and then searches breadth first for those that do.
    fn pick(&mut self, max_members: usize, mut bits_left: usize) {
        self.picked.clear();
        let (mut source, mut searched) = (None, 0);
        loop {
            self.waiting.retain(|pick| {
                let is_wanted = match (pick.rule, source) {
                    (Prediction::Always, None) => true,
                    (Prediction::Near(reach), None) => pick.distance <= reach,
                    (Prediction::Touching(_), None) => return true,
                    (Prediction::Touching(reach), Some(point)) => pick.distance_to(point) <= reach,
                    _ => return false,
                };
                if is_wanted && self.picked.len() < max_members && pick.max_bits() <= bits_left {
                    bits_left -= pick.max_bits();
                    self.picked.push(*pick);
                    self.points.extend(pick.position);
                }
                !is_wanted && source.is_some()
            });
            source = self.points.get(searched).copied();
            searched += 1;
            if source.is_none() || self.waiting.is_empty() || self.picked.len() == max_members {
                return;
            }
        }
    }
}

impl Pick {
    fn distance_to(&self, point: Point) -> f32 {
        self.position.map_or(f32::INFINITY, |own| {
            let squares = own.iter().zip(point).map(|(a, b)| (a - b) * (a - b));
            squares.sum::<f32>().sqrt() / self.favour
        })
    }

    /// The most that it adds to the trailer. Its gap is at most its index.
    fn max_bits(&self) -> usize {
        let gap = 2 * (u64::from(self.id.index()) + 1).ilog2() as usize + 1;
        gap + 1 + self.inputs.map_or(0, Span::bits)
    }
}
