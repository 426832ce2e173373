//! Include folders and defines from `compile_commands.json`. The commands are read, never run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::Inputs;
use crate::analysis::{Database, Flags, macro_name};
use crate::source::{self, normalize, real_path};

pub const NAME: &str = "compile_commands.json";
/// Response files may name each other, so one command reads no more than this many.
const MAX_RESPONSE_FILES: usize = 64;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    #[serde(default)]
    command: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Folder,
    SystemFolder,
    Define,
    Undefine,
    ResponseFile,
    /// Its value is for another program, and may look like one of ours.
    Foreign,
}

const OPTIONS: [(&str, Meaning); 18] = [
    ("--include-path", Meaning::Folder),
    ("--include-directory", Meaning::Folder),
    ("-iquote", Meaning::Folder),
    ("-I", Meaning::Folder),
    ("--system-include", Meaning::SystemFolder),
    ("-isystem", Meaning::SystemFolder),
    ("-idirafter", Meaning::SystemFolder),
    ("--define-macro", Meaning::Define),
    ("-D", Meaning::Define),
    ("--undefine-macro", Meaning::Undefine),
    ("-U", Meaning::Undefine),
    ("--options-file", Meaning::ResponseFile),
    ("-optf", Meaning::ResponseFile),
    ("@", Meaning::ResponseFile),
    ("-Xcompiler", Meaning::Foreign),
    ("--compiler-options", Meaning::Foreign),
    ("-Xptxas", Meaning::Foreign),
    ("-Xlinker", Meaning::Foreign),
];

/// The error is the cause, worded to follow the file's name.
pub fn parse(text: &str, path: &Path, inputs: &mut Inputs, warnings: &mut Vec<String>) -> Result<Database, String> {
    let entries: Vec<Entry> = serde_json::from_str(text).map_err(|it| format!("not a compilation database: {it}"))?;
    let mut reader = Reader { inputs, warnings, responses: FxHashMap::default() };
    let mut units: FxHashMap<PathBuf, Arc<Flags>> = FxHashMap::default();
    let (mut distinct, mut shared) = (FxHashSet::<Arc<Flags>>::default(), None);
    for entry in entries {
        let folder = path.parent().unwrap_or(path).join(entry.directory);
        let Some(words) = entry.arguments.or_else(|| split(&entry.command)) else {
            reader.warn(format!("{}: the command for {} has an open quote", path.display(), entry.file.display()));
            continue;
        };
        let flags = reader.flags(words, &folder);
        let flags = distinct.get(&flags).cloned().unwrap_or_else(|| {
            shared = Some(shared.take().map_or_else(|| flags.clone(), |known| common(&known, &flags)));
            Arc::new(flags)
        });
        distinct.insert(Arc::clone(&flags));
        let known = units.entry(real_path(&normalize(&folder.join(entry.file))));
        known.and_modify(|known| *known = Arc::new(common(known, &flags))).or_insert(flags);
    }
    Ok(Database { units, shared: shared.unwrap_or_default() })
}

/// The folders of both, and the defines that they agree on. A macro that differs stays open, and so hides no code.
fn common(first: &Flags, second: &Flags) -> Flags {
    let more = second.include_folders.iter().filter(|it| !first.include_folders.contains(it));
    Flags {
        include_folders: first.include_folders.iter().chain(more).cloned().collect(),
        defines: first.defines.iter().filter(|it| second.defines.contains(it)).cloned().collect(),
    }
}

fn split(command: &str) -> Option<Vec<String>> {
    // On Windows a backslash parts folders, and escapes only a quote.
    if cfg!(windows) { shlex::split(&command.replace('\\', "/").replace("/\"", "\\\"")) } else { shlex::split(command) }
}

struct Reader<'r> {
    inputs: &'r mut Inputs,
    warnings: &'r mut Vec<String>,
    responses: FxHashMap<PathBuf, Vec<String>>,
}

impl Reader<'_> {
    fn flags(&mut self, mut pending: Vec<String>, folder: &Path) -> Flags {
        // nvcc takes lists where other compilers take one value.
        let is_nvcc = pending.iter().take(2).any(|it| Path::new(it).file_stem().is_some_and(|name| name == "nvcc"));
        let (mut flags, mut system, mut opened) = (Flags::default(), Vec::new(), 0);
        pending.reverse();
        while let Some(word) = pending.pop() {
            let Some((joined, meaning)) = OPTIONS.iter().find_map(|it| Some((word.strip_prefix(it.0)?, it.1))) else {
                continue;
            };
            let value = if joined.is_empty() { pending.pop().unwrap_or_default() } else { joined.into() };
            let value = value.strip_prefix('=').unwrap_or(&value);
            let values = if is_nvcc { list(value) } else { vec![value.to_string()] };
            let paths = values.iter().map(|it| normalize(&folder.join(it)));
            match meaning {
                Meaning::Folder => flags.include_folders.extend(paths),
                Meaning::SystemFolder => system.extend(paths),
                Meaning::Define | Meaning::Undefine => {
                    flags.defines.retain(|known| values.iter().all(|it| macro_name(it) != macro_name(known)));
                    flags.defines.extend(values.into_iter().filter(|_| meaning == Meaning::Define));
                }
                Meaning::ResponseFile => {
                    for path in paths.rev() {
                        opened += 1;
                        if opened > MAX_RESPONSE_FILES {
                            self.warn(format!("{}: response files include each other without end", path.display()));
                        } else {
                            pending.extend(self.response(path).into_iter().rev());
                        }
                    }
                }
                Meaning::Foreign => {}
            }
        }
        flags.include_folders.extend(system);
        flags
    }

    fn response(&mut self, path: PathBuf) -> Vec<String> {
        if let Some(known) = self.responses.get(&path) {
            return known.clone();
        }
        self.inputs.note(&path);
        let words =
            source::read(&path).and_then(|it| split(&it.text.replace('\r', "")).ok_or("it has an open quote".into()));
        let words = words.unwrap_or_else(|reason| {
            self.warn(format!("{}: cannot read this response file: {reason}", path.display()));
            Vec::new()
        });
        self.responses.entry(path).or_insert(words).clone()
    }

    fn warn(&mut self, message: String) {
        if !self.warnings.contains(&message) {
            self.warnings.push(message);
        }
    }
}

/// Splits at each comma that is neither escaped nor inside brackets or quotes.
fn list(value: &str) -> Vec<String> {
    let (mut items, mut item, mut depth, mut quoted) = (Vec::new(), String::new(), 0, false);
    for character in value.chars() {
        quoted ^= character == '"';
        depth += i32::from(character == '(') - i32::from(character == ')');
        if character != ',' || depth > 0 || quoted {
            item.push(character);
        } else if item.ends_with('\\') {
            item.replace_range(item.len() - 1.., ",");
        } else {
            items.push(std::mem::take(&mut item));
        }
    }
    items.push(item);
    items.retain(|it| !it.is_empty());
    items
}
