//! Colours and text.

use macroquad::prelude::*;

use crate::game::{SLOTS, Slot};

pub(super) const BACKGROUND: Color = Color::from_hex(0x0a0d14);
pub(super) const FLOOR: Color = Color::from_hex(0x10151f);
pub(super) const GRID: Color = Color::from_hex(0x171e2c);
pub(super) const SURFACE: Color = Color::from_hex(0x1c2536);
pub(super) const EDGE: Color = Color::from_hex(0x364766);
pub(super) const TEXT: Color = Color::from_hex(0xe4eaf5);
pub(super) const DIM: Color = Color::from_hex(0x8896b0);
pub(super) const ACCENT: Color = Color::from_hex(0x4cc9f0);
pub(super) const WARM: Color = Color::from_hex(0xffb454);
pub(super) const GOOD: Color = Color::from_hex(0x5ce6a1);
pub(super) const BAD: Color = Color::from_hex(0xff6b81);

pub(super) fn of_slot(slot: Slot) -> Color {
    const COLOURS: [u32; SLOTS as usize] = [
        0x4cc9f0, 0xff6b81, 0xffb454, 0xb794f6, 0xc3e85a, 0xff8fd8, 0x6c8cff, 0xf2e9c9,
    ];
    Color::from_hex(COLOURS[usize::from(slot.0 % SLOTS)])
}

#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    Centre,
    Right,
}

/// Keeps the built-in font if this one does not load.
pub(super) fn load_font() {
    if let Ok(font) = load_ttf_font_from_bytes(epaint_default_fonts::HACK_REGULAR) {
        set_default_font(font);
    }
}

/// Draws a line of text whose baseline passes through `at`, and returns its width.
pub(super) fn text(text: &str, at: Vec2, size: u16, align: Align, colour: Color) -> f32 {
    let width = measure_text(text, None, size, 1.0).width;
    let left = match align {
        Align::Left => at.x,
        Align::Centre => at.x - width / 2.0,
        Align::Right => at.x - width,
    };
    draw_text(text, left.round(), at.y.round(), size.into(), colour);
    width
}

/// Draws a message of any length across the middle of `area`.
pub(super) fn banner(message: &str, area: Rect) {
    let wrapped = wrap_text(message, None, 16, 1.0, area.w * 0.8);
    let height = 24.0 * wrapped.lines().count() as f32 + 28.0;
    let top = area.center().y - height / 2.0;
    draw_rectangle(area.x, top, area.w, height, BACKGROUND.with_alpha(0.9));
    for (row, line) in wrapped.lines().enumerate() {
        let at = vec2(area.center().x, top + 32.0 + 24.0 * row as f32);
        text(line, at, 16, Align::Centre, TEXT);
    }
}

pub(super) fn disc(at: Vec2, radius: f32, colour: Color) {
    draw_poly(at.x, at.y, 40, radius, 0.0, colour);
}

pub(super) fn line(from: Vec2, to: Vec2, width: f32, colour: Color) {
    draw_line(from.x, from.y, to.x, to.y, width, colour);
}

/// A line with round ends. Its parts overlap, so the colour should be opaque.
pub(super) fn capsule(from: Vec2, to: Vec2, radius: f32, colour: Color) {
    disc(from, radius, colour);
    disc(to, radius, colour);
    line(from, to, 2.0 * radius, colour);
}

/// A disc that fades from `colour` to nothing at its rim.
pub(super) fn glow(at: Vec2, radius: f32, colour: Color) {
    const SIDES: u16 = 20;
    let vertex = |at: Vec2, colour| Vertex::new(at.x, at.y, 0.0, 0.0, 0.0, colour);
    let rim = (0..SIDES).map(|side| {
        let angle = f32::from(side) * std::f32::consts::TAU / f32::from(SIDES);
        vertex(
            at + Vec2::from_angle(angle) * radius,
            colour.with_alpha(0.0),
        )
    });
    let slices = (0..SIDES).flat_map(|side| [SIDES, side, (side + 1) % SIDES]);
    draw_mesh(&Mesh {
        vertices: rim.chain([vertex(at, colour)]).collect(),
        indices: slices.collect(),
        texture: None,
    });
}
