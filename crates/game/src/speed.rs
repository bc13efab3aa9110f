/// How fast a world runs, in thousandths of its tick rate, so that both ends have the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Speed(u32);

impl Speed {
    /// No ticks.
    pub const PAUSED: Self = Self(0);
    /// The slowest that is not a pause.
    pub const MIN: Self = Self(50);
    /// The tick rate.
    pub const NORMAL: Self = Self(1000);
    /// The fastest.
    pub const MAX: Self = Self(4000);

    /// A speed from a peer, brought down to [`Self::MAX`].
    pub fn from_permille(permille: u32) -> Self {
        Self(permille).min(Self::MAX)
    }

    /// The speed of `factor` times the tick rate. `None` unless it is from `MIN` to `MAX`.
    pub fn from_factor(factor: f32) -> Option<Self> {
        let speed = Self((factor * 1000.0).round() as u32);
        (Self::MIN..=Self::MAX).contains(&speed).then_some(speed)
    }

    /// In thousandths.
    pub fn permille(self) -> u32 {
        self.0
    }

    /// As a multiple of the tick rate.
    pub fn factor(self) -> f64 {
        f64::from(self.0) / 1000.0
    }
}
