//! Local and global names, imports, and the decorators of definitions.

use std::rc::Rc;
use std::sync::LazyLock;

use super::ModuleId;
use crate::host::Flow;
use crate::host::value::python::{Args, Callable, Class, Code, Object, Tuning};
use crate::host::value::scope::{Entity, Scope};
use crate::host::value::{Place, Ty, Value};
use crate::ir::{Builtin, Decl, DeclKind, Detail, Expr, ExprKind, Name};
use crate::source::{FileId, Span};
use crate::symbolic::Form;

/// How many helpers deep a decorator is searched for a call of `contiguous`.
const MAX_WRAPPERS: usize = 2;

static BUILTINS: LazyLock<ModuleId> = LazyLock::new(|| ModuleId::Pack(Name::new("builtins")));

impl<'a> Flow<'a, '_> {
    pub(super) fn module_scope(&mut self, module: ModuleId) -> Rc<Scope<'a>> {
        if let Some(known) = self.python.scopes.get(&module) {
            return Rc::clone(known);
        }
        let namespace = match module {
            ModuleId::Pack(name) => name,
            ModuleId::File(file) => Name::new(&format!("file {}", file.0)),
        };
        self.python.homes.insert(namespace, module);
        Rc::clone(self.python.scopes.entry(module).or_insert(Scope::of_namespace(namespace)))
    }

    pub(super) fn declared_in(&self, module: ModuleId, name: Name) -> Vec<&'a Decl> {
        self.python.modules.map(|modules| modules.declared(module, name)).unwrap_or_default()
    }

    pub(super) fn read_name(&mut self, name: Name, span: Span) -> Value<'a> {
        if let Some(slot) = self.scope.slot(name).filter(|&slot| !self.slots[slot].0.is_unbound()) {
            return self.resolved(self.slots[slot].0.clone());
        }
        let home = self.python.homes.get(&self.scope.namespace).copied();
        let found = home.and_then(|home| self.global(home, name)).or_else(|| self.global(*BUILTINS, name));
        found.unwrap_or_else(|| Object::Path(span.file, name).value())
    }

    pub(super) fn write_name(&mut self, name: Name, value: Value<'a>) {
        match self.scope.own(name) {
            Some(Entity::Place(Place::Slot(slot, _))) => self.set_slot(slot, value),
            _ => self.declare_name(name, value),
        }
    }

    pub(super) fn declare_name(&mut self, name: Name, value: Value<'a>) {
        let place = self.new_slot(value, Ty::Unknown);
        self.scope.bind(name, Entity::Place(place));
    }

    fn global(&mut self, module: ModuleId, name: Name) -> Option<Value<'a>> {
        if let Some(known) = self.python.globals.get(&(module, name)) {
            return known.clone();
        }
        // A definition that refers to itself finds nothing.
        self.python.globals.insert((module, name), None);
        let (mut decls, scope) = (self.declared_in(module, name), self.module_scope(module));
        self.drop_unreached(module, &mut decls);
        // The last definition wins. Of several that hang on conditions, the first holds on some machine, unless the
        // entry hangs on one too and follows its own.
        let is_sure = |candidate: &&&Decl| {
            candidate.traits.defined && (!candidate.traits.conditional || matches!(module, ModuleId::Pack(_)))
        };
        let is_none = |candidate: &&Decl| matches!(&candidate.head().detail, Detail::Variable(variable) if matches!(variable.init.exprs(), [] | [Expr { kind: ExprKind::Null, .. }]));
        let entry = self.trace.entry;
        let is_in_the_same_branch = |candidate: &&&Decl| {
            entry.traits.conditional
                && candidate.kind == DeclKind::Function
                && candidate.span.file == entry.span.file
                && candidate.span.start < entry.span.start
        };
        // What a `try` goes on to assign holds where its imports are found.
        let is_tried = |candidate: &&&Decl| {
            let is_untested = || candidate.head().constraints.iter().all(|test| matches!(test.kind, ExprKind::Text));
            candidate.kind == DeclKind::Variable && is_untested() && !is_none(candidate)
        };
        let after_sure = decls.iter().rposition(|candidate| is_sure(&candidate)).filter(|&at| is_false(decls[at]));
        let chosen = after_sure
            .and_then(|at| decls[at + 1..].iter().find(is_tried))
            .or(decls.iter().rfind(is_sure).filter(|candidate| !is_none(candidate)))
            .or(decls.iter().rfind(is_in_the_same_branch))
            .or(decls.iter().find(|candidate| !is_none(candidate)));
        let value = match chosen {
            Some(decl) => {
                let last = decls.iter().position(|other| other.id() == decl.id()).unwrap_or(0);
                let first = decls[..=last].iter().rposition(|earlier| !rebinds(earlier)).unwrap_or(0);
                decls[first..=last].iter().fold(None, |_, decl| {
                    let value = Some(self.outside_code(Rc::clone(&scope), |flow| flow.definition(decl)));
                    self.python.globals.insert((module, name), value.clone());
                    value
                })
            }
            // One that starts as `None` is set later.
            None if !decls.is_empty() => Some(self.unknown(name.as_str(), &[])),
            None => self.through_stars(module, name),
        };
        if self.is_spent() {
            self.python.globals.remove(&(module, name));
        } else {
            self.python.globals.insert((module, name), value.clone());
        }
        value
    }

    /// Of several definitions, drops those that the module's own constants skip, or follow with another.
    fn drop_unreached(&mut self, module: ModuleId, decls: &mut Vec<&'a Decl>) {
        if decls.len() < 2 || decls.iter().all(|decl| !decl.traits.conditional) {
            return;
        }
        let verdicts = Vec::from_iter(decls.iter().map(|decl| self.is_reached(module, decl)));
        let overrides = |at: &usize| verdicts[*at] == Some(true) && !rebinds(decls[*at]);
        let first = (0..decls.len()).rfind(overrides).unwrap_or(0);
        let kept = Vec::from_iter((first..decls.len()).filter(|&at| verdicts[at] != Some(false)).map(|at| decls[at]));
        if !kept.is_empty() {
            *decls = kept;
        }
    }

    /// `None` unless it stands under tests of nothing but variables that the module assigns once.
    fn is_reached(&mut self, module: ModuleId, decl: &'a Decl) -> Option<bool> {
        let mut verdict = decl.traits.conditional.then_some(true);
        for test in decl.traits.conditional.then(|| &decl.head().constraints).into_iter().flatten() {
            let mut is_settled = true;
            test.walk(&mut |part| match &part.kind {
                ExprKind::Name(path) => {
                    let own = path.plain().map(|name| self.declared_in(module, name)).unwrap_or_default();
                    is_settled &= matches!(own[..], [only] if only.traits.defined && !only.words().contains(&Name::new("import")));
                }
                other => is_settled &= !matches!(other, ExprKind::Text | ExprKind::Call { .. }),
            });
            let scope = self.module_scope(module);
            match is_settled.then(|| self.outside_code(scope, |flow| flow.py_condition(test))) {
                Some(Form::ZERO) => return Some(false),
                holds => verdict = verdict.filter(|_| holds == Some(Form::ONE)),
            }
        }
        verdict
    }

    /// Runs what a module does when it is imported, which has nothing to do with the kernel that asks.
    pub(super) fn outside_code<T>(&mut self, scope: Rc<Scope<'a>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (std::mem::take(&mut self.python.dialect), self.device.take(), self.site);
        let result = self.within(scope, |flow| flow.quietly(work));
        (self.python.dialect, self.device, self.site) = outer;
        result
    }

    /// The function behind `torch.ops.space.name`, if that is written in Python.
    pub(super) fn operator_of(&mut self, callee: &Value<'a>, span: Span) -> Option<Value<'a>> {
        let spelled = self.spell_value(callee);
        let (_, name) = spelled.strip_prefix("torch.ops.")?.trim_end_matches(".default").split_once('.')?;
        let (module, function) = self.python.modules?.operator(span.file, name)?;
        self.global(module, function).filter(|found| found.callable().is_some())
    }

    fn through_stars(&mut self, module: ModuleId, name: Name) -> Option<Value<'a>> {
        self.declared_in(module, Name::new("*")).into_iter().find_map(|star| {
            let Detail::Variable(variable) = &star.head().detail else { return None };
            let ExprKind::Import(path) = variable.init.exprs().first()?.kind else { return None };
            let source = self.python.modules?.find(star.span.file, path)?;
            self.nested(None, |flow| flow.global(source, name))
        })
    }

    /// What a dotted path leads to: a name in a module, or else a module.
    pub(super) fn import(&mut self, from: FileId, path: Name) -> Value<'a> {
        let parts = *self.python.parted.entry(path).or_insert_with(|| {
            let text = path.as_str();
            let at = text.rfind('.').filter(|&at| at + 1 < text.len())?;
            let parent = if text[..at].bytes().all(|byte| byte == b'.') { &text[..=at] } else { &text[..at] };
            Some((Name::new(parent), Name::new(&text[at + 1..])))
        });
        let inside = parts.and_then(|(parent, name)| {
            let module = self.python.modules?.find(from, parent)?;
            self.nested(None, |flow| flow.global(module, name))
        });
        inside.unwrap_or_else(|| Object::Path(from, path).value())
    }

    /// The value of a declaration, in the present scope.
    pub(super) fn definition(&mut self, decl: &'a Decl) -> Value<'a> {
        match decl.kind {
            DeclKind::Class => Object::Class(Class { decl, scope: Rc::clone(&self.scope) }).value(),
            DeclKind::Function => {
                let plain = Callable::new(Code::Function(decl), Rc::clone(&self.scope));
                decl.decorators()
                    .iter()
                    .rev()
                    .fold(plain, |function, decorator| self.decorate(function, decorator))
                    .value()
            }
            _ => {
                let Detail::Variable(variable) = &decl.head().detail else { return Value::Void };
                let value =
                    variable.init.exprs().first().map(|initializer| self.py_value(initializer)).unwrap_or_default();
                // One that starts empty is filled later.
                if self.items(&value).is_some_and(|items| items.is_empty()) {
                    return self.unknown(decl.name.as_str(), &[]);
                }
                self.named(decl.name, value, decl.span)
            }
        }
    }

    /// Applies a pack's decorator. Any other is taken to pass the call on, and is known by what it is given or does.
    fn decorate(&mut self, mut function: Callable<'a>, decorator: &'a Expr) -> Callable<'a> {
        let (callee, args) = match &decorator.kind {
            ExprKind::Call { callee, args } => (&**callee, args.as_slice()),
            _ => (decorator, &[][..]),
        };
        let found = self.py_value(callee);
        if found
            .callable()
            .and_then(|callable| callable.code.decl())
            .is_some_and(|declaration| declaration.span.is_in_pack())
        {
            let applied = self.py_value(decorator);
            let result = self.py_call(&applied, Args::of([function.clone().value()], decorator.span), decorator.span);
            return result.callable().cloned().unwrap_or(function);
        }
        let spelled = callee.last_name().map_or("", |name| name.as_str());
        let keyword = |argument: &'a Expr| {
            if let ExprKind::Designated(name, value) = &argument.kind { Some((*name, &**value)) } else { None }
        };
        let named =
            |name: &str| args.iter().filter_map(keyword).find(|(given, _)| *given == name).map(|(_, value)| value);
        if let Some(list) = named("configs").or(args.first().filter(|_| spelled.contains("autotune"))) {
            let pruning = named("prune_configs_by").map_or(Value::Null, |pruning| self.py_value(pruning));
            function.tunings.push(Tuning::Configurations(self.py_value(list), pruning));
        }
        function.contiguous |= spelled.contains("contig") || self.makes_contiguous(&found, 0);
        function
    }

    fn makes_contiguous(&mut self, decorator: &Value<'a>, depth: usize) -> bool {
        let Some((decl, scope)) =
            decorator.callable().and_then(|callable| Some((callable.code.decl()?, Rc::clone(&callable.scope))))
        else {
            return false;
        };
        let (words, home) = (decl.words(), self.python.homes.get(&scope.namespace).copied());
        let mut calls = |pair: &[Name]| {
            let helper = home
                .filter(|_| depth < MAX_WRAPPERS && pair[0] != decl.name)
                .and_then(|home| self.global(home, pair[0]));
            pair[0] == "contiguous" || helper.is_some_and(|helper| self.makes_contiguous(&helper, depth + 1))
        };
        words.windows(2).any(|pair| pair[1] == "(" && calls(pair))
    }
}

fn is_false(decl: &Decl) -> bool {
    matches!(&decl.head().detail, Detail::Variable(variable)
        if matches!(variable.init.exprs(), [Expr { kind: ExprKind::Int(0, Builtin::Bool), .. }]))
}

/// `kernel = wrap(kernel)` starts from the definition before it.
fn rebinds(decl: &Decl) -> bool {
    decl.kind == DeclKind::Variable && decl.words().iter().filter(|word| **word == decl.name).count() > 1
}
