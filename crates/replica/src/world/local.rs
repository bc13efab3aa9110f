//! Players that the server's own program plays, such as a host or a bot.

use tickwire_game::{Game, StampedInput};

use crate::journal::Edit;
use crate::{Applicant, Player, PlayerId, World, WorldError};

/// Local players count from here, which no number of joins reaches.
const FIRST_LOCAL: u64 = 1 << 62;

/// Local players.
impl<G: Game> World<G> {
    /// Adds a player who has no client: the person at a server that also plays, or a bot. It owns
    /// and controls entities as any other does, and those who predict them get its inputs.
    ///
    /// It takes no slot and no hook of the rules runs for it, so spawn, save and remove it yourself.
    /// What is sent to it is dropped. Its id differs from every other in this world.
    pub fn add_local_player(&mut self, user_id: &str) -> PlayerId {
        self.note_edit(|| Edit::AddLocalPlayer(user_id.to_owned()));
        let id = PlayerId(FIRST_LOCAL + self.local_players);
        self.local_players += 1;
        let player = Player::new(&Applicant::new(user_id, "", &G::JoinData::default()));
        self.players.insert_sorted(id, player);
        id
    }

    /// Sets a local player's input for the coming tick. With none, its last goes on without its
    /// presses. To set it once a frame, put an `InputLatch` in between.
    ///
    /// # Errors
    ///
    /// If there is no such local player.
    pub fn set_local_input(&mut self, player: PlayerId, input: G::Input) -> Result<(), WorldError> {
        self.note_edit(|| Edit::SetLocalInput(player, input.clone()));
        let input = StampedInput::new(self.tick.next(), input);
        self.local_player(player)?.set_next_input(input);
        Ok(())
    }

    /// Removes a local player, with the entities that it controls.
    ///
    /// # Errors
    ///
    /// If there is no such local player.
    pub fn remove_local_player(&mut self, player: PlayerId) -> Result<(), WorldError> {
        self.note_edit(|| Edit::RemoveLocalPlayer(player));
        self.local_player(player)?;
        self.disown(player, |record| record.controlled);
        self.players.shift_remove(&player);
        Ok(())
    }

    fn local_player(&mut self, player: PlayerId) -> Result<&mut Player<G>, WorldError> {
        match player.0 >= FIRST_LOCAL {
            true => self.player_mut(player),
            false => Err(WorldError::PlayerGone(player)),
        }
    }
}
