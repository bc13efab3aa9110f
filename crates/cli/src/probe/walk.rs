//! The way into the world, a step at a time, as a Cuvara client takes it.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use tickwire::seal::{Claims, Entropy};
use tickwire::transport::{Endpoint, TlsClient};
use tickwire_seal::{ClientHandshake, IdentityCheck, ServerHello, Trust};
use tickwire_transport::{ByteStream, FrameStream};
use tickwire_wire::Reason;
use tickwire_wire::internal::version;
use tickwire_wire::proto::{
    AuthRequest, DisconnectMessage, EnterWorldRequest, EnterWorldResponse, JoinTokenRequest,
    PingMessage, ResyncRequest, SealedClientHello,
};
use tickwire_wire::{Message, MsgType};

use super::Args;
use super::advice::{self, refused};
use super::hops::{GameHop, Hop, PING_STAMP};
use super::steps::Steps;

/// A step's result, and a few words on it.
type Found<T> = Result<(T, String)>;

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) async fn walk(args: &Args, address: &Endpoint, steps: &mut Steps) -> Result<()> {
    let (tls, mut entropy) = (args.tls.client(address)?, Entropy::from_os()?);
    let token = match &args.token {
        Some(token) => token.trim().to_owned(),
        None => {
            let user = format!("probe-{:08x}", entropy.next_u32());
            args.security
                .login_secrets()
                .sign(&Claims::login(user, SystemTime::now()))
        }
    };

    steps
        .run(advice::RESOLVE, async {
            let found = address.resolve().await?;
            let found = Vec::from_iter(found.iter().map(ToString::to_string));
            Ok(((), found.join(", ")))
        })
        .await?;
    let step = if tls.is_some() {
        advice::CONNECT_TLS
    } else {
        advice::CONNECT
    };
    let mut gateway = steps.run(step, connect(address, tls.as_ref())).await?;
    steps.run(advice::AUTH, log_in(&mut gateway, token)).await?;
    let (server, ticket) = steps
        .run(advice::ENTER_WORLD, enter(&mut gateway, &args.map, address))
        .await?;

    let mut game = steps
        .run(advice::REACH, reach(&server, &ticket, args))
        .await?;
    let outcome = async {
        if !steps.run(advice::JOIN, join(&mut game)).await? {
            return Ok(());
        }
        if args.security.sealed() {
            let handshake = ClientHandshake::new(&mut entropy);
            steps
                .run(
                    advice::SEAL,
                    seal(&mut game, handshake, &ticket, tls.is_some()),
                )
                .await?;
        }
        steps.run(advice::SNAPSHOT, snapshot(&mut game)).await?;
        steps.run(advice::PING, ping(&mut game)).await
    }
    .await;

    // The verdict stands whether or not the goodbyes arrive.
    tokio::time::timeout(GOODBYE_TIMEOUT, leave(&mut game, &mut gateway))
        .await
        .ok();
    outcome
}

async fn connect(address: &Endpoint, tls: Option<&TlsClient>) -> Found<FrameStream> {
    let stream = match tls {
        Some(tls) => tls.connect(address).await?,
        None => ByteStream::connect(address).await?,
    };
    let detail = if tls.is_some() {
        "TLS"
    } else {
        "TCP, not encrypted"
    };
    Ok((FrameStream::new(stream), detail.to_owned()))
}

async fn log_in(gateway: &mut FrameStream, token: String) -> Found<()> {
    match gateway
        .ask(AuthRequest {
            token,
            protocol_version: version::CURRENT,
        })
        .await?
    {
        Message::AuthResp(reply) if reply.ok => Ok((
            (),
            format!(
                "user {:?}, {}",
                reply.user_id,
                protocol(reply.protocol_version)?
            ),
        )),
        other => Err(unwanted(&other)),
    }
}

async fn enter(
    gateway: &mut FrameStream,
    map: &str,
    address: &Endpoint,
) -> Found<(Endpoint, EnterWorldResponse)> {
    let request = EnterWorldRequest {
        map_id: map.to_owned(),
        ..Default::default()
    };
    let ticket = match gateway.ask(request).await? {
        Message::EnterWorldResp(reply) if reply.error.is_empty() => reply,
        other => return Err(unwanted(&other)),
    };
    ensure!(
        !ticket.join_token.is_empty(),
        "the answer has no join token"
    );
    let named: Endpoint = ticket.server_addr.parse()?;
    ensure!(
        ticket
            .transport
            .trim()
            .eq_ignore_ascii_case(EnterWorldResponse::KCP),
        "the game server's transport is {:?}, not KCP",
        ticket.transport
    );
    let note = if named.is_listen_address() {
        " (no host was named, so the gateway's)"
    } else {
        ""
    };
    let server = named.or_host(address.host());
    let detail = format!("game server {server}{note}");
    Ok(((server, ticket), detail))
}

/// Sends the join request, and waits only for a first valid datagram.
async fn reach(server: &Endpoint, ticket: &EnterWorldResponse, args: &Args) -> Found<GameHop> {
    let key = args.security.client_key();
    let detail = if key.is_some() {
        "KCP over UDP, with a transport key"
    } else {
        "KCP over UDP, no transport key"
    };
    let mut game = GameHop::dial(server.resolve().await?, key)?;
    game.send(JoinTokenRequest {
        token: ticket.join_token.clone(),
        protocol_version: version::CURRENT,
        ..Default::default()
    })
    .await?;
    game.run_until(|link| link.stats().last_heard.is_some())
        .await?;
    Ok((game, detail.to_owned()))
}

/// Says whether the probe is in. A game with no classic mode turns it away after every other check.
async fn join(game: &mut GameHop) -> Found<bool> {
    match game.receive().await? {
        Message::JoinTokenResp(reply) if reply.error == Reason::LaneNotOffered.as_str() => {
            let detail = "token accepted, with room; only the game's own client can go further";
            Ok((false, detail.to_owned()))
        }
        Message::JoinTokenResp(reply) if reply.ok => Ok((
            true,
            format!(
                "{}, {} Hz",
                protocol(reply.protocol_version)?,
                reply.tick_rate
            ),
        )),
        other => Err(unwanted(&other)),
    }
}

async fn seal(
    game: &mut GameHop,
    handshake: ClientHandshake,
    ticket: &EnterWorldResponse,
    over_tls: bool,
) -> Found<()> {
    let token_id = Claims::read_token_id(&ticket.join_token).context("the join token")?;
    let reply = match game
        .ask(SealedClientHello {
            public_key: handshake.public_key().into(),
        })
        .await?
    {
        Message::SealedServerHello(reply) => reply,
        other => return Err(unwanted(&other)),
    };
    let hello = ServerHello {
        public_key: &reply.public_key,
        binding: &reply.binding,
        signature: &reply.server_signature,
        error: &reply.error,
    };
    let trust = Trust::new(&ticket.server_public_key);
    let (session, identity) = handshake.finish(&token_id, &hello, &trust)?;
    game.link().seal(session.sealer, session.opener);
    let detail = match identity {
        IdentityCheck::Checked if over_tls => "identity verified",
        IdentityCheck::Checked => "identity checked; verifying it takes TLS on the gateway",
        IdentityCheck::Unchecked | IdentityCheck::NotOffered => {
            "identity not offered by the gateway"
        }
    };
    Ok(((), detail.to_owned()))
}

async fn snapshot(game: &mut GameHop) -> Found<()> {
    // Any frame makes a server that is still waiting for a hello say so at once.
    game.send(ResyncRequest {}).await?;
    loop {
        if let Message::Snapshot(snapshot) = game.receive().await? {
            return Ok((
                (),
                format!(
                    "tick {}, {} in view",
                    snapshot.tick,
                    snapshot.entities.len()
                ),
            ));
        }
    }
}

async fn ping(game: &mut GameHop) -> Found<()> {
    game.send(PingMessage {
        timestamp: PING_STAMP,
    })
    .await?;
    while game.receive().await?.kind() != Some(MsgType::Pong) {}
    Ok(((), "one round trip to the game server".to_owned()))
}

async fn leave(game: &mut GameHop, gateway: &mut FrameStream) -> Result<()> {
    game.send(DisconnectMessage::default()).await?;
    game.link().close();
    game.run_until(|link| link.close_cause().is_some()).await?;
    Hop::send(gateway, DisconnectMessage::default()).await
}

fn protocol(echo: u32) -> Result<String> {
    match echo {
        version::UNSTATED => Ok("no protocol version stated".to_owned()),
        echo if version::accepts_echo(echo) => Ok(format!("protocol {echo}")),
        _ => Err(refused(Reason::ProtocolVersionMismatch.as_str())),
    }
}

fn unwanted(message: &Message) -> anyhow::Error {
    match message {
        Message::AuthResp(reply) if !reply.ok => refused(&reply.error),
        Message::EnterWorldResp(reply) if !reply.error.is_empty() => refused(&reply.error),
        Message::JoinTokenResp(reply) if !reply.ok => refused(&reply.error),
        other => anyhow!(
            "unexpected `{}`",
            other.kind().map_or("unknown", MsgType::name)
        ),
    }
}
