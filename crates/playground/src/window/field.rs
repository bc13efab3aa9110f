//! Draws the arena and what is in it.

use macroquad::prelude::*;
use tickwire::predict::Scene;

use super::style::{self, Align};
use crate::game::{Arena, BEAM_RELOAD_TICKS, Bolt, Ship, Thing, map, ship_in};

/// Where the arena is on screen.
pub(super) struct Field {
    corner: Vec2,
    /// Pixels to a unit.
    pub(super) scale: f32,
}

impl Field {
    pub(super) fn fit(area: Rect) -> Self {
        let scale = (area.size() / map::SIZE).min_element().max(1.0);
        let corner = (area.center() - map::SIZE * scale / 2.0).round();
        Self { corner, scale }
    }

    pub(super) fn area(&self) -> Rect {
        let size = map::SIZE * self.scale;
        Rect::new(self.corner.x, self.corner.y, size.x, size.y)
    }

    pub(super) fn to_screen(&self, point: impl Into<Vec2>) -> Vec2 {
        self.corner + point.into() * self.scale
    }

    pub(super) fn draw(&self, scene: Option<&Scene<Arena>>, with_ghost: bool) {
        self.draw_map();
        let Some(scene) = scene else {
            return;
        };
        // The newest state from the server, which is what the player would see without prediction.
        let ghost = ship_in(scene).and_then(|(id, _)| scene.latest(id)?.as_ship());
        if let Some(ghost) = ghost.filter(|ghost| with_ghost && ghost.is_alive()) {
            self.draw_ghost(ghost);
        }
        let mut things: Vec<_> = scene.entities().collect();
        things.sort_by_key(|drawn| (drawn.state.as_ship().is_some(), drawn.controlled));
        for drawn in things {
            match &drawn.state {
                Thing::Ship(ship) if ship.is_alive() => {
                    let score = scene.global().0.get(&ship.slot);
                    self.draw_ship(ship, score.map_or("", |score| &score.pilot.name));
                    if drawn.controlled {
                        self.draw_reload(ship);
                    }
                }
                // When news of its end is late, a bolt is extrapolated into the wall.
                Thing::Bolt(bolt) if map::clearance(bolt.position.into()) > 0.0 => {
                    self.draw_bolt(bolt);
                }
                Thing::Repair { position } => self.draw_repair(self.to_screen(*position)),
                _ => {}
            }
        }
    }

    fn draw_map(&self) {
        let Rect { x, y, w, h } = self.area();
        draw_rectangle(x, y, w, h, style::FLOOR);
        for step in (2..map::SIZE.max_element() as u32).step_by(2) {
            let at = self.to_screen(Vec2::splat(step as f32)).round();
            if at.x < x + w - 1.0 {
                draw_rectangle(at.x, y, 1.0, h, style::GRID);
            }
            if at.y < y + h - 1.0 {
                draw_rectangle(x, at.y, w, 1.0, style::GRID);
            }
        }
        draw_rectangle_lines(x, y, w, h, 4.0, style::EDGE);
        for wall in &map::WALLS {
            let (from, to) = (self.to_screen(wall.from), self.to_screen(wall.to));
            let radius = wall.radius * self.scale;
            style::capsule(from, to, radius, style::EDGE);
            style::capsule(from, to, radius - 2.0, style::SURFACE);
        }
        for pad in map::REPAIR_PADS.map(|pad| self.to_screen(pad)) {
            let colour = style::GOOD.with_alpha(0.25);
            draw_poly_lines(pad.x, pad.y, 6, 0.75 * self.scale, 0.0, 1.5, colour);
        }
    }

    /// The nose, a wing tip, the tail and the other wing tip.
    fn hull(&self, ship: &Ship) -> [Vec2; 4] {
        [[1.25, 0.0], [-0.85, 0.9], [-0.4, 0.0], [-0.85, -0.9]].map(|corner| {
            let offset = ship.facing().rotate(corner.into()) * Ship::RADIUS;
            self.to_screen(Vec2::from(ship.position) + offset)
        })
    }

    fn draw_ship(&self, ship: &Ship, name: &str) {
        let (at, colour) = (self.to_screen(ship.position), style::of_slot(ship.slot));
        let wake = Vec2::from(ship.velocity) * self.scale * -0.02;
        for puff in 1..10 {
            let fade = 1.0 - puff as f32 / 10.0;
            let colour = colour.with_alpha(0.25 * fade);
            style::glow(at + wake * puff as f32, 0.55 * self.scale * fade, colour);
        }
        style::glow(at, 1.7 * self.scale, colour.with_alpha(0.25));
        let [nose, left, tail, right] = self.hull(ship);
        let shaded = Color::from_vec(colour.to_vec() * vec4(0.72, 0.72, 0.72, 1.0));
        draw_triangle(nose, left, tail, shaded);
        draw_triangle(nose, tail, right, colour);

        let above = at.y - 1.35 * self.scale;
        let fits = above - 16.0 > self.corner.y;
        let top = if fits {
            above
        } else {
            at.y + self.scale + 20.0
        };
        let bar = Rect::new(at.x - 16.0, top, 32.0, 3.0);
        let health = f32::from(ship.health) / f32::from(Ship::FULL_HEALTH);
        draw_rectangle(bar.x, bar.y, bar.w, bar.h, style::EDGE);
        draw_rectangle(bar.x, bar.y, bar.w * health, bar.h, colour);
        style::text(name, vec2(at.x, bar.y - 5.0), 12, Align::Centre, colour);
    }

    /// A ring that closes as the beam gets ready.
    fn draw_reload(&self, ship: &Ship) {
        let ready = 1.0 - f32::from(ship.beam_reload) / f32::from(BEAM_RELOAD_TICKS);
        let (at, colour) = (self.to_screen(ship.position), style::TEXT.with_alpha(0.5));
        draw_arc(
            at.x,
            at.y,
            60,
            self.scale,
            -90.0,
            1.5,
            360.0 * ready,
            colour,
        );
    }

    fn draw_ghost(&self, ship: &Ship) {
        let (hull, colour) = (self.hull(ship), style::TEXT.with_alpha(0.6));
        for (corner, from) in hull.iter().enumerate() {
            style::line(*from, hull[(corner + 1) % hull.len()], 1.5, colour);
        }
        let below = self.to_screen(ship.position) + vec2(0.0, self.scale + 14.0);
        if self.area().contains(below) {
            style::text("server", below, 12, Align::Centre, colour);
        }
    }

    fn draw_bolt(&self, bolt: &Bolt) {
        let (at, colour) = (self.to_screen(bolt.position), style::of_slot(bolt.slot));
        let back = Vec2::from(bolt.velocity).normalize_or_zero() * -self.scale;
        style::glow(at, 0.6 * self.scale, colour.with_alpha(0.5));
        let side = back.perp() * 0.11;
        draw_triangle(at + side, at - side, at + back, colour);
        style::disc(at, 0.11 * self.scale, style::TEXT);
    }

    fn draw_repair(&self, at: Vec2) {
        let pulse = 1.1 + 0.15 * (get_time() * 4.0).sin() as f32;
        style::glow(at, pulse * self.scale, style::GOOD.with_alpha(0.35));
        for arm in [Vec2::X, Vec2::Y].map(|arm| arm * 0.36 * self.scale) {
            style::line(at - arm, at + arm, 0.22 * self.scale, style::GOOD);
        }
    }
}
