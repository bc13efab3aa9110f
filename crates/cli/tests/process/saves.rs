//! `--save-file`.

use std::io::{Read, Seek};
use std::process::Command;

use rusqlite::Connection;
use tickwire::rpg::content::StatId;

use crate::saving::{join, saving_in, warp};
use crate::support::*;

/// Runs a server through `play` and a SIGTERM, and gives its exit status and its log.
fn run<T>(command: &mut Command, play: impl FnOnce(&Served) -> T) -> (Option<i32>, String) {
    let (mut log, mut text) = (tempfile::tempfile().unwrap(), String::new());
    let mut served = Served::logging_to(command, log.try_clone().unwrap());
    let _still_playing = play(&served);
    served.process.terminate();
    let status = served.process.exit_status().code();
    log.rewind().unwrap();
    log.read_to_string(&mut text).unwrap();
    (status, text)
}

#[test]
fn a_player_is_kept_over_restarts_by_flag_variable_and_settings_file() {
    let folder = tempfile::tempdir().unwrap();
    let (file, settings) = (folder.path().join("p.db"), folder.path().join("s.toml"));
    std::fs::write(&settings, "save_file = 'p.db'").unwrap();
    let [mut by_variable, mut by_settings] =
        [(); 2].map(|()| serve("127.0.0.1:0", "127.0.0.1:0", "--mobs 0"));
    by_variable.env("TICKWIRE_SAVE_FILE", format!("{}\r", file.display()));
    by_settings.env("TICKWIRE_CONFIG", &settings);

    let mut left_at = 0.0;
    for mut command in [saving_in(&file), by_variable, by_settings] {
        let (status, log) = run(&mut command, |served| {
            let (mut client, actor) = join(served);
            assert_eq!(actor.position, [left_at, -left_at, 0.0]);
            left_at += 10.5;
            warp(&mut client, [left_at, -left_at]);
            client
        });
        assert!(
            status == Some(0) && log.contains("Saving players in"),
            "{log}"
        );
    }
}

#[test]
fn without_a_file_the_start_says_that_nothing_is_kept() {
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", "--log off");
    let log = run(&mut command, |_| {}).1;
    assert!(log.contains("Players are not saved"), "{log}");
}

#[test]
fn a_file_from_a_machine_whose_clock_was_ahead_locks_nobody_out() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.db");
    let served = Served::start(&mut saving_in(&file));
    let from_2100 =
        "INSERT INTO characters (user_id, character_id, fence_slot, fence_save, experience)
        VALUES ('user-ann', '', 4102444800000000, 3, 250)";
    Connection::open(&file)
        .unwrap()
        .execute_batch(from_2100)
        .unwrap();
    let series = served.series();
    assert_eq!(join(&served).1.stat(StatId::EXPERIENCE), Some(250));

    // The first try was refused, which an alert sees only if its series was already there.
    let metrics = served.get("/metrics").1;
    assert!(
        metrics.contains(r#"{error="refused_by_rules"} 1"#),
        "{metrics}"
    );
    assert!(served.series() == series);
}

#[test]
fn a_save_that_cannot_finish_is_named_and_fails_the_exit() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.db");
    let (status, log) = run(&mut saving_in(&file), |served| {
        let (client, other_program) = (join(served).0, Connection::open(&file).unwrap());
        other_program.execute_batch("BEGIN EXCLUSIVE").unwrap();
        (client, other_program)
    });
    assert_eq!(status, Some(1), "{log}");
    assert!(
        log.contains("user-ann") && log.contains("without saving 1 of"),
        "{log}"
    );
}

#[test]
fn a_shutdown_waits_for_a_save_that_is_held_up() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("p.db");
    let mut served = Served::start(&mut saving_in(&file));
    let mut client = join(&served).0;
    warp(&mut client, [7.0, 0.0]);
    let other_program = Connection::open(&file).unwrap();
    other_program.execute_batch("BEGIN EXCLUSIVE").unwrap();
    served.process.terminate();
    wait_until(|| served.count("saves_retried") > 0);
    assert_eq!(
        [served.get("/healthz").0, served.get("/readyz").0],
        [200, 503]
    );
    other_program.execute_batch("COMMIT").unwrap();
    assert!(served.process.exit_status().success());
    let x = other_program.query_row("SELECT x FROM characters", [], |row| row.get(0));
    assert_eq!(x, Ok(7.0));
}

#[test]
fn a_file_that_cannot_be_used_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "not a database").unwrap();
    assert_fails(&mut saving_in(&notes), 1, "not a tickwire save file");
    assert_fails(
        &mut saving_in(&folder.path().join("no/p.db")),
        1,
        "check its folder",
    );
    assert_fails(&mut saving_in(folder.path()), 1, "cannot keep players in");
}
