use std::collections::BTreeMap;
use std::sync::Arc;

use derive_where::derive_where;
use tickwire_game::{ConfigError, Game};
use tickwire_replica::classic::ClassicAdapter;
use tickwire_seal::Entropy;
use tickwire_transport::Endpoint;
use tickwire_wire::internal::names::MAX_ID_LEN;
use web_time::{Instant, SystemTime};

use crate::auth::{self, OpenHost, Provider};
use crate::frontend::Frontend;
use crate::inbox::Inbox;
use crate::replication::ClassicMode;
use crate::session::Session;
use crate::setup::{Decoding, GameData, GatewayRoute, Setup, encode_join_data};
use crate::shared::Shared;
use crate::{
    AuthProvider, Client, ClientConfig, ClientCore, Destination, SetupError, TicketProvider,
};

/// Puts a [`Client`] together. Start from [`direct`](Self::direct), [`gateway`](Self::gateway) or
/// [`backend`](Self::backend), whichever way the game finds its server.
#[must_use]
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct ClientBuilder<G: Game> {
    game: Arc<G>,
    games: BTreeMap<String, GameData<G>>,
    route: Route,
    config: ClientConfig,
    classic: Option<ClassicMode<G>>,
    join_data: G::JoinData,
    destination: Destination,
    identity_key: Option<[u8; 32]>,
    decoding: Decoding,
    #[cfg(native)]
    pub(crate) sockets: crate::driver::Sockets,
    #[cfg(driver)]
    pub(crate) conditions: Option<tickwire_transport::Conditions>,
}

/// How a client comes by a game server's address and a join token.
enum Route {
    /// The address, and the user id unless it is to be random.
    Direct(String, Option<String>),
    Gateway(String, Provider),
    Backend(Provider),
}

impl<G: Game> ClientBuilder<G> {
    /// Joins the open game server at `address` (`host:port`) with no login, as on a LAN.
    ///
    /// The client gets a random user id, which it keeps across reconnections. Another client, as
    /// after a crash, is another player, unless both are made with [`direct_as`](Self::direct_as).
    pub fn direct(game: impl Into<Arc<G>>, address: impl ToString) -> Self {
        Self::new(game.into(), Route::Direct(address.to_string(), None))
    }

    /// As [`direct`](Self::direct), under a user id of your own, so that a restarted game takes its
    /// old slot again. An open server believes any id, so keep one that others cannot guess.
    pub fn direct_as(
        game: impl Into<Arc<G>>,
        address: impl ToString,
        user_id: impl Into<String>,
    ) -> Self {
        let route = Route::Direct(address.to_string(), Some(user_id.into()));
        Self::new(game.into(), route)
    }

    /// Logs in to the gateway at `address` (`host:port`), and joins the server that it names.
    ///
    /// Unless the host is a loopback address or `localhost`, the client needs `tls` or
    /// [`allow_plaintext`](ClientConfig::allow_plaintext). A browser uses TLS there by itself.
    pub fn gateway(
        game: impl Into<Arc<G>>,
        address: impl ToString,
        auth: impl AuthProvider,
    ) -> Self {
        Self::new(
            game.into(),
            Route::Gateway(address.to_string(), auth::logins(auth)),
        )
    }

    /// Joins the server that the game's own backend names, with the join token that it mints.
    pub fn backend(game: impl Into<Arc<G>>, tickets: impl TicketProvider) -> Self {
        Self::new(game.into(), Route::Backend(auth::tickets(tickets)))
    }

    /// Replaces the settings.
    pub fn config(mut self, config: ClientConfig) -> Self {
        self.config = config;
        self
    }

    /// Changes some of the settings.
    pub fn configure(mut self, change: impl FnOnce(&mut ClientConfig)) -> Self {
        change(&mut self.config);
        self
    }

    /// Plays in classic mode when the [`protocol`](ClientConfig::protocol) says so, or the server has
    /// no lane.
    pub fn classic(mut self, adapter: Arc<dyn ClassicAdapter<G>>) -> Self {
        self.classic = Some(ClassicMode::new(adapter));
        self
    }

    /// What the client says about itself to the server's rules. Only the lane carries it, and
    /// it may take up to 3072 bytes.
    pub fn join_data(mut self, data: G::JoinData) -> Self {
        self.join_data = data;
        self
    }

    /// Where to go first, if not to the default map.
    pub fn destination(mut self, destination: impl Into<Destination>) -> Self {
        self.destination = destination.into();
        self
    }

    /// Plays the map `map_id` with `game`, for a map that has data of its own.
    pub fn game_for(mut self, map_id: impl Into<String>, game: impl Into<Arc<G>>) -> Self {
        self.games.insert(map_id.into(), GameData::new(game.into()));
        self
    }

    /// Joins only a server that proves it holds `key`, which its `identity_key` method gives. It is
    /// for a [direct](Self::direct) client that got the key with an invitation, and takes the place
    /// of any that comes with a token. A server has a new key each time that it starts.
    pub fn identity_key(mut self, key: [u8; 32]) -> Self {
        self.identity_key = Some(key);
        self
    }

    /// Makes a cheap bot, for generating load. It keeps no entities but its own, and if it is
    /// `blind`, it acknowledges snapshots without decoding them at all.
    #[cfg(feature = "test-knobs")]
    pub fn for_load(mut self, blind: bool) -> Self {
        self.decoding = if blind {
            Decoding::Nothing
        } else {
            Decoding::Own
        };
        self
    }

    /// Starts connecting with no driver, for the simulator or a driver of your own. The client
    /// knows only the times that it is given, so use [`Client::update_at`]. `now` and `wall` are
    /// one moment on both clocks.
    ///
    /// # Errors
    ///
    /// If the address is not `host:port`, a setting is out of range, or a login token would cross
    /// the network in the clear.
    pub fn build(
        self,
        now: Instant,
        wall: SystemTime,
        entropy: Entropy,
    ) -> Result<(Client<G>, ClientCore<G>), SetupError> {
        self.assemble(Some(now), wall, entropy)
    }

    pub(crate) fn assemble(
        self,
        virtual_now: Option<Instant>,
        wall: SystemTime,
        mut entropy: Entropy,
    ) -> Result<(Client<G>, ClientCore<G>), SetupError> {
        self.config.validate()?;
        if let Some(classic) = &self.classic {
            classic.adapter.validate()?;
        }
        let protocol = self.config.protocol;
        let playable = protocol.offers_lane() || self.classic.is_some();
        ConfigError::require(playable, "protocol", "`Lane` without a classic adapter")?;
        let checkable = protocol.is_sealed() || self.identity_key.is_none();
        ConfigError::require(
            checkable,
            "protocol",
            "sealed for an identity to be checked",
        )?;
        let is_direct = matches!(self.route, Route::Direct(..));
        let (provider, gateway) = match self.route {
            Route::Direct(address, user_id) => {
                let user_id = user_id.unwrap_or_else(|| entropy.uuid());
                let fits = (1..=MAX_ID_LEN).contains(&user_id.len());
                ConfigError::require(fits, "user_id", &format!("from 1 to {MAX_ID_LEN} bytes"))?;
                let server = address.trim().parse()?;
                (auth::tickets(OpenHost { server, user_id }), None)
            }
            Route::Gateway(address, logins) => {
                let address: Endpoint = address.trim().parse()?;
                #[cfg(native_tls)]
                let tls = self.sockets.tls.is_some();
                #[cfg(browser)]
                let tls = crate::browser::uses_tls(&address, self.config.allow_plaintext);
                #[cfg(not(any(native_tls, browser)))]
                let tls = false;
                // Only this crate's own drivers, which run on the real clock, speak TLS.
                let tls = virtual_now.is_none() && tls;
                if !(tls || address.is_loopback() || self.config.allow_plaintext) {
                    return Err(SetupError::Plaintext(address));
                }
                (logins, Some(GatewayRoute { address, tls }))
            }
            Route::Backend(tickets) => (tickets, None),
        };
        let setup = Setup {
            config: self.config,
            provider,
            gateway,
            is_direct,
            identity_key: self.identity_key,
            classic: self.classic,
            game: GameData::new(self.game),
            games: self.games,
            join_data: encode_join_data::<G>(&self.join_data)?,
            decoding: self.decoding,
        };
        let unpolled = Arc::default();
        let frontend = Frontend::new(&setup, Arc::clone(&unpolled));
        let inbox = Inbox::new(setup.config.event_cap(), unpolled);
        let now = virtual_now.unwrap_or_else(Instant::now);
        let (ours, theirs) = Shared::pair(Session::new(setup, inbox, now, wall, entropy));
        let mut client = Client::new(ours, frontend, virtual_now);
        client.connect(self.destination);
        Ok((client, ClientCore::new(theirs)))
    }

    fn new(game: Arc<G>, route: Route) -> Self {
        Self {
            game,
            games: BTreeMap::new(),
            route,
            config: ClientConfig::default(),
            classic: None,
            join_data: G::JoinData::default(),
            destination: Destination::default(),
            identity_key: None,
            decoding: Decoding::All,
            #[cfg(native)]
            sockets: crate::driver::Sockets::default(),
            #[cfg(driver)]
            conditions: None,
        }
    }
}
