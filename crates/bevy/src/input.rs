//! Input: set once a frame, and read once a tick.

use bevy::ecs::schedule::ScheduleLabel;
use bevy::prelude::*;
use tickwire::delta::View;
use tickwire::game::{Data, map_ids};

use crate::mapping::Ids;

/// What a player does during one tick. The default value means "nothing".
///
/// A `bool` is a key that is held, and an [`InputPress`](tickwire::delta::Press) one that acts once. Give
/// numbers a `range`: it is what stops a cheat from running faster.
pub trait PlayerInput: Data + Default {
    /// Moves an amount that adds up from frame to frame, such as mouse movement, into a later
    /// input, so that exactly one tick gets it: `later.turn += std::mem::take(&mut self.turn)`.
    fn take_actions(&mut self, later: &mut Self) {
        let _ = later;
    }

    /// Turns another player's last known input into a guess at what that player does `seconds`
    /// later. By default it is repeated, less its presses.
    fn decay(&mut self, seconds: f32) {
        let _ = seconds;
    }
}

impl PlayerInput for () {}

/// The schedule in which to set the [`FrameInput`]. It runs once a frame, after Bevy has read the
/// devices and just before the frame's ticks.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReadInput;

/// What this app's player is doing. Set it in [`ReadInput`].
#[derive(Resource, Debug, Default)]
pub struct FrameInput<I: PlayerInput>(pub(crate) Option<I>);

impl<I: PlayerInput> FrameInput<I> {
    /// Sets this frame's input, which holds until the next is set. Each press in it acts on exactly
    /// one tick, whether this frame has none or several. Of two calls in a frame, the second counts.
    pub fn set(&mut self, input: I) {
        self.0 = Some(input);
    }
}

/// The input that moves an entity on this tick. Read it in `FixedUpdate`.
///
/// On a server, each entity that is [`ControlledBy`](crate::ControlledBy) a connected player has it.
/// On a client, those of them that it predicts do, and another player's may be a guess.
#[derive(Component, Debug, Deref)]
pub struct TickInput<I: PlayerInput>(I);

/// Gives an entity its input, or takes that away.
pub(crate) fn give<I: PlayerInput>(world: &mut World, entity: Entity, input: Option<I>, ids: &Ids) {
    let Ok(mut entity) = world.get_entity_mut(entity) else {
        return;
    };
    let input = input.map(|mut input| {
        map_ids(&mut input, |id| ids.to_local(id));
        input
    });
    match (entity.get_mut::<TickInput<I>>(), input) {
        (Some(old), Some(new)) if old.0.same_as(&new, View::Exact) => {}
        (Some(mut old), Some(new)) => old.0 = new,
        (Some(_), None) => _ = entity.remove::<TickInput<I>>(),
        (None, Some(new)) => _ = entity.insert(TickInput(new)),
        (None, None) => {}
    }
}

/// Takes the frame's input, in the server's terms.
pub(crate) fn take<I: PlayerInput>(world: &mut World, ids: &Ids) -> Option<I> {
    let mut input = world.resource_mut::<FrameInput<I>>().0.take()?;
    map_ids(&mut input, |id| ids.to_net(id));
    Some(input)
}
