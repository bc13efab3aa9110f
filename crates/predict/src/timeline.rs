use std::collections::VecDeque;

use tickwire_game::{Game, NetId, Tick, TimedEvent};

use crate::SceneEvent;
use crate::event::EventQueue;
use crate::moment::Moment;
use crate::remote::Remote;

/// Seconds beyond the longest interpolation delay after which a change stops waiting for its tick.
const GRACE: f64 = 0.5;

/// Changes that wait, in the server's order, for render time to reach them.
pub(crate) struct Timeline<G: Game> {
    waiting: VecDeque<Entry<G::Event>>,
}

pub(crate) enum Change<E> {
    Appear(NetId),
    Remove(NetId),
    Event(E),
}

struct Entry<E> {
    tick: Tick,
    arrived: f64,
    change: Change<E>,
}

impl<G: Game> Timeline<G> {
    pub(crate) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
        }
    }

    pub(crate) fn push(&mut self, tick: Tick, arrived: f64, change: Change<G::Event>) {
        self.waiting.push_back(Entry {
            tick,
            arrived,
            change,
        });
    }

    /// Applies the changes that are due, and early ones if too many are waiting.
    pub(crate) fn release(
        &mut self,
        remote: &mut Remote<G>,
        events: &mut EventQueue<G::Event>,
        moment: Moment<'_>,
    ) {
        while let Some(entry) = self.waiting.pop_front() {
            if self.waiting.len() < moment.config.max_events && !entry.is_due(remote, moment) {
                self.waiting.push_front(entry);
                return;
            }
            entry.apply(remote, events);
        }
    }

    pub(crate) fn release_all(
        &mut self,
        remote: &mut Remote<G>,
        events: &mut EventQueue<G::Event>,
    ) {
        for entry in self.waiting.drain(..) {
            entry.apply(remote, events);
        }
    }
}

impl<E> Entry<E> {
    fn apply<G: Game<Event = E>>(self, remote: &mut Remote<G>, events: &mut EventQueue<E>) {
        match self.change {
            Change::Appear(id) => reveal(id, remote, events),
            Change::Remove(id) => {
                // It may have come back into view since.
                if remote
                    .get(id)
                    .is_some_and(|track| track.leaving == Some(self.tick))
                {
                    remove(id, remote, events);
                }
            }
            Change::Event(event) => {
                events.push(SceneEvent::Event(TimedEvent::new(self.tick, event)))
            }
        }
    }

    fn is_due<G: Game>(&self, remote: &Remote<G>, moment: Moment<'_>) -> bool {
        let Moment { times, config } = moment;
        let patience = config.max_interpolation_delay.as_secs_f64() + GRACE;
        if !config.interpolation || times.now - self.arrived > patience {
            return true;
        }
        let unbracketed = |id| {
            let track = remote.get(id);
            track.is_some_and(|track| !(track.is_bracketed() || track.visible))
        };
        let deferral = match (&self.change, config.defer_until_bracketed) {
            (Change::Appear(id), Some(bound)) if unbracketed(*id) => moment.ticks(bound),
            _ => 0.0,
        };
        times
            .render
            .is_some_and(|render| render.since(self.tick) >= deferral)
    }
}

/// Starts drawing an entity, unless it is drawn already.
pub(crate) fn reveal<G: Game>(
    id: NetId,
    remote: &mut Remote<G>,
    events: &mut EventQueue<G::Event>,
) {
    if let Some(track) = remote.get_mut(id).filter(|track| !track.visible) {
        track.visible = true;
        events.push(SceneEvent::Appeared(id));
    }
}

/// Forgets an entity.
pub(crate) fn remove<G: Game>(
    id: NetId,
    remote: &mut Remote<G>,
    events: &mut EventQueue<G::Event>,
) {
    if remote.remove(id).is_some_and(|track| track.visible) {
        events.push(SceneEvent::Removed(id));
    }
}
