//! The client and the server underneath: on real sockets, or lent by a simulation.

use std::net::SocketAddr;
#[cfg(feature = "sim")]
use std::{cell::RefCell, rc::Rc};

use tickwire::client::Client;
use tickwire::game::Request;
use tickwire::replica::{PlayerId, World};
#[cfg(not(target_family = "wasm"))]
use tickwire::server::{PlayerStats, Server, ServerStats};
#[cfg(feature = "sim")]
use tickwire::sim::{ClientId, ServerId, Simulation};
use web_time::Instant;

use crate::{BevyGame, PlayerInput};

#[cfg(feature = "sim")]
pub(crate) type SharedSimulation<I> = Rc<RefCell<Simulation<BevyGame<I>>>>;

pub(crate) enum ClientLink<I: PlayerInput> {
    Real(Box<Client<BevyGame<I>>>),
    #[cfg(feature = "sim")]
    Simulated(SharedSimulation<I>, ClientId),
}

impl<I: PlayerInput> ClientLink<I> {
    pub(crate) fn with<R>(&mut self, action: impl FnOnce(&mut Client<BevyGame<I>>) -> R) -> R {
        match self {
            Self::Real(client) => action(client),
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => action(sim.borrow_mut().client_mut(*id)),
        }
    }

    pub(crate) fn update(&mut self) {
        match self {
            // One that `ClientBuilder::build` made has no clock but this.
            Self::Real(client) => client.update_at(Instant::now()),
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => {
                let now = sim.borrow().instant();
                sim.borrow_mut().client_mut(*id).update_at(now);
            }
        }
    }

    pub(crate) fn into_real(self) -> Option<Box<Client<BevyGame<I>>>> {
        match self {
            Self::Real(client) => Some(client),
            #[cfg(feature = "sim")]
            Self::Simulated(..) => None,
        }
    }
}

pub(crate) enum ServerLink<I: PlayerInput> {
    #[cfg(not(target_family = "wasm"))]
    Real(Server<BevyGame<I>>),
    #[cfg(feature = "sim")]
    Simulated(SharedSimulation<I>, ServerId),
    /// A page has none.
    #[cfg(target_family = "wasm")]
    Absent(std::convert::Infallible, std::marker::PhantomData<I>),
}

/// What a tick asks of it, so that the code around that needs no conditions.
#[cfg(target_family = "wasm")]
impl<I: PlayerInput> ServerLink<I> {
    pub(crate) fn with_world<R>(&self, _: impl FnOnce(&mut World<BevyGame<I>>) -> R) -> R {
        let Self::Absent(never, _) = self;
        match *never {}
    }

    pub(crate) fn poll_request(&self) -> Option<Request<BevyGame<I>>> {
        None
    }

    pub(crate) fn answer(&self, _: Request<BevyGame<I>>) {}

    pub(crate) fn tick(&self) {}

    pub(crate) fn shut_down(&self) {}

    pub(crate) fn is_running(&self) -> bool {
        false
    }
}

/// Calls a method that a `Server` and a `ServerCore` have in common.
macro_rules! either {
    ($link:expr, $($call:tt)*) => {
        match $link {
            Self::Real(server) => server.$($call)*,
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => sim.borrow_mut().server_mut(*id).$($call)*,
        }
    };
}

#[cfg(not(target_family = "wasm"))]
impl<I: PlayerInput> ServerLink<I> {
    pub(crate) fn with_world<R>(&self, action: impl FnOnce(&mut World<BevyGame<I>>) -> R) -> R {
        match self {
            Self::Real(server) => server.with_world(action),
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => action(sim.borrow_mut().server_mut(*id).world_mut()),
        }
    }

    pub(crate) fn poll_request(&self) -> Option<Request<BevyGame<I>>> {
        either!(self, poll_request())
    }

    pub(crate) fn answer(&self, request: Request<BevyGame<I>>) {
        either!(self, answer(request));
    }

    pub(crate) fn tick(&self) {
        match self {
            Self::Real(server) => server.tick(),
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => {
                let now = sim.borrow().instant();
                sim.borrow_mut().server_mut(*id).tick(now);
            }
        }
    }

    pub(crate) fn shut_down(&self) {
        either!(self, shut_down());
    }

    pub(crate) fn is_running(&self) -> bool {
        match self {
            Self::Real(server) => server.is_running(),
            #[cfg(feature = "sim")]
            Self::Simulated(sim, id) => !sim.borrow().server(*id).is_drained(),
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        match self {
            Self::Real(server) => server.local_addr(),
            #[cfg(feature = "sim")]
            Self::Simulated(_, id) => id.address(),
        }
    }

    pub(crate) fn stats(&self) -> ServerStats {
        either!(self, stats())
    }

    pub(crate) fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        either!(self, player_stats(player))
    }
}
