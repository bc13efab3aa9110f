//! The surface that all else draws on. It is measured in points, which grow with the window.

use macroquad::prelude::*;

/// The window that the layout with a side panel is designed for.
pub(super) const DESK: Vec2 = vec2(1180.0, 720.0);
/// The least room that the compact layout needs, either way up.
const PHONE: Vec2 = vec2(640.0, 340.0);

/// Clears the screen for a frame, and returns its size.
pub(super) fn begin(background: Color) -> Vec2 {
    let size = window() / zoom();
    set_camera(&Camera2D {
        target: size / 2.0,
        zoom: 2.0 / size,
        ..Camera2D::default()
    });
    clear_background(background);
    size
}

/// How many of the window's units there are to a point.
pub(super) fn zoom() -> f32 {
    zoom_for(window())
}

/// The place of the nearest real pixel, where thin things are sharp.
pub(super) fn snap(at: Vec2) -> Vec2 {
    let pixels = zoom() * screen_dpi_scale();
    (at * pixels).round() / pixels
}

pub(super) fn zoom_for(window: Vec2) -> f32 {
    let desk = (window / DESK).min_element();
    let phone = (vec2(window.max_element(), window.min_element()) / PHONE).min_element();
    let zoom = if desk >= 0.75 { desk } else { phone.min(1.25) };
    // In steps, since each size of text is kept in a texture.
    ((zoom * 16.0).floor() / 16.0).max(0.25)
}

fn window() -> Vec2 {
    vec2(screen_width(), screen_height()).max(Vec2::ONE)
}
