//! What an operator sees of a server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use serde_json::Value;
use tickwire::server::{GatewayStats, HttpServer, HttpSource, Report, ServerStats};

#[derive(Debug)]
struct Idle(ServerStats);

impl HttpSource for Idle {
    fn report(&self, report: &mut Report) {
        report.game_server(&self.0);
        GatewayStats::default().report(report);
    }
}

fn get(http: &HttpServer, path: &str) -> String {
    let (mut stream, mut response) = (
        TcpStream::connect(http.local_addr()).unwrap(),
        String::new(),
    );
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// The path of each field that is a number, such as `transport_sent_bytes`. `Debug` is derived, so
/// it lists a new field without anyone's help.
fn numbers_in(stats: &impl std::fmt::Debug) -> Vec<String> {
    let (text, mut path, mut found) = (format!("{stats:#?}"), Vec::new(), Vec::new());
    for line in text.lines().skip(1) {
        let Some((name, value)) = line.trim().split_once(": ") else {
            continue;
        };
        path.truncate((line.len() - line.trim_start().len()) / 4 - 1);
        path.push(name);
        if value.trim_end_matches(',').parse::<f64>().is_ok() {
            found.push(path.join("_"));
        }
    }
    found
}

#[test]
fn every_counter_has_a_series_from_the_start() {
    let mut sim = tickwire::sim::Simulation::new(1);
    let rules = tickwire::rpg::RpgRules::new(Default::default());
    let server = sim.add_server(tickwire::server::ServerBuilder::new(
        tickwire::rpg::Rpg::default(),
        rules,
    ));
    let stats = sim.server(server.unwrap()).stats();
    let http = HttpServer::bind("127.0.0.1:0", Arc::new(Idle(stats.clone()))).unwrap();
    let status: Value = serde_json::from_str(&get(&http, "/status")).unwrap();
    let metrics = get(&http, "/metrics");

    let gateway = numbers_in(&GatewayStats::default())
        .into_iter()
        .map(|name| format!("gateway_{name}"));
    let fields: Vec<_> = numbers_in(&stats).into_iter().chain(gateway).collect();
    assert!(
        fields.contains(&"transport_sent_bytes".to_owned()),
        "{fields:?}"
    );
    for field in &fields {
        let name = match field.as_str() {
            "transport_pending" => "pending_links",
            "transport_accepted" => "links_accepted",
            "inputs_wait_ticks_sum" => "inputs_wait_ticks",
            // The sum of `players` and `held_players`.
            "world_players" => continue,
            // Whole families, which are checked below.
            _ if [
                "endings_",
                "guards_",
                "refusals_",
                "tick_times_",
                "transport_by_transport_",
            ]
            .iter()
            .any(|family| field.starts_with(family)) =>
            {
                continue;
            }
            _ => field
                .trim_start_matches("transport_")
                .trim_start_matches("world_"),
        };
        assert!(status[name].is_number(), "{field} is not in /status");
        let has_series = |suffix| metrics.contains(&format!("\ntickwire_{name}{suffix} "));
        assert!(
            has_series("") || has_series("_total"),
            "{field} is not in /metrics"
        );
    }
    for series in [
        r#"guards_total{guard="token_expired"}"#,
        r#"endings_total{cause="goodbye"}"#,
        r#"refused_joins_total{error="handshake_timeout"}"#,
        r#"refused_joins_total{error="Server is full"}"#,
        r#"dropped_total{cause="bad_key"}"#,
        r#"refused_connections_total{cause="origin"}"#,
        r#"transport_links{transport="websocket"}"#,
        r#"transport_sent_bytes_total{transport="webtransport"}"#,
        "tick_busy_seconds_count",
    ] {
        assert!(
            metrics.contains(&format!("\ntickwire_{series} 0\n")),
            "{series} in {metrics}"
        );
    }
}
