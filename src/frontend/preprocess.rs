//! Preprocesses one file as if it were the one being compiled.
//!
//! Included files give macros only. Their declarations are found through their own tokens, so that each file is
//! expanded once, however many others include it. A header that leans on its includers starts from their macros.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Tokens;
use super::condition::{Condition, Outcome};
use super::decoration::without_decoration;
use super::directive::{Directive, Kind, Packing};
use super::lexer::{MAX_TOKENS, Token, extent, join_chevrons, lex_into, too_many_tokens};
use super::macros::{Binding, Environment, Macros};
use crate::ir::Name;
use crate::source::{FileId, Span};

const MAX_INCLUDE_DEPTH: usize = 200;
/// Each branch of an `#if` lists the conditions of all before it.
const MAX_BRANCHES: usize = 1000;

pub trait Includes {
    fn directives(&self, file: FileId) -> &[Directive];
    /// The file that the directive at `index` of `file` includes.
    fn target(&self, file: FileId, index: usize) -> Option<FileId>;
    /// The files that the compiler's command includes before the first line.
    fn forced(&self, file: FileId) -> Vec<FileId>;
}

/// An `#include`, by its file and its index among that file's directives. A way to a header lists them outermost first.
pub type Site = (FileId, usize);

/// Code that was left out, but that some build could compile.
#[derive(Clone, Debug)]
pub struct Branch {
    pub span: Span,
    /// The conditions that lead here, outermost first, each with the value that it must have.
    pub conditions: Vec<(String, bool)>,
}

pub struct Preprocessed {
    pub tokens: Arc<Tokens>,
    pub left_out: Vec<Branch>,
    /// The files that it includes in the branches that are taken.
    pub includes: Vec<FileId>,
}

/// An `#if` that the source cannot decide takes its value from `assumed`, else as if unknown macros were absent
/// and CUDA were switched on, in a recent version.
/// The error is the cause, worded to follow the file's name.
pub fn preprocess<'a>(
    file: FileId,
    text: &str,
    includes: &'a dyn Includes,
    (given, way): (&'a Macros, &[Site]),
    assumed: &[(String, bool)],
) -> Result<Preprocessed, String> {
    let mut walker = Walker { includes, assumed, environment: Environment::new(given), seen: FxHashSet::default() };
    walker.arrive(file, way)?;
    let (mut groups, mut list, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    let directives = includes.directives(file);
    let (mut start, mut count, mut unexpanded, mut included) = (0, 0, Vec::new(), includes.forced(file));
    let (mut packing, mut pushed) = (None, Vec::new());
    for index in 0..=directives.len() {
        let end = directives.get(index).map_or(text.len(), |directive| directive.range.start);
        if is_active(&groups) {
            let before = unexpanded.len();
            unexpanded.reserve((end - start) / 6);
            lex_into(text, start..end, &mut unexpanded);
            if let Some(alignment) = packing {
                super::attributes::pack(&mut unexpanded, before, alignment);
            }
            count += unexpanded.len() - before;
            if count > MAX_TOKENS {
                return Err(too_many_tokens());
            }
        } else {
            left_out.extend(branch(file, text, start..end, &groups));
        }
        // A `#pragma` or an `#if` may stand among a macro's arguments, so only a change of the macros ends a stretch.
        let kind = directives.get(index).map(|directive| &directive.kind);
        if matches!(kind, None | Some(Kind::Define(..) | Kind::Undefine(_) | Kind::Include(_))) {
            list.reserve(unexpanded.len());
            walker.environment.expand(&unexpanded, &mut list)?;
            unexpanded.clear();
        }
        match kind.filter(|_| is_active(&groups)) {
            Some(&Kind::Pack(Packing::Set(alignment))) => packing = alignment,
            Some(&Kind::Pack(Packing::Push(alignment))) => {
                pushed.push(packing);
                packing = alignment.or(packing);
            }
            Some(Kind::Pack(Packing::Pop)) => packing = pushed.pop().flatten(),
            _ => {}
        }
        if let Some(directive) = directives.get(index) {
            walker.apply(file, index, &mut groups, true, 0)?;
            included.extend(includes.target(file, index).filter(|_| is_active(&groups)));
            start = directive.range.end;
        }
    }
    let mut list = without_decoration(text, list);
    join_chevrons(&mut list);
    list.shrink_to_fit();
    let written_out = directives
        .iter()
        .filter(|directive| matches!(&directive.kind, Kind::Define(_, definition) if definition.holds_statements()));
    let definitions = written_out.map(|directive| directive.range.start as u32..directive.range.end as u32).collect();
    Ok(Preprocessed { tokens: Tokens::with_definitions(file, list, definitions), left_out, includes: included })
}

/// What each name expands to at the start of a file. `None` if the usual build does not come this way.
pub fn meanings<'a>(
    file: FileId,
    includes: &'a dyn Includes,
    (given, way): (&'a Macros, &[Site]),
    names: &[Name],
) -> Option<Vec<Option<Vec<Name>>>> {
    let mut walker =
        Walker { includes, assumed: &[], environment: Environment::new(given), seen: FxHashSet::default() };
    let is_taken = walker.arrive(file, way).ok()?;
    is_taken.then(|| names.iter().map(|&name| walker.environment.meaning(name)).collect())
}

/// One `#if` with its `#elif`s so far.
struct Group<'a> {
    /// The conditions met so far; the last is that of the present branch. An `#else` has no tokens.
    tests: Vec<(&'a [Token], Outcome)>,
}

impl Group<'_> {
    /// Each condition with whether it has the value that the present branch needs.
    fn needs(&self) -> impl Iterator<Item = (&[Token], Outcome, bool)> {
        let last = self.tests.len() - 1;
        self.tests.iter().enumerate().map(move |(index, &(tokens, outcome))| (tokens, outcome, index == last))
    }
}

fn is_active(groups: &[Group<'_>]) -> bool {
    groups.iter().flat_map(Group::needs).all(|(_, outcome, wanted)| (outcome.value != 0) == wanted)
}

fn branch(file: FileId, text: &str, range: Range<usize>, groups: &[Group<'_>]) -> Option<Branch> {
    let mut conditions = Vec::new();
    for (tokens, outcome, wanted) in groups.iter().flat_map(Group::needs) {
        if !outcome.certain {
            conditions.push((spelling(tokens), wanted));
        } else if (outcome.value != 0) != wanted {
            return None;
        }
    }
    let Range { start, end } = extent(text, range)?;
    Some(Branch { span: Span { file, start: start as u32, end: end as u32 }, conditions })
}

/// The value in a build with CUDA, of a condition that only asks whether this is one, as `#ifdef WITH_CUDA` does.
fn with_cuda(tokens: &[Token]) -> Option<bool> {
    let mut words =
        tokens.iter().map(|token| token.text.as_str()).filter(|word| !matches!(*word, "defined" | "(" | ")"));
    let (name, holds) = match (words.next()?, words.next(), words.next()) {
        ("!", Some(name), None) => (name, false),
        (name, None, _) => (name, true),
        _ => return None,
    };
    let verb = name.strip_suffix("_CUDA")?.rsplit('_').next()?;
    matches!(verb, "WITH" | "USE" | "HAVE" | "HAS" | "ENABLE").then_some(holds)
}

fn spelling(tokens: &[Token]) -> String {
    let words: Vec<&str> = tokens.iter().map(|token| token.text.as_str()).collect();
    words.join(" ").replace("( ", "(").replace(" )", ")").replace("! ", "!").replace("defined (", "defined(")
}

struct Walker<'a, 'b> {
    includes: &'a dyn Includes,
    assumed: &'b [(String, bool)],
    environment: Environment<'a>,
    seen: FxHashSet<FileId>,
}

impl<'a> Walker<'a, '_> {
    /// Takes in the macros that come before a file. Says whether each `#include` on the way is in a branch that is taken.
    fn arrive(&mut self, file: FileId, way: &[Site]) -> Result<bool, String> {
        self.seen.extend(way.iter().map(|site| site.0).chain([file]));
        for header in self.includes.forced(way.first().map_or(file, |site| site.0)) {
            self.include(header, true, 0)?;
        }
        let mut is_taken = true;
        for &(includer, end) in way {
            let mut groups = Vec::new();
            (0..end).try_for_each(|index| self.apply(includer, index, &mut groups, true, 1))?;
            is_taken &= is_active(&groups);
        }
        Ok(is_taken)
    }

    fn apply(
        &mut self,
        file: FileId,
        index: usize,
        groups: &mut Vec<Group<'a>>,
        certain: bool,
        depth: usize,
    ) -> Result<(), String> {
        let directives = self.includes.directives(file);
        let certain = certain && groups.iter().flat_map(Group::needs).all(|(_, outcome, _)| outcome.certain);
        match &directives[index].kind {
            // Only the file's own branches are listed, so in another no more is needed than to pair the `#endif`.
            Kind::If(_) if depth > 0 && !is_active(groups) => {
                groups.push(Group { tests: vec![(&[], Outcome { value: 0, certain: true })] });
            }
            Kind::If(condition @ Condition { tokens, .. }) => {
                let mut outcome = self.test(condition);
                // An include guard, or a default for a setting: the source decides it.
                if let ([not, _, name], Some(Kind::Define(defined, _))) =
                    (tokens.as_slice(), directives.get(index + 1).map(|next| &next.kind))
                {
                    outcome.certain |= not.text == "!" && name.text == *defined;
                }
                groups.push(Group { tests: vec![(tokens, outcome)] });
            }
            Kind::Elif(_) if groups.last().is_some_and(|group| group.tests.len() >= MAX_BRANCHES) => {
                return Err(format!("an #if with more branches than the limit of {MAX_BRANCHES}"));
            }
            Kind::Elif(condition @ Condition { tokens, .. }) => {
                let outcome =
                    if tokens.is_empty() { Outcome { value: 1, certain: true } } else { self.test(condition) };
                if let Some(group) = groups.last_mut() {
                    group.tests.push((tokens, outcome));
                }
            }
            Kind::Endif => drop(groups.pop()),
            _ if !is_active(groups) => {}
            Kind::Define(name, definition) => {
                self.environment.bind(*name, Binding { definition: Some(definition), certain, own: depth == 0 })
            }
            Kind::Undefine(name) => self.environment.bind(*name, Binding { definition: None, certain, own: false }),
            Kind::Include(_) => {
                if let Some(target) = self.includes.target(file, index) {
                    self.include(target, certain, depth)?;
                }
            }
            Kind::TooMany if depth == 0 => return Err(too_many_tokens()),
            Kind::TooMany | Kind::Pack(_) | Kind::Other => {}
        }
        Ok(())
    }

    fn include(&mut self, target: FileId, certain: bool, depth: usize) -> Result<(), String> {
        if !self.seen.insert(target) {
            return Ok(());
        }
        if depth >= MAX_INCLUDE_DEPTH {
            return Err(format!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH}"));
        }
        let (included, mut groups, mut index) = (self.includes.directives(target), Vec::new(), 0);
        while let Some(directive) = included.get(index) {
            if directive.idle_until.is_none() && !matches!(directive.kind, Kind::Other) {
                self.apply(target, index, &mut groups, certain, depth + 1)?;
            }
            index = directive.idle_until.unwrap_or(index) + 1;
        }
        Ok(())
    }

    fn test(&mut self, condition: &Condition) -> Outcome {
        let mut outcome = condition.outcome(&mut self.environment);
        if let Some(value) = with_cuda(&condition.tokens).filter(|_| !outcome.certain) {
            outcome.value = value.into();
        }
        if outcome.certain || self.assumed.is_empty() {
            return outcome;
        }
        let spelled = spelling(&condition.tokens);
        let assumed = self.assumed.iter().find(|(condition, _)| *condition == spelled);
        assumed.map_or(outcome, |&(_, value)| Outcome { value: i64::from(value), certain: false })
    }
}
