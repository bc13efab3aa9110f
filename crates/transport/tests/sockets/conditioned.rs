use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use tickwire_transport::internal::ConditionsHandle;
use tickwire_transport::{ConditionedSocket, Conditions, DatagramSocket};
use tokio::time::{Instant, timeout};

const RTT: Duration = Duration::from_millis(80);

/// A relay that returns each datagram at once, but first refuses it as a full socket would.
#[derive(Debug, Default)]
struct Mirror {
    queue: VecDeque<(SocketAddr, Vec<u8>)>,
    refused: bool,
}

impl DatagramSocket for Mirror {
    fn poll_recv_from(
        &mut self,
        _: &mut Context<'_>,
        datagram: &mut Vec<u8>,
    ) -> Poll<io::Result<SocketAddr>> {
        self.queue
            .pop_front()
            .map_or(Poll::Pending, |(from, bytes)| {
                *datagram = bytes;
                Poll::Ready(Ok(from))
            })
    }

    fn poll_send_to(
        &mut self,
        cx: &mut Context<'_>,
        datagram: &[u8],
        to: SocketAddr,
    ) -> Poll<io::Result<()>> {
        cx.waker().wake_by_ref();
        self.refused = !self.refused;
        if self.refused {
            return Poll::Pending;
        }
        self.queue.push_back((to, datagram.to_vec()));
        Poll::Ready(Ok(()))
    }

    fn local_addr(&self) -> SocketAddr {
        ([192, 0, 2, 1], 1).into()
    }
}

fn mirrored() -> (Box<dyn DatagramSocket>, ConditionsHandle) {
    let conditions = Conditions::from_round_trip(RTT, Duration::ZERO, 0.0);
    let socket = ConditionedSocket::new(Box::new(Mirror::default()), conditions, 1).unwrap();
    let handle = socket.handle();
    (Box::new(socket), handle)
}

#[tokio::test(start_paused = true)]
async fn both_directions_are_delayed_and_a_busy_socket_loses_nothing() {
    let ((mut socket, _), start) = (mirrored(), Instant::now());
    for n in 0..3 {
        socket.send_to(&[n], socket.local_addr()).await.unwrap();
    }
    let mut datagram = Vec::new();
    for n in 0..3 {
        socket.recv_from(&mut datagram).await.unwrap();
        assert_eq!((&datagram[..], start.elapsed()), (&[n][..], RTT));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flush_waits_for_what_is_delayed() {
    let ((mut socket, _), start) = (mirrored(), Instant::now());
    socket.send_to(b"bye", socket.local_addr()).await.unwrap();
    socket.flush().await.unwrap();
    assert_eq!(start.elapsed(), RTT / 2);
}

#[tokio::test(start_paused = true)]
async fn conditions_change_while_it_runs_and_lost_bytes_count_as_offered() {
    let (mut socket, handle) = mirrored();
    let mut conditions = Conditions::lan();
    for (blackout, len) in [(true, 100), (false, 10)] {
        conditions.blackout = blackout;
        handle.set(conditions).unwrap();
        socket
            .send_to(&vec![0; len], socket.local_addr())
            .await
            .unwrap();
        let silent = timeout(RTT, socket.recv_from(&mut Vec::new()))
            .await
            .is_err();
        assert_eq!(silent, blackout);
    }
    let stats = handle.stats();
    assert_eq!([stats.offered.bytes, stats.received.bytes], [110, 10]);
}
