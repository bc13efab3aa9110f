//! Holds the reference pages to the product: the flags, keys, metrics and limits that they name.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use tickwire::client::ClientConfig;
use tickwire::replay::RecorderConfig;
use tickwire::server::{GatewayConfig, ServerConfig};
use tickwire::transport::{ListenerConfig, Rate};

use crate::support::*;

fn page(name: &str) -> String {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    std::fs::read_to_string(docs.join(name)).unwrap()
}

/// The rows of each table whose first column has this title, as cells.
fn tables(name: &str, title: &str) -> Vec<Vec<Vec<String>>> {
    let cells = |row: &str| row.split('|').skip(1).map(|it| it.trim().into()).collect();
    let page = page(name);
    let blocks = page.split("\n\n");
    let tables = blocks.filter(|block| block.starts_with(&format!("| {title} |")));
    let rows = |table: &str| table.lines().skip(2).map(cells).collect();
    let tables: Vec<_> = tables.map(rows).collect();
    assert!(!tables.is_empty(), "{name} has no table of {title}");
    tables
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// What the first column quotes.
fn names(table: &[Vec<String>]) -> BTreeSet<&str> {
    table.iter().flat_map(|row| quoted(&row[0])).collect()
}

fn flags(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with("--") && word.len() > 2)
}

fn help(command: &str) -> String {
    let output = tickwire(&format!("help {command}")).output().unwrap();
    assert!(output.status.success(), "no command {command}");
    String::from_utf8(output.stdout).unwrap()
}

fn commands() -> BTreeSet<String> {
    let help = help("");
    let (_, list) = help.split_once("Commands:\n").unwrap();
    let names = list.lines().map_while(|it| it.split_whitespace().next());
    names.filter(|it| *it != "help").map(Into::into).collect()
}

#[test]
fn the_table_of_commands_is_complete() {
    let table = &tables("cli.md", "Command")[0];
    assert!(names(table).iter().eq(&commands()), "{:?}", commands());
}

#[test]
fn every_flag_and_variable_exists() {
    let helps: String = commands().iter().map(|command| help(command)).collect();
    let known: BTreeSet<_> = flags(&helps).collect();
    for name in ["cli.md", "operations.md", "fleet.md", "protocol.md"] {
        let page = page(name);
        for line in quoted(&page).flat_map(str::lines) {
            if let Some(args) = line.strip_prefix("tickwire ") {
                let command = args.split(' ').next().unwrap();
                let help = help(command);
                let is_known = |flag| flags(&help).any(|it| it == flag);
                assert!(flags(args).all(is_known), "{name}: {line}");
            } else if line.starts_with("--") {
                assert!(flags(line).all(|it| known.contains(it)), "{name}: {line}");
            }
        }
    }
    for row in &tables("cli.md", "Flag")[0] {
        let variable = format!("[env: {}", row[1].trim_matches('`'));
        assert!(helps.contains(&variable), "{row:?}");
    }
}

#[test]
fn the_json_keys_are_those_that_are_printed() {
    let runs = ["demo --bots 1 --seconds 1 --json", "sim --seconds 4 --json"];
    let tables = tables("cli.md", "JSON key");
    assert_eq!(tables.len(), runs.len());
    for (table, run) in tables.iter().zip(runs) {
        let printed = json_of(&mut tickwire(run));
        let printed = printed.as_object().unwrap().keys().map(String::as_str);
        assert_eq!(names(table), printed.collect(), "{run}");
    }
}

#[test]
fn every_metric_to_alert_on_is_there_from_the_start() {
    let metrics = Served::on_free_ports("").get("/metrics").1;
    for name in names(&tables("operations.md", "Metric")[0]) {
        let help = format!("# HELP tickwire_{name} ");
        assert!(metrics.contains(&help), "{name}");
    }
}

/// A default as the manual writes it, without the commas in numbers.
trait Written {
    fn written(self) -> String;
}

impl Written for usize {
    fn written(self) -> String {
        match self {
            Self::MAX => "None".into(),
            _ => self.to_string(),
        }
    }
}

impl Written for Duration {
    fn written(self) -> String {
        format!("{} s", self.as_secs_f64())
    }
}

impl Written for Rate {
    fn written(self) -> String {
        let per = match self.per.as_secs() {
            1 => "second",
            60 => "minute",
            _ => panic!("{self:?}"),
        };
        format!("{} a {per} burst {}", self.events, self.burst)
    }
}

fn in_bytes(cell: &str) -> String {
    let cell = cell.replace(',', "");
    match cell.split_once(' ') {
        Some((number, "KiB")) => (number.parse::<usize>().unwrap() << 10).to_string(),
        Some((number, "MiB")) => (number.parse::<usize>().unwrap() << 20).to_string(),
        _ => cell,
    }
}

/// Compares the whole of a type's table with these fields of its default.
macro_rules! assert_defaults {
    ($config:ident: $($($field:ident).+),+) => {
        let config = $config::default();
        let table = &tables("limits.md", concat!("`", stringify!($config), "`"))[0];
        let rows = table.iter().map(|row| (row[0].replace('`', ""), in_bytes(&row[1])));
        let actual = [$(([$(stringify!($field)),+].join("."), config.$($field).+.written())),+];
        assert_eq!(rows.collect::<Vec<_>>(), actual);
    };
}

#[test]
fn the_limits_are_the_defaults() {
    assert_defaults!(ServerConfig: capacity, max_worlds, handshake_timeout, command_rate,
        max_command_len, message_rate, max_rewind, world.max_events, world.max_event_bytes,
        world.max_outgoing, world.max_outgoing_bytes, world.max_tasks, world.max_player_tasks,
        classic_snapshots.max_staged_events);
    assert_defaults!(ClientConfig: max_pending_commands, max_events, max_event_bytes,
        input.max_packet, transport.max_blob_len);
    assert_defaults!(ListenerConfig: max_links, max_links_per_ip, max_pending, max_pending_per_ip,
        pending_timeout, pending_buffer, accept_rate, datagram_rate, max_blob_len,
        link.send_buffer, link.receive_buffer, link.unreliable_buffer, link.silence_timeout,
        link.stall_timeout, link.close_timeout);
    assert_defaults!(GatewayConfig: max_connections, connection_rate, frame_rate, max_buffered,
        auth_timeout, session_lifetime, enter_world_timeout);
    assert_defaults!(RecorderConfig: max_queued_bytes, max_rolling_bytes);
}
