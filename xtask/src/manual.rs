//! Keeps the manual true: its links lead somewhere, and the code that it teaches with is compiled.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::root;

const GUIDES_CODE: &str = "crates/tickwire/tests/guides";

fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let wanted = |path: &PathBuf| path.extension().is_some_and(|it| it == extension);
    paths.filter(wanted).collect()
}

fn pages() -> Vec<PathBuf> {
    let folders = [".", "docs", "docs/guides"];
    folders.map(|folder| files_in(folder, "md")).concat()
}

/// The pages that a newcomer copies code from.
fn teaching_pages() -> Vec<PathBuf> {
    let pages = [
        "README.md",
        "docs/tutorial.md",
        "docs/concepts.md",
        "docs/troubleshooting.md",
    ];
    let mut pages = pages.map(|page| root().join(page)).to_vec();
    pages.extend(files_in("docs/guides", "md"));
    pages
}

/// The lines of `code` that are not blank, without their indentation. Each follows a line break, so
/// that an excerpt matches only from the start of a line.
fn flatten(code: &str) -> String {
    let lines = code.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(|line| ["\n", line]).collect()
}

/// Also those marked `ignore` or the like, which are held to the same rule.
fn rust_blocks(page: &str) -> Vec<String> {
    let fenced = page.split("```").skip(1).step_by(2);
    let blocks = fenced.filter_map(|block| block.strip_prefix("rust")?.split_once('\n'));
    blocks.map(|(_, code)| flatten(code)).collect()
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

/// The file and the anchor of each link within the repository.
fn links(path: &Path, page: &str) -> Vec<(PathBuf, String)> {
    let resolve = |link: &str| match link.split_once('#').unwrap_or((link, "")) {
        ("", anchor) => (path.to_owned(), anchor.to_owned()),
        (file, anchor) => (path.with_file_name(file), anchor.to_owned()),
    };
    let prose = prose(page);
    let links = prose.split("](").skip(1);
    links
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|link| !link.contains("://"))
        .map(resolve)
        .collect()
}

fn broken_links(path: &Path, page: &str) -> Vec<String> {
    let is_broken = |(file, anchor): &(PathBuf, String)| {
        !file.exists() || !(anchor.is_empty() || anchors(&read(file)).contains(anchor))
    };
    let broken = links(path, page).into_iter().filter(is_broken);
    broken
        .map(|(file, anchor)| format!("{}: {}#{anchor}", path.display(), file.display()))
        .collect()
}

/// The page's Rust that is in no source file that it links to. A line `// ...` skips any lines.
fn unfounded_code(path: &Path, page: &str) -> Vec<String> {
    let files = links(path, page).into_iter().map(|(file, _)| file);
    let sources = files.filter(|file| file.extension().is_some_and(|it| it == "rs"));
    let sources: Vec<_> = sources.map(|file| flatten(&read(file))).collect();
    let is_quoted = |block: &str, source: &str| {
        let mut parts = block.split("\n// ...");
        let rest = parts.try_fold(source, |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some()
    };
    let mut blocks = rust_blocks(page);
    blocks.retain(|block| !sources.iter().any(|source| is_quoted(block, source)));
    blocks
}

#[test]
fn every_link_leads_somewhere() {
    let pages = pages();
    let broken = pages.iter().flat_map(|it| broken_links(it, &read(it)));
    assert_eq!(broken.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_missing_page_or_heading_is_a_broken_link() {
    let page = "[a](tutorial.md#3-the-game) [b](tutorial.md#no-such) [c](no-such.md)";
    assert_eq!(broken_links(&root().join("docs/any.md"), page).len(), 2);
}

#[test]
fn every_page_starts_with_its_title() {
    let mut untitled = pages();
    untitled.retain(|path| !read(path).starts_with("# "));
    assert_eq!(untitled, [] as [PathBuf; 0]);
}

#[test]
fn every_page_is_in_the_index() {
    let index = root().join("docs/README.md");
    let listed = links(&index, &read(&index));
    let mut missing = [files_in("docs", "md"), files_in("docs/guides", "md")].concat();
    missing.retain(|page| *page != index && listed.iter().all(|(file, _)| file != page));
    assert_eq!(missing, [] as [PathBuf; 0]);
}

#[test]
fn teaching_pages_quote_the_sources_that_they_link_to() {
    for path in teaching_pages() {
        let unfounded = unfounded_code(&path, &read(&path));
        assert!(
            unfounded.is_empty(),
            "{} links to no file that has:{}",
            path.display(),
            unfounded.join("\n")
        );
    }
}

#[test]
fn code_that_is_altered_reordered_or_unlinked_is_unfounded() {
    let link = "[it](../crates/tickwire/examples/minimal.rs)";
    for (link, code, is_founded) in [
        (link, "\nstruct Dots;\n// ...\nstruct OneDotEach;", true),
        (link, "\nstruct OneDotEach;\n// ...\nstruct Dots;", false),
        (link, "\nstruct Spots;", false),
        (link, ",ignore\nstruct Spots;", false),
        ("", "\nstruct Dots;", false),
    ] {
        let page = format!("{link}\n```rust{code}\n```");
        let unfounded = unfounded_code(&root().join("docs/any.md"), &page);
        assert_eq!(unfounded.is_empty(), is_founded, "{page}");
    }
}

#[test]
fn the_tutorials_first_steps_add_up_to_its_example() {
    let tutorial = read("docs/tutorial.md");
    let (first_game, _) = tutorial.split_once("\n## 7.").unwrap();
    let minimal = read("crates/tickwire/examples/minimal.rs");
    assert!(minimal.lines().count() <= 120);
    let (_, below_title) = minimal.split_once('\n').unwrap();
    let (shown, _runs_main) = below_title.rsplit_once("#[test]").unwrap();
    assert_eq!(rust_blocks(first_game).concat(), flatten(shown));
}

/// A reader who pastes a guide's blocks in order gets its whole module, and CI runs that.
#[test]
fn each_guide_starts_with_the_whole_of_its_module() {
    let modules = read(format!("{GUIDES_CODE}/main.rs"));
    for path in files_in(GUIDES_CODE, "rs") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        if ["main", "dots", "readme"].contains(&name) {
            continue;
        }
        assert!(modules.contains(&format!("mod {name};")), "{name}");
        let code = flatten(&read(&path));
        // One that adds to the tutorial's game leaves out the imports that stand for it.
        let added = code.split_once("\nuse crate::dots::");
        let code = added.map_or(&*code, |(_, rest)| rest.split_once(';').unwrap().1);
        let page = read(format!("docs/guides/{}.md", name.replace('_', "-")));
        let shown = rust_blocks(&page).concat();
        assert!(shown.starts_with(code), "{name}.rs is not its page's code");
    }
}

#[test]
fn the_guides_add_to_the_tutorials_own_game() {
    let copy = read(format!("{GUIDES_CODE}/dots.rs")).replace("pub(crate) ", "");
    let (_, below_title) = copy.split_once('\n').unwrap();
    assert!(read("crates/tickwire/examples/minimal.rs").contains(below_title));
}
