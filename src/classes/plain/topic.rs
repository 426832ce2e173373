//! What the names in a scope claim. Nothing is instantiated for this, so it is cheap enough for every declaration.

use crate::classes::Comments;
use crate::classes::cause::method_name;
use crate::findings::{Check, ClassReport, Kind, Property, Verdict};
use crate::ir::{BinaryOp, Builtin, Decl, DeclKind, Detail, Expr, ExprKind, Name, Param, StmtKind, TypeExpr, UnaryOp};
use crate::packs::{Motion, Unit, Words};
use crate::source::Span;

pub const MAX_OVERLOADS: usize = 64;

#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// `first` has the first of two mirrored words.
    Pair {
        first: &'a Decl,
        second: &'a Decl,
        is_copy: bool,
    },
    Unit(&'a Decl, Motion),
    Step {
        prefix: &'a Decl,
        postfix: &'a Decl,
    },
    /// A function with too many mirrors to try.
    Overloaded(&'a Decl),
}

/// Whether a class, or one inside it, has anything to check.
pub fn has_topics(class: &Decl, words: &Words, comments: &dyn Comments) -> bool {
    class.kind == DeclKind::Class
        && (!Topic::of_class(class, words, comments).is_empty()
            || class.members.iter().any(|member| has_topics(member, words, comments)))
}

impl<'a> Topic<'a> {
    pub fn of_class(class: &'a Decl, words: &Words, comments: &dyn Comments) -> Vec<Topic<'a>> {
        let is_public =
            |member: &&Decl| member.kind == DeclKind::Function && !member.traits.private && !member.traits.friend;
        let methods = || class.members.iter().filter(is_public).filter(|method| !method.traits.deleted);
        let named = |name: Name| methods().filter(|method| method.name == name).collect();
        methods().flat_map(|method| Topic::of_function(method, words, comments, named)).collect()
    }

    /// The topics that a function is the last of. `named` gives the functions beside it that have some name.
    pub fn of_function(
        function: &'a Decl,
        words: &Words,
        comments: &dyn Comments,
        mut named: impl FnMut(Name) -> Vec<&'a Decl>,
    ) -> Vec<Topic<'a>> {
        let (name, mut topics) = (function.name.as_str(), Vec::new());
        if matches!(name, "operator++" | "operator--") && function.params().len() == 1 {
            let prefix = named(function.name).into_iter().find(|other| other.params().is_empty());
            return Vec::from_iter(prefix.map(|prefix| Topic::Step { prefix, postfix: function }));
        }
        for mirror in words.mirrors(name).into_iter().filter(|mirror| mirror.is_first) {
            let firsts = named(Name::new(&mirror.name)).into_iter().filter(|first| may_be_pair(first, function));
            topics.extend(firsts.map(|first| Topic::Pair { first, second: function, is_copy: mirror.is_copy }));
        }
        if topics.len() > MAX_OVERLOADS {
            topics.truncate(MAX_OVERLOADS);
            topics.push(Topic::Overloaded(function));
        }
        if words.may_move(name)
            && let Some(motion) = words.motion(name, &comments.comments(function.doc_span))
            && !function.params().is_empty()
            && (motion.is_verb || !returns_number(function))
        {
            topics.push(Topic::Unit(function, motion));
        }
        topics
    }

    /// The functions that are called, of which the last is the one that the topic was found by.
    pub fn functions(&self) -> Vec<&'a Decl> {
        match *self {
            Topic::Pair { first, second, .. } => vec![first, second],
            Topic::Step { prefix, postfix } => vec![prefix, postfix],
            Topic::Unit(only, _) | Topic::Overloaded(only) => vec![only],
        }
    }

    pub(super) fn last(&self) -> &'a Decl {
        match *self {
            Topic::Pair { second: last, .. } | Topic::Step { postfix: last, .. } => last,
            Topic::Unit(only, _) | Topic::Overloaded(only) => only,
        }
    }

    pub(super) fn property(&self) -> Property {
        match *self {
            Topic::Pair { first, second, .. } => {
                Property::new("{} and {} agree", &[&signature(first), &signature(second)])
            }
            Topic::Overloaded(function) => Property::new("{} and {} agree", &["its mirror", &signature(function)]),
            Topic::Unit(function, Motion { unit: Unit::Bytes, .. }) => {
                Property::new("{} moves by bytes", &[&signature(function)])
            }
            Topic::Unit(function, _) => Property::new("{} moves by elements", &[&signature(function)]),
            Topic::Step { prefix, .. } => {
                let symbol = prefix.name.as_str().trim_start_matches("operator");
                Property::new("it{} moves as {}it does", &[symbol, symbol])
            }
        }
    }

    pub(super) fn check(&self, verdict: Verdict) -> Check {
        Check::of_property(self.property(), self.last().span, verdict)
    }

    pub(super) fn is_about(&self, check: &Check) -> bool {
        self.functions().iter().any(|function| function.span == check.span)
    }

    /// Whether a family's laws have given a verdict on it, or have found that they do not apply. Where they could not
    /// follow an access of an object that they had built, no made-up object would do better.
    pub(super) fn is_settled_by(&self, checks: &[Check], is_bound: bool) -> bool {
        checks.iter().any(|check| match self {
            Topic::Step { postfix, .. } => check.span == postfix.span && !check.verdict.is_unknown(),
            _ => self.is_about(check) && (is_bound || !check.verdict.is_unknown()),
        })
    }

    pub(super) fn blank_report(&self) -> ClassReport {
        let (functions, last) = (self.functions(), self.last());
        let name = Vec::from_iter(functions.iter().map(|function| function.name.as_str())).join("/");
        let beside = functions.iter().map(|function| function.span).filter(|span| span.file == last.span.file);
        let span = beside.fold(last.span, |all, one| Span {
            start: all.start.min(one.start),
            end: all.end.max(one.end),
            ..all
        });
        ClassReport::blank(Kind::Pair, Name::new(&name), last.name_span, span)
    }
}

/// A function's name with those of its parameters.
pub fn signature(function: &Decl) -> String {
    let names = function.params().iter().map(|param| if param.name == "" { "_" } else { param.name.as_str() });
    format!("{}({})", method_name(function).trim_end_matches("()"), Vec::from_iter(names).join(", "))
}

fn result(function: &Decl) -> Option<&TypeExpr> {
    let Detail::Function { returns, .. } = &function.head().detail else { return None };
    Some(returns).filter(|returns| !matches!(returns, TypeExpr::Builtin(Builtin::Void)))
}

fn returns_number(function: &Decl) -> bool {
    matches!(result(function), Some(TypeExpr::Builtin(_)))
}

/// Whether their numbers of parameters could match, and either could get an address or a bit wrong.
fn may_be_pair(first: &Decl, second: &Decl) -> bool {
    let required = |function: &Decl| function.params().iter().filter(|param| param.default.is_none()).count();
    let fits = |fewer: &Decl, more: &Decl| required(more) <= fewer.params().len() + 1;
    // Several numbers may go into one word, and come out as one struct.
    let gathers =
        result(first).is_some() && result(second).is_some() && first.params().len() <= 1 && !second.params().is_empty();
    // A parameter of a named type needs its like, unless it is the value.
    let strangers = |function: &Decl, other: &Decl| {
        let is_known = |param: &&Param| {
            other
                .params()
                .iter()
                .any(|like| like.name == param.name || type_name(like, other) == type_name(param, function))
        };
        function
            .params()
            .iter()
            .filter(|param| param.default.is_none() && type_name(param, function).is_some() && !is_known(param))
            .count()
    };
    let is_alike =
        [(first, second), (second, first)].iter().all(|(one, other)| fits(one, other) && strangers(one, other) <= 1);
    let are_queries = [first, second].iter().all(|function| function.params().is_empty() && result(function).is_some());
    (gathers || is_alike) && !are_queries && (computes(first) || computes(second))
}

/// The last name of a parameter's type, unless that is built in or a parameter of the function's template.
fn type_name(param: &Param, function: &Decl) -> Option<Name> {
    let mut name = None;
    param.ty.paths(&mut |path| name = name.or(path.segments.last().map(|last| last.name)));
    name.filter(|&name| function.head().template.iter().all(|own| own.name != name))
}

/// Whether a function does more than hand a member over.
fn computes(function: &Decl) -> bool {
    let is_work = |expr: &Expr| match &expr.kind {
        ExprKind::Unary(UnaryOp::Deref, operand) => !matches!(operand.kind, ExprKind::This),
        ExprKind::Binary(op, ..) | ExprKind::Assign(Some(op), ..) => {
            matches!(op, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::BitAnd | BinaryOp::Rem)
        }
        ExprKind::Call { args, .. } => !args.is_empty(),
        ExprKind::Index(..) | ExprKind::Unsupported(_) => true,
        _ => false,
    };
    !function.traits.defined
        || function.body().statements.iter().any(|statement| {
            let mut works = matches!(
                statement.kind,
                StmtKind::Asm { .. } | StmtKind::Unsupported(_) | StmtKind::Goto(_) | StmtKind::Each(..)
            );
            statement.walk(&mut |expr| works |= is_work(expr));
            works
        })
}
