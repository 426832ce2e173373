//! What packs say of a call, a member or a name, with the placeholders that `docs/packs.md` lists bound.

use std::fmt;
use std::rc::Rc;

use super::Flow;
use super::value::scope::{Entity, Scope};
use super::value::{Argument, Place, Ty, Value};
use crate::ir::{Expr, Name};
use crate::source::Span;
use crate::symbolic::IntType;

/// A way to use a name. It is spelled as the key of a pack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    Call(Name),
    Method(Name),
    /// A method with template arguments.
    Template(Name),
    Value(Name),
    Construction(Name),
    /// A call of an unknown function whose first argument points to a type.
    Handed(Name),
    /// Of a type, by its name.
    Member(Name, Name),
    Element(Name, Name),
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Usage::Call(name) => write!(formatter, "{name}"),
            Usage::Method(name) => write!(formatter, ".{name}"),
            Usage::Template(name) => write!(formatter, ".{name}<>"),
            Usage::Value(name) => write!(formatter, "{name}="),
            Usage::Construction(name) => write!(formatter, "{name}{{}}"),
            Usage::Handed(name) => write!(formatter, "({name})"),
            Usage::Member(ty, name) => write!(formatter, "{ty}.{name}"),
            Usage::Element(ty, name) => write!(formatter, "{ty}.{name}[]"),
        }
    }
}

#[derive(Clone, Copy)]
enum Placeholder {
    Argument(usize),
    TemplateArgument(usize),
    ArgumentsFrom(usize),
    Types,
    This,
    Digits,
}

const PLACEHOLDERS: [(&str, Placeholder); 22] = {
    use Placeholder::{Argument, ArgumentsFrom, Digits, TemplateArgument, This, Types};
    [
        ("_0", Argument(0)),
        ("_1", Argument(1)),
        ("_2", Argument(2)),
        ("_3", Argument(3)),
        ("_4", Argument(4)),
        ("_5", Argument(5)),
        ("_6", Argument(6)),
        ("_7", Argument(7)),
        ("_8", Argument(8)),
        ("_9", Argument(9)),
        ("T0", TemplateArgument(0)),
        ("T1", TemplateArgument(1)),
        ("T2", TemplateArgument(2)),
        ("T3", TemplateArgument(3)),
        ("_all", ArgumentsFrom(0)),
        ("_after_0", ArgumentsFrom(1)),
        ("_after_1", ArgumentsFrom(2)),
        ("_after_3", ArgumentsFrom(4)),
        ("_after_4", ArgumentsFrom(5)),
        ("_types", Types),
        ("_this", This),
        ("_digits", Digits),
    ]
};

/// What a pack says of a key.
#[derive(Clone, Copy)]
pub struct Told<'a> {
    pub expr: &'a Expr,
    pub text: &'a str,
    /// Whether it wins over a real definition.
    pub wins: bool,
}

pub struct Prepared<'a> {
    told: Told<'a>,
    /// The placeholders that its text may hold.
    used: Vec<(Name, Placeholder)>,
    scope: Rc<Scope<'a>>,
}

impl<'a> Flow<'a, '_> {
    /// What a pack makes of a usage, if one speaks of it.
    pub(super) fn by_pack(
        &mut self,
        usage: Usage,
        this: Option<&Place<'a>>,
        arguments: &[Entity<'a>],
        args: &[Argument<'a>],
        span: Span,
    ) -> Option<Place<'a>> {
        let meaning = Rc::clone(self.meaning(usage, args.len())?);
        let scope = if meaning.used.is_empty() { Rc::clone(&meaning.scope) } else { Scope::inside(&meaning.scope) };
        let passed = |(place, span): &Argument<'a>| Entity::Argument(place.clone(), *span);
        for &(name, placeholder) in &meaning.used {
            let entity = match placeholder {
                Placeholder::Argument(index) => args.get(index).map_or(Entity::Place(Place::default()), passed),
                Placeholder::TemplateArgument(index) => arguments.get(index).cloned().unwrap_or(Entity::Type(Ty::Void)),
                Placeholder::ArgumentsFrom(first) => Entity::Pack(args.iter().skip(first).map(passed).collect()),
                Placeholder::Types => Entity::Pack(arguments.into()),
                Placeholder::This => Entity::Place(this.cloned().unwrap_or_default()),
                Placeholder::Digits => {
                    let digits = usage.to_string().trim_start_matches('_').trim_end_matches(['{', '}']).parse();
                    Entity::Place(Place::Temporary(Value::Int(self.constant(digits.unwrap_or(0), IntType::I32, span))))
                }
            };
            scope.bind(name, entity);
        }
        self.site = self.here(span);
        // A word that does not apply to its arguments gives nothing, and the call is then as unknown as any other.
        match self.within(scope, |flow| flow.place(meaning.told.expr)) {
            Place::Temporary(Value::Void) => None,
            place => Some(place),
        }
    }

    /// What a pack says of a usage with this many arguments.
    pub(super) fn told(&mut self, usage: Usage, arguments: usize) -> Option<Told<'a>> {
        self.meaning(usage, arguments).map(|meaning| meaning.told)
    }

    fn meaning(&mut self, usage: Usage, arguments: usize) -> Option<&Rc<Prepared<'a>>> {
        let prepare = || {
            let key = usage.to_string();
            let told = self.library.meaning(&format!("{key}/{arguments}")).or_else(|| self.library.meaning(&key))?;
            let used = PLACEHOLDERS
                .iter()
                .filter(|(name, _)| told.text.contains(*name))
                .map(|(name, placeholder)| (Name::new(name), *placeholder));
            Some(Rc::new(Prepared { told, used: used.collect(), scope: Scope::of_namespace(Name::new("")) }))
        };
        self.meanings.entry((usage, arguments)).or_insert_with(prepare).as_ref()
    }
}
