//! The store, and the way there and back.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;
use std::time::Duration;

use tickwire_game::ConfigError;
use tickwire_replica::{SaveKey, TaskError};
use tickwire_seal::Entropy;

use super::rows::{Rows, Value};
use super::with_backend;

/// The database of the running [`Simulation`](crate::Simulation), which all its servers share. It
/// keeps a value of any type for each user and character, and checks
/// [fences](tickwire_replica::Fence) as a real one should.
///
/// Use it in the work that the rules give to `World::load` and `World::save`.
/// [`set_store_conditions`](crate::Simulation::set_store_conditions) makes it slow or unreliable.
///
/// # Panics
///
/// Each method panics outside a simulated server's task.
#[derive(Clone, Copy, Debug, Default)]
pub struct Store;

/// How the [`Store`] behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoreConditions {
    /// The time from a request to its answer. It takes effect halfway. Default: 2 ms.
    pub delay: Duration,
    /// Up to this much is added to it, so requests can overtake each other. Default: none.
    pub jitter: Duration,
    /// The chance that a request fails. A third of those have no effect, a third have taken effect
    /// by then, and a third take effect afterwards, by up to twice `jitter`. Default: 0.
    pub failure: f64,
}

impl Default for StoreConditions {
    fn default() -> Self {
        Self::with_delay(Duration::from_millis(2))
    }
}

impl StoreConditions {
    /// A store that takes `delay` over each request, and never fails.
    pub fn with_delay(delay: Duration) -> Self {
        Self {
            delay,
            jitter: Duration::ZERO,
            failure: 0.0,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        ConfigError::require_span(self.delay, "delay", Duration::ZERO)?;
        ConfigError::require_span(self.jitter, "jitter", Duration::ZERO)?;
        let is_chance = (0.0..=1.0).contains(&self.failure);
        ConfigError::require(is_chance, "failure", "from 0 to 1")
    }
}

impl Store {
    /// What was last saved for the key's user and character, if anything.
    ///
    /// # Errors
    ///
    /// If the store fails, has seen a higher fence, or holds a value of another type.
    pub async fn load<T: Any + Clone>(self, key: SaveKey) -> Result<Option<T>, TaskError> {
        let Some(value) = request(Operation::Load(key)).await? else {
            return Ok(None);
        };
        let typed = (&*value as &dyn Any).downcast_ref().cloned();
        Ok(Some(typed.ok_or("the stored value has another type")?))
    }

    /// Replaces the value of the key's user and character.
    ///
    /// # Errors
    ///
    /// If the store fails, or has seen a higher fence.
    pub async fn save<T>(self, key: SaveKey, value: T) -> Result<(), TaskError>
    where
        T: Any + Debug + PartialEq + Send + Sync,
    {
        self.save_together([(key, value)]).await
    }

    /// Replaces all of these values or none.
    ///
    /// # Errors
    ///
    /// If the store fails, or has seen a higher fence for any of them.
    pub async fn save_together<T>(
        self,
        values: impl IntoIterator<Item = (SaveKey, T)>,
    ) -> Result<(), TaskError>
    where
        T: Any + Debug + PartialEq + Send + Sync,
    {
        let erase = |(key, value)| (key, Arc::new(value) as Arc<dyn Value>);
        let values = values.into_iter().map(erase).collect();
        request(Operation::Save(values)).await.map(drop)
    }
}

enum Operation {
    Load(SaveKey),
    Save(Vec<(SaveKey, Arc<dyn Value>)>),
}

type Answer = Result<Option<Arc<dyn Value>>, TaskError>;

/// With the place for its answer, while its task still waits for one.
type Request = (Operation, Weak<OnceLock<Answer>>);

pub(crate) struct Backend {
    pub(super) now: Duration,
    pub(crate) conditions: StoreConditions,
    pub(crate) rows: Rows,
    pub(crate) requests: u64,
    /// By the time at which each takes effect, and its number.
    on_the_way: BTreeMap<(Duration, u64), Request>,
    entropy: Entropy,
}

impl Backend {
    pub(crate) fn new(entropy: Entropy) -> Self {
        Self {
            now: Duration::ZERO,
            conditions: StoreConditions::default(),
            rows: Rows::default(),
            requests: 0,
            on_the_way: BTreeMap::new(),
            entropy,
        }
    }

    /// Carries out the requests that have arrived by `now`.
    pub(crate) fn advance(&mut self, now: Duration) {
        self.now = now;
        while let Some(next) = self.on_the_way.first_entry().filter(|it| it.key().0 <= now) {
            let ((_, number), (operation, answer)) = next.remove_entry();
            let answer = answer.upgrade().filter(|it| it.get().is_none());
            let result = match operation {
                Operation::Load(key) => self.rows.load(&key),
                Operation::Save(values) => {
                    (self.rows.save(number, values, answer.is_some())).map(|()| None)
                }
            };
            answer.map(|answer| answer.set(result));
        }
    }

    /// Sends a request on its way, and says when its answer is back.
    fn send(&mut self, operation: Operation, answer: &Arc<OnceLock<Answer>>) -> Duration {
        let StoreConditions { delay, jitter, .. } = self.conditions;
        let round_trip = delay + jitter.mul_f64(self.entropy.next_f64());
        let mut arrival = Some(round_trip / 2);
        if self.entropy.next_f64() < self.conditions.failure {
            answer.get_or_init(|| Err("the simulated store failed".into()));
            let lateness = jitter.mul_f64(2.0 * self.entropy.next_f64());
            let fates = [None, arrival, Some(round_trip + lateness)];
            arrival = fates[(self.entropy.next_f64() * 3.0) as usize];
        }
        self.requests += 1;
        if let Some(arrival) = arrival {
            let key = (self.now + arrival, self.requests);
            (self.on_the_way).insert(key, (operation, Arc::downgrade(answer)));
        }
        self.advance(self.now);
        self.now + round_trip
    }
}

async fn request(operation: Operation) -> Answer {
    let answer = Arc::new(OnceLock::new());
    let back = with_backend(|backend| backend.send(operation, &answer));
    poll_fn(|_| {
        let is_back = with_backend(|backend| backend.now >= back);
        let answer = answer.get().filter(|_| is_back).cloned();
        answer.map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
