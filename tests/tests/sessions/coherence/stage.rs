//! A game of pieces on a line, and a viewer that films every frame.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tickwire::delta::View;
use tickwire::prelude::*;
use tickwire::replica::classic::{
    ClassicAdapter, EntityRecord, EventRecord, GameEventType, InputRecord, StatRecord,
};
use tickwire::sim::{ClientId, ServerId, Simulation};

use crate::support::{SECOND, await_world, classic_if};

pub(super) struct Stage;

#[derive(Clone, Debug, Default, Delta)]
pub(super) struct Piece {
    #[delta(step = 0.01)]
    pub(super) x: f32,
    #[delta(skip)]
    pub(super) speed: f32,
    /// 0 for a player.
    pub(super) mark: u32,
    #[delta(bytes, max_len = 4096)]
    pub(super) bulk: Vec<u8>,
}

#[derive(Clone, Debug, Delta)]
pub(super) struct Cue {
    pub(super) number: u32,
    pub(super) about: Vec<NetId>,
}

/// What the rules emit to everyone from their hooks.
pub(super) const JOINED: u32 = 1001;
pub(super) const DROPPED: u32 = 1002;
pub(super) const RESUMED: u32 = 1003;

impl Game for Stage {
    type Input = ();
    type Entity = Piece;
    type Global = u32;
    type Event = Cue;
    type Command = ();
    type Reply = ();
    type Push = ();
    type JoinData = ();

    fn step(&self, _: &mut Piece, (): &(), _: &mut StepContext<'_, Self>) {}

    fn position(piece: &Piece) -> Option<[f32; 3]> {
        Some([piece.x, 0.0, 0.0])
    }
}

impl Rules<Stage> for Stage {
    fn join(&mut self, world: &mut World<Stage>, player: PlayerId, _: &()) -> Result<(), Refusal> {
        world.spawn_for(player, Piece::default());
        Ok(world.emit(cue(JOINED, &[]), Audience::All)?)
    }

    fn disconnected(&mut self, world: &mut World<Stage>, _: PlayerId) {
        world.emit(cue(DROPPED, &[]), Audience::All).unwrap();
    }

    fn reconnected(&mut self, world: &mut World<Stage>, _: PlayerId) {
        world.emit(cue(RESUMED, &[]), Audience::All).unwrap();
    }

    fn tick(&mut self, world: &mut World<Stage>) {
        let dt = world.tick_rate().dt();
        let moving = world.entities().filter(|(_, piece)| piece.speed != 0.0);
        for id in moving.map(|(id, _)| id).collect::<Vec<_>>() {
            let piece = world.entity_mut(id).unwrap();
            piece.x += piece.speed * dt;
        }
    }
}

impl ClassicAdapter<Stage> for Stage {
    fn write_entity(&self, piece: &Piece, _: View, record: &mut EntityRecord) -> bool {
        (record.position[0], record.hp) = (piece.x, piece.mark as i32);
        // A stat takes about eight bytes.
        let stats = (1..).zip(piece.bulk.chunks(8)).map(|(id, bytes)| {
            let value = i32::from(bytes[0]) << 8;
            StatRecord { id, value }
        });
        record.stats.extend(stats);
        true
    }

    fn read_entity(&self, record: &EntityRecord) -> Option<Piece> {
        let x = record.position[0];
        Some(Piece {
            x,
            ..piece(record.hp as u32, 0)
        })
    }

    fn omits_global_and_join_data(&self) -> bool {
        true
    }

    fn write_input(&self, (): &()) -> InputRecord {
        InputRecord::default()
    }

    fn read_input(&self, _: &InputRecord, (): &()) {}

    fn write_event(&self, cue: &Cue) -> Option<EventRecord> {
        let mut record = EventRecord::default();
        (record.kind, record.ability) = (GameEventType::Damage, cue.number);
        record.target = cue.about.first().copied();
        Some(record)
    }

    fn read_event(&self, record: &EventRecord) -> Option<Cue> {
        Some(cue(record.ability, record.target.as_slice()))
    }
}

pub(super) fn cue(number: u32, about: &[NetId]) -> Cue {
    let about = about.to_vec();
    Cue { number, about }
}

/// A piece at rest, with `len` bytes that no encoding shrinks.
pub(super) fn piece(mark: u32, len: usize) -> Piece {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let states = std::iter::successors(Some(mark), next).skip(2).take(len);
    Piece {
        mark,
        bulk: states.map(|state| (state >> 24) as u8).collect(),
        ..Piece::default()
    }
}

/// One frame, as the game saw it.
#[derive(Debug)]
pub(super) struct Frame {
    pub(super) time: Duration,
    pub(super) global: u32,
    /// The mark and place of everything drawn but the players.
    pub(super) drawn: Vec<(u32, f32)>,
    /// Each event's number, and whether it named something, all of which was drawn.
    pub(super) cues: Vec<(u32, bool)>,
}

/// One viewer on one server.
pub(super) struct Show {
    pub(super) sim: Simulation<Stage>,
    pub(super) server: ServerId,
    pub(super) viewer: ClientId,
    film: Rc<RefCell<Vec<Frame>>>,
}

impl Show {
    /// The viewer has been in the world for a while, and the film is empty.
    pub(super) fn new(link: Conditions, classic: bool) -> Self {
        let mut show = Self::opening(link, classic);
        await_world(&mut show.sim, show.viewer, 20 * SECOND);
        show.sim.run_for(2 * SECOND);
        show.film();
        show
    }

    /// The viewer has only begun to connect.
    pub(super) fn opening(link: Conditions, classic: bool) -> Self {
        let mut sim = Simulation::new(7);
        let server = ServerBuilder::new(Stage, Stage).classic(Arc::new(Stage));
        let server = sim.add_server(server).unwrap();
        let viewer = ClientBuilder::direct_as(Stage, server.address(), "ann");
        let viewer = (viewer.classic(Arc::new(Stage))).configure(classic_if(classic));
        let viewer = sim.add_client(viewer, link).unwrap();
        let film = Rc::new(RefCell::new(Vec::new()));
        let (frames, mut present) = (Rc::clone(&film), BTreeSet::new());
        sim.set_script(viewer, move |time, client| {
            let mut cues = Vec::new();
            while let Some(event) = client.poll_event() {
                match event {
                    Event::Scene(SceneEvent::Appeared(id)) => _ = present.insert(id),
                    Event::Scene(SceneEvent::Removed(id)) => _ = present.remove(&id),
                    Event::Scene(SceneEvent::Event(timed)) => {
                        let Cue { number, about } = timed.event;
                        let is_drawn = |id| present.contains(id) && client.entity(*id).is_some();
                        cues.push((number, !about.is_empty() && about.iter().all(is_drawn)));
                    }
                    _ => {}
                }
            }
            let drawn = client.entities().map(|one| (one.state.mark, one.state.x));
            frames.borrow_mut().push(Frame {
                time,
                global: client.global().copied().unwrap_or_default(),
                drawn: drawn.filter(|(mark, _)| *mark != 0).collect(),
                cues,
            });
        });
        Self {
            sim,
            server,
            viewer,
            film,
        }
    }

    pub(super) fn world(&mut self) -> &mut World<Stage> {
        self.sim.server_mut(self.server).world_mut()
    }

    /// Emits an event to everyone, so that only its fields say what it is about.
    pub(super) fn emit(&mut self, number: u32, about: &[NetId]) {
        let event = cue(number, about);
        self.world().emit(event, Audience::All).unwrap();
    }

    pub(super) fn run(&mut self, millis: u64) {
        self.sim.run_for(Duration::from_millis(millis));
    }

    pub(super) fn cut_off(&mut self, cut: bool) {
        self.sim.set_blackout(self.viewer, cut);
    }

    /// The frames since the last call.
    pub(super) fn film(&mut self) -> Vec<Frame> {
        self.film.take()
    }

    pub(super) fn cues(&mut self) -> Vec<(u32, bool)> {
        self.film().into_iter().flat_map(|one| one.cues).collect()
    }

    /// Checks that events 0 to `count` have come, each while what it names was drawn.
    #[track_caller]
    pub(super) fn assert_all_on_cue(&mut self, count: u32) {
        let cues = self.cues();
        assert!(cues.iter().map(|one| one.0).eq(0..count), "{cues:?}");
        let missed: Vec<_> = cues.iter().filter(|one| !one.1).map(|one| one.0).collect();
        assert_eq!(missed, [0; 0], "these came without their entities");
    }
}
