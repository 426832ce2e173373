//! Interned text, which compares and hashes by address.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;
use ustr::Ustr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name(Ustr);

impl Name {
    pub fn new(text: &str) -> Name {
        Name(Ustr::from(text))
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }

    /// One bit of many, for a quick test that a set lacks the name. It differs from run to run.
    #[inline]
    pub fn bit(self) -> u128 {
        1 << (self.scatter() % 128)
    }

    /// A number that few other names share. It differs from run to run too.
    #[inline]
    pub fn scatter(self) -> usize {
        FxBuildHasher.hash_one(self) as usize
    }

    /// `self::inner`, where the empty name is the global namespace.
    pub fn join(self, inner: Name) -> Name {
        if self.as_str().is_empty() { inner } else { Name::new(&format!("{self}::{inner}")) }
    }

    /// The namespace around a qualified name, or `None` for the global namespace.
    pub fn parent(self) -> Option<Name> {
        let text = self.as_str();
        (!text.is_empty()).then(|| Name::new(text.rsplit_once("::").map_or("", |(outer, _)| outer)))
    }
}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.as_str().as_ptr(), state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}
