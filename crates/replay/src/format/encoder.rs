//! Writes the items of one world's chunks.

use std::mem;

use derive_where::derive_where;
use tickwire_delta::BitWriter;
use tickwire_game::{Game, StampedInput, Tick};
use tickwire_replica::internal::journal::{Entry, Frame, PlayerView};
use tickwire_replica::{PlayerId, World};

use super::field::Field;
use super::frames::FrameWriter;
use super::inputs::Inputs;
use super::tag;
use super::views::Views;

#[derive_where(Default)]
pub(crate) struct Encoder<G: Game> {
    out: BitWriter,
    /// That of the last frame.
    pub(crate) tick: Tick,
    /// Those who are in the world, as far as a reader knows. Sorted.
    players: Vec<PlayerId>,
    inputs: Inputs<G::Input>,
    frames: FrameWriter<G>,
    views: Views,
}

impl<G: Game> Encoder<G> {
    /// The bytes of the chunk so far.
    pub(crate) fn len(&self) -> usize {
        self.out.byte_len()
    }

    /// Ends a chunk.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        self.out.write_gamma(tag::END, 0);
        let next = BitWriter::with_capacity(self.len().min(1 << 20));
        mem::replace(&mut self.out, next).into_bytes()
    }

    /// Starts a key chunk: the players, their views and the whole state, with no baseline kept.
    pub(crate) fn write_key(&mut self, frame: Frame<'_, G>) {
        self.tick = frame.world.tick();
        (self.inputs, self.frames) = Default::default();
        self.players.clear();
        self.views.retain(|id| frame.world.player(id).is_some());
        self.write_players(frame.world);
        self.views.write_all(self.tick, &mut self.out);
        self.write_frame(frame);
    }

    pub(crate) fn write_frame(&mut self, frame: Frame<'_, G>) {
        self.write_players(frame.world);
        self.tick = frame.world.tick();
        self.out.write_gamma(tag::FRAME, 0);
        self.frames.write(frame, &mut self.out);
        self.inputs.end_tick();
    }

    pub(crate) fn write_entry(&mut self, entry: &Entry<G>) {
        self.out.write_gamma(tag::ENTRY, 0);
        entry.put(&mut self.out);
    }

    pub(crate) fn write_input(&mut self, player: PlayerId, input: &StampedInput<G::Input>) {
        self.out.write_gamma(tag::INPUT, 0);
        self.inputs.write(player, input, &mut self.out);
    }

    pub(crate) fn write_view(&mut self, view: PlayerView<'_, G>) {
        self.views.write(view, self.tick, &mut self.out);
    }

    fn write_players(&mut self, world: &World<G>) {
        let ids = || world.players().map(|(id, _)| id);
        if ids().eq(self.players.iter().copied()) {
            return;
        }
        let known = mem::replace(&mut self.players, ids().collect());
        for id in known.iter().filter(|id| world.player(**id).is_none()) {
            self.out.write_gamma(tag::LEFT, 0);
            id.put(&mut self.out);
        }
        self.views.retain(|id| world.player(id).is_some());
        for (id, player) in world
            .players()
            .filter(|(id, _)| known.binary_search(id).is_err())
        {
            self.out.write_gamma(tag::JOINED, 0);
            (
                id,
                player.user_id().to_owned(),
                player.character_id().to_owned(),
            )
                .put(&mut self.out);
        }
    }
}
