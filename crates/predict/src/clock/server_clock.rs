//! The server's clock, estimated from when its snapshots arrive.
//!
//! One line cannot span a stall, a change of route or a change of pace, so the window starts again
//! at each.

use tickwire_game::TickRate;

use super::fit::{Fit, LONGEST_STRETCH, earliest_edge, new_pace};
use super::window::{Point, Window, quantile};
use crate::SceneStats;

/// Snapshots in the fit of the rate: 17 s at 15 Hz.
const FIT_WINDOW: usize = 256;
/// Snapshots that describe the present delay, jitter and loss.
const RECENT: usize = 96;
/// A fit needs this many snapshots, and is repeated this often once the window is long.
const FIT_POINTS: usize = 6;
/// A window of up to this many snapshots is searched for stalls without relying on its fit.
const YOUNG: usize = 32;
/// A fit is refused if its rate may be wrong by more than this fraction.
const MAX_FIT_ERROR: f64 = 0.005;
/// Fitted rates that are believed, as multiples of the rate in use.
const PLAUSIBLE_SKEW: std::ops::RangeInclusive<f64> = 0.75..=1.0 / 0.75;
/// New paces that are believed, as multiples of the advertised rate.
const PLAUSIBLE_PACE: std::ops::RangeInclusive<f64> = 0.04..=4.5;
/// A lasting change of this many seconds in the delay is a new route or a server that stalled.
const STEP: f64 = 0.1;
/// How many seconds such a change must last. A burst of retransmissions is over sooner.
const STEP_LASTS: f64 = 0.5;
/// Rates that servers are set to. One that runs slightly slow still steps by the round figure.
const USUAL_RATES: [u32; 14] = [10, 15, 20, 24, 25, 30, 40, 50, 60, 64, 100, 120, 128, 144];

/// The server's clock as arriving snapshots show it.
#[derive(Debug)]
pub(super) struct ServerClock {
    advertised: Option<TickRate>,
    snapshots: Window,
    /// The newest snapshots, kept through a restart: a slower pace first looks like many stalls.
    stretch: Window,
    hull: Vec<Point>,
    fit: Option<Fit>,
    until_fit: usize,
    line: Point,
    /// When a run of late snapshots began, and its length.
    late_run: Option<(f64, usize)>,
    /// The seconds by which a run of snapshots has each beaten the one before. A stream keeps its
    /// order, so a shorter route shows as a burst of small gains and not as one large one.
    gained: f64,
    spacing: f64,
    interpolation_delay: f64,
}

impl ServerClock {
    pub(super) fn new(advertised: Option<TickRate>) -> Self {
        Self {
            advertised,
            snapshots: Window::new(FIT_WINDOW),
            stretch: Window::new(LONGEST_STRETCH),
            hull: Vec::with_capacity(FIT_WINDOW),
            fit: None,
            until_fit: 0,
            line: Point {
                time: 0.0,
                ticks: 0.0,
            },
            late_run: None,
            gained: 0.0,
            spacing: 1.0,
            interpolation_delay: 0.0,
        }
    }

    /// Takes in the arrival of a snapshot newer than all before it. Says whether the server's
    /// time has shifted against local time, so that older measurements are void.
    pub(super) fn observe(&mut self, time: f64, ticks: f64, stats: &mut SceneStats) -> bool {
        let restarted = self.restart_if_stepped(time, ticks);
        self.snapshots.push(Point { time, ticks });
        self.stretch.push(Point { time, ticks });
        let restarted = self.restart_if_stalled_early() || restarted;
        let restarted = self.restart_at_new_pace() || restarted;
        self.fit_rate(stats);
        self.measure_delay(time);
        stats.measured_tick_rate = self.rate();
        restarted
    }

    /// The tick whose snapshot would arrive at `time` with the least delay.
    pub(super) fn at(&self, time: f64) -> f64 {
        self.line.at(time, self.rate())
    }

    /// Ticks per local second.
    pub(super) fn rate(&self) -> f64 {
        let nominal = self.advertised.unwrap_or_default().hz();
        self.fit.map_or(nominal.into(), |fit| fit.rate)
    }

    /// The rate that the server steps by.
    pub(super) fn tick_rate(&self) -> TickRate {
        self.advertised.unwrap_or_else(|| {
            let rate = self.rate();
            let usual = |hz: &u32| (rate / f64::from(*hz) - 1.0).abs() < 0.02;
            let hz = USUAL_RATES.into_iter().find(usual);
            TickRate::new(hz.unwrap_or(rate.round() as u32)).unwrap_or_default()
        })
    }

    pub(super) fn is_fitted(&self) -> bool {
        self.fit.is_some()
    }

    pub(super) fn newest(&self) -> f64 {
        self.snapshots
            .points()
            .back()
            .map_or(0.0, |point| point.ticks)
    }

    /// The usual number of ticks between snapshots.
    pub(super) fn spacing(&self) -> f64 {
        self.spacing
    }

    /// How many ticks behind [`Self::at`] the next snapshot has nearly always arrived.
    pub(super) fn interpolation_delay(&self) -> f64 {
        self.interpolation_delay
    }

    fn restart_if_stepped(&mut self, time: f64, ticks: f64) -> bool {
        let Some(first) = self.snapshots.points().front() else {
            return false;
        };
        let tolerance = match (self.fit, self.advertised) {
            (Some(_), _) => STEP,
            (None, Some(_)) => STEP + (time - first.time) * (PLAUSIBLE_SKEW.end() - 1.0),
            (None, None) => return false,
        };
        let lateness = (self.at(time) - ticks) / self.rate();
        let run = self.late_run.take().unwrap_or((time, 0));
        self.gained = if lateness < 0.0 {
            self.gained - lateness
        } else {
            0.0
        };
        let keep = if self.gained > tolerance {
            self.gained = 0.0;
            0
        } else if lateness <= tolerance {
            return false;
        } else if time - run.0 < STEP_LASTS || run.1 < 3 {
            self.late_run = Some((run.0, run.1 + 1));
            return false;
        } else {
            run.1
        };
        self.snapshots.keep_newest(keep);
        true
    }

    /// Finds a stall in a window too short to trust its rate, where it would pass for a slow
    /// clock: one long gap, by the median pace, that no later snapshot has made up for.
    fn restart_if_stalled_early(&mut self) -> bool {
        if self.snapshots.points().len() > YOUNG {
            return false;
        }
        let Some(pace) = quantile(self.snapshots.paces(), 0.5) else {
            return false;
        };
        let lateness = |point: &Point| point.time - point.ticks * pace;
        let newest_first = self.snapshots.points().iter().rev();
        let mut pairs = newest_first.clone().zip(newest_first.skip(1)).zip(1..);
        let mut least_since = f64::INFINITY;
        let stall = pairs.find(|((after, before), since)| {
            least_since = least_since.min(lateness(after));
            *since >= FIT_POINTS && least_since - lateness(before) > STEP
        });
        let Some((_, since)) = stall else {
            return false;
        };
        self.snapshots.keep_newest(since);
        self.late_run = None;
        true
    }

    /// Follows a server that is overloaded, has recovered, or changed its speed without saying so.
    fn restart_at_new_pace(&mut self) -> bool {
        if self.advertised.is_none() && self.fit.is_none() {
            return false;
        }
        let found = new_pace(&self.stretch, self.rate(), &mut self.hull);
        let Some((fit, count)) = found.filter(|(fit, _)| self.is_plausible(fit)) else {
            return false;
        };
        self.stretch.keep_newest(count);
        self.snapshots.keep_newest(0);
        for &point in self.stretch.points() {
            self.snapshots.push(point);
        }
        (self.fit, self.late_run) = (Some(fit), None);
        true
    }

    fn is_plausible(&self, fit: &Fit) -> bool {
        match self.advertised {
            Some(advertised) => PLAUSIBLE_PACE.contains(&(fit.rate / f64::from(advertised.hz()))),
            None => (0.5..=1500.0).contains(&fit.rate),
        }
    }

    fn fit_rate(&mut self, stats: &mut SceneStats) {
        let count = self.snapshots.points().len();
        self.until_fit = self.until_fit.saturating_sub(1);
        if count < FIT_POINTS || self.until_fit > 0 {
            return;
        }
        self.until_fit = (count / 16).min(FIT_POINTS);
        // A rough fit of a new pace gives way to any better one.
        let max_error = MAX_FIT_ERROR.max(self.fit.map_or(0.0, |fit| fit.error));
        let fit = earliest_edge(&self.snapshots, count, &mut self.hull).filter(|fit| {
            let is_near =
                self.advertised.is_none() || PLAUSIBLE_SKEW.contains(&(fit.rate / self.rate()));
            fit.error <= max_error && is_near && self.is_plausible(fit)
        });
        match fit {
            Some(fit) => {
                if self.fit.replace(fit).is_none() {
                    tracing::debug!(rate = fit.rate, "measured the server's tick rate");
                }
            }
            None => stats.rate_fits_refused += 1,
        }
    }

    fn measure_delay(&mut self, time: f64) {
        let rate = self.rate();
        let readings = self.snapshots.readings(RECENT, time, rate);
        let earliest = readings.iter().copied().fold(f64::MIN, f64::max);
        let jitter = earliest - quantile(readings, 0.05).unwrap_or(earliest);
        self.line = Point {
            time,
            ticks: earliest,
        };

        let spacings = self.snapshots.spacings(RECENT);
        let spacing = quantile(spacings, 0.4).unwrap_or((rate / 15.0).max(1.0));
        let gaps = spacings.iter().filter(|&&s| s > spacing * 1.5).count();
        let loss = gaps as f64 / RECENT as f64;
        // Extrapolation bridges a rare loss well. Waiting out a whole lost snapshot is only worth
        // its delay once about one in eight is lost.
        self.spacing = spacing;
        self.interpolation_delay = spacing * (1.05 + (loss * 8.0).min(1.0)) + jitter;
    }
}
