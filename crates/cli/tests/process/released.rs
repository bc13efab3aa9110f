//! Files that were written by or for release 0.1.0 open whole.

use std::fs;
use std::net::UdpSocket;
use std::path::{Path, PathBuf};

use tickwire::rpg::Map;

use crate::support::*;

fn stored(name: &str) -> PathBuf {
    let releases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released");
    releases.join("0.1.0").join(name)
}

/// A key that is no longer known stops the server, so starting shows that each one is read.
#[test]
fn released_settings_start_the_server_that_they_describe() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("maps")).unwrap();
    for name in ["settings.toml", "maps/courtyard.json"] {
        fs::copy(stored(name), folder.path().join(name)).unwrap();
    }
    let tls = folder.path().join("tls");
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::create_dir(&tls).unwrap();
    fs::write(tls.join("chain.pem"), identity.cert.pem()).unwrap();
    fs::write(tls.join("key.pem"), identity.signing_key.serialize_pem()).unwrap();

    let settings = folder.path().join("settings.toml");
    // The file names a fixed port, which a test cannot count on.
    let free = UdpSocket::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let mut serve = tickwire(&format!(
        "serve --game {free} --public-game {free} --config"
    ));
    let served = Served::start(serve.arg(settings));
    for secret in ["the new login secret", "the old login secret"] {
        let mut probe = tickwire("probe --json --map courtyard --gateway");
        probe.args([&served.gateway, "--jwt-secret", secret]);
        probe.args(["--transport-key", "a passphrase", "--tls-pin"]);
        json_of(probe.arg(tls.join("chain.pem")));
    }
    assert_eq!(served.count("joins"), 2);
    let metrics = served.get("/metrics").1;
    assert!(metrics.contains(r#"map="courtyard""#), "{metrics}");
}

#[test]
fn released_map_keeps_every_part() {
    let map = Map::find(stored("maps"), "courtyard").unwrap();
    assert_eq!(map.bounds().min, [-40.0, -30.0]);
    assert_eq!(map.bounds().max, [40.0, 30.0]);
    assert_eq!([17.5, 25.0].map(|x| map.ground(x, -2.5)), [1.25, 2.5]);

    let blocks: Vec<_> = map.blocks().iter().map(|it| (it.min, it.max)).collect();
    let wall = ([-12.0, 8.0, 0.0], [6.0, 9.0, 3.5]);
    assert_eq!(blocks, [wall, ([-9.0, -7.0, 0.0], [-5.0, -3.0, 0.35])]);

    let spawns = ["default", "hilltop"].map(|name| map.spawn_point(name).unwrap());
    assert_eq!(spawns, [[0.0; 3], [25.0, -2.5, 2.5]]);

    let gate = map.portal_at([-37.0, 0.0, 0.0]).unwrap();
    assert_eq!((gate.radius, gate.height), (2.0, 4.0));
    let names = [&gate.name, &gate.target_map, &gate.target_spawn];
    assert_eq!(names, ["west_gate", "map_01", "default"]);
}
