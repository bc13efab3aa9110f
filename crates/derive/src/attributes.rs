//! Parses `#[delta(..)]`, and refuses what is wrong whatever the field's type.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, Ident, LitStr, Member, Path, RangeLimits, Result, Token, Type};

/// The attributes of one field.
#[derive(Default)]
pub(crate) struct Attributes {
    pub(crate) step: Option<Expr>,
    pub(crate) range: Option<Ends>,
    pub(crate) angle: Option<Option<Ends>>,
    pub(crate) max_len: Option<Expr>,
    pub(crate) predict: Option<Ident>,
    pub(crate) interpolate: Option<Ident>,
    pub(crate) velocity: Option<Member>,
    pub(crate) with: Option<Type>,
    pub(crate) via: Option<Type>,
    pub(crate) name: Option<LitStr>,
    /// The name of every attribute given, in order.
    names: Vec<Ident>,
}

/// The two ends of a range.
pub(crate) type Ends = (Expr, Expr);

/// Each of these chooses the field's codec, grid or receivers, so a field has at most one of a group.
const EXCLUSIVE: [&[&str]; 6] = [
    &["owner_only", "team_only"],
    &["step", "non_finite"],
    &["quaternion", "velocity", "bytes", "serde", "with", "via"],
    &["quaternion", "range", "angle"],
    &["velocity", "angle"],
    &["velocity", "predict"],
];

impl Attributes {
    pub(crate) fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut parsed = Self::default();
        for attribute in ours(attributes) {
            attribute.parse_nested_meta(|meta| parsed.parse_one(&meta))?;
        }
        Ok(parsed)
    }

    /// Where the attribute `name` is, if the field has it.
    pub(crate) fn span(&self, name: &str) -> Option<Span> {
        let mut names = self.names.iter();
        names.find(|given| *given == name).map(Ident::span)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.span(name).is_some()
    }

    pub(crate) fn interpolates(&self, how: &str) -> bool {
        self.interpolate.as_ref().is_some_and(|given| given == how)
    }

    fn parse_one(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let ident = meta.path.require_ident()?;
        let name = ident.to_string();
        let has_value = meta.input.peek(Token![=]);
        match name.as_str() {
            "step" => self.step = Some(meta.value()?.parse()?),
            "range" => self.range = Some(ends(meta, true)?),
            "angle" => self.angle = Some(has_value.then(|| ends(meta, false)).transpose()?),
            "max_len" => self.max_len = Some(meta.value()?.parse()?),
            "predict" => self.predict = Some(choice(meta, ["hold", "linear"])?),
            "interpolate" => self.interpolate = Some(choice(meta, ["linear", "step"])?),
            "velocity" => self.velocity = Some(meta.value()?.parse()?),
            "with" => self.with = Some(meta.value()?.parse()?),
            "via" => self.via = Some(meta.value()?.parse()?),
            "name" => self.name = Some(meta.value()?.parse()?),
            "quaternion" | "skip" | "owner_only" | "team_only" | "non_finite" | "bytes"
            | "serde" => {
                if has_value {
                    return Err(meta.error(format!("`{name}` takes no value")));
                }
            }
            _ => {
                return Err(meta.error(format!(
                    "unknown attribute `{name}`; expected step, range, angle, quaternion, max_len, \
                     non_finite, predict, velocity, interpolate, owner_only, team_only, skip, \
                     bytes, serde, with, via or name"
                )));
            }
        }
        for earlier in self.names.iter().map(Ident::to_string) {
            if earlier == name {
                return Err(Error::new(ident.span(), format!("`{name}` is given twice")));
            }
            if conflict(&earlier, &name) {
                let message = format!("`{name}` cannot be combined with `{earlier}`");
                return Err(Error::new(ident.span(), message));
            }
        }
        self.names.push(ident.clone());
        Ok(())
    }
}

fn conflict(a: &str, b: &str) -> bool {
    let exclusive = |group: &&[&str]| group.contains(&a) && group.contains(&b);
    a == "skip" || b == "skip" || EXCLUSIVE.iter().any(exclusive)
}

fn ends(meta: &ParseNestedMeta<'_>, inclusive: bool) -> Result<Ends> {
    let expr: Expr = meta.value()?.parse()?;
    if let Expr::Range(range) = &expr
        && let (Some(start), Some(end)) = (&range.start, &range.end)
        && matches!(range.limits, RangeLimits::Closed(_)) == inclusive
    {
        return Ok(((**start).clone(), (**end).clone()));
    }
    let message = if inclusive {
        "expected both ends, included, as in `-1.0..=1.0`"
    } else {
        "expected one turn without its end, as in `0.0..360.0`"
    };
    Err(Error::new_spanned(expr, message))
}

fn choice(meta: &ParseNestedMeta<'_>, [a, b]: [&str; 2]) -> Result<Ident> {
    let input = meta.value()?;
    let span = input.span();
    let ident = input.parse::<Ident>().ok();
    ident
        .filter(|ident| ident == a || ident == b)
        .ok_or_else(|| Error::new(span, format!("expected `{a}` or `{b}`")))
}

/// The attributes of a type or a variant.
pub(crate) struct Outer {
    /// Its name in the fingerprint.
    pub(crate) name: String,
    /// Where `tickwire-delta` is.
    pub(crate) library: Option<Path>,
}

impl Outer {
    pub(crate) fn parse(ident: &Ident, attributes: &[Attribute], is_type: bool) -> Result<Self> {
        let (mut name, mut library) = (ident.unraw().to_string(), None);
        for attribute in ours(attributes) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("name") {
                    name = meta.value()?.parse::<LitStr>()?.value();
                } else if is_type && meta.path.is_ident("crate") {
                    library = Some(meta.value()?.parse()?);
                } else {
                    return Err(meta.error(match is_type {
                        true => "a type takes only `name` and `crate`; put this on a field",
                        false => "a variant takes only `name`; put this on a field",
                    }));
                }
                Ok(())
            })?;
        }
        Ok(Self { name, library })
    }
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    let all = attributes.iter();
    all.filter(|attribute| attribute.path().is_ident("delta"))
}
