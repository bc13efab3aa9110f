use tickwire_game::Tick;

const STEPS_PER_TICK: f64 = 64.0;

/// The server's word on how early a client's stamped inputs arrive. The client steers its clock
/// by it. Reports may be lost, doubled or reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputReport {
    /// The low bits of the newest stamp received.
    newest: u16,
    /// How many ticks before that the tightest input since the last report is stamped.
    tightest_age: u8,
    /// How long before its tick that input arrived; negative if it was late.
    earliness: i16,
}

impl InputReport {
    /// The size of an encoded report in bytes.
    pub const LEN: usize = 5;

    /// How much older than the newest input the tightest one can be.
    pub(crate) const MAX_AGE: u64 = u8::MAX as u64;

    pub(crate) fn new(newest: Tick, tightest: Tick, earliness: f64) -> Self {
        Self {
            newest: newest.0 as u16,
            tightest_age: newest.since(tightest).clamp(0, Self::MAX_AGE as i64) as u8,
            earliness: (earliness * STEPS_PER_TICK).floor() as i16,
        }
    }

    /// The report as it travels.
    pub fn encode(self) -> [u8; Self::LEN] {
        let [a, b] = self.newest.to_le_bytes();
        let [c, d] = self.earliness.to_le_bytes();
        [a, b, self.tightest_age, c, d]
    }

    /// Reads a report. Any bytes are one.
    pub fn decode([a, b, tightest_age, c, d]: [u8; Self::LEN]) -> Self {
        Self {
            newest: u16::from_le_bytes([a, b]),
            tightest_age,
            earliness: i16::from_le_bytes([c, d]),
        }
    }

    /// The newest input that the server has received; it and older ones need no repeating. Only
    /// its low 16 bits travel, so give a tick `near` it, such as the newest one sent.
    pub fn newest(self, near: Tick) -> Tick {
        near.offset((self.newest.wrapping_sub(near.0 as u16) as i16).into())
    }

    /// The stamp of the input that had the least time to spare, and that time in ticks.
    pub(crate) fn tightest(self, near: Tick) -> (Tick, f64) {
        (
            self.newest(near) - self.tightest_age.into(),
            f64::from(self.earliness) / STEPS_PER_TICK,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_survives_the_wrap_of_its_tick() {
        for wrap in [1 << 16, 1 << 32] {
            let sent = InputReport::new(Tick(wrap - 1), Tick(wrap - 4), -1.25);
            let received = InputReport::decode(sent.encode());
            assert_eq!(received.newest(Tick(wrap + 9)), Tick(wrap - 1));
            assert_eq!(received.tightest(Tick(wrap + 9)), (Tick(wrap - 4), -1.25));
        }
    }
}
