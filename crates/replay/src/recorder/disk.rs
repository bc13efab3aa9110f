//! The recorder's thread: it compresses chunks, and writes them or keeps the last few.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use tickwire_game::Tick;
use tickwire_replica::WorldKey;
use tickwire_replica::internal::contain;

use super::{Counters, count};
use crate::format::chunk::{self, Chunk};

/// What an order counts as in the queue, besides its chunk.
const ORDER_WEIGHT: usize = 128;

type Open = Box<dyn FnMut(&WorldKey) -> io::Result<Box<dyn Write>>>;

/// Each but the last names a world, by the recorder's own count.
pub(super) enum Order {
    Begin(u64, Box<Beginning>),
    Write(u64, Chunk),
    Save(u64),
    /// With whether the recording is complete.
    End(u64, bool),
    Flush(mpsc::Sender<()>),
}

pub(super) struct Beginning {
    pub(super) world: WorldKey,
    pub(super) header: Chunk,
    /// In rolling mode, the ticks to keep.
    pub(super) rolling: Option<u64>,
    /// Tells the world to stop.
    pub(super) has_failed: Arc<AtomicBool>,
}

impl Order {
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Begin(_, beginning) => ORDER_WEIGHT + beginning.header.bytes.len(),
            Self::Write(_, chunk) => ORDER_WEIGHT + chunk.bytes.len(),
            Self::Save(_) | Self::End(..) => ORDER_WEIGHT,
            Self::Flush(_) => 0,
        }
    }
}

pub(super) struct Disk {
    open: Open,
    counters: Arc<Counters>,
    max_kept: usize,
    streams: BTreeMap<u64, Stream>,
}

struct Stream {
    beginning: Beginning,
    last_tick: Tick,
    /// `None` in rolling mode.
    file: Option<Box<dyn Write>>,
    /// Each key's tick, and the bytes from there to the next key.
    kept: VecDeque<(Tick, Vec<u8>)>,
}

impl Disk {
    pub(super) fn new(open: Open, counters: Arc<Counters>, max_kept: usize) -> Self {
        Self {
            open,
            counters,
            max_kept,
            streams: BTreeMap::new(),
        }
    }

    /// Runs until the recorder is gone.
    pub(super) fn serve(mut self, orders: &mpsc::Receiver<Order>) {
        for order in orders {
            let weight = order.weight();
            match order {
                Order::Begin(id, beginning) => self.attempt(id, |disk| disk.begin(id, *beginning)),
                Order::Write(id, chunk) => self.attempt(id, |disk| disk.write(id, &chunk)),
                Order::Save(id) => self.attempt(id, |disk| disk.save(id)),
                Order::End(id, is_complete) => self.attempt(id, |disk| disk.end(id, is_complete)),
                Order::Flush(done) => _ = done.send(()),
            }
            (self.counters.queued_bytes).fetch_sub(weight, Ordering::Relaxed);
        }
    }

    /// A failure ends a file. A rolling world goes on, since its next save may succeed.
    fn attempt(&mut self, id: u64, work: impl FnOnce(&mut Self) -> io::Result<()>) {
        let outcome = contain("recorder", || work(self));
        let Err(error) = outcome.unwrap_or_else(|panic| Err(io::Error::other(panic.message)))
        else {
            return;
        };
        let world = self.streams.get(&id).map(|it| &it.beginning.world);
        tracing::error!(world = world.map(tracing::field::debug), %error, "a recording could not be written");
        count(&self.counters.failures, 1);
        if self
            .streams
            .get(&id)
            .is_some_and(|it| it.beginning.rolling.is_none())
            && let Some(stream) = self.streams.remove(&id)
        {
            stream.beginning.has_failed.store(true, Ordering::Relaxed);
        }
    }

    fn begin(&mut self, id: u64, beginning: Beginning) -> io::Result<()> {
        let stream = self.streams.entry(id).or_insert(Stream {
            beginning,
            last_tick: Tick(0),
            file: None,
            kept: VecDeque::new(),
        });
        if stream.beginning.rolling.is_none() {
            stream.file = Some(create(&mut self.open, &stream.beginning, &self.counters)?);
        }
        Ok(())
    }

    fn write(&mut self, id: u64, chunk: &Chunk) -> io::Result<()> {
        let Some(stream) = self.streams.get_mut(&id) else {
            return Ok(());
        };
        stream.last_tick = chunk.ticks.1;
        match &mut stream.file {
            Some(file) => append(file, &chunk.pack(), &self.counters)?,
            None => stream.keep(chunk, self.max_kept),
        }
        Ok(())
    }

    fn save(&mut self, id: u64) -> io::Result<()> {
        let Some(stream) = self.streams.get(&id) else {
            return Ok(());
        };
        if stream.kept.is_empty() {
            return Err(io::Error::other(
                "`max_rolling_bytes` is too little to keep anything",
            ));
        }
        let mut file = create(&mut self.open, &stream.beginning, &self.counters)?;
        for (_, bytes) in &stream.kept {
            append(&mut file, bytes, &self.counters)?;
        }
        append(
            &mut file,
            &Chunk::end(stream.last_tick).pack(),
            &self.counters,
        )
    }

    fn end(&mut self, id: u64, is_complete: bool) -> io::Result<()> {
        // After a failure it is still there, to be named in the log.
        if let Some(stream) = self.streams.get_mut(&id).filter(|_| is_complete)
            && let Some(file) = &mut stream.file
        {
            append(file, &Chunk::end(stream.last_tick).pack(), &self.counters)?;
        }
        self.streams.remove(&id);
        Ok(())
    }
}

impl Stream {
    fn keep(&mut self, chunk: &Chunk, max_bytes: usize) {
        if chunk.kind.is_key() {
            self.kept
                .back_mut()
                .into_iter()
                .for_each(|(_, bytes)| bytes.shrink_to_fit());
            self.kept.push_back((chunk.ticks.0, Vec::new()));
        }
        if let Some((_, bytes)) = self.kept.back_mut() {
            bytes.extend(chunk.pack());
        }
        let oldest = self.last_tick - self.beginning.rolling.unwrap_or_default();
        let mut len: usize = self.kept.iter().map(|(_, bytes)| bytes.len()).sum();
        while len > max_bytes || self.kept.get(1).is_some_and(|(tick, _)| *tick <= oldest) {
            len -= self.kept.pop_front().map_or(0, |(_, bytes)| bytes.len());
        }
    }
}

fn create(
    open: &mut Open,
    beginning: &Beginning,
    counters: &Counters,
) -> io::Result<Box<dyn Write>> {
    let mut file = open(&beginning.world)?;
    count(&counters.files, 1);
    let start = [chunk::preamble(), beginning.header.pack()].concat();
    append(&mut file, &start, counters).map(|()| file)
}

/// Nothing stays in a buffer, so a process that is killed loses none of it.
fn append(file: &mut dyn Write, bytes: &[u8], counters: &Counters) -> io::Result<()> {
    file.write_all(bytes).and_then(|()| file.flush())?;
    count(&counters.bytes, bytes.len() as u64);
    Ok(())
}
