#![doc = include_str!("../README.md")]

mod attributes;
mod checks;
mod enums;
mod expand;
mod field;
mod receiver;
mod record;
mod state;

use proc_macro::TokenStream;

/// Implements `Delta` for a struct or an enum.
///
/// Fields take `#[delta(..)]` attributes, whose values may be constant expressions that name no
/// generic parameter. Those on numbers reach through arrays, tuples, `Option`, `Vec` and map
/// values.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `step = 0.01` | floats | Rounds to the nearest multiple. Without it a float is exact |
/// | `range = -1.0..=1.0` | numbers | Bounds it, and takes just enough bits. A float also needs a step |
/// | `angle`, `angle = 0.0..360.0` | numbers | Wraps at a turn: by default -π to π, or an integer's whole range |
/// | `quaternion` | `[f32; 4]` | A rotation, sent as its smallest three. `step` is in radians |
/// | `max_len = 16` | strings, lists, maps | Bounds the length, in bytes for a string, `serde` or `with`. From a client it is 1,024 by default |
/// | `non_finite` | floats without a step | Lets a client send NaN and infinity |
/// | `predict = hold`, `linear` | numbers | Fixes how the next value is guessed. By default it is learnt |
/// | `velocity = field` | float vectors | Guesses this position from that field |
/// | `interpolate = linear`, `step` | any | Floats and angles interpolate by default; the rest step |
/// | `owner_only` | any with `Default` | Sent only in the owner's and the exact view |
/// | `team_only` | any with `Default` | Never sent in the public view |
/// | `skip` | any with `Default` | Never sent |
/// | `bytes` | `Vec<u8>` | Sent whole when it changes |
/// | `serde` | serde types with `Default` | Sent whole when it changes. Needs the `serde` feature |
/// | `with = Type` | any with `Default` | Sent whole when it changes, by a `BitCodec` |
/// | `via = Type` | any | Sent as another type, by a `Proxy` |
/// | `name = "old"` | any; also a variant or a type | Its name in the fingerprint, to keep that through a rename |
///
/// Only an input is clamped to its bounds. A message outside them is refused with an error that
/// names the field, and state outside them travels to the bit, at a higher price.
///
/// On the type, `#[delta(crate = path)]` says where `tickwire-delta` is, for a crate that
/// re-exports it. A type that contains itself is refused, since input could nest it without limit.
#[proc_macro_derive(Delta, attributes(delta))]
pub fn derive_delta(input: TokenStream) -> TokenStream {
    syn::parse(input)
        .and_then(|input| receiver::spell_out_self(&input))
        .and_then(|input| expand::expand(&input))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
