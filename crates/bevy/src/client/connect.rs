//! Asking for a connection, and how it is going.

use std::any::Any;
use std::sync::Arc;

use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::client::{
    Client, ClientBuilder, ClientConfig, ClientStats, ConnectError, DisconnectCause, JoinInfo,
    Reason, SetupError,
};
use tickwire::game::Data;
use tickwire::transport::Conditions;

use crate::connection::seal_join_data;
use crate::link::ClientLink;
use crate::message::JoinValue;
use crate::schema::{Schema, short_name};
use crate::{BevyGame, PlayerInput, SchemaMismatch};

/// Whether this app has a player in a game. A host is `Connected` too.
#[derive(States, Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ClientState {
    /// It has none, and is not trying to. [`Connection::reason`] says why.
    #[default]
    Disconnected,
    /// It is joining.
    Connecting,
    /// It is playing.
    Connected,
    /// The session has broken, and the client is trying to get back, for about a minute. Its
    /// entities are despawned meanwhile, and [`Connection::reason`] says what happened.
    Reconnecting,
}

/// The client's session.
#[derive(Resource, Debug, Default)]
#[non_exhaustive]
pub struct Connection {
    /// Its terms, while it is connected. A host has none.
    pub info: Option<JoinInfo>,
    /// Its round trip, traffic and corrections. Print it for a one-line report. A host has none.
    pub stats: Option<ClientStats>,
    /// Why the last session or attempt ended, until the next is connected.
    pub reason: Option<DisconnectReason>,
}

/// Written when the state becomes [`ClientState::Disconnected`], or a [`Connect`] fails at once.
#[derive(Message, Clone, Debug, Deref)]
pub struct Disconnected(pub DisconnectReason);

/// Why a client is not in a game.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// This app left, or stopped its own server.
    #[error("this client left")]
    Left,
    /// The address, a setting or the join data is not valid.
    #[error(transparent)]
    Setup(Arc<SetupError>),
    /// The two ends have registered different types.
    #[error(transparent)]
    Schema(SchemaMismatch),
    /// The two ends have different [versions](crate::TickwirePlugin::with_version).
    #[error("the server has another version of the game")]
    Version,
    /// The server said no. The code of a [`Serve::admit`](crate::Serve::admit) is `Reason::Custom`.
    #[error("refused: {0}")]
    Refused(Reason),
    /// The server ended the session. The text of a [`Kick`](crate::Kick) is `Reason::Custom`.
    #[error("kicked: {0}")]
    Kicked(Reason),
    /// The join failed in another way, as when nothing answers.
    #[error(transparent)]
    Failed(ConnectError),
    /// The server was stopped.
    #[error("the server has stopped")]
    ServerStopped,
    /// The session broke.
    #[error(transparent)]
    Lost(DisconnectCause),
}

impl DisconnectReason {
    pub(super) fn of_join<I>(error: ConnectError, schema: &Schema) -> Self {
        let ConnectError::Refused { error: reason, .. } = error else {
            return Self::Failed(error);
        };
        match reason {
            Reason::TypesMismatch => Self::Schema(SchemaMismatch::Differs(short_name::<I>())),
            Reason::DataMismatch => Self::Version,
            _ => (schema.explain(reason.as_str())).map_or(Self::Refused(reason), Self::Schema),
        }
    }

    pub(super) fn of_session(cause: DisconnectCause) -> Self {
        match cause {
            DisconnectCause::Kicked(reason) => Self::Kicked(reason),
            DisconnectCause::ServerDisconnect(Reason::ServerShutdown) => Self::ServerStopped,
            cause => Self::Lost(cause),
        }
    }
}

type Builder<I> = ClientBuilder<BevyGame<I>>;
type Route<I> = Box<dyn FnOnce(BevyGame<I>) -> Builder<I> + Send + Sync>;
type Driver<I> =
    Box<dyn FnOnce(Builder<I>) -> Result<Client<BevyGame<I>>, SetupError> + Send + Sync>;
type Erased = Box<dyn Any + Send + Sync>;

/// A command that joins a server, after ending any session that this app has:
/// `commands.queue(Connect::to("127.0.0.1:5000"))`.
#[must_use = "give it to `Commands::queue`"]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Connect {
    /// An address, or a [`Route`].
    target: Result<String, Erased>,
    driver: Option<Erased>,
    settings: Vec<Box<dyn FnOnce(&mut ClientConfig) + Send + Sync>>,
    conditions: Option<Conditions>,
    data: Vec<(String, JoinValue)>,
}

impl Connect {
    /// Joins the open server at `address` (`host:port`), with no login.
    pub fn to(address: impl ToString) -> Self {
        Self::new(Ok(address.to_string()))
    }

    /// Joins by a builder of your own, for a user id, a gateway, a backend or TLS. `I` is the
    /// plugin's input, and the builder's join data is replaced.
    ///
    /// ```
    /// # use tickwire_bevy::{prelude::*, tickwire::client::ClientBuilder};
    /// let as_ann = Connect::by::<()>(|game| ClientBuilder::direct_as(game, "127.0.0.1:5000", "ann"));
    /// ```
    pub fn by<I: PlayerInput>(
        route: impl FnOnce(BevyGame<I>) -> ClientBuilder<BevyGame<I>> + Send + Sync + 'static,
    ) -> Self {
        let route: Route<I> = Box::new(route);
        Self::new(Err(Box::new(route)))
    }

    /// Says something about the player, such as a name. All of it may take up to 3 KB.
    ///
    /// # Panics
    ///
    /// When the command is carried out, unless `J` is
    /// [registered](crate::TickwireAppExt::add_join_data).
    pub fn with<J: Component + Data>(mut self, data: J) -> Self {
        self.data.push((short_name::<J>(), Box::new(data)));
        self
    }

    /// Changes the client's settings, such as those of prediction in `scene`. They are
    /// tickwire's defaults, but that `scene.cover_lost_inputs` is on and
    /// `reconnect.on_server_shutdown` is off. Turn that on to wait for a server that restarts.
    pub fn configure(
        mut self,
        change: impl FnOnce(&mut ClientConfig) + Send + Sync + 'static,
    ) -> Self {
        self.settings.push(Box::new(change));
        self
    }

    /// Adds delay, jitter and loss, to see how the game plays on a bad link.
    pub fn conditions(mut self, conditions: Conditions) -> Self {
        self.conditions = Some(conditions);
        self
    }

    /// Has `start` make the client in place of `ClientBuilder::connect`, for sockets or a runtime
    /// of your own. A simulation does not call it.
    pub fn driver<I: PlayerInput>(
        mut self,
        start: impl FnOnce(ClientBuilder<BevyGame<I>>) -> Result<Client<BevyGame<I>>, SetupError>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let driver: Driver<I> = Box::new(start);
        self.driver = Some(Box::new(driver));
        self
    }

    fn new(target: Result<String, Erased>) -> Self {
        Self {
            target,
            driver: None,
            settings: vec![Box::new(|config| {
                config.scene.cover_lost_inputs = true;
                config.reconnect.on_server_shutdown = false;
            })],
            conditions: None,
            data: Vec::new(),
        }
    }

    #[cfg_attr(not(feature = "sim"), expect(unused_variables))]
    pub(super) fn open<I: PlayerInput>(
        self,
        world: &mut World,
        schema: &Arc<Schema>,
    ) -> Result<ClientLink<I>, SetupError> {
        const OTHER_INPUT: &str = "a `Connect` names another input than the `TickwirePlugin`";
        let game = BevyGame::<I>::new(schema);
        let builder = match self.target {
            Ok(address) => ClientBuilder::direct(game, address),
            Err(route) => route.downcast::<Route<I>>().expect(OTHER_INPUT)(game),
        };
        let builder = builder.join_data(schema.hello(seal_join_data(schema, &self.data)?));
        let mut builder = (self.settings.into_iter()).fold(builder, ClientBuilder::configure);
        #[cfg(feature = "sim")]
        if let Some(mut machine) = world.get_non_send_mut::<crate::sim::Machine<I>>() {
            return machine.connect(builder, self.conditions.unwrap_or_default());
        }
        if let Some(conditions) = self.conditions {
            builder = builder.conditions(conditions);
        }
        let client = match self.driver {
            Some(driver) => driver.downcast::<Driver<I>>().expect(OTHER_INPUT)(builder),
            None => builder.connect(),
        };
        Ok(ClientLink::Real(Box::new(client?)))
    }
}
