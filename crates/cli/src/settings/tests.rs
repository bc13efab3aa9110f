use clap::{CommandFactory, Parser};

use super::*;
use crate::Cli;

/// The flags that a file adds to `command`, with its folder written as `DIR`.
fn added(command: &str, file: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s.toml");
    std::fs::write(&path, file).unwrap();
    let mut args: Vec<OsString> = ["tickwire"]
        .into_iter()
        .chain(command.split(' '))
        .map(Into::into)
        .collect();
    args.extend(["--config".into(), path.into()]);
    let given = args.len();
    let dir = format!("{}{}", folder.path().display(), std::path::MAIN_SEPARATOR);
    // The tests must not depend on the caller's variables.
    let cli = Cli::command().mut_subcommands(|command| {
        command.mut_args(|arg| match arg.get_env() {
            Some(variable) if std::env::var_os(variable).is_some() => arg.env(None),
            _ => arg,
        })
    });
    let args = expand(cli, args).map_err(|error| error.replace(&dir, ""))?;
    Cli::try_parse_from(&args).unwrap();
    Ok(args[given..]
        .join(" ".as_ref())
        .to_string_lossy()
        .replace(&dir, "DIR/"))
}

#[test]
fn each_kind_of_value_becomes_its_flag() {
    let file = r#"
        capacity = 1_000
        Spawn-Spread = 2.5
        maps = "maps"
        allow_warp = true
        instance = false
        JWT_SECRET = ["new,er", "old"]
        log = " info "
    "#;
    assert_eq!(
        added("serve", file).unwrap(),
        "--capacity=1000 --spawn-spread=2.5 --maps=DIR/maps --allow-warp --jwt-secret=new,er\0old\0 --log=info"
    );
}

#[test]
fn a_flag_wins_and_each_command_takes_its_own_settings_from_a_shared_file() {
    let file = "redis = 'redis://127.0.0.1'\ncapacity = 5\ngateway = ':1'\nlog = 'info'";
    assert_eq!(
        added("gateway --listen :2 --log warn", file).unwrap(),
        "--redis=redis://127.0.0.1"
    );
    assert_eq!(
        added("game-server --redis x", file).unwrap(),
        "--capacity=5 --log=info"
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{feff}# é\r\nmobs = 1\rmap = 'é'\r\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for file in [
        text.into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(added("serve", file).unwrap(), "--mobs=1 --map=é");
    }
}

#[test]
fn a_fault_has_its_place_and_its_cause_and_never_the_value() {
    let faults: [(&[u8], &str); 20] = [
        (b"", "the file is empty"),
        (b"mobs\xc2\xa0= 1", "the line has U+00A0"),
        (
            b"mobs = 1\n  capacty = 5",
            r#"s.toml:2:3: unknown setting "capacty"; did you mean "capacity"?"#,
        ),
        (b"GAMESERVER_SEALED = 'off'", r#"did you mean "sealed"?"#),
        (
            b"zzz = 1",
            "1:1: unknown setting \"zzz\"; `tickwire gateway --help` lists them",
        ),
        (b"listen = ':8000'", r#"called "gateway" or "game""#),
        (b"config = 'other.toml'", "unknown setting"),
        (b"\n[gateway]\nmobs = 1", r#"2:2: "gateway" is a table"#),
        (
            b"max_links = 1\nmax-links = 2",
            r#"2:1: "max-links" is given twice"#,
        ),
        (b"capacity = 0", "1:12: capacity: 0 is not in 1..=100000"),
        (b"m\0o\0b\0s\0=\x001\0", "1:2: the text is not UTF-8"),
        (b"transport_key = ''", "transport_key: it is empty"),
        (b"jwt_secret = []", "jwt_secret: it is empty"),
        (
            br#"tls_cert = "C:\tls\new.pem""#,
            "put a Windows path in single quotes",
        ),
        (
            br#"tls_cert = "C:\Users\a.pem""#,
            "put a Windows path in single quotes",
        ),
        (b"sealed = false", "sealed: expected `require` or `off`"),
        (b"allow_warp = 'yes'", "expected true or false"),
        (
            b"transport_key = 0x2",
            "1:17: transport_key: expected text in quotes",
        ),
        (b"jwt_secret = hunter2", "1:14: not valid TOML"),
        (
            b"\njwt_secret = 'hunter2\xe9'",
            "2:22: the text is not UTF-8",
        ),
    ];
    for (file, expected) in faults {
        let error = added("gateway", file).unwrap_err();
        assert!(error.contains(expected), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
