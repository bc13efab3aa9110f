//! Fetching content in a page. The browser's own cache keeps the copy.

use std::fmt::Display;

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortSignal, ReadableStreamDefaultReader, ReadableStreamReadResult, RequestCache, RequestInit,
    RequestRedirect, Response,
};

use super::{Content, ContentClient, ContentError, check_status, hash_of};
use crate::browser::describe;

#[wasm_bindgen]
extern "C" {
    /// A window has it and so does a worker, but as methods of different types.
    fn fetch(url: &str, init: &RequestInit) -> Promise;
}

impl ContentClient {
    /// Gets the current document and gives it to `parse`. A page may not block, so here it is async.
    ///
    /// # Errors
    ///
    /// See [`ContentError`]. Nothing is retried.
    pub async fn fetch<T, E: Display>(
        &self,
        parse: impl Fn(&[u8]) -> Result<T, E>,
    ) -> Result<Content<T>, ContentError> {
        let failure = |error: JsValue| self.failure(describe(&error));
        let init = RequestInit::new();
        // It asks the server whether its copy is current.
        init.set_cache(RequestCache::NoCache);
        init.set_redirect(RequestRedirect::Error);
        let timeout = self.config.timeout.as_millis().try_into();
        init.set_signal(Some(&AbortSignal::timeout_with_u32(
            timeout.unwrap_or(u32::MAX),
        )));
        let response = JsFuture::from(fetch(&self.url, &init)).await;
        let response: Response = response.map_err(failure)?.unchecked_into();
        check_status(response.status())?;
        let hash = hash_of(|name| response.headers().get(name).ok()?)?;
        let body = self.read(&response).await.map_err(failure)?;
        let body = body.ok_or(ContentError::TooLarge(self.config.max_len))?;
        Ok(Content {
            value: parse(&body).map_err(|error| ContentError::Invalid(error.to_string()))?,
            hash,
            from_cache: false,
        })
    }

    /// The body, unless it is over the limit.
    async fn read(&self, response: &Response) -> Result<Option<Vec<u8>>, JsValue> {
        let mut body = Vec::new();
        let Some(stream) = response.body() else {
            return Ok(Some(body));
        };
        let reader = ReadableStreamDefaultReader::new(&stream)?;
        loop {
            let read: ReadableStreamReadResult =
                JsFuture::from(reader.read()).await?.unchecked_into();
            if read.get_done() == Some(true) {
                return Ok(Some(body));
            }
            let chunk: Uint8Array = read.get_value().unchecked_into();
            if body.len() as u64 + u64::from(chunk.length()) > self.config.max_len {
                return JsFuture::from(reader.cancel()).await.map(|_| None);
            }
            body.extend(chunk.to_vec());
        }
    }
}
