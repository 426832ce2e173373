//! The third law: a mover whose name or comment states a unit moves every access by that much.
//!
//! The distance is that between the accesses after a move by `n` and after a move by 0, so it holds of `seek` too.

use super::bench::Bench;
use super::call::{Callee, Sort, Text};
use super::claim::Claim;
use super::instance::Instance;
use super::numbers::{Routes, most_telling};
use super::stage::{Focus, OBJECT, Role, Stage, Style};
use super::{Plain, Results, Topic, outsider};
use crate::findings::Verdict;
use crate::lower::{Entity, Kind, Type};
use crate::packs::{Authority, Motion, Rule, Unit};
use crate::program::{Buffer, Cause, Outcome, Stop};

const MAX_OBSERVERS: usize = 6;

/// One buffer, as one accessor sees it move.
struct Sighting {
    stage: Stage,
    /// With the offset, and with zero.
    routes: [Text; 2],
    offset: usize,
    observer: usize,
    buffer: Buffer,
    /// How far it goes for one step of the offset. `None` if that is not in proportion.
    distance: Option<i64>,
    element: Type,
    /// The size of what the accessor hands over, and whether it is seen to come from this buffer or go to it.
    item: u32,
    serves: bool,
}

impl<'a> Plain<'_, 'a> {
    pub(super) fn examine_unit(
        &mut self,
        topic: &Topic<'a>,
        instance: &Instance<'a>,
        motion: Motion,
    ) -> Outcome<Results> {
        let mover = Callee::new(self.evaluator, instance.functions[0].0, &instance.functions[0].1)?;
        let mut offsets = mover.params.iter().filter(|param| param.is_index());
        if !matches!((offsets.next(), offsets.next()), (Some(only), None) if only.sort == Sort::Integer) {
            return Err(outsider());
        }
        // It is followed by each accessor of the object that it moves, unless it is an accessor itself.
        let handle =
            mover.params.iter().find(|param| param.sort == Sort::Handle && param.is_output && !mover.has_object);
        let moved =
            handle.map(|param| param.bare).or(instance.class.filter(|_| mover.has_object && mover.params.len() == 1));
        let gives_address = matches!(self.evaluator.kind(mover.returns), Kind::Pointer(_));
        let mut observers = if mover.decl.traits.is_const || gives_address && !motion.is_verb {
            Vec::new()
        } else {
            self.plain_methods(moved)
        };
        observers.retain(|method| {
            method.decl.name != mover.decl.name
                && self.words.motion(method.decl.name.as_str(), "").is_none_or(|other| !other.is_verb)
        });
        let (mut sightings, mut failure) = (Vec::new(), None);
        let candidates = observers.iter().map(Some).chain([None]).enumerate();
        for (number, observer) in candidates {
            let seen = sightings
                .iter()
                .map(|sighting: &Sighting| sighting.observer)
                .collect::<std::collections::BTreeSet<_>>()
                .len();
            if seen == MAX_OBSERVERS || observer.is_none() && seen > 0 {
                break;
            }
            match self.in_some_style(|this, style| this.watch(instance, &mover, (number, observer), motion, style)) {
                Ok(found) => sightings.extend(found),
                Err(stop) if matches!(stop.cause(), Cause::NoAccess | Cause::Outsider) => {}
                Err(stop) => failure = most_telling(failure, stop),
            }
        }
        let offset = mover.params.iter().find(|param| param.is_index()).map(|param| param.name);
        let is_ignored =
            mover.decl.traits.defined && mover.decl.words().iter().filter(|&&word| Some(word) == offset).count() < 2;
        let moves = |sighting: &Sighting| sighting.distance != Some(0);
        let fails_to_move = motion.is_verb && motion.is_general && is_ignored && !sightings.is_empty();
        if !(sightings.iter().any(moves) || fails_to_move) {
            // A name such as `byte_offset` may as well be that of a getter.
            return Err(failure.unwrap_or_else(|| {
                if motion.is_verb && motion.is_general { Stop::new(Cause::NoAccess) } else { outsider() }
            }));
        }
        // What stays behind is wrong only where its like moves: the same buffer, or another plane of the same value.
        let is_bound_to_move = |still: &Sighting| {
            let is_like = |other: &Sighting| {
                other.buffer == still.buffer
                    || other.observer == still.observer
                        && other.element == still.element
                        && other.serves
                        && still.serves
            };
            is_ignored || motion.is_general && sightings.iter().filter(|other| moves(other)).any(is_like)
        };
        let mut judged: Vec<&Sighting> =
            sightings.iter().filter(|sighting| moves(sighting) || is_bound_to_move(sighting)).collect();
        judged.sort_by_key(|sighting| !moves(sighting));
        let mut results = Results::default();
        for sighting in judged {
            // One mover has one cause, however many accessors show it.
            if !results.has_error() {
                results.merge(self.judge_sighting(topic, instance, &mover, motion, sighting)?);
            }
        }
        Ok(results)
    }

    fn watch(
        &mut self,
        instance: &Instance<'a>,
        mover: &Callee<'a>,
        (number, observer): (usize, Option<&Callee<'a>>),
        motion: Motion,
        style: Style,
    ) -> Outcome<Vec<Sighting>> {
        let mut stage = self.stage_for(instance, &[mover, observer.unwrap_or(mover)], style)?;
        let position = mover.params.iter().position(|param| param.is_index()).ok_or_else(outsider)?;
        let mut arguments = self.any_arguments(&mut stage, mover, observer.is_none())?;
        let offset =
            stage.numbers.iter().position(|number| number.name == arguments[position].as_str()).ok_or_else(outsider)?;
        stage.numbers[offset].value = 64;
        let with_offset = mover.call(self.evaluator, &mut stage, &arguments);
        arguments[position] = format!("{}(0)", stage.type_name(mover.params[position].bare));
        let mut with_zero = mover.call(self.evaluator, &mut stage, &arguments);
        with_zero.shown = with_zero.shown.replace(&arguments[position], "0");
        let argument_of = |test: &dyn Fn(&super::call::Parameter) -> bool| {
            mover.params.iter().position(test).map(|at| arguments[at].clone())
        };
        let (routes, handed) = match observer {
            Some(observer) => {
                let object = argument_of(&|param| param.sort == Sort::Handle).unwrap_or(OBJECT.into());
                let own = self.any_arguments(&mut stage, observer, true)?;
                let access = observer.call_on(self.evaluator, &mut stage, &object, &own);
                let access = self.observed(observer.returns, &access);
                ([with_offset, with_zero].map(|call| call.between("", ";").then(&access)), observer)
            }
            None => {
                let pointer = argument_of(&|param| matches!(param.sort, Sort::Pointer(_)) && param.ty != param.bare);
                let after =
                    Text::of(pointer.map(|name| format!("addrlint_touch((char const *){name});")).unwrap_or_default());
                ([with_offset, with_zero].map(|call| self.observed(mover.returns, &call).then(&after)), mover)
            }
        };
        let mut bench = Bench::new(self.evaluator, &stage, Focus::default())?;
        let step = bench.route(self.evaluator, &routes[0])?;
        let run = Routes { bench: &bench, all: vec![vec![&step]] };
        let state = self.settle(&mut stage, &run, true)?.remove(0);
        stage.numbers.iter_mut().for_each(|number| number.role = Role::Setting);

        let (item, mut sightings) = (self.item_size(handed)?, Vec::<Sighting>::new());
        for access in &state.accesses {
            let buffer = access.buffer;
            if sightings.iter().any(|known| known.buffer == buffer) {
                continue;
            }
            let mut values = stage.values();
            let mut at = |count: i64, this: &mut Self| {
                values[offset] = count;
                this.footprints(&run, buffer, &values).map(|touched| touched[0].bytes[0].0)
            };
            let element = match buffer {
                Buffer::Other(index) => stage.memories.get(index as usize).map_or(Type::VOID, |memory| memory.element),
                _ => Type::VOID,
            };
            let Some(start) = at(0, self) else { continue };
            // An offset is whole accesses, and no less than the mover itself can count.
            let width = state
                .accesses
                .iter()
                .filter(|other| other.buffer == buffer)
                .map(|other| other.width)
                .max()
                .unwrap_or(1);
            let size = if motion.unit == Unit::Bytes {
                1
            } else {
                self.element_sizes(instance, element, item.unwrap_or(access.width))[0].max(8) / 8
            };
            let whole = (i64::from(width) + size - 1) / size;
            let step = (0..5)
                .map(|doubling| whole << doubling)
                .find(|&step| at(step, self).is_some_and(|now| now != start))
                .unwrap_or(whole);
            let Some(distance) = at(step, self).map(|now| now - start) else { continue };
            let is_linear = [2, 3, 8]
                .into_iter()
                .all(|times| at(times * step, self).is_none_or(|now| now - start == times * distance));
            let mut stage = stage.clone();
            (stage.numbers[offset].role, stage.numbers[offset].step, stage.numbers[offset].most) =
                (Role::Index, step, 8);
            let (item, serves) = (item.unwrap_or(access.width), access.slot.is_some());
            sightings.push(Sighting {
                stage,
                routes: routes.clone(),
                offset,
                observer: number,
                buffer,
                distance: is_linear.then_some(distance),
                element,
                item,
                serves,
            });
        }
        Ok(sightings)
    }

    /// Indices are zero. With `has_value`, the first thing that can be a value is one, unless it may be the only memory.
    fn any_arguments(&mut self, stage: &mut Stage, callee: &Callee<'a>, mut has_value: bool) -> Outcome<Vec<String>> {
        let mut arguments = Vec::new();
        let pointers =
            callee.params.iter().filter(|param| matches!(param.sort, Sort::Pointer(_) | Sort::Handle)).count();
        let has_other_memory = callee.has_object && !stage.memories.is_empty() || pointers > 1;
        let is_first_index = |at: usize| callee.params.iter().position(|param| param.is_index()) == Some(at);
        for (_, param) in
            callee.params.iter().enumerate().take_while(|(at, param)| !param.is_optional || is_first_index(*at))
        {
            let first = stage.numbers.len();
            arguments.push(match param.sort {
                Sort::Pointer(element) if has_other_memory && std::mem::take(&mut has_value) => {
                    stage.value_pointer(param.name, element)
                }
                Sort::Data | Sort::Integer | Sort::Coordinate
                    if !param.is_index() && !matches!(self.evaluator.kind(param.bare), Kind::Enum(..)) =>
                {
                    has_value = false;
                    stage.value(param.name, param.bare)
                }
                _ => stage.argument(
                    self.evaluator,
                    param.ty,
                    param.name,
                    if param.is_index() { Role::Index } else { Role::Setting },
                )?,
            });
            stage.numbers[first..].iter_mut().filter(|_| param.is_index()).for_each(|number| number.value = 0);
        }
        Ok(arguments)
    }

    /// A statement that makes a call, and counts the address that it gives as an access.
    fn observed(&self, returns: Type, call: &Text) -> Text {
        match self.evaluator.kind(returns) {
            Kind::Pointer(element) if element.bare() == Type::VOID => {
                call.between("addrlint_touch((char const *)", ");")
            }
            Kind::Pointer(_) => call.between("addrlint_touch(", ");"),
            Kind::Reference { rvalue: false, .. } => call.between("addrlint_touch(&", ");"),
            _ => call.between("", ";"),
        }
    }

    /// The size of one element of what an accessor takes or gives.
    fn item_size(&mut self, accessor: &Callee<'a>) -> Outcome<Option<u32>> {
        let params = accessor
            .params
            .iter()
            .filter(|param| !param.is_index() && param.sort != Sort::Flag)
            .map(|param| param.bare);
        let Some(mut ty) = params.chain([self.evaluator.referent(accessor.returns)]).find(|ty| ty.bare() != Type::VOID)
        else {
            return Ok(None);
        };
        if let Kind::Pointer(element) = self.evaluator.kind(ty) {
            ty = element;
        }
        let first = super::stage::leaves(self.evaluator, ty)?.first().map(|leaf| leaf.ty);
        first.map(|ty| self.evaluator.size_of(ty)).transpose()
    }

    /// The sizes in bits that an element may have, likeliest first: the pointer's, a template argument's, or an item's.
    fn element_sizes(&mut self, instance: &Instance<'a>, pointee: Type, item: u32) -> Vec<i64> {
        let mut arguments = instance.values.clone();
        arguments.extend(
            instance
                .class
                .into_iter()
                .flat_map(|class| self.evaluator.primary_arguments(class))
                .map(|(_, argument)| argument),
        );
        let mut sizes: Vec<u32> = self.evaluator.size_of(pointee).into_iter().filter(|&size| size > 1).collect();
        for argument in arguments {
            let Entity::Type(ty) = argument else { continue };
            let is_data = super::stage::leaves(self.evaluator, ty).is_ok_and(|parts| !parts.is_empty())
                && !super::stage::holds_pointer(self.evaluator, ty).unwrap_or(true);
            sizes.extend(self.evaluator.size_of(ty).ok().filter(|_| is_data));
        }
        if sizes.is_empty() {
            sizes.push(item);
        }
        let packed = sizes.contains(&1).then_some([4, 2, 1]).into_iter().flatten();
        sizes.iter().map(|&size| 8 * i64::from(size)).chain(packed).collect()
    }

    fn judge_sighting(
        &mut self,
        topic: &Topic<'a>,
        instance: &Instance<'a>,
        mover: &Callee<'a>,
        motion: Motion,
        sighting: &Sighting,
    ) -> Outcome<Results> {
        let Some(distance) = sighting.distance else {
            let verdict = Verdict::NotApplicable("it wraps around, or moves over rows".into(), None);
            return Ok(Results { checks: vec![topic.check(verdict)], findings: Vec::new() });
        };
        let number = &sighting.stage.numbers[sighting.offset];
        let (name, way) = (number.name, if motion.direction < 0 { "-" } else { "" });
        let (moves, message) = if motion.unit == Unit::Bytes {
            (
                format!("{way}int64_t({name})"),
                "{method} moves the address by {actual} bytes for an offset of {expected} bytes".into(),
            )
        } else {
            let sizes = self.element_sizes(instance, sighting.element, sighting.item);
            let bits = sizes.iter().find(|&bits| 8 * distance.abs() == number.step * bits).unwrap_or(&sizes[0]);
            (
                format!("{way}int64_t({name}) * {bits} / 8"),
                format!(
                    "{{method}} moves the address by {{actual}} bytes for {{{name}}} elements, which take {{expected}}"
                ),
            )
        };
        let claim = Claim {
            property: Some(topic.property()),
            method: mover.decl,
            also: None,
            routes: sighting.routes.clone(),
            moves: Some(moves),
            adjust: Box::new(move |law| {
                (law.rule, law.authority, law.message) =
                    (Some(Rule::OffsetUnit), Authority::Unit, Some(String::clone(&message)))
            }),
        };
        self.judge(instance, &sighting.stage, Focus { buffer: Some(sighting.buffer), ..Focus::default() }, &[claim])
    }
}
