//! The lines in the corner: chat, kills and trouble.

use std::collections::VecDeque;

use macroquad::prelude::*;
use tickwire::prelude::*;

use super::style::{self, Align};
use crate::game::{Arena, ChatLine, Command, Happening};

const MAX_LINES: usize = 5;
const SHOWN_FOR: f64 = 12.0;

#[derive(Default)]
pub(super) struct Chat {
    lines: VecDeque<Line>,
    /// What is being typed.
    draft: Option<String>,
}

struct Line {
    written: f64,
    parts: Vec<(String, Color)>,
}

impl Chat {
    pub(super) fn is_open(&self) -> bool {
        self.draft.is_some()
    }

    pub(super) fn read_keys(&mut self, client: &mut Client<Arena>) {
        for typed in std::iter::from_fn(get_char_pressed).filter(|typed| !typed.is_control()) {
            if let Some(draft) = &mut self.draft
                && draft.len() + typed.len_utf8() <= ChatLine::MAX_TEXT
            {
                draft.push(typed);
            }
        }
        if is_key_pressed(KeyCode::Backspace) {
            self.draft.as_mut().map(String::pop);
        }
        if is_key_pressed(KeyCode::Escape) {
            self.draft = None;
        }
        if is_key_pressed(KeyCode::Enter) {
            match self.draft.take() {
                None => self.draft = Some(String::new()),
                Some(text) if text.trim().is_empty() => {}
                Some(text) => {
                    if let Err(error) = client.command(&Command::Say { text }) {
                        self.warn(format!("not sent: {error}"));
                    }
                }
            }
        }
    }

    pub(super) fn note(&mut self, event: &Event<Arena>, client: &Client<Arena>) {
        match event {
            Event::Push(line) => self.write(vec![
                (format!("{}: ", line.pilot.name), style::of_slot(line.slot)),
                (line.text.clone(), style::TEXT),
            ]),
            Event::CommandDone(_, Err(error)) => self.warn(error.to_string()),
            Event::Disconnected(cause) => self.warn(format!("disconnected: {cause}")),
            _ => {}
        }
        if let Some(Happening::Destroyed { victim, by, .. }) = event.game_event() {
            let [by, victim] = [by, victim].map(|slot| {
                let score = client.global().and_then(|scores| scores.0.get(slot));
                let name = score.map_or("someone", |score| &score.pilot.name);
                (name.to_owned(), style::of_slot(*slot))
            });
            self.write(vec![by, (" destroyed ".into(), style::DIM), victim]);
        }
    }

    pub(super) fn draw(&self, area: Rect) {
        let mut at = vec2(area.x + 14.0, area.bottom() - 14.0);
        if let Some(draft) = &self.draft {
            draw_rectangle(at.x - 6.0, at.y - 16.0, 520.0, 23.0, style::SURFACE);
            style::text(&format!("> {draft}_"), at, 13, Align::Left, style::TEXT);
            at.y -= 25.0;
        }
        for line in self.lines.iter().rev() {
            let fade = (line.written + SHOWN_FOR - get_time()).clamp(0.0, 1.0) as f32;
            let mut at_part = at;
            for (text, colour) in &line.parts {
                at_part.x += style::text(text, at_part, 13, Align::Left, colour.with_alpha(fade));
            }
            at.y -= 18.0;
        }
    }

    fn warn(&mut self, text: String) {
        self.write(vec![(text, style::BAD)]);
    }

    fn write(&mut self, parts: Vec<(String, Color)>) {
        if self.lines.len() == MAX_LINES {
            self.lines.pop_front();
        }
        let written = get_time();
        self.lines.push_back(Line { written, parts });
    }
}
