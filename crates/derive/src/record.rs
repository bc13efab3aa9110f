//! A struct or a variant: the code that goes between its fields and their codecs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Fields, Generics, Ident, Result};

use crate::field::Field;

/// The fields of a struct or of one variant, and the state struct that codes them.
pub(crate) struct Record {
    /// The name of the state struct.
    pub(crate) state: Ident,
    /// The name of the struct or variant in the fingerprint.
    pub(crate) name: String,
    /// The struct or variant, as a pattern or constructor names it.
    pub(crate) path: TokenStream,
    /// The fields that are sent, in wire order: as declared, but positions after the rest.
    pub(crate) sent: Vec<Field>,
    skipped: Vec<Field>,
}

impl Record {
    pub(crate) fn new(
        state: Ident,
        name: String,
        path: TokenStream,
        fields: &Fields,
        generics: &Generics,
    ) -> Result<Self> {
        let fields = fields.iter().enumerate();
        let fields = fields.map(|(index, field)| Field::new(&state, index, field, generics));
        let (skipped, mut sent): (Vec<_>, Vec<_>) = fields
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .partition(|field| field.attributes.has("skip"));
        // A position is guessed from its velocity, so the reader needs that first.
        sent.sort_by_key(|field| field.attributes.has("velocity"));
        let record = Self {
            state,
            name,
            path,
            sent,
            skipped,
        };
        record.check_velocities()?;
        Ok(record)
    }

    fn check_velocities(&self) -> Result<()> {
        for field in &self.sent {
            let Some(named) = &field.attributes.velocity else {
                continue;
            };
            let problem = match self.velocity_of(field) {
                None => "no field of this name is sent",
                Some((_, velocity)) if velocity.attributes.has("velocity") => {
                    "a velocity cannot have a velocity of its own"
                }
                Some((_, velocity))
                    if !velocity.attributes.has("step") || !field.attributes.has("step") =>
                {
                    "a position and its velocity each need a `step`"
                }
                Some(_) => continue,
            };
            return Err(Error::new(named.span(), problem));
        }
        Ok(())
    }

    /// The field that `field` names as its velocity, and its place on the wire.
    pub(crate) fn velocity_of(&self, field: &Field) -> Option<(usize, &Field)> {
        let named = field.attributes.velocity.as_ref()?;
        let mut fields = self.sent.iter().enumerate();
        fields.find(|(_, other)| other.member == *named)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.sent.iter().chain(&self.skipped)
    }

    /// A pattern that binds every field of the value called `value`.
    pub(crate) fn pattern(&self, value: &str) -> TokenStream {
        let path = &self.path;
        let members = self.fields().map(|field| &field.member);
        let bindings = self.fields().map(|field| field.binding(value));
        quote!(#path { #(#members: #bindings),* })
    }

    /// Calls a method of each sent field's codec, with the arguments that `call` gives.
    fn each(&self, call: impl Fn(&Field, &Ident) -> TokenStream) -> Vec<TokenStream> {
        let calls = self.sent.iter().map(|field| {
            let (codec, ty, call) = (field.codec(), &field.ty, call(field, &field.slot));
            quote_spanned!(ty.span()=> <#codec as __private::Codec<#ty>>::#call)
        });
        calls.collect()
    }

    /// Stores the fields of `value` in `__state`, and says whether all are within bounds.
    pub(crate) fn quantize(&self) -> TokenStream {
        let calls = self.each(|field, slot| {
            let value = field.binding("value");
            quote!(quantize(&mut __state.#slot, #value, __mode))
        });
        quote!(true #(& #calls)*)
    }

    /// The value in `__state`.
    pub(crate) fn create(&self) -> TokenStream {
        let path = &self.path;
        let members = self.fields().map(|field| &field.member);
        let mut values = self.each(|_, slot| quote!(create(&__state.#slot, __mode)));
        values.extend(self.skipped.iter().map(default_of));
        quote!(#path { #(#members: #values),* })
    }

    /// Sets the fields of `out` from `__state`.
    pub(crate) fn restore(&self) -> TokenStream {
        let calls = self.each(|field, slot| {
            let out = field.binding("out");
            quote!(restore(&__state.#slot, #out, __mode))
        });
        let skipped = self.skipped.iter().map(|field| field.binding("out"));
        let defaults = self.skipped.iter().map(default_of);
        quote!(#(#calls;)* #(*#skipped = #defaults;)*)
    }

    /// Mixes the fields of `a` and `b` into those of `out`.
    pub(crate) fn mix(&self) -> TokenStream {
        let calls = self.each(|field, _| {
            let [out, a, b] = ["out", "a", "b"].map(|value| field.binding(value));
            quote!(mix(#out, #a, #b, __mix))
        });
        quote!(#(#calls;)*)
    }

    /// Carries the presses in the fields of `a` into those of `b`.
    pub(crate) fn carry(&self) -> TokenStream {
        let calls = self.each(|field, _| {
            let (a, b) = (field.binding("a"), field.binding("b"));
            quote!(carry(#a, #b))
        });
        quote!(#(#calls;)*)
    }

    /// The first difference, in declared order, between the fields of `a` and `b`.
    pub(crate) fn difference(&self) -> TokenStream {
        let calls = self.each(|field, _| {
            let (a, b, name) = (field.binding("a"), field.binding("b"), field.name());
            quote!(difference::<__F>(#a, #b, __mode).map(|__found| __found.inside(#name)))
        });
        let mut calls: Vec<_> = self.sent.iter().zip(calls).collect();
        calls.sort_by_key(|(field, _)| field.index);
        let calls = calls.iter().map(|(_, call)| call);
        quote!(::core::option::Option::None::<__F>#(.or_else(|| #calls))*)
    }
}

fn default_of(field: &Field) -> TokenStream {
    let ty = &field.ty;
    let span = field.attributes.span("skip").unwrap_or_else(|| ty.span());
    quote_spanned!(span=> <#ty as ::core::default::Default>::default())
}

/// The bodies of the methods of `Codec`.
pub(crate) struct Bodies {
    pub(crate) quantize: TokenStream,
    pub(crate) create: TokenStream,
    pub(crate) restore: TokenStream,
    pub(crate) mix: TokenStream,
    pub(crate) carry: TokenStream,
    pub(crate) difference: TokenStream,
}

pub(crate) fn struct_bodies(record: &Record) -> Bodies {
    let [value, out, a, b] = ["value", "out", "a", "b"].map(|value| record.pattern(value));
    let (quantize, create, restore) = (record.quantize(), record.create(), record.restore());
    let (mix, carry, difference) = (record.mix(), record.carry(), record.difference());
    Bodies {
        quantize: quote!(let (__state, #value) = (self, __value); #quantize),
        create: quote!(let __state = self; #create),
        restore: quote!(let (__state, #out) = (self, __out); #restore),
        mix: quote!(let (#out, #a, #b) = (__out, __a, __b); #mix),
        carry: quote!(let (#a, #b) = (__a, __b); #carry),
        difference: quote!(let (#a, #b) = (__a, __b); #difference),
    }
}
