mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> std::process::ExitCode {
    // SAFETY: nothing has run yet.
    #[allow(unsafe_code)]
    unsafe {
        allocator::lend_to_the_parser();
    }
    allocator::keep_freed_pages();
    addrlint::run()
}
