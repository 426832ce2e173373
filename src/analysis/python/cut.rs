//! Cuts a kernel out of its module for `confirm`, with the statements that define the names it uses.
//!
//! Importing the module would run all of it, and all that it imports. An import of another module of the workspace is
//! replaced by a call of the probe's `addrlint_module`, which gives what was cut out of that one.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::functions::functions;
use super::modules::Modules;
use crate::analysis::workspace::Workspace;
use crate::findings::{Dialect, Finding, Keyword, Plan, Script};
use crate::frontend::python::spellings;
use crate::host::python::{ModuleId, Modules as _};
use crate::ir::{Decl, DeclKind, Detail, Expr, ExprKind, Name};
use crate::packs::Packs;
use crate::source::FileId;

/// How many names deep definitions are followed, and how many statements are taken.
const MAX_DEPTH: usize = 64;
const MAX_PIECES: usize = 1000;
/// An argument that is longer is no literal.
const MAX_ARGUMENT: usize = 80;

/// Gives a finding's launch its statements, or else replaces it with the reason.
pub fn fill(workspace: &Workspace, packs: &Packs, finding: &mut Finding) {
    let Some(plan) = finding.plan.as_deref_mut() else { return };
    let Plan::Launch(launch) = plan else { return };
    for (_, keyword) in
        std::iter::once(&mut launch.witness).chain(&mut launch.control).flat_map(|setup| &mut setup.keywords)
    {
        if let Keyword::Other(span, written) = keyword {
            let text = workspace.text(span.file).and_then(|text| text.as_str().get(span.range()));
            *written = text.filter(|text| text.len() <= MAX_ARGUMENT).unwrap_or("").into();
        }
    }
    let (Some(script), promises) = (&mut launch.python, boxcar::Vec::new()) else { return };
    let (files, seen, taken, pieces) = Default::default();
    let modules = Modules::new(workspace, packs, &promises);
    if let Err(reason) = (Cutter { workspace, modules, files, seen, taken, pieces }).cut(script) {
        *plan = Plan::Impossible(reason);
    }
}

struct Cutter<'a> {
    workspace: &'a Workspace,
    modules: Modules<'a>,
    files: Vec<FileId>,
    /// The dotted names that were looked up, and the statements that were taken, by where they start.
    seen: FxHashSet<(FileId, Vec<&'a str>)>,
    taken: FxHashSet<(FileId, usize)>,
    pieces: Vec<(usize, String)>,
}

/// A module of the workspace, or a name in it.
type Target = (FileId, Option<&'static str>);

impl<'a> Cutter<'a> {
    fn cut(mut self, script: &mut Script) -> Result<(), String> {
        let file = script.callee.file;
        let entry = functions(&self.workspace.module(file)?.outline)
            .into_iter()
            .find(|entry| entry.function.span == script.callee);
        let entry = entry.ok_or("the kernel's definition was not found")?;
        self.index(file);
        script.path = vec![entry.function.name.to_string()];
        match (script.dialect, &entry.around[..]) {
            (Dialect::Triton, _) => self.kernel(entry.function),
            (Dialect::Cute, []) => self.define(file, &[entry.function.name.as_str()], 0),
            (Dialect::Cute, [class]) if class.kind == DeclKind::Class => {
                script.path.insert(0, class.name.to_string());
                self.define(file, &[class.name.as_str()], 0);
            }
            _ => return Err(format!("`{}` is defined inside a function, which is not run", entry.function.name)),
        }
        if self.pieces.len() > MAX_PIECES {
            return Err(format!("the kernel needs more than {MAX_PIECES} definitions"));
        }
        let name = |&file: &FileId| Some(self.workspace.path(file)?.file_name()?.to_string_lossy().into_owned());
        script.modules = self.files.iter().map(|file| name(file).unwrap_or_default()).collect();
        script.pieces = self.pieces;
        Ok(())
    }

    /// Takes a Triton kernel with no decorator but `jit`. The witness has the values that the others would choose.
    fn kernel(&mut self, kernel: &'a Decl) {
        let (file, text) = (kernel.span.file, self.text(kernel.span.file));
        let is_jit = |decorator: &&Expr| {
            let callee = if let ExprKind::Call { callee, .. } = &decorator.kind { callee } else { *decorator };
            callee.last_name().is_some_and(|name| name == "jit")
        };
        let jit = kernel.decorators().iter().find(is_jit).and_then(|decorator| text.get(decorator.span.range()));
        let (start, end) = (kernel.doc_span.end as usize, kernel.span.end as usize);
        self.seen.insert((file, vec![kernel.name.as_str()]));
        self.define_all(file, jit.unwrap_or(""), &[], 0);
        self.define_all(file, &text[start..end], &locals(kernel), 0);
        let (indent, jit) = (&text[line_start(text, start)..start], jit.unwrap_or("__import__('triton').jit"));
        let opening = if indent.is_empty() { "" } else { "if True:\n" };
        self.add(file, format!("{opening}{indent}@{jit}\n{indent}{}", &text[start..end]));
    }

    fn define_all(&mut self, file: FileId, code: &'a str, locals: &[Name], depth: usize) {
        let words: Vec<&str> = spellings(code).collect();
        for (at, &word) in words.iter().enumerate() {
            let is_name = word.starts_with(|character: char| character.is_alphabetic() || character == '_');
            if is_name && (at == 0 || words[at - 1] != ".") && locals.iter().all(|local| *local != word) {
                let members = words[at + 1..].chunks_exact(2).take_while(|pair| pair[0] == ".").map(|pair| pair[1]);
                self.define(file, &std::iter::once(word).chain(members).collect::<Vec<_>>(), depth);
            }
        }
    }

    /// Takes what binds the first of some dotted names, after all that it needs.
    fn define(&mut self, file: FileId, dotted: &[&'a str], depth: usize) {
        let [name, members @ ..] = dotted else { return };
        if depth > MAX_DEPTH || self.pieces.len() > MAX_PIECES || !self.seen.insert((file, dotted.to_vec())) {
            return;
        }
        let decls = self.declared(file, name);
        for &decl in &decls {
            let target = self.target(decl);
            target.inspect(|&target| self.follow(target, members, depth));
            match target {
                Some(target) if self.is_outermost(decl) => self.link(file, name, target),
                _ => self.statement(decl, depth),
            }
        }
        if !decls.is_empty() {
            return;
        }
        for star in self.declared(file, "*") {
            match self.target(star) {
                Some((source, _)) if self.provides(source, name, 0) => {
                    let target = (source, Some(Name::new(name).as_str()));
                    self.follow(target, members, depth);
                    self.link(file, name, target);
                }
                Some(_) => {}
                None => self.statement(star, depth),
            }
        }
    }

    /// Takes what some members of an imported name need.
    fn follow(&mut self, (file, name): Target, members: &[&'a str], depth: usize) {
        let dotted: Vec<&str> = name.into_iter().chain(members.iter().copied()).collect();
        let Some(first) = dotted.first() else { return };
        let is_package = self.workspace.path(file).is_some_and(|path| path.ends_with("__init__.py"));
        let inner = self.find(file, &format!(".{first}")).filter(|_| is_package && !self.provides(file, first, 0));
        match inner {
            Some(inner) if depth <= MAX_DEPTH => {
                self.follow((inner, None), &dotted[1..], depth + 1);
                self.link(file, first, (inner, None));
            }
            _ => self.define(file, &dotted, depth + 1),
        }
    }

    /// Takes the whole statement that a declaration is in, so that a condition on it is decided by running it.
    fn statement(&mut self, decl: &'a Decl, depth: usize) {
        let (file, text) = (decl.span.file, self.text(decl.span.file));
        let range = if self.is_outermost(decl) { decl.span.range() } else { outermost(text, decl.span.start as usize) };
        if !self.taken.insert((file, range.start)) {
            return;
        }
        let all =
            self.workspace.module(file).into_iter().flat_map(|module| &module.outline.decls).map(|(_, decl)| decl);
        let imports: Vec<&Decl> =
            all.filter(|decl| range.contains(&(decl.span.start as usize)) && import(decl).is_some()).collect();
        let own = if self.is_outermost(decl) { locals(decl) } else { Vec::new() };
        let (mut piece, mut from) = (String::new(), range.start);
        for bindings in imports.chunk_by(|a, b| a.span == b.span) {
            let (place, mut links) = (bindings[0].span.range(), Vec::new());
            for binding in bindings.iter().filter(|binding| binding.name != "*") {
                if let Some(target) = self.target(binding) {
                    self.follow(target, &[], depth);
                    links.push(self.assignment(binding.name.as_str(), target));
                }
            }
            self.define_all(file, &text[from..place.start], &own, depth + 1);
            piece += &text[from..place.start];
            piece += &if links.len() == bindings.len() { links.join("; ") } else { text[place.clone()].into() };
            from = place.end;
        }
        let rest = text.get(from..range.end).unwrap_or("");
        self.define_all(file, rest, &own, depth + 1);
        self.add(file, piece + rest);
    }

    fn link(&mut self, file: FileId, name: &str, target: Target) {
        let piece = self.assignment(name, target);
        self.add(file, piece);
    }

    fn assignment(&mut self, name: &str, (file, member): Target) -> String {
        format!(
            "{name} = addrlint_module({}){}",
            self.index(file),
            member.map_or(String::new(), |member| format!(".{member}"))
        )
    }

    fn add(&mut self, file: FileId, piece: String) {
        let piece = (self.index(file), piece);
        if !self.pieces.contains(&piece) {
            self.pieces.push(piece);
        }
    }

    fn index(&mut self, file: FileId) -> usize {
        self.files.iter().position(|&known| known == file).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        })
    }

    /// What an import leads to, if that is in the workspace.
    fn target(&self, decl: &Decl) -> Option<Target> {
        let (file, path) = (decl.span.file, import(decl)?.as_str());
        let module = self.find(file, path).map(|module| (module, None));
        let Some((parent, name)) = path.rsplit_once('.').filter(|_| decl.name != "*") else { return module };
        let parent = if parent.bytes().all(|byte| byte == b'.') { &path[..=parent.len()] } else { parent };
        match self.find(file, parent) {
            Some(parent) if module.is_none() || (parent != file && !self.declared(parent, name).is_empty()) => {
                Some((parent, Some(name)))
            }
            _ => module,
        }
    }

    fn provides(&self, file: FileId, name: &str, depth: usize) -> bool {
        let through = |star: &Decl| self.target(star).is_some_and(|(module, _)| self.provides(module, name, depth + 1));
        !self.declared(file, name).is_empty() || (depth < 3 && self.declared(file, "*").into_iter().any(through))
    }

    fn find(&self, from: FileId, path: &str) -> Option<FileId> {
        if let ModuleId::File(file) = self.modules.find(from, Name::new(path))? { Some(file) } else { None }
    }

    fn declared(&self, file: FileId, name: &str) -> Vec<&'a Decl> {
        self.modules.declared(ModuleId::File(file), Name::new(name))
    }

    fn is_outermost(&self, decl: &Decl) -> bool {
        let start = decl.span.start as usize;
        line_start(self.text(decl.span.file), start) == start
    }

    fn text(&self, file: FileId) -> &'a str {
        self.workspace.text(file).map_or("", |text| text.as_str())
    }
}

fn import(decl: &Decl) -> Option<Name> {
    let Detail::Variable(variable) = &Some(decl).filter(|decl| decl.kind == DeclKind::Variable)?.head().detail else {
        return None;
    };
    if let ExprKind::Import(path) = variable.init.exprs().first()?.kind { Some(path) } else { None }
}

/// The parameters of a function and the names that it assigns, which hide those of its module.
fn locals(function: &Decl) -> Vec<Name> {
    if function.kind != DeclKind::Function {
        return Vec::new();
    }
    let mut names: Vec<Name> = function.params().iter().map(|parameter| parameter.name).collect();
    let plain = |expression: &Expr| if let ExprKind::Name(path) = &expression.kind { path.plain() } else { None };
    let mut visit = |expr: &Expr| match &expr.kind {
        ExprKind::Assign(_, target, _) if let ExprKind::List(targets) = &target.kind => {
            names.extend(targets.iter().filter_map(plain));
        }
        ExprKind::Assign(_, target, _) => names.extend(plain(target)),
        _ => {}
    };
    function.body().statements.iter().for_each(|statement| statement.walk(&mut visit));
    // A default is evaluated in the module.
    for default in function.params().iter().filter_map(|parameter| parameter.default.as_ref()) {
        default.walk(&mut |expression| names.retain(|&name| Some(name) != plain(expression)));
    }
    names
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The statement of the module itself that holds an offset, with all of its branches.
fn outermost(text: &str, offset: usize) -> Range<usize> {
    let (mut range, mut depth) = (0..0, 0usize);
    for word in spellings(text) {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        let opens = depth == 0 && (start == 0 || text.as_bytes()[start - 1] == b'\n');
        if opens && !["elif", "else", "except", "finally"].contains(&word) {
            if start > offset {
                break;
            }
            range.start = start;
        }
        range.end = start + word.len();
        depth = (depth + usize::from(["(", "[", "{"].contains(&word)))
            .saturating_sub(usize::from([")", "]", "}"].contains(&word)));
    }
    range
}
