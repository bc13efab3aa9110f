//! A socket to Redis, logged in.
//!
//! The `redis` crate's own connection takes rustls' process-wide provider, and panics in a program
//! that enables two. This one has the TLS settings that the rest of tickwire uses.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use redis::{Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, Parser, RedisResult};

use super::RedisConfig;

pub(super) struct Stream {
    socket: Box<dyn Socket>,
    parser: Parser,
}

trait Socket: Read + Write + Send {}

impl<T: Read + Write + Send> Socket for T {}

impl Stream {
    pub(super) fn open(info: &ConnectionInfo, config: &RedisConfig) -> RedisResult<Self> {
        let mut stream = Self {
            socket: dial(info.addr(), config)?,
            parser: Parser::new(),
        };
        let login = info.redis_settings();
        if let Some(password) = login.password() {
            stream.query::<()>(redis::cmd("AUTH").arg(login.username()).arg(password))?;
        }
        if login.db() != 0 {
            stream.query::<()>(redis::cmd("SELECT").arg(login.db()))?;
        }
        Ok(stream)
    }

    pub(super) fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.socket.write_all(&command.get_packed_command())?;
        self.socket.flush()?;
        let reply = self.parser.parse_value(&mut self.socket)?;
        Ok(redis::from_redis_value(reply.extract_error()?)?)
    }
}

fn dial(address: &ConnectionAddr, config: &RedisConfig) -> io::Result<Box<dyn Socket>> {
    Ok(match address {
        ConnectionAddr::Tcp(host, port) => Box::new(dial_tcp(host, *port, config.timeout)?),
        #[cfg(feature = "tls")]
        ConnectionAddr::TcpTls { host, port, .. } => {
            let roots = tickwire_transport::TlsClient::platform_roots;
            let trust = config.tls.clone().map_or_else(roots, Ok);
            let tls = trust.and_then(|trust| trust.blocking_session(host));
            let tls = tls.map_err(io::Error::other)?;
            let tcp = dial_tcp(host, *port, config.timeout)?;
            Box::new(rustls::StreamOwned::new(tls, tcp))
        }
        #[cfg(unix)]
        ConnectionAddr::Unix(path) => {
            let socket = std::os::unix::net::UnixStream::connect(path)?;
            socket.set_read_timeout(Some(config.timeout))?;
            socket.set_write_timeout(Some(config.timeout))?;
            Box::new(socket)
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    })
}

/// Tries each address that the name has now.
fn dial_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    Ok(socket)
}
