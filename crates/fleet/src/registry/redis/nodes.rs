//! This process's own servers and gateways: all that it takes to refill an empty Redis.

use std::collections::{BTreeMap, HashMap, VecDeque};

use tickwire_server::{Eviction, PartyWorld, Presence, ServerInfo};
use web_time::Instant;

use super::claims::Claims;
use super::op::{Op, Registration};
use crate::GatewaySession;

/// The most evictions fetched for a node at once. The rest wait in Redis until it has taken these.
const EVICTION_BATCH: usize = 512;

#[derive(Debug, Default)]
pub(super) struct Nodes {
    pub(super) servers: BTreeMap<String, Server>,
    pub(super) gateways: BTreeMap<String, Gateway>,
    /// The highest fencing number that any of them has been granted.
    pub(super) highest_fence: u64,
}

#[derive(Debug)]
pub(super) struct Server {
    pub(super) info: ServerInfo,
    pub(super) refreshed: Instant,
    /// Another process has its id.
    pub(super) displaced: bool,
    /// Redis has found that it admits nobody.
    pub(super) suspect: bool,
    pub(super) claims: Claims,
    /// Each user's token id, unless the slot is only held, and since when.
    slots: HashMap<String, (Option<String>, Instant)>,
    evictions: Evictions,
}

#[derive(Debug, Default)]
pub(super) struct Gateway {
    /// Each session's user, and when it was opened.
    pub(super) sessions: HashMap<String, (String, Instant)>,
    evictions: Evictions,
}

#[derive(Debug, Default)]
pub(super) struct Evictions {
    pub(super) queue: VecDeque<Eviction>,
    /// The reply to the last poll has come, so Redis may forget what was in it.
    pub(super) arrived: bool,
}

impl Nodes {
    pub(super) fn register(&mut self, info: &ServerInfo) -> Vec<Op> {
        if let Some(server) = self.servers.get_mut(&info.id)
            && server.info.identity_key == info.identity_key
        {
            let mut ops = world_changes(&server.info.parties, info);
            ops.push(Op::register(Registration::Refresh, info, None));
            server.info.clone_from(info);
            server.refreshed = Instant::now();
            return ops;
        }
        let server = Server {
            info: info.clone(),
            refreshed: Instant::now(),
            displaced: false,
            suspect: false,
            claims: Claims::default(),
            slots: HashMap::new(),
            evictions: Evictions::default(),
        };
        self.servers.insert(info.id.clone(), server);
        let mut ops = vec![Op::register(Registration::Start, info, None)];
        ops.extend(world_changes(&[], info));
        ops
    }

    pub(super) fn deregister(&mut self, server_id: &str) -> Option<Op> {
        Some(Op::deregister(&self.servers.remove(server_id)?.info))
    }

    pub(super) fn presence(
        &mut self,
        server_id: &str,
        user_id: &str,
        presence: Presence<'_>,
    ) -> Option<Op> {
        let Server { slots, info, .. } = self.servers.get_mut(server_id)?;
        let mut insert = |token_id| slots.insert(user_id.to_owned(), (token_id, Instant::now()));
        match presence {
            Presence::Live { token_id } => insert(Some(token_id.to_owned())),
            Presence::Held => insert(None),
            Presence::Gone => slots.remove(user_id),
        };
        Some(Op::presence(info, user_id, presence, None))
    }

    pub(super) fn release(&mut self, server_id: &str, user_id: &str) -> Option<Op> {
        let Server { claims, info, .. } = self.servers.get_mut(server_id)?;
        claims.release(user_id).then(|| Op::release(info, user_id))
    }

    pub(super) fn claim_retries(&mut self) -> impl Iterator<Item = Op> {
        let servers = self.servers.values_mut();
        servers.flat_map(|server| server.claims.retries(&server.info))
    }

    pub(super) fn open(
        &mut self,
        session: &GatewaySession<'_>,
    ) -> impl Iterator<Item = Op> + use<> {
        let is_new = !self.gateways.contains_key(session.gateway_id);
        let gateway = self
            .gateways
            .entry(session.gateway_id.to_owned())
            .or_default();
        let record = (session.user_id.to_owned(), Instant::now());
        gateway
            .sessions
            .insert(session.session_id.to_owned(), record);
        let register_gateway = is_new.then(|| Op::register_gateway(session.gateway_id));
        register_gateway
            .into_iter()
            .chain([Op::open(session, None)])
    }

    pub(super) fn close(&mut self, session: &GatewaySession<'_>) -> Op {
        if let Some(gateway) = self.gateways.get_mut(session.gateway_id) {
            gateway.sessions.remove(session.session_id);
        }
        Op::close(session)
    }

    pub(super) fn evictions(&mut self, node_id: &str) -> Option<&mut Evictions> {
        let of_server = self
            .servers
            .get_mut(node_id)
            .map(|server| &mut server.evictions);
        of_server.or_else(|| Some(&mut self.gateways.get_mut(node_id)?.evictions))
    }

    pub(super) fn eviction_polls(&mut self) -> impl Iterator<Item = Op> {
        let servers = (self.servers.iter_mut()).filter(|(_, server)| !server.displaced);
        let servers = servers.map(|(id, server)| (id, &mut server.evictions));
        let gateways = (self.gateways.iter_mut()).map(|(id, gateway)| (id, &mut gateway.evictions));
        let waiting = (servers.chain(gateways)).filter(|(_, it)| it.queue.is_empty());
        waiting.map(|(id, it)| Op::evictions(id, EVICTION_BATCH, std::mem::take(&mut it.arrived)))
    }

    /// A gateway never says that it has stopped, so one without sessions is let go.
    pub(super) fn gateway_heartbeats(&mut self) -> impl Iterator<Item = Op> {
        self.gateways
            .retain(|_, gateway| !gateway.sessions.is_empty());
        self.gateways.keys().map(|id| Op::heartbeat(id))
    }

    /// What makes Redis agree with this process, whatever it has missed or lost.
    pub(super) fn restoration(&mut self) -> Vec<Op> {
        let fence = Some(self.highest_fence).filter(|fence| *fence > 0);
        let mut ops = Vec::from_iter(fence.map(Op::raise_fence));
        for Server {
            info,
            refreshed,
            slots,
            claims,
            ..
        } in self.servers.values_mut()
        {
            // It counts as silent until its slots are in, so that nobody is sent past their own.
            ops.push(Op::register(
                Registration::Restore,
                info,
                Some(ServerInfo::LIFETIME),
            ));
            ops.extend(claims.restoration(info));
            ops.extend(world_changes(&[], info));
            ops.extend(slots.iter().map(|(user_id, (token_id, since))| {
                let presence = token_id
                    .as_ref()
                    .map_or(Presence::Held, |token_id| Presence::Live { token_id });
                Op::presence(info, user_id, presence, Some(since.elapsed()))
            }));
            ops.push(Op::register(
                Registration::Refresh,
                info,
                Some(refreshed.elapsed()),
            ));
        }
        for (gateway_id, gateway) in &self.gateways {
            ops.push(Op::register_gateway(gateway_id));
            ops.extend(gateway.sessions.iter().map(|(id, (user_id, opened))| {
                Op::open(
                    &GatewaySession::new(gateway_id, user_id, id),
                    Some(opened.elapsed()),
                )
            }));
            ops.push(Op::heartbeat(gateway_id));
        }
        ops
    }
}

/// Only what differs is sent, since a fleet has many worlds and few change in a second.
fn world_changes(before: &[PartyWorld], server: &ServerInfo) -> Vec<Op> {
    let named = before.iter().map(|it| ((&it.map_id, &it.party_id), it));
    let (mut ended, mut ops): (BTreeMap<_, _>, _) = (named.collect(), Vec::new());
    for world in &server.parties {
        if ended.remove(&(&world.map_id, &world.party_id)) != Some(world) {
            ops.push(Op::world(server, world, true));
        }
    }
    ops.extend(ended.values().map(|world| Op::world(server, world, false)));
    ops
}
