//! The state struct of a record, and how it turns into bits.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Generics, Ident};

use crate::checks::checks;
use crate::field::Field;
use crate::record::Record;

impl Record {
    /// Defines the state struct and implements `State` for it.
    pub(crate) fn define(&self, generics: &Generics, subject: &TokenStream) -> TokenStream {
        let Self { state, name, .. } = self;
        let (impl_generics, type_generics, bounds) = generics.split_for_impl();
        let markers = self.sent.iter().map(Field::marker);
        let slots: Vec<_> = self.sent.iter().map(|field| &field.slot).collect();
        let codecs: Vec<_> = self.sent.iter().map(Field::codec).collect();
        let names = self.sent.iter().map(Field::name);
        let (checks_now, checks_on_use) = self.checks(generics);
        let schemas = self.sent.iter().zip(&codecs).map(|(field, codec)| {
            let name = field.wire_name();
            let schema = quote!(__private::named(#name, <#codec as __private::State>::SCHEMA));
            // The inside of a serde type cannot be seen from here, but a change of type can.
            if field.attributes.has("serde") {
                let written = field
                    .ty
                    .to_token_stream()
                    .to_string()
                    .replace([' ', '\n'], "");
                return quote!(__private::named(#written, #schema));
            }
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
                    __private::named(#name, __private::schema("struct", &[#(#schemas),*]))
                };
                const FLAGS: __private::Flags =
                    __private::Flags::NONE #(.and(<#codecs as __private::State>::FLAGS))*.held();

                #[inline]
                fn copy_from(&mut self, __other: &Self) {
                    #(self.#slots.copy_from(&__other.#slots);)*
                    #(self.#flags = __other.#flags;)*
                }

                #[inline]
                fn forget(&mut self) {
                    #(self.#slots.forget();)*
                    #(self.#flags = ::core::default::Default::default();)*
                }

                #[inline]
                fn visit_heap(&self, __depth: u32, __visit: &mut impl ::core::ops::FnMut(*const u8, usize)) {
                    #(self.#slots.visit_heap(__depth, __visit);)*
                }

                #[inline]
                fn same(&self, __other: &Self) -> bool {
                    true #(&& self.#slots.same(&__other.#slots))*
                }

                // Naming the schema makes the checks of a generic type run when it is used.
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
