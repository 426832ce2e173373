//! A law at one point as C++ text and numbers, so that the real code can be run there.

use super::launch::LaunchPlan;
use crate::ir::Name;

#[derive(Clone, Debug)]
pub struct Experiment {
    pub namespaces: Vec<Name>,
    pub helpers: String,
    /// `It`, and each other name that the text uses: whether it is a type, and its value.
    pub names: Vec<(Name, bool, String)>,
    /// The name of the buffer and of the fragment, each with its type.
    pub buffer: (Name, String),
    pub fragment: Option<(Name, String)>,
    pub inputs: Vec<Setting>,
    /// Statements that both routes start with, and then each route's own.
    pub prepare: String,
    pub routes: [String; 2],
    pub moves: Option<String>,
    /// Whether the routes must also serve the same slots, and whether their addresses must agree.
    pub same_slots: bool,
    pub same_addresses: bool,
    /// The bytes to observe, relative to the buffer's start.
    pub window: std::ops::Range<i64>,
    pub shared: bool,
    /// Whether one thread runs it, at the coordinates that its inputs give. Otherwise each lane of a warp does.
    pub alone: bool,
    /// How many bytes the routes use of the fragment, if its type does not say.
    pub reach: i64,
    /// If only the sets of bytes are compared, the size of the pieces that they are made of.
    pub grain: Option<i64>,
    /// The expected and the actual figure, and whether they count bytes of the fragment.
    pub predicted: Option<(i64, i64, bool)>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub name: Name,
    pub ty: String,
    /// `None` for the thread index, which takes each lane's number.
    pub parts: Option<Vec<i64>>,
}

impl Experiment {
    /// Makes the window hold this many bytes from the buffer's start.
    pub fn widen(&mut self, bytes: i64) {
        self.window.end = self.window.end.max((bytes / 1024 + 1) * 1024);
    }
}

/// How to run a finding.
#[derive(Clone, Debug)]
pub enum Plan {
    /// A law at the witness, and then at values at which its routes should agree.
    Law(Box<[Experiment; 2]>),
    Launch(Box<LaunchPlan>),
    /// With the reason.
    Impossible(String),
}
