//! The window: one frame of input, network and drawing after another.

mod chat;
mod controls;
mod effects;
mod field;
mod panel;
mod plot;
mod replay;
mod scoreboard;
mod style;
mod widgets;

use macroquad::prelude::*;
use tickwire::prelude::*;
use tickwire::replay::Playback;

use self::chat::Chat;
use self::controls::Stick;
use self::effects::Effects;
use self::field::Field;
use self::panel::Panel;
use self::replay::Theatre;
use self::style::Align;
use crate::game::{Arena, own_ship};

const PANEL_WIDTH: f32 = 300.0;
const MARGIN: f32 = 16.0;
const HELP: &str = "WASD fly    mouse or arrows aim    click or space bolts    right click or E beam    enter chat";

/// The window library would panic instead.
pub(crate) fn check_display() -> anyhow::Result<()> {
    let missing = cfg!(target_os = "linux") && std::env::var_os("DISPLAY").is_none();
    anyhow::ensure!(!missing, "there is no X11 display: DISPLAY is not set");
    Ok(())
}

/// Plays until the window is closed, then says goodbye and calls `closing`.
pub(crate) fn run(client: Client<Arena>, caption: String, closing: impl FnOnce() + 'static) {
    macroquad::Window::from_config(settings(), async move {
        prevent_quit();
        style::load_font();
        let mut app = App {
            client,
            caption,
            stick: Stick::default(),
            chat: Chat::default(),
            effects: Effects::default(),
            panel: Panel::default(),
        };
        while !is_quit_requested() && (app.chat.is_open() || !is_key_pressed(KeyCode::Escape)) {
            app.frame();
            next_frame().await;
        }
        drop(app);
        closing();
    });
}

/// Shows a recording until the window is closed.
pub(crate) fn watch(playback: Playback<Arena>) {
    macroquad::Window::from_config(settings(), async move {
        style::load_font();
        let mut theatre = Theatre::new(playback);
        while !is_key_pressed(KeyCode::Escape) {
            theatre.frame();
            next_frame().await;
        }
    });
}

fn settings() -> Conf {
    Conf {
        window_title: "tickwire playground".into(),
        window_width: 1180,
        window_height: 720,
        high_dpi: true,
        sample_count: 4,
        ..Conf::default()
    }
}

struct App {
    client: Client<Arena>,
    caption: String,
    stick: Stick,
    chat: Chat,
    effects: Effects,
    panel: Panel,
}

impl App {
    fn frame(&mut self) {
        let (width, height) = (screen_width() - PANEL_WIDTH, screen_height());
        let field = Field::fit(Rect::new(
            MARGIN,
            MARGIN,
            width - 2.0 * MARGIN,
            height - 3.0 * MARGIN,
        ));

        self.chat.read_keys(&mut self.client);
        let typing = self.chat.is_open();
        let ship = own_ship(&self.client).map(|(_, ship)| ship);
        self.client
            .set_input(self.stick.read(&field, ship.as_ref(), typing));
        self.client.update();
        while let Some(event) = self.client.poll_event() {
            self.chat.note(&event, &self.client);
            if let Some((happening, scene)) = event.game_event().zip(self.client.scene()) {
                self.effects.start(happening, scene);
            }
        }

        clear_background(style::BACKGROUND);
        field.draw(self.client.scene(), self.panel.shows_ghost());
        self.effects.draw(&field);
        if let Some(scores) = self.client.global() {
            scoreboard::draw(scores, ship.map(|ship| ship.slot), field.area());
        } else {
            let status = self.client.stats().to_string();
            style::banner(&status, field.area());
        }
        self.chat.draw(field.area());
        let help_at = vec2(width / 2.0, height - 11.0);
        style::text(HELP, help_at, 13, Align::Centre, style::DIM);
        let panel = Rect::new(width, 0.0, PANEL_WIDTH, height);
        self.panel
            .run(panel, &mut self.client, &self.caption, !typing);
    }
}
