//! A timer that keeps to the millisecond on every system.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::time::Sleep;
use web_time::Instant;

use super::alarm::Alarm;

/// Whether tokio's timers fire only on the system's clock interrupt, every 15.6 ms.
const IS_TOKIO_COARSE: bool = cfg!(windows);

/// Wakes a task at a deadline. It is for what players would feel: ticks, frames and pacing.
#[derive(Debug)]
pub struct Timer {
    sleep: Pin<Box<Sleep>>,
    /// Rings on time where `sleep` would be late.
    alarm: Option<Alarm>,
}

impl Timer {
    /// A timer for `deadline`. It must be made inside a tokio runtime.
    pub fn at(deadline: Instant) -> Self {
        Self {
            sleep: Box::pin(tokio::time::sleep_until(deadline.into())),
            alarm: IS_TOKIO_COARSE.then(Alarm::default),
        }
    }

    /// When it is due.
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline().into_std()
    }

    /// Moves the deadline, whether or not it has passed.
    pub fn reset(&mut self, deadline: Instant) {
        if deadline != self.deadline() {
            self.sleep.as_mut().reset(deadline.into());
        }
    }

    /// Is ready from the deadline on.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let deadline = self.sleep.deadline();
        let has_rung = |alarm: &mut Alarm| alarm.poll(deadline.into_std(), cx).is_ready();
        // A test may have paused tokio's clock, and that one decides.
        if self.alarm.as_mut().is_some_and(has_rung) && deadline <= tokio::time::Instant::now() {
            return Poll::Ready(());
        }
        self.sleep.as_mut().poll(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::{Arc, mpsc};
    use std::task::{Wake, Waker};
    use std::time::Duration;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn as_on_windows(deadline: Instant) -> Timer {
        Timer {
            alarm: Some(Alarm::default()),
            ..Timer::at(deadline)
        }
    }

    struct Bell(mpsc::Sender<()>);

    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            self.0.send(()).ok();
        }
    }

    #[test]
    fn it_fires_although_tokios_timers_never_do() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let never_run = runtime.enable_time().build().unwrap();
        let _context = never_run.enter();
        let (bell, rings) = mpsc::channel();
        let waker = Waker::from(Arc::new(Bell(bell)));
        let cx = &mut Context::from_waker(&waker);

        let mut timer = as_on_windows(Instant::now() + HOUR);
        assert!(timer.poll(cx).is_pending());
        for millis in [0, 3, 50] {
            timer.reset(Instant::now() + Duration::from_millis(millis));
            while timer.poll(cx).is_pending() {
                rings.recv_timeout(Duration::from_secs(60)).unwrap();
            }
            assert!(Instant::now() >= timer.deadline());
        }
        timer.reset(Instant::now() + HOUR);
        assert!(timer.poll(cx).is_pending());
    }

    #[tokio::test(start_paused = true)]
    async fn it_follows_a_paused_clock() {
        let start = tokio::time::Instant::now();
        for deadline in [start + Duration::from_nanos(1), start + HOUR] {
            let mut timer = as_on_windows(deadline.into_std());
            poll_fn(|cx| timer.poll(cx)).await;
            assert!(tokio::time::Instant::now() >= deadline);
        }
    }
}
