//! One item of a snapshot, and the integer key that sorts items into wire order.

use tickwire_delta::Delta;
use tickwire_game::Game;

use super::baselines::{Baselines, Basis, Route, Sent};
use super::completeness::Role;
use super::deltas::Deltas;
use super::job::Job;
use super::log::SentLog;
use super::ranking::Queue;
use crate::lane::format::Identity;
use crate::spans::{Span, Spans};
use crate::version::{Status, Version};

/// What an entry is about: an index into the client's removals or tracks, or the global state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Removal(u32),
    Global,
    Track(u32),
    /// Several tracks, from this member of the [`Runs`](super::runs::Runs) on.
    Run(u32),
}

/// Something that the client is not known to have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) source: Source,
    pub(super) queue: Queue,
    pub(super) role: Role,
    /// The last packet that carried it as it is now, or 0.
    pub(super) sent: u64,
    pub(super) status: Status,
    /// Scratch for finding those that are left out.
    pub(super) chosen: bool,
    pub(super) urgency: f32,
    /// Squared. Of two that are equally urgent the nearer goes first, as when a world streams in.
    pub(super) distance: f32,
    /// Breaks ties: the older entity goes first.
    pub(super) serial: u64,
}

/// A candidate with its value encoded, ready to be framed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    /// The order on the wire: the [`Form`], then whatever orders that form.
    pub(super) order: u64,
    pub(super) source: Source,
    /// How many entities it lists.
    pub(super) entities: u16,
    /// Its position among the candidates.
    pub(super) candidate: u32,
    /// Those of the highest rank are cut first.
    pub(super) rank: u32,
    /// The client's scene waits for it.
    pub(super) awaited: bool,
    pub(super) identity: Identity,
    pub(super) status: Status,
    pub(super) base_status: Status,
    /// The number of the baseline's packet; 0 without one.
    pub(super) base: u64,
    /// For a whole state, the first packet that had one, or 0 if this is it.
    pub(super) first: u64,
    pub(super) is_guided: bool,
    /// For a removal, the entity's end, if that is sent.
    pub(super) value: Span,
    /// Where a step started it, if that is sent.
    pub(super) start: Span,
    /// It tells the player of its own spawn, which the player is not known to have.
    pub(super) owed: bool,
}

/// How an entry is framed, in wire order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Removal,
    Global,
    /// A delta from a state in a packet.
    Listed,
    /// A delta from a state that came reliably, or one that goes without guides.
    Unlisted,
    Whole,
    /// Too large for a packet.
    Oversized,
}

const FORM_SHIFT: u32 = 61;

impl Form {
    /// The lowest [`Entry::order`] of this form.
    pub(super) fn start(self) -> u64 {
        (self as u64) << FORM_SHIFT
    }
}

impl Entry {
    #[inline]
    pub(super) fn new(source: Source) -> Self {
        Self {
            order: 0,
            source,
            entities: matches!(source, Source::Track(_)).into(),
            candidate: 0,
            rank: 0,
            awaited: false,
            identity: Identity::NONE,
            status: Status::default(),
            base_status: Status::default(),
            base: 0,
            value: Span::default(),
            start: Span::default(),
            first: 0,
            is_guided: false,
            owed: false,
        }
    }

    /// Encodes the value as a delta if there is a base and that fits a packet, or else whole.
    #[inline]
    pub(super) fn encode<G: Game, T: Delta>(
        &mut self,
        baselines: &mut Baselines,
        value @ (_, version): (u32, &Version<T>),
        (job, log): (&Job<'_, G>, &SentLog),
        (deltas, values): (&mut Deltas<T>, &mut Spans),
    ) {
        let ticks = &job.capture.ticks;
        if let Some(base) = baselines.base(log) {
            let guided = baselines.guided(job);
            let guided = guided.and_then(|basis| deltas.get(value, basis, ticks, values));
            self.is_guided = guided.is_some();
            if !self.is_guided {
                // A base that is very old is kept by itself, and the next must be there too.
                version.keep(job.unanswered, ticks.now().number);
            }
            match guided.or_else(|| deltas.get(value, Basis::unguided(base), ticks, values)) {
                Some(coded) if coded.bits.bits() <= job.max_value_bits() => {
                    (self.value, self.base_status) = (coded.bits, coded.base_status);
                    return self.build_on(base, log);
                }
                Some(_) => {}
                None => *baselines = Baselines::default(),
            }
        }
        baselines.keep(version, ticks);
        let whole = deltas.get(value, Basis::default(), ticks, values);
        (self.value, self.first) = (whole.unwrap_or_default().bits, baselines.first());
    }

    #[inline]
    fn build_on(&mut self, base: Sent, log: &SentLog) {
        match base.route {
            Route::Packet(position) if self.is_guided => {
                self.list(base.number, log.next_number() - base.number, position);
            }
            _ => {
                self.base = base.number;
                self.order = Form::Unlisted.start() | u64::from(self.identity.id.index());
            }
        }
    }

    /// Deltas go newest base first, and then as the base's packet listed them.
    #[inline]
    pub(super) fn list(&mut self, base: u64, age: u64, position: u16) {
        self.base = base;
        self.order = Form::Listed.start() | age.min(u32::MAX.into()) << 16 | u64::from(position);
    }

    /// What [`encode`](Self::encode) coded it from.
    pub(super) fn basis<G: Game>(
        &self,
        baselines: &Baselines,
        job: &Job<'_, G>,
        log: &SentLog,
    ) -> Basis {
        let base = baselines.base(log).filter(|_| self.base != 0);
        let guided = || baselines.guided(job).filter(|_| self.is_guided);
        base.map_or(Basis::default(), |base| {
            guided().unwrap_or(Basis::unguided(base))
        })
    }

    /// For [`Form::Listed`], the entity's position in its baseline's packet.
    pub(super) fn position(&self) -> usize {
        usize::from(self.order as u16)
    }

    pub(super) fn is_oversized(&self) -> bool {
        self.order >= Form::Oversized.start()
    }

    /// About the fewest bits that it can take, and never 0.
    pub(super) fn weight(&self) -> usize {
        let named = self.base == 0 && matches!(self.source, Source::Track(_));
        self.value.bits().max(1).max(self.entities.into())
            + self.start.bits()
            + if named { 12 } else { 0 }
    }
}

/// How many of the first `entries` to keep so that what took `actual` bytes may take `limit`. It
/// is fewer than all of them.
pub(super) fn share_that_fits(
    entries: impl ExactSizeIterator<Item = usize> + Clone,
    actual: usize,
    limit: usize,
) -> usize {
    let total: u64 = entries.clone().map(|weight| weight as u64).sum();
    let mut left = total * limit as u64 / actual as u64;
    let fitting = entries.map_while(|weight| {
        left = left.checked_sub(weight as u64)?;
        Some(())
    });
    fitting.count()
}
