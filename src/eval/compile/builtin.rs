//! The functions that the machine has built in, and that no declaration is needed for.

use super::Operand;
use crate::eval::code::{Builtin, Code};
use crate::eval::machine::table_address;
use crate::eval::types::Kind;
use crate::eval::{Buffer, Evaluator, Outcome, Type};
use crate::source::Span;

impl Evaluator<'_> {
    /// `None` if there is no such function. The arguments are scalars.
    pub(super) fn call_builtin(&mut self, name: &str, arguments: Vec<Operand>, span: Span) -> Outcome<Option<Operand>> {
        let pointer = self.pointer_to(Type::VOID);
        let number = arguments.first().and_then(|first| u32::try_from(first.code.constant()?).ok());
        let operation =
            |builtin: Builtin| Code::Builtin(builtin, arguments.iter().map(|it| it.code.clone()).collect(), span);
        let (code, ty) = match (name, arguments.as_slice(), number) {
            ("memcpy" | "memmove" | "__builtin_memcpy", [_, _, _], _) => (operation(Builtin::Copy), pointer),
            ("memset" | "__builtin_memset", [_, _, _], _) => (operation(Builtin::Fill), pointer),
            ("printf" | "__syncthreads" | "__syncwarp" | "__builtin_assume" | "__nanosleep", ..)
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
