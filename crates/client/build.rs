//! Names the ways in which features and the target combine. A feature that the target has no use for
//! does nothing, so that one manifest serves a game's native and browser builds.

fn main() {
    cfg_aliases::cfg_aliases! {
        wasm: { target_family = "wasm" },
        native: { all(feature = "tokio", not(wasm)) },
        native_tls: { all(feature = "tls", not(wasm)) },
        browser: { all(feature = "browser", wasm) },
        driver: { any(native, browser) },
        content: { all(feature = "content", any(not(wasm), browser)) },
    }
}
