//! What every server's process does besides serving.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io, thread};

use rustix::net::{getsockname, sockopt};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use rustix::time::{ClockId, clock_gettime};

use crate::report::{Listening, ServerCounts};
use crate::{count, process};

/// What tickwire asks for itself. The other servers are given the same.
const SOCKET_BUFFER: usize = 4 << 20;

/// Tells the runner where the server is, and answers it from now on.
pub fn listening(address: SocketAddr) {
    // Small buffers can only lose packets, and a run that loses many is not valid.
    if let Err(error) = widen_socket(address) {
        eprintln!("warning: the server's socket keeps its own buffer sizes: {error}");
    }
    let port = address.port();
    process::say(&Listening { port });
    thread::spawn(|| process::answer(counts));
}

fn counts() -> ServerCounts {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    ServerCounts {
        cpu: cpu.try_into().expect("a time that is not negative"),
        ticks: count::TICKS.load(Relaxed),
        inputs: count::INPUTS.load(Relaxed),
    }
}

/// Finds the socket among this process's own files, since lightyear does not hand its own out.
fn widen_socket(address: SocketAddr) -> io::Result<()> {
    let this = pidfd_open(getpid(), PidfdFlags::empty())?;
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    for number in open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        let file = pidfd_getfd(&this, number, PidfdGetfdFlags::empty())?;
        if getsockname(&file).is_ok_and(|bound| bound == address.into()) {
            sockopt::set_socket_recv_buffer_size(&file, SOCKET_BUFFER)?;
            sockopt::set_socket_send_buffer_size(&file, SOCKET_BUFFER)?;
            return Ok(());
        }
    }
    Err(io::ErrorKind::NotFound.into())
}
