//! Keeps heavy dependencies out of the crates that are meant to be used alone.

use anyhow::{Result, ensure};

use crate::process;

/// A package, and what it may not pull in whichever features are on.
const FORBIDDEN: [(&str, &str); 5] = [
    ("tickwire-delta", "tokio"),
    ("tickwire-predict", "tokio"),
    ("tickwire-seal", "tokio"),
    ("tickwire-wire", "tokio"),
    ("tickwire-client", "hyper"),
];

pub(crate) fn check() -> Result<()> {
    FORBIDDEN
        .iter()
        .try_for_each(|(package, dependency)| forbid(package, dependency))
}

fn forbid(package: &str, dependency: &str) -> Result<()> {
    let args =
        format!("tree --all-features --edges normal,build --prefix none --package {package}");
    let tree = process::output(&mut process::cargo(&args))?;
    let found = tree
        .lines()
        .any(|line| line.split(' ').next() == Some(dependency));
    ensure!(!found, "{package} pulls in {dependency}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_indirect_dependency_is_found() {
        assert!(forbid("xtask", "tokio").is_ok());
        assert_eq!(
            forbid("xtask", "prost").unwrap_err().to_string(),
            "xtask pulls in prost"
        );
    }
}
