//! Being asked to stop, or to save a recording.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::watch;

/// How many requests have come. A thread of its own counts them, whatever the others are stuck in.
static REQUESTS: OnceLock<watch::Receiver<u64>> = OnceLock::new();

static IS_URGENT: AtomicBool = AtomicBool::new(false);

/// Gives a future that ends at the next request to stop. From the first call on, such a request no
/// longer ends the process by itself.
pub(crate) fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut requests = match REQUESTS.get() {
        Some(requests) => {
            let mut requests = requests.clone();
            requests.mark_unchanged();
            requests
        }
        None => {
            let requests = listen()?;
            REQUESTS.get_or_init(|| requests).clone()
        }
    };
    Ok(async move { _ = requests.changed().await })
}

/// Calls `action` at each SIGUSR1 from now on, on a thread of its own.
#[cfg(unix)]
pub(crate) fn on_user_signal(action: impl Fn() + Send + 'static) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = signal_runtime()?;
    let mut signal = runtime.block_on(async { signal(SignalKind::user_defined1()) })?;
    std::thread::Builder::new().spawn(move || {
        while runtime.block_on(signal.recv()).is_some() {
            action();
        }
    })?;
    Ok(())
}

/// Windows has no such signal.
#[cfg(not(unix))]
pub(crate) fn on_user_signal(_: impl Fn() + Send + 'static) -> io::Result<()> {
    Ok(())
}

fn signal_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
}

pub(crate) fn is_listening() -> bool {
    REQUESTS.get().is_some()
}

pub(crate) fn was_requested() -> bool {
    REQUESTS.get().is_some_and(|count| *count.borrow() > 0)
}

/// Whether the system will end the process within seconds, whatever it is doing then.
pub(crate) fn is_urgent() -> bool {
    IS_URGENT.load(Ordering::SeqCst)
}

fn listen() -> io::Result<watch::Receiver<u64>> {
    let (counter, requests) = watch::channel(0);
    let runtime = signal_runtime()?;
    let _context = runtime.enter();
    count_requests(&counter)?;
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(requests)
}

/// Windows has a type for each signal, and no trait for them.
macro_rules! count {
    ($counter:expr, $signal:expr) => {
        count!($counter, $signal, urgent: false)
    };
    ($counter:expr, $signal:expr, urgent: $is_urgent:expr) => {{
        let (counter, mut signal) = ($counter.clone(), $signal);
        tokio::spawn(async move {
            while signal.recv().await.is_some() {
                IS_URGENT.fetch_or($is_urgent, Ordering::SeqCst);
                counter.send_modify(|count| *count += 1);
            }
        });
    }};
}

/// Ctrl-C, SIGTERM and SIGHUP.
#[cfg(unix)]
fn count_requests(counter: &watch::Sender<u64>) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    count!(counter, signal(SignalKind::interrupt())?);
    count!(counter, signal(SignalKind::terminate())?);
    // Listening replaces what the process inherited, so this is asked first.
    let outlives_its_terminal = is_under_nohup();
    let hangup = signal(SignalKind::hangup())?;
    if !outlives_its_terminal {
        count!(counter, hangup);
    }
    Ok(())
}

/// Ctrl-C, Ctrl-Break, and the end of the console, the user's session or the system.
#[cfg(windows)]
fn count_requests(counter: &watch::Sender<u64>) -> io::Result<()> {
    use tokio::signal::windows;
    count!(counter, windows::ctrl_c()?);
    count!(counter, windows::ctrl_break()?);
    // Windows ends the process when the handler of one of these returns, or after 5 s. tokio's
    // never returns while there is a listener, and these last as long as the process.
    count!(counter, windows::ctrl_close()?, urgent: true);
    count!(counter, windows::ctrl_logoff()?, urgent: true);
    count!(counter, windows::ctrl_shutdown()?, urgent: true);
    Ok(())
}

/// Whether SIGHUP, which is signal 1, was ignored from the start.
#[cfg(target_os = "linux")]
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 != 0)
}

/// Only `unsafe` code can ask here, but `nohup` never leaves stdout on a terminal.
#[cfg(all(unix, not(target_os = "linux")))]
fn is_under_nohup() -> bool {
    !io::IsTerminal::is_terminal(&io::stdout())
}
