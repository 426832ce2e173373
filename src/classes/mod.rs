//! Laws to verdicts, and violations to findings. Knows nothing of syntax or of output.
//!
//! A recipe instantiates a class (`recipe`), the family constructs it (`subject`), and each law runs both its routes
//! (`trial`) and compares their accesses (`compare`). A violation is traced to the method that is at fault (`blame`),
//! then to an expression in it (`site`). Most rules are named by the law itself; `ignored_offset`,
//! `sub_byte_size` and `swapped_axes` recognise a more exact cause. Where no pack describes a class, `plain` writes its
//! family and its laws.

mod blame;
mod cause;
mod compare;
mod describe;
mod experiment;
mod ignored_offset;
mod plain;
mod recipe;
mod roles;
mod site;
mod sub_byte_size;
mod subject;
mod swapped_axes;
mod trial;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use plain::{Generated, Plain, Topic, Use, has_topics};
pub use roles::uses_library;

use crate::findings::{Check, ClassReport, Kind, Verdict, Wanted};
use crate::ir::{Decl, DeclKind, Name};
use crate::lower::{Evaluator, Type};
use crate::packs::{Family, Law};
use crate::program::{Cause, Outcome, Stop};
use crate::source::Span;
use recipe::Instances;
use subject::Subject;
use trial::Judgement;

/// What the checks need to know of the text around the code.
pub trait Comments {
    /// The comments within a span, in lower case.
    fn comments(&self, span: Span) -> String;
}

pub fn belongs_to(class: &Decl, family: &Family) -> bool {
    let defines = |member: &Decl| member.kind == DeclKind::Function && family.methods.contains(&member.name);
    class.kind == DeclKind::Class && class.members.iter().any(defines)
}

/// Checks the classes of one family that share an evaluator.
pub struct Checker<'c, 'a> {
    evaluator: &'c mut Evaluator<'a>,
    family: &'a Family,
    comments: &'c dyn Comments,
    wanted: Wanted,
    /// The types that a generated family's text names.
    types: Vec<(Name, Type)>,
    subjects: FxHashMap<Type, Outcome<Rc<Subject<'a>>>>,
    /// For each class, which way of constructing it worked last.
    constructions: FxHashMap<usize, usize>,
    judgements: FxHashMap<(Type, usize), Rc<Judgement<'a>>>,
    causes: FxHashMap<(Type, usize), Rc<[cause::Cause<'a>]>>,
}

impl<'c, 'a> Checker<'c, 'a> {
    pub fn new(
        evaluator: &'c mut Evaluator<'a>,
        family: &'a Family,
        comments: &'c dyn Comments,
        wanted: Wanted,
    ) -> Self {
        let (types, subjects, constructions, judgements, causes) = Default::default();
        Checker { evaluator, family, comments, wanted, types, subjects, constructions, judgements, causes }
    }

    /// `real` are instances that the project has. The instances that were checked come back with the report.
    pub fn check_class(&mut self, namespace: Name, class: &'a Decl, real: &[Type]) -> (ClassReport, Vec<Type>) {
        self.evaluator.refuel();
        let mut report = ClassReport::blank(Kind::Class, class.name, class.name_span, class.span);
        let mut types = Vec::new();
        match self.instances(namespace, class, real) {
            Ok(instances) => {
                types.extend(instances.subjects.iter().map(|(_, subject)| subject.ty));
                report.instances = types.iter().map(|&ty| self.evaluator.spell(ty)).collect();
                self.check_laws(&instances, &mut report);
                sub_byte_size::check_coefficients(self, &instances, &mut report);
            }
            Err(stop) if matches!(stop.cause(), Cause::Outsider) => {}
            Err(stop) => {
                report.missing = stop.missing_name().map(String::from);
                report.checks = self.unknown_checks(class, &stop);
            }
        }
        (report, types)
    }

    fn check_laws(&mut self, instances: &Instances<'a>, report: &mut ClassReport) {
        for (index, law) in self.family.laws.iter().enumerate().filter(|(_, law)| law.rule.is_some()) {
            self.check_law(instances, index, law, report);
        }
    }

    /// The checks of a class that has no instance. There is no telling which conditional laws would apply, so one of
    /// them stands for each method that no other law judges.
    fn unknown_checks(&self, class: &'a Decl, stop: &Stop) -> Vec<Check> {
        let has = |name: &Name| class.members_named(*name).next().is_some();
        let mut laws: Vec<&Law> =
            self.family.laws.iter().filter(|law| law.rule.is_some() && law.calls.iter().all(has)).collect();
        laws.sort_by_key(|law| !law.limits.is_unconditional());
        let mut checks: Vec<Check> = Vec::new();
        for law in laws {
            let method = trial::likely_method(class, law);
            let method = method
                .filter(|method| law.limits.is_unconditional() || checks.iter().all(|check| check.span != method.span));
            checks.extend(method.map(|method| Check::new(law, method.span, Verdict::from_stop(stop))));
        }
        checks
    }

    /// One check: a law on all instances of a class.
    fn check_law(&mut self, instances: &Instances<'a>, index: usize, law: &'a Law, report: &mut ClassReport) {
        let mut check: Option<Check> = None;
        let mut decided_for_whole_bytes = false;
        for (case, subject) in &instances.subjects {
            let judgement = self.judge(subject, index);
            let Some(mut verdict) = judgement.verdict.clone() else { continue };
            if verdict == Verdict::Violated {
                let causes = self.causes(subject, index);
                if causes.is_empty() {
                    verdict = Verdict::NotApplicable("it leads to a method that is empty or exempt".into(), None);
                }
                for cause in causes.iter() {
                    let exposed = describe::Exposure {
                        instances,
                        case: *case,
                        subject,
                        law: index,
                        only_sub_byte: decided_for_whole_bytes && subject.is_sub_byte(),
                    };
                    self.add_finding(cause, &exposed, report);
                }
            }
            decided_for_whole_bytes |= verdict.is_decided() && !subject.is_sub_byte();
            let place = judgement.method.map_or(subject.decl.name_span, |method| method.span);
            if check.as_ref().is_none_or(|known| verdict.outranks(&known.verdict)) {
                let runs = self.wanted.experiments
                    && matches!(verdict, Verdict::Held | Verdict::Sampled | Verdict::Unknown(..));
                let experiment = runs.then(|| self.trial_run(subject, index)).flatten();
                check =
                    Some(Check { formulas: judgement.formulas.clone(), experiment, ..Check::new(law, place, verdict) });
            }
        }
        report.checks.extend(check);
    }
}
