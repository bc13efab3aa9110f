//! One bot: a real client, a script, and its measurements.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire::client::{DevAuth, Mode, State};
use tickwire::prelude::*;
use tickwire::rpg::content::StatId;
use tickwire::rpg::{Actor, Command, Entity, Rpg, Wander};
use tickwire_game::EntityUpdate;
use tokio::task::JoinSet;

use super::Swarm;
use super::homes::Homes;
use super::hunt::Hunt;
use super::journal::{Entry, Journal};
use super::latency::{Latencies, Unconfirmed};
use super::socket::Meter;
use super::tally::Tally;
use crate::ledger::Ledger;

/// The start of a session is left out of rates and corrections.
pub(super) const WARM_UP: Duration = Duration::from_secs(3);
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Bot {
    client: Client<Rpg>,
    user: String,
    script: Wander,
    hunt: Option<Hunt>,
    /// The session and the experience of its last line in the journal.
    noted: Option<(u64, i32)>,
    /// A home that is too far to walk to.
    warp: Option<[f32; 2]>,
    /// Where a bot that decodes no states reckons it is.
    reckoned: Option<[f32; 3]>,
    meter: Meter,
    last_frame: Instant,
    last_sample: Option<Sample>,
    unconfirmed: Unconfirmed,
    received: Vec<EntityUpdate<Entity>>,
    server_ids: HashMap<NetId, NetId>,
    pub(super) tally: Tally,
    pub(super) mode: Option<Mode>,
    pub(super) lane_declined: Option<String>,
}

/// A reading of a session's running totals.
#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    joined: Instant,
    totals: Tally,
}

impl Bot {
    pub(super) fn launch(
        swarm: &Swarm,
        index: usize,
        homes: &Homes,
        drivers: &mut JoinSet<()>,
    ) -> anyhow::Result<Self> {
        let (seed, conditions) = (index as u64, swarm.conditions);
        let (meter, blind) = (
            Meter::default(),
            !index.is_multiple_of(swarm.sighted_one_in),
        );
        let socket_meter = meter.clone();
        let user = format!("{}-{index}", swarm.name);
        let auth = DevAuth::with_secrets(user.clone(), swarm.login_secrets.clone());
        let mut builder = ClientBuilder::gateway(Arc::clone(&swarm.game), &swarm.gateway, auth)
            .config(swarm.config.clone())
            .classic(Arc::clone(&swarm.adapter))
            .destination(swarm.destination_of(index))
            .datagram_socket(move |server| match blind {
                true => socket_meter.open_unwatched(server),
                false => socket_meter.open(server, conditions, seed),
            });
        // A hunter has to see the others.
        if !swarm.hunt {
            builder = builder.for_load(blind);
        }
        if let Some(tls) = &swarm.tls {
            builder = builder.tls(tls.clone());
        }
        let (client, driver) = builder.connect_with_driver()?;
        drivers.spawn(driver);
        let home = homes.of(index);
        Ok(Self {
            client,
            user,
            script: Wander::new(seed, home, homes.roaming),
            hunt: swarm.hunt.then(Hunt::default),
            noted: None,
            warp: Some(home).filter(|home| *home != [0.0; 2]),
            reckoned: blind.then_some([home[0], home[1], 0.0]),
            meter,
            last_frame: Instant::now(),
            last_sample: None,
            unconfirmed: Unconfirmed::default(),
            received: Vec::new(),
            server_ids: HashMap::new(),
            tally: Tally::default(),
            mode: None,
            lane_declined: None,
        })
    }

    pub(super) fn frame(&mut self, swarm: &Swarm, latencies: &mut Latencies) {
        let now = Instant::now();
        let dt = (now - std::mem::replace(&mut self.last_frame, now)).as_secs_f32();
        let dt = dt * swarm.speed as f32;
        if let Some(position) = self.position() {
            let hunt = self.hunt.as_mut();
            let hunting = hunt.and_then(|hunt| hunt.input(&self.client, position, now));
            let input = hunting.unwrap_or_else(|| self.script.input(position, dt));
            self.client.set_input(input);
            for (axis, heading) in self.reckoned.iter_mut().flatten().zip(input.direction) {
                *axis += heading * Actor::DEFAULT_SPEED * dt;
            }
        }
        let on_lane = self
            .client
            .join_info()
            .is_some_and(|info| info.mode == Mode::Lane);
        self.client.update_inspecting(now, |update| {
            self.unconfirmed.note_update(update, now, latencies);
            match &swarm.ledger {
                Some(ledger) if on_lane => {
                    let mut reader = ledger.reader();
                    for state in &update.entities {
                        self.tally.count_check(reader.confirms(state));
                    }
                }
                // Checking these needs the client, to look up names or the mode.
                Some(_) => self.received.extend_from_slice(&update.entities),
                None => {}
            }
        });
        if self.reckoned.is_some() {
            self.meter.poke();
        } else if let Some(tick) = self.client.scene().and_then(|scene| scene.tick())
            && self
                .last_sample
                .is_some_and(|last| now - last.joined >= WARM_UP)
        {
            self.unconfirmed.note_frame(tick, now);
        }
        while let Some(event) = self.client.poll_event() {
            if let Event::Joined(info) = event {
                self.mode = Some(info.mode);
                self.lane_declined = info.lane_declined.map(|why| why.as_str().to_owned());
                self.begin_session(now);
            }
        }
        if let Some(ledger) = &swarm.ledger {
            self.check_received(ledger, swarm);
        }
        if self
            .last_sample
            .is_some_and(|last| now - last.at >= SAMPLE_INTERVAL)
        {
            self.sample();
        }
    }

    /// Writes a line for the first state of a session, and for each change of experience.
    pub(super) fn note_progress(&mut self, journal: &Journal) -> anyhow::Result<()> {
        let own = self.client.scene().and_then(|scene| {
            let actor = scene.predicted(scene.controlled().next()?)?.actor()?;
            Some((self.tally.joins, actor.stat(StatId::EXPERIENCE)?))
        });
        if let (Some((session, experience)), Some(info)) = (own, self.client.join_info())
            && own != std::mem::replace(&mut self.noted, own)
        {
            journal.write(&Entry {
                user: &self.user,
                session,
                server: info.server.to_string(),
                experience,
            })?;
        }
        Ok(())
    }

    /// Adds what has happened since the previous sample to the tally.
    pub(super) fn sample(&mut self) {
        let (Some(last), Some(scene)) = (self.last_sample, self.client.scene()) else {
            return;
        };
        let (at, stats) = (Instant::now(), self.client.stats());
        let (down_bytes, up_bytes) = self.meter.bytes();
        let totals = Tally {
            snapshots: stats.snapshots,
            down_bytes,
            up_bytes,
            reconciles: stats.scene.reconciles,
            corrections: stats.scene.corrections,
            correction_sum: stats.scene.correction_sum,
            ..Tally::default()
        };
        let mut added = totals.since(&last.totals);
        if last.at < last.joined + WARM_UP {
            self.tally.snapshots += added.snapshots;
        } else {
            let others = stats.entities.saturating_sub(scene.controlled().count());
            added.seconds = (at - last.at).as_secs_f64();
            if self.reckoned.is_none() {
                added.sighted_seconds = added.seconds;
                added.in_view_seconds = others as f64 * added.seconds;
            }
            self.tally += added;
        }
        self.last_sample = Some(Sample { at, totals, ..last });
    }

    pub(super) fn is_playing(&self) -> bool {
        self.client.state() == State::InWorld
    }

    pub(super) fn has_given_up(&self) -> bool {
        matches!(self.client.state(), State::Disconnected | State::Ended)
    }

    pub(super) fn has_an_outcome(&self) -> bool {
        self.is_playing() || self.problem().is_some()
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.client.stats().last_problem
    }

    fn position(&self) -> Option<[f32; 3]> {
        let scene = self.client.scene()?;
        if self.reckoned.is_some() {
            return self.reckoned;
        }
        scene
            .predicted(scene.controlled().next()?)
            .map(Entity::position)
    }

    fn begin_session(&mut self, now: Instant) {
        self.tally.joins += 1;
        self.server_ids.clear();
        self.unconfirmed = Unconfirmed::default();
        self.last_sample = Some(Sample {
            at: now,
            joined: now,
            totals: Tally::default(),
        });
        if let Some(home) = self.warp {
            // Against a server that has no such command, the bot walks there.
            self.client.command(&Command::Warp(home)).ok();
        }
    }

    fn check_received(&mut self, ledger: &Ledger, swarm: &Swarm) {
        let mut reader = ledger.reader();
        for state in self.received.drain(..) {
            let right = if self.mode == Some(Mode::Lane) {
                reader.confirms(&state)
            } else {
                let known = self.server_ids.get(&state.id).copied();
                let id = known.or_else(|| ledger.id_of(&self.client.classic_name(state.id)?));
                id.is_some_and(|id| {
                    self.server_ids.insert(state.id, id);
                    reader.confirms_classic(id, &state, &*swarm.adapter)
                })
            };
            self.tally.count_check(right);
        }
    }
}
