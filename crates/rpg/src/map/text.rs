use super::MapError;

/// The text of a file in UTF-8 or UTF-16, without its byte order mark and with `\n` ending every
/// line.
pub(super) fn decode(bytes: &[u8]) -> Result<String, MapError> {
    // JSON starts with an ASCII character, so a zero byte gives away UTF-16 that has no mark.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn utf8(bytes: &[u8]) -> Result<String, MapError> {
    match bytes.utf8_chunks().next() {
        Some(chunk) if !chunk.invalid().is_empty() => Err(undecodable_after(chunk.valid())),
        chunk => Ok(chunk.map_or("", |chunk| chunk.valid()).to_owned()),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, MapError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| undecodable_after(&text))?);
    }
    if odd_byte.is_empty() {
        Ok(text)
    } else {
        Err(undecodable_after(&text))
    }
}

fn undecodable_after(text: &str) -> MapError {
    MapError::Syntax {
        line: text.matches('\n').count() + 1,
        column: text.chars().rev().take_while(|&c| c != '\n').count() + 1,
        cause: "the text is neither UTF-8 nor UTF-16; save the file as UTF-8".into(),
    }
}
