//! A client's session, frame by frame.

mod connect;
mod journal;
mod ledger;
mod mirror;
mod outbox;
mod simulation;
mod timelines;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::client::{self as core, CommandError, Event, State as CoreState};
use tickwire::game::NetId;
use tickwire::predict::SceneEvent;

pub use self::connect::{ClientState, Connect, Connection, DisconnectReason, Disconnected};
pub(crate) use self::journal::{Journal, Undo};
use self::mirror::Mirror;
use self::outbox::Outbox;
use self::simulation::Simulation;
use crate::connection::enter;
use crate::game::Envelope;
use crate::link::ClientLink;
use crate::mapping::Ids;
use crate::markers::despawn_replicated;
use crate::message::take_letters;
use crate::registry::Registry;
use crate::schema::Schema;
use crate::{BevyGame, PlayerInput, input};

#[derive_where(Default)]
pub(crate) struct Client<I: PlayerInput> {
    /// It is taken out while it runs the game's systems.
    session: Option<Box<(ClientLink<I>, Session)>>,
    /// The threads on which earlier clients wait for their goodbyes to be delivered.
    farewells: Vec<JoinHandle<()>>,
}

impl<I: PlayerInput> Drop for Client<I> {
    fn drop(&mut self) {
        self.farewells.drain(..).for_each(|it| _ = it.join());
    }
}

struct Session {
    mirror: Mirror,
    simulation: Simulation,
    outbox: Outbox,
    /// This frame's messages, each with whether it is cancelled. They wait for its entities.
    inbox: Vec<(Envelope, bool)>,
    /// The entities that this frame has removed.
    removed: Vec<NetId>,
    /// The app's own, to go back to.
    timestep: Duration,
}

fn with_session<I: PlayerInput, R>(
    world: &mut World,
    action: impl FnOnce(&mut World, &mut ClientLink<I>, &mut Session) -> R,
) -> Option<R> {
    let mut session = world.non_send_mut::<Client<I>>().session.take()?;
    let result = action(world, &mut session.0, &mut session.1);
    world.non_send_mut::<Client<I>>().session = Some(session);
    Some(result)
}

pub(crate) fn start<I: PlayerInput>(world: &mut World, connect: Connect) {
    let schema = Schema::of(world);
    let link = match connect.open::<I>(world, &schema) {
        Ok(link) => link,
        Err(error) => return announce_end(world, DisconnectReason::Setup(Arc::new(error))),
    };
    let session = Session {
        mirror: Mirror::new(schema),
        simulation: Simulation::new(world),
        outbox: Outbox::default(),
        inbox: Vec::new(),
        removed: Vec::new(),
        timestep: world.resource::<Time<Fixed>>().timestep(),
    };
    world.non_send_mut::<Client<I>>().session = Some(Box::new((link, session)));
    *world.resource_mut::<Connection>() = Connection::default();
    enter(world, ClientState::Connecting);
}

pub(crate) fn end<I: PlayerInput>(world: &mut World, reason: DisconnectReason) {
    let Some(session) = world.non_send_mut::<Client<I>>().session.take() else {
        return;
    };
    let (mut link, mut session) = *session;
    link.with(|client| {
        session.send(world, client);
        client.disconnect();
    });
    session.clear(world);
    (world.resource_mut::<Time<Fixed>>()).set_timestep(session.timestep);
    if let Some(client) = link.into_real() {
        // Dropping it waits for a round trip, or for seconds if the server is gone. A page has no
        // threads and does not wait, so there the failure to start one drops it.
        let farewells = &mut world.non_send_mut::<Client<I>>().into_inner().farewells;
        farewells.retain(|thread| !thread.is_finished());
        farewells.extend(thread::Builder::new().spawn(move || drop(client)));
    }
    announce_end(world, reason);
}

pub(crate) fn announce_end(world: &mut World, reason: DisconnectReason) {
    if !matches!(reason, DisconnectReason::Left) {
        tracing::warn!(%reason, "disconnected");
    }
    *world.resource_mut::<Connection>() = Connection {
        reason: Some(reason.clone()),
        ..Connection::default()
    };
    world.write_message(Disconnected(reason));
    enter(world, ClientState::Disconnected);
}

pub(crate) fn run_frame<I: PlayerInput>(world: &mut World) {
    let ending = with_session::<I, _>(world, |world, link, session| {
        if let Some(input) = input::take(world, &session.mirror.ids) {
            link.with(|client| client.set_input(input));
        }
        link.update();
        link.with(|client| session.run_frame(world, client))
    });
    match ending {
        Some(Some(reason)) => end::<I>(world, reason),
        Some(None) => {}
        // A press from before the session must not act in it.
        None => drop(input::take::<I>(world, &Ids::default())),
    }
}

pub(crate) fn send<I: PlayerInput>(world: &mut World) {
    let has_session = with_session::<I, _>(world, |world, link, session| {
        link.with(|client| session.send(world, client));
    });
    if has_session.is_none() && *world.resource::<State<ClientState>>() != ClientState::Connected {
        world.resource_scope(|world, registry: Mut<Registry>| {
            for (label, kind) in &registry.client_messages {
                let ids = Ids::default();
                for letter in (kind.drain)(world, 0, &ids) {
                    let outcome = Err(CommandError::NotConnected.into());
                    letter.receipt.conclude(world, &label.name, &ids, outcome);
                }
            }
        });
    }
}

pub(crate) fn sweep<I: PlayerInput>(world: &mut World) {
    with_session::<I, _>(world, |world, _, session| session.mirror.sweep(world));
}

impl Session {
    /// Says why the session is over, if it is.
    fn run_frame<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut core::Client<BevyGame<I>>,
    ) -> Option<DisconnectReason> {
        // The requests may be of another join than the last frame's, so the events come first.
        self.take_events(world, client);
        let mut connection = world.resource_mut::<Connection>();
        connection.stats = Some(client.stats());
        match (client.state(), &connection.reason) {
            (CoreState::InWorld | CoreState::Transferring, _) => {}
            (CoreState::Ended | CoreState::Disconnected, Some(reason)) => {
                return Some(reason.clone());
            }
            (_, reason) => {
                if reason.is_some() {
                    enter(world, ClientState::Reconnecting);
                }
                return None;
            }
        }
        let letters = self.simulation.run_frame(world, client, &mut self.mirror);
        (self.outbox).send(world, client, &self.mirror, letters);
        self.take_events(world, client);
        self.mirror.draw(world, client, &self.removed);
        self.removed.clear();
        self.deliver(world);
        None
    }

    fn take_events<I: PlayerInput>(
        &mut self,
        world: &mut World,
        client: &mut core::Client<BevyGame<I>>,
    ) {
        let schema = Arc::clone(&self.mirror.schema);
        while let Some(event) = client.poll_event() {
            match event {
                Event::Joined(info) => {
                    if *world.resource::<State<ClientState>>() == ClientState::Connected {
                        enter(world, ClientState::Reconnecting);
                    }
                    let mut connection = world.resource_mut::<Connection>();
                    (connection.info, connection.reason) = (Some(info), None);
                    self.simulation = Simulation::new(world);
                    enter(world, ClientState::Connected);
                }
                Event::Disconnected(cause) => {
                    self.clear(world);
                    let mut connection = world.resource_mut::<Connection>();
                    connection.info = None;
                    connection.reason = Some(DisconnectReason::of_session(cause));
                }
                Event::ConnectFailed(error) => {
                    let reason = DisconnectReason::of_join::<I>(error, &schema);
                    world.resource_mut::<Connection>().reason = Some(reason);
                }
                // What ended the session says more than that nothing has answered since.
                Event::ReconnectFailed {
                    last_error: Some(error),
                    permanent: true,
                    ..
                } => {
                    let reason = DisconnectReason::of_join::<I>(error, &schema);
                    world.resource_mut::<Connection>().reason = Some(reason);
                }
                Event::Push(envelope) => self.inbox.push((envelope, false)),
                Event::Scene(SceneEvent::Event(timed) | SceneEvent::Effect(timed)) => {
                    self.inbox.push((timed.event, false));
                }
                Event::Scene(SceneEvent::EffectCancelled(timed)) => {
                    self.inbox.push((timed.event, true));
                }
                Event::Scene(SceneEvent::Removed(id)) => self.removed.push(id),
                Event::CommandDone(id, result) => {
                    self.outbox.conclude(world, &self.mirror, (id, result))
                }
                _ => {}
            }
        }
    }

    fn deliver(&mut self, world: &mut World) {
        let Mirror { schema, ids, .. } = &self.mirror;
        for (envelope, is_cancelled) in self.inbox.drain(..) {
            match schema.server_messages.get(usize::from(envelope.kind)) {
                Some((_, kind)) if is_cancelled => (kind.cancel)(world, &envelope, ids),
                Some((_, kind)) => (kind.deliver)(world, &envelope, ids),
                None => {}
            }
        }
    }

    fn send<I: PlayerInput>(&mut self, world: &mut World, client: &mut core::Client<BevyGame<I>>) {
        let Mirror { schema, ids, .. } = &self.mirror;
        let letters = take_letters(world, schema, ids);
        self.outbox.send(world, client, &self.mirror, letters);
    }

    /// Leaves nothing of a join behind.
    fn clear(&mut self, world: &mut World) {
        self.deliver(world);
        self.removed.clear();
        self.outbox.abandon(world, &self.mirror);
        self.mirror.clear(world);
        // A join that failed leaves the app as it was, so that it can serve instead.
        if self.simulation.has_run() {
            despawn_replicated(world);
        }
    }
}
