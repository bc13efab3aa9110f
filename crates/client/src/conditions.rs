//! A bad network on real sockets, for trying a game by hand.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickwire_game::{ConfigError, Game};
#[cfg(browser)]
use tickwire_transport::Conditioner;
use tickwire_transport::Conditions;
#[cfg(native)]
use tickwire_transport::{ConditionedSocket, DatagramSocket, internal::ConditionsHandle};

use crate::{Client, ClientBuilder, SetupError};

impl<G: Game> ClientBuilder<G> {
    /// Puts latency, loss and the like on each direction of the game hop, to feel how the game
    /// plays on a bad network. [`Client::set_conditions`] changes them in play.
    ///
    /// The simulator takes its conditions when a client is added, and ignores these.
    pub fn conditions(mut self, conditions: Conditions) -> Self {
        self.conditions = Some(conditions);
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
        #[cfg(native)]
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
    #[cfg(native)]
    sockets: Vec<ConditionsHandle>,
}

impl Conditioned {
    pub(crate) fn new(conditions: Conditions, seed: u64) -> Result<Self, SetupError> {
        conditions.validate()?;
        Ok(Self(Arc::new(Mutex::new(Link {
            conditions,
            seed,
            #[cfg(native)]
            sockets: Vec::new(),
        }))))
    }

    #[cfg(native)]
    pub(crate) fn wrap(
        &self,
        socket: Box<dyn DatagramSocket>,
    ) -> std::io::Result<Box<dyn DatagramSocket>> {
        let mut link = self.lock();
        let socket = ConditionedSocket::new(socket, link.conditions, link.next_seed());
        let socket = socket.map_err(std::io::Error::other)?;
        link.sockets.retain(ConditionsHandle::is_open);
        link.sockets.push(socket.handle());
        Ok(Box::new(socket))
    }

    /// The two directions of a new socket.
    #[cfg(browser)]
    pub(crate) fn paths(&self) -> Option<[Conditioner; 2]> {
        let mut link = self.lock();
        let mut path = || Conditioner::new(link.conditions, link.next_seed()).ok();
        Some([path()?, path()?])
    }

    #[cfg(browser)]
    pub(crate) fn update(&self, paths: &mut [Conditioner; 2]) {
        for path in paths {
            // They were checked when they were set.
            path.set_conditions(self.lock().conditions).ok();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Link> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// Otherwise every attempt to join would lose the same datagrams.
    fn next_seed(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(1);
        self.seed
    }
}
