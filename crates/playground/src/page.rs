//! The program as a page, which `index.html` starts.

use macroquad::miniquad::date;
use wasm_bindgen::prelude::*;

use crate::game::Pilot;
use crate::window;

/// Joins `server`, and plays on the page's canvas.
#[wasm_bindgen]
#[allow(unreachable_pub, reason = "JavaScript reaches it")]
pub fn play(server: String, name: Option<String>, uses_touch: bool) -> Result<(), JsError> {
    let guest = || format!("Guest {}", (date::now() * 1e3) as u64 % 90 + 10);
    let pilot = Pilot::named(&name.unwrap_or_else(guest)).map_err(|it| JsError::new(&it))?;
    window::run(server, pilot, uses_touch, || ()).map_err(|it| JsError::new(&it.to_string()))
}
