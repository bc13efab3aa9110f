//! The client, for `index.html` to call.

use dots::{Dots, Input};
use tickwire::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::CanvasRenderingContext2d;

#[wasm_bindgen]
pub struct Player(Client<Dots>);

#[wasm_bindgen]
impl Player {
    pub fn join(address: &str) -> Result<Self, JsError> {
        Ok(Self(ClientBuilder::direct(Dots, address).connect()?))
    }

    pub fn frame(&mut self, x: f32, y: f32, pen: &CanvasRenderingContext2d) -> Result<(), JsError> {
        self.0.set_input(Input { direction: [x, y] });
        self.0.update();
        while let Some(event) = self.0.poll_event() {
            if let Event::ConnectFailed(error) = event {
                return Err(error.into());
            }
        }
        pen.clear_rect(0.0, 0.0, 600.0, 600.0);
        for dot in self.0.entities() {
            let [x, y] = dot.state.position.map(|at| f64::from(at) * 20.0 + 290.0);
            pen.set_fill_style_str(if dot.controlled { "teal" } else { "orange" });
            pen.fill_rect(x, y, 20.0, 20.0);
        }
        Ok(())
    }
}

fn main() {}
