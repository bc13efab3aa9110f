//! Inputs, each coded against the same player's last.
//!
//! A server sets them in nearly the same order on every tick. Both ends keep the players in the order
//! of the last tick, so that naming the next one takes a bit.

use derive_where::derive_where;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tickwire_delta::internal::write_next;
use tickwire_delta::{Baseline, BitReader, BitWriter, Delta, Quantized, View};
use tickwire_game::internal::prefetch;
use tickwire_game::{SpawnKey, StampedInput, Tick, TickTime};
use tickwire_replica::PlayerId;

use super::field::Field;
use super::{MAX_ENTITIES, Malformed, require};

/// The lane gives view times in these parts of a tick.
const VIEW_STEPS: f64 = 32.0;
/// How many players ahead of the one that is written another is fetched.
const AHEAD: usize = 4;

#[derive_where(Default)]
pub(super) struct Inputs<I: Delta> {
    players: IndexMap<PlayerId, Last<I>, FxBuildHasher>,
    /// The place of the player who is expected next.
    next: usize,
    written: Quantized<I>,
    read: Baseline<I>,
}

#[derive_where(Default)]
struct Last<I: Delta> {
    input: Option<Baseline<I>>,
    view_time: Option<TickTime>,
}

impl<I: Delta> Inputs<I> {
    pub(super) fn end_tick(&mut self) {
        self.next = 0;
    }

    pub(super) fn write(
        &mut self,
        player: PlayerId,
        stamped: &StampedInput<I>,
        out: &mut BitWriter,
    ) {
        if let Some((id, later)) = self.players.get_index(self.next + AHEAD) {
            prefetch::whole(id);
            prefetch::whole(later);
        }
        let is_expected = self.expected() == Some(player);
        out.write_bool(is_expected);
        if !is_expected {
            player.put(out);
        }
        let nth = self.place_of(player);
        let last = &mut self.players[nth];
        self.written.set(&stamped.input, View::Exact);
        match &mut last.input {
            Some(baseline) if baseline.matches(&self.written) => out.write_bool(false),
            Some(baseline) => {
                out.write_bool(true);
                write_next(baseline, &self.written, out);
            }
            None => (last.input.insert(Baseline::default())).write(&self.written, None, out),
        }
        write_view_time(stamped.view_time, last.expected_view(), out);
        last.view_time = stamped.view_time;
        out.write_bool(stamped.spawn_key.is_some());
        if let Some(key) = stamped.spawn_key {
            key.get().put(out);
        }
    }

    pub(super) fn read(
        &mut self,
        tick: Tick,
        input: &mut BitReader<'_>,
    ) -> Result<(PlayerId, StampedInput<I>), Malformed> {
        let player = match input.read_bool()? {
            true => (self.expected()).ok_or(Malformed::Other("an input is of no player"))?,
            false => Field::get(input)?,
        };
        let nth = self.place_of(player);
        require(
            self.players.len() <= MAX_ENTITIES,
            "there are too many players",
        )?;
        let last = &mut self.players[nth];
        if last.input.is_none() || input.read_bool()? {
            let base = last.input.as_ref().map(|baseline| (baseline, 1));
            self.read.read(View::Exact, base, input)?;
            std::mem::swap(last.input.get_or_insert_default(), &mut self.read);
        }
        let mut stamped = StampedInput::new(tick, last.input.get_or_insert_default().value());
        last.view_time = read_view_time(last.expected_view(), input)?;
        stamped.view_time = last.view_time;
        if input.read_bool()? {
            stamped.spawn_key = SpawnKey::new(u32::get(input)?);
        }
        Ok((player, stamped))
    }

    fn expected(&self) -> Option<PlayerId> {
        Some(*self.players.get_index(self.next)?.0)
    }

    /// Moves a player to the next place, unless it has had one on this tick. Gives its place.
    fn place_of(&mut self, player: PlayerId) -> usize {
        if self.expected() != Some(player) {
            let entry = self.players.entry(player);
            let nth = entry.index();
            entry.or_default();
            if nth < self.next {
                return nth;
            }
            self.players.swap_indices(nth, self.next);
        }
        self.next += 1;
        self.next - 1
    }
}

impl<I: Delta> Last<I> {
    fn expected_view(&self) -> Option<TickTime> {
        (self.view_time).map(|time| TickTime::new(time.tick().next(), time.fraction()))
    }
}

fn write_view_time(time: Option<TickTime>, expected: Option<TickTime>, out: &mut BitWriter) {
    out.write_bool(time != expected);
    if time == expected {
        return;
    }
    let steps = time.zip(expected).and_then(|(time, expected)| {
        let steps = (time.since(expected) * VIEW_STEPS) as i32;
        (stepped(expected, steps) == time).then_some(steps)
    });
    out.write_bool(steps.is_some());
    match steps {
        Some(steps) => out.write_signed(steps.into()),
        None => time.map(|time| (time.tick(), time.fraction())).put(out),
    }
}

fn read_view_time(
    expected: Option<TickTime>,
    input: &mut BitReader<'_>,
) -> Result<Option<TickTime>, Malformed> {
    if !input.read_bool()? {
        return Ok(expected);
    }
    if !input.read_bool()? {
        let parts = <Option<(Tick, f32)>>::get(input)?;
        return Ok(parts.map(|(tick, fraction)| TickTime::new(tick, fraction)));
    }
    let steps = i32::try_from(input.read_signed()?).ok();
    let time = expected
        .zip(steps)
        .map(|(from, steps)| stepped(from, steps));
    require(time.is_some(), "a view time is out of range").map(|()| time)
}

fn stepped(time: TickTime, steps: i32) -> TickTime {
    time.offset(f64::from(steps) / VIEW_STEPS)
}
