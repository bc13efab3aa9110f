//! This package is what the tutorial says it is.

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

#[test]
fn the_game_is_that_of_the_first_steps() {
    let shared = include_str!("../src/lib.rs").replace("pub ", "");
    let (_, below_title) = shared.split_once("\n\n").unwrap();
    assert!(include_str!("../../../crates/tickwire/examples/minimal.rs").contains(below_title));
}

#[test]
fn the_profile_and_the_page_are_the_ones_shown() {
    let manifest = include_str!("../../../Cargo.toml");
    let profile = &manifest[manifest.find("[profile.page]").unwrap()..];
    for text in [profile, include_str!("../index.html")] {
        assert!(TUTORIAL.contains(&format!("\n{text}```")), "{text}");
    }
}
