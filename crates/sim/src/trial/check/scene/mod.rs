//! What is checked in a client's frames: its shots, its motion, and the server's rewinds to them.

mod film;
mod motion;
mod rewind;
mod riders;
mod spawns;

use std::time::Duration;

use derive_where::derive_where;
use tickwire_client::{Client, Event, Mode};
use tickwire_game::Game;

pub(crate) use self::film::Film;
use self::film::{Frame, Knowledge};
use self::motion::Motion;
use self::rewind::Rewinds;
pub(in crate::trial) use self::rewind::Views;
use self::riders::Cast;
use self::spawns::{Spans, Spawns};
use super::record::Record;
use crate::FaultReport;
use crate::trial::outcome::Verdict;

/// How late a shot's news may be for it still to leave the muzzle, less a margin.
const CATCH_UP: Duration = Duration::from_millis(240);
/// How long after an acknowledgement may have been lost a rewind can still depend on it.
const AFTERMATH: Duration = Duration::from_secs(3);

/// What one user sees.
#[derive_where(Default)]
pub(in crate::trial) struct Eyes<G: Game> {
    session: Session<G>,
    /// A session has ended in this beat.
    has_changed: bool,
    sound_from: Duration,
    repeated: u64,
}

#[derive_where(Default)]
struct Session<G: Game> {
    is_blind: bool,
    known: Knowledge<G::Entity>,
    last_frame: Option<Frame<G::Entity>>,
    spawns: Spawns,
    motion: Motion,
    cast: Cast,
    rewinds: Rewinds<G::Entity>,
}

impl<G: Game> Eyes<G> {
    /// The client has been replaced.
    pub(in crate::trial) fn forget(&mut self) {
        self.session = Session::default();
    }

    /// Notes that the client has applied updates outside a frame, as it does when it is told to
    /// transfer. What it knows is then unknown, for as long as the session lasts.
    pub(in crate::trial) fn look_away(&mut self) {
        self.session.is_blind = true;
    }

    /// Notes that what the client sends may not be reaching the server.
    pub(in crate::trial) fn doubt_uplink(&mut self, now: Duration) {
        self.sound_from = now + AFTERMATH;
    }

    pub(in crate::trial) fn handle_event(&mut self, event: &Event<G>) -> Verdict {
        match event {
            Event::Scene(event) => {
                self.session.cast.handle_event(event);
                self.session.spawns.handle_event(event)
            }
            Event::Disconnected(_) => {
                self.has_changed = true;
                std::mem::take(&mut self.session).spawns.handle_end()
            }
            _ => Ok(()),
        }
    }

    /// Checks the frames of a beat, after its events.
    pub(in crate::trial) fn check_frames(
        &mut self,
        film: Film<G>,
        client: &mut Client<G>,
        report: &mut FaultReport,
    ) -> Verdict {
        // If the next session is on already, its first frames cannot be told from the last one's.
        let has_changed = std::mem::take(&mut self.has_changed);
        self.session.is_blind |= has_changed && client.scene().is_some();
        let frames = if has_changed || self.session.is_blind {
            Vec::new()
        } else {
            film.frames
        };
        if let Some(scene) = client.scene().filter(|_| !frames.is_empty()) {
            self.session.cast.check(scene)?;
        }
        let (mut timeout, mut interpolates) = (Duration::ZERO, true);
        client.configure_scene(|config| {
            (timeout, interpolates) = (config.spawn_timeout, config.interpolation)
        });
        let Some(rate) = client.scene().map(|scene| scene.tick_rate()) else {
            return Ok(());
        };
        let spans = Spans {
            timeout: rate.ticks_covering(timeout),
            catch_up: CATCH_UP.as_secs_f64() * f64::from(rate.hz()) * f64::from(interpolates),
        };
        let (session, classic) = (&mut self.session, is_classic(client));
        for mut frame in frames {
            session.known.learn(&mut frame);
            riders::check(&frame, &session.known, report)?;
            if let Some(before) = &session.last_frame {
                (session.spawns).check((before, &frame), &session.known, spans, report)?;
                (session.motion).check((before, &frame), &session.known, report)?;
            }
            let name_of = |id| classic.then(|| client.classic_name(id)).flatten();
            session.rewinds.add(&frame, &session.known, name_of);
            session.last_frame = Some(frame);
        }
        session.spawns.conclude(spans)
    }

    /// Checks what the server of the user's session has rewound since the last call. `repeated`
    /// counts the ticks so far that had no input of their own, and so no true view time.
    pub(in crate::trial) fn check_rewinds(
        &mut self,
        (user, client): (&str, &Client<G>),
        (record, repeated): (&Record<G>, u64),
        now: Duration,
        report: &mut FaultReport,
    ) -> Verdict {
        let (session, classic) = (&mut self.session, is_classic(client));
        let is_fresh = std::mem::replace(&mut self.repeated, repeated) == repeated;
        // Classic snapshots need no acknowledgement.
        let is_sound = !session.is_blind && (classic || (is_fresh && self.sound_from <= now));
        (session.rewinds).check((user, classic), (record, &session.known), is_sound, report)
    }
}

fn is_classic<G: Game>(client: &Client<G>) -> bool {
    client
        .join_info()
        .is_some_and(|info| info.mode != Mode::Lane)
}
