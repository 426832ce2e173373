//! Talks to NVRTC and the driver. Only the `worker` process calls this.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::path::Path;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{Ptx, result, sys};

use super::observation::{LANES, OBSERVATION_BYTES, scratch_bytes};

pub const SOURCE: &str = "probe.cu";
pub const CUBIN: &str = "probe.cubin";

/// The device's architecture and name.
pub fn identify() -> Result<String, String> {
    let context = open_device()?;
    let (major, minor) = context.compute_capability().map_err(describe)?;
    Ok(format!("sm_{major}{minor} {}", context.name().map_err(describe)?))
}

pub fn nvrtc_version(nvrtc: &Path) -> Result<String, String> {
    load_nvrtc(nvrtc)?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: both pointers are to live integers.
    unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) }.result().map_err(|error| error.to_string())?;
    Ok(format!("{major}.{minor}"))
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

/// Opens NVRTC by its path, after which cudarc finds it by name. NVRTC finds its built-ins in the same way.
fn load_nvrtc(path: &Path) -> Result<(), String> {
    let beside =
        std::fs::read_dir(path.parent().unwrap_or(path)).into_iter().flatten().flatten().map(|entry| entry.path());
    let builtins = beside
        .filter(|it| it.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libnvrtc-builtins.so.")));
    for library in builtins.chain([path.to_path_buf()]) {
        // SAFETY: these are NVIDIA's libraries, whose initializers have no preconditions. They stay loaded.
        std::mem::forget(
            unsafe { libloading::Library::new(library.as_os_str()) }
                .map_err(|error| format!("{}: {error}", library.display()))?,
        );
    }
    // SAFETY: this only tries to open the library.
    if unsafe { sys::is_culib_present() } {
        Ok(())
    } else {
        Err(format!("{} is not a version of NVRTC that can be used", path.display()))
    }
}

/// A CUBIN and not PTX, since a driver may be older than NVRTC and refuse its PTX.
pub fn compile(nvrtc: &Path, options: &[String]) -> Result<(), String> {
    load_nvrtc(nvrtc)?;
    let source =
        CString::new(std::fs::read(SOURCE).map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
    let program = result::create_program(&source, Some(c"probe.cu")).map_err(|error| error.to_string())?;
    // SAFETY: `program` is live throughout, and the buffer has the size that NVRTC asks for.
    let cubin = unsafe {
        if result::compile_program(program, options).is_err() {
            let log: Vec<u8> = result::get_program_log(program)
                .unwrap_or_default()
                .into_iter()
                .map(|it| it as u8)
                .filter(|&it| it != 0)
                .collect();
            return Err(String::from_utf8_lossy(&log).into_owned());
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program, &raw mut size).result().map_err(|error| error.to_string())?;
        let mut cubin = vec![0u8; size];
        sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast::<c_char>()).result().map_err(|error| error.to_string())?;
        cubin
    };
    std::fs::write(CUBIN, cubin).map_err(|error| error.to_string())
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
