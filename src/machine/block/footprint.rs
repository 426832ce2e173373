//! The addresses of the active lanes of one access, without writing out every lane.

use super::lanes::Lanes;
use crate::program::Shape;

/// Each address is the base plus one offset from each list.
pub struct Footprint {
    base: i64,
    lists: Vec<Vec<i64>>,
}

impl Footprint {
    /// The mask holds in some lane.
    pub fn of(addresses: &Lanes, mask: &Lanes) -> Footprint {
        let (base, summands) = addresses.summands();
        // Summands and factors that have an axis in common are written out together.
        let mut groups: Vec<(Shape, Vec<&Lanes>, Vec<&Lanes>)> =
            summands.iter().map(|summand| (summand.shape(), vec![summand], Vec::new())).collect();
        let factors = mask.factors();
        for factor in &factors {
            let mut joined = (factor.shape(), Vec::new(), vec![factor]);
            for met in groups.extract_if(.., |group| group.0.meets(factor.shape())) {
                joined.0 = joined.0.join(met.0);
                joined.1.extend(met.1);
                joined.2.extend(met.2);
            }
            groups.push(joined);
        }
        let list = |(shape, summands, factors): &(Shape, Vec<&Lanes>, Vec<&Lanes>)| {
            let mut offsets = summands[0].expand(*shape).into_owned();
            for summand in &summands[1..] {
                offsets.iter_mut().zip(&*summand.expand(*shape)).for_each(|(sum, &more)| *sum = sum.wrapping_add(more));
            }
            if let Some(mask) = factors.iter().map(|&factor| factor.clone()).reduce(|all, one| all.both(&one)) {
                let holds = mask.expand(*shape);
                let mut holds = holds.iter();
                offsets.retain(|_| holds.next().is_some_and(|&holds| holds != 0));
            }
            offsets
        };
        Footprint { base, lists: groups.iter().filter(|group| !group.1.is_empty()).map(list).collect() }
    }

    pub fn cost(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    pub fn range(&self) -> (i64, i64) {
        self.lists.iter().fold((self.base, self.base), |(least, most), list| {
            let (low, high) = list.iter().fold((i64::MAX, i64::MIN), |(low, high), &at| (low.min(at), high.max(at)));
            (least.wrapping_add(low), most.wrapping_add(high))
        })
    }

    /// The ranges of bytes that accesses of this width cover. They may overlap.
    pub fn ranges(mut self, width: i64) -> Vec<(i64, i64)> {
        self.lists.iter_mut().for_each(|list| list.sort_unstable());
        self.lists.sort_by_key(|list| list.get(1).map_or(0, |second| second.wrapping_sub(list[0])));
        let mut ranges = vec![(self.base, self.base.saturating_add(width))];
        for list in &self.lists {
            // Most lists step by no more than what the lists before them cover, and so only lengthen that.
            if let ([(start, end)], [first, .., last]) = (&ranges[..], &list[..])
                && list.windows(2).fold(0, |widest, pair| widest.max(pair[1].abs_diff(pair[0]))) <= end.abs_diff(*start)
            {
                ranges = vec![(start.wrapping_add(*first), end.wrapping_add(*last))];
                continue;
            }
            let mut moved: Vec<(i64, i64)> = Vec::new();
            for &offset in list {
                for (start, end) in
                    ranges.iter().map(|range| (range.0.wrapping_add(offset), range.1.wrapping_add(offset)))
                {
                    match moved.last_mut() {
                        Some(last) if (last.0..=last.1).contains(&start) => last.1 = last.1.max(end),
                        _ => moved.push((start, end)),
                    }
                }
            }
            ranges = moved;
        }
        ranges
    }
}

/// The first active lane whose value passes a test: its position, and that value.
pub fn first_lane(values: &Lanes, mask: &Lanes, test: impl Fn(i64) -> bool) -> Option<([u32; 5], i64)> {
    let shape = values.shape().join(mask.shape());
    let (values, mask) = (values.expand(shape), mask.expand(shape));
    let lane = values.iter().zip(&*mask).position(|(&value, &is_active)| is_active != 0 && test(value))?;
    Some((shape.position(lane), values[lane]))
}
