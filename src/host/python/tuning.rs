//! What `autotune` and `heuristics` add to a launch. A tuned value is a symbol that takes the values of the
//! configurations, so one run of the kernel stands for all of them.

use crate::host::value::python::{Args, Callable, Given, Object, Tuning};
use crate::host::value::{Ty, Value};
use crate::host::{Flow, GuardKind, Meaning, NodeId, NodeKind};
use crate::ir::Name;
use crate::program::{Gap, Limit};
use crate::source::Span;
use crate::symbolic::{Atom, Form, Interval, Role};

/// How many configurations that differ in more than their warps and stages are followed.
const MAX_CONFIGURATIONS: usize = 64;

/// A configuration, and when it may be launched.
type Kept<'a> = (Value<'a>, Form);

impl<'a> Flow<'a, '_> {
    /// Applies a kernel's decorators, outermost first. Gives the dictionary that a grid's function is called with.
    pub(super) fn tune(&mut self, kernel: &Callable<'a>, bound: &mut [Option<Given<'a>>], span: Span) -> Value<'a> {
        let params = kernel.code.params();
        let given = params.iter().zip(&*bound).filter_map(|(param, argument)| {
            Some((
                param,
                argument
                    .clone()
                    .map(|(value, _)| value)
                    .or_else(|| param.default.as_ref().map(|_| self.default_of(kernel, param)))?,
            ))
        });
        let entries = given.map(|(parameter, value)| (Object::Text(parameter.name).value(), value)).collect();
        let meta = self.new_dict(entries, None);
        for tuning in kernel.tunings.iter().rev() {
            let tuned = match tuning {
                Tuning::Configurations(list, pruning) => {
                    let open = params
                        .iter()
                        .zip(&*bound)
                        .filter(|(_, argument)| argument.is_none())
                        .map(|(parameter, _)| parameter);
                    let open = Vec::from_iter(open.map(|param| (param.name, param.default.is_some())));
                    let kept = self.prune(list, pruning, &meta, span).or_else(|| {
                        if !matches!(pruning, Value::Null) {
                            self.lose_track(Gap::construct("the pruning of configurations"), span);
                        }
                        Some(self.items(list)?.into_iter().map(|item| (item, Form::ONE)).collect())
                    });
                    let is_stated = |tuning: &Tuning<'a>| match tuning {
                        Tuning::Heuristics(map) => matches!(map.object(), Some(Object::Dict(_))),
                        Tuning::Configurations(_, pruning) => matches!(pruning, Value::Null),
                        Tuning::Hooked(_) => true,
                    };
                    // Values that no code in reach lists are free, unless other such code may fit them to the sizes.
                    let role = if kernel.tunings.iter().all(is_stated) { Role::Constant } else { Role::Unresolved };
                    self.configurations(&kept.unwrap_or_default(), (&open, role), span)
                }
                Tuning::Hooked(list) => {
                    // Such a hook gives tensor descriptors their blocks.
                    let has_descriptor = bound.iter().flatten().any(|given| given.0.is_instance_of_pack());
                    if let Some(first) =
                        self.items(list).and_then(|all| all.into_iter().next()).filter(|_| has_descriptor)
                    {
                        let hook = self.attribute(&first, Name::new("pre_hook"), span);
                        self.py_call(&hook, Args::of([meta.clone()], span), span);
                    }
                    bound.iter().flatten().for_each(|given| self.expose(&given.0, false));
                    Vec::new()
                }
                Tuning::Heuristics(map) => {
                    self.entries(map).0.into_iter().filter_map(|(key, value)| Some((key.text()?, value))).collect()
                }
            };
            for (name, mut value) in tuned {
                if matches!(tuning, Tuning::Heuristics(_)) {
                    value = self.py_call(&value, Args::of([meta.clone()], span), span);
                }
                let place = if let Value::Int(node) = value { self.trace[node].span } else { span };
                self.set_item(&meta, &Object::Text(name).value(), value.clone(), span);
                params
                    .iter()
                    .zip(&mut *bound)
                    .filter(|(parameter, _)| parameter.name == name)
                    .for_each(|(_, argument)| *argument = Some((value.clone(), place)));
            }
        }
        meta
    }

    /// The configurations that an `early_config_prune` gives back, each with a condition on which it surely does.
    fn prune(&mut self, list: &Value<'a>, pruning: &Value<'a>, meta: &Value<'a>, span: Span) -> Option<Vec<Kept<'a>>> {
        let (entries, None) = self.entries(pruning) else { return None };
        let [(key, function)] = &entries[..] else { return None };
        key.text().filter(|&key| key == "early_config_prune")?;
        let mut args = Args::of([list.clone(), meta.clone()], span);
        let named = self.entries(meta).0.into_iter();
        args.keywords.extend(named.filter_map(|(name, value)| Some((name.text()?, (value, span)))));
        self.python.filters = Some(Vec::new());
        let result = self.py_call(function, args, span);
        let filters = self.python.filters.take()?;
        let items = self.items(&result).filter(|items| !items.is_empty())?;
        let kept = |item: Value<'a>| {
            let Object::Instance(slot, _) = *item.object()? else { return None };
            let own = filters.iter().filter(|filter| filter.0 == slot);
            Some((item, own.fold(Form::ONE, |all, filter| self.trace.algebra.both(all, filter.1))))
        };
        items.into_iter().map(kept).collect()
    }

    /// Notes that a list keeps some items on a condition. `None` unless they are configurations that are being pruned.
    pub(super) fn note_filter(&mut self, items: &[Value<'a>], condition: Form) -> Option<()> {
        let filters = self.python.filters.as_mut()?;
        for item in items {
            let Object::Instance(slot, _) = *item.object()? else { return None };
            filters.push((slot, condition));
        }
        Some(())
    }

    /// A value for each of the `open` parameters that the configurations set. Each says whether it has a default.
    fn configurations(
        &mut self,
        kept: &[Kept<'a>],
        (open, role): (&[(Name, bool)], Role),
        span: Span,
    ) -> Vec<(Name, Value<'a>)> {
        let maps: Option<Vec<_>> = kept.iter().map(|(item, _)| self.configuration(item, span)).collect();
        let Some(maps) = maps.filter(|maps| !maps.is_empty()) else {
            // The compiler is told something, but nothing says what.
            return open
                .iter()
                .filter(|(_, has_default)| !*has_default)
                .map(|(name, _)| {
                    let thing = self.thing(name.as_str(), role, Vec::new(), span);
                    (*name, self.typed(thing, &Ty::Unknown, span))
                })
                .collect();
        };
        let names: Vec<Name> = open
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| maps.iter().all(|map| map.iter().any(|(key, _)| *key == *name)))
            .collect();
        let row = |map: &Vec<(Name, Option<i128>)>| {
            names
                .iter()
                .map(|name| map.iter().find(|(key, _)| *key == *name).and_then(|(_, value)| *value))
                .collect::<Vec<_>>()
        };
        let mut rows: Vec<Vec<Option<i128>>> = Vec::new();
        maps.iter().map(row).for_each(|row| rows.extend((!rows.contains(&row)).then_some(row)));
        if rows.len() > MAX_CONFIGURATIONS {
            self.lose_track(Gap::Limit(Limit::Configurations, MAX_CONFIGURATIONS), span);
            rows.truncate(MAX_CONFIGURATIONS);
        }
        let numbers: Vec<i128> = (0..rows.len() as i128).collect();
        let chosen = self.setting(Name::new("the configuration"), &numbers, span);
        if kept.iter().any(|(_, condition)| *condition != Form::ONE) {
            let (chosen, algebra, mut is_kept) = (self.trace[chosen].form, &mut self.trace.algebra, Form::ZERO);
            for (map, (_, condition)) in maps.iter().zip(kept) {
                let Some(number) = rows.iter().position(|known| *known == row(map)) else { continue };
                let number = algebra.constant(number as i128);
                let is_chosen = algebra.equal(chosen, number);
                let here = algebra.both(is_chosen, *condition);
                is_kept = algebra.either(is_kept, here);
            }
            self.guard(is_kept, GuardKind::Assertion, span);
        }
        let column = |(index, name): (usize, &Name)| {
            let values: Option<Vec<i128>> = rows.iter().map(|row| row[index]).collect();
            (
                *name,
                values
                    .map(|values| Value::Int(self.tuned(*name, &values, self.trace[chosen].form, span)))
                    .unwrap_or_else(|| self.unknown(name.as_str(), &[])),
            )
        };
        names.iter().enumerate().map(column).collect()
    }

    /// The numbers that one configuration sets. Where one hangs on the machine, it is that of some machine.
    fn configuration(&mut self, configuration: &Value<'a>, span: Span) -> Option<Vec<(Name, Option<i128>)>> {
        let map = self.attribute(configuration, Name::new("kwargs"), span);
        let (entries, None) = self.entries(&map) else { return None };
        let number = |(key, value): (Value<'a>, Value<'a>)| {
            let mut form = self.forms_in(&value).first().copied().filter(|_| matches!(value, Value::Int(_)));
            while let Some(Atom::Select(_, first, _)) = form.and_then(|form| self.trace.algebra.as_atom(form)) {
                form = Some(first);
            }
            Some((key.text()?, form.and_then(|form| self.trace.algebra.as_constant(form))))
        };
        entries.into_iter().map(number).collect()
    }

    /// A value that is `values[chosen]`.
    fn tuned(&mut self, name: Name, values: &[i128], chosen: Form, span: Span) -> NodeId {
        let node = self.choice(name, values, Meaning::Other, span);
        let algebra = &mut self.trace.algebra;
        let listed = values.iter().enumerate().rev().map(|(index, &value)| (index as i128, value)).fold(
            None,
            |later, (index, value)| {
                let [index, value] = [index, value].map(|number| algebra.constant(number));
                let here = algebra.equal(chosen, index);
                Some(later.map_or(value, |later| algebra.select(here, value, later)))
            },
        );
        let agrees =
            listed.map_or(Form::ONE, |listed| self.trace.algebra.equal(self.trace.nodes[node.0 as usize].form, listed));
        self.guard(agrees, GuardKind::Assertion, span);
        node
    }

    /// A value that is fixed before the kernel is compiled, and of which every one in a list is tried.
    pub(super) fn setting(&mut self, name: Name, values: &[i128], span: Span) -> NodeId {
        self.choice(name, values, Meaning::Setting, span)
    }

    fn choice(&mut self, name: Name, values: &[i128], meaning: Meaning, span: Span) -> NodeId {
        let mut distinct: Vec<i128> = Vec::new();
        values.iter().for_each(|value| distinct.extend((!distinct.contains(value)).then_some(*value)));
        let range = Interval::new(values.iter().copied().min().unwrap_or(0), values.iter().copied().max().unwrap_or(0));
        let (symbol, form) = self.trace.algebra.symbol(name.as_str().into(), Role::Constant, range, &[]);
        self.trace.set_origin(symbol, meaning, self.here(span));
        self.trace.settings.insert(symbol, distinct);
        self.node(form, NodeKind::Leaf, None, span)
    }
}
