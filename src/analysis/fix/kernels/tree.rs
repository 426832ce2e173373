//! A function's syntax tree, as the proposers need it.

use std::ops::Range;

use crate::analysis::fix::propose::Edit;
use crate::analysis::fix::scope;
use crate::analysis::workspace::Workspace;
use crate::ir::{Decl, DeclKind, Expr, ExprKind, Name, Stmt, StmtKind, Variable};
use crate::source::{Span, is_python};

/// Through how many variables an expression is followed.
const MAX_DEFINITIONS: usize = 4;

pub struct Function<'s> {
    pub decl: &'s Decl,
    /// That of the whole file.
    pub text: &'s str,
    pub is_python: bool,
    /// Each comes before those that it holds.
    pub exprs: Vec<&'s Expr>,
    /// The same, each with whether it is one of a list, so that another may stand beside it.
    pub statements: Vec<(&'s Stmt, bool)>,
}

impl<'s> Function<'s> {
    /// The innermost one that holds a place.
    pub fn around(workspace: &'s Workspace, place: Span) -> Option<Function<'s>> {
        let (path, holds) = (workspace.path(place.file)?, |decl: &&Decl| decl.span.contains(place));
        let outermost = scope::declarations(workspace, path).into_iter().find(holds);
        let nested = std::iter::successors(outermost, |decl| decl.members.iter().find(holds));
        let decl = nested.filter(|decl| decl.kind == DeclKind::Function).last()?;
        let (mut exprs, mut statements) = (Vec::new(), Vec::new());
        decl.body().statements.iter().for_each(|statement| statement.walk(&mut |expr| exprs.push(expr)));
        let lambdas = exprs
            .iter()
            .filter_map(|expr| if let ExprKind::Lambda(lambda) = &expr.kind { Some(&lambda.body) } else { None });
        for statement in [&decl.body().statements].into_iter().chain(lambdas).flatten() {
            add_statements(statement, true, &mut statements);
        }
        exprs.retain(|expr| decl.span.contains(expr.span));
        statements.retain(|(statement, _)| decl.span.contains(statement.span));
        Some(Function {
            decl,
            text: workspace.text(place.file)?.as_str(),
            is_python: is_python(path),
            exprs,
            statements,
        })
    }

    pub fn spell(&self, span: Span) -> &'s str {
        self.text.get(span.range()).unwrap_or("")
    }

    pub fn is_parameter(&self, name: Name) -> bool {
        self.decl.params().iter().any(|param| param.name == name)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&'s Stmt, &'s Variable)> {
        self.statements.iter().flat_map(|&(statement, _)| {
            let list = if let StmtKind::Declare(list) = &statement.kind { &list[..] } else { &[] };
            list.iter().map(move |variable| (statement, variable))
        })
    }

    /// The values that a variable is given.
    pub fn definitions(&self, name: Name) -> impl Iterator<Item = &'s Expr> {
        let declared = self.variables().filter(move |(_, own)| own.name == name).flat_map(|(_, own)| own.init.exprs());
        declared.chain(self.exprs.iter().filter_map(move |expr| match &expr.kind {
            ExprKind::Assign(_, target, value) if plain(target) == Some(name) => Some(&**value),
            _ => None,
        }))
    }

    /// The expressions within a place, and within the definitions of the variables that those name.
    pub fn feeding(&self, place: Span) -> Vec<&'s Expr> {
        let mut found = Vec::from_iter(self.exprs.iter().copied().filter(|expr| place.contains(expr.span)));
        for _ in 0..MAX_DEFINITIONS {
            let mut new: Vec<&Expr> = Vec::new();
            let mut names = Vec::from_iter(found.iter().filter_map(|expr| plain(expr)));
            names.sort_unstable_by_key(|name| name.as_str());
            names.dedup();
            names
                .into_iter()
                .flat_map(|name| self.definitions(name))
                .for_each(|value| value.walk(&mut |expr| new.push(expr)));
            new.retain(|expr| {
                self.decl.span.contains(expr.span) && found.iter().all(|known| !std::ptr::eq(*known, *expr))
            });
            found.extend(new);
        }
        found
    }

    /// Where the operator of a binary expression stands, and the text on each side of it, parentheses included.
    pub fn sides(&self, expr: &Expr, operator: &str) -> Option<(Range<usize>, [&'s str; 2])> {
        let ExprKind::Binary(_, left, right) = &expr.kind else { return None };
        let start = left.span.end as usize
            + self.text.get(left.span.end as usize..right.span.start as usize)?.find(operator)?;
        let (whole, end) = (expr.span.range(), start + operator.len());
        // A backslash between two tokens only continues the line.
        let is_blank = |letter: char| letter.is_whitespace() || letter == '\\';
        let sides = [self.text.get(whole.start..start)?, self.text.get(end..whole.end)?];
        Some((start..end, sides.map(|side| side.trim_matches(is_blank))))
    }

    /// The blank space before a place, if nothing else is before it on its line.
    pub fn indent(&self, at: usize) -> Option<&'s str> {
        let before = self.text.get(..at)?.rsplit(['\n', '\r']).next()?;
        before.trim().is_empty().then_some(before)
    }

    pub fn line_end(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// Puts lines before a statement that starts its own.
    pub fn before(&self, statement: &Stmt, lines: &[String]) -> Option<Edit> {
        let start = statement.span.start as usize;
        let (indent, end) = (self.indent(start)?, self.line_end());
        Some(Edit::new(start..start, lines.iter().map(|line| format!("{line}{end}{indent}")).collect::<String>()))
    }

    /// Puts a line after the one on which a statement ends, if nothing but a comment follows it there.
    pub fn after(&self, statement: &Stmt, line: &str) -> Option<Edit> {
        let (indent, rest) =
            (self.indent(statement.span.start as usize)?, self.text.get(statement.span.end as usize..)?);
        let rest = &rest[..rest.find(['\n', '\r'])?];
        let (end, code) = (statement.span.end as usize + rest.len(), rest.trim_start_matches([';', ' ', '\t']));
        let is_last = (code.is_empty() || code.starts_with("//")) && !code.ends_with('\\');
        is_last.then(|| Edit::new(end..end, format!("{}{indent}{line}", self.line_end())))
    }
}

/// The name, if that is all of an expression.
pub fn plain(expr: &Expr) -> Option<Name> {
    if let ExprKind::Name(path) = &expr.kind { path.plain() } else { None }
}

fn add_statements<'s>(statement: &'s Stmt, is_listed: bool, all: &mut Vec<(&'s Stmt, bool)>) {
    all.push((statement, is_listed));
    match &statement.kind {
        StmtKind::Block(list) => list.iter().for_each(|inner| add_statements(inner, true, all)),
        StmtKind::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|inner| add_statements(inner, false, all));
        }
        StmtKind::Loop { body, .. } | StmtKind::Each(_, body) | StmtKind::For { body, .. } => {
            add_statements(body, false, all);
        }
        StmtKind::Switch(_, cases) => {
            cases.iter().flat_map(|case| &case.1).for_each(|statement| add_statements(statement, true, all))
        }
        _ => {}
    }
}
