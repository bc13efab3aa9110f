//! Labels, buttons, sliders and switches, laid out from top to bottom.

use macroquad::prelude::*;

use super::layout::across;
use super::pointers::{self, Pointers};
use super::style::{self, Align};

pub(super) struct Column<'a> {
    /// What is still free.
    free: Rect,
    pointers: &'a Pointers,
    keys_are_free: bool,
}

impl<'a> Column<'a> {
    pub(super) fn new(area: Rect, pointers: &'a Pointers, keys_are_free: bool) -> Self {
        Self {
            free: area,
            pointers,
            keys_are_free,
        }
    }

    pub(super) fn take(&mut self, height: f32) -> Rect {
        let row = Rect {
            h: height,
            ..self.free
        };
        self.free.y += height;
        self.free.h -= height;
        row
    }

    /// A row for a control, which is taller for a finger.
    fn take_target(&mut self, height: f32) -> Rect {
        self.take(height + 8.0 * f32::from(self.pointers.uses_touch))
    }

    pub(super) fn height_left(&self) -> f32 {
        self.free.h
    }

    pub(super) fn heading(&mut self, text: &str) {
        let row = self.take(32.0);
        let width = style::text(text, vec2(row.x, row.y + 22.0), 11, Align::Left, style::DIM);
        let rule = Rect::new(row.x + width + 8.0, row.y + 18.0, row.w - width - 8.0, 1.0);
        style::fill(rule, style::SURFACE);
    }

    pub(super) fn reading(&mut self, label: &str, value: &str, colour: Color) {
        let row = self.take(20.0);
        Self::write(row, label, value, colour);
    }

    /// A whole number from 0 to `max`.
    pub(super) fn slider(&mut self, label: &str, value: &mut u16, max: u16, unit: &str) {
        let row = self.take_target(38.0);
        let (left, length) = (vec2(row.x + 7.0, row.y + 27.0), row.w - 14.0);
        if let Some(pointer) = self.pointers.holding(row).next() {
            let share = ((pointer.at.x - left.x) / length).clamp(0.0, 1.0);
            *value = (share * f32::from(max)).round() as u16;
        }
        Self::write(row, label, &format!("{value}{unit}"), style::ACCENT);
        let knob = left + vec2(length * f32::from(*value) / f32::from(max), 0.0);
        let start = vec2(row.x + 2.0, left.y);
        style::capsule(start, start + vec2(row.w - 4.0, 0.0), 2.0, style::EDGE);
        style::capsule(start, knob, 2.0, style::ACCENT);
        style::glow(knob, 15.0, style::ACCENT.with_alpha(0.5));
        style::disc(knob, 6.5, style::TEXT);
    }

    pub(super) fn switch(&mut self, label: &str, key: KeyCode, on: &mut bool) {
        let row = self.take_target(25.0);
        *on ^= self.is_pressed(row, key);
        let mut baseline = vec2(row.x, row.center().y + 4.5);
        if !self.pointers.uses_touch {
            baseline.x += style::keycap(&name(key), baseline) + 8.0;
        }
        style::text(label, baseline, 13, Align::Left, style::TEXT);
        let right = vec2(row.right() - 9.0, row.center().y);
        let left = right - vec2(16.0, 0.0);
        let (knob, colour) = match on {
            true => (right, style::ACCENT),
            false => (left, style::EDGE),
        };
        style::capsule(left, right, 9.0, colour);
        style::disc(knob, 6.5, style::TEXT);
    }

    /// A row of buttons, of which `chosen` is lit. Returns the one that was pressed.
    pub(super) fn choice<const N: usize>(
        &mut self,
        buttons: [(&str, KeyCode); N],
        chosen: Option<usize>,
    ) -> Option<usize> {
        let places: [Rect; N] = across(self.take_target(26.0), 4.0);
        self.take(7.0);
        let mut pressed = None;
        for (index, (place, (label, key))) in places.into_iter().zip(buttons).enumerate() {
            if self.button(place, label, key, chosen == Some(index)) {
                pressed = Some(index);
            }
        }
        pressed
    }

    /// Draws a button anywhere, and says whether it was pressed.
    pub(super) fn button(&self, place: Rect, label: &str, key: KeyCode, is_lit: bool) -> bool {
        let uses_touch = self.pointers.uses_touch;
        let (fill, ink) = match is_lit {
            true => (style::ACCENT, style::BACKGROUND),
            false if !uses_touch && place.contains(pointers::mouse()) => (style::EDGE, style::TEXT),
            false => (style::SURFACE, style::TEXT),
        };
        style::rounded(place, 6.0, fill);
        let (label, size) = match uses_touch {
            true => (label.to_owned(), 13),
            false => (format!("{} {label}", name(key)), 11),
        };
        let baseline = place.center() + vec2(0.0, 4.0);
        style::text(&label, baseline, size, Align::Centre, ink);
        self.is_pressed(place, key)
    }

    pub(super) fn is_key_pressed(&self, key: KeyCode) -> bool {
        self.keys_are_free && is_key_pressed(key)
    }

    fn is_pressed(&self, area: Rect, key: KeyCode) -> bool {
        self.pointers.taps(area) || self.is_key_pressed(key)
    }

    fn write(row: Rect, label: &str, value: &str, colour: Color) {
        let (left, right) = (vec2(row.x, row.y + 14.0), vec2(row.right(), row.y + 14.0));
        style::text(label, left, 13, Align::Left, style::TEXT);
        style::text(value, right, 13, Align::Right, colour);
    }
}

fn name(key: KeyCode) -> String {
    format!("{key:?}").replace("Key", "")
}
