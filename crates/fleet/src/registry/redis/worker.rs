//! The thread that talks to Redis, so that no caller ever waits for it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redis::RedisResult;
use web_time::Instant;

use super::exchange::{Exchange, MAX_BATCH};
use super::op::Op;
use super::store::{Connection, Store};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// The lock is never held across a call to Redis.
#[derive(Default)]
pub(super) struct Shared {
    exchange: Mutex<Exchange>,
    changed: Condvar,
}

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the exchange, and wakes the worker if that gave it something to do.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut Exchange) -> R) -> R {
        let mut exchange = self.lock();
        let outcome = change(&mut exchange);
        if !exchange.queue.is_empty() || exchange.closing || exchange.deadline().is_none() {
            self.changed.notify_one();
        }
        outcome
    }

    /// Waits for something to send. Gives `None` once the registry is dropped and all is sent.
    fn next_ops(&self) -> Option<Vec<Op>> {
        let mut exchange = self.lock();
        loop {
            let now = Instant::now();
            let ops = exchange.take_ops(now);
            if !ops.is_empty() {
                return Some(ops);
            } else if exchange.queue.is_empty() && exchange.closing {
                return None;
            } else if exchange.queue.is_empty() {
                let span = exchange.deadline().unwrap_or(now) - now;
                let woken = self.changed.wait_timeout(exchange, span);
                exchange = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }

    /// Waits before another try at connecting, and says whether one is still wanted.
    fn pause(&self) -> bool {
        let wanted = |exchange: &mut Exchange| !exchange.closing;
        let woken = self
            .changed
            .wait_timeout_while(self.lock(), RETRY_INTERVAL, wanted);
        wanted(&mut woken.unwrap_or_else(PoisonError::into_inner).0)
    }
}

pub(super) fn run(shared: &Shared, store: &mut Store, mut connection: Connection) {
    let address = store.address();
    while let Err(error) = converse(shared, connection) {
        shared.lock().handle_disconnected(Instant::now());
        tracing::warn!(
            address,
            error = store.explain(&error),
            "lost Redis; play goes on, and logins are refused meanwhile"
        );
        connection = loop {
            if !shared.pause() {
                return;
            }
            match store.connect() {
                Ok(connection) => break connection,
                Err(error) => tracing::debug!(
                    address,
                    error = store.explain(&error),
                    "Redis is still out of reach"
                ),
            }
        };
        shared.lock().handle_connected();
        tracing::warn!(address, "Redis is back");
    }
}

fn converse(shared: &Shared, mut connection: Connection) -> RedisResult<()> {
    while let Some(ops) = shared.next_ops() {
        for batch in ops.chunks(MAX_BATCH) {
            let outcome = connection.run(batch)?;
            let (mut exchange, now) = (shared.lock(), Instant::now());
            exchange.set_full(outcome.is_full);
            for (op, reply) in batch.iter().zip(&outcome.replies) {
                exchange.handle_reply(&op.reply, reply, now);
            }
        }
    }
    Ok(())
}
