//! Fields that only an entity's owner, or its team, receives.
//!
//! The state that others get must be the same whatever such a field holds. Then neither its value,
//! nor that it changed, can show in the bits.

use alloc::boxed::Box;

use super::attributes::Flags;
use super::context::{Decoder, Encoder, Probe};
use super::{Codec, Finding, Mix, Mode, State};
use crate::DecodeError;
use crate::fingerprint::schema;

/// `#[delta(owner_only)]` or, with `TEAM`, `#[delta(team_only)]`. In a view that hides it, the value
/// never enters the state.
#[derive(Default)]
pub struct Private<S, const TEAM: bool> {
    /// Kept while the value is absent, so that a state that is used again allocates nothing.
    storage: S,
    present: bool,
}

/// Chooses where a private state is kept.
///
/// A client keeps several states for each entity that it sees, and nearly all are public.
/// So a large one goes out of line, where it costs those only a pointer.
pub struct Placement<const LARGE: bool>;

/// Whether a state of this type is worth a box.
pub const fn is_large<C>() -> bool {
    size_of::<C>() > 64
}

/// Names the storage of a [`Placement`].
pub trait SelectStorage {
    /// The storage for a state.
    type Storage<C: State>: Storage<State = C>;
}

impl SelectStorage for Placement<false> {
    type Storage<C: State> = Inline<C>;
}

impl SelectStorage for Placement<true> {
    type Storage<C: State> = Option<Box<C>>;
}

/// Somewhere to keep a state.
pub trait Storage: Default + Send + Sync {
    /// What it keeps.
    type State: State;

    /// The state, unless there has never been one.
    fn get(&self) -> Option<&Self::State>;

    /// The state, or a blank one.
    fn get_or_blank(&mut self) -> &mut Self::State;
}

/// Storage within the state around it.
#[derive(Default)]
pub struct Inline<C>(C);

impl<C: State> Storage for Inline<C> {
    type State = C;

    #[inline]
    fn get(&self) -> Option<&C> {
        Some(&self.0)
    }

    #[inline]
    fn get_or_blank(&mut self) -> &mut C {
        &mut self.0
    }
}

impl<C: State> Storage for Option<Box<C>> {
    type State = C;

    #[inline]
    fn get(&self) -> Option<&C> {
        self.as_deref()
    }

    #[inline]
    fn get_or_blank(&mut self) -> &mut C {
        self.get_or_insert_default()
    }
}

impl<S: Storage, const TEAM: bool> Private<S, TEAM> {
    const KIND: Flags = if TEAM {
        Flags::TEAM_ONLY
    } else {
        Flags::OWNER_ONLY
    };

    #[inline]
    fn is_hidden(mode: Mode) -> bool {
        mode.view.hidden().has(Self::KIND)
    }

    #[inline]
    fn get(&self) -> Option<&S::State> {
        self.storage.get().filter(|_| self.present)
    }

    #[inline]
    fn get_mut(&mut self) -> Option<&mut S::State> {
        self.present.then(|| self.storage.get_or_blank())
    }

    /// Makes the value present. What it holds is stale.
    #[inline]
    fn insert(&mut self) -> &mut S::State {
        self.present = true;
        self.storage.get_or_blank()
    }
}

impl<T: Default, C: Codec<T>, S: Storage<State = C>, const TEAM: bool> Codec<T>
    for Private<S, TEAM>
{
    #[inline]
    fn quantize(&mut self, value: &T, mode: Mode) -> bool {
        // Hidden, it always fits: sending the rest as an outlier would give something away.
        self.present = false;
        Self::is_hidden(mode) || self.insert().quantize(value, mode)
    }

    #[inline]
    fn create(&self, mode: Mode) -> T {
        let inner = self.get();
        inner.map_or_else(T::default, |inner| inner.create(mode))
    }

    #[inline]
    fn restore(&self, out: &mut T, mode: Mode) {
        match self.get() {
            Some(inner) => inner.restore(out, mode),
            None => *out = T::default(),
        }
    }

    #[inline]
    fn mix(out: &mut T, a: &T, b: &T, mix: Mix<'_>) {
        C::mix(out, a, b, mix);
    }

    fn carry(from: &mut T, into: &mut T) {
        C::carry(from, into);
    }

    fn difference<F: Finding>(a: &T, b: &T, mode: Mode) -> Option<F> {
        match Self::is_hidden(mode) {
            true => None,
            false => C::difference(a, b, mode),
        }
    }
}

impl<C: State, S: Storage<State = C>, const TEAM: bool> State for Private<S, TEAM> {
    const SCHEMA: u64 = schema(if TEAM { "team" } else { "owner" }, &[C::SCHEMA]);
    const FLAGS: Flags = C::FLAGS.and(Self::KIND);

    #[inline]
    fn copy_from(&mut self, other: &Self) {
        match other.get() {
            Some(other) => self.insert().copy_from(other),
            None => self.present = false,
        }
    }

    #[inline]
    fn forget(&mut self) {
        self.get_mut().into_iter().for_each(C::forget);
    }

    #[inline]
    fn visit_heap(&self, depth: u32, visit: &mut impl FnMut(*const u8, usize)) {
        match (self.get(), depth.checked_sub(is_large::<C>().into())) {
            (Some(inner), Some(depth)) => inner.visit_heap(depth, visit),
            (Some(inner), None) => visit(core::ptr::from_ref(inner).cast(), size_of::<C>()),
            (None, _) => {}
        }
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        match (self.get(), other.get()) {
            (Some(a), Some(b)) => a.same(b),
            _ => self.present == other.present,
        }
    }

    #[inline]
    fn wakes(&self, new: &Self) -> bool {
        matches!((self.get(), new.get()), (Some(old), Some(new)) if old.wakes(new))
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        if let Some(inner) = self.get() {
            inner.write_whole(out);
        }
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        if Self::is_hidden(input.shared.mode) {
            self.present = false;
            return Ok(());
        }
        self.insert().read_whole(input)
    }

    #[inline]
    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        match (self.get_mut(), new.get()) {
            (Some(old), Some(new)) => old.write(new, woken, out),
            _ => false,
        }
    }

    #[inline]
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        let inner = self.get_mut();
        inner.map_or(Ok(false), |inner| inner.read(woken, input))
    }

    #[inline]
    fn axes(&self) -> [i32; 3] {
        self.get().map_or([0; 3], C::axes)
    }
}
