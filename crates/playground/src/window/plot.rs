//! How fast a running total has been growing.

use std::collections::VecDeque;

use macroquad::prelude::*;

use super::style;

const SAMPLE_SECONDS: f64 = 0.4;
const SAMPLES: usize = 50;

pub(super) struct Plot {
    /// Growth per second, oldest first.
    rates: VecDeque<f32>,
    /// The time and the total at the last sample.
    last: (f64, f64),
    least_top: f32,
}

impl Plot {
    /// The top of the scale is `least_top`, doubled as often as it takes to fit.
    pub(super) fn new(least_top: f32) -> Self {
        Self {
            rates: VecDeque::new(),
            last: (0.0, 0.0),
            least_top,
        }
    }

    pub(super) fn record(&mut self, now: f64, total: f64) {
        let (then, before) = self.last;
        if now - then < SAMPLE_SECONDS {
            return;
        }
        if self.rates.len() == SAMPLES {
            self.rates.pop_front();
        }
        // Totals start again with each session.
        let growth = (total - before).max(0.0);
        self.rates.push_back((growth / (now - then)) as f32);
        self.last = (now, total);
    }

    pub(super) fn latest(&self) -> f32 {
        self.rates.back().copied().unwrap_or(0.0)
    }

    /// Leaves a line free at the top, for a caption.
    pub(super) fn draw(&self, area: Rect, colour: Color) {
        let peak = self.rates.iter().copied().fold(self.least_top, f32::max);
        let top = self.least_top * (peak / self.least_top).log2().ceil().exp2();
        style::rounded(area, 6.0, style::BACKGROUND);
        let (height, floor) = ((area.h - 22.0).max(1.0), area.bottom() - 4.0);
        let (right, stride) = (area.right() - 5.0, (area.w - 10.0) / (SAMPLES - 1) as f32);
        let rates = self.rates.iter().rev().enumerate();
        let points: Vec<_> = rates
            .map(|(age, rate)| vec2(right - stride * age as f32, floor - height * rate / top))
            .collect();
        style::strip(points.iter().map(|&point| {
            let shade = colour.with_alpha(0.45 * (floor - point.y) / height);
            [
                (point, shade),
                (vec2(point.x, floor), colour.with_alpha(0.0)),
            ]
        }));
        for pair in points.windows(2) {
            style::line(pair[0], pair[1], 1.5, colour);
        }
        if let Some(&newest) = points.first() {
            style::glow(newest, 7.0, colour.with_alpha(0.7));
            style::disc(newest, 2.0, colour);
        }
    }
}
