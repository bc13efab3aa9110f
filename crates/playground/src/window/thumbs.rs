//! The controls of a touch screen: two sticks, and a button for the beam.

use macroquad::prelude::*;

use super::layout::{across, around};
use super::pointers::{Pointer, Pointers};
use super::style::{self, Align};
use crate::game::Ship;

const THROW: f32 = 46.0;
const DEAD_ZONE: f32 = 0.2;
const BUTTON: f32 = 27.0;

/// Each stick is wherever a finger lands on its half of the stage.
pub(super) struct Thumbs {
    pub(super) fly: Stick,
    pub(super) aim: Stick,
    pub(super) fires_beam: bool,
    button: Vec2,
}

pub(super) struct Stick {
    centre: Vec2,
    /// No longer than 1.
    pub(super) tilt: Vec2,
    is_held: bool,
}

impl Thumbs {
    pub(super) fn read(pointers: &Pointers, stage: Rect) -> Self {
        let (edge, y) = (THROW + 26.0, stage.bottom() - THROW - 34.0);
        let homes = [vec2(stage.x + edge, y), vec2(stage.right() - edge, y)];
        let beyond = -(THROW + BUTTON + 22.0);
        let button = match stage.w > stage.h {
            true => homes[1] + vec2(beyond, 22.0),
            false => homes[1] + vec2(22.0, beyond),
        };
        let button_area = around(button, Vec2::splat(2.6 * BUTTON));
        let [left, right] = across(stage, 0.0).map(|half| {
            let mut held = pointers.holding(half);
            held.find(|it| it.finger.is_some() && !button_area.contains(it.from))
        });
        Self {
            fly: Stick::new(left, homes[0]),
            aim: Stick::new(right, homes[1]),
            fires_beam: pointers.uses_touch && pointers.taps(button_area),
            button,
        }
    }

    pub(super) fn draw(&self, ship: &Ship) {
        let colour = style::of_slot(ship.slot);
        self.fly.draw("fly", colour);
        self.aim.draw("aim and fire", colour);
        let charge = ship.beam_charge();
        let ink = if charge < 1.0 { style::DIM } else { colour };
        style::disc(self.button, BUTTON, style::BACKGROUND.with_alpha(0.55));
        style::disc(self.button, BUTTON, ink.with_alpha(0.14));
        style::ring(self.button, BUTTON, charge, 2.0, ink);
        style::text("beam", self.button + vec2(0.0, 4.0), 12, Align::Centre, ink);
    }
}

impl Stick {
    fn new(finger: Option<&Pointer>, home: Vec2) -> Self {
        let tilt = finger.map_or(Vec2::ZERO, |it| (it.at - it.from) / THROW);
        Self {
            centre: finger.map_or(home, |it| it.from),
            tilt: match tilt.length() < DEAD_ZONE {
                true => Vec2::ZERO,
                false => tilt.clamp_length_max(1.0),
            },
            is_held: finger.is_some(),
        }
    }

    fn draw(&self, label: &str, colour: Color) {
        let ink = if self.is_held { colour } else { style::DIM };
        style::disc(self.centre, THROW, style::BACKGROUND.with_alpha(0.45));
        style::ring(self.centre, THROW, 1.0, 1.5, ink.with_alpha(0.5));
        let knob = self.centre + self.tilt * THROW;
        style::disc(knob, 21.0, ink.with_alpha(0.3));
        style::ring(knob, 21.0, 1.0, 1.5, ink.with_alpha(0.8));
        if !self.is_held {
            let below = self.centre + vec2(0.0, THROW + 18.0);
            style::text(label, below, 11, Align::Centre, ink);
        }
    }
}
