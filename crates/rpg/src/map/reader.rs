//! Parses a map file's JSON into [`Node`]s, keeping only what the [schema](super::schema) names.
//!
//! A list is refused at its first entry too many, and other values are passed over without being
//! stored, so no file takes more memory than its text and the largest valid map.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json_lenient::de::SliceRead;

use super::MapError;
use super::document::{Node, Path};
use super::schema::{self, Key, Shape};

/// The most bytes in a text that the map keeps.
const LONGEST_TEXT: usize = 4096;
/// A longer key is no misspelling of any.
const LONGEST_KEY: usize = 32;

pub(super) fn parse(text: &str) -> Result<Node, MapError> {
    // As lenient about escapes and control characters as the parser can be.
    let input = SliceRead::new(text.as_bytes(), true, true, true, true, true);
    let mut parser = serde_json_lenient::Deserializer::new(input);
    let fault = Cell::new(None);
    let reader = Reader {
        shape: Some(schema::MAP),
        path: Path::Root,
        fault: &fault,
    };
    let node = reader.deserialize(&mut parser);
    node.and_then(|node| parser.end().map(|()| node))
        .map_err(|error| fault.take().unwrap_or_else(|| syntax_error(text, &error)))
}

/// The parser counts columns in bytes and does not say what it found.
fn syntax_error(text: &str, error: &serde_json_lenient::Error) -> MapError {
    let line = text
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let before = line
        .char_indices()
        .take_while(|(at, _)| *at < error.column())
        .count()
        .saturating_sub(1);
    let found: String = line.chars().skip(before).take(16).collect();
    let place = format!(" at line {} column {}", error.line(), error.column());
    let mut cause = error.to_string().trim_end_matches(&place).to_owned();
    if !error.is_eof() && !found.is_empty() {
        cause = format!("{cause}, at {found:?}");
    }
    MapError::Syntax {
        line: error.line(),
        column: before + 1,
        cause,
    }
}

/// Reads one value.
#[derive(Clone, Copy)]
struct Reader<'a> {
    /// `None` to pass over it.
    shape: Option<Shape>,
    path: Path<'a>,
    /// Why the parser was stopped, since its own error can hold only text.
    fault: &'a Cell<Option<MapError>>,
}

impl Reader<'_> {
    fn stop<E: Error>(&self, path: Path<'_>, cause: String) -> E {
        self.fault
            .set(Some(MapError::invalid(path.to_string(), cause)));
        E::custom("stopped")
    }

    fn skipping(self) -> Self {
        Self {
            shape: None,
            ..self
        }
    }

    fn read_object<'de, A: MapAccess<'de>>(
        self,
        keys: &'static [Key],
        mut object: A,
    ) -> Result<Node, A::Error> {
        let mut entries: Vec<(&'static str, Node)> = Vec::new();
        // For each key, the first that resembles it if it is absent, and the first if it is there.
        let mut suspects = vec![[None, None]; keys.len()];
        while let Some(written) = object.next_key::<String>()? {
            if let Some(key) = keys.iter().find(|key| key.is(&written)) {
                let (shape, path) = (Some(key.shape), Path::Key(&self.path, key.name));
                let node = object.next_value_seed(Reader {
                    shape,
                    path,
                    ..self
                })?;
                match entries.iter().find(|(name, _)| *name == key.name) {
                    None => entries.push((key.name, node)),
                    Some((_, first)) if *first == node => {}
                    Some(_) => {
                        let cause = "is given twice with different values; remove one";
                        return Err(self.stop(path, cause.into()));
                    }
                }
                continue;
            }
            let node = object.next_value_seed(self.skipping())?;
            let nested = matches!(node, Node::List(_) | Node::Object(_));
            let written = written.trim();
            if written.len() > LONGEST_KEY || node == Node::Null {
                continue;
            }
            if nested && matches!(self.path, Path::Key(..)) && schema::is_part(written) {
                let cause = "belongs at the top of the file; check the braces before it";
                return Err(self.stop(Path::Key(&self.path, written), cause.into()));
            }
            for (key, suspects) in keys.iter().zip(&mut suspects) {
                for (has_it, suspect) in [false, true].into_iter().zip(suspects) {
                    if suspect.is_none() && key.resembles(written, nested, has_it) {
                        *suspect = Some(written.to_owned());
                    }
                }
            }
        }
        for (key, suspects) in keys.iter().zip(&suspects) {
            let has_it = entries.iter().any(|(name, _)| *name == key.name);
            if let Some(written) = &suspects[usize::from(has_it)] {
                let cause = format!(
                    "is not a key of a map; write {}, or start it with _ to have it ignored",
                    key.name
                );
                return Err(self.stop(Path::Key(&self.path, written), cause));
            }
        }
        Ok(Node::Object(entries))
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Node, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Number(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Node, E> {
        match self.shape {
            None => Ok(Node::Text(String::new())),
            Some(_) if value.len() <= LONGEST_TEXT => Ok(Node::Text(value.to_owned())),
            Some(_) => Err(self.stop(self.path, format!("is longer than {LONGEST_TEXT} bytes"))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        let Some(Shape::List(&item, most)) = self.shape else {
            while list.next_element_seed(self.skipping())?.is_some() {}
            return Ok(Node::List(items));
        };
        loop {
            let (shape, path) = (Some(item), Path::Index(&self.path, items.len()));
            match list.next_element_seed(Reader {
                shape,
                path,
                ..self
            })? {
                None => return Ok(Node::List(items)),
                Some(node) if items.len() < most => items.push(node),
                Some(_) => {
                    let cause = format!("has more than the limit of {most} entries");
                    return Err(self.stop(self.path, cause));
                }
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Node, A::Error> {
        if let Some(Shape::Object(keys)) = self.shape {
            return self.read_object(keys, object);
        }
        let skip = self.skipping();
        while object.next_entry_seed(skip, skip)?.is_some() {}
        Ok(Node::Object(Vec::new()))
    }
}
