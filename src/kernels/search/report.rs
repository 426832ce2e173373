//! Makes a finding of a draft, in the user's own names.

use super::Case;
use super::draft::{Draft, verb};
use super::legal::{Answer, Witnessed};
use crate::findings::{Check, Confidence, Finding, Property, Related, Verdict, Witness};
use crate::host::{BufferId, Meaning, NodeId, NodeKind, Passed};
use crate::ir::BinaryOp;
use crate::source::Span;
use crate::symbolic::{Form, Point, Role};

pub const MAX_VALUES: usize = 10;

impl Case<'_, '_> {
    /// Records a check. One that is made several times keeps its worst decided verdict, and beside it its first unknown.
    pub fn note(&mut self, law: Property, span: Span, verdict: Verdict) {
        let is_same = |known: &&mut Check| known.law == law.text && known.verdict.is_unknown() == verdict.is_unknown();
        match self.checks.iter_mut().find(is_same) {
            Some(known) if verdict.outranks(&known.verdict) => (known.verdict, known.span) = (verdict, span),
            Some(_) => {}
            None => self.checks.push(Check::of_property(law, span, verdict)),
        }
    }

    /// Records the check that an answer settles, and gives its witness.
    pub fn settle(&mut self, law: Property, span: Span, answer: Answer) -> Option<Witnessed> {
        self.note(law, span, answer.verdict(span));
        answer.found()
    }

    pub fn report(&mut self, draft: Draft, witnessed: &Witnessed) {
        let finding = self.finding(draft, witnessed);
        if !self.findings.iter().any(|known| {
            known.span == finding.span && known.rules == finding.rules && known.pedantic <= finding.pedantic
        }) {
            self.findings.push(finding);
        }
    }

    pub fn finding(&mut self, mut draft: Draft, witnessed: &Witnessed) -> Finding {
        let plan = if self.wanted.plans { super::plan::plan(self, &draft, witnessed) } else { None };
        if let Some(access) = &draft.access {
            draft
                .related
                .push((format!("`{}` is {} here", self.buffer_name(access.buffer), verb(access)), access.span));
        }
        draft.related.extend(self.carriers(&draft));
        let (algebra, run) = (&self.trace.algebra, self.current());
        let shown = witnessed
            .point
            .0
            .iter()
            .filter(|(symbol, _)| draft.forms.iter().any(|&form| algebra.mentions(form, *symbol)));
        let values = shown
            .filter(|(symbol, value)| algebra.role(*symbol) != Role::Axis || *value != 0)
            .map(|(symbol, value)| (algebra.name(*symbol).to_string(), clamp(*value)));
        let route = draft.access.map(|access| {
            format!(
                "{} + {} bytes",
                self.buffer_name(access.buffer),
                algebra.spell_operand(self.trace[access.offset].form)
            )
        });
        let owner = self
            .trace
            .entered
            .iter()
            .rfind(|function| function.span.contains(draft.span))
            .map_or(self.trace.entry.name, |function| function.name);
        let witness = Witness {
            picture: None,
            instance: run.map_or(self.trace.entry.name.to_string(), |run| run.title.clone()),
            values: values.take(MAX_VALUES).collect(),
            routes: [
                route.unwrap_or_else(|| draft.forms.first().map(|&form| algebra.spell(form)).unwrap_or_default()),
                String::new(),
            ],
            expected: clamp(draft.expected),
            actual: clamp(draft.actual),
            unit: draft.unit,
        };
        let confidence = if witnessed.doubt.is_some() { Confidence::Low } else { draft.confidence };
        let mut finding = Finding {
            clause: None,
            rules: Vec::new(),
            confidence,
            pedantic: draft.pedantic || confidence == Confidence::Low,
            message: draft.message + &witnessed.doubt.as_ref().map_or(String::new(), |doubt| format!(" (but {doubt})")),
            span: draft.span,
            label: draft.label,
            owner: owner.to_string(),
            direct: true,
            related: Vec::new(),
            witness: Some(witness),
            hidden_when: draft.hidden_when,
            plan,
            call: None,
            takes_data: draft.forms.first().is_some_and(|&form| algebra.has(form, Role::Data)),
        };
        let related = draft.related.into_iter().map(|(message, span)| Related::new(message, span));
        let calls = run.into_iter().flat_map(|run| &run.calls).map(Related::of_call);
        finding.extend(&[draft.rule], related.chain(calls).collect());
        finding
    }

    /// The launch, and the arguments and parameters that carry the values of a finding into the kernel.
    fn carriers(&self, draft: &Draft) -> Vec<(String, Span)> {
        let Some(run) = self.current() else { return Vec::new() };
        let inputs: Vec<_> = draft.forms.iter().flat_map(|&form| self.inputs(form)).collect();
        let carries = |value: &Passed| match value {
            Passed::Int(node) => inputs.iter().any(|&input| self.trace.algebra.mentions(self.trace[*node].form, input)),
            Passed::Pointer(buffer, _) => draft.access.is_some_and(|access| access.buffer == *buffer),
            _ => false,
        };
        let mut places = Vec::new();
        for parameter in
            run.parameters.iter().filter(|parameter| parameter.values.iter().any(|(_, value)| carries(value))).take(4)
        {
            places.extend(
                run.launch.map(|_| (format!("the launch passes `{}` here", parameter.name), parameter.argument)),
            );
            places.push((format!("`{}` comes in here", parameter.name), parameter.span));
        }
        places.extend(run.launch.map(|launch| ("launched here".into(), launch.span)));
        places
    }

    /// A buffer by the name that the kernel knows it under.
    pub fn buffer_name(&self, buffer: BufferId) -> String {
        let values = self.current().into_iter().flat_map(|run| &run.parameters).flat_map(|parameter| &parameter.values);
        let own = values
            .filter(|(_, value)| matches!(*value, Passed::Pointer(passed, _) if passed == buffer))
            .map(|(name, _)| name)
            .next();
        own.unwrap_or(&self.trace[buffer].name).clone()
    }

    /// The parameter that holds a value.
    pub fn parameter_name(&self, form: Form) -> Option<&str> {
        let mut values = self.current()?.parameters.iter().flat_map(|parameter| &parameter.values);
        values
            .find(|(_, value)| matches!(*value, Passed::Int(node) if self.trace[node].form == form))
            .map(|(name, _)| name.as_str())
    }

    /// A value by the name of a parameter or a variable that holds it, or else as a formula.
    pub fn name(&self, form: Form) -> String {
        let algebra = &self.trace.algebra;
        if algebra.as_constant(form).is_some()
            || algebra.as_symbol(form).is_some_and(|symbol| matches!(self.trace.meaning(symbol), Meaning::SizeOf))
        {
            return algebra.spell(form);
        }
        let is_member = algebra
            .as_symbol(form)
            .is_some_and(|symbol| algebra.name(symbol).contains('.') && !algebra.name(symbol).contains(['(', '[']));
        let variable = || self.trace.variables.get(&form).filter(|_| !is_member).map(|name| name.as_str());
        self.parameter_name(form).or_else(variable).map_or_else(|| algebra.spell(form), String::from)
    }

    /// An operand as it is written: by the variable that holds it, or else as a formula.
    pub fn operand_name(&self, mut node: NodeId) -> String {
        loop {
            match self.trace[node].kind {
                NodeKind::Named(name, _) => return name.to_string(),
                NodeKind::Convert { from, .. } => node = from,
                NodeKind::Binary(BinaryOp::Mul, a, b) => {
                    return format!("{} * {}", self.operand_name(a), self.operand_name(b));
                }
                _ => return self.trace.algebra.spell_operand(self.trace[node].form),
            }
        }
    }

    pub fn at(&self, form: Form, point: &Point) -> i128 {
        self.trace.algebra.value(form, point).unwrap_or(0)
    }
}

pub fn clamp(value: i128) -> i64 {
    i64::try_from(value).unwrap_or(if value < 0 { i64::MIN } else { i64::MAX })
}
