//! Raw peers on the simulation's network.

use tickwire_game::internal::agreed_hash;
use tickwire_game::{Game, fingerprint};
use tickwire_transport::{Conditions, Dialer, DialerConfig, Listener, ListenerConfig};
use tickwire_wire::proto::LaneOffer;

use super::Simulation;
use crate::{ClientId, RawClient, RawServer, ServerId, SimError};

impl<G: Game> Simulation<G> {
    /// Starts a [`RawClient`] of `server`, which has sent nothing yet. Its id is for
    /// [`raw_client`](Self::raw_client) and for the calls about a client's link, address or clock.
    ///
    /// # Errors
    ///
    /// If `config` or `link` is refused, or there are 65,536 clients already.
    pub fn add_raw_client(
        &mut self,
        server: ServerId,
        config: DialerConfig,
        link: Conditions,
    ) -> Result<ClientId, SimError> {
        let dialer = Dialer::new(self.instant(), config, self.entropy.fork())?;
        let id = self.network.add_client(link, &mut self.entropy)?;
        let game = (self.hosts.get(&server)).map(|host| host.core.world().game());
        let data_hash = game.map_or(0, |game| agreed_hash::<G>(game));
        let offer = LaneOffer::new(fingerprint::<G>(), G::VERSION, data_hash);
        let client = RawClient::new(dialer, server.address(), offer, &mut self.entropy);
        self.raw_clients.insert(id, client);
        Ok(id)
    }

    /// Starts a [`RawServer`] at [`ServerId::address`]. Its id is for
    /// [`raw_server`](Self::raw_server) and for the calls about a server's machine.
    ///
    /// # Errors
    ///
    /// If `config` is refused, or there are 256 servers already.
    pub fn add_raw_server(&mut self, config: ListenerConfig) -> Result<ServerId, SimError> {
        let id = self.network.next_server()?;
        let listener = Listener::new(config, self.entropy.fork())?;
        let server = RawServer::new(listener, id.address(), self.entropy.fork());
        self.network.add_server();
        self.network.machine(id).listens = true;
        self.raw_servers.insert(id, server);
        Ok(id)
    }

    /// A raw client. What it is told to send leaves when the simulation next runs.
    pub fn raw_client(&mut self, client: ClientId) -> &mut RawClient {
        self.network.machine(client).rouse();
        (self.raw_clients.get_mut(&client)).expect("no raw client of this simulation has that id")
    }

    /// A raw server. What it is told to send leaves when the simulation next runs.
    pub fn raw_server(&mut self, server: ServerId) -> &mut RawServer {
        self.network.machine(server).rouse();
        (self.raw_servers.get_mut(&server)).expect("no raw server of this simulation has that id")
    }

    pub(super) fn run_raw_peers(&mut self) {
        for (&id, server) in &mut self.raw_servers {
            self.network.turn(id, |socket| server.turn(socket));
        }
        for (&id, client) in &mut self.raw_clients {
            self.network.turn(id, |socket| client.turn(socket));
        }
    }
}
