//! Which parameters of a Triton kernel are pointers. No annotation says so, and an argument may be a parameter of unknown
//! type itself, so the kernel's text has to: a pointer leads the sum that an access is given.

use crate::ir::{BinaryOp, Decl, Expr, ExprKind, Name};

/// How the names of the calls start whose first argument is a pointer, and the keywords for that argument.
const ACCESSES: [&str; 6] = ["load", "store", "atomic_", "make_block_ptr", "make_tensor_descriptor", "_experimental_"];
const POINTER_KEYWORDS: [&str; 2] = ["pointer", "base"];
const MAX_DEPTH: usize = 3;

/// `helper` gives the function that a dotted name calls.
pub fn pointer_parameters<'a>(
    kernel: &'a Decl,
    helper: &mut dyn FnMut(&'a Decl, &'a Expr) -> Option<&'a Decl>,
    depth: usize,
) -> Vec<Name> {
    let (mut assigned, mut calls, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    let mut visit = |expr: &'a Expr| match &expr.kind {
        ExprKind::Assign(_, target, value) => match (&target.kind, &value.kind) {
            (ExprKind::List(targets), ExprKind::List(values)) => assigned.extend(targets.iter().zip(values)),
            _ => assigned.push((&**target, &**value)),
        },
        ExprKind::Call { callee, args } => calls.push((&**callee, args)),
        ExprKind::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem | BinaryOp::Lt | BinaryOp::Ge, a, b) => {
            numbers.extend([a, b].into_iter().filter_map(|operand| plain(operand)))
        }
        _ => {}
    };
    kernel.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
    let mut pending: Vec<&Expr> = Vec::new();
    for (callee, args) in calls {
        let Some(name) = callee.last_name() else { continue };
        let pointers = match Some(callee)
            .filter(|callee| depth < MAX_DEPTH && is_dotted(callee))
            .and_then(|called| helper(kernel, called))
        {
            Some(inner) => {
                let names = pointer_parameters(inner, helper, depth + 1);
                inner
                    .params()
                    .iter()
                    .enumerate()
                    .filter(|(_, parameter)| names.contains(&parameter.name))
                    .map(|(index, parameter)| (index, parameter.name))
                    .collect()
            }
            None if ACCESSES.iter().any(|prefix| name.as_str().starts_with(prefix)) => {
                POINTER_KEYWORDS.map(|keyword| (0, Name::new(keyword))).to_vec()
            }
            None => Vec::new(),
        };
        for (index, arg) in args.iter().enumerate() {
            match &arg.kind {
                ExprKind::Designated(keyword, value) => {
                    pending.extend(pointers.iter().any(|(_, parameter)| *parameter == *keyword).then_some(&**value))
                }
                _ => pending.extend(pointers.iter().any(|(position, _)| *position == index).then_some(arg)),
            }
        }
    }
    let mut found = Vec::new();
    while let Some(expr) = pending.pop() {
        for name in leaders(expr, &numbers) {
            if !found.contains(&name) {
                found.push(name);
                pending
                    .extend(assigned.iter().filter(|(target, _)| plain(target) == Some(name)).map(|(_, value)| *value));
            }
        }
    }
    found
}

fn is_dotted(expr: &Expr) -> bool {
    if let ExprKind::Member { object, .. } = &expr.kind { is_dotted(object) } else { plain(expr).is_some() }
}

fn plain(expr: &Expr) -> Option<Name> {
    if let ExprKind::Name(path) = &expr.kind { path.plain() } else { None }
}

/// The names that may be the pointer in a sum.
fn leaders(expr: &Expr, numbers: &[Name]) -> Vec<Name> {
    match &expr.kind {
        ExprKind::Name(_) => plain(expr).filter(|name| !numbers.contains(name)).into_iter().collect(),
        ExprKind::Binary(BinaryOp::Add, a, b) => {
            Some(leaders(a, numbers)).filter(|names| !names.is_empty()).unwrap_or_else(|| leaders(b, numbers))
        }
        ExprKind::Binary(BinaryOp::Sub, first, _) | ExprKind::Index(first, _) => leaders(first, numbers),
        ExprKind::Conditional(_, a, b) => [leaders(a, numbers), leaders(b, numbers)].concat(),
        ExprKind::Call { callee, args }
            if callee.last_name().is_some_and(|name| ["multiple_of", "max_contiguous"].contains(&name.as_str())) =>
        {
            args.first().map(|argument| leaders(argument, numbers)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}
