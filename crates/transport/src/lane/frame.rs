//! The frames inside a lane packet.

use std::time::Duration;

use super::Channel;
use crate::stream::segment::Malformed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    Message(Channel, &'a [u8]),
    /// KCP segments. They run to the end of the packet.
    Segments(&'a [u8]),
    Challenge(u64),
    Response(u64),
    Close,
    /// Asks for a pong: at once if `urgent`, else with the next packet.
    Ping {
        id: PingId,
        urgent: bool,
    },
    Pong(Pong),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct PingId(pub(super) u8);

impl PingId {
    pub(super) const COUNT: u8 = 16;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pong {
    pub(super) id: PingId,
    /// How long the ping waited for a packet to ride back on, in [`HOLD_UNIT`]s.
    pub(super) held: u16,
    /// The sender's inbound loss, in 255ths.
    pub(super) loss: u8,
}

pub(super) const HOLD_UNIT: Duration = Duration::from_micros(32);

const LAST_MESSAGE: u8 = 0x00;
pub(super) const SEGMENTS: u8 = 0x20;
pub(super) const CHALLENGE: u8 = 0x21;
pub(super) const RESPONSE: u8 = 0x22;
pub(super) const CLOSE: u8 = 0x23;
const PING: u8 = 0x40;
const URGENT_PING: u8 = 0x50;
const PONG: u8 = 0x60;
const SIZED_MESSAGE: u8 = 0x80;

/// A ping and a pong, which any packet may have to carry.
pub(super) const ECHO_LEN: usize = 1 + 4;
/// A challenge or a response.
pub(super) const TOKEN_LEN: usize = 1 + 8;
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
    let id = PingId(kind % PingId::COUNT);
    Some(match kind {
        LAST_MESSAGE..SEGMENTS => Frame::Message(channel, std::mem::take(body)),
        SEGMENTS => Frame::Segments(std::mem::take(body)),
        CHALLENGE => Frame::Challenge(u64::from_le_bytes(take(body)?)),
        RESPONSE => Frame::Response(u64::from_le_bytes(take(body)?)),
        CLOSE => Frame::Close,
        PING..PONG => Frame::Ping {
            id,
            urgent: kind >= URGENT_PING,
        },
        PONG..0x70 => {
            let [low, high, loss] = take(body)?;
            let held = u16::from_le_bytes([low, high]);
            Frame::Pong(Pong { id, held, loss })
        }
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

fn take<const N: usize>(body: &mut &[u8]) -> Option<[u8; N]> {
    body.split_off(..N)?.try_into().ok()
}

pub(super) fn put_token(out: &mut Vec<u8>, kind: u8, token: u64) {
    out.push(kind);
    out.extend_from_slice(&token.to_le_bytes());
}

pub(super) fn put_ping(out: &mut Vec<u8>, id: PingId, urgent: bool) {
    out.push(if urgent { URGENT_PING } else { PING } | id.0);
}

pub(super) fn put_pong(out: &mut Vec<u8>, pong: Pong) {
    let [low, high] = pong.held.to_le_bytes();
    out.extend_from_slice(&[PONG | pong.id.0, low, high, pong.loss]);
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
