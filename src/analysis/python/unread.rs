//! Kernels in languages that addrlint does not read. They count as not run.

use super::functions::{functions, own_text};
use super::holds_any;
use crate::checks::{Check, ClassReport, Gap, Kind, Simulation};
use crate::contracts::Packs;
use crate::ir::{Decl, Outline};

pub fn reports(packs: &Packs, text: &str, outline: &Outline) -> Vec<ClassReport> {
    let report = |function: &Decl| {
        let is_written_in = |words: &[String]| own_text(text, function).any(|own| holds_any(own, words));
        let (language, _) = packs.python.unread.iter().find(|(_, words)| is_written_in(words))?;
        let (gap, name) = (Gap::Language(language.as_str()), function.name_span);
        Some(ClassReport {
            checks: vec![Check::of_gap("the kernel is read", gap.clone(), name)],
            simulation: Some(Simulation { kernel: Some(function.span), ..Simulation::not_run(gap, name) }),
            ..ClassReport::blank(Kind::Kernel, function.name, name, function.span)
        })
    };
    functions(outline).into_iter().filter_map(|entry| report(entry.function)).collect()
}
