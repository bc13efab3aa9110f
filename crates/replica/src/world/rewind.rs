//! Lag compensation: entities as they were, and as a player drew them.
//!
//! What must stay true: a player's view is found from the states that its client has, by the
//! functions that the client draws with.

use tickwire_delta::{Quantized, View};
use tickwire_game::internal::attachment::Stance;
use tickwire_game::internal::motion::{self, MAX_EXTRAPOLATION, Sample};
use tickwire_game::{Game, NetId, Tick, TickTime};

use crate::history::History;
use crate::shown::Snapshot;
use crate::{Player, PlayerId, World};

/// What a player was drawing an entity from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Its own prediction.
    Prediction,
    /// No snapshot is known to have arrived, so the ticks around its view time stand in.
    Ticks,
    /// Snapshots.
    Snapshots(Bracket),
}

/// The snapshots around a view time that had news of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bracket {
    /// The last one up to that time, or else the oldest that arrived.
    pub from: Tick,
    /// The capture before `from`. `None` if no snapshot lists the entity, which has been resting.
    pub previous: Option<Tick>,
    /// The first one after that time, with the last before it that was silent about the entity.
    pub to: Option<(Tick, Tick)>,
    /// Without that, the one before `from`.
    pub older: Option<Tick>,
}

/// Lag compensation.
impl<G: Game> World<G> {
    /// An entity as `player` was drawing it when it made this tick's input: what to test a shot
    /// against. `None` if it had not appeared yet, or had gone. One that has been despawned since
    /// is still found.
    ///
    /// It is the present state if the server keeps no history, if the input had no view time, or
    /// if the player controls or [predicts](Game::prediction) the entity. A child is given in world
    /// terms, on its parent as the player was drawing that.
    pub fn as_seen_by(&self, player: PlayerId, id: NetId) -> Option<G::Entity> {
        let present = |id| self.entity(id).cloned().map(Stance::of);
        let ancestor = |id| self.stance_seen_by(player, id).or_else(|| present(id));
        self.stance_seen_by(player, id)?.place::<G>(&ancestor)
    }

    /// An entity as it was at `time`, moved into the recorded window, and in world terms. `None` if
    /// it did not exist then, or if the server keeps no history.
    pub fn at(&self, id: NetId, time: TickTime) -> Option<G::Entity> {
        let find = |id| self.stance_at(id, time);
        find(id)?.place::<G>(&find)
    }

    fn stance_seen_by(&self, player: PlayerId, id: NetId) -> Option<Stance<G::Entity>> {
        let viewer = self.player(player)?;
        let view = self.history.as_ref().zip(viewer.view_time);
        let present = || self.entity(id).cloned().map(Stance::of);
        let Some((history, time)) = view.filter(|_| self.controller(id) != Some(player)) else {
            return present();
        };
        let sight = Sight {
            world: self,
            history,
            oldest: history.window().map_or(self.tick, |window| *window.start()),
            viewer,
            id,
        };
        let find = || match self.predictable.is_predicted_by(player, id) {
            true => Basis::Prediction,
            false => sight.bracket(time).map_or(Basis::Ticks, Basis::Snapshots),
        };
        match self.observe_rewind((player, id), find) {
            Basis::Prediction => present(),
            Basis::Ticks => self.stance_at(id, time),
            Basis::Snapshots(bracket) => sight.at(time, bracket),
        }
    }

    fn stance_at(&self, id: NetId, time: TickTime) -> Option<Stance<G::Entity>> {
        let history = self.history.as_ref()?;
        let (oldest, newest) = history.window()?.into_inner();
        let before = history.sample(id, time.tick().clamp(oldest, newest))?;
        let after = (time.fraction() > 0.0).then(|| history.sample(id, before.tick.next()));
        Some(match after.flatten() {
            Some(after) => Stance::between::<G>(&before, &after, time),
            None => Stance::of(before.state),
        })
    }
}

/// One entity, as one player's client knows it.
struct Sight<'a, G: Game> {
    world: &'a World<G>,
    history: &'a History<G>,
    oldest: Tick,
    viewer: &'a Player<G>,
    id: NetId,
}

impl<G: Game> Sight<'_, G> {
    /// `None` if no snapshot up to `time` has arrived.
    fn bracket(&self, time: TickTime) -> Option<Bracket> {
        let snapshots = self.viewer.shown.snapshots();
        let passed = snapshots.partition_point(|one| one.tick <= time.tick());
        let arrived = |one: &&Snapshot| one.has_arrived();
        let mut earlier = snapshots.range(..passed).rev().filter(arrived);
        let later = snapshots.range(passed..).filter(arrived);
        let newest = earlier.clone().next()?;

        let mut older = earlier.clone().filter(|one| self.has_news(one));
        let listed = older.next();
        let to = later.clone().find(|one| self.has_news(one)).map(|to| {
            let quiet = later.take_while(|one| one.tick < to.tick).last();
            (to.tick, quiet.unwrap_or(newest).tick)
        });
        Some(Bracket {
            from: listed.or_else(|| earlier.next_back())?.tick,
            previous: listed.map(|one| one.previous),
            to,
            older: to.is_none().then(|| Some(older.next()?.tick)).flatten(),
        })
    }

    fn at(&self, time: TickTime, bracket: Bracket) -> Option<Stance<G::Entity>> {
        let Bracket { from, to, .. } = bracket;
        let before = self.sample(from);
        let is_resting = |before| {
            bracket
                .previous
                .is_none_or(|it| self.is_resting(before, it))
        };

        let Some((to, quiet)) = to else {
            let before = before?;
            let previous = bracket.older.and_then(|older| self.sample(older));
            let limit = (self.world.tick_rate(), MAX_EXTRAPOLATION);
            return Some(Stance::of(match previous.or_else(|| self.start()) {
                Some(previous) if !is_resting(&before) => {
                    motion::beyond::<G>(&previous, &before, time, limit)
                }
                _ => before.state,
            }));
        };
        let after = self.sample(to);
        let Some(mut before) = before else {
            let start = self
                .start()
                .filter(|start| (from..=time.tick()).contains(&start.tick))?;
            let after = after.or_else(|| self.end(&start))?;
            return (after.teleports == 0).then(|| Stance::between::<G>(&start, &after, time));
        };
        let Some(after) = after.or_else(|| self.end(&before)) else {
            return Some(Stance::of(before.state));
        };
        // One that was resting sets off after the last snapshot that was silent about it. A classic
        // client takes any silence for rest.
        if quiet > from && (self.viewer.classic || is_resting(&before)) {
            before.tick = quiet.min(after.tick - 1);
        }
        Some(Stance::between::<G>(&before, &after, time))
    }

    /// Whether a snapshot gave the client the entity's state, or showed that there was none.
    fn has_news(&self, snapshot: &Snapshot) -> bool {
        snapshot.shows(self.id) || self.sample(snapshot.tick).is_none()
    }

    /// The oldest state on record stands in for any before it.
    fn sample(&self, tick: Tick) -> Option<Sample<G::Entity>> {
        let sample_of = |id| self.history.sample(id, tick.max(self.oldest));
        let mut sample = sample_of(self.id)?;
        // A classic client is sent world positions, and knows of no parents.
        if self.viewer.classic {
            let find = |id| Some(Stance::of(sample_of(id)?.state));
            sample.state = Stance::of(sample.state).place::<G>(&find)?;
        }
        Some(sample)
    }

    fn is_resting(&self, sample: &Sample<G::Entity>, previous: Tick) -> bool {
        let sent = |state: &G::Entity| Quantized::new(state, View::Public);
        let previous = self.sample(previous);
        previous.is_some_and(|previous| sent(&previous.state) == sent(&sample.state))
    }

    /// Where a step started it. Only the lane carries that, and only if it has not jumped since.
    fn start(&self) -> Option<Sample<G::Entity>> {
        let lives = &self.world.lives;
        let serial = match self.world.entities.get(self.id) {
            Some(record) => record.serial,
            None => lives.end_of(self.id)?.sample.serial,
        };
        let start = lives.start_of(serial).filter(|_| !self.viewer.classic)?;
        Some(Sample {
            tick: start.tick - 1,
            state: start.state.clone(),
            teleports: 0,
        })
    }

    /// Where it ended, on the same terms.
    fn end(&self, last: &Sample<G::Entity>) -> Option<Sample<G::Entity>> {
        let end = self.world.lives.end_of(self.id)?;
        (end.teleports == last.teleports && !self.viewer.classic).then(|| Sample {
            tick: end.tick,
            state: end.state.clone(),
            teleports: end.teleports,
        })
    }
}
