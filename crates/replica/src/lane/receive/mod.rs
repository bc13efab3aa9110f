//! The client's end of the lane.
//!
//! A message is parsed whole before any of it is applied, so a bad one changes nothing and is not
//! acknowledged. The encoder builds only on what was acknowledged, and so only on what is held here.

mod completion;
mod history;
mod lives;
mod mirror;
mod parser;
mod set;
mod window;

use derive_where::derive_where;
use tickwire_delta::{BitReader, ComponentTable};
use tickwire_game::{Game, Tick, TimedEvent, Update};

use self::completion::Completion;
use self::mirror::Mirror;
use self::parser::Parser;
use self::set::SetReader;
use self::window::Window;
use super::PacketError;
use super::format::{read_source, reliable};
use super::header::{Header, check_number};
use super::trailer::{Kind, Needs};

/// Turns what a [`LaneEncoder`](super::send::LaneEncoder) sent into [`Update`]s, and acknowledges it.
///
/// Packets may be lost, doubled or reordered. The transport must deliver them unaltered, and must
/// drop one that over 1,900 others have overtaken, as a replay window does.
#[derive_where(Debug, Default)]
#[derive_where(skip_inner(Debug))]
pub struct LaneDecoder<G: Game> {
    window: Window,
    mirror: Mirror<G>,
    parser: Parser<G>,
    set: SetReader<G>,
    completion: Completion,
    /// The tick of the last event.
    event_tick: Tick,
    stats: DecoderStats,
    skims: bool,
    components: Option<ComponentTable>,
}

impl<G: Game> LaneDecoder<G> {
    /// A decoder for a new session.
    pub fn new() -> Self {
        Self::default()
    }

    /// A decoder for a new session of a game that may have [components](Game::components).
    pub fn for_game(game: &G) -> Self {
        Self {
            components: game.components().cloned(),
            ..Self::default()
        }
    }

    /// With `skims`, it acknowledges packets without reading their states, for generating load.
    #[must_use]
    pub fn skimming(self, skims: bool) -> Self {
        Self { skims, ..self }
    }

    /// Replaces `update` with the news in a state packet. A duplicate has none.
    ///
    /// # Errors
    ///
    /// [`PacketError::Late`] if the packet was overtaken by too many others, and any other if it
    /// is malformed. `update` is then empty, and only the statistics have changed.
    pub fn handle_packet(
        &mut self,
        bytes: &[u8],
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        update.clear();
        let table = self.components.clone();
        let input = &mut BitReader::new(bytes).with_components(table.as_ref());
        let outcome = self.read_packet(input, update);
        self.conclude(outcome, update)
    }

    /// Replaces `update` with the news in a message from the reliable stream.
    ///
    /// # Errors
    ///
    /// If it is malformed. `update` is then empty. End the session, since an event may be lost.
    pub fn handle_reliable(
        &mut self,
        bytes: &[u8],
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        update.clear();
        self.stats.reliable_bytes += bytes.len() as u64;
        let table = self.components.clone();
        let input = &mut BitReader::new(bytes).with_components(table.as_ref());
        let outcome = self.read_reliable(input, update);
        if outcome.is_ok() {
            self.completion.note_reliable();
            self.completion.report(update);
        }
        self.conclude(outcome, update)
    }

    /// Whether something has arrived since the last [`Self::write_ack`].
    pub fn ack_due(&self) -> bool {
        self.window.ack_due()
    }

    /// Appends an acknowledgement: usually 4 bytes, at most 23, and none before the first packet.
    /// It may be sent unreliably, and as often as there is room.
    pub fn write_ack(&mut self, out: &mut Vec<u8>) {
        self.window.write_ack(out);
    }

    /// What has been received so far.
    pub fn stats(&self) -> DecoderStats {
        DecoderStats {
            in_view: self.mirror.entities,
            ..self.stats
        }
    }

    fn read_packet(
        &mut self,
        input: &mut BitReader<'_>,
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        let window = &mut self.window;
        let mut header = Header::read(input, window.newest(), |number| window.header(number))?;
        if window.has_passed(header.number) {
            return Err(PacketError::Late);
        }
        if window.header(header.number).is_some() {
            self.stats.duplicates += 1;
            return Ok(());
        }
        self.parser.clear();
        let mut needs = Some(Needs::default());
        if !self.skims {
            self.parser
                .read_body(&header, window, &self.mirror, input)?;
            while let Some(kind) = Kind::read(input)? {
                match kind {
                    Kind::Needs => needs = Needs::read(&mut header, input)?,
                    Kind::Lives => self.parser.read_lives(&header, &self.mirror, input)?,
                    Kind::Set => self.set.read(&header, input, update)?,
                }
            }
            self.parser.finish(&self.mirror, input)?;
        }

        let is_timely = window.is_in_time(header.number);
        window.record(header, self.parser.listed());
        self.parser
            .apply(&header, is_timely, &mut self.mirror, update);
        self.set.apply(&header, &self.mirror, update);
        self.mirror.sweep(window);
        self.completion.note_packet(header, needs, window);
        self.completion.report(update);
        update.snapshot = Some(header.tick);
        self.stats.packets += 1;
        Ok(())
    }

    fn read_reliable(
        &mut self,
        input: &mut BitReader<'_>,
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        let read = match input.read_bits(reliable::KIND_BITS)? {
            reliable::ENTITY => Parser::read_whole,
            reliable::GLOBAL => Parser::read_whole_global,
            kind => return read_events(kind, &mut self.event_tick, input, update),
        };
        let number = check_number(input.read_varint()?)?;
        let header = Header::new(number, Tick(input.read_varint()?), None);
        self.parser.clear();
        read(&mut self.parser, &header, input)?;
        self.parser.finish(&self.mirror, input)?;

        self.window.record_oversized();
        self.completion.note_states(header.tick);
        update.global_tick = Some(header.tick);
        (self.parser.listed()).for_each(|index| self.mirror.recall(index));
        self.parser.apply(&header, false, &mut self.mirror, update);
        if update.entities.len() < self.parser.listed().len() {
            self.completion.note_overtaken();
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        outcome: Result<(), PacketError>,
        update: &mut Update<G>,
    ) -> Result<(), PacketError> {
        match &outcome {
            Ok(()) => {}
            Err(PacketError::Late) => self.stats.late += 1,
            Err(_) => self.stats.malformed += 1,
        }
        outcome.inspect_err(|error| {
            tracing::debug!(%error, "a packet was refused");
            update.clear();
        })?;
        self.stats.entity_updates += update.entities.len() as u64;
        Ok(())
    }
}

fn read_events<G: Game>(
    kind: u64,
    last: &mut Tick,
    input: &mut BitReader<'_>,
    update: &mut Update<G>,
) -> Result<(), PacketError> {
    let mut tick = *last;
    while input.read_bool()? {
        tick = tick + input.read_gamma(0)?;
        let source = (kind == reliable::EFFECTS).then(|| read_source(input));
        let source = source.transpose()?.flatten();
        let mut event = TimedEvent::new(tick, tickwire_delta::internal::decode_any(input)?);
        event.effect_of = source;
        update.events.push(event);
    }
    input.finish()?;
    *last = tick;
    Ok(())
}

/// What a [`LaneDecoder`] has received. All but `in_view` count from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DecoderStats {
    /// The entities that the client has now.
    pub in_view: usize,
    /// State packets decoded.
    pub packets: u64,
    /// State packets that had been decoded before.
    pub duplicates: u64,
    /// State packets refused as [`PacketError::Late`].
    pub late: u64,
    /// Packets and messages refused for any other reason.
    pub malformed: u64,
    /// The bytes of all reliable messages.
    pub reliable_bytes: u64,
    /// Entity states reported.
    pub entity_updates: u64,
}
