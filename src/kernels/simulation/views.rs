//! Other layouts of the tensors that a caller gives: padded along an axis, permuted, or starting inside their storage.
//!
//! A view leaves every size as it is, and changes what the host code is told of strides, contiguity and addresses. It is
//! legal if all conditions on the way to the launch still hold.

use super::dense::{STRIDE_UNIT, address_of};
use super::inputs::Inputs;
use crate::host::{Meaning, Source, TensorId, Trace};
use crate::symbolic::{Point, Symbol};

/// The size of an axis of which the code says nothing, and of a tensor of which it says nothing at all.
const UNSTATED: i128 = 128;
const UNCOUNTED: i128 = 1 << 24;

/// In elements, with the outermost axis first.
#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    pub sizes: Vec<i128>,
    pub strides: Vec<i128>,
    pub start: i128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// This many elements are added to the stride of an axis, as in a slice of a wider tensor.
    Pad(usize, i128),
    /// The last two axes change places in memory.
    Permute,
    /// It starts one element into its storage.
    Shift,
}

/// The layouts that differ from the dense ones, and what the host code is told of them.
#[derive(Clone, Default)]
pub struct View {
    pub layouts: Vec<(TensorId, Layout)>,
    pub told: Vec<(Symbol, i128)>,
}

impl Layout {
    pub fn dense(sizes: Vec<i128>) -> Layout {
        let order = Vec::from_iter((0..sizes.len()).rev());
        Layout::in_order(sizes, &order, |_| 0)
    }

    /// `order` lists the axes from the fastest to the slowest.
    fn in_order(sizes: Vec<i128>, order: &[usize], pad: impl Fn(usize) -> i128) -> Layout {
        let (mut strides, mut packed) = (vec![1; sizes.len()], 1i128);
        for &axis in order {
            strides[axis] = packed.saturating_add(pad(axis));
            packed = strides[axis].saturating_mul(sizes[axis]);
        }
        Layout { sizes, strides, start: 0 }
    }

    fn changed(sizes: Vec<i128>, changes: &[Change]) -> Layout {
        let mut order = Vec::from_iter((0..sizes.len()).rev());
        if let ([last, before, ..], true) = (order.as_mut_slice(), changes.contains(&Change::Permute)) {
            std::mem::swap(last, before);
        }
        let pad = |axis: usize| {
            let pads =
                changes.iter().map(|change| if let Change::Pad(own, pad) = *change { (own, pad) } else { (0, 0) });
            pads.filter(|&(own, _)| own == axis).map(|(_, pad)| pad).sum()
        };
        Layout { start: changes.contains(&Change::Shift).into(), ..Layout::in_order(sizes, &order, pad) }
    }

    /// What `empty_like` makes of it: the same order of axes, with no gaps.
    fn packed(self) -> Layout {
        let mut order = Vec::from_iter((0..self.sizes.len()).rev());
        order.sort_by_key(|&axis| self.strides[axis]);
        Layout::in_order(self.sizes, &order, |_| 0)
    }

    pub fn is_contiguous(&self) -> bool {
        let dense = Layout::dense(self.sizes.clone());
        (0..self.sizes.len()).all(|axis| self.sizes[axis] == 1 || self.strides[axis] == dense.strides[axis])
    }

    /// How many elements of storage it spans.
    pub fn reach(&self) -> i128 {
        let steps = self.sizes.iter().zip(&self.strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
        steps.fold(self.start + 1, i128::saturating_add)
    }

    /// The indices of the element that has this number in a dense tensor.
    pub fn indices(&self, mut number: i128) -> Option<Vec<i128>> {
        let mut indices = vec![0; self.sizes.len()];
        for (index, &size) in indices.iter_mut().zip(&self.sizes).rev() {
            (*index, number) = (number.rem_euclid(size), number.div_euclid(size));
        }
        (number == 0).then_some(indices)
    }

    /// Where that element lies here.
    pub fn place(&self, mut number: i128) -> Option<i128> {
        let mut place = self.start;
        for (&size, &stride) in self.sizes.iter().zip(&self.strides).rev() {
            (place, number) = (place + number.rem_euclid(size) * stride, number.div_euclid(size));
        }
        (number == 0).then_some(place)
    }
}

impl View {
    pub fn layout(&self, tensor: TensorId) -> Option<&Layout> {
        self.layouts.iter().find(|(own, _)| *own == tensor).map(|(_, layout)| layout)
    }

    /// `dense` has the symbols that were taken out. `None` if it cannot be told what becomes of some tensor.
    pub fn new(trace: &Trace<'_>, inputs: &Inputs, dense: &Point, changes: &[(TensorId, Change)]) -> Option<View> {
        let (mut view, mut point) = (View::default(), dense.clone());
        // A tensor comes after those that it is made from.
        for tensor in
            trace.tensor_ids().filter(|&tensor| !trace[tensor].dense || changes.contains(&(tensor, Change::Shift)))
        {
            let own = Vec::from_iter(changes.iter().filter(|change| change.0 == tensor).map(|change| change.1));
            let layout = match &trace[tensor].source {
                _ if !own.is_empty() => inputs.sizes_of(trace, tensor, &point).map(|all| Layout::changed(all, &own)),
                Some(Source::Like(source)) => view.seen(trace, inputs, *source, &point).map(Layout::packed),
                Some(Source::Either(condition, both)) => match trace.algebra.value(*condition, &point) {
                    Some(holds) => view.seen(trace, inputs, both[usize::from(holds == 0)], &point),
                    None if trace.holders(tensor).into_iter().any(|holder| view.layout(holder).is_some()) => {
                        return None;
                    }
                    None => None,
                },
                _ => None,
            };
            let Some(layout) = layout.filter(|layout| layout.start != 0 || !layout.is_contiguous()) else { continue };
            let is_its = own
                .is_empty()
                .then(|| inputs.sizes_of(trace, tensor, dense))
                .is_none_or(|sizes| sizes.as_ref() == Some(&layout.sizes));
            (is_its && explains_strides(trace, tensor, &layout.sizes, dense)).then_some(())?;
            for (symbol, value) in told(trace, tensor, &layout, &point) {
                point.set(symbol, value);
                view.told.push((symbol, value));
            }
            view.layouts.push((tensor, layout));
        }
        Some(view)
    }

    /// The layout of a tensor that may be a view of another. `None` if it is dense, or not known.
    fn seen(&self, trace: &Trace<'_>, inputs: &Inputs, tensor: TensorId, point: &Point) -> Option<Layout> {
        let Some(Source::Viewed(_, strides)) = &trace[tensor].source else { return self.layout(tensor).cloned() };
        let strides: Vec<i128> =
            strides.iter().map(|&stride| trace.algebra.value(stride, point)).collect::<Option<_>>()?;
        let sizes = inputs.sizes_of(trace, tensor, point).filter(|sizes| sizes.len() == strides.len())?;
        Some(Layout { sizes, strides, start: 0 })
    }

    /// Whether the host code has a view of the first tensor that lies as the second does here.
    pub fn shows_alike(&self, trace: &Trace<'_>, inputs: &Inputs, [base, other]: [TensorId; 2], point: &Point) -> bool {
        let is_of_base = |own: &TensorId| matches!(trace[*own].source, Some(Source::Viewed(from, _)) if from == base);
        let mut seen = trace.tensor_ids().filter(is_of_base).filter_map(|own| self.seen(trace, inputs, own, point));
        self.layout(other).is_some_and(|other| seen.any(|own| own.sizes == other.sizes && own.strides == other.strides))
    }

    /// Whether the host code takes it on the way to a run. `point` has what it tells.
    pub fn is_legal(&self, trace: &Trace<'_>, run: usize, point: &Point) -> bool {
        let guards = trace.runs[run].handover.iter().flat_map(|handover| trace.path(handover.path));
        let bears = |symbol: Symbol| self.told.iter().any(|told| told.0 == symbol);
        guards.map(|(_, guard)| guard.condition).all(|condition| {
            let is_hidden = |&own: &Symbol| trace.algebra.inputs(own).iter().copied().any(bears);
            let symbols = trace.algebra.symbols(condition);
            !symbols.iter().any(is_hidden)
                && (!symbols.iter().copied().any(bears) || trace.algebra.holds(condition, point))
        })
    }
}

/// The place of a stride's axis among the sizes of a layout.
pub fn axis_of(trace: &Trace<'_>, tensor: TensorId, axis: i64, rank: usize) -> usize {
    let axis = axis.rem_euclid(rank as i64) as usize;
    if trace[tensor].strides_in_bytes { rank - 1 - axis } else { axis }
}

/// Whether these sizes give a dense tensor the strides that it has at a point.
fn explains_strides(trace: &Trace<'_>, tensor: TensorId, sizes: &[i128], point: &Point) -> bool {
    let told = told(trace, tensor, &Layout::dense(sizes.to_vec()), point);
    told.iter().all(|&(symbol, _)| !matches!(trace.meaning(symbol), Meaning::Stride(..)))
}

/// The symbols to which a layout gives other values than a dense one.
fn told(trace: &Trace<'_>, tensor: TensorId, layout: &Layout, point: &Point) -> Vec<(Symbol, i128)> {
    let (own, unit) = (&trace[tensor], if trace[tensor].strides_in_bytes { STRIDE_UNIT } else { 1 });
    let element = own.element.or(own.asked_element).and_then(|size| trace.algebra.value(size, point));
    let value = |symbol: Symbol| match trace.meaning(symbol) {
        Meaning::Stride(owner, axis) if owner == tensor => {
            Some(unit * layout.strides[axis_of(trace, tensor, axis, layout.sizes.len())])
        }
        Meaning::StorageOffset(owner) if owner == tensor => Some(layout.start),
        Meaning::Address(buffer) if trace[buffer].tensor == Some(tensor) => {
            Some(address_of(buffer) + layout.start * element.unwrap_or(4))
        }
        Meaning::Flag if own.is_contiguous == Some(trace.algebra.form_of(symbol)) => {
            Some(layout.is_contiguous().into())
        }
        _ => None,
    };
    let all = trace.symbols().filter_map(|symbol| Some((symbol, value(symbol)?)));
    all.filter(|&(symbol, value)| point.get(symbol) != Some(value)).collect()
}

impl Inputs {
    /// Whether the code says how long the axes are that lie inside one. If not, an index may well run past any of them.
    pub fn has_stated_rows(&self, trace: &Trace<'_>, tensor: TensorId, axis: usize) -> bool {
        let mut forms = self.shapes.get(&trace.shaped(tensor)).cloned().unwrap_or_default();
        if trace[tensor].strides_in_bytes {
            forms.reverse();
        }
        let free = self.free_in(&trace.algebra, forms.get(axis + 1..).unwrap_or(&[]));
        free.into_iter().all(|symbol| self.is_stated(&trace.algebra, symbol))
    }

    /// A point with the symbols that were taken out, and with the dense strides that have no say in the launch.
    pub fn with_strides(&self, trace: &Trace<'_>, point: &Point) -> Point {
        let mut whole = self.complete(&trace.algebra, point);
        for tensor in
            trace.tensor_ids().filter(|&tensor| trace[tensor].strides.iter().any(|&own| point.get(own).is_none()))
        {
            let dense = self.sizes_of(trace, tensor, &whole).map(Layout::dense);
            let told = Vec::from_iter(dense.iter().flat_map(|dense| told(trace, tensor, dense, &whole)));
            whole.0.extend(Vec::from_iter(told.into_iter().filter(|own| whole.get(own.0).is_none())));
        }
        whole
    }

    /// `None` if the strides that the code reads do not settle its rank. One whose rank nobody asks for has two axes.
    pub fn sizes_of(&self, trace: &Trace<'_>, tensor: TensorId, point: &Point) -> Option<Vec<i128>> {
        let shaped = trace.shaped(tensor);
        let value = |form| trace.algebra.value(form, point).filter(|&size| size > 0);
        let alike = || trace.tensor_ids().filter(|&other| trace.shaped(other) == shaped);
        let mut strides = alike().flat_map(|other| &trace[other].strides).peekable();
        if trace[shaped].rank.is_none() && strides.peek().is_none() {
            let count = trace.symbols().find(|&symbol| trace.meaning(symbol) == Meaning::Count(shaped));
            let count = count.and_then(|count| value(trace.algebra.form_of(count))).unwrap_or(UNCOUNTED);
            return Some(if count % 2 == 0 { vec![2, count / 2] } else { vec![count] });
        }
        // Axes that are all counted from the last leave only outer ones open.
        let is_from_last = trace[shaped].sizes.iter().all(|size| size.0 < 0)
            && strides.all(|&symbol| matches!(trace.meaning(symbol), Meaning::Stride(_, ..0)));
        let is_settled = trace[shaped].rank.is_some() || is_from_last || trace[tensor].strides_in_bytes;
        let forms = self.shapes.get(&shaped).filter(|forms| is_settled && !forms.is_empty())?;
        let mut sizes = Vec::from_iter(forms.iter().map(|&size| value(size).unwrap_or(UNSTATED)));
        if trace[tensor].strides_in_bytes {
            sizes.reverse();
        }
        Some(sizes)
    }
}
