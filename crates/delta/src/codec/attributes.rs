//! Attributes as types, so that each field gets a codec in which they are constants.

use core::marker::PhantomData;

/// The `#[delta(..)]` attributes of one field, as a type.
/// The derive implements it.
#[allow(missing_docs)]
pub trait Attributes: Default + Send + Sync + 'static {
    const STEP: Option<f64> = None;
    const RANGE: Option<Span> = None;
    const TURN: Turn = Turn::None;
    const MAX_LEN: Option<usize> = None;
    /// The length that the type itself cannot exceed.
    const CAPACITY: Option<usize> = None;
    const NON_FINITE: bool = false;
    const PREDICT: Predict = Predict::Auto;
    const LINEAR: bool = false;
}

/// No attributes.
#[derive(Default)]
pub struct Plain;

impl Attributes for Plain {}

/// What the items of a collection inherit: everything but its bound.
#[derive(Default)]
pub struct Items<A>(PhantomData<A>);

impl<A: Attributes> Attributes for Items<A> {
    const STEP: Option<f64> = A::STEP;
    const RANGE: Option<Span> = A::RANGE;
    const TURN: Turn = A::TURN;
    const PREDICT: Predict = A::PREDICT;
    const LINEAR: bool = A::LINEAR;
    const NON_FINITE: bool = A::NON_FINITE;
}

/// The two ends of a range, cast both ways since the derive cannot see the field's type.
#[derive(Clone, Copy)]
pub struct Span {
    /// For floats.
    pub real: (f64, f64),
    /// For integers.
    pub whole: (i128, i128),
}

/// Whether a number is an angle.
#[derive(Clone, Copy)]
pub enum Turn {
    /// It is not.
    None,
    /// Radians for a float, and the range of the type for an integer.
    Natural,
    /// One turn goes from the first end up to, but not including, the second.
    Of(Span),
}

/// How a number's next value is guessed.
#[derive(Clone, Copy)]
pub enum Predict {
    /// By whichever of the other two did better lately.
    Auto,
    /// It stays where it is.
    Hold,
    /// It goes on at its last rate.
    Linear,
}

/// The attributes that a codec acts on, and what it holds at any depth.
#[derive(Clone, Copy)]
pub struct Flags(u16);

impl Flags {
    /// None of them.
    pub const NONE: Self = Self(0);
    /// `step`.
    pub const STEP: Self = Self(1);
    /// `range` and `angle`.
    pub const RANGE: Self = Self(2);
    /// `predict` and `interpolate = linear`.
    pub const MOTION: Self = Self(4);
    /// `max_len`.
    pub const MAX_LEN: Self = Self(8);
    /// Being named as another field's velocity.
    pub const AXES: Self = Self(16);
    /// Not an attribute: the numbers are floats, so a range needs a step.
    pub const FLOAT: Self = Self(32);

    /// `non_finite`.
    pub const NON_FINITE: Self = Self(64);
    /// It holds a bound that a value can break.
    pub const BOUND: Self = Self(128);
    /// It holds an owner-only field.
    pub const OWNER_ONLY: Self = Self(256);
    /// It holds a [`Press`](crate::Press).
    pub const PRESS: Self = Self(512);
    /// It holds a team-only field.
    pub const TEAM_ONLY: Self = Self(1024);
    /// It holds a reference.
    pub const REFERENCE: Self = Self(2048);

    /// What it holds, without the attributes, which do not reach into a struct or a map's keys.
    pub const fn held(self) -> Self {
        let private = Self::OWNER_ONLY.0 | Self::TEAM_ONLY.0;
        Self(self.0 & (Self::BOUND.0 | private | Self::PRESS.0 | Self::REFERENCE.0))
    }

    /// This set, and `BOUND` if `bounded`.
    pub(super) const fn bound_if(self, bounded: bool) -> Self {
        if bounded { self.and(Self::BOUND) } else { self }
    }

    /// Both sets.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// This set less `other`.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether it includes any of `other`.
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether it includes `other`.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// A bound as part of a schema, the same on 32-bit and 64-bit machines.
pub(super) const fn bound_schema(max_len: Option<usize>) -> u64 {
    match max_len {
        Some(max_len) => max_len as u64,
        None => u64::MAX,
    }
}
