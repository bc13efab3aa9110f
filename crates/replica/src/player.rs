//! A player as the rules see it, and how its input advances from tick to tick.

use derive_where::derive_where;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tickwire_delta::internal::{clamp, confine};
use tickwire_game::internal::{held_input, merge_actions};
use tickwire_game::{Game, NetId, SpawnKey, StampedInput, TickTime};

use crate::ids::Team;
use crate::interest::Viewer;
use crate::outlook::Outlook;
use crate::shown::Shown;
use crate::{Applicant, PlayerId, Viewpoint, WorldKey};

/// Someone who has joined the world, and who may be controlling entities or only watching.
#[derive_where(Debug)]
pub struct Player<G: Game> {
    pub(crate) user_id: String,
    pub(crate) character_id: String,
    pub(crate) connected: bool,
    /// The serial of the first event of its present session. Earlier ones are not for it.
    pub(crate) first_event: u64,
    pub(crate) classic: bool,
    pub(crate) kicked: bool,
    pub(crate) destination: Option<Box<WorldKey>>,
    pub(crate) fence: u64,
    /// A save was lost that any later one would build on.
    pub(crate) unsavable: bool,
    pub(crate) team: Option<Team>,
    pub(crate) outlook: Outlook,
    pub(crate) owned: FxHashSet<NetId>,
    pub(crate) controlled: SmallVec<[NetId; 2]>,
    pub(crate) input: G::Input,
    pub(crate) view_time: Option<TickTime>,
    pub(crate) shown: Shown,
    next_input: Option<StampedInput<G::Input>>,
}

impl<G: Game> Player<G> {
    pub(crate) fn new(applicant: &Applicant<'_, G>) -> Self {
        Self {
            user_id: applicant.user_id.to_owned(),
            character_id: applicant.character_id.to_owned(),
            connected: true,
            first_event: 0,
            classic: applicant.classic,
            kicked: false,
            destination: None,
            fence: applicant.fence,
            unsavable: false,
            team: None,
            outlook: Outlook::default(),
            owned: FxHashSet::default(),
            controlled: SmallVec::new(),
            input: clamp(&G::Input::default()),
            view_time: None,
            shown: Shown::default(),
            next_input: None,
        }
    }

    /// The account that the player logged in with.
    pub fn user_id(&self) -> &str {
        &self.user_id
    }

    /// The character that the player chose; empty if the game has no such choice.
    pub fn character_id(&self) -> &str {
        &self.character_id
    }

    /// The slot's fencing number, which is higher than that of any slot that the user had before.
    /// See [`Fence`](crate::Fence).
    pub fn fence(&self) -> u64 {
        self.fence
    }

    /// `false` while the player's slot is held for a reconnection, and once it is leaving.
    pub fn is_connected(&self) -> bool {
        self.connected
    }

    /// Whether the player is in classic mode rather than on the lane.
    pub fn is_classic(&self) -> bool {
        self.classic
    }

    /// The world that the player has been [sent to](crate::World::transfer), if any.
    pub fn destination(&self) -> Option<&WorldKey> {
        self.destination.as_deref()
    }

    /// The player's team, if it has one.
    pub fn team(&self) -> Option<Team> {
        self.team
    }

    /// Where the player sees the world from.
    pub fn viewpoints(&self) -> impl ExactSizeIterator<Item = Viewpoint> {
        self.outlook.viewpoints()
    }

    /// The entities that the player's input moves, in the order in which it was given them.
    pub fn controlled(&self) -> &[NetId] {
        &self.controlled
    }

    /// The input used on the current tick.
    pub fn input(&self) -> &G::Input {
        &self.input
    }

    /// The moment at which the client was drawing other entities when it made that input.
    pub fn view_time(&self) -> Option<TickTime> {
        self.view_time
    }

    pub(crate) fn viewer(&self, id: PlayerId) -> Viewer {
        Viewer {
            player: id,
            team: self.team,
            first_event: self.first_event,
        }
    }

    pub(crate) fn set_next_input(&mut self, mut next: StampedInput<G::Input>) {
        if let Some(replaced) = self.next_input.take() {
            merge_actions::<G>(replaced.input, &mut next.input);
            next.spawn_key = replaced.spawn_key.or(next.spawn_key);
        }
        self.next_input = Some(next);
    }

    /// Moves on to the coming tick's input, and returns the spawn key that came with it.
    pub(crate) fn advance_input(&mut self) -> Option<SpawnKey> {
        let Some(next) = self.next_input.take() else {
            self.input = held_input::<G>(&self.input);
            confine(&mut self.input);
            self.view_time = self.view_time.map(|time| time.offset(1.0));
            return None;
        };
        self.input = next.input;
        // A step relies on the bounds, whoever set the input.
        confine(&mut self.input);
        self.view_time = next.view_time;
        next.spawn_key
    }

    pub(crate) fn forget_input(&mut self) {
        self.input = clamp(&G::Input::default());
        self.view_time = None;
        self.next_input = None;
    }
}
