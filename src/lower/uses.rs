//! Finds the arguments that a declaration writes after the name of a template.
//!
//! The declaration need not be instantiated for that. Its aliases and constants are bound in the order of the text, and
//! an argument that depends on anything unknown is left open.

use super::Evaluator;
use super::names::{Entity, Found, Scope, Want};
use crate::ir::{Decl, DeclKind, Detail, Expr, ExprKind, Initializer, Name, Path, Stmt, StmtKind, TypeExpr, Variable};
use crate::program::Stop;

/// Template arguments, of which some may be open.
pub type Arguments<'a> = Vec<Option<Entity<'a>>>;

struct Search<'e, 'a> {
    evaluator: &'e mut Evaluator<'a>,
    template: Name,
    found: Vec<Arguments<'a>>,
}

impl<'a> Evaluator<'a> {
    /// The argument lists that `user` gives to `template`, if it is itself given `arguments`.
    pub fn uses_in(&mut self, user: Found<'a>, arguments: &[Option<Entity<'a>>], template: Name) -> Vec<Arguments<'a>> {
        let mut search = Search { evaluator: self, template, found: Vec::new() };
        search.declaration(user.decl, user.scope, arguments);
        search.found
    }
}

impl<'a> Search<'_, 'a> {
    fn declaration(&mut self, decl: &'a Decl, outer: Scope, arguments: &[Option<Entity<'a>>]) {
        let scope = self.evaluator.block(outer);
        let arguments = if decl.traits.specialization { &[] } else { arguments };
        for (index, param) in decl.head().template.iter().enumerate() {
            let entity = match (arguments.get(index), &param.default) {
                (Some(_), _) if param.variadic => {
                    arguments[index..].iter().cloned().collect::<Option<_>>().map(Entity::Pack)
                }
                (Some(given), _) => given.clone(),
                (None, Some(default)) => self.evaluator.resolve_entity(scope, default).ok(),
                (None, None) => None,
            };
            self.bind(scope, param.name, entity);
        }
        match &decl.head().detail {
            Detail::Class { bases, .. } => {
                bases.iter().for_each(|base| self.ty(base, scope));
                self.members(decl, scope);
            }
            Detail::Function { returns, params, .. } => {
                self.ty(returns, scope);
                for param in params {
                    self.ty(&param.ty, scope);
                    self.bind(scope, param.name, None);
                }
                if decl.traits.defined {
                    self.statements(&decl.body().statements, scope);
                }
            }
            Detail::Variable(variable) => self.variable(variable, scope),
            Detail::Alias(ty) => self.ty(ty, scope),
            _ => {}
        }
    }

    fn members(&mut self, class: &'a Decl, scope: Scope) {
        let (functions, others): (Vec<_>, Vec<_>) =
            class.members.iter().partition(|member| member.kind == DeclKind::Function);
        for member in others.into_iter().chain(functions) {
            if member.words().contains(&self.template) {
                self.declaration(member, scope, &[]);
            }
            let is_named = member.kind == DeclKind::Alias || member.kind == DeclKind::Enum || member.traits.is_static;
            for name in member.visible_names().filter(|_| member.kind != DeclKind::Function) {
                let entity = is_named.then(|| self.evaluator.member_entity(Found { decl: member, scope }, name));
                self.bind(scope, name, entity.flatten());
            }
        }
    }

    fn statements(&mut self, statements: &'a [Stmt], outer: Scope) {
        let scope = self.evaluator.block(outer);
        for statement in statements {
            let inner = |statement: &'a Stmt| std::slice::from_ref(statement);
            match &statement.kind {
                StmtKind::Expr(value) | StmtKind::Return(Some(value)) => self.expr(value, scope),
                StmtKind::Declare(variables) => variables.iter().for_each(|variable| self.variable(variable, scope)),
                StmtKind::Alias(name, ty) => {
                    self.ty(ty, scope);
                    let ty = self.evaluator.resolve_type(scope, ty).ok();
                    self.bind(scope, *name, ty.map(Entity::Type));
                }
                StmtKind::UsingNamespace(path) => {
                    if let Ok(Entity::Namespace(namespace)) = self.evaluator.resolve_path(scope, path, Want::Any) {
                        self.evaluator.use_namespace(scope, namespace);
                    }
                }
                StmtKind::Block(block) => self.statements(block, scope),
                StmtKind::If { then, otherwise, .. } => {
                    std::iter::once(then).chain(otherwise).for_each(|arm| self.statements(inner(arm), scope));
                }
                StmtKind::Loop { body, .. } | StmtKind::Each(_, body) => self.statements(inner(body), scope),
                StmtKind::Switch(_, cases) => cases.iter().for_each(|(_, body)| self.statements(body, scope)),
                _ => {}
            }
        }
    }

    fn variable(&mut self, variable: &'a Variable, scope: Scope) {
        self.ty(&variable.ty, scope);
        variable.init.exprs().iter().for_each(|value| self.expr(value, scope));
        let constant = match (&variable.ty, &variable.init) {
            (TypeExpr::Const(_), Initializer::Copy(value)) => {
                self.evaluator.named_constant(scope, &variable.ty, value).ok()
            }
            _ => None,
        };
        self.bind(scope, variable.name, constant.flatten());
    }

    fn ty(&mut self, ty: &'a TypeExpr, scope: Scope) {
        ty.paths(&mut |path| self.path(path, scope));
    }

    fn expr(&mut self, expr: &'a Expr, scope: Scope) {
        // A lambda's body has names of its own, as in a dispatch macro, and is read as statements.
        let mut to_skip = 0;
        expr.walk(&mut |part| match &part.kind {
            _ if to_skip > 0 => to_skip -= 1,
            ExprKind::Lambda(lambda) => {
                lambda.body.iter().for_each(|statement| statement.walk(&mut |_| to_skip += 1));
                self.statements(&lambda.body, scope);
            }
            _ => part.own_paths(&mut |path| self.path(path, scope)),
        });
    }

    fn path(&mut self, path: &Path, scope: Scope) {
        let uses = path.segments.iter().filter(|segment| segment.name == self.template);
        for written in uses.filter_map(|segment| segment.args.as_deref()) {
            let mut arguments = Arguments::new();
            for argument in written {
                match self.evaluator.resolve_arguments(scope, std::slice::from_ref(argument)) {
                    Ok(entities) => {
                        let is_argument =
                            |entity: &Entity<'a>| matches!(entity, Entity::Type(_) | Entity::Constant(..));
                        arguments.extend(entities.into_iter().map(|entity| Some(entity).filter(is_argument)));
                    }
                    Err(_) => arguments.push(None),
                }
            }
            self.found.push(arguments);
        }
    }

    fn bind(&mut self, scope: Scope, name: Name, entity: Option<Entity<'a>>) {
        self.evaluator.bind(scope, name, entity.ok_or_else(|| Stop::not_found(name.as_str())));
    }
}
