//! What an app has registered, in the order in which it did.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use bevy::prelude::*;
use tickwire::delta::ComponentTable;
use tickwire::game::Data;
use tickwire::replica::Refusal;

use crate::client::{Journal, Undo};
use crate::component::{Kind, Typed};
use crate::message::{ClientKind, JoinKind, ServerKind};
use crate::request::Handler;
use crate::schema::{Label, Role, short_name};
use crate::transform::{self, Parent};
use crate::{
    Cancelled, ClientState, Effect, FromClient, Precision, Replicable, Reply, ServerState,
    ToClients, ToServer, WireForm,
};

/// Says what crosses the network. Both ends must register the same types, in any order and from any
/// plugin. Naming a type again changes nothing, and no call replaces an earlier one.
///
/// # Panics
///
/// Each method does during a session, whose types were agreed at its start. It also does if it
/// disagrees with an earlier call, by giving its type another form or a second function.
pub trait TickwireAppExt {
    /// Sends this component of every [`Replicated`](crate::Replicated) entity.
    fn replicate<C: Replicable + Data>(&mut self) -> &mut Self {
        self.replicate_as::<C, C>()
    }

    /// Sends the component `C` as a `W`.
    fn replicate_as<C: Replicable, W: WireForm<C>>(&mut self) -> &mut Self;

    /// As [`replicate`](Self::replicate), for the component that says where an entity is. Interest
    /// by distance and the statistics of corrections go by it. An entity should have only one.
    fn replicate_position<C: Replicable + Data>(&mut self, at: fn(&C) -> [f32; 3]) -> &mut Self {
        self.replicate_position_as::<C, C>(at)
    }

    /// [`replicate_as`](Self::replicate_as) and [`replicate_position`](Self::replicate_position)
    /// in one.
    fn replicate_position_as<C: Replicable, W: WireForm<C>>(
        &mut self,
        at: fn(&W) -> [f32; 3],
    ) -> &mut Self;

    /// Sends `Transform`, as an entity's position.
    fn replicate_transform(&mut self, precision: Precision) -> &mut Self;

    /// Sends this resource to every player, whenever the server has it. It is never predicted, and
    /// is drawn as an interpolated entity's component is.
    ///
    /// Until it arrives and after it is gone, a client has its own value, if it had one.
    fn replicate_resource<R: Resource + Replicable + Data>(&mut self) -> &mut Self;

    /// Has a rollback undo what its ticks did to a component or a resource that is not replicated:
    /// changes, insertions and removals. An entity that those ticks spawned with it is despawned,
    /// but one that they despawned does not come back: disable it instead, and register `Disabled`.
    /// Only a client needs this.
    fn rollback<C: Replicable>(&mut self) -> &mut Self;

    /// Lets a client write [`ToServer<M>`], which the server reads as [`FromClient<M>`].
    fn add_client_message<M: Data>(&mut self) -> &mut Self;

    /// Lets a client write [`ToServer<M>`] and read a [`Reply<M, R>`] to it. The server runs `answer`
    /// once for each, at the start of a tick.
    ///
    /// If `answer` cannot run, or its `R` is beyond its bounds, the refusal is `InternalError`. It is
    /// not run for a player who has a [`Kick`](crate::Kick), and that refusal is `Unavailable`.
    ///
    /// # Panics
    ///
    /// If `M` is registered already, as a request or as a client message.
    fn add_request<M: Data, R: Data, Marker>(
        &mut self,
        answer: impl IntoSystem<In<FromClient<M>>, Result<R, Refusal>, Marker> + 'static,
    ) -> &mut Self;

    /// Lets the server write [`ToClients<M>`] and a simulation [`Effect<M>`]. Players read an `M`.
    fn add_server_message<M: Message + Data>(&mut self) -> &mut Self;

    /// Puts a `J` on each [`Player`](crate::Player) entity: the one that its client gave to
    /// [`Connect::with`](crate::Connect::with), or the default.
    fn add_join_data<J: Component + Data + Default>(&mut self) -> &mut Self;
}

impl TickwireAppExt for App {
    fn replicate_as<C: Replicable, W: WireForm<C>>(&mut self) -> &mut Self {
        registry(self).add_component::<C, W>(Role::Component, None);
        self
    }

    fn replicate_position_as<C: Replicable, W: WireForm<C>>(
        &mut self,
        at: fn(&W) -> [f32; 3],
    ) -> &mut Self {
        registry(self).add_component::<C, W>(Role::Component, Some(at));
        self
    }

    fn replicate_transform(&mut self, precision: Precision) -> &mut Self {
        transform::register(self, precision)
    }

    fn replicate_resource<R: Resource + Replicable + Data>(&mut self) -> &mut Self {
        registry(self).add_component::<R, R>(Role::Resource, None);
        self
    }

    fn rollback<C: Replicable>(&mut self) -> &mut Self {
        let journals = &mut registry(self).into_inner().journals;
        if journals.iter().all(|(id, _)| *id != TypeId::of::<C>()) {
            journals.push((TypeId::of::<C>(), |world| {
                Box::new(Journal::<C>::new(world))
            }));
        }
        self
    }

    fn add_client_message<M: Data>(&mut self) -> &mut Self {
        let label = Label::of::<M, M>(Role::ClientMessage);
        put(
            &mut registry(self).client_messages,
            label,
            ClientKind::of::<M>(),
        );
        self.add_message::<ToServer<M>>()
            .add_message::<FromClient<M>>()
    }

    fn add_request<M: Data, R: Data, Marker>(
        &mut self,
        answer: impl IntoSystem<In<FromClient<M>>, Result<R, Refusal>, Marker> + 'static,
    ) -> &mut Self {
        let label = Label::of::<M, (M, R)>(Role::ClientMessage);
        let kind = ClientKind::of_request::<M, R>();
        let is_new = put(&mut registry(self).client_messages, label, kind);
        assert!(
            is_new,
            "`{}` has two systems that answer it",
            short_name::<M>()
        );
        let handler = Handler(self.register_system(answer));
        self.insert_resource(handler)
            .add_message::<ToServer<M>>()
            .add_message::<Reply<M, R>>()
    }

    fn add_server_message<M: Message + Data>(&mut self) -> &mut Self {
        let label = Label::of::<M, M>(Role::ServerMessage);
        put(
            &mut registry(self).server_messages,
            label,
            ServerKind::of::<M>(),
        );
        self.add_message::<M>()
            .add_message::<ToClients<M>>()
            .add_message::<Effect<M>>()
            .add_message::<Cancelled<M>>()
    }

    fn add_join_data<J: Component + Data + Default>(&mut self) -> &mut Self {
        let label = Label::of::<J, J>(Role::JoinData);
        put(&mut registry(self).join_data, label, JoinKind::of::<J>());
        self
    }
}

pub(crate) fn registry(app: &mut App) -> Mut<'_, Registry> {
    let world = app.world_mut();
    let is_client = (world.get_resource::<State<ClientState>>())
        .is_some_and(|state| *state != ClientState::Disconnected);
    let is_server = (world.get_resource::<State<ServerState>>())
        .is_some_and(|state| *state == ServerState::Running);
    assert!(
        !is_client && !is_server,
        "types have to be registered before `Serve` or `Connect`"
    );
    world.get_resource_or_init()
}

/// Adds a type unless the list has it, and says whether it did.
fn put<T>(list: &mut Vec<(Label, T)>, label: Label, item: T) -> bool {
    let Some((old, _)) = list.iter().find(|(old, _)| old.id == label.id) else {
        list.push((label, item));
        return true;
    };
    assert!(
        old.form == label.form,
        "`{}` is registered in two forms",
        label.name
    );
    false
}

/// Adds a component to a session's table.
pub(crate) type Enlist = Box<dyn Fn(&mut ComponentTable) -> Box<dyn Kind> + Send + Sync>;

#[derive(Resource, Default)]
pub(crate) struct Registry {
    pub(crate) version: u64,
    pub(crate) components: Vec<(Label, Enlist)>,
    /// Each is the type of a component and its form, as a pair.
    positions: Vec<TypeId>,
    pub(crate) client_messages: Vec<(Label, ClientKind)>,
    pub(crate) server_messages: Vec<(Label, ServerKind)>,
    pub(crate) join_data: Vec<(Label, JoinKind)>,
    pub(crate) journals: Vec<(TypeId, fn(&mut World) -> Box<dyn Undo>)>,
}

impl Registry {
    pub(crate) fn add_hierarchy(&mut self) {
        self.add_component::<ChildOf, Parent>(Role::Component, None);
    }

    /// Whether a `C` that is sent as a `W` says where its entity is.
    pub(crate) fn has_position<C: 'static, W: 'static>(&self) -> bool {
        self.positions.contains(&TypeId::of::<(C, W)>())
    }

    fn add_component<C: Replicable, W: WireForm<C>>(
        &mut self,
        role: Role,
        at: Option<fn(&W) -> [f32; 3]>,
    ) {
        let label = Label::of::<C, W>(role);
        let name = type_name::<C>();
        // Without its module's path, it names a field in a misprediction's report.
        let path = name.split('<').next().and_then(|name| name.rfind("::"));
        let name = &name[path.map_or(0, |end| end + 2)..];
        let enlist = || -> Enlist {
            Box::new(move |table| Box::new(Typed::<C, W>(table.add(name, at), PhantomData)))
        };
        put(&mut self.components, label.clone(), enlist());
        if at.is_some() {
            // Two functions cannot be compared.
            let is_first = !self.has_position::<C, W>();
            assert!(
                is_first,
                "`{}` has two functions for its position",
                label.name
            );
            self.positions.push(TypeId::of::<(C, W)>());
            self.components.retain(|(old, _)| old.id != label.id);
            self.components.push((label, enlist()));
        }
    }
}
