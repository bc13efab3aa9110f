//! Codecs, framing, facing, versions and tokens.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tickwire_seal::Secrets;
use tickwire_wire::internal::version::{self, Admitted};
use tickwire_wire::{Encoding, Envelope, FrameDecoder, Message, facing};

use crate::fields::{Fields, FromVector, same};
use crate::suite::Suite;
use crate::wire_messages::message;

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let file = suite.load("wire.json")?;
    let mut section = |name, check: fn(&Value) -> Result<()>| suite.cases(name, &file[name], check);
    section("json_exact", json_exact);
    section("json_decode", json_decode);
    section("protobuf_upstream", protobuf_payload);
    section("protobuf_derived", protobuf_frame);
    section("reject_bodies", reject_body);
    section("reject_length_prefixes", reject_prefix);

    suite.cases("facing", &file["facing"]["encode"], |case| {
        same(
            facing::encode(case.field("radians_bits")?),
            case.field::<u32>("wire")?,
        )
    });
    suite.cases("facing", &file["facing"]["decodes"], |case| {
        let wire = u32::from_vector(case)?;
        same(facing::decode(wire).map(facing::encode), Some(wire))
    });
    suite.cases("facing", &file["facing"]["no_value"], |case| {
        same(facing::decode(u32::from_vector(case)?), None)
    });
    suite.cases("version_echo", &file["version_echo"]["cases"], |case| {
        let echo = version::admit(case.field("peer")?, 0).map_or(version::CURRENT, Admitted::echo);
        same(echo, case.field::<u32>("echo")?)
    });
    suite.cases("jwt", &file["jwt"]["cases"], |case| {
        token(&file["jwt"], case)
    });
    Ok(())
}

fn encoded(case: &Value, encoding: Encoding) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    message(case)?.encode(encoding, &mut body)?;
    Ok(body)
}

fn json_exact(case: &Value) -> Result<()> {
    let body = encoded(case, Encoding::Json)?;
    same(str::from_utf8(&body)?, case.field::<String>("body")?)?;
    same(
        str::from_utf8(Envelope::parse(&body)?.payload())?,
        case.field::<String>("payload")?,
    )?;
    json_decode(case)
}

fn json_decode(case: &Value) -> Result<()> {
    same(
        Message::decode(case.field::<String>("body")?.as_bytes())?,
        message(case)?,
    )
}

fn protobuf_payload(case: &Value) -> Result<()> {
    let (message, payload) = (message(case)?, case.field::<Vec<u8>>("payload_hex")?);
    let body = encoded(case, Encoding::Protobuf)?;
    same(Envelope::parse(&body)?.payload(), &payload)?;

    let mut wrapped = Vec::new();
    Envelope::write_protobuf(
        message.kind().context("unknown type")?,
        &payload,
        &mut wrapped,
    );
    same(Message::decode(&wrapped)?, message)
}

fn protobuf_frame(case: &Value) -> Result<()> {
    protobuf_payload(case)?;
    let (message, expected) = (message(case)?, case.field::<Vec<u8>>("frame_hex")?);
    let mut frame = Vec::new();
    message.encode_frame(Encoding::Protobuf, &mut frame)?;
    same(&frame, &expected)?;

    let mut frames = FrameDecoder::new();
    frames.push(&expected);
    same(
        Message::decode(frames.next_frame()?.context("no whole frame")?)?,
        message,
    )
}

fn reject_body(case: &Value) -> Result<()> {
    let body: Vec<u8> = case.field("body_hex")?;
    ensure!(Envelope::parse(&body).is_err(), "a client accepts it");
    ensure!(
        Envelope::parse_from_client(&body).is_err(),
        "a server accepts it"
    );
    Ok(())
}

fn reject_prefix(case: &Value) -> Result<()> {
    let mut frames = FrameDecoder::new();
    frames.push(&case.field::<Vec<u8>>("prefix_hex")?);
    ensure!(frames.next_frame().is_err(), "the prefix is accepted");
    Ok(())
}

fn token(section: &Value, case: &Value) -> Result<()> {
    same(
        Secrets::LEEWAY.as_secs(),
        section.field::<u64>("skew_seconds")?,
    )?;
    let secrets = Secrets::parse(&section.field::<String>("secret")?)?;
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(section.field("now")?);
    let verdict = secrets.verify(&case.field::<String>("token")?, now);
    same(
        if verdict.is_ok() { "accept" } else { "refuse" },
        case.field::<String>("verdict")?,
    )?;

    let Ok(claims) = verdict else { return Ok(()) };
    let expected = &case["claims"];
    same(claims.user_id, expected.field::<String>("sub")?)?;
    same(
        claims.server_id,
        expected.field_or_default::<Option<_>>("sid")?,
    )?;
    same(
        claims.token_id,
        expected.field_or_default::<Option<_>>("jti")?,
    )?;
    same(
        claims.character_id,
        expected.field_or_default::<Option<_>>("cid")?,
    )?;
    same(
        claims.issued_at,
        expected.field_or_default::<Option<_>>("iat")?,
    )?;
    same(claims.expires_at, expected.field::<u64>("exp")?)
}
