//! Bytes to text, and changes to that text back to bytes.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Each line and each directive is indexed, at many times the size of an empty one.
const MAX_LINES: usize = 4_000_000;

pub struct Decoded {
    pub text: String,
    /// Set when some bytes had to be replaced.
    pub warning: Option<String>,
}

/// A path on disk, or a file of an overlay. Errors are the cause, worded to follow the file's name.
pub trait Readable {
    fn bytes(&self) -> Result<Vec<u8>, String>;
}

impl Readable for Path {
    fn bytes(&self) -> Result<Vec<u8>, String> {
        let metadata = std::fs::metadata(self).map_err(describe)?;
        if !metadata.is_file() {
            return Err("not a regular file".into());
        }
        within_limit(metadata.len())?;
        // The files of /proc pass for regular and empty, and reading one may never end.
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        std::fs::File::open(self).and_then(|it| it.take(metadata.len()).read_to_end(&mut bytes)).map_err(describe)?;
        Ok(bytes)
    }
}

impl Readable for PathBuf {
    fn bytes(&self) -> Result<Vec<u8>, String> {
        self.as_path().bytes()
    }
}

pub fn read(file: &(impl Readable + ?Sized)) -> Result<Decoded, String> {
    decode(file.bytes()?)
}

pub(super) fn within_limit(bytes: u64) -> Result<(), String> {
    if bytes > MAX_FILE_BYTES { Err(format!("larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)) } else { Ok(()) }
}

pub fn describe(error: std::io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "no such file or folder".into(),
        ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    }
}

pub fn decode(bytes: Vec<u8>) -> Result<Decoded, String> {
    let mut bytes = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.to_vec(),
        _ => bytes,
    };
    if let Some(at) = memchr::memchr(0, &bytes) {
        return Err(format!("binary file (NUL byte at offset {at})"));
    }
    let mut next = 0;
    while let Some(at) = memchr::memchr(b'\r', &bytes[next..]).map(|it| next + it) {
        next = at + 1;
        if bytes.get(next) != Some(&b'\n') {
            bytes[at] = b'\n';
        }
    }
    if bytes.len() > MAX_LINES && memchr::memchr_iter(b'\n', &bytes).count() > MAX_LINES {
        return Err(format!("more lines than the limit of {MAX_LINES}"));
    }
    Ok(match String::from_utf8(bytes) {
        Ok(text) => Decoded { text, warning: None },
        Err(error) => {
            // A replacement character takes three bytes.
            within_limit(pieces(error.as_bytes()).map(|it| it.0.len() as u64 + 3).sum())?;
            let replaced = |(valid, invalid)| [valid, if invalid > 0 { "\u{fffd}" } else { "" }];
            let text = pieces(error.as_bytes()).flat_map(replaced).collect();
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = memchr::memchr_iter(b'\n', valid).count() + 1;
            let warning = format!("invalid UTF-8 on line {line}; read with those bytes replaced");
            Decoded { text, warning: Some(warning) }
        }
    })
}

/// Each run of text that is kept, with the number of bytes after it that become one replacement character.
fn pieces(bytes: &[u8]) -> Box<dyn Iterator<Item = (&str, usize)> + '_> {
    if is_double_byte(bytes) {
        Box::new(double_byte_pieces(bytes).map(|(ascii, pair)| (str::from_utf8(ascii).unwrap_or(""), pair.len())))
    } else {
        Box::new(bytes.utf8_chunks().map(|it| (it.valid(), it.invalid().len())))
    }
}

/// Each run of ASCII, with the two bytes after it.
fn double_byte_pieces(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (ascii, after) = rest.split_at(rest.iter().position(|it| !it.is_ascii()).unwrap_or(rest.len()));
        let pair;
        (pair, rest) = after.split_at(after.len().min(2));
        Some((ascii, pair)).filter(|_| !ascii.is_empty() || !pair.is_empty())
    })
}

/// Whether a text is in GBK or an encoding like it. In Latin-1, most letters outside ASCII stand beside one inside it.
fn is_double_byte(bytes: &[u8]) -> bool {
    let mut pairs = double_byte_pieces(bytes).filter(|it| !it.1.is_empty());
    let balance = pairs.try_fold(0_isize, |balance, (before, pair)| match pair {
        [0x81..=0xfe, 0x80..=0xfe] if !before.last().is_some_and(u8::is_ascii_alphabetic) => Some(balance + 1),
        [0x81..=0xfe, 0x40..=0x7e | 0x80..=0xfe] => Some(balance - 1),
        _ => None,
    });
    balance.is_some_and(|it| it >= 0) && str::from_utf8(bytes).is_err()
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    let units: Vec<u16> = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
    String::from_utf16_lossy(&units).into_bytes()
}

/// Replaces a range of the text that `bytes` decode to, in their own encoding. No other byte changes.
pub fn splice(bytes: &[u8], range: Range<usize>, new: &str) -> Vec<u8> {
    let unit: Option<fn(u16) -> [u8; 2]> = match bytes {
        [0xff, 0xfe, ..] => Some(u16::to_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::to_be_bytes),
        _ => None,
    };
    let locate = |offset: usize| match unit {
        Some(_) => {
            let text = decode(bytes.to_vec()).map(|it| it.text).unwrap_or_default();
            2 + 2 * text.get(..offset).unwrap_or(&text).encode_utf16().count()
        }
        None => utf8_offset(bytes, offset),
    };
    let new = unit.map_or_else(|| new.into(), |unit| new.encode_utf16().flat_map(unit).collect::<Vec<u8>>());
    [&bytes[..locate(range.start)], &new, &bytes[locate(range.end)..]].concat()
}

/// Decoding drops a byte order mark, and turns each invalid sequence into one replacement character.
fn utf8_offset(bytes: &[u8], mut offset: usize) -> usize {
    let mut at = if bytes.starts_with(&[0xef, 0xbb, 0xbf]) { 3 } else { 0 };
    for (valid, invalid) in pieces(&bytes[at..]) {
        if offset <= valid.len() {
            return at + offset;
        }
        offset = offset.saturating_sub(valid.len() + char::REPLACEMENT_CHARACTER.len_utf8());
        at += valid.len() + invalid;
    }
    at
}
