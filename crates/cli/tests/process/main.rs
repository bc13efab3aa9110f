//! The `tickwire` binary as users run it, over loopback.

mod bad_input;
mod clients;
#[cfg(windows)]
mod console;
#[cfg(unix)]
mod failover;
#[cfg(unix)]
mod faults;
#[cfg(unix)]
mod fleet;
// `bench` is a command only there.
#[cfg(target_os = "linux")]
mod manual;
mod operations;
mod playing;
#[cfg(unix)]
mod recording;
#[cfg(unix)]
#[path = "../../../fleet/src/registry/redis/tests/redis_server.rs"]
mod redis_server;
mod released;
#[cfg(unix)]
mod saves;
mod saving;
mod support;
mod tools;
