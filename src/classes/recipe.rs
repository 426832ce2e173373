//! Chooses template arguments for a class.
//!
//! A recipe defines names such as `Element` and `ThreadMap`. A template parameter takes the value of the name that
//! matches one of its roles, and whatever a partial specialization fixes overrides the recipe.

use std::rc::Rc;
use std::sync::LazyLock;

use super::Checker;
use super::roles::{Roles, role};
use super::subject::{Subject, choices};
use crate::ir::{Builtin, Decl, DeclKind, Detail, Expr, ExprKind, Name, TemplateArg, TemplateParam, TypeExpr};
use crate::lower::{Choice, Entity, Found, Scope, Type};
use crate::packs::{Alternative, Define, Recipe};
use crate::program::{Cause, Gap, Outcome, Stop};
use crate::source::Span;

/// What a recipe gives to an integer parameter that it does not know by name.
const ANY_INTEGER: &str = "any_int";

pub struct Instances<'a> {
    pub recipe: Option<(Template<'a>, &'a Recipe)>,
    /// Each legal instance, with the number of the recipe's case that gave it, unless it is the project's own.
    pub subjects: Vec<(Option<usize>, Rc<Subject<'a>>)>,
}

/// A class definition that is to be instantiated.
#[derive(Clone)]
pub struct Template<'a> {
    class: &'a Decl,
    scope: Scope,
    declarations: Rc<[Found<'a>]>,
    /// The primary template's parameters, and the specialization's argument for each.
    primary: &'a [TemplateParam],
    pattern: &'a [TemplateArg],
    roles: Roles,
}

impl<'a> Checker<'_, 'a> {
    /// The project's own instances that can be constructed, and the legal ones from the first recipe that gives any.
    pub(super) fn instances(&mut self, namespace: Name, class: &'a Decl, real: &[Type]) -> Outcome<Instances<'a>> {
        let own = real.iter().enumerate().filter_map(|(turn, &ty)| Some((None, self.subject(ty, turn).ok()?)));
        let mut own: Vec<_> = own.collect();
        let mut instances = match self.by_recipe(namespace, class) {
            Err(_) if !own.is_empty() => Instances { recipe: None, subjects: Vec::new() },
            found => found?,
        };
        own.retain(|(_, subject)| instances.subjects.iter().all(|(_, known)| known.ty != subject.ty));
        instances.subjects.extend(own);
        // Sub-byte instances come last, so that a cause that also shows at whole bytes is seen there first.
        instances.subjects.sort_by_key(|(_, subject)| subject.is_sub_byte());
        Ok(instances)
    }

    fn by_recipe(&mut self, namespace: Name, class: &'a Decl) -> Outcome<Instances<'a>> {
        let mut template = self.template(namespace, class)?;
        self.first_recipe(template.clone()).or_else(|stop| {
            // A member that is asked for just once may be asked for by a method that never compiled.
            let lone = template
                .roles
                .asked
                .iter_mut()
                .filter(|asked| asked.len() == 1)
                .fold(false, |_, asked| asked.pop().is_some());
            if lone { self.first_recipe(template).map_err(|_| stop) } else { Err(stop) }
        })
    }

    fn first_recipe(&mut self, template: Template<'a>) -> Outcome<Instances<'a>> {
        let class = template.class;
        if class.head().template.is_empty() {
            let ty = self.instantiate(&template, None, &[])?;
            return Ok(Instances { subjects: vec![(None, self.subject(ty, 0)?)], recipe: None });
        }
        let (mut failures, mut broken) = (Vec::<Stop>::new(), None);
        for recipe in
            self.family.recipes.iter().filter(|recipe| recipe.needs.iter().all(|&name| template.has_role(name)))
        {
            let mut subjects: Vec<(Option<usize>, Rc<Subject<'a>>)> = Vec::new();
            for (index, case) in recipe.cases.iter().enumerate() {
                let case: Vec<_> = case.iter().collect();
                let legal = self
                    .instantiate(&template, Some(recipe), &case)
                    .and_then(|ty| self.evaluator.verify_class(ty).map(|_| ty));
                match legal.clone().and_then(|ty| self.subject(ty, index)) {
                    Ok(subject) if subjects.iter().all(|(_, known)| known.ty != subject.ty) => {
                        subjects.push((Some(index), subject))
                    }
                    Ok(_) => {}
                    Err(stop) if matches!(stop.cause(), Cause::Outsider) => return Err(stop),
                    Err(stop) if legal.is_ok() && is_own_fault(&stop, class) => broken = broken.or(Some(stop)),
                    Err(stop) => failures.push(stop),
                }
            }
            if !subjects.is_empty() {
                return Ok(Instances { recipe: Some((template, recipe)), subjects });
            }
        }
        if let Some(stop) = broken {
            return Err(stop);
        }
        // What a fitting recipe ran into says more than that another recipe did not fit.
        let telling = |stop: &Stop| match stop.gap() {
            Some(Gap::NoArgument(_)) => 2,
            None => 1,
            Some(_) => 0,
        };
        Err(match failures.into_iter().min_by_key(telling) {
            Some(stop) if stop.is_unknown() => stop,
            Some(stop) => Stop::from(Gap::NoLegalInstance(stop.to_string())).at(stop.span().unwrap_or(class.name_span)),
            None => Gap::NoRecipe.into(),
        })
    }

    fn template(&mut self, namespace: Name, class: &'a Decl) -> Outcome<Template<'a>> {
        let Detail::Class { pattern, .. } = &class.head().detail else {
            return Err(Stop::syntax_error().at(class.name_span));
        };
        let declarations = self.evaluator.redeclarations(namespace, class);
        let primary =
            declarations.iter().find(|found| !found.decl.traits.specialization).filter(|_| class.traits.specialization);
        let primary = &primary.map_or(class, |primary| primary.decl).head().template;
        Ok(Template {
            class,
            scope: self.evaluator.namespace_scope(namespace),
            declarations,
            primary,
            pattern,
            roles: Roles::of(class, primary, self.family, |_, _| false),
        })
    }

    /// The scope in which a pack's own text is read.
    pub(super) fn pack_scope(&mut self) -> Scope {
        let global = self.evaluator.namespace_scope(Name::new(""));
        let scope = self.evaluator.block(global);
        self.family.namespaces.iter().for_each(|&namespace| self.evaluator.use_namespace(scope, namespace));
        scope
    }

    /// Instantiates the class with one case of a recipe.
    pub(super) fn instantiate(
        &mut self,
        template: &Template<'a>,
        recipe: Option<&'a Recipe>,
        case: &[&'a Define],
    ) -> Outcome<Type> {
        let outer = self.pack_scope();
        let [values, own, primary] = [outer, template.scope, template.scope].map(|parent| self.evaluator.block(parent));
        let defined: Vec<_> =
            case.iter().copied().chain(recipe.into_iter().flat_map(|recipe| &recipe.defines)).collect();
        for (name, alternatives) in defined.iter().rev() {
            self.evaluator.bind_lazily(values, *name, choices(alternatives, values));
        }
        let params = &template.class.head().template;
        for (param, arg) in template.primary.iter().zip(template.pattern) {
            let fixed: Rc<[_]> = Rc::new([Choice { when: None, value: arg, scope: own }]);
            if !params.iter().any(|parameter| arg.path().and_then(|path| path.plain()) == Some(parameter.name)) {
                self.evaluator.bind_lazily(values, role(param.name), Rc::clone(&fixed));
            }
            self.evaluator.bind_lazily(primary, param.name, fixed);
        }
        let find = |name: Name| {
            defined.iter().find(|(known, _)| *known == name).map(|(_, alternatives)| choices(alternatives, values))
        };
        for (param, roles) in params.iter().zip(&template.roles.names) {
            let default = || {
                let value = template.default_for(param)?;
                Some(Rc::from([Choice {
                    when: None,
                    value,
                    scope: if template.pattern.is_empty() { own } else { primary },
                }]))
            };
            let spare = || match param.ty.as_ref()? {
                TypeExpr::Builtin(Builtin::Bool) => find(Name::new("any_bool")),
                _ => find(Name::new(ANY_INTEGER)),
            };
            let chosen = roles.iter().find_map(|&name| find(name)).or_else(default).or_else(spare);
            let chosen = chosen.ok_or_else(|| Gap::NoArgument(role(param.name)))?;
            self.evaluator.bind_lazily(own, param.name, chosen);
        }

        let mut args = Vec::new();
        for (param, asked) in params.iter().zip(&template.roles.asked) {
            let arg = self.evaluator.resolve_name(own, param.name)?;
            if let Entity::Type(ty) = arg
                && asked.iter().filter(|&&(member, inner)| self.provides(ty, member, inner)).count() * 2 < asked.len()
            {
                return Err(Stop::rejected(format!("`{}` lacks the members that the class uses", role(param.name))));
            }
            args.push(arg);
        }
        if template.class.traits.specialization {
            args =
                template.pattern.iter().map(|arg| self.evaluator.resolve_entity(own, arg)).collect::<Outcome<_>>()?;
        }
        if recipe.is_some_and(|recipe| recipe.unless.iter().any(|condition| self.evaluator.is_true(values, condition)))
        {
            return Err(Stop::rejected("the recipe rules it out"));
        }
        let ty = self.evaluator.instantiate_class(Rc::clone(&template.declarations), args)?;
        if self.evaluator.class_definition(ty)?.decl.id() != template.class.id() {
            return Err(Stop::rejected("the arguments select another definition"));
        }
        Ok(ty)
    }

    fn provides(&mut self, ty: Type, member: Name, inner: Option<Name>) -> bool {
        self.evaluator.has_member(ty, member)
            && inner.is_none_or(|inner| {
                match self
                    .evaluator
                    .class_definition(ty)
                    .and_then(|definition| self.evaluator.resolve_name(definition.scope, member))
                {
                    Ok(Entity::Type(ty)) => self.evaluator.has_member(ty, inner),
                    _ => true,
                }
            })
    }
}

impl<'a> Template<'a> {
    /// Whether a parameter goes by this name, or is asked for a member of this name.
    fn has_role(&self, name: Name) -> bool {
        self.roles.names.iter().flatten().any(|&known| known == name)
            || self.roles.asked.iter().flatten().any(|(member, _)| *member == name)
            || self.primary.iter().any(|param| role(param.name) == name)
    }

    /// The primary template's default for one of the class's own parameters.
    fn default_for(&self, param: &TemplateParam) -> Option<&'a TemplateArg> {
        let position = match self.pattern {
            [] => self.primary.iter().position(|other| other.name == param.name),
            pattern => pattern.iter().position(|arg| arg.path().and_then(|path| path.plain()) == Some(param.name)),
        };
        let declarations = self
            .declarations
            .iter()
            .filter(|found| found.decl.kind == DeclKind::Class && !found.decl.traits.specialization);
        declarations.map(|found| found.decl).find_map(|decl| decl.head().template.get(position?)?.default.as_ref())
    }
}

/// Whether a legal instance cannot be constructed because the code in its own file would not compile.
fn is_own_fault(stop: &Stop, class: &Decl) -> bool {
    matches!(stop.cause(), Cause::IllFormed(_)) && stop.span().is_some_and(|span| span.file == class.span.file)
}

/// Cases that each give another power of two to the parameters that a recipe does not know.
pub(super) fn other_integers() -> &'static [Define] {
    static CASES: LazyLock<[Define; 5]> = LazyLock::new(|| {
        [2, 4, 8, 16, 32].map(|value| {
            let literal =
                Expr { kind: ExprKind::Int(value, Builtin::Int { bits: 32, signed: true }), span: Span::default() };
            (Name::new(ANY_INTEGER), vec![Alternative { when: None, value: TemplateArg::Expr(literal) }])
        })
    });
    &*CASES
}
