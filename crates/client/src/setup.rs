use std::sync::Arc;

use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_replica::classic::ClassicAdapter;
use tickwire_transport::Endpoint;
use tickwire_wire::lane::MAX_JOIN_DATA;

use crate::{AuthProvider, ClientConfig, SetupError, TicketProvider};

/// What a builder hands to a session.
pub(crate) struct Setup<G: Game> {
    pub(crate) config: ClientConfig,
    pub(crate) route: Route,
    pub(crate) identity_key: Option<[u8; 32]>,
    pub(crate) adapter: Option<Arc<dyn ClassicAdapter<G>>>,
    pub(crate) join_data: Vec<u8>,
    pub(crate) data_hash: u64,
}

pub(crate) fn encode_join_data<G: Game>(data: &G::JoinData) -> Result<Vec<u8>, SetupError> {
    data.check_untrusted()?;
    match tickwire_delta::encode(data)? {
        bytes if bytes.len() > MAX_JOIN_DATA => Err(SetupError::JoinDataTooLarge(bytes.len())),
        bytes => Ok(bytes),
    }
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
