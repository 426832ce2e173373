//! Finds NVRTC and the CUDA headers, in a toolkit or in NVIDIA's pip packages.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub const HOW_TO_GET: &str = "install the CUDA toolkit, or run `pip install nvidia-cuda-nvrtc nvidia-cuda-runtime \
                              nvidia-cuda-cccl nvidia-cuda-crt`, or name its folder with --cuda";

#[derive(Default)]
pub struct Toolkit {
    pub nvrtc: Option<PathBuf>,
    pub include_folders: Vec<PathBuf>,
}

impl Toolkit {
    /// With `named`, only that folder is searched. `scratch` is an empty folder to ask Python in.
    pub fn find(named: Option<&Path>, scratch: &Path) -> Toolkit {
        if let Some(folder) = named {
            return Toolkit::within(&std::path::absolute(folder).unwrap_or_default());
        }
        let mut partial = Toolkit::default();
        for toolkit in installed()
            .into_iter()
            .chain(std::iter::once(scratch).flat_map(python_folders))
            .map(|root| Toolkit::within(&root))
        {
            match (&toolkit.nvrtc, toolkit.include_folders.is_empty()) {
                (Some(_), false) => return toolkit,
                (_, false) if partial.include_folders.is_empty() => partial = toolkit,
                _ => {}
            }
        }
        partial
    }

    /// `root` is a toolkit, or a folder that pip has installed into.
    fn within(root: &Path) -> Toolkit {
        let packages =
            ["cu13", "cuda_nvrtc", "cuda_runtime", "cuda_cccl", "cuda_nvcc"].map(|name| root.join("nvidia").join(name));
        let parts: Vec<PathBuf> = std::iter::once(root.to_path_buf()).chain(packages).collect();
        let libraries = parts.iter().flat_map(|part| ["lib64", "lib"].map(|name| part.join(name)));
        let nvrtc = libraries
            .flat_map(|folder| ["libnvrtc.so.13", "libnvrtc.so.12"].map(|name| folder.join(name)))
            .find(|path| path.is_file());
        let headers = parts.iter().flat_map(|part| ["include", "include/cccl"].map(|name| part.join(name)));
        let mut include_folders: Vec<PathBuf> = headers.filter(|folder| folder.is_dir()).collect();
        if !include_folders.iter().any(|folder| folder.join("cuda_runtime.h").is_file()) {
            include_folders.clear();
        }
        Toolkit { nvrtc, include_folders }
    }
}

/// A program of the toolkit, such as `nvcc`. With `named`, only that folder is searched.
pub fn program(named: Option<&Path>, name: &str) -> Option<PathBuf> {
    let roots = named.map_or_else(installed, |folder| std::path::absolute(folder).into_iter().collect());
    roots.into_iter().map(|root| root.join("bin").join(name)).find(|path| path.is_file())
}

/// The folders that may be a whole toolkit.
fn installed() -> Vec<PathBuf> {
    let variables = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let beside_nvcc = on_path
        .iter()
        .filter_map(|folder| Some(folder.join("nvcc").canonicalize().ok()?.parent()?.parent()?.to_path_buf()));
    variables.chain(beside_nvcc).chain([PathBuf::from("/usr/local/cuda")]).collect()
}

fn python_folders(scratch: &Path) -> Vec<PathBuf> {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print('\\n'.join(sys.path))"]);
    let listing = super::process::run(&mut python, scratch, Duration::from_secs(20), || 0)
        .map(|finished| finished.log)
        .unwrap_or_default();
    listing.lines().map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
}
