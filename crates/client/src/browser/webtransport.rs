//! A browser's WebTransport session, of which only the datagrams are used.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use js_sys::{Array, Object, Promise, Reflect, Uint8Array};
use tickwire_transport::Endpoint;
use tickwire_transport::internal::{ECHO, LastWords};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    ReadableStream, ReadableStreamDefaultReader, ReadableStreamReadResult, WritableStream,
    WritableStreamDefaultWriter,
};

use super::{describe, sleep};

/// Datagrams that the browser holds in each direction. By default it holds one, and so sends
/// only one between two frames of a busy page.
const QUEUE: u32 = 256;
const ECHO_INTERVAL: Duration = Duration::from_millis(100);

// web-sys has these only behind a compiler flag, which every game would then have to set.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = WebTransport)]
    type Session;
    #[wasm_bindgen(constructor, catch, js_class = WebTransport)]
    fn new(url: &str, options: &Object) -> Result<Session, JsValue>;
    #[wasm_bindgen(method, getter)]
    fn ready(this: &Session) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn closed(this: &Session) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn datagrams(this: &Session) -> Datagrams;
    #[wasm_bindgen(method, catch)]
    fn close(this: &Session, info: &Object) -> Result<(), JsValue>;

    type Datagrams;
    #[wasm_bindgen(method, getter)]
    fn readable(this: &Datagrams) -> ReadableStream;
    /// Safari has only `createWritable`.
    #[wasm_bindgen(method, getter)]
    fn writable(this: &Datagrams) -> Option<WritableStream>;
    #[wasm_bindgen(method, catch, js_name = createWritable)]
    fn create_writable(this: &Datagrams) -> Result<WritableStream, JsValue>;
    #[wasm_bindgen(method, getter, js_name = maxDatagramSize)]
    fn max_datagram_size(this: &Datagrams) -> u32;
}

pub(super) struct WebTransport {
    reader: ReadableStreamDefaultReader,
    writer: WritableStreamDefaultWriter,
    read: JsFuture,
    session: Closing,
}

/// Closes the session when it is dropped, also one that is still opening.
struct Closing(Session);

impl WebTransport {
    /// Is ready once a datagram has gone there and back. It sets no time limit.
    pub(super) async fn open(address: Endpoint, hashes: Vec<[u8; 32]>) -> Result<Self, JsValue> {
        let options = Object::new();
        if !hashes.is_empty() {
            let list = Array::new();
            for hash in &hashes {
                let entry = Object::new();
                set(&entry, "algorithm", "sha-256".into())?;
                set(&entry, "value", Uint8Array::from(&hash[..]).into())?;
                list.push(&entry);
            }
            set(&options, "serverCertificateHashes", list.into())?;
        }
        let session = Closing(Session::new(&format!("https://{address}/"), &options)?);
        ignore(&session.0.closed());
        JsFuture::from(session.0.ready()).await?;

        let datagrams = session.0.datagrams();
        // The standard renamed them, and browsers have one pair or the other.
        for name in [
            "incomingHighWaterMark",
            "incomingMaxBufferedDatagrams",
            "outgoingHighWaterMark",
            "outgoingMaxBufferedDatagrams",
        ] {
            set(&datagrams, name, QUEUE.into())?;
        }
        let writable = datagrams
            .writable()
            .map_or_else(|| datagrams.create_writable(), Ok);
        let reader = ReadableStreamDefaultReader::new(&datagrams.readable())?;
        let mut opened = Self {
            read: reader.read().into(),
            reader,
            writer: writable?.get_writer()?,
            session,
        };
        while !opened.echo().await? {}
        Ok(opened)
    }

    /// Says whether the server has sent it back soon.
    async fn echo(&mut self) -> Result<bool, JsValue> {
        self.send(ECHO);
        let mut pause = sleep(ECHO_INTERVAL);
        poll_fn(|context| match self.poll_recv(context) {
            Poll::Ready(answer) => Poll::Ready(answer.map(|_| true).map_err(JsValue::from)),
            Poll::Pending => Pin::new(&mut pause).poll(context).map(|()| Ok(false)),
        })
        .await
    }

    pub(super) fn max_datagram(&self) -> usize {
        self.session.0.datagrams().max_datagram_size() as usize
    }

    /// The next datagram, or why there will be none.
    pub(super) fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<u8>, String>> {
        let read = ready!(Pin::new(&mut self.read).poll(context));
        self.read = self.reader.read().into();
        let read: ReadableStreamReadResult = read.map_err(|it| describe(&it))?.unchecked_into();
        Poll::Ready(match read.get_done() {
            Some(true) => Err("the WebTransport session was closed".to_owned()),
            _ => Ok(read.get_value().unchecked_into::<Uint8Array>().to_vec()),
        })
    }

    pub(super) fn close(&self, words: &LastWords) {
        let info = Object::new();
        // If it fails, the server holds the player's slot, as after any lost connection.
        _ = set(&info, "reason", words.0.as_str().into())
            .and_then(|()| self.session.0.close(&info));
    }

    /// Drops the datagram if there is no room. A failure shows in the next read.
    pub(super) fn send(&self, datagram: &[u8]) {
        // The stream's own idea of full is one datagram, and it counts the rest below zero.
        if matches!(self.writer.desired_size(), Ok(Some(room)) if room > -f64::from(QUEUE)) {
            ignore(&self.writer.write_with_chunk(&Uint8Array::from(datagram)));
        }
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        // Some browsers throw if it is still opening.
        self.0.close(&Object::new()).ok();
    }
}

fn set(object: &JsValue, name: &str, value: JsValue) -> Result<(), JsValue> {
    Reflect::set(object, &name.into(), &value).map(drop)
}

/// Keeps a promise's failure out of the console.
fn ignore(promise: &Promise) {
    thread_local! {
        static NOTHING: Closure<dyn FnMut(JsValue)> = Closure::new(drop);
    }
    _ = NOTHING.with(|nothing| promise.catch(nothing));
}
