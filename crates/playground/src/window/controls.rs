//! From keys, mouse and fingers to the game's input.

use macroquad::prelude::*;
use tickwire::prelude::Press;

use super::pointers::{self, Pointers};
use super::thumbs::Thumbs;
use crate::game::Controls;

/// Aims with the mouse, the arrow keys or a thumb, whichever moved last.
#[derive(Default)]
pub(super) struct Helm {
    aim: f32,
    mouse: Vec2,
    follows_mouse: bool,
}

impl Helm {
    /// The input of a player who is busy with something else.
    pub(super) fn idle(&self) -> Controls {
        Controls {
            aim: self.aim,
            ..Controls::default()
        }
    }

    /// `ship` is where the own ship is on the screen.
    pub(super) fn read(
        &mut self,
        stage: Rect,
        ship: Vec2,
        pointers: &Pointers,
        thumbs: &Thumbs,
    ) -> Controls {
        let mouse = pointers::mouse();
        let on_stage = stage.contains(mouse);
        self.follows_mouse |= on_stage && mouse != self.mouse;
        self.mouse = mouse;

        let arrows = direction([KeyCode::Left, KeyCode::Right, KeyCode::Up, KeyCode::Down]);
        let pushed = arrows + thumbs.aim.tilt;
        self.follows_mouse &= pushed == Vec2::ZERO;
        let toward = match self.follows_mouse {
            true => mouse - ship,
            false => pushed,
        };
        if toward != Vec2::ZERO {
            self.aim = toward.y.atan2(toward.x);
        }
        let thrust = direction([KeyCode::A, KeyCode::D, KeyCode::W, KeyCode::S]) + thumbs.fly.tilt;
        Controls {
            thrust: thrust.clamp(Vec2::NEG_ONE, Vec2::ONE).into(),
            aim: self.aim,
            bolts: is_key_down(KeyCode::Space)
                || pointers.holding(stage).any(|it| it.finger.is_none())
                || thumbs.aim.tilt != Vec2::ZERO,
            beam: Press::from(
                is_key_pressed(KeyCode::E)
                    || (on_stage && is_mouse_button_pressed(MouseButton::Right))
                    || thumbs.fires_beam,
            ),
        }
    }
}

fn direction(keys: [KeyCode; 4]) -> Vec2 {
    let [left, right, up, down] = keys.map(|key| f32::from(is_key_down(key)));
    vec2(right - left, down - up)
}
