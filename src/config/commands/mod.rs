//! Include folders, defines and forced includes from `compile_commands.json`. The commands are read, never run.

mod options;
mod words;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::Inputs;
use crate::analysis::{Database, Flags, Search, absolute, macro_name};
use crate::source::{self, real_path};
use options::{Dialect, Meaning};
use words::{list, split};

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

/// The error is the cause, worded to follow the file's name.
pub fn parse(text: &str, path: &Path, inputs: &mut Inputs, warnings: &mut Vec<String>) -> Result<Database, String> {
    let entries: Vec<Entry> =
        serde_json::from_str(text).map_err(|error| format!("not a compilation database: {error}"))?;
    let mut reader = Reader { inputs, warnings, responses: FxHashMap::default(), paths: FxHashMap::default() };
    let mut units: FxHashMap<PathBuf, Arc<Flags>> = FxHashMap::default();
    let (mut distinct, mut shared) = (FxHashSet::<Arc<Flags>>::default(), None);
    for entry in entries {
        let folder = reader.path(path.parent().unwrap_or(path), &entry.directory);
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
        let known = units.entry(real_path(&absolute(&folder, &entry.file)));
        known.and_modify(|known| *known = Arc::new(common(known, &flags))).or_insert(flags);
    }
    Ok(Database { units, shared: shared.unwrap_or_default() })
}

/// The folders of both, and the defines and forced includes that they agree on. A macro that differs stays open, and so
/// hides no code.
fn common(first: &Flags, second: &Flags) -> Flags {
    fn shared<T: Clone + PartialEq>(first: &[T], second: &[T]) -> Vec<T> {
        first.iter().filter(|item| second.contains(item)).cloned().collect()
    }
    Flags {
        folders: in_search_order([&first.folders[..], &second.folders].concat()),
        defines: shared(&first.defines, &second.defines),
        forced_includes: shared(&first.forced_includes, &second.forced_includes),
    }
}

/// As in GCC, a folder that is also a system folder is searched only as that.
fn in_search_order(mut folders: Vec<(Search, PathBuf)>) -> Vec<(Search, PathBuf)> {
    let system: FxHashSet<PathBuf> =
        folders.iter().filter(|(search, _)| *search >= Search::System).map(|(_, folder)| folder.clone()).collect();
    let mut seen = FxHashSet::default();
    folders.retain(|entry| (entry.0 >= Search::System || !system.contains(&entry.1)) && seen.insert(entry.clone()));
    folders.sort_by_key(|(search, _)| *search);
    folders
}

struct Reader<'r> {
    inputs: &'r mut Inputs,
    warnings: &'r mut Vec<String>,
    responses: FxHashMap<PathBuf, Vec<String>>,
    /// Each path as it is written, and as it is meant. Most commands repeat those of the others.
    paths: FxHashMap<PathBuf, PathBuf>,
}

/// What has been read of one command.
#[derive(Default)]
struct Command {
    flags: Flags,
    macro_files: Vec<String>,
    included_files: Vec<String>,
    for_preprocessor: Vec<String>,
    responses: usize,
    is_in_host_options: bool,
}

impl Reader<'_> {
    fn flags(&mut self, words: Vec<String>, folder: &Path) -> Flags {
        let (dialect, mut command) = (Dialect::of(&words), Command::default());
        self.read(words, dialect, folder, &mut command);
        self.read(std::mem::take(&mut command.for_preprocessor), Dialect::Gnu, folder, &mut command);
        let mut flags = Flags { folders: in_search_order(command.flags.folders), ..command.flags };
        for written in command.macro_files.iter().chain(&command.included_files) {
            let searched = std::iter::once(folder).chain(flags.folders.iter().map(|(_, folder)| folder.as_path()));
            match searched.map(|folder| self.path(folder, Path::new(written))).find(|path| path.is_file()) {
                Some(path) => flags.forced_includes.push(path),
                None => self.warn(format!("{written}: a compile command includes this file, which is not there")),
            }
        }
        flags
    }

    fn read(&mut self, mut pending: Vec<String>, dialect: Dialect, folder: &Path, command: &mut Command) {
        // It stands before each word that clang hands on, also between an option and its value.
        pending.retain(|word| word != "-Xclang");
        pending.reverse();
        while let Some(word) = pending.pop() {
            let Some((meaning, joined)) = dialect.option(&word) else { continue };
            let mut value = if joined.is_empty() { pending.pop().unwrap_or_default() } else { joined.into() };
            if dialect == Dialect::Microsoft && meaning == Meaning::Define && !value.contains('=') {
                value = value.replacen('#', "=", 1);
            }
            let is_list =
                dialect == Dialect::Nvcc || matches!(meaning, Meaning::PreprocessorList | Meaning::HostCompiler);
            let values = if is_list { list(&value) } else { vec![value] };
            match meaning {
                Meaning::Folder(search) => {
                    command
                        .flags
                        .folders
                        .extend(values.iter().map(|value| (search, self.path(folder, value.as_ref()))));
                }
                Meaning::Define | Meaning::Undefine => {
                    for value in values {
                        command.flags.defines.retain(|known| macro_name(known) != macro_name(&value));
                        command.flags.defines.extend((meaning == Meaning::Define).then_some(value));
                    }
                }
                Meaning::Include => command.included_files.extend(values),
                Meaning::Macros => command.macro_files.extend(values),
                Meaning::PreprocessorList | Meaning::PreprocessorWord => command.for_preprocessor.extend(values),
                Meaning::HostCompiler if !command.is_in_host_options => {
                    let words = values.iter().flat_map(|value| split(value).unwrap_or_default());
                    command.is_in_host_options = true;
                    self.read(words.collect(), Dialect::Unknown, folder, command);
                    command.is_in_host_options = false;
                }
                Meaning::ResponseFile => {
                    for value in values.iter().rev() {
                        let path = self.path(folder, value.as_ref());
                        command.responses += 1;
                        if command.responses > MAX_RESPONSE_FILES {
                            self.warn(format!("{}: response files include each other without end", path.display()));
                        } else {
                            pending.extend(self.response(path).into_iter().rev().filter(|word| word != "-Xclang"));
                        }
                    }
                }
                Meaning::HostCompiler | Meaning::Foreign => {}
            }
        }
    }

    fn path(&mut self, folder: &Path, written: &Path) -> PathBuf {
        self.paths.entry(folder.join(written)).or_insert_with(|| absolute(folder, written)).clone()
    }

    fn response(&mut self, path: PathBuf) -> Vec<String> {
        if let Some(known) = self.responses.get(&path) {
            return known.clone();
        }
        self.inputs.note(&path);
        let words = source::read(&path)
            .and_then(|decoded| split(&decoded.text.replace('\r', "")).ok_or("it has an open quote".into()));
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
