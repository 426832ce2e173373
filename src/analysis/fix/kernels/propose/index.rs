//! The factors of an index: which stride, and how many bits.

use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::plain;
use crate::analysis::fix::propose::Edit;
use crate::ir::{BinaryOp, Builtin, Expr, ExprKind, Name, TypeExpr};

/// Puts a parameter that the finding names, or that nothing uses, in place of a factor, or multiplies a term by it.
pub fn other_stride(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    let is_offered = |name: &Name| {
        site.finding.message.contains(&format!("not by `{name}`"))
            || function.exprs.iter().all(|expr| plain(expr) != Some(*name))
    };
    let strides = Vec::from_iter(function.decl.params().iter().map(|param| param.name).filter(is_offered));
    let (mut replaced, mut scaled) = (Vec::new(), Vec::new());
    for expr in function.feeding(site.finding.span).into_iter().filter(|_| site.is_blamed() && !site.is_host()) {
        let ExprKind::Binary(op, left, right) = &expr.kind else { continue };
        for (operand, stride) in
            [left, right].into_iter().flat_map(|operand| strides.iter().map(move |stride| (operand, stride)))
        {
            let is_parameter = plain(operand).is_some_and(|name| function.is_parameter(name));
            if *op == BinaryOp::Mul && is_parameter {
                replaced.push(site.replace(operand.span, stride.to_string()));
            } else if *op == BinaryOp::Add
                && !is_parameter
                && matches!(operand.kind, ExprKind::Name(_) | ExprKind::Index(..))
            {
                scaled.push(site.replace(operand.span, format!("{} * {stride}", function.spell(operand.span))));
            }
        }
    }
    [replaced, scaled].concat()
}

/// Casts a factor of the blamed product to 64 bits, and widens the variables that take it.
pub fn widen(site: &Site<'_>) -> Vec<Candidate> {
    let (function, blamed) = (site.function, site.finding.span);
    let Some(product) = function.exprs.iter().find(|expr| expr.span == blamed) else { return Vec::new() };
    let mut factors = Vec::new();
    add_factors(product, &mut factors);
    if function.is_python {
        // A parameter that equals 1 is compiled as a constant, which has no methods.
        let is_block = |expr: &&&Expr| {
            !matches!(expr.kind, ExprKind::Int(..)) && !plain(expr).is_some_and(|name| function.is_parameter(name))
        };
        let cast = |factor: &&Expr| {
            let text = function.spell(factor.span);
            let text = if matches!(factor.kind, ExprKind::Binary(..)) { format!("({text})") } else { text.into() };
            site.replace(factor.span, format!("{text}.to(tl.int64)"))
        };
        return factors.iter().filter(is_block).map(cast).collect();
    }
    let wide = if function.text.contains("int64_t") { "int64_t" } else { "long long" };
    let cast = Edit::new(factors[0].span.range(), format!("static_cast<{wide}>({})", function.spell(factors[0].span)));
    let mut edits = vec![cast];
    for (statement, variable) in function.variables() {
        let takes_it = |value: &Expr| function.feeding(value.span).iter().any(|part| part.span == blamed);
        let ty = if let TypeExpr::Const(inner) = &variable.ty { inner } else { &variable.ty };
        // What is loaded at the index is no index itself.
        let is_loaded = |value: &Expr| matches!(value.kind, ExprKind::Index(..));
        let is_narrow = match ty {
            TypeExpr::Builtin(Builtin::Int { bits, .. }) => *bits < 64,
            TypeExpr::Named(path) => path.spelling().ends_with("int32_t"),
            _ => false,
        };
        if is_narrow && function.definitions(variable.name).any(|value| takes_it(value) && !is_loaded(value)) {
            let Some(written) = written_type(function.spell(statement.span)) else { return Vec::new() };
            let start = statement.span.start as usize;
            edits.push(Edit::new(start + written.start..start + written.end, wide));
        }
    }
    vec![Candidate::new(function, edits)]
}

/// Where a declaration spells a type of 32 bits.
fn written_type(declaration: &str) -> Option<std::ops::Range<usize>> {
    let rest = declaration.strip_prefix("const ").unwrap_or(declaration);
    let names = ["unsigned int ", "unsigned ", "int ", "int32_t ", "uint32_t ", "std::int32_t ", "std::uint32_t "];
    let (name, start) = (names.iter().find(|name| rest.starts_with(*name))?, declaration.len() - rest.len());
    Some(start..start + name.trim_end().len())
}

fn add_factors<'s>(expr: &'s Expr, factors: &mut Vec<&'s Expr>) {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Mul, left, right) => {
            [left, right].into_iter().for_each(|side| add_factors(side, factors))
        }
        _ => factors.push(expr),
    }
}
