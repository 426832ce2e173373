//! Loads, stores and pointers. Variables keep their values; memory keeps only a record of who touched it.

use std::rc::Rc;

use super::things::{Origin, Thing};
use super::value::{Key, Place, Pointer, Record, Ty, UNSET, Value};
use super::{Access, Buffer, BufferId, Flow, Meaning, Mode, Move, NodeId, NodeKind, Space};
use crate::ir::{BinaryOp, Decl};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Role};

const MAX_HELPER_BYTES: usize = 800;

/// The variable that a buffer stands for.
#[derive(Clone)]
pub struct Home<'a> {
    pub slot: usize,
    pub keys: Vec<Key>,
    pub ty: Ty<'a>,
}

impl<'a> Flow<'a, '_> {
    pub(super) fn new_slot(&mut self, value: Value<'a>, ty: Ty<'a>) -> Place<'a> {
        self.slots.push((value, ty));
        Place::Slot(self.slots.len() - 1, Vec::new())
    }

    pub(super) fn set_slot(&mut self, slot: usize, value: Value<'a>) {
        let old = std::mem::replace(&mut self.slots[slot].0, value);
        self.trail.push((slot, old));
    }

    pub(super) fn new_buffer(&mut self, name: String, span: Span, space: Space) -> BufferId {
        let span = self.here(span);
        self.trace.buffers.push(Buffer {
            name,
            span,
            space,
            extent: None,
            element: None,
            tensor: None,
            paths: vec![self.control.path],
            escaped: false,
            is_unwritten: false,
            exposed: None,
            is_optional: false,
        });
        BufferId(self.trace.buffers.len() as u32 - 1)
    }

    pub(super) fn buffer_mut(&mut self, buffer: BufferId) -> &mut Buffer {
        &mut self.trace.buffers[buffer.0 as usize]
    }

    pub(super) fn start_of(&mut self, buffer: BufferId, target: Ty<'a>) -> Pointer<'a> {
        let offset = self.constant(0, IntType::I64, self.site);
        self.retarget(Pointer { buffer, offset, target: Ty::Void }, target)
    }

    /// Whether a pointer into a buffer cannot be null: that to a variable, and one that the host has allocated on every way.
    pub(super) fn is_present(&self, buffer: BufferId) -> bool {
        let own = &self.trace[buffer];
        self.homes.contains_key(&buffer) || own.is_unwritten && own.tensor.is_none() && !own.is_optional
    }

    /// Notes that a pointer into a buffer is null on another way. It is used only where it is set, so a check of its tensor
    /// on that way holds for each use.
    pub(super) fn make_optional(&mut self, buffer: BufferId) {
        self.buffer_mut(buffer).is_optional = true;
        if let Some(tensor) = self.trace[buffer].tensor.filter(|&own| self.trace[own].checked.is_some()) {
            self.tensor_mut(tensor).may_be_checked = true;
        }
    }

    pub(super) fn is_unset(&self, pointer: &Pointer<'a>) -> bool {
        self.trace[pointer.buffer].name == UNSET
    }

    pub(super) fn retarget(&mut self, pointer: Pointer<'a>, target: Ty<'a>) -> Pointer<'a> {
        if self.trace[pointer.buffer].element.is_none() && !matches!(target, Ty::Void | Ty::Unknown) {
            let mut scalar = &target;
            while let Ty::Array(inner, _) = scalar {
                scalar = inner;
            }
            let size = self.size_of(&scalar.clone(), self.site);
            self.buffer_mut(pointer.buffer).element = Some(self.trace[size].form);
        }
        Pointer { target, ..pointer }
    }

    /// Any value as a pointer. `None` for the null pointer.
    pub(super) fn pointer(&mut self, value: &Value<'a>, span: Span) -> Option<Pointer<'a>> {
        Some(match value {
            Value::Pointer(pointer) => pointer.clone(),
            Value::Null => return None,
            _ if self.known(value) == Some(0) => return None,
            Value::Record(record) => {
                let pointer = self.as_pointer(record.thing, record.ty.element().cloned().unwrap_or_default());
                if let Ty::Array(_, Some(_)) = record.ty {
                    // A member's last array may be longer than it says.
                    let size = Some(self.size_of(&record.ty, span)).filter(|_| !is_flexible(self, &record.ty));
                    self.buffer_mut(pointer.buffer).extent = size;
                }
                pointer
            }
            Value::Int(node) if let Some(pointer) = self.pointer_in(*node, span) => pointer,
            _ => {
                let thing = self.thing("a pointer that is not followed", Role::Opaque, self.forms_in(value), span);
                self.as_pointer(thing, Ty::Unknown)
            }
        })
    }

    /// The pointer that an integer was made from. A value of unknown type that leads a sum may be one too.
    pub(super) fn pointer_in(&mut self, node: NodeId, span: Span) -> Option<Pointer<'a>> {
        let form = self.trace[node].form;
        let (symbol, buffer) =
            self.trace.algebra.symbols(form).iter().find_map(|&symbol| match self.trace.meaning(symbol) {
                Meaning::Address(buffer) => Some((symbol, buffer)),
                _ => None,
            })?;
        let rest = self.trace.algebra.sub(form, self.trace.algebra.form_of(symbol));
        if self.trace.algebra.mentions(rest, symbol) {
            self.buffer_mut(buffer).escaped = true;
            return None;
        }
        let offset = self.node(rest, NodeKind::Convert { from: node, destination: false }, Some(IntType::I64), span);
        Some(Pointer { buffer, offset, target: Ty::Unknown })
    }

    /// The size of what a pointer points to.
    pub(super) fn stride_of(&mut self, pointer: &Pointer<'a>) -> Form {
        let size = match (&pointer.target, self.trace[pointer.buffer].element) {
            (Ty::Unknown, Some(known)) => return known,
            (Ty::Unknown, None) => self.unknown_size(format!("*{}", self.trace[pointer.buffer].name)),
            (target, _) => self.size_of(target, self.site),
        };
        self.trace[size].form
    }

    pub(super) fn advance(&mut self, pointer: &Pointer<'a>, index: NodeId, span: Span) -> Pointer<'a> {
        let (scale, span) = (self.stride_of(pointer), self.here(span));
        let bytes = self.trace.algebra.mul(self.trace[index].form, scale);
        let form = self.trace.algebra.add(self.trace[pointer.offset].form, bytes);
        if !self.defers_moves() {
            self.note_move(pointer, index, span);
        }
        let offset = self.node(form, NodeKind::Offset { base: pointer.offset, index }, Some(IntType::I64), span);
        Pointer { offset, ..pointer.clone() }
    }

    pub(super) fn note_move(&mut self, pointer: &Pointer<'a>, index: NodeId, span: Span) {
        if !self.quiet && self.control.live && !self.trace.algebra.is_static(self.trace[index].form) {
            let scale = self.stride_of(pointer);
            let (buffer, path, run) = (pointer.buffer, self.control.path, self.run());
            self.trace.moves.push(Move {
                buffer,
                index,
                scale,
                typed: !matches!(pointer.target, Ty::Unknown),
                scalar: pointer.target.is_scalar(),
                path,
                span,
                run,
            });
        }
    }

    pub(super) fn touch(&mut self, pointer: &Pointer<'a>, mode: Mode, span: Span) {
        let width = self.stride_of(pointer);
        let alignment = self.align_of(&pointer.target);
        self.touch_bytes(pointer, width, alignment, mode, span);
    }

    pub(super) fn touch_bytes(&mut self, pointer: &Pointer<'a>, width: Form, alignment: i128, mode: Mode, span: Span) {
        let Pointer { buffer, offset, .. } = *pointer;
        let sized = self.trace[buffer].extent.is_some();
        if !self.quiet && self.control.live && (sized || self.trace[buffer].space != Space::Local) {
            let (path, span, run) = (self.control.path, self.outside_helpers(span), self.run());
            let is_vector = |class: &super::value::Class<'a>| class.decl.span.is_in_pack();
            let lanes = if let Ty::Class(class) = &pointer.target
                && is_vector(class)
            {
                Some(super::value::data_members(class.decl).count() as i128)
            } else {
                None
            };
            self.trace.accesses.push(Access { buffer, offset, width, alignment, lanes, mode, path, span, run });
        }
    }

    /// The place of an access, or of the call that leads to it through short helpers in other files.
    fn outside_helpers(&self, span: Span) -> Span {
        let home = self.run().and_then(|run| self.trace.runs[run].kernel).map(|kernel| kernel.span.file);
        let is_helper = |decl: &Decl| {
            home.is_some_and(|home| home != decl.span.file) && decl.span.range().len() <= MAX_HELPER_BYTES
        };
        self.stack
            .iter()
            .rev()
            .take_while(|(callee, _)| is_helper(callee))
            .last()
            .map_or(self.here(span), |(_, call)| *call)
    }

    /// Notes that unknown code may now use whatever a value points to.
    pub(super) fn escape(&mut self, value: &Value<'a>) {
        match value {
            Value::Pointer(pointer) => {
                self.expose(value, true);
                self.buffer_mut(pointer.buffer).escaped = true;
                self.forget_home(pointer.buffer);
            }
            Value::Int(node) => {
                let pointer = self.pointer_in(*node, self.site);
                if let Some(pointer) = pointer {
                    self.buffer_mut(pointer.buffer).escaped = true;
                    self.expose(&Value::Pointer(pointer), true);
                }
            }
            Value::Record(record) => {
                self.things[record.thing].tensor.into_iter().for_each(|tensor| self.expose_tensor(tensor, true));
                record.fields.iter().for_each(|(_, field)| self.escape(field))
            }
            Value::Functions(_) | Value::Either(..) => self.trace.opts_in = true,
            Value::List(items) => items.iter().for_each(|element| self.escape(element)),
            Value::Cute(object) => {
                object.pointer().into_iter().for_each(|pointer| self.buffer_mut(pointer.buffer).escaped = true)
            }
            _ => {}
        }
    }

    /// Gives the variable behind a buffer a value from outside. What the host is told, such as the number of
    /// multiprocessors, is as free as a parameter.
    pub(super) fn forget_home(&mut self, buffer: BufferId) {
        if let Some(Home { slot, keys, ty }) = self.homes.get(&buffer).cloned() {
            self.expose(&self.slots[slot].0.clone(), true);
            let (role, place) =
                (if self.device.is_some() { Role::Opaque } else { Role::Input }, Place::Slot(slot, keys));
            let thing = self.thing(self.trace[buffer].name.clone(), role, Vec::new(), self.site);
            let value = match self.fetch(&place) {
                Value::List(items) if let Ty::Array(element, _) = &ty => Value::List(
                    items.iter().map(|_| self.opaque("an element of a vector", element, Vec::new())).collect(),
                ),
                _ if matches!(ty, Ty::Array(..)) && matches!(self.type_at(&place), Ty::Named(_)) => return,
                _ => self.typed(thing, &ty, self.site),
            };
            self.store(&place, value, self.site);
        }
    }

    pub(super) fn address_of(&mut self, place: &Place<'a>, name: &str, span: Span) -> Value<'a> {
        match place {
            Place::Memory(pointer, keys, _) if keys.is_empty() => Value::Pointer(pointer.clone()),
            Place::Memory(pointer, keys, _)
                if self.device.is_none()
                    && let Some(home) = self.at_home(pointer, keys) =>
            {
                self.address_of(&home, name, span)
            }
            Place::Temporary(Value::Void) => Value::Void,
            Place::Memory(pointer, ..) => {
                self.buffer_mut(pointer.buffer).escaped = true;
                let ty = Ty::Pointer(Rc::new(self.type_at(place)));
                self.opaque("the address of a member", &ty, vec![self.trace[pointer.offset].form])
            }
            Place::Temporary(value @ (Value::Functions(_) | Value::Either(..))) => value.clone(),
            Place::Temporary(value) => {
                let place = self.new_slot(value.clone(), self.type_of(value));
                self.address_of(&place, name, span)
            }
            Place::Slot(slot, keys) => {
                let ty = self.type_at(place);
                let buffer = self.new_buffer(name.into(), span, Space::Local);
                if let Ty::Array(_, Some(_)) = ty
                    && !is_flexible(self, &ty)
                {
                    self.buffer_mut(buffer).extent = Some(self.size_of(&ty, span));
                }
                self.homes.insert(buffer, Home { slot: *slot, keys: keys.clone(), ty: ty.clone() });
                Value::Pointer(self.start_of(buffer, ty))
            }
        }
    }

    pub(super) fn type_at(&mut self, place: &Place<'a>) -> Ty<'a> {
        let (ty, keys) = match place {
            Place::Temporary(value) => return self.type_of(value),
            Place::Slot(slot, keys) => match &self.slots[*slot] {
                (value, Ty::Unknown) | (value @ Value::Cute(_), _) => (self.type_of(value), keys),
                (_, ty) => (ty.clone(), keys),
            },
            Place::Memory(pointer, keys, _) => (pointer.target.clone(), keys),
        };
        match keys.iter().fold(ty, |ty, &key| self.part_type(&ty, key)) {
            // An item of a list has the type of its value.
            Ty::Unknown
                if matches!(place, Place::Slot(..))
                    && keys.iter().any(|key| matches!(key, Key::At(_)))
                    && self.device.is_none() =>
            {
                let value = self.fetch(place);
                self.type_of(&value)
            }
            ty => ty,
        }
    }

    pub(super) fn field(&mut self, whole: &Value<'a>, key: Key) -> Value<'a> {
        match (whole, key) {
            (Value::Record(record), _) => {
                record.fields.iter().find(|(other, _)| *other == key).map(|(_, value)| value.clone()).unwrap_or_else(
                    || {
                        // An element may be any of those that were stored, if either index is not a plain number.
                        let is_plain =
                            |key: Key| matches!(key, Key::At(index) if self.trace.algebra.as_constant(index).is_some());
                        let unsure = matches!(key, Key::At(_))
                            && record.fields.iter().any(|(other, _)| !is_plain(key) || !is_plain(*other));
                        let ty = self.part_type(&record.ty, key);
                        if let (true, Key::At(index)) = (unsure, key) {
                            return self.opaque("an element of a local array", &ty, vec![index]);
                        }
                        if matches!(ty, Ty::Float(_)) {
                            return Value::Real(None);
                        }
                        let thing = self.part(record.thing, key);
                        self.typed(thing, &ty, self.site)
                    },
                )
            }
            (Value::List(items), Key::At(index)) => {
                let index = self.trace.algebra.as_constant(index).and_then(|index| usize::try_from(index).ok());
                index.and_then(|index| items.get(index)).cloned().unwrap_or_default()
            }
            (Value::List(items), Key::Member(name)) => {
                let index = ["x", "y", "z", "first", "second"].iter().position(|member| name == *member);
                index.and_then(|index| items.get(index % 3)).cloned().unwrap_or_default()
            }
            _ => Value::Void,
        }
    }

    pub(super) fn member(&mut self, place: Place<'a>, key: Key) -> Place<'a> {
        let with_key = |mut keys: Vec<Key>| {
            keys.push(key);
            keys
        };
        match place {
            Place::Temporary(value) => Place::Temporary(self.field(&value, key)),
            Place::Slot(slot, keys) => Place::Slot(slot, with_key(keys)),
            Place::Memory(pointer, keys, span) => Place::Memory(pointer, with_key(keys), span),
        }
    }

    /// The variable, or the element of one, that a pointer leads to.
    pub(super) fn at_home(&mut self, pointer: &Pointer<'a>, more: &[Key]) -> Option<Place<'a>> {
        let Home { slot, mut keys, mut ty } = self.homes.get(&pointer.buffer)?.clone();
        let mut offset = self.trace[pointer.offset].form;
        while let Ty::Array(element, _) = ty.clone() {
            let size = self.size_of(&element, self.site);
            let (size, algebra) = (self.trace[size].form, &mut self.trace.algebra);
            let (index, rest) = match algebra.as_constant(offset).zip(algebra.as_constant(size)) {
                Some((bytes, size @ 1..)) => {
                    (algebra.constant(bytes.div_euclid(size)), algebra.constant(bytes.rem_euclid(size)))
                }
                _ => (algebra.quotient(offset, size)?, Form::ZERO),
            };
            keys.push(Key::At(index));
            (ty, offset) = ((*element).clone(), rest);
            if self.device.is_some() || matches!(pointer.target, Ty::Array(..)) {
                break;
            }
        }
        let alike = match (&ty, &pointer.target) {
            (Ty::Pointer(_), Ty::Pointer(_)) | (Ty::Unknown, _) | (_, Ty::Void) => true,
            (Ty::Class(own), Ty::Class(seen)) if self.derives(own, seen) || self.derives(seen, own) => true,
            (own, seen) => self.same(own, seen) != Some(false),
        };
        (offset == Form::ZERO && alike).then(|| Place::Slot(slot, [&keys, more].concat()))
    }

    /// The value at a place, as it is: an array stays one.
    pub(super) fn fetch(&mut self, place: &Place<'a>) -> Value<'a> {
        match place {
            Place::Temporary(value) => value.clone(),
            Place::Slot(slot, keys) => {
                keys.iter().fold(self.slots[*slot].0.clone(), |whole, &key| self.field(&whole, key))
            }
            Place::Memory(pointer, keys, _)
                if keys.is_empty()
                    && let Ty::Array(element, _) = &pointer.target =>
            {
                Value::Pointer(Pointer { target: (**element).clone(), ..pointer.clone() })
            }
            Place::Memory(pointer, keys, span) => {
                self.touch(pointer, Mode::Read, *span);
                if let Some(home) = self.at_home(pointer, keys) {
                    return self.fetch(&home);
                } else if matches!(pointer.target, Ty::Float(_)) {
                    return Value::Real(None);
                }
                let (buffer, offset) = (pointer.buffer, self.trace[pointer.offset].form);
                let thing = self.remembered(Origin::Loaded(buffer, offset), |flow| {
                    let Buffer { name, space, .. } = &flow.trace[buffer];
                    let role = match space {
                        Space::Global if flow.device.is_some() && !flow.trace[buffer].escaped => Role::Data,
                        Space::Global if flow.trace.algebra.has(offset, Role::Opaque) => Role::Opaque,
                        Space::Global if flow.device.is_some() => Role::Data,
                        Space::Global => Role::Input,
                        _ => Role::Opaque,
                    };
                    let name = match flow.trace.algebra.as_constant(offset) {
                        Some(0) if !keys.is_empty() => name.clone(),
                        Some(0) => format!("{name}[0]"),
                        _ => format!("{name}[..]"),
                    };
                    flow.thing(name, role, vec![offset], *span)
                });
                let whole = self.typed(thing, &pointer.target, *span);
                keys.iter().fold(whole, |whole, &key| self.field(&whole, key))
            }
        }
    }

    /// The value at a place. An array gives a pointer to its first element.
    pub(super) fn load(&mut self, place: &Place<'a>) -> Value<'a> {
        let value = self.fetch(place);
        let Value::Record(record) = &value else { return value };
        let Ty::Array(element, _) = &record.ty else { return value };
        let whole = match place {
            Place::Slot(slot, keys) if let Some(known) = self.arrays.get(&(*slot, keys.clone())) => {
                Value::Pointer(known.clone())
            }
            Place::Slot(slot, keys) => {
                let Thing { name, span, .. } = &self.things[record.thing];
                let start = self.address_of(place, &name.clone(), *span);
                let stays =
                    if keys.is_empty() { matches!(self.slots[*slot].1, Ty::Array(..)) } else { self.device.is_none() };
                if let (Value::Pointer(start), true) = (&start, stays) {
                    self.arrays.insert((*slot, keys.clone()), start.clone());
                }
                start
            }
            Place::Memory(pointer, keys, _) if let Some(home) = self.at_home(pointer, keys) => return self.load(&home),
            _ => value.clone(),
        };
        self.pointer(&whole, self.site)
            .map_or(Value::Null, |pointer| Value::Pointer(Pointer { target: (**element).clone(), ..pointer }))
    }

    pub(super) fn store(&mut self, place: &Place<'a>, value: Value<'a>, span: Span) {
        match place {
            Place::Temporary(_) => {}
            Place::Slot(slot, keys) => {
                let ty = if keys.is_empty() { self.slots[*slot].1.clone() } else { self.type_at(place) };
                let value = self.convert(value, &ty, span);
                if !keys.is_empty() && matches!(value, Value::Real(None)) && matches!(ty, Ty::Float(_)) {
                    return;
                }
                let updated = self.with_field(self.slots[*slot].0.clone(), keys, value);
                self.set_slot(*slot, updated);
            }
            Place::Memory(pointer, keys, at) => {
                self.touch(pointer, Mode::Write, *at);
                match self.at_home(pointer, keys) {
                    Some(home) => self.store(&home, value, span),
                    None => {
                        self.forget_home(pointer.buffer);
                        self.escape(&value);
                        if self.device.is_none() && keys.is_empty() && matches!(pointer.target, Ty::Int(_)) {
                            // The caller no longer chooses what a later load gives.
                            let stored = self.thing("a value that the host has stored", Role::Opaque, Vec::new(), span);
                            self.things
                                .replace(Origin::Loaded(pointer.buffer, self.trace[pointer.offset].form), stored);
                        }
                    }
                }
            }
        }
    }

    fn with_field(&mut self, whole: Value<'a>, keys: &[Key], value: Value<'a>) -> Value<'a> {
        let Some((&key, rest)) = keys.split_first() else { return value };
        let old = if rest.is_empty() { Value::Void } else { self.field(&whole, key) };
        let new = self.with_field(old, rest, value);
        let mut record = match whole {
            Value::Record(record) => Rc::unwrap_or_clone(record),
            Value::List(items) if let Some(list) = self.with_item(&items, key, new.clone()) => return list,
            _ => Record {
                thing: self.thing(UNSET, Role::Opaque, Vec::new(), self.site),
                ty: Ty::Unknown,
                fields: Vec::new(),
            },
        };
        let differs = |other: Key| match (key, other) {
            (Key::At(a), Key::At(b)) => {
                a != b && [a, b].iter().all(|&index| self.trace.algebra.as_constant(index).is_some())
            }
            _ => key != other,
        };
        record.fields.retain(|(other, _)| differs(*other));
        record.fields.push((key, new));
        Value::Record(Rc::new(record))
    }

    /// `pointer[index]`
    pub(super) fn element(&mut self, base: &Value<'a>, index: &Value<'a>, span: Span) -> Place<'a> {
        let Some(pointer) = self.pointer(base, span) else { return Place::default() };
        match self.binary(BinaryOp::Add, Value::Pointer(pointer), index.clone(), span) {
            Value::Pointer(pointer) => Place::Memory(pointer, Vec::new(), self.here(span)),
            _ => Place::default(),
        }
    }
}

/// Whether an array has one element or none, as those do that stand for a longer one.
fn is_flexible(flow: &Flow<'_, '_>, ty: &Ty<'_>) -> bool {
    matches!(ty, Ty::Array(_, Some(count)) if flow.trace.algebra.as_constant(flow.trace[*count].form).is_some_and(|length| length <= 1))
}
