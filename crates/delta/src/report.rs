use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::codec::context::Probe;

/// Where the bits go, by field and by enum variant.
///
/// [`Baseline::write_measured`](crate::Baseline::write_measured) fills it, and `Display` prints
/// it as a table. Plain writes carry no trace of it.
#[derive(Clone, Debug, Default)]
pub struct SizeReport {
    nodes: Vec<Node>,
    /// The node being written, and the bit at which it began, for each level entered.
    open: Vec<(usize, usize)>,
    values: u64,
    bits: u64,
}

/// One field or variant in a [`SizeReport`].
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub struct SizeEntry {
    /// Variant and field names joined by dots, such as `Player.position`.
    pub path: String,
    /// The bits it took, with those of its own fields.
    pub bits: u64,
    /// How often it was written. A field at rest is not.
    pub writes: u64,
}

#[derive(Clone, Debug)]
struct Node {
    parent: Option<usize>,
    name: &'static str,
    bits: u64,
    writes: u64,
}

impl SizeReport {
    /// An empty report.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of values measured.
    pub fn values(&self) -> u64 {
        self.values
    }

    /// Their bits in all. What no entry accounts for went on flags and variant indices.
    pub fn bits(&self) -> u64 {
        self.bits
    }

    /// Every field and variant that was written, each followed by its own fields.
    pub fn entries(&self) -> Vec<SizeEntry> {
        self.entries_under(None, "")
    }

    fn entries_under(&self, parent: Option<usize>, prefix: &str) -> Vec<SizeEntry> {
        let mut entries = Vec::new();
        let nodes = self.nodes.iter().enumerate();
        for (index, node) in nodes.filter(|(_, node)| node.parent == parent) {
            let path = format!("{prefix}{}", node.name);
            let inner = self.entries_under(Some(index), &format!("{path}."));
            let Node { bits, writes, .. } = *node;
            entries.push(SizeEntry { path, bits, writes });
            entries.extend(inner);
        }
        entries
    }

    pub(crate) fn count_value(&mut self, bits: usize) {
        self.values += 1;
        self.bits += bits as u64;
    }
}

impl Probe for &mut SizeReport {
    fn enter(&mut self, name: &'static str, position: usize) {
        let parent = self.open.last().map(|(index, _)| *index);
        let is_it = |node: &Node| node.parent == parent && node.name == name;
        let index = self.nodes.iter().position(is_it).unwrap_or_else(|| {
            self.nodes.push(Node {
                parent,
                name,
                bits: 0,
                writes: 0,
            });
            self.nodes.len() - 1
        });
        self.open.push((index, position));
    }

    fn leave(&mut self, position: usize) {
        if let Some((index, start)) = self.open.pop() {
            self.nodes[index].bits += (position - start) as u64;
            self.nodes[index].writes += 1;
        }
    }
}

impl fmt::Display for SizeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = self.entries();
        let (path, bits, writes) = ("all".into(), self.bits, self.values);
        rows.push(SizeEntry { path, bits, writes });
        let paths = rows.iter().map(|row| row.path.len());
        let width = paths.fold("field".len(), usize::max);
        writeln!(f, "{:width$}     writes  bits/write   share", "field")?;
        for SizeEntry { path, bits, writes } in rows {
            let each = bits as f64 / writes.max(1) as f64;
            let share = 100.0 * bits as f64 / self.bits.max(1) as f64;
            writeln!(f, "{path:width$} {writes:10} {each:11.2} {share:6.1}%")?;
        }
        Ok(())
    }
}
