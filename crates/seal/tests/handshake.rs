//! The handshake and what it keys, from both ends.

use tickwire_seal::{
    ClientHandshake, DatagramKey, Entropy, HandshakeError, IdentityCheck, OpenError, PacketOpener,
    PacketSealer, Secrets, ServerHandshake, ServerHello, ServerIdentity, ServerReply, SessionKeys,
    Trust,
};

const TOKEN_ID: &str = "token-id";

fn identity() -> ServerIdentity {
    ServerIdentity::from_seed(&[3; 32])
}

fn secrets(list: &str) -> Secrets {
    Secrets::parse(list).unwrap()
}

fn client() -> ClientHandshake {
    ClientHandshake::new(&mut Entropy::from_seed(1))
}

fn accept(client_key: &[u8]) -> Result<(SessionKeys, ServerReply), HandshakeError> {
    let server = ServerHandshake::new(&mut Entropy::from_seed(2));
    server.accept(TOKEN_ID, client_key, &secrets("current,old"), &identity())
}

fn reply() -> ServerReply {
    accept(&client().public_key()).unwrap().1
}

fn finish(hello: ServerHello<'_>, trust: Trust<'_>) -> Result<IdentityCheck, HandshakeError> {
    Ok(client().finish(TOKEN_ID, &hello, &trust)?.1)
}

/// The client's end and the server's.
fn pair(clients_token_id: &str) -> (SessionKeys, SessionKeys) {
    let (server, reply) = accept(&client().public_key()).unwrap();
    let (client, _) = client()
        .finish(clients_token_id, &reply.hello(), &Trust::default())
        .unwrap();
    (client, server)
}

fn frame(sender: &mut SessionKeys) -> Vec<u8> {
    let mut frame = Vec::new();
    sender.sealer.seal(b"text", &mut frame).unwrap();
    frame
}

fn packet(sealer: &PacketSealer) -> Vec<u8> {
    let mut packet = b"text".to_vec();
    let tag = sealer.seal(7, b"header", &mut packet);
    packet.extend(tag);
    packet
}

fn opens(opener: &PacketOpener, mut packet: Vec<u8>) -> bool {
    opener
        .open(7, b"header", &mut packet)
        .is_ok_and(|payload| payload == b"text")
}

#[test]
fn only_a_client_may_leave_out_frames() {
    let (mut client, mut server) = pair(TOKEN_ID);
    let [mut first_up, _, mut third_up] = [(); 3].map(|()| frame(&mut client));
    let [mut first, mut second, mut third] = [(); 3].map(|()| frame(&mut server));
    assert!(server.opener.open(&mut first_up).is_ok());
    assert!(server.opener.open(&mut third_up).is_ok());

    let gap = Err(OpenError::ForwardJump);
    assert_eq!(client.opener.open(&mut second), gap);
    assert!(client.opener.open(&mut first).is_ok());
    assert_eq!(client.opener.open(&mut third), gap);
}

#[test]
fn frames_open_at_the_other_end_and_cannot_be_reflected() {
    let (mut client, mut server) = pair(TOKEN_ID);
    let (up, down) = (frame(&mut client), frame(&mut server));
    assert_eq!(
        client.opener.open(&mut up.clone()),
        Err(OpenError::NotAuthenticated)
    );
    assert_eq!(server.opener.open(&mut up.clone()).unwrap(), b"text");
    assert_eq!(client.opener.open(&mut down.clone()).unwrap(), b"text");
}

#[test]
fn another_token_id_gives_other_keys() {
    let (mut client, mut server) = pair("another");
    assert_eq!(
        server.opener.open(&mut frame(&mut client)),
        Err(OpenError::NotAuthenticated)
    );
}

#[test]
fn identity_is_checked_when_there_is_a_key_and_a_signature() {
    use HandshakeError::{IdentityMissing, IdentityRejected};
    use IdentityCheck::{Checked, NotOffered, Unchecked};

    let (reply, key) = (reply(), identity().public_key());
    let other_key = ServerIdentity::from_seed(&[4; 32]).public_key();
    let signature = &reply.signature[..];
    for (key, signature, optional, required) in [
        (&[][..], signature, Ok(NotOffered), Err(IdentityMissing)),
        (&key[..31], signature, Ok(NotOffered), Err(IdentityMissing)),
        (&key, &signature[..63], Ok(Unchecked), Err(IdentityMissing)),
        (&key, &[0; 64], Err(IdentityRejected), Err(IdentityRejected)),
        (
            &other_key,
            signature,
            Err(IdentityRejected),
            Err(IdentityRejected),
        ),
        (&key, signature, Ok(Checked), Ok(Checked)),
    ] {
        let (hello, mut trust) = (
            ServerHello {
                signature,
                ..reply.hello()
            },
            Trust::new(key),
        );
        assert_eq!(trust.require_identity, !key.is_empty());
        trust.require_identity = false;
        assert_eq!(finish(hello, trust), optional);
        trust.require_identity = true;
        assert_eq!(finish(hello, trust), required);
    }
}

#[test]
fn a_swapped_server_key_breaks_the_signature() {
    let (reply, key) = (reply(), identity().public_key());
    let swapped = ClientHandshake::from_private_key(&[5; 32]).public_key();
    let hello = ServerHello {
        public_key: &swapped,
        ..reply.hello()
    };
    assert_eq!(
        finish(hello, Trust::new(&key)),
        Err(HandshakeError::IdentityRejected)
    );
}

#[test]
fn the_binding_matters_only_to_a_holder_of_the_secret() {
    let reply = reply();
    let check = |list: Option<&str>, binding| {
        let (secrets, mut trust) = (list.map(secrets), Trust::default());
        trust.join_secrets = secrets.as_ref();
        finish(
            ServerHello {
                binding,
                ..reply.hello()
            },
            trust,
        )
        .map(drop)
    };
    assert_eq!(check(None, &[]), Ok(()));
    assert_eq!(check(Some("next,current"), &reply.binding), Ok(()));
    assert_eq!(
        check(Some("old"), &reply.binding),
        Err(HandshakeError::BindingRejected)
    );
    assert_eq!(
        check(Some("current"), &reply.binding[..16]),
        Err(HandshakeError::BindingRejected)
    );
}

#[test]
fn short_and_low_order_keys_are_refused_by_both_ends() {
    let mut one = [0; 32];
    one[0] = 1;
    let mut minus_one = [0xff; 32];
    (minus_one[0], minus_one[31]) = (0xec, 0x7f);
    for public_key in [&[][..], &[9; 31], &[9; 33], &[0; 32], &one, &minus_one] {
        assert_eq!(accept(public_key).unwrap_err(), HandshakeError::BadPeerKey);
        let hello = ServerHello {
            public_key,
            ..Default::default()
        };
        assert_eq!(
            finish(hello, Trust::default()),
            Err(HandshakeError::BadPeerKey)
        );
    }
}

#[test]
fn a_refusal_is_reported_before_anything_else() {
    let hello = ServerHello {
        error: "no",
        ..Default::default()
    };
    assert_eq!(
        finish(hello, Trust::default()),
        Err(HandshakeError::Refused("no".into()))
    );
}

#[test]
fn lane_packets_open_at_the_other_end_only() {
    let (client, server) = pair(TOKEN_ID);
    let (client, server) = (client.lane.derive(b"terms"), server.lane.derive(b"terms"));
    assert!(opens(&server.1, packet(&client.0)));
    assert!(opens(&client.1, packet(&server.0)));
    assert!(!opens(&client.1, packet(&client.0)));
}

#[test]
fn a_lane_packet_is_bound_to_its_number_header_and_terms() {
    let (client, server) = pair(TOKEN_ID);
    let (sealed, opener) = (
        packet(&client.lane.derive(b"terms").0),
        server.lane.derive(b"terms").1,
    );
    assert!(
        opener
            .open(7 + (1 << 32), b"header", &mut sealed.clone())
            .is_err()
    );
    assert!(opener.open(7, b"Header", &mut sealed.clone()).is_err());
    assert!((0..sealed.len()).all(|len| !opens(&opener, sealed[..len].to_vec())));
    assert!(!opens(
        &pair(TOKEN_ID).1.lane.derive(b"other terms").1,
        sealed
    ));
}

#[test]
fn the_lane_does_not_share_the_frame_keys() {
    let (mut client, server) = pair(TOKEN_ID);
    let mut frame = frame(&mut client);
    let (header, sealed) = frame.split_at_mut(10);
    assert!(server.lane.derive(b"").1.open(0, header, sealed).is_err());
}

#[test]
fn debug_output_does_not_depend_on_a_secret() {
    let shown = |seed: u64| {
        let (mut entropy, text) = (Entropy::from_seed(seed), seed.to_string());
        let (session, _) = accept(&ClientHandshake::new(&mut entropy).public_key()).unwrap();
        format!(
            "{:?}",
            (entropy, session, secrets(&text), DatagramKey::parse(&text))
        )
    };
    assert_eq!(shown(1), shown(2));
    let key_holders = format!(
        "{:?}",
        (ClientHandshake::from_private_key(&[3; 32]), identity())
    );
    assert!(!key_holders.contains("0303"));
    assert!(!key_holders.contains("3, 3"));
}
