//! Bytes to text, and changes to that text back to bytes.

use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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
        std::fs::File::open(self)
            .and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes))
            .map_err(describe)?;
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

/// Reads UTF-8, or UTF-16 that has a byte order mark.
pub fn decode(bytes: impl AsRef<[u8]>) -> Result<Decoded, String> {
    let (text, encoding, has_errors) = UTF_8.decode(bytes.as_ref());
    if memchr::memchr(0, text.as_bytes()).is_some() {
        return Err("binary file (it holds a NUL byte)".into());
    }
    if has_errors {
        // A replacement character takes three bytes.
        within_limit(text.len() as u64)?;
    }
    let text = with_line_feeds(&text);
    if text.len() > MAX_LINES && count_lines(&text) > MAX_LINES {
        return Err(format!("more lines than the limit of {MAX_LINES}"));
    }
    let warning = has_errors.then(|| {
        let line = count_lines(text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or("")) + 1;
        format!("invalid {} on line {line}; read with those bytes replaced", encoding.name())
    });
    Ok(Decoded { text, warning })
}

fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// Turns each lone carriage return into a line feed, which moves no offset.
fn with_line_feeds(text: &str) -> String {
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for at in memchr::memchr_iter(b'\r', text.as_bytes()) {
        if !text[at..].starts_with("\r\n") {
            result.extend([&text[copied..at], "\n"]);
            copied = at + 1;
        }
    }
    result + &text[copied..]
}

/// Replaces ranges of the text that `bytes` decode to, in their own encoding. No other byte changes. The ranges are in
/// order and apart.
pub fn splice<'e>(bytes: &[u8], edits: impl IntoIterator<Item = (Range<usize>, &'e str)>) -> Vec<u8> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    // For each character, where it starts in the text and in the bytes.
    let mut starts = widths(encoding, &bytes[mark..])
        .scan((0, mark), |next, (in_text, in_bytes)| {
            Some(std::mem::replace(next, (next.0 + in_text, next.1 + in_bytes)))
        })
        .peekable();
    let mut locate = |offset: usize| {
        while starts.next_if(|start| start.0 < offset).is_some() {}
        starts.peek().map_or(bytes.len(), |start| start.1)
    };
    let (mut result, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for (range, new) in edits {
        result.extend(&bytes[copied..locate(range.start)]);
        if encoding == UTF_16LE {
            result.extend(new.encode_utf16().flat_map(u16::to_le_bytes));
        } else if encoding == UTF_16BE {
            result.extend(new.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            result.extend(new.bytes());
        }
        copied = locate(range.end);
    }
    result.extend(&bytes[copied..]);
    result
}

/// For each character, how many bytes it takes in the decoded text and how many in the file.
fn widths<'b>(encoding: &'static Encoding, bytes: &'b [u8]) -> Box<dyn Iterator<Item = (usize, usize)> + 'b> {
    if encoding != UTF_8 {
        let characters: Vec<char> = encoding.decode_without_bom_handling(bytes).0.chars().collect();
        return Box::new(characters.into_iter().map(|character| (character.len_utf8(), 2 * character.len_utf16())));
    }
    Box::new(bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid().chars().map(|character| (character.len_utf8(), character.len_utf8()));
        let invalid = chunk.invalid().len();
        valid.chain((invalid > 0).then_some((char::REPLACEMENT_CHARACTER.len_utf8(), invalid)))
    }))
}
