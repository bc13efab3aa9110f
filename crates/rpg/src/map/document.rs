//! A parsed map file, and reading typed values from it with errors that say where they are.

use std::fmt;

use super::MapError;

/// A JSON value. An object has each key once, as the schema spells it.
#[derive(Debug, PartialEq)]
pub(super) enum Node {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Object(Vec<(&'static str, Node)>),
}

impl Node {
    pub(super) fn root(&self) -> Value<'_> {
        Value {
            node: self,
            path: Path::Root,
        }
    }
}

/// A node and where it is in the file.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    node: &'a Node,
    path: Path<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Value<'_> {
    /// The value under `key`. `null` is absent.
    pub(super) fn optional(&self, key: &'static str) -> Result<Option<Value<'_>>, MapError> {
        let Node::Object(entries) = self.node else {
            return Err(self.expected("an object"));
        };
        let path = Path::Key(&self.path, key);
        let found = entries
            .iter()
            .find(|(name, node)| *name == key && *node != Node::Null);
        Ok(found.map(|(_, node)| Value { node, path }))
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
            Self::Key(Self::Root, key) => key.escape_debug().fmt(f),
            Self::Key(parent, key) => write!(f, "{parent}.{}", key.escape_debug()),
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
