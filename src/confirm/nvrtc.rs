//! NVRTC, called through the handle of one chosen file. cudarc's bindings look the library up by name, and so would
//! prefer any other that is on the loader's path. Only the `worker` process calls this.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;
/// An `nvrtcResult`, of which 0 is success.
type Status = c_int;

type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> Status;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> Status;
type OutputSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type Output = unsafe extern "C" fn(Program, *mut u8) -> Status;
type ErrorString = unsafe extern "C" fn(Status) -> *const c_char;

/// NVRTC has no standard library. Each of these headers is served by its counterpart in `cuda/std`.
const STANDARD_HEADERS: [(&str, &str); 12] = [
    ("array", "array"),
    ("assert.h", "cassert"),
    ("cassert", "cassert"),
    ("climits", "climits"),
    ("cstddef", "cstddef"),
    ("cstdint", "cstdint"),
    ("cstring", "cstddef"),
    ("limits", "limits"),
    ("stddef.h", "cstddef"),
    ("stdint.h", "cstdint"),
    ("type_traits", "type_traits"),
    ("utility", "utility"),
];

pub struct Nvrtc {
    library: &'static Library,
    path: PathBuf,
}

impl Nvrtc {
    pub fn open(path: &Path) -> Result<Nvrtc, String> {
        // NVRTC asks for its built-ins by name, which gives those that are loaded already.
        for entry in std::fs::read_dir(path.parent().unwrap_or(path)).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so.") {
                load(&entry.path())?;
            }
        }
        Ok(Nvrtc { library: load(path)?, path: path.into() })
    }

    pub fn version(&self) -> Result<String, String> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the type is that of `nvrtc.h`, and both pointers are to live integers.
        self.check(unsafe { self.function::<Version>("nvrtcVersion")?(&raw mut major, &raw mut minor) })?;
        Ok(format!("{major}.{minor}"))
    }

    /// Gives a CUBIN and not PTX, since a driver may be older than NVRTC and refuse its PTX. The error is the log.
    pub fn compile(&self, name: &str, source: &[u8], options: &[String]) -> Result<Vec<u8>, String> {
        let (name, source) = (c_string(name.as_bytes())?, c_string(source)?);
        let options = options.iter().map(|option| c_string(option.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let names =
            STANDARD_HEADERS.iter().map(|(name, _)| c_string(name.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let text = |own: &str| format!("#include <cuda/std/{own}>\nnamespace std {{ using namespace ::cuda::std; }}\n");
        let texts =
            STANDARD_HEADERS.iter().map(|(_, own)| c_string(text(own).as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let [names, texts] = [&names, &texts].map(|list| Vec::from_iter(list.iter().map(|text| text.as_ptr())));
        let mut program = null_mut();
        // SAFETY: the types are those of `nvrtc.h`. The strings outlive the calls, and the program is never destroyed.
        unsafe {
            let create = self.function::<Create>("nvrtcCreateProgram")?;
            self.check(create(
                &raw mut program,
                source.as_ptr(),
                name.as_ptr(),
                names.len() as c_int,
                texts.as_ptr(),
                names.as_ptr(),
            ))?;
            let compile = self.function::<Compile>("nvrtcCompileProgram")?;
            if let Err(status) = self.check(compile(program, pointers.len() as c_int, pointers.as_ptr())) {
                let log = self.output(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog")?;
                let log = String::from_utf8_lossy(&log).replace('\0', "");
                return Err(if log.is_empty() { status } else { log });
            }
            self.output(program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN")
        }
    }

    /// # Safety
    /// `program` is live, and the names are those of two functions that give the size and the bytes of one output.
    unsafe fn output(&self, program: Program, size_function: &str, bytes_function: &str) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: by the caller's promise. The buffer has the size that NVRTC asks for.
        unsafe {
            self.check(self.function::<OutputSize>(size_function)?(program, &raw mut size))?;
            let mut bytes = vec![0; size];
            self.check(self.function::<Output>(bytes_function)?(program, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the type is that of `nvrtc.h`, and it gives a static string for any status.
        let text = unsafe { CStr::from_ptr(self.function::<ErrorString>("nvrtcGetErrorString")?(status)) };
        Err(text.to_string_lossy().into_owned())
    }

    /// # Safety
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: by the caller's promise. The library is never closed.
        match unsafe { self.library.get::<F>(name) } {
            Ok(symbol) => Ok(*symbol),
            Err(_) => {
                Err(format!("{} is not a version of NVRTC that can be used: it has no {name}", self.path.display()))
            }
        }
    }
}

fn load(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: these are NVIDIA's libraries, whose initializers have no preconditions.
    let library = unsafe { Library::new(path.as_os_str()) }.map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(Box::leak(Box::new(library)))
}

fn c_string(bytes: &[u8]) -> Result<CString, String> {
    CString::new(bytes).map_err(|error| error.to_string())
}
