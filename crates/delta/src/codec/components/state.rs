//! The codec of [`Components`]: a struct whose list of fields travels with it.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::erased::{AnyState, Pair};
use super::{Components, Kind};
use crate::codec::attributes::{Attributes, Flags};
use crate::codec::context::{Decoder, Encoder, Probe};
use crate::codec::fields::Fields;
use crate::codec::{Codec, Finding, Mix, Mode, State};
use crate::fingerprint::schema;
use crate::{BitReader, BitWriter, DecodeError, Delta};

/// A state serves one entity after another, and keeps this many buffers that the present one does
/// not need.
const MAX_SPARE: usize = 8;

/// The order of the code for the distance from one index to the next.
const GAP_ORDER: u32 = 1;

/// The field flag for a change to which components there are.
const RESHAPED: u32 = 1;

impl Delta for Components {
    type Codec<A: Attributes> = Assorted;
}

#[derive(Default)]
pub struct Assorted {
    /// The first `len` are in order of index. The rest are spare.
    parts: Vec<Part>,
    len: usize,
    fields: Fields,
}

struct Part {
    kind: Arc<Kind>,
    state: Box<dyn AnyState>,
}

/// The field flag of the `nth` component.
fn flag(nth: usize) -> u32 {
    2 << nth.min(30)
}

impl Assorted {
    fn present(&self) -> &[Part] {
        &self.parts[..self.len]
    }

    fn indexes(&self) -> impl Iterator<Item = usize> {
        self.present().iter().map(|part| part.kind.index)
    }

    fn all_flags(&self) -> u32 {
        (0..self.len).map(flag).fold(RESHAPED, |all, one| all | one)
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.indexes().eq(other.indexes())
    }

    /// Appends a component. Its state is the one that it last had here, if that is still kept.
    fn push(&mut self, kind: &Arc<Kind>) -> &mut dyn AnyState {
        let is_it = |part: &Part| Arc::ptr_eq(&part.kind, kind);
        let found = self.parts[self.len..].iter().position(is_it);
        let place = found.map_or(self.parts.len(), |nth| self.len + nth);
        if found.is_none() {
            let (kind, state) = (Arc::clone(kind), (kind.blank)());
            self.parts.push(Part { kind, state });
        }
        self.parts.swap(self.len, place);
        self.len += 1;
        &mut *self.parts[self.len - 1].state
    }

    /// Replaces the list of components with what `fill` pushes.
    fn refill<R>(&mut self, fill: impl FnOnce(&mut Self) -> R) -> R {
        (self.len, self.fields) = (0, Fields::default());
        let result = fill(self);
        self.parts.truncate(self.len + MAX_SPARE);
        result
    }

    fn write_reshaped<P: Probe>(&mut self, new: &Self, out: &mut Encoder<'_, P>) -> u32 {
        let old: Vec<_> = self.indexes().collect();
        self.refill(|this| {
            let (mut next, mut moving) = (0, 0);
            for (nth, Part { kind, state }) in new.present().iter().enumerate() {
                write_index(kind, &mut next, out.bits);
                let own = this.push(kind);
                if old.binary_search(&kind.index).is_err() {
                    own.copy_from(&**state);
                    out.within(kind.name, |out| own.write_whole(out));
                    continue;
                }
                let wakes = own.wakes(&**state);
                out.bits.write_bool(wakes);
                if out.within(kind.name, |out| own.write(&**state, wakes, out)) {
                    moving |= flag(nth);
                }
            }
            out.bits.write_bool(false);
            moving
        })
    }

    fn read_reshaped(&mut self, input: &mut Decoder<'_>) -> Result<u32, DecodeError> {
        let old: Vec<_> = self.indexes().collect();
        self.refill(|this| {
            let (mut next, mut moving) = (0, 0);
            while let Some(kind) = read_index(&mut next, &mut input.bits)? {
                let (flag, own) = (flag(this.len), this.push(kind));
                if old.binary_search(&kind.index).is_err() {
                    own.read_whole(input)?;
                } else if own.read(input.bits.read_bool()?, input)? {
                    moving |= flag;
                }
            }
            Ok(moving)
        })
    }
}

fn write_index(kind: &Kind, next: &mut usize, bits: &mut BitWriter) {
    bits.write_bool(true);
    bits.write_gamma((kind.index - *next) as u64, GAP_ORDER);
    *next = kind.index + 1;
}

fn read_index<'a>(
    next: &mut usize,
    bits: &mut BitReader<'a>,
) -> Result<Option<&'a Arc<Kind>>, DecodeError> {
    if !bits.read_bool()? {
        return Ok(None);
    }
    let gap = usize::try_from(bits.read_gamma(GAP_ORDER)?).unwrap_or(usize::MAX);
    let kind = (bits.components()).and_then(|table| table.0.get(next.saturating_add(gap)));
    let kind = kind.ok_or(DecodeError::UnknownVariant)?;
    *next = kind.index + 1;
    Ok(Some(kind))
}

impl Codec<Components> for Assorted {
    fn quantize(&mut self, value: &Components, mode: Mode) -> bool {
        self.refill(|this| {
            value.0.iter().fold(true, |fits, part| {
                this.push(part.kind()).quantize(part.value(), mode) & fits
            })
        })
    }

    fn create(&self, mode: Mode) -> Components {
        let create = |part: &Part| part.state.create(Arc::clone(&part.kind), mode);
        Components(self.present().iter().map(create).collect())
    }

    fn mix(out: &mut Components, a: &Components, b: &Components, mix: Mix<'_>) {
        for nth in 0..out.0.len() {
            let index = out.0[nth].kind().index;
            if let Some((a, b)) = a.at(index).zip(b.at(index))
                && let Some(mixed) = out.0[nth].mixed(a.value(), b.value(), mix)
            {
                Arc::make_mut(&mut out.0)[nth] = mixed;
            }
        }
    }

    fn difference<F: Finding>(a: &Components, b: &Components, mode: Mode) -> Option<F> {
        let in_a = a.0.iter().find_map(|part| {
            let found = match b.at(part.kind().index) {
                Some(other) => F::in_component(Pair(&**part, other), mode)?,
                None => F::of_variants("present", "absent"),
            };
            Some(found.inside(part.kind().name))
        });
        in_a.or_else(|| {
            let added = b.0.iter().find(|part| a.at(part.kind().index).is_none())?;
            Some(F::of_variants("absent", "present").inside(added.kind().name))
        })
    }
}

impl State for Assorted {
    const SCHEMA: u64 = schema("components", &[]);

    // What the components hold is known only at run time.
    const FLAGS: Flags = Flags::BOUND
        .and(Flags::OWNER_ONLY)
        .and(Flags::TEAM_ONLY)
        .and(Flags::REFERENCE);

    fn copy_from(&mut self, other: &Self) {
        self.refill(|this| {
            for part in other.present() {
                this.push(&part.kind).copy_from(&*part.state);
            }
        });
        self.fields = other.fields;
    }

    fn forget(&mut self) {
        self.fields = Fields::default();
        self.parts.iter_mut().for_each(|part| part.state.forget());
    }

    fn same(&self, other: &Self) -> bool {
        let mut pairs = self.present().iter().zip(other.present());
        self.has_shape_of(other) && pairs.all(|(a, b)| a.state.same(&*b.state))
    }

    fn wakes(&self, new: &Self) -> bool {
        let mut pairs = self.present().iter().zip(new.present());
        !self.has_shape_of(new) || pairs.any(|(old, new)| old.state.wakes(&*new.state))
    }

    fn write_whole<P: Probe>(&self, out: &mut Encoder<'_, P>) {
        let mut next = 0;
        for Part { kind, state } in self.present() {
            write_index(kind, &mut next, out.bits);
            out.within(kind.name, |out| state.write_whole(out));
        }
        out.bits.write_bool(false);
    }

    fn read_whole(&mut self, input: &mut Decoder<'_>) -> Result<(), DecodeError> {
        self.refill(|this| {
            let mut next = 0;
            while let Some(kind) = read_index(&mut next, &mut input.bits)? {
                this.push(kind).read_whole(input)?;
            }
            Ok(())
        })
    }

    fn write<P: Probe>(&mut self, new: &Self, woken: bool, out: &mut Encoder<'_, P>) -> bool {
        let mut wakes = 0;
        if woken {
            let pairs = self.present().iter().zip(new.present()).enumerate();
            let waking = pairs.filter(|(_, (old, new))| old.state.wakes(&*new.state));
            wakes = match self.has_shape_of(new) {
                true => waking.fold(0, |all, (nth, _)| all | flag(nth)),
                false => RESHAPED,
            };
            let all = self.all_flags();
            self.fields.write_woken(wakes, all, out.bits);
        }
        if wakes == RESHAPED {
            self.fields.moving = self.write_reshaped(new, out);
            return self.fields.moving != 0;
        }
        let coded = wakes | core::mem::take(&mut self.fields.moving);
        for (nth, (old, new)) in self.parts.iter_mut().zip(new.present()).enumerate() {
            let woken = wakes & flag(nth) != 0;
            if coded & flag(nth) != 0
                && out.within(new.kind.name, |out| {
                    old.state.write(&*new.state, woken, out)
                })
            {
                self.fields.moving |= flag(nth);
            }
        }
        self.fields.moving != 0
    }

    fn read(&mut self, woken: bool, input: &mut Decoder<'_>) -> Result<bool, DecodeError> {
        let wakes = match woken {
            true => {
                let all = self.all_flags();
                self.fields.read_woken(all, &mut input.bits)?
            }
            false => 0,
        };
        if wakes & RESHAPED != 0 {
            self.fields.moving = self.read_reshaped(input)?;
            return Ok(self.fields.moving != 0);
        }
        let coded = wakes | core::mem::take(&mut self.fields.moving);
        for (nth, part) in self.parts[..self.len].iter_mut().enumerate() {
            if coded & flag(nth) != 0 && part.state.read(wakes & flag(nth) != 0, input)? {
                self.fields.moving |= flag(nth);
            }
        }
        Ok(self.fields.moving != 0)
    }
}
