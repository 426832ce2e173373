//! Interned text, which compares and hashes by address.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

type Table = FxHashMap<&'static str, Name>;

const RECENT_NAMES: usize = 4096;
/// How many names, and how many of their bytes, are given room at a time.
const ROOM: usize = 1 << 12;

/// The length of a text of at most 16 bytes, its first bytes and its last, which between them are all.
type Short = (usize, u64, u64);
type Recent = Cell<Option<(Short, Name)>>;

fn short(bytes: &[u8]) -> Option<Short> {
    let (first, last) = match bytes.len() {
        8..=16 => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?)),
        4..8 => (u32::from_le_bytes(*bytes.first_chunk()?).into(), u32::from_le_bytes(*bytes.last_chunk()?).into()),
        0..4 => (bytes.iter().fold(0, |all, &it| all << 8 | u64::from(it)), 0),
        _ => return None,
    };
    Some((bytes.len(), first, last))
}

/// All names. They lie side by side, since nearly every step of every layer looks at the text of one.
#[derive(Default)]
struct Store {
    table: Table,
    places: &'static mut [&'static str],
    bytes: &'static mut [u8],
}

impl Store {
    fn add(&mut self, text: &str) -> Name {
        if self.places.is_empty() {
            self.places = vec![""; ROOM].leak();
        }
        if self.bytes.len() < text.len() {
            self.bytes = vec![0; text.len().max(ROOM)].leak();
        }
        let (bytes, place);
        (bytes, self.bytes) = std::mem::take(&mut self.bytes).split_at_mut(text.len());
        (place, self.places) = std::mem::take(&mut self.places).split_at_mut(1);
        bytes.copy_from_slice(text.as_bytes());
        place[0] = str::from_utf8(bytes).unwrap_or_default();
        let name = Name(&place[0]);
        self.table.insert(name.as_str(), name);
        name
    }
}

#[derive(Clone, Copy)]
pub struct Name(&'static &'static str);

impl Name {
    pub fn new(text: &str) -> Name {
        // Most text is short and has just come up, and is told by its bytes alone.
        thread_local!(static RECENT: Box<[Recent]> = vec![Cell::new(None); RECENT_NAMES].into());
        let Some(short) = short(text.as_bytes()) else { return Name::interned(text) };
        RECENT.with(|recent| {
            let place = &recent[FxBuildHasher.hash_one(short) as usize % RECENT_NAMES];
            let name = place.get().filter(|it| it.0 == short).map_or_else(|| Name::interned(text), |it| it.1);
            place.set(Some((short, name)));
            name
        })
    }

    fn interned(text: &str) -> Name {
        static SHARED: LazyLock<Mutex<Store>> = LazyLock::new(Mutex::default);
        thread_local!(static LOCAL: RefCell<Table> = RefCell::default());
        LOCAL.with_borrow_mut(|local| {
            if let Some(&name) = local.get(text) {
                return name;
            }
            let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
            let name = shared.table.get(text).copied().unwrap_or_else(|| shared.add(text));
            local.insert(name.as_str(), name);
            name
        })
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0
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
