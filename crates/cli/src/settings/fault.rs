//! Saying where a settings file is wrong, and why.

/// What is wrong, and at which byte of the text. It never repeats a value, which may be a secret.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) at: usize,
    pub(super) cause: String,
}

pub(super) const BACKSLASH: &str =
    "a backslash between double quotes starts an escape, so put a Windows path in single quotes";

impl Fault {
    /// The parser's complaint, or a plainer one if the line shows a common slip.
    pub(super) fn of_syntax(text: &str, error: &toml::de::Error) -> Self {
        let at = error.span().map_or(0, |span| span.start);
        let line = text
            .lines()
            .nth(position(text, at).0 - 1)
            .unwrap_or_default();
        // Word processors leave spaces and quotes that only look like TOML's.
        let deceives = |letter: &char| letter.is_whitespace() || "‘’“”\u{200b}".contains(*letter);
        let cause = match line
            .chars()
            .filter(|letter| !letter.is_ascii())
            .find(deceives)
        {
            Some(letter) => format!(
                "the line has U+{:04X}; retype its spaces and quotes",
                u32::from(letter)
            ),
            None if line.contains('\\') && line.contains('"') => {
                format!("{}; {BACKSLASH}", error.message())
            }
            None => error.message().to_owned(),
        };
        let cause = format!("not valid TOML: {cause}");
        Self { at, cause }
    }
}

/// The line and column of a byte, from 1.
pub(super) fn position(text: &str, at: usize) -> (usize, usize) {
    let before = text.get(..at).unwrap_or(text);
    let line = before.rsplit('\n').next().unwrap_or_default();
    (before.matches('\n').count() + 1, line.chars().count() + 1)
}
