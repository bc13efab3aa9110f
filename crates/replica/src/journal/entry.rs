//! The things that a journal is told.

use std::time::Duration;

use derive_where::derive_where;
use tickwire_game::{Game, NetId, Tick, TickRate};
use tickwire_wire::{BlobEvent, BlobId};

use super::Basis;
use crate::{Applicant, PlayerId, Room, TaskError, Team, Viewpoint, WorldConfig, WorldKey};

/// The settings that the rules can notice.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Setup {
    pub rate: TickRate,
    pub start_tick: Tick,
    pub first_id: NetId,
    /// `None` if ids are not reused.
    pub id_reuse_delay: Option<Duration>,
    pub max_rewind: Duration,
    pub max_tasks: usize,
    pub max_player_tasks: usize,
}

impl Setup {
    /// Those of a world with these settings.
    pub fn new(config: &WorldConfig, rate: TickRate, max_rewind: Duration) -> Self {
        Self {
            rate,
            start_tick: config.start_tick,
            first_id: config.first_id(),
            id_reuse_delay: config.reuse_ids.then_some(config.id_reuse_delay),
            max_rewind,
            max_tasks: config.max_tasks,
            max_player_tasks: config.max_player_tasks,
        }
    }

    /// The settings for running the world again. No queue fills by itself, since the recording says
    /// which messages were refused.
    pub fn config(&self) -> WorldConfig {
        WorldConfig {
            start_tick: self.start_tick,
            reuse_ids: self.id_reuse_delay.is_some(),
            id_reuse_delay: self.id_reuse_delay.unwrap_or_default(),
            max_tasks: self.max_tasks,
            max_player_tasks: self.max_player_tasks,
            max_events: usize::MAX,
            max_event_bytes: usize::MAX,
            max_outgoing: usize::MAX,
            max_outgoing_bytes: usize::MAX,
            ..WorldConfig::default()
        }
    }
}

/// One line of a journal.
#[derive_where(Debug)]
pub enum Entry<G: Game> {
    /// It is written before it runs, so a panic in it loses nothing.
    Call(Call<G>),
    /// It belongs to the call before it.
    Observed(Observation),
    /// An event that has been emitted.
    Event(Told<G>),
    /// A reading of a player's session, with the snapshots acknowledged since the last.
    Link(PlayerId, LinkSample, Vec<Tick>),
}

/// A call of the realm's method of about the same name.
#[derive_where(Debug)]
#[allow(missing_docs)]
pub enum Call<G: Game> {
    Tick,
    Capture,
    Admit(Application<G>),
    /// With the number of the player before this one.
    Enter(u64, Application<G>),
    SetClassic(PlayerId, bool),
    SetConnected(PlayerId, bool),
    Command(PlayerId, G::Command),
    Unreliable(PlayerId, G::Command),
    Blob(PlayerId, BlobEvent),
    Leave(PlayerId),
    HastenLeave(PlayerId),
    /// This and the next have the number of a task or a timer.
    Abandon(u64),
    Finish(u64, TaskResult),
    GiveUp,
    Stop,
    PollRequest,
    Answer(EngineStep<G>),
    Edit(Edit<G>),
}

/// An [`Applicant`] that borrows nothing.
#[derive_where(Debug)]
#[allow(missing_docs)]
pub struct Application<G: Game> {
    pub user_id: String,
    pub character_id: String,
    pub data: G::JoinData,
    pub classic: bool,
    pub fence: u64,
}

impl<G: Game> Application<G> {
    pub(crate) fn of(applicant: &Applicant<'_, G>) -> Self {
        Self {
            user_id: applicant.user_id.to_owned(),
            character_id: applicant.character_id.to_owned(),
            data: applicant.data.clone(),
            classic: applicant.classic,
            fence: applicant.fence,
        }
    }

    pub(crate) fn applicant(&self) -> Applicant<'_, G> {
        Applicant {
            classic: self.classic,
            fence: self.fence,
            ..Applicant::new(&self.user_id, &self.character_id, &self.data)
        }
    }
}

/// How a task or a timer ended.
#[derive(Debug)]
pub enum TaskResult {
    /// With this value, in its exact form.
    Value(Vec<u8>),
    /// With a value of the type of this name, which the rules have not declared.
    Undeclared(String),
    /// Without a value.
    Failed(TaskError),
}

/// What an engine that owns the loop made of a step.
#[derive_where(Debug)]
#[allow(missing_docs)]
pub struct EngineStep<G: Game> {
    pub tick: Tick,
    /// Only the members that it changed.
    pub members: Vec<(NetId, G::Entity)>,
    pub effects: Vec<(NetId, G::Event)>,
    pub spawned: Vec<(NetId, G::Entity)>,
}

/// A call of the world's method of about the same name, from outside the rules.
///
/// Only what the rules can notice is here, which leaves out pushes and visibility. A method that
/// calls another is written first, and doing the other again then changes nothing.
#[derive_where(Debug)]
#[allow(missing_docs)]
pub enum Edit<G: Game> {
    /// This and the next have what was left behind a mutable reference.
    Entity(NetId, G::Entity),
    Global(G::Global),
    Spawn(G::Entity),
    Despawn(NetId),
    Teleport(NetId),
    SetParent(NetId, Option<NetId>),
    SetOwner(NetId, Option<PlayerId>),
    GiveControl(PlayerId, NetId),
    SetRoom(NetId, Room),
    SetTeam(PlayerId, Option<Team>),
    SetEntityTeam(NetId, Option<Team>),
    SetViewpoints(PlayerId, Vec<Viewpoint>),
    SetClassicName(NetId, String),
    SetPaused(bool),
    SetSpeed(f32),
    Kick(PlayerId),
    Transfer(PlayerId, WorldKey),
    End,
    /// One that was accepted, with its length.
    SendBlob(PlayerId, usize),
    CancelBlob(PlayerId, BlobId),
    Save(Vec<PlayerId>),
    /// It cannot be done again, since what follows the task is code.
    SpawnTask,
    AddLocalPlayer(String),
    SetLocalInput(PlayerId, G::Input),
    RemoveLocalPlayer(PlayerId),
}

/// Something that the rules learned from the state of the network.
#[derive(Clone, Copy, Debug)]
pub enum Observation {
    /// What `as_seen_by` went by, for this player and entity.
    Rewind(PlayerId, NetId, Basis),
    /// The call's event or push with this number, counted from 0, found its queue full.
    Full(u64),
}

/// An event, and whom it was for.
#[derive_where(Debug)]
#[allow(missing_docs)]
pub struct Told<G: Game> {
    pub tick: Tick,
    pub event: G::Event,
    pub hearers: Hearers,
    /// Running the rules again emits it again, which is not so for one that the host emitted.
    pub is_replayed: bool,
}

/// Who gets an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hearers {
    /// Every player.
    All,
    /// One player.
    Player(PlayerId),
    /// Those who see any of these entities. The player, if any, has predicted it instead.
    Seeing(Vec<NetId>, Option<PlayerId>),
}

/// One reading of a session. Counts run from the session's start.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct LinkSample {
    pub round_trip: Option<Duration>,
    pub jitter: Duration,
    pub loss_up: f32,
    pub loss_down: f32,
    pub bytes_up: u64,
    pub bytes_down: u64,
    pub inputs_used: u64,
    pub inputs_repeated: u64,
    pub inputs_late: u64,
    pub inputs_dropped: u64,
    pub presses_dropped: u64,
    pub snapshots_sent: u64,
    pub snapshots_skipped: u64,
    pub snapshots_thinned: u64,
}

impl LinkSample {
    /// This reading, with its counts less those of an `earlier` one.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let more = |count: fn(&Self) -> u64| count(self).saturating_sub(count(earlier));
        Self {
            bytes_up: more(|it| it.bytes_up),
            bytes_down: more(|it| it.bytes_down),
            inputs_used: more(|it| it.inputs_used),
            inputs_repeated: more(|it| it.inputs_repeated),
            inputs_late: more(|it| it.inputs_late),
            inputs_dropped: more(|it| it.inputs_dropped),
            presses_dropped: more(|it| it.presses_dropped),
            snapshots_sent: more(|it| it.snapshots_sent),
            snapshots_skipped: more(|it| it.snapshots_skipped),
            snapshots_thinned: more(|it| it.snapshots_thinned),
            ..*self
        }
    }
}
