//! Tasks whose result goes to the rules: loads, late replies and plain tasks.

use std::any::{Any, TypeId, type_name};
use std::time::Duration;

use tickwire_game::Game;
use tickwire_wire::Reason;

use super::task::{Outcome, Work};
use super::{Purpose, SaveKey, TaskError, TaskId, Tasks};
use crate::journal::Edit;
use crate::{Player, PlayerId, Refusal, Rules, World};

/// When work over a cap fails. If it did at once, rules that just ask again would hang the tick.
const FULL_DELAY: Duration = Duration::from_millis(1);

type Continuation<G, A> = dyn FnOnce(&mut dyn Rules<G>, &mut World<G>, Outcome) -> A + Send;

/// What the rules do with a result.
pub(crate) struct Then<G: Game, A> {
    continuation: Box<Continuation<G, A>>,
    pub(super) result: ResultType,
}

/// The type of the value that a task gives.
#[derive(Clone, Copy)]
pub(crate) struct ResultType {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl ResultType {
    pub(super) fn of<T: 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }
}

/// A hook that may answer later.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Question {
    Join(PlayerId),
    Command,
}

/// Work that starts only if the hook that asked for it returns [`Refusal::deferred`].
pub(crate) enum Deferral<G: Game> {
    Join(Work, Then<G, Result<(), Refusal>>),
    Command(Work, Then<G, Result<G::Reply, Refusal>>),
}

/// `asked` is the id that the server knows. It stays when an answer is put off again.
pub(crate) enum Call<G: Game> {
    Join {
        asked: TaskId,
        player: PlayerId,
        /// It is out of the world meanwhile.
        newcomer: Box<Player<G>>,
        then: Then<G, Result<(), Refusal>>,
    },
    Command {
        asked: TaskId,
        player: PlayerId,
        then: Then<G, Result<G::Reply, Refusal>>,
    },
    Plain(Then<G, ()>),
}

/// Work that takes longer than a tick, such as a query. The server runs it off the tick's thread,
/// and then calls `then` between two ticks, exactly once, with the rules, the world and the result.
///
/// `R` is the type of the rules: write `|rules: &mut Self, world, result|`. Work that outlasts
/// [`task_timeout`](crate::WorldConfig::task_timeout) is dropped.
impl<G: Game> World<G> {
    /// Has a join wait for `work`. Return this from [`Rules::join`], and do the rest in `then`.
    ///
    /// The user's earlier slot has saved by now. The player is out of the world until `then` runs,
    /// so what the join has already spawned for it, or sent, is withdrawn as after a refusal. If
    /// the client goes away meanwhile, `then` gets [`TaskError::Abandoned`].
    ///
    /// ```
    /// # use tickwire_game::{Game, StepContext};
    /// # use tickwire_replica::*;
    /// # struct Mine;
    /// # impl Game for Mine {
    /// #     type Input = (); type Entity = u32; type Global = (); type Event = ();
    /// #     type Command = (); type Reply = (); type Push = (); type JoinData = ();
    /// #     fn step(&self, _: &mut u32, _: &(), _: &mut StepContext<'_, Self>) {}
    /// #     fn position(_: &u32) -> Option<[f32; 3]> { None }
    /// # }
    /// # #[derive(Clone)] struct Db;
    /// # impl Db {
    /// #     async fn load(&self, _: SaveKey) -> Result<u32, TaskError> { Ok(0) }
    /// #     async fn save(&self, _: SaveKey, _: u32) -> Result<(), TaskError> { Ok(()) }
    /// # }
    /// # struct Bank { db: Db }
    /// impl Rules<Mine> for Bank {
    ///     fn join(&mut self, world: &mut World<Mine>, player: PlayerId, _: &()) -> Result<(), Refusal> {
    ///         let db = self.db.clone();
    ///         let load = move |key| async move { db.load(key).await };
    ///         world.load(player, load, move |_: &mut Self, world, gold| {
    ///             world.spawn_for(player, gold?);
    ///             Ok(())
    ///         })
    ///     }
    ///
    ///     fn leave(&mut self, world: &mut World<Mine>, player: PlayerId) {
    ///         let miner = world.player(player).and_then(|it| it.controlled().first());
    ///         if let Some(&gold) = miner.and_then(|id| world.entity(*id)) {
    ///             let db = self.db.clone();
    ///             world.save(player, move |key| async move { db.save(key, gold).await });
    ///         }
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// Always: it is [the refusal that stands for a later answer](Refusal::is_deferred).
    pub fn load<R: Rules<G>, T: Send + 'static, F>(
        &mut self,
        player: PlayerId,
        work: impl FnOnce(SaveKey) -> F + Send + 'static,
        then: impl FnOnce(&mut R, &mut Self, Result<T, TaskError>) -> Result<(), Refusal>
        + Send
        + 'static,
    ) -> Result<(), Refusal>
    where
        F: Future<Output = Result<T, TaskError>> + Send,
    {
        let key = SaveKey::of(self.player_mut(player)?, 0);
        let work = erase(async move { work(key).await });
        let deferral = Deferral::Join(work, Then::new(then));
        let misuse = "`World::load` is for the joining player, once in a call of `Rules::join`";
        Err(self.tasks.defer(Question::Join(player), deferral, misuse))
    }

    /// Answers a command once `work` is done. Return this from [`Rules::command`].
    ///
    /// The player's other commands go on meanwhile, so set aside first what this one spends. A
    /// player who leaves stays in the world until `then` has run, and is saved after that.
    ///
    /// # Errors
    ///
    /// Always: it is [the refusal that stands for a later answer](Refusal::is_deferred).
    pub fn reply_later<R: Rules<G>, T: Send + 'static>(
        &mut self,
        work: impl Future<Output = Result<T, TaskError>> + Send + 'static,
        then: impl FnOnce(&mut R, &mut Self, Result<T, TaskError>) -> Result<G::Reply, Refusal>
        + Send
        + 'static,
    ) -> Result<G::Reply, Refusal> {
        let deferral = Deferral::Command(erase(work), Then::new(then));
        let misuse = "`World::reply_later` is for use once in a call of `Rules::command`";
        Err(self.tasks.defer(Question::Command, deferral, misuse))
    }

    /// Runs `work` that no client waits for, such as posting a match's result. A shutdown does.
    pub fn spawn_task<R: Rules<G>, T: Send + 'static>(
        &mut self,
        work: impl Future<Output = Result<T, TaskError>> + Send + 'static,
        then: impl FnOnce(&mut R, &mut Self, Result<T, TaskError>) + Send + 'static,
    ) {
        self.note_edit(|| Edit::SpawnTask);
        match self.tasks.given_up {
            true => tracing::warn!("a task was not started, as the server has stopped"),
            false => self.tasks.start(Call::Plain(Then::new(then)), erase(work)),
        }
    }
}

impl<G: Game> Tasks<G> {
    fn defer(&mut self, question: Question, deferral: Deferral<G>, misuse: &str) -> Refusal {
        if self.question != Some(question) || self.deferral.is_some() {
            tracing::error!("{misuse}");
            return Reason::InternalError.into();
        }
        if self.given_up {
            return TaskError::TimedOut.into();
        }
        self.deferral = Some(deferral);
        Refusal::deferred()
    }

    pub(crate) fn start(&mut self, call: Call<G>, work: Work) {
        if let Call::Join { asked, .. } = &call {
            self.loads.insert(*asked, self.pending.next_id());
        }
        self.calls += 1;
        let mut full = self.calls > self.max_calls;
        if let Call::Command { player, .. } = &call {
            let commands = self.commands.entry(*player).or_default();
            *commands += 1;
            full |= *commands > self.max_per_player;
        }
        let purpose = Purpose::Call(call);
        match full {
            true => (self.pending).fail_after(purpose, FULL_DELAY, TaskError::Full),
            false => self.pending.run(purpose, work, self.timeout),
        };
    }

    /// Gives back the room that a call took.
    pub(crate) fn end(&mut self, call: &Call<G>) {
        self.calls -= 1;
        if let Call::Join { asked, .. } = call {
            self.loads.remove(asked);
        }
        if let Call::Command { player, .. } = call
            && let Some(commands) = self.commands.remove(player).filter(|count| *count > 1)
        {
            self.commands.insert(*player, commands - 1);
        }
    }

    /// Stops the load that a join waits for.
    pub(crate) fn cancel_load(&mut self, asked: TaskId) -> Option<Purpose<G>> {
        self.pending.cancel(*self.loads.get(&asked)?)
    }

    pub(crate) fn has_commands(&self, player: PlayerId) -> bool {
        self.commands.contains_key(&player)
    }
}

impl<G: Game, A> Then<G, A> {
    fn new<R: Rules<G>, T: 'static>(
        then: impl FnOnce(&mut R, &mut World<G>, Result<T, TaskError>) -> A + Send + 'static,
    ) -> Self {
        let continuation: Box<Continuation<G, A>> = Box::new(move |rules, world, outcome| {
            let Some(rules) = find(rules) else {
                let name = type_name::<R>();
                panic!("a task's result is for `{name}`: rules that wrap it need `Rules::inner`");
            };
            let result = outcome.map(|value| *value.downcast().expect("it is this task's result"));
            then(rules, world, result)
        });
        Self {
            continuation,
            result: ResultType::of::<T>(),
        }
    }

    pub(crate) fn call(
        self,
        rules: &mut dyn Rules<G>,
        world: &mut World<G>,
        outcome: Outcome,
    ) -> A {
        (self.continuation)(rules, world, outcome)
    }
}

/// The outermost of the rules, and those that they wrap, that is an `R`.
fn find<G: Game, R: Rules<G>>(mut rules: &mut dyn Rules<G>) -> Option<&mut R> {
    while !(&*rules as &dyn Any).is::<R>() {
        rules = rules.inner()?;
    }
    (rules as &mut dyn Any).downcast_mut()
}

pub(super) fn erase<T: Send + 'static>(
    work: impl Future<Output = Result<T, TaskError>> + Send + 'static,
) -> Work {
    Box::pin(async move { Ok(Box::new(work.await?) as Box<dyn Any + Send>) })
}
