//! Settings.

use std::time::Duration;

use tickwire_config::ConfigError;
use tickwire_seal::DatagramKey;

use crate::Rate;

/// The timers and buffers of one [`Link`](crate::Link).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkConfig {
    /// The link ends after this long without a valid datagram. A quiet link probes its peer after a
    /// fifth of it, or 1 s if that is less. Default: 5 s.
    pub silence_timeout: Duration,
    /// The link ends if frames wait this long with nothing acknowledged, though the peer is heard.
    /// Default: 20 s.
    pub stall_timeout: Duration,
    /// How long a closing link keeps resending. Default: 3 s.
    pub close_timeout: Duration,
    /// The most bytes of frames that may await acknowledgement. An empty backlog takes a frame of
    /// any valid size. Default: 4 MiB.
    pub send_buffer: usize,
    /// Unread bytes of frames at which the receive window closes, unless the first frame needs
    /// more. Default: 256 KiB.
    pub receive_buffer: usize,
    /// The most bytes of unreliable messages in each queue. Those to be sent are also held to a
    /// second of the link's rate. Default: 64 KiB.
    pub unreliable_buffer: usize,
    /// The number of the first lane packet, the same on both ends, for testing their wrap.
    #[cfg(feature = "test-knobs")]
    pub packets_before: u64,
}

/// The settings of a [`Dialer`](crate::Dialer).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DialerConfig {
    /// The link's timers and buffers.
    pub link: LinkConfig,
    /// The pre-shared key for every datagram, which must be the listener's. Default: none.
    pub datagram_key: Option<DatagramKey>,
    /// The largest blob to accept, and the most bytes of blobs to hold at once. Default: 64 MiB.
    pub max_blob_len: usize,
    /// Large frames and blobs slow down to keep all datagrams within this, which should be below the
    /// [listener's](ListenerConfig::datagram_rate). Default: 400 a second, burst 400.
    pub datagram_rate: Rate,
}

/// The settings of a [`Listener`](crate::Listener). What goes over a limit is dropped and counted.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ListenerConfig {
    /// Each link's timers and buffers.
    pub link: LinkConfig,
    /// The pre-shared key for every datagram. Default: none.
    pub datagram_key: Option<DatagramKey>,
    /// The most links, pending ones included. Default: 4096.
    pub max_links: usize,
    /// The most links opened from one IPv4 address or IPv6 /64. Loopback is exempt. Default: no
    /// limit, since a school or a mobile network puts many players behind one address.
    pub max_links_per_ip: usize,
    /// The most pending links from one address, counted likewise. A peer over it gets in with a
    /// resend, once another has been authenticated. Default: 16.
    pub max_pending_per_ip: usize,
    /// The most links not yet [authenticated](crate::Link::mark_authenticated). Default: 1024.
    pub max_pending: usize,
    /// How long a link may stay pending. Default: 10 s.
    pub pending_timeout: Duration,
    /// The receive buffer of a pending link, and so its largest frame. Default: 4 KiB.
    pub pending_buffer: usize,
    /// How fast links are opened, over all addresses. Links that never authenticate get at most an
    /// eighth of it from one address, and 2 a second from one port. Default: 200 a second, burst 400.
    pub accept_rate: Rate,
    /// How fast each link takes datagrams. Default: 500 a second, burst 1000.
    pub datagram_rate: Rate,
    /// The largest blob to accept from a peer, and the most bytes of its blobs to hold at once.
    /// Default: 0, which refuses all.
    pub max_blob_len: usize,
}

impl Default for DialerConfig {
    fn default() -> Self {
        Self {
            link: LinkConfig::default(),
            datagram_key: None,
            max_blob_len: 64 << 20,
            datagram_rate: Rate::new(400, Duration::from_secs(1), 400),
        }
    }
}

impl Default for LinkConfig {
    fn default() -> Self {
        Self {
            silence_timeout: Duration::from_secs(5),
            stall_timeout: Duration::from_secs(20),
            close_timeout: Duration::from_secs(3),
            send_buffer: 4 << 20,
            receive_buffer: 256 << 10,
            unreliable_buffer: 64 << 10,
            #[cfg(feature = "test-knobs")]
            packets_before: 0,
        }
    }
}

impl Default for ListenerConfig {
    fn default() -> Self {
        Self {
            link: LinkConfig::default(),
            datagram_key: None,
            max_links: 4096,
            max_links_per_ip: usize::MAX,
            max_pending_per_ip: 16,
            max_pending: 1024,
            pending_timeout: Duration::from_secs(10),
            pending_buffer: 4 << 10,
            accept_rate: Rate::per_second(200),
            datagram_rate: Rate::per_second(500),
            max_blob_len: 0,
        }
    }
}

impl LinkConfig {
    /// Checks every field's range.
    ///
    /// # Errors
    ///
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        timeout("silence_timeout", self.silence_timeout)?;
        timeout("stall_timeout", self.stall_timeout)?;
        timeout("close_timeout", self.close_timeout)?;
        buffer("send_buffer", self.send_buffer)?;
        buffer("receive_buffer", self.receive_buffer)?;
        buffer("unreliable_buffer", self.unreliable_buffer)
    }
}

impl DialerConfig {
    /// Checks every field's range.
    ///
    /// # Errors
    ///
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.link.validate().map_err(|error| error.within("link"))?;
        ConfigError::require(self.datagram_rate.is_positive(), "datagram_rate", "above 0")
    }
}

impl ListenerConfig {
    /// Checks every field's range.
    ///
    /// # Errors
    ///
    /// Names the first field that is out of range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.link.validate().map_err(|error| error.within("link"))?;
        timeout("pending_timeout", self.pending_timeout)?;
        buffer("pending_buffer", self.pending_buffer)?;
        [
            ("max_links", self.max_links > 0),
            ("max_links_per_ip", self.max_links_per_ip > 0),
            ("max_pending_per_ip", self.max_pending_per_ip > 0),
            ("max_pending", self.max_pending > 0),
            ("accept_rate", self.accept_rate.is_positive()),
            ("datagram_rate", self.datagram_rate.is_positive()),
        ]
        .into_iter()
        .try_for_each(|(setting, holds)| ConfigError::require(holds, setting, "above 0"))
    }
}

fn timeout(setting: &str, value: Duration) -> Result<(), ConfigError> {
    ConfigError::require_span(value, setting, Duration::from_millis(20))
}

fn buffer(setting: &str, value: usize) -> Result<(), ConfigError> {
    ConfigError::require(value >= 2048, setting, "at least 2048 bytes")
}
