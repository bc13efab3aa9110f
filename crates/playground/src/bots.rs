//! Opponents. Each is an ordinary client, and knows only what the server sends it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use macroquad::math::Vec2;
use tickwire::prelude::*;

use crate::game::{Arena, Command, Controls, Happening, Pilot, SLOTS, Ship, Thing, map, own_ship};

const NAMES: [&str; SLOTS as usize - 1] = [
    "Jitter", "Packet", "Nagle", "Latch", "Parity", "Socket", "Nonce",
];
const EXCUSES: [&str; 5] = [
    "lag!",
    "I was behind the wall on my screen",
    "good shot",
    "my cat is on the router",
    "who turned off interpolation?",
];
const FRAME: Duration = Duration::from_millis(16);
const FIGHTING_DISTANCE: f32 = 7.0;

/// Bots that play on a thread of their own until this is dropped.
pub(crate) struct Bots {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Bots {
    pub(crate) fn start(address: &str, count: u8) -> anyhow::Result<Self> {
        let mut bots = Vec::new();
        for number in 0..count {
            let bot = Bot::new(number);
            let client = ClientBuilder::direct(Arena, address).join_data(bot.pilot());
            bots.push((bot, client.connect()?));
        }
        let (stop, stopped) = mpsc::channel();
        let started = Instant::now();
        let thread = std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(FRAME) == Err(RecvTimeoutError::Timeout) {
                for (bot, client) in &mut bots {
                    bot.play(started.elapsed(), client);
                    client.update();
                }
            }
        })?;
        Ok(Self {
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Bots {
    fn drop(&mut self) {
        self.stop.send(()).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

/// The mind of one bot.
pub(crate) struct Bot {
    number: u8,
    deaths: usize,
}

impl Bot {
    pub(crate) fn new(number: u8) -> Self {
        Self { number, deaths: 0 }
    }

    pub(crate) fn pilot(&self) -> Pilot {
        let name = NAMES[usize::from(self.number) % NAMES.len()].into();
        Pilot { name }
    }

    /// Plays the frame at `time`.
    pub(crate) fn play(&mut self, time: Duration, client: &mut Client<Arena>) {
        let ship = own_ship(client).map(|(_, ship)| ship);
        while let Some(event) = client.poll_event() {
            if let Some(Happening::Destroyed { victim, .. }) = event.game_event()
                && ship.as_ref().is_some_and(|ship| ship.slot == *victim)
            {
                self.complain(client);
            }
        }
        if let Some(ship) = ship {
            let phase = time.as_secs_f32() + 1.7 * f32::from(self.number);
            client.set_input(steer(&ship, phase, client));
        }
    }

    fn complain(&mut self, client: &mut Client<Arena>) {
        self.deaths += 1;
        let turn = self.deaths + usize::from(self.number);
        if turn.is_multiple_of(2) {
            let text = EXCUSES[(turn + self.deaths) % EXCUSES.len()].into();
            client.command(&Command::Say { text }).ok();
        }
    }
}

fn steer(ship: &Ship, phase: f32, client: &Client<Arena>) -> Controls {
    let here = Vec2::from(ship.position);
    let nearest = |wanted: &dyn Fn(&Thing) -> bool| {
        let things = client.entities().map(|drawn| drawn.state).filter(wanted);
        let offsets = things.map(|thing| thing.position() - here);
        offsets.min_by(|a, b| a.length().total_cmp(&b.length()))
    };
    let is_enemy = |other: &Ship| other.is_alive() && other.slot != ship.slot;
    let enemy = nearest(&|thing| thing.as_ship().is_some_and(is_enemy));
    let repair = nearest(&|thing| matches!(thing, Thing::Repair { .. }));

    let toward = enemy.unwrap_or(map::SIZE / 2.0 - here);
    let (distance, ahead) = (toward.length(), toward.normalize_or_zero());
    let in_sight = enemy.is_some() && map::reach(here, ahead) > distance;
    let keep_away = if in_sight { FIGHTING_DISTANCE } else { 0.0 };
    let wish = match repair.filter(|_| ship.health <= Ship::FULL_HEALTH / 2) {
        Some(repair) => repair.normalize_or_zero() + ahead.perp() * 0.3,
        None => {
            ahead * (distance - keep_away).clamp(-1.0, 1.0) + ahead.perp() * (phase * 0.7).sin()
        }
    };
    let inward = (map::SIZE / 2.0 - here) / map::SIZE;
    Controls {
        thrust: (wish + inward).normalize_or_zero().into(),
        // The sway is what makes a bot beatable.
        aim: ahead.y.atan2(ahead.x) + 0.16 * (phase * 2.3).sin(),
        bolts: in_sight && (phase * 1.9).sin() > -0.2,
        beam: (in_sight && (phase * 1.3).sin() > 0.9).into(),
    }
}
