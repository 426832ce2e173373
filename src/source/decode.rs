//! Bytes on disk to text.

use std::io::ErrorKind;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Decoded {
    pub text: String,
    /// Set when some bytes had to be replaced.
    pub warning: Option<String>,
}

/// Reads a regular file. The error is the cause, worded to follow the file's name.
pub fn read(path: &Path) -> Result<Decoded, String> {
    let metadata = std::fs::metadata(path).map_err(describe)?;
    if !metadata.is_file() {
        return Err("not a regular file".into());
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    decode(std::fs::read(path).map_err(describe)?)
}

pub fn describe(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "no such file or folder".into(),
        ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    }
}

fn decode(bytes: Vec<u8>) -> Result<Decoded, String> {
    let mut bytes = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.to_vec(),
        _ => bytes,
    };
    if let Some(at) = memchr::memchr(0, &bytes) {
        return Err(format!("binary file (NUL byte at offset {at})"));
    }
    let returns: Vec<usize> = memchr::memchr_iter(b'\r', &bytes).collect();
    for at in returns {
        if bytes.get(at + 1) != Some(&b'\n') {
            bytes[at] = b'\n';
        }
    }
    Ok(match String::from_utf8(bytes) {
        Ok(text) => Decoded { text, warning: None },
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = memchr::memchr_iter(b'\n', valid).count() + 1;
            let warning = format!("invalid UTF-8 on line {line}; checked with those bytes replaced");
            Decoded { text: String::from_utf8_lossy(error.as_bytes()).into_owned(), warning: Some(warning) }
        }
    })
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    let units: Vec<u16> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    String::from_utf16_lossy(&units).into_bytes()
}
