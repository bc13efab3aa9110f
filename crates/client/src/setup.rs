use std::sync::Arc;

use tickwire_game::Game;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_transport::Endpoint;

use crate::{AuthProvider, ClientConfig, TicketProvider};

/// What a builder hands to a session.
pub(crate) struct Setup<G: Game> {
    pub(crate) config: ClientConfig,
    pub(crate) route: Route,
    pub(crate) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    pub(crate) join_data: G::JoinData,
}

/// How a client comes by a game server's address and a join token.
pub(crate) enum Route {
    Gateway {
        address: Endpoint,
        auth: Arc<dyn AuthProvider>,
        tls: bool,
    },
    Tickets(Arc<dyn TicketProvider>),
}
