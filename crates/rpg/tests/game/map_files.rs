//! Map files as people save them.

use tickwire_rpg::map::{Block, Map};

const CLEAN: &str = include_str!("../../maps/courtyard.json");
const MAPS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/maps");

fn clean() -> Map {
    Map::parse(CLEAN.as_bytes()).unwrap()
}

fn edited(from: &str, to: &str) -> String {
    assert!(CLEAN.contains(from), "{from}");
    CLEAN.replacen(from, to, 1)
}

fn complaint(text: impl AsRef<[u8]>) -> String {
    Map::parse(text.as_ref()).unwrap_err().to_string()
}

#[test]
fn every_part_of_a_file_is_read() {
    let map = clean();
    assert_eq!(map.bounds().max, [40.0, 30.0]);
    assert_eq!(map.ground(25.0, -2.5), 2.5);
    assert_eq!(
        map.blocks()[1],
        Block::new([-9.0, -7.0, 0.0], [-5.0, -3.0, 0.35])
    );
    assert_eq!(
        map.spawn_point("hilltop").unwrap().position,
        [25.0, -2.5, 2.5]
    );
    assert_eq!(
        map.portal_at([-35.0, 0.0, 4.0]).unwrap().target_map,
        "map_01"
    );
    assert_eq!(map.portal_at([-35.0, 0.0, 4.1]), None);
}

#[test]
fn the_start_is_the_default_spawn_point_or_else_the_first_or_the_middle() {
    let start = |text: String| Map::parse(text.as_bytes()).unwrap().start();
    let renamed = edited(r#""default", "x": 0"#, r#""gate", "x": 7"#);
    assert_eq!(
        start(renamed.replace("hilltop", "default")),
        [25.0, -2.5, 2.5]
    );
    assert_eq!(start(renamed), [7.0, 0.0, 0.0]);
    assert_eq!(
        start(edited("spawns", "unused").replace("-40", "-38")),
        [1.0, 0.0, 0.0]
    );
}

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let commented = format!("// Café\n{CLEAN}// the end");
    let marked = format!("\u{feff}{commented}");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let files: [Vec<u8>; 7] = [
        marked.clone().into(),
        commented.replace('\n', "\r\n").into(),
        commented.replace('\n', "\r").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&commented, u16::to_le_bytes),
        utf16(&commented, u16::to_be_bytes),
    ];
    for file in files {
        assert_eq!(Map::parse(&file).unwrap(), clean());
    }
}

#[test]
fn harmless_edits_make_no_difference() {
    for (from, to) in [
        (r#""boxes": ["#, r#"/* walls */ "BOXES": ["#),
        (r#""maxZ": 0.35 }"#, r#""maxZ": 0.35, },"#),
        (r#""z": 2.5"#, r#"" Z ": 25e-1"#),
        (
            r#""rows": 3"#,
            r#""rows": 3.0, "Rows": 3, "note": 1, "note": 2"#,
        ),
        (r#""y": 0 }"#, r#""y": 0, "z": null }"#),
        (
            r#""minX": -40, "minY": -30, "maxX": 40"#,
            r#""minX": 40, "minY": -30, "maxX": -40"#,
        ),
    ] {
        assert_eq!(
            Map::parse(edited(from, to).as_bytes()).unwrap(),
            clean(),
            "{to}"
        );
    }
}

#[test]
fn a_fault_is_reported_with_its_place_and_cause() {
    let long_name = format!("\"{}\"", "é".repeat(65));
    for (from, to, message) in [
        (
            r#""maxZ": 3.5"#,
            r#""maxZ": 3.5, "MAXZ": 4"#,
            "boxes[0].maxZ is given twice",
        ),
        (
            r#""maxZ": 0.35"#,
            r#""maxZ": "0.35""#,
            r#"boxes[1].maxZ is "0.35"; it must be a number without quotes"#,
        ),
        (
            r#""maxZ": 0.35"#,
            r#""maxZ": 0"#,
            "boxes[1] has minZ 0 and maxZ 0",
        ),
        (
            r#""maxZ": 0.35"#,
            r#""maxZ": 1e39"#,
            "boxes[1].maxZ is 1e39",
        ),
        (
            r#""maxZ": 0.35"#,
            r#""maxZ": 0,35"#,
            "line 9, column 76: key must be a string, at \"35 }\"",
        ),
        (r#""bounds""#, r#""limits""#, "bounds is missing"),
        (
            "1.25, ",
            "",
            "heightfield.heights has 11 numbers; 4 columns and 3 rows need 12",
        ),
        ("1.25", "null", "heightfield.heights[5] is null"),
        (r#""rows": 3"#, r#""rows": 2.5"#, "heightfield.rows is 2.5"),
        (
            "7.5",
            "/* é */ NaN",
            "line 4, column 56: expected value, at \"NaN,",
        ),
        (
            "hilltop",
            "hilltop\\u0000",
            "spawns[1].name is \"hilltop\\0\"; it must be text without",
        ),
        ("7.5", "0", "heightfield.cellSize is 0"),
        (
            "hilltop",
            "default",
            r#"spawns[1].name is "default"; it must be different"#,
        ),
        (r#""hilltop""#, &long_name, "spawns[1].name is"),
        (
            r#""x": 25"#,
            r#""x": 41"#,
            "spawns[1] is at (41, -2.5), outside the bounds",
        ),
        (
            r#""radius": 2"#,
            r#""radius": -2"#,
            "portals[0].radius is -2.0; it must be above 0",
        ),
        ("map_01", " ", "portals[0].targetMapId is"),
    ] {
        let complaint = complaint(edited(from, to));
        assert!(complaint.starts_with(message), "{to}: {complaint}");
    }
}

#[test]
fn files_that_are_not_maps_are_refused() {
    assert!(complaint("").starts_with("line 1, column 1"));
    assert!(complaint("[]").starts_with("the map is a list"));
    assert!(complaint(b"{\n\"caf\xe9\": 1}").starts_with("line 2, column 5: the text is neither"));
    assert!(complaint(CLEAN.repeat(2)).contains("trailing characters"));
    assert!(complaint("[".repeat(100_000)).contains("recursion limit"));
    for end in 0..CLEAN.trim_end().len() {
        assert!(Map::parse(&CLEAN.as_bytes()[..end]).is_err());
    }
}

#[test]
fn the_block_limit_is_inclusive() {
    let blocks = |count| Map::default().with_blocks(vec![Block::new([0.0; 3], [1.0; 3]); count]);
    assert!(blocks(Map::MAX_BLOCKS).is_ok());
    assert!(blocks(Map::MAX_BLOCKS + 1).is_err());
}

#[test]
fn a_map_id_finds_only_a_file_in_the_directory() {
    assert_eq!(Map::find(MAPS, "courtyard").unwrap(), Some(clean()));
    for id in ["absent", "", "../../maps/courtyard", "./courtyard"] {
        assert_eq!(Map::find(MAPS, id).unwrap(), None, "{id}");
    }
}
