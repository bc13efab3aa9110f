//! The optional outermost layer of a datagram: encryption under the transport key.

use tickwire_seal::{DatagramKey, Entropy};

use crate::DropCause;
use crate::stream::MAX_INBOUND;

#[derive(Debug)]
pub(crate) struct KeyLayer(pub(crate) Option<DatagramKey>);

impl KeyLayer {
    /// The payload of a received datagram.
    pub(crate) fn decrypt<'a>(&self, datagram: &'a mut [u8]) -> Result<&'a mut [u8], DropCause> {
        if datagram.len() > MAX_INBOUND {
            return Err(DropCause::Oversize);
        }
        match &self.0 {
            Some(key) => key.decrypt(datagram).map_err(|_| DropCause::BadKey),
            None => Ok(datagram),
        }
    }

    /// Makes `out` a whole datagram if `fill` appends a payload and says so, and else empty.
    pub(crate) fn encrypt<T>(
        &self,
        entropy: &mut Entropy,
        out: &mut Vec<u8>,
        fill: impl FnOnce(&mut Vec<u8>) -> Option<T>,
    ) -> Option<T> {
        out.clear();
        out.resize(self.0.as_ref().map_or(0, |_| DatagramKey::OVERHEAD), 0);
        let filled = fill(out).filter(|_| {
            let key = self.0.as_ref();
            key.is_none_or(|key| key.encrypt(out, entropy).is_ok())
        });
        if filled.is_none() {
            out.clear();
        }
        filled
    }
}
