//! Saves: their order, their retries, and what follows when one is lost.
//!
//! Each player has a queue, and a save runs when it is first in the queues of all its players. A
//! lost save of several players leaves the world ahead of the store in a way that no later save of
//! one of them may pass on: half a trade would be kept. So those later saves are lost with it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickwire_game::Game;

use super::calls::erase;
use super::task::{Outcome, Work};
use super::{Finished, Leaving, Purpose, TaskError, TaskId};
use crate::journal::Edit;
use crate::{Player, PlayerId, World};

/// The pause before a save's second attempt. It doubles with each one after that.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The reason that a player is given when it can no longer be saved.
const KICK: &str = "save_failed";

/// Whose data a load or a save is for, and the fence that the store checks it by.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SaveKey {
    /// The account.
    pub user_id: String,
    /// The character; empty if the game has no such choice.
    pub character_id: String,
    /// Where this load or save comes among all those of the user.
    pub fence: Fence,
}

/// A fencing token: it orders one user's loads and saves, on whatever servers they are made.
///
/// A write can reach a store late, from a server that was cut off or an attempt that timed out. So
/// a store keeps the highest fence that it has seen, in a load or a save, beside the data. It
/// answers a lower one with [`TaskError::Superseded`], and changes nothing. An equal one is a retry.
/// Fences compare by `slot` and then by `save`, and both fit a signed 64-bit column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fence {
    /// Rises with each slot that the user takes: it is [`Player::fence`].
    pub slot: u64,
    /// 0 for the load, and rises with each save.
    pub save: u64,
}

impl SaveKey {
    pub(super) fn of<G: Game>(player: &Player<G>, save: u64) -> Self {
        let slot = player.fence;
        Self::new(&player.user_id, &player.character_id, Fence { slot, save })
    }

    /// A key of your own making, to test a store with.
    pub fn new(user_id: &str, character_id: &str, fence: Fence) -> Self {
        Self {
            user_id: user_id.to_owned(),
            character_id: character_id.to_owned(),
            fence,
        }
    }
}

/// Counts a world's saves, in the order in which they were asked for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SaveId(u64);

type Attempt = Box<dyn FnMut() -> Work + Send>;

#[derive(Default)]
pub(crate) struct Saves {
    issued: u64,
    unfinished: BTreeMap<SaveId, Save>,
    queues: BTreeSet<(PlayerId, SaveId)>,
    pub(crate) lost: u64,
    pub(crate) retried: u64,
}

struct Save {
    /// Each once, with its user.
    players: BTreeMap<PlayerId, String>,
    attempt: Attempt,
    /// The attempt or the pause under way. `None` while the save waits its turn.
    current: Option<TaskId>,
    deadline: TaskId,
    pause: Duration,
    last_error: TaskError,
}

impl Saves {
    pub(crate) fn len(&self) -> usize {
        self.unfinished.len()
    }

    fn queue(&self, player: PlayerId) -> impl Iterator<Item = SaveId> {
        let all = (player, SaveId(0))..=(player, SaveId(u64::MAX));
        self.queues.range(all).map(|(_, id)| *id)
    }
}

/// Saving players.
impl<G: Game> World<G> {
    /// Saves a player, off the tick's thread. Call it in [`Rules::leave`](crate::Rules::leave), and
    /// as often before that as a crash may cost. [`load`](Self::load) has an example.
    ///
    /// A player's saves run one at a time, in order, and all end before the user's next load. One
    /// that fails is tried again with a clone of `work`, so it has to be safe to repeat. After
    /// [`save_timeout`](crate::WorldConfig::save_timeout) it is given up, logged and reported.
    pub fn save<F>(
        &mut self,
        player: PlayerId,
        work: impl FnOnce(SaveKey) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = Result<(), TaskError>> + Send,
    {
        self.save_together(&[player], move |mut keys| work(keys.remove(0)));
    }

    /// Saves several players at once, as after a trade. `work` gets their keys in the same order,
    /// and has to write all or none: use one transaction.
    ///
    /// It is a [`save`](Self::save) of each. If it is given up, they are kicked with `save_failed`
    /// and nothing later is saved for them, so that the store never has one half of the trade.
    pub fn save_together<F>(
        &mut self,
        players: &[PlayerId],
        work: impl FnOnce(Vec<SaveKey>) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output = Result<(), TaskError>> + Send,
    {
        self.note_edit(|| Edit::Save(players.to_vec()));
        self.tasks.saves.issued += 1;
        let id = SaveId(self.tasks.saves.issued);
        let present = players.iter().filter_map(|player| self.player(*player));
        let keys: Vec<_> = present.map(|player| SaveKey::of(player, id.0)).collect();
        let attempt = move || {
            let (work, keys) = (work.clone(), keys.clone());
            erase(async move { work(keys).await })
        };
        self.queue_save(id, players, Box::new(attempt));
    }

    /// Whether a save of this player has yet to finish. A periodic save can skip its turn then.
    pub fn is_saving(&self, player: PlayerId) -> bool {
        self.tasks.saves.queue(player).next().is_some()
    }

    fn queue_save(&mut self, id: SaveId, players: &[PlayerId], attempt: Attempt) {
        let obstacle = players.iter().find_map(|player| self.obstacle(*player));
        let user = |player: &PlayerId| Some((*player, self.player(*player)?.user_id.clone()));
        let users: BTreeMap<_, _> = players.iter().filter_map(user).collect();
        let tasks = &mut self.tasks;
        (tasks.saves.queues).extend(users.keys().map(|player| (*player, id)));
        let save = Save {
            players: users,
            attempt,
            current: None,
            deadline: (tasks.pending).wait(Purpose::SaveDeadline(id), tasks.save_timeout),
            pause: FIRST_PAUSE,
            last_error: TaskError::TimedOut,
        };
        tasks.saves.unfinished.insert(id, save);
        match obstacle {
            Some(error) => self.lose_save(id, error, players.len() > 1),
            None => self.start_if_first(id),
        }
    }

    /// Why a player cannot be saved.
    fn obstacle(&self, player: PlayerId) -> Option<TaskError> {
        let tasks = &self.tasks;
        // The last save matters most, so it has room of its own.
        let is_last = tasks.leaving.get(&player) == Some(&Leaving::Rules);
        let room = (tasks.max_per_player).saturating_mul(1 + usize::from(is_last));
        if self.player(player).is_none_or(|player| player.unsavable) {
            Some(TaskError::Abandoned)
        } else {
            (tasks.saves.queue(player).count() >= room).then_some(TaskError::Full)
        }
    }

    fn start_if_first(&mut self, id: SaveId) {
        let saves = &self.tasks.saves;
        let is_first = |player: &PlayerId| saves.queue(*player).next() == Some(id);
        let is_ready = |save: &Save| save.current.is_none() && save.players.keys().all(is_first);
        if saves.unfinished.get(&id).is_some_and(is_ready) {
            self.attempt_save(id);
        }
    }

    pub(crate) fn attempt_save(&mut self, id: SaveId) {
        let tasks = &mut self.tasks;
        if let Some(save) = tasks.saves.unfinished.get_mut(&id)
            && !tasks.given_up
        {
            let (purpose, work) = (Purpose::SaveAttempt(id), (save.attempt)());
            save.current = Some(tasks.pending.run(purpose, work, tasks.timeout));
        }
    }

    pub(crate) fn handle_save_attempt(&mut self, id: SaveId, outcome: Outcome) {
        let tasks = &mut self.tasks;
        let Some(save) = tasks.saves.unfinished.get_mut(&id) else {
            return;
        };
        match outcome {
            Ok(_) => {
                let players = self.remove_save(id);
                players.into_keys().for_each(|player| self.advance(player));
            }
            Err(error @ TaskError::Superseded(_)) => self.lose_save(id, error, true),
            Err(error @ TaskError::Refused(_)) => self.lose_save(id, error, false),
            Err(error) => {
                // An outage would otherwise log every attempt of every save.
                if save.pause == FIRST_PAUSE {
                    let users = save.players.values();
                    tracing::warn!(?users, %error, "a save will be tried again");
                }
                save.current = Some(tasks.pending.wait(Purpose::SaveRetry(id), save.pause));
                (save.pause, save.last_error) = (LONGEST_PAUSE.min(save.pause * 2), error);
                tasks.saves.retried += 1;
            }
        }
    }

    pub(crate) fn handle_save_deadline(&mut self, id: SaveId) {
        if let Some(save) = self.tasks.saves.unfinished.get(&id) {
            self.lose_save(id, save.last_error.clone(), false);
        }
    }

    /// For a player who has not got in. No slot would wait for its saves, and it may not be loaded.
    pub(crate) fn abandon_saves(&mut self, player: PlayerId) {
        while let Some(id) = self.tasks.saves.queue(player).last() {
            self.lose_save(id, TaskError::Abandoned, false);
        }
    }

    /// Gives a save up. One that is shared, or `is_fatal`, takes its players' later saves with it.
    fn lose_save(&mut self, id: SaveId, error: TaskError, is_fatal: bool) {
        let mut lost = BTreeMap::from([(id, (error, is_fatal))]);
        let mut affected = BTreeSet::new();
        while let Some((id, (error, is_fatal))) = lost.pop_first() {
            let players = self.remove_save(id);
            if players.is_empty() {
                tracing::error!("a save was asked for after its player had left");
                self.tasks.saves.lost += 1;
            }
            let is_fatal = is_fatal || players.len() > 1;
            for (player, user_id) in players {
                self.report_lost_save(player, user_id, error.clone());
                affected.insert(player);
                if is_fatal {
                    let later = self.tasks.saves.queue(player).filter(|other| *other > id);
                    lost.extend(later.map(|id| (id, (TaskError::Abandoned, false))));
                    self.player_mut(player).map(|it| it.unsavable = true).ok();
                    self.kick(player, KICK).ok();
                }
            }
        }
        affected.into_iter().for_each(|player| self.advance(player));
    }

    pub(crate) fn report_lost_save(&mut self, player: PlayerId, user_id: String, error: TaskError) {
        tracing::error!(user_id, %player, %error, "a save was lost");
        self.tasks.saves.lost += 1;
        self.tasks.finished.push_back(Finished::SaveLost {
            player,
            user_id,
            error,
        });
    }

    fn remove_save(&mut self, id: SaveId) -> BTreeMap<PlayerId, String> {
        let tasks = &mut self.tasks;
        let Some(save) = tasks.saves.unfinished.remove(&id) else {
            return BTreeMap::new();
        };
        tasks.pending.cancel(save.deadline);
        // After a shutdown's deadline the attempt is left to run, as it may yet succeed.
        if let Some(current) = save.current.filter(|_| !tasks.given_up) {
            tasks.pending.cancel(current);
        }
        for player in save.players.keys() {
            tasks.saves.queues.remove(&(*player, id));
        }
        save.players
    }

    /// Starts a player's next save, or lets it go if it waits only for its last.
    fn advance(&mut self, player: PlayerId) {
        let next = self.tasks.saves.queue(player).next();
        if let Some(next) = next {
            self.start_if_first(next);
        } else if self.tasks.leaving.get(&player) == Some(&Leaving::Saves) {
            self.tasks.leaving.remove(&player);
            self.tasks.finished.push_back(Finished::Left(player));
        }
    }
}
