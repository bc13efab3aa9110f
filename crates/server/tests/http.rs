//! The HTTP port, over loopback.
#![cfg(feature = "http")]

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use tickwire_server::{HttpServer, HttpSource, Report, ServedContent};

/// The start of the SHA-256 of `{}`.
const HASH: &str = "44136fa355b3678a";

#[derive(Debug)]
struct Source {
    ready: bool,
}

impl HttpSource for Source {
    fn report(&self, report: &mut Report) {
        report.counter("logins", "Logins.", 0);
    }

    fn content(&self) -> Option<ServedContent> {
        self.ready.then(|| ServedContent::new("{}"))
    }

    fn is_healthy(&self) -> bool {
        self.ready
    }
}

fn serve(ready: bool) -> HttpServer {
    HttpServer::bind((Ipv4Addr::LOCALHOST, 0), Arc::new(Source { ready })).unwrap()
}

/// The status, the header block and the body.
fn request(http: &HttpServer, line: &str) -> (u16, String, String) {
    let mut stream = TcpStream::connect(http.local_addr()).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(9)))
        .unwrap();
    let headers = "Host: test\r\nConnection: close";
    stream
        .write_all(format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes())
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (
        head[9..12].parse().unwrap(),
        head.to_lowercase(),
        body.to_owned(),
    )
}

#[test]
fn content_is_sent_unless_the_query_has_its_hash() {
    let http = serve(true);
    for (query, expected) in [
        (String::new(), (200, "{}")),
        (format!("?hash={HASH}0"), (200, "{}")),
        (format!("?other=1&hash={HASH}"), (304, "")),
    ] {
        let (status, head, body) = request(&http, &format!("GET /content{query}"));
        assert_eq!((status, &*body), expected);
        assert!(head.contains(&format!("x-content-hash: {HASH}")), "{head}");
        assert!(head.contains(&format!("etag: \"{HASH}\"")), "{head}");
        assert!(head.contains("access-control-allow-origin: *"), "{head}");
    }
}

#[test]
fn a_source_that_is_not_ready_answers_503() {
    let http = serve(false);
    assert_eq!(
        ["GET /content", "GET /healthz", "GET /readyz"].map(|line| request(&http, line).0),
        [503; 3]
    );
}

#[test]
fn status_and_metrics_show_the_same_report() {
    let http = serve(true);
    assert!(request(&http, "GET /status").2.contains(r#""logins":0"#));
    assert!(
        request(&http, "GET /metrics")
            .2
            .contains("\ntickwire_logins_total 0\n")
    );
}

#[test]
fn other_requests_are_refused() {
    let http = serve(true);
    let statuses =
        ["GET /nothing", "POST /content", "not a request"].map(|line| request(&http, line).0);
    assert_eq!(statuses, [404, 405, 400]);
}

#[test]
fn idle_connections_delay_nobody() {
    let http = serve(true);
    let _idle: Vec<_> = (0..50)
        .map(|_| TcpStream::connect(http.local_addr()).unwrap())
        .collect();
    assert_eq!(request(&http, "GET /healthz").2, "ok");
}

#[test]
fn a_port_in_use_is_named() {
    let http = serve(true);
    let error = HttpServer::bind(http.local_addr(), Arc::new(Source { ready: true })).unwrap_err();
    assert!(error.to_string().contains(&http.local_addr().to_string()));
}
