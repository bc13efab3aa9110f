//! Loads vector files, runs cases and keeps the counts.

use std::collections::BTreeSet;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

pub(crate) struct Suite {
    dir: PathBuf,
    loaded: BTreeSet<String>,
    /// The running checker's sections, in the order first seen.
    sections: Vec<(String, Count)>,
    total: Count,
}

#[derive(Default)]
struct Count {
    passed: usize,
    failed: usize,
}

impl Suite {
    pub(crate) fn new(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            loaded: BTreeSet::new(),
            sections: Vec::new(),
            total: Count::default(),
        }
    }

    /// The directory that holds `vectors/`, `traces/` and `peers/`.
    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Reads a file in `vectors/`, which then counts as having a checker.
    pub(crate) fn load(&mut self, file: &str) -> Result<Value> {
        self.loaded.insert(file.to_owned());
        let path = self.dir().join("vectors").join(file);
        let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_json::from_slice(&text).with_context(|| format!("cannot parse {}", path.display()))
    }

    /// Runs `check` on each item of the array `cases`. Anything but a filled array is a failure.
    pub(crate) fn cases(
        &mut self,
        section: &str,
        cases: &Value,
        mut check: impl FnMut(&Value) -> Result<()>,
    ) {
        let cases = cases.as_array().map_or(&[][..], Vec::as_slice);
        if cases.is_empty() {
            self.fail(section, "the section has no cases");
        }
        for (index, case) in cases.iter().enumerate() {
            let name = case["name"]
                .as_str()
                .map_or_else(|| format!("#{index}"), str::to_owned);
            self.case(section, &name, || check(case));
        }
    }

    /// Runs one case. An error or a panic fails it.
    pub(crate) fn case(&mut self, section: &str, name: &str, check: impl FnOnce() -> Result<()>) {
        match guarded(check) {
            Ok(()) => self.section(section).passed += 1,
            Err(error) => self.fail(section, &format!("{name}: {error:#}")),
        }
    }

    pub(crate) fn run(&mut self, name: &str, check: impl FnOnce(&mut Self) -> Result<()>) {
        println!("{name}");
        match guarded(|| check(self)) {
            Err(error) => self.fail("setup", &format!("{error:#}")),
            Ok(()) if self.sections.is_empty() => self.fail("setup", "no case was run"),
            Ok(()) => {}
        }
        for (section, Count { passed, failed }) in self.sections.drain(..) {
            println!("  {section:<28} {passed:>4} of {}", passed + failed);
            self.total.passed += passed;
            self.total.failed += failed;
        }
    }

    /// Fails once for each file in `vectors/` that no checker loaded.
    pub(crate) fn require_every_file(&mut self) {
        self.run("vectors", |suite| {
            let mut files = Vec::new();
            for entry in fs::read_dir(suite.dir.join("vectors"))? {
                files.push(entry?.file_name().to_string_lossy().into_owned());
            }
            files.sort();
            for file in files {
                let checked = suite.loaded.contains(&file);
                suite.case("files with a checker", &file, || {
                    checked.then_some(()).context("no checker")
                });
            }
            Ok(())
        });
    }

    /// Prints the totals and returns whether the run succeeded.
    pub(crate) fn finish(self) -> bool {
        let Count { passed, failed } = self.total;
        println!("{passed} passed, {failed} failed");
        passed > 0 && failed == 0
    }

    fn fail(&mut self, section: &str, why: &str) {
        println!("  FAILED {section}: {why}");
        self.section(section).failed += 1;
    }

    fn section(&mut self, name: &str) -> &mut Count {
        let index = self
            .sections
            .iter()
            .position(|(known, _)| known == name)
            .unwrap_or_else(|| {
                self.sections.push((name.to_owned(), Count::default()));
                self.sections.len() - 1
            });
        &mut self.sections[index].1
    }
}

fn guarded(check: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| Err(anyhow!("panicked")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fields::same;

    fn passes(cases: Value) -> bool {
        let mut suite = Suite::new(Path::new("."));
        suite.run("test", |suite| {
            suite.case("other", "passes", || Ok(()));
            suite.cases("section", &cases, |case| same(case.as_u64().unwrap(), 1));
            Ok(())
        });
        suite.finish()
    }

    #[test]
    fn a_wrong_answer_or_a_panic_fails_the_run() {
        assert!(passes(json!([1, 1])));
        assert!(!passes(json!([1, 2])));
        assert!(!passes(json!([1, "text"])));
    }

    #[test]
    fn an_empty_or_absent_section_fails_the_run() {
        assert!(!passes(json!([])));
        assert!(!passes(Value::Null));
    }

    #[test]
    fn a_run_of_nothing_fails() {
        assert!(!Suite::new(Path::new(".")).finish());
    }
}
