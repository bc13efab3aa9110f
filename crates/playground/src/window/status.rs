//! How the connection is doing, in words for a player.

use macroquad::prelude::*;
use tickwire::client::{ClientStats, State};
use tickwire::prelude::*;
use tickwire::transport::Transport;

use super::layout::around;
use super::pointers::Pointers;
use super::style::{self, Align};
use super::widgets::Column;
use crate::game::Arena;

/// A server that sends many snapshots a second is in trouble long before its session times out.
const SILENCE_SECONDS: f64 = 1.5;
const FALLBACK_SHOWN_SECONDS: f64 = 8.0;
const FALLBACK: &str = "WebTransport is out of reach from here, so you are on a WebSocket.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Connecting,
    CannotJoin,
    Playing(Transport),
    /// In the world, but nothing is arriving.
    Silent,
    Reconnecting,
    Lost,
}

pub(super) struct Status {
    server: String,
    phase: Phase,
    /// When the phase began.
    since: f64,
    problem: Option<String>,
    /// The count of snapshots, and when it last changed.
    heard: (u64, f64),
}

impl Status {
    pub(super) fn new(server: String) -> Self {
        Self {
            server,
            phase: Phase::Connecting,
            since: 0.0,
            problem: None,
            heard: (0, 0.0),
        }
    }

    pub(super) fn update(&mut self, stats: &ClientStats, now: f64) {
        if stats.snapshots != self.heard.0 || stats.mode.is_none() {
            self.heard = (stats.snapshots, now);
        }
        let phase = match (stats.state, stats.joins > 0) {
            (State::InWorld, _) if now - self.heard.1 > SILENCE_SECONDS => Phase::Silent,
            (State::InWorld, _) => Phase::Playing(stats.link.transport),
            (State::Disconnected | State::Ended, false) => Phase::CannotJoin,
            (State::Disconnected | State::Ended, true) => Phase::Lost,
            (_, false) => Phase::Connecting,
            (_, true) => Phase::Reconnecting,
        };
        if phase != self.phase {
            (self.phase, self.since) = (phase, now);
        }
        self.problem.clone_from(&stats.last_problem);
    }

    /// A light and a few words, on the baseline through `at`.
    pub(super) fn draw_line(&self, at: Vec2) {
        let (words, colour) = self.summary();
        let light = at + vec2(4.0, -4.0);
        style::glow(light, 10.0, colour.with_alpha(0.5));
        style::disc(light, 3.5, colour);
        style::text(&words, at + vec2(15.0, 0.0), 12, Align::Left, colour);
    }

    /// What a player should know of the transport just after joining.
    pub(super) fn notice(&self) -> Option<&'static str> {
        let is_new = get_time() - self.since < FALLBACK_SHOWN_SECONDS;
        (self.phase == Phase::Playing(Transport::WebSocket) && is_new).then_some(FALLBACK)
    }

    /// Covers the stage with the reason why there is no play, if there is none.
    pub(super) fn run_card(&self, stage: Rect, pointers: &Pointers, client: &mut Client<Arena>) {
        let (title, is_trying) = match self.phase {
            Phase::Playing(_) => return,
            Phase::Connecting => ("Connecting", true),
            Phase::CannotJoin => ("Cannot join", false),
            Phase::Silent => ("The server has gone quiet", true),
            Phase::Reconnecting => ("Lost the server. Reconnecting", true),
            Phase::Lost => ("Lost the server", false),
        };
        let width = (stage.w - 24.0).min(400.0);
        let problem = self.problem.as_deref().unwrap_or_default();
        let lines = style::wrap(problem, 12, width - 40.0);
        let card = around(
            stage.center(),
            vec2(width, 140.0 + 17.0 * lines.len() as f32),
        );
        style::fill(stage, style::BACKGROUND.with_alpha(0.6));
        style::card(card);

        let (middle, colour) = (vec2(card.center().x, card.y), self.summary().1);
        let write = |text: &str, down: f32, size, colour| {
            style::text(text, middle + vec2(0.0, down), size, Align::Centre, colour);
        };
        write(title, 38.0, 16, colour);
        write(&self.server, 61.0, 12, style::TEXT);
        for (row, line) in lines.iter().enumerate() {
            write(line, 82.0 + 17.0 * row as f32, 12, style::DIM);
        }
        let foot = vec2(middle.x, card.bottom() - 38.0);
        if is_trying {
            draw_packets(foot, colour);
            return;
        }
        let button = around(foot, vec2(150.0, 36.0));
        if Column::new(card, pointers, true).button(button, "Try again", KeyCode::R, true) {
            client.reconnect();
        }
    }

    fn summary(&self) -> (String, Color) {
        match self.phase {
            Phase::Connecting => ("connecting".into(), style::ACCENT),
            Phase::Playing(Transport::WebSocket) => ("fell back to WebSocket".into(), style::WARM),
            Phase::Playing(transport) => (format!("live over {transport}"), style::GOOD),
            Phase::Silent => ("no answer".into(), style::WARM),
            Phase::Reconnecting => ("reconnecting".into(), style::WARM),
            Phase::CannotJoin | Phase::Lost => ("offline".into(), style::BAD),
        }
    }
}

/// Dots that run along a wire.
fn draw_packets(centre: Vec2, colour: Color) {
    let ends = [-60.0, 60.0].map(|x| centre + vec2(x, 0.0));
    style::line(ends[0], ends[1], 1.5, style::EDGE);
    for packet in 0..3 {
        let share = (get_time() * 0.7 + f64::from(packet) / 3.0).fract() as f32;
        let at = ends[0].lerp(ends[1], share);
        style::glow(at, 10.0, colour.with_alpha(0.5));
        style::disc(at, 3.0, colour);
    }
    for end in ends {
        style::disc(end, 7.0, style::EDGE);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickwire::sim::Simulation;

    use super::*;
    use crate::game::Deathmatch;

    #[test]
    fn a_player_is_told_each_step_from_joining_to_losing_the_server() {
        let mut sim = Simulation::new(1);
        let server = ServerBuilder::new(Arena, Deathmatch::default());
        let server = sim.add_server(server).unwrap();
        let player = ClientBuilder::direct(Arena, server.address());
        let player = sim.add_client(player, Conditions::wifi()).unwrap();
        let (mut status, mut phases) = (Status::new(String::new()), Vec::new());
        for tenth in 0..3000 {
            sim.set_blackout(player, tenth >= 50);
            status.update(&sim.client(player).stats(), f64::from(tenth) / 10.0);
            phases.push(status.phase);
            sim.run_for(Duration::from_millis(100));
        }
        phases.dedup();
        let expected = [
            Phase::Connecting,
            Phase::Playing(Transport::Udp),
            Phase::Silent,
            Phase::Reconnecting,
            Phase::Lost,
        ];
        assert_eq!(phases, expected);
    }
}
