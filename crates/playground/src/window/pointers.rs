//! Fingers and the left mouse button, as one kind of thing.

use macroquad::prelude::*;

use super::screen;

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    /// `None` for the mouse.
    pub(super) finger: Option<u64>,
    /// Where it went down.
    pub(super) from: Vec2,
    pub(super) at: Vec2,
    is_new: bool,
    is_lifted: bool,
}

pub(super) struct Pointers {
    held: Vec<Pointer>,
    /// Whether the player last used a finger, and not a key.
    pub(super) uses_touch: bool,
}

impl Pointers {
    pub(super) fn new(uses_touch: bool) -> Self {
        simulate_mouse_with_touch(false);
        let held = Vec::new();
        Self { held, uses_touch }
    }

    /// Call it once a frame. A tap that is shorter than a frame is held for that frame.
    pub(super) fn read(&mut self) {
        let pixels = screen::zoom() * screen_dpi_scale();
        let touches = touches();
        self.uses_touch =
            !touches.is_empty() || (self.uses_touch && get_last_key_pressed().is_none());
        let fingers = touches.iter().map(|touch| {
            let is_lifted = matches!(touch.phase, TouchPhase::Ended | TouchPhase::Cancelled);
            (Some(touch.id), touch.position / pixels, is_lifted)
        });
        let is_down = is_mouse_button_down(MouseButton::Left);
        let mouse = (is_down || is_mouse_button_pressed(MouseButton::Left))
            .then(|| (None, mouse(), !is_down));
        let held = fingers.chain(mouse).map(|(finger, at, is_lifted)| {
            let before = (self.held.iter()).find(|it| it.finger == finger && !it.is_lifted);
            Pointer {
                finger,
                from: before.map_or(at, |before| before.from),
                at,
                is_new: before.is_none(),
                is_lifted,
            }
        });
        self.held = held.collect();
    }

    /// Those that went down in `area`, wherever they are now.
    pub(super) fn holding(&self, area: Rect) -> impl Iterator<Item = &Pointer> {
        self.held.iter().filter(move |it| area.contains(it.from))
    }

    /// Whether one went down in `area` in this frame.
    pub(super) fn taps(&self, area: Rect) -> bool {
        self.holding(area).any(|pointer| pointer.is_new)
    }
}

pub(super) fn mouse() -> Vec2 {
    Vec2::from(mouse_position()) / screen::zoom()
}
