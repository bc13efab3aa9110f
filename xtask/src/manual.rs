//! Keeps the manual true: its links lead somewhere, and the tutorial's code is code that CI runs.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::root;

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The lines of `code` that are not blank, without their indentation.
fn flatten(code: &str) -> String {
    let lines = code.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn rust_blocks(page: &str) -> Vec<String> {
    let fenced = page.split("```").skip(1).step_by(2);
    let code = fenced.filter_map(|block| block.strip_prefix("rust\n"));
    code.map(flatten).collect()
}

fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let mut title = heading.trim_start_matches('#').trim().to_lowercase();
        title.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
        title.replace(' ', "-")
    };
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

fn broken_links(path: &Path, page: &str) -> Vec<String> {
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = match file {
            "" => path.to_owned(),
            _ => path.with_file_name(file),
        };
        target.exists() && (anchor.is_empty() || anchors(&read(&target)).contains(&anchor.into()))
    };
    let prose = prose(page);
    let links = prose.split("](").skip(1);
    links
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|link| !link.contains("://") && !leads_somewhere(link))
        .map(|link| format!("{}: {link}", path.display()))
        .collect()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap();
    let top = fs::read_dir(root()).unwrap();
    let paths = docs.chain(top).map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

#[test]
fn every_link_leads_somewhere() {
    let broken = pages().flat_map(|path| broken_links(&path, &read(&path)));
    assert_eq!(broken.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_page_starts_with_its_title() {
    let untitled = pages().filter(|path| !read(path).starts_with("# "));
    assert_eq!(untitled.collect::<Vec<_>>(), [] as [PathBuf; 0]);
}

#[test]
fn a_missing_page_or_heading_is_a_broken_link() {
    let page = "[a](tutorial.md#3-the-game) [b](tutorial.md#no-such) [c](no-such.md)";
    assert_eq!(broken_links(&root().join("docs/any.md"), page).len(), 2);
}

#[test]
fn the_tutorial_is_made_of_its_two_examples() {
    let tutorial = read("docs/tutorial.md");
    let (first_game, later) = tutorial.split_once("\n## 7.").unwrap();

    let minimal = read("crates/tickwire/examples/minimal.rs");
    assert!(minimal.lines().count() <= 120);
    let (_, below_title) = minimal.split_once('\n').unwrap();
    let (shown, _runs_main) = below_title.rsplit_once("#[test]").unwrap();
    assert_eq!(rust_blocks(first_game).concat(), flatten(shown));

    let online = flatten(&read("crates/tickwire/examples/online.rs"));
    let excerpts = rust_blocks(later);
    assert!(!excerpts.is_empty());
    for excerpt in excerpts {
        assert!(online.contains(&excerpt), "not in online.rs:\n{excerpt}");
    }
}
