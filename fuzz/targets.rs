//! What is fuzzed: each reader, with its seeds, its dictionary and what must hold of its result.

use std::fs;
use std::path::Path;

use super::mutate::MAX_BYTES;
use crate::analysis::{Results, Snapshot};
use crate::config::{Choice, Inputs, Options, Project, baseline};
use crate::frontend::{self, Directive, Includes, Macros, python};
use crate::ir::{Decl, DeclKind, Outline};
use crate::packs::Packs;
use crate::report;
use crate::source::{FileId, Overlay, Span, Text};

pub struct Target {
    pub seeds: Vec<Vec<u8>>,
    pub dictionary: &'static str,
    /// How many inputs an ordinary test run tries.
    pub short_run: usize,
    /// Panics on a fault, and says whether the input was valid.
    pub run: Box<dyn Fn(&str) -> bool + Send>,
}

const DIRECTIVES: &str = "\n#if | \n#ifdef A\n | \n#elif | \n#else\n | \n#endif\n | \n#define A | \n#define F(x, ...) | \
    \n#undef | \n#include \"a\"\n | \n#include < | defined | defined( | # | ## | __VA_ARGS__ | ... | F( | A | ( | ) | , | ? | \
    : | ! | \" | ' | R\"x( | /* | */ | // | \\ | <<< | >>> | [[ | ]]";
const CPP: &str = "{ | } | ( | ) | [ | ] | < | > | >> | ; | , | : | :: | = | ~ | * | & | ... | -> | . | ? | template | \
    template <> | template <typename T> | typename | operator | operator() | struct | class X : X | union | enum | using | \
    typedef | namespace | extern \"C\" | friend | static | const | constexpr | auto | void | int | char | unsigned | long | \
    decltype( | sizeof | sizeof...( | alignas( | static_cast< | [&] | [&]<int N>() | if ( | else | for (;;) | while (1) | \
    do | switch (n) | case 0: | default: | break; | continue; | return | throw | this | public: | asm( | \"\" | ' | \
    __global__ | __shared__ | <<< | >>> | threadIdx.x | blockDim.x | [[ | LIB_MACRO | LIB_MACRO() | /* | \n#if A\n | \
    \n#else\n | \n#endif\n | // addrlint: ignore[ | // addrlint: assume";
const PYTHON: &str = "( | ) | [ | ] | { | } | : | , | . | = | := | * | ** | // | @ | -> | ... | ; | \\ | # | \" | ' | \"\"\" | \
    f\"{ | r\" | \n | \n     | \n\t | def f(x): | class A(A): | lambda x: | if x: | else: | elif | if x else | for x in x | \
    while True: | with x as y: | try: | except: | match x: | case _: | return | yield | await | async | assert | del | \
    global | import | from . import | as | not | and | in | is | None | True | range( | [:, None] | [::-1] | *args | \
    **kwargs | @triton.jit\n | tl.arange( | tl.load( | tl.program_id(0) | .shape | .stride() | .view(-1) | \
    .transpose(0, 1) | # addrlint: ignore[ | # addrlint: assume";
const DATA: &str = "{ | } | [ | ] | [[ | ]] | , | : | = | . | \" | ''' | \\ | \\u0000 | \\ud800 | null | true | false | \"\" | \
    [] | {} | # | * | *# | ** | $each | ( | ) | < | > | ; | :: | ../ | @ | -I | -D | --options-file";

/// The files of these kinds in some folders of the repository, and in the folder `FUZZ_SEEDS`.
fn seeds(folders: &[&str], extensions: &[&str]) -> Vec<Vec<u8>> {
    let more = std::env::var("FUZZ_SEEDS").ok();
    let folders = folders.iter().copied().chain(more.as_deref());
    let wanted =
        |path: &Path| path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known));
    let found = folders.flat_map(super::files).filter(|path| wanted(path)).map(|path| fs::read(path).unwrap());
    found.filter(|seed| seed.len() <= MAX_BYTES / 2).collect()
}

fn cpp_seeds() -> Vec<Vec<u8>> {
    seeds(&["fixtures", "kernels", "tests/data"], &["h", "cu", "cuh"])
}

/// The blocks of a language in a page of the manual.
fn examples(page: &str, language: &str) -> Vec<Vec<u8>> {
    let text = fs::read_to_string(super::repository().join(page)).unwrap();
    text.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap().into()).collect()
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
    let plain = frontend::preprocess(FileId(0), text, &includes, &macros, &[]).ok()?;
    plain.left_out.iter().for_each(|branch| assert_within(text, branch.span));
    if let Some(branch) = plain.left_out.first() {
        frontend::preprocess(FileId(0), text, &includes, &macros, &branch.conditions).ok()?;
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

pub fn preprocessor() -> Target {
    let run = |text: &str| {
        frontend::comment_text(text);
        assert!(frontend::statement_end(text, 0) <= text.len());
        preprocess(text).is_some()
    };
    let with_macros = cpp_seeds().into_iter().filter(|seed| memchr::memmem::find(seed, b"#define").is_some());
    let seeds = with_macros.chain(std::iter::repeat_n(include_bytes!("macros.h").into(), 10)).collect();
    Target { seeds, dictionary: DIRECTIVES, short_run: 2000, run: Box::new(run) }
}

pub fn scan() -> Target {
    let run = |text: &str| {
        let Some(tokens) = preprocess(text) else { return false };
        for decl in declarations(&frontend::outline(text, &tokens)) {
            [decl.span, decl.name_span, decl.doc_span].into_iter().for_each(|span| assert_within(text, span));
        }
        !tokens.is_damaged()
    };
    Target { seeds: cpp_seeds(), dictionary: CPP, short_run: 2000, run: Box::new(run) }
}

pub fn cpp_lowering() -> Target {
    let run = |text: &str| {
        let Some(tokens) = preprocess(text) else { return false };
        // Each variable of one declaration parses all of it, and a check asks for few of them.
        for decl in declarations(&frontend::outline(text, &tokens)).into_iter().take(100) {
            decl.head();
            if decl.kind == DeclKind::Function && decl.traits.defined {
                decl.body()
                    .statements
                    .iter()
                    .for_each(|statement| statement.walk(&mut |expr| assert_within(text, expr.span)));
            }
        }
        !tokens.is_damaged()
    };
    Target { seeds: cpp_seeds(), dictionary: CPP, short_run: 200, run: Box::new(run) }
}

fn python_seeds() -> Vec<Vec<u8>> {
    seeds(&["fixtures", "fuzz"], &["py"])
}

pub fn python_lowering() -> Target {
    let run = |text: &str| {
        let Ok(survey) = python::survey(text) else { return false };
        assert!(python::statement_end(text, text.floor_char_boundary(text.len() / 2)) <= text.len());
        let source = python::Source::new(FileId(0), Text::new(text.into()).into());
        for decl in declarations(&python::outline(&source, &survey)).into_iter().take(100) {
            [decl.span, decl.name_span, decl.doc_span].into_iter().for_each(|span| assert_within(text, span));
            decl.head();
            decl.decorators();
            if decl.kind == DeclKind::Function {
                decl.body()
                    .statements
                    .iter()
                    .for_each(|statement| statement.walk(&mut |expr| assert_within(text, expr.span)));
            }
        }
        !source.is_damaged()
    };
    Target { seeds: python_seeds(), dictionary: PYTHON, short_run: 200, run: Box::new(run) }
}

fn options(folder: &Path) -> Options {
    Options {
        working_directory: folder.into(),
        config: Choice::Off,
        pedantic: true,
        jobs: Some(1),
        ..Options::default()
    }
}

/// Checks text as the file that the project names, and renders the results.
fn check(project: &Project, snapshot: &Snapshot, text: &str) -> Results {
    let mut overlay = Overlay::default();
    overlay.set(&project.settings.paths[0], Some(text.as_bytes().into()));
    let results = snapshot.reopened(overlay).analyze(&project.settings, &());
    assert!(results.summary.skipped.iter().all(|problem| !problem.reason.contains("internal error")));
    let formats = [report::short, report::json, report::sarif, report::github, report::html];
    assert!(formats.iter().all(|format| format(&results, None).is_empty() <= results.findings.is_empty()));
    assert!(!report::text(&results, None, false).is_empty() && !report::show_classes(&results, None).is_empty());
    results
}

/// All of `check`, on one file of this name.
fn whole_check(name: &str) -> Box<dyn Fn(&str) -> bool + Send> {
    let folder = tempfile::tempdir().unwrap();
    let paths = vec![folder.path().join(name)];
    let project = Project::load(&options(folder.path()), None, paths, &mut Inputs::default()).unwrap();
    let snapshot = Snapshot::open(&project.settings, &project.packs, Overlay::default()).unwrap();
    Box::new(move |text| {
        let _kept = &folder;
        let summary = check(&project, &snapshot, text).summary;
        summary.skipped.is_empty() && summary.partly_parsed.is_empty()
    })
}

pub fn cpp_checks() -> Target {
    Target {
        seeds: seeds(&["fixtures"], &["h", "cu", "cuh"]),
        dictionary: CPP,
        short_run: 50,
        run: whole_check("a.cu"),
    }
}

pub fn python_checks() -> Target {
    Target { seeds: python_seeds(), dictionary: PYTHON, short_run: 50, run: whole_check("a.py") }
}

/// Loads a pack without the built-in ones, and checks the sample library with it.
pub fn packs() -> Target {
    let folder = tempfile::tempdir().unwrap();
    let paths = vec![folder.path().join("a.h")];
    let project = Project::load(&options(folder.path()), None, paths, &mut Inputs::default()).unwrap();
    let run = move |text: &str| {
        let _kept = &folder;
        let Ok(packs) = Packs::alone(text) else { return false };
        let snapshot = Snapshot::open(&project.settings, &packs.into(), Overlay::default()).unwrap();
        let library = include_str!("../fixtures/panels/panels.h");
        check(&project, &snapshot, &format!("{library}{}", include_str!("../fixtures/rules/dropped-tail/bug.cu")));
        true
    };
    let mut seeds = seeds(&["rules"], &["toml"]);
    seeds.extend(examples("docs/packs.md", "toml"));
    seeds.extend(std::iter::repeat_n(include_bytes!("../fixtures/panels/panels.toml").into(), 12));
    Target { seeds, dictionary: DATA, short_run: 50, run: Box::new(run) }
}

pub fn baselines() -> Target {
    let seed = r#"{"kind": "addrlint-baseline", "version": 1, "findings": [
        {"path": "a.h", "rule": "offset-unit", "fingerprint": "9f2c41d07be3a655", "message": "moves 4 \"bytes\""},
        {"path": "b/c.cu", "rule": "byte-count", "fingerprint": "0000000000000001", "message": ""}
    ]}"#;
    let run = |text: &str| baseline::parse(text).inspect_err(|reason| assert!(reason.contains("baseline"))).is_ok();
    Target { seeds: vec![seed.into()], dictionary: DATA, short_run: 2000, run: Box::new(run) }
}

/// `addrlint.toml` and `compile_commands.json`.
pub fn settings() -> Target {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.rsp"), "-Iinclude -DN=1 --options-file b.rsp").unwrap();
    let commands = r#"[{"directory": ".", "file": "a.cu", "command": "nvcc -I=a,b -DF(x\\,y)=\"1\" -UN -optf a.rsp"},
        {"directory": "b", "file": "../a.cu", "arguments": ["g++", "-isystem", "c", "-D", "N", "@../a.rsp"]}]"#;
    let run = move |text: &str| {
        let path = folder.path().join("compile_commands.json");
        let database = crate::config::parse_commands(text, &path, &mut Inputs::default(), &mut Vec::new());
        crate::config::parse_file(text, "addrlint.toml").is_ok() || database.is_ok()
    };
    let seeds = [examples("docs/configuration.md", "toml"), vec![commands.into()]].concat();
    Target { seeds, dictionary: DATA, short_run: 500, run: Box::new(run) }
}
