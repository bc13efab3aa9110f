use std::io;

/// Why a recording cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file cannot be opened or read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It does not start as a recording does.
    #[error("it is not a tickwire recording")]
    NotARecording,
    /// A later release wrote it.
    #[error("it has version {found}, and this release reads up to {newest}")]
    #[non_exhaustive]
    Version {
        /// The version of its format.
        found: u32,
        /// The newest that can be read.
        newest: u32,
    },
    /// It is cut so short that there is nothing to play.
    #[error("it ends before its first frame")]
    Empty,
    /// A part of it fails its checksum, is malformed, or is past a limit. A copy that is cut at
    /// `offset` plays up to there.
    #[error("it is damaged at byte {offset}: {cause}")]
    #[non_exhaustive]
    Damaged {
        /// Where that part starts.
        offset: u64,
        /// What is wrong with it.
        cause: String,
    },
    /// The game's types are not those that it was made with.
    #[error("it is of a game with other types, whose fingerprint is {recorded:016x}")]
    #[non_exhaustive]
    OtherGame {
        /// The fingerprint in the file.
        recorded: u64,
    },
    /// The game's [data](tickwire_game::Game::data_hash), such as its map, is not what it was made with.
    #[error("it was made with other game data, such as another map")]
    OtherData,
    /// Nobody in it has this user id.
    #[error("no player in it is the user {0:?}")]
    NoSuchUser(String),
    /// The user was not in the world on this tick, or the recording has a gap there.
    #[error("it does not have that player on tick {0}")]
    NoSuchMoment(tickwire_game::Tick),
}

impl ReplayError {
    pub(crate) fn damaged(offset: u64, cause: impl ToString) -> Self {
        let cause = cause.to_string();
        Self::Damaged { offset, cause }
    }
}
