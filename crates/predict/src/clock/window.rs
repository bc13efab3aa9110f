//! A sliding window of clock readings, and the statistics that are taken from it.

use std::collections::VecDeque;

/// The server's clock read `ticks` at the local `time`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) time: f64,
    pub(super) ticks: f64,
}

impl Point {
    /// What a clock through this point reads at `time`.
    pub(super) fn at(self, time: f64, rate: f64) -> f64 {
        self.ticks + (time - self.time) * rate
    }
}

/// The newest points, up to a fixed number.
#[derive(Debug)]
pub(super) struct Window {
    points: VecDeque<Point>,
    capacity: usize,
    scratch: Vec<f64>,
}

impl Window {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            points: VecDeque::with_capacity(capacity),
            capacity,
            scratch: Vec::with_capacity(capacity),
        }
    }

    pub(super) fn push(&mut self, point: Point) {
        self.keep_newest(self.capacity - 1);
        self.points.push_back(point);
    }

    pub(super) fn keep_newest(&mut self, count: usize) {
        self.points.drain(..self.points.len().saturating_sub(count));
    }

    pub(super) fn points(&self) -> &VecDeque<Point> {
        &self.points
    }

    /// What the newest `count` points say the clock reads at `time`, in no order.
    pub(super) fn readings(&mut self, count: usize, time: f64, rate: f64) -> &mut [f64] {
        let newest = self.points.iter().rev().take(count);
        self.scratch.clear();
        self.scratch
            .extend(newest.map(|point| point.at(time, rate)));
        &mut self.scratch
    }

    /// The ticks between each of the newest `count` points and the one before it, in no order.
    pub(super) fn spacings(&mut self, count: usize) -> &mut [f64] {
        self.between(count, |ticks, _| ticks)
    }

    /// The seconds per tick from each point to the next, in no order.
    pub(super) fn paces(&mut self) -> &mut [f64] {
        self.between(self.capacity, |ticks, seconds| seconds / ticks)
    }

    fn between(&mut self, count: usize, measure: fn(f64, f64) -> f64) -> &mut [f64] {
        let newest = self.points.iter().rev();
        let pairs = newest.clone().zip(newest.skip(1)).take(count);
        self.scratch.clear();
        self.scratch.extend(
            pairs.map(|(after, before)| {
                measure(after.ticks - before.ticks, after.time - before.time)
            }),
        );
        &mut self.scratch
    }
}

/// The value that the share `q` of `values` lies below.
pub(super) fn quantile(values: &mut [f64], q: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * q) as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
