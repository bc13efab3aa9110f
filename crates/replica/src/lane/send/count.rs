//! A packet's or a capture's number, in less room.

/// The low 48 bits of a count, which at 10,000 a second last for 892 years.
///
/// A client has five for each entity in view, so their width decides much of what it costs.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(2))]
pub(super) struct Count {
    low: u32,
    high: u16,
}

impl Count {
    #[inline]
    pub(super) fn get(self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.low)
    }
}

impl From<u64> for Count {
    #[inline]
    fn from(count: u64) -> Self {
        Self {
            low: count as u32,
            high: (count >> 32) as u16,
        }
    }
}
