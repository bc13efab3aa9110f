//! The TCP balancer that a fleet's gateways would be behind.

use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

pub(super) struct Balancer {
    pub(super) address: SocketAddr,
    gateways: Arc<Mutex<Vec<String>>>,
}

impl Balancer {
    /// Gives connections to `gateways` in turn, for as long as this process lives.
    pub(super) fn start(gateways: Vec<String>) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let balancer = Self {
            address: listener.local_addr()?,
            gateways: Arc::new(Mutex::new(gateways)),
        };
        let gateways = Arc::clone(&balancer.gateways);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let gateways = gateways.lock().unwrap_or_else(PoisonError::into_inner);
                // The client sees its connection close.
                relay(client, &gateways[turn % gateways.len()]).ok();
            }
        });
        Ok(balancer)
    }

    /// Changes where new connections go. Those that are open stay.
    pub(super) fn lead_to(&self, gateways: Vec<String>) {
        *self.gateways.lock().unwrap_or_else(PoisonError::into_inner) = gateways;
    }
}

fn relay(client: TcpStream, gateway: &str) -> io::Result<()> {
    let (client, gateway) = (Arc::new(client), Arc::new(TcpStream::connect(gateway)?));
    for (from, to) in [(client.clone(), gateway.clone()), (gateway, client)] {
        to.set_nodelay(true)?;
        thread::Builder::new().spawn(move || {
            io::copy(&mut &*from, &mut &*to).ok();
            to.shutdown(Shutdown::Write).ok();
        })?;
    }
    Ok(())
}
