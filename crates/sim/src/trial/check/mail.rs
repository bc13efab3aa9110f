//! Whether numbered messages arrive once and in order, and before an ending that was announced.

use std::collections::{BTreeSet, VecDeque};

use crate::trial::outcome::{Verdict, require};

/// Unreliable pushes whose arrival is remembered, and sessions whose start is.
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
    const RELIABLE: [Self; 2] = [Self::Push, Self::Event];
}

/// The numbered messages for one user.
#[derive(Default)]
pub(in crate::trial) struct Mail {
    streams: [Stream; Route::ALL.len()],
    unreliable: BTreeSet<u32>,
    /// For each of the server's sessions that the client may be in or may still hear of, how many
    /// had been sent before it on each reliable route. Oldest first.
    starts: VecDeque<[u32; 2]>,
}

/// Counts of one route's messages, in the user's whole life.
#[derive(Default)]
struct Stream {
    sent: u32,
    /// Those sent before the server's newest session began.
    sent_before_session: u32,
    /// One more than the newest that has arrived.
    arrived: u32,
    /// The first that the client's present session has brought.
    first: Option<u32>,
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
        if self.starts.len() == MAX_REMEMBERED {
            self.starts.pop_front();
        }
        self.starts.push_back(self.sent());
    }

    pub(in crate::trial) fn handle_client_session(&mut self) {
        // A session of which something has arrived is over, and so are all before it.
        let arrived = Route::RELIABLE.map(|route| self.streams[route as usize].arrived);
        (self.starts).retain(|start| start[0] >= arrived[0] && start[1] >= arrived[1]);
        for stream in &mut self.streams {
            stream.first = None;
        }
    }

    /// The server has told the client why its session ends. All that was sent to it comes first.
    pub(in crate::trial) fn handle_farewell(&self) -> Verdict {
        let brought = Route::RELIABLE.map(|route| {
            let stream = &self.streams[route as usize];
            stream.first.map(|first| first..stream.arrived)
        });
        let ends = self.starts.iter().copied().skip(1).chain([self.sent()]);
        let sessions = self.starts.iter().zip(ends).map(|(start, end)| {
            [0, 1].map(|route| Some(start[route]..end[route]).filter(|sent| !sent.is_empty()))
        });
        let sessions: Vec<_> = sessions.collect();
        require!(
            sessions.contains(&brought),
            Messages,
            "an ending came after the pushes and events {brought:?}, and not after one of {sessions:?}"
        );
        Ok(())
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
        let latest = match stream.first.is_some() {
            true => stream.arrived,
            false => stream.arrived.max(stream.sent_before_session),
        };
        require!(
            (stream.arrived..=latest).contains(&nth),
            Messages,
            "{route:?} {nth} arrived when {latest} was due"
        );
        (stream.arrived, stream.first) = (nth + 1, stream.first.or(Some(nth)));
        Ok(())
    }

    /// A reliable route on which something that was sent to the present session has not arrived.
    pub(in crate::trial) fn awaited(&self) -> Option<Route> {
        Route::RELIABLE.into_iter().find(|route| {
            let stream = &self.streams[*route as usize];
            stream.arrived.max(stream.sent_before_session) < stream.sent
        })
    }

    fn sent(&self) -> [u32; 2] {
        Route::RELIABLE.map(|route| self.streams[route as usize].sent)
    }
}
