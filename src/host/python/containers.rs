//! Lists, tuples and dictionaries. A list is a value, and a dictionary is a slot that all its names share.

use std::rc::Rc;

use super::merge::MAX_CHOICES;
use crate::host::Flow;
use crate::host::value::python::{Dialect, Object};
use crate::host::value::scope::Scope;
use crate::host::value::{Key, Place, Record, Ty, Value};
use crate::ir::{Expr, ExprKind, KEYWORDS, Name};
use crate::program::Limit;
use crate::source::Span;
use crate::symbolic::{Form, Role};

/// A longer list is not followed.
const MAX_ITEMS: usize = 1024;
/// How many values a list may hold in all, at any depth.
const MAX_WEIGHT: usize = 8 * MAX_ITEMS;

const MAX_TESTED_KEYS: usize = 8;

type Entries<'a> = Vec<(Value<'a>, Value<'a>)>;

fn weight(value: &Value<'_>) -> usize {
    match (value, value.object()) {
        (Value::List(items), _) => 1 + items.iter().map(weight).sum::<usize>(),
        (Value::Either(_, both), _) => both.iter().map(weight).sum(),
        (Value::Record(record), _) => 1 + record.fields.iter().map(|(_, field)| weight(field)).sum::<usize>(),
        _ => 1,
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn new_list(&mut self, items: Vec<Value<'a>>) -> Value<'a> {
        self.within_weight(Value::List(items.into())).unwrap_or_default()
    }

    fn within_weight(&mut self, value: Value<'a>) -> Option<Value<'a>> {
        if weight(&value) > MAX_WEIGHT {
            self.skip_past(Limit::Items, MAX_WEIGHT);
            return None;
        }
        Some(value)
    }

    /// The values of some expressions, with the starred ones spread out.
    pub(super) fn listed(&mut self, list: &'a [Expr]) -> Vec<Value<'a>> {
        let mut values = Vec::new();
        for expr in list {
            let (starred, inner) =
                if let ExprKind::Expand(inner) = &expr.kind { (true, &**inner) } else { (false, expr) };
            let value = self.py_value(inner);
            if starred { values.extend(self.spread(&value)) } else { values.push(value) }
        }
        if values.iter().map(weight).sum::<usize>() > MAX_WEIGHT {
            self.skip_past(Limit::Items, MAX_WEIGHT);
            vec![Object::Spread(Value::Void).value()]
        } else {
            values
        }
    }

    /// What [`Self::listed`] gives for one expression with no star.
    pub(super) fn listed_one(&mut self, expr: &'a Expr) -> Value<'a> {
        let value = self.py_value(expr);
        self.within_weight(value).unwrap_or_else(|| Object::Spread(Value::Void).value())
    }

    pub(super) fn spread(&mut self, sequence: &Value<'a>) -> Vec<Value<'a>> {
        if let Value::List(items) = sequence {
            return items.to_vec();
        } else if let Value::Either(condition, both) = sequence {
            let lengths = both.each_ref().map(|side| self.items(side).map(|items| items.len()));
            if let [Some(length), None] | [None, Some(length)] = lengths {
                let [a, b] = both.each_ref().map(|side| Value::List(self.unpacked(side, length).into()));
                let merged = self.merge(*condition, &a, &b);
                return self.spread(&merged);
            }
        }
        self.items(sequence).unwrap_or_else(|| vec![Object::Spread(sequence.clone()).value()])
    }

    /// The items of a sequence, if all are known. Of two sequences, the longer is the one on some machine.
    pub(super) fn items(&mut self, sequence: &Value<'a>) -> Option<Vec<Value<'a>>> {
        match (sequence, sequence.object()) {
            (Value::List(items), _) => Some(items.to_vec()).filter(|items| !items.iter().any(Value::is_spread)),
            (Value::Either(condition, both), _) => {
                let longest = both.iter().rev().filter_map(|side| self.items(side)).max_by_key(Vec::len)?;
                let mut of_shape = |side: &Value<'a>| match side {
                    Value::Record(list) => self.unpack_shape(list.thing, longest.len()),
                    _ => self.items(side).filter(|items| items.len() == longest.len()),
                };
                let (Some(first), Some(second)) = (of_shape(&both[0]), of_shape(&both[1])) else {
                    return Some(longest);
                };
                Some(first.iter().zip(&second).map(|(first, second)| self.merge(*condition, first, second)).collect())
            }
            (Value::Record(record), _) => {
                let length =
                    self.python.lengths.get(&record.thing).copied().or_else(|| self.listed_rank(record.thing))?;
                Some(self.unpacked(sequence, length))
            }
            (_, Some(Object::Dict(_))) => {
                let (entries, rest) = self.entries(sequence);
                rest.is_none().then(|| entries.into_iter().map(|(key, _)| key).collect())
            }
            (_, Some(Object::Range(bounds))) => {
                let [Some(start), Some(stop), Some(step)] = bounds.map(|bound| self.known(&Value::Int(bound))) else {
                    return None;
                };
                let values = std::iter::successors(Some(start), |value| value.checked_add(step))
                    .take_while(|&value| if step > 0 { value < stop } else { value > stop });
                let values: Vec<i128> = values.take(MAX_ITEMS + 1).collect();
                (values.len() <= MAX_ITEMS)
                    .then(|| values.into_iter().map(|value| Value::Int(self.literal(value, self.site))).collect())
            }
            _ => None,
        }
    }

    /// The items of a sequence that the code takes to have `count`.
    pub(super) fn unpacked(&mut self, sequence: &Value<'a>, count: usize) -> Vec<Value<'a>> {
        let mut items = match sequence {
            Value::Either(..) => {
                let merged = self
                    .distribute(sequence, self.site, &mut |flow, side| Value::List(flow.unpacked(side, count).into()));
                self.items(&merged).unwrap_or_default()
            }
            Value::List(items) => {
                let mut given = items.iter().map(|value| (value.clone(), self.site)).collect();
                self.spread_over(&mut given, count);
                given.into_iter().map(|(value, _)| value).collect()
            }
            Value::Record(record) if let Some(sizes) = self.unpack_shape(record.thing, count) => sizes,
            Value::Record(record) => {
                self.python.lengths.insert(record.thing, count);
                (0..count)
                    .map(|index| self.trace.algebra.constant(index as i128))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .map(|index| self.field(sequence, Key::At(index)))
                    .collect()
            }
            _ => self.items(sequence).or_else(|| self.first_items(sequence, count)).unwrap_or_default(),
        };
        if items.len() != count {
            items = (0..count).map(|_| self.unknown("an item that is not followed", &[Value::Void])).collect();
        }
        items
    }

    /// Those of an object that has `__getitem__`.
    fn first_items(&mut self, sequence: &Value<'a>, count: usize) -> Option<Vec<Value<'a>>> {
        let (Some(Object::Instance(..)), span) = (sequence.object(), self.site) else { return None };
        let item = |index: usize| {
            let key = Value::Int(self.literal(index as i128, span));
            self.call_attribute(sequence, "__getitem__", &[key], span)
        };
        (0..count).map(item).collect()
    }

    /// One item of a sequence, of which nothing more is known.
    pub(super) fn any_item(&mut self, sequence: &Value<'a>) -> Value<'a> {
        match sequence {
            Value::Record(record) if self.things[record.thing].list_of.is_none() => {
                self.field(sequence, Key::Member(Name::new("(item)")))
            }
            _ => self.unknown("an item of a sequence", &[sequence.clone(), Value::Void]),
        }
    }

    /// `whole[key]`
    pub(super) fn item(&mut self, whole: &Value<'a>, key: &Value<'a>, span: Span) -> Value<'a> {
        let found = match (whole, whole.object()) {
            (Value::List(items), _) => self.list_item(items, key, span).or_else(|| {
                self.want_listed(whole);
                None
            }),
            (_, Some(Object::Dict(_))) => {
                self.tested_item(whole, key, None, span).or_else(|| self.dict_item(whole, key))
            }
            (_, Some(Object::Instance(..))) => {
                self.call_attribute(whole, "__getitem__", std::slice::from_ref(key), span)
            }
            (Value::Python(_), _) => Some(whole.clone()).filter(|whole| whole.text().is_none()),
            (Value::Record(record), _) if self.things[record.thing].list_of.is_some() => {
                self.shape_item(whole, key, span)
            }
            _ if self.python.dialect == Dialect::Triton
                && let Some(block) = self.expand_dimensions(whole, key) =>
            {
                Some(block)
            }
            _ if let Some(place) = self.index_view(whole, std::slice::from_ref(key), span) => Some(self.load(&place)),
            (Value::Record(record), _)
                if self.things[record.thing].tensor.is_some() || matches!(key, Value::List(_)) =>
            {
                self.index_tensor(whole, key, span)
            }
            (Value::Record(_), _) if self.device.is_none() || self.known(key).is_some() => {
                self.key(key).map(|key| self.field(whole, key))
            }
            _ => None,
        };
        let found = found.filter(|found| !matches!(found, Value::Void));
        found
            .map(|found| self.resolved(found))
            .unwrap_or_else(|| self.unknown("an item that is not followed", &[whole.clone(), key.clone()]))
    }

    fn list_item(&mut self, items: &[Value<'a>], key: &Value<'a>, span: Span) -> Option<Value<'a>> {
        if let Some(tensor) = self.shape_owner(items) {
            self.want_axis(tensor, key);
        }
        if let Some(Object::Slice(bounds)) = key.object() {
            let length = Some(items.len() as i128).filter(|_| !items.iter().any(Value::is_spread))?;
            let bound = |value: &Value<'a>, absent: i128| match value {
                Value::Null => Some(absent),
                _ => self.known(value).map(|index| if index < 0 { index + length } else { index }.clamp(0, length)),
            };
            let part = items.get(bound(&bounds[0], 0)? as usize..bound(&bounds[1], length)? as usize).unwrap_or(&[]);
            return match (&bounds[2], self.known(&bounds[2])) {
                (Value::Null, _) => Some(Value::List(part.into())),
                (_, Some(-1)) if part.len() == items.len() => Some(Value::List(part.iter().rev().cloned().collect())),
                _ => None,
            };
        }
        let Some(index) = self.known(key) else {
            let (last, rest) = items.split_last().filter(|_| items.len() <= 8 && matches!(key, Value::Int(_)))?;
            (!items.iter().any(Value::is_spread)).then_some(())?;
            let index = self.py_number(key, span);
            return Some(rest.iter().enumerate().rev().fold(last.clone(), |later, (at, item)| {
                let at = self.trace.algebra.constant(at as i128);
                let chosen = self.trace.algebra.equal(self.trace[index].form, at);
                self.merge(chosen, item, &later)
            }));
        };
        let known = |value: &&Value<'a>| !value.is_spread();
        let found = if index >= 0 {
            items.iter().take_while(known).nth(usize::try_from(index).ok()?)
        } else {
            items.iter().rev().take_while(known).nth(usize::try_from(-1 - index).ok()?)
        };
        found.cloned()
    }

    /// `whole[key] = value`. Gives the new value of a whole that is no reference.
    pub(super) fn set_item(
        &mut self,
        whole: &Value<'a>,
        key: &Value<'a>,
        value: Value<'a>,
        span: Span,
    ) -> Option<Value<'a>> {
        match (whole, whole.object()) {
            (_, Some(Object::Dict(slot))) => {
                let (key, value) = match self.key(key) {
                    Some(key) => (key, value),
                    None => (Key::Member(Name::new(KEYWORDS)), self.unknown("a dictionary", &[Value::Void])),
                };
                self.store(&Place::Slot(*slot, vec![key]), value, span);
                None
            }
            (Value::List(items), _) => {
                self.want_listed(whole);
                let index = self.known(key).and_then(|index| {
                    usize::try_from(if index < 0 { index + items.len() as i128 } else { index }).ok()
                });
                let Some(index) = index.filter(|&index| index < items.len()) else { return Some(Value::Void) };
                Some(self.new_list([&items[..index], &[value], &items[index + 1..]].concat()))
            }
            (Value::Either(condition, both), _) => {
                let [a, b] =
                    both.each_ref().map(|side| self.set_item(side, key, value.clone(), span).unwrap_or(side.clone()));
                Some(Value::Either(*condition, Rc::new([a, b])))
            }
            (Value::Record(record), _) if let Some(name) = key.text() => {
                let kept = record.fields.iter().filter(|(key, _)| *key != Key::Member(name)).cloned();
                let changed = Value::Record(
                    Record { fields: kept.chain([(Key::Member(name), value)]).collect(), ..(**record).clone() }.into(),
                );
                self.within_weight(changed)
            }
            _ => {
                self.expose(whole, false);
                self.expose(&value, false);
                self.store_in_view(whole, key, span);
                None
            }
        }
    }

    /// `holder.append(..)` and the like, if the holder is a list.
    pub(super) fn change_list(&mut self, holder: &'a Expr, method: Name, args: &'a [Expr]) -> Option<Value<'a>> {
        if !["append", "extend", "insert", "pop", "remove", "sort", "reverse", "clear", "add"]
            .contains(&method.as_str())
        {
            return None;
        }
        let Value::List(items) = self.quietly(|flow| flow.py_value(holder)) else { return None };
        self.want_listed(&Value::List(Rc::clone(&items)));
        let (values, mut taken) = (self.listed(args), Value::Void);
        let length = Some(items.len() as i128).filter(|_| !items.iter().any(Value::is_spread));
        let index = values.first().map_or(Some(-1), |index| self.known(index)).zip(length);
        let index =
            index.and_then(|(index, length)| usize::try_from(if index < 0 { index + length } else { index }).ok());
        let changed = match (method.as_str(), &values[..], index) {
            ("append", [item], _) => self.new_list([&items[..], std::slice::from_ref(item)].concat()),
            ("extend", [more], _) => {
                let more = self.spread(more);
                self.new_list([items.to_vec(), more].concat())
            }
            ("insert", [_, item], Some(at)) if at <= items.len() => {
                self.new_list([&items[..at], std::slice::from_ref(item), &items[at..]].concat())
            }
            ("pop", _, Some(at)) if at < items.len() => {
                taken = items[at].clone();
                self.new_list([&items[..at], &items[at + 1..]].concat())
            }
            ("reverse", [], _) if length.is_some() => Value::List(items.iter().rev().cloned().collect()),
            _ => Value::Void,
        };
        self.replace_container(holder, changed);
        Some(taken)
    }

    /// Takes a known key out of a dictionary.
    pub(super) fn remove_entry(&mut self, map: &Value<'a>, key: &Value<'a>) -> Option<()> {
        let (key, &Object::Dict(slot)) = (self.key(key)?, map.object()?) else { return None };
        let Value::Record(record) = &self.slots[slot].0 else { return None };
        let fields = record.fields.iter().filter(|(own, _)| *own != key).cloned().collect();
        self.set_slot(slot, Value::Record(Record { fields, thing: record.thing, ty: Ty::Unknown }.into()));
        Some(())
    }

    fn key(&mut self, key: &Value<'a>) -> Option<Key> {
        match key {
            Value::Int(node) => self.known(key).map(|_| Key::At(self.trace[*node].form)),
            _ => self.label(key).map(Key::Member),
        }
    }

    /// `rest` holds the keys that are not among the entries.
    pub(super) fn new_dict(&mut self, entries: Entries<'a>, rest: Option<Value<'a>>) -> Value<'a> {
        let thing = self.remembered(crate::host::things::Origin::Spelled("a dictionary".into()), |flow| {
            flow.thing("a dictionary", Role::Opaque, Vec::new(), flow.site)
        });
        let fields = rest.map(|rest| (Key::Member(Name::new(KEYWORDS)), rest)).into_iter().collect();
        self.new_slot(Value::Record(Record { thing, ty: Ty::Unknown, fields }.into()), Ty::Unknown);
        let dict = Object::Dict(self.slots.len() - 1).value();
        entries.into_iter().for_each(|(key, value)| drop(self.set_item(&dict, &key, value, self.site)));
        dict
    }

    pub(super) fn dict_display(&mut self, items: &'a [Expr]) -> Value<'a> {
        let (mut entries, mut rest) = (Vec::new(), None);
        for item in items {
            let source = match &item.kind {
                ExprKind::Designated(_, map) => self.py_value(map),
                _ => Value::List(self.listed(std::slice::from_ref(item)).into()),
            };
            let (more, open) = self.entries(&source);
            entries.extend(more);
            rest = open.or(rest);
        }
        self.new_dict(entries, rest)
    }

    /// The known entries of a dictionary or of a list of pairs, and what holds any others.
    pub(in crate::host) fn entries(&mut self, map: &Value<'a>) -> (Entries<'a>, Option<Value<'a>>) {
        let (record, mut rest) = match (map, map.object()) {
            (_, Some(Object::Dict(slot))) if let Value::Record(record) = &self.slots[*slot].0 => {
                (Rc::clone(record), None)
            }
            (Value::Record(record), _) => (Rc::clone(record), Some(map.clone())),
            (Value::Either(_, both), _) => return self.entries(&both[usize::from(matches!(both[0], Value::Null))]),
            (Value::List(_), _) if let Some(pairs) = self.items(map) => {
                let pairs = pairs.iter().filter_map(|pair| <[Value<'a>; 2]>::try_from(self.unpacked(pair, 2)).ok());
                return (pairs.map(|[key, value]| (key, value)).collect(), None);
            }
            _ => return (Vec::new(), Some(self.unknown("a dictionary", std::slice::from_ref(map)))),
        };
        let mut entries = Vec::new();
        for (key, value) in &record.fields {
            match *key {
                Key::Member(name) if name == KEYWORDS => rest = Some(value.clone()),
                Key::Member(name) => entries.push((Object::Text(name).value(), value.clone())),
                Key::At(index) => entries.push((self.leaf(index), value.clone())),
            }
        }
        (entries, rest)
    }

    pub(super) fn leaf(&mut self, form: Form) -> Value<'a> {
        Value::Int(self.node(form, crate::host::NodeKind::Leaf, None, self.site))
    }

    /// `None` if the dictionary is known to lack the key.
    pub(super) fn dict_item(&mut self, map: &Value<'a>, key: &Value<'a>) -> Option<Value<'a>> {
        let ((entries, rest), Some(wanted)) = (self.entries(map), self.key(key)) else { return Some(Value::Void) };
        let found = entries.into_iter().find(|(other, _)| self.is_alike(other, key)).map(|(_, value)| value);
        found.or_else(|| rest.map(|rest| self.field(&rest, wanted)))
    }

    /// The item of a small table for a key that is not known. With no default, the key is one of the table's.
    pub(super) fn tested_item(
        &mut self,
        map: &Value<'a>,
        key: &Value<'a>,
        default: Option<&Value<'a>>,
        span: Span,
    ) -> Option<Value<'a>> {
        let is_open = matches!(key, Value::Int(_) | Value::Record(_) | Value::Either(..)) && self.key(key).is_none();
        let (entries, None) = is_open.then(|| self.entries(map))? else { return None };
        let merges = |value: &Value<'a>| {
            matches!(value, Value::Int(_) | Value::List(_)) || matches!(value.object(), Some(Object::Dict(_)))
        };
        let most = if entries.iter().all(|entry| merges(&entry.1)) { MAX_TESTED_KEYS } else { MAX_CHOICES };
        let last = entries.last().filter(|_| entries.len() <= most)?;
        let (mut item, mut is_listed) = (default.unwrap_or(&last.1).clone(), Form::ZERO);
        for (own, value) in entries.iter().rev() {
            let is_own = self.py_equal(key, own, span);
            is_listed = self.trace.algebra.either(is_listed, is_own);
            item = self.merge(is_own, value, &item);
        }
        if default.is_none() && is_listed != Form::ZERO {
            self.assume(is_listed, span);
        }
        Some(item)
    }

    pub(super) fn comprehension(&mut self, item: &'a Expr, clauses: &'a [(Option<Expr>, Expr)]) -> Value<'a> {
        let mut found = Vec::new();
        match self.within(Scope::inside(&self.scope), |flow| flow.gather(item, clauses, &mut found)) {
            Some(()) => self.new_list(found),
            None => {
                let source =
                    clauses.first().map(|first| self.quietly(|flow| flow.py_value(&first.1))).unwrap_or_default();
                self.unknown("a list that is not followed", &[source])
            }
        }
    }

    fn gather(
        &mut self,
        item: &'a Expr,
        clauses: &'a [(Option<Expr>, Expr)],
        found: &mut Vec<Value<'a>>,
    ) -> Option<()> {
        match clauses.split_first() {
            None => found.push(self.py_value(item)),
            Some(((None, condition), rest)) => {
                let holds = self.py_condition(condition);
                // An item that the machine may drop is kept, since it is there on some machine.
                let is_open = self
                    .trace
                    .algebra
                    .symbols(holds)
                    .iter()
                    .any(|&symbol| self.trace.meaning(symbol) != crate::host::Meaning::Flag);
                if holds == Form::ZERO {
                    return Some(());
                }
                let before = found.len();
                self.nested(None, |flow| flow.gather(item, rest, found))?;
                return if is_open { self.note_filter(&found[before..], holds) } else { Some(()) };
            }
            Some(((Some(target), source), rest)) => {
                let source = self.py_value(source);
                self.want_listed(&source);
                for value in self.items(&source)? {
                    self.assign_to(target, value, target.span);
                    self.nested(None, |flow| flow.gather(item, rest, found))?;
                }
            }
        }
        if found.len() > MAX_ITEMS {
            self.skip_past(Limit::Items, MAX_ITEMS);
            return None;
        }
        Some(())
    }
}
