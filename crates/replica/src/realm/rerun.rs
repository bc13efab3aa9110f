//! Running a realm again, from the calls that it wrote.

use std::sync::Arc;
use std::time::Duration;

use derive_where::derive_where;
use tickwire_delta::{Delta, View};
use tickwire_game::{Game, Request, StampedInput, Step};

use super::Realm;
use crate::journal::{
    Call, Edit, EngineStep, Frame, Observation, Playing, Setup, Tape, TaskResult,
};
use crate::tasks::{Finished, TaskId};
use crate::{Panic, PlayerId, Rules, World};

/// A realm with no clock, links or tasks. The work that its rules ask for is never started.
#[derive_where(Debug)]
pub struct Rerun<G: Game>(Realm<G>);

/// Why a call cannot be made again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unrepeatable {
    /// It needs a task's result, of the type of this name.
    Result(String),
    /// The host started a task.
    Task,
}

impl<G: Game> Rerun<G> {
    /// The world as [`Rules::start`] leaves it.
    pub fn new(game: Arc<G>, rules: Box<dyn Rules<G>>, setup: &Setup) -> Self {
        let config = setup.config();
        let world = World::new(game, setup.rate, &config, setup.first_id);
        let mut realm = Realm::start(world, rules, &config).with_history(setup.max_rewind);
        realm.world.blobs.is_served = true;
        let playing = Playing::new(realm.declared_results());
        realm.world.tape = Some(Box::new(Tape::Playing(playing)));
        Self(realm)
    }

    /// The world, with the slots that its last tick touched.
    pub fn frame(&self) -> Frame<'_, G> {
        let world = &self.0.world;
        let touched = match world.tape.as_deref() {
            Some(Tape::Playing(playing)) => &playing.touched[..],
            Some(Tape::Recording(_)) | None => &[],
        };
        Frame { world, touched }
    }

    /// Whether a panic has ended the world.
    pub fn has_failed(&self) -> bool {
        self.0.failed
    }

    /// Sets a player's input for the coming tick.
    pub fn set_input(&mut self, player: PlayerId, input: StampedInput<G::Input>) {
        self.0.set_input(player, input);
    }

    /// Makes a call again, in which the rules observe what they did the first time. Call
    /// [`drain`](Self::drain) after it.
    ///
    /// # Errors
    ///
    /// If the recording lacks what that takes.
    pub fn call(&mut self, call: Call<G>, observed: &[Observation]) -> Result<(), Unrepeatable> {
        let realm = &mut self.0;
        if let Some(Tape::Playing(playing)) = realm.world.tape.as_deref_mut() {
            playing.begin_call(observed);
        }
        match call {
            Call::Tick => realm.tick(),
            Call::Capture => realm.capture(),
            Call::Admit(application) => _ = realm.admit(&application.applicant()),
            Call::Enter(joins, application) => {
                realm.skip_player_ids(joins.min(u64::MAX / 2));
                _ = realm.enter(&application.applicant());
            }
            Call::SetClassic(player, classic) => realm.set_classic(player, classic),
            Call::SetConnected(player, connected) => realm.set_connected(player, connected),
            Call::Command(player, command) => _ = realm.run_command(player, command),
            Call::Unreliable(player, command) => _ = realm.unreliable_command(player, command),
            Call::Blob(player, event) => realm.handle_blob(player, event),
            Call::Leave(player) => _ = realm.leave(player),
            Call::HastenLeave(player) => realm.hasten_leave(player, Duration::ZERO),
            Call::Abandon(task) => realm.abandon(TaskId(task)),
            Call::Finish(task, result) => return self.finish(TaskId(task), result),
            Call::GiveUp => realm.give_up(),
            Call::Stop => realm.stop(),
            Call::PollRequest => _ = realm.poll_request(),
            Call::Answer(step) => self.answer(step),
            Call::Edit(Edit::SpawnTask) => return Err(Unrepeatable::Task),
            Call::Edit(edit) => realm.guard_world("edit", |realm| apply(&mut realm.world, edit)),
        }
        Ok(())
    }

    /// Takes the events and the panics since the last time, and drops all else that would go out.
    pub fn drain(&mut self, events: &mut impl Extend<G::Event>, panics: &mut impl Extend<Panic>) {
        let world = &mut self.0.world;
        events.extend(world.mailbox.events.drain(..).map(|it| it.event));
        panics.extend(world.tasks.finished.drain(..).filter_map(|it| match it {
            Finished::Panicked(panic) => Some(panic),
            _ => None,
        }));
        while world.mailbox.poll().is_some() {}
        world.blobs.orders.clear();
        world.tasks.pending.forget_work();
    }

    fn finish(&mut self, id: TaskId, result: TaskResult) -> Result<(), Unrepeatable> {
        let world = &mut self.0.world;
        // Rules that asked for no such task have gone another way, which their frames will show.
        if let Some(purpose) = world.tasks.pending.cancel(id)
            && let Some(Tape::Playing(playing)) = world.tape.as_deref()
        {
            let outcome = playing.results.unpack(purpose.result_type(), result);
            (self.0).handle_outcome(purpose, outcome.map_err(Unrepeatable::Result)?);
        }
        Ok(())
    }

    fn answer(&mut self, recorded: EngineStep<G>) {
        let mut step = Step::default();
        step.begin(recorded.tick, self.0.world.tick_rate(), false);
        for (id, state) in recorded.members {
            step.add(id, state);
        }
        (step.effects, step.spawned) = (recorded.effects, recorded.spawned);
        self.0.answer(Request::Step(step));
    }
}

/// An edit that failed the first time fails again.
fn apply<G: Game>(world: &mut World<G>, edit: Edit<G>) {
    match edit {
        Edit::Entity(id, state) => {
            (world.entity_mut(id).into_iter()).for_each(|it| assign(it, &state))
        }
        Edit::Global(global) => assign(world.global_mut(), &global),
        Edit::Spawn(state) => _ = world.spawn(state),
        Edit::Despawn(id) => _ = world.despawn(id),
        Edit::Teleport(id) => _ = world.teleport(id),
        Edit::SetParent(id, parent) => _ = world.set_parent(id, parent),
        Edit::SetOwner(id, owner) => _ = world.set_owner(id, owner),
        Edit::GiveControl(player, id) => _ = world.give_control(player, id),
        Edit::SetRoom(id, room) => _ = world.set_room(id, room),
        Edit::SetTeam(player, team) => _ = world.set_team(player, team),
        Edit::SetEntityTeam(id, team) => _ = world.set_entity_team(id, team),
        Edit::SetViewpoints(player, viewpoints) => _ = world.set_viewpoints(player, viewpoints),
        Edit::SetClassicName(id, name) => _ = world.set_classic_name(id, name),
        Edit::SetPaused(true) => world.pause(),
        Edit::SetPaused(false) => world.resume(),
        Edit::SetSpeed(speed) => _ = world.set_speed(speed),
        Edit::Kick(player) => _ = world.kick(player, ""),
        Edit::Transfer(player, to) => _ = world.transfer(player, to),
        Edit::End => world.end(""),
        Edit::SendBlob(player, len) => _ = world.blobs.start(player, len),
        Edit::CancelBlob(player, id) => _ = world.cancel_blob(player, id),
        Edit::Save(players) => world.save_together(&players, |_| async { Ok(()) }),
        Edit::SpawnTask => {}
        Edit::AddLocalPlayer(user_id) => _ = world.add_local_player(&user_id),
        Edit::SetLocalInput(player, input) => _ = world.set_local_input(player, input),
        Edit::RemoveLocalPlayer(player) => _ = world.remove_local_player(player),
    }
}

/// A recording has no skipped fields, so a value that was only looked at keeps its own.
fn assign<T: Delta>(place: &mut T, value: &T) {
    if !place.same_as(value, View::Exact) {
        place.clone_from(value);
    }
}
