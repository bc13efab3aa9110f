//! The panel: the network's dials, the netcode's switches, and what comes of them.

use std::time::Duration;

use macroquad::prelude::*;
use tickwire::client::ClientStats;
use tickwire::prelude::*;

use super::layout::{Form, Layout, across, inset};
use super::plot::Plot;
use super::pointers::Pointers;
use super::status::Status;
use super::style::{self, Align};
use super::widgets::Column;
use crate::game::Arena;

const PRESETS: [(&str, KeyCode, Link); 4] = [
    ("lan", KeyCode::Key1, Link::new(0, 0, 0)),
    ("wifi", KeyCode::Key2, Link::new(30, 5, 1)),
    ("phone", KeyCode::Key3, Link::new(120, 20, 4)),
    ("awful", KeyCode::Key4, Link::new(250, 50, 14)),
];

/// The sliders.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    round_trip_ms: u16,
    jitter_ms: u16,
    loss_percent: u16,
}

impl Link {
    const fn new(round_trip_ms: u16, jitter_ms: u16, loss_percent: u16) -> Self {
        Self {
            round_trip_ms,
            jitter_ms,
            loss_percent,
        }
    }

    fn conditions(self) -> Conditions {
        Conditions::from_round_trip(
            Duration::from_millis(self.round_trip_ms.into()),
            Duration::from_millis(self.jitter_ms.into()),
            f64::from(self.loss_percent) / 100.0,
        )
    }
}

pub(super) struct Panel {
    link: Link,
    prediction: bool,
    interpolation: bool,
    ghost: bool,
    /// Whether a compact layout shows all of the panel, over the stage.
    is_open: bool,
    down: Plot,
    up: Plot,
    corrections: Plot,
}

impl Default for Panel {
    fn default() -> Self {
        Self {
            link: PRESETS[2].2,
            prediction: true,
            interpolation: true,
            ghost: true,
            is_open: false,
            down: Plot::new(1000.0),
            up: Plot::new(1000.0),
            corrections: Plot::new(0.5),
        }
    }
}

impl Panel {
    pub(super) fn shows_ghost(&self) -> bool {
        self.ghost
    }

    pub(super) fn covers_stage(&self) -> bool {
        self.is_open
    }

    /// What to look for, while a part of the netcode is off.
    pub(super) fn notice(&self) -> Option<&'static str> {
        match (self.prediction, self.interpolation) {
            (false, _) => Some("Prediction is off: your ship waits for the server."),
            (_, false) => Some("Interpolation is off: the others jump as snapshots arrive."),
            _ => None,
        }
    }

    /// Gives `client` what the dials are set to, and the plots what it has measured.
    pub(super) fn drive(&mut self, client: &mut Client<Arena>, stats: &ClientStats) {
        (client.set_conditions(self.link.conditions()))
            .expect("the client was built with conditions, and the sliders keep within range");
        client.configure_scene(|scene| {
            scene.prediction = self.prediction;
            scene.interpolation = self.interpolation;
        });
        let now = get_time();
        self.down.record(now, stats.link.received.bytes as f64);
        self.up.record(now, stats.link.sent.bytes as f64);
        self.corrections.record(now, stats.scene.correction_sum);
    }

    /// Draws the panel, and lets the player turn its dials.
    pub(super) fn run(
        &mut self,
        layout: &Layout,
        status: &Status,
        stats: &ClientStats,
        pointers: &Pointers,
        keys_are_free: bool,
    ) {
        let column = |area| Column::new(area, pointers, keys_are_free);
        let area = layout.panel;
        style::halo(area, 18.0, BLACK.with_alpha(0.4));
        style::fill(area, style::FLOOR);
        self.is_open &= layout.is_compact();
        if !layout.is_compact() {
            let mut column = column(inset(area, 18.0));
            draw_title(column.take(46.0).point(), 24, status);
            self.network(&mut column);
            self.netcode(&mut column);
            self.measured(&mut column, stats);
            return;
        }

        draw_title(vec2(12.0, 5.0), 17, status);
        let button = Rect::new(area.w - 92.0, 8.0, 80.0, 34.0);
        let label = if self.is_open { "play" } else { "dials" };
        self.is_open ^= column(area).button(button, label, KeyCode::Tab, self.is_open);
        if !self.is_open {
            self.closed(layout, column);
        } else if layout.form == Form::Sideways {
            style::fill(layout.stage, style::FLOOR.with_alpha(0.96));
            let [left, middle, right] = across(inset(layout.stage, 12.0), 24.0);
            self.network(&mut column(left));
            self.netcode(&mut column(middle));
            self.measured(&mut column(right), stats);
        } else {
            style::fill(layout.stage, style::FLOOR.with_alpha(0.96));
            let mut column = column(inset(area.combine_with(layout.stage), 14.0));
            column.take(32.0);
            self.network(&mut column);
            self.netcode(&mut column);
            self.measured(&mut column, stats);
        }
    }

    /// As much as fits in the bar.
    fn closed<'a>(&mut self, layout: &Layout, column: impl Fn(Rect) -> Column<'a>) {
        let width = layout.panel.w;
        let mut column = column(match layout.form {
            Form::Sideways => Rect::new(width - 404.0, 8.0, 296.0, 0.0),
            _ => Rect::new(12.0, 50.0, width - 24.0, 0.0),
        });
        self.presets(&mut column);
        for ((_, key), on) in self.switches() {
            *on ^= column.is_key_pressed(key);
        }
        if layout.form == Form::Upright {
            let places: [Rect; 3] = across(Rect::new(12.0, 91.0, width - 24.0, 45.0), 4.0);
            for (place, gauge) in places.into_iter().zip(self.gauges()) {
                gauge.plot.draw(place, gauge.colour);
                let left = place.point() + vec2(5.0, 12.0);
                style::text(gauge.short, left, 10, Align::Left, style::DIM);
                let right = vec2(place.right() - 5.0, left.y);
                style::text(&gauge.value, right, 10, Align::Right, gauge.colour);
            }
        }
    }

    fn presets(&mut self, column: &mut Column) {
        let chosen = PRESETS.iter().position(|preset| preset.2 == self.link);
        if let Some(pressed) = column.choice(PRESETS.map(|(name, key, _)| (name, key)), chosen) {
            self.link = PRESETS[pressed].2;
        }
    }

    fn network(&mut self, column: &mut Column) {
        column.heading("MAKE YOUR NETWORK WORSE");
        self.presets(column);
        column.slider("Round trip", &mut self.link.round_trip_ms, 500, " ms");
        column.slider("Jitter, each way", &mut self.link.jitter_ms, 100, " ms");
        column.slider("Loss, each way", &mut self.link.loss_percent, 50, "%");
    }

    fn netcode(&mut self, column: &mut Column) {
        column.heading("NETCODE");
        for ((label, key), on) in self.switches() {
            column.switch(label, key, on);
        }
    }

    fn switches(&mut self) -> [((&'static str, KeyCode), &mut bool); 3] {
        [
            (("Prediction", KeyCode::P), &mut self.prediction),
            (("Interpolation", KeyCode::I), &mut self.interpolation),
            (("Server's ghost", KeyCode::G), &mut self.ghost),
        ]
    }

    fn measured(&self, column: &mut Column, stats: &ClientStats) {
        column.heading("MEASURED");
        let millis = |span: Duration| format!("{} ms", span.as_millis());
        let round_trip = millis(stats.link.rtt.unwrap_or_default());
        column.reading("Round trip", &round_trip, style::TEXT);
        let delay = millis(stats.scene.interpolation_delay);
        column.reading("Interp. delay", &delay, style::TEXT);
        let height = (column.height_left() / 3.0).min(150.0) - 5.0;
        for gauge in self.gauges() {
            column.take(5.0);
            let place = column.take(height);
            gauge.plot.draw(place, gauge.colour);
            let left = place.point() + vec2(7.0, 15.0);
            style::text(gauge.label, left, 12, Align::Left, style::DIM);
            let right = vec2(place.right() - 7.0, left.y);
            style::text(&gauge.value, right, 12, Align::Right, gauge.colour);
        }
    }

    fn gauges(&self) -> [Gauge<'_>; 3] {
        let bytes = |label, plot, colour| Gauge {
            label,
            short: label,
            value: format!("{:.0} B/s", Plot::latest(plot)),
            plot,
            colour,
        };
        let corrections = Gauge {
            label: "Corrections",
            short: "Corr.",
            value: format!("{:.2} u/s", self.corrections.latest()),
            plot: &self.corrections,
            colour: style::WARM,
        };
        [
            bytes("Down", &self.down, style::ACCENT),
            bytes("Up", &self.up, style::GOOD),
            corrections,
        ]
    }
}

/// A plot and its caption.
struct Gauge<'a> {
    label: &'static str,
    short: &'static str,
    value: String,
    plot: &'a Plot,
    colour: Color,
}

fn draw_title(corner: Vec2, size: u16, status: &Status) {
    let baseline = corner + vec2(0.0, f32::from(size));
    let width = style::text("tick", baseline, size, Align::Left, style::TEXT);
    let rest = baseline + vec2(width, 0.0);
    style::text("wire", rest, size, Align::Left, style::ACCENT);
    status.draw_line(baseline + vec2(1.0, 19.0));
}
