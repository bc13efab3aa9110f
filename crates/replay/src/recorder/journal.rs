//! One world's end of a recorder, on the tick's thread. It encodes, cuts chunks and places keys, and
//! never waits: a chunk that the queue has no room for is dropped, and the next one is a key.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tickwire_game::{Game, StampedInput, Tick, TickRate, fingerprint};
use tickwire_replica::internal::Realm;
use tickwire_replica::internal::journal::{Entry, Frame, Journal, PlayerView, Setup};
use tickwire_replica::{PlayerId, WorldKey};
use web_time::{SystemTime, UNIX_EPOCH};

use super::disk::{Beginning, Order};
use super::{Inner, Recorder, count};
use crate::format::chunk::{Chunk, Kind, MAX_LEN};
use crate::format::{Encoder, Header, MAX_ENTITIES};

/// A chunk ends after this long, which is about what a killed server loses, or at this size.
const CHUNK_SPAN: Duration = Duration::from_millis(500);
const CHUNK_LEN: usize = 1 << 20;
/// Keys are this far apart at least, and at most.
const KEY_SPANS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// In between, a key follows once this many times the last one's size has been written. So keys take
/// a fixed share of a file, and a seek reads a fixed multiple of the world.
const KEY_RATIO: usize = 8;

/// A world that is to be recorded.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Subject {
    pub world: WorldKey,
    pub started: SystemTime,
    pub data_hash: u64,
    pub setup: Setup,
}

/// Starts to record a realm that has only just started.
pub fn record<G: Game>(Recorder(recorder): &Recorder, realm: &mut Realm<G>, subject: Subject) {
    let (rate, has_failed) = (subject.setup.rate, Arc::<AtomicBool>::default());
    let header = Header {
        fingerprint: fingerprint::<G>(),
        game_version: G::VERSION,
        data_hash: subject.data_hash,
        world: subject.world,
        started: (subject.started.duration_since(UNIX_EPOCH)).unwrap_or_default(),
        setup: subject.setup,
        notes: recorder.config.notes.clone(),
    };
    let beginning = Beginning {
        header: header.chunk(),
        world: header.world,
        rolling: (recorder.config.rolling).map(|span| rate.ticks_covering(span)),
        has_failed: Arc::clone(&has_failed),
    };
    let id = recorder.worlds.fetch_add(1, Ordering::Relaxed);
    if !recorder.offer(Order::Begin(id, Box::new(beginning))) {
        tracing::error!("a world is not recorded, as the disk is behind");
        return count(&recorder.counters.failures, 1);
    }
    realm.record(Box::new(Writer::<G> {
        saves: recorder.saves.load(Ordering::Relaxed),
        recorder: Arc::clone(recorder),
        id,
        rate,
        has_failed,
        encoder: Encoder::default(),
        stage: Stage::Unstarted,
        last_key: (Tick(0), 0),
        since_key: 0,
        chunk_due: Duration::ZERO,
        wants_save: false,
        has_panicked: false,
        next_panic_save: Duration::ZERO,
        is_complete: false,
    }));
}

struct Writer<G: Game> {
    recorder: Arc<Inner>,
    id: u64,
    rate: TickRate,
    has_failed: Arc<AtomicBool>,
    encoder: Encoder<G>,
    stage: Stage,
    /// Its tick and its size, and the size of the chunks since it began.
    last_key: (Tick, usize),
    since_key: usize,
    chunk_due: Duration,
    /// The recorder's calls of `save` that have been seen.
    saves: u64,
    wants_save: bool,
    has_panicked: bool,
    next_panic_save: Duration,
    is_complete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unstarted,
    /// A chunk of this kind is being written, from this tick.
    Writing(Kind, Tick),
    /// Nothing is written until a frame finds room in the queue.
    Gap,
    Ended,
}

impl<G: Game> Writer<G> {
    fn encoder(&mut self) -> Option<&mut Encoder<G>> {
        matches!(self.stage, Stage::Writing(..)).then_some(&mut self.encoder)
    }

    fn write_key(&mut self, kind: Kind, frame: Frame<'_, G>) {
        self.encoder.write_key(frame);
        self.stage = Stage::Writing(kind, self.encoder.tick);
        (self.last_key, self.since_key) = ((self.encoder.tick, self.encoder.len()), 0);
        if self.encoder.len() > MAX_LEN / 2 {
            self.give_up("its whole state is over 32 MiB");
        }
    }

    fn is_key_due(&self) -> bool {
        let (tick, len) = self.last_key;
        let [least, most] = KEY_SPANS.map(|span| tick + self.rate.ticks_covering(span));
        let written = self.since_key + self.encoder.len();
        self.encoder.tick >= most || (self.encoder.tick >= least && written >= KEY_RATIO * len)
    }

    fn end_chunk(&mut self) {
        let Stage::Writing(kind, first) = self.stage else {
            return;
        };
        if self.encoder.len() == 0 {
            return;
        }
        let (ticks, bytes) = ((first, self.encoder.tick), self.encoder.take());
        self.stage = Stage::Writing(Kind::More, ticks.1);
        self.since_key += bytes.len();
        let fits = bytes.len() <= MAX_LEN;
        let order = Order::Write(self.id, Chunk { kind, ticks, bytes });
        if !(fits && self.recorder.offer(order)) {
            tracing::warn!(
                from_tick = first.0,
                "a recording has a gap, as the queue is full"
            );
            count(&self.recorder.counters.gaps, 1);
            (self.stage, self.encoder) = (Stage::Gap, Encoder::default());
        }
    }

    fn give_up(&mut self, cause: &str) {
        tracing::error!("a world is no longer recorded: {cause}");
        count(&self.recorder.counters.failures, 1);
        self.stage = Stage::Ended;
    }

    /// A save that the queue has no room for stays wanted.
    fn save_if_wanted(&mut self) {
        let saves = self.recorder.saves.load(Ordering::Relaxed);
        self.wants_save |= mem::replace(&mut self.saves, saves) != saves;
        if self.wants_save && self.recorder.config.rolling.is_some() {
            self.end_chunk();
            self.wants_save = !self.recorder.offer(Order::Save(self.id));
        }
    }
}

impl<G: Game> Journal<G> for Writer<G> {
    fn write(&mut self, entry: &Entry<G>) {
        // A call, what it observed and the frame that it led to stay in one chunk.
        if matches!(entry, Entry::Call(_)) && self.encoder.len() >= CHUNK_LEN {
            self.end_chunk();
        }
        if let Some(encoder) = self.encoder() {
            encoder.write_entry(entry);
        }
    }

    fn write_input(&mut self, player: PlayerId, input: &StampedInput<G::Input>) {
        if let Some(encoder) = self.encoder() {
            encoder.write_input(player, input);
        }
    }

    fn write_frame(&mut self, frame: Frame<'_, G>) {
        let has_room = || self.recorder.queued() <= self.recorder.config.max_queued_bytes / 2;
        match self.stage {
            Stage::Ended => {}
            _ if frame.world.entity_count() > MAX_ENTITIES / 2 => {
                self.end_chunk();
                self.give_up("it has over 524,288 entities");
            }
            Stage::Unstarted => self.write_key(Kind::Key, frame),
            Stage::Gap if has_room() => self.write_key(Kind::Resumed, frame),
            Stage::Gap => {}
            Stage::Writing(..) => {
                self.encoder.write_frame(frame);
                if self.is_key_due() {
                    self.end_chunk();
                    if self.stage != Stage::Gap {
                        self.write_key(Kind::Key, frame);
                    }
                }
            }
        }
        self.save_if_wanted();
    }

    fn write_view(&mut self, view: PlayerView<'_, G>) {
        if let Some(encoder) = self.encoder() {
            encoder.write_view(view);
        }
    }

    fn handle_panic(&mut self, is_fatal: bool) {
        self.has_panicked = !is_fatal;
        if is_fatal {
            // The process may be about to end.
            self.end_chunk();
            self.wants_save = true;
            self.save_if_wanted();
        }
    }

    fn poll(&mut self, now: Duration) -> bool {
        if now >= self.chunk_due {
            self.chunk_due = now + CHUNK_SPAN;
            self.end_chunk();
        }
        // A player who can cause a panic at will must not fill the disk with copies.
        if self.has_panicked && now >= self.next_panic_save {
            self.next_panic_save = now + self.recorder.config.rolling.unwrap_or_default();
            (self.has_panicked, self.wants_save) = (false, true);
        }
        self.save_if_wanted();
        self.stage != Stage::Ended && !self.has_failed.load(Ordering::Relaxed)
    }

    fn finish(mut self: Box<Self>) {
        self.end_chunk();
        self.is_complete = matches!(self.stage, Stage::Writing(..));
    }
}

impl<G: Game> Drop for Writer<G> {
    fn drop(&mut self) {
        self.end_chunk();
        self.wants_save |= self.has_panicked;
        self.save_if_wanted();
        self.recorder.send(Order::End(self.id, self.is_complete));
    }
}
