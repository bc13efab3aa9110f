use tickwire_game::Tick;

const STEPS_PER_TICK: f64 = 64.0;

/// The server's word on how early a client's stamped inputs arrive. The client steers its clock
/// by it. Reports may be lost, doubled or reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputReport {
    /// The low bits of the newest stamp received.
    newest: u16,
    /// Of the inputs since the last report, the *measured* one arrived with the least time to spare.
    /// This is how many ticks before the newest it is stamped.
    measured_age: u8,
    /// How long before its tick that input arrived; negative if it was late.
    earliness: i16,
    /// Left out while no press is on its way or waiting.
    pub(crate) presses: Option<PressCounts>,
}

/// How far the server has got with a client's numbered presses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PressCounts {
    /// The number after the last one received.
    pub(crate) received: u16,
    /// How many of those have yet to act.
    pub(crate) waiting: u8,
}

impl InputReport {
    /// The most bytes in an encoded report.
    pub const MAX_LEN: usize = 8;

    /// How much older than the newest input the measured one can be.
    pub(crate) const MAX_AGE: u64 = u8::MAX as u64;

    pub(crate) fn new(newest: Tick, measured: Tick, earliness: f64) -> Self {
        Self {
            newest: newest.0 as u16,
            measured_age: newest.since(measured).clamp(0, Self::MAX_AGE as i64) as u8,
            earliness: (earliness * STEPS_PER_TICK).floor() as i16,
            presses: None,
        }
    }

    pub(crate) fn with_presses(self, presses: Option<PressCounts>) -> Self {
        Self { presses, ..self }
    }

    /// The report as it travels, written into `buffer`.
    pub fn encode(self, buffer: &mut [u8; Self::MAX_LEN]) -> &[u8] {
        let [a, b] = self.newest.to_le_bytes();
        let [c, d] = self.earliness.to_le_bytes();
        let (received, waiting) = self.presses.map_or((0, 0), |it| (it.received, it.waiting));
        let [e, f] = received.to_le_bytes();
        *buffer = [a, b, self.measured_age, c, d, e, f, waiting];
        &buffer[..if self.presses.is_some() { 8 } else { 5 }]
    }

    /// Reads a report. `None` if the bytes are not the length of one.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[a, b, measured_age, c, d], rest) = bytes.split_first_chunk()?;
        let presses = match *rest {
            [] => None,
            [e, f, waiting] => Some(PressCounts {
                received: u16::from_le_bytes([e, f]),
                waiting,
            }),
            _ => return None,
        };
        Some(Self {
            newest: u16::from_le_bytes([a, b]),
            measured_age,
            earliness: i16::from_le_bytes([c, d]),
            presses,
        })
    }

    /// The number of the first press that the server has not received, if the report says.
    #[doc(hidden)]
    pub fn presses_received(self) -> Option<u16> {
        self.presses.map(|counts| counts.received)
    }

    /// The newest input that the server has received; it and older ones need no repeating. Only
    /// its low 16 bits travel, so give a tick `near` it, such as the newest one sent.
    pub fn newest(self, near: Tick) -> Tick {
        near.offset((self.newest.wrapping_sub(near.0 as u16) as i16).into())
    }

    /// The stamp of the input that had the least time to spare, and that time in ticks.
    pub(crate) fn measured(self, near: Tick) -> (Tick, f64) {
        (
            self.newest(near) - self.measured_age.into(),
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
            let received = InputReport::decode(sent.encode(&mut [0; 8])).unwrap();
            assert_eq!(received.newest(Tick(wrap + 9)), Tick(wrap - 1));
            assert_eq!(received.measured(Tick(wrap + 9)), (Tick(wrap - 4), -1.25));
        }
    }
}
