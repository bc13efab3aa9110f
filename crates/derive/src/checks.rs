//! Misuse that only the compiler can see, as assertions placed at the offending attribute.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use crate::field::Field;

/// Each attribute, what the codec must take for it, and what to say if it does not.
const APPLIES_TO: [(&str, &str, &str); 6] = [
    (
        "non_finite",
        "NON_FINITE",
        "`non_finite` applies only to floats",
    ),
    (
        "step",
        "STEP",
        "`step` applies only to floats and quaternions",
    ),
    ("range", "RANGE", "`range` applies only to numbers"),
    ("angle", "RANGE", "`angle` applies only to numbers"),
    (
        "predict",
        "MOTION",
        "`predict` applies only to numbers and quaternions",
    ),
    (
        "max_len",
        "MAX_LEN",
        "`max_len` applies only to strings, lists and maps",
    ),
];

/// Statements that fail to evaluate if an attribute does not suit `field`.
pub(crate) fn checks(field: &Field, is_velocity: Option<Span>) -> Vec<TokenStream> {
    let attributes = &field.attributes;
    let codec = field.codec();
    let takes = |what: &str| {
        let what = quote::format_ident!("{what}");
        quote!(<#codec as __private::State>::FLAGS.has(__private::Flags::#what))
    };
    let mut checks = Vec::new();
    let mut check = |span: Span, holds: TokenStream, message: &str| {
        checks.push(quote_spanned!(span=> ::core::assert!(#holds, #message);));
    };

    for (name, what, message) in APPLIES_TO {
        if let Some(span) = attributes.span(name) {
            check(span, takes(what), message);
        }
    }
    if let Some(how) = attributes
        .interpolate
        .as_ref()
        .filter(|how| *how == "linear")
    {
        let message = "`interpolate = linear` applies only to numbers and quaternions";
        check(how.span(), takes("MOTION"), message);
    }
    if let Some(span) = is_velocity {
        check(
            span,
            takes("AXES"),
            "a velocity must be a vector of up to three floats",
        );
    }
    if let Some(step) = &attributes.step {
        let holds = quote!(((#step) as f64) > 0.0 && ((#step) as f64).is_finite());
        check(step.span(), holds, "`step` must be positive and finite");
    } else if let Some(span) = attributes.span("range") {
        let float = takes("FLOAT");
        check(span, quote!(!#float), "`range` on a float needs a `step`");
    }
    let turn = attributes.angle.iter().flatten();
    for (start, end) in attributes.range.iter().chain(turn) {
        let holds = quote!(((#start) as f64) < ((#end) as f64));
        check(start.span(), holds, "the range must start below its end");
    }
    checks
}
