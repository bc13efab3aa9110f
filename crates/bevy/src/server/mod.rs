//! A server's session. Bevy's own fixed loop keeps its time: each run of it is one tick.

mod access;
mod lineage;
mod pace;
mod params;
mod players;
mod post;
mod promise;
mod publish;
mod rules;
#[cfg(not(target_family = "wasm"))]
mod serve;
mod smooth;
#[cfg(not(target_family = "wasm"))]
mod status;

use std::mem;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::client::{CommandError, Reason};
use tickwire::game::{Request, Step};
use tickwire::predict::InputLatch;
use tickwire::replica::PlayerId;

pub use self::access::{
    ControlledBy, Controls, InRoom, Lookout, OnTeam, OwnedBy, Owns, Predict, Priority, Teleport,
    VisibleTo, VisibleToPlayers,
};
use self::pace::Pace;
pub(crate) use self::pace::limit_speed;
use self::params::Handle;
pub use self::params::LagCompensation;
use self::players::Roster;
pub use self::players::{Away, Kick, LocalPlayer, Player, Rooms, Viewpoint, Viewpoints};
use self::promise::Asker;
use self::publish::Published;
use self::rules::{Mailbox, Outgoing, Referee, open_join_data};
#[cfg(not(target_family = "wasm"))]
pub use self::serve::{Serve, ServerFailed};
use self::smooth::Smoothing;
pub(crate) use self::smooth::{draw, undraw};
#[cfg(not(target_family = "wasm"))]
pub use self::status::ServerStatus;
use crate::client::announce_end;
use crate::connection::{enter, seal_join_data};
use crate::limits::{check_command, check_hello};
use crate::link::ServerLink;
use crate::markers::{despawn_replicated, mark};
use crate::message::{JoinValue, refuse_stray_effects, take_letters};
use crate::request::Answer;
use crate::schema::Schema;
use crate::{
    BevyGame, ClientState, Connection, Controlled, DisconnectReason, NetworkId, PlayerInput,
    SendError, input, tick,
};

/// Whether this app is a server.
#[derive(States, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ServerState {
    /// It is not.
    #[default]
    Stopped,
    /// It is. Spawn the level in `OnEnter` of this.
    Running,
    /// Its entities are gone, and its clients are being told.
    Stopping,
}

#[derive_where(Default)]
pub(crate) struct Server<I: PlayerInput> {
    /// It is taken out while it runs the game's observers.
    session: Option<Box<Session<I>>>,
    /// One that has shut down, and is telling its clients.
    stopping: Option<Rc<ServerLink<I>>>,
}

struct Session<I: PlayerInput> {
    link: Rc<ServerLink<I>>,
    mailbox: Mailbox,
    roster: Roster,
    pace: Pace,
    host: Option<Host<I>>,
    max_command_len: usize,
    /// The app's own, to go back to.
    timestep: Duration,
    /// This tick's answers to requests.
    answers: Vec<(Asker, Answer)>,
    /// The tick that the game's systems are running. A turn of a pause has none.
    step: Option<Step<BevyGame<I>>>,
    /// The entities that have an input, sorted.
    moved: Vec<Entity>,
    /// Those that are marked as [`Controlled`].
    marked: Vec<Entity>,
}

struct Host<I: PlayerInput> {
    player: PlayerId,
    latch: InputLatch<BevyGame<I>>,
    /// Why it has been kicked. It leaves when the next frame starts.
    kick: Option<String>,
    /// It has sent a message since the last tick, which the game has yet to read.
    has_unread: bool,
    /// It has been asked to leave, so its messages fail.
    is_leaving: bool,
}

fn with_session<I: PlayerInput, R>(
    world: &mut World,
    action: impl FnOnce(&mut World, &mut Session<I>, &mut Published) -> R,
) -> Option<R> {
    let mut session = world.non_send_mut::<Server<I>>().session.take()?;
    let result = world.resource_scope(|world, mut published: Mut<Published>| {
        action(world, &mut session, &mut published)
    });
    world.non_send_mut::<Server<I>>().session = Some(session);
    Some(result)
}

#[cfg(not(target_family = "wasm"))]
pub(crate) fn start<I: PlayerInput>(world: &mut World, mut serve: Serve) {
    let (schema, mailbox) = (Schema::of(world), Mailbox::default());
    let host = serve.is_playing.then(|| {
        let hello = schema.hello(seal_join_data(&schema, &serve.data)?);
        check_hello(&hello).map(|()| hello.data)
    });
    let gatekeepers = mem::take(&mut serve.gatekeepers);
    for keeper in &gatekeepers {
        let is_known = schema.join_data.iter().any(|(it, _)| it.id == keeper.id);
        assert!(is_known, "`{}` needs `App::add_join_data`", keeper.name);
    }
    let referee = Referee {
        schema: Arc::clone(&schema),
        gatekeepers,
        mailbox: mailbox.clone(),
    };
    let (link, max_command_len) = match serve.open::<I>(world, referee) {
        Ok((link, max_command_len)) => (Rc::new(link), max_command_len),
        Err(error) => {
            tracing::error!(%error, "the server did not start");
            world.write_message(ServerFailed(Arc::new(error)));
            return;
        }
    };
    let timestep = world.resource::<Time<Fixed>>().timestep();
    let rate = link.with_world(|net| net.tick_rate());
    (world.resource_mut::<Time<Fixed>>()).set_timestep(rate.duration_of(1));
    let published = Published::new(world, Arc::clone(&schema));
    world.insert_resource(published);
    world.insert_non_send(Handle(Rc::clone(&link) as _));
    world.non_send_mut::<Server<I>>().session = Some(Box::new(Session {
        link,
        mailbox,
        roster: Roster::default(),
        pace: Pace::default(),
        host: None,
        max_command_len,
        timestep,
        answers: Vec::new(),
        step: None,
        moved: Vec::new(),
        marked: Vec::new(),
    }));
    enter(world, ServerState::Running);
    match host {
        Some(Ok(data)) => {
            start_playing::<I>(world, open_join_data(&schema, &data).unwrap_or_default())
        }
        Some(Err(error)) => announce_end(world, DisconnectReason::Setup(Arc::new(error))),
        None => {}
    }
}

fn start_playing<I: PlayerInput>(world: &mut World, data: Vec<JoinValue>) {
    const USER_ID: &str = "host";
    *world.resource_mut::<Connection>() = Connection::default();
    world.init_resource::<Smoothing>();
    enter(world, ClientState::Connected);
    with_session::<I, _>(world, |world, session, published| {
        let player = session.link.with_world(|net| net.add_local_player(USER_ID));
        let (latch, kick) = (InputLatch::default(), None);
        session.host = Some(Host {
            player,
            latch,
            kick,
            has_unread: false,
            is_leaving: false,
        });
        let who = (player, USER_ID.to_owned(), data);
        session.roster.add((world, &published.schema), who, true);
    });
}

/// Says whether a host's player can leave now. If not, it can after the next tick: its last messages
/// are read while it is still there, as a client's are.
pub(crate) fn ask_host_to_leave<I: PlayerInput>(world: &mut World) -> bool {
    let session = &mut world.non_send_mut::<Server<I>>().into_inner().session;
    (session.as_mut().and_then(|it| it.host.as_mut())).is_none_or(|host| {
        host.is_leaving = true;
        !host.has_unread
    })
}

pub(crate) fn stop_playing<I: PlayerInput>(world: &mut World, reason: DisconnectReason) {
    undraw(world);
    answer_requests::<I>(world);
    let was_playing = with_session::<I, _>(world, |world, session, published| {
        let host = session.host.take()?;
        session.reply(world, published);
        session.link.with_world(|net| {
            let controlled = net.player(host.player).map(|it| it.controlled().to_vec());
            (controlled.into_iter().flatten()).for_each(|id| _ = net.release_control(id));
            net.remove_local_player(host.player).ok();
        });
        session.roster.remove(world, host.player);
        session.mark_controlled(world);
        Some(())
    });
    if was_playing.flatten().is_some() {
        world.remove_resource::<Smoothing>();
        announce_end(world, reason);
    }
}

pub(crate) fn stop<I: PlayerInput>(world: &mut World) {
    undraw(world);
    answer_requests::<I>(world);
    // No tick will come to send what the game has written since the last.
    with_session::<I, _>(world, |world, session, published| {
        session.reply(world, published);
        let host = session.host.as_ref().map(|host| host.player);
        let outgoing = post::collect::<I>(world, published, None, host);
        session.mailbox.lock().outgoing = outgoing;
        session.link.with_world(|net| session.mailbox.send(net));
    });
    stop_playing::<I>(world, DisconnectReason::Left);
    let Some(mut session) = world.non_send_mut::<Server<I>>().session.take() else {
        return;
    };
    session.link.shut_down();
    // The shutdown would wait for the replies that these promise.
    session.mailbox.lock().notes.clear();
    session.roster.clear(world);
    despawn_replicated(world);
    if let Some(published) = world.remove_resource::<Published>() {
        let Published { schema, ids, .. } = &published;
        // The game keeps an entity by removing its `Replicated`.
        for &entity in published.entities.keys() {
            input::give::<I>(world, entity, None, ids);
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                entity.remove::<NetworkId>();
            }
        }
        // Or the next server would send what the observers have written.
        for (nth, (_, kind)) in schema.server_messages.iter().enumerate() {
            (kind.drain)(world, nth, ids);
        }
    }
    (world.resource_mut::<Time<Fixed>>()).set_timestep(session.timestep);
    world.remove_non_send::<Handle>();
    world.non_send_mut::<Server<I>>().stopping = Some(session.link);
    enter(world, ServerState::Stopping);
}

/// Notices a server that has stopped, and a host that has been kicked.
pub(crate) fn watch<I: PlayerInput>(world: &mut World) {
    if let Some(session) = &mut world.non_send_mut::<Server<I>>().into_inner().session {
        if !session.link.is_running() {
            stop::<I>(world);
        } else if let Some(reason) = session.host.as_mut().and_then(|host| host.kick.take()) {
            stop_playing::<I>(
                world,
                DisconnectReason::Kicked(Reason::Custom(reason.into())),
            );
        }
    }
    let stopping = &mut world.non_send_mut::<Server<I>>().into_inner().stopping;
    if stopping.take_if(|link| !link.is_running()).is_some() {
        enter(world, ServerState::Stopped);
    }
}

pub(crate) fn begin_frame<I: PlayerInput>(world: &mut World) {
    let has_turn = with_session::<I, _>(world, |world, session, published| {
        session.roster.senders.clear();
        if let Some((host, input)) = session
            .host
            .as_mut()
            .zip(input::take(world, &published.ids))
        {
            host.latch.set(input);
        }
        let has_turn = session.pace.follow(world, &session.link);
        if has_turn {
            let notes = session.mailbox.lock().notes.len();
            session.pace.limit_messages(world, notes);
        }
        has_turn
    });
    if has_turn == Some(true) {
        begin_tick::<I>(world);
        end_tick::<I>(world);
    }
}

pub(crate) fn send_as_host<I: PlayerInput>(world: &mut World) {
    if !world.contains_resource::<Smoothing>() {
        return;
    }
    with_session::<I, _>(world, |world, session, published| {
        let Published { schema, ids, .. } = &*published;
        let host = session.host.as_mut()?;
        let player = session.roster.entity(host.player)?;
        let stays =
            !host.is_leaving && host.kick.is_none() && world.get::<Player>(player).is_some();
        for letter in take_letters(world, schema, ids) {
            let (label, kind) = &schema.client_messages[letter.receipt.kind];
            let sealed = letter.sealed.map_err(SendError::from).and_then(|envelope| {
                check_command(&envelope, letter.is_reliable, session.max_command_len)?;
                // A request is answered or refused before its player goes.
                match stays || kind.is_request {
                    true => Ok(envelope),
                    false => Err(CommandError::NotConnected.into()),
                }
            });
            match sealed {
                Ok(envelope) => {
                    let question = (kind.deliver)(world, player, &envelope, ids);
                    host.has_unread |= question.is_none();
                    let asker = letter.receipt.on_reply.map(Asker::Host);
                    (session.roster.questions).extend(question.map(|it| (asker, it)));
                }
                Err(error) => letter.receipt.conclude(world, &label.name, ids, Err(error)),
            }
        }
        Some(())
    });
}

pub(crate) fn begin_tick<I: PlayerInput>(world: &mut World) {
    with_session::<I, _>(world, |world, session, published| {
        session.begin_tick(world, published)
    });
    answer_requests::<I>(world);
}

/// Runs the game's answering systems. A host's requests wait for this too, since its components
/// may have their drawn values when it sends them.
fn answer_requests<I: PlayerInput>(world: &mut World) {
    let session = &mut world.non_send_mut::<Server<I>>().into_inner().session;
    let questions = (session.as_mut()).map(|it| mem::take(&mut it.roster.questions));
    for (asker, question) in questions.into_iter().flatten() {
        // Outside `with_session`, which takes away what `LagCompensation` reads.
        let answer = question(world);
        with_session::<I, _>(world, |world, session, published| {
            session.answers.extend(asker.map(|it| (it, answer)));
            refuse_stray_effects(world, &published.schema, &published.ids);
        });
    }
}

pub(crate) fn end_tick<I: PlayerInput>(world: &mut World) {
    with_session::<I, _>(world, |world, session, published| {
        session.end_tick(world, published)
    });
}

impl<I: PlayerInput> Session<I> {
    fn begin_tick(&mut self, world: &mut World, Published { schema, ids, .. }: &Published) {
        if let Some(host) = &mut self.host {
            let input = host.latch.take();
            // A press during a pause is dropped, as a client's is.
            (self.link).with_world(|net| {
                if !net.is_paused() {
                    net.set_local_input(host.player, input).ok();
                }
            });
        }
        // The ECS is the authority, so it has nothing to reset or restore.
        let step = loop {
            match self.link.poll_request() {
                Some(Request::Step(step)) => break Some(step),
                Some(other) => self.link.answer(other),
                None => break None,
            }
        };
        if let Some(step) = &step {
            tick::enter(world, step.tick, step.rate, false);
        }
        self.roster.read(world, &self.mailbox, schema, ids);
        refuse_stray_effects(world, schema, ids);
        let Some(mut step) = step else { return };
        let before = mem::take(&mut self.moved);
        for member in step.members.drain(..).filter(|it| it.input.is_some()) {
            if let Some(entity) = ids.entity(member.id) {
                input::give(world, entity, member.input, ids);
                self.moved.push(entity);
            }
        }
        self.moved.sort_unstable();
        for entity in before
            .into_iter()
            .filter(|it| self.moved.binary_search(it).is_err())
        {
            input::give::<I>(world, entity, None, ids);
        }
        self.step = Some(step);
    }

    fn end_tick(&mut self, world: &mut World, published: &mut Published) {
        let mut step = self.step.take();
        if self.host.is_some() {
            self.mark_controlled(world);
        }
        published.follow_lives(world, &self.link);
        published.read(world);
        self.reply(world, published);
        let host = self.host.as_ref().map(|host| host.player);
        let mut outgoing = post::collect(world, published, step.as_mut(), host);
        outgoing.extend(self.link.with_world(|net| {
            published.write(world, net);
            self.roster.publish(world, net, &published.ids)
        }));
        if let Some(host) = &mut self.host {
            let own = |it: &Outgoing| match it {
                Outgoing::Kick(player, reason) if *player == host.player => Some(reason.clone()),
                _ => None,
            };
            (host.kick, host.has_unread) = (outgoing.iter().find_map(own), false);
        }
        self.mailbox.lock().outgoing = outgoing;
        match step {
            Some(step) => self.link.answer(Request::Step(step)),
            // `Rules::tick` will not run to do it.
            None => self.link.with_world(|net| self.mailbox.send(net)),
        }
        self.link.tick();
        published.forget_gone(world);
    }

    fn reply(&mut self, world: &mut World, Published { ids, .. }: &Published) {
        for (asker, answer) in self.answers.drain(..) {
            asker.reply(world, answer(ids), ids);
        }
    }

    /// Marks the entities that the host's own player controls.
    fn mark_controlled(&mut self, world: &mut World) {
        let host = (self.host.as_ref()).and_then(|host| self.roster.entity(host.player));
        let controls = host.and_then(|host| world.get::<Controls>(host));
        let now = controls.map(|it| it.to_vec()).unwrap_or_default();
        for entity in self.marked.iter().filter(|it| !now.contains(it)) {
            mark(world, *entity, Controlled, false);
        }
        now.iter().for_each(|it| mark(world, *it, Controlled, true));
        self.marked = now;
    }
}
