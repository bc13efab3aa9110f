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
    /// The file exists and cannot be read.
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
