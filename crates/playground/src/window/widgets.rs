//! Labels, sliders and switches, laid out from top to bottom.

use macroquad::prelude::*;

use super::style::{self, Align};

pub(super) struct Column {
    /// What is still free.
    free: Rect,
    /// Where the left button went down, while it is held.
    grab: Option<Vec2>,
    keys_are_free: bool,
}

impl Column {
    pub(super) fn new(area: Rect, grab: Option<Vec2>, keys_are_free: bool) -> Self {
        Self {
            free: area,
            grab,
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

    pub(super) fn height_left(&self) -> f32 {
        self.free.h
    }

    pub(super) fn text(&mut self, text: &str, size: u16, colour: Color) {
        let row = self.take(f32::from(size) + 7.0);
        let baseline = vec2(row.x, row.y + f32::from(size));
        style::text(text, baseline, size, Align::Left, colour);
    }

    pub(super) fn heading(&mut self, text: &str) {
        let gap = self.take(19.0);
        draw_rectangle(gap.x, gap.y + 9.0, gap.w, 1.0, style::SURFACE);
        self.text(text, 11, style::DIM);
    }

    pub(super) fn reading(&mut self, label: &str, value: &str, colour: Color) {
        let row = self.take(20.0);
        let (left, right) = (vec2(row.x, row.y + 14.0), vec2(row.right(), row.y + 14.0));
        style::text(label, left, 13, Align::Left, style::TEXT);
        style::text(value, right, 13, Align::Right, colour);
    }

    /// A whole number from 0 to `max`.
    pub(super) fn slider(&mut self, label: &str, value: &mut u16, max: u16, unit: &str) {
        self.reading(label, &format!("{value}{unit}"), style::ACCENT);
        let row = self.take(18.0);
        let reach = Rect::new(row.x - 8.0, row.y, row.w + 16.0, row.h);
        if self.grab.is_some_and(|grab| reach.contains(grab)) {
            let share = ((mouse_position().0 - row.x) / row.w).clamp(0.0, 1.0);
            *value = (share * f32::from(max)).round() as u16;
        }
        let left = vec2(row.x, row.y + 7.0);
        let knob = left + vec2(row.w * f32::from(*value) / f32::from(max), 0.0);
        style::capsule(left, left + vec2(row.w, 0.0), 2.0, style::EDGE);
        style::capsule(left, knob, 2.0, style::ACCENT);
        style::disc(knob, 6.0, style::TEXT);
    }

    pub(super) fn switch(&mut self, label: &str, key: KeyCode, on: &mut bool) {
        let row = self.take(24.0);
        *on ^= self.is_pressed(row, key);
        let baseline = vec2(row.x, row.y + 16.0);
        style::text(&format!("{key:?}"), baseline, 13, Align::Left, style::DIM);
        style::text(
            label,
            baseline + vec2(20.0, 0.0),
            13,
            Align::Left,
            style::TEXT,
        );
        let right = vec2(row.right() - 8.0, row.center().y);
        let left = right - vec2(16.0, 0.0);
        style::capsule(
            left,
            right,
            8.0,
            if *on { style::ACCENT } else { style::EDGE },
        );
        style::disc(if *on { right } else { left }, 6.0, style::TEXT);
    }

    /// A row of buttons, of which `chosen` is lit. Returns the one that was pressed.
    pub(super) fn choice(
        &mut self,
        buttons: &[(&str, KeyCode)],
        chosen: Option<usize>,
    ) -> Option<usize> {
        let row = self.take(30.0);
        let stride = (row.w + 4.0) / buttons.len() as f32;
        let mut pressed = None;
        for (index, (label, key)) in buttons.iter().enumerate() {
            let button = Rect::new(row.x + stride * index as f32, row.y, stride - 4.0, 22.0);
            let (fill, ink) = if chosen == Some(index) {
                (style::ACCENT, style::BACKGROUND)
            } else {
                (style::SURFACE, style::TEXT)
            };
            draw_rectangle(button.x, button.y, button.w, button.h, fill);
            style::text(
                label,
                button.center() + vec2(0.0, 4.0),
                11,
                Align::Centre,
                ink,
            );
            pressed = pressed.or(self.is_pressed(button, *key).then_some(index));
        }
        pressed
    }

    fn is_pressed(&self, area: Rect, key: KeyCode) -> bool {
        let clicked = is_mouse_button_pressed(MouseButton::Left);
        (clicked && area.contains(mouse_position().into()))
            || (self.keys_are_free && is_key_pressed(key))
    }
}
