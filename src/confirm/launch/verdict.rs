//! From the elements that a launch touched to a verdict.

use crate::confirm::verdict::Elements;
use crate::confirm::{Difference, Evidence, Outcome};
use crate::findings::{Cell, Dialect, LaunchPlan, Setup};

/// What became of one launch.
pub enum Ran {
    /// Whether each watched element was touched.
    Touched(Vec<bool>),
    Misaligned,
}

/// How a probe tells what was touched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// By what changes, so a read that reaches no result is not seen.
    Memory,
    /// By the address of each access.
    Addresses,
}

/// `control` runs the control, which only a fault that shows has any use for.
pub fn judge(
    plan: &LaunchPlan,
    sight: Sight,
    witness: Ran,
    control: impl FnOnce(&Setup) -> Result<Ran, String>,
) -> Outcome {
    let (setup, name) = (&plan.witness, &plan.buffer);
    let seen: Vec<(Cell, bool)> = match &witness {
        Ran::Touched(touched) => setup.watch.cells.iter().copied().zip(touched.iter().copied()).collect(),
        Ran::Misaligned if plan.traps => Vec::new(),
        Ran::Misaligned => return Outcome::Inconclusive("the probe crashed: misaligned address".into()),
    };
    let any = |due, suspect, touched| {
        seen.iter().any(|(cell, was_touched)| (cell.due, cell.suspect, *was_touched) == (due, suspect, touched))
    };
    // A touch proves itself. Its absence means something only if every element that is not in question shows one.
    let (is_blind, strays, misses) = (any(true, false, false), any(false, true, true), any(true, true, false));
    let unseen = |what: &str| Outcome::Inconclusive(format!("memory does not show the kernel's accesses to {what}"));
    if matches!(witness, Ran::Touched(_)) && !strays {
        if is_blind {
            return unseen(&format!("all of `{name}` that it is known to touch"));
        } else if plan.traps {
            return Outcome::Inconclusive("the launch did not fail; the compiler may have split the access".into());
        } else if !misses && sight == Sight::Memory && setup.watch.reads && !any(true, true, true) {
            return Outcome::Inconclusive(format!("no result depends on what may be read outside `{name}`"));
        } else if !misses {
            return Outcome::Agrees(None);
        }
    }
    match plan.control.as_ref().map(|setup| (setup, control(setup))) {
        None if !strays && !plan.traps && !any(true, false, true) => return unseen(&format!("`{name}`")),
        None => {}
        Some((_, Err(reason))) => return Outcome::Inconclusive(format!("the control did not run: {reason}")),
        Some((_, Ok(Ran::Touched(_)))) if plan.traps => {}
        Some((control, Ok(Ran::Touched(touched))))
            if control.watch.cells.iter().map(|cell| cell.due).eq(touched.clone()) => {}
        Some(_) => return Outcome::Inconclusive("the kernel touches other elements at the hiding values too".into()),
    }
    let elements = |wanted: fn(&Cell, bool) -> bool| {
        seen.iter().filter(move |(cell, touched)| wanted(cell, *touched)).map(|(cell, _)| cell.element)
    };
    let shown = Elements {
        buffer: name.clone(),
        verb: if !setup.watch.reads {
            "written"
        } else if setup.watch.writes {
            "accessed"
        } else {
            "read"
        },
        launch: spell(setup, plan.python.as_ref().map(|script| script.dialect)),
        missed: elements(|cell, touched| cell.due && !touched).collect(),
        stray: elements(|cell, touched| !cell.due && touched).collect(),
        trapped: matches!(witness, Ran::Misaligned),
        sampled: setup.watch.sampled,
        control: plan.control.as_ref().map(|control| control.values.clone()),
    };
    Outcome::Differs(Difference {
        expected: setup.watch.cells.iter().filter(|cell| cell.due).count() as i64,
        actual: elements(|_, touched| touched).count() as i64,
        values: setup.values.clone(),
        evidence: Evidence::Elements(Box::new(shown)),
    })
}

fn spell(setup: &Setup, dialect: Option<Dialect>) -> String {
    let triple = |axes: [u32; 3], unused: u32| match axes {
        [x, y, z] if [y, z] == [unused; 2] => x.to_string(),
        [x, y, z] => format!("({x}, {y}, {z})"),
    };
    let shared = if setup.shared > 0 { format!(", {}", setup.shared) } else { String::new() };
    let (name, [grid, block]) =
        (setup.instance.trim_start_matches("::"), [setup.grid, setup.block].map(|sizes| triple(sizes, 1)));
    let only =
        setup.only.map(|[block, thread]| format!("thread {} of block {} of ", triple(thread, 0), triple(block, 0)));
    let made_up = if setup.made_up { "the made-up launch " } else { "" };
    if dialect == Some(Dialect::Triton) {
        let only = setup.only.map(|[program, _]| format!("program {} of ", triple(program, 0)));
        let grid = if grid.starts_with('(') { grid } else { format!("({grid},)") };
        return format!("ran {}{made_up}{name}[{grid}]", only.unwrap_or_default());
    }
    format!("ran {}{made_up}{name}<<<{grid}, {block}{shared}>>>", only.unwrap_or_default())
}
