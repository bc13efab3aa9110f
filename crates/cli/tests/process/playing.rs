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
