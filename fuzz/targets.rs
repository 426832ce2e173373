//! What is fuzzed: each reader, and what must hold of its result. See `docs/fuzzing.md`.
//!
//! A target panics on a fault, and says whether its input was valid.
#![allow(clippy::unwrap_used)]

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use crate::analysis::{Results, STACK_BYTES, Snapshot};
use crate::config::{self, Choice, Inputs, Options, Project, baseline};
use crate::frontend::{self, Directive, Includes, Macros, python};
use crate::ir::{Decl, DeclKind, Outline};
use crate::packs::Packs;
use crate::report;
use crate::source::{self, FileId, Overlay, Span, Text};

/// Decodes the input as a file is decoded, and runs the target on as deep a stack as `check` has.
pub fn run(target: fn(&str) -> bool, input: &[u8]) -> bool {
    let work = || source::decode(input).is_ok_and(|decoded| target(&decoded.text));
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn assert_within(text: &str, span: Span) {
    assert!(text.get(span.range()).is_some(), "{span:?} is no part of the text");
}

/// A file whose every include leads to one copy of itself.
struct Mirror(Vec<Directive>);

impl Includes for Mirror {
    fn forced(&self, _: FileId) -> Vec<FileId> {
        Vec::new()
    }

    fn directives(&self, _: FileId) -> &[Directive] {
        &self.0
    }

    fn target(&self, _: FileId, _: usize) -> Option<FileId> {
        Some(FileId(1))
    }
}

/// Preprocesses text with its default branches, and again with the first that was left out.
fn preprocess(text: &str) -> Option<std::sync::Arc<frontend::Tokens>> {
    let includes = Mirror(frontend::directives(text, &frontend::survey(text).ok()?));
    let mut macros = Macros::default();
    ["__device__", "__host__", "__restrict__", "__launch_bounds__(...)"]
        .iter()
        .for_each(|definition| macros.define(definition));
    let plain = frontend::preprocess(FileId(0), text, &includes, (&macros, &[]), &[]).ok()?;
    plain.left_out.iter().for_each(|branch| assert_within(text, branch.span));
    if let Some(branch) = plain.left_out.first() {
        frontend::preprocess(FileId(0), text, &includes, (&macros, &[]), &branch.conditions).ok()?;
    }
    Some(plain.tokens)
}

fn declarations(outline: &Outline) -> Vec<&Decl> {
    let (mut all, mut next): (Vec<&Decl>, _) = (outline.decls.iter().map(|(_, decl)| decl).collect(), 0);
    while let Some(&decl) = all.get(next) {
        all.extend(&decl.members);
        next += 1;
    }
    all
}

/// Lowers the first declarations. Each variable of one declaration parses all of it, and a check asks for few of them.
fn lower(text: &str, outline: &Outline) {
    for decl in declarations(outline).into_iter().take(100) {
        [decl.span, decl.name_span, decl.doc_span].into_iter().for_each(|span| assert_within(text, span));
        decl.head();
        decl.decorators();
        if decl.kind == DeclKind::Function && decl.traits.defined {
            for statement in &decl.body().statements {
                statement.walk(&mut |expr| assert_within(text, expr.span));
            }
        }
    }
}

pub fn preprocessor(text: &str) -> bool {
    frontend::comment_text(text);
    assert!(frontend::statement_end(text, 0) <= text.len());
    preprocess(text).is_some()
}

pub fn cpp_lowering(text: &str) -> bool {
    let Some(tokens) = preprocess(text) else { return false };
    lower(text, &frontend::outline(text, &tokens));
    !tokens.is_damaged()
}

pub fn python_lowering(text: &str) -> bool {
    let Ok(survey) = python::survey(text) else { return false };
    assert!(python::statement_end(text, text.floor_char_boundary(text.len() / 2)) <= text.len());
    let source = python::Source::new(FileId(0), Text::new(text.into()).into());
    lower(text, &python::outline(&source, &survey));
    !source.is_damaged()
}

/// A project of one file, which is never on disk.
struct OneFile {
    project: Project,
    snapshot: Snapshot,
}

impl OneFile {
    fn named(name: &str) -> OneFile {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("target/fuzz");
        std::fs::create_dir_all(&folder).unwrap();
        let paths = vec![folder.join(name)];
        let options = Options {
            working_directory: folder,
            config: Choice::Off,
            pedantic: true,
            jobs: Some(1),
            ..Options::default()
        };
        let project = Project::load(&options, None, paths, &mut Inputs::default()).unwrap();
        let snapshot = Snapshot::open(&project.settings, &project.packs, Overlay::default()).unwrap();
        OneFile { project, snapshot }
    }

    /// Checks text as that file, and renders the results.
    fn check(&self, snapshot: &Snapshot, text: &str) -> Results {
        let mut overlay = Overlay::default();
        overlay.set(&self.project.settings.paths[0], Some(text.as_bytes().into()));
        let results = snapshot.reopened(overlay).analyze(&self.project.settings, &());
        assert!(results.summary.skipped.iter().all(|problem| !problem.reason.contains("internal error")));
        let formats = [report::short, report::json, report::sarif, report::github, report::html];
        assert!(formats.iter().all(|format| format(&results, None).is_empty() <= results.findings.is_empty()));
        assert!(!report::text(&results, None, false).is_empty() && !report::show_classes(&results, None).is_empty());
        results
    }

    fn is_checked_whole(&self, text: &str) -> bool {
        let summary = self.check(&self.snapshot, text).summary;
        summary.skipped.is_empty() && summary.partly_parsed.is_empty()
    }
}

static CUDA: LazyLock<OneFile> = LazyLock::new(|| OneFile::named("a.cu"));
static PYTHON: LazyLock<OneFile> = LazyLock::new(|| OneFile::named("a.py"));

pub fn cpp_checks(text: &str) -> bool {
    CUDA.is_checked_whole(text)
}

pub fn python_checks(text: &str) -> bool {
    PYTHON.is_checked_whole(text)
}

/// Loads a pack without the built-in ones, and checks the sample library with it.
pub fn packs(text: &str) -> bool {
    let Ok(packs) = Packs::alone(text) else { return false };
    let snapshot = Snapshot::open(&CUDA.project.settings, &packs.into(), Overlay::default()).unwrap();
    let library = [include_str!("../fixtures/panels/panels.h"), include_str!("../fixtures/rules/dropped-tail/bug.cu")];
    CUDA.check(&snapshot, &library.concat());
    true
}

pub fn baselines(text: &str) -> bool {
    baseline::parse(text).inspect_err(|reason| assert!(reason.contains("baseline"))).is_ok()
}

/// `addrlint.toml` and `compile_commands.json`.
pub fn settings(text: &str) -> bool {
    let path = CUDA.project.settings.paths[0].with_file_name("compile_commands.json");
    let database = config::parse_commands(text, &path, &mut Inputs::default(), &mut Vec::new());
    config::parse_file(text, "addrlint.toml").is_ok() || database.is_ok()
}
