//! Where things go on a screen of a given size.

use macroquad::prelude::*;

use super::screen::DESK;
use crate::game::map;

pub(super) const MARGIN: f32 = 16.0;
const PANEL_WIDTH: f32 = 300.0;
const FOOTER: f32 = 28.0;
const BAR: f32 = 50.0;
/// The presets and the plots, below the bar of an upright screen.
const STRIP: f32 = 94.0;
const THUMBS: f32 = 130.0;

pub(super) struct Layout {
    /// Where pointers steer the ship.
    pub(super) stage: Rect,
    /// The part of the stage in which the own ship is kept.
    pub(super) view: Rect,
    /// What the scores and the chat keep to the corners of.
    pub(super) overlay: Rect,
    /// The rest of the screen.
    pub(super) panel: Rect,
    pub(super) form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// The whole arena, with the whole panel beside it.
    Desk,
    /// A bar across the top, from which the rest of the panel opens.
    Sideways,
    /// The same, with room for the plots.
    Upright,
}

impl Layout {
    pub(super) fn of(size: Vec2) -> Self {
        if size.cmpge(DESK - 1.0).all() {
            let stage = Rect::new(0.0, 0.0, size.x - PANEL_WIDTH, size.y);
            let mut view = inset(stage, MARGIN);
            view.h -= FOOTER;
            let arena = map::SIZE * (view.size() / map::SIZE).min_element();
            return Self {
                stage,
                view,
                overlay: around(view.center(), arena),
                panel: Rect::new(stage.w, 0.0, PANEL_WIDTH, size.y),
                form: Form::Desk,
            };
        }
        let (form, top, thumbs) = match size.x > size.y {
            true => (Form::Sideways, BAR, 0.0),
            false => (Form::Upright, BAR + STRIP, THUMBS),
        };
        let stage = Rect::new(0.0, top, size.x, size.y - top);
        let mut view = inset(stage, MARGIN / 2.0);
        view.h -= thumbs;
        Self {
            stage,
            view,
            overlay: stage,
            panel: Rect::new(0.0, 0.0, size.x, top),
            form,
        }
    }

    pub(super) fn is_compact(&self) -> bool {
        self.form != Form::Desk
    }
}

pub(super) fn inset(area: Rect, by: f32) -> Rect {
    around(area.center(), area.size() - 2.0 * by)
}

pub(super) fn around(centre: Vec2, size: Vec2) -> Rect {
    let corner = centre - size / 2.0;
    Rect::new(corner.x, corner.y, size.x, size.y)
}

/// `area` cut into `N` parts side by side, with `gap` between them.
pub(super) fn across<const N: usize>(area: Rect, gap: f32) -> [Rect; N] {
    let stride = (area.w + gap) / N as f32;
    std::array::from_fn(|at| Rect::new(area.x + stride * at as f32, area.y, stride - gap, area.h))
}

#[cfg(test)]
mod tests {
    use super::super::screen::zoom_for;
    use super::*;

    fn of_window(width: u16, height: u16) -> Layout {
        let window = vec2(width.into(), height.into());
        Layout::of(window / zoom_for(window))
    }

    #[test]
    fn common_screens_get_the_form_that_suits_them() {
        for (width, height, form) in [
            (1180, 720, Form::Desk),
            (1366, 620, Form::Desk),
            (3840, 2160, Form::Desk),
            (844, 340, Form::Sideways),
            (390, 664, Form::Upright),
            (820, 1180, Form::Upright),
        ] {
            assert_eq!(of_window(width, height).form, form, "{width} by {height}");
        }
    }

    #[test]
    fn every_window_has_room_to_play_in() {
        let sides = || (200..4000).step_by(37);
        for (width, height) in sides().flat_map(|width| sides().map(move |it| (width, it))) {
            let view = of_window(width, height).view;
            assert!(view.w > 300.0 && view.h > 250.0, "{width} by {height}");
        }
    }
}
