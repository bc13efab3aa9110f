//! Builds messages from a case's `message` object, without using either codec under test.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tickwire_wire::Message;
use tickwire_wire::proto::*;

use crate::fields::{Fields, FromVector};

pub(crate) fn message(case: &Value) -> Result<Message> {
    Ok(match case.field::<u32>("type")? {
        1 => Message::Auth(case.field("message")?),
        2 => Message::AuthResp(case.field("message")?),
        3 => Message::EnterWorld(case.field("message")?),
        4 => Message::EnterWorldResp(case.field("message")?),
        5 => Message::JoinToken(case.field("message")?),
        6 => Message::JoinTokenResp(case.field("message")?),
        7 => Message::Input(case.field("message")?),
        8 => Message::Snapshot(case.field("message")?),
        9 => Message::Disconnect(case.field("message")?),
        10 => Message::Resync(case.field("message")?),
        11 => Message::Ping(case.field("message")?),
        12 => Message::Pong(case.field("message")?),
        13 => Message::TransferMap(case.field("message")?),
        14 => Message::TransferMapResp(case.field("message")?),
        15 => Message::Kick(case.field("message")?),
        16 => Message::SealedClientHello(case.field("message")?),
        17 => Message::SealedServerHello(case.field("message")?),
        32 => Message::Command(case.field("message")?),
        33 => Message::CommandResult(case.field("message")?),
        34 => Message::ServerPush(case.field("message")?),
        other => bail!("no message has type {other}"),
    })
}

macro_rules! from_vector {
    ($($message:ident { $($field:ident)* })*) => {$(
        impl FromVector for $message {
            fn from_vector(value: &Value) -> Result<Self> {
                let known: &[&str] = &[$(key(stringify!($field))),*];
                for name in value.as_object().context("not an object")?.keys() {
                    ensure!(known.contains(&name.as_str()), "unexpected field `{name}`");
                }
                #[allow(clippy::needless_update, reason = "only some messages have extensions")]
                Ok(Self {
                    $($field: value.field_or_default(key(stringify!($field)))?,)*
                    ..Self::default()
                })
            }
        }
    )*};
}

fn key(field: &str) -> &str {
    field.trim_start_matches("r#")
}

from_vector! {
    AuthRequest { token protocol_version }
    AuthResponse { ok user_id error protocol_version }
    EnterWorldRequest { map_id party_id character_id }
    EnterWorldResponse { server_addr join_token transport error server_public_key }
    JoinTokenRequest { token protocol_version }
    JoinTokenResponse { ok user_id error tick_rate protocol_version character_id }
    InputMessage {
        tick move_x move_y attack_target_id ability_id ability_target_id aim_x aim_y aim_z
        render_tick jump spawn_seq render_alpha
    }
    SnapshotMessage { tick ack_tick full entities removed events ack_applied_tick }
    EntitySnapshot {
        id type_name x y hp max_hp r#type handle speed facing_brad action action_seq
        changed_fields z vel_x vel_y vel_z owner spawn_seq stats stats_removed statuses
        statuses_removed owner_id
    }
    StatValue { stat_id value }
    StatusEffect { effect_id stacks expires_tick source }
    GameEvent { r#type source target amount ability_id flags source_id target_id effect_id }
    DisconnectMessage { reason }
    ResyncRequest {}
    PingMessage { timestamp }
    PongMessage { timestamp server_time }
    TransferMapRequest { map_id }
    TransferMapResponse { ok error }
    KickMessage { reason }
    SealedClientHello { public_key }
    SealedServerHello { public_key binding error server_signature }
    CommandRequest { seq opcode payload }
    CommandResult { seq ok error payload }
    ServerPush { opcode payload }
}
