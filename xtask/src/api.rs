//! The listing of the public API in `tests/api`, which makes a change to it show in review.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::process::{self, root};

/// Rewrites the listing.
pub(crate) fn write() -> Result<()> {
    for (path, listing) in listings()? {
        fs::write(path, listing)?;
    }
    Ok(())
}

/// Fails if the listing is not that of the code, and prints the lines that differ.
pub(crate) fn check() -> Result<()> {
    let mut differences = Vec::new();
    for (path, listing) in listings()? {
        let committed = fs::read_to_string(path).unwrap_or_default();
        differences.extend(changed_lines(&committed, &listing));
    }
    ensure!(
        differences.is_empty(),
        "the public API has changed; if that is meant, run `cargo xtask api`\n{}",
        differences.join("\n")
    );
    Ok(())
}

fn changed_lines(before: &str, after: &str) -> Vec<String> {
    let [before, after] = [before, after].map(|text| text.lines().collect::<BTreeSet<_>>());
    let removed = before.difference(&after).map(|line| format!("- {line}"));
    let added = after.difference(&before).map(|line| format!("+ {line}"));
    removed.chain(added).collect()
}

/// Each published library's file, and what belongs in it.
fn listings() -> Result<Vec<(PathBuf, String)>> {
    // Rustdoc's JSON output is unstable, so it needs `RUSTC_BOOTSTRAP`. Build scripts watch that
    // variable, and a directory of its own keeps them from rebuilding the other steps' work.
    let target = root().join("target/api");
    let mut doc = process::cargo("doc --locked --quiet --no-deps --lib --all-features");
    let mut libraries = Vec::new();
    for package in process::packages()? {
        let name = package["name"].as_str().context("a package has no name")?;
        let mut targets = package["targets"].as_array().into_iter().flatten();
        if package["publish"].is_null() && targets.any(|target| target["kind"][0] == "lib") {
            doc.args(["--package", name]);
            libraries.push(name.to_owned());
        }
    }
    doc.env("CARGO_TARGET_DIR", &target)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json");
    process::run(&mut doc)?;

    let listing = |name: String| {
        let json = target.join(format!("doc/{}.json", name.replace('-', "_")));
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .omit_auto_trait_impls(true)
            .omit_auto_derived_impls(true)
            .build()
            .context("`public-api` does not read this Rust's rustdoc output; use Rust 1.95")?;
        let path = root().join(format!("tests/api/{name}.txt"));
        Ok((path, api.to_string()))
    };
    libraries.into_iter().map(listing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_signature_shows_as_a_line_removed_and_one_added() {
        let changes = changed_lines("pub fn a()\npub fn b()\n", "pub fn a()\npub fn b(u8)\n");
        assert_eq!(changes, ["- pub fn b()", "+ pub fn b(u8)"]);
    }
}
