//! When inputs reach the server, measured from what the server says of each.
//!
//! Half a round trip is only a guess at that: routes are not symmetric, and a server's clock is
//! not in phase with its snapshots. Each sample pairs an input's departure on the local clock with
//! its arrival on the server's, so it stays valid however the predicted clock is steered meanwhile.

use std::collections::VecDeque;

use tickwire_game::Tick;

use super::window::{Point, Window, quantile};
use crate::SceneStats;

/// Seconds of extra lead while little is known about the link.
pub(crate) const CAUTION: f64 = 0.04;
/// Seconds by which even the latest expected input should be early.
const SAFETY: f64 = 0.01;
/// Reports that the lead must cover: 8.5 s at 15 Hz.
const WINDOW: usize = 128;
/// The lead leaves out the worst few, so that one hitch does not delay every input after it.
const COVERED: f64 = 0.98;
/// Reports after which caution is no longer needed.
const SETTLED: f64 = 16.0;
/// Acknowledgements that are averaged.
const AVERAGED: usize = 96;
/// Acknowledgements that must agree to overrule that average.
const AGREEING: usize = 12;
/// Seconds for which an input's departure is remembered.
const MEMORY: f64 = 17.0;

/// When an input that leaves now will reach the server, in server ticks.
#[derive(Debug)]
pub(crate) struct Arrivals {
    sent: VecDeque<(Tick, f64)>,
    last_measured: Option<Tick>,
    samples: Window,
    /// The estimate from the present samples.
    estimate: Option<Point>,
}

impl Arrivals {
    pub(super) fn new() -> Self {
        Self {
            sent: VecDeque::new(),
            last_measured: None,
            samples: Window::new(WINDOW),
            estimate: None,
        }
    }

    pub(super) fn clear(&mut self) {
        self.sent.clear();
        self.samples.keep_newest(0);
        self.estimate = None;
    }

    pub(super) fn sent(&mut self, stamp: Tick, time: f64) {
        if self.sent.back().is_some_and(|last| last.0 >= stamp) {
            self.sent.clear();
        }
        while self.sent.front().is_some_and(|old| old.1 < time - MEMORY) {
            self.sent.pop_front();
        }
        self.sent.push_back((stamp, time));
    }

    /// Notes that the input stamped `stamp` arrived when the server's clock read `ticks`.
    pub(super) fn arrived(&mut self, stamp: Tick, ticks: f64, stats: &mut SceneStats) {
        if self.last_measured.replace(stamp) == Some(stamp) {
            return;
        }
        let Ok(index) = self.sent.binary_search_by_key(&stamp, |sent| sent.0) else {
            stats.arrival_samples_refused += 1;
            return;
        };
        if let Some((_, time)) = self.sent.drain(..=index).next_back() {
            self.samples.push(Point { time, ticks });
            self.estimate = None;
        }
    }

    /// An arrival that nearly every input beats, with the jitter and the loss seen lately. With
    /// `resend`, the seconds between packets, so does each input that one lost packet delayed.
    pub(crate) fn latest(&mut self, now: f64, rate: f64, resend: Option<f64>) -> Option<f64> {
        if self.estimate.is_none() {
            let readings = self.samples.readings(WINDOW, now, rate);
            let doubt = (1.0 - readings.len() as f64 / SETTLED).max(0.0);
            let mut latest = quantile(readings, COVERED)?;
            let mut least = f64::MIN;
            if let Some(resend) = resend {
                let median = quantile(readings, 0.5)?;
                // A link has not shown that it loses nothing until the window is full.
                if readings.len() < WINDOW {
                    least = median + (resend + SAFETY) * rate;
                }
                let resent = median + 0.5 * resend * rate..median + 1.5 * resend * rate;
                let resent = readings.iter().filter(|reading| resent.contains(reading));
                latest = resent.copied().fold(latest, f64::max);
            }
            let ticks = least.max(latest + (SAFETY + CAUTION * doubt) * rate);
            self.estimate = Some(Point { time: now, ticks });
        }
        self.estimate.map(|estimate| estimate.at(now, rate))
    }

    /// The mean arrival, leaving out inputs that had to be sent again.
    pub(crate) fn typical(&mut self, now: f64, rate: f64) -> Option<f64> {
        if self.estimate.is_none() {
            let mut ticks = self.inlier_mean(AVERAGED, now, rate)?;
            // A new route moves every sample, and a long average would follow it too slowly.
            let newest = self.samples.readings(AGREEING, now, rate);
            let all_later = newest.iter().all(|&reading| reading > ticks + 0.6);
            if all_later || newest.iter().all(|&reading| reading < ticks - 0.6) {
                self.samples.keep_newest(AGREEING);
                ticks = self.inlier_mean(AGREEING, now, rate)?;
            }
            self.estimate = Some(Point { time: now, ticks });
        }
        self.estimate.map(|estimate| estimate.at(now, rate))
    }

    fn inlier_mean(&mut self, count: usize, now: f64, rate: f64) -> Option<f64> {
        let readings = self.samples.readings(count, now, rate);
        let median = quantile(readings, 0.5)?;
        // Delay has no early outliers, so the early side shows how wide ordinary jitter is.
        let limit = median + (median - quantile(readings, 0.05)?) + 1.5;
        let inliers = readings.iter().filter(|&&reading| reading <= limit);
        Some(inliers.clone().sum::<f64>() / inliers.count().max(1) as f64)
    }
}
