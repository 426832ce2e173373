//! Masks for Triton's loads, stores and atomics.

use super::guard::{bounds, indices};
use super::{Candidate, Site};
use crate::analysis::fix::kernels::tree::{Function, plain};
use crate::analysis::fix::propose::Edit;
use crate::ir::{BinaryOp, Expr, ExprKind};

struct Access<'s> {
    call: &'s Expr,
    args: &'s [Expr],
    is_load: bool,
}

impl<'s> Access<'s> {
    fn of(call: &'s Expr) -> Option<Access<'s>> {
        let ExprKind::Call { callee, args } = &call.kind else { return None };
        let name = callee.last_name()?.as_str();
        let is_access = ["load", "store"].contains(&name) || name.starts_with("atomic_") && name != "atomic_cas";
        (is_access && !args.is_empty()).then_some(Access { call, args, is_load: name == "load" })
    }

    fn argument(&self, name: &str, place: usize) -> Option<&'s Expr> {
        let named = self.args.iter().find_map(|arg| match &arg.kind {
            ExprKind::Designated(own, value) if *own == name => Some(&**value),
            _ => None,
        });
        named.or(self.args.get(place).filter(|arg| !matches!(arg.kind, ExprKind::Designated(..))))
    }

    fn mask(&self) -> Option<&'s Expr> {
        self.argument("mask", if self.is_load { 1 } else { 2 })
    }

    /// `other` is what a load gives where it is masked, unless it says so already.
    fn edits(&self, function: &Function<'_>, mask: &str, other: u8) -> Vec<Edit> {
        let inside = function.spell(self.call.span).strip_suffix(')').unwrap_or("").trim_end().trim_end_matches(',');
        let end = self.call.span.start as usize + inside.len();
        let lacks_other = self.is_load && self.argument("other", 2).is_none();
        let other = if lacks_other { format!(", other={other}") } else { String::new() };
        match self.mask() {
            Some(old) => {
                let joined = format!("{} & {}", operand(function.spell(old.span)), operand(mask));
                vec![Edit::new(old.span.range(), joined), Edit::new(end..end, other)]
            }
            None => vec![Edit::new(end..end, format!(", mask={mask}{other}"))],
        }
    }
}

fn operand(text: &str) -> String {
    if text.contains(' ') { format!("({text})") } else { text.into() }
}

/// Gives the finding's accesses a mask or a test that the kernel has already, or else a test of one of their indices.
pub fn add(site: &Site<'_>) -> Vec<Candidate> {
    let function = site.function;
    let all = Vec::from_iter(function.exprs.iter().filter(|_| function.is_python).filter_map(|expr| Access::of(expr)));
    let own = Vec::from_iter(all.iter().filter(|access| site.places.contains(&access.call.span)));
    // No run follows data through an atomic, so there it cannot be seen what a masked load would feed.
    if own.is_empty()
        || own.iter().any(|access| access.is_load) && function.spell(function.decl.span).contains("atomic_")
    {
        return Vec::new();
    }
    let mut masks =
        Vec::from_iter(all.iter().filter_map(Access::mask).map(|mask| function.spell(mask.span).to_string()));
    let tests = function.exprs.iter().filter(|expr| matches!(expr.kind, ExprKind::Binary(BinaryOp::Lt, ..)));
    masks.extend(tests.map(|test| function.spell(test.span).to_string()));
    let addresses = Site { places: own.iter().map(|access| access.args[0].span).collect(), ..*site };
    for index in indices(&addresses) {
        let is_spread = |expr: &&Expr| matches!(&expr.kind, ExprKind::Index(whole, _) if plain(whole) == Some(index));
        let spelled = addresses.feeding().find(is_spread).map_or(index.as_str(), |expr| function.spell(expr.span));
        masks.extend(bounds(site).iter().map(|bound| format!("{spelled} < {bound}")));
    }
    let candidate = |mask: &String| {
        let [edits, twin] = [0, 1].map(|other| {
            let lacking = own.iter().filter(|access| access.mask().is_none_or(|old| function.spell(old.span) != mask));
            Candidate::new(function, lacking.flat_map(|access| access.edits(function, mask, other)).collect())
        });
        Candidate { twin: (twin != edits).then_some(twin.edits), ..edits }
    };
    masks.iter().map(candidate).filter(|candidate| !candidate.edits.is_empty()).collect()
}
