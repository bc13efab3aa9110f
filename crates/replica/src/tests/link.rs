//! One direction of a seeded, faulty link, on which time is counted in snapshots.

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Faults {
    pub(super) loss: f64,
    pub(super) duplication: f64,
    pub(super) delay: u64,
    /// The most extra delay.
    pub(super) jitter: u64,
}

impl Faults {
    pub(super) fn loss(loss: f64) -> Self {
        Self {
            loss,
            ..Self::default()
        }
    }

    pub(super) fn delay(delay: u64) -> Self {
        Self {
            delay,
            ..Self::default()
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Link {
    pub(super) faults: Faults,
    in_flight: Vec<(u64, Vec<u8>)>,
}

impl Link {
    pub(super) fn send(&mut self, bytes: &[u8], now: u64, random: &mut Random) {
        let copies = 1 + u32::from(random.chance(self.faults.duplication));
        for _ in 0..copies {
            if !random.chance(self.faults.loss) {
                let arrival = now + self.faults.delay + random.below(self.faults.jitter + 1);
                self.in_flight.push((arrival, bytes.to_vec()));
            }
        }
    }

    /// Sends in order, and turns a loss into a delay.
    pub(super) fn send_reliably(&mut self, bytes: &[u8], now: u64, random: &mut Random) {
        let stall = if random.chance(self.faults.loss) {
            random.below(100)
        } else {
            0
        };
        let last = self.in_flight.last().map_or(0, |(arrival, _)| *arrival);
        let arrival = last.max(now + self.faults.delay + stall);
        self.in_flight.push((arrival, bytes.to_vec()));
    }

    pub(super) fn receive(&mut self, now: u64) -> Vec<Vec<u8>> {
        let arrived = self
            .in_flight
            .extract_if(.., |(arrival, _)| *arrival <= now);
        arrived.map(|(_, bytes)| bytes).collect()
    }
}

/// SplitMix64.
#[derive(Debug)]
pub(super) struct Random(pub(super) u64);

impl Random {
    pub(super) fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) % bound
    }

    pub(super) fn chance(&mut self, probability: f64) -> bool {
        (self.below(1 << 32) as f64) < probability * (1u64 << 32) as f64
    }

    /// In `-reach..reach`.
    pub(super) fn within(&mut self, reach: f32) -> f32 {
        (self.below(1 << 20) as f32 / (1 << 19) as f32 - 1.0) * reach
    }

    pub(super) fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(256) as u8).collect()
    }
}
