//! Conditions as a programmer would write them in a check.

use super::{Algebra, Atom, Form, Function};

impl Algebra {
    /// The parts of a condition that must all hold, as they are written.
    pub fn stated_parts(&self, condition: Form) -> Vec<Form> {
        match self.as_atom(condition) {
            Some(Atom::Apply(Function::Both, a, b)) => [self.stated_parts(a), self.stated_parts(b)].concat(),
            _ => vec![condition],
        }
    }

    /// Python has words where C++ has signs.
    pub fn state(&self, condition: Form, in_words: bool) -> String {
        let text =
            self.state_as(condition, true, if in_words { [" and ", " or ", "not "] } else { [" && ", " || ", "!"] });
        if in_words { text.replace(" / ", " // ") } else { text }
    }

    fn state_as(&self, condition: Form, holds: bool, words @ [both, either, not]: [&str; 3]) -> String {
        if let Some(opposite) = self.negated(condition) {
            return self.state_as(opposite, !holds, words);
        }
        match self.as_atom(condition) {
            Some(Atom::Apply(Function::Both, a, b)) => {
                let parts = [a, b].map(|part| self.state_as(part, holds, words));
                let parts = parts.map(|part| if holds && part.contains(either) { format!("({part})") } else { part });
                parts.join(if holds { both } else { either })
            }
            Some(Atom::Zero(difference)) => {
                let ([left, right], constant) = self.sides(difference);
                let sign = if holds { "==" } else { "!=" };
                match left.is_empty() {
                    true => format!("{right} {sign} {constant}"),
                    false => format!("{left} {sign} {}", plus(&right, -constant)),
                }
            }
            Some(Atom::Negative(difference)) => {
                let ([left, right], constant) = self.sides(difference);
                let [less, at_most, more, at_least] =
                    if holds { ["<", "<=", ">", ">="] } else { [">=", ">", "<=", "<"] };
                match (left.is_empty(), constant) {
                    (true, 0) => format!("{right} {more} 0"),
                    (true, _) => format!("{right} {at_least} {}", constant.saturating_add(1)),
                    (false, 0) => format!("{left} {less} {}", plus(&right, 0)),
                    (false, _) => format!("{left} {at_most} {}", plus(&right, -1 - constant)),
                }
            }
            Some(Atom::Apply(Function::Rem, ..)) => {
                format!("{} {} 0", self.spell(condition), if holds { "!=" } else { "==" })
            }
            _ if holds => self.spell(condition),
            _ => format!("{not}{}", self.spell_operand(condition)),
        }
    }

    /// The `c` of `1 - c`.
    fn negated(&self, condition: Form) -> Option<Form> {
        let mut terms = self.each_summand(condition).filter(|term| !term.atoms.is_empty());
        let only = terms.next().filter(|term| term.factor == -1 && term.atoms.len() == 1 && terms.next().is_none())?;
        (self.constant_term(condition) == 1).then_some(only.atoms[0])
    }

    /// The terms that a sum adds and those that it takes away, and its constant.
    fn sides(&self, sum: Form) -> ([String; 2], i128) {
        let terms = Vec::from_iter(self.each_summand(sum).filter(|term| !term.atoms.is_empty()));
        let side = |sign: i128| {
            let own = terms.iter().filter(|term| term.factor.signum() == sign).map(|term| {
                let factor = (term.factor.abs() != 1).then(|| term.factor.abs().to_string());
                let is_alone = factor.is_none() && term.atoms.len() == 1;
                let atoms =
                    term.atoms.iter().map(|&atom| if is_alone { self.spell(atom) } else { self.spell_operand(atom) });
                Vec::from_iter(factor.into_iter().chain(atoms)).join(" * ")
            });
            Vec::from_iter(own).join(" + ")
        };
        ([side(1), side(-1)], self.constant_term(sum))
    }
}

fn plus(text: &str, constant: i128) -> String {
    match constant {
        _ if text.is_empty() => constant.to_string(),
        0 => text.into(),
        1.. => format!("{text} + {constant}"),
        _ => format!("{text} - {}", constant.unsigned_abs()),
    }
}
