//! The statements that make one value of a type.

use super::{Memory, OBJECT, Place, Role, Stage};
use crate::ir::{Builtin, CONSTRUCTOR, Decl, DeclKind, Detail, Expr, ExprKind, Name, TypeExpr};
use crate::lower::{Entity, Evaluator, Found, Kind, Type};
use crate::program::{FunctionId, Gap, Outcome, Stop};

const MAX_DEPTH: usize = 5;
/// An array of up to this many integers or pointers is set one by one. A longer one is memory.
const MAX_LISTED: u32 = 8;
const MAX_LEAVES: usize = 64;

/// A scalar inside a value.
#[derive(Clone)]
pub struct Leaf {
    /// As it is written after the value's name, such as `.at[1]`.
    pub path: String,
    pub ty: Type,
    pub offset: u32,
}

/// The first scalars that a type is made of, in order.
pub fn leaves(evaluator: &mut Evaluator<'_>, ty: Type) -> Outcome<Vec<Leaf>> {
    let (mut found, mut pending) = (Vec::new(), vec![Leaf { path: String::new(), ty, offset: 0 }]);
    while let Some(Leaf { path, ty, offset }) = pending.pop().filter(|_| found.len() < MAX_LEAVES) {
        match evaluator.kind(ty) {
            Kind::Class(_) => pending.extend(evaluator.fields(ty)?.iter().rev().map(|field| Leaf {
                path: format!("{path}.{}", field.decl.name),
                ty: field.ty,
                offset: offset + field.offset,
            })),
            Kind::Array(ty, length) => {
                let size = evaluator.size_of(ty)?;
                let elements = (0..length.min(MAX_LEAVES as u32 / 4)).rev();
                pending.extend(elements.map(|at| Leaf {
                    path: format!("{path}[{at}]"),
                    ty,
                    offset: offset + at * size,
                }));
            }
            _ => found.push(Leaf { path, ty: ty.bare(), offset }),
        }
    }
    Ok(found)
}

pub fn holds_pointer(evaluator: &mut Evaluator<'_>, ty: Type) -> Outcome<bool> {
    let is_pointer = |kind: Kind| matches!(kind, Kind::Pointer(_) | Kind::Reference { .. });
    Ok(leaves(evaluator, ty)?.iter().any(|leaf| is_pointer(evaluator.kind(leaf.ty))))
}

/// Whether a type is an array of data, or a class that holds nothing but such.
fn is_storage(evaluator: &mut Evaluator<'_>, ty: Type) -> Outcome<bool> {
    Ok(!holds_pointer(evaluator, ty)? && leaves(evaluator, ty)?.iter().any(|leaf| leaf.path.contains('[')))
}

impl Stage {
    /// Builds the object that the methods are called on.
    pub fn object(&mut self, evaluator: &mut Evaluator<'_>, class: Type) -> Outcome<()> {
        self.construct(evaluator, class, OBJECT, Role::Setting, 0)?;
        self.add_members(evaluator, class, (OBJECT, 0))
    }

    /// An expression of this type, which may be a reference. Its integers have `role`, unless they sit beside a pointer.
    pub fn argument(&mut self, evaluator: &mut Evaluator<'_>, ty: Type, hint: Name, role: Role) -> Outcome<String> {
        let (first, target) = (self.memories.len(), evaluator.referent(ty));
        let name = self.make(evaluator, ty, hint, role, 1)?;
        let is_in_memory = self.memories[first..].iter().any(|memory| name == format!("*{}", memory.name()));
        if evaluator.is_class(target) && !is_in_memory {
            self.add_members(evaluator, target, (&name, 0))?;
        }
        Ok(name)
    }

    fn make(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        ty: Type,
        hint: Name,
        role: Role,
        depth: usize,
    ) -> Outcome<String> {
        let cannot = |evaluator: &Evaluator<'_>| Stop::from(Gap::CannotBuild(format!("a `{}`", evaluator.spell(ty))));
        if depth > MAX_DEPTH {
            return Err(cannot(evaluator));
        }
        match evaluator.kind(ty) {
            Kind::Int(_) => Ok(self.named_number(hint, ty, role)),
            Kind::Bool => {
                let flag = self.number(hint, Type::INT, Role::Index);
                self.numbers[flag].most = 1;
                Ok(format!("{} != 0", self.numbers[flag].name))
            }
            Kind::Float(_) => Ok(format!("{}(1)", self.type_name(ty.bare()))),
            Kind::Enum(..) => {
                let first = evaluator.enumerators(ty).first().and_then(Entity::as_integer);
                Ok(format!("{}({})", self.type_name(ty.bare()), first.unwrap_or(0)))
            }
            Kind::Pointer(target) if self.is_handle(evaluator, target)? => {
                Ok(format!("&{}", self.make(evaluator, target, hint, role, depth + 1)?))
            }
            Kind::Pointer(target) => Ok(self.pointer(evaluator, target, hint)),
            Kind::Reference { target, rvalue } => {
                let is_memory = is_storage(evaluator, target)? && !self.style.steers && role == Role::Setting;
                let made = match evaluator.kind(target) {
                    _ if is_memory => format!("*{}", self.pointer(evaluator, target, hint)),
                    Kind::Class(_) | Kind::Int(_) | Kind::Array(..) | Kind::Pointer(_) => {
                        self.make(evaluator, target, hint, role, depth)?
                    }
                    _ => {
                        let (value, name, ty) = (
                            self.make(evaluator, target, hint, role, depth)?,
                            self.fresh(hint),
                            self.type_name(target.bare()),
                        );
                        self.line(format!("{ty} {name} = {value};"));
                        name
                    }
                };
                Ok(if rvalue { format!("static_cast<{} &&>({made})", self.type_name(target.bare())) } else { made })
            }
            Kind::Class(_) | Kind::Array(..) => {
                let name = self.fresh(hint);
                let role = if holds_pointer(evaluator, ty)? { Role::Setting } else { role };
                self.construct(evaluator, ty.bare(), &name, role, depth)?;
                Ok(name)
            }
            Kind::Void | Kind::Null | Kind::Closure(_) | Kind::Function | Kind::Unknown => Err(cannot(evaluator)),
        }
    }

    fn named_number(&mut self, hint: Name, ty: Type, role: Role) -> String {
        let number = self.number(hint, ty, role);
        self.numbers[number].name.to_string()
    }

    /// Whether a pointer to this type leads to one object that says where memory is, and not to data.
    fn is_handle(&self, evaluator: &mut Evaluator<'_>, target: Type) -> Outcome<bool> {
        let is_known = evaluator.is_class(target) && evaluator.size_of(target).is_ok();
        Ok(is_known
            && (holds_pointer(evaluator, target)?
                || self.steers_by_next() && evaluator.fields(target)?.len() > 1 && !is_storage(evaluator, target)?))
    }

    fn steers_by_next(&self) -> bool {
        self.style.steers && self.style.spared != Some(self.memories.len())
    }

    fn pointer(&mut self, evaluator: &mut Evaluator<'_>, target: Type, hint: Name) -> String {
        let name = self.fresh(hint);
        let is_table = self.steers_by_next() && matches!(evaluator.kind(target), Kind::Int(int) if int.bits >= 32);
        let place = if is_table { Place::Table(name.clone()) } else { Place::Pointer(name.clone()) };
        self.type_name(target.bare());
        self.memories.push(Memory { element: target.bare(), place, is_early: self.is_early });
        name
    }

    /// Declares a variable: by a constructor if it has one that takes anything, else by a method or by its fields.
    fn construct(
        &mut self,
        evaluator: &mut Evaluator<'_>,
        ty: Type,
        name: &str,
        role: Role,
        depth: usize,
    ) -> Outcome<()> {
        let (written, wanted) = (self.type_name(ty), if depth == 0 { self.style.constructor } else { 0 });
        let ways = initializers(evaluator, ty)?;
        let Some(&way) = ways.get(wanted) else {
            if wanted > ways.len() {
                return Err(Stop::ill_formed("it has no further constructor"));
            }
            self.line(format!("{written} {name};"));
            return self.fill(evaluator, ty, name, role, depth);
        };
        let (decl, types) = (evaluator.function(way).decl, evaluator.function(way).params.clone());
        let mut arguments = Vec::new();
        for (param, ty) in decl.params().iter().zip(types).take_while(|(param, _)| param.default.is_none()) {
            arguments.push(self.make(evaluator, ty, param.name, role, depth + 1)?);
        }
        let arguments = arguments.join(", ");
        self.line(match decl.name.as_str() {
            CONSTRUCTOR => format!("{written} {name} = {written}({arguments});"),
            method => format!("{written} {name};\n{name}.{method}({arguments});"),
        });
        Ok(())
    }

    /// Sets the public fields or the elements of a variable that has just been declared.
    fn fill(&mut self, evaluator: &mut Evaluator<'_>, ty: Type, path: &str, role: Role, depth: usize) -> Outcome<()> {
        let stem = Name::new(path.rsplit('.').next().unwrap_or(path).split('[').next().unwrap_or(path));
        if let Kind::Array(element, length) = evaluator.kind(ty) {
            let steers = holds_pointer(evaluator, element)?
                || (self.style.steers || role == Role::Index) && matches!(evaluator.kind(element), Kind::Int(_));
            for at in (0..length).filter(|_| steers && length <= MAX_LISTED) {
                let value = self.make(evaluator, element, stem, role, depth + 1)?;
                self.line(format!("{path}[{at}] = {value};"));
            }
            return Ok(());
        }
        let class = evaluator.class_definition(ty)?.decl;
        let has_methods = class.members.iter().any(|member| member.kind == DeclKind::Function);
        for field in evaluator.fields(ty)? {
            let (name, traits) = (field.decl.name, field.decl.traits);
            let (part, kind) = (format!("{path}.{name}"), evaluator.kind(field.ty));
            let keeps_default = field.has_default && !matches!(kind, Kind::Pointer(_)) && !starts_at_zero(field.decl);
            if traits.private
                || field.ty.is_const()
                || keeps_default
                || !(has_methods || depth == 0 || self.mentioned.contains(&name))
            {
                continue;
            }
            match kind {
                Kind::Array(..) => self.fill(evaluator, field.ty, &part, role, depth + 1)?,
                Kind::Class(_) if initializers(evaluator, field.ty)?.is_empty() => {
                    self.fill(evaluator, field.ty, &part, role, depth + 1)?
                }
                Kind::Class(_) if is_storage(evaluator, field.ty)? && !self.style.steers => {}
                _ => {
                    let first = self.numbers.len();
                    let value = self.make(evaluator, field.ty, name, role, depth + 1)?;
                    // A cursor or a stage starts at zero.
                    if let Some(number) =
                        self.numbers.get_mut(first).filter(|_| matches!(kind, Kind::Int(_)) && is_stepped(class, name))
                    {
                        number.value = 0;
                    }
                    self.line(format!("{part} = {value};"));
                }
            }
        }
        Ok(())
    }

    /// Makes each array of data in an object a memory.
    fn add_members(&mut self, evaluator: &mut Evaluator<'_>, ty: Type, (name, offset): (&str, u32)) -> Outcome<()> {
        for field in evaluator.fields(ty)? {
            let at = offset + field.offset;
            if evaluator.is_class(field.ty) {
                self.add_members(evaluator, field.ty, (name, at))?;
            } else if is_storage(evaluator, field.ty)? {
                let mut element = field.ty;
                while let Kind::Array(inner, _) = evaluator.kind(element) {
                    element = inner;
                }
                let is_small = matches!(evaluator.kind(field.ty), Kind::Array(_, ..=MAX_LISTED));
                let steers = self.style.steers
                    && (is_small || self.steers_by_next())
                    && !matches!(evaluator.kind(element), Kind::Float(_));
                let is_listed = is_small
                    && self.sections.iter().flatten().any(|line| line.contains(&format!(".{}[0] =", field.decl.name)));
                if !steers && !is_listed {
                    let place = Place::Member(format!("(char *)&{name} + {at}"), evaluator.size_of(field.ty)?);
                    self.memories.push(Memory { element: element.bare(), place, is_early: self.is_early });
                }
            }
        }
        Ok(())
    }
}

impl Memory {
    pub fn name(&self) -> &str {
        let (Place::Pointer(name) | Place::Table(name) | Place::Member(name, _)) = &self.place;
        name
    }
}

/// The public ways to give an object its state, best first: constructors that are handed memory, then other constructors.
/// Where none is handed the memory that the class points at, a method may be.
fn initializers<'a>(evaluator: &mut Evaluator<'a>, ty: Type) -> Outcome<Vec<FunctionId>> {
    let is_closed = evaluator.fields(ty)?.iter().any(|field| field.decl.traits.private);
    let (needs_memory, mut ranked) = (holds_pointer(evaluator, ty)?, Vec::new());
    for method @ Found { decl, .. } in evaluator.methods(ty)? {
        let (traits, is_constructor) = (decl.traits, decl.name == CONSTRUCTOR);
        let returns_nothing =
            || matches!(&decl.head().detail, Detail::Function { returns: TypeExpr::Builtin(Builtin::Void), .. });
        let may_start = is_constructor
            || needs_memory
                && !traits.is_const
                && !traits.is_static
                && returns_nothing()
                && sets_pointer(evaluator, ty, decl)?;
        if traits.private || traits.deleted || !may_start || decl.params().iter().all(|param| param.default.is_some()) {
            continue;
        }
        let element = evaluator
            .primary_arguments(ty)
            .into_iter()
            .map(|(_, argument)| argument)
            .find(|argument| matches!(argument, Entity::Type(_)));
        let invented = decl
            .head()
            .template
            .iter()
            .take_while(|param| param.default.is_none())
            .map(|_| element.clone().unwrap_or(Entity::Type(Type::FLOAT)));
        let Ok(function) = evaluator.instantiate_function(method, &Vec::from_iter(invented)) else { continue };
        let types: Vec<Type> =
            evaluator.function(function).params.iter().map(|&param| evaluator.referent(param).bare()).collect();
        let class = evaluator.class_definition(ty)?.decl.name;
        if types.iter().any(|&param| evaluator.class_definition(param).is_ok_and(|other| other.decl.name == class)) {
            continue;
        }
        let mut takes_memory = false;
        for &param in &types {
            takes_memory |=
                holds_pointer(evaluator, param).unwrap_or(false) || is_storage(evaluator, param).unwrap_or(false);
        }
        if is_constructor && (takes_memory || !needs_memory || is_closed) || takes_memory {
            let is_direct = types.iter().all(|&param| !evaluator.is_class(param));
            ranked.push((
                (needs_memory && !takes_memory, !is_constructor, !is_direct, std::cmp::Reverse(types.len())),
                function,
            ));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, function)| function).collect())
}

/// Whether a method assigns to a pointer of its class something that does not depend on that pointer.
fn sets_pointer(evaluator: &mut Evaluator<'_>, class: Type, method: &Decl) -> Outcome<bool> {
    let mut pointers = evaluator.fields(class)?;
    pointers.retain(|field| matches!(evaluator.kind(field.ty), Kind::Pointer(_)));
    let is_set = |name: Name| writes(method, name, |value| value.is_some_and(|value| !mentions(value, name)));
    Ok(!pointers.is_empty() && pointers.iter().all(|field| is_set(field.decl.name)))
}

/// Whether some method of a class changes a field by way of its old value.
fn is_stepped(class: &Decl, field: Name) -> bool {
    let mut methods = class.members.iter().filter(|member| member.name != CONSTRUCTOR && !member.traits.is_const);
    methods.any(|method| writes(method, field, |value| value.is_none_or(|value| mentions(value, field))))
}

/// Whether a function writes to a name in a way that passes `test`, which gets the value of a plain assignment.
fn writes(function: &Decl, name: Name, test: impl Fn(Option<&Expr>) -> bool) -> bool {
    let mut found = false;
    let statements =
        (function.kind == DeclKind::Function && function.traits.defined).then(|| &function.body().statements);
    for statement in statements.into_iter().flatten() {
        statement.walk(&mut |expr| match &expr.kind {
            ExprKind::Assign(op, target, value) if target.last_name() == Some(name) => {
                found |= test(op.is_none().then_some(value))
            }
            ExprKind::Step { target, .. } if target.last_name() == Some(name) => found |= test(None),
            _ => {}
        });
    }
    found
}

fn mentions(expr: &Expr, name: Name) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= part.last_name() == Some(name) && matches!(part.kind, ExprKind::Name(_)));
    found
}

/// Whether a field's default is zero, which says that it is to be set later.
fn starts_at_zero(field: &Decl) -> bool {
    let Detail::Variable(variable) = &field.head().detail else { return false };
    variable.init.exprs().iter().all(|value| matches!(value.kind, ExprKind::Int(0, _)))
}
