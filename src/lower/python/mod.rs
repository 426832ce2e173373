//! Translates a kernel in Triton or in the `cute` DSL to the typed tree, once for each set of compile-time values.
//!
//! Triton's rules end here: the widths and promotions of its integers, its division that rounds toward zero, and the
//! shapes of its blocks. Helpers are written out. Every access is a statement of its own, so that expressions have no
//! effects, and floating-point ones need code only in a run that keeps prints.

mod access;
mod blocks;
mod call;
mod cute;
mod expr;
mod library;
mod operators;
mod stmt;
mod term;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Evaluator;
use super::handed::{Argument, Concrete, Handed};
use crate::ir::{Builtin, Decl, Name, Param};
use crate::machine::block::{Device, Program, Value};
use crate::program::{COORDINATE_BYTES, COORDINATES, Cause, Code, Exposure, Gap, Havoc, Limit, Outcome, Stop};
use crate::source::Span;
use crate::symbolic::IntType;
use term::{Block, Element, Scalar, Term, Window};

const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = 400;

/// What a name or a dotted path outside the kernel stands for, by the place where it is written.
pub type Globals<'g, 'a> = &'g dyn Fn(Span) -> Option<Argument<'a>>;

struct Lowering<'g, 'a> {
    globals: Globals<'g, 'a>,
    evaluator: &'g mut Evaluator<'a>,
    is_cute: bool,
    variables: FxHashMap<Name, Term<'a>>,
    /// The statements of the innermost block so far.
    out: Vec<Code>,
    frame_size: u32,
    function: stmt::Returns<'a>,
    /// Whether floating-point values need code, for their prints.
    keeps_prints: bool,
    steps: usize,
    depth: usize,
}

/// `is_constant` says which parameters the kernel is compiled for.
pub fn prepare_kernel<'a>(
    evaluator: &mut Evaluator<'a>,
    (kernel, is_cute): (&'a Decl, bool),
    arguments: &[Argument<'a>],
    is_constant: impl Fn(&Param) -> bool,
    globals: Globals<'_, 'a>,
    device: &mut Device,
) -> Outcome<Program> {
    let (variables, out, function) = Default::default();
    let frame_size = COORDINATES.len() as u32 * COORDINATE_BYTES;
    evaluator.refuel();
    let mut lowering = Lowering {
        globals,
        evaluator,
        is_cute,
        variables,
        out,
        frame_size,
        function,
        keeps_prints: device.keeps_prints,
        steps: 0,
        depth: 0,
    };
    for (param, argument) in kernel.params().iter().zip(arguments) {
        let term = lowering.argument(param, argument, is_cute || is_constant(param), device);
        lowering.variables.insert(param.name, term);
    }
    lowering.function.depth = 1;
    lowering.statements(&kernel.body().statements)?;
    Ok(Program { code: Code::Body(Box::new(Code::Sequence(lowering.out))), frame_size: lowering.frame_size })
}

impl<'a> Lowering<'_, 'a> {
    fn argument(&mut self, param: &Param, argument: &Argument<'a>, is_constant: bool, device: &mut Device) -> Term<'a> {
        let (value, ty) = match argument {
            Handed::Leaf(Concrete::Pointer { allocation, offset, shadow, element }) => (
                Device::pointer(&device.allocations, *allocation, *offset, *shadow),
                Scalar::Pointer(Element::of(*element)),
            ),
            &Handed::Leaf(Concrete::Number(value, shadow)) if !is_constant => {
                let is_wide =
                    crate::ir::is_annotated(param, &["int64", "uint64", "i64"]) || i32::try_from(value).is_err();
                (Value::uniform(value, shadow), Scalar::Int(if is_wide { IntType::I64 } else { IntType::I32 }))
            }
            Handed::Leaf(Concrete::Real(_)) if !is_constant => {
                return Term::Real(None).into_block().map_or(Term::None, Term::Block);
            }
            Handed::List(items) => {
                return Term::Tuple(items.iter().map(|item| self.argument(param, item, is_constant, device)).collect());
            }
            Handed::RunTime(number) => return self.argument(param, number, false, device),
            Handed::Class { name, arguments, .. } => {
                let parts = arguments.iter().map(|part| self.argument(param, part, true, device)).collect();
                return self.operate(name.as_str(), parts, param.span).unwrap_or(Term::Library(*name, false));
            }
            Handed::Record(_) if let Some(window) = self.descriptor(param, argument, device) => {
                return Term::Window(Box::new(window));
            }
            Handed::Unknown | Handed::Record(_) => {
                (Value::uniform(0, device.unknown(&Gap::UnknownArgument(param.name), param.span)), Scalar::Unknown)
            }
            constant => return Term::of(constant),
        };
        let slot = self.slot();
        device.add_argument(slot, IntType::I64, value);
        Term::Block(Block::in_slot(slot, ty, Vec::new()))
    }

    fn descriptor(&mut self, param: &Param, record: &Argument<'a>, device: &mut Device) -> Option<Window<'a>> {
        let [base, shape, strides, block] = ["base", "shape", "strides", "block_shape"]
            .map(|name| record.field(name).map(|part| self.argument(param, part, name == "block_shape", device)));
        Window::new(base?, shape?, strides?, None, &block?).ok()
    }

    fn slot(&mut self) -> u32 {
        self.frame_size += 8;
        self.frame_size - 8
    }

    fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Stop::past(Limit::Instantiation, MAX_STEPS).at(span));
        } else if self.depth > MAX_DEPTH {
            return Err(Stop::past(Limit::Nesting, MAX_DEPTH).at(span));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome.map_err(|stop| stop.at(span))
    }

    /// Stands for what is not understood. It hides an access if it is handed a pointer, or if it `accesses` itself.
    fn unknown(&mut self, stop: Stop, operands: &[Term<'a>], accesses: bool, span: Span) -> Outcome<Term<'a>> {
        let mut gap = match stop.cause() {
            Cause::Gap(gap) if !gap.is_limit() && !gap.is_unparsed() => gap.clone(),
            Cause::IllFormed(reason) => Gap::Incomplete(reason.clone()),
            _ => return Err(stop),
        };
        let mut blocks = Vec::new();
        operands.iter().for_each(|operand| operand.for_each_block(&mut |block| blocks.push(block.clone())));
        if !matches!(gap, Gap::NotFound(_)) && blocks.iter().any(|block| block.ty == Scalar::Unknown) {
            gap = Gap::UnknownType;
        }
        let mut exposed = Vec::from_iter(blocks.into_iter().map(|block| (Exposure::Value(0), block.code)));
        for operand in operands {
            operand.for_each_object(&mut |object| {
                exposed.push((Exposure::Object { size: object.size, is_mutable: false }, Code::Local(object.at)))
            });
        }
        let (exposures, operands) = exposed.into_iter().unzip();
        let code = Code::Havoc(Rc::new(Havoc { gap, span, exposures, accesses, calls: true }), operands);
        Ok(Term::Block(self.keep(Block { code, ty: Scalar::Unknown, shape: Vec::new() })))
    }
}

fn builtin_element(name: Name, builtin: Builtin) -> Element {
    match builtin {
        Builtin::Int { bits, signed } => Element::Int(IntType { bits, signed }),
        Builtin::Bool | Builtin::Void => Element::Int(term::BOOL),
        Builtin::Float { bits } => Element::Float(bits, name.as_str().starts_with('b')),
    }
}
