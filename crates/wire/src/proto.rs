//! The protocol's messages, generated from its schema.
//!
//! The schema can gain fields, so build messages with `..Default::default()`.

use web_time::SystemTime;

include!("generated/messages.rs");

const KINDS: [(EntityType, &str); 5] = [
    (EntityType::Player, "player"),
    (EntityType::Mob, "mob"),
    (EntityType::Npc, "npc"),
    (EntityType::Item, "item"),
    (EntityType::Projectile, "projectile"),
];

impl EntityType {
    /// The type for a kind such as `mob`, or `Unspecified` if the kind has no number.
    pub fn from_kind(kind: &str) -> Self {
        let known = KINDS.iter().find(|(_, name)| *name == kind);
        known.map_or(Self::Unspecified, |(known, _)| *known)
    }

    /// The kind as text, unless it is `Unspecified`.
    pub fn kind(self) -> Option<&'static str> {
        KINDS
            .iter()
            .find(|(known, _)| *known == self)
            .map(|(_, name)| *name)
    }
}

impl EntitySnapshot {
    /// The entity's kind as text, from `type` if that is known and otherwise from `type_name`.
    pub fn kind(&self) -> &str {
        self.r#type().kind().unwrap_or(&self.type_name)
    }

    /// Sets `type` if the kind has a number, and otherwise `type_name`.
    pub fn set_kind(&mut self, kind: &str) {
        self.set_type(EntityType::from_kind(kind));
        self.type_name.clear();
        if self.r#type() == EntityType::Unspecified {
            self.type_name.push_str(kind);
        }
    }
}

impl PingMessage {
    /// The answer to this ping at wall-clock time `now`.
    pub fn pong(&self, now: SystemTime) -> PongMessage {
        let since_epoch = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        PongMessage {
            timestamp: self.timestamp,
            server_time: since_epoch.as_millis().try_into().unwrap_or(i64::MAX),
        }
    }
}

impl EnterWorldResponse {
    /// The only gameplay transport.
    pub const KCP: &str = "kcp";
}

impl LaneOffer {
    /// An offer of this release's lane, for the game with these values.
    pub fn new(fingerprint: u64, game_version: u32, data_hash: u64) -> Self {
        Self {
            versions: vec![crate::internal::lane::VERSION],
            fingerprint,
            game_version,
            data_hash,
        }
    }

    /// The bytes to bind into the lane's keys: this offer and its answer, each in Protobuf
    /// behind its length.
    pub fn key_context(&self, answer: &LaneAnswer) -> Vec<u8> {
        use prost::Message;
        [
            self.encode_length_delimited_to_vec(),
            answer.encode_length_delimited_to_vec(),
        ]
        .concat()
    }
}
