//! Watching a recording, with the same drawing as in play.

use std::time::Duration;

use macroquad::prelude::*;
use tickwire::prelude::*;
use tickwire::replay::{Playback, ReplayError};

use super::effects::Effects;
use super::field::Field;
use super::layout::MARGIN;
use super::style::{self, Align};
use super::{pointers, scoreboard, screen, settings};
use crate::game::{Arena, map, ship_in};

const HELP: &str = "space pause    left, right or the bar seek    up, down speed    tab next view";
const FOOTER: f32 = 64.0;
const SKIP: Duration = Duration::from_secs(5);

/// Shows a recording until the window is closed.
pub(crate) fn watch(playback: Playback<Arena>) {
    macroquad::Window::from_config(settings(), async move {
        style::load_font();
        let mut theatre = Theatre {
            playback,
            effects: Effects::default(),
            problem: None,
        };
        while !is_key_pressed(KeyCode::Escape) {
            theatre.frame();
            next_frame().await;
        }
    });
}

struct Theatre {
    playback: Playback<Arena>,
    effects: Effects,
    problem: Option<ReplayError>,
}

impl Theatre {
    fn frame(&mut self) {
        let size = screen::begin(style::BACKGROUND);
        let (width, height) = (size.x - 2.0 * MARGIN, size.y - FOOTER);
        let view = Rect::new(MARGIN, MARGIN, width, height - 2.0 * MARGIN);
        let followed = ship_in(self.playback.scene()).map(|(_, ship)| ship.position.into());
        let field = Field::new(view, followed.unwrap_or(map::SIZE / 2.0));
        let bar = Rect::new(MARGIN, height, width, 6.0);

        let elapsed = Duration::from_secs_f32(get_frame_time());
        if let Err(error) = self.steer(bar).and_then(|()| self.playback.update(elapsed)) {
            self.playback.set_paused(true);
            self.problem = Some(error);
        }
        while let Some(event) = self.playback.poll_event() {
            if let SceneEvent::Event(timed) = event {
                self.effects.start(&timed.event, self.playback.scene());
            }
        }

        let scene = self.playback.scene();
        field.draw(Some(scene), false);
        self.effects.draw(&field);
        let own = ship_in(scene).map(|(_, ship)| ship.slot);
        let corners = field.area().intersect(view).unwrap_or(view);
        scoreboard::draw(scene.global(), own, corners, 13);
        if let Some(problem) = &self.problem {
            let message = format!("The recording stops here: {problem}");
            style::banner(&message, view.center(), view.w, style::BAD);
        }
        self.draw_footer(bar);
    }

    fn steer(&mut self, bar: Rect) -> Result<(), ReplayError> {
        let playback = &mut self.playback;
        if is_key_pressed(KeyCode::Space) {
            playback.set_paused(!playback.is_paused());
        }
        for (key, factor) in [(KeyCode::Up, 2.0), (KeyCode::Down, 0.5)] {
            if is_key_pressed(key) {
                let speed = (playback.speed() * factor).clamp(1.0 / 16.0, 16.0);
                playback.set_speed(speed).ok();
            }
        }
        if is_key_pressed(KeyCode::Tab) {
            // After the last player comes the whole world.
            let mut players = playback.players().map(|(player, _)| player);
            let next = players.find(|player| Some(*player) > playback.following());
            drop(players);
            playback.follow(next)?;
        }
        let (now, (first, last)) = (
            playback.time().tick(),
            playback.recording().ticks().into_inner(),
        );
        let skip = playback.recording().tick_rate().ticks_covering(SKIP);
        let mouse = pointers::mouse();
        let is_on_bar = (mouse.y - bar.center().y).abs() < 12.0;
        let target = if is_mouse_button_down(MouseButton::Left) && is_on_bar {
            let share = ((mouse.x - bar.x) / bar.w).clamp(0.0, 1.0);
            first + (share * (last.0 - first.0) as f32) as u64
        } else if is_key_pressed(KeyCode::Left) {
            now - skip
        } else if is_key_pressed(KeyCode::Right) {
            now + skip
        } else {
            return Ok(());
        };
        self.problem = None;
        playback.seek(target)
    }

    fn draw_footer(&self, bar: Rect) {
        let playback = &self.playback;
        let (first, last) = playback.recording().ticks().into_inner();
        let share = playback.time().since(first) as f32 / last.since(first).max(1) as f32;
        draw_rectangle(bar.x, bar.y, bar.w, bar.h, style::EDGE);
        draw_rectangle(bar.x, bar.y, bar.w * share, bar.h, style::ACCENT);

        let pace = match playback.is_paused() {
            true => "paused".to_owned(),
            false => format!("x{}", playback.speed()),
        };
        let status = format!("tick {} of {last}    {pace}", playback.time().tick());
        style::text(
            &status,
            vec2(bar.x, bar.y + 26.0),
            13,
            Align::Left,
            style::TEXT,
        );
        let scene = playback.scene();
        let score = ship_in(scene).and_then(|(_, ship)| scene.global().0.get(&ship.slot));
        let view = match (playback.following(), score) {
            (None, _) => "the whole world".to_owned(),
            (Some(_), Some(score)) => format!("as {} saw it", score.pilot.name),
            (Some(player), None) => format!("player {player} is not here"),
        };
        style::text(
            &view,
            vec2(bar.right(), bar.y + 26.0),
            13,
            Align::Right,
            style::TEXT,
        );
        style::text(
            HELP,
            vec2(bar.center().x, bar.y + 52.0),
            13,
            Align::Centre,
            style::DIM,
        );
    }
}
