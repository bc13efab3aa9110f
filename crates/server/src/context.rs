use rayon::{ThreadPool, ThreadPoolBuilder};
use tickwire_transport::{LinkId, Listener, SendError};
use tickwire_wire::{Encoding, Payload};
use web_time::{Instant, SystemTime};

use crate::gathering::Gathering;
use crate::{ServerConfig, ServerStats};

/// What the core lends to each of its parts: the links, the settings, the counters and the time.
pub(crate) struct Context {
    pub(crate) listener: Listener,
    pub(crate) config: ServerConfig,
    /// The threads that encode snapshots, unless the core does that itself.
    pub(crate) encoders: Option<ThreadPool>,
    pub(crate) stats: ServerStats,
    pub(crate) gathering: Gathering,
    pub(crate) now: Instant,
    /// The date at the start of the turn, by which tokens are checked.
    pub(crate) wall: SystemTime,
}

/// Where there are no threads to be had, as in a browser, the core encodes the same bytes itself.
pub(crate) fn start_encoders(threads: usize) -> Option<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    let builder = builder.thread_name(|_| "tickwire-encode".to_owned());
    let pool = (threads > 1).then(|| builder.build())?;
    (pool.inspect_err(|error| tracing::warn!(%error, "snapshots are encoded on one thread"))).ok()
}

impl Context {
    /// Moves the time on to `now`, and never back.
    pub(crate) fn advance(&mut self, now: Instant) -> Instant {
        self.now = self.now.max(now);
        self.now
    }

    /// Sends a frame on a link that is joining, where a failure changes nothing.
    pub(crate) fn send_notice(&mut self, link: LinkId, encoding: Encoding, message: &impl Payload) {
        if let Some(link) = self.listener.link_mut(link) {
            let sent = link.send_message(encoding, message);
            self.stats.notices_dropped += u64::from(sent == Err(SendError::Full));
        }
    }
}
