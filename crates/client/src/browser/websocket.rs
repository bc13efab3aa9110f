//! A browser's WebSocket, to be polled.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use gloo_events::EventListener;
use js_sys::{ArrayBuffer, Uint8Array};
use tickwire_transport::Endpoint;
use wasm_bindgen::JsCast;
use web_sys::{BinaryType, Event, MessageEvent};

use super::describe;

/// Messages that wait to be read. Each is read before the next comes, unless nobody polls.
const MAX_UNREAD: usize = 1024;
/// Bytes that wait to be written. The browser itself sets no limit.
const MAX_UNSENT: u32 = 512 << 10;

/// Dropping it closes the socket, once what was sent has left.
pub(super) struct WebSocket {
    socket: web_sys::WebSocket,
    inbound: Rc<RefCell<Inbound>>,
    _listeners: [EventListener; 3],
}

#[derive(Default)]
struct Inbound {
    messages: VecDeque<Vec<u8>>,
    has_opened: bool,
    is_closed: bool,
    waker: Option<Waker>,
}

impl WebSocket {
    pub(super) fn open(address: &Endpoint, tls: bool) -> Result<Self, String> {
        let url = format!("{}://{address}/", if tls { "wss" } else { "ws" });
        let socket = web_sys::WebSocket::new(&url).map_err(|error| describe(&error))?;
        socket.set_binary_type(BinaryType::Arraybuffer);
        let inbound = Rc::<RefCell<Inbound>>::default();
        let on = |name: &'static str, handle: fn(&mut Inbound, &Event)| {
            let inbound = Rc::clone(&inbound);
            EventListener::new(&socket, name, move |event| {
                let mut inbound = inbound.borrow_mut();
                handle(&mut inbound, event);
                inbound.waker.take().into_iter().for_each(Waker::wake);
            })
        };
        let listeners = [
            on("open", |inbound, _| inbound.has_opened = true),
            on("close", |inbound, _| inbound.is_closed = true),
            on("message", Inbound::push),
        ];
        Ok(Self {
            socket,
            inbound,
            _listeners: listeners,
        })
    }

    pub(super) fn has_opened(&self) -> bool {
        self.inbound.borrow().has_opened
    }

    /// The next message, or why there will be none. It also wakes the task when the socket opens.
    pub(super) fn poll_recv(&self, context: &Context<'_>) -> Poll<Result<Vec<u8>, String>> {
        let mut inbound = self.inbound.borrow_mut();
        match inbound.messages.pop_front() {
            Some(message) => Poll::Ready(Ok(message)),
            None if !inbound.is_closed => {
                inbound.waker = Some(context.waker().clone());
                Poll::Pending
            }
            None if inbound.has_opened => Poll::Ready(Err("the WebSocket was closed".to_owned())),
            // A browser keeps the reason from the page, so that it cannot scan a network.
            None => Poll::Ready(Err(format!(
                "{} did not open; check that the server is up and takes browsers, that it lists \
                 this page's origin, and for `wss` its certificate",
                self.socket.url()
            ))),
        }
    }

    /// Says whether there was room.
    pub(super) fn send(&self, message: &[u8]) -> bool {
        let has_room = self.socket.buffered_amount() < MAX_UNSENT;
        if has_room && self.socket.ready_state() == web_sys::WebSocket::OPEN {
            // It throws only while the socket is opening.
            self.socket.send_with_u8_array(message).ok();
        }
        has_room
    }
}

impl Inbound {
    fn push(&mut self, event: &Event) {
        let data = event.unchecked_ref::<MessageEvent>().data();
        self.is_closed |= self.messages.len() >= MAX_UNREAD;
        if !self.is_closed && data.is_instance_of::<ArrayBuffer>() {
            self.messages.push_back(Uint8Array::new(&data).to_vec());
        }
    }
}

impl Drop for WebSocket {
    fn drop(&mut self) {
        // It throws only for a bad code or reason.
        self.socket.close().ok();
    }
}
