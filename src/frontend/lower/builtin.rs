//! C++'s built-in types.

use crate::ir::Builtin;

/// The built-in type that a run of keywords names. `long` has 64 bits, as on Linux.
pub fn builtin(words: &str) -> Option<Builtin> {
    let (mut bits, mut signed) = (32, true);
    for word in words.split(' ') {
        match word {
            "void" => return Some(Builtin::Void),
            "bool" => return Some(Builtin::Bool),
            "float" => return Some(Builtin::Float { bits: 32 }),
            "double" => return Some(Builtin::Float { bits: 64 }),
            "char" => bits = 8,
            "short" => bits = 16,
            "long" | "ptrdiff_t" | "intptr_t" | "ssize_t" => bits = 64,
            "size_t" | "uintptr_t" => (bits, signed) = (64, false),
            "unsigned" => signed = false,
            "signed" | "int" | "const" | "volatile" => {}
            _ => {
                signed = !word.starts_with('u');
                let width = word.trim_start_matches('u').strip_prefix("int")?.strip_suffix("_t")?;
                bits = width.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?;
            }
        }
    }
    Some(Builtin::Int { bits, signed })
}
