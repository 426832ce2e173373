//! `it++` leaves an object as `++it` does, and hands back what it was. Both go for `--` too.
//!
//! The object's own integers and pointers are compared, so the class needs no accessor.

use super::bench::Bench;
use super::call::{Callee, Text};
use super::claim::Claim;
use super::instance::Instance;
use super::numbers::Routes;
use super::stage::{BUFFER, Focus, Leaf, OBJECT, Role, Stage, Style, leaves};
use super::{Plain, Results, Topic};
use crate::findings::Verdict;
use crate::lower::{Kind, Step};
use crate::machine::State;
use crate::packs::{Authority, Rule};
use crate::program::{Gap, Outcome};

/// Enough to carry into the next word of bits, and into the next row of most tiles.
const STEPS: usize = 67;

/// A part that the two forms leave differently after this many steps, or that `it++` hands back changed.
struct Slip {
    leaf: Leaf,
    steps: usize,
    is_result: bool,
}

impl<'a> Plain<'_, 'a> {
    pub(super) fn examine_step(&mut self, topic: &Topic<'a>, instance: &Instance<'a>) -> Outcome<Results> {
        let postfix = Callee::new(self.evaluator, instance.functions[1].0, &[])?;
        let (mut stage, slip) = self.in_some_style(|this, style| this.find_slip(instance, &postfix, style))?;
        let Some(Slip { leaf, steps, is_result }) = slip else {
            return Ok(Results { checks: vec![topic.check(Verdict::Sampled)], findings: Vec::new() });
        };
        stage.numbers.iter_mut().for_each(|number| number.role = Role::Setting);
        let (symbol, field) = (symbol(&postfix), leaf.path.trim_start_matches('.'));
        let route = |object: &str, statement: String, stage: &mut Stage| {
            let (before, after) = (read(stage, OBJECT, &leaf), read(stage, object, &leaf));
            Text {
                code: format!(
                    "int64_t addrlint_start = {before};\n{statement}\naddrlint_touch({BUFFER} + ({after} - addrlint_start));"
                ),
                shown: statement,
            }
        };
        let repeated = |step: String| {
            if steps == 1 {
                step
            } else {
                format!("for (int addrlint_k = 0; addrlint_k < {steps}; ++addrlint_k) {step}")
            }
        };
        let (routes, message) = if is_result {
            let routes = [
                route("old", format!("auto old = {OBJECT}{symbol};"), &mut stage),
                route(OBJECT, String::new(), &mut stage),
            ];
            (routes, format!("it{symbol} hands back an object whose `{field}` has already moved by {{actual}}"))
        } else {
            let routes = [format!("{OBJECT}{symbol};"), format!("{symbol}{OBJECT};")]
                .map(|step| route(OBJECT, repeated(step), &mut stage));
            let times = if steps == 1 { String::new() } else { format!("in {steps} steps, ") };
            (
                routes,
                format!("{times}it{symbol} moves `{field}` by {{actual}}, where {symbol}it moves it by {{expected}}"),
            )
        };
        let claim = Claim {
            property: Some(topic.property()),
            method: postfix.decl,
            also: None,
            routes,
            moves: None,
            adjust: Box::new(move |law| {
                (law.rule, law.authority, law.message) =
                    (Some(Rule::StepNotInverse), Authority::Step, Some(message.clone()))
            }),
        };
        let mut results = self.judge(instance, &stage, Focus::default(), &[claim])?;
        let definition = self.evaluator.function(postfix.function).definition;
        for finding in results.findings.iter_mut().filter(|finding| finding.direct) {
            finding.label = format!("this must move `{field}` as {symbol}it does, and hand back the old value");
            // What is missing has no place of its own.
            if finding.span == definition.name_span {
                finding.span.end = definition.span.end;
            }
        }
        Ok(results)
    }

    fn find_slip(
        &mut self,
        instance: &Instance<'a>,
        postfix: &Callee<'a>,
        style: Style,
    ) -> Outcome<(Stage, Option<Slip>)> {
        let (mut stage, class) =
            (self.stage_for(instance, &[postfix], style)?, instance.class.ok_or_else(super::outsider)?);
        let mut parts = leaves(self.evaluator, class)?;
        parts.retain(|leaf| matches!(self.evaluator.kind(leaf.ty), Kind::Int(_) | Kind::Pointer(_) | Kind::Bool));
        let (symbol, gives_copy) = (symbol(postfix), postfix.returns.bare() == class);
        let texts =
            [OBJECT, "old"].map(|object| Vec::from_iter(parts.iter().map(|leaf| read(&mut stage, object, leaf))));
        let mut bench = Bench::new(self.evaluator, &stage, Focus::default())?;
        let keep = if gives_copy { "auto old = " } else { "" };
        let after = bench.route(self.evaluator, &Text::of(format!("{keep}{OBJECT}{symbol};")))?;
        let before = bench.route(self.evaluator, &Text::of(format!("{symbol}{OBJECT};")))?;
        let mut readers = |texts: &[String]| {
            texts.iter().map(|text| bench.expression(self.evaluator, text)).collect::<Outcome<Vec<Step>>>()
        };
        let (own, handed) = (readers(&texts[0])?, readers(if gives_copy { &texts[1] } else { &[] })?);
        self.settle(&mut stage, &Routes { bench: &bench, all: vec![vec![&before], vec![&after]] }, false)?;

        let mut states = [(); 2].map(|()| bench.run(self.evaluator, &[], &stage.values()));
        let [Ok(ours), Ok(theirs)] = &mut states else { return Err(Gap::NothingSeen.into()) };
        let (start, mut is_seen) = (self.read_all(&own, ours), parts.is_empty());
        for steps in 1..=STEPS {
            // A cursor may assert that it has not passed its end.
            if before.run(self.evaluator, theirs).and_then(|_| after.run(self.evaluator, ours)).is_err() {
                break;
            }
            let (actual, expected) = (self.read_all(&own, ours), self.read_all(&own, theirs));
            let differs = |first: &[Option<i64>], second: &[Option<i64>]| {
                first.iter().zip(second).position(|(a, b)| a.is_some() && b.is_some() && a != b)
            };
            is_seen |= expected.iter().any(Option::is_some);
            let slip = differs(&actual, &expected).map(|at| (at, false));
            // A copy that is as far on as the object is wrong. One that differs otherwise may have been rebuilt.
            let old = if steps == 1 { self.read_all(&handed, ours) } else { Vec::new() };
            let slip = slip.or(differs(&old, &start).filter(|&at| old[at] == actual[at]).map(|at| (at, true)));
            if let Some((at, is_result)) = slip {
                return Ok((stage, Some(Slip { leaf: parts[at].clone(), steps, is_result })));
            }
        }
        if is_seen { Ok((stage, None)) } else { Err(Gap::Data("a step").into()) }
    }

    pub(super) fn read_all(&mut self, readers: &[Step], state: &mut State) -> Vec<Option<i64>> {
        readers.iter().map(|reader| reader.run(self.evaluator, state).ok()?.known()).collect()
    }
}

fn symbol(operator: &Callee<'_>) -> &'static str {
    operator.decl.name.as_str().trim_start_matches("operator")
}

/// A part of an object as a 64-bit integer. It goes by its offset, since it may be private.
fn read(stage: &mut Stage, object: &str, leaf: &Leaf) -> String {
    format!("int64_t({})", part(stage, object, leaf))
}

pub fn part(stage: &mut Stage, object: &str, leaf: &Leaf) -> String {
    format!("*({} *)((char *)&{object} + {})", stage.type_name(leaf.ty), leaf.offset)
}
