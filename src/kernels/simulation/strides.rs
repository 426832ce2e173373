//! Runs a launch on the same tensors in other layouts, and holds each access against the same one of the dense run.
//!
//! Both must reach the same element. That takes no names and no idea of the right stride: a transpose that is meant, and
//! a fast path for contiguous tensors, reach the same elements in every layout. An access counts as wrong only if none
//! of its lanes follows the layout, since one that reads past its row and masks the rest is right in the others.

use rustc_hash::FxHashMap;

use super::dense::STRIDE_UNIT;
use super::ladder::Ladder;
use super::stage::Stage;
use super::symptom::{Meant, Observation, Slip, Symptom};
use super::views::{Change, View, axis_of};
use crate::host::{BufferId, Formula, Meaning, Source, Symbolic, TensorId, Trace};
use crate::machine::block::{FaultKind, Visit};
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::{Form, Point, Symbol};

/// How many accesses of one place in the code are compared at each end of a run, and how many lanes of each.
const MAX_VISITS: usize = 6;
const MAX_LANES: usize = 97;

/// An access in the code with its allocation, and its visits in each of two runs.
type Place<'v> = ((Span, usize), [Vec<&'v Visit>; 2]);

impl Ladder<'_, '_> {
    pub fn view_rungs(&mut self, base: &Point) {
        let (trace, run) = (self.trace, &self.trace.runs[self.run()]);
        let mut handed = run.handover.iter().flat_map(|handover| &handover.buffers);
        let is_stride = |symbol: Symbol| matches!(trace.meaning(symbol), Meaning::Stride(..));
        if !self.inputs.is_dense || run.launch.is_none() {
            return;
        } else if handed.all(|own| trace[own.buffer].tensor.is_none_or(|tensor| trace[tensor].dense))
            && !self.passed_symbols(self.run()).into_iter().any(is_stride)
        {
            self.has_views = true;
            if !trace.is_python
                && trace.tensors.iter().any(|tensor| matches!(tensor.source, Some(Source::Contiguous(_))))
            {
                let dense = self.visits(base);
                self.shifted_rungs(base, &dense, &[]);
            }
            return;
        }
        let (dense, point) = (&self.visits(base), self.inputs.with_strides(trace, base));
        if dense.stop.is_some() || dense.symptoms.iter().any(Symptom::is_of_address) {
            return;
        }
        self.try_view(base, dense, &[], Some((Meant::Made, trace.entry.name_span)));
        let (roots, read) = (self.roots(dense), self.read_symbols(base));
        let (mut meant, mut others) = (Vec::new(), Vec::new());
        for (number, &tensor) in roots.iter().enumerate() {
            let Some(sizes) = self.inputs.sizes_of(trace, tensor, &point) else { continue };
            let is_legal = |change: &Change| self.legal_view(&point, &[(tensor, *change)]).is_some();
            // Rows stay aligned, and no two tensors are padded alike.
            let pad =
                |axis: usize| Change::Pad(axis, (number as i128 + 1) * if axis + 1 == sizes.len() { 1 } else { 64 });
            let is_told = |axis: usize| View::new(trace, self.inputs, &point, &[(tensor, pad(axis))]).is_some();
            let (is_viewed, mut unread) = ((0..sizes.len()).all(is_told), Vec::new());
            // Rows of one element are run over by any index that is not tied to them.
            let has_rows = |axis: usize| axis + 1 == sizes.len() || sizes[axis + 1..].iter().any(|&size| size > 1);
            for axis in (0..sizes.len()).filter(|&axis| sizes[axis] > 1 && has_rows(axis) && is_legal(&pad(axis))) {
                match self.where_read(tensor, axis, sizes.len(), &read) {
                    Some(_) if !self.inputs.has_stated_rows(trace, tensor, axis) => {}
                    Some(span) => meant.push(((tensor, pad(axis)), Some((Meant::StrideIsRead, span)))),
                    None => unread.push((tensor, pad(axis))),
                }
            }
            self.viewed.extend(is_viewed.then_some(tensor));
            let expected = self.expects_gaps(tensor, dense);
            others.extend(unread.pop().map(|change| (change, expected)));
            if sizes.len() > 1 && self.has_like(tensor, dense) {
                let copied = trace[tensor].copied.map(|span| (Meant::CopyIsUnused, span));
                self.try_view(base, dense, &[(tensor, Change::Permute)], copied);
            }
        }
        for group in [meant, others] {
            let together = Vec::from_iter(group.iter().map(|(change, _)| *change));
            // Where the host chooses between a tensor and its copy, one change may hide the others.
            let chooses = dense
                .buffers
                .iter()
                .filter_map(|own| trace[own.0].tensor)
                .any(|own| matches!(trace[own].source, Some(Source::Either(..))));
            if group.len() > 1 && !chooses && self.is_followed(base, dense, &together) {
                continue;
            }
            group.into_iter().for_each(|(change, intent)| self.try_view(base, dense, &[change], intent));
        }
        self.shifted_rungs(base, dense, &roots);
        self.has_views = true;
    }

    /// The tensors whose layout the caller chooses, and that have a say in this launch.
    fn roots(&self, dense: &Observation) -> Vec<TensorId> {
        let trace = self.trace;
        let strides = self.passed_symbols(self.run()).into_iter().filter_map(|symbol| match trace.meaning(symbol) {
            Meaning::Stride(owner, _) => Some(owner),
            _ => None,
        });
        let mut found = Vec::from_iter(dense.buffers.iter().filter_map(|own| trace[own.0].tensor).chain(strides));
        let mut next = 0;
        while let Some(&tensor) = found.get(next) {
            match trace[tensor].source {
                _ if trace[tensor].dense => {}
                Some(Source::Like(source) | Source::Viewed(source, _)) => found.push(source),
                Some(Source::Either(_, both)) if found.len() < 256 => found.extend(both),
                _ => {}
            }
            next += 1;
        }
        found.sort_unstable();
        found.dedup();
        // What is checked of a tensor may hold for its reshaped self too.
        let is_open = |base: TensorId| trace[base].checked.is_none() && trace[base].strides.is_empty();
        found.retain(|&tensor| {
            let (own, holders) = (&trace[tensor], trace.holders(tensor));
            // An accessor follows every layout, and an index may well run past a size that only it is told.
            own.given
                && !own.dense
                && (trace.is_python || !own.strided)
                && holders.iter().all(|&holder| !trace[holder].may_be_checked && (holder == tensor || is_open(holder)))
        });
        found
    }

    /// The symbols in what a run is handed.
    fn passed_symbols(&self, run: usize) -> Vec<Symbol> {
        self.passed_forms(run).into_iter().flat_map(|form| self.trace.algebra.symbols(form)).copied().collect()
    }

    /// The numbers that a run is handed, and the sizes of its launch.
    pub fn passed_forms(&self, run: usize) -> Vec<Form> {
        self.handed_forms(run, true)
    }

    fn handed_forms(&self, run: usize, with_offsets: bool) -> Vec<Form> {
        fn add(trace: &Trace<'_>, handed: &Symbolic<'_>, with_offsets: bool, forms: &mut Vec<Form>) {
            handed.for_each_leaf(&mut |leaf| match leaf {
                Formula::Number(node) => forms.push(trace[*node].form),
                Formula::Pointer(_, offset) => forms.extend(with_offsets.then_some(*offset)),
                Formula::Either(condition, both) => {
                    forms.push(*condition);
                    both.iter().for_each(|side| add(trace, side, with_offsets, forms));
                }
                Formula::Real(_) | Formula::Type(_) => {}
            });
        }
        let (trace, own, mut forms) = (self.trace, &self.trace.runs[run], Vec::new());
        let handed = own.handover.iter().flat_map(|handover| handover.template.iter().chain(&handover.arguments));
        handed.for_each(|handed| add(trace, handed, with_offsets, &mut forms));
        let sizes = own.launch.iter().flat_map(|launch| launch.grid.into_iter().chain(launch.block));
        forms.extend(sizes.map(|size| trace[size].form));
        forms
    }

    /// The symbols that some launch on the same way through the host is handed, or that choose between tensors.
    fn read_symbols(&self, base: &Point) -> Vec<Symbol> {
        let (trace, stage) = (self.trace, Stage::new(self.trace, self.inputs, &self.choices, base));
        let is_beside = |&run: &usize| stage.leads_to(run) && !stage.are_exclusive([self.run(), run]);
        let choices = trace.tensors.iter().filter_map(|tensor| match tensor.source {
            Some(Source::Either(condition, _)) => Some(condition),
            _ => None,
        });
        let chosen = choices.flat_map(|condition| trace.algebra.symbols(condition)).copied();
        // Python moves no pointer itself. The strides in the start of a slice are PyTorch's to read.
        let forms = (0..trace.runs.len()).filter(is_beside).flat_map(|run| self.handed_forms(run, !trace.is_python));
        forms.flat_map(|form| trace.algebra.symbols(form)).copied().chain(chosen).collect()
    }

    fn where_read(&self, tensor: TensorId, axis: usize, rank: usize, read: &[Symbol]) -> Option<Span> {
        let trace = self.trace;
        read.iter().find_map(|&symbol| match trace.origin(symbol)? {
            (Meaning::Stride(owner, own), span) if axis_of(trace, owner, own, rank) == axis => {
                let is_choice = matches!(trace[owner].source, Some(Source::Either(_, both)) if both.contains(&tensor));
                (owner == tensor || is_choice).then_some(span)
            }
            _ => None,
        })
    }

    /// Whether the launch is handed a new tensor that takes its order of axes from this one.
    fn has_like(&self, root: TensorId, dense: &Observation) -> bool {
        let trace = self.trace;
        let is_like = |own: TensorId| match trace[own].source {
            Some(Source::Like(source)) => !trace[own].dense && trace.holders(source).contains(&root),
            _ => false,
        };
        dense.buffers.iter().filter_map(|own| trace[own.0].tensor).any(is_like)
    }

    /// The other tensors that the dense run indexes just as it does this one.
    fn peers(&self, tensor: TensorId, dense: &Observation) -> Vec<TensorId> {
        let tensor_of = |visit: &Visit| self.trace[dense.buffers.get(visit.allocation)?.0].tensor;
        let key = |visit: &Visit| {
            let ((least, most), element) = (visit.offsets.range(), dense.buffers[visit.allocation].1);
            (visit.block, visit.offsets.shape(), least / element, most / element)
        };
        let visits = || dense.record.visits.iter().rev().take(256);
        let own = Vec::from_iter(
            visits().filter(|visit| tensor_of(visit) == Some(tensor)).map(key).filter(|(_, _, _, most)| *most > 0),
        );
        let alike = visits().filter_map(|visit| tensor_of(visit).filter(|_| own.contains(&key(visit))));
        alike.filter(|&other| other != tensor).collect()
    }

    /// What shows that a tensor whose strides are not read may have gaps.
    fn expects_gaps(&self, tensor: TensorId, dense: &Observation) -> Option<(Meant, Span)> {
        let own = &self.trace[tensor];
        let uncalled = own.uncalled.map(|span| (Meant::TestIsUncalled, span));
        let is_handed = dense.buffers.iter().any(|handed| self.trace[handed.0].tensor == Some(tensor));
        let copied = own.copied.filter(|_| is_handed).map(|span| (Meant::CopyIsUnused, span));
        uncalled.or(copied).or(self.handled_peer(tensor, dense)).or(own.gradient.then_some((Meant::Gradient, own.span)))
    }

    /// Whether each block that touches one tensor reaches as far into the other. A vector of weights is indexed as a
    /// batch is only in the first block.
    fn are_alike_in_each_block(&self, both: [TensorId; 2], dense: &Observation) -> bool {
        let [own, other] = both.map(|tensor| {
            let mut hulls = FxHashMap::<[u32; 3], (i64, i64)>::default();
            for visit in &dense.record.visits {
                let Some(&(buffer, element)) = dense.buffers.get(visit.allocation) else { continue };
                if self.trace[buffer].tensor == Some(tensor) {
                    let (least, most) = visit.offsets.range();
                    let hull = hulls.entry(visit.block).or_insert((i64::MAX, i64::MIN));
                    *hull = (hull.0.min(least / element), hull.1.max(most / element));
                }
            }
            hulls
        });
        own.iter().all(|(block, hull)| other.get(block).is_none_or(|theirs| theirs == hull))
    }

    fn handled_peer(&self, tensor: TensorId, dense: &Observation) -> Option<(Meant, Span)> {
        let (trace, mut peers) = (self.trace, self.peers(tensor, dense));
        peers.sort_unstable();
        peers.dedup();
        // One number for each block is indexed as any table with a single column is.
        let is_own =
            |visit: &&Visit| dense.buffers.get(visit.allocation).is_some_and(|own| trace[own.0].tensor == Some(tensor));
        let has_lanes = dense.record.visits.iter().filter(is_own).any(|visit| visit.offsets.as_uniform().is_none());
        peers.retain(|&peer| has_lanes && self.are_alike_in_each_block([tensor, peer], dense));
        // A test whose answer is dropped handles the peer no better than it does this one.
        let is_asked = trace[tensor].checked.is_some();
        peers.into_iter().flat_map(|peer| trace.holders(peer)).find_map(|peer| {
            let span = trace[peer].checked.filter(|_| !is_asked).or(trace[peer].copied);
            Some((Meant::PeerIsHandled(peer), span.filter(|_| trace[peer].given && peer != tensor)?))
        })
    }

    /// `point` has the symbols that were taken out.
    fn legal_view(&self, point: &Point, changes: &[(TensorId, Change)]) -> Option<View> {
        let (view, mut point) = (View::new(self.trace, self.inputs, point, changes)?, point.clone());
        view.told.iter().for_each(|&(symbol, value)| point.set(symbol, value));
        (!view.layouts.is_empty() && view.is_legal(self.trace, self.run(), &point)).then_some(view)
    }

    /// The run of a legal view, unless the launch cannot tell it from the dense one.
    fn run_view(&mut self, base: &Point, changes: &[(TensorId, Change)]) -> Option<(View, Option<Observation>)> {
        let view = self.legal_view(&self.inputs.with_strides(self.trace, base), changes)?;
        let passed = self.passed_symbols(self.run());
        let is_shifted = changes.iter().any(|change| change.1 == Change::Shift);
        if !is_shifted && view.told.iter().all(|told| !passed.contains(&told.0)) {
            return Some((view, None));
        }
        self.choices.view = view;
        let run = self.visits(base);
        let view = std::mem::take(&mut self.choices.view);
        run.stop.is_none().then_some((view, Some(run)))
    }

    fn is_followed(&mut self, base: &Point, dense: &Observation, changes: &[(TensorId, Change)]) -> bool {
        self.run_view(base, changes)
            .is_some_and(|(view, run)| self.compare(&view, dense, run.as_ref().unwrap_or(dense), None).is_empty())
    }

    fn try_view(
        &mut self,
        base: &Point,
        dense: &Observation,
        changes: &[(TensorId, Change)],
        intent: Option<(Meant, Span)>,
    ) {
        let changed = changes.first().copied();
        if self.slips.iter().any(|slip| {
            slip.changed.map(|(known, _)| known) == changed.map(|(tensor, _)| tensor) && slip.intent.is_some()
        }) {
            return;
        }
        let Some((view, run)) = self.run_view(base, changes) else { return };
        let change = changed.map_or(Change::Permute, |changed| changed.1);
        let slips = self.compare(&view, dense, run.as_ref().unwrap_or(dense), Some(change));
        let intent = match changed {
            Some(changed)
                if !slips.is_empty() && self.is_only_spread(base, changed, &view, run.as_ref().unwrap_or(dense)) =>
            {
                self.expects_gaps(changed.0, dense)
            }
            _ => intent,
        };
        let slipped = Vec::from_iter(slips.iter().map(|slip| slip.1));
        for (visit, tensor, places) in slips {
            let mut intent = intent;
            // Two of the caller's tensors may have to be laid out alike, unless the kernel is given the strides of each.
            let (own, is_other) = (&self.trace[tensor], view.layout(tensor).is_none());
            let shares_a_stride =
                || changed.is_some_and(|changed| self.shares_innermost_stride(tensor, changed, &view));
            intent.take_if(|_| is_other && own.given && (own.strides.is_empty() || shares_a_stride()));
            // A table of indices in another layout is filled with other ones.
            let is_from_the_changed = |(number, &(buffer, _)): (usize, &(BufferId, i64))| {
                self.trace[buffer].tensor.is_some_and(|table| view.layout(table).is_some())
                    && visit.shadow.has(Shadow::of_allocation(number))
            };
            if is_other && changed.is_some() && dense.buffers.iter().enumerate().any(is_from_the_changed) {
                continue;
            }
            if !matches!(changed, Some((_, Change::Pad(..)))) {
                // A flat kernel is right if all that it indexes alike is permuted alike.
                let (peers, read) = (self.peers(tensor, dense), self.passed_symbols(self.run()));
                let follower = peers.iter().filter(|peer| !slipped.contains(peer)).find_map(|&peer| {
                    let rank = view.layout(peer)?.sizes.len();
                    self.where_read(peer, rank - 1, rank, &read).map(|span| (Meant::StrideIsRead, span))
                });
                let point = self.inputs.with_strides(self.trace, base);
                let is_permuted = |&peer: &TensorId| {
                    view.layout(peer).is_some() || view.shows_alike(self.trace, self.inputs, [peer, tensor], &point)
                };
                if follower.is_none() && peers.iter().all(is_permuted) {
                    continue;
                }
                intent = intent.or(follower).or(self.handled_peer(tensor, dense));
            }
            if self.slips.iter().all(|slip| slip.tensor != tensor || slip.intent.is_none() && intent.is_some()) {
                self.slips.retain(|slip| slip.tensor != tensor);
                self.slips.push(Slip { visit, tensor, changed, view: view.clone(), places, intent });
            }
        }
    }

    /// Whether a change is of an innermost stride that a star has passed with the others, and that moves no access.
    fn is_only_spread(
        &mut self,
        base: &Point,
        (tensor, change): (TensorId, Change),
        view: &View,
        run: &Observation,
    ) -> bool {
        let rank = view.layout(tensor).map_or(0, |own| own.sizes.len());
        if !self.trace[tensor].has_spread_strides || !matches!(change, Change::Pad(axis, _) if axis + 1 == rank) {
            return false;
        }
        let mut misled = view.clone();
        let is_innermost = |told: &&mut (Symbol, i128)| self.where_read(tensor, rank - 1, rank, &[told.0]).is_some();
        misled.told.iter_mut().filter(is_innermost).for_each(|told| told.1 = 1);
        self.choices.view = misled;
        let other = self.visits(base);
        self.choices.view = View::default();
        let reach = |visit: &Visit| visit.offsets.range();
        other.record.visits.iter().map(reach).eq(run.record.visits.iter().map(reach))
    }

    /// Whether a change is of another tensor's innermost stride, and the kernel takes one such stride for both.
    fn shares_innermost_stride(&self, tensor: TensorId, (other, change): (TensorId, Change), view: &View) -> bool {
        let (rank, passed) = (view.layout(other).map_or(0, |own| own.sizes.len()), self.passed_symbols(self.run()));
        let times = |own: TensorId| {
            passed.iter().filter(|&&symbol| self.where_read(own, rank - 1, rank, &[symbol]).is_some()).count()
        };
        matches!(change, Change::Pad(axis, _) if axis + 1 == rank) && times(tensor) == 0 && times(other) == 1
    }

    /// Whether a view says where the elements of a tensor lie.
    fn knows_layout(&self, view: &View, tensor: TensorId) -> bool {
        let own = &self.trace[tensor];
        let is_free = |holder: TensorId| !self.trace[holder].may_be_checked && view.layout(holder).is_none();
        let is_callers = own.given && self.trace.holders(tensor).into_iter().all(is_free);
        let is_made = matches!(own.source, Some(Source::Like(_) | Source::Either(..)));
        view.layout(tensor).is_some() || own.dense || is_made || is_callers
    }

    /// The accesses that reach other elements in `run` than in `dense`. With one `change`, all the lanes that it
    /// bears on must.
    fn compare(
        &self,
        view: &View,
        dense: &Observation,
        run: &Observation,
        change: Option<Change>,
    ) -> Vec<(Visit, TensorId, [i128; 3])> {
        let mut places: Vec<Place<'_>> = Vec::new();
        let mut numbers = FxHashMap::default();
        for (side, visits) in [&dense.record.visits, &run.record.visits].into_iter().enumerate() {
            for visit in visits.iter().filter(|visit| is_sure(visit)) {
                let number = *numbers.entry((visit.span, visit.allocation)).or_insert(places.len());
                places.extend((number == places.len()).then(|| ((visit.span, visit.allocation), Default::default())));
                places[number].1[side].push(visit);
            }
        }
        let slip_with = |[before, after]: &[Vec<&Visit>; 2], tensor: TensorId, element: i64| {
            let (layout, mut first) = (view.layout(tensor), None);
            let bears_on = |number: i128| match change {
                Some(Change::Pad(axis, _)) => layout
                    .and_then(|layout| layout.indices(number))
                    .is_some_and(|indices| indices.get(axis) != Some(&0)),
                other => other.is_some(),
            };
            // An index that runs past its row still follows a wider innermost stride, so there each visit stands alone.
            let is_innermost = matches!((change, layout), (Some(Change::Pad(axis, _)), Some(layout)) if axis + 1 == layout.sizes.len());
            let ends = (0..before.len()).filter(|&at| at < MAX_VISITS || at + MAX_VISITS >= before.len());
            for (before, after) in
                ends.map(|at| (before[at], after[at])).filter(|(before, after)| before.block == after.block)
            {
                let (shape, earlier) = (before.offsets.shape().join(before.mask.shape()), first);
                for lane in sample(shape.count()).map(|lane| shape.position(lane)) {
                    let [old, new] = [before, after].map(|visit| i128::from(visit.offsets.at(lane) / element));
                    let due = layout.map_or(Some(old), |layout| layout.place(old));
                    match due.filter(|_| before.mask.at(lane) != 0 && after.mask.at(lane) != 0 && old >= 0) {
                        Some(due) if due != new => first = first.or(Some((before, [old, due, new]))),
                        Some(due) if due != old && bears_on(old) && is_innermost => {
                            first = earlier;
                            break;
                        }
                        Some(due) if due != old && bears_on(old) => return None,
                        _ => {}
                    }
                }
            }
            first.map(|(visit, places)| (visit.clone(), tensor, places))
        };
        let slip = |((_, allocation), visits): &Place<'_>| {
            let &(buffer, element) = dense.buffers.get(*allocation).filter(|_| visits[0].len() == visits[1].len())?;
            let tensor = self.trace[buffer].tensor.filter(|&tensor| self.knows_layout(view, tensor))?;
            if self.trace[tensor].strides_in_bytes {
                return slip_with(visits, tensor, STRIDE_UNIT as i64);
            } else if self.is_typed(buffer) {
                return slip_with(visits, tensor, element);
            }
            // Behind a `void *`, it has to be wrong whatever the size of an element.
            let width = i64::from(visits[0].first()?.width);
            let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size <= width);
            sizes.map(|size| slip_with(visits, tensor, size)).collect::<Option<Vec<_>>>()?.pop()
        };
        places.iter().filter_map(slip).collect()
    }

    fn is_typed(&self, buffer: BufferId) -> bool {
        let mut handed = self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        handed.any(|own| own.buffer == buffer && own.element.is_some())
    }

    /// Starts each tensor that is read in vectors one element into its storage.
    fn shifted_rungs(&mut self, base: &Point, dense: &Observation, roots: &[TensorId]) {
        let trace = self.trace;
        let guards = trace.runs[self.run()].handover.iter().flat_map(|handover| trace.path(handover.path));
        let tested = guards
            .flat_map(|(_, guard)| trace.algebra.symbols(guard.condition).iter().map(|symbol| (symbol, guard.span)));
        let tested = Vec::from_iter(tested.filter_map(|(&symbol, span)| match trace.meaning(symbol) {
            Meaning::Address(buffer) => Some((trace[buffer].tensor?, span)),
            _ => None,
        }));
        for (number, &(buffer, element)) in dense.buffers.iter().enumerate() {
            let is_wide = |visit: &Visit| visit.allocation == number && i64::from(visit.width) > element;
            // A tensor that is contiguous already is not copied, wherever it starts.
            let may_shift = |own: &TensorId| {
                roots.contains(own)
                    || matches!(trace[*own].source, Some(Source::Contiguous(from)) if !trace[from].allocated)
            };
            let tensor =
                trace[buffer].tensor.filter(|tensor| may_shift(tensor) && dense.record.visits.iter().any(is_wide));
            let Some(tensor) = tensor.filter(|&tensor| tested.iter().all(|own| own.0 != tensor)) else { continue };
            let Some((_, Some(run))) = self.run_view(base, &[(tensor, Change::Shift)]) else { continue };
            let peers = self.peers(tensor, dense);
            let test = tested.iter().find(|own| peers.contains(&own.0) && may_shift(&own.0)).map(|own| own.1);
            let is_its = |symptom: &&Symptom| {
                matches!(symptom, Symptom::Fault(fault, _) if matches!(fault.kind, FaultKind::Misaligned(_)))
                    && symptom.buffer() == Some(buffer)
                    && self.is_sure(symptom)
            };
            if let Some(symptom) = run.symptoms.iter().find(is_its) {
                self.add_error(symptom, base, &run, false);
                let shift = format!("{}.storage_offset() = 1", trace[tensor].name);
                self.errors.last_mut().into_iter().for_each(|error| error.view = Some((shift.clone(), test)));
            }
        }
    }
}

/// One index from memory may well be out of range, since it is made up.
fn is_sure(visit: &Visit) -> bool {
    let is_index = visit.shadow.has(Shadow::DATA) && visit.offsets.as_uniform().is_some();
    !visit.shadow.has(Shadow::GAP | Shadow::ARBITRARY) && !is_index
}

/// The first lane, the last one, and some that are spread between them.
fn sample(count: usize) -> impl Iterator<Item = usize> {
    let step = (count / MAX_LANES) | 1;
    (0..count).step_by(step).chain([1 % count, count - 1])
}
