//! Draws one frame.

use macroquad::prelude::*;
use tickwire::prelude::{Client, Drawn};

use crate::game::{
    BALL_RADIUS, Body, CRATE, Football, GOAL, Kick, Kind, Match, PITCH, PLATFORM, PLAYER_RADIUS,
    Phase, Side,
};
use crate::rules::GOALS_TO_WIN;

/// How long a kick's ring lasts.
pub(super) const KICK_SECONDS: f64 = 0.3;

const BACKGROUND: Color = Color::from_hex(0x0a0d14);
const GRASS: Color = Color::from_hex(0x14351f);
const LINES: Color = Color::from_hex(0x3f6b4c);
const STEEL: Color = Color::from_hex(0x364766);
const WOOD: Color = Color::from_hex(0xb9854a);
const TEXT: Color = Color::from_hex(0xe4eaf5);
const HELP: &str = "WASD or arrows: run    space: kick    enter: ready    escape: quit";

/// `kicks` come with their ages in seconds.
pub(super) fn frame<'a>(client: &Client<Football>, kicks: impl Iterator<Item = (&'a Kick, f64)>) {
    clear_background(BACKGROUND);
    let screen = vec2(screen_width(), screen_height());
    let scale = (screen / (2.0 * (Vec2::from(PITCH) + vec2(GOAL[1] + 1.0, 2.0)))).min_element();
    set_camera(&Camera2D {
        zoom: 2.0 * scale / screen,
        ..Camera2D::default()
    });
    pitch();
    let mut bodies: Vec<_> = client.entities().collect();
    bodies.sort_by_key(|it| it.state.kind != Kind::Platform);
    bodies.iter().for_each(body);
    for (Kick([x, y]), age) in kicks {
        let share = (age / KICK_SECONDS) as f32;
        draw_poly_lines(
            *x,
            *y,
            32,
            0.4 + share,
            0.0,
            0.06,
            TEXT.with_alpha(1.0 - share),
        );
    }

    set_default_camera();
    let (Some(game), Some(scene)) = (client.global(), client.scene()) else {
        return centred(&client.stats().to_string(), screen.y / 2.0, 20);
    };
    centred(&headline(game, &bodies), 38.0, 32);
    let stats = scene.stats();
    let (size, lead) = (stats.set_size, stats.lead_ticks - stats.input_delay_ticks);
    centred(
        &format!("{HELP}    |    {size} bodies predicted, {lead:.0} ticks ahead"),
        screen.y - 18.0,
        20,
    );
}

fn pitch() {
    let ([length, width], [mouth, depth]) = (PITCH, GOAL);
    draw_rectangle(-length, -width, 2.0 * length, 2.0 * width, GRASS);
    for (x, side) in [(-length - depth, Side::West), (length, Side::East)] {
        draw_rectangle(x, -mouth, depth, 2.0 * mouth, colour(side).with_alpha(0.25));
    }
    draw_line(0.0, -width, 0.0, width, 0.08, LINES);
    draw_poly_lines(0.0, 0.0, 64, 3.0, 0.0, 0.08, LINES);
}

fn body(drawn: &Drawn<Body>) {
    let ([x, y], rotation) = (drawn.state.position, drawn.state.angle);
    let disc = |radius, colour| draw_poly(x, y, 32, radius, 0.0, colour);
    let block = |[w, h]: [f32; 2], color| {
        let offset = Vec2::splat(0.5);
        draw_rectangle_ex(
            x,
            y,
            2.0 * w,
            2.0 * h,
            DrawRectangleParams {
                offset,
                rotation,
                color,
            },
        );
    };
    match drawn.state.kind {
        Kind::Player { side, is_ready } => {
            disc(
                PLAYER_RADIUS,
                if drawn.controlled { TEXT } else { colour(side) },
            );
            disc(PLAYER_RADIUS * 0.8, colour(side));
            if is_ready {
                disc(PLAYER_RADIUS * 0.35, BACKGROUND);
            }
        }
        Kind::Ball => {
            disc(BALL_RADIUS, WHITE);
            draw_poly(
                x,
                y,
                5,
                BALL_RADIUS * 0.5,
                rotation.to_degrees(),
                BACKGROUND,
            );
        }
        Kind::Crate => block([CRATE; 2], WOOD),
        Kind::Platform => block(PLATFORM, STEEL),
    }
}

fn headline(game: &Match, bodies: &[Drawn<Body>]) -> String {
    let [west, east] = game.score;
    match game.phase {
        Phase::Playing => format!("{west} : {east}"),
        Phase::Scored(side) => format!("{west} : {east}    {side:?} scores"),
        Phase::Lobby => {
            let is_waited_for = |it: &&Drawn<Body>| {
                matches!(
                    it.state.kind,
                    Kind::Player {
                        is_ready: false,
                        ..
                    }
                )
            };
            let waiting = bodies.iter().filter(is_waited_for).count();
            format!(
                "{west} : {east}    first to {GOALS_TO_WIN}, waiting for {waiting} to press enter"
            )
        }
    }
}

fn colour(side: Side) -> Color {
    Color::from_hex(match side {
        Side::West => 0x4cc9f0,
        Side::East => 0xff6b81,
    })
}

fn centred(text: &str, baseline: f32, size: u16) {
    let left = (screen_width() - measure_text(text, None, size, 1.0).width) / 2.0;
    draw_text(text, left.max(0.0).round(), baseline, size.into(), TEXT);
}
