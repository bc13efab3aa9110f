//! HTTPS under the trust of a [`TlsClient`]. ureq's own TLS takes a list of roots, so it could not
//! honour a pin.

use std::io::{self, Read, Write};

use derive_where::derive_where;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};
use tickwire_transport::TlsClient;
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

/// Puts TLS on a connection whose URL asks for it. `None` trusts the system's roots.
#[derive(Debug)]
pub(super) struct Https(pub(super) Option<TlsClient>);

#[derive_where(Debug)]
pub(super) struct Encrypted {
    buffers: LazyBuffers,
    #[derive_where(skip)]
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl<In: Transport> Connector<In> for Https {
    type Out = Either<In, Encrypted>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        plain: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        let plain = match plain {
            Some(plain) if details.needs_tls() => plain,
            other => return Ok(other.map(Either::A)),
        };
        let trust = self.0.clone().map_or_else(TlsClient::platform_roots, Ok);
        let config = trust.map_err(io::Error::other)?.rustls_config();
        let host = details.uri.host().unwrap_or_default();
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let connection = ClientConnection::new(config, name.map_err(io::Error::other)?);
        let socket = TransportAdapter::new(plain.boxed(), details.current_time.clone());
        Ok(Some(Either::B(Encrypted {
            buffers: LazyBuffers::new(
                details.config.input_buffer_size(),
                details.config.output_buffer_size(),
            ),
            // The handshake runs with the first write.
            stream: StreamOwned::new(connection.map_err(io::Error::other)?, socket),
        })))
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
