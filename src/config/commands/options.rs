//! The compiler options that bear on preprocessing.

use crate::analysis::Search;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Gnu,
    /// Takes lists where other compilers take one value.
    Nvcc,
    Microsoft,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Folder(Search),
    Define,
    Undefine,
    Include,
    /// Read for its macros, before any that is included.
    Macros,
    ResponseFile,
    /// Options with commas between them, which the preprocessor gets after all others.
    PreprocessorList,
    PreprocessorWord,
    /// Options that nvcc hands to the host's compiler.
    HostCompiler,
    /// Its value is of no use here, and may look like an option.
    Foreign,
}

/// Their value is the next word, or follows a `=`.
const WHOLE: [(&str, Meaning); 24] = [
    ("--include-path", Meaning::Folder(Search::Plain)),
    ("--include-directory", Meaning::Folder(Search::Plain)),
    ("--include-directory-after", Meaning::Folder(Search::Last)),
    ("--system-include", Meaning::Folder(Search::System)),
    ("--define-macro", Meaning::Define),
    ("--undefine-macro", Meaning::Undefine),
    ("--include", Meaning::Include),
    ("--pre-include", Meaning::Include),
    ("--imacros", Meaning::Macros),
    ("--options-file", Meaning::ResponseFile),
    ("-optf", Meaning::ResponseFile),
    ("-Xpreprocessor", Meaning::PreprocessorWord),
    ("-Xcompiler", Meaning::HostCompiler),
    ("--compiler-options", Meaning::HostCompiler),
    ("-include-pch", Meaning::Foreign),
    ("-Xptxas", Meaning::Foreign),
    ("--ptxas-options", Meaning::Foreign),
    ("-Xlinker", Meaning::Foreign),
    ("--linker-options", Meaning::Foreign),
    ("-Xassembler", Meaning::Foreign),
    ("-o", Meaning::Foreign),
    ("-MF", Meaning::Foreign),
    ("-MT", Meaning::Foreign),
    ("-MQ", Meaning::Foreign),
];

/// Their value may also follow at once.
const PREFIXES: [(&str, Meaning); 10] = [
    ("-iquote", Meaning::Folder(Search::Quoted)),
    ("-I", Meaning::Folder(Search::Plain)),
    ("-isystem", Meaning::Folder(Search::System)),
    ("-idirafter", Meaning::Folder(Search::Last)),
    ("-D", Meaning::Define),
    ("-U", Meaning::Undefine),
    ("-include", Meaning::Include),
    ("-imacros", Meaning::Macros),
    ("-Wp,", Meaning::PreprocessorList),
    ("@", Meaning::ResponseFile),
];

/// After a `/` or a `-`.
const MICROSOFT: [(&str, Meaning); 6] = [
    ("I", Meaning::Folder(Search::Plain)),
    ("external:I", Meaning::Folder(Search::System)),
    ("imsvc", Meaning::Folder(Search::System)),
    ("D", Meaning::Define),
    ("U", Meaning::Undefine),
    ("FI", Meaning::Include),
];

impl Dialect {
    /// By the first word that names a compiler, since launchers and their arguments may stand before it.
    pub fn of(words: &[String]) -> Dialect {
        if words.iter().any(|word| word == "--driver-mode=cl") {
            return Dialect::Microsoft;
        }
        let programs = words.iter().filter(|word| !word.starts_with('-') && !word.contains('='));
        let mut known = programs.filter_map(|word| {
            let name = word.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
            let unversioned =
                name.trim_end_matches(".exe").trim_end_matches(|last: char| !last.is_alphabetic() && last != '+');
            match unversioned.rsplit('-').next()? {
                "nvcc" => Some(Dialect::Nvcc),
                "cl" => Some(Dialect::Microsoft),
                "gcc" | "g++" | "cc" | "c++" | "clang" | "clang++" | "hipcc" => Some(Dialect::Gnu),
                _ => None,
            }
        });
        known.next().unwrap_or(Dialect::Unknown)
    }

    /// What an option means, and as much of its value as is in the same word.
    pub fn option(self, word: &str) -> Option<(Meaning, &str)> {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        if let Some(&(_, meaning)) = WHOLE.iter().find(|option| option.0 == name) {
            return Some((meaning, value));
        }
        if let Some((meaning, value)) = by_prefix(&PREFIXES, word) {
            return Some((meaning, value.strip_prefix('=').unwrap_or(value)));
        }
        let (meaning, value) = by_prefix(&MICROSOFT, word.strip_prefix(['/', '-'])?)?;
        // `/Users/a.cu` is a file.
        let names_a_file = matches!(meaning, Meaning::Define | Meaning::Undefine) && name[1..].contains(['/', '.']);
        (matches!(self, Dialect::Microsoft | Dialect::Unknown) && !names_a_file).then_some((meaning, value))
    }
}

fn by_prefix<'w>(options: &[(&str, Meaning)], word: &'w str) -> Option<(Meaning, &'w str)> {
    options.iter().find_map(|&(prefix, meaning)| Some((meaning, word.strip_prefix(prefix)?)))
}
