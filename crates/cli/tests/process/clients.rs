//! The client library on real sockets, against `tickwire serve`.

use std::path::Path;

use tickwire::client::{CommandError, ConnectError, Security, State};
use tickwire::prelude::*;
use tickwire::rpg::Command;
use tickwire::transport::TlsClient;

use crate::support::*;

#[test]
fn when_the_server_is_killed_commands_in_flight_end_and_everyone_comes_back() {
    let served = Served::on_free_ports("");
    let (gateway, game) = (served.gateway.clone(), served.game.clone());
    let connect = |user| {
        builder(&served, user)
            .configure(|config| {
                if user % 2 == 1 {
                    config.protocol = tickwire::client::Protocol::ClassicSealed;
                }
            })
            .connect()
    };
    let mut clients: Vec<_> = (0..20).map(|user| connect(user).unwrap()).collect();
    assert!(clients.iter_mut().all(|client| outcome(client).is_ok()));

    drop(served);
    for client in &mut clients {
        client.command(&Command::Say("anyone?".into())).unwrap();
    }
    // Wine frees a killed process's ports a moment after it has ended.
    wait_for(|| std::net::TcpListener::bind(&gateway).ok());
    wait_for(|| std::net::UdpSocket::bind(&game).ok());
    let _restarted = Served::at(&gateway, &game, "");
    for client in &mut clients {
        let error = await_event(client, |event| match event {
            Event::CommandDone(_, outcome) => Some(outcome.unwrap_err()),
            _ => None,
        });
        assert_eq!(error, CommandError::ConnectionClosed);
        assert_eq!(error.to_string(), "client_connection_closed");
        outcome(client).unwrap();
    }
}

#[test]
fn a_pinned_gateway_makes_the_server_verified_and_another_pin_is_refused() {
    let [current, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pinned-gateway");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("cert.pem"), current.cert.pem()).unwrap();
    std::fs::write(folder.join("key.pem"), current.signing_key.serialize_pem()).unwrap();
    let mut serve = serve(
        "127.0.0.1:0",
        "127.0.0.1:0",
        "--tls-cert cert.pem --tls-key key.pem",
    );
    let served = Served::start(serve.current_dir(folder));

    let with_pins = |pins: &[String]| {
        let pinned = builder(&served, 0).tls(TlsClient::pinned(pins).unwrap());
        outcome(&mut pinned.connect().unwrap())
    };
    assert_eq!(
        with_pins(&[other.cert.pem(), current.cert.pem()]),
        Ok(Security::Verified)
    );
    assert!(matches!(
        with_pins(&[other.cert.pem()]),
        Err(ConnectError::PinMismatch(_))
    ));
}

#[tokio::test]
async fn a_client_dropped_at_any_step_leaves_no_task_behind() {
    let served = Served::on_free_ports("");
    for last in [
        State::Authenticating,
        State::Assigning,
        State::Joining,
        State::InWorld,
    ] {
        let (mut client, driver) = builder(&served, 0).connect_with_driver().unwrap();
        let driver = tokio::spawn(driver);
        while !std::iter::from_fn(|| client.poll_event())
            .any(|event| matches!(event, Event::StateChanged(state) if state == last))
        {
            assert_ne!(client.state(), State::Disconnected, "{}", client.stats());
            tokio::task::yield_now().await;
            client.update();
        }
        drop(client);
        driver.await.unwrap();
        assert_eq!(
            tokio::runtime::Handle::current()
                .metrics()
                .num_alive_tasks(),
            0,
            "{last:?}"
        );
    }
}
