//! The words for strings whose text is known.

use crate::host::Flow;
use crate::host::value::Value;
use crate::host::value::python::Object;
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::Form;

/// A longer text is not followed.
const MAX_BYTES: usize = 256;

fn text<'a>(text: &str) -> Value<'a> {
    if text.len() > MAX_BYTES { Value::Void } else { Object::Text(Name::new(text)).value() }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn text_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        let texts = values.iter().map(|value| value.text().map(Name::as_str)).collect::<Option<Vec<_>>>()?;
        let mut truth = |holds: bool| self.boolean(if holds { Form::ONE } else { Form::ZERO }, span);
        Some(match (word, &texts[..]) {
            ("lower", [whole]) => text(&whole.to_lowercase()),
            ("joined", _) => text(&texts.concat()),
            ("starts", [whole, part]) => truth(whole.starts_with(part)),
            ("ends", [whole, part]) => truth(whole.ends_with(part)),
            ("holds", [whole, part]) => truth(whole.contains(part)),
            ("length", [whole]) => Value::Int(self.literal(whole.chars().count() as i128, span)),
            ("axes", [pattern]) => {
                let (before, after) = pattern.split_once("->")?;
                Value::List([axes(before), axes(after)].into())
            }
            _ => return None,
        })
    }
}

/// One side of a pattern such as `b (h d)`: a list of axes, each with the names in it.
fn axes<'a>(side: &str) -> Value<'a> {
    let mut axes = Vec::new();
    for (index, part) in side.split(['(', ')']).enumerate() {
        let names = part.split_whitespace().map(text);
        match index % 2 {
            0 => axes.extend(names.map(|name| Value::List([name].into()))),
            _ => axes.push(Value::List(names.collect())),
        }
    }
    Value::List(axes.into())
}
