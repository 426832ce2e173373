//! The other round points of a ladder: further settings, flags, types and tiles, and what to try after a refusal.

use super::inputs::{Input, Kind, lcm};
use super::ladder::Ladder;
use super::points::{LARGEST, Pin};
use crate::host::Formula;
use crate::ir::{ExprKind, Param};
use crate::machine::block::{Case, Intent};
use crate::program::Shadow;
use crate::symbolic::{Atom, Form, Function, Point};

/// How many flags are turned over one at a time. All of them are turned over together too.
const MAX_SINGLE_FLAGS: usize = 4;
const MAX_DOUBLINGS: usize = 20;
/// A larger default is the size of a tile or a group, which the extents have to fit.
const MAX_DEFAULT: i64 = 8;
/// A size below this is less than a warp or a tile, and so is no round one.
const SMALLEST_ROUND: i128 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Threshold {
    Test(Form),
    /// The two operands of a maximum.
    Floor([Form; 2]),
}

impl Ladder<'_, '_> {
    pub fn open_types(&self) -> Vec<Form> {
        let mut sizes = Vec::new();
        for argument in self.trace.runs[self.run()].handover.iter().flat_map(|handover| &handover.template) {
            argument.for_each_leaf(&mut |leaf| {
                sizes.extend(if let Formula::Type(size) = leaf {
                    size.filter(|size| !sizes.contains(size))
                } else {
                    None
                })
            });
        }
        sizes.reverse();
        sizes
    }

    /// What to try on a kernel that refuses a point, by an assertion with this shadow. The likeliest is last.
    pub fn changes(&self, point: &Point, refusing: Shadow) -> Vec<Vec<Pin>> {
        let of_kind = |kind: Kind| self.inputs.list.iter().filter(move |input| input.kind == kind);
        let all = |kind: Kind, value: i128| Vec::from_iter(of_kind(kind).map(|input| (input.symbol, value)));
        let mut changes = vec![all(Kind::ElementSize, 2)];
        let is_mode = |input: &&Input| refusing.has(input.shadow.only(Shadow::INPUTS)) && !self.is_in_grid(input);
        changes.extend(
            of_kind(Kind::Scalar)
                .filter(is_mode)
                .flat_map(|own| [1, 0, 2, 3, 4].map(|value| vec![(own.symbol, value)])),
        );
        changes.extend(self.inputs.switches.iter().map(|&flag| vec![(flag, 1 - point.get(flag).unwrap_or(0))]));
        changes.extend([128, 4, 1].map(|value| all(Kind::Constant, value)));
        changes.push(Vec::from_iter(self.inputs.sizes().map(|input| (input.symbol, lcm(64, input.multiple)))));
        for value in [128, 1, 4, 64, 8, 256, 2, 16, 0] {
            let inputs = of_kind(Kind::Constant).chain(self.inputs.sizes().filter(|input| input.reaches_launch));
            changes.extend(inputs.map(|input| vec![(input.symbol, value)]));
        }
        changes.reverse();
        changes
    }

    /// Two tiles, for each size that does not yet have more than one. Where barriers may be missing, so are two turns.
    pub fn several_tiles(&self, base: &Point, intent: &Intent, has_barriers: bool) -> Vec<Vec<Pin>> {
        let pin = |input: &Input| {
            let number = input.shadow.inputs().next()?;
            let tile = i128::from(intent.tiles[number].max(if has_barriers { intent.widths[number] } else { 0 }));
            let is_short = tile >= base.get(input.symbol)? && tile <= LARGEST / 2;
            is_short.then(|| vec![(input.symbol, lcm(2 * tile, input.multiple))])
        };
        self.inputs.sizes().filter(|input| !input.shadow.has(Shadow::MADE_UP)).filter_map(pin).collect()
    }

    /// Each constant that the kernel, or else a helper, tests a number for, where that is no extent and so chooses a mode.
    pub fn mode_pins(&self, base: &Point, intent: &Intent, of_helpers: bool) -> Vec<Pin> {
        let pin = |case: &Case| {
            let input = self.inputs.list.iter().find(|input| input.shadow == Shadow::of_input(case.input))?;
            let is_mode = input.kind == Kind::Scalar && intent.compared[case.input] == 0 && !self.is_in_grid(input);
            let is_itself = base.get(input.symbol) == Some(case.value.into());
            (is_mode && is_itself).then(|| (input.symbol, case.constant.into()))
        };
        intent.cases.iter().filter(|case| case.is_in_helper == of_helpers).filter_map(pin).collect()
    }

    /// The constants that the host tests such a number for, as it tests an untyped flag for zero.
    pub fn host_mode_pins(&self, base: &Point, intent: &Intent) -> Vec<Pin> {
        let (algebra, inputs, mut pins) = (&self.trace.algebra, self.inputs, Vec::new());
        for threshold in self.thresholds() {
            let Threshold::Test(test) = threshold else { continue };
            for atom in algebra.atoms_in(test) {
                let (Atom::Zero(difference) | Atom::Negative(difference)) = atom else { continue };
                let [symbol] = algebra.symbols(difference)[..] else { continue };
                let is_mode = |input: &Input| {
                    let is_compared = input.shadow.inputs().any(|number| intent.compared[number] != 0);
                    let is_free = !input.shadow.has(Shadow::MADE_UP) && !self.may_be_checked(input);
                    input.kind == Kind::Scalar && is_free && !is_compared && !self.is_in_grid(input)
                };
                let pin = (symbol, algebra.constant_term(difference).abs());
                let points = [base.clone(), base.with(pin.0, pin.1)].map(|point| inputs.complete(algebra, &point));
                let is_itself = algebra.value(difference, &points[1]) == Some(0)
                    && algebra.atoms_in(difference).iter().all(|part| matches!(part, Atom::Symbol(_)));
                let turns = algebra.holds(test, &points[0]) != algebra.holds(test, &points[1]);
                let is_new = inputs.get(symbol).is_some_and(is_mode) && is_itself && turns && !pins.contains(&pin);
                pins.extend(is_new.then_some(pin));
            }
        }
        pins
    }

    /// Each other value of a size that a check admits by name, as in `width in (16, 32, 64)`.
    pub fn listed_values(&self, base: &Point) -> Vec<Vec<Pin>> {
        let (algebra, mut variants) = (&self.trace.algebra, Vec::new());
        for &condition in &self.inputs.conditions {
            let [symbol] = algebra.symbols(condition)[..] else { continue };
            let is_free = |input: &Input| input.is_size() && input.reaches_launch && !input.shadow.has(Shadow::MADE_UP);
            let value = |atom: Atom| {
                let Atom::Zero(difference) = atom else { return None };
                let pin = (symbol, algebra.constant_term(difference).abs());
                let point = base.with(pin.0, pin.1);
                let is_listed = algebra.value(difference, &point) == Some(0) && algebra.holds(condition, &point);
                (is_listed && pin.1 > 0 && base.get(symbol) != Some(pin.1)).then(|| vec![pin])
            };
            if self.inputs.get(symbol).is_some_and(is_free) {
                for pins in algebra.atoms_in(condition).into_iter().filter_map(value) {
                    variants.extend((!variants.contains(&pins)).then_some(pins));
                }
            }
        }
        variants
    }

    /// The small numbers that the entry point takes by default, such as a padding, if the round point has others.
    pub fn default_values(&self, base: &Point) -> Vec<Pin> {
        let pin = |param: &Param| {
            let &ExprKind::Int(value @ 0..MAX_DEFAULT, _) = &param.default.as_ref()?.kind else { return None };
            let is_its = |input: &&Input| {
                input.kind == Kind::Scalar && self.trace.algebra.name(input.symbol) == param.name.as_str()
            };
            Some((self.inputs.list.iter().find(is_its)?.symbol, value.into()))
        };
        let pins = Vec::from_iter(self.trace.entry.params().iter().filter_map(pin));
        if pins.iter().all(|&(symbol, value)| base.get(symbol) == Some(value)) { Vec::new() } else { pins }
    }

    /// For a grid that is capped, a size at which each block takes two turns.
    pub fn past_the_cap(&self, base: &Point) -> Vec<Vec<Pin>> {
        let algebra = &self.trace.algebra;
        let pin = |atom: Atom| {
            let Atom::Apply(Function::Min, left, right) = atom else { return None };
            let (count, cap) = if algebra.as_constant(left).is_some() { (right, left) } else { (left, right) };
            let (cap, input) =
                (algebra.as_constant(cap)?, self.inputs.sizes().find(|own| algebra.mentions(count, own.symbol))?);
            let mut values = std::iter::successors(base.get(input.symbol), |value| Some(2 * value)).take(MAX_DOUBLINGS);
            let value = values.find(|&value| algebra.value(count, &base.with(input.symbol, value)) >= Some(2 * cap))?;
            let is_new = value > LARGEST && self.volume(&base.with(input.symbol, value)).1 <= i32::MAX.into();
            is_new.then(|| vec![(input.symbol, value)])
        };
        self.inputs.grid.iter().flat_map(|&size| algebra.atoms_in(size)).filter_map(pin).collect()
    }

    /// For a host loop that goes through a size in chunks, a size at which its second turn is the last, and is short.
    pub fn second_turns(&self, base: &Point) -> Vec<Vec<Pin>> {
        let (algebra, inputs) = (&self.trace.algebra, self.inputs);
        let pins = |turn: &Input| {
            let second = base.with(turn.symbol, 1);
            let is_bound =
                |size: &&Input| inputs.are_linked(algebra, turn.symbol, size.symbol) && self.is_in_grid(size);
            let size = inputs.sizes().find(is_bound).filter(|size| !size.shadow.has(Shadow::MADE_UP))?;
            let round = base.get(size.symbol)?;
            let values = (0..=MAX_DOUBLINGS + 4).map(|shift| (1 << shift) + round).filter(|value| value % round == 0);
            let mut legal = values.filter(|&value| inputs.is_legal(algebra, &second.with(size.symbol, value)));
            Some(vec![(turn.symbol, 1), (size.symbol, legal.next()?)])
        };
        inputs.list.iter().filter(|input| input.kind == Kind::Turn).filter_map(pins).collect()
    }

    /// Whether the host sets a flag or chooses a number in one way at the first point, and in another at the second.
    pub fn crosses_a_threshold(&self, points: [&Point; 2]) -> bool {
        let algebra = &self.trace.algebra;
        let [first, second] = points.map(|point| self.inputs.complete(algebra, point));
        let differs = |test: Form| algebra.holds(test, &first) != algebra.holds(test, &second);
        let forms = self.runs.iter().flat_map(|&run| self.passed_forms(run));
        forms.clone().any(|form| algebra.is_condition(form) && differs(form))
            || forms
                .flat_map(|form| algebra.atoms_in(form))
                .any(|atom| matches!(atom, Atom::Select(test, ..) if differs(test)))
    }

    /// Sizes on the other side of each threshold by which the host chooses a number: each alone, and then all together.
    pub fn other_sides(&self, base: &Point) -> Vec<Vec<Pin>> {
        let (mut variants, mut together) = (Vec::new(), Vec::<Pin>::new());
        for threshold in self.thresholds() {
            let Some(pin) = self.crossing(base, threshold) else { continue };
            variants.extend((!variants.contains(&vec![pin])).then(|| vec![pin]));
            together.extend(together.iter().all(|known| known.0 != pin.0).then_some(pin));
        }
        variants.extend((together.len() > 1).then_some(together));
        variants
    }

    /// The choices that the numbers of the launch are made with, and the tests whose outcome it is given.
    fn thresholds(&self) -> Vec<Threshold> {
        let (algebra, forms, mut thresholds) = (&self.trace.algebra, self.passed_forms(self.run()), Vec::new());
        let of_atom = |atom: Atom| match atom {
            Atom::Select(test, ..) => Some(Threshold::Test(test)),
            Atom::Apply(Function::Max, left, right) => Some(Threshold::Floor([left, right])),
            _ => None,
        };
        let choices = forms.iter().flat_map(|&form| algebra.atoms_in(form)).filter_map(of_atom);
        let tests = forms.iter().filter(|&&form| algebra.is_condition(form)).map(|&form| Threshold::Test(form));
        choices.chain(tests).for_each(|own| thresholds.extend((!thresholds.contains(&own)).then_some(own)));
        thresholds
    }

    /// The nearest power of two at which the one size that a choice depends on turns it the other way.
    fn crossing(&self, base: &Point, choice: Threshold) -> Option<Pin> {
        let (algebra, inputs) = (&self.trace.algebra, self.inputs);
        let operands = match choice {
            Threshold::Test(test) => [Form::ZERO, test],
            Threshold::Floor(operands) => operands,
        };
        let mut sizes = inputs.free_in(algebra, &operands).into_iter().filter_map(|symbol| inputs.get(symbol));
        let (Some(input), None) = (sizes.next(), sizes.next()) else { return None };
        let side = |point: &Point| {
            let whole = inputs.complete(algebra, point);
            let [left, right] = operands.map(|form| algebra.value(form, &whole));
            Some(left?.cmp(&right?))
        };
        let (now, here) = (base.get(input.symbol)?, side(base)?);
        let is_across = |value: &i128| match (choice, side(&base.with(input.symbol, *value))) {
            (Threshold::Test(_), Some(there)) => there != here,
            // The constant of a maximum is a floor, under which no size is of interest.
            (_, there) => *value > now && there.is_some_and(|there| there != here && there.is_ne()),
        };
        let larger = (1..16).map(|shift| now << shift).take_while(|&value| value <= LARGEST);
        let smaller = (1..16).map(|shift| now >> shift).take_while(|&value| value >= SMALLEST_ROUND);
        let is_free = input.is_size() && !input.shadow.has(Shadow::MADE_UP) && !self.may_be_checked(input);
        let value = larger.chain(smaller).filter(|value| is_free && value % input.multiple == 0).find(is_across)?;
        Some((input.symbol, value))
    }

    /// Each value of a setting that gives some tuned value its least or its greatest, each flag, narrower elements, and wider ones that a macro dispatches.
    pub fn variants(&self, base: &Point) -> Vec<Vec<Pin>> {
        let (algebra, mut variants) = (&self.trace.algebra, Vec::<Vec<Pin>>::new());
        for setting in self.inputs.list.iter().filter(|input| input.kind == Kind::Setting) {
            let (own, values) = (algebra.form_of(setting.symbol), &self.trace.settings[&setting.symbol]);
            let mut tuned: Vec<_> = self.trace.settings.keys().copied().collect();
            tuned.sort_unstable();
            let keys = tuned
                .into_iter()
                .filter_map(|key| self.inputs.formula_of(key))
                .filter(|&key| algebra.mentions(key, setting.symbol));
            let keys = Some(Vec::from_iter(keys)).filter(|keys| !keys.is_empty()).unwrap_or(vec![own]);
            for key in keys {
                let at = |value: &&i128| algebra.value(key, &base.with(setting.symbol, **value));
                for end in [values.iter().min_by_key(at), values.iter().max_by_key(at)].into_iter().flatten() {
                    let seen = variants
                        .iter()
                        .flatten()
                        .filter(|pin| pin.0 == setting.symbol)
                        .map(|pin| pin.1)
                        .chain(base.get(setting.symbol));
                    let is_new = Vec::from_iter(seen).iter().all(|known| at(&known) != at(&end));
                    variants.extend(is_new.then(|| vec![(setting.symbol, *end)]));
                }
            }
        }
        let turned: Vec<Pin> =
            self.inputs.switches.iter().map(|&flag| (flag, 1 - base.get(flag).unwrap_or(0))).collect();
        variants.extend(turned.iter().take(MAX_SINGLE_FLAGS).map(|&pin| vec![pin]));
        let legal = turned.iter().fold(Vec::new(), |kept, &pin| {
            let more = [&kept[..], &[pin]].concat();
            if self.inputs.nearest(self.trace, base, &more).is_some() { more } else { kept }
        });
        variants.extend((legal.len() > 1).then_some(legal));
        let narrow = self
            .inputs
            .list
            .iter()
            .filter(|input| input.kind == Kind::ElementSize && (input.reaches_launch || !self.trace.is_python));
        let open =
            Vec::from_iter(narrow.filter(|input| !self.choices.integral.contains(&algebra.form_of(input.symbol))));
        let dispatched = |input: &Input| self.trace.dispatched(input.symbol, self.run());
        let halves = open.iter().filter(|input| dispatched(input).first().is_none_or(|&least| least <= 2));
        let doubles = open.iter().filter(|input| dispatched(input).contains(&8));
        let types =
            [Vec::from_iter(halves.map(|own| (own.symbol, 2))), Vec::from_iter(doubles.map(|own| (own.symbol, 8)))];
        variants.extend(types.into_iter().filter(|pins| !pins.is_empty()));
        variants
    }
}
