//! The script's operations, and what their replies mean.

use std::task::Poll;
use std::time::Duration;

use tickwire_server::{Claim, ClaimError, Eviction, PartyWorld, Presence, ServerInfo};

use crate::{AssignError, AssignRequest, Assignment, GatewaySession, RegistryUnavailable};

#[derive(Debug)]
pub(super) struct Op {
    pub(super) name: &'static str,
    pub(super) arguments: Vec<String>,
    pub(super) reply: Reply,
}

/// What an operation's reply is about.
#[derive(Debug)]
pub(super) enum Reply {
    Nothing,
    Server(String),
    Gateway,
    Assignment(RequestId),
    Claim(ClaimId),
    Evictions(String),
    HostedMaps,
}

/// A request's user and token id.
pub(super) type RequestId = (String, String);

#[derive(Debug)]
pub(super) struct ClaimId {
    pub(super) server_id: String,
    pub(super) user_id: String,
    pub(super) serial: u64,
}

/// How long ago something happened, if it is being sent again.
pub(super) type Age = Option<Duration>;

#[derive(Debug, Clone, Copy)]
pub(super) enum Registration {
    Start,
    Restore,
    Refresh,
}

impl Op {
    fn new(name: &'static str, arguments: &[&str], reply: Reply) -> Self {
        Self {
            name,
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
            reply,
        }
    }

    pub(super) fn register(why: Registration, server: &ServerInfo, age: Age) -> Self {
        let why = match why {
            Registration::Start => "start",
            Registration::Restore => "restore",
            Registration::Refresh => "refresh",
        };
        let (identity, age) = (identity(server), millis(age));
        let counts = [
            server.capacity,
            server.load,
            server.max_parties,
            server.maps.len(),
        ];
        let [capacity, load, max_parties, shared] = counts.map(count);
        let ServerInfo { id, address, .. } = server;
        let fields = [
            why,
            id,
            &identity,
            address,
            &capacity,
            &load,
            &max_parties,
            &age,
            &shared,
        ];
        let mut op = Self::new("register", &fields, Reply::Server(id.clone()));
        op.arguments.extend_from_slice(&server.maps);
        for map in &server.party_maps {
            (op.arguments).extend([map.map_id.clone(), count(map.party_size)]);
        }
        op
    }

    pub(super) fn world(server: &ServerInfo, world: &PartyWorld, exists: bool) -> Self {
        let players = exists.then(|| count(world.players));
        let arguments: [&str; 6] = [
            &server.id,
            &identity(server),
            &world.map_id,
            &world.party_id,
            &count(server.party_size(&world.map_id).unwrap_or(0)),
            &players.unwrap_or_default(),
        ];
        Self::new("world", &arguments, Reply::Nothing)
    }

    pub(super) fn deregister(server: &ServerInfo) -> Self {
        Self::new(
            "deregister",
            &[&server.id, &identity(server)],
            Reply::Nothing,
        )
    }

    pub(super) fn presence(
        server: &ServerInfo,
        user_id: &str,
        presence: Presence<'_>,
        age: Age,
    ) -> Self {
        let (state, token_id) = match presence {
            Presence::Live { token_id } => ("live", token_id),
            Presence::Held => ("held", ""),
            Presence::Gone => ("gone", ""),
        };
        let arguments = [
            &server.id,
            &identity(server),
            user_id,
            state,
            token_id,
            &millis(age),
        ];
        Self::new("presence", &arguments, Reply::Nothing)
    }

    pub(super) fn claim(server: &ServerInfo, claim: &Claim<'_>, serial: u64) -> Self {
        let id = ClaimId {
            server_id: server.id.clone(),
            user_id: claim.user_id.to_owned(),
            serial,
        };
        let arguments = [
            &server.id,
            &identity(server),
            claim.user_id,
            claim.token_id,
            &claim.at_least.to_string(),
        ];
        Self::new("claim", &arguments, Reply::Claim(id))
    }

    pub(super) fn restore_claim(server: &ServerInfo, user_id: &str, fence: u64) -> Self {
        let arguments = [&server.id, &identity(server), user_id, &fence.to_string()];
        Self::new("restore_claim", &arguments, Reply::Nothing)
    }

    pub(super) fn release(server: &ServerInfo, user_id: &str) -> Self {
        let arguments = [&server.id, &identity(server), user_id];
        Self::new("release", &arguments, Reply::Nothing)
    }

    pub(super) fn raise_fence(fence: u64) -> Self {
        Self::new("raise_fence", &[&fence.to_string()], Reply::Nothing)
    }

    /// Refuses the batches of a connection for as long as one could still be on time.
    pub(super) fn retire(connection: u64, timeout: Duration) -> Self {
        let arguments = [connection.into(), timeout.as_millis() + 1].map(|it| it.to_string());
        Self::new("retire", &[&arguments[0], &arguments[1]], Reply::Nothing)
    }

    pub(super) fn register_gateway(gateway_id: &str) -> Self {
        Self::new("register_gateway", &[gateway_id], Reply::Nothing)
    }

    pub(super) fn heartbeat(gateway_id: &str) -> Self {
        Self::new("heartbeat", &[gateway_id], Reply::Gateway)
    }

    pub(super) fn open(session: &GatewaySession<'_>, age: Age) -> Self {
        let arguments = [
            session.gateway_id,
            session.user_id,
            session.session_id,
            &millis(age),
        ];
        Self::new("open", &arguments, Reply::Nothing)
    }

    pub(super) fn close(session: &GatewaySession<'_>) -> Self {
        let arguments = [session.gateway_id, session.user_id, session.session_id];
        Self::new("close", &arguments, Reply::Nothing)
    }

    pub(super) fn assign(request: &AssignRequest<'_>, id: RequestId) -> Self {
        let arguments = [
            request.user_id,
            request.session_id.unwrap_or_default(),
            request.map_id,
            request.party_id.unwrap_or_default(),
            request.token_id,
            &request.hold.as_millis().to_string(),
        ];
        Self::new("assign", &arguments, Reply::Assignment(id))
    }

    pub(super) fn evictions(node_id: &str, most: usize, last_arrived: bool) -> Self {
        let arrived = if last_arrived { "arrived" } else { "" };
        let reply = Reply::Evictions(node_id.to_owned());
        Self::new("evictions", &[node_id, &most.to_string(), arrived], reply)
    }

    pub(super) fn survey() -> Self {
        Self::new("survey", &[], Reply::HostedMaps)
    }
}

pub(super) fn assignment(reply: &[&str]) -> Result<Assignment, AssignError> {
    match *reply {
        ["ok", server_id, address, identity] => Ok(Assignment {
            server_id: server_id.to_owned(),
            address: address.to_owned(),
            identity_key: hex::FromHex::from_hex(identity).ok(),
        }),
        ["unknown-map"] => Err(AssignError::UnknownMap),
        ["not-running"] => Err(AssignError::NotRunning),
        ["full"] => Err(AssignError::Full),
        ["no-instance"] => Err(AssignError::NoFreeInstance),
        ["superseded"] => Err(AssignError::Superseded),
        _ => Err(RegistryUnavailable.into()),
    }
}

pub(super) fn grant(reply: &[&str]) -> Poll<Result<u64, ClaimError>> {
    Poll::Ready(match *reply {
        ["wait"] => return Poll::Pending,
        ["ok", fence] => fence.parse().or(Err(ClaimError::Unavailable)),
        ["superseded"] => Err(ClaimError::Superseded),
        _ => Err(ClaimError::Unavailable),
    })
}

pub(super) fn eviction(&[user_id, token_id, slot]: &[&str; 3]) -> Eviction {
    let mut eviction = Eviction::new(user_id, token_id);
    eviction.slot = slot.parse().ok();
    eviction
}

/// `usize::MAX` may stand for no limit, and would overflow Redis's sums.
fn count(count: usize) -> String {
    u32::try_from(count).unwrap_or(u32::MAX).to_string()
}

fn identity(server: &ServerInfo) -> String {
    server.identity_key.map(hex::encode).unwrap_or_default()
}

fn millis(age: Age) -> String {
    age.map(|age| age.as_millis().to_string())
        .unwrap_or_default()
}
