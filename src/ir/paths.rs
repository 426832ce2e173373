//! Visits the names that a type or an expression is written with, those among template arguments included.

use super::{Expr, ExprKind, Path, TemplateArg, TypeExpr};

impl Path {
    /// Visits this path, then those in its template arguments.
    pub fn paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        visit(self);
        self.argument_paths(visit);
    }

    fn argument_paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        let arguments = self.segments.iter().filter_map(|segment| segment.args.as_deref()).flatten();
        arguments.for_each(|argument| argument.paths(visit));
    }
}

impl TemplateArg {
    pub fn paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        match self {
            TemplateArg::Type(ty) => ty.paths(visit),
            TemplateArg::Expr(expr) => expr.paths(visit),
        }
    }
}

impl TypeExpr {
    pub fn paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        match self {
            TypeExpr::Named(path) => path.paths(visit),
            TypeExpr::Const(inner)
            | TypeExpr::Volatile(inner)
            | TypeExpr::Pointer(inner)
            | TypeExpr::Reference { target: inner, .. } => inner.paths(visit),
            TypeExpr::Array(element, length) => {
                element.paths(visit);
                length.iter().for_each(|length| length.paths(visit));
            }
            TypeExpr::Decltype(expr) => expr.paths(visit),
            TypeExpr::Builtin(_)
            | TypeExpr::Auto
            | TypeExpr::FunctionPointer
            | TypeExpr::Keywords
            | TypeExpr::Unsupported(_) => {}
        }
    }
}

impl Expr {
    pub fn paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        self.walk(&mut |part| part.own_paths(visit));
    }

    /// Leaves out the paths of the expressions that [`Expr::walk`] finds in this one.
    pub fn own_paths<'e>(&'e self, visit: &mut dyn FnMut(&'e Path)) {
        match &self.kind {
            ExprKind::Name(path) => path.paths(visit),
            ExprKind::Member { member, .. } => member.argument_paths(visit),
            ExprKind::Cast { ty, .. } | ExprKind::Construct(ty, _) => ty.paths(visit),
            ExprKind::SizeOf(operand) | ExprKind::AlignOf(operand) => operand.paths(visit),
            ExprKind::Launch { kernel, .. } => kernel.paths(visit),
            _ => {}
        }
    }
}
