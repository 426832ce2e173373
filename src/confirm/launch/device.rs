//! Runs a launch on the GPU, in the child process. The buffers lie in reserved address space, of which only the spans
//! get memory, so an offset of many gigabytes costs nothing.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg, result, sys};
use cudarc::nvrtc::Ptx;

use super::job::Job;
use super::survey::{Machine, survey};
use crate::confirm::gpu::{CUBIN, describe, open_device};

struct Device {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    memory: u64,
    config: LaunchConfig,
}

pub fn run(job: &Job) -> Result<(), String> {
    let context = open_device()?;
    let module = context.load_module(Ptx::from_file(CUBIN)).map_err(describe)?;
    let function = module.load_function(&job.entry).map_err(describe)?;
    function
        .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, job.shared as i32)
        .map_err(|error| format!("the GPU refuses {} bytes of shared memory: {}", job.shared, describe(error)))?;
    let memory = reserve(job).map_err(|error| format!("cannot reserve the buffers: {}", describe(error)))?;
    let config = LaunchConfig { grid_dim: job.grid.into(), block_dim: job.block.into(), shared_mem_bytes: job.shared };
    survey(job, &mut Device { stream: context.default_stream(), function, memory, config })
}

/// The memory is released when the process ends.
fn reserve(job: &Job) -> Result<u64, DriverError> {
    // SAFETY: these structures are plain data, for which the driver takes zero as the default of each field. Every
    // pointer is to a live local, and every mapping lies in the reserved range.
    unsafe {
        let mut zeroed = std::mem::MaybeUninit::<sys::CUmemAllocationProp>::zeroed();
        (*zeroed.as_mut_ptr()).type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        (*zeroed.as_mut_ptr()).location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let (properties, mut page, mut start) = (zeroed.assume_init(), 0, 0);
        let least = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        sys::cuMemGetAllocationGranularity(&raw mut page, &raw const properties, least).result()?;
        sys::cuMemAddressReserve(&raw mut start, (job.size() as usize).next_multiple_of(page), 0, 0, 0).result()?;
        let pages = job
            .spans
            .iter()
            .flat_map(|span| span.bytes.start as usize / page..(span.bytes.end as usize).div_ceil(page));
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: properties.location, flags };
        for index in BTreeSet::from_iter(pages) {
            let (mut handle, address) = (0, start + (index * page) as u64);
            sys::cuMemCreate(&raw mut handle, page, &raw const properties, 0).result()?;
            sys::cuMemMap(address, page, 0, handle, 0).result()?;
            sys::cuMemSetAccess(address, page, &raw const access, 1).result()?;
        }
        Ok(start)
    }
}

impl Machine for Device {
    fn write(&mut self, address: i64, bytes: &[u8]) -> Result<(), String> {
        // SAFETY: every span is mapped.
        unsafe { result::memcpy_htod_sync(self.memory + address as u64, bytes) }.map_err(describe)
    }

    fn read(&mut self, address: i64, bytes: &mut [u8]) -> Result<(), String> {
        // SAFETY: as above.
        unsafe { result::memcpy_dtoh_sync(bytes, self.memory + address as u64) }.map_err(describe)
    }

    fn launch(&mut self) -> Result<(), String> {
        // SAFETY: the entry takes this one pointer. Whatever else it touches faults in this process alone.
        unsafe { self.stream.launch_builder(&self.function).arg(&self.memory).launch(self.config) }
            .map_err(describe)?;
        self.stream.synchronize().map_err(describe)
    }
}
