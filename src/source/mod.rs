//! Finds, reads, decodes and replaces files, and turns byte offsets into positions. Knows no language.

mod attributes;
mod decode;
mod discover;
mod generated;
mod git;
mod ignores;
mod overlay;
mod text;
mod uri;
mod write;

pub use attributes::Attributes;
pub use decode::{Decoded, Readable, decode, describe, read, splice};
pub use discover::{
    EXTENSIONS, has_extension, is_header, is_python, is_vendored, likeness, normalize, real_path, repository,
    workspace_root,
};
pub use generated::read_handwritten;
pub use git::{EntryKind, Git};
pub use ignores::Ignores;
pub use overlay::{File, Overlay, Stamp, follow_links, in_real_folder};
pub use text::{Position, Text};
pub use uri::{encode_path, file_uri, path_of_bytes};
pub use write::{Rewrite, hold_writes, is_same_file, rewrite, write};

/// A file's number in its workspace. Numbers depend on scheduling, so output is never ordered by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileId(pub u32);

impl FileId {
    /// This number and those above it stand for the text of packs.
    pub const FIRST_OF_PACKS: FileId = FileId(u32::MAX - 2);
}

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl FileId {
    pub fn is_pack(self) -> bool {
        self.0 >= FileId::FIRST_OF_PACKS.0
    }
}

impl Span {
    pub fn is_in_pack(self) -> bool {
        self.file.is_pack()
    }

    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.file == other.file && self.start < other.end && other.start < self.end
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}
