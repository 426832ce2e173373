//! The second law: through an integer's pack and unpack, a bit may be lost but never moved.
//!
//! Each bit of each field goes in alone, from the lowest up. The first that does not come back ends the field, since
//! larger values are out of its range, and may spill anywhere.

use super::bench::Bench;
use super::call::{Callee, Sort, Text, in_order, match_parameters};
use super::claim::Claim;
use super::instance::Instance;
use super::numbers::Routes;
use super::stage::{BUFFER, Carried, Focus, Role, Stage, Style, leaves};
use super::step::part;
use super::topic::signature;
use super::{Plain, Results, Topic, outsider};
use crate::classes::cause::method_name;
use crate::findings::{Check, Property, Verdict};
use crate::ir::Name;
use crate::lower::{Kind, Step, Type};
use crate::packs::Rule;
use crate::program::{Gap, Outcome};

/// A pointer to fields is taken to lead to this many, and an index that picks a field goes up to this many.
const FIELDS: u32 = 16;
/// Results are watched as addresses, so they are cut down to this range, in which no two powers of two fall together.
const PRIME: i64 = 1_073_741_789;

/// An integer that goes in or comes out: how generated code reaches it, what it is called, and its width.
struct Field {
    code: String,
    name: String,
    bits: u32,
}

struct Trip {
    stage: Stage,
    inputs: Vec<Field>,
    outputs: Vec<Field>,
    calls: Text,
}

/// A bit of one field that comes back in another place.
struct Slip {
    values: Vec<i64>,
    input: usize,
    bit: u32,
    output: usize,
    result: i64,
}

impl<'a> Plain<'_, 'a> {
    pub(super) fn examine_bits(
        &mut self,
        topic: &Topic<'a>,
        instance: &Instance<'a>,
        callees: &[Callee<'a>; 2],
    ) -> Outcome<Results> {
        let (mut trip, slip) = self.in_some_style(|this, style| {
            let mut trip = this.round_trip(instance, callees, style)?;
            let slip = this.find_moved_bit(&mut trip)?;
            Ok((trip, slip))
        })?;
        let property =
            Property::new("{} gives back the bits of {}", &[&signature(callees[0].decl), &signature(callees[1].decl)]);
        let Some(Slip { values, input, bit, output, result }) = slip else {
            return Ok(Results {
                checks: vec![Check::of_property(property, topic.last().span, Verdict::Sampled)],
                findings: Vec::new(),
            });
        };
        for (number, value) in trip.stage.numbers.iter_mut().zip(values) {
            (number.role, number.value) = (Role::Setting, value);
        }
        let (given, taken) = (&trip.inputs[input], &trip.outputs[output]);
        let flag = trip.stage.number(Name::new(&format!("bit_{bit}")), Type::LONG, Role::Index);
        trip.stage.numbers[flag].most = 1;
        let value = format!("(uint64_t({}) << {bit})", trip.stage.numbers[flag].name);
        let watch = |result: &str| Text {
            code: format!("addrlint_touch({BUFFER} + uint64_t({result}) % {PRIME});"),
            shown: String::new(),
        };
        let set =
            Text { code: format!("{} = {value};", given.code), shown: format!("{} = {};", given.name, 1u64 << bit) };
        let routes =
            [set.then(&trip.calls).then(&watch(&taken.code)), watch(if input == output { &value } else { "0" })];
        let [unpack, pack] = callees.each_ref().map(|callee| method_name(callee.decl));
        let (expected, source) =
            if input == output { (1 << bit, String::new()) } else { (0, format!(" in `{}`", given.name)) };
        let message =
            format!("{unpack} gives {result} for `{}`, where {pack} was given {}{source}", taken.name, 1u64 << bit);
        let claim = Claim {
            property: Some(property),
            method: callees[0].decl,
            also: Some(callees[1].decl),
            routes,
            moves: None,
            adjust: Box::new(move |law| {
                (law.rule, law.message) = (Some(Rule::LoadStoreMismatch), Some(message.clone()))
            }),
        };
        let mut results =
            self.judge(instance, &trip.stage, Focus { buffer: None, value: Carried::Stored }, &[claim])?;
        for finding in results.findings.iter_mut().filter(|finding| finding.direct) {
            finding.label = format!("gives {result}, not {expected}");
            if let Some(witness) = &mut finding.witness {
                (witness.expected, witness.actual, witness.unit) = (expected, result, "as a number");
            }
        }
        Ok(results)
    }

    /// The calls of the writer and then the reader. They share a word, an object or memory, and any indices.
    fn round_trip(
        &mut self,
        instance: &Instance<'a>,
        [reader, writer]: &[Callee<'a>; 2],
        style: Style,
    ) -> Outcome<Trip> {
        let packed = self.evaluator.referent(writer.returns).bare();
        let is_factory = !writer.has_object && Some(packed) == instance.class;
        let mut stage = self.stage_for(instance, &[if is_factory { writer } else { reader }, writer], style)?;
        let (mut taken, mut given) = (vec![None; reader.params.len()], vec![None; writer.params.len()]);
        // The word that the writer returns goes to the reader's parameter of that type.
        let word = reader.params.iter().position(|param| param.bare == packed && param.sort != Sort::Flag);
        let in_place = word.and_then(|at| {
            writer.params.iter().position(|param| param.bare == packed && param.name == reader.params[at].name)
        });
        let is_output = |at: &usize| {
            reader.params[*at].is_output
                && writer
                    .params
                    .iter()
                    .all(|parameter| !parameter.is_output || parameter.bare != reader.params[*at].bare)
        };
        let (results, shared): (Vec<usize>, Vec<usize>) =
            reader.others(&Vec::from_iter(word)).into_iter().partition(is_output);
        let (matched, [unmatched, fields]) =
            match_parameters(reader, writer, [shared, writer.others(&Vec::from_iter(in_place))]);
        if unmatched.iter().any(|&at| !reader.params[at].is_optional) {
            return Err(outsider());
        }
        let mut kept = String::new();
        if let Some(at) = word {
            kept = self.zeroed(&mut stage, reader.params[at].name, packed)?.0;
            taken[at] = Some(kept.clone());
            in_place.into_iter().for_each(|at| given[at] = Some(kept.clone()));
            kept += " = ";
        } else if is_factory {
            kept = format!("auto {} = ", super::stage::OBJECT);
        }
        for [ours, theirs] in matched {
            let param = writer.params[theirs];
            let argument = match param.sort {
                Sort::Integer | Sort::Coordinate | Sort::Data if param.is_output => {
                    self.zeroed(&mut stage, param.name, param.bare)?.0
                }
                _ => stage.argument(
                    self.evaluator,
                    param.ty,
                    param.name,
                    if param.is_index() { Role::Index } else { Role::Setting },
                )?,
            };
            (taken[ours], given[theirs]) = (Some(argument.clone()), Some(argument));
        }
        let (mut inputs, mut outputs, mut result) = (Vec::new(), Vec::new(), String::new());
        let returned = self.evaluator.referent(reader.returns).bare();
        if returned != Type::VOID && (returned != Type::BOOL || results.is_empty()) {
            (result, outputs) = self.zeroed(&mut stage, Name::new("result"), returned)?;
            result += " = ";
        }
        let fields = fields.into_iter().filter(|&at| !writer.params[at].is_optional).collect();
        for (callee, positions, arguments, found) in
            [(writer, fields, &mut given, &mut inputs), (reader, results, &mut taken, &mut outputs)]
        {
            for at in positions {
                let param = callee.params[at];
                let ty = if let Sort::Pointer(element) = param.sort {
                    self.evaluator.array_of(element.bare(), FIELDS)
                } else {
                    param.bare
                };
                let (name, mut own) = self.zeroed(&mut stage, param.name, ty)?;
                // A pointer that is never subscripted leads to one field.
                if matches!(param.sort, Sort::Pointer(_))
                    && !callee.decl.words().windows(2).any(|pair| pair[0] == param.name && pair[1] == "[")
                {
                    own.truncate(1);
                    own.iter_mut().for_each(|field| field.name = param.name.to_string());
                }
                found.extend(
                    own.into_iter()
                        .map(|field| Field { name: field.name.replacen(&name, param.name.as_str(), 1), ..field }),
                );
                arguments[at] = Some(name);
            }
        }
        if inputs.is_empty() || inputs.len() != outputs.len() {
            return Err(outsider());
        }
        // Namesakes belong together, whatever their order.
        let last = |field: &Field| field.name.rsplit('.').next().unwrap_or("").to_string();
        if inputs.iter().all(|input| outputs.iter().filter(|output| last(output) == last(input)).count() == 1) {
            outputs.sort_by_key(|output| inputs.iter().position(|input| last(input) == last(output)));
        } else if !result.is_empty() && !outputs.iter().all(|output| output.name.starts_with("result")) {
            return Err(outsider());
        }
        let [taken, given] =
            [in_order(reader, taken), in_order(writer, given)].map(|arguments| arguments.ok_or_else(outsider));
        let pack = writer.call(self.evaluator, &mut stage, &given?).between(&kept, ";");
        let calls = pack.then(&reader.call(self.evaluator, &mut stage, &taken?).between(&result, ";"));
        Ok(Trip { stage, inputs, outputs, calls })
    }

    /// Declares a variable that is all zero, and gives its name and its integers.
    fn zeroed(&mut self, stage: &mut Stage, hint: Name, ty: Type) -> Outcome<(String, Vec<Field>)> {
        let (name, size, mut fields) = (stage.fresh(hint), self.evaluator.size_of(ty)?, Vec::new());
        for leaf in leaves(self.evaluator, ty)? {
            let bits = match self.evaluator.kind(leaf.ty) {
                Kind::Int(int) | Kind::Enum(_, int) => u32::from(int.bits) - u32::from(int.signed),
                Kind::Bool => 1,
                _ => return Err(outsider()),
            };
            let ty = self.evaluator.underlying(leaf.ty);
            fields.push(Field {
                code: part(stage, &name, &super::stage::Leaf { ty, ..leaf.clone() }),
                name: format!("{name}{}", leaf.path),
                bits,
            });
        }
        let ty = stage.type_name(ty);
        stage.line(format!("int64_t {name}_bytes[{size} / 8 + 1] = {{}};\n{ty} &{name} = *({ty} *){name}_bytes;"));
        Ok((name, fields))
    }

    fn find_moved_bit(&mut self, trip: &mut Trip) -> Outcome<Option<Slip>> {
        let mut stage = trip.stage.clone();
        let bit = stage.number(Name::new("bit"), Type::LONG, Role::Setting);
        stage.numbers[bit].value = 0;
        let mut bench = Bench::new(self.evaluator, &stage, Focus { buffer: None, value: Carried::Stored })?;
        let name = stage.numbers[bit].name;
        let setters = trip
            .inputs
            .iter()
            .map(|field| bench.route(self.evaluator, &Text::of(format!("{} = uint64_t(1) << {name};", field.code))));
        let setters = setters.collect::<Outcome<Vec<Step>>>()?;
        let calls = bench.route(self.evaluator, &trip.calls)?;
        let readers = trip
            .outputs
            .iter()
            .map(|field| bench.expression(self.evaluator, &field.code))
            .collect::<Outcome<Vec<Step>>>()?;
        let mut zero = self.settle(&mut stage, &Routes { bench: &bench, all: vec![vec![&calls]] }, false)?.remove(0);
        let baseline: Option<Vec<i64>> = self.read_all(&readers, &mut zero).into_iter().collect();
        if baseline.ok_or(Gap::Data("a result"))?.iter().any(|&result| result != 0) {
            return Err(outsider());
        }
        let mut points = vec![stage.values()];
        for (index, number) in
            stage.numbers.iter().enumerate().filter(|(_, number)| number.role == Role::Index && !number.is_early)
        {
            let at = |value: i64| [&points[0][..index], &[value], &points[0][index + 1..]].concat();
            points.extend(Vec::from_iter((0..i64::from(FIELDS).min(number.most + 1)).map(at)));
        }
        let mut is_seen = false;
        for mut values in points {
            for (input, setter) in setters.iter().enumerate() {
                let mut run = |position: u32, this: &mut Self| -> Option<Vec<i64>> {
                    values[bit] = position.into();
                    let mut state = bench
                        .run(this.evaluator, &[setter, &calls], &values)
                        .ok()
                        .filter(|_| position < trip.inputs[input].bits)?;
                    this.read_all(&readers, &mut state).into_iter().collect()
                };
                let mut has_survivor = false;
                for position in 0..trip.inputs[input].bits {
                    let Some(results) = run(position, self) else { break };
                    let own = results[input];
                    let stray = (0..results.len()).find(|&other| other != input && results[other] != 0);
                    // A shift moves the next bit as far. Rounding and clamping do not.
                    let is_shifted = own != 1 << position
                        && own.count_ones() == 1
                        && (own > 1 << position || !has_survivor)
                        && run(position + 1, self).is_some_and(|next| next[input] == own.wrapping_mul(2));
                    let output =
                        if is_shifted { Some(input) } else { stray.filter(|_| own == 1 << position || position == 0) };
                    if let Some(output) = output {
                        values.truncate(bit);
                        return Ok(Some(Slip { values, input, bit: position, output, result: results[output] }));
                    } else if own != 1 << position && has_survivor {
                        break;
                    }
                    has_survivor |= own == 1 << position;
                }
                is_seen |= has_survivor;
            }
        }
        if is_seen { Ok(None) } else { Err(outsider()) }
    }
}
