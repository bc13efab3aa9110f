//! One field: the codec that its type and attributes select.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Generics, Ident, Member, Result, Type};

use crate::attributes::{Attributes, Ends};

/// One field of a struct or variant.
pub(crate) struct Field {
    /// Its place in the declaration.
    pub(crate) index: usize,
    pub(crate) member: Member,
    pub(crate) ty: Type,
    pub(crate) attributes: Attributes,
    /// Its name in the state struct.
    pub(crate) slot: Ident,
    /// The type that carries its attributes.
    marker: Ident,
    /// Its type has no parameters, so its size is a constant.
    concrete: bool,
}

impl Field {
    pub(crate) fn new(
        record: &Ident,
        index: usize,
        field: &syn::Field,
        generics: &Generics,
    ) -> Result<Self> {
        Ok(Self {
            concrete: generics.params.is_empty(),
            index,
            member: field.ident.clone().map_or(index.into(), Member::Named),
            ty: field.ty.clone(),
            attributes: Attributes::parse(&field.attrs)?,
            slot: format_ident!("f{index}"),
            marker: format_ident!("{record}Field{index}"),
        })
    }

    /// Its name in reports.
    pub(crate) fn name(&self) -> String {
        match &self.member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        }
    }

    /// Its name in the fingerprint.
    pub(crate) fn wire_name(&self) -> String {
        let given = self.attributes.name.as_ref();
        given.map_or_else(|| self.name(), syn::LitStr::value)
    }

    /// The variable that holds this field of the value called `value`.
    pub(crate) fn binding(&self, value: &str) -> Ident {
        format_ident!("__{value}_{}", self.slot)
    }

    /// Whether its codec depends on a parameter of the type.
    pub(crate) fn is_generic(&self, generics: &Generics) -> bool {
        let types = generics.type_params().map(|param| &param.ident);
        let consts = generics.const_params().map(|param| &param.ident);
        let lifetimes = generics.lifetimes().map(|param| &param.lifetime.ident);
        let names: Vec<_> = types.chain(consts).chain(lifetimes).collect();
        let (ty, with, via) = (&self.ty, &self.attributes.with, &self.attributes.via);
        mentions(quote!(#ty #with #via), &names)
    }

    /// The type of its codec.
    pub(crate) fn codec(&self) -> TokenStream {
        let Self {
            ty,
            attributes,
            marker,
            ..
        } = self;
        let mut codec = if let Some(with) = &attributes.with {
            quote_spanned!(with.span()=> __private::Whole<#with, #marker>)
        } else if let Some(via) = &attributes.via {
            quote_spanned!(via.span()=> __private::Via<#via, #marker>)
        } else if let Some(span) = attributes.span("serde") {
            quote_spanned!(span=> __private::Whole<__private::Serde<#ty>, #marker>)
        } else if let Some(span) = attributes.span("bytes") {
            quote_spanned!(span=> __private::Bytes<#marker>)
        } else {
            let (span, family) = self.family();
            quote_spanned!(span=> <#ty as #family>::Codec<#marker>)
        };
        if attributes.interpolates("step") {
            codec = quote!(__private::Stepped<#codec>);
        }
        if let Some(span) = attributes
            .span("owner_only")
            .or(attributes.span("team_only"))
        {
            let team = attributes.has("team_only");
            let large = match self.concrete {
                true => quote!({ __private::is_large::<#codec>() }),
                false => quote!(false),
            };
            codec = quote_spanned! {span=>
                __private::Private<<__private::Placement<#large> as __private::SelectStorage>::Storage<#codec>, #team>
            };
        }
        codec
    }

    /// The trait through which the field's type names its codec.
    fn family(&self) -> (Span, TokenStream) {
        if let Some(span) = self.attributes.span("quaternion") {
            (span, quote_spanned!(span=> __private::Quaternions))
        } else if let Some(span) = self.attributes.span("velocity") {
            (span, quote_spanned!(span=> __private::Vector))
        } else {
            let span = self.ty.span();
            (span, quote_spanned!(span=> __delta::Delta))
        }
    }

    /// What must hold of the type's parameters for the field to be coded.
    pub(crate) fn bounds(&self) -> Vec<TokenStream> {
        let Self { ty, attributes, .. } = self;
        let mut bounds = Vec::new();
        if ["skip", "owner_only", "team_only"]
            .iter()
            .any(|name| attributes.has(name))
        {
            bounds.push(quote!(#ty: ::core::default::Default));
        }
        if let Some(with) = &attributes.with {
            bounds.push(quote!(#with: __delta::BitCodec<Value = #ty>));
        } else if let Some(via) = &attributes.via {
            bounds.push(quote!(#via: __delta::Proxy<Value = #ty>));
        } else if attributes.has("serde") {
            bounds.push(quote!(__private::Serde<#ty>: __delta::BitCodec<Value = #ty>));
        } else if !attributes.has("skip") {
            let (_, family) = self.family();
            bounds.push(quote!(#ty: #family));
        }
        bounds
    }

    /// Defines the type that carries its attributes.
    pub(crate) fn marker(&self) -> TokenStream {
        let Self {
            attributes, marker, ..
        } = self;
        let some = quote!(::core::option::Option::Some);
        let option = quote!(::core::option::Option);
        let step = attributes.step.iter();
        let range = attributes.range.iter().map(span_of);
        let turn = attributes
            .angle
            .iter()
            .map(|turn| match turn.as_ref().map(span_of) {
                Some(span) => quote!(Of(#span)),
                None => quote!(Natural),
            });
        let max_len = attributes.max_len.iter();
        let predict = attributes.predict.iter().map(|how| match how == "hold" {
            true => quote!(Hold),
            false => quote!(Linear),
        });
        let linear = attributes.interpolates("linear");
        let non_finite = attributes.has("non_finite");
        quote! {
            #[derive(::core::default::Default)]
            pub struct #marker;

            impl __private::Attributes for #marker {
                #(const STEP: #option<f64> = #some((#step) as f64);)*
                #(const RANGE: #option<__private::Span> = #some(#range);)*
                #(const TURN: __private::Turn = __private::Turn::#turn;)*
                #(const MAX_LEN: #option<usize> = #some((#max_len) as usize);)*
                #(const PREDICT: __private::Predict = __private::Predict::#predict;)*
                const LINEAR: bool = #linear;
                const NON_FINITE: bool = #non_finite;
            }
        }
    }
}

fn span_of((start, end): &Ends) -> TokenStream {
    quote!(__private::Span {
        real: ((#start) as f64, (#end) as f64),
        whole: ((#start) as i128, (#end) as i128),
    })
}

fn mentions(tokens: impl ToTokens, names: &[&Ident]) -> bool {
    tokens
        .into_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(ident) => names.contains(&&ident),
            TokenTree::Group(group) => mentions(group.stream(), names),
            _ => false,
        })
}
