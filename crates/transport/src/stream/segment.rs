//! KCP's segment header, parsed here because the `kcp` crate panics on short input.

/// One KCP segment, borrowed from a datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Segment<'a> {
    pub(crate) header: Header,
    pub(crate) payload: &'a [u8],
}

/// Bytes in front of every segment's payload.
pub(crate) const HEADER_LEN: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) conv: u32,
    pub(crate) command: Command,
    pub(crate) fragment: u8,
    /// Segments the sender can still take.
    pub(crate) window: u16,
    /// A push's send time in milliseconds, which its acknowledgement echoes.
    pub(crate) timestamp: u32,
    pub(crate) number: u32,
    /// The next segment number that the sender expects.
    pub(crate) una: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Command {
    Push = 81,
    Ack = 82,
    AskWindow = 83,
    TellWindow = 84,
}

/// The bytes are not what their format allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Malformed;

impl Header {
    pub(crate) fn encode(&self, payload_len: usize) -> [u8; HEADER_LEN] {
        let mut bytes = [0; HEADER_LEN];
        bytes[0..4].copy_from_slice(&self.conv.to_le_bytes());
        bytes[4] = self.command as u8;
        bytes[5] = self.fragment;
        bytes[6..8].copy_from_slice(&self.window.to_le_bytes());
        bytes[8..12].copy_from_slice(&self.timestamp.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.number.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.una.to_le_bytes());
        bytes[20..24].copy_from_slice(&(payload_len as u32).to_le_bytes());
        bytes
    }
}

/// The segments of a datagram, ending after the first bad one. A tail shorter than a header is
/// ignored, as Cuvara peers do.
pub(crate) fn segments(mut rest: &[u8]) -> impl Iterator<Item = Result<Segment<'_>, Malformed>> {
    std::iter::from_fn(move || {
        let (header, body) = std::mem::take(&mut rest).split_first_chunk()?;
        Some(parse(header, body).inspect(|segment| rest = &body[segment.payload.len()..]))
    })
}

fn parse<'a>(header: &[u8; HEADER_LEN], body: &'a [u8]) -> Result<Segment<'a>, Malformed> {
    let command = match header[4] {
        81 => Command::Push,
        82 => Command::Ack,
        83 => Command::AskWindow,
        84 => Command::TellWindow,
        _ => return Err(Malformed),
    };
    Ok(Segment {
        header: Header {
            conv: word(header, 0),
            command,
            fragment: header[5],
            window: u16::from_le_bytes([header[6], header[7]]),
            timestamp: word(header, 8),
            number: word(header, 12),
            una: word(header, 16),
        },
        payload: body.get(..word(header, 20) as usize).ok_or(Malformed)?,
    })
}

fn word(header: &[u8; HEADER_LEN], at: usize) -> u32 {
    u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]])
}

/// What a listener needs to route a bare datagram, before anything in it is trusted.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RoutingHeader {
    pub(crate) conv: u32,
    /// It starts with segment 0 of a conversation.
    pub(crate) is_initial: bool,
    /// It is one of kcp-go's forward error correction packets.
    pub(crate) is_fec: bool,
}

impl RoutingHeader {
    pub(crate) fn of(datagram: &[u8]) -> Option<Self> {
        let header = datagram.first_chunk::<HEADER_LEN>()?;
        Some(Self {
            conv: word(header, 0),
            is_initial: header[4] == Command::Push as u8 && word(header, 12) == 0,
            is_fec: matches!(header[4..6], [0xf1..=0xf3, 0]),
        })
    }
}

/// How far `later` is past `earlier`, for numbers that wrap.
pub(crate) fn distance(later: u32, earlier: u32) -> i32 {
    later.wrapping_sub(earlier) as i32
}
