//! `--record`, and `tickwire replay`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tickwire::replay::Recording;

use crate::support::*;

const SECRET: &str = "a-secret-that-no-recording-may-hold";

fn recording_to(file: &Path, more: &str) -> Served {
    let mut command = serve("127.0.0.1:0", "127.0.0.1:0", &format!("{more} --record"));
    Served::start(command.arg(file))
}

fn replay(file: &Path, more: &str) -> Command {
    let mut command = tickwire(&format!("replay {more}"));
    command.arg(file);
    command
}

fn last_tick(file: &Path) -> u64 {
    Recording::open(file).map_or(0, |recording| recording.ticks().end().0)
}

fn verdict(file: &Path) -> (Value, Value, u64) {
    let verdict = json_of(&mut replay(file, "--verify --json"));
    let ticks = verdict["ticks"].as_u64().unwrap();
    (
        verdict["identical"].clone(),
        verdict["truncated"].clone(),
        ticks,
    )
}

#[test]
fn the_file_of_a_killed_server_verifies_and_so_does_half_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let [file, half, saves] =
        ["match.twr", "half.twr", "players.db"].map(|it| folder.path().join(it));
    let more = format!(
        "--mobs 9 --spawn-spread 7.3 --save-file {}",
        saves.display()
    );
    let served = recording_to(&file, &more);
    let mut bots = tickwire(&format!(
        "bots --count 4 --hunt --seconds 0 --gateway {}",
        served.gateway
    ));
    let bots = Process(
        bots.stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until(|| served.count("players") == 4);
    let enough = served.count("tick") + 180;
    wait_until(|| last_tick(&file) >= enough);
    assert_eq!(
        ["recorder_files", "recorder_gaps"].map(|it| served.count(it)),
        [1, 0]
    );
    drop((served, bots));

    let (identical, truncated, ticks) = verdict(&file);
    assert!(identical == true && truncated == true && ticks >= enough);
    let bytes = fs::read(&file).unwrap();
    fs::write(&half, &bytes[..bytes.len() / 2]).unwrap();
    let (identical, truncated, fewer) = verdict(&half);
    assert!(identical == true && truncated == true && (1..ticks).contains(&fewer));
}

#[test]
fn a_recording_is_private_complete_after_a_shutdown_and_reports_on_a_player() {
    let folder = tempfile::tempdir().unwrap();
    let [file, page] = ["match.twr", "ann.html"].map(|it| folder.path().join(it));
    let mut served = recording_to(&file, &format!("--join-token-secret {SECRET}"));
    let mut client = builder(&served, "<b>ann").connect().unwrap();
    outcome(&mut client).unwrap();
    let enough = served.count("tick") + 60;
    wait_until(|| {
        client.update();
        served.count("tick") >= enough
    });
    served.process.terminate();
    assert!(served.process.exit_status().success());

    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    // Text in a file need not start on a byte, and a token starts as `{"` does in Base64.
    let bytes = fs::read(&file).unwrap();
    let holds = |text: &str| {
        (0..8).any(|shift| {
            let shifted = bytes
                .windows(2)
                .map(|it| (u16::from_le_bytes([it[0], it[1]]) >> shift) as u8);
            shifted
                .collect::<Vec<_>>()
                .windows(text.len())
                .any(|it| it == text.as_bytes())
        })
    };
    assert!(holds("<b>ann") && !holds(SECRET) && !holds("eyJhbGci"));

    assert_eq!(verdict(&file).1, false);
    let summary = json_of(&mut replay(&file, "--json"));
    assert_eq!(
        (&summary["map"], &summary["players"][0]["user"]),
        (&json!("map_01"), &json!("user-<b>ann"))
    );
    let report = |user: &str, page: &Path| {
        let mut command = replay(&file, &format!("--json --player {user}"));
        command.arg("--report").arg(page);
        command
    };
    json_of(&mut report("user-<b>ann", &page));
    let text = fs::read_to_string(&page).unwrap();
    assert!(text.contains("<h1>user-&#60;b&#62;ann</h1>") && text.contains("Round trip"));
    assert_fails(
        &mut report("bob", &page),
        1,
        "no player in it is the user \"bob\"",
    );
    let copy = folder.path().join("copy.html");
    fs::copy(&file, &copy).unwrap();
    for taken in [&file, &copy] {
        assert_fails(&mut report("user-<b>ann", taken), 1, "it is a recording");
        assert_eq!(fs::read(taken).unwrap(), bytes);
    }
    fs::set_permissions(&page, PermissionsExt::from_mode(0o644)).unwrap();
    json_of(&mut report("user-<b>ann", &page));
    assert_eq!(
        fs::metadata(&page).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_fails(
        &mut replay(&page, "--verify"),
        1,
        "it is not a tickwire recording",
    );
}

#[test]
fn a_rolling_recording_is_written_on_a_signal() {
    let folder = tempfile::tempdir().unwrap();
    let served = recording_to(&folder.path().join("last.twr"), "--record-last 300");
    wait_until(|| served.count("tick") >= 40);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    for name in ["last.twr", "last.2.twr"] {
        let (file, asked) = (folder.path().join(name), served.count("tick"));
        served.process.signal("USR1");
        wait_until(|| Recording::open(&file).is_ok_and(|it| !it.is_truncated()));
        assert!(verdict(&file).2 >= asked);
    }
}

#[test]
fn a_difference_is_named_and_fails_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("match.twr");
    let mut rules = tickwire::rpg::RpgConfig::default();
    rules.seed = 5;
    let server = tickwire::server::ServerBuilder::new(
        tickwire::rpg::Rpg::default(),
        tickwire::rpg::RpgRules::new(rules),
    )
    .configure(|config| config.auto_tick = false)
    .record(tickwire::replay::Recorder::to_file(&file).unwrap());
    server.bind("127.0.0.1:0").unwrap().tick();

    let output = replay(&file, "--verify --json").output().unwrap();
    let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &verdict["identical"]),
        (Some(1), &json!(false))
    );
    let difference = &verdict["difference"];
    assert_eq!(
        (&difference["tick"], &difference["entity"]),
        (&json!(1), &json!("0v0"))
    );
    assert_eq!(difference["field"], "Actor.0.position[0]");
    assert_ne!(difference["recorded"], difference["replayed"]);
}

#[test]
fn a_place_that_cannot_be_recorded_to_stops_the_start() {
    let mut command = serve(
        "127.0.0.1:0",
        "127.0.0.1:0",
        "--record /no/such/folder/match.twr",
    );
    assert_fails(&mut command, 1, "cannot record to");
}

#[test]
fn a_recording_by_release_0_2_is_still_read() {
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden/recording-v1-rpg.twr");
    let summary = json_of(&mut replay(&file, "--json"));
    assert_eq!(summary["players"].as_array().unwrap().len(), 2);
}
