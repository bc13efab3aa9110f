//! A recording that is open for reading.
//!
//! Opening one reads only the heads of its chunks, and keeps where each key is. After that, one chunk
//! at a time is in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::path::Path;

use derive_where::derive_where;
use tickwire_game::internal::fingerprint_at;
use tickwire_game::{Game, Tick, TickRate};
use tickwire_replica::{PlayerId, WorldKey};
use web_time::{SystemTime, UNIX_EPOCH};

use crate::ReplayError;
use crate::format::chunk::{HEAD_LEN, Head, Kind, MAGIC, PREAMBLE_LEN, VERSION};
use crate::format::{Decoder, Header, Item, require};

/// Keys are at least 2 s apart, so this is over three months.
const MAX_KEYS: usize = 1 << 22;

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// A file that a [`Recorder`](crate::Recorder) has written, or any prefix of one.
///
/// One that is still being written opens as far as it has got.
#[derive_where(Debug)]
pub struct Recording {
    #[derive_where(skip)]
    file: Chunks,
    pub(crate) header: Header,
    /// Each key's tick and offset.
    #[derive_where(skip)]
    keys: Vec<(Tick, u64)>,
    last_tick: Tick,
    gaps: usize,
    is_truncated: bool,
}

/// One player, from its join to its leave.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedPlayer {
    /// Its id. A user who leaves and joins again gets another.
    pub id: PlayerId,
    /// The account that it logged in with.
    pub user_id: String,
    /// The character that it chose; empty if the game has no such choice.
    pub character_id: String,
    /// The first frame that has it, and the last.
    pub ticks: RangeInclusive<Tick>,
}

struct Chunks {
    source: BufReader<Box<dyn Source>>,
    /// Where `source` is, unless a read has failed.
    position: Option<u64>,
    /// Nothing from here on is read.
    end: u64,
}

impl Recording {
    /// Opens a file.
    ///
    /// # Errors
    ///
    /// As [`from_reader`](Self::from_reader).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReplayError> {
        // Opening a pipe would wait for its writer.
        if !fs::metadata(&path)?.is_file() {
            return Err(ReplayError::NotARecording);
        }
        Self::from_reader(File::open(path)?)
    }

    /// Opens a recording that is somewhere else, such as in a `Cursor` over the bytes of a blob.
    ///
    /// # Errors
    ///
    /// If it is not a recording, is of a later format, has no frame, or its structure is damaged.
    /// Damage inside a chunk is found when that is read.
    pub fn from_reader(mut source: impl Read + Seek + Send + 'static) -> Result<Self, ReplayError> {
        let mut file = Chunks {
            end: source.seek(SeekFrom::End(0))?,
            source: BufReader::new(Box::new(source)),
            position: None,
        };
        file.check_preamble()?;
        let offset = PREAMBLE_LEN as u64;
        let damaged = |cause| ReplayError::damaged(offset, cause);
        let head = file.head(offset)?.ok_or(ReplayError::Empty)?;
        require(head.kind == Kind::Header, "it has no header").map_err(damaged)?;
        let mut recording = Self {
            header: Header::parse(&file.contents(offset, head)?).map_err(damaged)?,
            file,
            keys: Vec::new(),
            last_tick: Tick(0),
            gaps: 0,
            is_truncated: true,
        };
        recording.index(after(offset, head))?;
        match recording.keys.is_empty() {
            true => Err(ReplayError::Empty),
            false => Ok(recording),
        }
    }

    /// The world that it is of. A join code is not recorded, and reads as an empty one.
    pub fn world(&self) -> &WorldKey {
        &self.header.world
    }

    /// When that world started, by its server's clock.
    pub fn started(&self) -> SystemTime {
        UNIX_EPOCH + self.header.started
    }

    /// The game's [fingerprint](tickwire_game::fingerprint).
    pub fn fingerprint(&self) -> u64 {
        self.header.fingerprint
    }

    /// What its recorder was given as [`notes`](crate::RecorderConfig::notes).
    pub fn notes(&self) -> &str {
        &self.header.notes
    }

    /// Ticks per second.
    pub fn tick_rate(&self) -> TickRate {
        self.header.setup.rate
    }

    /// The ticks of its first frame and of its last.
    pub fn ticks(&self) -> RangeInclusive<Tick> {
        self.keys[0].0..=self.last_tick
    }

    /// Whether it stops without saying so: its server was killed or is still running, the disk was
    /// full, or the file has been cut.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// How many stretches are missing because the disk did not keep up.
    pub fn gaps(&self) -> usize {
        self.gaps
    }

    /// Everyone who is in it, in the order in which they joined. This reads the whole file.
    ///
    /// # Errors
    ///
    /// If it is of another game, or damaged.
    pub fn players<G: Game>(&mut self) -> Result<Vec<RecordedPlayer>, ReplayError> {
        let (mut all, mut present) = (BTreeMap::new(), BTreeMap::new());
        let mut reader = self.read_from::<G>(Tick(0))?;
        while let Some(item) = reader.next(self)? {
            match item {
                Item::Key { .. } => present.clear(),
                Item::Joined(id, user_id, character_id) => {
                    present.insert(id, (user_id, character_id));
                }
                Item::Left(id) => _ = present.remove(&id),
                Item::Frame(frame) => {
                    for (&id, (user_id, character_id)) in &present {
                        let player = all.entry(id).or_insert_with(|| RecordedPlayer {
                            id,
                            user_id: user_id.clone(),
                            character_id: character_id.clone(),
                            ticks: frame.tick..=frame.tick,
                        });
                        player.ticks = *player.ticks.start()..=frame.tick;
                    }
                }
                Item::Input(..) | Item::Entry(_) | Item::View(_) => {}
            }
        }
        Ok(all.into_values().collect())
    }

    /// Checks every chunk against its checksum, which is far quicker than decoding it.
    pub(crate) fn check_all(&mut self) -> Result<(), ReplayError> {
        let mut offset = self.keys[0].1;
        while let Some(head) = self.file.head(offset)? {
            self.file.stored(offset, head)?;
            offset = after(offset, head);
        }
        Ok(())
    }

    /// A reader at the last key up to `tick`, or else at the first.
    pub(crate) fn read_from<G: Game>(&self, tick: Tick) -> Result<Reader<G>, ReplayError> {
        let recorded = self.header.fingerprint;
        // Reading needs the same types, and not the same rules.
        if fingerprint_at::<G>(self.header.game_version) != recorded {
            return Err(ReplayError::OtherGame { recorded });
        }
        let passed = self.keys.partition_point(|(key, _)| *key <= tick);
        let (_, offset) = self.keys[passed.saturating_sub(1)];
        Ok(Reader {
            decoder: Decoder::default(),
            offset,
            next_offset: offset,
        })
    }

    fn index(&mut self, mut offset: u64) -> Result<(), ReplayError> {
        while let Some(head) = self.file.head(offset)? {
            let check = |holds, otherwise| {
                require(holds, otherwise).map_err(|cause| ReplayError::damaged(offset, cause))
            };
            let follows = match head.kind {
                Kind::Header => false,
                Kind::Key if self.keys.is_empty() => true,
                Kind::Resumed => head.ticks.0 > self.last_tick,
                Kind::Key | Kind::More | Kind::End => {
                    !self.keys.is_empty() && head.ticks.0 == self.last_tick
                }
            };
            check(follows, "a chunk is out of order")?;
            if head.kind == Kind::End {
                check(after(offset, head) == self.file.end, "data follows its end")?;
                self.is_truncated = false;
                break;
            }
            if head.kind.is_key() {
                check(
                    self.keys.len() < MAX_KEYS,
                    "it is over the limit of 4,194,304 keys",
                )?;
                self.keys.push((head.ticks.0, offset));
            }
            self.gaps += usize::from(head.kind == Kind::Resumed);
            (self.last_tick, offset) = (head.ticks.1, after(offset, head));
        }
        self.file.end = offset;
        Ok(())
    }
}

impl Chunks {
    fn check_preamble(&mut self) -> Result<(), ReplayError> {
        let mut bytes = vec![0; self.end.min(PREAMBLE_LEN as u64) as usize];
        self.read_at(0, &mut bytes)?;
        let (magic, version) = bytes.split_at(bytes.len().min(MAGIC.len()));
        if !MAGIC.starts_with(magic) {
            return Err(ReplayError::NotARecording);
        }
        let newest = VERSION;
        match version.try_into().map(u32::from_le_bytes) {
            Ok(1..=VERSION) => Ok(()),
            Ok(0) => Err(ReplayError::NotARecording),
            Ok(found) => Err(ReplayError::Version { found, newest }),
            Err(_) => Err(ReplayError::Empty),
        }
    }

    /// `None` unless the whole chunk is there.
    fn head(&mut self, offset: u64) -> Result<Option<Head>, ReplayError> {
        if offset + HEAD_LEN as u64 > self.end {
            return Ok(None);
        }
        let mut bytes = [0; HEAD_LEN];
        self.read_at(offset, &mut bytes)?;
        let head = Head::parse(&bytes).map_err(|cause| ReplayError::damaged(offset, cause))?;
        Ok((after(offset, head) <= self.end).then_some(head))
    }

    fn stored(&mut self, offset: u64, head: Head) -> Result<Vec<u8>, ReplayError> {
        let mut stored = vec![0; head.stored_len];
        self.read_at(offset + HEAD_LEN as u64, &mut stored)?;
        (head.check(&stored)).map_err(|cause| ReplayError::damaged(offset, cause))?;
        Ok(stored)
    }

    fn contents(&mut self, offset: u64, head: Head) -> Result<Vec<u8>, ReplayError> {
        let stored = self.stored(offset, head)?;
        (head.unpack(stored)).map_err(|cause| ReplayError::damaged(offset, cause))
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self.position.take() {
            // That keeps the buffer, which holds many chunks if they are small.
            Some(position) => self
                .source
                .seek_relative(offset.wrapping_sub(position) as i64)?,
            None => _ = self.source.seek(SeekFrom::Start(offset))?,
        }
        self.source.read_exact(bytes)?;
        self.position = Some(offset + bytes.len() as u64);
        Ok(())
    }
}

fn after(offset: u64, head: Head) -> u64 {
    offset + (HEAD_LEN + head.stored_len) as u64
}

/// A place in a recording.
pub(crate) struct Reader<G: Game> {
    decoder: Decoder<G>,
    /// Where the chunk that is being read starts, and where the next does.
    offset: u64,
    next_offset: u64,
}

impl<G: Game> Reader<G> {
    /// The next item, or `None` at the end.
    pub(crate) fn next(
        &mut self,
        recording: &mut Recording,
    ) -> Result<Option<Item<G>>, ReplayError> {
        loop {
            match self.decoder.next() {
                Ok(None) => {}
                Ok(item) => return Ok(item),
                Err(cause) => return Err(ReplayError::damaged(self.offset, cause)),
            }
            let Some(head) = recording.file.head(self.next_offset)? else {
                return Ok(None);
            };
            let bytes = recording.file.contents(self.next_offset, head)?;
            (self.offset, self.next_offset) = (self.next_offset, after(self.next_offset, head));
            if let Some(key) = self.decoder.begin(head, bytes) {
                return Ok(Some(key));
            }
        }
    }
}
