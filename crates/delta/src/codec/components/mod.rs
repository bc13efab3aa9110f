//! A value whose parts are chosen at run time, as an ECS's components are.

mod erased;
mod state;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt::{self, Debug};
use core::marker::PhantomData;

use derive_where::derive_where;

pub(crate) use self::erased::Pair;
use self::erased::{AnyState, AnyValue, Value};
use crate::fingerprint::{named, schema};
use crate::{Delta, Fingerprint};

/// Any mix of the types in a [`ComponentTable`], with at most one value of each: an entity of an
/// ECS. Each is quantized, predicted and interpolated as a field of a derived struct is.
///
/// A clone shares the values, so it is cheap. Reading one from bits takes the table: see
/// [`BitReader::with_components`](crate::BitReader::with_components). It does not look for presses.
///
/// ```
/// use tickwire_delta::{Baseline, BitReader, BitWriter, ComponentTable, Components, Quantized, View};
///
/// let mut table = ComponentTable::default();
/// let health = table.add::<u8>("Health", None);
/// let name = table.add::<String>("Name", None);
///
/// let mut orc = Components::default();
/// orc.insert(&health, 80);
///
/// let (mut bits, mut received) = (BitWriter::new(), Baseline::<Components>::default());
/// Baseline::default().write(&Quantized::new(&orc, View::Public), None, &mut bits);
/// let reader = &mut BitReader::new(bits.as_bytes()).with_components(Some(&table));
/// received.read(View::Public, None, reader)?;
/// assert_eq!(received.value().get(&health), Some(&80));
/// assert_eq!(received.value().get(&name), None);
/// # Ok::<(), tickwire_delta::DecodeError>(())
/// ```
#[derive(Clone, Default)]
pub struct Components(Arc<[Arc<dyn AnyValue>]>);

/// The types that a [`Components`] can hold. Both ends must add the same ones, in the same order.
#[derive(Clone, Debug, Default)]
pub struct ComponentTable(Arc<Vec<Arc<Kind>>>);

/// Names one entry of a [`ComponentTable`].
#[derive_where(Clone, Debug)]
pub struct ComponentKey<T>(Arc<Kind>, PhantomData<fn() -> T>);

type Locate = dyn Fn(&dyn Any) -> Option<[f32; 3]> + Send + Sync;

#[derive_where(Debug)]
struct Kind {
    index: usize,
    name: &'static str,
    fingerprint: Fingerprint,
    #[derive_where(skip)]
    blank: fn() -> Box<dyn AnyState>,
    #[derive_where(skip)]
    locate: Option<Box<Locate>>,
}

impl ComponentTable {
    /// Adds a type, which may be there already under another `name`. `position` says where an
    /// entity that has it is.
    pub fn add<T: Delta + Debug + Send + Sync + 'static>(
        &mut self,
        name: &'static str,
        position: Option<fn(&T) -> [f32; 3]>,
    ) -> ComponentKey<T> {
        let locate = position.map(|position| -> Box<Locate> {
            Box::new(move |value| value.downcast_ref().map(position))
        });
        let kind = Arc::new(Kind {
            index: self.0.len(),
            name,
            fingerprint: Fingerprint::of::<T>(),
            blank: erased::blank::<T>,
            locate,
        });
        Arc::make_mut(&mut self.0).push(Arc::clone(&kind));
        ComponentKey(kind, PhantomData)
    }

    /// A hash of the names and [`Fingerprint`]s of its entries, in order.
    pub fn fingerprint(&self) -> u64 {
        self.0.iter().fold(0, |hash, kind| {
            schema("and", &[hash, named(kind.name, kind.fingerprint.get())])
        })
    }
}

impl<T> ComponentKey<T> {
    /// How many entries were added before this one.
    pub fn index(&self) -> usize {
        self.0.index
    }
}

impl Components {
    /// The value of one component. It has the same address in every clone that has not changed it.
    pub fn get<T: 'static>(&self, key: &ComponentKey<T>) -> Option<&T> {
        self.at(key.index())?.value().downcast_ref()
    }

    /// Adds a component, or replaces its value.
    pub fn insert<T: Delta + Debug + Send + Sync + 'static>(
        &mut self,
        key: &ComponentKey<T>,
        value: T,
    ) {
        let kind = Arc::clone(&key.0);
        let part: Arc<dyn AnyValue> = Arc::new(Value { kind, value });
        match self.find(key.index()) {
            Ok(nth) => Arc::make_mut(&mut self.0)[nth] = part,
            Err(nth) => {
                let (before, after) = self.0.split_at(nth);
                self.0 = before.iter().chain([&part]).chain(after).cloned().collect();
            }
        }
    }

    /// Removes a component, and says whether it was there.
    pub fn remove<T>(&mut self, key: &ComponentKey<T>) -> bool {
        let Ok(nth) = self.find(key.index()) else {
            return false;
        };
        let (before, after) = (&self.0[..nth], &self.0[nth + 1..]);
        self.0 = before.iter().chain(after).cloned().collect();
        true
    }

    /// The [index](ComponentKey::index) of each component that it has, in rising order.
    pub fn indexes(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|part| part.kind().index)
    }

    /// What the first of its components that has a [position](ComponentTable::add) says.
    pub fn position(&self) -> Option<[f32; 3]> {
        (self.0.iter()).find_map(|part| part.kind().locate.as_ref()?(part.value()))
    }

    fn at(&self, index: usize) -> Option<&dyn AnyValue> {
        Some(&*self.0[self.find(index).ok()?])
    }

    fn find(&self, index: usize) -> Result<usize, usize> {
        (self.0).binary_search_by_key(&index, |part| part.kind().index)
    }
}

impl Debug for Components {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|part| (part.kind().name, part.debug()));
        f.debug_map().entries(parts).finish()
    }
}
