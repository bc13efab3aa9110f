//! When inputs act: presses on bad links, slow frames, and servers that change their pace.

mod clocks;
mod presses;
mod track;
