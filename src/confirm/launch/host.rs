//! Runs a launch on the host: the probe is a shared library, and this child process loads it.
#![allow(unsafe_code)]

use std::ffi::c_void;

use super::job::Job;
use super::survey::{Machine, survey};

type Run = unsafe extern "C" fn(*const c_void, *mut u8, *const u32);

struct Host {
    memory: *mut u8,
    entry: *const c_void,
    run: Run,
    sizes: Vec<u32>,
}

pub fn run(job: &Job) -> Result<(), String> {
    // SAFETY: the library is the probe, with these functions as `kernels/host_threads.h` defines them. Whatever the
    // user's code in it does, it does to this process alone.
    unsafe {
        let library = libloading::Library::new("./probe").map_err(|error| error.to_string())?;
        let reserve = library.get::<unsafe extern "C" fn(u64) -> *mut u8>("addrlint_reserve");
        let memory = reserve.map_err(|error| error.to_string())?(job.size() as u64);
        if memory.is_null() {
            return Err(format!("cannot reserve {} MiB of address space", job.size() >> 20));
        }
        let entry = *library.get::<*const c_void>(job.entry.as_str()).map_err(|error| error.to_string())?;
        let run = *library.get::<Run>("addrlint_run").map_err(|error| error.to_string())?;
        survey(job, &mut Host { memory, entry, run, sizes: job.sizes() })
    }
}

impl Machine for Host {
    fn write(&mut self, address: i64, bytes: &[u8]) -> Result<(), String> {
        // SAFETY: every span lies in the reserved range.
        unsafe { self.memory.add(address as usize).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&mut self, address: i64, bytes: &mut [u8]) -> Result<(), String> {
        // SAFETY: as above.
        unsafe { self.memory.add(address as usize).copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn launch(&mut self) -> Result<(), String> {
        // SAFETY: `sizes` has the twelve numbers that the function reads.
        unsafe { (self.run)(self.entry, self.memory, self.sizes.as_ptr()) };
        Ok(())
    }
}
