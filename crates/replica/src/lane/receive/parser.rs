//! Reads the body of a state packet, in the order in which the packer writes it.

use derive_where::derive_where;
use tickwire_delta::{BitReader, DecodeError, View};
use tickwire_game::internal::prefetch;
use tickwire_game::{Game, Update};

use super::history::{Rebuilders, State};
use super::lives::Trailer;
use super::mirror::Mirror;
use super::window::Window;
use crate::lane::PacketError;
use crate::lane::format::{Identity, MAX_ENTRIES, narrow, read_count, read_index};
use crate::lane::guides::MAX_STRIDE;
use crate::lane::header::Header;

const NO_SUCH_PACKET: PacketError = PacketError::Malformed("a baseline precedes the first packet");

type Buffer<G> = Box<State<<G as Game>::Entity>>;

/// The contents of one message, held apart until all of it has proved valid.
#[derive_where(Default)]
pub(super) struct Parser<G: Game> {
    removals: Vec<u32>,
    global: Box<State<G::Global>>,
    has_global: bool,
    states: Vec<Buffer<G>>,
    /// How many of them are deltas. The rest are whole.
    deltas: usize,
    trailer: Trailer<G>,
    /// For public states, and for those that keep owner-only fields.
    spare: [Vec<Buffer<G>>; 2],
    room: Rebuilders<G::Entity>,
    global_room: Rebuilders<G::Global>,
}

/// What a packet's framing says of a delta.
#[derive(Clone, Copy)]
struct Delta {
    index: u32,
    base: u64,
    has_status: bool,
    is_guided: bool,
}

impl Delta {
    fn listed(index: u32, base: u64, has_status: bool) -> Self {
        Self {
            index,
            base,
            has_status,
            is_guided: true,
        }
    }
}

impl<G: Game> Parser<G> {
    pub(super) fn clear(&mut self) {
        self.removals.clear();
        self.has_global = false;
        self.trailer.clear();
        for state in self.states.drain(..) {
            self.spare[usize::from(state.identity.view != View::Public)].push(state);
        }
    }

    /// Reads what follows a state packet's header.
    pub(super) fn read_body(
        &mut self,
        header: &Header,
        window: &Window,
        mirror: &Mirror<G>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        if let Some(anchor) = header.anchor()
            && let Ok(listed) = window.listed(anchor)
        {
            prefetch::whole(listed);
            prefetch::whole(&*self.spare[0]);
            let stride = ((header.number - anchor) as usize).min(MAX_STRIDE);
            mirror.prefetch(listed, anchor, stride);
            let room = self.spare[0].iter().rev().take(listed.len());
            room.for_each(|state| prefetch::whole(&**state));
        }
        if let Some(anchor) = header.anchor()
            && input.read_bool()?
        {
            for index in window.listed(anchor)? {
                self.read_delta(header, mirror, Delta::listed(*index, anchor, false), input)?;
            }
            self.deltas = self.states.len();
            return Ok(());
        }

        self.read_removals(input)?;
        if input.read_bool()? {
            match input.read_varint()? {
                0 => self.read_whole_global(header, input)?,
                distance => {
                    let base = header.number.checked_sub(distance).ok_or(NO_SUCH_PACKET)?;
                    let guided = input.read_bool()?.then_some(header.tick);
                    let basis = (&mirror.global.basis(base, guided)?, true);
                    (self.global).read_delta(header, basis, &mut self.global_room, input)?;
                    self.has_global = true;
                }
            }
        }
        if let Some(anchor) = header.anchor() {
            let mut after = anchor + 1;
            while input.read_bool()? {
                let skipped = input.read_gamma(0)?.saturating_add(1);
                after = after.checked_sub(skipped).ok_or(NO_SUCH_PACKET)?;
                self.read_section(header, after, window.listed(after)?, mirror, input)?;
            }
        }
        self.read_named(header, mirror, input)?;
        self.deltas = self.states.len();
        (0..read_count(input)?).try_for_each(|_| self.read_whole(header, input))
    }

    pub(super) fn read_whole(
        &mut self,
        header: &Header,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let identity = Identity::read(input)?;
        let nth = self.next_state(identity.view)?;
        self.states[nth].read_whole(header, identity, &mut self.room, input)
    }

    pub(super) fn read_whole_global(
        &mut self,
        header: &Header,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        self.has_global = true;
        self.global
            .read_whole(header, Identity::NONE, &mut self.global_room, input)
    }

    /// The indexes of the message's entities, in order.
    pub(super) fn listed(&self) -> impl ExactSizeIterator<Item = u32> {
        self.states.iter().map(|state| state.identity.id.index())
    }

    /// Checks what only the whole message shows.
    pub(super) fn finish(
        &self,
        mirror: &Mirror<G>,
        input: &BitReader<'_>,
    ) -> Result<(), PacketError> {
        input.finish()?;
        mirror.check_room(self.listed().chain(self.removals.iter().copied()))
    }

    pub(super) fn apply(
        &mut self,
        header: &Header,
        is_timely: bool,
        mirror: &mut Mirror<G>,
        update: &mut Update<G>,
    ) {
        self.trailer.apply(header, mirror, update);
        for index in &self.removals {
            mirror.remove(*index, header, update);
        }
        if self.has_global {
            mirror.apply_global(&mut self.global, is_timely, update);
        }
        for state in &mut self.states {
            let view = state.identity.view;
            mirror.apply(state, is_timely, update);
            // The history swapped it for another buffer, which goes to the pool that the first came from.
            state.identity.view = view;
        }
    }

    /// Reads the trailer that goes with the body's removals and whole states.
    pub(super) fn read_lives(
        &mut self,
        header: &Header,
        mirror: &Mirror<G>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let wholes = self.states[self.deltas..].iter().map(|state| &**state);
        (self.trailer).read(
            header,
            (&self.removals, wholes),
            (mirror, &mut self.room),
            input,
        )
    }

    fn read_removals(&mut self, input: &mut BitReader<'_>) -> Result<(), DecodeError> {
        for _ in 0..read_count(input)? {
            let index = match self.removals.last() {
                None => read_index(input)?,
                Some(last) => narrow(input.read_gamma(2)?.saturating_add(u64::from(*last) + 1))?,
            };
            self.removals.push(index);
        }
        Ok(())
    }

    fn read_section(
        &mut self,
        header: &Header,
        base: u64,
        mut unvisited: &[u32],
        mirror: &Mirror<G>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        loop {
            let (skip, length) = (read_count(input)?, read_count(input)? + 1);
            let (passed, rest) = unvisited
                .split_at_checked(skip + length)
                .ok_or(PacketError::Malformed("a run is longer than its list"))?;
            unvisited = rest;
            let mut has_status = input.read_bool()?;
            for index in &passed[skip..] {
                self.read_delta(
                    header,
                    mirror,
                    Delta::listed(*index, base, has_status),
                    input,
                )?;
                has_status = false;
            }
            if !input.read_bool()? {
                return Ok(());
            }
        }
    }

    fn read_named(
        &mut self,
        header: &Header,
        mirror: &Mirror<G>,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let mut base = None;
        for _ in 0..read_count(input)? {
            let index = read_index(input)?;
            if let distance @ 1.. = input.read_varint()? {
                base = header.number.checked_sub(distance);
            }
            let delta = Delta {
                is_guided: input.read_bool()?,
                ..Delta::listed(index, base.ok_or(NO_SUCH_PACKET)?, true)
            };
            self.read_delta(header, mirror, delta, input)?;
        }
        Ok(())
    }

    #[inline]
    fn read_delta(
        &mut self,
        header: &Header,
        mirror: &Mirror<G>,
        delta: Delta,
        input: &mut BitReader<'_>,
    ) -> Result<(), PacketError> {
        let guided = delta.is_guided.then_some(header.tick);
        let basis = mirror.history(delta.index)?.basis(delta.base, guided)?;
        let nth = self.next_state(basis[0].identity.view)?;
        self.states[nth].read_delta(header, (&basis, delta.has_status), &mut self.room, input)
    }

    /// Adds room for a state, and returns where it is.
    #[inline]
    fn next_state(&mut self, view: View) -> Result<usize, PacketError> {
        let nth = self.states.len();
        if nth == MAX_ENTRIES {
            return Err(PacketError::Malformed("too many entities in one packet"));
        }
        let room = self.spare[usize::from(view != View::Public)].pop();
        self.states.push(room.unwrap_or_default());
        self.states[nth].identity.view = view;
        Ok(nth)
    }
}
