//! Cuts a kernel and what it uses out of its files, so that it compiles without the host code and its headers.
//!
//! What is kept is the user's own text. Declarations are followed by name. Every directive but `#include` stays, so the
//! compiler settles each macro and `#if` as it would in the whole file.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::workspace::Workspace;
use crate::findings::{Finding, LaunchPlan, Plan};
use crate::frontend::{self, spellings};
use crate::ir::{Decl, DeclKind, Name, USING_NAMESPACE};
use crate::packs::Packs;
use crate::source::{FileId, Span};

/// A kernel that uses more declarations than this stands on a library, whose headers are then included whole.
const MAX_DECLARATIONS: usize = 200;
/// What stands in a moved array's declaration in place of its name.
const MOVED: &str = "addrlint_declared";

struct File<'w> {
    id: FileId,
    text: &'w str,
    decls: &'w [(Name, Decl)],
    /// Each directive with its tokens after the `#`.
    directives: Vec<(Range<usize>, Vec<&'w str>)>,
}

/// Something that a name may stand for, by its file and its place there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Decl(usize, usize),
    Macro(usize, usize),
}

/// Gives a finding's launch its source, or else replaces it with the reason. Says whether there is one to build.
pub fn fill(workspace: &Workspace, packs: &Packs, finding: &mut Finding) -> bool {
    let Some(plan) = finding.plan.as_deref_mut() else { return false };
    let Plan::Launch(launch) = plan else { return false };
    // A compiler would take the other branch, and so run other code than was judged.
    let is_left_out = |place: Span| {
        workspace.path(place.file).is_some()
            && workspace
                .parsed(place.file)
                .is_ok_and(|parsed| parsed.left_out.iter().any(|branch| branch.span.contains(place)))
    };
    let is_compiled = !finding.related.iter().map(|related| related.span).chain([finding.span]).any(is_left_out);
    let reason = match is_compiled.then(|| source(workspace, launch)).flatten() {
        None => "it is compiled only under an open #if; settle that with -D",
        Some(source) if launch.array.is_some() && !source.contains(MOVED) => {
            "the shared array is declared where a probe cannot give it a red zone"
        }
        Some(source) => {
            launch.source = with_stand_ins(source, packs);
            return true;
        }
    };
    *plan = Plan::Impossible(reason.into());
    false
}

fn source(workspace: &Workspace, launch: &LaunchPlan) -> Option<String> {
    let home = launch.kernel.1.file;
    let closure = workspace.closure([launch.entry, home]);
    let files: Vec<File<'_>> = closure.into_iter().filter_map(|file| File::new(workspace, file)).collect();
    let cut = |files: &[File<'_>], limit: usize, includes: bool| {
        let kept = reach(files, launch, limit)?;
        let used = |at: usize| kept.iter().any(|&(Item::Decl(file, _) | Item::Macro(file, _))| file == at);
        let texts = files.iter().enumerate().filter(|(at, _)| used(*at));
        Some(
            texts
                .map(|(at, file)| file.render(workspace, launch, |decl| kept.contains(&Item::Decl(at, decl)), includes))
                .collect(),
        )
    };
    cut(&files, MAX_DECLARATIONS, false).or_else(|| cut(&[File::new(workspace, home)?], usize::MAX, true))
}

/// Adds the packs' versions of the macros that the source uses and whose headers are not in reach.
fn with_stand_ins(mut source: String, packs: &Packs) -> String {
    // A later one may use an earlier one.
    for definition in packs.decoration.iter().rev().filter_map(|definition| definition.strip_prefix(frontend::YIELDS)) {
        let (name, words) = (spellings(definition).first().copied().unwrap_or(""), spellings(&source));
        if words.contains(&name) && !words.windows(2).any(|pair| pair == ["define", name]) {
            source = format!("#define {definition}\n{source}");
        }
    }
    source
}

/// All that the kernel names, directly or not. `None` if the kernel is not there, or that is more than `limit`.
fn reach(files: &[File<'_>], launch: &LaunchPlan, limit: usize) -> Option<FxHashSet<Item>> {
    let (mut named, mut pending) = (FxHashMap::<&str, Vec<Item>>::default(), Vec::new());
    for (at, file) in files.iter().enumerate() {
        for (index, (_, decl)) in file.decls.iter().enumerate() {
            pending.extend(((decl.name, decl.span) == launch.kernel).then_some(Item::Decl(at, index)));
            file.handles(decl).into_iter().for_each(|name| named.entry(name).or_default().push(Item::Decl(at, index)));
        }
        for (index, (_, words)) in file.directives.iter().enumerate() {
            if let ["define", name, ..] = words[..] {
                named.entry(name).or_default().push(Item::Macro(at, index));
            }
        }
    }
    pending.first()?;
    let instances = [&launch.witness].into_iter().chain(&launch.control).flat_map(|setup| spellings(&setup.instance));
    let (mut words, mut kept): (Vec<&str>, FxHashSet<Item>) = (instances.collect(), FxHashSet::default());
    while kept.len() <= limit {
        for item in words.iter().filter_map(|word| named.remove(word)).flatten() {
            let wanted = match item {
                Item::Decl(at, index) => files[at].is_for_device(&files[at].decls[index].1, launch),
                Item::Macro(..) => true,
            };
            pending.extend(wanted.then_some(item));
        }
        let Some(item) = pending.pop() else { return Some(kept) };
        words = match item {
            _ if !kept.insert(item) => Vec::new(),
            Item::Macro(at, index) => files[at].directives[index].1.clone(),
            Item::Decl(at, index) => {
                let all = spellings(&files[at].text[files[at].extent(&files[at].decls[index].1)]);
                let is_member = |at: usize| at > 0 && matches!(all[at - 1], "." | "->");
                (0..all.len()).filter(|&at| !is_member(at)).map(|at| all[at]).collect()
            }
        };
    }
    None
}

impl<'w> File<'w> {
    fn new(workspace: &'w Workspace, id: FileId) -> Option<File<'w>> {
        let (text, decls) = (workspace.text(id)?.as_str(), &workspace.parsed(id).ok()?.outline.decls);
        let words = |range: Range<usize>| (range.clone(), spellings(&text[range.start + 1..range.end]));
        Some(File {
            id,
            text,
            decls,
            directives: frontend::survey(text).ok()?.directives.into_iter().map(words).collect(),
        })
    }

    /// The names whose use brings a declaration in. An operator comes with the types in its head.
    fn handles(&self, decl: &Decl) -> Vec<&'w str> {
        let name = decl.name.as_str();
        match decl.kind {
            DeclKind::Namespace | DeclKind::StaticAssert | DeclKind::Broken => Vec::new(),
            DeclKind::Enum => decl.members.iter().map(|member| member.name.as_str()).chain([name]).collect(),
            DeclKind::Function if name.starts_with("operator") => {
                let head = self.text.get(decl.name_span.end as usize..decl.doc_span.end as usize).unwrap_or("");
                let is_type =
                    |word: &&str| word.len() > 2 && !matches!(*word, "const" | "int" | "float" | "lhs" | "rhs");
                spellings(head).into_iter().filter(is_type).collect()
            }
            _ => name.split("::").take(1).collect(),
        }
    }

    /// Host functions and other kernels may share a name with one of the kernel's variables.
    fn is_for_device(&self, decl: &Decl, launch: &LaunchPlan) -> bool {
        if decl.kind != DeclKind::Function {
            return true;
        } else if decl.traits.kernel {
            return decl.name == launch.kernel.0 && !decl.traits.defined && decl.traits.template;
        }
        let start = self.extent(decl).start;
        // Any macro before its name may stand for `__device__`.
        let is_macro =
            |word: &str| word.len() > 1 && word.starts_with(char::is_uppercase) && !word.contains(char::is_lowercase);
        let marks = |word: &str| matches!(word, "__device__" | "constexpr") || is_macro(word);
        spellings(self.text.get(start..decl.name_span.start as usize).unwrap_or("")).into_iter().any(marks)
            || decl.span == decl.name_span
    }

    /// A declaration's text, with the decoration before it and the `;` after it that its span leaves out.
    fn extent(&self, decl: &Decl) -> Range<usize> {
        let span = decl.span.range();
        let before = self.directives.partition_point(|(range, _)| range.end <= span.start);
        let after_directive = before.checked_sub(1).map_or(0, |index| self.directives[index].0.end);
        let start = (decl.doc_span.start as usize).max(after_directive).min(span.start);
        let gap = self.text.get(start..span.start).unwrap_or("");
        let first = spellings(gap).first().map_or(gap.len(), |word| word.as_ptr() as usize - gap.as_ptr() as usize);
        Some(start + first..span.end).filter(|range| self.text.get(range.clone()).is_some()).unwrap_or(0..0)
    }

    /// The kept declarations among the directives. With `includes`, the headers that are in reach are included too.
    fn render(
        &self,
        workspace: &Workspace,
        launch: &LaunchPlan,
        is_kept: impl Fn(usize) -> bool,
        includes: bool,
    ) -> String {
        let mut pieces: Vec<(Range<usize>, String)> = Vec::new();
        for (index, (namespace, decl)) in self.decls.iter().enumerate() {
            let (range, mut text) = (self.extent(decl), String::new());
            if decl.name == USING_NAMESPACE {
                // All that the namespace holds may have been left out.
                let words = spellings(&self.text[range.clone()]);
                let path: String = words.into_iter().skip(2).filter(|word| *word != ";").collect();
                text = format!("namespace {} {{}}\n", path.trim_start_matches("::"));
            } else if !is_kept(index) {
                continue;
            }
            let array = launch.array.filter(|array| decl.kind != DeclKind::Variable && decl.span.contains(*array));
            let own = &self.text[range.clone()];
            let moved = array.and_then(|array| {
                with_array_moved(own, (array.start as usize).checked_sub(range.start)?, &launch.buffer)
            });
            let own = with_dynamic_shared(moved.as_deref().unwrap_or(own));
            let own = if matches!(decl.kind, DeclKind::Class | DeclKind::Enum) { own + ";" } else { own };
            text += &if *namespace == "" { own } else { format!("namespace {namespace} {{\n{own}\n}}") };
            pieces.push((range, text));
        }
        for (range, words) in &self.directives {
            let text = match words[..] {
                ["include", ..] if includes => {
                    let written = self.text[range.clone()].split(['<', '>', '"']).nth(1).unwrap_or("");
                    let path = workspace
                        .resolve(self.id, written, words.get(1) == Some(&"<"))
                        .and_then(|file| workspace.path(file));
                    path.map(|path| format!("#include \"{}\"", path.display()))
                }
                ["include" | "pragma" | "error" | "warning" | "line", ..] => None,
                _ => Some(self.text[range.clone()].to_string()),
            };
            pieces.extend(text.map(|text| (range.clone(), text)));
        }
        // One text may declare several names, and holds the directives inside it.
        pieces.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut end = 0;
        pieces.retain(|(range, _)| range.start >= end && std::mem::replace(&mut end, range.end) <= range.end);
        pieces.into_iter().map(|(_, text)| text + "\n").collect()
    }
}

/// Makes the array that is declared at `start` a reference, of the same type, to the probe's shared memory.
fn with_array_moved(text: &str, start: usize, name: &str) -> Option<String> {
    let (before, rest) = (text.get(..start)?, text.get(start..)?.strip_prefix(name)?);
    let end = spellings(rest).into_iter().find(|word| *word == ";")?.as_ptr() as usize + 1 - rest.as_ptr() as usize;
    let reference = format!("auto &{name} = *reinterpret_cast<decltype({MOVED}) *>(addrlint::Mirrored::shared());");
    Some(format!("{before}{MOVED}{} {reference}{}", &rest[..end], &rest[end..]))
}

/// Writes `extern __shared__ T name[];` as a macro of the probe's, since a host compiler has no such thing.
fn with_dynamic_shared(text: &str) -> String {
    let (words, mut result, mut done) = (spellings(text), String::new(), 0);
    let place = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
    for start in (0..words.len()).filter(|&at| words[at] == "extern") {
        let statement = words[start + 1..].split(|word| *word == ";").next().unwrap_or(&[]);
        if let ([ty @ .., name, "[", close @ "]"], true) = (statement, statement.contains(&"__shared__"))
            && let Some(before) = text.get(done..place(words[start]))
        {
            let ty: Vec<&str> = ty.iter().copied().filter(|word| *word != "__shared__").collect();
            result += &format!("{before}ADDRLINT_DYNAMIC_SHARED({name}, {})", ty.join(" "));
            done = place(close) + 1;
        }
    }
    result + &text[done..]
}
