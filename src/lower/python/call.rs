//! Calls. A function of the user's is written out where it is called.

use super::Lowering;
use super::stmt::Returns;
use super::term::Term;
use crate::ir::{Decl, Expr, ExprKind, Name};
use crate::program::{Builtin, Code, Outcome, Stop};
use crate::source::Span;

#[derive(Default)]
pub struct Arguments<'a> {
    pub positional: Vec<Term<'a>>,
    pub keywords: Vec<(Name, Term<'a>)>,
}

impl<'a> Arguments<'a> {
    /// The argument at a position or of a name. One that is left out is `None`.
    pub fn get(&self, position: usize, name: &str) -> &Term<'a> {
        self.find(position, name).unwrap_or(&Term::None)
    }

    fn find(&self, position: usize, name: &str) -> Option<&Term<'a>> {
        self.positional.get(position).or_else(|| self.keywords.iter().find(|own| own.0 == name).map(|own| &own.1))
    }

    /// The arguments from a position on, which may also be given as one tuple.
    pub fn rest(&self, position: usize, name: &str) -> Term<'a> {
        match self.get(position, name) {
            tuple @ Term::Tuple(_) => tuple.clone(),
            _ => Term::Tuple(self.positional.get(position..).unwrap_or(&[]).to_vec()),
        }
    }

    pub fn all(&self) -> Vec<Term<'a>> {
        self.positional.iter().chain(self.keywords.iter().map(|keyword| &keyword.1)).cloned().collect()
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn call(&mut self, callee: &'a Expr, args: &'a [Expr], span: Span) -> Outcome<Term<'a>> {
        let (target, mut arguments) = (self.expr(callee)?, Arguments::default());
        for argument in args {
            match &argument.kind {
                ExprKind::Designated(name, value) => arguments.keywords.push((*name, self.expr(value)?)),
                _ => arguments.positional.extend(self.items(std::slice::from_ref(argument))?),
            }
        }
        let (name, is_own) = match target {
            Term::Function(function, is_bound) => {
                arguments.positional.splice(..0, is_bound.then_some(Term::Library(Name::new("self"), false)));
                return self.write_out(function, &arguments, span);
            }
            object @ Term::Object(_) => {
                return self.operate("index", [vec![object], arguments.positional].concat(), span);
            }
            Term::Library(name, is_own) => (name, is_own),
            Term::Method(object, name) => {
                arguments.positional.insert(0, *object);
                (name, true)
            }
            Term::Type(ty) => {
                arguments.positional.push(Term::Type(ty));
                (Name::new("cast"), true)
            }
            _ => (callee.last_name().unwrap_or(Name::new("a function")), false),
        };
        let outcome = match is_own {
            true if self.is_cute => self.cute_library(name, &arguments, span),
            true => self.library(name.as_str(), &arguments, span),
            false => Err(Stop::not_found(name.as_str())),
        };
        let accesses = ["load", "store", "atomic_"].iter().any(|word| is_own && name.as_str().starts_with(word));
        outcome.or_else(|stop| self.unknown(stop, &arguments.all(), accesses, span))
    }

    fn write_out(&mut self, function: &'a Decl, arguments: &Arguments<'a>, span: Span) -> Outcome<Term<'a>> {
        let mut variables = rustc_hash::FxHashMap::default();
        for (position, param) in function.params().iter().enumerate() {
            let value = match (arguments.find(position, param.name.as_str()), &param.default) {
                _ if param.variadic => Term::Tuple(arguments.positional.get(position..).unwrap_or(&[]).to_vec()),
                (Some(given), _) => given.clone(),
                (None, Some(default)) => self.expr(default)?,
                (None, None) => self.unknown(Stop::ill_formed("an argument is missing"), &[], false, span)?,
            };
            let is_kept = matches!(&value, Term::Block(block) if block.slot().is_some());
            variables.insert(param.name, if is_kept { value } else { self.hold(value, false) });
        }
        let outer = (
            std::mem::replace(&mut self.variables, variables),
            std::mem::take(&mut self.out),
            std::mem::take(&mut self.function),
        );
        let outcome = self.statements(&function.body().statements);
        self.variables = outer.0;
        let body = Code::Sequence(std::mem::replace(&mut self.out, outer.1));
        let Returns { result, jumps, .. } = std::mem::replace(&mut self.function, outer.2);
        outcome?;
        let [enter, leave] =
            [Builtin::Enter(function.name), Builtin::Leave].map(|mark| Code::Builtin(mark, Vec::new(), span));
        self.out.extend([enter, if jumps { Code::Body(Box::new(body)) } else { body }, leave]);
        Ok(result.unwrap_or(Term::None))
    }
}
