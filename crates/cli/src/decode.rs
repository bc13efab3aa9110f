//! `tickwire decode`.

use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tickwire::seal::Claims;
use tickwire_seal::FrameSealer;
use tickwire_wire::{Envelope, FrameDecoder, Message};

use crate::{options, output};

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// Frames with their length prefixes, or one body without; spaces, colons, commas and 0x are
    /// ignored [default: read stdin]
    #[arg(value_name = "HEX")]
    hex: Vec<String>,
    /// Read the bytes from a file, raw or in hex
    #[arg(long, conflicts_with = "hex", value_name = "FILE")]
    file: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let bytes = if args.hex.is_empty() {
        let input = args
            .file
            .as_deref()
            .map_or_else(read_stdin, options::read)?;
        match encoding_rs::UTF_8.decode(&input).0 {
            text if is_hex_text(&text) => from_hex(&text)?,
            _ => input.clone(),
        }
    } else {
        from_hex(&args.hex.join(" "))?
    };
    print_frames(&bytes, output::result)
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin()
        .read_to_end(&mut input)
        .context("cannot read stdin")?;
    Ok(input)
}

/// No frame or body starts with a hex digit.
fn is_hex_text(text: &str) -> bool {
    text.trim_start()
        .starts_with(|first: char| first.is_ascii_hexdigit())
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    let words = text.split(|letter: char| letter.is_whitespace() || matches!(letter, ':' | ','));
    let digits: String = words
        .map(|word| word.strip_prefix("0x").unwrap_or(word))
        .collect();
    hex::decode(digits).context("the input is not hex")
}

/// Prints every frame that can be found, and fails if any could not be read.
fn print_frames(bytes: &[u8], mut print: impl FnMut(String) -> io::Result<()>) -> Result<()> {
    // Every valid prefix starts with a zero byte, and no body does.
    if *bytes.first().context("the input is empty")? != 0 {
        return Ok(print(describe(bytes)?)?);
    }
    let (mut frames, mut malformed) = (FrameDecoder::new(), 0);
    frames.push(bytes);
    while frames.buffered() > 0 {
        let offset = bytes.len() - frames.buffered();
        let body = frames
            .next_frame()
            .with_context(|| format!("bad length prefix at byte {offset}"))?
            .with_context(|| format!("the input ends inside the frame at byte {offset}"))?;
        let text = describe(body).unwrap_or_else(|error| {
            malformed += 1;
            format!("{} B, {}", body.len(), error.to_string().escape_debug())
        });
        print(format!("@{offset} {text}"))?;
    }
    ensure!(malformed == 0, "malformed frames: {malformed}");
    Ok(())
}

fn describe(body: &[u8]) -> Result<String> {
    let len = body.len();
    if let [FrameSealer::MARKER, _version, rest @ ..] = body {
        let sequence = rest.first_chunk().filter(|_| len >= FrameSealer::OVERHEAD);
        let sequence = u64::from_be_bytes(*sequence.context("a sealed frame is cut short")?);
        return Ok(format!("{len} B, sealed, sequence {sequence}"));
    }
    let envelope = Envelope::parse(body)?;
    let (message, encoding, number) = (envelope.decode()?, envelope.encoding(), envelope.number());
    let name = message.kind().map_or("unknown", |kind| kind.name());
    let mut text = format!("{len} B, {encoding:?}, {name} ({number})\n  {message:?}");
    if let Some(Ok(claims)) = token_in(&message).map(Claims::read_unverified) {
        text.push_str(&format!("\n  unverified {claims:?}"));
    }
    Ok(text)
}

fn token_in(message: &Message) -> Option<&str> {
    match message {
        Message::Auth(request) => Some(&request.token),
        Message::EnterWorldResp(response) => Some(&response.join_token),
        Message::JoinToken(request) => Some(&request.token),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(hex: &str) -> (Vec<String>, Result<(), String>) {
        let mut lines = Vec::new();
        let outcome = print_frames(&from_hex(hex).unwrap(), |line| {
            lines.push(line);
            Ok(())
        });
        (lines, outcome.map_err(|error| error.to_string()))
    }

    #[test]
    fn hex_is_read_as_tools_print_it() {
        assert_eq!(from_hex("0x08, 0x0A\r\n0b:0c").unwrap(), [8, 10, 11, 12]);
        assert!(from_hex("080").is_err());
        assert!(from_hex("zz").is_err());
    }

    #[test]
    fn a_bare_body_needs_no_prefix() {
        assert!(decoded("080a").0[0].starts_with("2 B, Protobuf, resync (10)"));
        let sealed = format!("c101 0000000000000102 {}", "00".repeat(16));
        assert_eq!(decoded(&sealed).0, ["26 B, sealed, sequence 258"]);
        assert!(decoded(&sealed[..sealed.len() - 2]).1.is_err());
    }

    #[test]
    fn a_bad_frame_fails_the_run_without_hiding_the_next() {
        let (lines, outcome) = decoded("00000001 08  00000002 0863");
        assert!(lines[0].starts_with("@0 1 B, malformed envelope"));
        assert!(lines[1].starts_with("@5 2 B, Protobuf, unknown (99)"));
        assert!(outcome.is_err());
    }

    #[test]
    fn a_cut_stream_names_the_place() {
        assert_eq!(
            decoded("00000002 080a 00000009 08").1.unwrap_err(),
            "the input ends inside the frame at byte 6"
        );
    }

    #[test]
    fn a_peers_text_cannot_steer_the_terminal() {
        let (lines, _) = decoded("080f 1206 0a04 1b5b324a");
        assert!(lines[0].contains(r"\u{1b}[2J"));
    }
}
