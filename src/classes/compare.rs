//! Compares the accesses of two routes.

use std::rc::Rc;

use crate::machine::{Access, State, Value};
use crate::packs::{Compare, Law, Sides};
use crate::program::{Outcome, Stop};
use crate::symbolic::{Normalizer, Polynomial, TermId, Variable};

/// With more accesses than this near one fragment slot, there is no telling which serves it.
const MAX_PARTNERS: usize = 256;

pub const FRAGMENT_BYTES: &str = "bytes of the fragment";

/// One route, run to its end.
pub struct Run {
    pub state: State,
    /// The calls that the law's own text made. Those of the set-up come before, and the observer's after.
    pub calls: std::ops::Range<usize>,
}

/// Both routes at one point.
pub struct Comparison {
    pub left: Rc<Run>,
    pub right: Rc<Run>,
    /// How much further the left side should reach, as computed in its state.
    pub moves: Value,
    pub compare: Compare,
    pairs: Vec<Pair>,
    /// Whether the pairs would be the same at any other point on the same path.
    is_provable: bool,
}

/// Two accesses that serve the same bytes of the fragment. The left one starts `skew` bytes into the right one.
#[derive(Clone, Copy)]
struct Pair {
    left: usize,
    right: usize,
    skew: i64,
}

/// The first place where the routes disagree.
#[derive(Clone, Copy)]
pub struct Difference {
    pub left: Access,
    pub right: Access,
    pub expected: i64,
    pub actual: i64,
    pub unit: &'static str,
}

impl Comparison {
    pub fn new(left: Rc<Run>, right: Rc<Run>, moves: Value, law: &Law) -> Outcome<Comparison> {
        let (ours, theirs) = (&left.state.accesses, &right.state.accesses);
        let compare = if law.sides.is_some() && !serves_all(&[&left.state, &right.state]) {
            Compare::Addresses
        } else {
            law.compare
        };
        if law.sides == Some(Sides::Footprints) {
            let [ours, theirs] = [ours, theirs].map(footprint);
            if ours != theirs && is_nested(&ours, &theirs) {
                return Ok(Comparison { left, right, moves, compare, pairs: Vec::new(), is_provable: false });
            }
        }
        let is_reworked = left.state.fragment.read && left.state.fragment.written;
        if compare == Compare::Fragment && (is_reworked || ours.iter().any(|access| access.slot.is_none())) {
            return Err(Stop::rejected("data is reshaped on its way to the fragment"));
        }
        let pairs = if matches!(compare, Compare::Bytes | Compare::Fragment) {
            Some(Vec::new())
        } else {
            pair(ours, theirs).filter(|pairs| !pairs.is_empty() || compare == Compare::Slots)
        };
        let pairs = pairs.ok_or_else(|| Stop::unsupported("which fragment slots the accesses serve"))?;
        Ok(Comparison { left, right, moves, compare, pairs, is_provable: compare != Compare::Bytes })
    }

    /// With `relative`, the figures are distances from the right side; otherwise from the start of the buffer.
    pub fn difference(&self, relative: bool) -> Option<Difference> {
        let (ours, theirs) = (&self.left.state.accesses, &self.right.state.accesses);
        let moves = self.moves.known().unwrap_or(0);
        let misplaced = self.pairs.iter().find_map(|pair| {
            let (left, right) = (ours[pair.left], theirs[pair.right]);
            let anchor = right.offset.wrapping_add(pair.skew);
            let (expected, actual) =
                if relative { (moves, left.offset.wrapping_sub(anchor)) } else { (anchor, left.offset) };
            (expected != actual).then_some(Difference { left, right, expected, actual, unit: "bytes" })
        });
        match self.compare {
            Compare::Addresses => misplaced,
            Compare::Slots | Compare::Fragment => misplaced.or_else(|| slot_difference(ours, theirs)),
            Compare::Bytes => byte_difference(ours, theirs),
        }
    }

    /// Whether the routes agree for all values of the variables: every branch goes the same way throughout their
    /// ranges, and every pair of addresses has the same normal form.
    pub fn is_proved(&self, variables: &[Variable]) -> bool {
        if !self.is_provable {
            return false;
        }
        let mut normalizer = Normalizer::new(variables);
        let ours = forms(&mut normalizer, &self.left.state, self.moves);
        let theirs = forms(&mut normalizer, &self.right.state, Value::plain(0));
        let (Some((ours, moves)), Some((theirs, _))) = (ours, theirs) else { return false };
        self.pairs.iter().all(|pair| {
            let gap = ours[pair.left].minus(&theirs[pair.right]).and_then(|gap| gap.minus(&moves));
            gap.and_then(|gap| gap.as_constant()) == Some(pair.skew.into())
        })
    }
}

impl Sides {
    /// Keeps the reads or the writes of a run, each with the slot that it is to be paired by.
    pub(super) fn project(self, accesses: &mut Vec<Access>, writes: bool) {
        accesses.retain(|access| access.writes == writes && (self == Sides::Footprints || access.slot.is_some()));
        if self == Sides::Values {
            return;
        }
        // A byte's slot is the number of bytes that are touched below it.
        accesses.sort_by_key(|access| (access.offset, std::cmp::Reverse(access.width)));
        let (mut end, mut below) = (i64::MIN, 0);
        accesses.retain_mut(|access| {
            let own_end = access.offset.saturating_add(access.width.into());
            access.slot = Some(below - end.saturating_sub(access.offset).max(0));
            let added = own_end.saturating_sub(end.max(access.offset)).max(0);
            (end, below, access.served) = (end.max(own_end), below + added, access.width);
            added > 0
        });
    }
}

/// Whether no branch kept an access from these runs, and each access serves its slots whole.
fn serves_all(states: &[&State]) -> bool {
    let is_whole = |access: &Access| access.served == access.width && access.slot >= Some(0);
    states.iter().all(|state| state.pinned.is_empty() && state.accesses.iter().all(is_whole))
}

/// The bytes that some accesses touch, as ranges in order.
pub fn footprint<'x>(accesses: impl IntoIterator<Item = &'x Access>) -> Vec<(i64, i64)> {
    joined(
        accesses.into_iter().map(|access| (access.offset, access.offset.saturating_add(access.width.into()))).collect(),
    )
}

/// Whether one of two footprints lies within the other.
pub fn is_nested(first: &[(i64, i64)], second: &[(i64, i64)]) -> bool {
    let union = joined([first, second].concat());
    union == first || union == second
}

/// Ranges, sorted and joined where they meet or overlap.
pub fn joined(mut ranges: Vec<(i64, i64)>) -> Vec<(i64, i64)> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let meets = next.0 <= kept.1;
        kept.1 = if meets { kept.1.max(next.1) } else { kept.1 };
        meets
    });
    ranges
}

/// How many of the bytes that `theirs` covers `ours` covers too, if the two differ, and the first access out of line.
fn coverage(
    ours: &[Access],
    theirs: &[Access],
    part: fn(&Access) -> Option<(i64, u32)>,
    unit: &'static str,
) -> Option<Difference> {
    let range = |access: &Access| part(access).map(|(at, size)| (at, at.saturating_add(size.into())));
    let [mine, wanted] =
        [ours, theirs].map(|accesses| accesses.iter().map(range).collect::<Option<Vec<_>>>().map(joined));
    let (mine, wanted) = (mine?, wanted?);
    if mine == wanted {
        return None;
    }
    let size = |ranges: &[(i64, i64)]| ranges.iter().map(|(from, to)| to - from).sum::<i64>();
    let (expected, union) = (size(&wanted), size(&joined([mine.clone(), wanted.clone()].concat())));
    let shared = size(&mine) + expected - union;
    let strays = |access: &&Access| {
        range(access).is_some_and(|(from, to)| !wanted.iter().any(|(start, end)| *start <= from && to <= *end))
    };
    let (left, right) = (*ours.iter().find(strays).or(ours.last())?, *theirs.last()?);
    Some(Difference { left, right, expected, actual: if shared == expected { union } else { shared }, unit })
}

fn slot_difference(ours: &[Access], theirs: &[Access]) -> Option<Difference> {
    coverage(ours, theirs, |access| Some((access.slot?, access.served)), FRAGMENT_BYTES)
}

fn byte_difference(ours: &[Access], theirs: &[Access]) -> Option<Difference> {
    coverage(ours, theirs, |access| Some((access.offset, access.width)), "bytes covered")
}

/// The normal forms of a run's offsets and of one more value, if its path is the same for all values.
fn forms(normalizer: &mut Normalizer<'_>, state: &State, extra: Value) -> Option<(Vec<Polynomial>, Polynomial)> {
    let mut view = normalizer.view(&state.terms);
    for &term in &state.pinned {
        view.normal(term)?.as_constant()?;
    }
    let mut form = |term: Option<TermId>, value: i64| match term {
        Some(term) => {
            view.normal(term)?.minus(&Polynomial::constant(i128::from(state.terms[term].value) - i128::from(value)))
        }
        None => Some(Polynomial::constant(value.into())),
    };
    let offsets = state.accesses.iter().map(|access| form(access.term, access.offset)).collect::<Option<_>>()?;
    Some((offsets, form(extra.term(), extra.known()?)?))
}

/// The byte offset of a run's first access, in the variables' names.
pub fn formula(run: &Run, variables: &[Variable]) -> String {
    let Some(access) = run.state.accesses.first() else { return "no access".into() };
    let Some(term) = access.term else { return access.offset.to_string() };
    let mut normalizer = Normalizer::new(variables);
    let base = Polynomial::constant(i128::from(run.state.terms[term].value) - i128::from(access.offset));
    let form = normalizer.view(&run.state.terms).normal(term).and_then(|form| form.minus(&base));
    form.map_or_else(|| "too large to print".into(), |form| normalizer.display(&form))
}

/// Pairs accesses by fragment slot, so that their order and width do not matter. Where data is reshaped on its way
/// and slots are lost, accesses of one width are paired in order of address.
fn pair(ours: &[Access], theirs: &[Access]) -> Option<Vec<Pair>> {
    let alike = |a: &Access, b: &Access| a.slot == b.slot && a.width == b.width;
    let slotted = ours.iter().chain(theirs).all(|access| access.slot.is_some());
    if slotted && ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| alike(a, b)) {
        return Some((0..ours.len()).map(|index| Pair { left: index, right: index, skew: 0 }).collect());
    }
    let sorted = |accesses: &[Access]| {
        let mut order: Vec<usize> = (0..accesses.len()).collect();
        order.sort_by_key(|&index| if slotted { accesses[index].slot } else { Some(accesses[index].offset) });
        order
    };
    if !slotted {
        let pairs: Vec<Pair> =
            sorted(ours).into_iter().zip(sorted(theirs)).map(|(left, right)| Pair { left, right, skew: 0 }).collect();
        return (ours.len() == theirs.len()
            && pairs.iter().all(|pair| ours[pair.left].width == theirs[pair.right].width))
        .then_some(pairs);
    }
    let (order, widest) = (sorted(theirs), theirs.iter().map(|access| i64::from(access.width)).max()?);
    let mut pairs = Vec::new();
    for (left, access) in ours.iter().enumerate() {
        let slot = access.slot?;
        let start = order.partition_point(|&right| theirs[right].slot <= Some(slot - widest));
        let end = order.partition_point(|&right| theirs[right].slot < Some(slot + i64::from(access.width)));
        for &right in order.get(start..end).filter(|near| near.len() <= MAX_PARTNERS)? {
            let skew = slot - theirs[right].slot?;
            pairs.extend((skew < i64::from(theirs[right].width)).then_some(Pair { left, right, skew }));
        }
    }
    Some(pairs)
}
