//! Writes down what a launch hands to its kernel, so that the launch can be made concrete without the executor.

use std::rc::Rc;

use super::value::scope::{Entity, Scope};
use super::value::{BOOL, Class, Key, Place, Pointer, Ty, Value, data_members};
use super::{BufferId, Flow, Meaning, NodeId, PathId, TensorId};
use crate::ir::{BinaryOp, Builtin, Decl, Name, TemplateParam};
use crate::lower::Handed;
use crate::symbolic::{Form, Role};

/// How many scalars of one launch's arguments, and how many elements of one array among them, are handed over.
const MAX_LEAVES: usize = 600;
const MAX_ELEMENTS: i128 = 16;

pub type Symbolic<'a> = Handed<'a, Formula<'a>>;

#[derive(Clone)]
pub enum Formula<'a> {
    Number(NodeId),
    /// With its numerator and denominator, where it came from integers.
    Real(Option<(Form, Form)>),
    /// With an offset in bytes.
    Pointer(BufferId, Form),
    /// A type that nothing in reach settles, by its size.
    Type(Option<Form>),
    Either(Form, Box<[Symbolic<'a>; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Triton,
    CuteDsl,
}

#[derive(Clone)]
pub struct Handover<'a> {
    pub language: Language,
    /// The conditions of the host code alone.
    pub path: PathId,
    pub template: Vec<Symbolic<'a>>,
    pub arguments: Vec<Symbolic<'a>>,
    pub buffers: Vec<HandedBuffer>,
    /// Pairs of formulas that are one number.
    pub equal: Vec<(Form, Form)>,
    /// How many copies, fills and allocations come before it.
    pub transfers: usize,
    pub(super) leaves: usize,
}

#[derive(Clone)]
pub struct HandedBuffer {
    pub buffer: BufferId,
    pub bytes: Option<Form>,
    /// The size of an element, and its type.
    pub element: Option<Form>,
    pub builtin: Option<Builtin>,
    /// Those of its tensor, if its rank is known.
    pub sizes: Vec<Form>,
}

pub(super) fn builtin_of(ty: &Ty<'_>) -> Option<Builtin> {
    match *ty {
        Ty::Void => Some(Builtin::Void),
        Ty::Int(BOOL) => Some(Builtin::Bool),
        Ty::Int(int) => Some(Builtin::Int { bits: int.bits, signed: int.signed }),
        Ty::Float(bits) => Some(Builtin::Float { bits }),
        _ => None,
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn new_handover(&self, language: Language) -> Handover<'a> {
        let (template, arguments, buffers, equal) = Default::default();
        Handover {
            language,
            path: self.control.path,
            template,
            arguments,
            buffers,
            equal,
            transfers: self.trace.transfers.len(),
            leaves: 0,
        }
    }

    /// `scope` binds the kernel's parameters.
    pub(super) fn hand_over_to_cpp(
        &mut self,
        kernel: &'a Decl,
        scope: &Rc<Scope<'a>>,
        template: &[Entity<'a>],
    ) -> Handover<'a> {
        let mut handover = self.new_handover(Language::Cpp);
        self.quietly(|this| {
            let params = kernel.head().template.iter().map(Some).chain(std::iter::repeat(None));
            handover.template =
                template.iter().zip(params).map(|(entity, param)| this.handed_entity(entity, param)).collect();
            for param in kernel.params() {
                let items = match this.within(Rc::clone(scope), |this| this.local(param.name)) {
                    Some(Entity::Pack(items)) => items.to_vec(),
                    other => vec![other.unwrap_or(Entity::Place(Place::default()))],
                };
                for item in items {
                    let place = this.as_place(item, param.span);
                    let value = this.fetch(&place);
                    let handed = this.handed(&value, &mut handover);
                    handover.arguments.push(handed);
                }
            }
        });
        handover
    }

    fn handed_entity(&mut self, entity: &Entity<'a>, param: Option<&TemplateParam>) -> Symbolic<'a> {
        match entity {
            Entity::Pack(items) => Handed::List(items.iter().map(|item| self.handed_entity(item, param)).collect()),
            Entity::Type(ty) if param.is_none_or(|param| param.ty.is_none()) => {
                self.nested(Handed::Unknown, |this| this.handed_type(ty))
            }
            _ => {
                let place = self.as_place(entity.clone(), self.site);
                match self.load(&place) {
                    ref value @ (Value::Int(_) | Value::Record(_)) => {
                        Handed::Leaf(Formula::Number(self.number(value, self.site)))
                    }
                    Value::Functions(ref found) if let Some(first) = found.candidates.first() => {
                        let params = first.decl.head().template.iter().map(Some).chain(std::iter::repeat(None));
                        let own = found.arguments.iter().zip(params);
                        let arguments = own.map(|(entity, param)| self.handed_entity(entity, param)).collect();
                        Handed::Class {
                            namespace: first.scope.namespace,
                            outer: None,
                            name: first.decl.name,
                            arguments,
                        }
                    }
                    _ => Handed::Unknown,
                }
            }
        }
    }

    pub(super) fn handed_type(&mut self, ty: &Ty<'a>) -> Symbolic<'a> {
        let class = |this: &mut Self, namespace, outer, name, arguments: &[Entity<'a>], params: &[TemplateParam]| {
            let params = params.iter().map(Some).chain(std::iter::repeat(None));
            let arguments =
                arguments.iter().zip(params).map(|(entity, param)| this.handed_entity(entity, param)).collect();
            Handed::Class { namespace, outer, name, arguments }
        };
        match ty {
            _ if let Some(builtin) = builtin_of(ty) => Handed::Builtin(builtin),
            Ty::Pointer(target) => Handed::PointerTo(Box::new(self.handed_type(target))),
            Ty::Class(own) => {
                let outer = own.scope.class().cloned().map(|outer| Box::new(self.handed_type(&Ty::Class(outer))));
                let params = if own.decl.traits.specialization { &[][..] } else { &own.decl.head().template };
                class(self, own.scope.namespace, outer, own.decl.name, &own.arguments, params)
            }
            Ty::Named(named)
                if named.role == Role::Unresolved
                    && let Some(namespace) = self.library.hidden_home(named.name) =>
            {
                class(self, namespace, None, named.name, &named.arguments, &[])
            }
            Ty::Of(value) => self.handed_type_of(value),
            Ty::Named(named) if !named.arguments.is_empty() => {
                class(self, Name::new(""), None, named.name, &named.arguments, &[])
            }
            Ty::Named(_) => {
                let size = self.size_of(ty, self.site);
                Handed::Leaf(Formula::Type(Some(self.trace[size].form)))
            }
            Ty::Unknown => Handed::Leaf(Formula::Type(None)),
            _ => Handed::Class { namespace: Name::new(""), outer: None, name: Name::new(""), arguments: Vec::new() },
        }
    }

    pub(super) fn handed(&mut self, value: &Value<'a>, handover: &mut Handover<'a>) -> Symbolic<'a> {
        handover.leaves += 1;
        match value {
            _ if handover.leaves > MAX_LEAVES => Handed::Unknown,
            Value::Int(node) if handover.language == Language::CuteDsl && self.measures_a_tensor(*node) => {
                Handed::RunTime(Box::new(Handed::Leaf(Formula::Number(*node))))
            }
            Value::Int(node)
                if self.is_address(*node)
                    && let Some(pointer) = self.pointer_in(*node, self.site) =>
            {
                self.handed_pointer(&pointer, handover)
            }
            Value::Int(node) => Handed::Leaf(Formula::Number(*node)),
            Value::Real(ratio) => {
                Handed::Leaf(Formula::Real(ratio.map(|(top, bottom)| (self.trace[top].form, self.trace[bottom].form))))
            }
            Value::Null => Handed::Null,
            Value::Pointer(pointer) if self.is_unset(pointer) => Handed::Unknown,
            Value::Pointer(pointer)
                if self.trace[pointer.offset].form == Form::ZERO
                    && let Some(map) = self.uploads.get(&pointer.buffer).cloned() =>
            {
                Handed::PointerTo(Box::new(self.handed(&map, handover)))
            }
            Value::Pointer(pointer) => self.handed_pointer(pointer, handover),
            _ if handover.language == Language::CuteDsl
                && let Some(handed) = self.handed_to_dsl(value, handover) =>
            {
                handed
            }
            Value::List(items) => Handed::List(items.iter().map(|item| self.handed(item, handover)).collect()),
            Value::Either(condition, both) => Handed::Leaf(Formula::Either(
                *condition,
                Box::new(both.each_ref().map(|side| self.handed(side, handover))),
            )),
            _ if self.python.is_running() => self.handed_object(value, handover),
            Value::Closure(lambda, scope) => self.closure_value(lambda, scope, handover),
            Value::Cute(_) => self.handed_fields(value, handover),
            Value::Record(record) => match (&record.ty, self.things[record.thing].tensor) {
                (_, Some(tensor)) => self.handed_accessor(tensor, handover),
                (Ty::Array(element, Some(count)), _) if !matches!(**element, Ty::Float(_)) => {
                    let count = self.trace.algebra.as_constant(self.trace[*count].form).unwrap_or(0).min(MAX_ELEMENTS);
                    let keys: Vec<Key> = (0..count).map(|at| Key::At(self.trace.algebra.constant(at))).collect();
                    Handed::List(keys.into_iter().map(|key| self.handed_part(value, key, handover)).collect())
                }
                // Of a type that is the caller's to choose, a value with no members is a number.
                (Ty::Named(named), _)
                    if named.role == Role::Constant && named.arguments.is_empty() && record.fields.is_empty() =>
                {
                    let is_integer = self.things[record.thing].number.is_some();
                    Handed::Leaf(if is_integer {
                        Formula::Number(self.number(value, self.site))
                    } else {
                        Formula::Real(None)
                    })
                }
                (ty, _) => {
                    let mut names = Vec::from_iter(
                        record
                            .fields
                            .iter()
                            .filter_map(|field| if let Key::Member(name) = field.0 { Some(name) } else { None }),
                    );
                    if let Ty::Class(class) = ty {
                        self.add_member_names(class, &mut names);
                    }
                    Handed::Record(
                        names
                            .into_iter()
                            .map(|name| (name, self.handed_part(value, Key::Member(name), handover)))
                            .collect(),
                    )
                }
            },
            _ => Handed::Unknown,
        }
    }

    /// Whether a number is the address of a buffer, plus anything.
    fn is_address(&self, node: NodeId) -> bool {
        let algebra = &self.trace.algebra;
        let is_base = |atom: Form| {
            algebra.as_symbol(atom).is_some_and(|own| matches!(self.trace.meaning(own), Meaning::Address(_)))
        };
        let mut terms = algebra.each_summand(self.trace[node].form);
        !self.python.is_running()
            && terms.any(|term| term.factor == 1 && matches!(term.atoms[..], [only] if is_base(only)))
    }

    fn handed_part(&mut self, whole: &Value<'a>, key: Key, handover: &mut Handover<'a>) -> Symbolic<'a> {
        let part = self.field(whole, key);
        self.nested(Handed::Unknown, |this| this.handed(&part, handover))
    }

    fn add_member_names(&mut self, class: &Rc<Class<'a>>, names: &mut Vec<Name>) {
        let new: Vec<Name> =
            data_members(class.decl).map(|member| member.name).filter(|name| !names.contains(name)).collect();
        names.extend(new);
        for base in self.bases(class).iter() {
            if let Ty::Class(base) = base {
                self.nested((), |this| this.add_member_names(base, names));
            }
        }
    }

    /// ATen's accessors hold a pointer, sizes and strides.
    fn handed_accessor(&mut self, tensor: TensorId, handover: &mut Handover<'a>) -> Symbolic<'a> {
        let Some(rank) = self.trace[self.shaped(tensor)].rank else { return Handed::Unknown };
        let (data, span) = (self.viewed_data(tensor).unwrap_or_else(|| self.data(tensor, self.site)), self.site);
        let number = |node| Handed::Leaf(Formula::Number(node));
        let sizes = Handed::List((0..rank).map(|axis| number(self.size(tensor, axis))).collect());
        let strides = Handed::List((0..rank).map(|axis| number(self.stride(tensor, axis, span))).collect());
        let fields = [("data_", self.handed_pointer(&data, handover)), ("sizes_", sizes), ("strides_", strides)];
        Handed::Record(fields.map(|(name, field)| (Name::new(name), field)).into())
    }

    fn handed_pointer(&mut self, pointer: &Pointer<'a>, handover: &mut Handover<'a>) -> Symbolic<'a> {
        let (buffer, offset) = (pointer.buffer, self.trace[pointer.offset].form);
        if handover.buffers.iter().all(|known| known.buffer != buffer) {
            let described = self.describe_buffer(pointer, handover);
            handover.buffers.push(described);
        }
        // A pointer that is not followed has a symbol for its offset.
        let is_lost = self.trace[buffer].extent.is_none()
            && self.trace[buffer].tensor.is_none()
            && self.trace.algebra.has(offset, Role::Opaque);
        Handed::Leaf(Formula::Pointer(buffer, if is_lost { Form::ZERO } else { offset }))
    }

    fn describe_buffer(&mut self, pointer: &Pointer<'a>, handover: &mut Handover<'a>) -> HandedBuffer {
        let (buffer, span, is_python) = (pointer.buffer, self.site, self.python.is_running());
        let is_element = pointer.target.is_scalar() || matches!(&pointer.target, Ty::Named(_) | Ty::Class(_));
        let seen = is_element.then(|| self.stride_of(pointer));
        let Some(tensor) = self.trace[buffer].tensor else {
            let bytes = self.trace[buffer].extent.map(|extent| self.trace[extent].form);
            return HandedBuffer {
                buffer,
                bytes,
                element: seen.or(self.trace[buffer].element),
                builtin: builtin_of(&pointer.target),
                sizes: Vec::new(),
            };
        };
        let own = &self.trace[tensor];
        let (builtin, asked) = (if is_python { own.builtin } else { builtin_of(&pointer.target) }, own.asked_element);
        let alike = own.typed_like.and_then(|other| self.trace[other].element.or(self.trace[other].asked_element));
        // A vector only carries elements. An earlier cast may have said what those are.
        let is_vector = matches!(&pointer.target, Ty::Class(class) if class.decl.span.is_in_pack() && data_members(class.decl).nth(1).is_some());
        let seen = if is_vector { self.trace[buffer].element.filter(|&first| Some(first) != seen) } else { seen };
        let element = if is_python { self.trace[buffer].element } else { own.element.or(seen).or(asked).or(alike) };
        handover.equal.extend(asked.zip(element).filter(|(asked, element)| asked != element));
        let shaped = self.shaped(tensor);
        let size = |this: &mut Self, axis| if is_python { this.py_size(tensor, axis) } else { this.size(tensor, axis) };
        // Code that asks for a further axis takes the tensor for another than the one whose rank was checked.
        let rank = self.trace[shaped].rank.filter(|&rank| self.trace[shaped].sizes.iter().all(|size| size.0 < rank));
        let sizes: Vec<NodeId> = (0..rank.unwrap_or(0)).map(|axis| size(self, axis)).collect();
        let count = sizes.iter().copied().reduce(|product, size| self.operate(BinaryOp::Mul, product, size, span));
        let count = count.or(self.counted(shaped)).map(|count| self.trace[count].form).or_else(|| {
            let symbol = self.trace.symbols().find(|&symbol| self.trace.meaning(symbol) == Meaning::Count(shaped));
            symbol.map(|symbol| self.trace.algebra.form_of(symbol))
        });
        // An element that nothing has typed is one of the kernel's own type, if that is open too.
        let open = handover
            .template
            .iter()
            .find_map(|argument| if let Handed::Leaf(Formula::Type(size)) = argument { *size } else { None });
        let element = element.or(open);
        let bytes = count.zip(element).map(|(count, element)| self.trace.algebra.mul(count, element));
        HandedBuffer {
            buffer,
            bytes,
            element,
            builtin,
            sizes: sizes.into_iter().map(|size| self.trace[size].form).collect(),
        }
    }
}
