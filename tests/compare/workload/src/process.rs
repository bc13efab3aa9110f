//! A contender's program: `PROGRAM server PLAYERS` or `PROGRAM bots PLAYERS PORT`.
//!
//! Each answers a line on stdin with a [report](crate::report), and ends when stdin does.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::{self, ExitCode};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use serde::Serialize;

use crate::{Arena, Bot, Route, bots};

/// A loop that is further behind than this does not catch up.
const MOST_OWED: Duration = Duration::from_millis(50);

/// The workload on one library.
pub trait Contender {
    type Bot: Bot;

    /// Binds a port on loopback, calls [`listening`](crate::listening), and runs for ever.
    fn serve(arena: Arena, players: usize) -> !;

    /// Starts the `nth` client.
    fn connect(arena: Arena, route: Route, nth: usize) -> Self::Bot;
}

/// The whole of a contender's `main`.
pub fn main<C: Contender>() -> ExitCode {
    let args = Vec::from_iter(env::args().skip(1));
    let players = args.get(1).and_then(|players| players.parse().ok());
    let port = args.get(2).and_then(|port| port.parse().ok());
    match (args.first().map(String::as_str), players, port) {
        (Some("server"), Some(players), None) => C::serve(Arena::for_players(players), players),
        (Some("bots"), Some(players), Some(port)) => {
            bots::run::<C>(players, SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
        }
        _ => {
            eprintln!("Usage: PROGRAM server PLAYERS | PROGRAM bots PLAYERS PORT");
            ExitCode::from(2)
        }
    }
}

/// Sleeps until `period` after `last`, and moves `last` there.
pub fn next_frame(last: &mut Instant, period: Duration) {
    let now = Instant::now();
    *last = (*last + period).max(now - MOST_OWED);
    thread::sleep(last.saturating_duration_since(now));
}

pub(crate) fn say(report: &impl Serialize) {
    println!("{}", serde_json::to_string(report).expect("plain data"));
}

pub(crate) fn answer<T: Serialize>(report: impl Fn() -> T) -> ! {
    for _ in io::stdin().lines().map_while(Result::ok) {
        say(&report());
    }
    process::exit(0)
}
