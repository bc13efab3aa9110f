//! The client's end.

use tickwire_seal::Entropy;
use web_time::Instant;

use crate::keyed::KeyLayer;
use crate::{Carrier, ConfigError, DialerConfig, Link};

/// Owns a client's one [`Link`]. It sends nothing until the link has a frame to send.
///
/// Give it only the datagrams that come from the server's address, and send what it yields there.
#[derive(Debug)]
pub struct Dialer {
    link: Link,
    key_layer: KeyLayer,
    entropy: Entropy,
    /// The latest time it was told, which is the deadline of work that is ready.
    now: Instant,
}

impl Dialer {
    /// Starts a conversation with a random id. The silence timeout runs from `now`.
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn new(
        now: Instant,
        config: DialerConfig,
        mut entropy: Entropy,
    ) -> Result<Self, ConfigError> {
        config.validate()?;
        Ok(Self {
            link: Link::client(now, entropy.next_u32().max(1), &config),
            key_layer: KeyLayer(config.datagram_key),
            entropy,
            now,
        })
    }

    /// The same dialer, for a transport other than UDP. Call it before anything is sent.
    #[must_use]
    pub fn over(mut self, carrier: Carrier) -> Self {
        self.link.set_carrier(carrier);
        self
    }

    /// The link.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// The link, to send and read on.
    pub fn link_mut(&mut self) -> &mut Link {
        &mut self.link
    }

    /// Takes a datagram, decrypting it in place. A bad one is counted in the link's statistics.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &mut [u8]) {
        self.now = now;
        let wire_len = datagram.len();
        let payload = self.key_layer.decrypt(datagram);
        if let Some(accepted) = self.link.handle_payload(now, now, wire_len, payload, None) {
            self.link.keep(accepted.messages, None);
        }
    }

    /// Serves expired timers. Follow it with [`poll_transmit`](Self::poll_transmit).
    pub fn handle_timeout(&mut self, now: Instant) {
        self.now = now;
        self.link.handle_timeout(now);
    }

    /// Replaces the contents of `out` with the next datagram, and says if there was one.
    pub fn poll_transmit(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        self.now = now;
        let fill = |out: &mut Vec<u8>| self.link.transmit(now, out).then_some(());
        self.key_layer
            .encrypt(&mut self.entropy, out, fill)
            .is_some()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next, unless the link has ended. It is
    /// already due while there may be something to transmit.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match self.link.has_work() {
            true => Some(self.now),
            false => self.link.deadline(),
        }
    }
}
