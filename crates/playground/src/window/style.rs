//! Colours, text and simple shapes.

use std::f32::consts::{FRAC_PI_2, TAU};

use macroquad::prelude::*;

use super::layout::{around, inset};
use super::screen;
use crate::game::{SLOTS, Slot};

pub(super) const BACKGROUND: Color = Color::from_hex(0x0a0d14);
pub(super) const FLOOR: Color = Color::from_hex(0x10151f);
pub(super) const NEON: Color = Color::from_hex(0x4a6fd0);
pub(super) const GRID: Color = Color { a: 0.11, ..NEON };
pub(super) const WALL: Color = Color::from_hex(0x141c33);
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
    let width = width(text, size);
    let left = match align {
        Align::Left => at.x,
        Align::Centre => at.x - width / 2.0,
        Align::Right => at.x - width,
    };
    let ((font_size, font_scale), at) = (font(size), screen::snap(vec2(left, at.y)));
    let params = TextParams {
        font_size,
        font_scale,
        color: colour,
        ..TextParams::default()
    };
    draw_text_ex(text, at.x, at.y, params);
    width
}

pub(super) fn width(text: &str, size: u16) -> f32 {
    let (size, scale) = font(size);
    measure_text(text, None, size, scale).width
}

pub(super) fn wrap(text: &str, size: u16, width: f32) -> Vec<String> {
    let (size, scale) = font(size);
    // Unlike the rest of macroquad, this takes a width in pixels.
    let wrapped = wrap_text(text, None, size, scale, width * screen_dpi_scale());
    wrapped.lines().map(|line| line.trim().into()).collect()
}

/// The size and the scale at which a glyph has one texel for each pixel.
fn font(size: u16) -> (u16, f32) {
    let zoom = screen::zoom();
    ((f32::from(size) * zoom).round() as u16, 1.0 / zoom)
}

/// Draws a message of any length on a card that is centred on `at`.
pub(super) fn banner(message: &str, at: Vec2, most_width: f32, colour: Color) {
    let lines = wrap(message, 13, most_width - 28.0);
    let widest = lines.iter().map(|line| width(line, 13)).fold(0.0, f32::max);
    let area = around(at, vec2(widest + 28.0, 19.0 * lines.len() as f32 + 16.0));
    card(area);
    for (row, line) in lines.iter().enumerate() {
        let baseline = vec2(at.x, area.y + 22.0 + 19.0 * row as f32);
        text(line, baseline, 13, Align::Centre, colour);
    }
}

/// Draws the name of a key from the baseline at `at`, and returns its width.
pub(super) fn keycap(name: &str, at: Vec2) -> f32 {
    let cap = Rect::new(at.x, at.y - 13.0, width(name, 11) + 11.0, 17.0);
    rounded(cap.offset(vec2(0.0, 1.5)), 4.0, EDGE);
    rounded(cap, 4.0, SURFACE);
    let baseline = vec2(cap.center().x, at.y - 0.5);
    text(name, baseline, 11, Align::Centre, TEXT);
    cap.w
}

pub(super) fn card(area: Rect) {
    rounded(area, 10.0, EDGE);
    rounded(inset(area, 1.0), 9.0, FLOOR);
}

pub(super) fn fill(area: Rect, colour: Color) {
    draw_rectangle(area.x, area.y, area.w, area.h, colour);
}

pub(super) fn rounded(area: Rect, radius: f32, colour: Color) {
    fan(
        area.center(),
        colour,
        outline(inset(area, radius), radius),
        colour,
    );
}

/// Light that fades outward from the edge of `area`, over `reach`.
pub(super) fn halo(area: Rect, reach: f32, colour: Color) {
    let pairs = outline(area, 0.0).zip(outline(area, reach));
    let pairs: Vec<_> = pairs.map(|(inner, outer)| [inner, outer]).collect();
    let closed = pairs.iter().chain(pairs.first());
    strip(closed.map(|&[inner, outer]| [(inner, colour), (outer, colour.with_alpha(0.0))]));
}

/// `share` of a circle, clockwise from the top.
pub(super) fn ring(at: Vec2, radius: f32, share: f32, width: f32, colour: Color) {
    strip((0..=48_u8).map(|step| {
        let outward = Vec2::from_angle(TAU * share * f32::from(step) / 48.0 - FRAC_PI_2);
        [radius - width / 2.0, radius + width / 2.0].map(|it| (at + outward * it, colour))
    }));
}

/// A band between pairs of points, whose colours blend.
pub(super) fn strip(pairs: impl Iterator<Item = [(Vec2, Color); 2]>) {
    let vertices: Vec<_> = pairs.flatten().map(vertex).collect();
    let triangles = 2..vertices.len() as u16;
    draw_mesh(&Mesh {
        indices: triangles.flat_map(|at| [at - 2, at - 1, at]).collect(),
        vertices,
        texture: None,
    });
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
    let rim = outline(around(at, Vec2::ZERO), radius);
    fan(at, colour, rim, colour.with_alpha(0.0));
}

/// The points at `distance` around `area`, clockwise.
fn outline(area: Rect, distance: f32) -> impl Iterator<Item = Vec2> {
    let corners = [Vec2::ONE, Vec2::Y, Vec2::ZERO, Vec2::X];
    (0_u8..).zip(corners).flat_map(move |(quarter, corner)| {
        (0..=6_u8).map(move |step| {
            let angle = (f32::from(quarter) + f32::from(step) / 6.0) * FRAC_PI_2;
            area.point() + corner * area.size() + Vec2::from_angle(angle) * distance
        })
    })
}

fn fan(centre: Vec2, inner: Color, rim: impl Iterator<Item = Vec2>, outer: Color) {
    let rim = rim.map(|at| (at, outer));
    let vertices: Vec<_> = rim.chain([(centre, inner)]).map(vertex).collect();
    let sides = vertices.len() as u16 - 1;
    let slices = (0..sides).flat_map(|side| [sides, side, (side + 1) % sides]);
    draw_mesh(&Mesh {
        vertices,
        indices: slices.collect(),
        texture: None,
    });
}

fn vertex((at, colour): (Vec2, Color)) -> Vertex {
    Vertex::new(at.x, at.y, 0.0, 0.0, 0.0, colour)
}
