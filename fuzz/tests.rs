//! Each target takes its seeds, refuses broken text, and survives the inputs on which it once failed.

use std::path::Path;

fn inputs(folder: &str) -> impl Iterator<Item = Vec<u8>> + use<> {
    let entries = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| std::fs::read(entry.path()).unwrap())
}

macro_rules! targets {
    ($($name:ident: $seeds:literal, $broken:expr;)*) => {$(
        #[test]
        fn $name() {
            assert!(inputs($seeds).filter(|seed| super::run(super::$name, seed)).count() > 0);
            assert!(!super::run(super::$name, $broken.as_bytes()));
            for input in inputs(concat!("fuzz/crashes/", stringify!($name))) {
                super::run(super::$name, &input);
            }
        }
    )*};
}

targets! {
    preprocessor: "fuzz/seeds/preprocessor", "#if 1\n".repeat(300);
    cpp_lowering: "fixtures/rules/data-race", "void f() { int = ; }";
    python_lowering: "fuzz/seeds/python_lowering", "def f():\n    x = = 1\n";
    cpp_checks: "fixtures/rules/data-race", "__global__ void f(int *p) { p[0] = = 1; }";
    python_checks: "fuzz/seeds/python_lowering", "import triton\n@triton.jit\ndef f(p):\n    p = = tl.program_id(0)\n";
    packs: "fixtures/panels", "[[";
    baselines: "fuzz/seeds/baselines", "{}";
    settings: "fuzz/seeds/settings", "[[";
}
