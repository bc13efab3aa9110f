//! Plays every client of a run, on a thread for each core that the process may use.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use crate::relay::Relay;
use crate::report::BotCounts;
use crate::{Arena, Body, Contender, INPUT_HZ, Input, Wanderer, next_frame, process};

/// The bots' frames are spread over this many moments.
const PHASES: usize = 16;
const PHASES_BETWEEN_JOINS: usize = 4;
/// A thread starts no bot while this many have yet to join.
const MOST_JOINING: usize = 24;
const FRAMES_BETWEEN_LOOKS: u64 = 4;

/// A library's full client.
pub trait Bot {
    /// Receives, updates and sends, without waiting. Returns how many entity states it decoded.
    fn frame(&mut self, input: Input) -> u64;

    /// Collects every body in its world, its own included.
    fn look(&mut self) -> Sight;
}

/// What a bot has in its world.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sight {
    bodies: u64,
    moving: u64,
}

impl FromIterator<Body> for Sight {
    fn from_iter<I: IntoIterator<Item = Body>>(bodies: I) -> Self {
        bodies.into_iter().fold(Self::default(), |sum, body| Self {
            bodies: sum.bodies + 1,
            moving: sum.moving + u64::from(body.is_moving()),
        })
    }
}

struct Player<'a, B> {
    bot: B,
    relay: Relay,
    wanderer: Wanderer,
    counts: &'a Mutex<BotCounts>,
    joined: bool,
}

impl<B: Bot> Player<'_, B> {
    fn frame(&mut self) {
        self.relay.pass_down();
        let updates = self.bot.frame(self.wanderer.next_input());
        self.relay.pass_up();
        self.joined |= updates > 0;

        let mut counts = self.counts.lock().expect("no bot has panicked");
        (counts.down, counts.up) = (self.relay.down, self.relay.up);
        counts.frames += 1;
        counts.updates += updates;
        if counts.frames.is_multiple_of(FRAMES_BETWEEN_LOOKS) {
            let sight = self.bot.look();
            counts.looks += 1;
            counts.bodies += sight.bodies;
            counts.moving += sight.moving;
        }
    }
}

pub(crate) fn run<C: Contender>(players: usize, server: SocketAddr) -> ! {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let arena = Arena::for_players(players);
    let counts: &[_] = Vec::from_iter((0..players).map(|_| Mutex::default())).leak();
    let join = move |nth: usize| {
        let relay = Relay::new(server).expect("two sockets: see `ulimit -n`");
        Player {
            bot: C::connect(arena, relay.route, nth),
            relay,
            wanderer: Wanderer::new(nth),
            counts: &counts[nth],
            joined: false,
        }
    };
    for first in 0..threads {
        thread::spawn(move || play((first..players).step_by(threads).map(join)));
    }
    let read = |counts: &Mutex<BotCounts>| *counts.lock().expect("no bot has panicked");
    process::answer(|| Vec::from_iter(counts.iter().map(read)))
}

fn play<'a, B: Bot>(mut waiting: impl Iterator<Item = Player<'a, B>>) {
    let period = Duration::from_secs(1) / INPUT_HZ / PHASES as u32;
    let (mut players, mut last) = (Vec::<Player<B>>::new(), Instant::now());
    for phase in (0..PHASES).cycle() {
        if phase.is_multiple_of(PHASES_BETWEEN_JOINS)
            && players.iter().filter(|player| !player.joined).count() < MOST_JOINING
        {
            players.extend(waiting.next());
        }
        let due = players.iter_mut().skip(phase).step_by(PHASES);
        due.for_each(Player::frame);
        next_frame(&mut last, period);
    }
}
