//! The keys of a map file, the most entries of each list, and what counts as a misspelt key.
//!
//! Editors add keys of their own, so an unknown key is no error. One that resembles a known key is:
//! passing over it would load the map without that part. Resemblance is the optimal string
//! alignment distance, which counts a swap of two letters as one mistake.

use super::{Map, Terrain};

/// The most spawn points, and the most portals.
const MAX_PLACES: usize = 1 << 16;

/// What a value should be.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A number or text.
    Plain,
    /// At most this many items.
    List(&'static Shape, usize),
    Object(&'static [Key]),
}

pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    /// Other words for it, in lower case. They are reported like misspellings.
    synonyms: &'static [&'static str],
}

pub(super) const MAP: Shape = Shape::Object(PARTS);

const PARTS: &[Key] = &[
    key("bounds", Shape::Object(BOUNDS), &[]),
    key(
        "heightfield",
        Shape::Object(HEIGHTFIELD),
        &["heightmap", "terrain"],
    ),
    key(
        "boxes",
        Shape::List(&Shape::Object(BOX), Map::MAX_BLOCKS),
        &["blocks", "obstacles", "walls"],
    ),
    key(
        "spawns",
        Shape::List(&Shape::Object(SPAWN), MAX_PLACES),
        &["spawnpoints"],
    ),
    key(
        "portals",
        Shape::List(&Shape::Object(PORTAL), MAX_PLACES),
        &[],
    ),
];
const BOUNDS: &[Key] = &[plain("minX"), plain("minY"), plain("maxX"), plain("maxY")];
const HEIGHTFIELD: &[Key] = &[
    plain("originX"),
    plain("originY"),
    plain("cellSize"),
    plain("columns"),
    plain("rows"),
    key(
        "heights",
        Shape::List(&Shape::Plain, Terrain::MAX_SAMPLES),
        &[],
    ),
];
const BOX: &[Key] = &[
    plain("minX"),
    plain("minY"),
    plain("minZ"),
    plain("maxX"),
    plain("maxY"),
    plain("maxZ"),
];
const SPAWN: &[Key] = &[plain("name"), plain("x"), plain("y"), Z];
const PORTAL: &[Key] = &[
    plain("name"),
    plain("x"),
    plain("y"),
    Z,
    plain("radius"),
    plain("height"),
    plain("targetMapId"),
    plain("targetSpawn"),
];
/// Too short for a distance to tell a slip from another key, such as `rz`.
const Z: Key = key("z", Shape::Plain, &["zz", "posz", "zpos"]);

const fn key(name: &'static str, shape: Shape, synonyms: &'static [&'static str]) -> Key {
    Key {
        name,
        shape,
        synonyms,
    }
}

const fn plain(name: &'static str) -> Key {
    key(name, Shape::Plain, &[])
}

impl Key {
    /// Letter case and the spaces around a key do not count.
    pub(super) fn is(&self, written: &str) -> bool {
        written.trim().eq_ignore_ascii_case(self.name)
    }

    /// Whether an unknown key was probably meant to be this one, in an object that lacks this one
    /// or else `has_it` too. `nested` says that its value is a list or an object.
    pub(super) fn resembles(&self, written: &str, nested: bool, has_it: bool) -> bool {
        // Slips seldom hit the first letter, whereas `sounds` and `weights` are words of their own.
        let begins_alike = written
            .get(..1)
            .is_some_and(|first| first.eq_ignore_ascii_case(&self.name[..1]));
        // A mark in front, as in `_boxes`, switches a part off on purpose.
        if nested == matches!(self.shape, Shape::Plain) || written.starts_with(['_', '$', '/', '#'])
        {
            return false;
        }
        let letters = written.chars().filter(|c| c.is_alphanumeric());
        let letters: String = letters.flat_map(char::to_lowercase).collect();
        // A plural's missing `s` is not counted as a mistake.
        let name = self.name.to_ascii_lowercase();
        let distance =
            [&name, name.trim_end_matches('s')].map(|name| strsim::osa_distance(&letters, name));
        let distance = distance[0].min(distance[1]);
        match has_it {
            // Two lists, of which only one would be read.
            true => nested && begins_alike && distance <= 1,
            false => {
                (begins_alike && distance <= self.name.len() / 4)
                    || self.synonyms.contains(&&*letters)
            }
        }
    }
}

/// Whether a key names one of the map's own parts, as it does inside another after a lost brace.
pub(super) fn is_part(written: &str) -> bool {
    PARTS[1..].iter().any(|part| part.is(written))
}
