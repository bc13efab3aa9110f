use std::collections::BTreeMap;
use std::sync::Arc;

use derive_where::derive_where;
use tickwire_delta::Delta;
use tickwire_game::Game;
use tickwire_game::internal::agreed_hash;
use tickwire_transport::Endpoint;
use tickwire_wire::internal::lane::MAX_JOIN_DATA;

use crate::auth::Provider;
use crate::replication::ClassicMode;
use crate::{ClientConfig, SetupError};

/// What a builder hands to a session.
pub(crate) struct Setup<G: Game> {
    pub(crate) config: ClientConfig,
    pub(crate) game: GameData<G>,
    /// For the maps that have data of their own.
    pub(crate) games: BTreeMap<String, GameData<G>>,
    pub(crate) provider: Provider,
    pub(crate) gateway: Option<GatewayRoute>,
    /// It joins an open server, so there is no login and no choice of server.
    pub(crate) is_direct: bool,
    pub(crate) identity_key: Option<[u8; 32]>,
    pub(crate) classic: Option<ClassicMode<G>>,
    pub(crate) join_data: Vec<u8>,
    pub(crate) decoding: Decoding,
}

/// A game with its hash, which is worked out once and outside the session's lock.
#[derive_where(Clone)]
pub(crate) struct GameData<G> {
    pub(crate) game: Arc<G>,
    pub(crate) hash: u64,
}

impl<G: Game> GameData<G> {
    pub(crate) fn new(game: Arc<G>) -> Self {
        let hash = agreed_hash(&*game);
        Self { game, hash }
    }
}

impl<G: Game> Setup<G> {
    pub(crate) fn game_for(&self, map_id: &str) -> &GameData<G> {
        self.games.get(map_id).unwrap_or(&self.game)
    }
}

pub(crate) fn encode_join_data<G: Game>(data: &G::JoinData) -> Result<Vec<u8>, SetupError> {
    data.check_untrusted()?;
    match tickwire_delta::encode(data)? {
        bytes if bytes.len() > MAX_JOIN_DATA => Err(SetupError::JoinDataTooLarge(bytes.len())),
        bytes => Ok(bytes),
    }
}

/// Where a client logs in. Without one, its provider gives tickets.
pub(crate) struct GatewayRoute {
    pub(crate) address: Endpoint,
    pub(crate) tls: bool,
}

/// Whose states a client takes in. Only a load generator does with less than all.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "test-knobs"), allow(dead_code))]
pub(crate) enum Decoding {
    All,
    Own,
    Nothing,
}
