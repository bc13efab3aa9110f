//! The side panel: the network's dials, the netcode's switches, and what comes of them.

use std::time::Duration;

use macroquad::prelude::*;
use tickwire::client::ClientStats;
use tickwire::prelude::*;

use super::plot::Plot;
use super::style;
use super::widgets::Column;
use crate::game::Arena;

const PRESETS: [(&str, KeyCode, Link); 4] = [
    ("1 lan", KeyCode::Key1, Link::new(0, 0, 0)),
    ("2 wifi", KeyCode::Key2, Link::new(30, 5, 1)),
    ("3 phone", KeyCode::Key3, Link::new(120, 20, 4)),
    ("4 awful", KeyCode::Key4, Link::new(250, 50, 14)),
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
    grab: Option<Vec2>,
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
            grab: None,
            down: Plot::default(),
            up: Plot::default(),
            corrections: Plot::default(),
        }
    }
}

impl Panel {
    pub(super) fn shows_ghost(&self) -> bool {
        self.ghost
    }

    /// Draws the panel, and gives `client` what it is set to.
    pub(super) fn run(
        &mut self,
        area: Rect,
        client: &mut Client<Arena>,
        caption: &str,
        keys_are_free: bool,
    ) {
        if is_mouse_button_pressed(MouseButton::Left) {
            self.grab = Some(mouse_position().into());
        } else if !is_mouse_button_down(MouseButton::Left) {
            self.grab = None;
        }
        draw_rectangle(area.x, area.y, area.w, area.h, style::FLOOR);
        let inside = Rect::new(area.x + 20.0, area.y + 14.0, area.w - 40.0, area.h - 30.0);
        let mut column = Column::new(inside, self.grab, keys_are_free);
        column.text("tickwire", 24, style::TEXT);
        column.text(caption, 12, style::DIM);
        self.network(&mut column, client);
        self.netcode(&mut column, client);
        self.measured(&mut column, &client.stats());
    }

    fn network(&mut self, column: &mut Column, client: &mut Client<Arena>) {
        column.heading("YOUR NETWORK");
        let chosen = PRESETS.iter().position(|preset| preset.2 == self.link);
        if let Some(pressed) = column.choice(&PRESETS.map(|(name, key, _)| (name, key)), chosen) {
            self.link = PRESETS[pressed].2;
        }
        column.slider("Round trip", &mut self.link.round_trip_ms, 500, " ms");
        column.slider("Jitter, each way", &mut self.link.jitter_ms, 100, " ms");
        column.slider("Loss, each way", &mut self.link.loss_percent, 50, "%");
        if let Err(error) = client.set_conditions(self.link.conditions()) {
            column.text(&error.to_string(), 11, style::BAD);
        }
    }

    fn netcode(&mut self, column: &mut Column, client: &mut Client<Arena>) {
        column.heading("NETCODE");
        column.switch("Prediction", KeyCode::P, &mut self.prediction);
        column.switch("Interpolation", KeyCode::I, &mut self.interpolation);
        column.switch("Server's ghost", KeyCode::G, &mut self.ghost);
        client.configure_scene(|scene| {
            scene.prediction = self.prediction;
            scene.interpolation = self.interpolation;
        });
    }

    fn measured(&mut self, column: &mut Column, stats: &ClientStats) {
        let (link, scene, now) = (&stats.link, &stats.scene, get_time());
        self.down.record(now, link.received.bytes as f64);
        self.up.record(now, link.sent.bytes as f64);
        self.corrections.record(now, scene.correction_sum);

        column.heading("MEASURED");
        let millis = |span: Duration| format!("{} ms", span.as_millis());
        let round_trip = millis(link.rtt.unwrap_or_default());
        column.reading("Round trip", &round_trip, style::DIM);
        column.reading(
            "Interpolation delay",
            &millis(scene.interpolation_delay),
            style::DIM,
        );
        let height = (column.height_left() / 3.0 - 24.0).max(20.0);
        let bytes = |plot: &Plot| format!("{:.0} B/s", plot.latest());
        let distance = format!("{:.2} units/s", self.corrections.latest());
        for (label, value, plot, least_top, colour) in [
            ("Down", bytes(&self.down), &self.down, 1000.0, style::ACCENT),
            ("Up", bytes(&self.up), &self.up, 1000.0, style::GOOD),
            ("Corrections", distance, &self.corrections, 0.5, style::WARM),
        ] {
            column.take(4.0);
            column.reading(label, &value, colour);
            plot.draw(column.take(height), least_top, colour);
        }
    }
}
