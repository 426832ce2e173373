//! The words in which packs say what a library's calls mean. `docs/packs.md` lists them.

use std::rc::Rc;

use super::meanings::Usage;
use super::memory::Home;
use super::things::Origin;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, BOOL, Function as Callee, Key, Overloads, Place, Pointer, Ty, Value};
use super::{Dispatch, Flow, Meaning, Mode, NodeId, Space, Transfer, Verb};
use crate::ir::{BinaryOp, Expr, Name, Segment};
use crate::lower::TENSOR_MAP;
use crate::source::Span;
use crate::symbolic::{Form, Function, IntType, Interval, Role};

impl<'a> Flow<'a, '_> {
    /// The value of a type that has only one, such as `Int<4>`.
    pub(super) fn static_value(&mut self, ty: &Ty<'a>, span: Span) -> Option<Value<'a>> {
        match ty {
            Ty::Of(value) => Some((**value).clone()),
            Ty::Named(named) if named.role == Role::Unresolved => {
                let place = self.by_pack(Usage::Construction(named.name), None, &named.arguments, &[], span)?;
                Some(self.load(&place))
            }
            _ => None,
        }
    }

    pub(super) fn builtin(&mut self, word: &'a Segment, args: &'a [Expr], span: Span) -> Option<Place<'a>> {
        let name = word.name.as_str().strip_prefix("__")?;
        let span = self.here(span);
        if name == "of" {
            let entities = self.template_arguments(word.args.as_deref()?);
            return Some(Place::Temporary(Value::List(
                entities.into_iter().map(|entity| self.entity_value(entity, span)).collect(),
            )));
        }
        if let ("then", [first, second]) = (name, args) {
            return Some(if matches!(self.value(first), Value::Void) { Place::default() } else { self.place(second) });
        }
        if name == "element_size" {
            let [Entity::Type(ty)] = &self.template_arguments(word.args.as_deref()?)[..] else { return None };
            let size =
                if matches!(ty, Ty::Void) { self.constant(0, IntType::U64, span) } else { self.size_of(ty, span) };
            return Some(Place::Temporary(Value::Int(size)));
        }
        let args = self.arguments(args);
        self.site = span;
        let result = match (name, args.as_slice()) {
            ("item" | "push" | "resize" | "begin", [(list, _), rest @ ..]) => {
                return Some(self.place_word(name, list, rest, span).unwrap_or_default());
            }
            ("data", [(list, _)]) if let Some(first) = self.place_word("begin", list, &[], span) => return Some(first),
            ("vector_of" | "sequence", args) => {
                let given = self.template_arguments(word.args.as_deref().unwrap_or(&[]));
                let element = if let [Entity::Type(element)] = &given[..] { element } else { &Ty::Unknown };
                self.vector_word(name, element, args, span)
            }
            ("launch", [kernel, grid, block, shared, rest @ ..]) => {
                self.launch(kernel, &[grid.clone(), block.clone(), shared.clone()], rest, span);
                self.boolean(Form::ONE, span)
            }
            ("made", [size, for_searches, parts @ ..]) => {
                let template = word.args.as_deref()?.first()?.path()?.plain()?;
                let (size, for_searches) = (self.load(&size.0), self.load(&for_searches.0));
                let parts = parts.iter().map(|part| self.load(&part.0)).collect();
                super::cute::object(super::value::cute::Object::Made { template, parts, size, for_searches })
            }
            ("function_named", [(_, literal)]) => {
                let name = Name::new(self.library.text(*literal).unwrap_or("").trim_matches('"'));
                let defined = self.library.defined_elsewhere(name);
                // The nearest file comes first.
                let candidates = defined
                    .iter()
                    .take(1)
                    .map(|(namespace, decl)| Callee { decl, scope: Scope::of_namespace(*namespace) });
                let found = Overloads { name, candidates: candidates.collect(), arguments: Vec::new(), this: None };
                if found.candidates.is_empty() { Value::Void } else { Value::Functions(Rc::new(found)) }
            }
            ("parsed", [(_, text)]) => {
                let name = format!("the number in {}", self.library.text(*text).unwrap_or("a text"));
                Value::Int(self.meant(name.clone(), name, Role::Input, Meaning::Other, Interval::ALL, IntType::I32))
            }
            ("swap", [first, second]) => self.swap([first, second], span),
            ("succeeds", args) => {
                self.unknown_call("a library's call", None, args, span);
                Value::Int(self.constant(0, IntType::I32, span))
            }
            ("launch_array", [kernel, config @ .., array]) => {
                let args = self.unpack(array).or_else(|| self.unknown_arguments(kernel));
                self.launch(kernel, config, &args.unwrap_or_default(), span);
                self.boolean(Form::ONE, span)
            }
            _ => {
                let values: Vec<Value<'a>> = args.iter().map(|(place, _)| self.load(place)).collect();
                let result = self.general_word(name, &values, span).or_else(|| self.memory_word(name, &values, span));
                let result = result.or_else(|| self.list_word(name, &values, span));
                let result = result.or_else(|| self.tensor_word(name, &values, span));
                result.or_else(|| self.layout_word(name, &values, span)).unwrap_or_default()
            }
        };
        Some(Place::Temporary(result))
    }

    fn entity_value(&mut self, entity: Entity<'a>, span: Span) -> Value<'a> {
        if let Entity::Type(ty) = &entity
            && let Some(value) = self.nested(None, |flow| flow.static_value(ty, span))
        {
            return value;
        }
        let place = self.as_place(entity, span);
        self.load(&place)
    }

    fn unknown_arguments(&mut self, kernel: &Argument<'a>) -> Option<Vec<Argument<'a>>> {
        let Value::Functions(found) = self.load(&kernel.0) else { return None };
        Some(vec![(Place::default(), kernel.1); found.candidates.first()?.decl.params().len()])
    }

    fn general_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            ("device", [which]) => {
                self.device.as_ref()?.variables.get(usize::try_from(self.known(which)?).ok()?)?.clone()
            }
            ("assume", [condition]) => {
                let holds = self.truth(condition, span);
                self.assume(holds, span);
                condition.clone()
            }
            // A macro that is only known by its name may as well check a status code.
            ("check", [condition @ Value::Int(node)]) if self.trace[*node].ty == Some(BOOL) => {
                return self.general_word("assume", values, span).map(|_| condition.clone());
            }
            ("min" | "max" | "gcd" | "ceil_div", [Value::Real(_), _] | [_, Value::Real(_)]) => Value::Real(None),
            ("min" | "max" | "gcd", [a, b]) => {
                let function = [Function::Min, Function::Max, Function::Gcd]
                    [["min", "max"].iter().position(|known| *known == name).unwrap_or(2)];
                let (a, b) = (self.number(a, span), self.number(b, span));
                Value::Int(self.extreme(function, a, b, span))
            }
            ("min" | "max", [Value::List(items)]) => {
                let (first, rest) = items.split_first()?;
                rest.iter().try_fold(first.clone(), |all, item| self.general_word(name, &[all, item.clone()], span))?
            }
            ("ceil_div", [Value::List(a), Value::List(b)]) => {
                let pairs = a.iter().zip(b.iter()).map(|(a, b)| self.general_word(name, &[a.clone(), b.clone()], span));
                let quotients: Vec<_> = pairs.collect::<Option<_>>()?;
                Value::List(quotients.into_iter().chain(a.iter().skip(b.len()).cloned()).collect())
            }
            ("ceil_div", [a, b]) => {
                let (a, b) = (self.number(a, span), self.number(b, span));
                Value::Int(self.ceiling(a, b, span))
            }
            ("ceil" | "floor", [value]) => Value::Real(self.ratio(value, span).map(|(top, bottom)| {
                let whole = if name == "ceil" {
                    self.ceiling(top, bottom, span)
                } else {
                    self.operate(BinaryOp::Div, top, bottom, span)
                };
                (whole, self.constant(1, IntType::I64, span))
            })),
            ("log2", [value]) => self.logarithm(value, span),
            ("root", [value]) => self.root(value, span),
            ("power", [base, exponent]) => self.power([base, exponent], span),
            ("real", _) => Value::Real(None),
            ("unknown", _) => {
                let inputs = values.iter().flat_map(|value| self.forms_in(value)).collect();
                self.opaque(
                    "a value from another thread",
                    &values.first().map(|value| self.type_of(value)).unwrap_or_default(),
                    inputs,
                )
            }
            // It gives nothing, so the macro goes on to run its lambda as any unknown call does.
            ("dispatch", [Value::Int(size), chooser, sizes @ ..]) => {
                let chooser = self.number(chooser, span);
                let [size, chooser] = [*size, chooser].map(|node| self.trace.algebra.as_symbol(self.trace[node].form));
                let values = sizes.iter().map(|size| self.known(size)).collect::<Option<_>>()?;
                self.trace.dispatches.push(Dispatch { size: size?, values, chooser, path: self.control.path });
                Value::Void
            }
            ("list", _) => Value::List(values.into()),
            ("part", [Value::Record(record), index]) => {
                self.things[record.thing].parts.get(usize::try_from(self.known(index)?).ok()?)?.clone()
            }
            ("part", [Value::List(items), index]) => items.get(usize::try_from(self.known(index)?).ok()?)?.clone(),
            ("data", [list @ Value::List(_)]) => list.clone(),
            ("vector", parts) => {
                let keys = ["x", "y", "z", "w"].map(|name| Key::Member(Name::new(name)));
                self.record(&Ty::Unknown, keys.into_iter().zip(parts.iter().cloned()).collect())
            }
            ("config", [grid, block, shared]) => {
                let fields = [("gridDim", grid), ("blockDim", block), ("dynamicSmemBytes", shared)];
                self.record(
                    &Ty::Unknown,
                    fields.map(|(name, value)| (Key::Member(Name::new(name)), value.clone())).into(),
                )
            }
            _ => return None,
        })
    }

    fn ceiling(&mut self, top: NodeId, bottom: NodeId, span: Span) -> NodeId {
        let (sum, one) = (self.operate(BinaryOp::Add, top, bottom, span), self.constant(1, IntType::I32, span));
        let top = self.operate(BinaryOp::Sub, sum, one, span);
        self.operate(BinaryOp::Div, top, bottom, span)
    }

    fn memory_word(&mut self, name: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (name, values) {
            ("copy", [to, from, bytes]) => {
                self.transfer(Verb::Copy, from, bytes, Mode::Read, span);
                self.transfer(Verb::Copy, to, bytes, Mode::Write, span);
                self.note_upload(to, from);
                to.clone()
            }
            ("fill", [to, bytes, value @ ..]) => {
                let before = self.trace.transfers.len();
                self.transfer(Verb::Fill, to, bytes, Mode::Write, span);
                let is_from_start =
                    matches!(to, Value::Pointer(pointer) if self.trace[pointer.offset].form == Form::ZERO);
                let byte = value.first().and_then(|value| self.known(value)).filter(|_| is_from_start);
                self.trace.transfers[before..].iter_mut().for_each(|fill| fill.byte = byte.map(|byte| byte as u8));
                to.clone()
            }
            ("update", [target]) => {
                let pointer = self.pointer(target, span)?;
                self.touch(&pointer, Mode::Write, span);
                self.forget_home(pointer.buffer);
                self.opaque("the result of an atomic operation", &pointer.target, vec![self.trace[pointer.offset].form])
            }
            ("spanning", [start @ Value::Pointer(pointer), bytes]) => {
                let bytes = self.number(bytes, span);
                let is_start = self.trace[pointer.offset].form == Form::ZERO;
                let extent = &mut self.buffer_mut(pointer.buffer).extent;
                *extent = extent.or(is_start.then_some(bytes));
                start.clone()
            }
            ("unwritten", [start @ Value::Pointer(pointer)]) => {
                self.buffer_mut(pointer.buffer).is_unwritten = true;
                start.clone()
            }
            ("typed", [cast, original]) => match cast {
                Value::Pointer(pointer) if !matches!(pointer.target, Ty::Void) => cast.clone(),
                _ => original.clone(),
            },
            ("tensor_map", []) => {
                let maps = &mut self.trace.tensor_maps;
                let number = maps.iter().position(|known| *known == span).unwrap_or(maps.len());
                maps.extend((number == maps.len()).then_some(span));
                Value::Int(self.constant(number as i128, IntType::I32, span))
            }
            ("opt_in", []) => {
                self.trace.opts_in = true;
                self.boolean(Form::ONE, span)
            }
            ("allocate", [bytes]) => {
                let (buffer, bytes) = (self.new_buffer(String::new(), span, Space::Global), self.number(bytes, span));
                self.buffer_mut(buffer).extent = Some(bytes);
                let pointer = self.start_of(buffer, Ty::Void);
                self.note_transfer(Verb::Allocate, &pointer, bytes, false, span);
                Value::Pointer(pointer)
            }
            // The rows of a pitched copy or fill, of which the last ends at its width.
            ("rows", [start, pitch, width, height]) => {
                let (pointer, one) = (self.pointer(start, span)?, self.constant(1, IntType::I32, span));
                let [pitch, width, height] = [pitch, width, height].map(|value| self.number(value, span));
                let rows = Some((self.trace[pitch].form, self.trace[height].form));
                let own = self.trace.transfers.iter_mut().rev().take_while(|transfer| transfer.span == span);
                own.filter(|transfer| transfer.buffer == pointer.buffer).for_each(|transfer| transfer.rows = rows);
                let before = self.operate(BinaryOp::Sub, height, one, span);
                let before = self.operate(BinaryOp::Mul, before, pitch, span);
                let offset = self.operate(BinaryOp::Add, pointer.offset, before, span);
                self.touch_bytes(&Pointer { offset, ..pointer }, self.trace[width].form, 1, Mode::Write, span);
                start.clone()
            }
            ("pitch", []) => {
                let thing = self.remembered(Origin::Spelled(format!("pitch {}", self.steps)), |flow| {
                    flow.thing("the pitch", Role::Input, Vec::new(), span)
                });
                Value::Int(self.as_meant(thing, Meaning::Pitch, Interval::POSITIVE, IntType::U64))
            }
            ("set", [Value::Pointer(target), value]) => {
                let keys = self.homes.get(&target.buffer).map_or(&[][..], |home| &home.keys);
                let member =
                    keys.iter().rev().find_map(|key| if let Key::Member(name) = key { Some(*name) } else { None });
                let name = match self.is_unset(target) {
                    true => member.unwrap_or(Name::new("an allocation")),
                    false => Name::new(&self.trace[target.buffer].name),
                };
                self.name_after(value, name, span);
                self.store(&Place::Memory(target.clone(), Vec::new(), span), value.clone(), span);
                value.clone()
            }
            ("hardware", [target @ Value::Pointer(pointer)]) => {
                self.escape(target);
                let told = self.at_home(pointer, &[]).map(|place| self.fetch(&place));
                told.into_iter().for_each(|value| self.give_meaning(&value, Meaning::Hardware));
                target.clone()
            }
            ("output" | "hardware", [target]) => {
                self.escape(target);
                target.clone()
            }
            _ => return None,
        })
    }

    /// Keeps a tensor map that is copied to the start of a buffer.
    fn note_upload(&mut self, to: &Value<'a>, from: &Value<'a>) {
        let (Value::Pointer(to), Value::Pointer(from)) = (to, from) else { return };
        self.uploads.remove(&to.buffer);
        if let Some(Home { slot, keys, ty: Ty::Class(class) }) = self.homes.get(&from.buffer).cloned()
            && class.decl.name == TENSOR_MAP
            && self.trace[to.offset].form == Form::ZERO
        {
            let map = self.fetch(&Place::Slot(slot, keys));
            self.uploads.insert(to.buffer, map);
        }
    }

    fn transfer(&mut self, verb: Verb, target: &Value<'a>, bytes: &Value<'a>, mode: Mode, span: Span) {
        let Some(pointer) = self.pointer(target, span) else { return };
        let bytes = self.number(bytes, span);
        self.note_transfer(verb, &pointer, bytes, mode == Mode::Write, span);
        self.touch_bytes(&pointer, self.trace[bytes].form, 1, mode, span);
        // An object that is cleared is about to be filled in, member by member.
        let is_object =
            self.homes.get(&pointer.buffer).is_some_and(|home| matches!(home.ty, Ty::Class(_) | Ty::Named(_)));
        if mode == Mode::Write && !(is_object && verb == Verb::Fill) {
            self.forget_home(pointer.buffer);
        }
    }

    fn note_transfer(&mut self, verb: Verb, pointer: &Pointer<'a>, bytes: NodeId, writes: bool, span: Span) {
        let mut scalar = pointer.target.clone();
        while let Ty::Array(inner, _) = scalar {
            scalar = Rc::unwrap_or_clone(inner);
        }
        let element = (!matches!(scalar, Ty::Void | Ty::Unknown))
            .then(|| self.size_of(&scalar, span))
            .map(|size| self.trace[size].form);
        if !self.quiet && self.control.live {
            let (buffer, path, run) = (pointer.buffer, self.control.path, self.run());
            self.trace.transfers.push(Transfer {
                verb,
                buffer,
                element,
                scalar: scalar.is_scalar(),
                offset: self.trace[pointer.offset].form,
                bytes,
                rows: None,
                writes,
                byte: None,
                path,
                span,
                run,
            });
        }
    }
}
