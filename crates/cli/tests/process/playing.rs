use tickwire::client::DevAuth;
use tickwire::prelude::*;
use tickwire::rpg::Rpg;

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
fn an_instance_server_gives_each_party_a_world_and_nobody_else_any() {
    let served = Served::on_free_ports("--instance --open-parties --party-size 2");
    let enter = |user: &str, party: &str| {
        let builder = ClientBuilder::gateway(Rpg::default(), &served.gateway, DevAuth::new(user));
        let mut client = builder
            .destination(WorldKey::party("map_01", party))
            .connect()
            .unwrap();
        outcome(&mut client).map(|_| client)
    };
    // A party may be larger than the room that is set aside for it.
    let members = [("ann", "a"), ("amy", "a"), ("abe", "a"), ("bob", "b")];
    let _clients = members.map(|(user, party)| enter(user, party).unwrap());
    assert!(enter("eve", "").is_err());
    wait_until(|| served.count("players") == 4);
    assert_eq!(served.count("worlds"), 2);
}
