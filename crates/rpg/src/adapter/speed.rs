//! Works out an actor's base speed from the one that a server states.
//!
//! Some servers state the base speed whatever the statuses, and others the speed under them. Both say
//! protocol 3, so under a slow of one half a stated 5 means a base of 5 or of 10. The speed before
//! the status tells which. A client that has not seen that guesses, and goes by how far it gets.

use crate::Actor;
use crate::content::Content;

/// How closely two speeds, or two distances, must agree.
const TOLERANCE: f32 = 0.02;

/// What a classic client knows of its server's movement. It is neither sent nor compared.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hearsay {
    /// The server moves actors by protocol 2's model, on the plane alone.
    pub(crate) planar: bool,
    /// The speed in the last snapshot, which is 0 for immobile.
    stated: f32,
    /// The base speed is a guess.
    guessed: bool,
    /// Where the last snapshot that corrected the actor had it.
    start: [f32; 2],
}

impl Hearsay {
    /// Whether they are equal to the bit, which `==` does not ask.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let bits = |it: &Self| [it.stated, it.start[0], it.start[1]].map(f32::to_bits);
        (self.planar, self.guessed, bits(self)) == (other.planar, other.guessed, bits(other))
    }
}

impl PartialEq for Hearsay {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Sets the speeds of an actor that has just been read, with nothing known of its past.
pub(super) fn assume(actor: &mut Actor, stated: f32, content: &Content) {
    actor.private.hearsay.stated = stated;
    settle(actor, Actor::DEFAULT_SPEED, content);
    actor.private.hearsay.guessed = stated == 0.0 || is_ambiguous(actor, content);
}

/// Sets them again, in the light of what was `predicted` for the same tick.
pub(super) fn revise(actor: &mut Actor, predicted: &Actor, content: &Content) {
    let (hearsay, base) = (predicted.private.hearsay, predicted.private.base_speed);
    let is_as_before = settle(actor, base, content);
    // Had the guess been wrong when the statuses ended, that would have been corrected.
    let was_sure = !hearsay.guessed || predicted.speed_permille(content) == 1000;
    actor.private.hearsay.guessed &= !(is_as_before && was_sure);

    if actor.private.hearsay.guessed && is_as_before && is_ambiguous(actor, content) {
        let covered = |actor: &Actor| {
            let [x, y] = [0, 1].map(|axis| actor.position[axis] - hearsay.start[axis]);
            (x * x + y * y).sqrt()
        };
        settle_by_pace(actor, base * covered(actor) / covered(predicted), content);
    }
}

/// Takes the reading of the stated speed that is nearer the `expected` base, and says if it is that.
fn settle(actor: &mut Actor, expected: f32, content: &Content) -> bool {
    let stated = actor.private.hearsay.stated;
    actor.private.hearsay.start = [actor.position[0], actor.position[1]];
    if stated == 0.0 {
        actor.set_base_speed(expected, content);
        // It is held by something that the content lacks, until the server says otherwise.
        if actor.can_move(content) {
            actor.speed = 0.0;
        }
        return true;
    }
    let [plain, unmodified] = readings(actor, content);
    let is_nearer = (unmodified - expected).abs() < (plain - expected).abs();
    let base = match is_ambiguous(actor, content) && is_nearer {
        // The division is not exact, and the speed before the status was.
        true if under_statuses(actor, expected, content) == stated => expected,
        true => unmodified,
        false => plain,
    };
    actor.set_base_speed(base, content);
    agree(base, expected)
}

/// Takes the reading that agrees with the base that the actor's `pace` shows, if one does.
fn settle_by_pace(actor: &mut Actor, pace: f32, content: &Content) {
    let mut readings = readings(actor, content).into_iter();
    if let Some(base) = readings.find(|base| agree(*base, pace))
        && !agree(base, actor.private.base_speed)
    {
        actor.set_base_speed(base, content);
    }
}

/// The base speed if the server stated that, and if it stated the speed under the statuses.
fn readings(actor: &Actor, content: &Content) -> [f32; 2] {
    let stated = actor.private.hearsay.stated;
    let permille = actor.speed_permille(content).max(1);
    [stated, stated * 1000.0 / permille as f32]
}

fn under_statuses(actor: &mut Actor, base: f32, content: &Content) -> f32 {
    actor.set_base_speed(base, content);
    actor.speed
}

fn is_ambiguous(actor: &Actor, content: &Content) -> bool {
    actor.private.hearsay.stated > 0.0 && !matches!(actor.speed_permille(content), 0 | 1000)
}

fn agree(a: f32, b: f32) -> bool {
    (a - b).abs() <= a * TOLERANCE
}
