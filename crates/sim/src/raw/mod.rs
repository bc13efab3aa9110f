//! Peers that speak the protocol and follow no rules, to test what the other end makes of them.

mod client;
mod server;

use tickwire_seal::SessionKeys;
use tickwire_transport::{Channel, ConnectionId, Link};
use tickwire_wire::proto::{LaneAnswer, LaneOffer};
use tickwire_wire::{Encoding, Message};

pub use self::client::RawClient;
pub use self::server::RawServer;

/// What a [`RawClient`] or a [`RawServer`] has read, oldest first. It stays until it is taken out.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Inbox {
    /// The bodies of reliable frames, decrypted.
    pub frames: Vec<Vec<u8>>,
    /// The lane's unreliable messages.
    pub unreliable: Vec<(Channel, Vec<u8>)>,
    /// While this is set nothing is read from the link, so the peer's window fills.
    pub paused: bool,
}

impl Inbox {
    /// Those of the frames that are messages of the protocol.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = Message> + Clone {
        (self.frames.iter()).filter_map(|frame| Message::decode(frame).ok())
    }

    /// Frames are read one at a time, because one may change how the next is decrypted.
    fn next_frame(&self, link: &mut Link) -> Option<Vec<u8>> {
        let mut frame = Vec::new();
        (!self.paused && link.poll_frame(&mut frame)).then_some(frame)
    }

    fn read_unreliable(&mut self, link: &mut Link) {
        let mut message = Vec::new();
        while !self.paused
            && let Some(channel) = link.poll_unreliable(&mut message)
        {
            self.unreliable.push((channel, message.clone()));
        }
    }
}

/// Sends any message as one frame, where [`Link::send_message`] takes one of a known type.
fn send(link: &mut Link, encoding: Encoding, message: &Message) -> bool {
    let mut body = Vec::new();
    message.encode(encoding, &mut body).is_ok() && link.send_frame(&body).is_ok()
}

/// Encrypts a link, and starts its lane if that was agreed.
fn encrypt(link: &mut Link, keys: SessionKeys, terms: Option<(&LaneOffer, &LaneAnswer)>) {
    link.seal(keys.sealer, keys.opener);
    if let Some((offer, answer)) = terms.filter(|(_, answer)| answer.version != 0) {
        let (sealer, opener) = keys.lane.derive(&offer.key_context(answer));
        link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
    }
}
