//! Hooks that finish later, and what an ending or a panic may cost.

mod endings;
mod mine;
mod panics;
mod saving;
