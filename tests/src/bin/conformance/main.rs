//! Checks the crates against reference material kept outside the repository.

mod fields;
mod kcp;
mod kcp_go;
mod keyframe;
mod merger;
mod physics;
mod sealed;
mod suite;
mod traces;
mod wire;
mod wire_messages;
mod world;

use std::path::Path;
use std::process::ExitCode;

use suite::Suite;

type Checker = fn(&mut Suite) -> anyhow::Result<()>;

/// Each checker under the name that it reports as, and that a filter is matched against.
#[rustfmt::skip]
const CHECKERS: &[(&str, Checker)] = &[
    ("wire.json", wire::check),
    ("sealed.json", sealed::check),
    ("sealed.json (KCP)", kcp::check),
    ("kcp-go peer", kcp_go::check),
    ("movement.json", physics::check_movement),
    ("motor3d.json", physics::check_motor),
    ("projectile.json", physics::check_projectiles),
    ("hitbox_rewind.json", world::check_rewind),
    ("aoi.json", world::check_interest),
    ("snapshot_merger.json", merger::check),
    ("traces", traces::check),
    ("keyframe stream", keyframe::check),
];

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (dir, filter) = match &args[..] {
        [dir] => (dir, None),
        [dir, filter] => (dir, Some(filter.as_str())),
        _ => {
            eprintln!("Usage: conformance DIR [FILTER]");
            return ExitCode::from(2);
        }
    };
    let dir = Path::new(dir);
    if !dir.join("vectors").is_dir() {
        eprintln!("error: {} has no vectors directory", dir.display());
        return ExitCode::FAILURE;
    }

    let mut suite = Suite::new(dir);
    for (name, check) in CHECKERS {
        if filter.is_none_or(|filter| name.contains(filter)) {
            suite.run(name, check);
        }
    }
    if filter.is_none() {
        suite.require_every_file();
    }
    if suite.finish() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
