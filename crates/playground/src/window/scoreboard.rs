//! The scoreboard, from the game's global state.

use std::cmp::Reverse;

use macroquad::prelude::*;

use super::style::{self, Align};
use crate::game::{Scores, Slot};

/// Draws it in the top right corner of `area`, and returns the width that it took.
pub(super) fn draw(scores: &Scores, own: Option<Slot>, area: Rect, size: u16) -> f32 {
    let mut rows: Vec<_> = scores.0.iter().collect();
    rows.sort_by_key(|(_, score)| (Reverse(score.kills), score.deaths));
    let rows: Vec<_> = (rows.into_iter())
        .map(|(slot, it)| (*slot, &it.pilot.name, format!("{}:{}", it.kills, it.deaths)))
        .collect();
    let widths = rows.iter().map(|(_, name, _)| style::width(name, size));
    let w = widths.fold(0.0, f32::max) + style::width(" 00:00", size) + 20.0;
    let pitch = f32::from(size) + 5.0;
    let (x, y) = (area.right() - w - 8.0, area.y + 8.0);
    let board = Rect::new(x, y, w, pitch * rows.len() as f32 + 10.0);
    style::rounded(board, 7.0, style::BACKGROUND.with_alpha(0.6));
    for (row, (slot, name, tally)) in rows.into_iter().enumerate() {
        let (top, colour) = (y + 5.0 + pitch * row as f32, style::of_slot(slot));
        if own == Some(slot) {
            let band = Rect::new(x + 3.0, top, w - 6.0, pitch);
            style::rounded(band, 4.0, colour.with_alpha(0.18));
        }
        let baseline = top + pitch - 4.5;
        let (left, right) = (vec2(x + 9.0, baseline), vec2(x + w - 9.0, baseline));
        style::text(name, left, size, Align::Left, colour);
        style::text(&tally, right, size, Align::Right, style::TEXT);
    }
    w + 8.0
}
