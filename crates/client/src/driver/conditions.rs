//! A bad network on real sockets, for trying a game by hand.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickwire_game::{ConfigError, Game};
use tickwire_transport::internal::ConditionsHandle;
use tickwire_transport::{ConditionedSocket, Conditions, DatagramSocket};

use crate::{Client, ClientBuilder, SetupError};

impl<G: Game> ClientBuilder<G> {
    /// Puts latency, loss and the like on each direction of the game hop, to feel how the game
    /// plays on a bad network. [`Client::set_conditions`] changes them in play.
    ///
    /// The simulator takes its conditions when a client is added, and ignores these.
    pub fn conditions(mut self, conditions: Conditions) -> Self {
        self.sockets.conditions = Some(conditions);
        self
    }
}

impl<G: Game> Client<G> {
    /// Replaces the [`conditions`](ClientBuilder::conditions), for this session and later ones.
    ///
    /// # Errors
    ///
    /// If they are out of range, or the client was started without any. The old ones then stay.
    pub fn set_conditions(&mut self, conditions: Conditions) -> Result<(), SetupError> {
        let link = self.conditioned.as_ref().ok_or_else(|| {
            ConfigError::new(
                "conditions",
                "given to the builder before they can be changed",
            )
        })?;
        conditions.validate()?;
        let mut link = link.lock();
        link.conditions = conditions;
        for socket in &link.sockets {
            socket.set(conditions)?;
        }
        Ok(())
    }
}

/// Conditions that outlive a socket, since each join opens a new one.
#[derive(Clone)]
pub(crate) struct Conditioned(Arc<Mutex<Link>>);

struct Link {
    conditions: Conditions,
    seed: u64,
    /// A join may try several of a server's addresses at once.
    sockets: Vec<ConditionsHandle>,
}

impl Conditioned {
    pub(super) fn new(conditions: Conditions, seed: u64) -> Result<Self, SetupError> {
        conditions.validate()?;
        Ok(Self(Arc::new(Mutex::new(Link {
            conditions,
            seed,
            sockets: Vec::new(),
        }))))
    }

    pub(super) fn wrap(
        &self,
        socket: Box<dyn DatagramSocket>,
    ) -> io::Result<Box<dyn DatagramSocket>> {
        let mut link = self.lock();
        // Otherwise every attempt to join would lose the same datagrams.
        link.seed = link.seed.wrapping_add(1);
        let socket =
            ConditionedSocket::new(socket, link.conditions, link.seed).map_err(io::Error::other)?;
        link.sockets.retain(ConditionsHandle::is_open);
        link.sockets.push(socket.handle());
        Ok(Box::new(socket))
    }

    fn lock(&self) -> MutexGuard<'_, Link> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
