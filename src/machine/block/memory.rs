//! Shadow memory: what each allocation holds, and which of its bytes were touched.
//!
//! Only values that the run is sure of are stored. For all others it is enough to know where they came from.

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::value::Value;
use super::written::Written;
use crate::ir::Name;
use crate::program::{Shadow, Space};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

const PAGE: i64 = 256;
/// After this many pages of one allocation, nothing more of its contents is kept.
const MAX_PAGES: usize = 1 << 14;
/// Shared memory lies low enough to survive a cast to 32 bits.
const SHARED_BITS: u32 = 24;
const GLOBAL_BITS: u32 = 40;
/// A matrix descriptor keeps only an address's place in this many bytes.
pub const WINDOW_BYTES: i64 = 1 << 18;
pub const MAX_ALLOCATIONS: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Whatever the caller has put there. It reads as zeros.
    Given,
    /// The same, where it reads as a first value and one step more for each element.
    Ramp {
        first: i64,
        step: i64,
    },
    Filled(u8),
    Unknown,
}

#[derive(Clone)]
pub struct Allocation {
    pub name: Name,
    /// Where it is declared or allocated.
    pub span: Span,
    pub space: Space,
    /// In bytes. Without one, it has whatever size the code needs.
    pub size: Option<i64>,
    /// Whether nothing lies before its address, whatever its size.
    pub starts_here: bool,
    /// The low bits of its address, which tell it from the others in shared memory.
    pub window: i64,
    pub element: i64,
    pub contents: Contents,
    pub usage: Usage,
    /// `None` if all of it counts as written.
    pub written: Option<Written>,
    /// The print of each byte that was stored, in a run that keeps them.
    prints: FxHashMap<i64, Box<[i64; PAGE as usize]>>,
    /// Each byte that was stored, with [`KNOWN`] set if it is known.
    pages: FxHashMap<i64, Box<[u16; PAGE as usize]>>,
    /// That of all the values that were stored.
    stored: Shadow,
}

const NO_PRINT: i64 = -1;
const STORED: u16 = 1 << 8;
const KNOWN: u16 = 1 << 9;

#[derive(Clone, Default)]
pub struct Usage {
    /// The first byte and the byte after the last, of the reads and of the writes.
    pub read: Option<(i64, i64)>,
    pub written: Option<(i64, i64)>,
    /// Whether some write is no atomic one.
    pub has_store: bool,
    /// Ranges of bytes, if the launch asks for them.
    touched: Vec<(i64, i64)>,
    joined: usize,
    /// That of the guards of its accesses, and of doubtful addresses.
    pub guards: Shadow,
    /// The first access, or the first write, and the innermost loop around it.
    pub place: Option<(Span, Option<Span>)>,
}

impl Usage {
    pub fn touch(&mut self, start: i64, end: i64) {
        match self.touched.last_mut() {
            Some(last) if start <= last.1 && end >= last.0 => *last = (last.0.min(start), last.1.max(end)),
            _ => self.touched.push((start, end)),
        }
        if self.touched.len() > 2 * self.joined + 1024 {
            self.touched();
        }
    }

    /// In order, and joined where they meet.
    pub fn touched(&mut self) -> &[(i64, i64)] {
        // This sort gains from the long stretches that are in order already.
        self.touched.sort_by_key(|range| range.0);
        self.touched.dedup_by(|next, kept| {
            let meets = next.0 <= kept.1;
            kept.1 = if meets { kept.1.max(next.1) } else { kept.1 };
            meets
        });
        self.joined = self.touched.len();
        &self.touched
    }
}

impl Allocation {
    pub fn new(name: Name, span: Span, space: Space, size: Option<i64>, element: i64) -> Allocation {
        let (usage, written, prints, pages, stored) = Default::default();
        Allocation {
            name,
            span,
            space,
            size,
            starts_here: false,
            window: 0,
            element: element.max(1),
            contents: Contents::Unknown,
            usage,
            written,
            prints,
            pages,
            stored,
        }
    }

    pub fn address(&self, number: usize) -> i64 {
        ((number as i64 + 1) << if self.space == Space::Global { GLOBAL_BITS } else { SHARED_BITS }) + self.window
    }

    /// The number of the allocation that lies nearest to an address.
    pub fn number_at(address: i64) -> Option<usize> {
        let bits = if address >> 32 == 0 { SHARED_BITS } else { GLOBAL_BITS };
        usize::try_from((address.checked_add(1 << (bits - 1))? >> bits) - 1).ok()
    }

    /// From now on, nothing is known of what it holds.
    pub fn forget(&mut self, shadow: Shadow) {
        self.pages.clear();
        self.prints.clear();
        (self.contents, self.written) = (Contents::Unknown, None);
        self.stored |= shadow;
    }

    /// The same for a range, which stays written.
    pub fn blur(&mut self, start: i64, end: i64) {
        let part = |page: i64| {
            (start.saturating_sub(page * PAGE).clamp(0, PAGE) as usize)
                ..(end.saturating_sub(page * PAGE).clamp(0, PAGE) as usize)
        };
        self.pages.iter_mut().for_each(|(&page, bytes)| bytes[part(page)].fill(STORED));
        self.prints.iter_mut().for_each(|(&page, prints)| prints[part(page)].fill(NO_PRINT));
        self.contents = Contents::Unknown;
    }

    /// Shared memory is unwritten when a block starts.
    pub fn renew(&mut self) {
        if self.space != Space::Global {
            self.forget(Shadow::CLEAN);
            self.written = self.size.and_then(Written::none_of);
        }
    }

    pub fn print_at(&self, at: i64) -> Option<i64> {
        Some(self.prints.get(&at.div_euclid(PAGE))?[at.rem_euclid(PAGE) as usize]).filter(|&print| print != NO_PRINT)
    }

    pub fn prints(&self) -> impl Iterator<Item = i64> {
        self.prints.values().flat_map(|page| page.iter().copied()).filter(|&print| print != NO_PRINT)
    }

    /// The print of each byte that was stored, after its offset, in no order.
    pub fn placed_prints(&self) -> impl Iterator<Item = (i64, i64)> {
        let placed = self.prints.iter().flat_map(|(number, page)| (number * PAGE..).zip(page.iter().copied()));
        placed.filter(|&(_, print)| print != NO_PRINT)
    }

    pub fn write_prints(&mut self, offsets: &Lanes, mask: &Lanes, size: i64, prints: &Lanes) {
        let shape = offsets.shape().join(mask.shape()).join(prints.shape());
        let (mask, prints) = (mask.expand(shape), prints.expand(shape));
        for ((&offset, &is_active), &print) in offsets.expand(shape).iter().zip(&*mask).zip(&*prints) {
            for at in (0..size).map(|byte| offset.wrapping_add(byte)).filter(|_| is_active != 0) {
                let page = self.prints.entry(at.div_euclid(PAGE)).or_insert_with(|| Box::new([NO_PRINT; _]));
                page[at.rem_euclid(PAGE) as usize] = print;
            }
        }
        if self.prints.len() > MAX_PAGES {
            self.forget(Shadow::CLEAN);
        }
    }

    /// Whether a read has to look at each lane.
    pub fn has_contents(&self) -> bool {
        !self.pages.is_empty()
    }

    pub fn read(&self, number: usize, offsets: &Lanes, mask: &Lanes, ty: IntType) -> Value {
        let data = Shadow::DATA | Shadow::of_allocation(number) | self.stored;
        let size = i64::from(ty.bits.div_ceil(8));
        let initial = match self.contents {
            Contents::Given if self.usage.written.is_none() => Value::uniform(0, data | Shadow::AS_LOADED),
            Contents::Given => Value::uniform(0, data),
            Contents::Ramp { first, step } => {
                let index = Lanes::apply(Op::Div, IntType::I64, offsets, &Lanes::uniform(size));
                let rise = Lanes::apply(Op::Mul, ty, &index, &Lanes::uniform(step));
                Value::new(Lanes::apply(Op::Add, ty, &rise, &Lanes::uniform(ty.wrap(first))), data)
            }
            Contents::Filled(byte) => Value::uniform(ty.wrap(i64::from_le_bytes([byte; 8])), Shadow::CLEAN),
            Contents::Unknown => Value::unknown(data),
        };
        if self.pages.is_empty() {
            return initial;
        }
        let blank = if let Contents::Filled(byte) = self.contents { u16::from(byte) | KNOWN } else { 0 };
        let shape = offsets.shape().join(mask.shape());
        let (mut values, mut page) = (vec![0; shape.count()], (i64::MIN, &[0; PAGE as usize]));
        for ((value, &offset), &is_active) in values.iter_mut().zip(&*offsets.expand(shape)).zip(&*mask.expand(shape)) {
            let (mut at, end) = (offset, if is_active != 0 { offset.saturating_add(size) } else { offset });
            while at < end {
                if page.0 != at.div_euclid(PAGE) {
                    page = (at.div_euclid(PAGE), self.pages.get(&at.div_euclid(PAGE)).map_or(&[0; _], |bytes| bytes));
                }
                let rest = &page.1[at.rem_euclid(PAGE) as usize..];
                for &byte in &rest[..rest.len().min((end - at) as usize)] {
                    let byte = if byte & STORED == 0 { blank } else { byte };
                    if byte & KNOWN == 0 {
                        return Value::unknown(data);
                    }
                    *value |= i64::from(byte & 0xff) << (8 * (at - offset));
                    at += 1;
                }
            }
        }
        Value::new(
            Lanes::new(shape, values).wrap(ty),
            self.stored.only(Shadow::INDEX | Shadow::MADE_UP | Shadow::SIGNAL),
        )
    }

    pub fn write(&mut self, offsets: &Lanes, mask: &Lanes, ty: IntType, value: &Value) {
        let is_known = !value.shadow.has(Shadow::DATA | Shadow::GAP | Shadow::ARBITRARY);
        self.stored |= value.shadow.without(Shadow::AS_LOADED | Shadow::INPUTS | Shadow::EITHER_WAY | Shadow::WRAPPED);
        let is_filled = matches!(self.contents, Contents::Filled(_));
        if !is_known && !is_filled && self.pages.is_empty() {
            return;
        }
        let shape = offsets.shape().join(mask.shape()).join(value.lanes.shape());
        let (mask, values) = (mask.expand(shape), value.lanes.expand(shape));
        for ((&offset, &is_active), &value) in offsets.expand(shape).iter().zip(&*mask).zip(&*values) {
            for byte in (0..i64::from(ty.bits.div_ceil(8))).filter(|_| is_active != 0) {
                let at = offset.wrapping_add(byte);
                let page = if is_known || is_filled {
                    Some(self.pages.entry(at.div_euclid(PAGE)).or_insert_with(|| Box::new([0; PAGE as usize])))
                } else {
                    self.pages.get_mut(&at.div_euclid(PAGE))
                };
                if let Some(page) = page {
                    let known = if is_known { KNOWN | u16::from((value >> (8 * byte)) as u8) } else { 0 };
                    page[at.rem_euclid(PAGE) as usize] = STORED | known;
                }
            }
        }
        if self.pages.len() > MAX_PAGES {
            self.forget(Shadow::CLEAN);
        }
    }
}
