//! Work that finishes later: loads, late replies, saves and plain tasks.
//!
//! The rules hand over a future, which leaves as a [`Task`] for the driver to spawn. Its result
//! comes back through [`Pending`], and reaches the rules in `Realm::poll_finished` and nowhere else.

mod calls;
mod error;
mod pending;
mod saves;
mod task;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::Game;

pub(crate) use self::calls::{Call, Deferral, Question, ResultType};
pub use self::error::TaskError;
use self::pending::Pending;
pub use self::saves::{Fence, SaveKey};
use self::saves::{SaveId, Saves};
pub(crate) use self::task::Outcome;
pub use self::task::Task;
use crate::{Panic, PlayerId, Refusal, WorldConfig};

/// Names a join or a command whose answer comes later. It is unique within one world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(crate) u64);

/// What the rules say to a join or a command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Answer<T> {
    /// They have decided.
    Now(Result<T, Refusal>),
    /// Exactly one [`Finished`] with this id follows.
    Later(TaskId),
}

impl<T> Answer<T> {
    /// The answer, if it has been given.
    pub fn now(self) -> Option<Result<T, Refusal>> {
        match self {
            Self::Now(result) => Some(result),
            Self::Later(_) => None,
        }
    }
}

/// Something that a server has been waiting for, or has to report.
#[derive_where(Debug)]
pub enum Finished<G: Game> {
    /// A join has its answer. A player that was admitted is in the world from now on.
    Join(TaskId, Result<PlayerId, Refusal>),
    /// A command has its answer.
    Command(TaskId, Result<G::Reply, Refusal>),
    /// A player has left, and each of its saves has finished or been reported lost.
    Left(PlayerId),
    /// A save was given up. One of several players is reported for each.
    SaveLost {
        /// The player, who may have left.
        player: PlayerId,
        /// Its user.
        user_id: String,
        /// What became of the last attempt.
        error: TaskError,
    },
    /// The game's code panicked.
    Panicked(Panic),
}

/// Why the world waits for a task or a timer.
pub(crate) enum Purpose<G: Game> {
    Call(Call<G>),
    SaveAttempt(SaveId),
    SaveRetry(SaveId),
    SaveDeadline(SaveId),
    /// A leaving player's commands have had their time.
    LeaveDeadline(PlayerId),
}

impl<G: Game> Purpose<G> {
    pub(crate) fn result_type(&self) -> ResultType {
        match self {
            Self::Call(Call::Join { then, .. }) => then.result,
            Self::Call(Call::Command { then, .. }) => then.result,
            Self::Call(Call::Plain(then)) => then.result,
            Self::SaveAttempt(_)
            | Self::SaveRetry(_)
            | Self::SaveDeadline(_)
            | Self::LeaveDeadline(_) => ResultType::of::<()>(),
        }
    }
}

/// What a leaving player waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaving {
    /// Its commands, until this timer. It is still in the world.
    Commands(TaskId),
    /// `Rules::leave`, which is running.
    Rules,
    Saves,
}

pub(crate) struct Tasks<G: Game> {
    pub(crate) pending: Pending<Purpose<G>>,
    pub(crate) finished: VecDeque<Finished<G>>,
    pub(crate) leaving: BTreeMap<PlayerId, Leaving>,
    /// What the running hook has been asked, if it may answer later.
    pub(crate) question: Option<Question>,
    /// Its wish to do so.
    pub(crate) deferral: Option<Deferral<G>>,
    /// The server waits no longer, so nothing new is started.
    pub(crate) given_up: bool,
    pub(crate) saves: Saves,
    pub(crate) calls: usize,
    /// The task that each join waits for.
    loads: BTreeMap<TaskId, TaskId>,
    /// How many commands each player has under way, if any.
    commands: BTreeMap<PlayerId, usize>,
    pub(crate) timeout: Duration,
    save_timeout: Duration,
    max_calls: usize,
    max_per_player: usize,
}

impl<G: Game> Tasks<G> {
    pub(crate) fn new(config: &WorldConfig) -> Self {
        Self {
            pending: Pending::default(),
            finished: VecDeque::new(),
            leaving: BTreeMap::new(),
            question: None,
            deferral: None,
            given_up: false,
            saves: Saves::default(),
            calls: 0,
            loads: BTreeMap::new(),
            commands: BTreeMap::new(),
            timeout: config.task_timeout,
            save_timeout: config.save_timeout,
            max_calls: config.max_tasks,
            max_per_player: config.max_player_tasks,
        }
    }
}
