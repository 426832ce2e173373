//! Holds the findings of the searches against runs. One goes if a run makes its access at its witness, with no gap and no
//! fault.

use super::inputs::Input;
use super::intent::splits_a_vector;
use super::ladder::Ladder;
use super::points::{LARGEST, Pin};
use super::symptom::Symptom;
use super::wording::{explains, name_of};
use crate::findings::{Check, Confidence, Finding, Verdict, places};
use crate::host::{Access, BufferId, Meaning, NodeId, TensorId};
use crate::packs::Rule;
use crate::program::Shadow;
use crate::source::Span;
use crate::symbolic::{Atom, Function, Point, Role, Symbol};

impl Ladder<'_, '_> {
    pub fn drop_refuted(&mut self, findings: &mut Vec<Finding>, checks: &mut [Check]) {
        findings.extract_if(.., |finding| self.refutes(finding)).for_each(|finding| pass(&finding, checks));
    }

    /// A product that wraps at no size which fits is no finding. One that wraps at the project's own sizes is an error,
    /// and one that the runs of a launch do not show is at most a warning.
    /// `first` is the one that the kernel's twin is compared with.
    pub fn weigh_wraps(&mut self, findings: &mut Vec<Finding>, first: &mut Option<Finding>, checks: &mut [Check]) {
        let own = Vec::from_iter(findings.extract_if(.., |finding| finding.rules == [Rule::NarrowIndex]));
        let mut verdicts = self.judge_wraps(&Vec::from_iter(own.iter().chain(&*first)));
        first.take_if(|_| verdicts.pop() == Some(Some(false)));
        for (finding, wraps) in own.into_iter().zip(verdicts) {
            match wraps {
                Some(false) => pass(&finding, checks),
                Some(true) if self.sizes.is_some() => {
                    findings.push(Finding { pedantic: false, confidence: Confidence::High, ..finding })
                }
                None if self.trace.runs[self.run()].launch.is_some()
                    && !(self.may_stay_small(&finding) && self.gaps.is_empty()) =>
                {
                    findings.push(Finding { pedantic: true, ..finding })
                }
                // Nothing says how long a raw buffer gets, so its callers have the last word.
                _ if !self.may_stay_small(&finding) && !self.is_of_a_tensor(&finding) => {
                    findings.push(Finding { confidence: finding.confidence.min(Confidence::Medium), ..finding })
                }
                _ => findings.push(finding),
            }
        }
    }

    fn is_of_a_tensor(&self, finding: &Finding) -> bool {
        let handed = self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers);
        let mut buffers =
            self.buffer_of(finding).map_or_else(|| handed.map(|own| own.buffer).collect(), |own| vec![own]);
        buffers.retain(|&buffer| self.trace[buffer].tensor.is_some());
        !buffers.is_empty()
    }

    /// Whether a product is of what the far corner leaves small: an integer from memory, or the outermost stride of
    /// a tensor whose rank is open.
    fn may_stay_small(&self, finding: &Finding) -> bool {
        let mut products = self.trace.nodes.iter().filter(|node| node.span == finding.span);
        let is_small = |node: NodeId| {
            let symbol = self.trace.algebra.as_symbol(self.trace[node].form);
            symbol.is_some_and(|symbol| match self.trace.meaning(symbol) {
                Meaning::Stride(tensor, 0) => self.trace[self.trace.shaped(tensor)].rank.is_none(),
                _ => self.trace.algebra.role(symbol) == Role::Data,
            })
        };
        products.any(|product| product.kind.operands().any(is_small))
    }

    pub fn accesses_of(&self, finding: &Finding) -> impl Iterator<Item = &Access> {
        let is_its = move |access: &&Access| {
            self.trace[access.buffer].span == finding.span || places(finding).any(|place| place.overlaps(access.span))
        };
        self.trace.accesses.iter().filter(|access| access.run == Some(self.run())).filter(is_its)
    }

    /// The buffer that a finding is placed on, or else one that it has an access of or a step into.
    pub fn buffer_of(&self, finding: &Finding) -> Option<BufferId> {
        let own = self.accesses_of(finding).map(|access| access.buffer);
        let moves = self
            .trace
            .moves
            .iter()
            .filter(|step| step.run == Some(self.run()) && places(finding).any(|place| place == step.span));
        let all = Vec::from_iter(moves.map(|step| step.buffer).chain(own));
        all.iter().find(|&&buffer| self.trace[buffer].span == finding.span).or(all.first()).copied()
    }

    fn is_viewed(&self, tensor: TensorId) -> bool {
        self.trace[tensor].dense || self.trace.holders(tensor).iter().any(|holder| self.viewed.contains(holder))
    }

    /// Where the views have run, they alone say whether a tensor's strides are followed.
    pub fn weigh_strides(&self, findings: &mut Vec<Finding>, errors: &[(Finding, Vec<Span>)], checks: &mut [Check]) {
        let trace = self.trace;
        let tensor_of = |finding: &Finding| {
            let is_made = |access: &&Access| self.reached.keys().any(|own| own.overlaps(access.span));
            self.accesses_of(finding).filter(is_made).find_map(|access| trace[access.buffer].tensor)
        };
        let is_viewed = |own: TensorId| self.is_viewed(own);
        let is_refuted = |finding: &mut Finding| {
            let shown = errors.iter().find(|(error, accesses)| explains(finding, error, accesses));
            match (finding.rules.first(), shown) {
                (Some(Rule::AssumedContiguous), Some((error, _))) if error.pedantic != finding.pedantic => true,
                (Some(Rule::AssumedContiguous), None) => {
                    let tensor = tensor_of(finding).filter(|_| self.has_views);
                    // Code that is not followed may check it.
                    finding.pedantic |= tensor.is_some();
                    tensor.is_some_and(is_viewed)
                }
                (Some(Rule::WrongStride), None) if self.has_views && self.gaps.is_empty() && self.judged.is_empty() => {
                    tensor_of(finding).filter(|&tensor| is_viewed(tensor)).is_some_and(|tensor| {
                        !trace[tensor].strides.is_empty() || trace.strides.values().any(|read| read.0 == tensor)
                    })
                }
                _ => false,
            }
        };
        findings.extract_if(.., is_refuted).for_each(|finding| pass(&finding, checks));
    }

    /// The error of a search stands if a run shows its fault at inputs that the code means to take. Where the runs are
    /// blind to that fault, they must still make its access.
    pub fn demote_unshown(&self, findings: &mut [Finding], errors: &[(Finding, Vec<Span>)]) {
        for finding in findings.iter_mut().filter(|finding| finding.rules == [Rule::MisalignedAccess]) {
            finding.pedantic |= self.rests_on_lost_strides(finding);
        }
        for finding in findings.iter_mut().filter(|finding| !finding.pedantic && self.needs_a_run(finding)) {
            // An empty grid and a shifted tensor are clauses of their own, and say nothing of what the search has found.
            let shown = errors.iter().filter(|(error, accesses)| {
                explains(finding, error, accesses)
                    && !(error.pedantic && matches!(error.rules[..], [Rule::LaunchLimit | Rule::MisalignedAccess]))
            });
            finding.pedantic = match shown.map(|(error, _)| error.pedantic).min() {
                Some(is_warning) => is_warning,
                None => {
                    let stands = self.has_made(finding) && self.is_blind_to(finding);
                    if has_no_blocks(finding) {
                        finding.confidence = Confidence::High;
                    } else if !self.reproduced.contains(&finding.span) {
                        finding.confidence = finding.confidence.min(Confidence::Medium);
                    }
                    !stands || self.rests_on_lost_sizes(finding)
                }
            };
        }
    }

    /// Units that disagree do so at every input, and CuTe's layouts state all that a run could show.
    fn needs_a_run(&self, finding: &Finding) -> bool {
        let rules = [
            Rule::DroppedTail,
            Rule::UnguardedTail,
            Rule::WrongStride,
            Rule::AssumedContiguous,
            Rule::LayoutExceedsBuffer,
        ];
        self.trace.views.is_empty() && finding.rules.iter().all(|rule| rules.contains(rule))
    }

    fn has_made(&self, finding: &Finding) -> bool {
        let is_its = |access: &Span| {
            places(finding).chain(self.accesses_of(finding).map(|own| own.span)).any(|place| place.overlaps(*access))
        };
        // Whoever works out such a count pads the buffers to it, so it says nothing of a tail.
        let is_of_a_stride = finding.rules == [Rule::WrongStride] && finding.confidence == Confidence::High;
        let counts = |access: &&Span| is_of_a_stride || !self.counted.iter().any(|own| own.overlaps(**access));
        self.reached.keys().filter(counts).any(is_its)
    }

    fn is_blind_to(&self, finding: &Finding) -> bool {
        // A run shows every overrun of a buffer that has a size, but not every element that is left out.
        let may_overrun = || self.reproduced.contains(&finding.span) || !self.has_watched(finding);
        match finding.rules[..] {
            [Rule::DroppedTail] => {
                (self.reproduced.contains(&finding.span)
                    || self.is_past_the_rungs(finding) && may_overrun()
                    || self.has_loaded_length(finding))
                    && self.means_to_take(finding)
            }
            [Rule::UnguardedTail] => {
                let is_followed = || {
                    self.accesses_of(finding)
                        .all(|access| !self.trace.algebra.has(self.trace[access.offset].form, Role::Opaque))
                };
                (self.reproduced.contains(&finding.span) || may_overrun() && is_followed())
                    && self.means_to_take(finding)
            }
            [Rule::WrongStride] => {
                let tensor = self.buffer_of(finding).and_then(|buffer| self.trace[buffer].tensor);
                let is_unviewed = tensor.is_some_and(|own| self.trace[own].given && !self.is_viewed(own));
                self.viewed.is_empty() || is_unviewed && finding.confidence == Confidence::High
            }
            [Rule::LayoutExceedsBuffer] => {
                let is_seen = self.has_watched(finding) && self.gaps.is_empty() && !self.inputs.has_fixed_sizes();
                !self.rests_on_a_free_type(finding) && (!is_seen || self.means_to_take(finding))
            }
            _ => true,
        }
    }

    /// Whether a witness chooses a size that code which was not followed may have settled.
    fn rests_on_lost_sizes(&self, finding: &Finding) -> bool {
        let is_lost = |input: &&Input| matches!(self.trace.meaning(input.symbol), Meaning::Size(own, _) | Meaning::Count(own) if self.trace[own].has_lost_sizes);
        let mut values = finding.witness.iter().flat_map(|witness| &witness.values);
        values.any(|(name, _)| self.inputs.sizes().filter(is_lost).any(|input| self.is_named(input, name)))
    }

    /// The same for a stride of a tensor that such code has made.
    fn rests_on_lost_strides(&self, finding: &Finding) -> bool {
        let trace = self.trace;
        let is_lost =
            |&symbol: &Symbol| matches!(trace.meaning(symbol), Meaning::Stride(own, _) if trace[own].is_unknown);
        let mut values = finding.witness.iter().flat_map(|witness| &witness.values);
        values.any(|(name, _)| trace.symbols().filter(is_lost).any(|symbol| trace.algebra.name(symbol) == name))
    }

    fn is_named(&self, input: &Input, name: &str) -> bool {
        self.trace.algebra.name(input.symbol) == name || name_of(self.trace, input.symbol) == name
    }

    /// Whether a witness chooses the size of a type, so that the code may be meant for other types only.
    fn rests_on_a_free_type(&self, finding: &Finding) -> bool {
        let mut values = finding.witness.iter().flat_map(|witness| &witness.values);
        let sizes = || self.trace.symbols().filter(|&symbol| self.trace.meaning(symbol) == Meaning::SizeOf);
        values.any(|(name, value)| *value > 1 && sizes().any(|symbol| self.trace.algebra.name(symbol) == name))
    }

    /// A length that is loaded from memory is no input of the ladder. The search must have followed all of the address.
    fn has_loaded_length(&self, finding: &Finding) -> bool {
        let (trace, algebra) = (self.trace, &self.trace.algebra);
        let is_loaded = |name: &str| {
            let is_named = |symbol| algebra.name(symbol) == name || name_of(trace, symbol) == name;
            trace.symbols().any(|symbol| algebra.role(symbol) == Role::Data && is_named(symbol))
        };
        let mut values = finding.witness.iter().flat_map(|witness| &witness.values);
        self.steering.has(Shadow::DATA)
            && values.any(|(name, _)| is_loaded(name))
            && self.accesses_of(finding).all(|access| !trace.is_lost(access.offset))
    }

    /// Whether a witness has no block at all, or more than a whole run takes.
    fn is_past_the_rungs(&self, finding: &Finding) -> bool {
        let is_large = |(_, value): &(String, i64)| i128::from(*value) > LARGEST;
        has_no_blocks(finding) || finding.witness.as_ref().is_some_and(|witness| witness.values.iter().any(is_large))
    }

    fn has_watched(&self, finding: &Finding) -> bool {
        let own = self.reached.iter().filter(|(access, _)| places(finding).any(|place| place.overlaps(**access)));
        let bounded: Vec<bool> = own.map(|(_, &is_bounded)| is_bounded).collect();
        !bounded.is_empty() && bounded.iter().all(|&is_bounded| is_bounded)
    }

    /// Whether some size of the witness is rounded up, or compared with indices that are fine enough for its value.
    fn means_to_take(&self, finding: &Finding) -> bool {
        let values = finding.witness.as_ref().map_or(&[][..], |witness| &witness.values);
        let value = |input: &Input| values.iter().find(|(name, _)| self.is_named(input, name)).map(|&(_, value)| value);
        let named = self.inputs.sizes().filter(|input| value(input).is_some()).count();
        let compared = |input: &Input| input.shadow.inputs().next().map_or(0, |number| self.intent.compared[number]);
        let is_meant = |input: &Input| match compared(input) {
            0 => self.intent.rounded.has(input.shadow.only(Shadow::INPUTS)),
            indices => {
                value(input).is_none_or(|value| i128::from(value) % (input.unit << indices.trailing_zeros()) == 0)
            }
        };
        let leaves_a_part = |input: &Input| {
            (compared(input) == 0 || input.unit > 1)
                && value(input).is_some_and(|value| splits_a_vector(input, value.into(), &self.intent))
        };
        let is_left_out = finding.rules == [Rule::DroppedTail] && self.inputs.sizes().any(leaves_a_part);
        let is_stride = |name: &str| {
            let mut named = self.trace.symbols().filter(|&symbol| self.trace.algebra.name(symbol) == name);
            named.any(|symbol| matches!(self.trace.meaning(symbol), Meaning::Stride(..)))
        };
        // A tail is a matter of sizes, and no ragged input has odd strides as well.
        self.has_loaded_length(finding)
            || !values.iter().any(|(name, _)| is_stride(name))
                && !is_left_out
                && self.inputs.sizes().filter(|input| named == 0 || value(input).is_some()).any(is_meant)
    }

    /// The legal point that has the values of a witness, with the inputs among them.
    fn witness_point(&self, finding: &Finding) -> Option<(Point, Vec<Pin>)> {
        let algebra = &self.trace.algebra;
        let named = |name: &str| {
            let all = || self.trace.symbols();
            all()
                .filter(|&symbol| algebra.name(symbol) == name)
                .last()
                .or_else(|| all().find(|&symbol| name_of(self.trace, symbol) == name))
        };
        let values =
            finding.witness.as_ref()?.values.iter().map(|(name, value)| Some((named(name)?, i128::from(*value))));
        let mut values = values.collect::<Option<Vec<Pin>>>()?;
        values.retain(|&(symbol, _)| algebra.role(symbol) != Role::Axis);
        let pins: Vec<Pin> = values.iter().copied().filter(|pin| self.inputs.get(pin.0).is_some()).collect();
        let point = self.inputs.nearest(self.trace, self.base.as_ref()?, &pins)?;
        let whole = self.inputs.complete(algebra, &point);
        values.iter().all(|&(symbol, value)| whole.get(symbol) == Some(value)).then_some((point, pins))
    }

    /// Whether a whole run at a witness touches no more of the buffer than one at the next smaller size. That takes no
    /// size of the buffer.
    fn leaves_out(&mut self, finding: &Finding) -> Option<bool> {
        let ((point, mut pins), buffer) = (self.witness_point(finding)?, self.buffer_of(finding)?);
        let due = finding.witness.as_ref().map(|witness| i128::from(witness.expected));
        pins.sort_by_key(|pin| (Some(pin.1) != due, std::cmp::Reverse(pin.1)));
        let &(symbol, value) = pins.first()?;
        let step = self.inputs.get(symbol)?.multiple.max(1);
        let smaller = self.inputs.nearest(self.trace, &point, &[(symbol, value - step)]).filter(|_| value > step);
        let smaller = smaller.filter(|smaller| self.passed_values(smaller) != self.passed_values(&point));
        // Loaded lengths may keep everything from being touched. That leaves only a short grid to go by.
        let algebra = &self.trace.algebra;
        let is_counted = |atom: Atom| matches!(atom, Atom::Apply(Function::Div, top, by) if algebra.mentions(top, symbol) && !algebra.mentions(by, symbol));
        let mut atoms = self.inputs.grid.iter().filter_map(|&size| algebra.as_atom(size));
        let is_plain = !self.steering.has(Shadow::DATA) || atoms.any(is_counted);
        let run = self.observe(&point, true);
        let (own, is_full) =
            (run.touched(buffer)?.bytes, run.coverage.iter().any(|own| own.buffer == buffer && own.is_full));
        if is_full || own == 0 {
            return Some(!is_full && is_plain);
        }
        let has_grown = own > self.observe(&smaller?, true).touched(buffer)?.bytes;
        Some(!has_grown && !self.takes_whole_tiles(buffer, &point, (symbol, value), own)?)
    }

    /// Whether the least size touches as many `bytes` as this one, and those are its share of what round sizes touch
    /// with no holes.
    fn takes_whole_tiles(&mut self, buffer: BufferId, point: &Point, (symbol, value): Pin, bytes: i64) -> Option<bool> {
        let least = self.inputs.get(symbol)?.multiple.max(1);
        let round = ((value as u128).next_power_of_two() as i128).max(self.base.as_ref()?.get(symbol).unwrap_or(0));
        let mut touched_at = |size: i128| {
            let other = self.inputs.nearest(self.trace, point, &[(symbol, size)]).filter(|_| size <= LARGEST)?;
            self.observe(&other, true).touched(buffer)
        };
        if touched_at(least).is_none_or(|least| least.bytes < bytes) {
            return Some(false);
        }
        let (once, twice) = (touched_at(round)?, touched_at(2 * round)?);
        let growth = i128::from(twice.bytes - once.bytes);
        let share = (growth * value).max(i128::from(once.bytes) * round - growth * (round - value));
        Some(!twice.has_holes && growth > 0 && i128::from(bytes) * round >= share)
    }

    fn passed_values(&self, point: &Point) -> Vec<Option<i128>> {
        let (algebra, whole) = (&self.trace.algebra, self.inputs.complete(&self.trace.algebra, point));
        self.passed_forms(self.run()).into_iter().map(|form| algebra.value(form, &whole)).collect()
    }

    fn refutes(&mut self, finding: &Finding) -> bool {
        let needs_size = match finding.rules[..] {
            [Rule::DroppedTail] if !finding.pedantic && self.leaves_out(finding) == Some(true) => {
                self.reproduced.push(finding.span);
                return false;
            }
            [Rule::LayoutExceedsBuffer | Rule::ByteCount | Rule::UnguardedTail] => true,
            [Rule::MisalignedAccess | Rule::LoadStoreMismatch] => false,
            _ => return false,
        };
        let (Some(base), Some((point, pins))) = (&self.base.clone(), self.witness_point(finding)) else { return false };
        self.idle_looks = self.idle_looks.map(|_| 0);
        let run = self.observe(&point, true);
        if finding.rules == [Rule::LoadStoreMismatch] && (run.record.may_skip_writes || !run.symptoms.is_empty()) {
            return false;
        }
        let is_its =
            |symptom: &&Symptom| places(finding).any(|place| place == symptom.access()) && self.is_sure(symptom);
        let pin = pins.iter().find(|pin| base.get(pin.0) != Some(pin.1));
        if let Some((symptom, &pin)) = run.symptoms.iter().find(is_its).zip(pin)
            && !self.needs_a_match(symptom, &point, pin, base)
        {
            self.reproduced.push(finding.span);
        }
        let is_made = |(access, &is_bounded): (&Span, &bool)| {
            (is_bounded || !needs_size) && places(finding).any(|place| place == *access)
        };
        let is_open = |(access, &is_bounded): (&Span, &bool)| {
            !is_bounded && needs_size && places(finding).any(|place| place == *access)
        };
        let reached = &run.record.reached;
        run.stop.is_none()
            && run.record.gaps.is_empty()
            && run.record.faults.is_empty()
            && reached.iter().any(is_made)
            && !reached.iter().any(is_open)
    }
}

fn has_no_blocks(finding: &Finding) -> bool {
    finding.rules == [Rule::DroppedTail] && finding.witness.as_ref().is_some_and(|witness| witness.actual == 0)
}

/// Marks the checks that a refuted finding has broken.
fn pass(finding: &Finding, checks: &mut [Check]) {
    let is_its =
        |check: &&mut Check| check.verdict == Verdict::Violated && places(finding).any(|place| place == check.span);
    checks.iter_mut().filter(is_its).for_each(|check| check.verdict = Verdict::Sampled);
}
