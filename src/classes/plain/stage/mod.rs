//! Makes up objects and arguments by their types alone, as C++ text.
//!
//! Each integer becomes an input, and each pointer or array a memory of its own. The text is finished by a [`Focus`],
//! which says which memory is the buffer that a law is about.

mod build;

use std::rc::Rc;

use rustc_hash::FxHashSet;

pub use build::{Leaf, holds_pointer, leaves};

use crate::ir::Name;
use crate::lower::{Evaluator, Type};
use crate::program::Buffer;

pub const OBJECT: &str = "it";
pub const BUFFER: &str = "addrlint_buffer";
pub const VALUE: &str = "addrlint_value";

/// Distinct multiples of 64, none of them a power of two, which a template's own sizes are.
const SIZES: [i64; 12] = [3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41];
pub const MAX_INDEX: i64 = 1023;
/// The threads of a block, until a finding makes other sizes matter.
pub const BLOCK: i64 = 128;
/// The bytes that an array of unknown size is taken to have, and those of a memory that really stores.
const STATIC_BYTES: u32 = 1 << 22;
const STORED_BYTES: u32 = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A size or a stride, with one value.
    Setting,
    /// Never negative, and a multiple of its step.
    Index,
    /// An index that numbers the threads of a block.
    Thread,
}

#[derive(Clone)]
pub struct Number {
    pub name: Name,
    pub ty: Type,
    pub role: Role,
    /// Whether the object is built from it.
    pub is_early: bool,
    /// One that the code accepts.
    pub value: i64,
    pub step: i64,
    /// In steps.
    pub most: i64,
}

#[derive(Clone)]
pub struct Memory {
    pub element: Type,
    pub place: Place,
    pub is_early: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Place {
    /// The variable that points at it.
    Pointer(String),
    /// A table of indices, for a pointer whose contents steer addresses.
    Table(String),
    /// A part of an object, by its address and its size.
    Member(String, u32),
}

/// The choices that trial and error settles.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Which of the object's constructors to use, best first.
    pub constructor: usize,
    /// Whether integers in memory steer addresses. The memory with the number `spared` still holds data.
    pub steers: bool,
    pub spared: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Focus {
    pub buffer: Option<Buffer>,
    pub value: Carried,
}

/// Which of the stage's memories hold the value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Carried {
    #[default]
    None,
    One(usize),
    /// The object, by its size.
    Object(u32),
    AllButBuffer,
    /// There is no value to follow: every memory is zeroed, and really stores.
    Stored,
}

#[derive(Clone)]
pub struct Stage {
    pub style: Style,
    pub numbers: Vec<Number>,
    pub memories: Vec<Memory>,
    pub types: Vec<(Name, Type)>,
    /// The statements that build the object, and then those that build the arguments.
    sections: [Vec<String>; 2],
    is_early: bool,
    taken: FxHashSet<String>,
    /// The words of the functions in question. Of a bare struct, only the fields among them are set.
    mentioned: Rc<FxHashSet<Name>>,
}

impl Stage {
    pub fn new(evaluator: &mut Evaluator<'_>, style: Style, functions: &[&crate::ir::Decl]) -> Stage {
        let unsigned = evaluator.builtin_type(crate::ir::Builtin::Int { bits: 32, signed: false });
        let coordinate = |(name, role, value, most): (&str, Role, i64, i64)| Number {
            name: Name::new(name),
            ty: unsigned,
            role,
            is_early: true,
            value,
            step: 1,
            most,
        };
        let coordinates = [
            ("threadIdx.x", Role::Thread, 1, BLOCK - 1),
            ("threadIdx.y", Role::Thread, 1, 7),
            ("blockIdx.x", Role::Index, 1, 7),
            ("blockIdx.y", Role::Index, 1, 7),
            ("blockDim.x", Role::Setting, BLOCK, 1),
            ("blockDim.y", Role::Setting, 8, 1),
        ];
        let reserved = functions.iter().map(|function| function.name.as_str()).chain([OBJECT, "It"]);
        Stage {
            style,
            numbers: coordinates.map(coordinate).into(),
            memories: Vec::new(),
            types: Vec::new(),
            sections: Default::default(),
            is_early: true,
            taken: reserved.map(String::from).collect(),
            mentioned: Rc::new(functions.iter().flat_map(|function| function.words()).collect()),
        }
    }

    pub fn has_object(&self) -> bool {
        !self.sections[0].is_empty()
    }

    /// From now on, what is built belongs to the calls and not to the object.
    pub fn end_setup(&mut self) {
        self.is_early = false;
    }

    /// A name for a variable: the user's own, if it is free.
    pub fn fresh(&mut self, hint: Name) -> String {
        let stem = Some(hint.as_str().trim_matches('_')).filter(|stem| stem.starts_with(char::is_alphabetic));
        // A member's name may be a keyword without its underscore.
        let stem = stem.filter(|&stem| hint == stem || !is_keyword(stem)).unwrap_or("arg");
        let mut names = (1..).map(|number| if number == 1 { stem.to_string() } else { format!("{stem}{number}") });
        names.find(|name| self.taken.insert(name.clone())).unwrap_or_default()
    }

    pub fn type_name(&mut self, ty: Type) -> Name {
        let known = self.types.iter().find(|(_, known)| *known == ty).map(|(name, _)| *name);
        known.unwrap_or_else(|| {
            let name = Name::new(&format!("Type_{}", self.types.len()));
            self.types.push((name, ty));
            name
        })
    }

    pub fn line(&mut self, statement: String) {
        self.sections[usize::from(!self.is_early)].push(statement);
    }

    /// Adds an input, and gives its number.
    pub fn number(&mut self, hint: Name, ty: Type, role: Role) -> usize {
        let value = if role == Role::Setting { self.next_size() } else { 1 };
        let name = Name::new(&self.fresh(hint));
        self.numbers.push(Number {
            name,
            ty: ty.bare(),
            role,
            is_early: self.is_early,
            value,
            step: 1,
            most: MAX_INDEX,
        });
        self.numbers.len() - 1
    }

    pub fn next_size(&self) -> i64 {
        let sizes = SIZES.iter().map(|factor| 64 * factor);
        sizes.clone().find(|&size| self.numbers.iter().all(|number| number.value != size)).unwrap_or(64)
    }

    /// A variable of this type that lies where the value does.
    pub fn value(&mut self, hint: Name, ty: Type) -> String {
        let ty = self.type_name(ty.bare());
        self.declare_once(hint, |name| format!("{ty} &{name} = *({ty} *)&{VALUE};"))
    }

    pub fn value_pointer(&mut self, hint: Name, element: Type) -> String {
        let ty = self.type_name(element.bare());
        self.declare_once(hint, |name| format!("{ty} *{name} = ({ty} *)&{VALUE};"))
    }

    fn declare_once(&mut self, hint: Name, declaration: impl Fn(&str) -> String) -> String {
        if self.sections[1].contains(&declaration(hint.as_str())) {
            return hint.to_string();
        }
        let name = self.fresh(hint);
        self.line(declaration(&name));
        name
    }

    pub fn values(&self) -> Vec<i64> {
        self.numbers.iter().map(|number| number.value).collect()
    }

    /// The statements that build the object, and those that build the arguments.
    pub fn text(&self, evaluator: &Evaluator<'_>, focus: Focus) -> [String; 2] {
        let (mut before, mut after) = <([String; 2], [String; 2])>::default();
        let name_of =
            |ty: Type| self.types.iter().find(|(_, known)| *known == ty).map_or("void", |(name, _)| name.as_str());
        for (index, memory) in self.memories.iter().enumerate() {
            let (section, own) = (usize::from(!memory.is_early), Buffer::Other(index as u32));
            let target = match focus.value {
                _ if focus.buffer == Some(own) => BUFFER.into(),
                Carried::One(number) if number == index => format!("&{VALUE}"),
                Carried::AllButBuffer if focus.buffer.is_some() => format!("&{VALUE}"),
                _ => format!("addrlint_other({index})"),
            };
            let ty = name_of(memory.element);
            match (&memory.place, focus.value) {
                (Place::Table(name), _) => {
                    before[section] += &format!("{ty} *{name} = ({ty} *)addrlint_table({index}, sizeof({ty}));\n")
                }
                (Place::Pointer(name), value) => {
                    before[section] += &format!("{ty} *{name} = ({ty} *){target};\n");
                    if value == Carried::Stored {
                        before[section] += &format!("int64_t {name}_stored[{STORED_BYTES} / 8] = {{}};\n");
                        before[section] += &format!("addrlint_alias({name}, {name}_stored, {STORED_BYTES});\n");
                    }
                }
                (Place::Member(address, size), Carried::Stored) => {
                    after[section] += &format!("memset({address}, 0, {size});\n")
                }
                (Place::Member(address, size), _) => {
                    after[section] += &format!("addrlint_alias({address}, {target}, {size});\n")
                }
            }
        }
        if let Carried::Object(size) = focus.value {
            after[0] += &format!("addrlint_alias(&{OBJECT}, &{VALUE}, {size});\n");
        }
        if let Some(Buffer::Static(number)) = focus.buffer {
            after[0] += &match evaluator.describe_static(number).0 {
                Some(name) => format!("addrlint_alias(&::{name}, {BUFFER}, sizeof(::{name}));\n"),
                None => format!("addrlint_alias(addrlint_static({number}), {BUFFER}, {STATIC_BYTES});\n"),
            };
        }
        [0, 1].map(|section| format!("{}{}\n{}", before[section], self.sections[section].join("\n"), after[section]))
    }
}

#[rustfmt::skip]
fn is_keyword(word: &str) -> bool {
    matches!(word,
        "auto" | "bool" | "break" | "case" | "char" | "class" | "const" | "default" | "delete" | "do" | "double" | "else"
        | "float" | "for" | "if" | "int" | "long" | "new" | "operator" | "private" | "public" | "register" | "return"
        | "short" | "signed" | "static" | "struct" | "switch" | "template" | "this" | "union" | "unsigned" | "while")
}
