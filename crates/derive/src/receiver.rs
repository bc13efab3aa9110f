//! Spells out `Self` in fields and their attributes. The expansion uses them inside other types,
//! where `Self` would mean those.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{DeriveInput, Result};

pub(crate) fn spell_out_self(input: &DeriveInput) -> Result<DeriveInput> {
    syn::parse2(replace(input.to_token_stream(), input))
}

fn replace(tokens: TokenStream, input: &DeriveInput) -> TokenStream {
    let replaced = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(word) if word == "Self" => {
            let (name, (_, generics, _)) = (&input.ident, input.generics.split_for_impl());
            let generics = generics.as_turbofish();
            quote_spanned!(word.span()=> #name #generics)
        }
        TokenTree::Group(old) => {
            let mut group = Group::new(old.delimiter(), replace(old.stream(), input));
            group.set_span(old.span());
            group.into_token_stream()
        }
        other => other.into_token_stream(),
    });
    replaced.collect()
}
