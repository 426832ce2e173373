//! Parameter packs. A pattern is expanded by reading it once for each item, in a scope that binds the pack's name to that.

use std::rc::Rc;

use super::types::Arg;
use super::{Entity, Scope, Want};
use crate::ir::{Expr, ExprKind, Name, Path, TemplateArg, TemplateParam};
use crate::lower::Evaluator;
use crate::program::{Outcome, Stop};

/// The first name of each path that `paths` visits.
pub fn leading_names<'e>(paths: impl FnOnce(&mut dyn FnMut(&'e Path))) -> Vec<Name> {
    let mut names = Vec::new();
    paths(&mut |path| names.extend(path.segments.first().map(|first| first.name).filter(|name| !names.contains(name))));
    names
}

/// The pattern of `pattern...`.
pub fn pattern_of(argument: &TemplateArg) -> Option<&Expr> {
    let TemplateArg::Expr(Expr { kind: ExprKind::Expand(pattern), .. }) = argument else { return None };
    Some(pattern)
}

impl<'a> Evaluator<'a> {
    /// One scope for each item of the packs among `names`. `None` if there is no pack among them.
    pub(in crate::lower) fn try_expand(&mut self, scope: Scope, names: &[Name]) -> Outcome<Option<Vec<Scope>>> {
        let mut packs: Vec<(Name, Rc<[Entity<'a>]>)> = Vec::new();
        for &name in names {
            if let Ok(Some(Entity::Pack(items))) = self.lookup(scope, name, Want::Any) {
                packs.push((name, items));
            }
        }
        let Some(length) = packs.first().map(|(_, items)| items.len()) else { return Ok(None) };
        if packs.iter().any(|(_, items)| items.len() != length) {
            return Err(Stop::ill_formed("packs of different lengths are expanded together"));
        }
        let scope_for = |index: usize| {
            let block = self.block(scope);
            packs.iter().for_each(|(name, items)| self.bind(block, *name, Ok(items[index].clone())));
            block
        };
        Ok(Some((0..length).map(scope_for).collect()))
    }

    pub(in crate::lower) fn expand(&mut self, scope: Scope, names: &[Name]) -> Outcome<Vec<Scope>> {
        self.try_expand(scope, names)?.ok_or_else(|| Stop::unsupported("this expansion of a pack"))
    }

    /// Resolves template arguments, with each expansion written out.
    pub fn resolve_arguments(&mut self, scope: Scope, written: &[TemplateArg]) -> Outcome<Vec<Entity<'a>>> {
        let mut given = Vec::with_capacity(written.len());
        for argument in written {
            let Some(pattern) = pattern_of(argument) else {
                given.push(self.resolve_entity(scope, argument)?);
                continue;
            };
            for inner in self.expand(scope, &leading_names(|visit| pattern.paths(visit)))? {
                given.push(self.resolve_value(inner, pattern)?);
            }
        }
        Ok(given)
    }

    /// Binds a template parameter in `params`, and adds what it takes to `args`.
    pub(super) fn bind_argument(
        &mut self,
        params: Scope,
        param: &TemplateParam,
        entity: Entity<'a>,
        args: &mut Vec<Arg>,
    ) -> Outcome<()> {
        let start = args.len();
        match entity {
            Entity::Pack(items) if param.variadic => {
                for item in items.iter() {
                    args.push(self.fit_arg(params, param, item.clone())?);
                }
            }
            one => args.push(self.fit_arg(params, param, one)?),
        }
        self.bind(params, param.name, Ok(taken_by(param, &args[start..])));
        Ok(())
    }
}

/// What a parameter stands for, if `args` start with its own. A pack takes them all.
pub(super) fn taken_by<'a>(param: &TemplateParam, args: &[Arg]) -> Entity<'a> {
    match args {
        [first, ..] if !param.variadic => Entity::from_arg(*first),
        _ => Entity::Pack(args.iter().copied().map(Entity::from_arg).collect()),
    }
}
