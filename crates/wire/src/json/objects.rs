//! The JSON form of each message: its keys in the order written, and when each is written.

use std::fmt;

use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::values::write_scalar;
use super::{Json, JsonForm};
use crate::proto::*;

/// A field is written `always`, only when `nonzero`, or `never`; all are read. `kind` is an
/// entity's type, which is text in JSON.
macro_rules! objects {
    ($($message:ident { $($field:ident: $rule:ident),* $(,)? })*) => {$(
        impl JsonForm for $message {
            fn write(&self, out: &mut Vec<u8>) {
                out.push(b'{');
                $(objects!(@write $rule, self, $field, out);)*
                out.push(b'}');
            }

            fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_map(Json(Self::default()))
            }
        }

        impl<'de> Visitor<'de> for Json<$message> {
            type Value = $message;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            #[allow(unused_mut, unused_variables, reason = "one message has no fields")]
            fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<$message, A::Error> {
                while let Some(name) = map.next_key::<String>()? {
                    $(if name == key(stringify!($field)) {
                        objects!(@read $rule, self.0, $field, next_value(&mut map)?);
                        continue;
                    })*
                    map.next_value::<IgnoredAny>()?;
                }
                Ok(self.0)
            }
        }
    )*};
    (@write always, $this:expr, $field:ident, $out:ident) => {{
        write_key(stringify!($field), $out);
        $this.$field.write($out);
    }};
    (@write nonzero, $this:expr, $field:ident, $out:ident) => {
        if !is_zero(&$this.$field) {
            objects!(@write always, $this, $field, $out);
        }
    };
    (@write never, $this:expr, $field:ident, $out:ident) => {};
    (@write kind, $this:expr, $field:ident, $out:ident) => {{
        write_key(stringify!($field), $out);
        write_scalar($this.kind(), $out);
    }};
    (@read kind, $this:expr, $field:ident, $value:expr) => {{
        let kind: String = $value;
        $this.set_kind(&kind);
    }};
    (@read $rule:ident, $this:expr, $field:ident, $value:expr) => {
        $this.$field = $value
    };
}

objects! {
    AuthRequest { token: always, protocol_version: nonzero }
    AuthResponse { ok: always, user_id: nonzero, error: nonzero, protocol_version: nonzero }
    EnterWorldRequest { map_id: always, party_id: nonzero, character_id: nonzero }
    EnterWorldResponse {
        server_addr: nonzero, join_token: nonzero, transport: nonzero, error: nonzero,
        server_public_key: nonzero,
    }
    JoinTokenRequest { token: always, protocol_version: nonzero }
    JoinTokenResponse {
        ok: always, user_id: nonzero, error: nonzero, tick_rate: nonzero,
        protocol_version: nonzero, character_id: nonzero,
    }
    InputMessage {
        tick: always, move_x: always, move_y: always, attack_target_id: nonzero,
        ability_id: nonzero, ability_target_id: nonzero, aim_x: nonzero, aim_y: nonzero,
        aim_z: nonzero, render_tick: nonzero, render_alpha: nonzero, jump: nonzero,
        spawn_seq: nonzero,
    }
    SnapshotMessage {
        tick: always, ack_tick: nonzero, full: nonzero, entities: always, removed: nonzero,
        events: nonzero, ack_applied_tick: nonzero,
    }
    EntitySnapshot {
        id: always, r#type: kind, handle: never, x: always, y: always, hp: always, max_hp: always,
        speed: always, facing_brad: nonzero, action: nonzero, action_seq: nonzero,
        changed_fields: nonzero, z: nonzero, vel_x: nonzero, vel_y: nonzero, vel_z: nonzero,
        owner: nonzero, owner_id: nonzero, spawn_seq: nonzero, stats: nonzero,
        stats_removed: nonzero, statuses: nonzero, statuses_removed: nonzero,
    }
    StatValue { stat_id: always, value: always }
    StatusEffect { effect_id: always, stacks: nonzero, expires_tick: nonzero, source: nonzero }
    GameEvent {
        r#type: always, source_id: nonzero, target_id: nonzero, source: nonzero, target: nonzero,
        amount: nonzero, ability_id: nonzero, flags: nonzero, effect_id: nonzero,
    }
    DisconnectMessage { reason: nonzero }
    ResyncRequest {}
    PingMessage { timestamp: always }
    PongMessage { timestamp: always, server_time: always }
    TransferMapRequest { map_id: always }
    TransferMapResponse { ok: always, error: nonzero }
    KickMessage { reason: always }
    CommandRequest { seq: always, opcode: always, payload: nonzero }
    CommandResult { seq: always, ok: always, error: nonzero, payload: nonzero }
    ServerPush { opcode: always, payload: nonzero }
}

macro_rules! protobuf_only {
    ($($message:ident),*) => {$(
        impl JsonForm for $message {
            const EXISTS: bool = false;

            fn write(&self, _: &mut Vec<u8>) {}

            fn read<'de, D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
                Err(D::Error::custom("it has no JSON form"))
            }
        }
    )*};
}

protobuf_only!(
    SealedClientHello,
    SealedServerHello,
    JoinConfirm,
    JoinWelcome,
    LaneData,
    RateLimit,
    PressesDropped,
    WorldSpeed
);

fn key(field: &str) -> &str {
    field.strip_prefix("r#").unwrap_or(field)
}

fn write_key(field: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    write_scalar(key(field), out);
    out.push(b':');
}

fn is_zero<T: JsonForm>(value: &T) -> bool {
    *value == T::default()
}

fn next_value<'de, T: JsonForm, A: MapAccess<'de>>(map: &mut A) -> Result<T, A::Error> {
    Ok(map
        .next_value::<Option<Json<T>>>()?
        .map_or_else(T::default, |Json(value)| value))
}
