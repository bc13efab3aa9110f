//! Map files as people save them.

use std::collections::BTreeSet;
use std::fs;

use tickwire_game::Game;
use tickwire_rpg::Rpg;
use tickwire_rpg::content::{AbilityId, Content, Delivery, Effect, StatusId};
use tickwire_rpg::map::{Block, Map, MapError, Terrain};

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
    assert_eq!(map.spawn_point("hilltop").unwrap(), [25.0, -2.5, 2.5]);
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
        start(renamed.replace("hilltop", "Default")),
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
    let files: [Vec<u8>; 6] = [
        marked.clone().into(),
        commented.replace('\n', "\r\n").into(),
        commented.replace('\n', "\r").into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        commented.replacen('\n', "\r", 1).into(),
    ];
    for file in files {
        assert_eq!(Map::parse(&file).unwrap(), clean());
    }
    let unmarked = utf16(&commented, u16::to_le_bytes);
    assert!(complaint(unmarked).contains("byte order mark"));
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
    let (twice, deep) = (CLEAN.repeat(2), "[".repeat(100_000));
    let latin_1 = b"{\n\"caf\xe9\": 1}";
    let files = [&b""[..], latin_1, twice.as_bytes(), deep.as_bytes()];
    let places = files.map(|file| match Map::parse(file) {
        Err(MapError::Syntax { line, column, .. }) => (line, column),
        other => panic!("{other:?}"),
    });
    assert_eq!(places, [(1, 1), (2, 5), (22, 1), (1, 128)]);
    assert_eq!(invalid_path("[]"), "the map");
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
    assert_eq!(Map::find(MAPS, "courtyard").unwrap(), clean());
    for id in [
        "",
        "../maps/courtyard",
        "./courtyard",
        "..\\courtyard",
        "C:courtyard",
    ] {
        assert!(
            matches!(Map::find(MAPS, id), Err(MapError::BadId(_))),
            "{id}"
        );
    }
}

#[test]
fn a_missing_map_is_an_error_that_lists_the_maps_there_are() {
    for id in ["absent", "courtyard.json", "courtyard "] {
        let Err(MapError::NotFound { others, .. }) = Map::find(MAPS, id) else {
            panic!("{id} was found");
        };
        assert_eq!(others, ["courtyard.json"]);
    }
    let no_folder = Map::find(format!("{MAPS}/absent"), "courtyard");
    assert!(matches!(no_folder, Err(MapError::Read { .. })));
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file()
        .set_len(Map::MAX_FILE_BYTES as u64 + 1)
        .unwrap();
    let used = allocation_counter::measure(|| match Map::read(&file) {
        Err(MapError::InFile { cause, .. }) => assert!(matches!(*cause, MapError::TooLarge)),
        other => panic!("{other:?}"),
    });
    assert!(used.bytes_max < 4096, "{}", used.bytes_max);
}

fn hash(text: &str) -> u64 {
    Rpg::new(Map::parse(text.as_bytes()).unwrap()).data_hash()
}

#[test]
fn the_hash_is_the_same_on_every_platform_and_for_every_spelling() {
    assert_eq!(hash(CLEAN), 318_005_188_892_121_845);
    for (from, to) in [
        ("0.35", "35e-2 /* low */"),
        ("hilltop", "hillto\u{302}p"),
        (r#""x": 0,"#, r#""note": 1, "X": -0.0,"#),
        (r#""minX": -9"#, r#""minX": -9.0"#),
    ] {
        assert_eq!(hash(&edited(from, to)), hash(CLEAN), "{to}");
    }
}

#[test]
fn the_hash_changes_with_every_part_of_the_map_and_the_content() {
    let edits = [
        ("-40", "-41"),
        ("1.25", "1.5"),
        ("7.5", "7"),
        (r#""columns": 4, "rows": 3"#, r#""columns": 3, "rows": 4"#),
        ("0.35", "0.36"),
        ("-2.5", "-2"),
        ("-37", "-36"),
    ];
    let changes: [fn(&mut Content); 4] = [
        |_| {},
        |content| {
            content
                .abilities
                .get_mut(&AbilityId::SNARE)
                .unwrap()
                .cooldown *= 2
        },
        |content| {
            content
                .abilities
                .get_mut(&AbilityId::SNARE)
                .unwrap()
                .delivery = Delivery::Caster
        },
        |content| content.statuses.get_mut(&StatusId::ROOT).unwrap().effect = Effect::Stun,
    ];
    let mut hashes = BTreeSet::from(edits.map(|(from, to)| hash(&edited(from, to))));
    hashes.extend(changes.map(|change| {
        let mut content = Content::default();
        change(&mut content);
        Rpg::new(clean()).with_content(content).data_hash()
    }));
    assert_eq!(hashes.len(), edits.len() + changes.len());
}

#[test]
fn a_misspelt_key_is_named() {
    for (from, to, path) in [
        ("boxes", "boxs", "boxs"),
        ("boxes", "box", "box"),
        ("boxes", "blocks", "blocks"),
        ("heightfield", "height_field", "height_field"),
        ("heightfield", "hieghtfeild", "hieghtfeild"),
        ("heightfield", "heightMap", "heightMap"),
        ("spawns", "spawn", "spawn"),
        ("spawns", "spwan", "spwan"),
        ("spawns", "spawn_points", "spawn_points"),
        ("portals", "Portal", "Portal"),
        ("bounds", "bonuds", "bonuds"),
        ("cellSize", "cell_size", "heightfield.cell_size"),
        (r#""z""#, r#""zz""#, "spawns[1].zz"),
        (r#""spawns""#, r#""boxs": [], "spawns""#, "boxs"),
        (
            r#""maxY": 30"#,
            r#""maxY": 30, "boxes": []"#,
            "bounds.boxes",
        ),
    ] {
        assert_eq!(invalid_path(edited(from, to)), path, "{to}");
    }
}

#[test]
fn the_keys_of_other_tools_are_passed_over() {
    let large = format!(r#""splat": [{}0]"#, "0,".repeat(Terrain::MAX_SAMPLES));
    for extra in [
        r#""$schema": "map.json", "name": "Courtyard", "version": 2"#,
        r#""spawn": "default", "terrain": "grass", "spawners": [{ "x": 1, "y": 2, }]"#,
        r#""_boxes": [{ "minX": 1 }], "editor": { "boxs": [] }"#,
        r#""sounds": [], "pawns": [], "rounds": {}"#,
        &large,
    ] {
        let text = edited(r#""bounds""#, &format!(r#"{extra}, "bounds""#));
        assert_eq!(Map::parse(text.as_bytes()).unwrap(), clean());
    }
    let text = edited(r#""x": 0,"#, r#""x": 0, "yaw": 1, "rz": 2, "w": 3,"#);
    assert_eq!(Map::parse(text.as_bytes()).unwrap(), clean());
}

#[test]
fn an_oversized_part_is_refused_before_the_rest_is_parsed() {
    let heights = format!(r#""heights": [{}"#, "0,".repeat(4097 * 4097));
    let entries = |key| format!(r#""{key}": [{}"#, "{},".repeat(2_000_000));
    for (from, to, path) in [
        (r#""heights": ["#, heights, "heightfield.heights"),
        (r#""boxes": ["#, entries("boxes"), "boxes"),
        (r#""spawns": ["#, entries("spawns"), "spawns"),
        (r#""portals": ["#, entries("portals"), "portals"),
        ("map_01", "m".repeat(1 << 20), "portals[0].targetMapId"),
    ] {
        let text = edited(from, &to);
        let used = allocation_counter::measure(|| assert_eq!(invalid_path(&text), path));
        assert!(used.bytes_max < 100 << 20, "{path}: {}", used.bytes_max);
    }
}

#[test]
fn a_map_of_any_name_is_found() {
    let folder = tempfile::tempdir().unwrap();
    for id in ["Old Town", "café", "第一章", "v1..2"] {
        fs::write(folder.path().join(format!("{id}.json")), CLEAN).unwrap();
        assert_eq!(Map::find(&folder, id).unwrap(), clean(), "{id}");
    }
}

fn invalid_path(text: impl AsRef<[u8]>) -> String {
    match Map::parse(text.as_ref()) {
        Err(MapError::Invalid { path, .. }) => path,
        other => panic!("{:?}", other.map(drop)),
    }
}
