//! The expansion: a *state* type with one codec for each field, and the impls that tie it to the input.
//!
//! The derive cannot see through type aliases, so it never looks at what a field's type is. It names
//! the codec through a trait, and leaves checks on the type to constant assertions.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput, Error, Generics, Result, parse_quote};

use crate::attributes::Outer;
use crate::enums::{self, Variant};
use crate::record::{Bodies, Record, struct_bodies};

/// The whole output: a state type that mirrors the input, and the impls that tie the two.
pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let outer = Outer::parse(&input.ident, &input.attrs, true)?;
    let library = outer
        .library
        .map_or_else(library, ToTokens::into_token_stream);
    let (name, (_, type_generics, _)) = (&input.ident, input.generics.split_for_impl());
    let subject = quote!(#name #type_generics);
    let variants = variants(input, &outer.name)?;
    let generics = bounded(&input.generics, &variants, &subject);
    let (impl_generics, _, bounds) = generics.split_for_impl();

    let mut states: TokenStream = variants
        .iter()
        .map(|(_, record)| record.define(&generics, &subject))
        .collect();
    let Bodies {
        quantize,
        create,
        restore,
        mix,
        carry,
        difference,
    } = if let Data::Enum(_) = input.data {
        states.extend(enums::define(&outer.name, &variants, &generics));
        enums::bodies(&variants, &subject)
    } else {
        struct_bodies(&variants[0].1)
    };
    let check_now = input.generics.params.is_empty().then(|| {
        quote!(
            const _: u64 = <__State as __private::State>::SCHEMA;
        )
    });
    Ok(quote! {
        #[allow(
            dead_code,
            irrefutable_let_patterns,
            missing_debug_implementations,
            missing_docs,
            non_camel_case_types,
            private_bounds,
            private_interfaces,
            unreachable_patterns,
            unreachable_pub,
            unused_imports,
            unused_mut,
            unused_parens,
            unused_qualifications,
            unused_variables,
            clippy::all,
            clippy::pedantic
        )]
        const _: () = {
            use #library as __delta;
            use #library::internal::{self as __private, State as _};
            type __Result<T> = ::core::result::Result<T, __delta::DecodeError>;

            #states
            #check_now

            #[automatically_derived]
            impl #impl_generics __delta::Delta for #subject #bounds {
                type Codec<__A: __private::Attributes> = __State #type_generics;
            }

            impl #impl_generics __private::Codec<#subject> for __State #type_generics #bounds {
                #[inline]
                fn quantize(&mut self, __value: &#subject, __mode: __private::Mode) -> bool {
                    #quantize
                }

                #[inline]
                fn create(&self, __mode: __private::Mode) -> #subject {
                    #create
                }

                #[inline]
                fn restore(&self, __out: &mut #subject, __mode: __private::Mode) {
                    #restore
                }

                #[inline]
                fn mix(__out: &mut #subject, __a: &#subject, __b: &#subject, __mix: __private::Mix<'_>) {
                    #mix
                }

                fn carry(__a: &mut #subject, __b: &mut #subject) {
                    #carry
                }

                fn difference<__F: __private::Finding>(
                    __a: &#subject,
                    __b: &#subject,
                    __mode: __private::Mode,
                ) -> ::core::option::Option<__F> {
                    #difference
                }
            }
        };
    })
}

/// An enum's variants, or a struct as its only one. Never empty.
fn variants(input: &DeriveInput, type_name: &str) -> Result<Vec<Variant>> {
    let name = &input.ident;
    match &input.data {
        Data::Struct(data) => {
            let record = Record::new(
                format_ident!("__State"),
                type_name.to_owned(),
                quote!(#name),
                &data.fields,
                &input.generics,
            )?;
            Ok(vec![(name.clone(), record)])
        }
        Data::Enum(data) if data.variants.is_empty() => {
            let message = "an enum with no variants has no value to send; use `()`";
            Err(Error::new(name.span(), message))
        }
        Data::Enum(data) => {
            let variants = data.variants.iter().enumerate().map(|(index, variant)| {
                let (ident, state) = (&variant.ident, format_ident!("__Variant{index}"));
                let record = Record::new(
                    state,
                    Outer::parse(ident, &variant.attrs, false)?.name,
                    quote!(#name::#ident),
                    &variant.fields,
                    &input.generics,
                )?;
                Ok((ident.clone(), record))
            });
            variants.collect()
        }
        Data::Union(_) => Err(Error::new(name.span(), "a union has no delta form")),
    }
}

/// The type's generics, with what its fields need of them.
fn bounded(generics: &Generics, variants: &[Variant], subject: &TokenStream) -> Generics {
    let mut bounded = generics.clone();
    if !generics.params.is_empty() {
        let fields = variants.iter().flat_map(|(_, record)| record.fields());
        let bounds = fields
            .filter(|field| field.is_generic(generics))
            .flat_map(|field| field.bounds());
        let predicates = &mut bounded.make_where_clause().predicates;
        predicates.push(parse_quote!(#subject: ::core::clone::Clone));
        for bound in bounds {
            predicates.push(parse_quote!(#bound));
        }
    }
    bounded
}

/// The path to `tickwire-delta` from the crate being compiled, which may have only the facade or
/// the Bevy plugin.
fn library() -> TokenStream {
    let root = |package: &str| {
        let name = match crate_name(package).ok()? {
            FoundCrate::Itself => package.replace('-', "_"),
            FoundCrate::Name(name) => name,
        };
        Some(format_ident!("{name}"))
    };
    (root("tickwire-delta").map(|delta| quote!(::#delta)))
        .or_else(|| root("tickwire").map(|facade| quote!(::#facade::delta)))
        .or_else(|| root("tickwire-bevy").map(|plugin| quote!(::#plugin::tickwire::delta)))
        .unwrap_or_else(|| quote!(::tickwire_delta))
}
