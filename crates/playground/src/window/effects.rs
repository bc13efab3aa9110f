//! Beams, sparks and rings, which live on this client only.

use macroquad::prelude::*;
use macroquad::rand::gen_range;
use tickwire::predict::Scene;

use super::field::Field;
use super::style;
use crate::game::{Arena, Happening};

const LIFETIME: f32 = 0.5;
const MAX_EFFECTS: usize = 1024;

#[derive(Default)]
pub(super) struct Effects(Vec<Effect>);

struct Effect {
    shape: Shape,
    at: Vec2,
    colour: Color,
    age: f32,
}

enum Shape {
    Beam { to: Vec2 },
    Spark { flight: Vec2 },
    Ring { radius: f32 },
}

impl Effects {
    pub(super) fn start(&mut self, happening: &Happening, scene: &Scene<Arena>) {
        // Events name the ship, so that the effect lands wherever this client is drawing it.
        let place = |ship| scene.entity(ship).map(|thing| thing.position());
        match *happening {
            Happening::Beam { from, to, slot } => {
                let (to, colour) = (Vec2::from(to), style::of_slot(slot));
                self.add(Shape::Beam { to }, Some(from.into()), colour);
                self.sparks(8, 1.2, Some(to), colour);
            }
            Happening::Hit { ship, by } => self.sparks(12, 1.8, place(ship), style::of_slot(by)),
            Happening::Destroyed { ship, victim, .. } => {
                let colour = style::of_slot(victim);
                self.sparks(48, 3.5, place(ship), colour);
                self.add(Shape::Ring { radius: 2.6 }, place(ship), colour);
            }
            Happening::Repaired { ship } => {
                self.add(Shape::Ring { radius: 1.6 }, place(ship), style::GOOD);
            }
        }
    }

    pub(super) fn draw(&mut self, field: &Field) {
        for effect in &mut self.0 {
            let left = 1.0 - effect.age / LIFETIME;
            let spread = (1.0 - left.powi(3)) * field.scale;
            let (at, colour) = (field.to_screen(effect.at), effect.colour);
            match effect.shape {
                Shape::Beam { to } => {
                    let to = field.to_screen(to);
                    style::line(at, to, 14.0 * left, colour.with_alpha(0.18 * left));
                    style::line(at, to, 6.0 * left, colour.with_alpha(0.7 * left));
                    style::line(at, to, 2.0 * left, style::TEXT.with_alpha(left));
                }
                Shape::Spark { flight } => {
                    let (head, tail) = (flight * spread, flight * spread * (1.0 - 0.4 * left));
                    style::line(at + tail, at + head, 2.0, colour.with_alpha(left));
                }
                Shape::Ring { radius } => {
                    let (radius, colour) = (radius * spread, colour.with_alpha(0.7 * left));
                    style::glow(at, radius, colour);
                    draw_poly_lines(at.x, at.y, 48, radius, 0.0, 2.0, colour);
                }
            }
            effect.age += get_frame_time();
        }
        self.0.retain(|effect| effect.age < LIFETIME);
    }

    fn sparks(&mut self, count: usize, reach: f32, at: Option<Vec2>, colour: Color) {
        for _ in 0..count {
            let direction = Vec2::from_angle(gen_range(0.0, std::f32::consts::TAU));
            let flight = direction * reach * gen_range(0.3, 1.0);
            self.add(Shape::Spark { flight }, at, colour);
        }
    }

    fn add(&mut self, shape: Shape, at: Option<Vec2>, colour: Color) {
        if let Some(at) = at.filter(|_| self.0.len() < MAX_EFFECTS) {
            let age = 0.0;
            self.0.push(Effect {
                shape,
                at,
                colour,
                age,
            });
        }
    }
}
