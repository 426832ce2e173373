#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    addrlint::fuzz::run(addrlint::fuzz::cpp_lowering, input);
});
