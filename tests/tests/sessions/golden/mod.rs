//! Pins the lane to the files in `tests/golden`.
//!
//! Each script runs twice. Once its own bytes go on the [`Tape`], which pins the encoders. Once the
//! committed bytes take their place, which pins the decoders even if both sides change alike.

mod inputs;
mod packets;
mod state;
mod types;
mod values;

use std::fmt::{Display, Write};
use std::fs;
use std::path::Path;

/// The transcript of a script: lines of a label and bytes, each followed by what they mean.
struct Tape {
    /// The committed file, when its bytes are to replace the encoders'.
    replaying: Option<String>,
    text: String,
}

impl Tape {
    fn comment(&mut self, comment: &str) {
        writeln!(self.text, "# {comment}").unwrap();
    }

    /// Takes what an encoder made, and gives `decode` what its peer receives.
    fn carry<D: IntoIterator<Item: Display>>(
        &mut self,
        label: &str,
        made: impl IntoIterator<Item = Vec<u8>>,
        mut decode: impl FnMut(&[u8]) -> D,
    ) {
        let mut messages: Vec<_> = made.into_iter().collect();
        if let Some(committed) = &self.replaying {
            let lines = committed.lines().filter_map(|line| line.split_once(':'));
            let ours = lines.filter(|(name, _)| *name == label);
            messages = ours.map(|(_, bytes)| unhex(bytes.trim())).collect();
        }
        for message in messages {
            let line = format!("{label}: {}", hex::encode(&message));
            writeln!(self.text, "{}", line.trim_end()).unwrap();
            for meaning in decode(&message) {
                writeln!(self.text, "    {meaning}").unwrap();
            }
        }
    }

    /// Bytes that both ends work out, and that therefore are never replayed.
    fn fact(&mut self, label: &str, bytes: &[u8]) {
        writeln!(self.text, "{label}: {}", hex::encode(bytes)).unwrap();
    }
}

fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}

fn check(file: &str, replay: bool, script: fn(&mut Tape)) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("golden")
        .join(file);
    let committed = fs::read_to_string(path).unwrap();
    let mut tape = Tape {
        replaying: replay.then(|| committed.clone()),
        text: String::new(),
    };
    script(&mut tape);
    if tape.text == committed {
        return;
    }
    let way = if replay { "decoded" } else { "encoded" };
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{way}-{file}"));
    fs::write(&kept, &tape.text).unwrap();
    let same = committed.lines().zip(tape.text.lines());
    let line = same.take_while(|(old, new)| old == new).count();
    panic!(
        "the lane has changed at {file}:{}; see \"Changing the lane\" in docs/lane.md\n\
         committed: {}\n{way}:   {}\nall of it is in {}",
        line + 1,
        committed.lines().nth(line).unwrap_or_default(),
        tape.text.lines().nth(line).unwrap_or_default(),
        kept.display(),
    );
}

macro_rules! pin {
    ($($name:ident: $script:path),*) => {$(
        mod $name {
            use super::*;

            const FILE: &str = concat!(stringify!($name), ".txt");

            #[test]
            fn the_same_bytes_are_written() {
                check(FILE, false, $script);
            }

            #[test]
            fn the_committed_bytes_mean_the_same() {
                check(FILE, true, $script);
            }
        }
    )*};
}

pin!(
    derived: values::script,
    snapshots: state::script,
    input: inputs::script,
    session: packets::script
);
