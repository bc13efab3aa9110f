//! The keys of the lane's packets. They come from the same exchange as the frames' keys, under other
//! labels, so the two never share a key and a nonce.

use derive_where::derive_where;

use crate::OpenError;
use crate::cipher::{Cipher, TAG_LEN, counter_nonce};
use crate::transcript::Schedule;

/// What a handshake leaves for keying the lane. Drop it if no lane was agreed.
#[derive_where(Debug)]
#[derive_where(skip_inner)]
pub struct LaneSecret(pub(crate) Schedule);

/// Seals the lane packets of one direction.
#[derive(Debug)]
pub struct PacketSealer(Cipher);

/// Opens the lane packets of one direction. Pair it with a `ReplayWindow`.
#[derive(Debug)]
pub struct PacketOpener(Cipher);

const LABELS: [&[u8]; 2] = [b"tickwire/lane-key/c2s/v1\0", b"tickwire/lane-key/s2c/v1\0"];

impl LaneSecret {
    /// Derives this end's lane keys, to pass to `Link::start_lane` in `tickwire-transport`.
    ///
    /// They match the peer's only if it gave the same `context`,
    /// so pass everything that was negotiated in the clear: the encoded offer and answer.
    pub fn derive(self, context: &[u8]) -> (PacketSealer, PacketOpener) {
        let [send, receive] = self.0.keys(LABELS, context);
        (
            PacketSealer(Cipher::new(&send)),
            PacketOpener(Cipher::new(&receive)),
        )
    }
}

impl PacketSealer {
    /// The length of the tag that follows a sealed payload.
    pub const TAG_LEN: usize = TAG_LEN;

    /// Encrypts `payload` in place, and returns the tag that covers it and `header`.
    ///
    /// `number` is the nonce: sealing two packets under one number gives both away.
    #[must_use = "the tag has to follow the payload"]
    pub fn seal(&self, number: u64, header: &[u8], payload: &mut [u8]) -> [u8; TAG_LEN] {
        self.0.seal(counter_nonce(number), header, payload)
    }
}

impl PacketOpener {
    /// Decrypts `sealed`, a payload followed by its tag, in place and returns the payload.
    ///
    /// # Errors
    ///
    /// [`OpenError::NotAuthenticated`] if the number, header, payload or key is not the
    /// sender's. The content of `sealed` is then unspecified.
    pub fn open<'a>(
        &self,
        number: u64,
        header: &[u8],
        sealed: &'a mut [u8],
    ) -> Result<&'a mut [u8], OpenError> {
        self.0
            .open(counter_nonce(number), header, sealed)
            .ok_or(OpenError::NotAuthenticated)
    }
}
