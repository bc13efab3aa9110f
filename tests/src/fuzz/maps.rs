//! Map files.

use tickwire_rpg::map::Map;

/// A map that loads has ground wherever a player can be.
pub(super) fn run(input: &[u8]) {
    let map = match Map::parse(input) {
        Ok(map) => map,
        Err(error) => return assert!(!error.to_string().contains(char::is_control), "{error:?}"),
    };
    let ([x, y, z], bounds) = (map.start(), map.bounds());
    assert!(bounds.contains(x, y));
    assert!(z.is_finite());
    for [x, y] in [bounds.min, bounds.max, [x, y]] {
        assert!(map.ground(x, y).is_finite());
        map.portal_at([x, y, z]);
    }
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let clean = include_str!("map_seed.json");
    let edited = format!("\u{feff}// é\r\n{}", clean.replace(" }", ", /* */ }"));
    let small = r#"{"BOUNDS":{"minX":-1e3,"minY":0,"maxX":1,"maxY":1}}"#;
    let small = format!("\u{feff}{small}");
    vec![
        clean.into(),
        edited.into(),
        small.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        small.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ]
}
