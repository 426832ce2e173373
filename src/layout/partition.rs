//! The parts of a layout that go to one block or to one thread. Each is an offset and the modes that stay open.

use super::{Coordinate, Layout, Tiler, Tuple};
use crate::symbolic::{Algebra, Form};

pub type Part = (Form, Vec<Layout>);

fn pair(first: Layout, second: Layout) -> Layout {
    Layout::join(vec![first, second])
}

fn halves(layout: &Layout) -> Option<[Layout; 2]> {
    layout.modes().try_into().ok()
}

/// How the threads of a copy share a tile.
pub struct Copier {
    /// From a thread and one of its values to a position in the tile.
    pub seating: Layout,
    pub tiler: Tiler,
    /// From a thread and a value of one instruction to what it moves: on the side at hand, and as `seating` counts them.
    pub side: Layout,
    pub reference: Layout,
}

/// How the threads of a matrix product share one of its operands.
pub struct Multiplier {
    /// From a lane of one instruction, and from that instruction's place along M, N and K, to a thread.
    pub threads: Layout,
    /// From a lane and one of its values to a position in the instruction's operand.
    pub fragment: Layout,
    /// For the operand's rows and columns: which of M, N and K they are, the instruction's extent, and a permutation.
    pub axes: [(usize, Form, Tiler); 2],
}

impl Layout {
    pub(super) fn zipped_divide(&self, algebra: &mut Algebra, tiler: &Tiler) -> Option<[Layout; 2]> {
        self.divide(algebra, tiler)?.zipped(tiler)
    }

    /// One tile. The modes that `at` does not name stay open.
    pub(super) fn tile(&self, algebra: &mut Algebra, tiler: &Tiler, mut at: Coordinate) -> Option<Part> {
        let [tile, rest] = self.zipped_divide(algebra, tiler)?;
        if let Coordinate::Modes(parts) = &mut at {
            parts.resize(rest.modes().len(), Coordinate::All);
        }
        let (offset, open) = rest.slice(algebra, &at)?;
        Some((offset, [tile.modes(), open].concat()))
    }

    /// One thread's element of every tile.
    pub(super) fn partition(&self, algebra: &mut Algebra, threads: &Layout, thread: Form) -> Option<Part> {
        let tiler = Tiler::of_shape(&threads.extents(algebra));
        let [tile, rest] = self.zipped_divide(algebra, &tiler)?;
        let seat = Coordinate::Modes(threads.positions_of(algebra, thread).into_iter().map(Coordinate::At).collect());
        Some((tile.slice(algebra, &seat)?.0, rest.modes()))
    }

    /// The seating in which the threads lie like this layout, and each takes values that lie like `values`. With its tile.
    pub(super) fn seating(&self, algebra: &mut Algebra, values: &Layout) -> Option<(Layout, Tuple)> {
        let tile = self.repeated(algebra, values, false)?;
        let counts = pair(self.clone(), values.clone()).extents(algebra);
        Some((tile.right_inverse(algebra).with_shape(algebra, counts)?, tile.extents(algebra)))
    }
}

impl Copier {
    /// The first mode has the values of one instruction, and then the thread's further instructions in one tile.
    pub fn share(&self, algebra: &mut Algebra, whole: &Layout, thread: Form) -> Option<Part> {
        let instruction = Tiler::of_shape(&self.reference.extents(algebra));
        let [own, others] = self.seating.zipped_divide(algebra, &instruction)?;
        let to_side = self.reference.right_inverse(algebra).after_layout(algebra, &self.side)?;
        let ([lanes, values], [groups, turns]) = (halves(&own.after_layout(algebra, &to_side)?)?, halves(&others)?);
        let (threads, values) =
            (pair(lanes, groups).coalesce(algebra), pair(values.coalesce(algebra), turns.coalesce(algebra)));
        let [tile, rest] = whole.zipped_divide(algebra, &self.tiler)?;
        let (offset, _) = tile.after_layout(algebra, &threads)?.slice(algebra, &Coordinate::At(thread))?;
        Some((offset, [vec![tile.after_layout(algebra, &values)?], rest.modes()].concat()))
    }

    /// Regroups a thread's fragment of a product, so that it has the shape of that thread's share of the copy.
    pub fn retile(&self, algebra: &mut Algebra, fragment: &Layout) -> Option<Layout> {
        let Tiler::ByMode(tilers) = &self.tiler else { return None };
        let extent = |tiler: &Tiler| if let Tiler::Whole(own) = tiler { Some(own.clone()) } else { None };
        let tile = Layout::join(tilers.iter().map(extent).collect::<Option<_>>()?).extents(algebra);
        let (width, threads) = (fragment.modes().first()?.size(algebra), halves(&self.seating)?[0].size(algebra));
        let all = algebra.mul(threads, width);
        // For each place of a fragment in the tile, which of the thread's fragments it is.
        let order = self.seating.right_inverse(algebra).with_shape(algebra, tile)?.upcast(algebra, all);
        let places = Tiler::Whole(order.right_inverse(algebra));
        let instruction = Tiler::of_shape(&Tuple::Leaf(halves(&self.reference)?[1].size(algebra)));
        let values = Layout::line(width, Form::ONE).product(algebra, &places)?.divide(algebra, &instruction)?;
        let tiler = Tuple::Modes([&[Tuple::Leaf(width)], order.extents(algebra).modes()].concat());
        let [own, rest] = fragment.zipped_divide(algebra, &Tiler::of_shape(&tiler))?;
        Some(Layout::join([&[own.after_layout(algebra, &values)?], rest.modes().get(1..)?].concat()))
    }
}

impl Multiplier {
    /// From a lane and an instruction's place to an offset; the values of one instruction; and the modes that count those.
    fn arrange(&self, algebra: &mut Algebra, whole: &Layout) -> Option<(Layout, Layout, Vec<Layout>)> {
        let permuted = whole.divide(algebra, &Tiler::ByMode(self.axes.iter().map(|axis| axis.2.clone()).collect()))?;
        let instruction = Tiler::of_shape(&Tuple::Modes(self.axes.iter().map(|axis| Tuple::Leaf(axis.1)).collect()));
        let [own, others] = permuted.zipped_divide(algebra, &instruction)?;
        let [lanes, values] = halves(&own.after_layout(algebra, &self.fragment)?)?;
        let counts: [Form; 4] = self.threads.extents(algebra).leaves().try_into().ok()?;
        let sharing = Tuple::Modes(self.axes.iter().map(|axis| Tuple::Leaf(counts[1 + axis.0])).collect());
        let [places, rest] = others.zipped_divide(algebra, &Tiler::of_shape(&sharing))?;
        let mut seats = Vec::from(counts.map(|count| Layout::line(count, Form::ZERO)));
        seats[0] = lanes;
        self.axes.iter().zip(places.modes()).for_each(|(axis, place)| seats[1 + axis.0] = place);
        Some((Layout::join(seats), values, rest.modes()))
    }

    pub fn share(&self, algebra: &mut Algebra, whole: &Layout, thread: Form) -> Option<Part> {
        let (seats, values, rest) = self.arrange(algebra, whole)?;
        let seat = self.threads.positions_of(algebra, thread).into_iter().map(Coordinate::At);
        Some((seats.slice(algebra, &Coordinate::Modes(seat.collect()))?.0, [vec![values], rest].concat()))
    }

    /// From a thread and one of its values to a position in a tile.
    pub fn seating(&self, algebra: &mut Algebra, tile: &Layout) -> Option<Layout> {
        let (seats, values, rest) = self.arrange(algebra, tile)?;
        let by_thread = self.threads.right_inverse(algebra);
        Some(pair(seats.after_layout(algebra, &by_thread)?, pair(values, Layout::join(rest))))
    }
}
