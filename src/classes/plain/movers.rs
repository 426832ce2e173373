//! The methods that shift a pair's later accesses. Running tells which do.

use super::bench::Bench;
use super::call::{Callee, Sort, Text};
use super::claim::Claim;
use super::instance::Instance;
use super::numbers::Routes;
use super::pair::Pair;
use super::stage::Role;
use super::topic::signature;
use super::{Plain, Results};
use crate::classes::cause::method_name;
use crate::findings::{Check, Property, Verdict};
use crate::ir::{CONSTRUCTOR, CONVERSION};
use crate::lower::Found;
use crate::packs::Authority;
use crate::program::{Gap, Limit, Outcome};

const MAX_MOVERS: usize = 16;
const AFTER: &str = "{} and {} agree after {}";

impl<'a> Plain<'_, 'a> {
    /// The public methods of the class that can be called without template arguments.
    pub(super) fn plain_methods(&mut self, class: Option<crate::lower::Type>) -> Vec<Callee<'a>> {
        let methods = class.and_then(|class| self.evaluator.methods(class).ok()).unwrap_or_default();
        let is_plain = |Found { decl, .. }: &Found<'a>| {
            let is_special = matches!(decl.name.as_str(), CONSTRUCTOR | CONVERSION | "operator=")
                || decl.name.as_str().starts_with('~');
            !is_special && !decl.traits.private && !decl.traits.deleted && !decl.traits.is_static
        };
        let callee = |method: Found<'a>| {
            let function = self.evaluator.instantiate_function(method, &[]).ok()?;
            Callee::new(self.evaluator, function, &[]).ok()
        };
        methods.into_iter().filter(is_plain).filter_map(callee).collect()
    }

    /// Those that could be movers: they may change the object, and take nothing but indices.
    pub(super) fn possible_movers(&mut self, instance: &Instance<'a>, pair: &Pair<'a>) -> Vec<Callee<'a>> {
        let mut methods = self.plain_methods(instance.class.filter(|_| pair.stage.has_object()));
        let is_own = |method: &Callee<'a>| pair.callees.iter().any(|own| own.decl.name == method.decl.name);
        methods.retain(|method| {
            !method.decl.traits.is_const
                && !is_own(method)
                && method.params.len() <= 3
                && method.params.iter().all(|param| param.is_index())
        });
        methods
    }

    pub(super) fn judge_after_movers(&mut self, instance: &Instance<'a>, pair: &Pair<'a>) -> Results {
        let (mut results, names) = (Results::default(), pair.callees.each_ref().map(|callee| signature(callee.decl)));
        let movers = self.possible_movers(instance, pair);
        if movers.len() > MAX_MOVERS {
            let verdict = Verdict::unknown(Gap::Limit(Limit::Movers, MAX_MOVERS), movers[MAX_MOVERS].decl.name_span);
            results.checks.push(Check::of_property(
                Property::new(AFTER, &[&names[0], &names[1], "other methods"]),
                pair.callees[0].decl.span,
                verdict,
            ));
        }
        for mover in movers.iter().take(MAX_MOVERS) {
            let mut moved = pair.clone();
            let arguments = mover
                .params
                .iter()
                .map(|param| moved.stage.argument(self.evaluator, param.ty, param.name, Role::Index));
            let Ok(arguments) = arguments.collect::<Outcome<Vec<_>>>() else { continue };
            let call = mover.call(self.evaluator, &mut moved.stage, &arguments).between("", ";");
            let property = Property::new(AFTER, &[&names[0], &names[1], &signature(mover.decl)]);
            let when = format!("after {}, ", method_name(mover.decl));
            results
                .merge(self.judge_after(instance, pair, moved, [&call, &call], (property, &when)).unwrap_or_default());
        }
        // A cursor's reader and writer are movers themselves.
        if pair.callees.iter().all(|callee| !callee.decl.traits.is_const || !callee.has_object) {
            let property = Property::new(AFTER, &[&names[0], &names[1], "a first call"]);
            results.merge(
                self.judge_after(
                    instance,
                    pair,
                    pair.clone(),
                    pair.calls.each_ref(),
                    (property, "at its second call, "),
                )
                .unwrap_or_default(),
            );
        }
        results
    }

    /// Nothing is claimed unless the moves shift both sides. One that shifts only one is a queue's.
    fn judge_after(
        &mut self,
        instance: &Instance<'a>,
        pair: &Pair<'a>,
        mut moved: Pair<'a>,
        moves: [&Text; 2],
        (property, when): (Property, &str),
    ) -> Outcome<Results> {
        let mut bench = Bench::new(self.evaluator, &moved.stage, pair.unfocused())?;
        let texts = [moves[0], moves[1], &pair.calls[0], &pair.calls[1]];
        let steps = texts.iter().map(|text| bench.route(self.evaluator, text)).collect::<Outcome<Vec<_>>>()?;
        let fresh = Routes { bench: &bench, all: vec![vec![&steps[2]], vec![&steps[3]]] };
        let after = Routes { bench: &bench, all: vec![vec![&steps[0], &steps[2]], vec![&steps[1], &steps[3]]] };
        self.classify(&mut moved.stage, &after, pair.buffer, pair.stage.numbers.len())?;
        let values = moved.stage.values();
        let shifts = match [&fresh, &after].map(|routes| self.footprints(routes, pair.buffer, &values)) {
            [Some(before), Some(now)] => before.iter().zip(&now).all(|(before, now)| before.bytes != now.bytes),
            _ => false,
        };
        if !shifts {
            return Ok(Results::default());
        }
        moved.calls = [0, 1].map(|side| moves[side].then(&pair.calls[side]));
        let mut results = self.judge(instance, &moved.stage, moved.focus, &[moved.claim(property, when)])?;
        self.excuse(instance, &moved, &after, &mut results);
        Ok(results)
    }

    /// Premises that can tell which side is wrong: an access at some indices equals a move by them and an access there.
    pub(super) fn authorities(&mut self, instance: &Instance<'a>, pair: &mut Pair<'a>) -> Vec<Claim<'a>> {
        let indices = pair
            .stage
            .numbers
            .iter()
            .filter(|number| !number.is_early && number.role == Role::Index && number.most > 1);
        let indices: Vec<String> = indices.map(|number| number.name.to_string()).collect();
        let mut claims = Vec::new();
        for mover in self
            .possible_movers(instance, pair)
            .iter()
            .filter(|mover| mover.params.len() == indices.len() && !indices.is_empty())
        {
            let own: Vec<String> = mover.params.iter().map(|param| param.name.to_string()).collect();
            let has_same_names = own.iter().all(|name| indices.contains(name));
            // With one index, a mover that counts something else may agree with the wrong side by chance.
            if mover.params.iter().any(|param| param.sort != Sort::Integer) || !has_same_names && indices.len() < 2 {
                continue;
            }
            let call = mover.call(self.evaluator, &mut pair.stage, if has_same_names { &own } else { &indices });
            let moved = call.between("", &format!("; {} = 0;", indices.join(" = ")));
            claims.extend(pair.callees.iter().zip(&pair.calls).map(|(callee, call)| Claim {
                property: None,
                method: callee.decl,
                also: None,
                routes: [call.clone(), moved.then(call)],
                moves: None,
                adjust: Box::new(|law| law.authority = Authority::Step),
            }));
        }
        claims
    }
}
