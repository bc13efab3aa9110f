//! Asking for a server.

use std::any::{Any, TypeId};
use std::sync::Arc;

use bevy::prelude::*;
use derive_where::derive_where;
use tickwire::game::{ConfigError, Data, TickRate};
use tickwire::replica::Refusal;
use tickwire::server::{ServerBuilder, ServerConfig, SetupError};

use super::rules::{Gatekeeper, Referee};
use crate::link::ServerLink;
use crate::message::JoinValue;
use crate::schema::short_name;
use crate::{BevyGame, PlayerInput};

/// Written when a [`Serve`] fails, as when its port is taken.
#[derive(Message, Clone, Debug, Deref)]
pub struct ServerFailed(pub Arc<SetupError>);

type Builder<I> = ServerBuilder<BevyGame<I>>;
type Finish<I> = Box<dyn FnOnce(Builder<I>) -> Builder<I> + Send + Sync>;

/// A command that starts a server, after ending any session that this app has:
/// `commands.queue(Serve::on("127.0.0.1:5000"))`.
#[must_use = "give it to `Commands::queue`"]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Serve {
    address: String,
    settings: Vec<Box<dyn FnOnce(&mut ServerConfig) + Send + Sync>>,
    finishes: Vec<Box<dyn Any + Send + Sync>>,
    pub(super) gatekeepers: Vec<Gatekeeper>,
    pub(super) is_playing: bool,
    pub(super) data: Vec<(String, JoinValue)>,
}

impl Serve {
    /// Listens on `address` (`host:port`), and port 0 picks a free one. Beyond loopback it needs an
    /// `admission` in its [settings](Self::configure).
    pub fn on(address: impl ToString) -> Self {
        Self {
            address: address.to_string(),
            settings: Vec::new(),
            finishes: Vec::new(),
            gatekeepers: Vec::new(),
            is_playing: false,
            data: Vec::new(),
        }
    }

    /// Makes this app a host: it also has a [`Player`](crate::Player), whose input and messages have
    /// no delay. It sees every entity, since they are the server's own. Its messages and its
    /// join data have a client's limits of size, but not of rate.
    pub fn playing(mut self) -> Self {
        self.is_playing = true;
        self
    }

    /// As [`Connect::with`](crate::Connect::with), for a host's own player.
    pub fn with<J: Component + Data>(mut self, data: J) -> Self {
        self.data.push((short_name::<J>(), Box::new(data)));
        self
    }

    /// Changes the server's settings. Its `tick_rate` starts as that of `Time<Fixed>`, to the
    /// nearest whole number, and `auto_tick` is always off.
    pub fn configure(
        mut self,
        change: impl FnOnce(&mut ServerConfig) + Send + Sync + 'static,
    ) -> Self {
        self.settings.push(Box::new(change));
        self
    }

    /// Has `check` judge each client by its user id and its join data, before it is sent anything.
    /// It runs on the network's thread and must not wait. It may be asked twice about one join.
    ///
    /// # Panics
    ///
    /// When the command is carried out, unless `J` is
    /// [registered](crate::TickwireAppExt::add_join_data).
    pub fn admit<J: Component + Data>(
        mut self,
        check: impl Fn(&str, &J) -> Result<(), Refusal> + Send + Sync + 'static,
    ) -> Self {
        self.gatekeepers.push(Gatekeeper {
            name: short_name::<J>(),
            id: TypeId::of::<J>(),
            check: Box::new(move |user_id, data| {
                data.downcast_ref()
                    .map_or(Ok(()), |data| check(user_id, data))
            }),
        });
        self
    }

    /// Has `finish` change the builder, as to give it a registry or to take browsers. `I` is the
    /// plugin's input.
    pub fn builder<I: PlayerInput>(
        mut self,
        finish: impl FnOnce(ServerBuilder<BevyGame<I>>) -> ServerBuilder<BevyGame<I>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let finish: Finish<I> = Box::new(finish);
        self.finishes.push(Box::new(finish));
        self
    }

    /// Gives the server, and its `max_command_len`.
    pub(super) fn open<I: PlayerInput>(
        self,
        world: &mut World,
        referee: Referee,
    ) -> Result<(ServerLink<I>, usize), SetupError> {
        let hz = 1.0 / world.resource::<Time<Fixed>>().timestep().as_secs_f64();
        let rate = TickRate::new(hz.round() as u32);
        let rate = rate.ok_or(ConfigError::new("Time<Fixed>", "from 1 to 1000 Hz"))?;
        let builder = ServerBuilder::new(BevyGame::<I>::new(&referee.schema), referee);
        let builder = builder.configure(|config| config.tick_rate = rate);
        let mut builder = (self.settings.into_iter()).fold(builder, ServerBuilder::configure);
        for finish in self.finishes {
            let other_input = "a `Serve` names another input than the `TickwirePlugin`";
            builder = finish.downcast::<Finish<I>>().expect(other_input)(builder);
        }
        let mut max_command_len = 0;
        let builder = builder.configure(|config| {
            config.auto_tick = false;
            max_command_len = config.max_command_len;
        });
        #[cfg(feature = "sim")]
        if let Some(mut machine) = world.get_non_send_mut::<crate::sim::Machine<I>>() {
            return Ok((machine.serve(builder)?, max_command_len));
        }
        Ok((
            ServerLink::Real(builder.bind(self.address)?),
            max_command_len,
        ))
    }
}
