//! Formulas as text, in the symbols' own names.

use std::fmt::Write;

use super::{Algebra, Atom, Form, Function};
use crate::symbolic::polynomial::Term;

const MAX_LENGTH: usize = 240;

impl Algebra {
    pub fn spell(&self, form: Form) -> String {
        let mut text = String::new();
        self.write(&mut text, form);
        text
    }

    /// The formula as the operand of an operator.
    pub fn spell_operand(&self, form: Form) -> String {
        let mut text = String::new();
        self.write_operand(&mut text, form);
        text
    }

    fn write(&self, text: &mut String, form: Form) {
        let (start, terms) = (text.len(), self.terms(form));
        let rank = |(monomial, factor): &Term| (*factor < 0, monomial.degree() == 0);
        let ranks = [(false, false), (false, true), (true, false), (true, true)];
        for (monomial, factor) in ranks.into_iter().flat_map(|at| terms.iter().filter(move |term| rank(term) == at)) {
            *text += [["", "-"], [" + ", " - "]][usize::from(text.len() > start)][usize::from(*factor < 0)];
            let has_factor = factor.abs() != 1 || monomial.degree() == 0;
            if has_factor {
                let _ = write!(text, "{}", factor.abs());
            }
            let alone = terms.len() == 1 && *factor == 1 && monomial.degree() == 1;
            for (index, atom) in monomial.atoms().enumerate() {
                *text += if has_factor || index > 0 { " * " } else { "" };
                self.write_atom(text, self.atoms[atom].0, alone);
            }
            if text.len() > start + MAX_LENGTH {
                text.truncate(text.floor_char_boundary(start + MAX_LENGTH));
                return *text += " ...";
            }
        }
        *text += if text.len() == start { "0" } else { "" };
    }

    fn write_operand(&self, text: &mut String, form: Form) {
        let start = text.len();
        self.write(text, form);
        if self.as_symbol(form).is_none() && text[start..].contains(' ') {
            text.insert(start, '(');
            text.push(')');
        }
    }

    fn write_atom(&self, text: &mut String, atom: Atom, alone: bool) {
        let mut call = |name: &str, parts: &[(Form, &str)]| {
            *text += name;
            self.write_parts(text, parts);
        };
        match atom {
            Atom::Symbol(symbol) => *text += self.name(symbol),
            Atom::Apply(Function::Min, a, b) => call("min(", &[(a, ", "), (b, ")")]),
            Atom::Apply(Function::Max, a, b) => call("max(", &[(a, ", "), (b, ")")]),
            Atom::Apply(Function::Root, a, b) => call("(sqrt(", &[(a, ") * "), (b, ")")]),
            Atom::Apply(Function::Log2, a, b) => call("(log2(", &[(a, ") * "), (b, ")")]),
            Atom::Apply(Function::Gcd, a, b) => call("gcd(", &[(a, ", "), (b, ")")]),
            Atom::Apply(Function::PowerOfTwo, a, _) => call("next_power_of_2(", &[(a, ")")]),
            _ if !alone => {
                text.push('(');
                self.write_atom(text, atom, true);
                text.push(')');
            }
            Atom::Apply(function, a, b) => {
                let operator = ["*", "/", "%", "", "", "", "&", "|", "^", "<<", ">>", "&&"][function as usize];
                self.write_operand(text, a);
                text.extend([" ", operator, " "]);
                self.write_operand(text, b);
            }
            Atom::Negative(a) => self.write_parts(text, &[(a, " < 0")]),
            Atom::Zero(a) => self.write_parts(text, &[(a, " == 0")]),
            Atom::Select(test, a, b) => self.write_parts(text, &[(test, " ? "), (a, " : "), (b, "")]),
        }
    }

    /// Each formula, and the text that follows it.
    fn write_parts(&self, text: &mut String, parts: &[(Form, &str)]) {
        for &(form, after) in parts {
            self.write(text, form);
            *text += after;
        }
    }
}
