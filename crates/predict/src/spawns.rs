//! Predicted spawns, such as shots: drawn at once, and later paired with the server's copy by a key
//! that both ends derive from the input's tick.
//!
//! A spawn starts at the predicted time, and its copy is drawn at render time, well behind it. The
//! hand-over closes that gap by flying at about half speed, so that nothing moves backward.

use derive_where::derive_where;
use tickwire_delta::Delta;
use tickwire_game::{Game, NetId, SpawnKey, Tick};

use crate::SceneEvent;
use crate::event_queue::SceneEvents;
use crate::moment::Moment;
use crate::remote::RemoteWorld;
use crate::stepper::Stepper;

/// The entities that this client's own steps have made.
#[derive_where(Default)]
pub(crate) struct Spawns<G: Game> {
    spawns: Vec<Spawn<G::Entity>>,
}

struct Spawn<E> {
    key: SpawnKey,
    born: f64,
    previous: E,
    current: E,
    /// The tick on which its own step ended it. It waits there.
    ended: Option<Tick>,
    /// The server's copy.
    copy: Option<NetId>,
    /// How much of what is drawn is the server's copy.
    handed_over: f64,
}

impl<G: Game> Spawns<G> {
    pub(crate) fn add(&mut self, key: SpawnKey, state: G::Entity, now: f64) {
        self.spawns.push(Spawn {
            key,
            born: now,
            previous: state.clone(),
            current: state,
            ended: None,
            copy: None,
            handed_over: 0.0,
        });
    }

    pub(crate) fn step(&mut self, tick: Tick, stepper: &mut Stepper<'_, G>) {
        for spawn in &mut self.spawns {
            spawn.previous.clone_from(&spawn.current);
            if spawn.ended.is_none() {
                stepper.step_spawned(spawn.copy, &mut spawn.current, tick);
                spawn.ended = stepper.output.despawn.then_some(tick);
            }
        }
    }

    /// Pairs the server's entity `id` with the spawn waiting under `key`, if there is one.
    pub(crate) fn confirm(&mut self, key: SpawnKey, id: NetId) -> bool {
        let mut waiting = self.spawns.iter_mut().filter(|spawn| spawn.copy.is_none());
        let spawn = waiting.find(|spawn| spawn.key == key);
        spawn.map(|spawn| spawn.copy = Some(id)).is_some()
    }

    /// Moves hand-overs on by a frame, and drops the spawns that are done with.
    pub(crate) fn advance(
        &mut self,
        frame: f64,
        remote: &RemoteWorld<G>,
        events: &mut SceneEvents<G>,
        moment: Moment<'_>,
    ) {
        let Moment { times, config } = moment;
        let render = times.render.unwrap_or(times.predicted);
        let gap = times.predicted.since(render).max(1.0) / f64::from(times.rate.hz());
        self.spawns.retain_mut(|spawn| {
            let overtaken = spawn.ended.is_some_and(|ended| render.tick() >= ended);
            let Some(id) = spawn.copy else {
                let expired =
                    overtaken || times.now - spawn.born > config.spawn_timeout.as_secs_f64();
                if expired {
                    tracing::debug!(key = ?spawn.key, "the server did not confirm a predicted spawn");
                    events.notify(SceneEvent::SpawnExpired(spawn.key));
                }
                return !expired;
            };
            // One that has stopped lets the copy come to it.
            if spawn.ended.is_none() || overtaken {
                spawn.handed_over += frame / (2.0 * gap);
            }
            spawn.handed_over < 1.0 && remote.get(id).is_some()
        });
    }

    pub(crate) fn expire_all(&mut self, events: &mut SceneEvents<G>) {
        for spawn in self.spawns.drain(..).filter(|spawn| spawn.copy.is_none()) {
            events.notify(SceneEvent::SpawnExpired(spawn.key));
        }
    }

    /// The spawns that the server has not named.
    pub(crate) fn unconfirmed(
        &self,
        moment: Moment<'_>,
    ) -> impl Iterator<Item = (SpawnKey, G::Entity)> {
        let waiting = self.spawns.iter().filter(|spawn| spawn.copy.is_none());
        waiting.map(move |spawn| (spawn.key, spawn.draw(moment)))
    }

    /// What to draw for the server's entity `id`, given its interpolated state.
    pub(crate) fn blend(&self, id: NetId, copy: G::Entity, moment: Moment<'_>) -> G::Entity {
        let Some(spawn) = self.spawns.iter().find(|spawn| spawn.copy == Some(id)) else {
            return copy;
        };
        let mut state = copy.clone();
        state.nudge(&copy, &spawn.draw(moment), 1.0 - spawn.handed_over as f32);
        state
    }
}

impl<E: Delta> Spawn<E> {
    fn draw(&self, moment: Moment<'_>) -> E {
        E::interpolate(
            &self.previous,
            &self.current,
            moment.times.predicted.fraction(),
        )
    }
}
