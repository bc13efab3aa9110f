//! The datagrams of one session: the join, the keys, and the lane's frames.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hkdf::Hkdf;
use sha2::Sha256;
use tickwire::delta::encode;
use tickwire::game::fingerprint;
use tickwire::seal::{Entropy, Secrets};
use tickwire_seal::internal::Transcript;
use tickwire_seal::{ClientHandshake, ServerHandshake, ServerIdentity, SessionKeys, Trust};
use tickwire_transport::{BlobEvent, Channel, ConnectionId, Dialer, Link, LinkId, Listener};
use tickwire_wire::internal::lane;
use tickwire_wire::proto::{
    CommandRequest, CommandResult, JoinConfirm, JoinTokenRequest, JoinTokenResponse, JoinWelcome,
    LaneAnswer, LaneData, LaneOffer, RateLimit, SealedClientHello, SealedServerHello, ServerPush,
    SessionTerms,
};
use tickwire_wire::{Encoding, Payload};

use super::types::Yard;
use super::{Tape, unhex};

/// Alice's and Bob's keys and their shared secret, from section 6.1 of RFC 7748.
const CLIENT_KEY: &str = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a";
const SERVER_KEY: &str = "5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb";
const SHARED: &str = "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742";
const TOKEN_ID: &str = "golden";

struct Pair<'t> {
    tape: &'t mut Tape,
    start: Instant,
    millis: u64,
    address: SocketAddr,
    dialer: Dialer,
    listener: Listener,
    link: Option<LinkId>,
}

pub(super) fn script(tape: &mut Tape) {
    tape.comment("The datagrams of one session. Labels end with the time in milliseconds.");
    tape.comment("Below each is what it delivers: a reliable frame, unsealed, or a message.");
    let mut pair = Pair::new(tape);
    let (offer, answer) = pair.negotiate();
    pair.seal(&offer, &answer);

    let (offer, answer, join_data) = (Some(offer), Some(answer), encode(&3_u8).unwrap());
    send(
        pair.client(),
        &JoinConfirm {
            offer,
            answer,
            join_data,
            lost_slot: Some(9),
        },
    );
    pair.up("The switch: join_confirm is in the client's first lane packet.");
    pair.server().mark_authenticated();
    let welcome = JoinWelcome {
        map_id: String::new(),
        tick: 70_000,
        snapshot_interval: 4,
        user_id: "ann".into(),
        player_id: 5,
        character_id: "mage".into(),
        tick_rate: 60,
        protocol_version: 3,
        terms: Some(SessionTerms {
            slot: 9,
            resumed: true,
            hold_millis: 30_000,
            max_command_len: 65_536,
            max_waiting_commands: 35,
            command_rate: Some(RateLimit {
                events: 5,
                period_micros: 1_000_000,
                burst: 10,
            }),
            message_rate: Some(RateLimit {
                events: 120,
                period_micros: 1_000_000,
                burst: 240,
            }),
        }),
    };
    send(pair.server(), &welcome);
    pair.down("join_welcome.");
    pair.play();

    pair.address.set_port(4001);
    post(pair.client(), lane::channel::INPUT, b"moved");
    pair.up("The client has a new address.");
    pair.down("A challenge.");
    pair.up("Its response.");
    assert_eq!(
        pair.listener.address(pair.link.unwrap()),
        Some(pair.address.into())
    );

    pair.client().close();
    pair.up("A close.");
    assert!(pair.server().close_cause().is_some());
}

impl<'t> Pair<'t> {
    fn new(tape: &'t mut Tape) -> Self {
        let start = Instant::now();
        Self {
            tape,
            start,
            millis: 0,
            address: "192.0.2.1:4000".parse().unwrap(),
            dialer: Dialer::new(start, Default::default(), Entropy::from_seed(1)).unwrap(),
            listener: Listener::new(Default::default(), Entropy::from_seed(2)).unwrap(),
            link: None,
        }
    }

    fn negotiate(&mut self) -> (LaneOffer, LaneAnswer) {
        let offer = LaneOffer::new(fingerprint::<Yard>(), 7, 0x0da7a);
        let request = JoinTokenRequest {
            token: format!("a token whose jti is {TOKEN_ID}"),
            protocol_version: 3,
            lane_offer: Some(offer.clone()),
        };
        send(self.client(), &request);
        self.up("join_token with the offer, on bare KCP.");

        let answer = LaneAnswer {
            version: lane::VERSION,
            fingerprint: offer.fingerprint,
            connection_id: self.listener.connection_id(self.link.unwrap()).unwrap().0,
            ..LaneAnswer::default()
        };
        let response = JoinTokenResponse {
            ok: true,
            lane_answer: Some(answer.clone()),
            ..JoinTokenResponse::default()
        };
        send(self.server(), &response);
        self.down("join_token_resp with the answer.");
        (offer, answer)
    }

    fn seal(&mut self, offer: &LaneOffer, answer: &LaneAnswer) {
        let key = |text| <[u8; 32]>::try_from(unhex(text)).unwrap();
        let client = ClientHandshake::from_private_key(&key(CLIENT_KEY));
        let client_public = client.public_key();
        let public_key = client_public.into();
        send(self.client(), &SealedClientHello { public_key });
        self.up("sealed_client_hello.");

        let secrets = Secrets::parse("golden secret").unwrap();
        let identity = ServerIdentity::from_seed(&[7; 32]);
        let (server_keys, reply) = ServerHandshake::from_private_key(&key(SERVER_KEY))
            .accept(TOKEN_ID, &client_public, &secrets, &identity)
            .unwrap();
        let hello = SealedServerHello {
            public_key: reply.public_key.into(),
            binding: reply.binding.into(),
            server_signature: reply.signature.into(),
            error: String::new(),
        };
        let context = offer.key_context(answer);
        let start_lane = |link: &mut Link, keys: SessionKeys| {
            link.seal(keys.sealer, keys.opener);
            let (sealer, opener) = keys.lane.derive(&context);
            link.start_lane(sealer, opener, ConnectionId(answer.connection_id));
        };
        send(self.server(), &hello);
        start_lane(self.server(), server_keys);
        self.down("sealed_server_hello: join secret `golden secret`, identity seed 32 bytes of 7.");
        let finished = client.finish(TOKEN_ID, &reply.hello(), &Trust::default());
        start_lane(self.client(), finished.unwrap().0);

        self.list_keys(
            &Transcript::new(TOKEN_ID, &client_public, &reply.public_key),
            &context,
        );
    }

    /// The library never shows a key, so these are derived here, for whoever opens the packets.
    fn list_keys(&mut self, transcript: &Transcript, context: &[u8]) {
        self.tape.comment("What both ends now have.");
        self.tape.fact("client private key", &unhex(CLIENT_KEY));
        self.tape.fact("server private key", &unhex(SERVER_KEY));
        self.tape.fact("shared secret", &unhex(SHARED));
        self.tape.fact("transcript", transcript.as_bytes());
        self.tape.fact("key context", context);
        let keys = Hkdf::<Sha256>::new(Some(transcript.as_bytes()), &unhex(SHARED));
        for way in ["c2s", "s2c"] {
            let frames = format!("cuvara/sealed-key/{way}/v1").into_bytes();
            let lane = [format!("tickwire/lane-key/{way}/v1\0").as_bytes(), context].concat();
            for (name, info) in [("frame", frames), ("lane", lane)] {
                let mut key = [0; 32];
                keys.expand(&info, &mut key).unwrap();
                self.tape.fact(&format!("{name} key {way}"), &key);
            }
        }
    }

    fn play(&mut self) {
        let (seq, opcode, payload) = (1, lane::OPCODE, encode(&"hi".to_owned()).unwrap());
        send(
            self.client(),
            &CommandRequest {
                seq,
                opcode,
                payload,
            },
        );
        post(self.client(), lane::channel::ACK, b"ack");
        post(self.client(), lane::channel::INPUT, b"input");
        self.up("A command and two messages.");

        let (payload, ok, error) = (encode(&true).unwrap(), true, String::new());
        send(
            self.server(),
            &CommandResult {
                seq,
                ok,
                error,
                payload,
                ruling: None,
            },
        );
        let payload = encode(&-300_i32).unwrap();
        send(self.server(), &ServerPush { opcode, payload });
        let payload = b"reliable".into();
        send(self.server(), &LaneData { payload });
        post(self.server(), lane::channel::STATE, &[0x55; 130]);
        post(self.server(), lane::channel::REPORT, b"early");
        self.down("The result, a push, lane_data, and a message whose length takes two bytes.");

        self.millis += 300;
        post(self.client(), lane::channel::MESSAGE, b"up");
        self.up("An acknowledgement rides on a message.");
        post(self.server(), lane::channel::MESSAGE, b"down");
        self.down("So does the server's.");

        let bytes = b"a blob".as_slice().into();
        self.server().send_blob(0, "map", bytes).unwrap();
        self.down("The offer of a blob, on the bulk stream.");
        self.up("It is accepted.");
        self.down("Its data.");
        self.up("It is taken.");
        self.down("That is acknowledged.");
    }

    fn client(&mut self) -> &mut Link {
        self.dialer.link_mut()
    }

    fn server(&mut self) -> &mut Link {
        self.listener.link_mut(self.link.unwrap()).unwrap()
    }

    fn wait(&mut self, comment: &str) -> Instant {
        self.tape.comment(comment);
        self.millis += 5;
        let now = self.start + Duration::from_millis(self.millis);
        self.dialer.handle_timeout(now);
        self.listener.handle_timeout(now);
        now
    }

    fn up(&mut self, comment: &str) {
        let (now, mut buffer) = (self.wait(comment), Vec::new());
        let poll = || {
            self.dialer
                .poll_transmit(now, &mut buffer)
                .then(|| buffer.clone())
        };
        let label = format!("up {}", self.millis);
        self.tape
            .carry(&label, std::iter::from_fn(poll), |datagram| {
                self.listener
                    .handle_datagram(now, self.address, &mut datagram.to_vec());
                while let Some(event) = self.listener.poll_event() {
                    self.link = Some(event.link());
                }
                drain(self.listener.link_mut(self.link.unwrap()).unwrap())
            });
    }

    fn down(&mut self, comment: &str) {
        let (now, mut buffer) = (self.wait(comment), Vec::new());
        let poll = || {
            self.listener
                .poll_transmit(now, &mut buffer)
                .map(|_| buffer.clone())
        };
        let label = format!("down {}", self.millis);
        self.tape
            .carry(&label, std::iter::from_fn(poll), |datagram| {
                self.dialer.handle_datagram(now, &mut datagram.to_vec());
                drain(self.dialer.link_mut())
            });
    }
}

fn send(link: &mut Link, message: &impl Payload) {
    link.send_message(Encoding::Protobuf, message).unwrap();
}

fn post(link: &mut Link, channel: u8, message: &[u8]) {
    let channel = Channel::new(channel).unwrap();
    link.send_unreliable(channel, message).unwrap();
}

fn drain(link: &mut Link) -> Vec<String> {
    let (mut lines, mut bytes) = (Vec::new(), Vec::new());
    while link.poll_frame(&mut bytes) {
        lines.push(format!("frame {}", hex::encode(&bytes)));
    }
    while let Some(channel) = link.poll_unreliable(&mut bytes) {
        lines.push(format!(
            "channel {} {}",
            channel.number(),
            hex::encode(&bytes)
        ));
    }
    lines.extend(
        std::iter::from_fn(|| link.poll_blob()).map(|event| match event {
            BlobEvent::Started { name, len, .. } => format!("blob {name} of {len}"),
            BlobEvent::Received { bytes, .. } => format!("blob {}", hex::encode(bytes)),
            BlobEvent::Sent { .. } => "blob sent".to_owned(),
            other => panic!("{other:?}"),
        }),
    );
    lines
}
