//! Formulas as text, in the symbols' own names.

use super::{Algebra, Atom, Form, Function};

const MAX_LENGTH: usize = 240;

impl Algebra {
    pub fn spell(&self, form: Form) -> String {
        let mut terms = self.summands(form);
        terms.sort_by_key(|it| (it.factor < 0, it.atoms.is_empty()));
        let mut text = String::new();
        for term in &terms {
            let alone = terms.len() == 1 && term.factor == 1 && term.atoms.len() == 1;
            let atoms = term.atoms.iter().filter_map(|&it| self.as_atom(it));
            let mut parts: Vec<String> = atoms.map(|atom| self.spell_atom(atom, alone)).collect();
            if term.factor.abs() != 1 || parts.is_empty() {
                parts.insert(0, term.factor.abs().to_string());
            }
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(term.factor < 0)];
            text += &parts.join(" * ");
            if text.len() > MAX_LENGTH {
                return text[..text.floor_char_boundary(MAX_LENGTH)].to_string() + " ...";
            }
        }
        if text.is_empty() { "0".into() } else { text }
    }

    /// The formula as the operand of an operator.
    pub fn spell_operand(&self, form: Form) -> String {
        let text = self.spell(form);
        if self.as_symbol(form).is_some() || !text.contains(' ') { text } else { format!("({text})") }
    }

    fn spell_atom(&self, atom: Atom, alone: bool) -> String {
        let call = |name: &str, a: Form, b: Form| format!("{name}({}, {})", self.spell(a), self.spell(b));
        let text = match atom {
            Atom::Symbol(symbol) => return self.name(symbol).into(),
            Atom::Apply(Function::Min, a, b) => return call("min", a, b),
            Atom::Apply(Function::Max, a, b) => return call("max", a, b),
            Atom::Apply(Function::Gcd, a, b) => return call("gcd", a, b),
            Atom::Apply(Function::PowerOfTwo, a, _) => return format!("next_power_of_2({})", self.spell(a)),
            Atom::Apply(function, a, b) => {
                let operator = ["*", "/", "%", "", "", "", "&", "|", "^", "<<", ">>", "&&"][function as usize];
                format!("{} {operator} {}", self.spell_operand(a), self.spell_operand(b))
            }
            Atom::Negative(a) => format!("{} < 0", self.spell(a)),
            Atom::Zero(a) => format!("{} == 0", self.spell(a)),
            Atom::Select(test, a, b) => format!("{} ? {} : {}", self.spell(test), self.spell(a), self.spell(b)),
        };
        if alone { text } else { format!("({text})") }
    }
}
