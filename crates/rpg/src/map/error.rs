use std::io;
use std::path::PathBuf;

/// Why a map cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    /// The text is not one JSON value, even allowing comments and trailing commas.
    #[error("line {line}, column {column}: {cause}")]
    Syntax {
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
        /// What was found there.
        cause: String,
    },
    /// A value is missing, ambiguous or out of range.
    #[error("{path} {cause}")]
    Invalid {
        /// The value's place in the file's terms, such as `boxes[2].maxZ`.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The text is over [`Map::MAX_FILE_BYTES`](super::Map::MAX_FILE_BYTES).
    #[error("the file is larger than the limit of {} MiB", super::Map::MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// A map id is empty, or could name a file outside the folder of maps.
    #[error("{0:?} is no map id: it must be a file's name, without a folder and without .json")]
    BadId(String),
    /// The folder has no file for this map.
    #[error("{} has no file {:?}; its maps are {others:?}", folder.display(), format!("{id}.json"))]
    NotFound {
        /// The folder.
        folder: PathBuf,
        /// The map that was asked for.
        id: String,
        /// Up to ten JSON files that the folder does have, those most like it first.
        others: Vec<String>,
    },
    /// The file or its folder cannot be read.
    #[error("cannot read {}: {cause}", file.display())]
    Read {
        /// The file.
        file: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// One of the other errors, with the file that it is about.
    #[error("{}: {cause}", file.display())]
    InFile {
        /// The file.
        file: PathBuf,
        /// What is wrong in it.
        cause: Box<MapError>,
    },
}

impl MapError {
    pub(super) fn invalid(path: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::Invalid {
            path: path.into(),
            cause: cause.into(),
        }
    }
}
