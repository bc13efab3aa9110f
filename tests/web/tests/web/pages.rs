//! The client in a real browser.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::Value;
use tickwire::prelude::*;
use tickwire::server::{GatewayBuilder, HttpServer, MemoryRegistry, WebConfig};
use tickwire::transport::TlsServer;
use tickwire_web_tests::{Keeper, SPEED, Yard};

use crate::browser::{FAR_HOST, Page, is_firefox};
use crate::door::Site;
use crate::relay::Relay;
use crate::support::*;

fn count(status: &Value, name: &str) -> u64 {
    status[name].as_u64().unwrap()
}

/// A page that has joined over `transport`.
fn joined(address: impl std::fmt::Display, transport: &str) -> Page {
    let mut page = Page::open(&format!("direct {address}"));
    page.hear(&format!("joined map_01 {transport} New"));
    page
}

/// Walks to and fro until three seconds pass with no correction. A machine that is busy with
/// something else makes some inputs late, but a fault would leave no such stretch.
fn walk_cleanly(page: &mut Page, server: &Server<Yard>) {
    page.order("walk about");
    wait_ticks(server, 1);
    wait_for("a stretch with no corrections", || {
        let before = page.status();
        wait_ticks(server, 3);
        let after = page.status();
        let rise = |name| count(&after, name) - count(&before, name);
        println!(
            "{} corrections in {} reconciles: {}",
            rise("corrections"),
            rise("reconciles"),
            after["line"]
        );
        (rise("corrections") == 0 && rise("reconciles") > 30).then_some(())
    });
}

fn exchange_messages(page: &mut Page, server: &Server<Yard>) {
    page.order("command 21");
    page.hear("reply Ok(42)");
    page.hear("event 21");
    let player = player(server, "page").unwrap();
    server.with_world(|world| world.send_blob(player, "map", vec![7; 200_000]).unwrap());
    page.hear("blob 200000");
}

#[test]
#[ignore = "needs a browser"]
fn a_page_and_a_native_player_play_together_for_the_same_bytes() {
    let server = server();
    let relay = Relay::to(server.local_addr(), Conditions::default());
    let native = Walker::new(ClientBuilder::direct_as(
        Yard,
        server.local_addr(),
        "native",
    ));
    let mut page = joined(relay.address, "WebTransport");
    println!(
        "its datagrams have up to {} bytes",
        page.status()["datagram_size"]
    );

    page.order("walk 1");
    wait_for("the page to be seen", || {
        native.sees("page").filter(|x| *x > 1.5)
    });
    let first = page.wait("the native player", |it| {
        it["players"]["native"].is_number()
    });
    page.wait("its walk", |it| {
        it["players"]["native"] != first["players"]["native"]
    });
    walk_cleanly(&mut page, &server);

    let bytes = || {
        let [native, page] = ["native", "page"].map(|user| stats_of(&server, user).link);
        let quic = relay.udp.bytes.each_ref().map(|it| it.load(Relaxed));
        [native, page]
            .map(|it| [it.sent.bytes, it.received.bytes])
            .into_iter()
            .chain([quic])
    };
    // A page that drops frames sends fewer packets of input.
    wait_for("equal bytes", || {
        let before: Vec<_> = bytes().collect();
        wait_ticks(&server, 5);
        let rate = |(after, before): ([u64; 2], [u64; 2])| {
            [0, 1].map(|way| (after[way] - before[way]) / 5)
        };
        let rates: Vec<_> = bytes().zip(before).map(rate).collect();
        println!("bytes a second, down and up, over UDP, WebTransport, and with QUIC: {rates:?}");
        let is_close = |way: usize| rates[0][way].abs_diff(rates[1][way]) * 10 <= rates[0][way];
        (is_close(0) && is_close(1)).then_some(())
    });
    exchange_messages(&mut page, &server);
}

#[test]
#[ignore = "needs a browser"]
fn a_page_plays_on_a_bad_link_and_falls_back_when_udp_stops() {
    let server = server();
    let link = Conditions::from_round_trip(SECOND / 10, SECOND / 200, 0.02);
    let relay = Relay::to(server.local_addr(), link);
    // It is busy for longer than WebTransport gets, just as that opens.
    let mut page = Page::open(&format!("loading {}", relay.address));
    page.hear("joined map_01 WebTransport New");
    walk_cleanly(&mut page, &server);
    exchange_messages(&mut page, &server);

    relay.udp.is_blocked.store(true, Relaxed);
    page.hear("joined map_01 WebSocket Resumed");
}

#[test]
#[ignore = "needs a browser"]
fn a_page_falls_back_by_itself_and_reconnects() {
    let server = server();
    let relay = Relay::to(server.local_addr(), Conditions::default());
    relay.udp.is_blocked.store(true, Relaxed);
    let mut page = Page::open(&format!("direct {}", relay.address));
    let started = Instant::now();
    page.hear("joined map_01 WebSocket New");
    println!("it fell back and joined in {:.1?}", started.elapsed());
    assert!(relay.udp.bytes[1].load(Relaxed) > 0 && page.log().len() == 1);
    walk_cleanly(&mut page, &server);
    exchange_messages(&mut page, &server);
    assert_eq!(stats_of(&server, "page").link.resends, 0);

    relay.cut.send_replace(());
    page.hear("joined map_01 WebSocket Resumed");
    wait_for("the old link's end", || {
        (server.stats().transport.links == 1).then_some(())
    });
}

#[test]
#[ignore = "needs a browser"]
fn a_hidden_tab_stands_still_stays_joined_and_is_smooth_on_return() {
    let server = server();
    let address = format!("localhost:{}", server.local_addr().port());
    let mut page = joined(address, "WebTransport");
    page.order("walk 1");
    wait_for("its walk", || {
        (place_of(&server, "page") > 1.0).then_some(())
    });
    page.order("hide");
    page.wait("the tab to be hidden", |it| it["is_hidden"] == true);
    wait_ticks(&server, 2);
    let (place, frames) = (place_of(&server, "page"), count(&page.status(), "frames"));
    // Twice the time after which a silent link ends.
    wait_ticks(&server, 10);
    // Firefox gives a hidden tab a frame now and then.
    let frames = count(&page.status(), "frames") - frames;
    let moved = place_of(&server, "page") - place;
    println!("in 10 s hidden it had {frames} frames and moved by {moved}");
    assert!(frames < 12 && moved == 0.0);

    page.order("show");
    let status = page.wait("frames", |it| it["trace"].as_array().unwrap().len() == 30);
    let trace: Vec<[f32; 2]> = serde_json::from_value(status["trace"].clone()).unwrap();
    let behind = trace.iter().map(|[drawn, latest]| (latest - drawn) / SPEED);
    let behind = Duration::from_secs_f32(behind.fold(0.0, f32::max));
    println!("on return a cart was drawn at most {behind:.0?} behind its newest state");
    assert!(
        behind < SECOND && trace.is_sorted_by_key(|[drawn, _]| *drawn),
        "{trace:?}"
    );
    assert_eq!(page.log().len(), 1, "it never left");
}

#[test]
#[ignore = "needs a browser"]
fn a_page_with_slow_frames_builds_no_queue() {
    let server = yard(WebConfig::default()).configure(|it| it.transport.max_blob_len = 1 << 20);
    let server = server.bind("127.0.0.1:0").unwrap();
    let mut page = joined(server.local_addr(), "WebTransport");
    page.order("frames 100");
    // By now its round trips are mostly a frame long, with a short one now and then.
    wait_ticks(&server, 3);
    // Firefox sends only about two datagrams between two frames, and queues the rest.
    let (kilobytes, longest) = if is_firefox() {
        (100, 2000)
    } else {
        (300, 1000)
    };
    page.order(&format!("upload {kilobytes}"));
    let started = Instant::now();
    let mut round_trip = 0;
    wait_for("the upload", || {
        let status = page.status();
        round_trip = round_trip.max(count(&status, "rtt_ms"));
        status["log"].to_string().contains("uploaded").then_some(())
    });
    println!("it uploaded {kilobytes} KB in {:.1?}", started.elapsed());
    println!("with frames of 100 ms, the round trip reached {round_trip} ms");
    assert!(round_trip < longest);
}

#[test]
#[ignore = "needs a browser"]
fn a_closed_tab_leaves_at_once() {
    for transport in ["WebTransport", "WebSocket"] {
        let mut web = WebConfig::default();
        web.webtransport = transport == "WebTransport";
        let server = yard(web).bind("127.0.0.1:0").unwrap();
        let mut page = joined(server.local_addr(), transport);
        // The last tab would take the browser with it.
        page.order("hide");
        page.wait("the other tab", |it| it["is_hidden"] == true);
        page.send("close");
        let ended = || server.stats().endings.into_iter().find(|it| it.1 > 0);
        assert_eq!(wait_for("its end", ended), ("goodbye", 1), "{transport}");
        wait_for("its slot", || {
            player(&server, "page").is_none().then_some(())
        });
    }
}

#[test]
#[ignore = "needs a browser"]
fn a_page_logs_in_changes_maps_and_downloads_content() {
    let registry = Arc::new(MemoryRegistry::new());
    let cave = WorldFactory::for_map("cave", |_| Ok(Keeper { carts: 0 }));
    let server = yard(WebConfig::default())
        .worlds(cave)
        .registry(registry.clone());
    let server = Arc::new(server.bind("127.0.0.1:0").unwrap());
    let gateway = |web| {
        GatewayBuilder::new(registry.clone())
            .web(web)
            .bind("127.0.0.1:0")
            .unwrap()
    };
    let plain = gateway(WebConfig::default());
    let mut page = Page::open(&format!("login {}", plain.local_addr()));
    page.hear("joined map_01 WebTransport New Checked");
    page.order("transfer cave");
    page.hear("joined cave WebTransport New Checked");

    let http = HttpServer::bind("127.0.0.1:0", Arc::new(Site(Arc::clone(&server)))).unwrap();
    page.order(&format!("content http://{} 9", http.local_addr()));
    page.hear(r#"content Ok("[1, 2, 3]")"#);
    page.order(&format!("content http://{} 8", http.local_addr()));
    page.hear("content Err(TooLarge(8))");

    page.order(&format!("slow {}", server.local_addr()));
    page.hear("joined map_01 WebTransport New Sealed");
    page.wait("its simulated latency", |it| count(it, "rtt_ms") > 70);
    page.order("transfer cave");
    page.hear("joined cave WebTransport New Sealed");

    if !is_firefox() {
        let made = rcgen::generate_simple_self_signed([FAR_HOST.to_owned()]).unwrap();
        let mut web = WebConfig::default();
        web.tls = TlsServer::from_pem(made.cert.pem(), made.signing_key.serialize_pem()).ok();
        let secure = gateway(web);
        page.order(&format!("login {FAR_HOST}:{}", secure.local_addr().port()));
        page.hear(" Verified");
        page.order(&format!("login {}", secure.local_addr()));
        let joins = |it: &Value| it["log"].to_string().matches("joined map_01").count();
        page.wait("a login over TLS on loopback", |it| joins(it) == 4);
    }
}

#[test]
#[ignore = "needs a browser"]
fn a_page_that_is_refused_is_told_what_to_check() {
    let mut web = WebConfig::default();
    web.origins = vec!["https://game.example".to_owned()];
    let server = yard(web).bind("127.0.0.1:0").unwrap();
    Page::open(&format!("direct {}", server.local_addr())).hear("this page's origin");
}
