//! Talks to the driver. Only the `worker` process calls this.
#![allow(unsafe_code)]

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::observation::{LANES, OBSERVATION_BYTES, scratch_bytes};

pub const SOURCE: &str = "probe.cu";
pub const CUBIN: &str = "probe.cubin";

/// The device's architecture and name.
pub fn identify() -> Result<String, String> {
    let context = open_device()?;
    let (major, minor) = context.compute_capability().map_err(describe)?;
    Ok(format!("sm_{major}{minor} {}", context.name().map_err(describe)?))
}

pub fn describe(error: cudarc::driver::DriverError) -> String {
    error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into_owned())
}

pub fn open_device() -> Result<std::sync::Arc<CudaContext>, String> {
    // SAFETY: this only tries to open the driver's library. cudarc would panic on a missing one.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err("no NVIDIA driver (libcuda) is installed".into());
    }
    CudaContext::new(0).map_err(|error| format!("the NVIDIA driver gives no device: {}", describe(error)))
}

pub fn run(first: usize, cases: &[(usize, bool)]) -> Result<(), String> {
    let context = open_device()?;
    let (stream, module) = (context.default_stream(), context.load_module(Ptx::from_file(CUBIN)).map_err(describe)?);
    for (index, &(window, shared)) in cases.iter().enumerate().skip(first) {
        let observe = || {
            let function = module.load_function(&format!("addrlint_case_{index}"))?;
            let shared_mem_bytes = if shared { window as u32 + 1024 } else { 0 };
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_mem_bytes as i32)?;
            let (mut scratch, mut out) =
                (stream.alloc_zeros::<u8>(scratch_bytes(window))?, stream.alloc_zeros::<u8>(OBSERVATION_BYTES)?);
            let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (LANES as u32, 1, 1), shared_mem_bytes };
            // SAFETY: the kernel takes these two pointers. Whatever else it touches faults in this process alone.
            unsafe { stream.launch_builder(&function).arg(&mut scratch).arg(&mut out).launch(config) }?;
            let bytes = stream.clone_dtoh(&out)?;
            stream.synchronize().map(|()| bytes)
        };
        let bytes = observe().map_err(describe)?;
        std::fs::write("partial", bytes)
            .and_then(|()| std::fs::rename("partial", format!("{index}.out")))
            .map_err(|error| error.to_string())?;
    }
    Ok(())
}
