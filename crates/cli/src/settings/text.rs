//! A settings file's bytes as text, however an editor saved it.

use super::Fault;

/// The text without its byte order mark and with `\n` ending every line. If some bytes are neither
/// UTF-8 nor UTF-16, it ends before them.
pub(super) fn decode(bytes: &[u8]) -> (String, Option<Fault>) {
    // TOML starts with an ASCII character, so a zero byte gives away UTF-16 that has no mark.
    let (text, whole) = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            (valid.to_owned(), valid.len() == bytes.len())
        }
    };
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let fault = (!whole).then(|| Fault {
        at: text.len(),
        cause: "the text is neither UTF-8 nor UTF-16; save the file as UTF-8".to_owned(),
    });
    (text, fault)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let whole = text.encode_utf16().count() * 2 == bytes.len();
    (text, whole)
}

/// A space or a quote on the line of a byte that only looks like TOML's, as word processors leave.
pub(super) fn lookalike_near(text: &str, at: usize) -> Option<char> {
    let line = text.lines().nth(place(text, at).0 - 1)?;
    let deceives = |letter: &char| letter.is_whitespace() || "‘’“”\u{200b}".contains(*letter);
    line.chars()
        .filter(|letter| !letter.is_ascii())
        .find(deceives)
}

/// The line and column of a byte, from 1.
pub(super) fn place(text: &str, at: usize) -> (usize, usize) {
    let before = text.get(..at).unwrap_or(text);
    let column = before
        .chars()
        .rev()
        .take_while(|&letter| letter != '\n')
        .count();
    (before.matches('\n').count() + 1, column + 1)
}
