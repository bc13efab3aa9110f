//! Generates the committed Protobuf bindings from `proto/`, without protoc.

use std::fs;

use anyhow::{Context, Result, ensure};
use prost_build::{Config, Module};

use crate::process::root;

const BINDINGS: &str = "crates/wire/src/generated/messages.rs";
const PACKAGE: &str = "rpgmmo.wire.v1";
/// The fields that hold tokens, which their messages' `Debug` leaves out.
const TOKENS: [(&str, &str); 3] = [
    ("AuthRequest", "token"),
    ("EnterWorldResponse", "join_token"),
    ("JoinTokenRequest", "token"),
];

pub(crate) fn write() -> Result<()> {
    fs::write(root().join(BINDINGS), generate()?)
        .with_context(|| format!("cannot write {BINDINGS}"))
}

pub(crate) fn check() -> Result<()> {
    let committed = fs::read_to_string(root().join(BINDINGS))
        .with_context(|| format!("cannot read {BINDINGS}"))?;
    ensure!(
        committed == generate()?,
        "{BINDINGS} does not match proto/; run `cargo xtask codegen`"
    );
    Ok(())
}

fn generate() -> Result<String> {
    let descriptors = protox::compile(["wire.proto"], [root().join("proto")])?;
    let module = Module::from_protobuf_package_name(PACKAGE);
    let files = descriptors
        .file
        .into_iter()
        .map(|file| (module.clone(), file));
    let mut config = Config::new();
    for (message, field) in TOKENS {
        let path = format!(".{PACKAGE}.{message}");
        config.message_attribute(&path, "#[::derive_where::derive_where(Debug)]");
        config.field_attribute(format!("{path}.{field}"), "#[derive_where(skip)]");
    }
    config
        .skip_debug(TOKENS.map(|(message, _)| format!(".{PACKAGE}.{message}")))
        .enum_attribute(".", "#[non_exhaustive]")
        .generate(files.collect())?
        .remove(&module)
        .context("prost-build generated nothing")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_bindings_are_current() {
        super::check().unwrap();
    }
}
