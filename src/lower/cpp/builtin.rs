//! The functions that the machine has built in, and that no declaration is needed for.

use super::Operand;
use crate::lower::Evaluator;
use crate::lower::names::types::{Kind, Type};
use crate::program::{Atomic, Barrier, Buffer, Builtin, Code, Fold, Outcome, Protocol, Real, table_address};
use crate::source::Span;
use crate::symbolic::{IntType, Op};

fn barrier_of(function: &str) -> Option<Barrier> {
    Some(match function {
        "__syncthreads" => Barrier::Block,
        "addrlint_sync_warp" => Barrier::Warp,
        "addrlint_sync_grid" => Barrier::Grid,
        "addrlint_barrier_signal" => Barrier::Signal,
        "addrlint_sync_unwatched" => Barrier::Unwatched,
        _ => return None,
    })
}

fn protocol_of(function: &str) -> Option<Protocol> {
    Some(match function.strip_prefix("addrlint_")? {
        "barrier_init" => Protocol::Init,
        "barrier_arrive" => Protocol::Arrive,
        "barrier_expect" => Protocol::Expect,
        "barrier_test" => Protocol::Test,
        "barrier_wait" => Protocol::Wait,
        "barrier_named" => Protocol::Named,
        "barrier_deliver" => Protocol::Deliver,
        "gather" => Protocol::Gather,
        "queue_start" => Protocol::Start,
        "queue_commit" => Protocol::Commit,
        "queue_await" => Protocol::Await,
        "queue_attach" => Protocol::Attach,
        "range" => Protocol::Touch,
        "leading" => Protocol::Leading,
        "tile" => Protocol::Tile,
        "read_operand" => Protocol::Operand,
        "remote" => Protocol::Remote,
        _ => return None,
    })
}

impl Evaluator<'_> {
    /// `None` if there is no such function. The arguments are scalars.
    pub(super) fn call_builtin(&mut self, name: &str, arguments: Vec<Operand>, span: Span) -> Outcome<Option<Operand>> {
        let pointer = self.pointer_to(Type::VOID);
        let number = arguments.first().and_then(|first| u32::try_from(first.code.constant()?).ok());
        let operation = |builtin: Builtin| {
            Code::Builtin(builtin, arguments.iter().map(|argument| argument.code.clone()).collect(), span)
        };
        let (code, ty) = match (name, arguments.as_slice(), number) {
            ("memcpy" | "memmove" | "__builtin_memcpy", [_, _, _], _) => (operation(Builtin::Copy), pointer),
            ("addrlint_copy", [_, _, _, _], _) => (operation(Builtin::Copy), pointer),
            _ if let Some(protocol) = protocol_of(name) => {
                (if self.is_tolerant { operation(Builtin::Protocol(protocol)) } else { Code::Constant(1) }, Type::BOOL)
            }
            ("memset" | "__builtin_memset", [_, _, _], _) => (operation(Builtin::Fill), pointer),
            _ if let Some(barrier) = barrier_of(name) => {
                (if self.is_tolerant { operation(Builtin::Barrier(barrier)) } else { Code::NOTHING }, Type::VOID)
            }
            ("__trap" | "__builtin_trap" | "__builtin_unreachable", ..) => {
                (Code::Assert(Box::new(Code::Constant(0)), span), Type::VOID)
            }
            ("addrlint_shuffle", [value, _], _) => (operation(Builtin::Shuffle), value.ty),
            ("addrlint_is_kernel", [], _) => (Code::Constant(self.is_tolerant.into()), Type::BOOL),
            ("addrlint_ballot", [_], _) => {
                (operation(Builtin::Ballot), self.types.intern(Kind::Int(IntType { bits: 32, signed: false })))
            }
            ("addrlint_data", ..) => {
                (Code::Opaque(arguments.iter().map(|argument| argument.code.clone()).collect()), Type::FLOAT)
            }
            ("addrlint_floor" | "addrlint_ceil" | "addrlint_sqrt", [value], _) => {
                let Kind::Float(bits) = self.kind(value.ty) else { return Ok(None) };
                let real = match name {
                    "addrlint_floor" => Real::Floor,
                    "addrlint_ceil" => Real::Ceil,
                    _ => Real::Sqrt,
                };
                (operation(Builtin::Real(real, bits)), value.ty)
            }
            (_, [_, value, ..], _) if let Some(atomic) = name.strip_prefix("addrlint_atomic_") => {
                let atomic = match atomic {
                    "exchange" => Atomic::Exchange,
                    "swap" => Atomic::CompareAndSwap,
                    _ if !self.is_integral(value.ty) => Atomic::Other,
                    "add" => Atomic::Apply(Op::Add),
                    "sub" => Atomic::Apply(Op::Sub),
                    "and" => Atomic::Apply(Op::And),
                    "or" => Atomic::Apply(Op::Or),
                    "xor" => Atomic::Apply(Op::Xor),
                    "min" => Atomic::Fold(Fold::Min),
                    "max" => Atomic::Fold(Fold::Max),
                    _ => Atomic::Other,
                };
                let Some(ty) = self.scalar(value.ty) else { return Ok(None) };
                (operation(Builtin::Atomic(atomic, ty)), value.ty)
            }
            ("printf" | "__syncwarp" | "__builtin_assume" | "__nanosleep", ..)
            | ("__threadfence" | "__threadfence_block" | "__threadfence_system", ..) => (Code::NOTHING, Type::VOID),
            // What laws and the code that sets them up may call.
            ("addrlint_touch", [address], _) => {
                let Kind::Pointer(target) = self.kind(address.ty) else {
                    return Err(self.no_conversion(address.ty, Type::NULL));
                };
                (Code::Touch(Box::new(address.code.clone()), self.size_of(target)?, span), Type::VOID)
            }
            ("addrlint_alias", [_, _, _], _) => (operation(Builtin::Alias), Type::VOID),
            ("addrlint_other", [_], Some(number)) => (Code::Constant(Buffer::Other(number).address()), pointer),
            ("addrlint_static", [_], Some(number)) => (Code::Constant(Buffer::Static(number).address()), pointer),
            ("addrlint_table", [_, _], Some(number)) => (Code::Constant(table_address(number)), pointer),
            _ => return Ok(None),
        };
        Ok(Some(Operand::value(code, ty, span)))
    }
}
