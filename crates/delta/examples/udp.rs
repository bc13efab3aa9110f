//! Replicates a ship over a plain UDP socket, with this crate alone. Every fifth datagram is lost.

use std::error::Error;
use std::net::UdpSocket;
use std::time::Duration;

use tickwire_delta::{AckedReader, AckedWriter, Delta, View};

#[derive(Clone, Debug, Delta)]
struct Ship {
    #[delta(step = 0.001, velocity = velocity)]
    position: [f32; 2],
    #[delta(step = 0.01)]
    velocity: [f32; 2],
    #[delta(angle, step = 0.001)]
    heading: f32,
    #[delta(max_len = 16)]
    name: String,
}

impl Ship {
    fn sail(&mut self, seconds: f32) {
        self.heading += 0.5 * seconds;
        self.velocity = [8.0 * self.heading.cos(), 8.0 * self.heading.sin()];
        self.position = [0, 1].map(|axis| self.position[axis] + self.velocity[axis] * seconds);
    }
}

const TICKS: u32 = 300;

fn main() -> Result<(), Box<dyn Error>> {
    let (server, client) = (
        UdpSocket::bind("127.0.0.1:0")?,
        UdpSocket::bind("127.0.0.1:0")?,
    );
    for (socket, peer) in [(&server, &client), (&client, &server)] {
        socket.connect(peer.local_addr()?)?;
        socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    }
    let mut writer = AckedWriter::new(View::Public);
    let mut reader = AckedReader::<Ship>::new(View::Public);
    let mut ship = Ship {
        position: [0.0; 2],
        velocity: [0.0; 2],
        heading: 0.0,
        name: "Petrel".into(),
    };
    let (mut buffer, mut bytes) = ([0; 1200], 0);

    for tick in 0..TICKS {
        // The server sends the tick, then the message.
        ship.sail(1.0 / 30.0);
        let message = writer.write(tick, &ship)?;
        bytes += message.len();
        if tick % 5 == 4 {
            continue;
        }
        server.send(&[&tick.to_le_bytes(), message].concat())?;

        // The client reads it, and answers with the tick.
        let len = client.recv(&mut buffer)?;
        let (stamp, message) = buffer[..len].split_first_chunk().ok_or("no tick")?;
        let seen = reader.read(u32::from_le_bytes(*stamp), message)?;
        assert_eq!(ship.first_difference(seen, View::Public), None);
        client.send(stamp)?;

        // The server may now use that tick as a baseline.
        let len = server.recv(&mut buffer)?;
        writer.acknowledge(u32::from_le_bytes(buffer[..len].try_into()?));
    }
    println!(
        "{:.1} bytes a tick, and every delivered state was right",
        bytes as f64 / f64::from(TICKS)
    );
    Ok(())
}

#[test]
fn every_delivered_state_is_right() {
    main().unwrap();
}
