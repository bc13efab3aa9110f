//! What a server tells a browser first.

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
