//! One integer for each lane, in a form that is cheap to compute with.
//!
//! Lanes lie on up to five axes, and a value is broadcast along those that it does not vary on. It is a constant plus
//! scaled vectors that have no axis in common, or else a product of such masks. So `base + rows[:, None] * stride + cols`
//! costs nothing for each lane, and a comparison that the ranges decide costs nothing at all. Whatever does not fit that
//! form is written out.

use std::borrow::Cow;
use std::rc::Rc;

use crate::program::{RANK, Shape};
use crate::symbolic::{IntType, Op};

#[derive(Clone, Default)]
pub struct Lanes {
    base: i64,
    varying: Option<Rc<Varying>>,
}

struct Varying {
    parts: Vec<Part>,
    /// Whether the parts are masks that must all hold. The base is then zero.
    is_product: bool,
    least: i64,
    most: i64,
}

#[derive(Clone)]
struct Part {
    shape: Shape,
    scale: i64,
    vector: Rc<Vector>,
}

struct Vector {
    values: Vec<i64>,
    least: i64,
    most: i64,
    /// The bits that are set in any value.
    bits: i64,
}

impl Part {
    fn range(&self) -> (i128, i128) {
        let ends = [self.vector.least, self.vector.most].map(|end| i128::from(end) * i128::from(self.scale));
        (ends[0].min(ends[1]), ends[0].max(ends[1]))
    }

    fn fold_into(&self, out: &mut [i64], shape: Shape, fold: impl Fn(i64, i64) -> i64) {
        let (values, scale) = (&self.vector.values, self.scale);
        let along = |row: &mut [i64], values: &[i64]| {
            row.iter_mut().zip(values).for_each(|(out, value)| *out = fold(*out, value.wrapping_mul(scale)));
        };
        if self.shape == shape {
            return along(out, values);
        }
        shape.rows(out, self.shape.strides(), |row, start| {
            if self.shape.0[RANK - 1] > 1 {
                along(row, &values[start..]);
            } else {
                let value = values[start].wrapping_mul(scale);
                row.iter_mut().for_each(|out| *out = fold(*out, value));
            }
        });
    }
}

impl Lanes {
    #[inline(always)]
    pub const fn uniform(base: i64) -> Lanes {
        Lanes { base, varying: None }
    }

    pub fn new(shape: Shape, values: Vec<i64>) -> Lanes {
        let (mut least, mut most, mut bits) = (i64::MAX, i64::MIN, 0);
        for &value in &values {
            (least, most, bits) = (least.min(value), most.max(value), bits | value);
        }
        if least >= most {
            return Lanes::uniform(values.first().copied().unwrap_or(0));
        }
        let parts = vec![Part { shape, scale: 1, vector: Rc::new(Vector { values, least, most, bits }) }];
        Lanes { base: 0, varying: Some(Rc::new(Varying { parts, is_product: false, least, most })) }
    }

    /// `None` if it does not fit in 64 bits.
    fn sum(base: i64, parts: Vec<Part>) -> Option<Lanes> {
        let ranges = parts.iter().map(Part::range);
        let (least, most) =
            ranges.fold((0i128, 0i128), |all, own| (all.0.saturating_add(own.0), all.1.saturating_add(own.1)));
        let (least, most) = (i64::try_from(least).ok()?, i64::try_from(most).ok()?);
        base.checked_add(least).and(base.checked_add(most))?;
        let varying = (!parts.is_empty()).then(|| Rc::new(Varying { parts, is_product: false, least, most }));
        Some(Lanes { base, varying })
    }

    #[inline(always)]
    pub fn as_uniform(&self) -> Option<i64> {
        self.varying.is_none().then_some(self.base)
    }

    /// The least and the greatest value. Both are taken.
    #[inline]
    pub fn range(&self) -> (i64, i64) {
        self.varying.as_ref().map_or((self.base, self.base), |own| (self.base + own.least, self.base + own.most))
    }

    /// A number with no more trailing zeros than any value has.
    pub fn low_bits(&self) -> i64 {
        self.parts().iter().fold(self.base, |bits, part| bits | part.vector.bits.wrapping_mul(part.scale))
    }

    pub fn shape(&self) -> Shape {
        self.parts().iter().fold(Shape::SCALAR, |shape, part| shape.join(part.shape))
    }

    pub fn is_same(&self, other: &Lanes) -> bool {
        self.base == other.base && self.varying.as_ref().map(Rc::as_ptr) == other.varying.as_ref().map(Rc::as_ptr)
    }

    /// How many numbers were written out for this value alone.
    pub fn cost(&self) -> usize {
        let is_own = |part: &&Part| Rc::strong_count(&part.vector) == 1;
        let varying = self.varying.as_ref().filter(|varying| Rc::strong_count(varying) == 1);
        varying.map_or(0, |varying| varying.parts.iter().filter(is_own).map(|part| part.vector.values.len()).sum())
    }

    fn parts(&self) -> &[Part] {
        self.varying.as_ref().map_or(&[], |varying| &varying.parts)
    }

    fn is_product(&self) -> bool {
        self.varying.as_ref().is_some_and(|varying| varying.is_product)
    }

    /// Every lane of a shape that it broadcasts to.
    pub fn expand(&self, shape: Shape) -> Cow<'_, [i64]> {
        if let [only] = self.parts()
            && (self.base, only.scale, only.shape) == (0, 1, shape)
        {
            return Cow::Borrowed(&only.vector.values);
        }
        let mut out = vec![if self.is_product() { 1 } else { self.base }; shape.count()];
        for part in self.parts() {
            if self.is_product() {
                part.fold_into(&mut out, shape, |all, one| all & one);
            } else {
                part.fold_into(&mut out, shape, i64::wrapping_add);
            }
        }
        Cow::Owned(out)
    }

    /// The value of one lane. A position past the last lane gives zero.
    pub fn at(&self, position: [u32; RANK]) -> i64 {
        let of = |part: &Part| {
            part.vector.values.get(part.shape.index(position)).map_or(0, |value| value.wrapping_mul(part.scale))
        };
        let values = self.parts().iter().map(of);
        if self.is_product() { values.fold(1, |all, one| all & one) } else { values.fold(self.base, i64::wrapping_add) }
    }

    pub fn map(&self, change: impl Fn(i64) -> i64) -> Lanes {
        let shape = self.shape();
        self.as_uniform().map_or_else(
            || Lanes::new(shape, self.expand(shape).iter().map(|&value| change(value)).collect()),
            |value| Lanes::uniform(change(value)),
        )
    }

    #[inline]
    pub fn zip(&self, other: &Lanes, combine: impl Fn(i64, i64) -> i64) -> Lanes {
        match (self.as_uniform(), other.as_uniform()) {
            (_, Some(right)) => self.map(|left| combine(left, right)),
            (Some(left), _) => other.map(|right| combine(left, right)),
            _ => {
                let shape = self.shape().join(other.shape());
                let (left, right) = (self.expand(shape), other.expand(shape));
                Lanes::new(shape, left.iter().zip(&*right).map(|(&a, &b)| combine(a, b)).collect())
            }
        }
    }

    pub fn select(mask: &Lanes, then: &Lanes, otherwise: &Lanes) -> Lanes {
        if let Some(holds) = mask.as_uniform().or(then.is_same(otherwise).then_some(1)) {
            return if holds != 0 { then } else { otherwise }.clone();
        }
        let shape = mask.shape().join(then.shape()).join(otherwise.shape());
        let [mask, then, otherwise] = [mask, then, otherwise].map(|lanes| lanes.expand(shape));
        let chosen = mask.iter().zip(&*then).zip(&*otherwise).map(|((&holds, &a), &b)| if holds != 0 { a } else { b });
        Lanes::new(shape, chosen.collect())
    }

    #[inline]
    pub fn wrap(self, ty: IntType) -> Lanes {
        let (least, most) = self.range();
        let fits = ty.bits == 64 || ty.wrap(least) == least && ty.wrap(most) == most;
        if fits { self } else { self.map(|value| ty.wrap(value)) }
    }

    /// Lanes in which the operation is undefined become zero.
    pub fn apply(op: Op, ty: IntType, left: &Lanes, right: &Lanes) -> Lanes {
        if let Some(result) = Lanes::apply_to_form(op, ty, left, right) {
            return result;
        }
        let is_signed = ty.signed || ty.bits < 64;
        match op {
            Op::Add => left.zip(right, |a, b| ty.wrap(a.wrapping_add(b))),
            Op::Mul => left.zip(right, |a, b| ty.wrap(a.wrapping_mul(b))),
            Op::And => left.zip(right, |a, b| a & b),
            Op::Lt if is_signed => left.zip(right, |a, b| i64::from(a < b)),
            Op::Le if is_signed => left.zip(right, |a, b| i64::from(a <= b)),
            Op::Eq => left.zip(right, |a, b| i64::from(a == b)),
            _ => left.zip(right, |a, b| op.apply(ty, a, b).unwrap_or(0)),
        }
    }

    /// The result, if it takes no look at each lane.
    fn apply_to_form(op: Op, ty: IntType, left: &Lanes, right: &Lanes) -> Option<Lanes> {
        let ((least, most), (low, high)) = (left.range(), right.range());
        let (is_natural, by) = (least >= 0 && low >= 0, right.as_uniform());
        let decided = |always: bool, never: bool| {
            ((ty.signed || is_natural) && (always || never)).then(|| Lanes::uniform(always.into()))
        };
        let exact = match op {
            Op::Add => left.plus(right),
            Op::Sub => left.plus(&right.times(-1)?),
            Op::Mul => by.map_or_else(|| right.times(left.as_uniform()?), |factor| left.times(factor)),
            Op::Shl => left.times(1 << by.filter(|count| (0..i64::from(ty.bits.min(63))).contains(count))?),
            Op::Lt => return decided(most < low, least >= high),
            Op::Le => return decided(most <= low, least > high),
            Op::Ne if by == Some(0) && (least, most) == (0, 1) => return Some(left.clone()),
            Op::Eq | Op::Ne => return (most < low || high < least).then(|| Lanes::uniform((op == Op::Ne).into())),
            Op::And if is_natural && most <= 1 && high <= 1 => return Some(left.both(right)),
            Op::Rem if is_natural && most < low => return Some(left.clone()),
            Op::Div | Op::Shr if is_natural => {
                let (first, last) = (op.apply(ty, least, by?)?, op.apply(ty, most, by?)?);
                return if first == last { Some(Lanes::uniform(first)) } else { left.divided(op, by?) };
            }
            _ => None,
        };
        exact.map(|lanes| lanes.wrap(ty))
    }

    fn times(&self, factor: i64) -> Option<Lanes> {
        if factor == 1 || factor == 0 {
            return Some(if factor == 1 { self.clone() } else { Lanes::uniform(0) });
        }
        let scaled = |part: &Part| Some(Part { scale: part.scale.checked_mul(factor)?, ..part.clone() });
        let parts = self.parts().iter().map(scaled).collect::<Option<_>>().filter(|_| !self.is_product())?;
        Lanes::sum(self.base.checked_mul(factor)?, parts)
    }

    /// A quotient that leaves nothing over in any part.
    fn divided(&self, op: Op, by: i64) -> Option<Lanes> {
        let divisor = if op == Op::Shr { 1i64.checked_shl(by as u32).filter(|&power| power > 0)? } else { by };
        let part =
            |part: &Part| (part.scale % divisor == 0).then(|| Part { scale: part.scale / divisor, ..part.clone() });
        let parts = self.parts().iter().map(part).collect::<Option<_>>().filter(|_| !self.is_product())?;
        Lanes::sum(self.base.div_euclid(divisor), parts)
    }

    fn plus(&self, other: &Lanes) -> Option<Lanes> {
        let base = self.base.checked_add(other.base).filter(|_| !self.is_product() && !other.is_product())?;
        if self.varying.is_none() || other.varying.is_none() {
            let varying = self.varying.clone().or_else(|| other.varying.clone());
            let fits = varying
                .as_ref()
                .is_none_or(|own| base.checked_add(own.least).and(base.checked_add(own.most)).is_some());
            return fits.then_some(Lanes { base, varying });
        }
        let (mut parts, mut base) = (self.parts().to_vec(), base);
        for new in other.parts() {
            if let Some(known) =
                parts.iter_mut().find(|known| known.shape == new.shape && Rc::ptr_eq(&known.vector, &new.vector))
            {
                known.scale = known.scale.checked_add(new.scale)?;
                continue;
            }
            let met: Vec<Part> = parts.extract_if(.., |known| known.shape.meets(new.shape)).collect();
            if met.is_empty() {
                parts.push(new.clone());
                continue;
            }
            let shape = met.iter().fold(new.shape, |shape, part| shape.join(part.shape));
            // No lane may wrap, and what is written out may not meet a part that is still to come.
            Lanes::sum(0, [&met[..], std::slice::from_ref(new)].concat())?;
            let mut values = vec![0; shape.count()];
            met.iter().chain([new]).for_each(|part| part.fold_into(&mut values, shape, i64::wrapping_add));
            let joined = Lanes::new(shape, values);
            base = base.checked_add(joined.base)?;
            parts.extend_from_slice(joined.parts());
        }
        parts.retain(|part| part.scale != 0);
        Lanes::sum(base, parts)
    }

    /// Where two masks both hold.
    pub fn both(&self, other: &Lanes) -> Lanes {
        match (self.as_uniform(), other.as_uniform()) {
            (Some(0), _) | (_, Some(0)) => return Lanes::uniform(0),
            (Some(_), _) => return other.clone(),
            (_, Some(_)) => return self.clone(),
            _ => {}
        }
        let mut factors = self.factors();
        for mut new in other.factors() {
            let shape = new.shape();
            for met in factors.extract_if(.., |known| known.shape().meets(shape)) {
                new = new.zip(&met, |a, b| a & b);
            }
            if new.as_uniform() == Some(0) {
                return new;
            }
            factors.push(new);
        }
        let parts: Vec<Part> = factors.iter().flat_map(Lanes::parts).cloned().collect();
        Lanes { base: 0, varying: Some(Rc::new(Varying { is_product: parts.len() > 1, parts, least: 0, most: 1 })) }
    }

    /// Masks on different axes, which all hold where this one does.
    pub fn factors(&self) -> Vec<Lanes> {
        match self.parts() {
            [] => Vec::new(),
            [only] if (self.base, only.scale) == (0, 1) => vec![self.clone()],
            parts if self.is_product() => parts.iter().filter_map(|part| Lanes::sum(0, vec![part.clone()])).collect(),
            _ => vec![self.map(|value| value)],
        }
    }

    /// A constant and values on different axes, which add up to this one.
    pub fn summands(&self) -> (i64, Vec<Lanes>) {
        let each = self.parts().iter().map(|part| Lanes::sum(0, vec![part.clone()]));
        match each.collect::<Option<_>>().filter(|_| !self.is_product()) {
            Some(summands) => (self.base, summands),
            None => (0, vec![self.clone()]),
        }
    }

    /// `from` has as many lanes as `to`.
    pub fn reshape(&self, from: Shape, to: Shape) -> Lanes {
        let long = |shape: Shape| Vec::from_iter((0..RANK).filter(|&axis| shape.0[axis] > 1));
        let (old, new) = (long(from), long(to));
        if old.len() != new.len() || old.iter().zip(&new).any(|(&old, &new)| from.0[old] != to.0[new]) {
            return self.as_uniform().map_or_else(|| Lanes::new(to, self.expand(from).into_owned()), Lanes::uniform);
        }
        self.with_parts(|part| {
            let mut shape = Shape::SCALAR;
            old.iter().zip(&new).for_each(|(&old, &new)| shape.0[new] = part.shape.0[old]);
            Part { shape, ..part.clone() }
        })
    }

    pub fn permute(&self, order: [u8; RANK]) -> Lanes {
        self.with_parts(|part| {
            let shape = Shape(order.map(|axis| part.shape.0[usize::from(axis)]));
            if shape.0.iter().filter(|&&size| size > 1).count() <= 1 {
                return Part { shape, ..part.clone() };
            }
            let (strides, mut values) =
                (order.map(|axis| part.shape.strides()[usize::from(axis)]), vec![0; shape.count()]);
            shape.rows(&mut values, strides, |row, start| {
                row.iter_mut()
                    .enumerate()
                    .for_each(|(at, out)| *out = part.vector.values[start + at * strides[RANK - 1]]);
            });
            Part { shape, scale: part.scale, vector: Rc::new(Vector { values, ..*part.vector }) }
        })
    }

    fn with_parts(&self, change: impl Fn(&Part) -> Part) -> Lanes {
        let changed = |own: &Rc<Varying>| Rc::new(Varying { parts: own.parts.iter().map(change).collect(), ..**own });
        Lanes { base: self.base, varying: self.varying.as_ref().map(changed) }
    }
}

pub const WARP: usize = 32;
