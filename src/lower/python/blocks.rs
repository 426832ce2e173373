//! What changes the shape of a block: new axes, transposes, reshapes and reductions.

use super::term::{BOOL, Block, Scalar, Term, broadcast, lanes_of};
use crate::program::{Builtin, Code, Fold, Outcome, RANK, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

fn apply(builtin: Builtin, block: Block, shape: Vec<u32>) -> Block {
    Block { code: Code::Builtin(builtin, vec![block.code], Span::default()), ty: block.ty, shape }
}

/// The shape of a value that is not followed is not followed either. It is the same in every lane.
fn is_shapeless(block: &Block) -> bool {
    block.shape.is_empty()
}

pub fn reshape(block: Block, shape: Vec<u32>) -> Outcome<Block> {
    let (from, to) = (lanes_of(&block.shape)?, lanes_of(&shape)?);
    match from.count() {
        _ if from == to || from.count() == 1 => Ok(Block { shape, ..block }),
        count if count == to.count() => Ok(apply(Builtin::Reshape(from, to), block, shape)),
        _ if block.is_float() => Ok(Block::data(block.ty, shape)),
        _ => Err(Stop::ill_formed("a reshape changes the number of elements")),
    }
}

pub fn axis_of(axis: i64, rank: usize) -> Outcome<usize> {
    let axis = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    axis.ok().filter(|&axis| axis < rank).ok_or_else(|| Stop::ill_formed("a block has no such axis"))
}

pub fn expand(block: Block, axis: i64) -> Outcome<Block> {
    if is_shapeless(&block) {
        return Ok(block);
    }
    let mut shape = block.shape.clone();
    shape.insert(axis_of(axis, shape.len() + 1)?, 1);
    reshape(block, shape)
}

pub fn index<'a>(whole: &Term<'a>, key: &Term<'a>) -> Outcome<Term<'a>> {
    match (whole, key) {
        (Term::Tuple(items), Term::Slice([start, end, None])) => {
            let place =
                |at: i64| (if at < 0 { at + items.len() as i64 } else { at }).clamp(0, items.len() as i64) as usize;
            Ok(Term::Tuple(items.get(start.map_or(0, place)..end.map_or(items.len(), place)).unwrap_or(&[]).to_vec()))
        }
        (Term::Tuple(items), _) if let Some(at) = key.constant() => Ok(items[axis_of(at, items.len())?].clone()),
        (Term::Block(block), _) if is_shapeless(block) => Ok(whole.clone()),
        (Term::Block(block), _) => {
            let (mut old, mut shape) = (block.shape.iter().copied(), Vec::new());
            for key in key.clone().into_items() {
                match key {
                    Term::None => shape.push(1),
                    Term::Slice([None, None, None]) => shape.extend(old.next()),
                    _ => return Err(Stop::unsupported("this index into a block")),
                }
            }
            shape.extend(old);
            reshape(block.clone(), shape).map(Term::Block)
        }
        (Term::Int { .. } | Term::Bool(_) | Term::Real(_), _) => Ok(whole.clone()),
        _ => Err(Stop::unsupported("this index")),
    }
}

pub fn permute(block: Block, axes: &[i64]) -> Outcome<Block> {
    let rank = block.shape.len();
    if is_shapeless(&block) {
        return Ok(block);
    }
    let axes = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Outcome<Vec<_>>>()?;
    if axes.len() != rank || (0..rank).any(|axis| !axes.contains(&axis)) {
        return Err(Stop::ill_formed("these axes are no permutation"));
    }
    let unused = RANK - rank;
    let order = std::array::from_fn(|axis| if axis < unused { axis } else { unused + axes[axis - unused] } as u8);
    let shape = axes.iter().map(|&axis| block.shape[axis]).collect();
    Ok(apply(Builtin::Permute(order), block, shape))
}

/// Exchanges the last two axes.
pub fn transpose(block: Block) -> Outcome<Block> {
    let mut axes = Vec::from_iter(0..block.shape.len() as i64);
    if let [.., before, last] = axes.as_mut_slice() {
        std::mem::swap(before, last);
    }
    permute(block, &axes)
}

/// With no `fold`, the result is data. With no axis, all are folded.
pub fn reduce(
    block: Block,
    fold: Option<Fold>,
    axis: Option<i64>,
    (keeps_axis, keeps_steps): (bool, bool),
) -> Outcome<Block> {
    if is_shapeless(&block) {
        return Ok(if block.ty == Scalar::Unknown { block } else { Block::data(block.ty, Vec::new()) });
    }
    let (rank, count) = (block.shape.len(), block.shape.iter().product());
    let Some(axis) = axis else {
        let folded = reduce(reshape(block, vec![count])?, fold, Some(0), (false, false))?;
        return Ok(Block { shape: if keeps_axis { vec![1; rank] } else { Vec::new() }, ..folded });
    };
    let (axis, lanes, mut shape) = (axis_of(axis, rank)?, lanes_of(&block.shape)?, block.shape.clone());
    shape[axis] = if keeps_steps { shape[axis] } else { 1 };
    let mut folded = match (fold, block.ty) {
        (Some(fold), Scalar::Int(int)) => {
            let ty = if int.bits < 32 { IntType { bits: 32, signed: int.signed || int == BOOL } } else { int };
            let builtin = Builtin::Reduce { fold, ty, shape: lanes, axis: (RANK - rank + axis) as u8, keeps_steps };
            Block { ty: Scalar::Int(ty), ..apply(builtin, block, shape.clone()) }
        }
        // Only its prints are folded.
        _ => {
            let (fold, ty, axis) = (Fold::Sum, IntType::I64, (RANK - rank + axis) as u8);
            let data = Block::made_from(vec![block.code], block.ty, block.shape);
            apply(Builtin::Reduce { fold, ty, shape: lanes, axis, keeps_steps }, data, shape.clone())
        }
    };
    if !keeps_axis && !keeps_steps {
        shape.remove(axis);
        folded = reshape(folded, shape)?;
    }
    Ok(folded)
}

/// Triton sorts along the last axis only.
pub fn sort(block: Block, falls: bool) -> Outcome<Block> {
    let (lanes, shape) = (lanes_of(&block.shape)?, block.shape.clone());
    Ok(if matches!(block.ty, Scalar::Int(_)) {
        apply(Builtin::Sort(lanes, falls), block, shape)
    } else {
        Block::data(block.ty, shape)
    })
}

/// Each element of a matrix product is made from a row and a column.
pub fn dot(left: Block, right: Block, sum: Option<Block>) -> Outcome<Block> {
    let ty = Scalar::Float(32, false);
    let (Some((_, rows)), Some(&columns), true) =
        (left.shape.split_last(), right.shape.last(), left.shape.len() == right.shape.len())
    else {
        return Ok(Block::data(ty, Vec::new()));
    };
    let shape = [rows, &[columns]].concat();
    let folded = [(left, -1), (right, -2)].map(|(block, axis)| reduce(block, None, Some(axis), (true, false)).ok());
    let fits = |block: &Block| broadcast(&shape, &block.shape).is_ok_and(|both| both == shape);
    let code = |block: Option<Block>| block.filter(fits).unwrap_or_else(|| Block::data(ty, Vec::new())).code;
    let sources = folded.into_iter().chain(sum.map(Some)).map(code).collect();
    Ok(Block::made_from(sources, ty, shape))
}
