//! Tells an error from a precondition that nobody checks.
//!
//! A symptom at round inputs is looked at again with each input changed alone. One that goes that way is a precondition,
//! unless the code shows that it means to take the value at which it comes. A symptom at ragged inputs is an error if
//! the code has a guard or a rounded-up count for them.

use super::inputs::{Input, Kind, lcm};
use super::intent::{splits_a_vector, step_of};
use super::ladder::{LADDER_WORK, Ladder};
use super::points::{LARGEST, Pin};
use super::symptom::{Error, Observation, Symptom};
use super::tail::Tail;
use super::trials::{Cure, TRIALS_WORK, Trials, cures};
use crate::host::{Meaning, Passed, Source, TensorId};
use crate::machine::block::{FaultKind, Intent};
use crate::program::{Gap, Shadow};
use crate::symbolic::{Point, Role, Symbol};

/// With more free numbers than this, a symptom that no single change cures may yet go when several are changed.
const MAX_LOOSE: usize = 2;

impl<'l> Ladder<'l, '_> {
    /// Gives a point that is free of the symptoms which are no errors, if one was met.
    pub fn judge_round(&mut self, point: &Point, observation: &Observation, intent: &Intent) -> Option<Point> {
        let cleared = self.cleared(point, observation);
        // What is no error in any case is tried only if it may hide others.
        let is_open = |own: &&Symptom| !self.is_judged(own) && (own.is_of_address() || self.is_sure(own));
        let symptoms: Vec<&Symptom> = cleared.iter().filter(is_open).collect();
        // The trials have a budget of their own, so that the rungs before them take no verdict away.
        let (mut clean, before) = (None, std::mem::take(&mut self.work));
        for (symptom, mut trials) in symptoms.iter().zip(self.try_changes(point, &symptoms)) {
            if let Some(fitting) = trials.cures.is_empty().then(|| self.made_to_fit(point, symptom)).flatten() {
                clean = clean.or(Some(fitting));
                continue;
            }
            let mut is_error = self.is_error(symptom, point, &trials, intent);
            if is_error && self.is_sure(symptom) {
                self.try_the_rest(point, symptom, &mut trials);
                is_error = self.is_error(symptom, point, &trials, intent) && !self.rests_on_strides(point, symptom);
            }
            if is_error && self.is_sure(symptom) && self.work < TRIALS_WORK {
                self.add_error(symptom, point, observation, false);
            } else if trials.cures.is_empty() && matches!(symptom, Symptom::Fault(..)) {
                self.add_gap(Gap::UnsureFault, symptom.access());
                self.judged.push((*symptom).clone());
            } else if let Some((need, condition)) = self
                .condition_of(point, &trials.cures)
                .filter(|_| self.is_sure(symptom) && self.is_left_out(symptom) != Some(false))
            {
                self.add_precondition(symptom, (point, observation), need, condition);
            }
            clean = clean.or(trials.cures.into_iter().find(|cure| cure.is_clean).map(|cure| cure.point));
        }
        self.work += before;
        clean
    }

    fn is_error(&mut self, symptom: &Symptom, point: &Point, trials: &Trials<'_>, intent: &Intent) -> bool {
        // How much shared memory there is, is then for the caller to choose.
        let lacks_room = matches!(symptom, Symptom::Fault(fault, _)
            if fault.is_dynamic_shared && matches!(fault.kind, FaultKind::Outside(_)) && fault.offset >= 0);
        if lacks_room && self.inputs.list.iter().any(|input| self.is_only_room(input)) {
            return false;
        } else if !trials.cures.is_empty() {
            return self.is_meant(symptom, point, &trials.cures, intent);
        }
        // What a kernel in the DSL is compiled for may have to agree with its tensors in several ways at once.
        let is_in_tensor = symptom.buffer().is_some_and(|buffer| self.trace[buffer].tensor.is_some());
        self.is_beyond_cure(symptom, trials)
            && !(is_in_tensor && (self.is_specialized() || self.rests_on_unstated_sizes(point, symptom)))
    }

    /// `base` is clean, and `point` differs from it by the pin.
    pub fn judge_ragged(
        &mut self,
        base: &Point,
        (point, observation): (&Point, &Observation),
        (symbol, value): Pin,
        intent: &Intent,
    ) {
        let Some((input, number)) =
            self.inputs.get(symbol).and_then(|input| Some((input, input.shadow.inputs().next()?)))
        else {
            return;
        };
        let cleared = self.cleared(point, observation);
        for symptom in
            cleared.iter().filter(|symptom| self.is_sure(symptom) && !self.may_be_checked(input)).collect::<Vec<_>>()
        {
            let is_error = match symptom {
                _ if self.is_judged(symptom) => false,
                _ if let Some(is_left_out) = self.is_left_out(symptom) => is_left_out,
                Symptom::Fault(fault, _)
                    if matches!(fault.kind, FaultKind::Misaligned(_) | FaultKind::Null | FaultKind::Map(_)) =>
                {
                    false
                }
                _ if splits_a_vector(input, value, intent) => {
                    let whole = lcm(intent.divided[number].into(), step_of(input, intent).unwrap_or(1));
                    let other = self.inputs.nearest(self.trace, base, &[(symbol, (value + whole - 1) / whole * whole)]);
                    other.is_some_and(|other| {
                        let run = self.look_for(&other, &[symptom]);
                        // An access that whole vectors do not lead to is there for what they leave over.
                        let is_for_the_rest = matches!(symptom, Symptom::Fault(fault, _)
                            if fault.width > 0 && run.is_clean() && !run.record.reached.contains_key(&fault.span));
                        is_for_the_rest || run.shows(symptom).is_some()
                    })
                }
                _ => true,
            };
            if is_error
                && !self.rests_on_strides(point, symptom)
                && !self.needs_a_match(symptom, point, (symbol, value), base)
            {
                self.add_error(symptom, point, observation, true);
            }
        }
    }

    /// For a tail that the host does not use, whether the kernel would have taken it at other sizes.
    pub fn is_left_out(&self, symptom: &Symptom) -> Option<bool> {
        let Symptom::Tail(tail @ Tail { delivery: None, .. }) = symptom else { return None };
        Some(tail.axis.is_some() || self.covered.iter().any(|own| own.buffer == tail.buffer && own.is_full))
    }

    /// Whether a symptom goes once another size follows the one that was changed, so that the two are meant to agree.
    pub fn needs_a_match(&mut self, symptom: &Symptom, point: &Point, pin: Pin, base: &Point) -> bool {
        self.finds_a_match(symptom, point, pin, base, 2 * LADDER_WORK)
    }

    /// Past this much work, it is taken to.
    pub fn finds_a_match(
        &mut self,
        symptom: &Symptom,
        point: &Point,
        (symbol, value): Pin,
        base: &Point,
        work: usize,
    ) -> bool {
        let (inputs, before) = (self.inputs, base.get(symbol).unwrap_or(value));
        let Some(changed) = inputs.get(symbol) else { return false };
        // One element hides most faults, but it is the right count of tiles for a caller's tensor that has shrunk.
        let tensor = symptom.buffer().and_then(|buffer| self.trace[buffer].tensor);
        let least = if 2 * value < before
            && tensor.is_some_and(|tensor| self.trace[self.trace.shaped(tensor)].given && !self.trace[tensor].allocated)
        {
            1
        } else {
            2
        };
        // In the DSL, all extents agree already. If one that the grid is made from leaves a tail, only the grid can take it.
        let is_of_grid = matches!(symptom, Symptom::Tail(_)) && self.is_specialized() && self.is_in_grid(changed);
        let may_follow = |other: &&Input| self.trace.meaning(other.symbol) != Meaning::Processors;
        let others =
            Vec::from_iter(inputs.sizes().filter(may_follow).filter(|other| !is_of_grid || self.is_in_grid(other)));
        others.into_iter().filter(|other| other.symbol != symbol).any(|other| {
            let own = point.get(other.symbol).unwrap_or(1);
            let scaled = Some(own * value / before.max(1)).filter(|_| own * value % before.max(1) == 0);
            // Doubling a factor of the same count would only happen to make whole tiles again.
            let odd = i128::from(inputs.are_counted_together(&self.trace.algebra, [symbol, other.symbol]));
            let larger = [2, 4, 16, 64].map(|factor| own * (factor + odd)).into_iter().filter(|&new| new <= LARGEST);
            let values = [value].into_iter().chain(scaled).chain(larger).chain([own + 1, own / 2, own / 8]);
            !self.are_meant_to_differ(symptom, changed, other)
                && !inputs.is_tiled_by(&self.trace.algebra, symbol, other.symbol)
                && values.filter(|&new| new >= least && new != own).any(|new| {
                    if self.work >= work {
                        return true;
                    }
                    let cured = inputs.nearest(self.trace, point, &[(symbol, value), (other.symbol, new)]);
                    // With a single tile, an access for the later ones is not made at all.
                    let is_gone = |run: &Observation| new == 1 && run.is_clean();
                    cured
                        .map(|cured| self.look_for(&cured, &[symptom]))
                        .is_some_and(|run| cures(&run, symptom) || is_gone(&run))
                })
        })
    }

    pub fn add_error(&mut self, symptom: &Symptom, point: &Point, observation: &Observation, is_ragged: bool) {
        self.judged.push(symptom.clone());
        self.errors.extend(observation.geometry.map(|geometry| Error {
            symptom: symptom.clone(),
            point: point.clone(),
            geometry,
            is_ragged,
            view: None,
        }));
    }

    /// Whether it rests on nothing that was made up, and on no host code that was not followed.
    pub fn is_sure(&self, symptom: &Symptom) -> bool {
        let Symptom::Fault(fault, buffer) = symptom else {
            // A block size that was not followed may well have been made to fit.
            let is_lost = |input: &Input| {
                input.kind == Kind::Constant && input.shadow.has(Shadow::MADE_UP) && input.reaches_launch
            };
            // Of axes that only a count brings in, several are there because the rank is open, and none need be.
            let is_unasked =
                |input: &&Input| input.reaches_launch && input.is_size() && self.trace.origin(input.symbol).is_none();
            return !(self.trace.runs[self.run()].after_gap
                || self.inputs.list.iter().filter(is_unasked).count() > 1
                || self.trace.is_python && self.inputs.list.iter().any(is_lost));
        };
        // Without a rank, the innermost stride that is read need not be one, unless all axes count from the last.
        let trace = self.trace;
        let is_free = |tensor: TensorId| {
            let is_from_first = |&stride: &Symbol| !matches!(trace.meaning(stride), Meaning::Stride(_, ..0));
            let (own, shaped) = (&trace[tensor], &trace[trace.shaped(tensor)]);
            let is_mixed = own.strides.iter().any(is_from_first) || shaped.sizes.iter().any(|size| size.0 >= 0);
            !own.strides.is_empty() && shaped.rank.is_none() && is_mixed
        };
        // A tensor that was not followed may be laid out as any other is.
        let is_lost = |tensor: TensorId| trace[tensor].is_unknown && trace.tensor_ids().any(is_free);
        let is_like_a_free_one =
            |own: TensorId| trace.tensor_ids().any(|other| trace.shaped(other) == trace.shaped(own) && is_free(other));
        let has_free_strides =
            buffer.and_then(|buffer| trace[buffer].tensor).is_some_and(|own| is_like_a_free_one(own) || is_lost(own));
        // Nor need the sizes of one that was not followed agree with its count.
        let is_vague = |tensor: TensorId| {
            let shaped = trace.shaped(tensor);
            let sides = if let Some(Source::Either(_, both)) = trace[shaped].source { both } else { [shaped; 2] };
            is_free(tensor) && sides.iter().any(|&side| trace[side].is_unknown)
        };
        if buffer.and_then(|buffer| trace[buffer].tensor).is_some_and(|own| is_vague(own) || self.may_lack_an_axis(own))
        {
            return false;
        }
        // Sizes that are made up need not agree with each other, and blocks then overlap.
        let is_made_up = |input: &Input| input.shadow.has(Shadow::MADE_UP) && input.is_size() && input.reaches_launch;
        if buffer.is_some() && !fault.kind.is_of_address() && self.inputs.list.iter().any(is_made_up) {
            return false;
        }
        // A null pointer goes with some condition that skips the launch, and that may be one which was not followed.
        let is_guess = has_free_strides && matches!(fault.kind, FaultKind::Misaligned(_) | FaultKind::Race)
            || fault.kind == FaultKind::Null && self.unfollowed_conditions().next().is_some();
        !(self.trace.runs[self.run()].after_gap || fault.shadow.has(Shadow::DOUBT) || is_guess)
    }

    /// Whether a tensor's rank was chosen as the least that fits, and a greater one for another tensor of the launch.
    fn may_lack_an_axis(&self, tensor: TensorId) -> bool {
        let trace = self.trace;
        let chosen_rank = |tensor: TensorId| {
            let sources = trace.holders(tensor).into_iter().map(|own| &trace[trace.shaped(own)]);
            sources.filter(|own| own.has_chosen_rank).find_map(|own| own.rank)
        };
        let handed = trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        let mut ranks = handed.filter_map(|own| chosen_rank(trace[own.buffer].tensor?));
        chosen_rank(tensor).is_some_and(|own| ranks.any(|other| other > own))
    }

    /// The symbols that stand for what was not followed in the conditions on the way to the launch.
    pub fn unfollowed_conditions(&self) -> impl Iterator<Item = Symbol> {
        let (algebra, run) = (&self.trace.algebra, &self.trace.runs[self.run()]);
        let guards = run.handover.iter().flat_map(|handover| self.trace.path(handover.path));
        guards
            .flat_map(|(_, guard)| algebra.symbols(guard.condition))
            .copied()
            .filter(|&symbol| algebra.role(symbol) == Role::Opaque)
    }

    /// Whether a condition that was not followed is made from an input.
    pub fn may_be_checked(&self, input: &Input) -> bool {
        self.unfollowed_conditions().any(|symbol| self.trace.algebra.inputs(symbol).contains(&input.symbol))
    }

    fn is_beyond_cure(&self, symptom: &Symptom, trials: &Trials<'_>) -> bool {
        // No change of several sizes gives a buffer room before its start.
        if matches!(symptom, Symptom::Fault(fault, _) if matches!(fault.kind, FaultKind::Outside(_)) && fault.offset < 0)
        {
            return true;
        }
        let is_loose = |input: &&&Input| {
            !matches!(input.kind, Kind::Extent(_) | Kind::ElementSize)
                && !matches!(self.trace.meaning(input.symbol), Meaning::Size(..))
        };
        let loose = trials.bearing.iter().filter(is_loose).count();
        // That part of a tensor is never touched is no fault by itself.
        loose <= MAX_LOOSE && !matches!(symptom, Symptom::Tail(tail) if tail.axis.is_none() && !tail.is_used)
    }

    fn is_meant(&self, symptom: &Symptom, point: &Point, cures: &[Cure<'_>], intent: &Intent) -> bool {
        // Every type is meant that the host code dispatches for, or whose size it asks a tensor for.
        let is_asked = |input: &Input| {
            let size = Some(self.trace.algebra.form_of(input.symbol));
            input.reaches_launch && self.trace.tensors.iter().any(|tensor| tensor.asked_element == size)
                || point
                    .get(input.symbol)
                    .is_some_and(|own| self.trace.dispatched(input.symbol, self.run()).contains(&own))
        };
        let cures: Vec<&Cure<'_>> =
            cures.iter().filter(|cure| cure.input.kind != Kind::ElementSize || !is_asked(cure.input)).collect();
        let rivals = |cure: &Cure<'_>| {
            Vec::from_iter(
                cures.iter().filter(|other| other.grows != cure.grows && other.input.symbol != cure.input.symbol),
            )
        };
        cures.iter().all(|cure| match (rivals(cure).as_slice(), cure.grows) {
            _ if !cure.input.is_size() || self.may_be_checked(cure.input) => false,
            // The host has written both sides of its own threshold.
            ([], _) if self.crosses_a_threshold([point, &cure.point]) => true,
            ([], true) => {
                // The checks say how large it has to be.
                let is_stated =
                    !cure.input.reaches_launch && self.inputs.is_stated(&self.trace.algebra, cure.input.symbol);
                let value = point.get(cure.input.symbol).filter(|&value| !splits_a_vector(cure.input, value, intent));
                let is_whole = |step: i128| value.is_some_and(|value| value % step == 0);
                (is_stated || step_of(cure.input, intent).is_some_and(is_whole))
                    && !matches!(symptom, Symptom::Fault(fault, _) if matches!(fault.kind, FaultKind::Misaligned(_)))
            }
            ([], false) => {
                let is_counted =
                    self.inputs.grid.iter().any(|&size| self.trace.algebra.mentions(size, cure.input.symbol));
                self.inputs.limit_of(&self.trace.algebra, cure.input, point).is_some()
                    || match symptom {
                        Symptom::Tail(tail) => is_counted && (tail.writes || tail.axis.is_some()),
                        // Fewer turns of a loop only hide a barrier that is missing.
                        Symptom::Fault(fault, None) if fault.kind.is_of_order() => true,
                        // A kernel's own array has to last for one whole block.
                        Symptom::Fault(_, None) => is_counted && self.is_within_a_block(cure),
                        Symptom::Fault(fault, _) => is_counted && !fault.kind.is_of_address(),
                    }
            }
            (rivals, _) => rivals.iter().all(|rival| self.are_meant_to_differ(symptom, cure.input, rival.input)),
        })
    }

    /// Whether the grid stays the same up to twice the size that cures a fault.
    fn is_within_a_block(&self, cure: &Cure<'_>) -> bool {
        let (algebra, symbol) = (&self.trace.algebra, cure.input.symbol);
        let doubled = cure.point.with(symbol, 2 * cure.point.get(symbol).unwrap_or(0));
        self.inputs.grid.iter().all(|&size| algebra.value(size, &cure.point) == algebra.value(size, &doubled))
    }

    /// Whether the kernel is passed an input as it is.
    pub fn is_argument(&self, input: &Input) -> bool {
        let (trace, form) = (self.trace, self.trace.algebra.form_of(input.symbol));
        let mut values = trace.runs[self.run()].parameters.iter().flat_map(|parameter| &parameter.values);
        values.any(|(_, value)| matches!(*value, Passed::Int(node) if trace[node].form == form))
    }

    /// Whether the kernel holds an index against an input.
    pub fn is_bound(&self, input: &Input) -> bool {
        input.shadow.inputs().any(|number| self.intent.compared[number] != 0)
    }

    /// Whether the kernel holds indices against each of two extents, and they count the same axis of their tensors.
    fn are_told_apart(&self, first: &Input, second: &Input) -> bool {
        let trace = self.trace;
        let axis = |input: &Input| match trace.meaning(input.symbol) {
            Meaning::Size(tensor, axis) => Some(axis - trace[tensor].rank.filter(|_| axis >= 0).unwrap_or(0)),
            _ => None,
        };
        axis(first).is_some()
            && axis(first) == axis(second)
            && [first, second].iter().all(|own| self.is_argument(own) && self.is_bound(own))
    }

    /// Two sizes are if a check relates them, or if the kernel is told both. Two extents also are if both reach the
    /// launch, and they are of one tensor or size an allocation here.
    /// A caller's tensor that is merely too small for another is the caller's fault.
    fn are_meant_to_differ(&self, symptom: &Symptom, first: &Input, second: &Input) -> bool {
        // Code that takes one from the other knows which is the larger, and so may a causal mask that leaves keys unread.
        let is_ordered = match symptom {
            Symptom::Fault(fault, _) => fault.offset < 0,
            Symptom::Tail(tail) => !tail.writes,
        };
        if self.inputs.are_linked(&self.trace.algebra, first.symbol, second.symbol)
            || !is_ordered && self.are_told_apart(first, second)
        {
            return true;
        }
        let (Kind::Extent(one), Kind::Extent(other)) = (first.kind, second.kind) else {
            // A grid that leaves elements out, or that overruns a buffer made from both, has taken one for the other.
            let has_axis = |input: &Input| self.inputs.axis_of(&self.trace.algebra, input).is_some();
            let is_in_size = |input: &Input| {
                let extent = symptom.buffer().and_then(|buffer| self.trace[buffer].extent);
                extent.is_some_and(|extent| self.trace.algebra.mentions(self.trace[extent].form, input.symbol))
            };
            return has_axis(first)
                && has_axis(second)
                && match symptom {
                    Symptom::Tail(tail) => tail.axis.is_some(),
                    Symptom::Fault(..) => is_in_size(first) && is_in_size(second),
                };
        };
        let is_own = matches!(symptom, Symptom::Fault(..))
            && symptom.buffer().is_some_and(|buffer| {
                match self.trace[buffer].tensor.map(|tensor| &self.trace[tensor]) {
                    Some(tensor) => !tensor.given && tensor.shaped_like.is_none() && tensor.dense,
                    None => self.trace[buffer].extent.is_some(),
                }
            });
        let mut handed = self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        let is_shape = handed.find(|own| Some(own.buffer) == symptom.buffer()).is_some_and(|own| {
            let algebra = &self.trace.algebra;
            let point = self.base.as_ref().map(|base| self.inputs.complete(algebra, base)).unwrap_or_default();
            let has = |input: &Input| {
                own.sizes.iter().any(|&size| {
                    let mut taken = self.inputs.taken_in(algebra, size, &point);
                    taken.retain(|&symbol| self.inputs.get(symbol).is_none_or(Input::is_size));
                    taken == [input.symbol]
                })
            };
            has(first) && has(second)
        });
        first.reaches_launch && second.reaches_launch && (one == other || is_own || is_shape)
    }
}
