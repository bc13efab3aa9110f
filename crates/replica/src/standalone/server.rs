use std::collections::BTreeMap;
use std::sync::Arc;

use derive_where::derive_where;
use tickwire_delta::SizeReport;
use tickwire_delta::internal::{admit, clamp};
use tickwire_game::{ConfigError, Game, StampedInput, Tick, TickRate};

use super::Reliability;
use crate::internal::{InputDecoder, LaneEncoder, Realm};
use crate::lane::{LaneConfig, PacketError};
use crate::{Outgoing, PlayerId, Reason, Refusal, Rules, World, WorldConfig};

/// The server's half of replication over your own transport: it runs a [`World`] by its
/// [`Rules`], and copies to each player's [`Replica`](super::Replica) what that player may see.
///
/// It keeps no time. Call [`tick`](Self::tick) at the tick rate, and [`snapshot`](Self::snapshot)
/// after every tick or every few. Connections, encryption and rate limits are the transport's, and
/// both ends must be built with the same [fingerprint](tickwire_game::fingerprint).
///
/// You own the loop, so a panic in the rules reaches you, and loading and saving are yours to do
/// around [`join`](Self::join) and [`leave`](Self::leave). Tasks that the rules ask for fail.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct Replicator<G: Game> {
    realm: Realm<G>,
    lane: LaneConfig,
    /// Each player's encoder, and the stamp of its newest input.
    clients: BTreeMap<PlayerId, (LaneEncoder<G>, Option<Tick>)>,
    inputs: InputDecoder<G>,
}

impl<G: Game> Replicator<G> {
    /// A world as [`Rules::start`] leaves it.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn new(
        game: impl Into<Arc<G>>,
        rules: impl Rules<G> + 'static,
        rate: TickRate,
        mut world: WorldConfig,
        lane: LaneConfig,
    ) -> Result<Self, ConfigError> {
        world.validate().and(lane.validate())?;
        world.catch_panics = false;
        Ok(Self {
            realm: Realm::new(game.into(), Box::new(rules), rate, world),
            lane,
            clients: BTreeMap::new(),
            inputs: InputDecoder::new(),
        })
    }

    /// The world.
    pub fn world(&self) -> &World<G> {
        self.realm.world()
    }

    /// The world, to change it from outside the rules.
    pub fn world_mut(&mut self) -> &mut World<G> {
        self.realm.world_mut()
    }

    /// Adds a player.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::join`], or if `data` is outside its bounds.
    pub fn join(&mut self, user_id: &str, mut data: G::JoinData) -> Result<PlayerId, Refusal> {
        admit(&mut data).map_err(|_| Reason::InvalidJoinData)?;
        let player = self.realm.join(user_id, "", &data)?;
        let encoder = LaneEncoder::new(self.lane.clone());
        self.clients.insert(player, (encoder, None));
        Ok(player)
    }

    /// Removes a player, after [`Rules::leave`].
    pub fn leave(&mut self, player: PlayerId) {
        self.clients.remove(&player);
        self.realm.leave(player);
    }

    /// Takes a packet from a player's replica, and returns the inputs that are new, oldest first.
    ///
    /// Hand them to [`set_input`](Self::set_input) at once, or hold each until the tick of its
    /// stamp if the client predicts.
    ///
    /// # Errors
    ///
    /// If the packet is malformed.
    pub fn receive(
        &mut self,
        player: PlayerId,
        packet: &[u8],
    ) -> Result<Vec<StampedInput<G::Input>>, PacketError> {
        let parts = packet
            .split_first()
            .and_then(|(len, rest)| rest.split_at_checked((*len).into()));
        let (ack, inputs) = parts.ok_or(PacketError::Malformed("the packet is cut short"))?;
        let (mut new, now) = (Vec::new(), self.world().tick());
        if let Some((encoder, newest)) = self.clients.get_mut(&player) {
            encoder.handle_ack(ack)?;
            self.inputs.decode(inputs, now, |mut stamped| {
                stamped.input = clamp(&stamped.input);
                if Some(stamped.tick) > *newest && admit(&mut stamped.input).is_ok() {
                    *newest = Some(stamped.tick);
                    new.push(stamped);
                }
            })?;
        }
        Ok(new)
    }

    /// Sets a player's input for the coming tick. A second one replaces the first and keeps its
    /// presses. With none, the last goes on without its presses.
    pub fn set_input(&mut self, player: PlayerId, input: StampedInput<G::Input>) {
        self.realm.set_input(player, input);
    }

    /// Runs a player's command.
    ///
    /// # Errors
    ///
    /// The refusal of [`Rules::command`], or if the command is outside its bounds.
    pub fn command(
        &mut self,
        player: PlayerId,
        mut command: G::Command,
    ) -> Result<G::Reply, Refusal> {
        admit(&mut command).map_err(|_| Reason::InvalidPayload)?;
        self.realm.command(player, command)
    }

    /// Simulates the next tick.
    pub fn tick(&mut self) {
        while self.realm.poll_task().is_some() {}
        let world = self.world();
        let now = world.tick_rate().duration_of(world.tick().0);
        while self.realm.poll_finished(now).is_some() {}
        self.realm.tick();
    }

    /// The oldest push or kick that the rules have asked for, which is yours to carry out.
    pub fn poll_outgoing(&mut self) -> Option<Outgoing<G::Push>> {
        self.realm.poll_outgoing()
    }

    /// Hands `send` each player's messages: the states that it lacks, and its events.
    pub fn snapshot(&mut self, mut send: impl FnMut(PlayerId, Reliability, &[u8])) {
        self.realm.capture();
        for (&player, (encoder, _)) in &mut self.clients {
            let encoded = encoder.encode(self.realm.captured(), player);
            debug_assert_eq!(
                encoded,
                Ok(()),
                "it has joined, and nothing is left unpolled"
            );
            while let Some(message) = encoder.poll_reliable() {
                send(player, Reliability::Reliable, message);
            }
            while let Some(packet) = encoder.poll_packet() {
                send(player, Reliability::Unreliable, packet);
            }
        }
    }

    /// The bits that a player has been sent for each kind of entity and each field, since the first
    /// call for that player. Measuring doubles the work of encoding its snapshots.
    pub fn size_report(&mut self, player: PlayerId) -> Option<&SizeReport> {
        Some(self.clients.get_mut(&player)?.0.size_report())
    }
}
