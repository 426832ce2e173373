//! Arithmetic and logic on formulas. Each operation gives one spelling for the forms that it can see to be equal.

use super::{Algebra, Atom, Form, Function, Interval, Role, Summand, value};
use crate::symbolic::polynomial::{Monomial, collect, merge, product};

impl Algebra {
    pub fn add(&mut self, a: Form, b: Form) -> Form {
        if a == Form::ZERO || b == Form::ZERO {
            return a.max(b);
        } else if let Some(sum) = self.sums.get((a, b)) {
            return sum;
        }
        match self.computed(|algebra, terms| merge(algebra.terms(a), algebra.terms(b), 1, terms)) {
            Some(sum) => self.sums.set((a, b), sum),
            None => self.symbol("a long sum".into(), Role::Opaque, Interval::ALL, &[a, b]).1,
        }
    }

    pub fn sub(&mut self, a: Form, b: Form) -> Form {
        if b == Form::ZERO {
            return a;
        } else if let Some(difference) = self.differences.get((a, b)) {
            return difference;
        }
        match self.computed(|algebra, terms| merge(algebra.terms(a), algebra.terms(b), -1, terms)) {
            Some(difference) => self.differences.set((a, b), difference),
            None => {
                let negated = self.scale(b, -1);
                self.add(a, negated)
            }
        }
    }

    pub fn mul(&mut self, a: Form, b: Form) -> Form {
        if a == Form::ONE || b == Form::ONE {
            return if a == Form::ONE { b } else { a };
        } else if let Some(known) = self.products.get((a, b)) {
            return known;
        }
        let expanded = self.computed(|algebra, terms| product(algebra.terms(a), algebra.terms(b), terms));
        let form = expanded.unwrap_or_else(|| self.atom(Atom::Apply(Function::Mul, a, b)));
        self.products.set((a, b), form)
    }

    pub fn scale(&mut self, a: Form, factor: i128) -> Form {
        let factor = self.constant(factor);
        self.mul(a, factor)
    }

    pub fn shift(&mut self, a: Form, by: i128) -> Form {
        let by = self.constant(by);
        self.add(a, by)
    }

    pub fn sum<'s>(&mut self, summands: impl IntoIterator<Item = &'s Summand, IntoIter: Clone>) -> Form {
        let summands = summands.into_iter();
        // Most are terms of one formula, which need no sum along the way.
        let at_once = self.computed(|algebra, terms| {
            terms.clear();
            for Summand { factor, atoms } in summands.clone() {
                let mut monomial = Monomial::default();
                for &atom in atoms {
                    monomial = monomial.times(Monomial::of(algebra.entry(atom).atom?))?;
                }
                terms.push((monomial, *factor));
            }
            collect(terms)
        });
        if let Some(sum) = at_once {
            return sum;
        }
        summands.fold(Form::ZERO, |sum, summand| {
            let factor = self.constant(summand.factor);
            let product = summand.atoms.iter().fold(factor, |product, &atom| self.mul(product, atom));
            self.add(sum, product)
        })
    }

    /// `a / b`, if `b` is one term and divides every term of `a`.
    pub fn quotient(&mut self, a: Form, b: Form) -> Option<Form> {
        let [(own, factor)] = self.terms(b) else { return None };
        if b == Form::ONE {
            return Some(a);
        }
        let divides = |(monomial, multiple): &(Monomial, i128)| {
            own.atoms().all(|atom| monomial.atoms().any(|other| other == atom)) && *multiple % factor == 0
        };
        if !self.terms(a).iter().all(divides) {
            return None;
        }
        if let (Some(whole), Some(by)) = (self.as_constant(a), self.as_constant(b)) {
            return Some(self.constant(whole / by));
        }
        let divisor = self.each_summand(b).next()?;
        let mut terms = self.summands(a);
        for term in &mut terms {
            term.factor /= divisor.factor;
            for atom in &divisor.atoms {
                let place = term.atoms.iter().position(|other| other == atom)?;
                term.atoms.remove(place);
            }
        }
        Some(self.sum(&terms))
    }

    pub fn apply(&mut self, function: Function, a: Form, b: Form) -> Form {
        use Function::{And, Both, Div, Gcd, Max, Min, Mul, Or, Rem, Shl, Shr, Xor};
        let commutes = matches!(function, Min | Max | Gcd | And | Or | Xor);
        let swapped = commutes && (self.as_constant(a).is_some(), a) > (self.as_constant(b).is_some(), b);
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let (left, right) = (self.as_constant(a), self.as_constant(b));
        if let Some(value) = left.zip(right).and_then(|(a, b)| value::apply(function, a, b)) {
            return self.constant(value);
        }
        let (low, high) = (self.own_range(a), self.own_range(b));
        match (function, right) {
            (Mul, _) => return self.mul(a, b),
            (Both, _) => return self.both(a, b),
            (Shl, Some(count @ 0..64)) => return self.scale(a, 1 << count),
            (Shr, Some(count @ 0..64)) => return self.by_constant(Div, a, 1 << count),
            (And, Some(mask @ 0..=0xffff_ffff_ffff_ffff)) if (mask + 1).count_ones() == 1 => {
                // `(lane - 1) & 31` wraps around, where a remainder would go below zero.
                let below = self.constant_term(a).min(0).saturating_neg().min(1 << 64);
                let lifted = self.shift(a, if low.least < 0 { (below + mask) & !mask } else { 0 });
                return self.by_constant(Rem, lifted, mask + 1);
            }
            (And, Some(mask)) if let Some(step) = rounding_step(mask) => {
                let whole = self.by_constant(Div, a, step);
                return self.scale(whole, step);
            }
            (Or | Xor, Some(0)) => return a,
            (Div | Rem, _) if a == b => return if function == Div { Form::ONE } else { Form::ZERO },
            (Div | Rem, _) if let Some(exact) = self.quotient(a, b) => {
                return if function == Div { exact } else { Form::ZERO };
            }
            (Rem, _) if low.least >= 0 && low.most < high.least => return a,
            (Min, _) if a == b || low.most <= high.least => return a,
            (Min, _) if high.most <= low.least => return b,
            (Max, _) if a == b || low.least >= high.most => return a,
            (Max, _) if high.least >= low.most => return b,
            _ => {}
        }
        self.atom(Atom::Apply(function, a, b))
    }

    fn by_constant(&mut self, function: Function, a: Form, b: i128) -> Form {
        let b = self.constant(b);
        self.apply(function, a, b)
    }

    pub fn less(&mut self, a: Form, b: Form) -> Form {
        let difference = self.sub(a, b);
        self.atom(Atom::Negative(difference))
    }

    /// `a < b` as a condition that stays one even where the ranges settle it, so that it can be read back.
    pub fn stated_less(&mut self, a: Form, b: Form) -> Form {
        let (plain, difference) = (self.less(a, b), self.sub(a, b));
        if plain != Form::ONE || self.as_constant(a).is_some() || self.is_full() {
            return plain;
        }
        self.add_atom(Atom::Negative(difference), Interval::CONDITION)
    }

    pub fn equal(&mut self, a: Form, b: Form) -> Form {
        let mut difference = self.sub(a, b);
        if self.terms(difference).last().is_some_and(|(_, factor)| *factor < 0) {
            difference = self.scale(difference, -1);
        }
        if self.is_condition(difference) {
            return self.not(difference);
        }
        let shifted = self.shift(difference, 1);
        if self.is_condition(shifted) { shifted } else { self.atom(Atom::Zero(difference)) }
    }

    pub fn is_condition(&self, form: Form) -> bool {
        let range = self.own_range(form);
        range.least >= 0 && range.most <= 1
    }

    /// The condition that a number is not zero.
    pub fn truth(&mut self, form: Form) -> Form {
        if self.is_condition(form) {
            return form;
        }
        let zero = self.equal(form, Form::ZERO);
        self.not(zero)
    }

    pub fn not(&mut self, condition: Form) -> Form {
        if let Some(opposite) = self.entry(condition).opposite {
            return opposite;
        }
        let opposite = match self.as_atom(condition) {
            Some(Atom::Negative(inner)) => {
                let minus_one = self.constant(-1);
                self.less(minus_one, inner)
            }
            _ => self.sub(Form::ONE, condition),
        };
        *self.forms[condition.0 as usize].opposite.insert(opposite)
    }

    pub fn both(&mut self, a: Form, b: Form) -> Form {
        match (a, b) {
            (Form::ONE, other) | (other, Form::ONE) => other,
            _ if a == b => a,
            _ if a == Form::ZERO || b == Form::ZERO || self.not(a) == b => Form::ZERO,
            _ => self.atom(Atom::Apply(Function::Both, a, b)),
        }
    }

    pub fn either(&mut self, a: Form, b: Form) -> Form {
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.both(a, b);
        self.not(neither)
    }

    pub fn select(&mut self, condition: Form, then: Form, otherwise: Form) -> Form {
        if condition == Form::ONE || then == otherwise {
            return then;
        } else if condition == Form::ZERO {
            return otherwise;
        } else if self.is_condition(then) && self.is_condition(otherwise) {
            let opposite = self.not(condition);
            let (first, second) = match (then, otherwise) {
                (Form::ONE, _) => (condition, otherwise),
                (_, Form::ONE) => (opposite, then),
                _ => (self.both(condition, then), self.both(opposite, otherwise)),
            };
            return self.either(first, second);
        }
        if let Some(Atom::Negative(tested)) = self.as_atom(condition) {
            let (rise, fall) = (self.sub(then, otherwise), self.sub(otherwise, then));
            for (function, difference) in [(Function::Min, rise), (Function::Max, fall)] {
                if tested == difference || tested == self.shift(difference, -1) {
                    return self.apply(function, then, otherwise);
                }
            }
        }
        self.atom(Atom::Select(condition, then, otherwise))
    }

    /// The parts of a condition that must all hold. `x < min(a, b)` has two.
    pub fn conjuncts(&mut self, condition: Form) -> Vec<Form> {
        let (mut found, mut pending, mut first) = (Vec::new(), Vec::new(), Some(condition));
        while let Some(form) = first.take().or_else(|| pending.pop()) {
            match self.as_atom(form) {
                Some(Atom::Apply(Function::Both, a, b)) => pending.extend([b, a]),
                Some(Atom::Negative(inner))
                    if found.len() + pending.len() < 16
                        && let Some(both) = self.split_extreme(inner) =>
                {
                    pending.extend(both.map(|side| self.stated_less(side, Form::ZERO)));
                }
                _ if form == Form::ONE => {}
                _ => found.push(form),
            }
        }
        found
    }

    /// Two formulas whose larger one is `form`.
    fn split_extreme(&mut self, form: Form) -> Option<[Form; 2]> {
        let (factor, atom, a, b) = self.terms(form).iter().find_map(|(monomial, factor)| {
            let wanted = if *factor < 0 { Function::Min } else { Function::Max };
            match self.atoms[monomial.atoms().next().filter(|_| monomial.degree() == 1)?] {
                (Atom::Apply(function, a, b), atom) if function == wanted => Some((*factor, atom, a, b)),
                _ => None,
            }
        })?;
        Some([b, a].map(|side| {
            let change = self.sub(side, atom);
            let change = self.scale(change, factor);
            self.add(form, change)
        }))
    }

    /// The formula with `replace` applied to each of its atoms, outermost first.
    pub fn substitute(&mut self, form: Form, replace: &dyn Fn(Atom) -> Option<Form>) -> Form {
        let (mut terms, mut is_changed) = (self.summands(form), false);
        for part in terms.iter_mut().flat_map(|term| term.atoms.iter_mut()) {
            let Some(atom) = self.as_atom(*part) else { continue };
            if let Some(new) = replace(atom) {
                (*part, is_changed) = (new, true);
                continue;
            }
            let mut operands = [Form::ZERO; 3];
            operands.iter_mut().zip(atom.operands()).for_each(|(new, old)| *new = self.substitute(old, replace));
            let old = *part;
            *part = match atom {
                Atom::Symbol(_) => *part,
                Atom::Apply(function, ..) => self.apply(function, operands[0], operands[1]),
                Atom::Negative(_) => self.less(operands[0], Form::ZERO),
                Atom::Zero(_) => self.equal(operands[0], Form::ZERO),
                Atom::Select(..) => self.select(operands[0], operands[1], operands[2]),
            };
            is_changed |= *part != old;
        }
        if is_changed { self.sum(&terms) } else { form }
    }

    /// The terms of a formula that hold an axis, and the rest.
    pub fn split_axes(&mut self, form: Form) -> (Form, Form) {
        if let Some(split) = self.entry(form).split {
            return split;
        }
        let mut terms = self.summands(form);
        terms.retain(|term| term.atoms.iter().any(|&atom| self.has(atom, Role::Axis)));
        let moving = self.sum(&terms);
        let split = (moving, self.sub(form, moving));
        *self.forms[form.0 as usize].split.insert(split)
    }

    pub fn constant_term(&self, form: Form) -> i128 {
        self.terms(form)
            .first()
            .filter(|(monomial, _)| monomial.atoms().next().is_none())
            .map_or(0, |(_, factor)| *factor)
    }

    /// The formula without its constant term.
    pub fn variable_part(&mut self, form: Form) -> Form {
        self.shift(form, -self.constant_term(form))
    }
}

/// The power of two that `& mask` rounds down to, at any width.
fn rounding_step(mask: i128) -> Option<i128> {
    let step = [0, 1 << 32, 1 << 64].into_iter().map(|top| top - mask).find(|step| (1..1 << 24).contains(step))?;
    (step.count_ones() == 1).then_some(step)
}
