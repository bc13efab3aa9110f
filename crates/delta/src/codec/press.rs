//! Presses: the parts of an input that act once, and finding them at any depth.

use super::attributes::{Attributes, Flags};
use super::context::{Decoder, Encoder, Probe};
use super::option::Optional;
use super::{Codec, Finding, Mix, Mode, State, forward_state, is_pressed};
use crate::delta::Root;
use crate::fingerprint::schema;
use crate::{DecodeError, Delta};

/// A field of an input that acts exactly once, such as a jump or a shot.
///
/// Set it in the frame in which the key goes down. One tick then sees it pressed, however frames
/// and ticks line up, and two presses between ticks are seen by two ticks in turn. A plain `bool`
/// is for a key that is held.
///
/// It works at any depth of the input. It can carry a value, to which the field's attributes
/// apply, and it costs what a `bool` or an `Option` would.
///
/// ```
/// use tickwire_delta::{Delta, Press};
///
/// #[derive(Clone, Default, Delta)]
/// struct Input {
///     jump: Press,
///     #[delta(range = 1..=9)]
///     select_weapon: Press<u8>,
/// }
///
/// # let (space_went_down, digit_typed) = (true, Some(3));
/// let input = Input { jump: space_went_down.into(), select_weapon: digit_typed.into() };
/// assert!(input.jump.is_pressed());
/// assert_eq!(input.select_weapon.get(), Some(&3));
/// ```
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Press<T = ()>(Option<T>);

impl<T> Press<T> {
    /// Whether it was pressed for this tick.
    pub const fn is_pressed(&self) -> bool {
        self.0.is_some()
    }

    /// The value that it was pressed with.
    pub const fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

impl<T> Default for Press<T> {
    /// Not pressed.
    fn default() -> Self {
        Self(None)
    }
}

impl From<bool> for Press {
    fn from(pressed: bool) -> Self {
        Self(pressed.then_some(()))
    }
}

impl<T> From<Option<T>> for Press<T> {
    fn from(value: Option<T>) -> Self {
        Self(value)
    }
}

/// Whether any press in `input` is pressed.
pub fn has_presses<T: Delta>(input: &T) -> bool {
    is_pressed::<T, Root<T>>(input)
}

/// Gives `into` the presses of `from`. Where both have one, that of `into` ends up in `from`.
///
/// Only the presses of `from` mean anything afterwards: where the two are in different variants,
/// a press takes its whole variant along.
pub fn carry_presses<T: Delta>(from: &mut T, into: &mut T) {
    Root::<T>::carry(from, into);
}

/// `input` with nothing pressed.
pub fn without_presses<T: Delta>(input: &T) -> T {
    let mut released = input.clone();
    if Root::<T>::FLAGS.has(Flags::PRESS) {
        Root::<T>::mix(&mut released, input, input, Mix::Release);
    }
    released
}

/// Keeps in `input` each `bool` that `changed` has otherwise than `before`.
pub fn latch_bools<T: Delta>(input: &mut T, changed: &T, before: &T) {
    Root::<T>::mix(input, changed, before, Mix::Latch);
}

/// The codec of a [`Press`]: that of an `Option`.
#[derive(Default)]
pub struct Pressable<C>(Optional<C>);

impl<T: Delta> Delta for Press<T> {
    type Codec<A: Attributes> = Pressable<T::Codec<A>>;
}

impl<T, C: Codec<T>> Codec<Press<T>> for Pressable<C> {
    fn quantize(&mut self, value: &Press<T>, mode: Mode) -> bool {
        self.0.quantize(&value.0, mode)
    }

    fn create(&self, mode: Mode) -> Press<T> {
        Press(self.0.create(mode))
    }

    fn mix(out: &mut Press<T>, a: &Press<T>, b: &Press<T>, mix: Mix<'_>) {
        match mix {
            Mix::Release => out.0 = None,
            Mix::Refer(_) => Optional::<C>::mix(&mut out.0, &a.0, &b.0, mix),
            _ => {}
        }
    }

    fn difference<F: Finding>(a: &Press<T>, b: &Press<T>, mode: Mode) -> Option<F> {
        let press = a.get().and_then(|_| F::press());
        press.or_else(|| Optional::<C>::difference(&a.0, &b.0, mode))
    }
}

impl<C: State> State for Pressable<C> {
    const SCHEMA: u64 = schema("press", &[C::SCHEMA]);
    const FLAGS: Flags = Optional::<C>::FLAGS.and(Flags::PRESS);
    forward_state!();
}
