//! The things that can be made to go wrong.

use std::net::SocketAddr;
use std::time::Duration;

use tickwire_client::ClientBuilder;
use tickwire_fleet::{GatewayConfig, GatewayCore};
use tickwire_game::Game;
use tickwire_server::ServerBuilder;
use tickwire_transport::Conditions;

use super::Simulation;
use crate::network::Site;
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
        let (clock, link) = (self.network.clock, self.network.link_mut(client));
        match direction {
            Direction::Up => link.up.set_conditions(conditions, clock),
            Direction::Down => link.down.set_conditions(conditions, clock),
        }
    }

    /// Puts `client` behind the bottleneck of `other`, as in one home: each way, their datagrams wait
    /// in one queue. Give both links the same `bandwidth`.
    pub fn share_bottleneck(&mut self, client: ClientId, other: ClientId) {
        let theirs = self.network.link(other);
        let shared = (theirs.up.bottleneck.clone(), theirs.down.bottleneck.clone());
        let link = self.network.link_mut(client);
        (link.up.bottleneck, link.down.bottleneck) = shared;
    }

    /// Cuts a client's link in both directions, or restores it.
    pub fn set_blackout(&mut self, client: ClientId, blackout: bool) {
        let (clock, link) = (self.network.clock, self.network.link_mut(client));
        link.up.set_blackout(blackout, clock);
        link.down.set_blackout(blackout, clock);
    }

    /// Has `filter` decide the fate of every datagram sent from now on.
    pub fn set_filter(&mut self, filter: impl FnMut(Datagram<'_>) -> Fate + 'static) {
        self.network.tap.filter = Some(Box::new(filter));
    }

    /// Hands a server a datagram as if it had just come from `from`.
    pub fn inject(&mut self, server: ServerId, from: SocketAddr, datagram: &[u8]) {
        let now = self.now();
        self.network
            .machine(server)
            .deliver(now, from, datagram.to_vec());
    }

    /// Where a client's datagrams come from at present.
    pub fn client_address(&self, client: ClientId) -> SocketAddr {
        self.network.link(client).address()
    }

    /// Moves a client's game traffic to a new address and port without telling it, as when a phone
    /// changes networks. Datagrams for the old address are lost.
    pub fn change_address(&mut self, client: ClientId) {
        self.network.link_mut(client).change_network();
    }

    /// Makes a client's game socket fail, as when its network interface goes away.
    pub fn break_socket(&mut self, client: ClientId) {
        let machine = self.network.machine(client);
        machine.rouse();
        let (clock, now) = (machine.clock, self.now());
        let player = self.player_mut(client);
        if player.open.game.take().is_some() {
            (player.core).handle_game_failed(clock.instant(now), &"the socket broke");
        }
    }

    /// Makes a client's clock run `rate` times as fast as true time.
    ///
    /// # Errors
    ///
    /// If `rate` is outside 0.5 to 2.
    pub fn set_client_clock(&mut self, client: ClientId, rate: f64) -> Result<(), SimError> {
        self.set_clock(client.into(), rate)
    }

    /// Makes a server's clock, and so its ticks, run `rate` times as fast as true time.
    ///
    /// # Errors
    ///
    /// If `rate` is outside 0.5 to 2.
    pub fn set_server_clock(&mut self, server: ServerId, rate: f64) -> Result<(), SimError> {
        self.set_clock(server.into(), rate)
    }

    /// Holds up a client's game loop for the next `span`. Its network thread goes on.
    pub fn stall_client(&mut self, client: ClientId, span: Duration) {
        let (end, player) = (self.now().saturating_add(span), self.player_mut(client));
        player.next_frame = player.next_frame.max(end);
    }

    /// Holds up a whole server for the next `span`. Up to 1024 datagrams wait for it.
    pub fn stall_server(&mut self, server: ServerId, span: Duration) {
        self.network.machine(server).busy_until = self.now().saturating_add(span);
    }

    /// Makes a server take `span` over each datagram that it sends, as an overloaded one does.
    pub fn slow_server(&mut self, server: ServerId, span: Duration) {
        self.network.machine(server).send_time = span;
    }

    /// Stops a client for good with no goodbye, as when its machine loses power.
    pub fn crash_client(&mut self, client: ClientId) {
        self.network.machine(client).stopped = true;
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
        let now = self.now();
        let instant = self.network.machine(client).clock.instant(now);
        let ends = super::unguarded(new).build(instant, self.wall_clock(), self.entropy.fork())?;
        self.player_mut(client).restart(ends, now);
        self.network.machine(client).reboot();
        Ok(())
    }

    /// Lets `span` pass with every machine asleep, as when a laptop that hosts its own game is shut.
    pub fn suspend(&mut self, span: Duration) {
        self.network.now = self.network.now.saturating_add(span);
    }

    /// Stops a server with no word to its clients or to the gateway.
    pub fn crash_server(&mut self, server: ServerId) {
        self.network.machine(server).stopped = true;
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
        let clock = self.network.machine(server).clock;
        *self.host_mut(server) = self.start_host(server, new, clock)?;
        self.network.machine(server).reboot();
        Ok(())
    }

    /// Stops the gateway, which closes its connections.
    pub fn stop_gateway(&mut self) {
        self.gateway.replace(None, &mut self.network);
    }

    /// Starts a new gateway with these settings, stopping any that is running.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn restart_gateway(&mut self, config: GatewayConfig) -> Result<(), SimError> {
        let core = GatewayCore::simulated(config, self.registry.clone(), self.entropy.fork())?;
        self.gateway.replace(Some(core), &mut self.network);
        Ok(())
    }

    fn set_clock(&mut self, site: Site, rate: f64) -> Result<(), SimError> {
        let (now, machine) = (self.now(), self.network.machine(site));
        machine.rouse();
        machine.clock.set_rate(now, rate)
    }
}
