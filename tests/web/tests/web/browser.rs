//! A real headless browser, with the test page open in it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::support::{SECOND, wait_for};

/// The folder that holds the built page.
const BUNDLE: &str = "TICKWIRE_PAGE";
/// The browser's program. It is taken for Firefox if its name says so.
const PROGRAM: &str = "TICKWIRE_BROWSER";

const INDEX: &str =
    "<!doctype html><script type=module>import init from './page.js'; init()</script>";
/// A name that is not loopback's, which Chromium alone is told the address of.
pub(crate) const FAR_HOST: &str = "game.test";

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-sync \
    --disable-popup-blocking --ignore-certificate-errors";
const FIREFOX_SETTINGS: [(&str, &str); 8] = [
    ("network.dns.disabled", "true"),
    ("network.proxy.type", "0"),
    ("network.captive-portal-service.enabled", "false"),
    ("network.connectivity-service.enabled", "false"),
    ("datareporting.policy.dataSubmissionEnabled", "false"),
    ("termsofuse.bypassNotification", "true"),
    ("dom.disable_open_during_load", "false"),
    ("dom.allow_scripts_to_close_windows", "true"),
];

pub(crate) struct Page {
    control: WebSocket<TcpStream>,
    _browser: Browser,
}

struct Browser {
    process: Child,
    _profile: TempDir,
}

fn program() -> String {
    std::env::var(PROGRAM).unwrap_or("chromium".to_owned())
}

pub(crate) fn is_firefox() -> bool {
    program().contains("firefox")
}

impl Page {
    /// Opens the page and gives it its first order.
    pub(crate) fn open(order: &str) -> Self {
        let bundle = std::env::var_os(BUNDLE).expect("run this by `cargo xtask ci web`");
        let [files, control] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let (site, orders) = (files.local_addr().unwrap(), control.local_addr().unwrap());
        std::thread::spawn(move || {
            for stream in files.incoming().flatten() {
                let bundle = PathBuf::from(&bundle);
                // A browser opens connections that it may never use.
                std::thread::spawn(move || serve(&stream, &bundle));
            }
        });
        let browser = Browser::start(&format!("http://{site}/#{}", orders.port()));
        control.set_nonblocking(true).unwrap();
        let (stream, _) = wait_for("the page to load", || control.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(60 * SECOND)).unwrap();
        let mut page = Self {
            control: tungstenite::accept(stream).unwrap(),
            _browser: browser,
        };
        page.order(order);
        page
    }

    pub(crate) fn send(&mut self, order: &str) {
        self.control.send(Message::text(order)).unwrap();
    }

    /// Gives the status that follows it.
    pub(crate) fn order(&mut self, order: &str) -> Value {
        self.send(order);
        let text = self.control.read().unwrap().into_text().unwrap();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("in the page: {text}"))
    }

    pub(crate) fn status(&mut self) -> Value {
        self.order("status")
    }

    #[track_caller]
    pub(crate) fn wait(&mut self, what: &str, is_done: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.status()).filter(&is_done))
    }

    pub(crate) fn log(&mut self) -> Vec<String> {
        serde_json::from_value(self.status()["log"].take()).unwrap()
    }

    #[track_caller]
    pub(crate) fn hear(&mut self, part: &str) {
        wait_for(part, || {
            self.log().into_iter().find(|line| line.contains(part))
        });
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if std::thread::panicking() && self.control.send(Message::text("status")).is_ok() {
            eprintln!("the page's last status: {:?}", self.control.read());
        }
    }
}

impl Browser {
    fn start(url: &str) -> Self {
        let (profile, mut command) = (tempfile::tempdir().unwrap(), Command::new(program()));
        if is_firefox() {
            let line = |(name, value)| format!("user_pref(\"{name}\", {value});\n");
            std::fs::write(
                profile.path().join("user.js"),
                FIREFOX_SETTINGS.map(line).concat(),
            )
            .unwrap();
            command
                .args(["--headless", "--no-remote", "--profile"])
                .arg(profile.path());
        } else {
            command.args(CHROMIUM_FLAGS.split_whitespace());
            command.arg(format!("--user-data-dir={}", profile.path().display()));
            let rules = format!(
                "MAP {FAR_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*, EXCLUDE localhost"
            );
            command.arg(format!("--host-resolver-rules={rules}"));
            // It does not start as root with its sandbox on.
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
                command.arg("--no-sandbox");
            }
        }
        let process = command
            .arg(url)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self {
            process: process.unwrap_or_else(|error| panic!("cannot start {}: {error}", program())),
            _profile: profile,
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn serve(mut stream: &TcpStream, bundle: &Path) -> Option<()> {
    let mut head = BufReader::new(stream).lines().map_while(Result::ok);
    let request = head.next()?;
    head.find(String::is_empty)?;
    let file = |name| std::fs::read(bundle.join(name)).unwrap();
    let (kind, body) = match request.split(' ').nth(1)? {
        "/page.js" => ("text/javascript", file("page.js")),
        "/page_bg.wasm" => ("application/wasm", file("page_bg.wasm")),
        _ => ("text/html", INDEX.into()),
    };
    write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n").ok()?;
    stream.write_all(&body).ok()
}
