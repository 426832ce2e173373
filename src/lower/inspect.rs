//! What the layers below may ask about a class or a function, in order to make up its arguments.

use std::rc::Rc;

use super::Evaluator;
use super::names::types::{Arg, Kind, Type};
use super::names::{Deduction, Entity, Found, Scope, Want};
use crate::ir::{Builtin, Decl, DeclKind, Detail, Initializer, Name};
use crate::program::{FunctionId, Outcome, Stop};
use crate::source::FileId;

/// A field of a class or of one of its bases.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub decl: &'a Decl,
    pub ty: Type,
    pub offset: u32,
    pub has_default: bool,
}

impl<'a> Evaluator<'a> {
    pub fn builtin_type(&mut self, builtin: Builtin) -> Type {
        self.types.builtin(builtin)
    }

    /// The integer type that an enumeration is stored as. Any other type is itself.
    pub fn underlying(&mut self, ty: Type) -> Type {
        if let Kind::Enum(_, int) = self.kind(ty) { self.types.intern(Kind::Int(int)) } else { ty }
    }

    pub fn is_class(&self, ty: Type) -> bool {
        self.class_of(ty).is_some()
    }

    /// Those of the bases come first. A type that is no class has none.
    pub fn fields(&mut self, ty: Type) -> Outcome<Vec<Member<'a>>> {
        let Some(class) = self.class_of(ty) else { return Ok(Vec::new()) };
        let (layout, mut fields) = (self.layout(class)?, Vec::new());
        for &(base, start) in &layout.bases {
            let base = self.types.intern(Kind::Class(base));
            fields.extend(self.fields(base)?.into_iter().map(|field| Member { offset: start + field.offset, ..field }));
        }
        fields.extend(layout.fields.iter().map(|field| Member {
            decl: field.decl,
            ty: field.ty,
            offset: field.offset,
            has_default: !matches!(field.variable.init, Initializer::Default),
        }));
        Ok(fields)
    }

    /// The class's functions and constructors, and then those of its bases.
    pub fn methods(&mut self, ty: Type) -> Outcome<Vec<Found<'a>>> {
        let Some(class) = self.class_of(ty) else { return Ok(Vec::new()) };
        let definition = self.definition(class)?;
        let own =
            definition.decl.members.iter().filter(|member| member.kind == DeclKind::Function && !member.traits.friend);
        let mut methods: Vec<Found<'a>> = own.map(|decl| Found { decl, scope: definition.scope }).collect();
        for &base in &definition.bases {
            let base = self.types.intern(Kind::Class(base));
            let inherited = self.methods(base)?.into_iter();
            // A name of its own hides the base's, unless a using-declaration brings that back.
            let is_visible = |name: Name| {
                let mut own = definition.decl.members_named(name).peekable();
                let is_hidden = own.peek().is_some() || name == crate::ir::CONSTRUCTOR;
                !is_hidden || own.any(|member| member.kind == DeclKind::Using)
            };
            methods.extend(inherited.filter(|method| is_visible(method.decl.name)));
        }
        Ok(methods)
    }

    /// A function with these template arguments, one for each of its first parameters.
    pub fn instantiate_function(&mut self, function: Found<'a>, arguments: &[Entity<'a>]) -> Outcome<FunctionId> {
        if !matches!(function.decl.head().detail, Detail::Function { .. }) {
            return Err(Stop::syntax_error().at(function.decl.name_span));
        }
        let mut deduction = Deduction::new(function);
        deduction.give(arguments);
        self.function_instance(function, deduction)
    }

    /// The class that one definition gives, if its own parameters are bound in `params`. `home` is where it stands.
    pub fn instantiate_definition(&mut self, home: Found<'a>, params: Scope) -> Outcome<Type> {
        let Detail::Class { pattern, .. } = &home.decl.head().detail else {
            return Err(Stop::syntax_error().at(home.decl.name_span));
        };
        let mut arguments = self.resolve_arguments(params, pattern)?;
        for param in home.decl.head().template.iter().filter(|_| !home.decl.traits.specialization) {
            match self.resolve_name(params, param.name)? {
                Entity::Pack(items) => arguments.extend(items.iter().cloned()),
                one => arguments.push(one),
            }
        }
        self.instantiate_as(home, arguments)
    }

    /// The class with these arguments for its primary template, if they select the definition `home`.
    pub fn instantiate_as(&mut self, home: Found<'a>, arguments: Vec<Entity<'a>>) -> Outcome<Type> {
        let declarations: Rc<[Found<'a>]> = match self.scope_class(home.scope) {
            Some(outer) => {
                let members = self.definition(outer)?.decl.members_named(home.decl.name);
                members.filter(|member| member.kind == DeclKind::Class).map(|decl| Found { decl, ..home }).collect()
            }
            None => self.redeclarations(self.enclosing_namespace(home.scope), home.decl),
        };
        let ty = self.instantiate_class(declarations, arguments)?;
        if self.class_definition(ty)?.decl.id() != home.decl.id() {
            return Err(Stop::rejected("the arguments select another definition"));
        }
        Ok(ty)
    }

    /// Whether one of the class's constants is a quotient that came to zero.
    pub fn has_vanished_constant(&mut self, ty: Type) -> bool {
        let Ok(Found { decl, scope }) = self.class_definition(ty) else { return false };
        decl.members.iter().filter(|member| member.kind == DeclKind::Variable && member.traits.is_static).any(|member| {
            let constant = self.lookup(scope, member.name, Want::Any);
            matches!(constant, Ok(Some(Entity::Constant(code, _))) if matches!(*code, crate::program::Code::Vanished { .. }))
        })
    }

    /// The values that an enumeration names.
    pub fn enumerators(&mut self, ty: Type) -> Vec<Entity<'a>> {
        let Kind::Enum(index, _) = self.kind(ty) else { return Vec::new() };
        let found = self.types.enums[index];
        found.decl.members.iter().filter_map(|member| self.enumerator(found, member.name).ok()).collect()
    }

    /// The outermost classes in reach that have a member of this name.
    pub fn classes_with(&mut self, member: Name) -> Vec<Found<'a>> {
        let classes = self.program.classes_with(member).into_iter();
        classes.map(|(namespace, decl)| Found { decl, scope: self.namespace_scope(namespace) }).collect()
    }

    /// Adds the files that declare a type and its template arguments.
    pub fn add_homes(&self, ty: Type, files: &mut Vec<FileId>) {
        let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
        while let Some(ty) = pending.pop() {
            let found = match self.kind(ty) {
                _ if !seen.insert(ty) => continue,
                Kind::Pointer(inner) | Kind::Array(inner, _) | Kind::Reference { target: inner, .. } => {
                    pending.push(inner);
                    continue;
                }
                Kind::Enum(index, _) => self.types.enums[index],
                Kind::Class(class) => {
                    let class = &self.types.classes[class.0];
                    pending.extend(class.args.iter().filter_map(|arg| match *arg {
                        Arg::Type(ty) | Arg::Value(_, ty) => Some(ty),
                        Arg::Chosen(_) => None,
                    }));
                    class.primary
                }
                _ => continue,
            };
            if !self.program.is_stand_in(found.decl) && !files.contains(&found.decl.span.file) {
                files.push(found.decl.span.file);
            }
        }
    }

    /// A type, a constant or a pack, as C++ that means the same in any scope.
    pub fn spell_entity(&self, entity: &Entity<'a>) -> Option<String> {
        match entity {
            Entity::Type(ty) => Some(self.spell(*ty)),
            Entity::Pack(items) => {
                Some(items.iter().map(|item| self.spell_entity(item)).collect::<Option<Vec<_>>>()?.join(", "))
            }
            _ => self.spell_constant(entity),
        }
    }
}
