//! Draws the arena and what is in it.

use macroquad::prelude::*;
use tickwire::predict::Scene;

use super::layout::inset;
use super::screen;
use super::style::{self, Align};
use crate::game::{Arena, Bolt, Ship, Thing, map, ship_in};

/// Ships are hard to make out at fewer points to a unit.
const LEAST_SCALE: f32 = 17.0;

/// Where the arena is on screen.
pub(super) struct Field {
    corner: Vec2,
    /// Points to a unit.
    pub(super) scale: f32,
    view: Rect,
}

impl Field {
    /// The whole arena if `view` has room for it, and otherwise the part around `focus`.
    pub(super) fn new(view: Rect, focus: Vec2) -> Self {
        let scale = (view.size() / map::SIZE).min_element().max(LEAST_SCALE);
        let hidden = (map::SIZE - view.size() / scale).max(Vec2::ZERO);
        // It goes a little past the edge, so that a ship there keeps its name in sight.
        let travel = hidden / 2.0 + hidden.min(Vec2::splat(2.0));
        let centre = map::SIZE / 2.0 + (focus - map::SIZE / 2.0).clamp(-travel, travel);
        let corner = screen::snap(view.center() - centre * scale);
        Self {
            corner,
            scale,
            view,
        }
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
                    } else {
                        self.draw_bearing(ship);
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
        let area = self.area();
        style::halo(area, 1.2 * self.scale, style::NEON.with_alpha(0.16));
        let Rect { x, y, w, h } = inset(area, -1.5);
        draw_rectangle_lines(x, y, w, h, 3.0, style::NEON.with_alpha(0.7));
        style::fill(area, style::FLOOR);
        style::glow(area.center(), area.h / 2.0, style::NEON.with_alpha(0.13));
        for step in (2..map::SIZE.max_element() as u32).step_by(2) {
            let at = screen::snap(self.to_screen(Vec2::splat(step as f32)));
            if at.x < area.right() - 1.0 {
                style::fill(Rect::new(at.x, area.y, 1.0, area.h), style::GRID);
            }
            if at.y < area.bottom() - 1.0 {
                style::fill(Rect::new(area.x, at.y, area.w, 1.0), style::GRID);
            }
        }
        for wall in &map::WALLS {
            let (from, to) = (self.to_screen(wall.from), self.to_screen(wall.to));
            let radius = wall.radius * self.scale;
            let spine = Rect::new(from.x, from.y, to.x - from.x, to.y - from.y);
            let reach = 0.9 * self.scale;
            let strength = 0.22 * (radius + reach) / reach;
            style::halo(spine, radius + reach, style::NEON.with_alpha(strength));
            style::capsule(from, to, radius, style::NEON);
            style::capsule(from, to, radius - 1.5, style::WALL);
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
        let wake = Vec2::from(ship.velocity) * self.scale * -0.3;
        let side = wake.normalize_or_zero().perp() * 0.32 * self.scale;
        let (bright, clear) = (colour.with_alpha(0.45), colour.with_alpha(0.0));
        let trail = [
            [(at + side, bright), (at - side, bright)],
            [(at + wake, clear); 2],
        ];
        style::strip(trail.into_iter());
        style::glow(at, 1.9 * self.scale, colour.with_alpha(0.3));
        let [nose, left, tail, right] = self.hull(ship);
        let shaded = Color::from_vec(colour.to_vec() * vec4(0.72, 0.72, 0.72, 1.0));
        draw_triangle(nose, left, tail, shaded);
        draw_triangle(nose, tail, right, colour);
        style::line(nose, tail, 1.0, WHITE.with_alpha(0.7));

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
        let (at, colour) = (self.to_screen(ship.position), style::TEXT.with_alpha(0.5));
        style::ring(at, 1.05 * self.scale, ship.beam_charge(), 1.5, colour);
    }

    /// An arrow at the edge of the view, toward a ship that is beyond it.
    fn draw_bearing(&self, ship: &Ship) {
        let (at, view) = (self.to_screen(ship.position), self.view);
        let edge = at.clamp(view.point(), view.point() + view.size());
        if edge.distance(at) > self.scale {
            let ahead = (at - edge).normalize() * 5.0;
            let (left, right) = (edge - ahead + ahead.perp(), edge - ahead - ahead.perp());
            draw_triangle(edge + ahead, left, right, style::of_slot(ship.slot));
        }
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
        let (side, tip) = (
            back.perp() * 0.13,
            (at + 1.6 * back, colour.with_alpha(0.1)),
        );
        style::strip([[(at + side, colour), (at - side, colour)], [tip; 2]].into_iter());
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
