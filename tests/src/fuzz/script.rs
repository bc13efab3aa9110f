//! A fuzz input as a sequence of steps.
//!
//! Steps are parted by a marker and not by lengths, so that a mutation that grows or shrinks one
//! leaves the rest as they were.

const MARKER: &[u8] = b"\xf5|\xf5";
/// Bounds the work of one input.
const MAX_STEPS: usize = 256;

/// Each step's operation, its one-byte argument and its bytes.
pub(super) fn steps(input: &[u8]) -> impl Iterator<Item = (u8, u8, &[u8])> {
    let mut rest = Some(input);
    let parts = std::iter::from_fn(move || {
        let bytes = rest.take()?;
        let end = bytes.windows(MARKER.len()).position(|at| at == MARKER);
        rest = end.map(|end| &bytes[end + MARKER.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    });
    let steps = parts.filter_map(|part| match part {
        [operation, argument, bytes @ ..] => Some((*operation, *argument, bytes)),
        _ => None,
    });
    steps.take(MAX_STEPS)
}

/// Writes what [`steps`] reads.
#[derive(Clone, Default)]
pub(super) struct Script(pub(super) Vec<u8>);

impl Script {
    pub(super) fn step(
        &mut self,
        operation: u8,
        argument: u8,
        bytes: impl AsRef<[u8]>,
    ) -> &mut Self {
        let step = [&[operation, argument], bytes.as_ref(), MARKER];
        self.0.extend(step.concat());
        self
    }
}

/// The first bytes as an array, padded with zeros.
pub(super) fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}
