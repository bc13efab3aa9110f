//! Telling a queue from the path's own delay and from its jitter.
//!
//! As in LEDBAT (RFC 6817), the least recent round trip stands for an empty path.
//!
//! A page reads only between its frames and is not told when a datagram came, so its round trips are
//! longer by up to a frame. It also sends only then, so both ends see that time as a silence.

use super::Seconds;

/// The least round trip is of the last one or two such spans.
const BASE_SPAN: Seconds = 10.0;
/// About how many samples the jitter is the mean of.
const JITTER_SAMPLES: f64 = 32.0;
/// What one sample may add to the jitter beyond a multiple of it, so that a spike is not jitter.
const JITTER_STEP: Seconds = 0.004;
/// A fall among the first samples counts in full, since they are all there is. A rise may be a queue.
const FIRST_SAMPLES: f64 = 8.0;
/// The most of one swing that is taken for a sudden rise of the jitter.
const LARGEST_SWING: Seconds = 0.06;
/// The most of one silence that is taken for a frame, and about how long that is remembered.
const LONGEST_PAUSE: Seconds = 0.5;
const PAUSE_MEMORY: Seconds = 1.0;

#[derive(Debug)]
pub(super) struct Delay {
    /// The least of the span before this one, and of this one.
    least: [Seconds; 2],
    span_start: Seconds,
    last: Option<Seconds>,
    /// The mean change from one round trip to the next, which a slowly growing queue hardly moves.
    pub(super) jitter: Seconds,
    last_change: Seconds,
    samples: f64,
    /// How long a datagram may have lain unread at either end.
    pub(super) pause: Seconds,
}

impl Delay {
    pub(super) fn new() -> Self {
        Self {
            least: [Seconds::INFINITY; 2],
            span_start: 0.0,
            last: None,
            jitter: 0.0,
            last_change: 0.0,
            samples: 0.0,
            pause: 0.0,
        }
    }

    pub(super) fn record(&mut self, now: Seconds, round_trip: Seconds) {
        if now >= self.span_start + BASE_SPAN {
            (self.least, self.span_start) = ([self.least[1], round_trip], now);
        }
        self.least[1] = self.least[1].min(round_trip);
        if let Some(last) = self.last.replace(round_trip) {
            self.samples = JITTER_SAMPLES.min(self.samples + 1.0);
            let change = round_trip - last;
            let before = std::mem::replace(&mut self.last_change, change);
            let usual = 2.5 * self.jitter + JITTER_STEP;
            // A queue moves one way at a time, so a swing there and back is jitter, however large.
            let swing = change.abs().min(before.abs()).min(LARGEST_SWING);
            self.jitter += if self.samples <= FIRST_SAMPLES && change < 0.0 {
                (-change - self.jitter) / self.samples
            } else if change * before < 0.0 && swing > usual {
                (swing - self.jitter) / 4.0
            } else {
                (change.abs().min(usual) - self.jitter) / self.samples
            };
        }
    }

    pub(super) fn record_silence(&mut self, silence: Seconds) {
        let remembered = self.pause * PAUSE_MEMORY / (PAUSE_MEMORY + silence);
        self.pause = remembered.max(silence.min(LONGEST_PAUSE));
    }

    /// How much round trips differ with no queue: by the path's jitter, or by waiting to be read.
    pub(super) fn spread(&self) -> Seconds {
        self.jitter.max(self.pause / 2.0)
    }

    /// The round trip of the empty path, once there has been one.
    pub(super) fn base(&self) -> Option<Seconds> {
        self.last.map(|_| self.least[0].min(self.least[1]))
    }

    /// Takes the route to have become this long.
    pub(super) fn rebase(&mut self, round_trip: Seconds) {
        self.least = [round_trip; 2];
    }
}
