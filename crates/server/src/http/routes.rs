use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ALLOW, CONTENT_TYPE, ETAG,
    IF_NONE_MATCH,
};
use hyper::{Method, Request, Response, StatusCode};

use super::{HttpSource, Report, ServedContent};

type Answer = hyper::http::Result<Response<Full<Bytes>>>;

const JSON: &str = "application/json; charset=utf-8";
const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
const CONTENT_HASH: &str = "X-Content-Hash";

pub(super) fn respond<B>(request: &Request<B>, source: &dyn HttpSource) -> Answer {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return Response::builder()
            .status(StatusCode::METHOD_NOT_ALLOWED)
            .header(ALLOW, "GET, HEAD")
            .body(Full::default());
    }
    let report = || {
        let mut report = Report::default();
        source.report(&mut report);
        report
    };
    match request.uri().path() {
        "/content" => match source.content() {
            Some(served) => content(served, request),
            None => empty(StatusCode::SERVICE_UNAVAILABLE),
        },
        "/healthz" if source.is_healthy() => ok("text/plain", "ok".to_owned()),
        "/readyz" if source.is_ready() => ok("text/plain", "ok".to_owned()),
        "/healthz" | "/readyz" => empty(StatusCode::SERVICE_UNAVAILABLE),
        "/status" => ok(JSON, report().into_json()),
        "/metrics" => ok(PROMETHEUS, report().into_prometheus()),
        _ => empty(StatusCode::NOT_FOUND),
    }
}

fn content<B>(served: ServedContent, request: &Request<B>) -> Answer {
    let response = Response::builder()
        .header(CONTENT_HASH, served.hash())
        .header(ETAG, format!("\"{}\"", served.hash()))
        .header(ACCESS_CONTROL_ALLOW_ORIGIN, "*")
        .header(ACCESS_CONTROL_EXPOSE_HEADERS, CONTENT_HASH);
    // The hash is hex, so escaping leaves a matching one as it is.
    let mut query = request.uri().query().unwrap_or_default().split('&');
    // A browser's cache names its copy by the tag, which a proxy may have marked as weak.
    let tags = (request.headers().get(IF_NONE_MATCH)).and_then(|tags| tags.to_str().ok());
    if query.any(|pair| pair.strip_prefix("hash=") == Some(served.hash()))
        || tags.is_some_and(|tags| tags.split('"').any(|tag| tag == served.hash()))
    {
        return response
            .status(StatusCode::NOT_MODIFIED)
            .body(Full::default());
    }
    response.header(CONTENT_TYPE, JSON).body(served.body.into())
}

fn ok(content_type: &str, body: String) -> Answer {
    Response::builder()
        .header(CONTENT_TYPE, content_type)
        .body(body.into())
}

fn empty(status: StatusCode) -> Answer {
    Response::builder().status(status).body(Full::default())
}
