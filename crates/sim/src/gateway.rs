//! The gateway's program.

use std::collections::BTreeMap;

use tickwire_fleet::{ConnectionKey, GatewayCore, GatewayOutput};
use tickwire_server::ServerIo;
use web_time::Instant;

use crate::network::{Network, Segment, Site, Socket, Stream};

#[derive(Default)]
pub(crate) struct Gateway {
    core: Option<GatewayCore>,
    streams: BTreeMap<ConnectionKey, Stream>,
}

impl Gateway {
    pub(crate) fn core(&self) -> Option<&GatewayCore> {
        self.core.as_ref()
    }

    /// Ends the running gateway, and with it every connection, and starts `core` if there is one.
    pub(crate) fn replace(&mut self, core: Option<GatewayCore>, network: &mut Network) {
        for stream in std::mem::take(&mut self.streams).into_values() {
            network.socket(Site::Gateway).write(stream, Segment::CLOSE);
        }
        let machine = network.machine(Site::Gateway);
        machine.reboot();
        machine.listens = core.is_some();
        self.core = core;
    }

    pub(crate) fn turn(&mut self, socket: &mut Socket<'_>) -> Option<Instant> {
        let (core, now) = (self.core.as_mut()?, socket.now());
        let mut reads = Vec::new();
        while let Some((stream, segment)) = socket.read() {
            let mut streams = self.streams.iter();
            let key = streams.find_map(|(key, open)| (*open == stream).then_some(*key));
            match (segment, key) {
                (Segment::Open, _) => match core.handle_open(stream.from, now) {
                    Some(key) => _ = self.streams.insert(key, stream),
                    None => socket.write(stream, Segment::CLOSE),
                },
                (Segment::Bytes(bytes), Some(key)) => reads.push((key, bytes)),
                (Segment::End(_), Some(key)) => {
                    self.streams.remove(&key);
                    reads.push((key, Vec::new()));
                }
                (_, None) => {}
            }
        }
        core.turn(now, socket.wall_clock(), reads);
        while let Some(output) = core.poll_output() {
            let (stream, segment) = match output {
                GatewayOutput::Send { connection, bytes } => (
                    self.streams.get(&connection).copied(),
                    Segment::Bytes(bytes.to_vec()),
                ),
                GatewayOutput::Close { connection } => {
                    (self.streams.remove(&connection), Segment::CLOSE)
                }
            };
            if let Some(stream) = stream {
                socket.write(stream, segment);
            }
        }
        core.poll_timeout()
    }
}
