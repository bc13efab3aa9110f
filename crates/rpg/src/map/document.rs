use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::MapError;

/// A JSON value that keeps repeated keys, so that they can be reported instead of overwritten.
#[derive(Debug, PartialEq)]
pub(super) enum Node {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn parse(text: &str) -> Result<Self, MapError> {
        serde_json_lenient::from_str_lenient(text).map_err(|error| syntax_error(text, &error))
    }

    pub(super) fn root(&self) -> Value<'_> {
        Value {
            node: self,
            path: Path::Root,
        }
    }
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

/// A node and where it is in the file.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    node: &'a Node,
    path: Path<'a>,
}

#[derive(Clone, Copy)]
enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'static str),
    Index(&'a Path<'a>, usize),
}

impl Value<'_> {
    /// The value under `key`, in any letter case and with any spaces around it. `null` is absent.
    pub(super) fn optional(&self, key: &'static str) -> Result<Option<Value<'_>>, MapError> {
        let Node::Object(entries) = self.node else {
            return Err(self.expected("an object"));
        };
        let path = Path::Key(&self.path, key);
        let mut matches = entries
            .iter()
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case(key));
        let Some((name, node)) = matches.next() else {
            return Ok(None);
        };
        if let Some((repeat, _)) = matches.find(|(_, other)| other != node) {
            let cause = format!(
                "is given twice with different values, as {name:?} and {repeat:?}; remove one"
            );
            return Err(MapError::invalid(path.to_string(), cause));
        }
        Ok((*node != Node::Null).then_some(Value { node, path }))
    }

    pub(super) fn required(&self, key: &'static str) -> Result<Value<'_>, MapError> {
        self.optional(key)?.ok_or_else(|| {
            MapError::invalid(Path::Key(&self.path, key).to_string(), "is missing or null")
        })
    }

    /// Reads each item of a list.
    pub(super) fn items<T>(
        &self,
        mut read: impl FnMut(Value<'_>) -> Result<T, MapError>,
    ) -> Result<Vec<T>, MapError> {
        let Node::List(nodes) = self.node else {
            return Err(self.expected("a list"));
        };
        let item = |(index, node)| {
            read(Value {
                node,
                path: Path::Index(&self.path, index),
            })
        };
        nodes.iter().enumerate().map(item).collect()
    }

    pub(super) fn number(&self) -> Result<f32, MapError> {
        match *self.node {
            Node::Number(number) if (number as f32).is_finite() => Ok(number as f32),
            Node::Number(_) => Err(self.expected("a number that fits a 32-bit float")),
            Node::Text(_) => Err(self.expected("a number without quotes")),
            _ => Err(self.expected("a number")),
        }
    }

    pub(super) fn count(&self) -> Result<usize, MapError> {
        match *self.node {
            Node::Number(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as usize),
            _ => Err(self.expected("a whole number without quotes, 0 or more")),
        }
    }

    /// Text without the spaces around it, not blank, and with nothing hidden in it.
    pub(super) fn text(&self) -> Result<String, MapError> {
        match self.node {
            Node::Text(text) if text.trim().contains(char::is_control) => {
                Err(self.expected("text without control characters"))
            }
            Node::Text(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
            _ => Err(self.expected("text that is not blank")),
        }
    }

    pub(super) fn expected(&self, wanted: &str) -> MapError {
        self.invalid(format!("is {}; it must be {wanted}", self.node))
    }

    pub(super) fn invalid(&self, cause: String) -> MapError {
        MapError::invalid(self.path.to_string(), cause)
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("the map"),
            Self::Key(Self::Root, key) => f.write_str(key),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{:?}", text.chars().take(80).collect::<String>()),
            Self::List(_) => f.write_str("a list"),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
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

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Node, A::Error> {
        let entries = std::iter::from_fn(|| object.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Node::Object)
    }
}
