//! The handshake, sealed frames and the transport key.
//!
//! Keys cannot be read back from the crate, so each is checked by what it encrypts.

use anyhow::{Context, Result, bail};
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use tickwire_seal::internal::Transcript;
use tickwire_seal::{
    ClientHandshake, DatagramKey, FrameOpener, FrameSealer, IdentityCheck, OpenError, Secrets,
    ServerHandshake, ServerIdentity, ServerReply, SessionKeys, Trust,
};
use tickwire_wire::proto::{SealedClientHello, SealedServerHello};
use tickwire_wire::{Encoding, Payload};

use crate::fields::{Fields, same};
use crate::suite::Suite;

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let file = suite.load("sealed.json")?;
    let [upstream, reference, derived] = ["upstream", "reference", "derived"].map(|key| &file[key]);
    let known = &upstream["handshake"];

    suite.case("handshake", "keys", || keys(upstream));
    suite.case("handshake", "binding", || binding(upstream, derived));
    suite.case("handshake", "hellos", || hellos(upstream, derived));
    suite.case("identity", "signature", || identity(upstream));
    suite.case("transcript", "upstream", || {
        let case = &upstream["transcript"];
        same(
            transcript(case)?.as_bytes(),
            case.field::<Vec<u8>>("transcript_hex")?,
        )
    });
    suite.case("transcript", "derived", || {
        same(
            transcript(known)?.as_bytes(),
            derived.field::<Vec<u8>>("transcript_hex")?,
        )
    });
    suite.case("frame", "upstream", || frame(upstream));
    suite.cases("first_frames", &derived["first_frames"], |case| {
        let (mut sender, mut receiver) = ends(upstream, case)?;
        let plaintext: Vec<u8> = case.field("plaintext_hex")?;
        let mut expected: Vec<u8> = case.field("frame_hex")?;
        same(&sealed(&mut sender.sealer, &plaintext)?, &expected)?;
        same(receiver.opener.open(&mut expected)?, plaintext)
    });
    suite.cases("refused_frames", &derived["refused_frames"], |case| {
        let (_, mut receiver) = ends(upstream, case)?;
        let result = outcome(&mut receiver.opener, case.field("frame_hex")?);
        same(result, case.field::<String>("result")?)
    });
    suite.cases("replay", &upstream["replay"]["cases"], replay);
    suite.cases(
        "transport_key",
        &upstream["transport_key"]["cases"],
        |case| key_text(case, "text"),
    );
    suite.cases(
        "passphrase_keys",
        &reference["passphrase_keys"]["cases"],
        |case| key_text(case, "text"),
    );
    suite.cases("datagrams", &reference["datagrams"]["cases"], datagram);
    Ok(())
}

struct Handshake {
    client: SessionKeys,
    server: SessionKeys,
    client_key: [u8; 32],
    reply: ServerReply,
}

fn handshake(upstream: &Value) -> Result<Handshake> {
    let known = &upstream["handshake"];
    let token_id: String = known.field("jti")?;
    let secrets = Secrets::parse(&known.field::<String>("join_token_secret")?)?;
    let identity = ServerIdentity::from_seed(&upstream["identity"].field("seed_hex")?);

    let client = ClientHandshake::from_private_key(&known.field("client_private_hex")?);
    let client_key = client.public_key();
    let (server, reply) = ServerHandshake::from_private_key(&known.field("server_private_hex")?)
        .accept(&token_id, &client_key, &secrets, &identity)?;

    let identity_key: [u8; 32] = upstream["identity"].field("public_hex")?;
    let mut trust = Trust::new(&identity_key);
    trust.join_secrets = Some(&secrets);
    let (client, identity) = client.finish(&token_id, &reply.hello(), &trust)?;
    same(identity, IdentityCheck::Checked)?;
    Ok(Handshake {
        client,
        server,
        client_key,
        reply,
    })
}

/// The sender and the receiver for a case's direction.
fn ends(upstream: &Value, case: &Value) -> Result<(SessionKeys, SessionKeys)> {
    let Handshake { client, server, .. } = handshake(upstream)?;
    match case.field::<String>("direction")?.as_str() {
        "c2s" => Ok((client, server)),
        "s2c" => Ok((server, client)),
        other => bail!("unknown direction {other}"),
    }
}

fn transcript(case: &Value) -> Result<Transcript> {
    let (client, server) = (
        case.field("client_public_hex")?,
        case.field("server_public_hex")?,
    );
    Ok(Transcript::new(
        &case.field::<String>("jti")?,
        &client,
        &server,
    ))
}

fn sealed(sealer: &mut FrameSealer, plaintext: &[u8]) -> Result<Vec<u8>> {
    let mut frame = Vec::new();
    sealer.seal(plaintext, &mut frame)?;
    Ok(frame)
}

fn keys(upstream: &Value) -> Result<()> {
    let (known, ours) = (&upstream["handshake"], handshake(upstream)?);
    same(
        ours.client_key,
        known.field::<[u8; 32]>("client_public_hex")?,
    )?;
    same(
        ours.reply.public_key,
        known.field::<[u8; 32]>("server_public_hex")?,
    )?;

    let shared: Vec<u8> = known.field("shared_hex")?;
    let hkdf = Hkdf::<Sha256>::new(Some(transcript(known)?.as_bytes()), &shared);
    for (direction, mut end) in [("c2s", ours.client), ("s2c", ours.server)] {
        let mut from_shared = [0; 32];
        let label = format!("cuvara/sealed-key/{direction}/v1");
        hkdf.expand(label.as_bytes(), &mut from_shared)
            .ok()
            .context("cannot expand")?;
        let frame = sealed(&mut end.sealer, b"probe")?;
        for key in [known.field(&format!("key_{direction}_hex"))?, from_shared] {
            same(
                &frame,
                &sealed(&mut FrameSealer::from_key(&key, 0), b"probe")?,
            )?;
        }
    }
    Ok(())
}

fn binding(upstream: &Value, derived: &Value) -> Result<()> {
    let (known, ours) = (&upstream["handshake"], handshake(upstream)?.reply.binding);
    same(ours, known.field::<[u8; 32]>("binding_hex")?)?;
    let mac = Hmac::<Sha256>::new_from_slice(&derived.field::<Vec<u8>>("binding_key_hex")?)?;
    Ok(mac
        .chain_update(transcript(known)?.as_bytes())
        .verify_slice(&ours)?)
}

fn hellos(upstream: &Value, derived: &Value) -> Result<()> {
    let Handshake {
        client_key, reply, ..
    } = handshake(upstream)?;
    let (mut client, mut server) = (Vec::new(), Vec::new());
    SealedClientHello {
        public_key: client_key.into(),
    }
    .encode_body(Encoding::Protobuf, &mut client)?;
    SealedServerHello {
        public_key: reply.public_key.into(),
        binding: reply.binding.into(),
        server_signature: reply.signature.into(),
        ..Default::default()
    }
    .encode_body(Encoding::Protobuf, &mut server)?;
    same(
        client,
        derived.field::<Vec<u8>>("client_hello_envelope_hex")?,
    )?;
    same(
        server,
        derived.field::<Vec<u8>>("server_hello_envelope_hex")?,
    )
}

fn identity(upstream: &Value) -> Result<()> {
    let case = &upstream["identity"];
    let key = ServerIdentity::from_seed(&case.field("seed_hex")?).public_key();
    same(key, case.field::<[u8; 32]>("public_hex")?)?;
    let input = transcript(&upstream["handshake"])?.identity_input(&key);
    same(input, case.field::<Vec<u8>>("input_hex")?)?;
    same(
        handshake(upstream)?.reply.signature,
        case.field::<[u8; 64]>("signature_hex")?,
    )
}

fn frame(upstream: &Value) -> Result<()> {
    let case = &upstream["frame"];
    let (mut sender, mut receiver) = ends(upstream, case)?;
    for _ in 0..case.field::<u64>("sequence")? {
        sealed(&mut sender.sealer, b"skipped")?;
    }
    let plaintext: String = case.field("plaintext")?;
    let mut expected: Vec<u8> = case.field("frame_hex")?;
    same(
        &sealed(&mut sender.sealer, plaintext.as_bytes())?,
        &expected,
    )?;
    same(receiver.opener.open(&mut expected)?, plaintext.as_bytes())
}

fn outcome(opener: &mut FrameOpener, mut frame: Vec<u8>) -> &'static str {
    match opener.open(&mut frame) {
        Ok(_) => "accepted",
        Err(OpenError::NotSealed) => "not_sealed",
        Err(OpenError::NotAuthenticated) => "not_authenticated",
        Err(OpenError::Replayed) => "replayed",
        Err(OpenError::ForwardJump) => "forward_jump",
    }
}

fn replay(case: &Value) -> Result<()> {
    let key = [1; 32];
    let (mut opener, mut results) = (FrameOpener::from_key(&key), Vec::new());
    for sequence in case.field::<Vec<u64>>("sequences")? {
        let frame = sealed(&mut FrameSealer::from_key(&key, sequence), b"probe")?;
        results.push(outcome(&mut opener, frame));
    }
    same(results, case.field::<Vec<String>>("results")?)
}

fn encrypted(key: &DatagramKey, nonce: [u8; 16], payload: &[u8]) -> Result<Vec<u8>> {
    let mut datagram = [&[0; DatagramKey::OVERHEAD], payload].concat();
    key.encrypt_with_nonce(&mut datagram, nonce)?;
    Ok(datagram)
}

fn key_text(case: &Value, field: &str) -> Result<()> {
    let parsed = DatagramKey::parse(&case.field::<String>(field)?).ok();
    let expected = case
        .field::<Option<[u8; 32]>>("key_hex")?
        .as_ref()
        .map(DatagramKey::from_bytes);
    let probe = |key: Option<_>| {
        key.map(|key| encrypted(&key, [7; 16], b"probe"))
            .transpose()
    };
    same(probe(parsed)?, probe(expected)?)
}

fn datagram(case: &Value) -> Result<()> {
    key_text(case, "transport_key")?;
    let plain: Vec<u8> = case.field("kcp_hex")?;
    let mut datagram: Vec<u8> = case.field("datagram_hex")?;
    let Some(key) = DatagramKey::parse(&case.field::<String>("transport_key")?).ok() else {
        return same(datagram, plain);
    };
    same(
        &encrypted(&key, case.field("nonce_hex")?, &plain)?,
        &datagram,
    )?;
    same(&*key.decrypt(&mut datagram)?, plain)?;
    same(&datagram[16..20], case.field::<Vec<u8>>("crc32_le_hex")?)
}
