use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Fields, Generics, Ident, Result};

use crate::checks::checks;
use crate::field::Field;

/// The fields of a struct or of one variant, and the state struct that codes them.
pub(crate) struct Record {
    /// The name of the state struct.
    pub(crate) state: Ident,
    /// The struct or variant, as a pattern or constructor names it.
    pub(crate) path: TokenStream,
    /// The fields that are sent, in wire order: as declared, but positions after the rest.
    sent: Vec<Field>,
    skipped: Vec<Field>,
}

impl Record {
    pub(crate) fn new(state: Ident, path: TokenStream, fields: &Fields) -> Result<Self> {
        let fields = fields.iter().enumerate();
        let fields = fields.map(|(index, field)| Field::new(&state, index, field));
        let (skipped, mut sent): (Vec<_>, Vec<_>) = fields
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .partition(|field| field.attributes.has("skip"));
        sent.sort_by_key(|field| field.attributes.has("velocity"));
        let record = Self {
            state,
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

    fn velocity_of(&self, field: &Field) -> Option<(usize, &Field)> {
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

    /// Stores the fields of `value` in `__state`.
    pub(crate) fn quantize(&self) -> TokenStream {
        let calls = self.each(|field, slot| {
            let value = field.binding("value");
            quote!(quantize(&mut __state.#slot, #value, __view))
        });
        quote!(#(#calls;)*)
    }

    /// The value in `__state`.
    pub(crate) fn create(&self) -> TokenStream {
        let path = &self.path;
        let members = self.fields().map(|field| &field.member);
        let mut values = self.each(|_, slot| quote!(create(&__state.#slot, __view)));
        values.extend(self.skipped.iter().map(default_of));
        quote!(#path { #(#members: #values),* })
    }

    /// Sets the fields of `out` from `__state`.
    pub(crate) fn restore(&self) -> TokenStream {
        let calls = self.each(|field, slot| {
            let out = field.binding("out");
            quote!(restore(&__state.#slot, #out, __view))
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

    /// The first difference, in declared order, between the fields of `a` and `b`.
    pub(crate) fn difference(&self) -> TokenStream {
        let calls = self.each(|field, _| {
            let (a, b, name) = (field.binding("a"), field.binding("b"), field.name());
            quote!(difference::<__F>(#a, #b, __view).map(|__found| __found.inside(#name)))
        });
        let mut calls: Vec<_> = self.sent.iter().zip(calls).collect();
        calls.sort_by_key(|(field, _)| field.index);
        let calls = calls.iter().map(|(_, call)| call);
        quote!(::core::option::Option::None::<__F>#(.or_else(|| #calls))*)
    }

    /// Defines the state struct and implements `State` for it.
    pub(crate) fn define(&self, generics: &Generics, subject: &TokenStream) -> TokenStream {
        let state = &self.state;
        let (impl_generics, type_generics, bounds) = generics.split_for_impl();
        let markers = self.sent.iter().map(Field::marker);
        let slots: Vec<_> = self.sent.iter().map(|field| &field.slot).collect();
        let codecs: Vec<_> = self.sent.iter().map(Field::codec).collect();
        let names = self.sent.iter().map(Field::name);
        let (checks_now, checks_on_use) = self.checks(generics);
        let schemas = self.sent.iter().zip(&codecs).map(|(field, codec)| {
            let schema = quote!(<#codec as __private::State>::SCHEMA);
            match self.velocity_of(field) {
                Some((index, _)) => {
                    quote!(__private::schema("velocity", &[#schema, #index as u64]))
                }
                None => schema,
            }
        });
        let deltas = match slots.as_slice() {
            [only] => self.transparent_deltas(only),
            _ => self.masked_deltas(),
        };
        // A lone field needs no flags: the struct wakes when it does.
        let flags = (slots.len() != 1).then(|| quote!(fields));
        let flags = flags.as_slice();
        quote! {
            #(#markers)*
            #(const _: () = { #checks_now };)*

            pub struct #state #impl_generics #bounds {
                #(#slots: #codecs,)*
                #(#flags: __private::Fields,)*
                subject: ::core::marker::PhantomData<fn() -> #subject>,
            }

            impl #impl_generics ::core::default::Default for #state #type_generics #bounds {
                fn default() -> Self {
                    Self {
                        #(#slots: ::core::default::Default::default(),)*
                        #(#flags: ::core::default::Default::default(),)*
                        subject: ::core::marker::PhantomData,
                    }
                }
            }

            impl #impl_generics __private::State for #state #type_generics #bounds {
                const SCHEMA: u64 = {
                    #(#checks_on_use)*
                    __private::schema("struct", &[#(#schemas),*])
                };

                #[inline]
                fn copy_from(&mut self, __other: &Self) {
                    #(self.#slots.copy_from(&__other.#slots);)*
                    #(self.#flags = __other.#flags;)*
                }

                #[inline]
                fn same(&self, __other: &Self) -> bool {
                    true #(&& self.#slots.same(&__other.#slots))*
                }

                fn write_whole<__P: __private::Probe>(&self, __out: &mut __private::Encoder<'_, __P>) {
                    let _ = Self::SCHEMA;
                    #(
                        __out.enter(#names);
                        self.#slots.write_whole(__out);
                        __out.leave();
                    )*
                }

                fn read_whole(&mut self, __input: &mut __private::Decoder<'_>) -> __Result<()> {
                    let _ = Self::SCHEMA;
                    #(self.#slots.read_whole(__input)?;)*
                    #(self.#flags = ::core::default::Default::default();)*
                    __Result::Ok(())
                }

                #deltas
            }
        }
    }

    /// The checks that can run at once, and those that must wait for the type's parameters.
    fn checks(&self, generics: &Generics) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let (mut now, mut on_use) = (Vec::new(), Vec::new());
        for field in &self.sent {
            let mut named = self
                .sent
                .iter()
                .flat_map(|other| &other.attributes.velocity);
            let is_velocity = named
                .find(|named| **named == field.member)
                .map(Spanned::span);
            let list = if field.is_generic(generics) {
                &mut on_use
            } else {
                &mut now
            };
            list.extend(checks(field, is_velocity));
        }
        (now, on_use)
    }

    fn transparent_deltas(&self, slot: &Ident) -> TokenStream {
        let name = self.sent[0].name();
        delta_methods(
            &quote!(self.#slot.wakes(&__new.#slot)),
            &quote! {
                __out.enter(#name);
                let __moving = self.#slot.write(&__new.#slot, __woken, __out);
                __out.leave();
                __moving
            },
            &quote!(self.#slot.read(__woken, __input)),
        )
    }

    fn masked_deltas(&self) -> TokenStream {
        let slots: Vec<_> = self.sent.iter().map(|field| &field.slot).collect();
        let names = self.sent.iter().map(Field::name);
        let masks: Vec<u32> = (0..slots.len()).map(|index| 1 << index.min(31)).collect();
        let all = masks.iter().fold(0, |all, mask| all | mask);
        let (remember, write_guides) = self.guides(&quote!(__out));
        let (_, read_guides) = self.guides(&quote!(__input));
        delta_methods(
            &quote!(false #(|| self.#slots.wakes(&__new.#slots))*),
            &quote! {
                let (mut __wakes, mut __moving) = (0_u32, 0_u32);
                if __woken {
                    #(if self.#slots.wakes(&__new.#slots) { __wakes |= #masks; })*
                    self.fields.write_woken(__wakes, #all, __out.bits);
                }
                let __coded = __wakes | self.fields.moving;
                #remember
                #(if __coded & #masks != 0 {
                    #write_guides
                    __out.enter(#names);
                    if self.#slots.write(&__new.#slots, __wakes & #masks != 0, __out) {
                        __moving |= #masks;
                    }
                    __out.leave();
                })*
                self.fields.moving = __moving;
                __moving != 0
            },
            &quote! {
                let (mut __wakes, mut __moving) = (0_u32, 0_u32);
                if __woken {
                    __wakes = self.fields.read_woken(#all, &mut __input.bits)?;
                }
                let __coded = __wakes | self.fields.moving;
                #remember
                #(if __coded & #masks != 0 {
                    #read_guides
                    if self.#slots.read(__wakes & #masks != 0, __input)? {
                        __moving |= #masks;
                    }
                })*
                self.fields.moving = __moving;
                __Result::Ok(__moving != 0)
            },
        )
    }

    /// Code that saves the old velocities, and for each field, code that hands it its own.
    fn guides(&self, context: &TokenStream) -> (TokenStream, Vec<TokenStream>) {
        let mut remember = TokenStream::new();
        let guides = self.sent.iter().map(|field| {
            let Some((_, velocity)) = self.velocity_of(field) else {
                return TokenStream::new();
            };
            let (old, slot) = (field.binding("velocity"), &velocity.slot);
            remember.extend(quote!(let #old = self.#slot.axes();));
            quote!(#context.shared.guide = __private::Guide { old: #old, new: self.#slot.axes() };)
        });
        let guides = guides.collect();
        (remember, guides)
    }
}

/// `wakes`, `write` and `read` of `State`, from their bodies.
pub(crate) fn delta_methods(
    wakes: &TokenStream,
    write: &TokenStream,
    read: &TokenStream,
) -> TokenStream {
    quote! {
        #[inline]
        fn wakes(&self, __new: &Self) -> bool {
            #wakes
        }

        #[inline]
        fn write<__P: __private::Probe>(
            &mut self,
            __new: &Self,
            __woken: bool,
            __out: &mut __private::Encoder<'_, __P>,
        ) -> bool {
            #write
        }

        #[inline]
        fn read(&mut self, __woken: bool, __input: &mut __private::Decoder<'_>) -> __Result<bool> {
            #read
        }
    }
}

fn default_of(field: &Field) -> TokenStream {
    let ty = &field.ty;
    let span = field.attributes.span("skip").unwrap_or_else(|| ty.span());
    quote_spanned!(span=> <#ty as ::core::default::Default>::default())
}
