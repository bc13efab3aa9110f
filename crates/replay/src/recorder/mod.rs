//! The handle that a server records through, and the queue to its thread.

mod disk;
mod files;
mod journal;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_replica::WorldKey;

use self::disk::{Disk, Order};
use self::files::Files;
pub use self::files::private_file;
pub use self::journal::{Subject, record};

/// How long a flush waits for a disk that takes nothing.
const PATIENCE: Duration = Duration::from_secs(5);

/// The settings of a [`Recorder`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecorderConfig {
    /// Keep at least this much of each world's play in memory, and write it only on
    /// [`Recorder::save`] or when the game's code panics. The default is `None`, which writes everything.
    pub rolling: Option<Duration>,
    /// The most memory that this takes for one world. Beyond it, less is kept. The default is 256 MiB.
    pub max_rolling_bytes: usize,
    /// The most bytes that wait for the disk. Beyond it, a recording has a gap. The default is 64 MiB.
    pub max_queued_bytes: usize,
    /// Up to 1 MiB that go into each file as they are, such as a build number, or the seed and the
    /// settings that the rules were made with. See [`Recording::notes`](crate::Recording::notes).
    pub notes: String,
}

impl Default for RecorderConfig {
    fn default() -> Self {
        Self {
            rolling: None,
            max_rolling_bytes: 256 << 20,
            max_queued_bytes: 64 << 20,
            notes: String::new(),
        }
    }
}

impl RecorderConfig {
    fn validate(&self) -> Result<(), ConfigError> {
        if let Some(span) = self.rolling {
            ConfigError::require_span(span, "rolling", Duration::from_secs(1))?;
        }
        for (bytes, setting) in [
            (self.max_rolling_bytes, "max_rolling_bytes"),
            (self.max_queued_bytes, "max_queued_bytes"),
        ] {
            ConfigError::require(bytes >= 4096, setting, "at least 4096")?;
        }
        ConfigError::require(self.notes.len() <= 1 << 20, "notes", "at most 1 MiB")
    }
}

/// One reading of a [`Recorder`]. Counts run from its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecorderStats {
    /// Files that were begun.
    pub files: u64,
    /// Bytes that were written.
    pub bytes: u64,
    /// Bytes that wait for the disk.
    pub queued_bytes: usize,
    /// Times that a stretch was left out, because the queue was full.
    pub gaps: u64,
    /// Recordings that ended early or never began, as on a full disk. The log has the cause.
    pub failures: u64,
}

/// Records each world of the servers that it is given to, in a file of its own. See
/// `ServerBuilder::record`.
///
/// It compresses and writes on a thread of its own, so a slow or full disk never holds up a tick.
/// Its clones are the same recorder, and dropping the last one [flushes](Self::flush) it.
#[derive(Clone, Debug)]
pub struct Recorder(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    config: RecorderConfig,
    orders: mpsc::Sender<Order>,
    counters: Arc<Counters>,
    /// How many worlds it has been given, and how many times `save` has been called.
    worlds: AtomicU64,
    saves: AtomicU64,
}

#[derive(Debug, Default)]
struct Counters {
    files: AtomicU64,
    bytes: AtomicU64,
    queued_bytes: AtomicUsize,
    gaps: AtomicU64,
    failures: AtomicU64,
}

impl Recorder {
    /// Records everything to `path`, which on Unix only its owner can read.
    ///
    /// No file is overwritten. If `match.twr` has anything in it, the next is `match.2.twr`, and so on
    /// for each further world.
    ///
    /// # Errors
    ///
    /// If no file can be made there.
    pub fn to_file(path: impl Into<PathBuf>) -> io::Result<Self> {
        Self::to_file_with(path, RecorderConfig::default())
    }

    /// As [`to_file`](Self::to_file), with other settings.
    ///
    /// # Errors
    ///
    /// Also if a setting is out of range.
    pub fn to_file_with(path: impl Into<PathBuf>, config: RecorderConfig) -> io::Result<Self> {
        let mut files = Files::new(path.into())?;
        Self::new(config, move |world| files.create(world))
    }

    /// Records to whatever `open` gives. It is called on the recorder's thread: once for each world,
    /// or in rolling mode for each save.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or no thread can be started.
    pub fn new<W: Write + 'static>(
        config: RecorderConfig,
        mut open: impl FnMut(&WorldKey) -> io::Result<W> + Send + 'static,
    ) -> io::Result<Self> {
        (config.validate()).map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let ((orders, queue), counters) = (mpsc::channel(), Arc::<Counters>::default());
        let (shared, max_kept) = (Arc::clone(&counters), config.max_rolling_bytes);
        let thread = thread::Builder::new().name("tickwire-record".to_owned());
        thread.spawn(move || {
            let open = Box::new(move |world: &_| Ok(Box::new(open(world)?) as Box<dyn Write>));
            Disk::new(open, shared, max_kept).serve(&queue);
        })?;
        Ok(Self(Arc::new(Inner {
            config,
            orders,
            counters,
            worlds: AtomicU64::new(0),
            saves: AtomicU64::new(0),
        })))
    }

    /// In [rolling](RecorderConfig::rolling) mode, has every running world write what it has kept, up
    /// to its next tick. It does not wait, so the rules may call it.
    pub fn save(&self) {
        self.0.saves.fetch_add(1, Ordering::Relaxed);
    }

    /// Waits until all that worlds have handed in is written, and says whether it is. It gives up
    /// after 5 s in which nothing was. A running world hands in its part twice a second.
    pub fn flush(&self) -> bool {
        self.0.flush()
    }

    /// Its counters.
    pub fn stats(&self) -> RecorderStats {
        let counters = &self.0.counters;
        RecorderStats {
            files: counters.files.load(Ordering::Relaxed),
            bytes: counters.bytes.load(Ordering::Relaxed),
            queued_bytes: counters.queued_bytes.load(Ordering::Relaxed),
            gaps: counters.gaps.load(Ordering::Relaxed),
            failures: counters.failures.load(Ordering::Relaxed),
        }
    }
}

/// Whether two are clones of one recorder.
impl PartialEq for Recorder {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Inner {
    fn queued(&self) -> usize {
        self.counters.queued_bytes.load(Ordering::Relaxed)
    }

    /// Queues an order if there is room, and says whether there was. An empty queue takes any.
    fn offer(&self, order: Order) -> bool {
        let fits =
            self.queued() == 0 || self.queued() + order.weight() <= self.config.max_queued_bytes;
        fits && self.send(order)
    }

    fn send(&self, order: Order) -> bool {
        (self.counters.queued_bytes).fetch_add(order.weight(), Ordering::Relaxed);
        self.orders.send(order).is_ok()
    }

    fn flush(&self) -> bool {
        let (done, answer) = mpsc::channel();
        self.send(Order::Flush(done));
        loop {
            let written = self.counters.bytes.load(Ordering::Relaxed);
            match answer.recv_timeout(PATIENCE) {
                Ok(()) => return true,
                Err(mpsc::RecvTimeoutError::Timeout)
                    if self.counters.bytes.load(Ordering::Relaxed) > written => {}
                Err(_) => return false,
            }
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.queued() > 0 && !self.flush() {
            tracing::error!("the disk takes nothing, so the end of a recording is lost");
        }
    }
}

fn count(counter: &AtomicU64, by: u64) {
    counter.fetch_add(by, Ordering::Relaxed);
}
