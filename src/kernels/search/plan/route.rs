//! Lists the addresses of an access at one point, over all threads and iterations.

use crate::host::{Access, GuardKind, Trace};
use crate::symbolic::{Algebra, Form, Point, Role, Symbol};

pub const TOO_LARGE: &str = "the launch at the witness has too many accesses to list";

/// An access as formulas that can be edited.
#[derive(Clone)]
pub struct Route {
    pub offset: Form,
    pub width: Form,
    /// The conditions on the way, outermost first, each with the axis whose range it is.
    pub guards: Vec<(Form, Option<Symbol>)>,
}

/// An axis that takes each value from zero while `range` holds. `tests` are the other conditions that it settles.
struct Level {
    axis: Symbol,
    range: Vec<Form>,
    tests: Vec<Form>,
}

impl Route {
    pub fn of(trace: &Trace<'_>, access: &Access) -> Route {
        let axis = |kind| if let GuardKind::Range(axis) = kind { Some(axis) } else { None };
        let mut guards: Vec<_> =
            trace.path(access.path).map(|(_, guard)| (guard.condition, axis(guard.kind))).collect();
        guards.reverse();
        Route { offset: trace[access.offset].form, width: access.width, guards }
    }

    /// The byte offsets. An axis that has a value at the point keeps it, and a condition that has none counts as met.
    pub fn offsets(&self, algebra: &Algebra, point: &Point, steps: &mut usize) -> Result<Vec<i128>, String> {
        let is_free = |symbol: &Symbol| algebra.role(*symbol) == Role::Axis && point.get(*symbol).is_none();
        let free = |form: Form| algebra.symbols(form).iter().copied().filter(is_free).collect::<Vec<_>>();
        let mut axes = free(self.offset);
        // A guard may tie the address's axes to others. What is not tied to them only repeats the same addresses.
        while let Some(tied) = self
            .guards
            .iter()
            .map(|(condition, _)| free(*condition))
            .find(|own| own.iter().any(|axis| axes.contains(axis)) && own.iter().any(|axis| !axes.contains(axis)))
        {
            axes.extend(tied);
            axes.sort_unstable();
            axes.dedup();
        }
        axes.sort_by_key(|&axis| self.guards.iter().position(|(_, own)| *own == Some(axis)));
        let mut levels: Vec<Level> =
            axes.iter().map(|&axis| Level { axis, range: Vec::new(), tests: Vec::new() }).collect();
        for &(condition, own) in &self.guards {
            match levels.iter_mut().rfind(|level| algebra.mentions(condition, level.axis)) {
                Some(level) if own == Some(level.axis) => level.range.push(condition),
                Some(level) => level.tests.push(condition),
                // An axis that the address does not depend on must still have a first value.
                None => {
                    let first = own.filter(is_free).map_or_else(|| point.clone(), |axis| point.with(axis, 0));
                    if algebra.value(condition, &first) == Some(0) {
                        return Ok(Vec::new());
                    }
                }
            }
        }
        let mut found = Vec::new();
        self.descend(algebra, &levels, &mut point.clone(), steps, &mut found)?;
        Ok(found)
    }

    fn descend(
        &self,
        algebra: &Algebra,
        levels: &[Level],
        point: &mut Point,
        steps: &mut usize,
        found: &mut Vec<i128>,
    ) -> Result<(), String> {
        let Some((level, inner)) = levels.split_first() else {
            found.push(algebra.value(self.offset, point).ok_or("an address depends on a value that is not known")?);
            return Ok(());
        };
        let own = algebra.own_range(algebra.form_of(level.axis));
        for value in 0.. {
            *steps = steps.checked_sub(1).ok_or(TOO_LARGE)?;
            point.set(level.axis, value);
            let mut inside = level.range.iter().map(|&condition| algebra.value(condition, point));
            match inside.try_fold(true, |all, holds| Some(all && holds? != 0)) {
                None => return Err("a loop's count depends on a value that is not known".into()),
                Some(inside) if !inside || (level.range.is_empty() && value > own.most) => break,
                Some(_) => {}
            }
            if level.tests.iter().all(|&test| algebra.value(test, point) != Some(0)) {
                self.descend(algebra, inner, point, steps, found)?;
            }
        }
        Ok(())
    }
}
