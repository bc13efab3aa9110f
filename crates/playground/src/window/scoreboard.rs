//! The scoreboard, from the game's global state.

use std::cmp::Reverse;

use macroquad::prelude::*;

use super::style::{self, Align};
use crate::game::{Scores, Slot};

const ROW: f32 = 18.0;

pub(super) fn draw(scores: &Scores, own: Option<Slot>, field: Rect) {
    let mut rows: Vec<_> = scores.0.iter().collect();
    rows.sort_by_key(|(_, score)| (Reverse(score.kills), score.deaths));
    let height = ROW * rows.len() as f32 + 12.0;
    let Rect { x, y, w, h } = Rect::new(field.right() - 176.0, field.y + 10.0, 166.0, height);
    draw_rectangle(x, y, w, h, style::BACKGROUND.with_alpha(0.6));
    for (row, (slot, score)) in rows.into_iter().enumerate() {
        let (baseline, colour) = (y + 19.0 + ROW * row as f32, style::of_slot(*slot));
        if own == Some(*slot) {
            draw_rectangle(x, baseline - 13.0, w, ROW, colour.with_alpha(0.14));
        }
        let (left, right) = (vec2(x + 8.0, baseline), vec2(x + w - 8.0, baseline));
        style::text(&score.pilot.name, left, 13, Align::Left, colour);
        let tally = format!("{}:{}", score.kills, score.deaths);
        style::text(&tally, right, 13, Align::Right, style::TEXT);
    }
}
