//! Turns a point into the arguments of the entry point, for `confirm`.

use super::inputs::Kind;
use super::ladder::Ladder;
use super::points::Pin;
use super::stage::Stage;
use super::wording::name_of;
use crate::findings::{CallPlan, Finding, Given, Sign};
use crate::host::{BufferId, Meaning, TensorId};
use crate::ir::{Builtin, TypeExpr};
use crate::packs::Rule;
use crate::program::Shadow;
use crate::symbolic::{Form, Point};

/// The bytes behind a raw pointer of which no run says how far it is followed.
const ANY_BUFFER: i64 = 16 << 20;

/// `None` for a wrap, whose witness takes a whole device, and for a fault that only the cut-out kernel shows.
fn sign_of(rule: Rule) -> Option<Sign> {
    Some(match rule {
        Rule::UnguardedTail | Rule::OutOfBounds | Rule::LayoutExceedsBuffer | Rule::ByteCount => Sign::Overrun,
        Rule::MisalignedAccess => Sign::Overrun,
        Rule::UninitializedRead | Rule::UnwrittenOutput => Sign::Unwritten,
        Rule::DroppedTail => Sign::LeftOut,
        Rule::WrongStride | Rule::AssumedContiguous | Rule::DoubleStorageOffset => Sign::Layout,
        Rule::DataRace => Sign::Race,
        Rule::BarrierDivergence => Sign::Divergence,
        Rule::LaunchLimit => Sign::Refusal,
        _ => return None,
    })
}

impl Ladder<'_, '_> {
    /// `shown_at` is where a run has shown the fault. Without it, the witness is that of a search.
    pub fn call_for(&self, finding: &Finding, shown_at: Option<&Point>) -> Option<Box<CallPlan>> {
        let (run, base) = (&self.trace.runs[self.run()], self.base.as_ref());
        let (sign, values) = (sign_of(*finding.rules.first()?)?, finding.witness.as_ref()?.values.clone());
        (self.wants_calls && run.launch.is_some()).then_some(())?;
        let point = match shown_at {
            Some(point) => point.clone(),
            // A search takes the least sizes, and a layout shows best at round ones.
            None if sign == Sign::Layout => base?.clone(),
            None => self.inputs.nearest(self.trace, base?, &self.pins_of(&values))?,
        };
        let control = base.filter(|base| **base != point).map(|base| self.arguments(base));
        let sizes = self.inputs.sizes().filter(|input| input.reaches_launch && !input.shadow.has(Shadow::MADE_UP));
        let values =
            sizes.filter_map(|input| Some((name_of(self.trace, input.symbol), point.get(input.symbol)? as i64)));
        Some(Box::new(CallPlan {
            entry: self.trace.entry.name_span,
            path: Default::default(),
            names: Vec::new(),
            kernel: run.kernel?.name.to_string(),
            sign,
            is_simulated: shown_at.is_some(),
            values: values.collect(),
            witness: self.arguments(&point),
            control,
        }))
    }

    fn pins_of(&self, values: &[(String, i64)]) -> Vec<Pin> {
        let pin = |symbol| {
            let names = [self.trace.algebra.name(symbol).to_string(), name_of(self.trace, symbol)];
            values.iter().find(|(name, _)| names.contains(name)).map(|&(_, value)| (symbol, value.into()))
        };
        self.inputs.list.iter().filter_map(|input| pin(input.symbol)).collect()
    }

    fn arguments(&self, point: &Point) -> Vec<(String, Given)> {
        let stage = Stage::new(self.trace, self.inputs, &self.choices, point);
        let params = self.trace.entry.params().iter().map(|param| (param.name.as_str(), is_pointer(&param.ty)));
        let mut names = Vec::from_iter(params);
        // A `backward` is reached by calling its `forward`, whose parameters are then among the inputs.
        if self.trace.starts_in_python && self.trace.entry.name == "backward" {
            let tensors =
                self.trace.tensors.iter().filter(|own| own.given && !own.gradient).map(|own| own.name.as_str());
            let numbers = self.inputs.list.iter().map(|input| self.trace.algebra.name(input.symbol));
            names = tensors.chain(numbers).map(|name| (name, false)).collect();
        }
        names
            .into_iter()
            .map(|(name, is_pointer)| (name.to_string(), self.argument(&stage, name, is_pointer)))
            .collect()
    }

    fn argument(&self, stage: &Stage<'_, '_>, name: &str, is_pointer: bool) -> Given {
        let trace = self.trace;
        let named = |name: &str| {
            let mut symbols = trace.symbols().filter(|&symbol| trace.algebra.name(symbol) == name);
            symbols.find_map(|symbol| Some((symbol, stage.point.get(symbol)? as i64)))
        };
        if let Some(&(_, axis)) = trace.axes.iter().find(|(own, _)| *own == name) {
            Given::Number(axis)
        } else if named(&format!("{name} is not None")).is_some_and(|(_, is_given)| is_given == 0) {
            Given::Nothing
        } else if let Some(tensor) = trace.tensor_ids().find(|&own| trace[own].given && trace[own].name == name) {
            self.tensor(stage, tensor)
        } else if is_pointer {
            let own = self.handed().find(|handed| trace[handed.buffer].name == name);
            let bytes = own.and_then(|own| Some(self.reach_at(own.buffer, &stage.point)? * stage.value(own.element?)?));
            Given::Buffer(bytes.map_or(ANY_BUFFER, |bytes| ANY_BUFFER.max(2 * bytes as i64)))
        } else {
            match named(name) {
                Some((symbol, value)) if trace.meaning(symbol) == Meaning::Flag => Given::Flag(value != 0),
                Some((symbol, value)) if self.inputs.get(symbol).is_none_or(|input| input.kind != Kind::Idle) => {
                    Given::Number(value)
                }
                _ => Given::Any,
            }
        }
    }

    fn handed(&self) -> impl Iterator<Item = &crate::host::HandedBuffer> {
        self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.buffers)
    }

    /// The size of each axis that the code states.
    fn stated_sizes(&self, stage: &Stage<'_, '_>, tensor: TensorId) -> Vec<Option<i64>> {
        let (trace, shaped) = (self.trace, self.trace.shaped(tensor));
        let (rank, sizes) = (trace.least_rank(shaped), &trace[shaped].sizes);
        let value = |form: Form| {
            let free = self.inputs.free_in(&trace.algebra, &[form]);
            stage.value(form).filter(|_| free.iter().all(|&symbol| self.inputs.is_stated(&trace.algebra, symbol)))
        };
        let count = trace.symbols().find(|&symbol| trace.meaning(symbol) == Meaning::Count(shaped));
        if let Some(count) = count.filter(|_| sizes.is_empty() && rank == 1) {
            return vec![value(trace.algebra.form_of(count)).map(|count| count as i64)];
        }
        let size = |axis: i64| {
            let asked =
                sizes.iter().find(|size| size.0 == axis || size.0 == axis - rank).map(|size| trace[size.1].form);
            asked.or_else(|| self.inputs.shapes.get(&shaped)?.get(axis as usize).copied()).and_then(value)
        };
        (0..rank).map(|axis| size(axis).map(|size| size as i64)).collect()
    }

    /// An extent that nothing states is that of a tensor which is like this one, or else what the kernel needs.
    fn tensor(&self, stage: &Stage<'_, '_>, tensor: TensorId) -> Given {
        let (trace, own) = (self.trace, self.stated_sizes(stage, tensor));
        let holds_it = |buffer: BufferId| trace[buffer].tensor.is_some_and(|own| trace.holders(own).contains(&tensor));
        let handed = self.handed().enumerate().find(|(_, handed)| holds_it(handed.buffer));
        let reach = handed.and_then(|(_, handed)| self.reach_at(handed.buffer, &stage.point)).map(|reach| reach as i64);
        let is_shapeless = own == [None] && trace[trace.shaped(tensor)].rank.is_none();
        let others = trace.tensor_ids().filter(|&other| trace[other].given);
        let mut others =
            others.filter_map(|other| self.stated_sizes(stage, other).into_iter().collect::<Option<Vec<i64>>>());
        let like = others.find(|shape| {
            let agrees =
                shape.len() == own.len() && own.iter().zip(shape).all(|(own, like)| own.is_none_or(|own| own == *like));
            (is_shapeless || agrees) && reach.is_none_or(|reach| reach <= shape.iter().product::<i64>())
        });
        let known: i64 = own.iter().flatten().product();
        let mut rest = reach.map(|reach| (reach + known - 1) / known.max(1));
        let shape = match like {
            Some(like) if is_shapeless => like,
            Some(like) => own.iter().zip(like).map(|(own, like)| own.unwrap_or(like)).collect(),
            None => Vec::from_iter(own.iter().rev().map(|size| size.or_else(|| rest.take()).unwrap_or(1)))
                .into_iter()
                .rev()
                .collect(),
        };
        let size = handed.and_then(|(_, handed)| handed.element).or(trace[tensor].element);
        let is_integer = handed.is_some_and(|(number, handed)| {
            matches!(handed.builtin, Some(Builtin::Int { .. }))
                || size.is_some_and(|size| self.choices.integral.contains(&size))
                || self.runs.len() == 1
                    && self.steering.has(Shadow::DATA)
                    && self.steering.has(Shadow::of_allocation(number))
        });
        Given::Tensor {
            shape,
            element: size.and_then(|size| stage.value(size)).unwrap_or(4) as i64,
            is_integer,
            is_guess: own.contains(&None),
        }
    }
}

fn is_pointer(ty: &TypeExpr) -> bool {
    matches!(if let TypeExpr::Const(inner) = ty { inner } else { ty }, TypeExpr::Pointer(_))
}
