//! An enum's state: an enum with one record for each variant.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Ident};

use crate::record::{Bodies, Record};
use crate::state::delta_methods;

/// A variant's name and fields.
pub(crate) type Variant = (Ident, Record);

/// Defines the enum `__State` and implements `State` for it. There is at least one variant.
pub(crate) fn define(name: &str, variants: &[Variant], generics: &Generics) -> TokenStream {
    let (impl_generics, type_generics, bounds) = generics.split_for_impl();
    let idents: Vec<_> = variants.iter().map(|(ident, _)| ident).collect();
    let names: Vec<_> = idents.iter().map(ToString::to_string).collect();
    let states: Vec<_> = variants
        .iter()
        .map(|(_, Record { state, .. })| quote!(#state #type_generics))
        .collect();
    let indices: Vec<u64> = (0..variants.len() as u64).collect();
    let width = u64::BITS - (variants.len() as u64 - 1).leading_zeros();
    let first = idents[0];
    let blank = quote!(::core::default::Default::default());
    let deltas = delta_methods(
        &quote! {
            match (self, __new) {
                #((__State::#idents(__old), __State::#idents(__new)) => __old.wakes(__new),)*
                _ => true,
            }
        },
        &quote! {
            match (&mut *self, __new) {
                #((__State::#idents(__old), __State::#idents(__new)) => {
                    __out.enter(#names);
                    if __woken {
                        __out.bits.write_bool(false);
                    }
                    let __moving = __old.write(__new, __woken, __out);
                    __out.leave();
                    __moving
                })*
                _ => {
                    __out.bits.write_bool(true);
                    self.copy_from(__new);
                    self.write_whole(__out);
                    false
                }
            }
        },
        &quote! {
            if __woken && __input.bits.read_bool()? {
                return self.read_whole(__input).map(|()| false);
            }
            match self {
                #(__State::#idents(__state) => __state.read(__woken, __input),)*
            }
        },
    );
    quote! {
        pub enum __State #impl_generics #bounds {
            #(#idents(#states),)*
        }

        impl #impl_generics ::core::default::Default for __State #type_generics #bounds {
            fn default() -> Self {
                __State::#first(#blank)
            }
        }

        impl #impl_generics __private::State for __State #type_generics #bounds {
            const SCHEMA: u64 = __private::named(
                #name,
                __private::schema("enum", &[#(<#states as __private::State>::SCHEMA),*]),
            );
            const FLAGS: __private::Flags =
                __private::Flags::NONE #(.and(<#states as __private::State>::FLAGS))*;

            #[inline]
            fn copy_from(&mut self, __other: &Self) {
                match __other {
                    #(__State::#idents(__other) => {
                        if !::core::matches!(self, __State::#idents(_)) {
                            *self = __State::#idents(#blank);
                        }
                        if let __State::#idents(__state) = self {
                            __state.copy_from(__other);
                        }
                    })*
                }
            }

            #[inline]
            fn forget(&mut self) {
                match self {
                    #(__State::#idents(__state) => __state.forget(),)*
                }
            }

            #[inline]
            fn visit_heap(&self, __depth: u32, __visit: &mut impl ::core::ops::FnMut(*const u8, usize)) {
                match self {
                    #(__State::#idents(__state) => __state.visit_heap(__depth, __visit),)*
                }
            }

            #[inline]
            fn same(&self, __other: &Self) -> bool {
                match (self, __other) {
                    #((__State::#idents(__a), __State::#idents(__b)) => __a.same(__b),)*
                    _ => false,
                }
            }

            fn write_whole<__P: __private::Probe>(&self, __out: &mut __private::Encoder<'_, __P>) {
                match self {
                    #(__State::#idents(__state) => {
                        __out.enter(#names);
                        __out.bits.write_bits(#indices, #width);
                        __state.write_whole(__out);
                        __out.leave();
                    })*
                }
            }

            fn read_whole(&mut self, __input: &mut __private::Decoder<'_>) -> __Result<()> {
                match __input.bits.read_bits(#width)? {
                    #(#indices => if !::core::matches!(self, __State::#idents(_)) {
                        *self = __State::#idents(#blank);
                    })*
                    _ => return __Result::Err(__delta::DecodeError::UnknownVariant),
                }
                match self {
                    #(__State::#idents(__state) => __state.read_whole(__input),)*
                }
            }

            #deltas
        }
    }
}

/// The methods of `Codec`, each of which picks a variant and goes on as for a struct.
pub(crate) fn bodies(variants: &[Variant], subject: &TokenStream) -> Bodies {
    let idents: Vec<_> = variants.iter().map(|(ident, _)| ident).collect();
    let names: Vec<_> = idents.iter().map(ToString::to_string).collect();
    let each = |part: &dyn Fn(&Record) -> TokenStream| -> Vec<TokenStream> {
        variants.iter().map(|(_, record)| part(record)).collect()
    };
    let [value, out, a, b] =
        ["value", "out", "a", "b"].map(|value| each(&|record| record.pattern(value)));
    let paths = each(&|record| record.path.clone());
    let (quantize, create) = (each(&Record::quantize), each(&Record::create));
    let (restore, mix) = (each(&Record::restore), each(&Record::mix));
    let (carry, difference) = (each(&Record::carry), each(&Record::difference));
    Bodies {
        quantize: quote! {
            match __value {
                #(#value => {
                    if !::core::matches!(self, __State::#idents(_)) {
                        *self = __State::#idents(::core::default::Default::default());
                    }
                    if let __State::#idents(__state) = self { #quantize } else { true }
                })*
            }
        },
        create: quote!(match self { #(__State::#idents(__state) => #create,)* }),
        restore: quote! {
            match (self, __out) {
                #((__State::#idents(__state), #out) => { #restore })*
                (_, __out) => *__out = self.create(__mode),
            }
        },
        mix: quote! {
            match (__out, __a, __b) {
                #((#out, #a, #b) => { #mix })*
                _ => {}
            }
        },
        carry: quote! {
            match (__a, __b) {
                #((#a, #b) => { #carry })*
                (__a, __b) => __private::swap_if_pressed::<_, Self>(__a, __b),
            }
        },
        difference: quote! {
            let __name = |__value: &#subject| match __value { #(#paths { .. } => #names,)* };
            match (__a, __b) {
                #((#a, #b) => #difference.map(|__found| __found.inside(#names)),)*
                _ => ::core::option::Option::Some(
                    __F::of_variants(__name(__a), __name(__b)),
                ),
            }
        },
    }
}
