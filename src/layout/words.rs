//! CuTe's operations by name, as packs call them. `docs/packs.md` lists them.

use super::algebra::ceiling;
use super::partition::{Copier, Multiplier, Part};
use super::{Coordinate, Layout, Object, Swizzle, Swizzled, Tiler, Tuple};
use crate::symbolic::{Algebra, Atom, Form, Function};

/// A tuple is given no more modes than this.
const MAX_RANK: usize = 64;

/// `None` if the word is not known, or does not fit its operands.
pub fn apply(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    [make, measure, regroup, transform, take_part, compute].into_iter().find_map(|kind| kind(algebra, word, operands))
}

fn constants(algebra: &Algebra, tuple: &Object) -> Option<Vec<i128>> {
    tuple.tuple()?.leaves().into_iter().map(|leaf| algebra.as_constant(leaf)).collect()
}

/// A rank for each leaf of a shape. An order may be nested less deeply.
fn ranks(algebra: &Algebra, shape: &Tuple, order: &Object) -> Option<Vec<i128>> {
    let count = shape.leaves().len();
    match order {
        Object::Order { first_is_fastest } => {
            Some((0..count as i128).map(|leaf| if *first_is_fastest { leaf } else { -leaf }).collect())
        }
        Object::Tuple(items) if items.len() == shape.modes().len() => {
            let modes = shape.modes().iter().zip(items).map(|(mode, own)| ranks(algebra, mode, own));
            Some(modes.collect::<Option<Vec<_>>>()?.concat())
        }
        _ => Some(vec![algebra.as_constant(order.number()?).unwrap_or(i128::MAX); count]),
    }
}

fn make(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let layout = match (word, operands) {
        ("list", items) => return Some(Object::Tuple(items.to_vec())),
        ("all", []) => return Some(Object::All),
        ("order", [first]) => return Some(Object::Order { first_is_fastest: first.number()? != Form::ZERO }),
        ("swizzle", [parameters]) => {
            let numbers = constants(algebra, parameters)?;
            let [bits, base] = [*numbers.first()?, *numbers.get(1)?];
            return Swizzle::new(bits, base, numbers.get(2).copied().unwrap_or(bits)).map(Object::Swizzle);
        }
        ("swizzled", [Object::Swizzle(swizzle), offset, layout]) => {
            let swizzled = Swizzled { swizzle: *swizzle, offset: offset.number()? };
            return Some(Object::Layout(layout.layout(algebra)?, Some(swizzled)));
        }
        ("layout", [all @ Object::Tuple(parts)]) => match parts.as_slice() {
            [only @ Object::Layout(..)] => return Some(only.clone()),
            [Object::Layout(..), ..] => all.layout(algebra)?,
            [shape] => shape.layout(algebra)?,
            [_, Object::Order { .. }] => return make(algebra, "ordered", parts),
            [shape, stride] => Layout::new(shape.tuple()?, stride.tuple()?)?,
            _ => return None,
        },
        ("ordered", [shape, order]) => {
            let shape = shape.tuple()?;
            let ranks = ranks(algebra, &shape, order)?;
            Layout::ordered(algebra, &shape, &ranks)
        }
        ("like", [other]) => other.layout(algebra)?.alike(algebra, 0),
        ("fragment_like", [other]) => {
            let layout = other.layout(algebra)?;
            layout.alike(algebra, if other.modes().len() > 1 { layout.modes()[0].leaves().len() } else { 0 })
        }
        // Each leaf of the shape steps by a unit of its own, so that an offset holds all coordinates.
        ("identity", [shape, units]) => {
            let (shape, units) = (shape.tuple()?, units.tuple()?.leaves());
            let mut units = units.get(..shape.leaves().len())?.iter();
            Layout { stride: shape.map(&mut |_| units.next().copied().unwrap_or(Form::ZERO)), shape }
        }
        _ => return None,
    };
    Some(Object::Layout(layout, None))
}

/// Each of these takes the path to a mode, and then the whole.
fn measure(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let [Object::Tuple(path), whole] = operands else { return None };
    if !matches!(word, "get" | "layout_of" | "rank" | "size" | "cosize" | "shape" | "stride") {
        return None;
    }
    let mode = path.iter().try_fold(whole.clone(), |whole, step| whole.modes().get(step.index(algebra)?).cloned())?;
    Some(match word {
        "get" => mode,
        "rank" => Object::Number(algebra.constant(mode.modes().len() as i128)),
        "size" => Object::Number(mode.layout(algebra)?.size(algebra)),
        "cosize" => Object::Number(mode.layout(algebra)?.cosize(algebra)),
        "shape" => Object::from(&mode.layout(algebra)?.shape),
        "stride" => Object::from(&mode.layout(algebra)?.stride),
        _ => Object::Layout(mode.layout(algebra)?, mode.swizzled()),
    })
}

/// These take the modes of a tuple or of a layout, and change none of them.
fn regroup(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let (whole, others) = operands.split_last()?;
    let mut modes = whole.modes();
    let bound = |end: &Object| match algebra.as_constant(end.number()?)? {
        -1 => Some(whole.modes().len()),
        end => usize::try_from(end).ok().filter(|&end| end <= MAX_RANK),
    };
    match (word, others) {
        ("select", [picks]) => {
            modes = picks.modes().iter().map(|pick| modes.get(pick.index(algebra)?).cloned()).collect::<Option<_>>()?
        }
        ("take", [start, end]) => modes = modes.get(bound(start)?..bound(end)?)?.to_vec(),
        ("group", [start, end]) => {
            let range = bound(start)?..bound(end)?;
            let group = whole.with_modes(modes.get(range.clone())?.to_vec())?;
            modes.splice(range, [group]);
        }
        ("replace", [at, mode]) => *modes.get_mut(at.index(algebra)?)? = mode.clone(),
        ("append" | "prepend", [rank, mode]) => {
            let count = bound(rank)?.checked_sub(modes.len())?;
            let at = if word == "append" { modes.len() } else { 0 };
            modes.splice(at..at, std::iter::repeat_n(mode.clone(), count));
        }
        ("flatten", []) if whole.is_leaf() => return Some(whole.clone()),
        ("flatten", []) => modes = whole.leaves(),
        ("reverse", []) => modes.reverse(),
        ("dice", [projection]) => return whole.projected(Some(projection)),
        _ => return None,
    }
    whole.with_modes(modes)
}

fn coalesce_by_mode(algebra: &mut Algebra, layout: &Layout, profile: &Object) -> Layout {
    let Object::Tuple(parts) = profile else { return layout.coalesce(algebra) };
    let mut modes = layout.modes();
    modes.iter_mut().zip(parts).for_each(|(mode, part)| *mode = coalesce_by_mode(algebra, mode, part));
    Layout::join(modes)
}

/// For elements that are `up` times as large and `down` times as small.
fn recast(algebra: &mut Algebra, whole: &Object, [up, down]: [Form; 2]) -> Option<Object> {
    let mut layout = whole.layout(algebra)?.upcast(algebra, up);
    if down != Form::ONE {
        layout = layout.downcast(algebra, down);
    }
    let Some(Swizzled { swizzle, offset }) = whole.swizzled() else { return Some(Object::Layout(layout, None)) };
    let log = |factor: Form| algebra.as_constant(factor)?.checked_ilog2().map(i128::from);
    let [bits, base, shift] = swizzle.parameters();
    let swizzle = Swizzle::new(bits, base + log(down)? - log(up)?, shift)?;
    let offset = algebra.mul(offset, down);
    Some(Object::Layout(layout, Some(Swizzled { swizzle, offset: algebra.apply(Function::Div, offset, up) })))
}

fn transform(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let (whole, others) = operands.split_first()?;
    if let ("compose", Object::Swizzle(_), [inner]) = (word, whole, others) {
        return make(algebra, "swizzled", &[whole.clone(), Object::Number(Form::ZERO), inner.clone()]);
    }
    let Object::Layout(layout, swizzled) = whole else { return None };
    let layout = match (word, others) {
        ("coalesce", []) => layout.coalesce(algebra),
        ("coalesce", [profile]) => coalesce_by_mode(algebra, layout, profile),
        ("filter_zeros", []) => layout.without_repeats(),
        ("compose", [tiler]) => layout.compose(algebra, &tiler.tiler()?)?,
        ("complement", []) => layout.complement(algebra, Form::ONE)?,
        ("complement", [limit]) => {
            let limit = limit.tuple()?.size(algebra);
            layout.complement(algebra, limit)?
        }
        ("right_inverse", []) if swizzled.is_none() => layout.right_inverse(algebra),
        ("left_inverse", []) if swizzled.is_none() => layout.left_inverse(algebra)?,
        ("divide", [tiler]) => layout.divide(algebra, &tiler.tiler()?)?,
        ("product", [tiler]) => layout.product(algebra, &tiler.tiler()?)?,
        ("blocked_product" | "raked_product", [arrangement]) => {
            let arrangement = arrangement.layout(algebra)?;
            layout.repeated(algebra, &arrangement, word == "blocked_product")?
        }
        ("tile_to_shape", [shape, order @ ..]) => {
            let counts = shape.layout(algebra)?.extents(algebra);
            let ranks = ranks(algebra, &counts, order.first().unwrap_or(&Object::Order { first_is_fastest: true }))?;
            layout.repeated_to(algebra, &counts, &ranks)?
        }
        ("recast", [up, down]) => return recast(algebra, whole, [up.number()?, down.number()?]),
        (_, [tiler]) if let Some((grouping, operation @ ("divide" | "product"))) = word.split_once('_') => {
            let (tiler, split) = (tiler.tiler()?, if operation == "divide" { Layout::divide } else { Layout::product });
            let [tile, rest] = split(layout, algebra, &tiler)?.zipped(&tiler)?;
            Layout::join(match grouping {
                "zipped" => vec![tile, rest],
                "tiled" => [vec![tile], rest.modes()].concat(),
                "flat" => [tile.modes(), rest.modes()].concat(),
                _ => return None,
            })
        }
        ("retile", [copy]) => copier(algebra, copy)?.retile(algebra, layout)?,
        ("product_seating", [product]) => multiplier(algebra, product)?.seating(algebra, layout)?,
        _ => return None,
    };
    Some(Object::Layout(layout, *swizzled))
}

fn copier(algebra: &mut Algebra, copy: &Object) -> Option<Copier> {
    let [seating, tiler, side, reference] = copy.modes().try_into().ok()?;
    let [seating, side, reference] = [seating, side, reference].map(|part| part.layout(algebra));
    Some(Copier { seating: seating?, tiler: tiler.tiler()?, side: side?, reference: reference? })
}

fn multiplier(algebra: &mut Algebra, product: &Object) -> Option<Multiplier> {
    let [threads, fragment, extents, permutations, axes] = product.modes().try_into().ok()?;
    let axis = |axis: &Object| {
        let index = axis.index(algebra).filter(|&index| index < 3)?;
        let permutation = permutations.modes().get(index).map_or(Some(Tiler::Keep), Object::tiler)?;
        Some((index, extents.modes().get(index)?.number()?, permutation))
    };
    let axes = axes.modes().iter().map(axis).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    Some(Multiplier { threads: threads.layout(algebra)?, fragment: fragment.layout(algebra)?, axes })
}

/// These give an offset and a layout. Under a swizzle, the offset stays in the layout.
fn take_part(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let [whole @ Object::Layout(layout, swizzled), others @ ..] = operands else { return None };
    let (offset, modes): Part = match (word, others) {
        ("slice", [Object::All]) => return Some(Object::Tuple(vec![Object::Number(Form::ZERO), whole.clone()])),
        ("slice", [at]) => layout.slice(algebra, &at.coordinate()?)?,
        ("offset", [at]) => (layout.slice(algebra, &at.coordinate()?)?.0, layout.modes()),
        ("tile", [tiler, at, projection @ ..]) => {
            let [tiler, at] = [tiler, at].map(|part| part.projected(projection.first()));
            layout.tile(algebra, &tiler?.tiler()?, at?.coordinate()?)?
        }
        ("partition", [threads, thread, projection @ ..]) => {
            let threads = Object::Layout(threads.layout(algebra)?, None).projected(projection.first())?;
            let threads = threads.layout(algebra)?;
            layout.partition(algebra, &threads, thread.number()?)?
        }
        ("copy_share", [copy, thread]) => copier(algebra, copy)?.share(algebra, layout, thread.number()?)?,
        ("product_share", [product, thread]) => {
            multiplier(algebra, product)?.share(algebra, layout, thread.number()?)?
        }
        _ => return None,
    };
    let moved = swizzled.map(|own| Swizzled { offset: algebra.add(own.offset, offset), ..own });
    let offset = Object::Number(if moved.is_some() { Form::ZERO } else { offset });
    Some(Object::Tuple(vec![offset, Object::Layout(Layout::join(modes), moved)]))
}

/// The quotient of each mode, rounded up. Modes that the divisor lacks stay.
fn divide_up(algebra: &mut Algebra, whole: &Tuple, divisor: &Tuple) -> Tuple {
    let (Tuple::Modes(modes), Tuple::Modes(divisors)) = (whole, divisor) else {
        let (top, bottom) = (whole.size(algebra), divisor.size(algebra));
        return Tuple::Leaf(ceiling(algebra, top, bottom));
    };
    let mut modes = modes.clone();
    modes.iter_mut().zip(divisors).for_each(|(mode, divisor)| *mode = divide_up(algebra, mode, divisor));
    Tuple::Modes(modes)
}

fn compute(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let number = match (word, operands) {
        ("at", [Object::Swizzle(swizzle), offset]) => swizzle.apply(algebra, offset.number()?),
        ("at", [Object::Layout(layout, swizzled), at]) => {
            let (offset, _) = layout.slice(algebra, &at.coordinate()?).filter(|(_, open)| open.is_empty())?;
            swizzled.map_or(offset, |own| own.apply(algebra, offset))
        }
        ("is_open", [at]) => algebra.constant(at.leaves().contains(&Object::All).into()),
        ("add", [a, b]) => algebra.add(a.number()?, b.number()?),
        ("less" | "equal", [a, b]) => {
            let (a, b) = (a.tuple()?.leaves(), b.tuple()?.leaves());
            let start = algebra.constant((a.len() == b.len() || word == "less").into());
            a.into_iter().zip(b).fold(start, |all, (a, b)| {
                let holds = if word == "less" { algebra.stated_less(a, b) } else { algebra.equal(a, b) };
                algebra.both(all, holds)
            })
        }
        ("run_length", layouts) => {
            let run = |own: &Object, algebra: &mut Algebra| {
                let unswizzled = own.swizzled().map_or(0, |swizzled| 1 << swizzled.swizzle.parameters()[1]);
                let [run, most] =
                    [own.layout(algebra)?.run_length(algebra), unswizzled].map(|own| algebra.constant(own));
                Some(algebra.apply(Function::Gcd, run, most))
            };
            layouts.iter().try_fold(Form::ZERO, |common, own| {
                let own = run(own, algebra)?;
                Some(algebra.apply(Function::Gcd, common, own))
            })?
        }
        _ => return compute_tuple(algebra, word, operands),
    };
    Some(Object::Number(number))
}

fn compute_tuple(algebra: &mut Algebra, word: &str, operands: &[Object]) -> Option<Object> {
    let tuple = match (word, operands) {
        ("divide_up", [whole, divisor]) => divide_up(algebra, &whole.tuple()?, &divisor.tuple()?),
        ("extents", [whole]) => whole.layout(algebra)?.extents(algebra),
        ("position", [layout, offset]) => {
            let positions = layout.layout(algebra)?.positions_of(algebra, offset.number()?);
            Tuple::Modes(positions.into_iter().map(Tuple::Leaf).collect())
        }
        // What each unit of an `identity` is multiplied by, nested like its shape.
        ("coordinates", [offset, shape, units]) => {
            let (offset, units) = (offset.number()?, units.tuple()?.leaves());
            let atoms: Vec<Atom> = units.iter().map(|&unit| algebra.as_atom(unit)).collect::<Option<_>>()?;
            let mut wanted = atoms.iter();
            shape.tuple()?.map(&mut |_| {
                let own = wanted.next();
                let value = |atom: Atom| if own == Some(&atom) { Form::ONE } else { Form::ZERO };
                algebra.substitute(offset, &|atom| atoms.contains(&atom).then(|| value(atom)))
            })
        }
        ("unflatten", [at, shape, units]) => {
            let identity = make(algebra, "identity", &[shape.clone(), units.clone()])?.layout(algebra)?;
            let at = at.coordinate().filter(|at| !matches!(at, Coordinate::All))?;
            let offset = Object::Number(identity.slice(algebra, &at)?.0);
            return compute_tuple(algebra, "coordinates", &[offset, shape.clone(), units.clone()]);
        }
        ("seating", [threads, values]) => {
            let values = values.layout(algebra)?;
            let (seating, tile) = threads.layout(algebra)?.seating(algebra, &values)?;
            return Some(Object::Tuple(vec![Object::Layout(seating, None), Object::from(&tile)]));
        }
        _ => return None,
    };
    Some(Object::from(&tuple))
}
