//! Coding a value against an earlier one that the receiver is known to have.
//!
//! A write and its read must leave the same state at both ends, prediction included, or every
//! later delta is misread.
//!
//! A value with a field out of bounds is an *outlier*, and all of it is coded with the bounds
//! lifted. A whole value starts with a bit that says which it is. A delta is always of its
//! baseline's kind, so a change of kind needs an escape: a delta that claims to wake something and
//! wakes nothing, followed by the whole value. No other delta does that, so the escape costs
//! ordinary values nothing.

use derive_where::derive_where;

use crate::codec::attributes::Flags;
use crate::codec::context::{Decoder, Encoder, Probe};
use crate::codec::{Bounds, Codec, Mode, State};
use crate::delta::Root;
use crate::{BitReader, BitWriter, DecodeError, Delta, SizeReport, View};

/// A value as one receiver holds it, with what predicts its next change.
///
/// Writing and reading both fill a baseline, and leave the same integers in it. Either end may
/// then code a later value against it, once the sender knows that the receiver has it.
///
/// ```
/// use tickwire_delta::{Baseline, BitReader, BitWriter, Quantized, View};
///
/// let (mut sent, mut next_sent) = (Baseline::default(), Baseline::default());
/// let mut bits = BitWriter::new();
/// sent.write(&Quantized::new(&1000_u32, View::Public), None, &mut bits);
/// next_sent.write(&Quantized::new(&1001, View::Public), Some((&sent, 1)), &mut bits);
///
/// let (mut got, mut next_got) = (Baseline::<u32>::default(), Baseline::default());
/// let mut reader = BitReader::new(bits.as_bytes());
/// got.read(View::Public, None, &mut reader)?;
/// next_got.read(View::Public, Some((&got, 1)), &mut reader)?;
/// assert_eq!(next_got.value(), 1001);
/// # Ok::<(), tickwire_delta::DecodeError>(())
/// ```
#[derive_where(Debug, Default)]
pub struct Baseline<T: Delta> {
    #[derive_where(skip(Debug))]
    pub(crate) state: Root<T>,
    pub(crate) mode: Mode,
}

impl<T: Delta> Baseline<T> {
    /// Whether the type has a bound to break. If not, no bit is spent on outliers.
    const BOUNDED: bool = Root::<T>::FLAGS.has(Flags::BOUND);

    /// Writes `value`, and replaces `self` with the baseline that its reader will have.
    ///
    /// `base` is an earlier baseline and its age in ticks; the reader must pass the same. With
    /// none, or with one of another view, the value is written whole.
    #[inline]
    pub fn write(
        &mut self,
        value: &Quantized<T>,
        base: Option<(&Self, u32)>,
        writer: &mut BitWriter,
    ) {
        self.write_probed(value, base, writer, ());
    }

    /// [`write`](Self::write), also adding the bits of each field to `report`.
    pub fn write_measured(
        &mut self,
        value: &Quantized<T>,
        base: Option<(&Self, u32)>,
        writer: &mut BitWriter,
        report: &mut SizeReport,
    ) {
        let start = writer.bit_len();
        self.write_probed(value, base, writer, &mut *report);
        report.count_value(writer.bit_len() - start);
    }

    #[inline]
    pub(crate) fn write_probed(
        &mut self,
        Quantized(value): &Quantized<T>,
        base: Option<(&Self, u32)>,
        writer: &mut BitWriter,
        probe: impl Probe,
    ) {
        let base = base.filter(|(base, _)| base.mode.view == value.mode.view);
        let mut out = match base {
            Some((base, age)) => Encoder::new(writer, base.mode, age, probe),
            None => Encoder::new(writer, value.mode, 1, probe),
        };
        if let Some((base, _)) = base {
            let escapes = Self::BOUNDED && base.mode != value.mode;
            let woken = escapes || base.state.wakes(&value.state);
            out.bits.write_bool(woken);
            self.clone_from(base);
            let target = if escapes { base } else { value };
            self.state.write(&target.state, woken, &mut out);
            if !escapes {
                return;
            }
        }
        self.clone_from(value);
        self.write_whole(&mut out);
    }

    #[inline]
    pub(crate) fn write_whole(&self, out: &mut Encoder<'_, impl Probe>) {
        if Self::BOUNDED {
            out.bits.write_bool(self.mode.bounds == Bounds::Lifted);
        }
        out.shared.mode = self.mode;
        self.state.write_whole(out);
    }

    /// Writes `value` against `self`, and becomes the next baseline. `false`, with nothing done, if
    /// one of them is an outlier or of another view.
    #[inline]
    pub(crate) fn advance(
        &mut self,
        value: &Quantized<T>,
        age: u32,
        writer: &mut BitWriter,
    ) -> bool {
        let Quantized(value) = value;
        if self.mode != value.mode {
            return false;
        }
        let mut out = Encoder::new(writer, self.mode, age, ());
        let woken = self.state.wakes(&value.state);
        out.bits.write_bool(woken);
        self.state.write(&value.state, woken, &mut out);
        true
    }

    /// Reads a value into `self`. `view` and `base` must be those that the writer used.
    ///
    /// # Errors
    /// If the input runs out or is malformed. `self` then holds some valid value that nobody
    /// sent, and must not serve as a base. `base` is never changed.
    #[inline]
    pub fn read(
        &mut self,
        view: View,
        base: Option<(&Self, u32)>,
        reader: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let base = base.filter(|(base, _)| base.mode.view == view);
        let (mode, age) = base.map_or((view.into(), 1), |(base, age)| (base.mode, age));
        let result = Decoder::run(reader, mode, age, |input| {
            if let Some((base, _)) = base {
                self.clone_from(base);
                let woken = input.bits.read_bool()?;
                self.state.read(woken, input)?;
                let escapes = Self::BOUNDED && woken && !base.state.wakes(&self.state);
                if !escapes {
                    return Ok(());
                }
            }
            self.mode = view.into();
            if Self::BOUNDED && input.bits.read_bool()? {
                self.mode.bounds = Bounds::Lifted;
            }
            input.shared.mode = self.mode;
            self.state.read_whole(input)
        });
        if result.is_err() {
            *self = Self::default();
        }
        result
    }

    /// Whether a receiver that holds this baseline already has `value`.
    #[inline]
    pub fn matches(&self, value: &Quantized<T>) -> bool {
        self.mode == value.0.mode && self.state.same(&value.0.state)
    }

    /// The value that the receiver has.
    #[inline]
    pub fn value(&self) -> T {
        self.state.create(self.mode)
    }

    /// [`value`](Self::value), reusing the buffers of `out`.
    #[inline]
    pub fn value_into(&self, out: &mut T) {
        self.state.restore(out, self.mode);
    }
}

/// A value reduced to the integers that go on the wire.
///
/// A server makes one per entity and view, and writes it to every receiver. Two are equal when
/// a receiver could not tell them apart: in [`View::Public`], a change to an owner-only field
/// leaves it as it was.
///
/// Nothing is clamped or cut short. While a field is outside its declared bounds, the whole value
/// travels to the bit, at a higher price.
#[derive_where(Debug, Default)]
pub struct Quantized<T: Delta>(pub(crate) Baseline<T>);

impl<T: Delta> Quantized<T> {
    /// Quantizes `value` for receivers that get `view`.
    pub fn new(value: &T, view: View) -> Self {
        let mut quantized = Self::default();
        quantized.set(value, view);
        quantized
    }

    /// [`new`](Self::new), reusing the buffers of `self`.
    #[inline]
    pub fn set(&mut self, value: &T, view: View) {
        let Baseline { state, mode } = &mut self.0;
        *mode = view.into();
        if !state.quantize(value, *mode) && Baseline::<T>::BOUNDED {
            mode.bounds = Bounds::Lifted;
            state.quantize(value, *mode);
        }
    }

    /// The value as a receiver decodes it.
    pub fn value(&self) -> T {
        self.0.value()
    }

    /// [`value`](Self::value), reusing the buffers of `out`.
    pub fn value_into(&self, out: &mut T) {
        self.0.value_into(out);
    }
}

impl<T: Delta> Clone for Baseline<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.mode = source.mode;
        self.state.copy_from(&source.state);
    }
}

impl<T: Delta> Clone for Quantized<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl<T: Delta> PartialEq for Quantized<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.matches(other)
    }
}

impl<T: Delta> Eq for Quantized<T> {}
