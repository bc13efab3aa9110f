//! The frames inside a lane packet.

use std::time::Duration;

use super::ack::{Ack, MAX_OCTETS, NUMBER_BITS, Ping};
use super::fragments::{MAX_PIECES, Piece};
use super::{Channel, Flow};
use crate::stream::segment::Malformed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    Message(Channel, &'a [u8]),
    /// KCP segments. They run to the end of the packet, as do the next two.
    Segments(Flow, &'a [u8]),
    Piece(Piece<'a>),
    Padding,
    Challenge(u64),
    Response(u64),
    Close,
    Ping(Ping),
    Ack(Ack),
}

const LAST_MESSAGE: u8 = 0x00;
const SEGMENTS: u8 = 0x20;
pub(super) const CHALLENGE: u8 = 0x21;
pub(super) const RESPONSE: u8 = 0x22;
pub(super) const CLOSE: u8 = 0x23;
const PING: u8 = 0x24;
const URGENT_PING: u8 = 0x25;
const BULK_SEGMENTS: u8 = 0x26;
pub(super) const PADDING: u8 = 0x27;
const PIECE: u8 = 0x28;
const LAST_PIECE: u8 = PIECE + MAX_PIECES;
const ACK: u8 = 0x40;
const ACK_WITH_GAPS: u8 = 0x60;
const SIZED_MESSAGE: u8 = 0x80;

const HOLD_UNIT: Duration = Duration::from_micros(128);
/// The hold that stands for any longer one.
const LONGEST_HOLD: u32 = (1 << (24 - NUMBER_BITS)) - 1;

/// The longest acknowledgement, a ping, a response and a close.
pub(super) const MAX_CONTROL_LEN: usize = 4 + MAX_OCTETS as usize + 1 + TOKEN_LEN + 1;
/// A challenge or a response.
const TOKEN_LEN: usize = 1 + 8;
const SHORT_LENGTHS: usize = 0x80;

/// The frames of a payload, ending after the first bad one.
pub(super) fn frames(mut rest: &[u8]) -> impl Iterator<Item = Result<Frame<'_>, Malformed>> {
    std::iter::from_fn(move || {
        let (&kind, mut body) = std::mem::take(&mut rest).split_first()?;
        Some(
            parse(kind, &mut body)
                .inspect(|_| rest = body)
                .ok_or(Malformed),
        )
    })
}

fn parse<'a>(kind: u8, body: &mut &'a [u8]) -> Option<Frame<'a>> {
    let channel = Channel(kind % Channel::COUNT);
    Some(match kind {
        LAST_MESSAGE..SEGMENTS => Frame::Message(channel, std::mem::take(body)),
        SEGMENTS => Frame::Segments(Flow::Frames, std::mem::take(body)),
        BULK_SEGMENTS => Frame::Segments(Flow::Bulk, std::mem::take(body)),
        CHALLENGE => Frame::Challenge(u64::from_le_bytes(take(body)?)),
        RESPONSE => Frame::Response(u64::from_le_bytes(take(body)?)),
        CLOSE => Frame::Close,
        PING => Frame::Ping(Ping::Plain),
        URGENT_PING => Frame::Ping(Ping::Urgent),
        PADDING => {
            *body = &[];
            Frame::Padding
        }
        PIECE..0x30 => Frame::Piece(Piece {
            index: kind % MAX_PIECES,
            is_last: kind >= LAST_PIECE,
            bytes: std::mem::take(body),
        }),
        ACK..SIZED_MESSAGE => Frame::Ack(parse_ack(kind, body)?),
        SIZED_MESSAGE..0xa0 => {
            let len = match take(body)? {
                [short @ ..0x80] => short.into(),
                [high] => u16::from_be_bytes([high & 0x7f, take::<1>(body)?[0]]),
            };
            Frame::Message(channel, body.split_off(..usize::from(len))?)
        }
        _ => return None,
    })
}

fn parse_ack(kind: u8, body: &mut &[u8]) -> Option<Ack> {
    let octets = Some(kind % 0x20).filter(|octets| *octets <= MAX_OCTETS)?;
    let [low, middle, high] = take(body)?;
    let word = u32::from_le_bytes([low, middle, high, 0]);
    let mut missing = [0; MAX_OCTETS as usize];
    if kind >= ACK_WITH_GAPS {
        missing[..octets.into()].copy_from_slice(body.split_off(..usize::from(octets))?);
    }
    let held = word >> NUMBER_BITS;
    Some(Ack {
        largest: (word % (1 << NUMBER_BITS)) as u16,
        held: (held < LONGEST_HOLD).then(|| HOLD_UNIT * held),
        octets,
        missing: u128::from_le_bytes(missing),
    })
}

fn take<const N: usize>(body: &mut &[u8]) -> Option<[u8; N]> {
    body.split_off(..N)?.try_into().ok()
}

pub(super) fn put_token(out: &mut Vec<u8>, kind: u8, token: u64) {
    out.push(kind);
    out.extend_from_slice(&token.to_le_bytes());
}

pub(super) fn put_ping(out: &mut Vec<u8>, ping: Ping) {
    out.push(match ping {
        Ping::Plain => PING,
        Ping::Urgent => URGENT_PING,
    });
}

pub(super) fn put_ack(out: &mut Vec<u8>, ack: Ack) {
    let units = |held: Duration| held.as_micros() / HOLD_UNIT.as_micros();
    let held = ack.held.map_or(u128::MAX, units).min(LONGEST_HOLD.into()) as u32;
    let [low, middle, high, _] = (u32::from(ack.largest) | held << NUMBER_BITS).to_le_bytes();
    let kind = if ack.missing == 0 { ACK } else { ACK_WITH_GAPS };
    out.extend_from_slice(&[kind | ack.octets, low, middle, high]);
    if ack.missing != 0 {
        out.extend_from_slice(&ack.missing.to_le_bytes()[..ack.octets.into()]);
    }
}

pub(super) fn put_segments_header(out: &mut Vec<u8>, flow: Flow) {
    out.push(match flow {
        Flow::Frames => SEGMENTS,
        Flow::Bulk => BULK_SEGMENTS,
    });
}

pub(super) fn put_piece(out: &mut Vec<u8>, piece: Piece<'_>) {
    out.push(if piece.is_last { LAST_PIECE } else { PIECE } + piece.index);
    out.extend_from_slice(piece.bytes);
}

/// The size of a message's frame if another frame follows it.
pub(super) fn sized_message_len(len: usize) -> usize {
    len + if len < SHORT_LENGTHS { 2 } else { 3 }
}

/// Writes what goes in front of a message. The last frame of a packet needs no length.
pub(super) fn put_message_header(out: &mut Vec<u8>, channel: Channel, len: usize, is_last: bool) {
    let [high, low] = (len as u16).to_be_bytes();
    if is_last {
        out.push(LAST_MESSAGE | channel.0);
    } else if len < SHORT_LENGTHS {
        out.extend_from_slice(&[SIZED_MESSAGE | channel.0, low]);
    } else {
        out.extend_from_slice(&[SIZED_MESSAGE | channel.0, 0x80 | high, low]);
    }
}
