//! Types: resolving them, comparing them, spelling them and measuring them.

use std::rc::Rc;

use super::value::scope::{Entity, Scope};
use super::value::{BOOL, Class, Key, Place, Ty, Value, data_members};
use super::{Flow, Meaning, NodeId, NodeKind};
use crate::ir::{Builtin, Decl, Detail, Placement, TypeExpr};
use crate::source::Span;
use crate::symbolic::{Form, IntType, Interval, Role};

pub fn builtin<'a>(ty: Builtin) -> Ty<'a> {
    match ty {
        Builtin::Void => Ty::Void,
        Builtin::Bool => Ty::Int(BOOL),
        Builtin::Int { bits, signed } => Ty::Int(IntType { bits, signed }),
        Builtin::Float { bits } => Ty::Float(bits),
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn resolve(&mut self, written: &'a TypeExpr) -> Ty<'a> {
        match written {
            TypeExpr::Builtin(ty) => builtin(*ty),
            TypeExpr::Named(path) => match self.lookup(path) {
                Entity::Type(ty) => ty,
                _ => Ty::Unknown,
            },
            TypeExpr::Const(inner) | TypeExpr::Volatile(inner) | TypeExpr::Reference { target: inner, .. } => {
                self.resolve(inner)
            }
            TypeExpr::Pointer(target) => Ty::Pointer(Rc::new(self.resolve(target))),
            TypeExpr::Array(element, count) => {
                let count = count.as_ref().map(|count| {
                    let value = self.quietly(|flow| flow.value(count));
                    self.number(&value, count.span)
                });
                Ty::Array(Rc::new(self.resolve(element)), count)
            }
            TypeExpr::Decltype(expr) => self.quietly(|flow| {
                let place = flow.place(expr);
                flow.type_at(&place)
            }),
            TypeExpr::Auto | TypeExpr::FunctionPointer | TypeExpr::Keywords | TypeExpr::Unsupported(_) => Ty::Unknown,
        }
    }

    pub(super) fn type_of(&self, value: &Value<'a>) -> Ty<'a> {
        match value {
            Value::Void | Value::Null => Ty::Unknown,
            Value::Int(_) if self.is_static_number(value) && !self.python.is_running() => {
                Ty::Of(Rc::new(value.clone()))
            }
            Value::Int(node) => self.trace[*node].ty.map_or(Ty::Unknown, Ty::Int),
            Value::Real(_) => Ty::Float(32),
            Value::Pointer(pointer) => Ty::Pointer(Rc::new(pointer.target.clone())),
            Value::Record(record) => record.ty.clone(),
            _ => Ty::Of(Rc::new(value.clone())),
        }
    }

    pub(super) fn part_type(&mut self, whole: &Ty<'a>, key: Key) -> Ty<'a> {
        match (whole, key) {
            (Ty::Class(class), Key::Member(name)) => self.member_type(class, name).unwrap_or_default(),
            (Ty::Array(element, _), Key::At(_)) => (**element).clone(),
            _ => Ty::Unknown,
        }
    }

    /// `None` where that depends on something unknown.
    pub(super) fn same(&mut self, a: &Ty<'a>, b: &Ty<'a>) -> Option<bool> {
        match (a, b) {
            (Ty::Named(x), Ty::Named(y)) if x.spelling == y.spelling => Some(true),
            (Ty::Unknown | Ty::Of(_), _) | (_, Ty::Unknown | Ty::Of(_)) => None,
            (Ty::Named(named), _) | (_, Ty::Named(named)) if named.role != Role::Unresolved => None,
            (Ty::Void, Ty::Void) => Some(true),
            (Ty::Int(x), Ty::Int(y)) => Some(x == y),
            (Ty::Float(x), Ty::Float(y)) => Some(x == y),
            (Ty::Pointer(x), Ty::Pointer(y)) | (Ty::Array(x, _), Ty::Array(y, _)) => self.same(x, y),
            (Ty::Class(x), Ty::Class(y)) if x.id == y.id => Some(true),
            (Ty::Class(x), Ty::Class(y)) if x.decl.name == y.decl.name => self.same_lists(&x.arguments, &y.arguments),
            (Ty::Named(_), _) | (_, Ty::Named(_)) => None,
            _ => Some(false),
        }
    }

    pub(super) fn same_lists(&mut self, a: &[Entity<'a>], b: &[Entity<'a>]) -> Option<bool> {
        let mut all = Some(true);
        for pair in a.iter().zip(b) {
            let same = match pair {
                (Entity::Type(x), Entity::Type(y)) => self.same(x, y),
                (Entity::Place(Place::Temporary(Value::Int(x))), Entity::Place(Place::Temporary(Value::Int(y)))) => {
                    let equal = self.trace.algebra.equal(self.trace[*x].form, self.trace[*y].form);
                    self.trace.algebra.as_constant(equal).map(|truth| truth != 0)
                }
                _ => None,
            };
            if same == Some(false) {
                return same;
            }
            all = all.and(same);
        }
        all
    }

    pub(super) fn spell_type(&self, ty: &Ty<'a>) -> String {
        match ty {
            Ty::Unknown => "?".into(),
            Ty::Void => "void".into(),
            Ty::Int(BOOL) => "bool".into(),
            Ty::Int(int) => format!("{}int{}_t", if int.signed { "" } else { "u" }, int.bits),
            Ty::Float(32) => "float".into(),
            Ty::Float(64) => "double".into(),
            Ty::Float(bits) => format!("_Float{bits}"),
            Ty::Pointer(target) => self.spell_type(target) + " *",
            Ty::Array(element, count) => {
                format!(
                    "{}[{}]",
                    self.spell_type(element),
                    count.map(|count| self.spell_value(&Value::Int(count))).unwrap_or_default()
                )
            }
            Ty::Class(class) => self.classes.spellings[class.id].clone(),
            Ty::Named(named) => named.spelling.clone(),
            Ty::Of(value) => self.spell_value(value),
        }
    }

    pub(super) fn spell_value(&self, value: &Value<'a>) -> String {
        match value {
            Value::Int(node) if let Some(text) = self.spell_string(*node) => text.into(),
            Value::Int(node) => self.trace.algebra.spell(self.trace[*node].form),
            Value::Record(record) => self.things[record.thing].name.to_string(),
            Value::Pointer(pointer) => {
                format!("{} + {}", self.trace[pointer.buffer].name, self.spell_value(&Value::Int(pointer.offset)))
            }
            Value::Functions(overloads) => format!("{}{}", overloads.name, self.spell_arguments(&overloads.arguments)),
            Value::List(items) => {
                format!("({})", items.iter().map(|element| self.spell_value(element)).collect::<Vec<_>>().join(", "))
            }
            Value::Closure(lambda, _) => {
                format!("lambda{}", lambda.body.first().map_or(0, |statement| statement.span.start))
            }
            Value::Cute(object) => self.spell_object(object),
            Value::Python(_) if let Some(label) = self.label(value) => label.to_string(),
            _ => "?".into(),
        }
    }

    pub(super) fn spell_arguments(&self, arguments: &[Entity<'a>]) -> String {
        let spell = |entity: &Entity<'a>| match entity {
            Entity::Type(ty) => self.spell_type(ty),
            Entity::Place(Place::Temporary(value)) => self.spell_value(value),
            Entity::Pack(items) => self.spell_arguments(items),
            _ => "?".into(),
        };
        if arguments.is_empty() {
            String::new()
        } else {
            format!("<{}>", arguments.iter().map(spell).collect::<Vec<_>>().join(", "))
        }
    }

    pub(super) fn unknown_size(&mut self, spelling: String) -> NodeId {
        let name = ["sizeof(", &spelling, ")"].concat();
        self.meant(name.clone(), name, Role::Constant, Meaning::SizeOf, Interval::POSITIVE, IntType::U64)
    }

    pub(super) fn size_of(&mut self, ty: &Ty<'a>, span: Span) -> NodeId {
        let form = self.measure(ty).0;
        self.node(
            form,
            NodeKind::SizeOf {
                pointer: matches!(ty, Ty::Pointer(_)),
                scalar: ty.is_scalar() || matches!(ty, Ty::Class(class) if class.decl.span.is_in_pack()),
            },
            Some(IntType::U64),
            span,
        )
    }

    pub(super) fn align_of(&mut self, ty: &Ty<'a>) -> i128 {
        self.measure(ty).1
    }

    /// A type's size, and the alignment that it is known to need.
    fn measure(&mut self, ty: &Ty<'a>) -> (Form, i128) {
        let bytes = match ty {
            Ty::Void => 1,
            Ty::Int(int) => i128::from(int.bits.div_ceil(8)),
            Ty::Float(bits) => i128::from(bits / 8),
            Ty::Pointer(_) => 8,
            Ty::Array(element, Some(count)) => {
                let (size, alignment) = self.measure(element);
                return (self.trace.algebra.mul(size, self.trace[*count].form), alignment);
            }
            Ty::Class(class) if let Some(known) = self.measure_class(class) => return known,
            Ty::Unknown => {
                let size = self.opaque("the size of an unknown type", &Ty::Int(IntType::U64), Vec::new());
                return (self.forms_in(&size)[0], 1);
            }
            _ => {
                let size = self.unknown_size(self.spell_type(ty));
                let form = self.trace[size].form;
                let is_parameter = matches!(ty, Ty::Named(named) if named.role == Role::Constant && named.name == named.spelling.as_str());
                let is_fixed = matches!(ty, Ty::Named(named) if named.role == Role::Unresolved)
                    || matches!(ty, Ty::Class(class) if has_bit_fields(class.decl));
                let hidden =
                    self.trace.algebra.as_symbol(form).filter(|_| !is_parameter).map(|symbol| (symbol, is_fixed));
                if let Some(hidden) = hidden.filter(|hidden| !self.trace.hidden_sizes.contains(hidden)) {
                    self.trace.hidden_sizes.push(hidden);
                    self.trace.class_sizes.extend(matches!(ty, Ty::Class(_)).then_some(hidden.0));
                }
                return (form, 1);
            }
        };
        (self.trace.algebra.constant(bytes), bytes)
    }

    fn measure_class(&mut self, class: &Rc<Class<'a>>) -> Option<(Form, i128)> {
        if let Some(&known) = self.classes.measures.get(&class.id) {
            return known;
        }
        self.classes.measures.insert(class.id, None);
        if has_bit_fields(class.decl) {
            return None;
        }
        let mut parts: Vec<Ty<'a>> = self.bases(class).iter().cloned().collect();
        parts.extend(data_members(class.decl).map(|member| self.member_type(class, member.name).unwrap_or_default()));
        let mut measures: Vec<(Form, i128)> =
            parts.iter().map(|part| self.nested((Form::ONE, 1), |flow| flow.measure(part))).collect();
        measures.iter_mut().for_each(|measure| measure.1 = class.decl.member_alignment(measure.1 as u32).into());
        let own = data_members(class.decl).map(|member| member.traits.placement);
        let placements: Vec<Placement> =
            std::iter::repeat_n(Placement::Own, self.bases(class).len()).chain(own).collect();
        let asked = match &class.decl.head().detail {
            Detail::Class { align: Some(asked), .. } => {
                match self.within(Scope::of_class(class, None), |flow| flow.template_argument(asked)) {
                    Entity::Place(Place::Temporary(value)) => self.known(&value),
                    _ => None,
                }
            }
            _ => None,
        };
        let alignment = measures.iter().map(|(_, alignment)| *alignment).chain(asked).max().unwrap_or(1).max(1);
        let constants: Option<Vec<(i128, i128)>> = measures
            .iter()
            .map(|(size, alignment)| Some((self.trace.algebra.as_constant(*size)?, *alignment)))
            .collect();
        let round = |size: i128, to: i128| (size + to - 1) / to * to;
        let size = match (constants, measures.as_slice()) {
            (_, []) => None,
            (Some(list), _) => {
                let (fields, mut size) = (Vec::from_iter(list.into_iter().zip(placements)), 0);
                // Each group is one field, or the fields of one anonymous union or struct.
                for group in fields.chunk_by(|_, next| next.1 != Placement::Own) {
                    let widest = group.iter().map(|((_, alignment), _)| *alignment).max().unwrap_or(1).max(1);
                    let start = if class.decl.traits.union { 0 } else { round(size, widest) };
                    group.iter().fold(start, |end, &((length, alignment), placement)| {
                        let end =
                            round(if placement == Placement::Follows { end } else { start }, alignment.max(1)) + length;
                        size = size.max(end);
                        end
                    });
                }
                Some(self.trace.algebra.constant(round(size, alignment)))
            }
            (None, [only]) => Some(only.0),
            // Parts that are whole vectors need no padding.
            (None, parts) if !class.decl.traits.union && placements.iter().all(|&own| own == Placement::Own) => {
                let (algebra, mut sum) = (&mut self.trace.algebra, Some(Form::ZERO));
                let vector = algebra.constant(alignment.max(16));
                for &(size, _) in parts {
                    sum = sum.filter(|_| algebra.quotient(size, vector).is_some()).map(|sum| algebra.add(sum, size));
                }
                sum
            }
            (None, _) => None,
        };
        let known = size.filter(|&size| !self.trace.algebra.has(size, Role::Opaque)).map(|size| (size, alignment));
        self.classes.measures.insert(class.id, known);
        known
    }
}

fn has_bit_fields(class: &Decl) -> bool {
    data_members(class).any(|member| member.traits.bit_field)
}
