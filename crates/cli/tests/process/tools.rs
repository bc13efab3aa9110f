//! `probe`, `decode` and `token`, run as a user runs them, against servers on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Output, Stdio};

use serde_json::Value;

use crate::support::{Served, tickwire};

fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn run(args: &str) -> String {
    stdout(tickwire(args).output().unwrap())
}

fn probe(gateway: &str, flags: &str) -> Value {
    let output = tickwire(&format!("probe --json --gateway {gateway} {flags}"))
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        output.status.code(),
        Some(i32::from(report["ok"] != true)),
        "{report}"
    );
    report
}

#[track_caller]
fn assert_fails(report: Value, step: &str, advice: &str) {
    assert_eq!(report["failed_step"], step, "{report}");
    let last = report["steps"].as_array().unwrap().last().unwrap();
    assert!(last["check"].as_str().unwrap().contains(advice), "{report}");
}

#[test]
fn a_minted_token_takes_the_probe_through_every_step() {
    let served = Served::on_free_ports("--jwt-secret ours --transport-key key");
    let token = run("token --user ada --jwt-secret ours");
    let report = probe(
        &served.gateway,
        &format!("--token {token} --transport-key key"),
    );
    let steps: Vec<_> = report["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| &step["step"])
        .collect();
    assert_eq!(
        steps,
        [
            "resolve",
            "connect",
            "auth",
            "enter_world",
            "reach",
            "join",
            "seal",
            "snapshot",
            "ping"
        ]
    );
    assert_eq!(report["ok"], true, "{report}");
    assert_eq!(report["steps"][2]["detail"], r#"user "ada", protocol 3"#);
}

#[test]
fn each_wrong_setting_fails_at_its_own_step() {
    let served = Served::on_free_ports("");
    assert_fails(
        probe(&served.gateway, "--jwt-secret wrong"),
        "auth",
        "JWT_SECRET",
    );
    assert_fails(probe(&served.gateway, "--map typo"), "enter_world", "--map");
    assert_fails(
        probe(&served.gateway, "--transport-key wrong"),
        "reach",
        "TRANSPORT_KEY",
    );
    assert_fails(
        probe(&served.gateway, "--sealed off"),
        "snapshot",
        "requires sealing",
    );
}

#[test]
fn a_server_that_does_not_seal_is_recognised() {
    let served = Served::on_free_ports("--sealed off");
    assert_fails(probe(&served.gateway, ""), "seal", "--sealed off");
    assert_eq!(probe(&served.gateway, "--sealed off")["ok"], true);
}

#[test]
fn a_port_that_never_answers_fails_at_auth() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_fails(
        probe(&silent.local_addr().unwrap().to_string(), "--timeout 4"),
        "auth",
        "TLS",
    );
}

#[test]
fn the_self_check_ends_in_its_verdict() {
    assert!(
        run("probe --self-check")
            .lines()
            .last()
            .unwrap()
            .starts_with("self-check ok")
    );
}

#[test]
fn decode_reads_the_same_frame_from_an_argument_hex_text_or_raw_bytes() {
    let expected = run("decode 00000002 080a");
    assert!(expected.contains("resync"));
    for input in [
        &b"\xef\xbb\xbf00 00 00 02\r\n08 0a\r\n"[..],
        b"\0\0\0\x02\x08\x0a",
    ] {
        let mut process = tickwire("decode")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        process.stdin.take().unwrap().write_all(input).unwrap();
        assert_eq!(stdout(process.wait_with_output().unwrap()), expected);
    }
}

#[test]
fn bad_usage_and_bad_input_have_their_own_statuses() {
    let status = |args| tickwire(args).output().unwrap().status.code();
    assert_eq!(
        ["probe", "token --seconds 0", "decode zz"].map(status),
        [Some(2), Some(2), Some(1)]
    );
}

#[test]
fn a_game_with_no_classic_mode_passes_the_probe_once_it_accepts_the_token() {
    use tickwire::rpg::{Rpg, RpgConfig, RpgRules};
    use tickwire::seal::Secrets;
    use tickwire::server::{
        Admission, GatewayBuilder, GatewayConfig, MemoryRegistry, ServerBuilder,
    };

    let probe_with = |join| {
        let registry = std::sync::Arc::new(MemoryRegistry::new());
        let _server = ServerBuilder::new(Rpg::default(), RpgRules::new(RpgConfig::default()))
            .configure(|config| config.admission = Admission::Tokens(join))
            .registry(registry.clone())
            .bind("127.0.0.1:0")
            .unwrap();
        let config = GatewayConfig::new(Secrets::development_login(), Secrets::development_join());
        let gateway = GatewayBuilder::new(registry).config(config);
        let gateway = gateway.bind("127.0.0.1:0").unwrap();
        probe(&gateway.local_addr().to_string(), "")
    };
    let report = probe_with(Secrets::development_join());
    assert_eq!(report["ok"], true, "{report}");
    let wrong = probe_with(Secrets::parse("another").unwrap());
    assert_fails(wrong, "join", "JOIN_TOKEN_SECRET");
}
