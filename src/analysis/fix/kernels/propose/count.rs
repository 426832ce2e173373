//! Counts that are too small: rounded down, or of elements where bytes are due.

use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::{Function, plain};
use crate::ir::{BinaryOp, Expr, ExprKind, TypeExpr};

pub fn round_up(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    let divide = if function.is_python { "//" } else { "/" };
    let helper = if site.is_host() { "triton.cdiv" } else { "tl.cdiv" };
    let rounded = |expr: &Expr| {
        let ExprKind::Binary(BinaryOp::Div, dividend, _) = &expr.kind else { return None };
        // A sum may be there to round already.
        (!matches!(dividend.kind, ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, ..))).then_some(())?;
        let (_, [whole, part]) = function.sides(expr, divide)?;
        let text = match part.parse::<u64>() {
            _ if function.is_python && function.text.contains(helper) => format!("{helper}({whole}, {part})"),
            Ok(part) => format!("({whole} + {}) {divide} {part}", part.checked_sub(1)?),
            Err(_) => format!("({whole} + {part} - 1) {divide} {part}"),
        };
        Some(site.replace(expr.span, text))
    };
    site.feeding().filter_map(rounded).collect()
}

/// Multiplies the blamed count by the size of an element, or puts that in place of another size.
pub fn in_bytes(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    match function.exprs.iter().find(|expr| expr.span == site.finding.span && !function.is_python) {
        Some(Expr { kind: ExprKind::Call { args, .. }, .. }) => {
            args.iter().skip(1).flat_map(|arg| scaled(site, arg)).collect()
        }
        count => count.map(|count| scaled(site, count)).unwrap_or_default(),
    }
}

fn scaled(site: &Site<'_>, count: &Expr) -> Vec<Candidate> {
    let (function, blamed) = (site.function, count.span);
    let sizes =
        Vec::from_iter(function.feeding(blamed).into_iter().filter(|expr| matches!(expr.kind, ExprKind::SizeOf(_))));
    let is_product = !matches!(count.kind, ExprKind::Conditional(..) | ExprKind::Binary(..))
        || matches!(count.kind, ExprKind::Binary(BinaryOp::Mul, ..));
    let factor = if is_product { function.spell(blamed).to_string() } else { format!("({})", function.spell(blamed)) };
    let edits = |element: String| {
        let scaled = sizes.is_empty().then(|| site.replace(blamed, format!("{factor} * sizeof({element})")));
        Vec::from_iter(sizes.iter().map(|size| site.replace(size.span, format!("sizeof({element})"))).chain(scaled))
    };
    let shared = site.functions.iter().filter(|_| site.is_host()).flat_map(shared_elements);
    shared.chain(pointees(function, count)).flat_map(edits).collect()
}

/// The types of the arrays that the launch gives their size.
fn shared_elements(kernel: &Function<'_>) -> Vec<String> {
    let arrays = kernel
        .variables()
        .filter(|(_, variable)| variable.storage.is_shared() && matches!(variable.ty, TypeExpr::Array(_, None)));
    let element = |text: &str| {
        let words = Vec::from_iter(
            text.split('[').next()?.split_whitespace().filter(|word| *word != "extern" && !word.starts_with("__")),
        );
        Some(words.split_last()?.1.join(" "))
    };
    arrays.filter_map(|(statement, _)| element(kernel.spell(statement.span))).collect()
}

/// `*p` for each name that a call passes before the count, or before the variable that holds it.
fn pointees(function: &Function<'_>, count: &Expr) -> Vec<String> {
    let mut names = Vec::new();
    for expr in &function.exprs {
        let ExprKind::Call { args, .. } = &expr.kind else { continue };
        let is_count = |arg: &Expr| function.feeding(arg.span).iter().any(|part| part.span == count.span);
        let before = args.iter().position(is_count).map_or(&[][..], |place| &args[..place]);
        before.iter().for_each(|arg| arg.walk(&mut |part| names.extend(plain(part))));
    }
    names.into_iter().map(|name| format!("*{name}")).collect()
}
