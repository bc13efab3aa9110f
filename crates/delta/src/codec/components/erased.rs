//! One component's value and codec, behind traits that can be objects.
//!
//! A method that is given a value or a state of another type does nothing. That takes two tables
//! which disagree, as when a test compares the states of two different games.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::Any;
use core::fmt::Debug;

use super::Kind;
use crate::codec::attributes::Flags;
use crate::codec::context::{Decoder, Encoder};
use crate::codec::{Codec, Mix, Mode, State};
use crate::delta::Root;
use crate::{DecodeError, Delta, Difference, EncodeError, View, audit};

pub(super) struct Value<T> {
    pub(super) kind: Arc<Kind>,
    pub(super) value: T,
}

pub(super) trait AnyValue: Send + Sync {
    fn kind(&self) -> &Arc<Kind>;
    fn value(&self) -> &dyn Any;
    fn debug(&self) -> &dyn Debug;
    /// The result of [`Codec::mix`], unless it is sure to change nothing.
    fn mixed(&self, a: &dyn Any, b: &dyn Any, mix: Mix<'_>) -> Option<Arc<dyn AnyValue>>;
    fn differs(&self, other: &dyn Any, mode: Mode) -> Option<()>;
    fn difference(&self, other: &dyn Any, mode: Mode) -> Option<Difference>;
    fn fault(&self, kinds: u8, mode: Mode) -> Option<EncodeError>;
}

impl<T: Delta + Debug + Send + Sync + 'static> AnyValue for Value<T> {
    fn kind(&self) -> &Arc<Kind> {
        &self.kind
    }

    fn value(&self) -> &dyn Any {
        &self.value
    }

    fn debug(&self) -> &dyn Debug {
        &self.value
    }

    fn mixed(&self, a: &dyn Any, b: &dyn Any, mix: Mix<'_>) -> Option<Arc<dyn AnyValue>> {
        let (a, b) = (a.downcast_ref::<T>()?, b.downcast_ref::<T>()?);
        let is_idle = match mix {
            Mix::Interpolate(_) | Mix::Nudge(_) | Mix::Latch => {
                core::ptr::eq(a, b) || a.same_as(b, View::Exact)
            }
            Mix::Refer(_) => !Root::<T>::FLAGS.has(Flags::REFERENCE),
            Mix::Release => true,
            Mix::Shift(_) => false,
        };
        if is_idle {
            return None;
        }
        let (kind, mut value) = (Arc::clone(&self.kind), self.value.clone());
        Root::<T>::mix(&mut value, a, b, mix);
        Some(Arc::new(Self { kind, value }))
    }

    fn differs(&self, other: &dyn Any, mode: Mode) -> Option<()> {
        let other = other
            .downcast_ref()
            .filter(|it| !core::ptr::eq(*it, &self.value))?;
        Root::<T>::difference(&self.value, other, mode)
    }

    fn difference(&self, other: &dyn Any, mode: Mode) -> Option<Difference> {
        Root::<T>::difference(&self.value, other.downcast_ref()?, mode)
    }

    fn fault(&self, kinds: u8, mode: Mode) -> Option<EncodeError> {
        audit::fault(&self.value, kinds, mode)
    }
}

/// Two values of one component, for each kind of [`Finding`](crate::codec::Finding) to look into.
#[derive(Clone, Copy)]
pub struct Pair<'a>(pub(super) &'a dyn AnyValue, pub(super) &'a dyn AnyValue);

impl Pair<'_> {
    pub(crate) fn differs(self, mode: Mode) -> Option<()> {
        self.0.differs(self.1.value(), mode)
    }

    pub(crate) fn difference(self, mode: Mode) -> Option<Difference> {
        self.0.difference(self.1.value(), mode)
    }

    pub(crate) fn fault(self, kinds: u8, mode: Mode) -> Option<EncodeError> {
        self.0.fault(kinds, mode)
    }
}

/// The methods of [`Codec`] and [`State`].
pub(super) trait AnyState: Any + Send + Sync {
    fn quantize(&mut self, value: &dyn Any, mode: Mode) -> bool;
    fn create(&self, kind: Arc<Kind>, mode: Mode) -> Arc<dyn AnyValue>;
    fn copy_from(&mut self, other: &dyn AnyState);
    fn forget(&mut self);
    fn same(&self, other: &dyn AnyState) -> bool;
    fn wakes(&self, new: &dyn AnyState) -> bool;
    fn write_whole(&self, out: &mut Encoder<'_, ()>);
    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError>;
    fn write(&mut self, new: &dyn AnyState, woken: bool, out: &mut Encoder<'_, ()>) -> bool;
    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError>;
}

pub(super) fn blank<T: Delta + Debug + Send + Sync + 'static>() -> Box<dyn AnyState> {
    Box::new(Typed::<T>(Root::<T>::default()))
}

struct Typed<T: Delta>(Root<T>);

impl<T: Delta + 'static> Typed<T> {
    fn of(state: &dyn AnyState) -> Option<&Root<T>> {
        (state as &dyn Any).downcast_ref::<Self>().map(|it| &it.0)
    }
}

impl<T: Delta + Debug + Send + Sync + 'static> AnyState for Typed<T> {
    fn quantize(&mut self, value: &dyn Any, mode: Mode) -> bool {
        (value.downcast_ref()).is_none_or(|value| self.0.quantize(value, mode))
    }

    fn create(&self, kind: Arc<Kind>, mode: Mode) -> Arc<dyn AnyValue> {
        let value: T = self.0.create(mode);
        Arc::new(Value { kind, value })
    }

    fn copy_from(&mut self, other: &dyn AnyState) {
        if let Some(other) = Self::of(other) {
            self.0.copy_from(other);
        }
    }

    fn forget(&mut self) {
        self.0.forget();
    }

    fn same(&self, other: &dyn AnyState) -> bool {
        Self::of(other).is_some_and(|other| self.0.same(other))
    }

    fn wakes(&self, new: &dyn AnyState) -> bool {
        Self::of(new).is_some_and(|new| self.0.wakes(new))
    }

    fn write_whole(&self, out: &mut Encoder<'_, ()>) {
        self.0.write_whole(out);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.0.read_whole(input)
    }

    fn write(&mut self, new: &dyn AnyState, woken: bool, out: &mut Encoder<'_, ()>) -> bool {
        Self::of(new).is_some_and(|new| self.0.write(new, woken, out))
    }

    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        self.0.read(woken, input)
    }
}
