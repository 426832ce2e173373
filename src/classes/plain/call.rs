//! A function as generated text calls it, and the matching of two functions' parameters.

use super::stage::{OBJECT, Stage, holds_pointer, leaves};
use crate::ir::{Decl, Name};
use crate::lower::{Entity, Evaluator, Kind, Type};
use crate::program::{FunctionId, Outcome};

#[derive(Clone)]
pub struct Callee<'a> {
    pub decl: &'a Decl,
    pub function: FunctionId,
    pub params: Vec<Parameter>,
    pub returns: Type,
    pub has_object: bool,
    arguments: Vec<Entity<'a>>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    /// The type without a reference or `const`.
    pub bare: Type,
    pub is_optional: bool,
    /// Whether the callee can write through it.
    pub is_output: bool,
    pub sort: Sort,
}

/// What a parameter can be, going by its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Integer,
    /// A class of a few integers.
    Coordinate,
    Flag,
    Pointer(Type),
    /// A class that holds a pointer.
    Handle,
    Data,
}

/// Statements, and how a reader is shown them.
#[derive(Clone, Default)]
pub struct Text {
    pub code: String,
    pub shown: String,
}

impl Text {
    pub fn of(code: String) -> Text {
        Text { shown: code.clone(), code }
    }

    pub fn then(&self, next: &Text) -> Text {
        Text {
            code: format!("{}\n{}", self.code, next.code),
            shown: format!("{} {}", self.shown, next.shown).trim().into(),
        }
    }

    /// Puts an expression between two pieces of text.
    pub fn between(&self, before: &str, after: &str) -> Text {
        Text { code: format!("{before}{}{after}", self.code), shown: format!("{before}{}{after}", self.shown) }
    }
}

impl<'a> Callee<'a> {
    pub fn new(evaluator: &mut Evaluator<'a>, function: FunctionId, arguments: &[Entity<'a>]) -> Outcome<Callee<'a>> {
        let instance = evaluator.function(function);
        let (decl, has_object, types) = (instance.decl, instance.this.is_some(), instance.params.clone());
        let mut params = Vec::new();
        for (index, ty) in types.into_iter().enumerate() {
            let (written, target) = (&decl.params()[index.min(decl.params().len() - 1)], evaluator.referent(ty));
            let sort = sort(evaluator, target)?;
            let is_output = match sort {
                Sort::Pointer(element) => !element.is_const(),
                _ => matches!(evaluator.kind(ty), Kind::Reference { rvalue: false, .. }) && !target.is_const(),
            };
            let name = if written.variadic { Name::new(&format!("{}{index}", written.name)) } else { written.name };
            params.push(Parameter {
                name,
                ty,
                bare: target.bare(),
                is_optional: written.default.is_some(),
                is_output,
                sort,
            });
        }
        let returns = evaluator.return_type(function)?;
        Ok(Callee { decl, function, params, returns, has_object, arguments: arguments.to_vec() })
    }

    /// The call as an expression.
    pub fn call(&self, evaluator: &Evaluator<'a>, stage: &mut Stage, arguments: &[String]) -> Text {
        self.call_on(evaluator, stage, OBJECT, arguments)
    }

    pub fn call_on(&self, evaluator: &Evaluator<'a>, stage: &mut Stage, object: &str, arguments: &[String]) -> Text {
        let instance = evaluator.function(self.function);
        let name = self.decl.name;
        let [code, shown] = match instance.owner {
            Some(_) if self.has_object => [(); 2].map(|()| format!("{object}.{name}")),
            Some(class) => [format!("{}::{name}", stage.type_name(class)), name.to_string()],
            None => [
                format!(
                    "::{}",
                    evaluator.qualified_name(crate::lower::Found { decl: self.decl, scope: instance.scope })
                ),
                name.to_string(),
            ],
        };
        // Whatever follows a pack can only be deduced.
        let count = self
            .arguments
            .iter()
            .position(|argument| matches!(argument, Entity::Pack(_)))
            .map_or(self.arguments.len(), |at| at + 1);
        let flat = self.arguments[..count].iter().flat_map(|argument| match argument {
            Entity::Pack(items) => items.to_vec(),
            one => vec![one.clone()],
        });
        let (mut codes, mut spellings) = (Vec::new(), Vec::new());
        for argument in flat {
            spellings.extend(evaluator.spell_entity(&argument));
            codes.push(match argument {
                Entity::Type(ty) => stage.type_name(ty).to_string(),
                Entity::Constant(_, ty) if matches!(evaluator.kind(ty), Kind::Enum(..)) => {
                    format!("static_cast<{}>({})", stage.type_name(ty), argument.as_integer().unwrap_or(0))
                }
                _ => spellings.last().cloned().unwrap_or_default(),
            });
        }
        let list =
            |items: Vec<String>| if items.is_empty() { String::new() } else { format!("<{}>", items.join(", ")) };
        let arguments = arguments.join(", ");
        Text {
            code: format!("{code}{}({arguments})", list(codes)),
            shown: format!("{shown}{}({arguments})", list(spellings)),
        }
    }

    /// The numbers of the parameters that must be given, but for `left_out`.
    pub fn others(&self, left_out: &[usize]) -> Vec<usize> {
        (0..self.params.len()).filter(|index| !left_out.contains(index)).collect()
    }
}

impl Parameter {
    pub fn is_index(&self) -> bool {
        matches!(self.sort, Sort::Integer | Sort::Coordinate) && !self.is_output
    }

    fn fits(&self, other: &Parameter) -> bool {
        match (self.sort, other.sort) {
            (Sort::Integer, Sort::Integer) => self.bare == other.bare || !self.is_output && !other.is_output,
            (Sort::Pointer(ours), Sort::Pointer(theirs)) => {
                ours.bare() == theirs.bare() || [ours, theirs].iter().any(|side| side.bare() == Type::VOID)
            }
            // Two flags may mean anything, unless they are called the same.
            (Sort::Flag, Sort::Flag) => self.name == other.name,
            _ => self.bare == other.bare,
        }
    }
}

fn sort(evaluator: &mut Evaluator<'_>, ty: Type) -> Outcome<Sort> {
    Ok(match evaluator.kind(ty) {
        Kind::Int(_) => Sort::Integer,
        Kind::Bool => Sort::Flag,
        Kind::Pointer(element) if evaluator.is_class(element) && holds_pointer(evaluator, element).unwrap_or(false) => {
            Sort::Handle
        }
        Kind::Pointer(element) => Sort::Pointer(element),
        _ if holds_pointer(evaluator, ty)? => Sort::Handle,
        Kind::Class(_) => {
            let parts = leaves(evaluator, ty)?;
            let is_wide = |kind: Kind| matches!(kind, Kind::Int(int) if int.bits >= 32);
            if (1..=6).contains(&parts.len()) && parts.iter().all(|leaf| is_wide(evaluator.kind(leaf.ty))) {
                Sort::Coordinate
            } else {
                Sort::Data
            }
        }
        _ => Sort::Data,
    })
}

/// Which of `ours` takes the same argument as which of `theirs`: namesakes, and then the others of a type in their order.
/// What is left of each comes back too.
pub fn match_parameters(
    first: &Callee<'_>,
    second: &Callee<'_>,
    [mut ours, mut theirs]: [Vec<usize>; 2],
) -> (Vec<[usize; 2]>, [Vec<usize>; 2]) {
    let mut matched = Vec::new();
    for by_name in [true, false] {
        ours.retain(|&index| {
            let own = &first.params[index];
            let is_match = |other: &Parameter| {
                own.fits(other)
                    && if by_name {
                        own.name == other.name && own.name != ""
                    } else {
                        !own.is_optional && !other.is_optional
                    }
            };
            let found = theirs.iter().position(|&other| is_match(&second.params[other]));
            matched.extend(found.map(|at| [index, theirs.remove(at)]));
            found.is_none()
        });
    }
    matched.sort_unstable();
    (matched, [ours, theirs])
}

/// The arguments of a call, up to the first that is left to its default. `None` if a later one is given.
pub fn in_order(callee: &Callee<'_>, given: Vec<Option<String>>) -> Option<Vec<String>> {
    let count = given.iter().take_while(|argument| argument.is_some()).count();
    let rest_is_optional =
        given.iter().zip(&callee.params).skip(count).all(|(argument, param)| argument.is_none() && param.is_optional);
    rest_is_optional.then(|| given.into_iter().flatten().collect())
}
