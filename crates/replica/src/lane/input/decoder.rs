//! The server's end of the input stream.

use derive_where::derive_where;
use tickwire_delta::{BitReader, RedundantReader};
use tickwire_game::{Game, StampedInput, Tick};

use super::MAX_INPUTS;
use super::stamp::Stamp;
use crate::lane::PacketError;

/// Reads the packets of an [`InputEncoder`](super::InputEncoder). It keeps only buffers, so one
/// can serve every client.
#[derive_where(Debug, Default)]
#[derive_where(skip_inner(Debug))]
pub struct InputDecoder<G: Game> {
    reader: RedundantReader<G::Input>,
    values: Vec<G::Input>,
}

impl<G: Game> InputDecoder<G> {
    /// A decoder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Hands `accept` a packet's inputs, oldest first, repeats included. Empty bytes hold none.
    ///
    /// Ticks come out right if the client's clock is within 32,767 ticks of `server_tick`. They and
    /// the view times are the client's claims, for the caller to limit.
    ///
    /// # Errors
    ///
    /// If the packet is malformed. `accept` has not been called then.
    pub fn decode(
        &mut self,
        bytes: &[u8],
        server_tick: Tick,
        mut accept: impl FnMut(StampedInput<G::Input>),
    ) -> Result<(), PacketError> {
        if bytes.is_empty() {
            return Ok(());
        }
        let input = &mut BitReader::new(bytes);
        self.reader.read(input, MAX_INPUTS, &mut self.values)?;
        let stamps = &mut [Stamp::default(); MAX_INPUTS][..self.values.len()];
        Stamp::read_all(stamps, server_tick, input)?;
        let numbers = &mut [None; MAX_INPUTS][..stamps.len()];
        if input.finish().is_err() {
            read_press_numbers(numbers, input)?;
        }
        for ((stamp, number), value) in stamps.iter().zip(numbers).zip(self.values.drain(..)) {
            let mut stamped = StampedInput::new(stamp.tick, value);
            stamped.view_time = stamp.view_time();
            stamped.press_number = *number;
            accept(stamped);
        }
        Ok(())
    }
}

fn read_press_numbers(
    numbers: &mut [Option<u16>],
    input: &mut BitReader<'_>,
) -> Result<(), PacketError> {
    if !input.read_bool()? {
        return Err(PacketError::Malformed("bytes after the inputs"));
    }
    let mut next = input.read_bits(u16::BITS)? as u16;
    for number in numbers {
        if input.read_bool()? {
            *number = Some(next);
            next = next.wrapping_add(1);
        }
    }
    Ok(input.finish()?)
}
