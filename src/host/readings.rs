//! Code that takes tensors of any rank, or along any axis, is read again for one rank and one axis, at which every shape is a list.
//!
//! A reading notes where it has lost a shape, and where an axis does not fit. The ranks start at the least that the code
//! needs, and grow until all fits.

use crate::host::value::Value;
use crate::host::value::python::Object;
use crate::host::{Flow, Meaning, NodeId, PathId, Tensor, TensorId, Trace};
use crate::ir::Name;
use crate::source::Span;
use crate::symbolic::Role;

/// How many times an entry point is read again.
const MAX_READINGS: usize = 4;
/// With this rank, the second axis has one on either side.
const AROUND_AN_AXIS: Need = Need::AtLeast(3);

/// What some code needs of a rank. The later ones count for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    AtLeast(i64),
    Exactly(i64),
}

/// A shape that is taken whole gets rows, unless the code counts its axes from the first.
pub const WHOLE_SHAPE: Need = Need::AtLeast(0);

/// What a reading takes the caller to choose, by the names of parameters.
#[derive(Clone, Default)]
pub struct Chosen {
    pub ranks: Vec<(String, i64)>,
    /// Those that name an axis.
    pub axes: Vec<Name>,
    /// Those whose rank is stated for one side of a branch alone, and so stays open.
    open: Vec<String>,
}

#[derive(Default)]
pub struct Notes {
    /// The tensors whose rank a check has stated, each with the path to that check.
    stated: Vec<(TensorId, PathId)>,
    /// Those of them that the other side of a branch takes for another rank, or counts from the last axis.
    open: Vec<String>,
    /// The tensors whose shapes were lost, each with how many runs came before.
    lost: Vec<(TensorId, Need, usize)>,
    axes: Vec<Name>,
    /// Where an axis or a check does not fit a rank, with the tensor if that is known.
    misfits: Vec<(Span, Option<TensorId>)>,
    /// A parameter that two branches take for tensors of different ranks, with those.
    pub two_ranks: Option<(String, [i64; 2])>,
}

pub struct Reading<'a> {
    pub trace: Trace<'a>,
    pub notes: Notes,
}

/// The traces that stand for an entry point. The last is the most exact.
pub fn readings<'a>(read: impl Fn(Chosen) -> Reading<'a>) -> Vec<Trace<'a>> {
    let (mut chosen, mut first) = (Chosen::default(), read(Chosen::default()));
    if !first.notes.open.is_empty() {
        chosen.open = std::mem::take(&mut first.notes.open);
        first = read(chosen.clone());
    }
    if let Some((name, ranks)) = &first.notes.two_ranks {
        let of_rank = |rank: i64| read(Chosen { ranks: vec![(name.clone(), rank)], ..chosen.clone() }).trace;
        let each = Vec::from(ranks.map(of_rank));
        return if each.iter().all(|own| own.runs.is_empty()) { vec![first.trace] } else { each };
    }
    let mut best = None;
    let mut has_changed = first.add_wanted(&mut chosen);
    for _ in 0..MAX_READINGS {
        if !has_changed {
            break;
        }
        let next = read(chosen.clone());
        let is_new = |misfit: &&(Span, _)| first.notes.misfits.iter().all(|known| known.0 != misfit.0);
        match next.notes.misfits.iter().find(is_new) {
            Some(&(_, tensor)) => has_changed = first.raise_ranks(&next.sources_of(tensor), &mut chosen),
            None if next.trace.runs.is_empty() => has_changed = first.raise_ranks(&[], &mut chosen),
            None => (has_changed, best) = (next.add_wanted(&mut chosen), Some(next.trace)),
        }
    }
    match best {
        Some(best) if first.is_covered_by(&best, &chosen) => vec![best],
        best => [first.trace].into_iter().chain(best).collect(),
    }
}

/// Whether a tensor is a parameter or a part of one, and not the result of a call.
fn is_callers(tensor: &Tensor) -> bool {
    !(tensor.made
        || tensor.is_unknown
        || tensor.source.is_some()
        || tensor.name.is_empty()
        || tensor.name.contains('('))
}

impl Reading<'_> {
    /// Whether anything is new.
    fn add_wanted(&self, chosen: &mut Chosen) -> bool {
        let (trace, known) = (&self.trace, chosen.ranks.len() + chosen.axes.len());
        let need = |&(tensor, need, runs): &(TensorId, Need, usize)| {
            let shaped = trace.shaped(tensor);
            let has_rows = need == WHOLE_SHAPE && !trace.counts_from_first(shaped);
            (runs < trace.runs.len()).then_some((if has_rows { Need::AtLeast(2) } else { need }, shaped))
        };
        let mut needs = Vec::from_iter(self.notes.lost.iter().filter_map(need));
        needs.sort_unstable();
        for &(need, shaped) in needs.iter().rev() {
            let rank = trace.stated_rank(shaped).or_else(|| match need {
                Need::AtLeast(least) => Some(trace.one_sided_rank(shaped)?.max(least)),
                Need::Exactly(rank) => Some(rank),
            });
            let Some(rank) = rank else { continue };
            let is_alike = |own: &TensorId| trace.shaped(*own) == shaped && is_callers(&trace[*own]);
            for name in trace.tensor_ids().filter(is_alike).map(|own| &trace[own].name) {
                let is_new = chosen.ranks.iter().all(|(known, _)| known != name) && !chosen.open.contains(name);
                chosen.ranks.extend(is_new.then(|| (name.clone(), rank)));
            }
        }
        for axis in self.notes.axes.iter().filter(|_| !trace.runs.is_empty()) {
            chosen.axes.extend((!chosen.axes.contains(axis)).then_some(*axis));
        }
        chosen.ranks.len() + chosen.axes.len() > known
    }

    /// The names of the tensors that one is made from.
    fn sources_of(&self, tensor: Option<TensorId>) -> Vec<&str> {
        let sources = tensor.into_iter().flat_map(|own| self.trace.holders(self.trace.shaped(own)));
        sources.map(|own| self.trace[self.trace.shaped(own)].name.as_str()).collect()
    }

    /// Those of some parameters, or else all, but for those that this reading states. Says whether there was any.
    fn raise_ranks(&self, names: &[&str], chosen: &mut Chosen) -> bool {
        let is_stated =
            |name: &str| self.trace.tensors.iter().any(|own| own.name == name && own.rank.is_some() && is_callers(own));
        let is_known = chosen.ranks.iter().any(|(name, _)| names.contains(&name.as_str()));
        let is_open = |name: &str| (!is_known || names.contains(&name)) && !is_stated(name);
        chosen.ranks.iter_mut().filter(|(name, _)| is_open(name)).map(|(_, rank)| *rank += 1).count() > 0
    }

    /// Whether another reading has all its launches, and has left out no branch for another rank.
    fn is_covered_by(&self, other: &Trace<'_>, chosen: &Chosen) -> bool {
        let trace = &self.trace;
        let is_chosen = |tensor: TensorId| chosen.ranks.iter().any(|(name, _)| *name == trace[tensor].name);
        let tests_a_rank = trace.guards.iter().enumerate().any(|(number, guard)| {
            let mut meanings = trace.algebra.symbols(guard.condition).iter().map(|&symbol| trace.meaning(symbol));
            trace.is_choice(number) && meanings.any(|own| matches!(own, Meaning::Rank(tensor) if is_chosen(tensor)))
        });
        let sites = |trace: &Trace<'_>| Vec::from_iter(trace.runs.iter().map(|run| run.launch.map(|own| own.span)));
        let reached = sites(other);
        !tests_a_rank && sites(trace).iter().all(|site| reached.contains(site))
    }
}

impl<'a> Flow<'a, '_> {
    pub(super) fn into_reading(self) -> Reading<'a> {
        Reading { trace: self.trace, notes: self.notes }
    }

    pub(super) fn chosen_rank(&self, tensor: TensorId) -> Option<i64> {
        let own = &self.trace[self.shaped(tensor)];
        self.chosen.ranks.iter().find(|(name, _)| *name == own.name && is_callers(own)).map(|&(_, rank)| rank)
    }

    /// Notes that something is lost for want of a tensor's rank.
    pub(super) fn want_rank(&mut self, tensor: TensorId, need: Need) {
        if self.device.is_none() && self.rank_of(tensor).is_none() {
            self.notes.lost.push((tensor, need, self.trace.runs.len()));
        }
    }

    /// The same, for each shape and part of a shape in a list.
    pub(super) fn want_listed(&mut self, list: &Value<'a>) {
        match (list, list.object()) {
            (Value::List(items), _) => {
                items.iter().filter(|item| item.is_spread()).for_each(|own| self.want_listed(own))
            }
            (_, Some(Object::Spread(inner))) => self.want_listed(inner),
            (Value::Record(own), _) if let Some(&(tensor, edge)) = self.python.parts.get(&own.thing) => {
                self.want_rank(tensor, Need::AtLeast(edge.abs() + 1));
            }
            (Value::Record(own), _) if let Some((tensor, _)) = self.things[own.thing].list_of => {
                self.want_rank(tensor, WHOLE_SHAPE)
            }
            _ => {}
        }
    }

    /// The tensor whose shape a list starts with.
    pub(super) fn shape_owner(&self, items: &[Value<'a>]) -> Option<TensorId> {
        match (items.first()?, items.first()?.object()) {
            (_, Some(Object::Spread(Value::Record(own)))) => Some(self.things[own.thing].list_of?.0),
            (Value::Int(size), _) => match self.trace.meaning(self.trace.algebra.as_symbol(self.trace[*size].form)?) {
                Meaning::Size(tensor, 0) => Some(tensor),
                _ => None,
            },
            _ => None,
        }
    }

    /// Notes that an axis of a tensor is not known. The parameters that it is computed from are then chosen.
    pub(super) fn want_axis(&mut self, tensor: TensorId, axis: &Value<'a>) {
        let number = match (axis, axis.object()) {
            (_, Some(Object::Slice(bounds))) => return bounds.iter().for_each(|bound| self.want_axis(tensor, bound)),
            (Value::Int(_) | Value::Record(_), _) if self.device.is_none() => self.py_number(axis, self.site),
            _ => return,
        };
        for symbol in self.trace.algebra.symbols(self.trace[number].form).to_vec() {
            let is_parameter = self.trace.algebra.role(symbol) == Role::Input;
            match self.trace.meaning(symbol) {
                Meaning::Rank(owner) => self.want_rank(owner, AROUND_AN_AXIS),
                Meaning::Other if is_parameter => self.notes.axes.push(Name::new(self.trace.algebra.name(symbol))),
                _ => continue,
            }
            self.want_rank(tensor, AROUND_AN_AXIS);
        }
    }

    /// A range that ends at a rank goes through a shape.
    pub(super) fn note_range(&mut self, stop: NodeId) {
        for symbol in self.trace.algebra.symbols(self.trace[stop].form).to_vec() {
            if let Meaning::Rank(tensor) = self.trace.meaning(symbol) {
                self.want_rank(tensor, WHOLE_SHAPE);
            }
        }
    }

    /// A number that is taken modulo a rank names an axis.
    pub(super) fn note_remainder(&mut self, axis: NodeId, rank: NodeId) {
        let meaning = self.trace.algebra.as_symbol(self.trace[rank].form).map(|symbol| self.trace.meaning(symbol));
        if let Some(Meaning::Rank(tensor)) = meaning {
            self.want_rank(tensor, AROUND_AN_AXIS);
            self.want_axis(tensor, &Value::Int(axis));
        }
    }

    /// The value of a parameter that names an axis: its default, or else an inner one.
    pub(super) fn chosen_axis(&mut self, name: Name, default: Option<i64>, span: Span) -> Option<Value<'a>> {
        let place = self.chosen.axes.iter().position(|&own| own == name)?;
        let axis = default.unwrap_or(place as i64 + 1);
        self.trace.axes.push((name, axis));
        Some(Value::Int(self.literal(axis.into(), span)))
    }

    pub(super) fn note_misfit(&mut self, tensor: Option<TensorId>) {
        if self.control.live && !self.quiet && self.device.is_none() {
            self.notes.misfits.push((self.site, tensor));
        }
    }

    pub(super) fn check_axis(&mut self, tensor: TensorId, axis: i64) {
        if self.rank_of(tensor).is_some_and(|rank| !(-rank..rank).contains(&axis)) {
            self.note_misfit(Some(tensor));
        }
        if axis < 0 {
            self.open_if_stated_elsewhere(self.shaped(tensor));
        }
    }

    /// A rank that the other side of a branch has stated does not hold here.
    fn open_if_stated_elsewhere(&mut self, shaped: TensorId) {
        let is_beside =
            |&(own, path): &(TensorId, PathId)| own == shaped && self.trace.are_exclusive([path, self.control.path]);
        if self.notes.stated.iter().any(is_beside) {
            self.notes.open.push(self.trace[shaped].name.clone());
        }
    }

    /// Says whether a rank that a check states may be taken for the whole function.
    pub(super) fn note_stated_rank(&mut self, tensor: TensorId, rank: i64) -> bool {
        if self.trace[tensor].rank.is_some_and(|stated| stated != rank) {
            self.open_if_stated_elsewhere(tensor);
        }
        self.notes.stated.push((tensor, self.control.path));
        !self.chosen.open.contains(&self.trace[tensor].name)
    }
}
