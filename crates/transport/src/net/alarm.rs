//! Waking tasks on time where timed waits are coarse.
//!
//! Windows ends a wait for a socket or a condition variable only on its clock interrupt, every
//! 15.6 ms. `thread::sleep` is precise there, but cannot be interrupted. So one thread for the whole
//! process waits coarsely while the next deadline is far, and takes short sleeps once it is near.
//!
//! The usual cure, `timeBeginPeriod`, is one that Windows 11 may ignore while a program's window
//! is hidden.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use web_time::Instant;

/// How late a coarse wait can end: its start and its end are each rounded to an interrupt.
const COARSE_ERROR: Duration = Duration::from_millis(32);
/// The longest sleep, and so how late a deadline can be that is set during one.
const NAP: Duration = Duration::from_millis(1);

static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule::new());
/// Signalled when the schedule has a new first deadline.
static HAS_NEW_FIRST: Condvar = Condvar::new();

/// A deadline, and a number that tells equal ones apart.
type Key = (Instant, u64);

/// One place in the schedule, which is given up when this is dropped.
#[derive(Debug, Default)]
pub(super) struct Alarm(Option<Key>);

impl Alarm {
    /// Is ready once it has rung for `deadline`. Until then, it is set to wake the task.
    pub(super) fn poll(&mut self, deadline: Instant, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(key) = self.0.filter(|key| key.0 == deadline) {
            // No waker is dropped under the lock, since that may drop a task with an alarm.
            let old = (lock().wakers.get_mut(&key))
                .map(|waker| std::mem::replace(waker, cx.waker().clone()));
            return old.map_or(Poll::Ready(()), |_| Poll::Pending);
        }
        start_thread();
        let (key, is_first) = lock().add(deadline, cx.waker().clone());
        *self = Self(Some(key));
        if is_first {
            HAS_NEW_FIRST.notify_one();
        }
        Poll::Pending
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let _waker = self.0.and_then(|key| lock().wakers.remove(&key));
    }
}

struct Schedule {
    wakers: BTreeMap<Key, Waker>,
    added: u64,
}

/// What the thread does next.
enum Step {
    Wake(Waker),
    /// Precise, and deaf to new deadlines.
    Sleep(Duration),
    /// Coarse, and ended by a new first deadline.
    Wait(Duration),
}

impl Schedule {
    const fn new() -> Self {
        Self {
            wakers: BTreeMap::new(),
            added: 0,
        }
    }

    /// Also says whether no other deadline comes before this one.
    fn add(&mut self, deadline: Instant, waker: Waker) -> (Key, bool) {
        self.added += 1;
        let key = (deadline, self.added);
        self.wakers.insert(key, waker);
        (key, self.wakers.keys().next() == Some(&key))
    }

    fn step(&mut self, now: Instant) -> Step {
        let Some(first) = self.wakers.first_entry() else {
            return Step::Wait(Duration::MAX);
        };
        match first.key().0.saturating_duration_since(now) {
            Duration::ZERO => Step::Wake(first.remove()),
            left if left <= COARSE_ERROR => Step::Sleep(left.min(NAP)),
            left => Step::Wait(left - COARSE_ERROR),
        }
    }
}

fn start_thread() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let thread = thread::Builder::new().name("tickwire-alarm".to_owned());
        if let Err(error) = thread.spawn(run) {
            tracing::warn!(%error, "cannot start a thread, so timers may be 16 ms late");
        }
    });
}

fn run() {
    loop {
        let mut schedule = lock();
        match schedule.step(Instant::now()) {
            Step::Wake(waker) => {
                drop(schedule);
                waker.wake();
            }
            Step::Sleep(span) => {
                drop(schedule);
                thread::sleep(span);
            }
            Step::Wait(span) => drop(HAS_NEW_FIRST.wait_timeout(schedule, span)),
        }
    }
}

fn lock() -> MutexGuard<'static, Schedule> {
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERRUPT: Duration = Duration::from_micros(15_625);
    /// What a high-resolution sleep takes beyond its length.
    const OVERSLEEP: Duration = Duration::from_micros(500);

    /// The thread on a virtual Windows, with times since its start.
    struct Windows {
        schedule: Schedule,
        start: Instant,
        now: Duration,
        naps: u32,
    }

    impl Windows {
        fn new() -> Self {
            Self {
                schedule: Schedule::new(),
                start: Instant::now(),
                now: Duration::ZERO,
                naps: 0,
            }
        }

        fn set(&mut self, deadline: Duration) -> bool {
            let waker = Waker::noop().clone();
            self.schedule.add(self.start + deadline, waker).1
        }

        /// Takes one step, and says whether that woke a task.
        fn step(&mut self) -> bool {
            let interrupts = |span: Duration| span.as_nanos().div_ceil(INTERRUPT.as_nanos()) as u32;
            match self.schedule.step(self.start + self.now) {
                Step::Wake(_) => return true,
                Step::Sleep(span) => {
                    self.now += span + OVERSLEEP;
                    self.naps += 1;
                }
                Step::Wait(span) => {
                    self.now = INTERRUPT * (interrupts(self.now) + interrupts(span));
                }
            }
            false
        }

        fn next_ring(&mut self) -> Duration {
            while !self.step() {}
            self.now
        }
    }

    #[test]
    fn ticks_of_any_rate_are_on_time_on_a_coarse_clock() {
        for rate in [1, 10, 20, 30, 60, 64, 128, 1000] {
            let mut windows = Windows::new();
            for tick in 1..=200 {
                let due = Duration::from_secs(tick) / rate;
                windows.set(due);
                let rang = windows.next_ring();
                assert!((due..=due + OVERSLEEP).contains(&rang), "{rate}: {rang:?}");
            }
        }
    }

    #[test]
    fn a_deadline_that_is_set_during_a_sleep_waits_one_nap_at_most() {
        let mut windows = Windows::new();
        windows.set(INTERRUPT);
        windows.step();
        assert!(windows.set(Duration::ZERO));
        assert!(windows.next_ring() <= NAP + OVERSLEEP);
        assert!(windows.next_ring() >= INTERRUPT);
    }

    #[test]
    fn a_far_deadline_costs_few_wake_ups() {
        let mut windows = Windows::new();
        assert!(windows.set(Duration::from_secs(60)));
        assert!(!windows.set(Duration::from_secs(61)));
        windows.next_ring();
        assert!(windows.naps <= 32, "{}", windows.naps);
    }

    #[test]
    fn an_alarm_keeps_one_place_and_none_once_dropped() {
        let (mut alarm, cx) = (Alarm::default(), &mut Context::from_waker(Waker::noop()));
        let keys = [1, 2].map(|hours| {
            let deadline = Instant::now() + Duration::from_secs(3600 * hours);
            assert!(alarm.poll(deadline, cx).is_pending());
            alarm.0.unwrap()
        });
        let are_set = || keys.map(|key| lock().wakers.contains_key(&key));
        assert_eq!(are_set(), [false, true]);
        drop(alarm);
        assert_eq!(are_set(), [false, false]);
    }
}
