//! Sorts out the accesses that cannot race, without a look at each pair of lanes. A group lists accesses by their numbers.

use super::visit::Visit;
use crate::program::Shape;

/// The numbers of the accesses to each allocation that some of them write, in order.
pub fn by_written_allocation(visits: &[Visit]) -> Vec<Vec<usize>> {
    let key = |visit: &Visit| (visit.allocation, visit.phase);
    let mut keys: Vec<_> = visits.iter().filter(|visit| visit.writes).map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    let mut groups = vec![Vec::new(); keys.len()];
    for (index, visit) in visits.iter().enumerate() {
        keys.binary_search(&key(visit)).into_iter().for_each(|group| groups[group].push(index));
    }
    groups.retain(|group| group.iter().any(|&index| !visits[index].is_atomic));
    groups
}

/// The first byte that some accesses may touch, and the byte after the last.
fn hull(visits: &[Visit], group: &[usize]) -> (i64, i64) {
    group.iter().map(|&at| &visits[at]).fold((i64::MAX, i64::MIN), |(start, end), visit| {
        let (least, most) = visit.offsets.range();
        (start.min(least), end.max(most.saturating_add(visit.width.into())))
    })
}

/// Whether the stretches of memory that the blocks keep to overlap at all.
pub fn have_a_part_in_common(visits: &[Visit], group: &[usize]) -> bool {
    let blocks = group.chunk_by(|&a, &b| visits[a].block == visits[b].block);
    let mut hulls = Vec::from_iter(blocks.map(|own| hull(visits, own)));
    hulls.sort_unstable();
    hulls.windows(2).any(|pair| pair[0].1 > pair[1].0)
}

/// Splits a group into those that share no byte with each other. Each keeps the order of the run.
pub fn clusters(visits: &[Visit], group: &[usize]) -> Vec<Vec<usize>> {
    let mut hulls = Vec::from_iter(group.iter().map(|&at| (hull(visits, &[at]), at)));
    hulls.sort_unstable();
    let (mut clusters, mut reach) = (Vec::<Vec<usize>>::new(), i64::MIN);
    for ((start, end), at) in hulls {
        match clusters.last_mut().filter(|_| start < reach) {
            Some(cluster) => cluster.push(at),
            None => clusters.push(vec![at]),
        }
        reach = reach.max(end);
    }
    clusters.iter_mut().for_each(|cluster| cluster.sort_unstable());
    clusters.sort_unstable();
    clusters
}

/// Whether two threads may meet at a byte that one of them writes. They do not if each keeps to one place of its own.
pub fn may_meet(visits: &[Visit], cluster: &[usize], threads: Shape) -> bool {
    let all = || cluster.iter().map(|&at| &visits[at]);
    if all().all(|visit| !visit.writes) {
        return false;
    } else if all().any(|visit| visit.queue.is_some() || visit.offsets.shape() != threads) {
        return true;
    }
    let (places, width) = (visits[cluster[0]].offsets.expand(threads), all().map(|visit| visit.width).max());
    let are_apart = places.windows(2).all(|pair| pair[1].saturating_sub(pair[0]) >= width.unwrap_or(0).into());
    !are_apart || all().skip(1).any(|visit| visit.offsets.expand(threads) != places)
}
