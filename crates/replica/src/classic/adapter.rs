use std::sync::Arc;

use tickwire_delta::View;
use tickwire_game::{ConfigError, Game, NetId};

use super::{EntityRecord, EventRecord, InputRecord, PayloadError};

/// Maps a game's types to protocol 3's messages and back. Entities and inputs are required; by
/// default no event, command or push has a classic form.
///
/// References are [`NetId`]s on both ends, though not the same ones: the encoder and the decoder
/// turn them into handles and text ids and back.
#[allow(unused_variables)]
pub trait ClassicAdapter<G: Game>: Send + Sync {
    /// Fills in `record`, which starts as the default. `view` is [`View::Owner`] if the receiver
    /// owns the entity, [`View::Team`] if it gets team-only fields, and [`View::Public`] otherwise.
    /// The fields that the view leaves out are at their defaults. On `false` the entity is not sent.
    fn write_entity(&self, entity: &G::Entity, view: View, record: &mut EntityRecord) -> bool;

    /// Whether [`write_entity`](Self::write_entity) gets owner-only and team-only fields in every view.
    /// It is then up to the adapter to keep them from other players.
    fn reads_owner_only(&self) -> bool {
        false
    }

    /// The entity that `record` describes, or `None` to ignore it. Where the server stopped
    /// stating the speed, the facing or the action, the record has the last value that it stated.
    fn read_entity(&self, record: &EntityRecord) -> Option<G::Entity>;

    /// Another adapter for a client's session with a server of this protocol version, which is 0 if
    /// it states none. Before version 3 a snapshot has no height, velocity or statuses.
    fn for_version(&self, version: u32) -> Option<Arc<dyn ClassicAdapter<G>>> {
        None
    }

    /// Corrects the state predicted for a tick by the one received for it. Override it to keep
    /// what a record does not carry, such as a cooldown.
    fn overlay(&self, predicted: &mut G::Entity, received: &G::Entity) {
        predicted.clone_from(received);
    }

    /// Whether a change should be shown as a jump. Protocol 3 does not mark teleports.
    fn is_teleport(&self, before: &EntityRecord, after: &EntityRecord) -> bool {
        false
    }

    /// Whether the game can be played without its global state and its join data, which protocol 3
    /// cannot carry. A classic client then always has the default global state, and the rules get
    /// the default join data from it. A game that has either is refused at set-up until it says so.
    fn omits_global_and_join_data(&self) -> bool {
        false
    }

    /// Whether interest is judged as a Cuvara server judges it: on the ground plane and without
    /// hysteresis, whatever the world's settings. By default a player sees the same in both modes.
    fn has_cuvara_interest(&self) -> bool {
        false
    }

    /// An input as a client sends it.
    fn write_input(&self, input: &G::Input) -> InputRecord;

    /// An input as the server receives it. `held` is the one in force, for the parts of `record`
    /// that are invalid.
    fn read_input(&self, record: &InputRecord, held: &G::Input) -> G::Input;

    /// An event as the server sends it. On `None` it is left out, and counted in the server's
    /// `classic_events_omitted`.
    fn write_event(&self, event: &G::Event) -> Option<EventRecord> {
        None
    }

    /// An event as a client receives it, or `None` to ignore it.
    fn read_event(&self, record: &EventRecord) -> Option<G::Event> {
        None
    }

    /// A command's opcode, from 1 to 99, and its payload. `None` if it has no classic form.
    fn write_command(
        &self,
        command: &G::Command,
        names: &dyn EntityNames,
    ) -> Option<(u32, Vec<u8>)> {
        None
    }

    /// The command in a client's request.
    ///
    /// # Errors
    ///
    /// The cause, which the client is told.
    fn read_command(
        &self,
        opcode: u32,
        payload: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<G::Command, PayloadError> {
        Err(PayloadError::UnknownOpcode)
    }

    /// The payload of a reply.
    fn write_reply(&self, reply: &G::Reply, names: &dyn EntityNames) -> Vec<u8> {
        Vec::new()
    }

    /// The reply to a command that was sent with `opcode`.
    ///
    /// # Errors
    ///
    /// If the opcode is unknown or the payload does not match it.
    fn read_reply(
        &self,
        opcode: u32,
        payload: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<G::Reply, PayloadError> {
        Err(PayloadError::UnknownOpcode)
    }

    /// A push's opcode, 100 or more, and its payload. `None` if it has no classic form.
    fn write_push(&self, push: &G::Push, names: &dyn EntityNames) -> Option<(u32, Vec<u8>)> {
        None
    }

    /// The push in a server's message.
    ///
    /// # Errors
    ///
    /// If the opcode is unknown or the payload does not match it.
    fn read_push(
        &self,
        opcode: u32,
        payload: &[u8],
        names: &mut dyn EntityNames,
    ) -> Result<G::Push, PayloadError> {
        Err(PayloadError::UnknownOpcode)
    }
}

impl<G: Game> dyn ClassicAdapter<G> {
    /// Checks that classic mode leaves out nothing that the game has not agreed to do without, as
    /// a client and a server do when they are set up.
    ///
    /// # Errors
    ///
    /// See [`ClassicAdapter::omits_global_and_join_data`].
    pub fn validate(&self) -> Result<(), ConfigError> {
        let has_neither = size_of::<(G::Global, G::JoinData)>() == 0;
        ConfigError::require(
            has_neither || self.omits_global_and_join_data(),
            "classic",
            "an adapter whose `omits_global_and_join_data` is true, since the game has global state \
             or join data and protocol 3 carries neither",
        )
    }
}

/// The text ids of entities on one connection, for references inside a payload.
///
/// A server knows the ids of the entities that the client had in view at its last snapshot. A
/// client gives any id a [`NetId`], which finds the entity once a snapshot brings it.
pub trait EntityNames {
    /// The text id of an entity.
    fn name(&self, id: NetId) -> Option<&str>;

    /// The entity with this text id. An empty one is nobody's.
    fn id(&mut self, name: &str) -> Option<NetId>;
}
