//! The window or the page: one frame of input, network and drawing after another.

mod chat;
mod controls;
mod effects;
mod field;
mod layout;
mod panel;
mod plot;
mod pointers;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod replay;
mod scoreboard;
mod screen;
mod status;
mod style;
mod thumbs;
mod widgets;

use macroquad::prelude::*;
use tickwire::prelude::*;

use self::chat::Chat;
use self::controls::Helm;
use self::effects::Effects;
use self::field::Field;
use self::layout::Layout;
use self::panel::Panel;
use self::pointers::Pointers;
use self::status::Status;
use self::style::Align;
use self::thumbs::Thumbs;
use crate::game::{Arena, Pilot, Ship, map, own_ship};

const HELP: [(&str, &str); 5] = [
    ("WASD", "fly"),
    ("mouse", "aim"),
    ("click", "bolts"),
    ("E", "beam"),
    ("Enter", "chat"),
];
/// How fast the view catches up with the ship, in a second.
const CAMERA_RATE: f32 = 8.0;

/// Joins `server` and plays until the window is closed, then says goodbye and calls `closing`.
/// In a page it returns at once, and play goes on.
pub(crate) fn run(
    server: String,
    pilot: Pilot,
    uses_touch: bool,
    closing: impl FnOnce() + 'static,
) -> anyhow::Result<()> {
    let client = ClientBuilder::direct(Arena, &server)
        .join_data(pilot)
        .conditions(Conditions::default())
        .connect()?;
    macroquad::Window::from_config(settings(), async move {
        prevent_quit();
        style::load_font();
        let mut app = App {
            client,
            status: Status::new(server),
            pointers: Pointers::new(uses_touch),
            helm: Helm::default(),
            focus: map::SIZE / 2.0,
            chat: Chat::default(),
            effects: Effects::default(),
            panel: Panel::default(),
        };
        while !app.is_done() {
            app.frame();
            next_frame().await;
        }
        drop(app);
        closing();
    });
    Ok(())
}

fn settings() -> Conf {
    Conf {
        window_title: "tickwire playground".into(),
        window_width: screen::DESK.x as i32,
        window_height: screen::DESK.y as i32,
        high_dpi: true,
        sample_count: 4,
        ..Conf::default()
    }
}

struct App {
    client: Client<Arena>,
    status: Status,
    pointers: Pointers,
    helm: Helm,
    /// The point of the arena that a small screen looks at.
    focus: Vec2,
    chat: Chat,
    effects: Effects,
    panel: Panel,
}

impl App {
    fn is_done(&self) -> bool {
        let escapes = is_key_pressed(KeyCode::Escape) && !self.chat.is_open();
        is_quit_requested() || (escapes && cfg!(not(target_family = "wasm")))
    }

    fn frame(&mut self) {
        let layout = Layout::of(screen::begin(style::BACKGROUND));
        let ship = own_ship(&self.client).map(|(_, ship)| ship);
        let here = ship.as_ref().map_or(self.focus, |it| it.position.into());
        self.focus = here.lerp(self.focus, (-CAMERA_RATE * get_frame_time()).exp());
        let field = Field::new(layout.view, self.focus);

        self.pointers.read();
        self.chat.read_keys(&mut self.client);
        let thumbs = Thumbs::read(&self.pointers, layout.stage);
        let input = match self.chat.is_open() || self.panel.covers_stage() {
            true => self.helm.idle(),
            false => (self.helm).read(layout.stage, field.to_screen(here), &self.pointers, &thumbs),
        };

        self.client.set_input(input);
        self.client.update();
        while let Some(event) = self.client.poll_event() {
            self.chat.note(&event, &self.client);
            if let Some((happening, scene)) = event.game_event().zip(self.client.scene()) {
                self.effects.start(happening, scene);
            }
        }
        field.draw(self.client.scene(), self.panel.shows_ghost());
        self.effects.draw(&field);

        let stats = self.client.stats();
        self.status.update(&stats, get_time());
        self.draw_overlay(&layout, ship.as_ref(), &thumbs);
        if !self.panel.covers_stage() {
            (self.status).run_card(layout.stage, &self.pointers, &mut self.client);
        }
        let keys_are_free = !self.chat.is_open();
        (self.panel).run(&layout, &self.status, &stats, &self.pointers, keys_are_free);
        self.panel.drive(&mut self.client, &stats);
    }

    fn draw_overlay(&self, layout: &Layout, ship: Option<&Ship>, thumbs: &Thumbs) {
        let (mut area, size) = (layout.overlay, if layout.is_compact() { 11 } else { 13 });
        if let Some(scores) = self.client.global() {
            area.w -= scoreboard::draw(scores, ship.map(|ship| ship.slot), area, size);
        }
        self.chat.draw(area, size);

        let middle = layout.stage.center().x;
        if !self.pointers.uses_touch {
            draw_help(vec2(middle, layout.stage.bottom() - 14.0));
        } else if let Some(ship) = ship {
            thumbs.draw(ship);
        }
        let destroyed = ship.filter(|ship| !ship.is_alive());
        let notice = (self.status.notice())
            .or(destroyed.map(|_| "Destroyed. You will be back in a moment."))
            .or(self.panel.notice());
        if let Some(notice) = notice {
            // It keeps clear of the thumbs.
            let width = (layout.stage.w - 170.0).min(600.0);
            let at = vec2(middle, layout.view.bottom() - 60.0);
            style::banner(notice, at, width, style::WARM);
        }
    }
}

/// The keys, in a line that is centred on `at`, if it fits on the screen.
fn draw_help(mut at: Vec2) {
    const SPACING: f32 = 39.0;
    let width = |(key, action)| style::width(key, 11) + style::width(action, 12) + SPACING;
    at.x -= (HELP.map(width).iter().sum::<f32>() - SPACING / 2.0) / 2.0;
    if at.x < 0.0 {
        return;
    }
    for (key, action) in HELP {
        let after = at + vec2(style::keycap(key, at) + 7.0, 0.0);
        style::text(action, after, 12, Align::Left, style::DIM);
        at.x += width((key, action));
    }
}
