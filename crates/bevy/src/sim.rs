//! Several apps in one test, on a virtual network and clock.
//!
//! The apps run the same code as on real sockets, down to the encrypted datagrams. Nothing sleeps,
//! and the same seed gives the same run. [The crate's guide](crate#testing) has an example.

use std::cell::{RefCell, RefMut};
use std::io;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::time::Duration;

use bevy::prelude::*;
use bevy::time::TimeUpdateStrategy;
use derive_where::derive_where;
use tickwire::client::{self, ClientBuilder};
use tickwire::server::{self, ServerBuilder};
use tickwire::sim::{ClientId, Conditions, ServerId, Simulation};

use crate::connection::Orders;
use crate::link::{ClientLink, ServerLink, SharedSimulation};
use crate::schema::short_name;
use crate::{BevyGame, Connect, PlayerInput, Serve, ServerFailed, ServerState, TickwirePlugin};

/// No whole number of these is a usual tick, so frames and ticks meet at every phase.
const FRAME: Duration = Duration::from_micros(7_100);

/// The apps of a game whose input is `I`, and the network between them. Index it with an [`AppId`]
/// for the `App`.
///
/// Inside it, a [`Serve`] ignores its address, and a [`Connect`] has the link of its
/// [`conditions`](Connect::conditions).
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Network<I: PlayerInput> {
    simulation: SharedSimulation<I>,
    apps: Vec<Running>,
}

/// Names one app of a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AppId(usize);

struct Running {
    app: App,
    frame: Duration,
    next_frame: Duration,
}

impl<I: PlayerInput> Network<I> {
    /// A network with no apps. All of its randomness comes from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            simulation: Rc::new(RefCell::new(Simulation::new(seed))),
            apps: Vec::new(),
        }
    }

    /// Takes over an app that has `MinimalPlugins` and the game's. Its frames last 7.1 ms.
    ///
    /// # Panics
    ///
    /// Unless it has a [`TickwirePlugin<I>`]. It would use real sockets otherwise.
    pub fn add(&mut self, mut app: App) -> AppId {
        assert!(
            app.is_plugin_added::<TickwirePlugin<I>>(),
            "an app on this network needs a `TickwirePlugin<{}>`",
            short_name::<I>()
        );
        app.insert_non_send(Machine::<I> {
            simulation: Rc::clone(&self.simulation),
            server: None,
            client: None,
        });
        app.finish();
        app.cleanup();
        let (frame, next_frame) = (FRAME, self.now());
        self.apps.push(Running {
            app,
            frame,
            next_frame,
        });
        AppId(self.apps.len() - 1)
    }

    /// Has an app carry out `serve`, and gives the address for its clients.
    ///
    /// # Panics
    ///
    /// If the server does not start.
    pub fn serve(&mut self, id: AppId, serve: Serve) -> SocketAddr {
        serve.apply(self[id].world_mut());
        let has_started = self.run_until(Duration::from_secs(3600), |this| {
            let world = this[id].world();
            let failures = world.resource::<Messages<ServerFailed>>();
            if let Some(error) = failures.iter_current_update_messages().next() {
                panic!("the server did not start: {}", error.0);
            }
            world.resource::<Orders>().is_empty()
                && *world.resource::<State<ServerState>>() == ServerState::Running
        });
        let server = self.server_id(id).filter(|_| has_started);
        server.expect("the server has started").address()
    }

    /// Has an app carry out `connect` in its next frame.
    pub fn connect(&mut self, id: AppId, connect: Connect) {
        connect.apply(self[id].world_mut());
    }

    /// Sets how long an app's frames take, from its next on.
    ///
    /// # Panics
    ///
    /// If `frame` is zero.
    pub fn set_frame_time(&mut self, id: AppId, frame: Duration) {
        assert!(!frame.is_zero(), "a frame has to take time");
        self.apps[id.0].frame = frame;
    }

    /// The time since the network was made.
    pub fn now(&self) -> Duration {
        self.simulation.borrow().now()
    }

    /// Lets `span` pass.
    pub fn run_for(&mut self, span: Duration) {
        _ = self.run_until(span, |_| false);
    }

    /// Runs until `done` holds or `limit` has passed, and says whether it held. It is asked at the
    /// start, and after each frame of each app.
    #[must_use = "the limit may have passed first"]
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        let end = self.now().saturating_add(limit);
        while !done(self) {
            let now = self.now();
            let next = self.apps.iter_mut().min_by_key(|it| it.next_frame);
            let Some(next) = next.filter(|it| it.next_frame <= end) else {
                self.simulation
                    .borrow_mut()
                    .run_for(end.saturating_sub(now));
                return false;
            };
            let mut simulation = self.simulation.borrow_mut();
            simulation.run_for(next.next_frame.saturating_sub(now));
            next.next_frame = simulation.now() + next.frame;
            let time = TimeUpdateStrategy::ManualInstant(simulation.instant());
            drop(simulation);
            next.app.insert_resource(time).update();
        }
        true
    }

    /// The simulation underneath, to cut a link or change its conditions. Let time pass only
    /// through this network, and leave clients' scripts and frames alone.
    pub fn simulation(&mut self) -> RefMut<'_, Simulation<BevyGame<I>>> {
        self.simulation.borrow_mut()
    }

    /// What the [`simulation`](Self::simulation) calls the client that an app last started.
    pub fn client_id(&self, id: AppId) -> Option<ClientId> {
        self[id].world().non_send::<Machine<I>>().client
    }

    /// What it calls an app's server, which keeps its address when it is started again.
    pub fn server_id(&self, id: AppId) -> Option<ServerId> {
        self[id].world().non_send::<Machine<I>>().server
    }
}

impl<I: PlayerInput> Index<AppId> for Network<I> {
    type Output = App;

    fn index(&self, id: AppId) -> &App {
        &self.apps[id.0].app
    }
}

impl<I: PlayerInput> IndexMut<AppId> for Network<I> {
    fn index_mut(&mut self, id: AppId) -> &mut App {
        &mut self.apps[id.0].app
    }
}

/// In an app that is on a [`Network`], in place of its sockets.
pub(crate) struct Machine<I: PlayerInput> {
    simulation: SharedSimulation<I>,
    server: Option<ServerId>,
    client: Option<ClientId>,
}

impl<I: PlayerInput> Machine<I> {
    pub(crate) fn connect(
        &mut self,
        builder: ClientBuilder<BevyGame<I>>,
        link: Conditions,
    ) -> Result<ClientLink<I>, client::SetupError> {
        let mut simulation = self.simulation.borrow_mut();
        let id = (simulation.add_client(builder, link)).map_err(io::Error::other)?;
        // The app runs the frames.
        simulation.stall_client(id, Duration::MAX);
        self.client = Some(id);
        Ok(ClientLink::Simulated(Rc::clone(&self.simulation), id))
    }

    pub(crate) fn serve(
        &mut self,
        builder: ServerBuilder<BevyGame<I>>,
    ) -> Result<ServerLink<I>, server::SetupError> {
        let mut simulation = self.simulation.borrow_mut();
        let started = match self.server {
            Some(id) => simulation.restart_server(id, builder).map(|()| id),
            None => simulation.add_server(builder),
        };
        let id = *self.server.insert(started.map_err(io::Error::other)?);
        Ok(ServerLink::Simulated(Rc::clone(&self.simulation), id))
    }
}
