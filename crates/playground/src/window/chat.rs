//! The lines in the corner: chat, kills and trouble.

use std::collections::VecDeque;

use macroquad::prelude::*;
use tickwire::prelude::*;

use super::style::{self, Align};
use crate::game::{Arena, ChatLine, Command, Happening};

const MAX_LINES: usize = 4;
const SHOWN_FOR: f64 = 8.0;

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

    /// Draws downward from the top left corner of `area`, and cuts off what is too wide for it.
    pub(super) fn draw(&self, area: Rect, size: u16) {
        let pitch = f32::from(size) + 5.0;
        let columns = ((area.w - 20.0) / style::width("m", size)) as usize;
        let mut at = area.point() + vec2(12.0, 8.0 + pitch);
        for line in &self.lines {
            let fade = (line.written + SHOWN_FOR - get_time()).clamp(0.0, 1.0) as f32;
            let (mut at_part, mut room) = (at, columns);
            for (text, colour) in &line.parts {
                let text: String = text.chars().take(room).collect();
                room -= text.chars().count();
                at_part.x +=
                    style::text(&text, at_part, size, Align::Left, colour.with_alpha(fade));
            }
            at.y += pitch * fade.ceil();
        }
        if let Some(draft) = &self.draft {
            let hidden = (draft.chars().count() + 5).saturating_sub(columns);
            let text = format!("> {}_", String::from_iter(draft.chars().skip(hidden)));
            let width = style::width(&text, size).max(160.0) + 16.0;
            style::card(Rect::new(at.x - 4.0, at.y - 10.0, width, 26.0));
            style::text(&text, at + vec2(4.0, 7.0), size, Align::Left, style::TEXT);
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
