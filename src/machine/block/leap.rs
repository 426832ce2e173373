//! Skips a long loop to its last turns, at the far corner.
//!
//! Three turns show the step of each private scalar. All are then moved on by as many steps as the loop's test admits, or
//! to just before one of them wraps, so that the wrap itself is run. What has no fixed step becomes a gap. A scalar that
//! each turn computes anew may only seem to have a step, so the faults of the first turn after a leap are dropped.

use super::Device;
use super::footprint::first_lane;
use super::lanes::Lanes;
use super::value::Value;
use crate::machine::world::Turn;
use crate::program::{Code, Gap, Shadow};
use crate::symbolic::{IntType, Op};

/// The turns that run before any is watched, and those that are left after a leap.
const FIRST_TURNS: u32 = 5;
const LAST_TURNS: i64 = 3;
const SHORTEST_LEAP: i64 = 16;

/// The private scalars, each with its place, in order.
type Scalars = Vec<(usize, IntType, Value)>;

/// How far one loop has got with leaping.
#[derive(Default)]
pub enum Pace {
    #[default]
    Unwatched,
    Watched(Vec<Scalars>),
    Searching(Box<Search>),
    /// With the number of faults before the leap.
    Landed(usize),
    /// Its test is no bound, its body may leave it, or it is about to end.
    Never,
}

pub struct Search {
    start: Scalars,
    /// For each of those, what a turn adds, if that is fixed.
    steps: Vec<Option<Lanes>>,
    /// The test holds after the first number of turns. After the second it fails, or something has wrapped.
    near: i64,
    far: i64,
}

/// Whether a test compares by order, so that once it has failed it fails for good.
fn is_bound(test: &Code) -> bool {
    let counts = |part: &Code| matches!(part, Code::Update { .. });
    match test {
        Code::Binary(Op::Lt | Op::Le, _, operands, _) => !operands.iter().any(counts),
        Code::Convert(inner, ..) => is_bound(inner),
        Code::Sequence(steps) => steps.last().is_some_and(is_bound),
        Code::Branch(parts, _) => is_bound(&parts[0]) && is_bound(&parts[1]) && parts[2].constant() == Some(0),
        _ => false,
    }
}

fn step_of(watched: &[Scalars], (at, ty, last): &(usize, IntType, Value)) -> Option<Lanes> {
    let earlier = |scalars: &Scalars| {
        let (_, own, value) = &scalars[scalars.binary_search_by_key(at, |scalar| scalar.0).ok()?];
        (own == ty).then(|| value.lanes.clone())
    };
    let minus = |left: &Lanes, right: &Lanes| Lanes::apply(Op::Sub, IntType::I64, left, right);
    let (first, second) = (earlier(&watched[0])?, earlier(&watched[1])?);
    let step = minus(&last.lanes, &second);
    let is_fixed = minus(&step, &minus(&second, &first)).as_uniform() == Some(0);
    (is_fixed && (ty.bits >= 32 || step.as_uniform() == Some(0))).then_some(step)
}

/// How many steps a value can take within its type.
fn room((_, ty, value): &(usize, IntType, Value), step: &Lanes) -> i64 {
    let (floor, ceiling) = if ty.bits == 64 { (-1 << 62, 1 << 62) } else { ty.range() };
    let ((least, most), (down, up)) = (value.lanes.range(), step.range());
    let rising = (up > 0).then(|| (ceiling - i128::from(most)) / i128::from(up));
    let falling = (down < 0).then(|| (floor - i128::from(least)) / i128::from(down));
    rising.into_iter().chain(falling).fold(1 << 40, i128::min).max(0) as i64
}

impl Search {
    /// `watched` has the scalars of three turns.
    fn new(mut watched: Vec<Scalars>) -> Search {
        let start = watched.pop().unwrap_or_default();
        let steps = Vec::from_iter(start.iter().map(|scalar| step_of(&watched, scalar)));
        let rooms = start.iter().zip(&steps).filter_map(|(scalar, step)| Some(room(scalar, step.as_ref()?)));
        Search { near: 0, far: rooms.min().unwrap_or(0) + 1, start, steps }
    }

    /// Most loops are short, so the first try is the shortest leap.
    fn next_try(&self) -> i64 {
        if self.near == 0 { SHORTEST_LEAP } else { self.near.midpoint(self.far) }
    }
}

impl Device {
    /// Takes the value of a loop's test. Says whether scalars were changed, so that the test must be made again.
    pub(super) fn leap(&mut self, pace: &mut Pace, turn: Turn<'_>, test: &Value) -> bool {
        let holds = || {
            !test.shadow.has(Shadow::UNKNOWN | Shadow::GAP | Shadow::EITHER_WAY)
                && first_lane(&test.lanes, &self.active, |holds| holds == 0).is_none()
        };
        let was_searching = matches!(pace, Pace::Searching(_));
        *pace = match std::mem::take(pace) {
            Pace::Unwatched if turn.number < FIRST_TURNS => Pace::Unwatched,
            Pace::Unwatched if is_bound(turn.test) && !self.guards.may_leave(turn.body) => self.watch(Vec::new(), turn),
            Pace::Watched(watched) if holds() => self.watch(watched, turn),
            Pace::Searching(mut search) => {
                let tried = search.next_try();
                *(if holds() { &mut search.near } else { &mut search.far }) = tried;
                self.narrow(search, turn)
            }
            Pace::Landed(faults) => {
                self.record.faults.truncate(faults);
                Pace::Unwatched
            }
            _ => Pace::Never,
        };
        was_searching || matches!(pace, Pace::Searching(_))
    }

    fn watch(&mut self, mut watched: Vec<Scalars>, turn: Turn<'_>) -> Pace {
        self.count(turn.frame_end);
        watched.push(self.private.scalars(turn.frame_end));
        if watched.len() < 3 {
            return Pace::Watched(watched);
        }
        let search = Box::new(Search::new(watched));
        if search.far <= SHORTEST_LEAP {
            return Pace::Unwatched;
        }
        self.advance(&search, search.next_try());
        Pace::Searching(search)
    }

    fn narrow(&mut self, search: Box<Search>, turn: Turn<'_>) -> Pace {
        if search.near == 0 {
            self.advance(&search, 0);
            return Pace::Never;
        } else if search.far - search.near > 1 {
            self.advance(&search, search.next_try());
            return Pace::Searching(search);
        }
        self.advance(&search, search.near + 1 - LAST_TURNS);
        let unknown = Value::unknown(self.unknown(&Gap::NoFixedStep, turn.span));
        for ((at, ty, _), _) in search.start.iter().zip(&search.steps).filter(|(_, step)| step.is_none()) {
            self.private.write(*at, *ty, unknown.clone());
        }
        let written = self.allocations.iter_mut().filter(|allocation| allocation.usage.written.is_some());
        written.for_each(|allocation| allocation.forget(Shadow::CLEAN));
        self.record.may_skip_writes = true;
        Pace::Landed(self.record.faults.len())
    }

    /// Gives the scalars the values that they have this many turns after the start of a search.
    fn advance(&mut self, search: &Search, turns: i64) {
        for ((at, ty, value), step) in search.start.iter().zip(&search.steps) {
            let Some(step) = step.as_ref().filter(|step| step.as_uniform() != Some(0)) else { continue };
            let distance = Lanes::apply(Op::Mul, IntType::I64, step, &Lanes::uniform(turns));
            let lanes = Lanes::apply(Op::Add, IntType::I64, &value.lanes, &distance);
            self.count(lanes.cost());
            self.private.write(*at, *ty, Value { lanes, ..value.clone() });
        }
    }
}
