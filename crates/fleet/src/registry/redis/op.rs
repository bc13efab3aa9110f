//! The script's operations, and what their replies mean.

use std::time::Duration;

use tickwire_server::{Hosting, Presence, ServerInfo};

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
    Evictions(String),
    HostedMaps,
}

/// A request's user and token id.
pub(super) type RequestId = (String, String);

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

    pub(super) fn register(why: Registration, server: &ServerInfo, tenant: &str, age: Age) -> Self {
        let why = match why {
            Registration::Start => "start",
            Registration::Restore => "restore",
            Registration::Refresh => "refresh",
        };
        let (hosting, party) = match &server.hosting {
            Hosting::Shared => ("shared", ""),
            Hosting::Party(party) => ("party", party.as_str()),
            Hosting::AnyParty => ("any-party", tenant),
        };
        let (identity, age) = (identity(server), millis(age));
        let [capacity, load] = [server.capacity, server.load].map(|count| count.to_string());
        let ServerInfo { id, address, .. } = server;
        let fields = [
            why, id, &identity, address, hosting, party, &capacity, &load, &age,
        ];
        let mut op = Self::new("register", &fields, Reply::Server(id.clone()));
        op.arguments.extend_from_slice(&server.maps);
        op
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

    pub(super) fn evictions(node_id: &str, most: usize) -> Self {
        let reply = Reply::Evictions(node_id.to_owned());
        Self::new("evictions", &[node_id, &most.to_string()], reply)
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

fn identity(server: &ServerInfo) -> String {
    server.identity_key.map(hex::encode).unwrap_or_default()
}

fn millis(age: Age) -> String {
    age.map(|age| age.as_millis().to_string())
        .unwrap_or_default()
}
