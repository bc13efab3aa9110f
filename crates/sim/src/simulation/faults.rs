//! The things that can be made to go wrong.

use std::net::SocketAddr;
use std::time::Duration;

use tickwire_client::ClientBuilder;
use tickwire_fleet::{GatewayConfig, GatewayCore};
use tickwire_game::Game;
use tickwire_server::ServerBuilder;
use tickwire_transport::Conditions;

use super::Simulation;
use crate::{ClientId, Datagram, Direction, Fate, ServerId, SimError};

impl<G: Game> Simulation<G> {
    /// Changes both directions of a client's link, for datagrams sent from now on.
    ///
    /// # Errors
    ///
    /// If `link` is out of range.
    pub fn set_conditions(&mut self, client: ClientId, link: Conditions) -> Result<(), SimError> {
        self.set_one_way(client, Direction::Up, link)?;
        self.set_one_way(client, Direction::Down, link)
    }

    /// Changes one direction of a client's link.
    ///
    /// # Errors
    ///
    /// If `conditions` are out of range.
    pub fn set_one_way(
        &mut self,
        client: ClientId,
        direction: Direction,
        conditions: Conditions,
    ) -> Result<(), SimError> {
        let player = &mut self.players[client.index()];
        match direction {
            Direction::Up => player.up.set_conditions(conditions)?,
            Direction::Down => player.down.set_conditions(conditions)?,
        }
        self.gateway.resume(&mut self.players, self.network.now);
        Ok(())
    }

    /// Cuts a client's link in both directions, or restores it.
    pub fn set_blackout(&mut self, client: ClientId, blackout: bool) {
        let player = &mut self.players[client.index()];
        player.up.set_blackout(blackout);
        player.down.set_blackout(blackout);
        self.gateway.resume(&mut self.players, self.network.now);
    }

    /// Has `filter` decide the fate of every datagram sent from now on.
    pub fn set_filter(&mut self, filter: impl FnMut(Datagram<'_>) -> Fate + 'static) {
        self.network.filter = Some(Box::new(filter));
    }

    /// Hands a server a datagram as if it had just come from `from`.
    pub fn inject(&mut self, server: ServerId, from: SocketAddr, datagram: &[u8]) {
        self.hosts[server.index()].deliver(from, datagram);
    }

    /// Where a client's datagrams come from at present.
    pub fn client_address(&self, client: ClientId) -> SocketAddr {
        self.players[client.index()].address()
    }

    /// Moves a client's game traffic to a new address and port without telling it, as when a phone
    /// changes networks. Datagrams for the old address are lost.
    pub fn change_address(&mut self, client: ClientId) {
        self.players[client.index()].change_address();
    }

    /// Makes a client's clock run `rate` times as fast as true time.
    ///
    /// # Errors
    ///
    /// If `rate` is outside 0.5 to 2.
    pub fn set_client_clock(&mut self, client: ClientId, rate: f64) -> Result<(), SimError> {
        let player = &mut self.players[client.index()];
        player.rouse();
        player.clock.set_rate(self.network.now, rate)
    }

    /// Makes a server's clock, and so its ticks, run `rate` times as fast as true time.
    ///
    /// # Errors
    ///
    /// If `rate` is outside 0.5 to 2.
    pub fn set_server_clock(&mut self, server: ServerId, rate: f64) -> Result<(), SimError> {
        let host = &mut self.hosts[server.index()];
        host.rouse();
        host.clock.set_rate(self.network.now, rate)
    }

    /// Holds up a client's game loop for the next `span`. Its network thread goes on.
    pub fn stall_client(&mut self, client: ClientId, span: Duration) {
        let player = &mut self.players[client.index()];
        player.next_frame = player.next_frame.max(self.network.now.saturating_add(span));
    }

    /// Holds up a whole server for the next `span`. Up to 1024 datagrams wait for it.
    pub fn stall_server(&mut self, server: ServerId, span: Duration) {
        self.hosts[server.index()].stalled_until = self.network.now.saturating_add(span);
    }

    /// Stops a client for good with no goodbye, as when its machine loses power.
    pub fn crash_client(&mut self, client: ClientId) {
        self.players[client.index()].stopped = true;
    }

    /// Starts a new client on the machine and the link of an old one, which crashes if it has not
    /// yet. The script and the measurements go on.
    ///
    /// # Errors
    ///
    /// If the new one's settings are refused.
    pub fn restart_client(
        &mut self,
        client: ClientId,
        new: ClientBuilder<G>,
    ) -> Result<(), SimError> {
        let (now, wall) = (self.now(), self.wall_clock());
        let player = &mut self.players[client.index()];
        let ends = new.build(player.clock.instant(now), wall, self.entropy.fork())?;
        player.restart(ends, now);
        Ok(())
    }

    /// Lets `span` pass with every machine asleep, as when a laptop that hosts its own game is shut.
    pub fn suspend(&mut self, span: Duration) {
        self.network.now = self.network.now.saturating_add(span);
    }

    /// Stops a server with no word to its clients or to the gateway.
    pub fn crash_server(&mut self, server: ServerId) {
        self.hosts[server.index()].stopped = true;
    }

    /// Starts a new server in the place of an old one, which crashes if it has not yet.
    ///
    /// # Errors
    ///
    /// If the new one's settings are refused.
    pub fn restart_server(
        &mut self,
        server: ServerId,
        new: ServerBuilder<G>,
    ) -> Result<(), SimError> {
        self.hosts[server.index()] =
            self.start_host(server, new, self.hosts[server.index()].clock)?;
        Ok(())
    }

    /// Stops the gateway, which closes its connections.
    pub fn stop_gateway(&mut self) {
        self.gateway.replace(None, self.network.now);
    }

    /// Starts a new gateway with these settings, stopping any that is running.
    pub fn restart_gateway(&mut self, config: GatewayConfig) {
        let core = GatewayCore::new(config, self.registry.clone(), self.entropy.fork());
        self.gateway.replace(Some(core), self.network.now);
    }
}
