//! How Windows asks a server to stop. No call sends most of these events, so `cargo xtask windows`
//! builds a program that does, and names it in `TICKWIRE_CONSOLE_EVENT`.

use std::process::Command;

use rusqlite::Connection;

use crate::saving::{join, saving_in, warp};
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum ConsoleEvent {
    CtrlC = 0,
    CtrlBreak = 1,
    Close = 2,
    Logoff = 5,
    Shutdown = 6,
}

use ConsoleEvent::*;

fn send(served: &Served, event: ConsoleEvent) -> Process {
    let mut sender = Command::new(std::env::var_os("TICKWIRE_CONSOLE_EVENT").unwrap());
    sender.args([served.process.0.id(), event as u32].map(|number| number.to_string()));
    Process(sender.spawn().unwrap())
}

/// Stops a server with `event` while its player's save is held up, and checks that it is made.
fn assert_saves(drain_seconds: &str, before: impl FnOnce(&Served), event: ConsoleEvent) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.db");
    let mut served = Served::start(saving_in(&file).args(["--drain-seconds", drain_seconds]));
    let mut client = join(&served).0;
    warp(&mut client, [7.0, 0.0]);
    let other_program = Connection::open(&file).unwrap();
    other_program.execute_batch("BEGIN EXCLUSIVE").unwrap();

    before(&served);
    let mut sender = send(&served, event);
    wait_until(|| served.count("saves_retried") > 0);
    if matches!(event, Close | Logoff | Shutdown) {
        let has_returned = sender.0.try_wait().unwrap().is_some();
        assert!(!has_returned, "Windows would have killed it by now");
    }
    other_program.execute_batch("COMMIT").unwrap();
    assert_eq!(served.process.exit_status().code(), Some(0));
    assert!(sender.exit_status().success());
    let x = other_program.query_row("SELECT x FROM characters", [], |row| row.get(0));
    assert_eq!(x, Ok(7.0));
}

#[test]
#[ignore = "needs TICKWIRE_CONSOLE_EVENT"]
fn either_key_stops_a_server_with_its_players_saved() {
    for event in [CtrlC, CtrlBreak] {
        assert_saves("0", |_| {}, event);
    }
}

#[test]
#[ignore = "needs TICKWIRE_CONSOLE_EVENT"]
fn a_close_a_logoff_and_a_shutdown_skip_the_drain_and_wait_for_the_saves() {
    for event in [Close, Logoff, Shutdown] {
        assert_saves("3600", |_| {}, event);
    }
}

#[test]
#[ignore = "needs TICKWIRE_CONSOLE_EVENT"]
fn a_close_ends_a_drain_that_is_under_way() {
    let start_draining = |served: &Served| {
        assert!(send(served, CtrlC).exit_status().success());
        wait_until(|| served.get("/readyz").0 == 503);
        assert_eq!(served.count("players"), 1);
    };
    assert_saves("3600", start_draining, Close);
}
