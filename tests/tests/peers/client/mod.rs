//! The client on a virtual clock, against a scripted gateway and a scripted protocol 3 server.

mod bench;
mod connecting;
mod failures;
mod playing;
mod recovery;
