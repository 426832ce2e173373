//! Triton's accesses: through blocks of pointers with masks, and through block pointers with boundary checks.

use crate::host::things::Origin;
use crate::host::value::python::Dialect;
use crate::host::value::{Key, Pointer, Record, Ty, Value};
use crate::host::{Flow, GuardKind, Meaning, Mode, NodeId, NodeKind, Position};
use crate::ir::{BinaryOp, Name};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

/// The members of a block pointer. The last is a number whose place is that of the call that made it.
const PARTS: [&str; 6] = ["base", "shape", "strides", "offsets", "block_shape", "(place)"];

impl<'a> Flow<'a, '_> {
    pub(super) fn triton_word(&mut self, word: &str, values: &[Value<'a>], span: Span) -> Option<Value<'a>> {
        Some(match (word, values) {
            ("program" | "programs", [axis]) => {
                let triple = self.device.as_ref()?.variables[if word == "program" { 1 } else { 3 }].clone();
                let name = ["x", "y", "z"].get(usize::try_from(self.known(axis)?).ok()?)?;
                let index = self.field(&triple, Key::Member(Name::new(name)));
                let index = self.number(&index, span);
                Value::Int(self.node(self.trace[index].form, self.trace[index].kind, Some(IntType::I32), span))
            }
            ("arange", [start, stop]) => {
                let [start, stop] = [start, stop].map(|bound| self.py_number(bound, span));
                let from_zero = self.trace[start].form == Form::ZERO;
                let length = if from_zero { stop } else { self.py_operate(BinaryOp::Sub, stop, start, span) };
                if self.trace.algebra.as_constant(self.trace[length].form) == Some(1) {
                    return Some(Value::Int(start));
                }
                let lane = self.arange(length, 0, span);
                Value::Int(if from_zero { lane } else { self.py_operate(BinaryOp::Add, start, lane, span) })
            }
            ("transpose", [block]) => self.move_dimensions(block, &|old| if old < 2 { 1 - old } else { old }),
            ("where", [condition, a, b]) => {
                let holds = self.py_truth(condition, span);
                match self.trace.algebra.as_constant(holds) {
                    Some(known) => if known != 0 { a } else { b }.clone(),
                    None => self.merge(holds, a, b),
                }
            }
            ("block", [_, _, _, _, _]) => {
                let place = Value::Int(self.literal(0, span));
                let fields = PARTS
                    .iter()
                    .zip(values.iter().chain([&place]))
                    .map(|(part, value)| (Key::Member(Name::new(part)), value.clone()))
                    .collect();
                let thing = self.remembered(Origin::Spelled("a block pointer".into()), |flow| {
                    flow.thing("a block pointer", Role::Opaque, Vec::new(), span)
                });
                Value::Record(Record { thing, ty: Ty::Unknown, fields }.into())
            }
            ("moved", [Value::Record(block), offsets]) if block.fields.len() == PARTS.len() => {
                let mut block = (**block).clone();
                block.fields[3].1 = offsets.clone();
                Value::Record(block.into())
            }
            ("load" | "store", [target, mask, checked]) => {
                let mode = if word == "load" { Mode::Read } else { Mode::Write };
                self.distribute(target, span, &mut |flow, target| flow.triton_access(target, mask, checked, mode, span))
            }
            _ => return None,
        })
    }

    fn triton_access(
        &mut self,
        target: &Value<'a>,
        mask: &Value<'a>,
        checked: &Value<'a>,
        mode: Mode,
        span: Span,
    ) -> Value<'a> {
        let (path, live) = (self.control.path, self.control.live);
        let operands = match target {
            Value::Pointer(_) => Some(vec![target.clone(), self.mask(mask, span)]),
            Value::Record(block) if block.fields.len() == PARTS.len() && matches!(mask, Value::Null) => {
                self.block_operands(block, checked)
            }
            _ => None,
        };
        let operands = operands.map(|operands| self.enter_lanes(&Value::List(operands.into())));
        let loaded = match &operands {
            Some(Value::List(list))
                if let [Value::Pointer(pointer), Value::Int(mask), coordinates @ ..] = &list[..] =>
            {
                self.guard(self.trace[*mask].form, GuardKind::Branch, self.trace[*mask].span);
                self.note_access(pointer, coordinates, mode, span);
                self.loaded(pointer)
            }
            _ => self.unknown("a value that is loaded from an unknown place", &[Value::Void]),
        };
        (self.control.path, self.control.live) = (path, live);
        loaded
    }

    fn mask(&mut self, mask: &Value<'a>, span: Span) -> Value<'a> {
        let (holds, span) = match mask {
            Value::Null => (Form::ONE, span),
            Value::Either(condition, both) => {
                let [a, b] = both.each_ref().map(|side| self.mask(side, span));
                return self.merge(*condition, &a, &b);
            }
            Value::Int(node) => (self.py_truth(mask, span), self.trace[*node].span),
            _ => (self.py_truth(mask, span), span),
        };
        self.boolean(holds, span)
    }

    /// A block pointer as a pointer, a mask, and for each dimension an index and an extent.
    fn block_operands(&mut self, block: &Record<'a>, checked: &Value<'a>) -> Option<Vec<Value<'a>>> {
        let [base, shape, strides, offsets, sizes, Value::Int(place)] =
            <[Value<'a>; 6]>::try_from(block.fields.iter().map(|(_, value)| value.clone()).collect::<Vec<_>>()).ok()?
        else {
            return None;
        };
        let (rank, span) = (self.items(&sizes)?.len(), self.trace[place].span);
        let [shape, strides, offsets, sizes] = [shape, strides, offsets, sizes].map(|list| {
            self.unpacked(&list, rank).iter().map(|entry| self.py_number(entry, span)).collect::<Vec<NodeId>>()
        });
        let checked = self.items(checked).unwrap_or(vec![checked.clone()]);
        let (mut pointer, mut mask, mut coordinates) =
            (self.distribute(&base, span, &mut |_, side| side.clone()), Form::ONE, Vec::new());
        for axis in 0..rank {
            let lane = self.arange(sizes[axis], rank - 1 - axis, span);
            let index = self.py_operate(BinaryOp::Add, offsets[axis], lane, span);
            // Triton multiplies by a block pointer's strides in 64 bits.
            let [wide, stride] = [index, strides[axis]].map(|factor| self.with_width(factor, Some(IntType::I64)));
            let step = Value::Int(self.operate(BinaryOp::Mul, wide, stride, span));
            pointer = self.py_binary(BinaryOp::Add, &pointer, &step, span);
            if checked.iter().any(|entry| {
                self.known(entry).is_none_or(|number| number == axis as i128) && !matches!(entry, Value::Null)
            }) {
                let below = self.trace.algebra.stated_less(self.trace[index].form, self.trace[shape[axis]].form);
                mask = self.trace.algebra.both(mask, below);
            }
            coordinates.push(Value::List([Value::Int(index), Value::Int(shape[axis]), Value::Int(place)].into()));
        }
        Some([vec![pointer, self.boolean(mask, span)], coordinates].concat())
    }

    /// Pointer arithmetic counts only here, where it is known which lanes take part.
    fn note_access(&mut self, pointer: &Pointer<'a>, coordinates: &[Value<'a>], mode: Mode, span: Span) {
        let steps = self.trace.ancestry(
            pointer.offset,
            |node, operand| !matches!(node.kind, NodeKind::Offset { index, .. } if index == operand),
        );
        for step in steps.into_iter().rev().map(|step| self.trace[step]).collect::<Vec<_>>() {
            if let NodeKind::Offset { index, .. } = step.kind {
                self.note_move(pointer, index, step.span);
            }
        }
        for coordinate in coordinates {
            if let Value::List(parts) = coordinate
                && let [Value::Int(index), Value::Int(extent), Value::Int(place)] = parts[..]
            {
                let position = Position {
                    index: self.trace[index].form,
                    extent: self.trace[extent].form,
                    view: self.trace[place].span,
                    cut: self.trace[place].span,
                };
                self.trace.positions.entry(pointer.offset).or_default().push(position);
            }
        }
        self.touch(pointer, mode, span);
    }

    /// What memory holds is taken for an integer of 32 bits, until a cast or a float says otherwise.
    fn loaded(&mut self, pointer: &Pointer<'a>) -> Value<'a> {
        let (buffer, offset) = (pointer.buffer, self.trace[pointer.offset].form);
        let role = if self.trace.algebra.has(offset, Role::Opaque) { Role::Opaque } else { Role::Data };
        let thing = self.remembered(Origin::Loaded(buffer, offset), |flow| {
            flow.thing(format!("{}[..]", flow.trace[buffer].name), role, vec![offset], flow.site)
        });
        Value::Int(self.as_meant(thing, Meaning::Loaded, Interval::ALL, IntType::I32))
    }

    pub(in crate::host) fn defers_moves(&self) -> bool {
        self.python.dialect == Dialect::Triton
    }
}
