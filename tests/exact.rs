//! The simulator's addresses equal those of real runs, on generated kernels.

mod support;

use support::exact::{count, cuda, triton};
use support::package;

#[test]
fn cuda_kernels_touch_what_they_do_when_built_by_the_host_compiler() {
    let count = count(100);
    assert_eq!(cuda::assert_exact(count), count);
}

#[test]
fn triton_kernels_touch_what_they_do_in_the_interpreter() {
    let count = count(40);
    assert_eq!(triton::assert_exact(count, Some(&package("triton"))), count);
}
