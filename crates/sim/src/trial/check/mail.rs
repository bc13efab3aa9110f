//! Whether numbered messages arrive once and in order.

use std::collections::BTreeSet;

use crate::trial::outcome::{Verdict, require};

/// Unreliable pushes whose arrival is remembered.
const MAX_REMEMBERED: usize = 256;

/// How a numbered message travels. Its number's remainder says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::trial) enum Route {
    Push,
    Event,
    Unreliable,
}

impl Route {
    pub(in crate::trial) const ALL: [Self; 3] = [Self::Push, Self::Event, Self::Unreliable];
}

/// The numbered messages for one user.
#[derive(Default)]
pub(in crate::trial) struct Mail {
    streams: [Stream; Route::ALL.len()],
    unreliable: BTreeSet<u32>,
}

/// Counts of one route's messages, in the user's whole life.
#[derive(Default)]
struct Stream {
    sent: u32,
    /// Those sent before the server's newest session began.
    sent_before_session: u32,
    /// One more than the newest that has arrived.
    arrived: u32,
    /// The client's present session has brought one.
    flowing: bool,
}

impl Mail {
    /// The number for the next message on `route`.
    pub(in crate::trial) fn next_number(&self, route: Route) -> u32 {
        self.streams[route as usize].sent * Route::ALL.len() as u32 + route as u32
    }

    pub(in crate::trial) fn note_sent(&mut self, route: Route) {
        self.streams[route as usize].sent += 1;
    }

    pub(in crate::trial) fn handle_server_session(&mut self) {
        for stream in &mut self.streams {
            stream.sent_before_session = stream.sent;
        }
    }

    pub(in crate::trial) fn handle_client_session(&mut self) {
        for stream in &mut self.streams {
            stream.flowing = false;
        }
    }

    pub(in crate::trial) fn handle_arrival(&mut self, number: u32) -> Verdict {
        let routes = Route::ALL.len() as u32;
        let (route, nth) = (Route::ALL[(number % routes) as usize], number / routes);
        let stream = &mut self.streams[route as usize];
        require!(
            nth < stream.sent,
            Messages,
            "{route:?} {nth} was never sent"
        );
        if route == Route::Unreliable {
            let is_new = self.unreliable.insert(nth);
            require!(is_new, Messages, "unreliable push {nth} arrived twice");
            if self.unreliable.len() > MAX_REMEMBERED {
                self.unreliable.pop_first();
            }
            return Ok(());
        }
        // What was sent to an earlier session may have gone down with it.
        let latest = match stream.flowing {
            true => stream.arrived,
            false => stream.arrived.max(stream.sent_before_session),
        };
        require!(
            (stream.arrived..=latest).contains(&nth),
            Messages,
            "{route:?} {nth} arrived when {latest} was due"
        );
        (stream.arrived, stream.flowing) = (nth + 1, true);
        Ok(())
    }

    /// A reliable route on which something that was sent to the present session has not arrived.
    pub(in crate::trial) fn awaited(&self) -> Option<Route> {
        [Route::Push, Route::Event].into_iter().find(|route| {
            let stream = &self.streams[*route as usize];
            stream.arrived.max(stream.sent_before_session) < stream.sent
        })
    }
}
