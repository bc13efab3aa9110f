//! Each order comes on a WebSocket of the test's, and is answered with the page's status.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::EventListener;
use gloo_timers::future::TimeoutFuture;
use serde_json::{Value, json};
use tickwire::client::{AuthProvider, AuthRequest, ContentClient, ContentConfig, DevAuth};
use tickwire::prelude::*;
use tickwire_web_tests::{Thing, Yard};
use wasm_bindgen::prelude::*;
use web_sys::js_sys::Date;
use web_sys::{MessageEvent, WebSocket, Window};

#[derive(Default)]
struct Player {
    client: Option<Client<Yard>>,
    /// Walks to and fro if it is `None`.
    direction: Option<i8>,
    frames: u32,
    /// How long each frame takes.
    frame_millis: f64,
    /// What has happened, in words.
    log: Vec<String>,
    /// For each of the frames since it was last cleared, a cart's drawn place and its latest.
    trace: Vec<[f32; 2]>,
    cover: Option<Window>,
}

type Shared = Rc<RefCell<Player>>;

fn window() -> Window {
    web_sys::window().unwrap_throw()
}

pub(crate) fn start() {
    let port = window().location().hash().unwrap_throw().replace('#', "");
    let socket = WebSocket::new(&format!("ws://127.0.0.1:{port}")).unwrap_throw();
    let (player, reply) = (Shared::default(), socket.clone());
    let test = socket.clone();
    std::panic::set_hook(Box::new(move |panic| {
        _ = test.send_with_str(&panic.to_string())
    }));
    animate(Rc::clone(&player));
    EventListener::new(&socket, "message", move |event| {
        let order = event.unchecked_ref::<MessageEvent>().data().as_string();
        obey(&player, &order.unwrap_throw());
        let status = player.borrow().status().to_string();
        reply.send_with_str(&status).unwrap_throw();
    })
    .forget();
}

fn animate(player: Shared) {
    let frame = Closure::once_into_js(move || {
        player.borrow_mut().frame();
        animate(player);
    });
    (window().request_animation_frame(frame.unchecked_ref())).unwrap_throw();
}

fn obey(shared: &Shared, order: &str) {
    let player = &mut *shared.borrow_mut();
    let words: Vec<_> = order.split(' ').collect();
    match (&words[..], &mut player.client) {
        (["status"], _) => {}
        (["direct", address], _) => player.connect(ClientBuilder::direct_as(Yard, address, "page")),
        (["loading", address], _) => {
            player.connect(ClientBuilder::direct_as(Yard, address, "page"));
            wasm_bindgen_futures::spawn_local(async {
                TimeoutFuture::new(150).await;
                work(3000.0);
            });
        }
        (["slow", address], _) => {
            let client = ClientBuilder::direct_as(Yard, address, "page");
            player.connect(client.conditions(Conditions::mobile()));
        }
        (["login", address], _) => player.connect(ClientBuilder::gateway(Yard, address, log_in)),
        (["walk", direction], _) => player.direction = direction.parse().ok(),
        (["frames", millis], _) => player.frame_millis = millis.parse().unwrap(),
        (["upload", kilobytes], Some(client)) => {
            let len = 1000 * kilobytes.parse::<usize>().unwrap();
            client.send_blob("", vec![7; len]).unwrap();
        }
        (["command", n], Some(client)) => _ = client.command(&n.parse().unwrap()).unwrap(),
        (["transfer", map], Some(client)) => client.transfer(*map),
        (["content", url, limit], _) => {
            let mut config = ContentConfig::default();
            config.max_len = limit.parse().unwrap();
            let (client, shared) = (ContentClient::new(url, config), Rc::clone(shared));
            wasm_bindgen_futures::spawn_local(async move {
                let content = client.fetch(|json| String::from_utf8(json.to_vec())).await;
                let content = content.map(|content| content.value);
                shared.borrow_mut().log.push(format!("content {content:?}"));
            });
        }
        (["hide"], _) => player.cover = window().open_with_url("about:blank").unwrap_throw(),
        (["show"], _) => {
            player.trace.clear();
            player.cover.take().unwrap().close().unwrap_throw();
        }
        (["close"], _) => window().close().unwrap_throw(),
        _ => panic!("no such order: {order}"),
    }
}

/// Keeps the page's thread busy.
fn work(millis: f64) {
    let until = Date::now() + millis;
    while Date::now() < until {}
}

/// It awaits a promise, as one that asks an account service would.
async fn log_in(request: AuthRequest) -> Result<String, tickwire::client::AuthError> {
    TimeoutFuture::new(1).await;
    DevAuth::new("page").login_token(request).await
}

impl Player {
    fn connect(&mut self, builder: ClientBuilder<Yard>) {
        self.client = Some(builder.connect().unwrap());
    }

    fn frame(&mut self) {
        self.frames += 1;
        work(self.frame_millis);
        let Some(client) = &mut self.client else {
            return;
        };
        let to_and_fro = if self.frames % 60 < 30 { 1 } else { -1 };
        client.set_input(self.direction.unwrap_or(to_and_fro));
        client.update();
        while let Some(event) = client.poll_event() {
            self.log.extend(match event {
                _ if event.game_event().is_some() => {
                    event.game_event().map(|n| format!("event {n}"))
                }
                Event::Joined(info) => Some(format!(
                    "joined {} {} {:?} {:?}",
                    info.destination.map_id, info.transport, info.slot, info.security
                )),
                Event::CommandDone(_, reply) => Some(format!("reply {reply:?}")),
                Event::Blob(BlobEvent::Received { bytes, .. }) => {
                    Some(format!("blob {}", bytes.len()))
                }
                Event::Blob(BlobEvent::Sent { .. }) => Some("uploaded".to_owned()),
                Event::Disconnected(cause) => Some(format!("disconnected: {cause}")),
                Event::Retrying(error) => Some(format!("retrying: {error}")),
                Event::ConnectFailed(error) => Some(format!("failed: {error}")),
                _ => None,
            });
        }
        let cart = client.entities().find(|it| it.state.name.is_empty());
        if let Some((cart, scene)) = cart.zip(client.scene()).filter(|_| self.trace.len() < 30)
            && let DrawnId::Server(id) = cart.id
        {
            let latest = scene.latest(id).map(|Thing { x, .. }| *x);
            self.trace
                .extend(latest.map(|latest| [cart.state.x, latest]));
        }
    }

    fn status(&self) -> Value {
        let stats = self.client.as_ref().map(Client::stats).unwrap_or_default();
        let drawn = self.client.iter().flat_map(Client::entities);
        let named = drawn.filter(|it| !it.state.name.is_empty());
        json!({
            "log": self.log,
            "frames": self.frames,
            "is_hidden": window().document().unwrap_throw().hidden(),
            "players": Value::from_iter(named.map(|it| (it.state.name, it.state.x))),
            "trace": self.trace,
            "corrections": stats.scene.corrections,
            "reconciles": stats.scene.reconciles,
            "resends": stats.link.resends,
            "datagram_size": stats.link.datagram_size,
            "rtt_ms": stats.link.rtt.unwrap_or_default().as_millis() as u64,
            "line": stats.to_string(),
        })
    }
}
