//! `triton.language`, and the few of Python's own functions that a kernel may call. A method is the function of its name.

use super::Lowering;
use super::access::count;
use super::blocks::{dot, expand, permute, reduce, reshape, sort, transpose};
use super::call::Arguments;
use super::operators::cast;
use super::term::{Block, Scalar, Term, Window, broadcast};
use crate::ir::BinaryOp;
use crate::machine::block::COORDINATE;
use crate::program::{Barrier, Builtin, COORDINATE_BYTES, Code, Fold, Outcome, PRIVATE_BASE, Stop};
use crate::source::Span;
use crate::symbolic::IntType;

fn block(term: &Term<'_>) -> Outcome<Block> {
    term.clone().into_block()
}

fn constant(term: &Term<'_>) -> Outcome<i64> {
    term.constant().ok_or_else(|| Stop::ill_formed("a constant is needed"))
}

/// A type that is not followed is taken for one that no index has.
fn type_of(term: &Term<'_>) -> Scalar {
    if let Term::Type(ty) = term { *ty } else { Scalar::Float(32, false) }
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn library(&mut self, name: &str, arguments: &Arguments<'a>, span: Span) -> Outcome<Term<'a>> {
        if let Some(result) = self.memory_function(name, arguments, span)? {
            return Ok(result);
        } else if let Some(result) = shape_function(name, arguments, span)? {
            return Ok(Term::Block(result));
        }
        let (first, second) = (arguments.get(0, "x"), arguments.get(1, "y"));
        Ok(match name {
            "program_id" | "num_programs" => {
                let (variable, axis) =
                    (if name == "program_id" { 1 } else { 3 }, constant(arguments.get(0, "axis"))?.clamp(0, 2));
                let code = Code::Constant(PRIVATE_BASE + variable * i64::from(COORDINATE_BYTES) + 4 * axis)
                    .load(COORDINATE, span);
                Term::Block(Block { code, ty: Scalar::Int(IntType::I32), shape: Vec::new() })
            }
            "arange" => {
                let (start, end) = (constant(arguments.get(0, "start"))?, constant(arguments.get(1, "end"))?);
                let length = Term::int(end.saturating_sub(start)).sizes()?[0];
                self.binary(BinaryOp::Add, Term::Block(count(length)), Term::int(start), span)?
            }
            "range" | "static_range" => {
                let or = |given: &Term<'a>, default: i64| {
                    if matches!(given, Term::None) { Term::int(default) } else { given.clone() }
                };
                let bounds = match arguments.get(1, "arg2") {
                    Term::None => [Term::int(0), first.clone(), Term::int(1)],
                    end => [first.clone(), end.clone(), or(arguments.get(2, "step"), 1)],
                };
                Term::Range(Box::new(bounds), name == "static_range")
            }
            "cdiv" => {
                let by = self.hold(arguments.get(1, "div").clone(), false);
                let spare = self.binary(BinaryOp::Sub, by.clone(), Term::int(1), span)?;
                let sum = self.binary(BinaryOp::Add, first.clone(), spare, span)?;
                self.binary(BinaryOp::Div, sum, by, span)?
            }
            "minimum" | "maximum" | "least" | "greatest" => {
                let keeps = if matches!(name, "minimum" | "least") { BinaryOp::Lt } else { BinaryOp::Gt };
                let others = if matches!(name, "minimum" | "maximum") {
                    std::slice::from_ref(second)
                } else {
                    arguments.positional.get(1..).unwrap_or(&[])
                };
                others.iter().try_fold(first.clone(), |best, other| self.extreme(keeps, best, other.clone(), span))?
            }
            "clamp" => {
                let raised = self.extreme(BinaryOp::Gt, first.clone(), arguments.get(1, "min").clone(), span)?;
                self.extreme(BinaryOp::Lt, raised, arguments.get(2, "max").clone(), span)?
            }
            "abs" => {
                let value = self.hold(first.clone(), false);
                let negated = self.binary(BinaryOp::Sub, Term::int(0), value.clone(), span)?;
                self.extreme(BinaryOp::Gt, value, negated, span)?
            }
            "where" => self.select(
                &[(0, "condition"), (1, "x"), (2, "y")].map(|(at, name)| arguments.get(at, name).clone()),
                span,
            )?,
            "swizzle2d" => self.swizzle(&arguments.all(), span)?,
            "next_power_of_2" => Term::int((constant(first)?.clamp(1, 1 << 62) as u64).next_power_of_two() as i64),
            "constexpr" | "multiple_of" | "max_contiguous" | "max_constancy" | "to_tensor" | "item" | "tuple"
            | "list" => first.clone(),
            "int" if let Term::Real(Some(value)) = first => Term::int(*value as i64),
            "int" => first.clone(),
            "bool" if let Some(holds) = first.truth() => Term::Bool(holds),
            "float" => Term::Real(first.constant().map(|value| value as f64)),
            "isinstance" if matches!(second, Term::Library(class, _) if *class == "tensor_descriptor") => {
                Term::Bool(matches!(first, Term::Window(_)))
            }
            "len" if let Term::Tuple(items) = first => Term::int(items.len() as i64),
            "pointer_type" => Term::Type(Scalar::Pointer(
                type_of(first).element().ok_or_else(|| Stop::unsupported("this pointer type"))?,
            )),
            "static_assert" if first.truth() == Some(false) => return Err(Stop::rejected("a static_assert fails")),
            "assume" if let Term::Block(holds) = first => {
                self.out.push(Code::Assert(Box::new(holds.code.clone()), span));
                Term::None
            }
            // `device_assert` has no effect outside a debug build.
            "static_assert" | "device_assert" | "assume" | "debug_barrier" | "static_print" | "device_print"
            | "print" => Term::None,
            _ if let (Some(kind), Term::Type(ty)) = (name.strip_prefix("is_"), first) => {
                Term::Bool(is_of_kind(*ty, kind))
            }
            // The rest of the library is arithmetic on data.
            _ => {
                let (mut shape, mut has_pointer, mut sources) = (Ok(Vec::new()), false, Vec::new());
                for argument in arguments.all() {
                    argument.for_each_block(&mut |block| {
                        sources.push(block.code.clone());
                        has_pointer |= matches!(block.ty, Scalar::Pointer(_));
                        shape = shape.clone().and_then(|shape: Vec<u32>| broadcast(&shape, &block.shape));
                    });
                }
                if has_pointer {
                    return Err(Stop::not_found(name));
                }
                // What takes more than one block need not work lane by lane.
                if shape.is_err() || sources.len() > 1 || !self.keeps_prints {
                    sources.clear();
                }
                Term::Block(Block::made_from(sources, Scalar::Float(32, false), shape.unwrap_or_default()))
            }
        })
    }

    fn memory_function(&mut self, name: &str, arguments: &Arguments<'a>, span: Span) -> Outcome<Option<Term<'a>>> {
        let pointer = arguments.get(0, "pointer");
        let is_descriptor = matches!(pointer, Term::Window(window) if window.offsets.is_empty());
        let part = |position: usize, name: &str| arguments.get(position, name).clone();
        Ok(Some(match name {
            "load" | "load_tensor_descriptor" if is_descriptor => self
                .described(pointer, arguments.get(1, "offsets"), span)
                .and_then(|place| self.load(place, &Term::int(0), span))?,
            _ if is_descriptor && name.starts_with("store") => self
                .described(pointer, arguments.get(1, "offsets"), span)
                .and_then(|place| self.store(place, arguments.get(2, "value"), span))?,
            _ if is_descriptor && name.starts_with("atomic_") => self
                .described(pointer, arguments.get(1, "offsets"), span)
                .map(|place| self.atomic(place, true, span))?,
            "load" => {
                let place = self.place(pointer, arguments.get(1, "mask"), arguments.get(3, "boundary_check"), span)?;
                if arguments.get(usize::MAX, "volatile").truth() == Some(true) {
                    self.out.push(Code::Builtin(Builtin::Barrier(Barrier::Signal), Vec::new(), span));
                }
                self.load(place, arguments.get(2, "other"), span)?
            }
            "store" => {
                let place = self.place(pointer, arguments.get(2, "mask"), arguments.get(3, "boundary_check"), span)?;
                self.store(place, arguments.get(1, "value"), span)?
            }
            _ if name.starts_with("atomic_") => {
                let mask = if name == "atomic_cas" { &Term::None } else { arguments.get(2, "mask") };
                self.place(pointer, mask, &Term::None, span)
                    .map(|place| self.atomic(place, name != "atomic_xchg", span))?
            }
            "make_block_ptr" => {
                let offsets = Some(part(3, "offsets"));
                Term::Window(Box::new(Window::new(
                    part(0, "base"),
                    part(1, "shape"),
                    part(2, "strides"),
                    offsets,
                    &part(4, "block_shape"),
                )?))
            }
            "make_tensor_descriptor" | "_experimental_make_tensor_descriptor" => Term::Window(Box::new(Window::new(
                part(0, "base"),
                part(1, "shape"),
                part(2, "strides"),
                None,
                &part(3, "block_shape"),
            )?)),
            "advance" if let Term::Window(mut window) = part(0, "base") => {
                for (offset, step) in window.offsets.iter_mut().zip(part(1, "offsets").into_items()) {
                    *offset = self.binary(BinaryOp::Add, offset.clone(), step, span)?;
                }
                Term::Window(window)
            }
            "advance" => return Err(Stop::unsupported("this block pointer")),
            _ => return Ok(None),
        }))
    }

    /// Takes a row, a column, the numbers of both, and the rows of a group.
    fn swizzle(&mut self, operands: &[Term<'a>], span: Span) -> Outcome<Term<'a>> {
        let [row, column, rows, columns, group] = operands else { return Err(Stop::unsupported("this swizzle")) };
        let mut apply =
            |op: BinaryOp, left: &Term<'a>, right: &Term<'a>| self.binary(op, left.clone(), right.clone(), span);
        let start = apply(BinaryOp::Mul, row, columns)?;
        let (number, per_group) = (apply(BinaryOp::Add, &start, column)?, apply(BinaryOp::Mul, group, columns)?);
        let (whole, within) = (apply(BinaryOp::Div, &number, &per_group)?, apply(BinaryOp::Rem, &number, &per_group)?);
        let first = apply(BinaryOp::Mul, &whole, group)?;
        let left = apply(BinaryOp::Sub, rows, &first)?;
        let height = self.extreme(BinaryOp::Lt, left, group.clone(), span)?;
        let down = self.binary(BinaryOp::Rem, within.clone(), height.clone(), span)?;
        Ok(Term::Tuple(vec![
            self.binary(BinaryOp::Add, first, down, span)?,
            self.binary(BinaryOp::Div, within, height, span)?,
        ]))
    }
}

fn is_of_kind(ty: Scalar, kind: &str) -> bool {
    match ty {
        Scalar::Int(int) => {
            let sign = if int.signed { "" } else { "u" };
            ["int", if int.signed { "int_signed" } else { "int_unsigned" }, &format!("{sign}int{}", int.bits)]
                .contains(&kind)
        }
        Scalar::Float(_, true) => ["floating", "bf16"].contains(&kind),
        Scalar::Float(bits, false) | Scalar::Data(bits) => kind == "floating" || kind == format!("fp{bits}"),
        Scalar::Pointer(_) => kind == "ptr",
        Scalar::Unknown => false,
    }
}

/// The functions that make a block, or give it another type or shape.
fn shape_function(name: &str, arguments: &Arguments<'_>, span: Span) -> Outcome<Option<Block>> {
    let input = || block(arguments.get(0, "input"));
    let axis = arguments.get(1, "axis").constant();
    let keeps_axis = arguments.get(usize::MAX, "keep_dims").truth() == Some(true);
    let is_plain =
        ["return_indices", "reverse"].iter().all(|option| arguments.get(usize::MAX, option).truth() == Some(false));
    let fold = |fold: Fold| is_plain.then_some(fold);
    Ok(Some(match name {
        "to" | "cast" if arguments.get(usize::MAX, "bitcast").truth() == Some(true) && input()?.is_float() => {
            Block::data(type_of(arguments.get(1, "dtype")), input()?.shape)
        }
        "to" | "cast" => match (input()?, type_of(arguments.get(1, "dtype"))) {
            (own @ Block { ty: Scalar::Int(_), .. }, ty @ Scalar::Data(_)) => Block::data(ty, own.shape),
            (own, ty) => cast(own, ty, span),
        },
        "zeros" | "full" => {
            let (value, position) =
                if name == "full" { (block(arguments.get(1, "value"))?, 2) } else { (block(&Term::int(0))?, 1) };
            let shape = broadcast(&arguments.get(0, "shape").sizes()?, &value.shape)?;
            Block { shape, ..cast(value, type_of(arguments.get(position, "dtype")), span) }
        }
        "zeros_like" => Block { shape: input()?.shape, ..cast(block(&Term::int(0))?, input()?.ty, span) },
        "expand_dims" => arguments
            .get(1, "axis")
            .clone()
            .into_items()
            .iter()
            .try_fold(input()?, |own, axis| expand(own, constant(axis)?))?,
        "broadcast_to" => {
            Block { shape: broadcast(&arguments.rest(1, "shape").sizes()?, &input()?.shape)?, ..input()? }
        }
        "reshape" | "view" => reshape(input()?, arguments.rest(1, "shape").sizes()?)?,
        "ravel" => reshape(input()?, vec![input()?.shape.iter().product()])?,
        "trans" | "permute" => {
            match arguments.rest(1, "dims").into_items().iter().map(constant).collect::<Outcome<Vec<_>>>()? {
                axes if axes.is_empty() => transpose(input()?)?,
                axes => permute(input()?, &axes)?,
            }
        }
        "sum" => reduce(input()?, fold(Fold::Sum), axis, (keeps_axis, false))?,
        "max" => reduce(input()?, fold(Fold::Max), axis, (keeps_axis, false))?,
        "min" => reduce(input()?, fold(Fold::Min), axis, (keeps_axis, false))?,
        "sort" => sort(input()?, arguments.get(2, "descending").truth() == Some(true))?,
        "cumsum" => reduce(input()?, fold(Fold::Sum), axis.or(Some(0)), (true, true))?,
        "argmax" | "argmin" | "xor_sum" | "reduce" | "reduce_or" if let Ok(input) = input() => {
            Block::data(Scalar::Data(32), reduce(input, None, axis, (keeps_axis, false))?.shape)
        }
        "dot" => {
            let sum = block(arguments.get(2, "acc")).ok();
            dot(input()?, block(arguments.get(1, "other"))?, sum)?
        }
        "dot_scaled" => Block::float(32, dot(input()?, block(arguments.get(3, "other"))?, None)?.shape),
        "flip" => Block::data(input()?.ty, input()?.shape),
        // Their shapes are not followed.
        "join" | "split" | "interleave" | "cat" | "histogram" | "gather" | "topk" | "reduce" => {
            Block::data(Scalar::Data(32), Vec::new())
        }
        _ => return Ok(None),
    }))
}
