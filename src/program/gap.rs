//! Why something was not checked. Every limit and everything that is not understood leaves a [`Gap`], which becomes an
//! unknown check. Logic tells gaps apart by variant. They are put into words here, and nowhere else.

use std::fmt;

use crate::ir::{Name, Obstacle};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gap {
    /// Code that was not parsed, or that the evaluator does not model.
    Code(Obstacle),
    /// A name, with its qualifiers, that no file in reach declares.
    NotFound(String),
    /// A declaration that is in reach, but lacks a part that it may have elsewhere.
    Incomplete(String),
    /// A name that stands for something else than its use needs.
    Misused {
        name: String,
        needed: &'static str,
    },
    /// An address, a size or a branch that comes from memory whose contents are not known.
    Data(&'static str),
    /// A route that has code, and touches no memory that is watched.
    NothingSeen,
    Limit(Limit, usize),
    /// Undefined behaviour at every value that was tried.
    Undefined(&'static str),

    /// No recipe gives a value for this template parameter.
    NoArgument(Name),
    NoRecipe,
    /// The class rejects what every recipe gives, for this reason.
    NoLegalInstance(String),
    /// The family has no way to do this with the class.
    NoWayTo(&'static str),
    NoElementType(String),
    /// A template parameter is asked for a member that no type in reach has.
    NoProvider {
        parameter: Name,
        member: Name,
    },
    /// No argument, or no instance, of this description was found that the code takes.
    CannotBuild(String),

    /// An operation on a value whose type is not known. The gap that the value comes from says more.
    UnknownType,
    /// A variable or a parameter whose type is not in reach.
    UnknownTypeOf(Name),
    /// Several overloads fit an argument whose type is not known.
    TiedOverloads(Name),
    /// A kernel in a language that has no lowering.
    Language(&'static str),
    /// An argument of a launch of which the host code says nothing, by its parameter.
    UnknownArgument(Name),
    /// The kernel refuses every input that was tried, for this reason.
    Refused(String),
    /// A run shows a fault, and it cannot be told whether its inputs are legal.
    UnsureFault,
    /// An instruction of inline PTX, by its opcode.
    Instruction(Name),
    /// A copy by a tensor map of which the host code does not say what it holds.
    UnknownTensorMap,
    /// An operation that CuTe does not define for its operands, or whose result's nesting only a run could tell.
    Layout,
    /// Only a protocol of flags or atomics can order two accesses.
    Protocol,
    /// A variable of a loop whose turns were skipped.
    NoFixedStep,

    NoKernel(String),
    LaunchNotReached,
    /// A call that did not come back, so that what follows it ran without its effects.
    NoReturn,
    Recursion(Name),
    /// A function that names the one in question, and was not seen to call it.
    CallerNotFollowed(Name),
    /// Other files may call the function, and were not searched.
    CallersElsewhere,
    /// An instance of a launch whose arguments each came up before, in other instances.
    Combination,
    /// An explicit instantiation whose arguments were not run.
    Instantiation,
    /// A call that was not run, since earlier ones of its function had told nothing.
    IdleCall(Name),
    /// A dispatch macro has more copies of a large lambda than were written out.
    OmittedCopy,
    /// A value of which nothing is known, by its name or its description.
    DependsOn(String),
    UnknownCondition(String),
    UnknownLaunchSize(String),
    NoLegalValues,
    /// A rule cannot tell a fault from intent here. Each rule has its own words for why.
    Ambiguous(&'static str),
}

/// What a cap counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    Nesting,
    Instantiation,
    CallDepth,
    RouteSteps,
    HostSteps,
    HelperSteps,
    KernelSteps,
    LaunchSteps,
    Allocations,
    Formulas,
    Lanes,
    OrderedLanes,
    Teams,
    SearchSteps,
    LoopRounds,
    Overloads,
    Cases,
    Instances,
    InstanceSteps,
    Configurations,
    Flags,
    Choices,
    Items,
    Bases,
    Pairs,
    Movers,
    Inputs,
    Bytes,
    Callers,
    CallingFiles,
    Accesses,
    Transfers,
    StridedAddresses,
    Products,
    Positions,
    FormulaParts,
}

impl Gap {
    pub fn construct(what: &'static str) -> Gap {
        Gap::Code(Obstacle::Construct(what))
    }

    pub fn is_unparsed(&self) -> bool {
        matches!(self, Gap::Code(obstacle) if obstacle.is_unparsed())
    }

    /// Whether more work would close it.
    pub fn is_limit(&self) -> bool {
        matches!(self, Gap::Limit(..) | Gap::Combination | Gap::IdleCall(_) | Gap::OmittedCopy | Gap::CallersElsewhere)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gap::Code(Obstacle::Construct(what)) => write!(out, "cannot follow {what}"),
            Gap::Code(unparsed) => write!(out, "{unparsed}"),
            Gap::NotFound(name) => write!(out, "cannot find `{name}`"),
            Gap::Incomplete(what) => out.write_str(what),
            Gap::Misused { name, needed } => write!(out, "cannot follow `{name}` as {needed}"),
            Gap::Data(what) => write!(out, "cannot follow {what} that depends on data or on an uninitialized value"),
            Gap::NothingSeen => out.write_str("it touches no memory that addrlint can see"),
            Gap::NoProvider { parameter, member } => {
                write!(
                    out,
                    "no instance is written, and no type in reach has the `{member}` that is asked of `{parameter}`"
                )
            }
            Gap::CannotBuild(what) => write!(out, "cannot make up {what}"),
            Gap::Limit(limit, most) => write!(out, "past the limit of {most} {}", limit.counts()),
            Gap::NoArgument(parameter) => write!(out, "no recipe gives the template parameter `{parameter}`"),
            Gap::NoRecipe => out.write_str("no recipe fits the template's parameters"),
            Gap::NoLegalInstance(why) => write!(out, "no recipe gives a legal instance: {why}"),
            Gap::NoWayTo(what) => write!(out, "the family has no way to {what} this class"),
            Gap::NoElementType(why) => write!(out, "cannot tell its element type: {why}"),
            Gap::UnknownType => out.write_str("cannot follow a value of unknown type"),
            Gap::UnknownTypeOf(name) => write!(out, "cannot find the type of `{name}`"),
            Gap::TiedOverloads(name) => write!(out, "cannot tell which overload of `{name}` is called"),
            Gap::Language(name) => write!(out, "cannot run a kernel in {name}"),
            Gap::UnknownArgument(name) => write!(out, "cannot tell what the launch passes as `{name}`"),
            Gap::Refused(why) => write!(out, "the kernel refuses the inputs that were tried: {why}"),
            Gap::UnsureFault => out.write_str("this access goes wrong at made-up inputs, which may not be legal"),
            Gap::Instruction(opcode) => write!(out, "cannot follow the instruction `{opcode}`"),
            Gap::Layout => out.write_str("cannot work out this layout"),
            Gap::UnknownTensorMap => out.write_str("cannot tell what this tensor map describes"),
            Gap::Protocol => out.write_str("cannot tell whether flags, atomics or other blocks order this access"),
            Gap::NoFixedStep => out.write_str("cannot skip to the last turns of this loop"),
            Gap::NoKernel(name) => write!(out, "cannot find the kernel `{name}`"),
            Gap::LaunchNotReached => out.write_str("no way through its function leads to it"),
            Gap::NoReturn => out.write_str("cannot follow a call to its end"),
            Gap::Recursion(function) => write!(out, "cannot follow the recursion of `{function}`"),
            Gap::CallerNotFollowed(caller) => write!(out, "cannot follow `{caller}` to its call"),
            Gap::CallersElsewhere => out.write_str("its callers in other files are not followed"),
            Gap::Combination => out.write_str("an instance that only combines the arguments of others is not run"),
            Gap::Instantiation => out.write_str("an explicit instantiation of it is not run"),
            Gap::IdleCall(function) => write!(out, "`{function}` is not run again, since its calls have told nothing"),
            Gap::OmittedCopy => out.write_str("a macro repeats a large lambda, and not every copy is run"),
            Gap::DependsOn(value) => write!(out, "it depends on {}", quoted(value)),
            Gap::UnknownCondition(value) => {
                write!(out, "a condition on the way is unknown: it depends on {}", quoted(value))
            }
            Gap::UnknownLaunchSize(name) => write!(out, "cannot follow `{name}`"),
            Gap::NoLegalValues => out.write_str("found no values that pass the checks before it"),
            Gap::Ambiguous(why) | Gap::Undefined(why) => out.write_str(why),
        }
    }
}

impl Limit {
    fn counts(self) -> &'static str {
        match self {
            Limit::Nesting => "levels of nested templates, statements or expressions",
            Limit::Instantiation => "steps of instantiation",
            Limit::CallDepth => "nested calls",
            Limit::RouteSteps => "steps in one route",
            Limit::HostSteps => "steps of host code",
            Limit::HelperSteps => "steps in a helper",
            Limit::KernelSteps => "steps in a kernel",
            Limit::LaunchSteps => "steps in a simulated launch",
            Limit::Formulas => "values and conditions in one entry point",
            Limit::Allocations => "buffers in one launch",
            Limit::Lanes => "elements in one block of values",
            Limit::OrderedLanes => "accessed elements that are compared for races",
            Limit::Teams => "groups of threads that wait at different places",
            Limit::SearchSteps => "steps in the search for values",
            Limit::LoopRounds => "runs of a loop's body",
            Limit::Overloads => "overloads",
            Limit::Cases => "cases of one call or launch",
            Limit::Instances => "instances of one launch",
            Limit::InstanceSteps => "steps in the instances of one launch",
            Limit::Configurations => "configurations",
            Limit::Flags => "flags that choose an index",
            Limit::Choices => "values that one variable may hold",
            Limit::Items => "items in a list",
            Limit::Pairs => "overloads of one pair",
            Limit::Movers => "methods that may move an object",
            Limit::Bases => "base classes",
            Limit::Inputs => "integers among a law's inputs",
            Limit::Bytes => "bytes in one access or buffer",
            Limit::Callers => "callers",
            Limit::CallingFiles => "files that may hold a caller",
            Limit::Accesses => "accesses",
            Limit::Transfers => "copies, fills and allocations",
            Limit::StridedAddresses => "strided addresses",
            Limit::Products => "32-bit products",
            Limit::Positions => "positions of one access or layout",
            Limit::FormulaParts => "parts of one formula",
        }
    }
}

/// The user's own expression in back quotes, or a description such as "a result of inline assembly" as it is.
fn quoted(value: &str) -> String {
    let first_word = value.split_once(' ').map_or("", |(first, _)| first);
    let is_description = ["a", "an", "the", "one", "what", "whether"].contains(&first_word);
    if is_description { value.into() } else { format!("`{value}`") }
}
