//! Interned text, which compares and hashes by address.

use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

type Table = FxHashMap<&'static str, Name>;

#[derive(Clone, Copy)]
pub struct Name(&'static &'static str);

impl Name {
    pub fn new(text: &str) -> Name {
        static SHARED: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
        thread_local!(static LOCAL: RefCell<Table> = RefCell::default());
        LOCAL.with_borrow_mut(|local| {
            if let Some(&name) = local.get(text) {
                return name;
            }
            let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
            let name = shared.get(text).copied().unwrap_or_else(|| {
                let name = Name(Box::leak(Box::new(&*String::from(text).leak())));
                shared.insert(name.as_str(), name);
                name
            });
            local.insert(name.as_str(), name);
            name
        })
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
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

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Name) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Name {}

impl PartialEq<&str> for Name {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.0 == other
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0)
    }
}
