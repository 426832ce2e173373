//! Launches that the device refuses.
//!
//! One is an error if it takes no size at all, or only sizes that a check admits by name, or that the project says must
//! work. Any other size at which it is refused is a precondition.

use super::inputs::{Input, Kind};
use super::intent::step_of;
use super::ladder::Ladder;
use super::stage::{MAX_GRID, Stage};
use super::symptom::{Excess, Resource};
use crate::host::Launch;
use crate::ir::Name;
use crate::program::{Cause, Shadow, Stop};
use crate::source::Span;
use crate::symbolic::{Form, Point};

const MAX_BLOCK: [i128; 3] = [1024, 1024, 64];
const MAX_THREADS: i128 = 1024;
/// The shared memory that a block gets unless the host opts in, and the most that any device has.
const USUAL_SHARED: i128 = 48 << 10;
pub const MOST_SHARED: i128 = 227 << 10;

/// What a launch may ask for: a product of sizes, plus a constant.
struct Limit {
    resource: Resource,
    factors: Vec<Form>,
    most: i128,
    span: Span,
}

impl<'l> Ladder<'l, '_> {
    fn limits(&mut self, launch: Launch, point: &Point) -> Vec<Limit> {
        let (trace, run) = (self.trace, &self.trace.runs[self.run()]);
        let ([grid, block], [grid_span, block_span, shared_span]) =
            ([launch.grid, launch.block].map(|sizes| sizes.map(|size| trace[size].form)), launch.spans);
        let limit = |resource, factors: &[Form], most, span| Limit { resource, factors: factors.to_vec(), most, span };
        let mut limits = vec![limit(Resource::Threads, &block, MAX_THREADS, block_span)];
        for axis in 0..3 {
            limits.push(limit(Resource::BlockAxis(axis), &[block[axis]], MAX_BLOCK[axis], block_span));
            limits
                .extend((axis > 0).then(|| limit(Resource::GridAxis(axis), &[grid[axis]], MAX_GRID[axis], grid_span)));
        }
        let (false, Some(kernel), Some(handover)) = (trace.is_python, run.kernel, &run.handover) else { return limits };
        let stage = Stage::new(trace, self.inputs, &self.choices, point);
        let template = Vec::from_iter(handover.template.iter().map(|handed| stage.concrete(handed)));
        let is_open = self.inputs.list.iter().any(|input| input.kind == Kind::Constant);
        let bound = self.evaluator.launch_bound(run.namespace.unwrap_or(Name::new("")), kernel, &template);
        let bound = bound.filter(|&bound| bound > 0 && !is_open);
        limits.extend(bound.map(|bound| limit(Resource::BoundedThreads, &block, bound.into(), block_span)));
        let opts_in = trace.opts_in
            || [launch.span, kernel.span].iter().any(|&place| self.evaluator.may_opt_in(place, &trace.entered));
        // More than the usual does not compile, so such a size is not the device's.
        let fixed = if is_open || self.static_shared > USUAL_SHARED { 0 } else { self.static_shared };
        let most = if opts_in { MOST_SHARED } else { USUAL_SHARED };
        limits.push(limit(Resource::Shared(fixed, opts_in), &[trace[launch.shared].form], most - fixed, shared_span));
        limits
    }

    fn asked(&self, limit: &Limit, point: &Point) -> Option<i128> {
        let whole = self.inputs.complete(&self.trace.algebra, point);
        limit.factors.iter().try_fold(1i128, |all, &size| all.checked_mul(self.trace.algebra.value(size, &whole)?))
    }

    /// `start` passes the code's own checks.
    pub fn judge_limits(&mut self, start: &Point) {
        let Some(launch) = self.trace.runs[self.run()].launch.filter(|_| !self.trace.runs[self.run()].after_gap) else {
            return;
        };
        for limit in self.limits(launch, start) {
            let is_known = self.excesses.iter().any(|known| known.span == limit.span);
            self.excesses.extend((!is_known).then(|| self.excess(&limit, start)).flatten());
        }
        if !self.trace.is_python && self.excesses.iter().all(|known| known.span != launch.spans[0]) {
            let empty = self.empty_grid(launch, start);
            self.excesses.extend(empty);
        }
    }

    /// Notes a run that Triton would not compile. With `is_only`, no inputs were found that it does.
    pub fn note_refusal(&mut self, stop: Option<&Stop>, point: &Point, is_only: bool) {
        let Some((&Cause::BlockSize(size), Some(span))) = stop.map(|stop| (stop.cause(), stop.span())) else { return };
        let is_chosen = |input: &Input| !input.shadow.has(Shadow::MADE_UP) && input.kind != Kind::Constant;
        if self.inputs.list.iter().all(is_chosen)
            && self.excesses.is_empty()
            && self.trace.runs[self.run()].launch.is_some()
        {
            let (resource, asked, point) = (Resource::Lanes(size), size.into(), point.clone());
            let most = (size.clamp(1, 1 << 20) as u64).next_power_of_two().into();
            self.excesses.push(Excess {
                resource,
                asked,
                factors: Vec::new(),
                most,
                span,
                point,
                checks: Vec::new(),
                is_error: is_only && size > 0,
            });
        }
    }

    /// `None` if something is made up for one of them.
    fn inputs_of(&self, forms: &[Form]) -> Option<Vec<&'l Input>> {
        let is_chosen = |input: &&Input| {
            !input.shadow.has(Shadow::MADE_UP)
                && !matches!(input.kind, Kind::Constant | Kind::Turn | Kind::Idle)
                && !self.may_be_checked(input)
        };
        let inputs = self.inputs;
        inputs
            .free_in(&self.trace.algebra, forms)
            .into_iter()
            .map(|symbol| inputs.get(symbol).filter(is_chosen))
            .collect()
    }

    fn excess(&self, limit: &Limit, start: &Point) -> Option<Excess> {
        let (algebra, inputs) = (&self.trace.algebra, self.inputs_of(&limit.factors)?);
        let exceeds = |point: &Point| self.asked(limit, point) > Some(limit.most);
        let excess = |point: Point, checks: Vec<Span>, is_error: bool| {
            let (&Limit { resource, most, span, .. }, asked) = (limit, self.asked(limit, &point)?);
            exceeds(&point).then_some(Excess {
                resource,
                asked,
                factors: limit.factors.clone(),
                most,
                span,
                point,
                checks,
                is_error,
            })
        };
        let sizes = Vec::from_iter(inputs.iter().copied().filter(|input| input.is_size()));
        if sizes.is_empty() {
            return excess(
                start.clone(),
                Vec::new(),
                inputs.is_empty() && self.unfollowed_conditions().next().is_none(),
            );
        }
        let is_admitted = |point: Point| {
            self.inputs.conditions.iter().all(|&condition| algebra.holds(condition, &point)).then_some(point)
        };
        let raise = |most: &dyn Fn(&Input) -> i128| {
            sizes
                .iter()
                .fold(start.clone(), |point, input| self.raise(&point, (input, most(input)), is_admitted, exceeds))
        };
        let stated = |input: &Input| self.inputs.limit_of(algebra, input, start);
        if sizes.iter().all(|input| stated(input).is_some()) {
            let guards =
                self.trace.runs[self.run()].handover.iter().flat_map(|handover| self.trace.path(handover.path));
            let bears = |condition: Form| {
                let own = self.inputs.free_in(algebra, &[condition]);
                matches!(own[..], [only] if sizes.iter().any(|input| input.symbol == only))
            };
            let checks = guards.filter(|(_, guard)| bears(guard.condition)).map(|(_, guard)| guard.span).collect();
            return excess(raise(&|input| stated(input).unwrap_or(0)), checks, true);
        }
        let bounds = self.sizes.unwrap_or_default();
        let most = |input: &Input| if self.is_outermost(input) { bounds.outermost } else { bounds.inner };
        excess(raise(&most), Vec::new(), self.sizes.is_some())
    }

    /// A grid of no blocks, at a size that is not zero, where the kernel does all the work of any larger ragged size.
    fn empty_grid(&mut self, launch: Launch, start: &Point) -> Option<Excess> {
        let factors = launch.grid.map(|size| self.trace[size].form).to_vec();
        let limit = Limit { resource: Resource::Blocks, factors, most: 1, span: launch.spans[0] };
        let (algebra, inputs) = (&self.trace.algebra, self.inputs_of(&limit.factors)?);
        let excess = |point: Point| {
            let (resource, span) = (Resource::Blocks, launch.spans[0]);
            Excess { resource, asked: 0, factors: Vec::new(), most: 1, span, point, checks: Vec::new(), is_error: true }
        };
        if inputs.is_empty() {
            return (self.asked(&limit, start) == Some(0)).then(|| excess(start.clone()));
        }
        inputs
            .into_iter()
            .filter(|input| input.is_size() && self.errors.is_empty())
            .collect::<Vec<_>>()
            .into_iter()
            .find_map(|input| {
                let step = step_of(input, &self.intent)?;
                let small = start.with(input.symbol, step);
                let is_admitted = self.inputs.conditions.iter().all(|&condition| algebra.holds(condition, &small));
                (is_admitted && self.asked(&limit, &small) == Some(0)).then_some(())?;
                let ragged =
                    self.inputs.nearest(self.trace, start, &[(input.symbol, start.get(input.symbol)? + step)])?;
                let run = self.observe(&ragged, true);
                let mut outputs = run.coverage.iter().filter(|own| own.writes).peekable();
                let is_done = outputs.peek().is_some() && outputs.all(|own| own.is_full) && run.symptoms.is_empty();
                // The size must be that of what it fills.
                let mut sizes = self.trace.runs[self.run()]
                    .handover
                    .iter()
                    .flat_map(|handover| &handover.buffers)
                    .filter_map(|buffer| buffer.bytes);
                (is_done && sizes.any(|bytes| self.inputs.free_in(algebra, &[bytes]).contains(&input.symbol)))
                    .then(|| excess(small))
            })
    }
}
