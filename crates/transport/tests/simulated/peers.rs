//! The two applications in a pair: a join in the protocol's order, then a record of what arrives.

use tickwire_seal::{
    ClientHandshake, Entropy, Secrets, ServerHandshake, ServerHello, ServerIdentity, SessionKeys,
    Trust,
};
use tickwire_transport::{Channel, ConnectionId, Link};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Sealed,
    Lane,
}

/// What one end has read since the join.
#[derive(Debug, Default)]
pub(crate) struct Inbox {
    pub(crate) frames: Vec<Vec<u8>>,
    pub(crate) messages: Vec<(Channel, Vec<u8>)>,
    /// Nothing is read while this is set.
    pub(crate) paused: bool,
}

#[derive(Debug)]
pub(crate) struct Peer {
    pub(crate) inbox: Inbox,
    mode: Mode,
    step: Step,
}

#[derive(Debug)]
enum Step {
    ServerAwaitsJoin(ConnectionId),
    ClientAwaitsReply,
    ServerAwaitsHello(ConnectionId),
    ClientAwaitsHello(ConnectionId),
    ServerAwaitsProof,
    ClientAwaitsWelcome,
    Joined,
}

const TOKEN_ID: &str = "token";

impl Peer {
    pub(crate) fn client(mode: Mode, link: &mut Link) -> Self {
        link.send_frame(&[b'j'; 300]).unwrap();
        Self::at(mode, Step::ClientAwaitsReply)
    }

    pub(crate) fn server(mode: Mode, id: ConnectionId) -> Self {
        Self::at(mode, Step::ServerAwaitsJoin(id))
    }

    fn at(mode: Mode, step: Step) -> Self {
        let inbox = Inbox::default();
        Self { inbox, mode, step }
    }

    pub(crate) fn has_joined(&self) -> bool {
        matches!(self.step, Step::Joined)
    }

    pub(crate) fn read(&mut self, link: &mut Link) {
        let mut bytes = Vec::new();
        while !self.inbox.paused && link.poll_frame(&mut bytes) {
            self.step = self.on_frame(link, &bytes);
        }
        while !self.inbox.paused
            && let Some(channel) = link.poll_unreliable(&mut bytes)
        {
            self.inbox.messages.push((channel, bytes.clone()));
        }
    }

    fn on_frame(&mut self, link: &mut Link, frame: &[u8]) -> Step {
        let client = || ClientHandshake::from_private_key(&[1; 32]);
        match self.step {
            Step::ServerAwaitsJoin(id) => {
                link.send_frame(&id.0.to_le_bytes()).unwrap();
                Step::ServerAwaitsHello(id)
            }
            Step::ClientAwaitsReply => {
                link.send_frame(&client().public_key()).unwrap();
                Step::ClientAwaitsHello(ConnectionId(u32::from_le_bytes(frame.try_into().unwrap())))
            }
            Step::ServerAwaitsHello(id) => {
                let mut entropy = Entropy::from_seed(2);
                let identity = ServerIdentity::generate(&mut entropy);
                let secrets = Secrets::parse("secret").unwrap();
                let handshake = ServerHandshake::new(&mut entropy);
                let (session, reply) = handshake
                    .accept(TOKEN_ID, frame, &secrets, &identity)
                    .unwrap();
                let hello = [&reply.public_key[..], &reply.binding, &reply.signature].concat();
                link.send_frame(&hello).unwrap();
                self.secure(link, session, id);
                Step::ServerAwaitsProof
            }
            Step::ClientAwaitsHello(id) => {
                let hello = ServerHello {
                    public_key: &frame[..32],
                    binding: &[],
                    signature: &[],
                    error: "",
                };
                let (session, _) = client()
                    .finish(TOKEN_ID, &hello, &Trust::default())
                    .unwrap();
                self.secure(link, session, id);
                link.send_frame(b"proof").unwrap();
                Step::ClientAwaitsWelcome
            }
            Step::ServerAwaitsProof => {
                assert_eq!(frame, b"proof");
                link.mark_authenticated();
                link.send_frame(b"welcome").unwrap();
                Step::Joined
            }
            Step::ClientAwaitsWelcome => {
                assert_eq!(frame, b"welcome");
                Step::Joined
            }
            Step::Joined => {
                self.inbox.frames.push(frame.to_vec());
                Step::Joined
            }
        }
    }

    fn secure(&self, link: &mut Link, session: SessionKeys, id: ConnectionId) {
        link.seal(session.sealer, session.opener);
        if self.mode == Mode::Lane {
            let (sealer, opener) = session.lane.derive(b"");
            link.start_lane(sealer, opener, id);
        }
    }
}
