//! Whether what a client draws agrees with the events that it has been told.
//!
//! The run changes the level now and then, in one tick, with an event about the old level and one
//! about the new. The events say which level a client must be drawing.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tickwire_client::{Client, Event};
use tickwire_delta::{Delta, View};
use tickwire_game::{Game, NetId, Tick};
use tickwire_predict::SceneEvent;

use super::Record;
use crate::FaultReport;
use crate::trial::outcome::{Verdict, require};

/// The events of levels are numbered from here, clear of a user's mail.
const FIRST_CUE: u32 = 1 << 30;

/// How many levels and removals are remembered.
const MEMORY: usize = 128;

/// In how many beats in a row more of a batch may arrive, with no news of what is moving.
const MAX_STANDSTILL: u32 = 4;

/// One change of level on one server.
pub(in crate::trial) struct Level {
    /// Counts the levels of all servers.
    pub(in crate::trial) number: u32,
    /// The first tick that has it.
    pub(in crate::trial) tick: Tick,
    /// The users who were connected.
    pub(in crate::trial) audience: Vec<String>,
    /// What its two events name: a prop of the level before, and one of its own.
    pub(in crate::trial) subjects: [Option<NetId>; 2],
    pub(in crate::trial) spawned: Vec<NetId>,
    /// Those of them that the game has left alone.
    pub(in crate::trial) props: Vec<NetId>,
}

impl Level {
    pub(in crate::trial) fn add(levels: &mut VecDeque<Self>, level: Self) {
        if levels.len() == MEMORY {
            levels.pop_front();
        }
        levels.push_back(level);
    }

    /// The numbers of its events, and what they name.
    pub(in crate::trial) fn cues(&self) -> [(u32, Option<NetId>); 2] {
        [0, 1].map(|nth| {
            (
                FIRST_CUE + 2 * self.number + nth,
                self.subjects[nth as usize],
            )
        })
    }
}

#[derive(Clone, Copy)]
enum Happening {
    Appeared(NetId),
    Removed(NetId),
    Cue(u32),
}

/// What one session has told its game.
#[derive(Default)]
pub(in crate::trial) struct Coherence {
    unchecked: Vec<Happening>,
    /// The server's id of each entity that is drawn, by the client's.
    drawn: FxHashMap<NetId, Option<NetId>>,
    removed: VecDeque<NetId>,
    /// The entities that an event named while they were not drawn.
    missed: VecDeque<NetId>,
    last_cue: Option<u32>,
    /// A classic client's ids could not be translated, so only its events are checked.
    blind: bool,
}

/// How a user's client is set up.
#[derive(Clone, Copy)]
pub(in crate::trial) struct Viewer<'a> {
    pub(in crate::trial) user: &'a str,
    pub(in crate::trial) classic: bool,
    /// The network side is in the session that the game knows of.
    pub(in crate::trial) in_step: bool,
    /// The last level that it may have been shown in a pause, where no tick keeps changes together.
    pub(in crate::trial) paused_level: u32,
}

impl Coherence {
    /// Notes an event that carries `number`, and says whether it is one of a level's.
    pub(in crate::trial) fn note<G: Game>(
        &mut self,
        event: &Event<G>,
        number: Option<u32>,
    ) -> bool {
        let cue = number.filter(|number| *number >= FIRST_CUE);
        match (event, cue) {
            (Event::Joined(_) | Event::Disconnected(_), _) => *self = Self::default(),
            (Event::Scene(SceneEvent::Appeared(id)), _) => {
                self.unchecked.push(Happening::Appeared(*id))
            }
            (Event::Scene(SceneEvent::Removed(id)), _) => {
                self.unchecked.push(Happening::Removed(*id))
            }
            (Event::Scene(_), Some(cue)) => {
                self.unchecked.push(Happening::Cue(cue));
                return true;
            }
            _ => {}
        }
        false
    }

    /// Checks what has been noted since the last call, and then the frame.
    pub(in crate::trial) fn check<G: Game>(
        &mut self,
        client: &mut Client<G>,
        viewer: Viewer<'_>,
        records: &[&Record<G>],
        report: &mut FaultReport,
    ) -> Verdict {
        if self.unchecked.is_empty() && self.last_cue.is_none() {
            return Ok(());
        }
        let mut in_time = false;
        client.configure_scene(|config| in_time = config.events_at_render_time);
        for happening in std::mem::take(&mut self.unchecked) {
            match happening {
                Happening::Appeared(own_id) => {
                    let id = self.server_id(own_id, client, viewer);
                    self.drawn.insert(own_id, id);
                    if let Some(id) = id.filter(|_| in_time && !self.blind) {
                        let was_named = self.missed.contains(&id);
                        require!(!was_named, Coherence, "an event overtook entity {id}");
                    }
                }
                Happening::Removed(id) => {
                    remember(&mut self.removed, self.drawn.remove(&id).flatten());
                }
                Happening::Cue(cue) => self.check_cue(cue, viewer, records)?,
            }
        }
        let found = self.last_cue.and_then(|cue| find(records, cue));
        if let Some((record, nth)) = found.filter(|_| in_time && !self.blind)
            && record.levels[nth].number > viewer.paused_level
        {
            report.coherent_frames += 1;
            self.check_frame(client, viewer, record, nth)?;
        }
        Ok(())
    }

    fn server_id<G: Game>(
        &mut self,
        id: NetId,
        client: &Client<G>,
        viewer: Viewer<'_>,
    ) -> Option<NetId> {
        if !viewer.classic {
            return Some(id);
        }
        let name = client.classic_name(id).filter(|_| viewer.in_step);
        self.blind |= name.is_none();
        Record::<G>::spelled(&name?)
    }

    fn check_cue<G: Game>(
        &mut self,
        cue: u32,
        viewer: Viewer<'_>,
        records: &[&Record<G>],
    ) -> Verdict {
        let last = self.last_cue.replace(cue);
        let Some((record, nth)) = find(records, cue) else {
            return Ok(());
        };
        let level = &record.levels[nth];
        require!(
            level.audience.iter().any(|user| user == viewer.user),
            Messages,
            "got the event of level {}, which began while it was not connected",
            level.number
        );
        let [closing, opening] = level.cues();
        let before = nth.checked_sub(1).map(|nth| record.levels[nth].cues()[1].0);
        let in_turn = match cue == opening.0 {
            true => last == Some(closing.0),
            false => last.is_none() || before.is_none() || last == before,
        };
        require!(
            in_turn,
            Messages,
            "an event is missing before level {}",
            level.number
        );

        let (subject, owner) = match cue == opening.0 {
            true => (opening.1, Some(nth)),
            false => (closing.1, nth.checked_sub(1)),
        };
        let owner = owner.filter(|nth| record.levels[*nth].number > viewer.paused_level);
        let is_intact = |id: &NetId| owner.is_some_and(|nth| record.levels[nth].props.contains(id));
        if let Some(id) = subject.filter(is_intact).filter(|id| !self.draws(*id)) {
            // A classic keyframe that has no room for an entity removes it early.
            let trails = self.removed.contains(&id) && !viewer.classic;
            require!(
                !trails,
                Coherence,
                "an event came after the removal of entity {id}"
            );
            remember(&mut self.missed, Some(id));
        }
        Ok(())
    }

    /// The client has been told of the `nth` level in `record`, and of none after it.
    fn check_frame<G: Game>(
        &self,
        client: &Client<G>,
        viewer: Viewer<'_>,
        record: &Record<G>,
        nth: usize,
    ) -> Verdict {
        let (Some(scene), level) = (client.scene(), &record.levels[nth]) else {
            return Ok(());
        };
        let number = level.number;
        // Protocol 3 cannot say that its budget has left a removal or an entity for later.
        let first = if viewer.classic {
            nth
        } else {
            nth.saturating_sub(2)
        };
        for other in record
            .levels
            .range(first..)
            .filter(|it| it.number != number)
        {
            let stray = other.props.iter().find(|id| self.draws(**id));
            require!(
                stray.is_none(),
                Coherence,
                "draws {stray:?} of level {} in level {number}",
                other.number
            );
        }
        if viewer.classic {
            return Ok(());
        }
        let lacking = level.props.iter().find(|id| !self.draws(**id));
        let is_whole = lacking.is_none() || scene.is_streaming();
        require!(
            is_whole,
            Coherence,
            "draws level {number} without {lacking:?}"
        );
        let end = record.levels.get(nth + 1).map(|next| next.tick - 1);
        let mut globals = record
            .global()
            .during(level.tick..=end.unwrap_or(record.tick()));
        require!(
            globals.any(|real| real.same_as(scene.global(), View::Public)),
            Coherence,
            "draws level {number} under the global state {:?}",
            scene.global()
        );
        Ok(())
    }

    fn draws(&self, id: NetId) -> bool {
        self.drawn.values().any(|drawn| *drawn == Some(id))
    }
}

/// The record that has the level of an event, and where.
fn find<'a, G: Game>(records: &[&'a Record<G>], cue: u32) -> Option<(&'a Record<G>, usize)> {
    let number = (cue - FIRST_CUE) / 2;
    records.iter().find_map(|record| {
        let nth = record.levels.binary_search_by_key(&number, |it| it.number);
        Some((*record, nth.ok()?))
    })
}

fn remember(ids: &mut VecDeque<NetId>, id: Option<NetId>) {
    if ids.len() == MEMORY {
        ids.pop_front();
    }
    ids.extend(id);
}

/// Whether a client keeps hearing of an entity that moves, while a batch streams in.
pub(in crate::trial) struct Pace<G: Game> {
    joins: u64,
    walker: Option<G::Entity>,
    arrived: usize,
    standstill: u32,
}

impl<G: Game> Pace<G> {
    /// For the session of a client that has joined this often.
    pub(in crate::trial) fn new(joins: u64) -> Self {
        Self {
            joins,
            walker: None,
            arrived: 0,
            standstill: 0,
        }
    }

    pub(in crate::trial) fn check(
        &mut self,
        (client, joins): (&Client<G>, u64),
        walker: NetId,
        batch: &[NetId],
        report: &mut FaultReport,
    ) -> Verdict {
        let scene = client.scene().filter(|_| joins == self.joins);
        let Some((scene, walker)) = scene.and_then(|it| Some((it, it.latest(walker)?))) else {
            return Ok(());
        };
        let before = self.walker.replace(walker.clone());
        let arrived = batch
            .iter()
            .filter(|id| scene.latest(**id).is_some())
            .count();
        let has_grown = std::mem::replace(&mut self.arrived, arrived) < arrived;
        report.streamed += u64::from(has_grown);
        self.standstill = match before.is_some_and(|it| it.same_as(walker, View::Exact)) {
            true => self.standstill + u32::from(has_grown),
            false => 0,
        };
        require!(
            self.standstill <= MAX_STANDSTILL,
            Coherence,
            "an entity that moves stood still while {arrived} others streamed in"
        );
        Ok(())
    }
}
