//! A file whose name and text are made of what each output format would take for its own syntax.

use super::{Scratch, fixture};

pub const NAME: &str = "a dir/50%41 #?,::x\n::error::<script>window.broken=1<\x1b[31m\"'\u{e9}.h";
pub const MARKUP: &str = "</pre></script><script>window.broken=1</script><img src=x onerror=window.broken=1>";

/// The condition reaches the finding's message, and the comment its source line.
pub fn scratch() -> Scratch {
    let line = format!("#if A %25 < script > 1\n/* {MARKUP} \x1b[2J %0A \u{202e} */ at += n;\n#endif\n");
    Scratch::with(NAME, fixture("rules/offset-unit/bug.h").replace("    at += n;", &line))
}
