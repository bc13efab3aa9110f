use std::time::Duration;

use tickwire::prelude::*;

use crate::dots::{Dots, OneDotEach};

use std::{env, error::Error, sync::Arc, sync::mpsc, time::Instant, time::SystemTime};
use tickwire::client::State;
use tickwire::seal::{Claims, Secrets};
use tickwire::server::{Admission, HttpServer, HttpSource, RedisConfig, RedisRegistry, Report};
use tickwire::transport::TlsClient;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", listen, public, http] => serve(listen, public, http),
        ["play", gateway, user] => play(gateway, user),
        _ => Err("usage: serve LISTEN PUBLIC HTTP | play GATEWAY USER".into()),
    }
}

fn serve(listen: &str, public: &str, http: &str) -> Result<(), Box<dyn Error>> {
    let registry = RedisRegistry::connect(&RedisConfig::new(env::var("REDIS_URL")?))?;
    let secrets = Secrets::parse(&env::var("JOIN_TOKEN_SECRET")?)?;
    let server = ServerBuilder::new(Dots, OneDotEach)
        .registry(Arc::new(registry))
        .configure(|config| {
            config.admission = Admission::Tokens(secrets);
            config.public_address = Some(public.to_owned());
        })
        .bind(listen)?;
    let node = Arc::new(Node(server));
    let _http = HttpServer::bind(http, node.clone())?;

    let (stop, stopped) = mpsc::channel();
    ctrlc::set_handler(move || _ = stop.send(()))?;
    stopped.recv()?;

    // Drain: take no new players, and give those who are here a minute.
    node.0.set_assignable(false);
    let deadline = Instant::now() + Duration::from_secs(60);
    while node.0.stats().slots > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(node.0.close()?)
}

#[derive(Debug)]
struct Node(Server<Dots>);

impl HttpSource for Node {
    fn report(&self, report: &mut Report) {
        report.game_server(&self.0.stats());
    }

    fn is_healthy(&self) -> bool {
        self.0.is_running()
    }
}

fn play(gateway: &str, user: &str) -> Result<(), Box<dyn Error>> {
    // These two lines belong in your account service. Never ship the secret.
    let secrets = Secrets::parse(&env::var("JWT_SECRET")?)?;
    let token = secrets.sign(&Claims::login(user, SystemTime::now()));

    let tls = TlsClient::pinned([std::fs::read("chain.pem")?])?;
    let client = ClientBuilder::gateway(Dots, gateway, token).tls(tls);
    let mut client = client.connect()?;
    while client.state() != State::Ended {
        client.update();
        while let Some(event) = client.poll_event() {
            match event {
                Event::Joined(info) => println!("playing on {}", info.server),
                Event::ConnectFailed(error) => return Err(error.to_string().into()),
                Event::Disconnected(cause) => println!("disconnected: {cause}"),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(16));
    }
    Err("kicked, or no server took us back".into())
}
