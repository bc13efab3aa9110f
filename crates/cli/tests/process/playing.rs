use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::*;

#[test]
fn the_demo_plays_in_both_modes_and_prints_one_json_object() {
    for (lane, mode) in [("on", "lane"), ("off", "classic")] {
        let report = json_of(&mut tickwire(&format!(
            "demo --bots 3 --seconds 2 --lane {lane} --json"
        )));
        assert_eq!(report["mode"], mode);
        assert_eq!(
            [
                &report["joined"],
                &report["failed"],
                &report["states_wrong"]
            ],
            [3, 0, 0]
        );
        for key in [
            "snapshots",
            "mean_in_view",
            "down_bytes_per_client_s",
            "up_bytes_per_client_s",
            "corrections",
            "mean_correction",
            "states_checked",
        ] {
            assert!(report[key].is_number(), "{key}");
        }
    }
}

#[test]
fn bots_play_against_serve_with_secrets_as_people_save_them() {
    let served = Served::on_free_ports("--jwt-secret new,old --transport-key key");
    let mut bots = tickwire(&format!(
        "bots --gateway {} --count 3 --seconds 1 --json",
        served.gateway
    ));
    let report = json_of(
        bots.env("JWT_SECRET", " old \r")
            .env("CUVARA_TRANSPORT_KEY", "\tkey\r\n"),
    );
    assert_eq!(
        (&report["mode"], &report["joined"]),
        (&"lane".into(), &3.into())
    );
}

#[test]
fn with_sealing_off_on_both_ends_bots_play_in_classic_mode() {
    let served = Served::on_free_ports("--sealed off");
    let mut bots = tickwire(&format!(
        "bots --gateway {} --count 2 --seconds 1 --json",
        served.gateway
    ));
    let report = json_of(bots.env("GAMESERVER_SEALED", "off"));
    assert_eq!(
        (&report["mode"], &report["joined"]),
        (&"classic".into(), &2.into())
    );
}

#[test]
fn bots_come_back_after_the_server_is_killed_and_restarted() {
    let served = Served::on_free_ports("");
    let (gateway, game) = (served.gateway.clone(), served.game.clone());
    let mut bots = tickwire(&format!(
        "bots --gateway {gateway} --count 20 --seconds 120"
    ));
    let mut bots = bots
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(bots.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut reaches = |state: &str| progress.any(|line| line.contains(state));

    assert!(reaches(" 20/20 playing"));
    drop(served);
    assert!(reaches(" 0/20 playing"));
    let _restarted = Served::at(&gateway, &game, "");
    let back = reaches(" 20/20 playing");
    bots.kill().unwrap();
    bots.wait().unwrap();
    assert!(back);
}
