//! What a browser and a server say to each other outside the link.

/// The first message on a WebSocket: where the same server takes WebTransport.
///
/// Its bytes are a version, the UDP port in big-endian order or 0 for none, and then the hashes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hello {
    /// On the host that the WebSocket went to.
    pub port: Option<u16>,
    /// The SHA-256 of each certificate that the server may show. None if an authority signs them.
    pub hashes: Vec<[u8; 32]>,
}

const VERSION: u8 = 1;

/// A WebTransport datagram that the server sends back, to show that datagrams pass both ways. It is
/// shorter than any of a link's.
pub const ECHO: &[u8] = &[0];

/// A closing page's last datagrams, as its reason for closing a WebTransport session.
///
/// A datagram may be lost, or still be unsent when the page has gone, but a close arrives. Its
/// reason is text, so they are in hex, each followed by a space.
#[derive(Debug, Default)]
pub struct LastWords(pub String);

impl LastWords {
    /// What a browser cuts a reason down to.
    const MAX_LEN: usize = 1024;

    /// Adds a datagram, if it fits.
    pub fn push(&mut self, datagram: &[u8]) {
        if self.0.len() + 2 * datagram.len() < Self::MAX_LEN {
            self.0.extend([&hex::encode(datagram), " "]);
        }
    }

    /// The datagrams in a reason.
    pub fn read(reason: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let words = reason[..reason.len().min(Self::MAX_LEN)].split(|byte| *byte == b' ');
        words.map_while(|word| hex::decode(word).ok().filter(|it| it.len() > ECHO.len()))
    }
}

impl Hello {
    /// Its bytes.
    pub fn encode(&self) -> Vec<u8> {
        let port = self.port.unwrap_or(0).to_be_bytes();
        [&[VERSION], &port[..], self.hashes.as_flattened()].concat()
    }

    /// `None` if `bytes` are not a hello of this version.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[VERSION, high, low], hashes) = bytes.split_first_chunk()? else {
            return None;
        };
        let (hashes, []) = hashes.as_chunks() else {
            return None;
        };
        Some(Self {
            port: Some(u16::from_be_bytes([high, low])).filter(|port| *port != 0),
            hashes: hashes.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_words_keep_the_datagrams_that_fit() {
        let mut words = LastWords::default();
        [&[1, 255][..], &[0; 600], &[2; 3]]
            .into_iter()
            .for_each(|it| words.push(it));
        assert_eq!(words.0, "01ff 020202 ");
        assert!(LastWords::read(words.0.as_bytes()).eq([vec![1, 255], vec![2; 3]]));
        assert_eq!(LastWords::read(b"going away").count(), 0);
    }

    #[test]
    fn a_hello_is_read_whole_or_not_at_all() {
        let (port, hashes) = (Some(0x1234), vec![[7; 32]]);
        let bytes = Hello { port, hashes }.encode();
        assert_eq!((&bytes[..4], bytes.len()), (&[1, 0x12, 0x34, 7][..], 35));
        assert_eq!(Hello::decode(&bytes).unwrap().hashes, [[7; 32]]);
        assert_eq!(Hello::decode(&[1, 0, 0]).unwrap().port, None);
        for bad in [&bytes[..34], &bytes[..2], &[2, 0, 0]] {
            assert_eq!(Hello::decode(bad), None);
        }
    }
}
