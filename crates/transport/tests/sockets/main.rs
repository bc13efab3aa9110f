//! Real sockets, on free loopback ports.

mod conditioned;
mod tcp;
mod tls;
mod udp;
