//! Taking browsers beside native clients.

use std::io::ErrorKind;
use std::net::SocketAddr;

use tickwire_game::Game;
use tickwire_transport::internal::{Origins, WebSockets};
use tickwire_transport::{DatagramSocket, UdpSocket, WebConfig};

use crate::{ServerBuilder, SetupError};

/// Free UDP ports to try, since the same number has to be free for TCP.
const PORT_ATTEMPTS: usize = 16;

impl<G: Game> ServerBuilder<G> {
    /// Also takes players in browsers, at the same address as native ones. It listens for WebSockets
    /// on the TCP port with the game port's number, and for WebTransport on another UDP port.
    pub fn web(mut self, config: WebConfig) -> Self {
        self.web = Some(config);
        self
    }

    /// Binds every port. A 0 in `address` picks free ones.
    pub(crate) fn listen(
        &self,
        address: SocketAddr,
    ) -> Result<Box<dyn DatagramSocket>, SetupError> {
        let is_any = address.port() == 0;
        let mut attempts = if is_any { PORT_ATTEMPTS } else { 1 };
        loop {
            attempts -= 1;
            match self.add_browsers(Box::new(UdpSocket::bind_server(address)?), is_any) {
                Err(SetupError::Io(error))
                    if error.kind() == ErrorKind::AddrInUse && attempts > 0 => {}
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn add_browsers(
        &self,
        socket: Box<dyn DatagramSocket>,
        on_any_port: bool,
    ) -> Result<Box<dyn DatagramSocket>, SetupError> {
        let Some(mut web) = self.web.clone() else {
            return Ok(socket);
        };
        web.webtransport_port = web.webtransport_port.or(on_any_port.then_some(0));
        // The ports must not open for a server that is about to be refused.
        self.validate()?;
        self.check_exposure(socket.local_addr())?;
        let (origins, limits) = (Origins::new(&web.origins)?, &self.config.transport);
        Ok(Box::new(WebSockets::new(socket, &web, origins, limits)?))
    }
}
