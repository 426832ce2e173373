//! Kernels in languages that addrlint does not read. They count as not run.

use super::functions::{functions, own_text};
use super::holds_any;
use crate::findings::{Check, ClassReport, Kind, Simulation};
use crate::ir::{Decl, Name, Outline};
use crate::packs::Packs;
use crate::program::Gap;
use crate::source::Span;

pub fn reports(packs: &Packs, text: &str, outline: &Outline) -> Vec<ClassReport> {
    let report = |function: &Decl| {
        let is_written_in = |words: &[String]| own_text(text, function).any(|own| holds_any(own, words));
        let (language, _) = packs.python.unread.iter().find(|(_, words)| is_written_in(words))?;
        Some(unread_kernel(function.name.as_str(), [function.name_span, function.span], language.as_str()))
    };
    functions(outline).into_iter().filter_map(|entry| report(entry.function)).collect()
}

pub fn unread_kernel(name: &str, [name_span, whole]: [Span; 2], language: &'static str) -> ClassReport {
    let gap = Gap::Language(language);
    ClassReport {
        checks: vec![Check::of_gap("the kernel is read", gap.clone(), name_span)],
        simulation: Some(Simulation { kernel: Some(whole), ..Simulation::not_run(gap, name_span) }),
        ..ClassReport::blank(Kind::Kernel, Name::new(name), name_span, whole)
    }
}
