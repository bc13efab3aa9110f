//! Writes a snapshot's entries as packets, each of which decodes without the others.
//!
//! A delta names its entity by its position in the packet that holds its baseline, and consecutive
//! positions are run-length coded. So a crowd that moves steadily spends no bits on ids.

use std::ops::Range;

use smallvec::SmallVec;
use tickwire_delta::BitWriter;
use tickwire_game::Tick;

use super::completeness::Outlook;
use super::entry::{Entry, Form, Source, share_that_fits};
use super::lives::write_trailer;
use super::log::{SentLog, SentPacket};
use super::outbox::Outbox;
use crate::lane::format::{MAX_ENTRIES, reliable, write_count, write_index};
use crate::lane::header::{Header, REACH};
use crate::lane::trailer::Needs;
use crate::spans::Spans;
use crate::version::Status;

/// Frames a snapshot's entries as packets.
#[derive(Debug, Default)]
pub(super) struct Packer {
    pub(super) packets: Outbox,
    /// Each packet's header and entries.
    pub(super) contents: SmallVec<[(Header, Range<usize>); 1]>,
}

/// What packing needs to know besides the entries.
#[derive(Clone, Copy, Debug)]
pub(super) struct Context<'a> {
    pub(super) tick: Tick,
    pub(super) max_packet: usize,
    pub(super) log: &'a SentLog,
    pub(super) values: &'a Spans,
    pub(super) outlook: Outlook,
    /// How many of the player's own spawns it is not known to have.
    pub(super) owed: usize,
    /// The trailer of its predicted set, which goes into the first packet.
    pub(super) set: Option<&'a BitWriter>,
}

impl Packer {
    /// Replaces the packets with at least one that holds `entries`, which are in wire order.
    /// Returns the bytes that they take, oversized states included.
    pub(super) fn pack(
        &mut self,
        entries: &[Entry],
        mut context: Context<'_>,
        out: &mut BitWriter,
    ) -> usize {
        self.packets.clear();
        self.contents.clear();
        let (entries, oversized) = split_before(entries, Form::Oversized);
        if let Some(last) = oversized.iter().rposition(|entry| entry.awaited) {
            context.outlook.reliable = context.outlook.pushed + last as u64 + 1;
        }
        let mut start = 0;
        while start < entries.len() || self.contents.is_empty() {
            let number = context.log.next_number() + self.contents.len() as u64;
            let (header, count) = fill(number, &entries[start..], context, out);
            self.packets.push(out.as_bytes());
            self.contents.push((header, start..start + count));
            let is_needed = entries[start..start + count].iter().any(|it| it.awaited);
            context.outlook.needs = context.outlook.needs.and_then(|it| it.of_next(is_needed));
            context.set = None;
            start += count;
        }
        let oversized_bytes = oversized.iter().map(|entry| entry.weight() / 8);
        self.packets.waiting_bytes() + oversized_bytes.sum::<usize>()
    }
}

/// Writes a packet with as many of `entries` as fit. The framing is known only once written, so
/// the first try goes by the values alone.
fn fill(
    number: u64,
    entries: &[Entry],
    context: Context<'_>,
    out: &mut BitWriter,
) -> (Header, usize) {
    let anchor = context.log.anchor(number);
    let anchor = anchor.filter(|anchor| anchor.header.tick <= context.tick);
    let mut header = Header::new(number, context.tick, anchor.map(|anchor| &anchor.header));
    let reliable = context.outlook.reliable - header.reliable;
    header.reliable += reliable;

    let (mut bits, mut items) = (0, 0);
    let fitting = entries.iter().take_while(|entry| {
        bits += entry.weight();
        items += usize::from(entry.entities.max(1));
        bits <= context.max_packet * 8 && items <= MAX_ENTRIES
    });
    let mut count = fitting.count();
    loop {
        out.clear();
        let (entries, later) = entries.split_at(count);
        header.write(anchor.map(|anchor| &anchor.header), out);
        write_body(number, anchor, entries, context.values, out);
        let is_last = !later.iter().any(|entry| entry.awaited);
        Needs::write(context.outlook.needs.filter(|_| is_last), reliable, out);
        let lives = (
            split_before(entries, Form::Global).0,
            split_before(entries, Form::Whole).1,
        );
        write_trailer(number, lives, context.owed, context.values, out);
        context.set.into_iter().for_each(|set| out.append(set));
        // A set fits a packet by itself, as an entry does.
        let (bytes, least) = (out.byte_len(), usize::from(context.set.is_none()));
        if bytes <= context.max_packet || count <= least {
            return (header, count);
        }
        let weights = entries.iter().map(Entry::weight);
        count = share_that_fits(weights, bytes, context.max_packet).max(least);
    }
}

/// The reliable message for an entry that is too large for a packet.
pub(super) fn write_oversized<'a>(
    entry: &Entry,
    header: &Header,
    values: &Spans,
    out: &'a mut BitWriter,
) -> &'a [u8] {
    let global = entry.source == Source::Global;
    out.clear();
    let kind = if global {
        reliable::GLOBAL
    } else {
        reliable::ENTITY
    };
    out.write_bits(kind, reliable::KIND_BITS);
    out.write_varint(header.number);
    out.write_varint(header.tick.0);
    if !global {
        entry.identity.write(out);
    }
    // Whatever came before it is no guide.
    write_whole(&Entry { first: 0, ..*entry }, header.number, values, out);
    out.as_bytes()
}

fn write_body(
    number: u64,
    anchor: Option<&SentPacket>,
    entries: &[Entry],
    values: &Spans,
    out: &mut BitWriter,
) {
    if let Some(anchor) = anchor {
        let unchanged = |entry: &Entry| {
            entry.entities > 0
                && entry.order < Form::Unlisted.start()
                && (entry.base, entry.status) == (anchor.header.number, entry.base_status)
        };
        let plain =
            listed_in(entries) == usize::from(anchor.entities) && entries.iter().all(unchanged);
        out.write_bool(plain);
        if plain {
            return entries
                .iter()
                .for_each(|entry| values.copy(entry.value, out));
        }
    }

    let (removals, rest) = split_before(entries, Form::Global);
    let (global, rest) = split_before(rest, Form::Listed);
    let (deltas, wholes) = split_before(rest, Form::Whole);
    let listed =
        |entry: &Entry| entry.order < Form::Unlisted.start() && number - entry.base <= REACH;
    let (listed, named) = deltas.split_at(anchor.map_or(0, |_| deltas.partition_point(listed)));

    write_removals(removals, out);
    out.write_bool(!global.is_empty());
    for entry in global {
        if entry.base == 0 {
            out.write_varint(0);
            write_whole(entry, number, values, out);
        } else {
            out.write_varint(number - entry.base);
            write_delta(entry, values, out);
        }
    }
    if let Some(anchor) = anchor {
        write_sections(anchor.header.number, listed, values, out);
    }
    write_named(number, named, values, out);
    write_count(wholes.len(), out);
    for entry in wholes {
        entry.identity.write(out);
        write_whole(entry, number, values, out);
    }
}

fn write_removals(removals: &[Entry], out: &mut BitWriter) {
    write_count(removals.len(), out);
    let mut previous = None;
    for index in removals.iter().map(|entry| entry.identity.id.index()) {
        match previous.replace(index) {
            None => write_index(index, out),
            Some(previous) => out.write_gamma((index - previous - 1).into(), 2),
        }
    }
}

/// Deltas that name their entities by position in the packets that hold their baselines.
fn write_sections(anchor: u64, listed: &[Entry], values: &Spans, out: &mut BitWriter) {
    let mut newest_possible = anchor;
    for section in listed.chunk_by(|a, b| a.base == b.base) {
        out.write_bool(true);
        out.write_gamma(newest_possible - section[0].base, 0);
        newest_possible = section[0].base - 1;

        let mut next_position = 0;
        let continues = |a: &Entry, b: &Entry| {
            b.position() == a.position() + usize::from(a.entities) && b.status == b.base_status
        };
        for (nth, run) in section.chunk_by(continues).enumerate() {
            if nth > 0 {
                out.write_bool(true);
            }
            let first = &run[0];
            write_count(first.position() - next_position, out);
            let len = listed_in(run);
            write_count(len - 1, out);
            next_position = first.position() + len;
            out.write_bool(first.status != first.base_status);
            if first.status != first.base_status {
                first.status.write(first.base_status, out);
            }
            run.iter().for_each(|entry| values.copy(entry.value, out));
        }
        out.write_bool(false);
    }
    out.write_bool(false);
}

/// Deltas whose bases are in no packet that is still within reach, or that have no guides.
fn write_named(number: u64, named: &[Entry], values: &Spans, out: &mut BitWriter) {
    write_count(named.len(), out);
    let mut previous_base = None;
    for entry in named {
        write_index(entry.identity.id.index(), out);
        let same_base = previous_base.replace(entry.base) == Some(entry.base);
        out.write_varint(if same_base { 0 } else { number - entry.base });
        write_delta(entry, values, out);
    }
}

fn write_delta(entry: &Entry, values: &Spans, out: &mut BitWriter) {
    out.write_bool(entry.is_guided);
    entry.status.write(entry.base_status, out);
    values.copy(entry.value, out);
}

fn write_whole(entry: &Entry, number: u64, values: &Spans, out: &mut BitWriter) {
    entry.status.write(Status::default(), out);
    out.write_gamma(
        if entry.first == 0 {
            0
        } else {
            number - entry.first
        },
        0,
    );
    values.copy(entry.value, out);
}

fn listed_in(entries: &[Entry]) -> usize {
    entries.iter().map(|it| usize::from(it.entities)).sum()
}

fn split_before(entries: &[Entry], form: Form) -> (&[Entry], &[Entry]) {
    entries.split_at(entries.partition_point(|entry| entry.order < form.start()))
}
