//! Paths as URIs, and from bytes.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A path with forward slashes as a relative reference.
pub fn encode_path(path: &[u8]) -> String {
    percent_encode(path, RESERVED).to_string()
}

pub fn file_uri(path: &Path) -> String {
    if cfg!(windows) {
        let text = path.to_string_lossy().trim_start_matches(r"\\?\").replace('\\', "/");
        return format!("file:///{}", encode_path(text.as_bytes()).replacen("%3A", ":", 1));
    }
    format!("file://{}", encode_path(path.as_os_str().as_encoded_bytes()))
}

#[cfg(unix)]
pub fn path_of_bytes(bytes: Vec<u8>) -> PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}

#[cfg(not(unix))]
pub fn path_of_bytes(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}
