//! How fast a running total has been growing.

use std::collections::VecDeque;

use macroquad::prelude::*;

use super::style::{self, Align};

const SAMPLE_SECONDS: f64 = 0.4;
const SAMPLES: usize = 50;

#[derive(Default)]
pub(super) struct Plot {
    /// Growth per second, oldest first.
    rates: VecDeque<f32>,
    /// The time and the total at the last sample.
    last: (f64, f64),
}

impl Plot {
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

    /// The top of the scale is `least_top`, doubled as often as it takes to fit.
    pub(super) fn draw(&self, area: Rect, least_top: f32, colour: Color) {
        let peak = self.rates.iter().copied().fold(least_top, f32::max);
        let top = least_top * (peak / least_top).log2().ceil().exp2();
        draw_rectangle(area.x, area.y, area.w, area.h, style::BACKGROUND);
        let point = |age: usize| {
            let rate = self.rates[self.rates.len() - 1 - age];
            let x = area.right() - area.w * age as f32 / (SAMPLES - 1) as f32;
            vec2(x, area.bottom() - area.h * rate / top)
        };
        let floor = |point: Vec2| vec2(point.x, area.bottom());
        for age in 1..self.rates.len() {
            let (older, newer) = (point(age), point(age - 1));
            draw_triangle(older, newer, floor(older), colour.with_alpha(0.16));
            draw_triangle(floor(older), newer, floor(newer), colour.with_alpha(0.16));
            style::line(older, newer, 1.5, colour);
        }
        let corner = area.point() + vec2(4.0, 11.0);
        style::text(&top.to_string(), corner, 10, Align::Left, style::DIM);
    }
}
