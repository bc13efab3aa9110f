//! From keys and mouse to the game's input.

use macroquad::prelude::*;
use tickwire::prelude::Press;

use super::field::Field;
use crate::game::{Controls, Ship};

/// Aims with the mouse or the arrow keys, whichever moved last.
#[derive(Default)]
pub(super) struct Stick {
    aim: f32,
    pointer: Vec2,
    follows_pointer: bool,
}

impl Stick {
    pub(super) fn read(&mut self, field: &Field, ship: Option<&Ship>, typing: bool) -> Controls {
        if typing {
            return Controls {
                aim: self.aim,
                ..Controls::default()
            };
        }
        let pointer = Vec2::from(mouse_position());
        let on_field = field.area().contains(pointer);
        self.follows_pointer |= on_field && pointer != self.pointer;
        self.pointer = pointer;

        let arrows = direction([KeyCode::Left, KeyCode::Right, KeyCode::Up, KeyCode::Down]);
        self.follows_pointer &= arrows == Vec2::ZERO;
        let toward = match ship {
            Some(ship) if self.follows_pointer => pointer - field.to_screen(ship.position),
            _ => arrows,
        };
        if toward != Vec2::ZERO {
            self.aim = toward.y.atan2(toward.x);
        }
        Controls {
            thrust: direction([KeyCode::A, KeyCode::D, KeyCode::W, KeyCode::S]).into(),
            aim: self.aim,
            bolts: is_key_down(KeyCode::Space)
                || (on_field && is_mouse_button_down(MouseButton::Left)),
            beam: Press::from(
                is_key_pressed(KeyCode::E)
                    || (on_field && is_mouse_button_pressed(MouseButton::Right)),
            ),
        }
    }
}

fn direction(keys: [KeyCode; 4]) -> Vec2 {
    let [left, right, up, down] = keys.map(|key| f32::from(is_key_down(key)));
    vec2(right - left, down - up)
}
