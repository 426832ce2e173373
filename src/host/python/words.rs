//! The words in which the packs' stand-in modules end. `docs/packs.md` lists them.

use crate::host::value::python::{Binding, Callable, Dialect, Object, Tuning};
use crate::host::value::{BOOL, Ty, Value};
use crate::host::{Flow, Meaning};
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::{Form, Function, IntType, Interval, Role};

impl<'a> Flow<'a, '_> {
    /// The least one that is no smaller than a value.
    pub(super) fn power_of_two(&mut self, value: &Value<'a>, span: Span) -> Value<'a> {
        let (value, zero) = (self.py_number(value, span), self.literal(0, span));
        let form = self.trace.algebra.apply(Function::PowerOfTwo, self.trace[value].form, Form::ZERO);
        Value::Int(self.node(form, crate::host::NodeKind::Choice(value, zero), None, span))
    }

    /// `None` if the word does not apply to its arguments.
    pub(super) fn python_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        match word.split_once('_') {
            Some(("tensor", word)) => {
                let (first, rest) = values.split_first()?;
                let apply = &mut |flow: &mut Self, first: &Value<'a>| {
                    flow.torch_word(word, first, rest, span).unwrap_or_default()
                };
                Some(self.distribute(first, span, apply)).filter(|result| !matches!(result, Value::Void))
            }
            Some(("text", word)) => self.text_word(word, values, span),
            Some(("triton", word)) => self.triton_word(word, values, span),
            Some(("cute", word)) => self.dsl_word(word, values, span),
            _ => self
                .number_word(word, values, span)
                .or_else(|| self.sequence_word(word, values, span))
                .or_else(|| self.object_word(word, values, span)),
        }
    }

    fn number_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (word, values) {
            ("min" | "max" | "gcd", [first, rest @ ..]) => {
                let function = [Function::Min, Function::Max, Function::Gcd]
                    [["min", "max"].iter().position(|known| *known == word).unwrap_or(2)];
                values.iter().all(|value| !value.is_spread()).then(|| {
                    rest.iter().fold(first.clone(), |best, operand| self.py_extreme(function, &best, operand, span))
                })?
            }
            ("ceil_div", [Value::Record(record), _]) if self.things[record.thing].tensor.is_some() => return None,
            ("ceil_div", [a, b]) => {
                let [a, b] = [a, b].map(|operand| self.py_number(operand, span));
                Value::Int(self.py_ceiling(a, b, span))
            }
            ("ceil" | "floor", [Value::Real(Some((top, bottom)))]) if word == "ceil" => {
                Value::Int(self.py_ceiling(*top, *bottom, span))
            }
            ("ceil" | "floor", [value]) => Value::Int(self.py_number(value, span)),
            ("power_of_two", [value]) => self.power_of_two(value, span),
            ("log2", [Value::Int(_) | Value::Real(_)]) => self.logarithm(&values[0], span),
            ("log2", [_]) => Value::Real(None),
            ("root", [value]) => self.root(value, span),
            ("real", _) => Value::Real(None),
            // Of floating-point numbers, any result is one too.
            ("computed", _) if values.iter().any(|value| matches!(value, Value::Real(_))) => Value::Real(None),
            ("truth", [value]) => {
                let holds = self.py_truth(value, span);
                self.boolean(holds, span)
            }
            ("product", [list]) => self.count_of_list(list, span),
            ("surely", [value]) => {
                let holds = self.py_truth(value, span) == Form::ONE;
                self.boolean(if holds { Form::ONE } else { Form::ZERO }, span)
            }
            ("assume", [condition]) => {
                let holds = Some(self.py_truth(condition, span)).filter(|&truth| truth != Form::ZERO)?;
                self.assume(holds, span);
                Value::Null
            }
            ("input" | "constant" | "loaded", [name]) => {
                let role = match word {
                    "input" => Role::Input,
                    "loaded" => Role::Data,
                    _ => Role::Unresolved,
                };
                let thing = self.thing(name.text()?.to_string(), role, Vec::new(), span);
                self.typed(thing, &Ty::Unknown, span)
            }
            ("processors", [Value::Record(count)]) => {
                let count = self.as_meant(count.thing, Meaning::Processors, Interval::POSITIVE, IntType::I64);
                Value::Int(self.with_width(count, None))
            }
            ("integer" | "unsigned" | "float", [name, bits]) => {
                let bits = u8::try_from(self.known(bits)?).ok().filter(|bits| (1..=64).contains(bits))?;
                let ty = if word == "float" {
                    Ty::Float(bits)
                } else {
                    Ty::Int(if bits == 1 { BOOL } else { IntType { bits, signed: word == "integer" } })
                };
                Object::Type(name.text()?, ty).value()
            }
            ("bits", [ty]) => match ty.object()? {
                Object::Type(_, Ty::Float(bits) | Ty::Int(IntType { bits, .. })) => {
                    Value::Int(self.literal((*bits).into(), span))
                }
                _ => return None,
            },
            ("cast", [value, ty]) => self.distribute(value, span, &mut |flow, value| flow.cast(value, ty, span)),
            _ => return None,
        })
    }

    fn sequence_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (word, values) {
            ("range", [start, stop, step]) => {
                let bounds = [start, stop, step].map(|part| self.py_number(part, span));
                self.note_range(bounds[1]);
                Object::Range(bounds).value()
            }
            ("length", [sequence]) => {
                if let Value::Record(list) = sequence
                    && let Some((tensor, _)) = self.things[list.thing].list_of
                    && self.rank_of(tensor).is_none()
                {
                    let rank = self.rank_number(tensor);
                    return Some(Value::Int(self.with_width(rank, None)));
                }
                self.want_listed(sequence);
                self.distribute(sequence, span, &mut |flow, sequence| match flow.items(sequence) {
                    Some(items) => Value::Int(flow.literal(items.len() as i128, span)),
                    None => flow.call_attribute(sequence, "__len__", &[], span).unwrap_or_default(),
                })
            }
            ("is_sequence", [value]) => {
                let is_shape = matches!(value, Value::Record(record) if self.things[record.thing].list_of.is_some());
                let is_list = |value: &Value<'a>| matches!(value, Value::List(_));
                let known =
                    is_shape || is_list(value) || matches!(value, Value::Either(_, both) if both.iter().any(is_list));
                self.boolean(if known { Form::ONE } else { Form::ZERO }, span)
            }
            // Of a parameter that was never used as a number, it is safer to think so.
            ("is_shape", [value]) => {
                let is_open = matches!(value, Value::Record(record) if self.things[record.thing].number.is_none());
                if is_open { self.boolean(Form::ONE, span) } else { self.sequence_word("is_sequence", values, span)? }
            }
            ("is_type", [value]) => {
                let is_dtype =
                    matches!(value, Value::Record(record) if self.things[record.thing].name.ends_with("dtype"));
                let is_type = is_dtype || matches!(value.object(), Some(Object::Type(..) | Object::Path(..)));
                self.boolean(if is_type { Form::ONE } else { Form::ZERO }, span)
            }
            ("is_sequence" | "is_shape" | "is_type", _) => self.boolean(Form::ZERO, span),
            ("is_listed", [value]) => {
                self.want_listed(value);
                let known = self.items(value).is_some();
                self.boolean(if known { Form::ONE } else { Form::ZERO }, span)
            }
            ("zip", lists) => {
                let count = lists.iter().filter_map(|list| self.items(list)).map(|items| items.len()).min()?;
                let lists: Vec<Vec<Value<'a>>> =
                    lists.iter().map(|list| self.items(list).unwrap_or_else(|| self.unpacked(list, count))).collect();
                self.new_list(
                    (0..count)
                        .map(|at| Value::List(lists.iter().filter_map(|list| list.get(at)).cloned().collect()))
                        .collect(),
                )
            }
            ("entries", [map]) => {
                let (entries, None) = self.entries(map) else { return None };
                self.new_list(entries.into_iter().map(|(key, value)| Value::List([key, value].into())).collect())
            }
            ("lookup", [map, key, default]) => {
                let found = self.tested_item(map, key, Some(default), span).or_else(|| self.dict_item(map, key));
                found.unwrap_or(default.clone())
            }
            ("update", [map, other]) => {
                let (entries, rest) = self.entries(other);
                let rest = rest.map(|rest| (Object::Text(Name::new(crate::ir::KEYWORDS)).value(), rest));
                entries.into_iter().chain(rest).for_each(|(key, value)| drop(self.set_item(map, &key, value, span)));
                Value::Null
            }
            ("remove", [map, key]) => self.remove_entry(map, key).map(|()| Value::Null)?,
            ("dict", [source]) => {
                let (entries, rest) = self.entries(source);
                self.new_dict(entries, rest)
            }
            _ => return None,
        })
    }

    fn object_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        let function = values.first().and_then(Value::callable).cloned();
        Some(match (word, values) {
            ("attribute", [whole, name]) => self.attribute(whole, name.text()?, span),
            ("set_attribute", [whole, name, value]) => {
                self.set_attribute(whole, name.text()?, value.clone(), span);
                Value::Null
            }
            ("class_of" | "fields", [whole @ Value::Either(..)]) => self.distribute(whole, span, &mut |flow, side| {
                flow.object_word(word, std::slice::from_ref(side), span).unwrap_or_default()
            }),
            ("class_of", [whole]) if let Object::Instance(_, Some(class)) = whole.object()? => {
                Object::Class(class.clone()).value()
            }
            ("fields", [whole]) if let Object::Instance(_, Some(class)) = whole.object()? => {
                Value::List(self.field_names(class).into_iter().map(|name| Object::Text(name).value()).collect())
            }
            ("is_instance", [value, _]) => self.is_instance(value, &values[1], span),
            ("mark", [_, mark]) => {
                let function = function?;
                match mark.text()?.as_str() {
                    "static" => Callable { binding: Binding::Nothing, ..function },
                    "class" => Callable { binding: Binding::Class, ..function },
                    "property" => Callable { binding: Binding::Property, ..function },
                    "triton" => Callable { dialect: Dialect::Triton, ..function },
                    "cute function" => Callable { dialect: Dialect::DslFunction, ..function },
                    "cute kernel" => Callable { dialect: Dialect::DslKernel, ..function },
                    _ => return None,
                }
                .value()
            }
            ("autotune" | "heuristics", [_, given, pruning @ ..]) => {
                let mut function = function?;
                function.tunings.push(if word == "autotune" {
                    Tuning::Configurations(given.clone(), pruning.first().cloned().unwrap_or(Value::Null))
                } else {
                    Tuning::Heuristics(given.clone())
                });
                function.value()
            }
            ("hooked", [_, configurations]) => {
                let mut function = function?;
                function.tunings.push(Tuning::Hooked(configurations.clone()));
                function.value()
            }
            ("backward", [_, context, outputs]) => self.run_backward(&function?, context, outputs, span),
            _ => return None,
        })
    }

    /// Only numbers and lists are told apart. Of anything else, either answer is legal.
    fn is_instance(&mut self, value: &Value<'a>, kinds: &Value<'a>, span: Span) -> Value<'a> {
        let kinds = self.items(kinds).unwrap_or(vec![kinds.clone()]);
        let name = |kind: &Value<'a>| {
            kind.callable()
                .and_then(|callable| callable.code.decl())
                .map(|declaration| declaration.name)
                .or(self.label(kind))
        };
        let names: Vec<&str> =
            kinds.iter().filter_map(name).filter_map(|name| name.as_str().rsplit('.').next()).collect();
        let among = |own: &[&str]| if names.iter().any(|name| own.contains(name)) { Form::ONE } else { Form::ZERO };
        let holds = match value {
            Value::List(_) => among(&["list", "tuple", "Sequence", "Size", "Iterable"]),
            Value::Null => Form::ZERO,
            Value::Int(_) if self.python.dialect == Dialect::Host => among(&["int", "bool", "Number", "Integral"]),
            Value::Record(record) if self.things[record.thing].tensor.is_some() && names.contains(&"Tensor") => {
                Form::ONE
            }
            _ => {
                let spelled = format!("isinstance({}, {})", self.spell_value(value), names.join(" | "));
                self.flag(spelled.clone(), spelled)
            }
        };
        self.boolean(holds, span)
    }
}
