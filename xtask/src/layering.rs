//! Keeps each crate usable alone: light in dependencies, and whole under any choice of features.

use anyhow::{Result, ensure};

use crate::process;

/// Each crate may depend only on those before it.
const ORDER: [&str; 17] = [
    "tickwire-config",
    "tickwire-derive",
    "tickwire-delta",
    "tickwire-wire",
    "tickwire-seal",
    "tickwire-transport",
    "tickwire-game",
    "tickwire-predict",
    "tickwire-replica",
    "tickwire-replay",
    "tickwire-client",
    "tickwire-server",
    "tickwire-fleet",
    "tickwire-rpg",
    "tickwire-sim",
    "tickwire",
    "tickwire-cli",
];

/// A package with its features, and what it may not pull in.
const FORBIDDEN: [(&str, &[&str]); 11] = [
    ("tickwire-delta --all-features", &["tokio"]),
    ("tickwire-wire --all-features", &["tokio"]),
    ("tickwire-seal --all-features", &["tokio"]),
    (
        "tickwire-predict --all-features",
        &["tokio", "tickwire-transport", "tickwire-wire"],
    ),
    ("tickwire-sim --all-features", &["tokio"]),
    (
        "tickwire --no-default-features --features client-core",
        &["tokio"],
    ),
    (
        "tickwire --no-default-features --features client,tls,content,rpg",
        &["hyper", "redis", "tickwire-server"],
    ),
    (
        "tickwire --no-default-features --features server,tls,http",
        &["redis", "ureq", "tickwire-client", "tickwire-fleet"],
    ),
    ("tickwire", &["hyper", "redis", "rustls", "ureq"]),
    // A game that takes no browsers compiles nothing for them.
    (
        "tickwire --features content,http,redis,rpg,sim,tls",
        &[
            "quinn",
            "rcgen",
            "tungstenite",
            "wasm-bindgen",
            "wtransport",
        ],
    ),
    (
        "tickwire --all-features --target wasm32-unknown-unknown",
        &["ring", "tickwire-server", "tokio", "ureq"],
    ),
];

/// Choices that no other step builds. Those cover each crate's defaults, and everything at once.
const COMBINATIONS: [&str; 4] = [
    "tickwire --no-default-features",
    "tickwire --no-default-features --features content",
    "tickwire --no-default-features --features server",
    "tickwire-client --package tickwire-server --package tickwire-fleet --no-default-features",
];

pub(crate) fn check() -> Result<()> {
    for (place, package) in ORDER.iter().enumerate() {
        forbid(&format!("{package} --all-features"), &ORDER[place + 1..])?;
    }
    for (selection, dependencies) in FORBIDDEN {
        forbid(selection, dependencies)?;
    }
    for selection in COMBINATIONS {
        let args = format!("clippy --locked --quiet --package {selection} -- -D warnings");
        process::run(&mut process::cargo(&args))?;
    }
    Ok(())
}

fn forbid(selection: &str, dependencies: &[&str]) -> Result<()> {
    let args = format!("tree --locked --edges normal,build --prefix none --package {selection}");
    let tree = process::output(&mut process::cargo(&args))?;
    for name in tree.lines().filter_map(|line| line.split(' ').next()) {
        ensure!(!dependencies.contains(&name), "{selection} pulls in {name}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_indirect_dependency_is_found() {
        assert!(forbid("xtask", &["tokio"]).is_ok());
        assert_eq!(
            forbid("xtask", &["tokio", "prost"])
                .unwrap_err()
                .to_string(),
            "xtask pulls in prost"
        );
    }
}
