//! Packages the workspace, then uses it as a new user would: from the packages, and from git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{self, root};

const FIELDS: [&str; 7] = [
    "description",
    "license",
    "readme",
    "documentation",
    "keywords",
    "categories",
    "rust_version",
];
const FILES: [&str; 3] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT"];
const VERSION: &str = env!("CARGO_PKG_VERSION");
const PLUGIN: &str = "tickwire-bevy";
const GAME: &str = "examples/minimal.rs";

pub(crate) fn check() -> Result<()> {
    let names = published()?;
    // A new directory for each run, since cargo would take an older build of a package with the
    // same version for fresh.
    let directory = tempfile::Builder::new().prefix("tickwire-").tempdir()?;
    let outside = Outside(directory.path());

    println!("==> package");
    let mut package = outside.cargo("package --locked --allow-dirty");
    package.args(names.iter().map(|name| format!("--package={name}")));
    process::run(package.current_dir(root()))?;

    println!("==> from the packages");
    let patches = outside.unpack(&names)?;
    let config = outside.0.join("patches.toml");
    fs::write(&config, &patches)?;
    let game = outside.package("tickwire").join(GAME);
    let source = format!("version = {VERSION:?}");
    outside.play("dots-from-packages", &game, &source, &patches)?;
    let mut install = outside.install("from-packages");
    install.arg("--config").arg(&config);
    process::run(install.arg("--path").arg(outside.package("tickwire-cli")))?;
    outside.demo("from-packages")?;

    println!("==> the Bevy plugin");
    // Its own workspace cannot see the other packages, so it is checked against them afterwards.
    let mut package = outside.cargo("package --no-verify --exclude-lockfile --allow-dirty");
    process::run(package.current_dir(root().join("crates/bevy")))?;
    outside.unpack(&[PLUGIN.into()])?;
    let mut check = outside.cargo("check --all-features --config");
    process::run(check.arg(&config).current_dir(outside.package(PLUGIN)))?;

    println!("==> from git");
    let url = outside.commit_checkout()?;
    outside.play("dots-from-git", &game, &format!("git = {url:?}"), "")?;
    let mut install = outside.install("from-git");
    process::run(install.args(["--locked", "--git", &url, "tickwire-cli"]))?;
    outside.demo("from-git")?;

    println!("{} packages work outside the checkout", names.len() + 1);
    Ok(())
}

/// The packages that are meant for a registry, each checked for its metadata and licence files.
fn published() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for package in process::packages()? {
        if !package["publish"].is_null() {
            continue;
        }
        let name = package["name"].as_str().context("a package has no name")?;
        for field in FIELDS {
            let value = &package[field];
            let empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
            ensure!(!empty, "{name} has no `{field}`");
        }
        names.push(name.to_owned());
    }
    Ok(names)
}

/// A directory from which cargo cannot see the checkout or its settings.
struct Outside<'a>(&'a Path);

impl Outside<'_> {
    /// Every build shares one target directory and one cheap profile, and so its dependencies.
    fn cargo(&self, args: &str) -> Command {
        let mut command = process::cargo(args);
        command
            .current_dir(self.0)
            .env("CARGO_TARGET_DIR", self.0.join("target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
        command
    }

    fn package(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}-{VERSION}"))
    }

    /// Returns the manifest section that puts the packages in the registry's place.
    fn unpack(&self, names: &[String]) -> Result<String> {
        let mut patches = "[patch.crates-io]\n".to_owned();
        for name in names {
            let archive = format!("target/package/{name}-{VERSION}.crate");
            process::run(
                Command::new("tar")
                    .current_dir(self.0)
                    .args(["-xzf", &archive]),
            )?;
            let path = self.package(name);
            for file in FILES {
                ensure!(
                    path.join(file).is_file(),
                    "{name} is packaged without {file}"
                );
            }
            if name != "tickwire-cli" {
                patches += &format!("{name} = {{ path = {path:?} }}\n");
            }
        }
        Ok(patches)
    }

    /// Commits the checkout as it stands to a repository of its own, and returns the URL.
    fn commit_checkout(&self) -> Result<String> {
        let repository = self.0.join("tickwire.git");
        let identity = "-c user.name=xtask -c user.email=xtask@localhost -c commit.gpgsign=false";
        for args in [
            "init --quiet",
            "add --all",
            "commit --quiet --message=checkout",
        ] {
            let mut git = Command::new("git");
            git.current_dir(root())
                .env("GIT_DIR", &repository)
                .env("GIT_WORK_TREE", root());
            process::run(git.args(identity.split(' ').chain(args.split(' '))))?;
        }
        Ok(format!("file://{}", repository.display()))
    }

    /// Follows the tutorial in a new project, which gets tickwire from `source`.
    fn play(&self, name: &str, game: &Path, source: &str, patches: &str) -> Result<()> {
        process::run(&mut self.cargo(&format!("new --vcs none {name}")))?;
        let project = self.0.join(name);
        fs::copy(game, project.join("src/main.rs"))?;
        let manifest = project.join("Cargo.toml");
        let dependencies = format!(
            "tickwire = {{ {source} }}\n\
             [dev-dependencies]\n\
             tickwire = {{ {source}, features = [\"sim\"] }}\n\
             {patches}"
        );
        fs::write(&manifest, fs::read_to_string(&manifest)? + &dependencies)?;

        let printed = process::output(self.cargo("run").current_dir(&project))?;
        print!("{printed}");
        let seen = printed.matches("theirs").count();
        ensure!(seen == 2, "the two players did not see each other");
        process::run(self.cargo("test").current_dir(&project))
    }

    fn install(&self, prefix: &str) -> Command {
        self.cargo(&format!("install --debug --root {prefix}"))
    }

    fn demo(&self, prefix: &str) -> Result<()> {
        let mut demo = Command::new(self.0.join(prefix).join("bin/tickwire"));
        demo.args("demo --bots 2 --seconds 5 --json".split(' '));
        let report: Value = serde_json::from_str(&process::output(&mut demo)?)?;
        let checked = report["states_checked"].as_u64() > Some(0);
        ensure!(
            report["joined"] == 2 && checked && report["states_wrong"] == 0,
            "the installed demo reported {report}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_published_package_has_its_metadata_and_licences() {
        let names = published().unwrap();
        assert!(names.contains(&"tickwire".into()));
        assert!(!names.contains(&"xtask".into()));
        for name in names {
            let directory = root()
                .join("crates")
                .join(name.trim_start_matches("tickwire-"));
            assert!(
                FILES.iter().all(|file| directory.join(file).is_file()),
                "{name}"
            );
        }
    }
}
