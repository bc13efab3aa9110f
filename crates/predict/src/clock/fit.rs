//! Fitting the server's tick rate to the arrivals of its snapshots.
//!
//! The network only ever adds delay, so a line is laid along the earliest arrivals. That edge is
//! sharp even when the mean is blurred by jitter and retransmission. Its slope is the server's tick
//! rate on this machine's clock. This is the linear programme of Moon, Skelly and Towsley,
//! "Estimation and Removal of Clock Skew from Network Delay Measurements", INFOCOM 1999, solved on
//! the points' convex hull.

use super::window::{Point, Window};

/// The snapshots in each quarter of a stretch that is searched for a new pace. A large change shows
/// in a short stretch, and a small one or a noisy link needs a long one.
const QUARTERS: [usize; 5] = [1, 2, 3, 6, 12];
pub(super) const LONGEST_STRETCH: usize = 48;
/// Seconds that a new pace must have lasted.
const PACE_LASTS: f64 = 0.45;
/// Seconds by which arrivals must drift from one snapshot to the next. The earliest of n arrivals
/// is n times as steady, so longer quarters need that much less.
const MIN_DRIFT: f64 = 0.08;
/// A smaller change of pace, as a fraction, is left to the long fit.
const MIN_CHANGE: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    /// Ticks per local second.
    pub(super) rate: f64,
    /// The fraction by which that may be wrong.
    pub(super) error: f64,
}

/// The line that has none of the newest `count` points above it and is closest to them all. It is
/// the edge of their upper hull that spans their mean time.
pub(super) fn earliest_edge(window: &Window, count: usize, hull: &mut Vec<Point>) -> Option<Fit> {
    let first = window.points().len().checked_sub(count)?;
    let points = window.points().range(first..);
    hull.clear();
    for &next in points.clone() {
        while let [.., a, b] = hull[..]
            && (b.ticks - a.ticks) * (next.time - a.time)
                <= (next.ticks - a.ticks) * (b.time - a.time)
        {
            hull.pop();
        }
        hull.push(next);
    }
    let count = count as f64;
    let mean = Point {
        time: points.clone().map(|point| point.time).sum::<f64>() / count,
        ticks: points.map(|point| point.ticks).sum::<f64>() / count,
    };
    let edge = hull.windows(2).find(|edge| edge[1].time > mean.time)?;
    let rate = (edge[1].ticks - edge[0].ticks) / (edge[1].time - edge[0].time);
    let mean_lateness = edge[0].at(mean.time, rate) - mean.ticks;
    let span = hull.last()?.ticks - hull.first()?.ticks;
    // The earliest of n arrivals is late by about 1/n of their spread, at each end of the edge.
    let error = 8.0 * mean_lateness / (count * span);
    Some(Fit { rate, error })
}

/// A pace other than `rate` that the newest snapshots keep to, and how many of them do.
pub(super) fn new_pace(window: &Window, rate: f64, hull: &mut Vec<Point>) -> Option<(Fit, usize)> {
    QUARTERS.into_iter().find_map(|quarter| {
        drifts_steadily(window, quarter, rate)?;
        // The first quarter may still hold some of the old pace.
        let count = (3 * quarter).max(4);
        let fit = earliest_edge(window, count, hull)?;
        ((fit.rate / rate - 1.0).abs() > MIN_CHANGE.max(3.0 * fit.error)).then_some((fit, count))
    })
}

/// A stall, a new route or a burst moves the arrivals once. A new pace moves them by about as much
/// from each quarter of a stretch to the next.
fn drifts_steadily(window: &Window, quarter: usize, rate: f64) -> Option<()> {
    let points = window.points();
    let first = points.len().checked_sub(4 * quarter)?;
    (points.back()?.time - points[first].time >= PACE_LASTS).then_some(())?;
    let earliest = |nth: usize| {
        let part = points.range(first + nth * quarter..).take(quarter);
        part.fold(f64::MAX, |least, it| least.min(it.time - it.ticks / rate))
    };
    let (mut before, mut least, mut most) = (earliest(0), f64::MAX, f64::MIN);
    for nth in 1..4 {
        let lateness = earliest(nth);
        let drift = lateness - std::mem::replace(&mut before, lateness);
        (drift.abs() > MIN_DRIFT / quarter as f64).then_some(())?;
        (least, most) = (least.min(drift), most.max(drift));
    }
    (0.5..=2.0).contains(&(most / least)).then_some(())
}
