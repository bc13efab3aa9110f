//! The results of tasks, as bytes.

use std::any::{Any, TypeId};

use tickwire_delta::internal::{read_exact, write_exact};
use tickwire_delta::{BitReader, BitWriter, Delta};

use super::TaskResult;
use crate::tasks::{Outcome, ResultType};

/// The types that the rules' loads, late replies and tasks give, so that a recording can hold them.
/// See [`Rules::declare_results`](crate::Rules::declare_results).
#[derive(Debug)]
pub struct TaskResults(Vec<Codec>);

#[derive(Debug)]
struct Codec {
    id: TypeId,
    write: fn(&dyn Any, &mut BitWriter),
    read: fn(&[u8]) -> Option<Box<dyn Any + Send>>,
}

impl TaskResults {
    pub(crate) fn new() -> Self {
        let mut results = Self(Vec::new());
        results.add::<()>();
        results
    }

    /// Declares the `T` of a task that gives a `Result<T, TaskError>`. It is stored to the bit, but
    /// for its skipped fields. `()` needs no declaring.
    pub fn add<T: Delta + Send + 'static>(&mut self) {
        self.0.push(Codec {
            id: TypeId::of::<T>(),
            write: |value, out| write_exact::<T>(value.downcast_ref().expect("it is a `T`"), out),
            read: |bytes| {
                let mut reader = BitReader::new(bytes);
                let value = read_exact::<T>(&mut reader).ok()?;
                reader.finish().ok()?;
                Some(Box::new(value))
            },
        });
    }

    pub(crate) fn pack(&self, expected: ResultType, outcome: &Outcome) -> TaskResult {
        match (outcome, self.find(expected)) {
            (Err(error), _) => TaskResult::Failed(error.clone()),
            (Ok(_), None) => TaskResult::Undeclared(expected.name.to_owned()),
            (Ok(value), Some(codec)) => {
                let mut out = BitWriter::new();
                (codec.write)(&**value, &mut out);
                TaskResult::Value(out.into_bytes())
            }
        }
    }

    /// The error is the name of the type that cannot be had.
    pub(crate) fn unpack(
        &self,
        expected: ResultType,
        result: TaskResult,
    ) -> Result<Outcome, String> {
        match result {
            TaskResult::Failed(error) => Ok(Err(error)),
            TaskResult::Undeclared(name) => Err(name),
            TaskResult::Value(bytes) => {
                let value = self.find(expected).and_then(|codec| (codec.read)(&bytes));
                value.map(Ok).ok_or_else(|| expected.name.to_owned())
            }
        }
    }

    fn find(&self, expected: ResultType) -> Option<&Codec> {
        self.0.iter().find(|codec| codec.id == expected.id)
    }
}
