//! The figures of docs/performance.md, each behind a short queue and a long one.

use std::time::{Duration, Instant};

use tickwire::prelude::*;

use super::depot::*;
use crate::support::SECOND;

/// In milliseconds.
const QUEUES: [u32; 2] = [30, 2000];
const CAPACITY: u64 = 250_000;

fn mean(times: &[Duration]) -> Duration {
    times.iter().sum::<Duration>() / times.len() as u32
}

#[test]
fn a_push_over_a_narrow_link_is_sent_about_once() {
    for queue in QUEUES {
        let mut rig = Rig::new(bottleneck(60_000, queue));
        let (player, before) = (rig.player(), rig.stats().link.sent.bytes);
        rig.world().push(player, Parcel(bytes(100_000))).unwrap();
        let took = rig.run_until(SECOND * 3, |rig| !rig.heard().parcels.is_empty());
        let cost = (rig.stats().link.sent.bytes - before) as f64 / 100_000.0;
        println!(
            "100 KB push, {queue} ms queue: {cost:.2} bytes for each, play included, in {took:.1?}"
        );
        assert!(cost < 1.25);
    }
}

/// Sends 5 MB beside play, and gives the share of the spare capacity that it got, the commands' mean
/// and worst rise, and the corrections.
fn beside_play(link: Conditions, is_upload: bool) -> (f64, [Duration; 2], u64) {
    let mut rig = Rig::new(link);
    let client = rig.users[0].client;
    rig.has_commands = true;
    rig.sim.reset_measurements();
    rig.run(SECOND * 3);
    let (calm, play) = (
        std::mem::take(&mut rig.heard().round_trips),
        rig.sim.measurements(client),
    );
    rig.sim.reset_measurements();
    let used = if is_upload {
        rig.client().send_blob("replay", bytes(5_000_000)).unwrap();
        play.up_bytes_per_second
    } else {
        rig.send_blob(0, 5_000_000);
        play.down_bytes_per_second
    };
    let took = rig.run_until(SECOND * 40, |rig| rig.heard().has_finished());
    let busy = &rig.heard().round_trips;
    let rises = [mean(busy), *busy.iter().max().unwrap()].map(|it| it.saturating_sub(mean(&calm)));
    let share = 5e6 / took.as_secs_f64() / (CAPACITY as f64 - used);
    (share, rises, rig.sim.measurements(client).corrections)
}

#[test]
fn a_blob_takes_the_spare_capacity_and_play_goes_on() {
    for (queue, way) in [
        (QUEUES[0], "down"),
        (QUEUES[1], "down"),
        (QUEUES[0], "up"),
        (QUEUES[1], "up"),
    ] {
        let (share, [mean, worst], corrections) =
            beside_play(bottleneck(CAPACITY, queue), way == "up");
        println!(
            "5 MB {way}, {queue} ms queue: {:.0}% of the spare capacity; commands take {mean:.0?} more, \
             at worst {worst:.0?}; {corrections} corrections",
            share * 100.0
        );
        assert!(share > 0.8 && mean < SECOND / 50 && worst < SECOND / 20);
        // An upload's first search for the capacity can make a few inputs late.
        assert!(corrections <= u64::from(way == "up"));
    }
}

#[test]
fn random_loss_is_not_taken_for_congestion() {
    for queue in QUEUES {
        let mut link = bottleneck(CAPACITY, queue);
        link.loss = 0.02;
        let (share, [mean, _], corrections) = beside_play(link, false);
        println!(
            "5 MB with 2% loss, {queue} ms queue: {:.0}% of the spare capacity; commands take {mean:.0?} \
             more; {corrections} corrections",
            share * 100.0
        );
        assert!(share > 0.6 && mean < SECOND / 20 && corrections == 0);
    }
}

#[test]
fn the_rate_follows_a_capacity_that_falls_and_returns() {
    for queue in QUEUES {
        let mut rig = Rig::new(bottleneck(CAPACITY, queue));
        rig.send_blob(0, 5_000_000);
        rig.run(SECOND * 4);
        rig.set_link(bottleneck(CAPACITY / 4, queue));
        // A short queue cannot show as delay, and stays full for as long as the rate is too high.
        let is_within = |rig: &mut Rig, millis, rate| {
            let link = rig.stats().link;
            link.rtt.unwrap() < SECOND * millis / 1000 && link.send_rate < rate
        };
        let noticed = SECOND / 4;
        rig.run(noticed);
        let drained = noticed + rig.run_until(SECOND * 4, |rig| is_within(rig, 130, CAPACITY / 4));
        for _ in 0..400 {
            rig.run(STEP);
            assert!(is_within(&mut rig, 200, CAPACITY / 3));
        }
        rig.set_link(bottleneck(CAPACITY, queue));
        let back = rig.run_until(SECOND * 5, |rig| {
            rig.stats().link.send_rate > CAPACITY * 9 / 10
        });
        println!(
            "a quarter of the capacity, {queue} ms queue: drained in {drained:.2?}, back in {back:.2?}"
        );
        assert!(drained < SECOND * 2);

        let before = rig.stats().link.sent.bytes;
        rig.run(SECOND * 2);
        assert!(rig.stats().link.sent.bytes - before > 2 * CAPACITY * 8 / 10);
        let report = rig.sim.html_report("Capacity");
        assert!(report.contains("Capacity down") && report.contains("true capacity"));
        let file = format!("{}/capacity-{queue}.html", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(file, report).unwrap();
    }
}

#[test]
fn two_clients_share_a_bottleneck() {
    for (queue, head_start) in QUEUES.into_iter().flat_map(|it| [(it, 0), (it, 5)]) {
        let mut rig = Rig::new(bottleneck(CAPACITY, queue));
        rig.join(bottleneck(CAPACITY, queue));
        (rig.sim).share_bottleneck(rig.users[1].client, rig.users[0].client);
        rig.send_blob(0, 5_000_000);
        rig.run(SECOND * head_start);
        let before = rig.heard().progress();
        rig.send_blob(1, 5_000_000);
        rig.run(SECOND * 20);
        let [first, second] = [
            rig.heard().progress() - before,
            rig.users[1].heard.progress(),
        ];
        let share = first.min(second) as f64 / (first + second) as f64;
        println!(
            "two clients, {queue} ms queue, {head_start} s apart: the slower gets {:.0}% of {} KB/s",
            share * 100.0,
            (first + second) / 20_000
        );
        assert!(share > 1.0 / 3.0);
        assert!((4_000_000..5_000_000).contains(&(first + second)));
    }
}

#[test]
fn jitter_alone_causes_no_resends() {
    let mut rig = Rig::new(Conditions::from_round_trip(
        SECOND * 6 / 100,
        SECOND / 500,
        0.0,
    ));
    let before = rig.stats().link.sent.bytes;
    for _ in 0..100 {
        (rig.world().emit(Parcel(bytes(20_000)), Audience::All)).unwrap();
        rig.run(SECOND / 20);
    }
    rig.run_until(SECOND, |rig| rig.heard().parcels.len() == 100);
    let cost = (rig.stats().link.sent.bytes - before) as f64 / 2e6;
    println!("20 KB events at 60 ± 2 ms: {cost:.2} bytes for each");
    assert!(cost < 1.1);
    assert_eq!(rig.stats().link.drops.total(), 0);
}

/// It takes half a minute, and its figures depend on the machine being idle.
#[test]
#[ignore = "runs in real time"]
fn a_blob_takes_the_spare_capacity_on_real_sockets() {
    let server = server(&Keeper::default()).bind("127.0.0.1:0").unwrap();
    let client = ClientBuilder::direct(Depot, server.local_addr());
    let mut client = client
        .conditions(bottleneck(CAPACITY, 250))
        .connect()
        .unwrap();
    let (start, mut heard) = (Instant::now(), Heard::default());
    let (mut began, mut calm) = (None, Duration::ZERO);
    for step in 0.. {
        std::thread::sleep((STEP * step).saturating_sub(start.elapsed()));
        heard.play(&mut client, step, start.elapsed(), true);
        client.update();
        heard.take(&mut client, start.elapsed());
        if step == 400 {
            let (player, blob) = (client.player().unwrap(), bytes(5_000_000));
            server.with_world(|world| world.send_blob(player, "map", blob).unwrap());
            calm = mean(&std::mem::take(&mut heard.round_trips));
            began = Some((Instant::now(), client.stats().scene.corrections));
        }
        assert!(step < 6000);
        if heard.has_finished() {
            break;
        }
    }
    let (began, corrections) = began.unwrap();
    let share = 5e6 / began.elapsed().as_secs_f64() / CAPACITY as f64;
    let rise = mean(&heard.round_trips).saturating_sub(calm);
    let corrections = client.stats().scene.corrections - corrections;
    println!(
        "5 MB on real sockets: {:.0}% of the whole capacity; commands take {rise:.0?} more; \
         {corrections} corrections",
        share * 100.0
    );
    assert!(share > 0.8 && rise < SECOND / 20);
}

/// It needs an optimized build, and cores to spare: each client has a thread in this process.
#[test]
#[ignore = "runs in real time"]
fn a_broadcast_delays_no_tick_on_real_sockets() {
    for (players, len) in [(100, 100_000), (200, 500_000)] {
        let ticks = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let noted = ticks.clone();
        let server = server(&Keeper::default()).configure(|it| it.capacity = players);
        let server = server.inspect(move |_| noted.lock().unwrap().push(Instant::now()));
        let server = server.bind("127.0.0.1:0").unwrap();
        let connect = |_| {
            ClientBuilder::direct(Depot, server.local_addr())
                .for_load(true)
                .connect()
        };
        let mut clients: Vec<_> = (0..players)
            .map(|it| (connect(it).unwrap(), Heard::default()))
            .collect();
        let mut run_until = |done: &dyn Fn(&Client<Depot>, &Heard) -> bool| {
            let start = Instant::now();
            while !clients.iter().all(|(client, heard)| done(client, heard)) {
                assert!(start.elapsed() < SECOND * 60);
                std::thread::sleep(SECOND / 30);
                for (client, heard) in &mut clients {
                    client.update();
                    heard.take(client, Duration::ZERO);
                    assert_eq!(heard.endings, 0);
                }
            }
            start.elapsed()
        };
        run_until(&|client, _| client.player().is_some());
        ticks.lock().unwrap().clear();
        let since = Instant::now();
        run_until(&|_, _| since.elapsed() > SECOND);
        let longest = || {
            let ticks = std::mem::take(&mut *ticks.lock().unwrap());
            ticks
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .max()
                .unwrap()
        };
        let (calm, parcel) = (longest(), Parcel(bytes(len)));
        let skipped = server.stats().ticks_skipped;
        server.with_world(|world| world.broadcast(parcel).unwrap());
        let took = run_until(&|_, heard| heard.parcels == [len]);
        println!(
            "{len} bytes to {players} players in {took:.1?}: ticks at most {:.0?} apart, and {calm:.0?} before",
            longest()
        );
        assert_eq!(server.stats().ticks_skipped, skipped);
    }
}
