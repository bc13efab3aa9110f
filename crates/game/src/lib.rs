//! The contract that a game implements to run on tickwire.
