//! Recorded KCP datagrams, and a Cuvara sender's patience, against a real listener.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tickwire_seal::{DatagramKey, Entropy};
use tickwire_transport::{LinkId, Listener, ListenerConfig};

use crate::fields::{Fields, same};
use crate::suite::Suite;

pub(crate) fn check(suite: &mut Suite) -> Result<()> {
    let file = suite.load("sealed.json")?;
    suite.cases(
        "datagrams",
        &file["reference"]["datagrams"]["cases"],
        datagram,
    );
    println!("  dead_link: a link ends on silence, not on a segment's 20th sending. Checked");
    println!("  instead: a Cuvara sender's 19th try is acknowledged at once, with nobody reading.");
    suite.cases(
        "dead_link",
        &file["upstream"]["dead_link"]["cases"],
        dead_link,
    );
    Ok(())
}

const PEER: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 4000));
const PUSH: u32 = 81;
const ACK: u32 = 82;

/// The listener reads the frame in a recorded initial datagram, and acknowledges its segment.
fn datagram(case: &Value) -> Result<()> {
    let key = DatagramKey::parse(&case.field::<String>("transport_key")?).ok();
    let mut config = ListenerConfig::default();
    config.datagram_key = key.clone();
    let now = Instant::now();
    let (mut listener, id) = accept(config, now, case.field("datagram_hex")?)?;

    let mut bytes = Vec::new();
    let link = listener.link_mut(id).context("the link is gone")?;
    ensure!(link.poll_frame(&mut bytes), "no frame was read");
    let stream = [&(bytes.len() as u32).to_be_bytes(), &bytes[..]].concat();
    same(stream, case.field::<Vec<u8>>("stream_hex")?)?;

    same(listener.poll_transmit(now, &mut bytes), Some(PEER))?;
    let reply = match key {
        Some(key) => key.decrypt(&mut bytes)?,
        None => &mut bytes,
    };
    let segment = &case["segment"];
    acknowledges(
        reply,
        segment.field("conv")?,
        segment.field("ts")?,
        segment.field("sn")?,
    )
}

fn dead_link(case: &Value) -> Result<()> {
    let rto: u32 = case.field("rto_ms")?;
    // A Cuvara sender waits half a timeout longer each time, and acts on 10 ms ticks.
    let sending = |nth: u32| {
        (0..nth - 1)
            .map(|k| (rto + k * (rto / 2)).next_multiple_of(10))
            .sum::<u32>()
    };
    same(sending(20), case.field::<u32>("dead_at_ms")?)?;

    let start = Instant::now();
    let (mut listener, id) = accept(ListenerConfig::default(), start, push(0, 0))?;
    listener
        .link_mut(id)
        .context("the link is gone")?
        .mark_authenticated();
    let mut reply = Vec::new();
    for nth in 1..20 {
        // Every try arrives, and every acknowledgement but the last is lost.
        let now = start + Duration::from_millis(sending(nth).into());
        listener.handle_timeout(now);
        while listener.poll_transmit(now, &mut reply).is_some() {}
        // Datagrams that only acknowledge are 4 ms apart, and one may just have left.
        let now = now + Duration::from_millis(4);
        listener.handle_datagram(now, PEER, &mut push(sending(nth), 1));
        same(listener.poll_transmit(now, &mut reply), Some(PEER))?;
        acknowledges(&reply, 1, sending(nth), 1)?;
    }
    Ok(())
}

fn accept(
    config: ListenerConfig,
    now: Instant,
    mut initial: Vec<u8>,
) -> Result<(Listener, LinkId)> {
    let mut listener = Listener::new(config, Entropy::from_seed(1))?;
    listener.handle_datagram(now, PEER, &mut initial);
    let accepted = listener.poll_event();
    let drops = listener.stats().drops;
    let id = accepted
        .with_context(|| format!("dropped: {drops:?}"))?
        .link();
    Ok((listener, id))
}

/// A segment of conversation 1 that holds a one-byte frame.
fn push(timestamp: u32, number: u32) -> Vec<u8> {
    let header = [1, PUSH | 128 << 16, timestamp, number, 0, 5].map(u32::to_le_bytes);
    [header.as_flattened(), &[0, 0, 0, 1, 0]].concat()
}

fn acknowledges(reply: &[u8], conv: u32, timestamp: u32, number: u32) -> Result<()> {
    let words = reply.as_chunks().0.iter().take(6);
    let mut header: Vec<_> = words.map(|word| u32::from_le_bytes(*word)).collect();
    // The upper half of this word is the window, which is the receiver's choice.
    *header.get_mut(1).context("the reply is too short")? &= 0xffff;
    same(header, [conv, ACK, timestamp, number, number + 1, 0])
}
