//! Real servers that end with a save under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tickwire::prelude::*;
use tickwire_transport::UdpSocket;
use tokio::runtime::Runtime;

use super::club::*;
use crate::support::*;

/// A save takes this long, and then sets the flag.
struct SlowSave(Duration, Arc<AtomicBool>);

impl Rules<Club> for SlowSave {
    fn join(&mut self, _: &mut World<Club>, _: PlayerId, _: &Wish) -> Result<(), Refusal> {
        Ok(())
    }

    fn leave(&mut self, world: &mut World<Club>, id: PlayerId) {
        let (span, saved) = (self.0, Arc::clone(&self.1));
        world.save(id, move |_| async move {
            tokio::time::sleep(span).await;
            saved.store(true, Ordering::SeqCst);
            Ok(())
        });
    }
}

fn saving_in(span: Duration) -> (ServerBuilder<Club>, impl Fn() -> bool) {
    let saved = Arc::new(AtomicBool::new(false));
    let server = ServerBuilder::new(Club(0), SlowSave(span, Arc::clone(&saved)));
    (server, move || saved.load(Ordering::SeqCst))
}

fn runtime() -> Runtime {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap()
}

/// Runs `runtime` until Ann is in.
fn admit_ann(runtime: &Runtime, server: &Server<Club>) -> Client<Club> {
    let ann = ClientBuilder::direct_as(Club(0), server.local_addr(), "ann");
    let (ann, deadline) = (ann.connect().unwrap(), Instant::now() + 30 * SECOND);
    while server.stats().players == 0 {
        assert!(Instant::now() < deadline, "{}", ann.stats());
        runtime.block_on(async { tokio::time::sleep(SECOND / 100).await });
    }
    ann
}

#[test]
fn dropping_a_server_waits_for_its_saves() {
    let (server, is_saved) = saving_in(SECOND * 3 / 10);
    let server = server.bind("127.0.0.1:0").unwrap();
    let _ann = admit_ann(&runtime(), &server);
    drop(server);
    assert!(is_saved());
}

#[test]
fn a_server_on_a_runtime_that_has_stopped_still_waits_for_its_saves() {
    for runtime_ends_first in [false, true] {
        let ((server, is_saved), runtime) = (saving_in(SECOND * 3 / 10), runtime());
        let (server, driver) = runtime.block_on(async {
            let socket = UdpSocket::bind(([127, 0, 0, 1], 0).into()).unwrap();
            server.serve_on(Box::new(socket)).unwrap()
        });
        runtime.spawn(driver);
        let _ann = admit_ann(&runtime, &server);
        match runtime_ends_first {
            true => drop(runtime),
            false => drop(server),
        }
        assert!(is_saved());
    }
}

#[test]
fn closing_a_server_names_the_saves_that_did_not_finish() {
    let (server, is_saved) = saving_in(3600 * SECOND);
    let server = server.configure(|it| it.shutdown_timeout = SECOND / 10);
    let server = server.bind("127.0.0.1:0").unwrap();
    let _ann = admit_ann(&runtime(), &server);
    assert_eq!(server.close().unwrap_err().user_ids, ["ann"]);
    assert_eq!(server.stats().world.saves_lost, 1);
    assert!(!is_saved());
}

#[test]
fn tasks_go_to_the_spawner_that_is_given() {
    let (server, is_saved) = saving_in(SECOND / 100);
    let (spawn, spawned) = std::sync::mpsc::channel();
    let server = server.spawner(move |task| spawn.send(task).unwrap());
    let (server, runtime) = (server.bind("127.0.0.1:0").unwrap(), runtime());
    let _ann = admit_ann(&runtime, &server);
    server.shut_down();
    assert!(server.is_running());
    runtime.block_on(spawned.recv().unwrap());
    assert_eq!((server.close(), is_saved()), (Ok(()), true));
}
