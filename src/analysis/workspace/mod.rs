//! The files in reach, each read and preprocessed at most once, and only when some check needs it.

pub mod caches;
mod headers;
mod inheritance;
pub mod mentions;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Settings;
use super::preprocessing::Preprocessing;
use super::triggers::Triggers;
use crate::frontend::python::Embedded;
use crate::frontend::{self, Branch, Directive, Includes, Tokens};
use crate::ir::{Name, Outline};
use crate::packs::Packs;
use crate::source::{self, Attributes, Decoded, FileId, Overlay, Span, Stamp, Text, is_python, normalize};
use crate::timing::Phase;
use caches::{Launches, Module};
use headers::{Header, Headers};
use mentions::Mentions;

#[derive(Clone)]
pub struct Workspace {
    setup: Arc<Setup>,
    overlay: Overlay,
    files: Arc<boxcar::Vec<File>>,
    ids: Arc<Mutex<FxHashMap<PathBuf, FileId>>>,
    /// How each path was on disk when it was first looked at.
    stamps: Arc<Mutex<FxHashMap<PathBuf, Stamp>>>,
    by_name: Arc<OnceLock<FxHashMap<OsString, Vec<PathBuf>>>>,
    /// By file, as far as any was needed. This is all that a [`Batch`] does not share.
    syntax: Arc<boxcar::Vec<Syntax>>,
    /// In a batch, what earlier ones have left.
    headers: Arc<Headers>,
    /// For C++, then for Python.
    pub mentions: Arc<[Mentions; 2]>,
    pub launches: Arc<Launches>,
    pub python: Arc<caches::Cache>,
}

/// A workspace that forgets what was parsed in it when it is dropped.
pub struct Batch(pub Workspace);

/// What no edit changes.
struct Setup {
    roots: Vec<PathBuf>,
    /// Those of the roots that are repositories. Nothing above one may bear on a verdict.
    repositories: Vec<PathBuf>,
    attributes: Attributes,
    extensions: Vec<String>,
    preprocessing: Preprocessing,
    triggers: Triggers,
}

#[derive(Clone, Default)]
struct File {
    path: PathBuf,
    loaded: OnceLock<Result<Arc<Loaded>, String>>,
    targets: OnceLock<Vec<Option<FileId>>>,
    /// What batches that are gone have found wrong with it.
    damaged: OnceLock<()>,
    failure: OnceLock<String>,
}

#[derive(Default)]
struct Syntax {
    parsed: OnceLock<Result<Arc<Parsed>, String>>,
    module: OnceLock<Result<Arc<Module>, String>>,
    /// The words that its C++ has more than once.
    repeated: OnceLock<FxHashSet<Name>>,
    /// How often it was in reach of another file. The first time, that thread sets out to parse it.
    uses: AtomicU32,
}

struct Loaded {
    text: Arc<Text>,
    directives: Vec<Directive>,
    annotations: Vec<std::ops::Range<usize>>,
    /// What is parsed as C++ in a Python file.
    embedded: Option<Embedded>,
}

pub struct Parsed {
    pub tokens: Arc<Tokens>,
    pub outline: Outline,
    pub left_out: Vec<Branch>,
}

impl Workspace {
    pub fn new(settings: &Settings, packs: &Packs, roots: &[PathBuf], overlay: Overlay) -> Workspace {
        let real_roots: Vec<PathBuf> = roots.iter().map(|root| source::real_path(root)).collect();
        let setup = Setup {
            repositories: real_roots.iter().filter(|root| source::repository(root) == Some(root)).cloned().collect(),
            attributes: Attributes::new(&[roots, &real_roots].concat()),
            roots: real_roots,
            extensions: settings.extensions.clone(),
            preprocessing: Preprocessing::new(settings, packs),
            triggers: Triggers::new(packs),
        };
        Workspace::empty(Arc::new(setup), overlay)
    }

    fn empty(setup: Arc<Setup>, overlay: Overlay) -> Workspace {
        let (files, ids, stamps, by_name, syntax, headers, mentions, launches, python) = Default::default();
        Workspace { setup, overlay, files, ids, stamps, by_name, syntax, headers, mentions, launches, python }
    }

    /// The same files under another overlay. Whatever the difference cannot reach is not read or parsed again.
    pub fn fork(&self, overlay: Overlay) -> Workspace {
        let changed: Vec<&Path> = self.overlay.differences(&overlay).collect();
        let directives = |overlay: &Overlay, path: &Path| {
            let text = source::read(&overlay.file(path)).ok().filter(|_| !is_python(path))?.text;
            Some(Vec::from_iter(frontend::survey(&text).ok()?.directives.into_iter().map(|own| text[own].to_string())))
        };
        // A file that comes or goes may change where any include leads, and a directive what any header inherits.
        if !self.overlay.has_same_links(&overlay)
            || changed.iter().any(|path| self.overlay.is_file(path) != overlay.is_file(path))
            || changed.iter().any(|path| directives(&self.overlay, path) != directives(&overlay, path))
        {
            return Workspace::empty(Arc::clone(&self.setup), overlay);
        }
        // While this is held no file is added, so the copies refer only to each other.
        let ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        let mut files: Vec<File> = self.files.iter().map(|(_, file)| file.clone()).collect();
        let mut syntax: Vec<Syntax> = (0..files.len()).map(|index| self.syntax(FileId(index as u32)).copy()).collect();
        let mut includers: FxHashMap<FileId, Vec<FileId>> = FxHashMap::default();
        for (file, index) in files.iter().zip(0..) {
            for &target in file.targets.get().into_iter().flatten().flatten() {
                includers.entry(target).or_default().push(FileId(index));
            }
        }
        let mut stale: Vec<FileId> = changed.iter().filter_map(|path| ids.get(*path).copied()).collect();
        for id in &stale {
            let file = &mut files[id.0 as usize];
            *file = File { path: std::mem::take(&mut file.path), ..File::default() };
        }
        // An includer's tokens depend on the changed file's macros.
        while let Some(id) = stale.pop() {
            let file = &mut files[id.0 as usize];
            (file.damaged, file.failure, syntax[id.0 as usize]) = Default::default();
            stale.extend(includers.remove(&id).unwrap_or_default());
        }
        Workspace {
            files: Arc::new(files.into_iter().collect()),
            syntax: Arc::new(syntax.into_iter().collect()),
            ids: Arc::new(Mutex::new(ids.clone())),
            stamps: Arc::clone(&self.stamps),
            by_name: Arc::clone(&self.by_name),
            mentions: Arc::new(self.mentions.each_ref().map(|mentions| mentions.fork(&changed))),
            ..Workspace::empty(Arc::clone(&self.setup), overlay)
        }
    }

    /// The same files with nothing remembered of them.
    pub fn reopen(&self, overlay: Overlay) -> Workspace {
        Workspace::empty(Arc::clone(&self.setup), overlay)
    }

    pub fn batch(&self, headers: &Arc<Headers>) -> Batch {
        Batch(Workspace { syntax: Arc::default(), headers: Arc::clone(headers), ..self.clone() })
    }

    pub fn triggers(&self) -> &Triggers {
        &self.setup.triggers
    }

    /// Whether a file's text, or a part of it, may have a class or a pair of functions to check.
    pub fn may_hold_subjects(&self, packs: &Packs, file: FileId, text: &str) -> bool {
        let is_defined = |name: &str| {
            let key = Mentions::definition_of(name);
            self.path(file).is_some_and(|path| Mentions::of(self).files(&key, path).next().is_some())
        };
        self.triggers().may_hold_subjects(text, &packs.words, is_defined)
    }

    pub fn overlay(&self) -> &Overlay {
        &self.overlay
    }

    pub fn attributes(&self) -> &Attributes {
        &self.setup.attributes
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.setup.roots
    }

    /// Every path that was read from the disk or looked for there.
    pub fn looked_at(&self) -> Vec<PathBuf> {
        self.stamps.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
    }

    /// Whether every path that was looked at is on disk as it was then.
    pub fn is_current(&self) -> bool {
        let stamps = self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    /// One file has one number, by whatever link it is reached.
    pub fn id(&self, path: &Path) -> FileId {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(path) {
            return id;
        }
        let real = self.overlay.real_path(path);
        let id = *ids
            .entry(real.clone())
            .or_insert_with(|| FileId(self.files.push(File { path: real, ..File::default() }) as u32));
        ids.insert(path.to_path_buf(), id);
        id
    }

    /// `None` for the text of a pack.
    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.files.get(file.0 as usize).map(|file| file.path.as_path())
    }

    /// The part of a path that lies inside the workspace. Of a file outside it, that is its name.
    pub fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        let inner = self.setup.roots.iter().filter_map(|root| path.strip_prefix(root).ok());
        inner.min_by_key(|rest| rest.as_os_str().len()).or(path.file_name().map(Path::new)).unwrap_or(path)
    }

    pub fn text(&self, file: FileId) -> Option<&Arc<Text>> {
        self.loaded(file).ok().map(|loaded| &loaded.text)
    }

    pub fn embedded(&self, file: FileId) -> Option<&Embedded> {
        self.loaded(file).ok()?.embedded.as_ref()
    }

    /// Reads a file for good. The error is why it cannot be used.
    pub fn load(&self, file: FileId) -> Result<(), String> {
        self.loaded(file).map(drop)
    }

    fn loaded(&self, file: FileId) -> Result<&Loaded, String> {
        let file = self.files.get(file.0 as usize).ok_or("not a file")?;
        let loaded = file.loaded.get_or_init(|| {
            let _phase = Phase::Read.enter();
            let text = self.read(&file.path)?.text;
            if is_python(&file.path) {
                let may_have = memchr::memmem::find(text.as_bytes(), b"addrlint:").is_some();
                let annotations = if may_have { frontend::python::survey(&text)?.annotations } else { Vec::new() };
                let embedded = frontend::python::embedded(&text);
                let survey = |code: &str| Some(frontend::directives(code, &frontend::survey(code).ok()?));
                let directives = embedded.as_ref().and_then(|embedded| survey(&embedded.code)).unwrap_or_default();
                return Ok(Arc::new(Loaded { text: Arc::new(Text::new(text)), directives, annotations, embedded }));
            }
            let survey = frontend::survey(&text)?;
            let directives = frontend::directives(&text, &survey);
            Ok(Arc::new(Loaded {
                text: Arc::new(Text::new(text)),
                directives,
                annotations: survey.annotations,
                embedded: None,
            }))
        });
        loaded.as_deref().map_err(Clone::clone)
    }

    fn syntax(&self, file: FileId) -> &Syntax {
        loop {
            match self.syntax.get(file.0 as usize) {
                Some(syntax) => return syntax,
                // Another thread has the place, and is about to fill it.
                None if self.syntax.count() > file.0 as usize => std::thread::yield_now(),
                None => drop(self.syntax.push(Syntax::default())),
            }
        }
    }

    pub fn is_parsed(&self, file: FileId) -> bool {
        self.syntax(file).parsed.get().is_some()
    }

    pub fn parsed(&self, file: FileId) -> Result<&Parsed, String> {
        self.path(file).ok_or("not a file")?;
        let parsed = self
            .syntax(file)
            .parsed
            .get_or_init(|| self.headers.get(file).map_or_else(|| self.parse(file, &[]).map(Arc::new), Ok));
        parsed.as_deref().map_err(Clone::clone)
    }

    /// The declarations of those of the files that have any, with `own` in place of one of them.
    pub fn outlines<'w>(&'w self, files: &[FileId], own: (FileId, &'w Outline)) -> Vec<&'w Outline> {
        // Threads mostly need the same headers in the same order, so each first does those that no other has begun.
        let is_free = |&&file: &&FileId| file != own.0 && self.syntax(file).uses.fetch_add(1, Ordering::Relaxed) == 0;
        files.iter().filter(is_free).for_each(|&file| drop(self.parsed(file)));
        let outline = |&file: &FileId| if file == own.0 { Some(own.1) } else { Some(&self.parsed(file).ok()?.outline) };
        files.iter().filter_map(outline).collect()
    }

    /// The declarations of a Python file.
    pub fn module(&self, file: FileId) -> Result<&Module, String> {
        self.path(file).ok_or("not a file")?;
        let module = self.syntax(file).module.get_or_init(|| {
            let (_phase, text) = (Phase::Preprocess.enter(), &self.loaded(file)?.text);
            let source = frontend::python::Source::new(file, Arc::clone(text));
            Ok(Arc::new(Module {
                outline: frontend::python::outline(&source, &frontend::python::survey(text.as_str())?),
                source,
            }))
        });
        module.as_deref().map_err(Clone::clone)
    }

    /// Parses a file with some of its open `#if` conditions settled.
    pub fn parse(&self, file: FileId, assumed: &[(String, bool)]) -> Result<Parsed, String> {
        let (_phase, loaded) = (Phase::Preprocess.enter(), self.loaded(file)?);
        let text = loaded.embedded.as_ref().map_or(loaded.text.as_str(), |embedded| &embedded.code);
        let macros = self.setup.preprocessing.macros(&self.files[file.0 as usize].path);
        let mut preprocessed = frontend::preprocess(file, text, self, (macros, &[]), assumed)?;
        if let Some(way) = loaded.embedded.is_none().then(|| self.way_to(file, &preprocessed.tokens, macros)).flatten()
        {
            preprocessed = frontend::preprocess(file, text, self, (macros, &way), assumed)?;
        }
        let mut outline = frontend::outline(text, &preprocessed.tokens);
        outline.includes = preprocessed.includes;
        Ok(Parsed { outline, tokens: preprocessed.tokens, left_out: preprocessed.left_out })
    }

    /// Whether a region that some check needed did not parse.
    pub fn is_damaged(&self, file: FileId) -> bool {
        let Syntax { parsed, module, .. } = self.syntax(file);
        self.files[file.0 as usize].damaged.get().is_some()
            || matches!(parsed.get(), Some(Ok(parsed)) if parsed.tokens.is_damaged())
            || matches!(module.get(), Some(Ok(module)) if module.source.is_damaged())
    }

    /// Why a file that some check needed could not be used.
    pub fn failure(&self, file: FileId) -> Option<&str> {
        let own = || self.syntax(file).parsed.get()?.as_ref().err();
        self.files[file.0 as usize].failure.get().or_else(own).map(String::as_str)
    }

    /// The comments in a file that are addressed to addrlint.
    pub fn annotations(&self, file: FileId) -> Vec<Span> {
        let found = self.loaded(file).map_or(&[][..], |loaded| &loaded.annotations);
        found.iter().map(|range| Span { file, start: range.start as u32, end: range.end as u32 }).collect()
    }

    /// Whether C++ code has a word more than once.
    pub fn repeats(&self, file: FileId, word: Name) -> bool {
        let find = || {
            let (tokens, mut seen) =
                (frontend::spellings(self.text(file).map_or("", |text| text.as_str())), FxHashSet::default());
            tokens.into_iter().filter(|&token| !seen.insert(token)).map(Name::new).collect()
        };
        self.syntax(file).repeated.get_or_init(find).contains(&word)
    }

    /// `start` and all that it includes, in any branch, with each file after its own includes.
    pub fn closure(&self, start: impl IntoIterator<Item = FileId>) -> Vec<FileId> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        // A pack's functions lie in no file of the workspace.
        let mut pending = Vec::from_iter(start.into_iter().filter(|file| !file.is_pack()).map(|file| (file, false)));
        pending.reverse();
        while let Some((file, expanded)) = pending.pop() {
            if expanded {
                order.push(file);
            } else if seen.insert(file) {
                pending.push((file, true));
                let (written, forced) = self.targets(file).split_at(self.directives(file).len());
                pending.extend(forced.iter().chain(written).rev().flatten().map(|&target| (target, false)));
            }
        }
        order
    }

    /// The files that a file includes itself, in any branch.
    pub fn included(&self, file: FileId) -> impl Iterator<Item = FileId> {
        self.targets(file).iter().flatten().copied()
    }

    /// The includes of a file that lead nowhere, as they are written.
    pub fn unresolved(&self, file: FileId) -> impl Iterator<Item = &str> {
        let missing = self.directives(file).iter().zip(self.targets(file)).filter(|(_, target)| target.is_none());
        missing.filter_map(|(directive, _)| Some(directive.include()?.path.as_str()))
    }

    /// The folders that a compiler must search to find what this file's includes were resolved to.
    pub fn search_folders(&self, file: FileId) -> impl Iterator<Item = PathBuf> {
        self.directives(file).iter().zip(self.targets(file)).filter_map(move |(directive, target)| {
            let (include, target) = (directive.include()?, self.path((*target)?)?);
            let folder = target
                .ancestors()
                .nth(Path::new(&include.path).components().count())
                .filter(|_| target.ends_with(&include.path))?;
            (include.angled || Some(folder) != self.path(file)?.parent()).then(|| folder.to_path_buf())
        })
    }

    /// What each directive includes, and after those what the compiler's command does.
    fn targets(&self, file: FileId) -> &[Option<FileId>] {
        let File { path, targets, .. } = &self.files[file.0 as usize];
        targets.get_or_init(|| {
            let includes = self.directives(file).iter().map(Directive::include);
            let written =
                includes.map(|include| include.and_then(|include| self.resolve(file, &include.path, include.angled)));
            let forced = self.setup.preprocessing.forced_includes(path).iter().map(|header| self.id(header));
            written.chain(forced.take_while(|&header| header != file).map(Some)).collect()
        })
    }

    /// Looks beside the file, through the include folders, above the file, then for the nearest path that ends that way.
    pub fn resolve(&self, from: FileId, written: &str, angled: bool) -> Option<FileId> {
        let (from, written) = (self.path(from)?, Path::new(written));
        let beside = from.parent().filter(|_| !angled);
        let folders = beside.into_iter().chain(self.setup.preprocessing.include_folders(from, angled));
        if let Some(path) = folders.map(|folder| normalize(&folder.join(written))).find(|path| self.is_file(path)) {
            return Some(self.id(&path));
        }
        // A bare name such as <math.h> is the system's, unless an include folder has it. No system has a bare `.cuh`.
        if angled && written.components().count() == 1 && written.extension().is_none_or(|ending| ending != "cuh") {
            return None;
        }
        let above = from.ancestors().skip(1).find_map(|folder| {
            let path = normalize(&folder.join(written));
            (self.may_guess(from, folder, &path) && self.is_file(&path)).then_some(path)
        });
        above.or_else(|| self.nearest_ending(from, written)).map(|path| self.id(&path))
    }

    /// Whether `path` may be taken for an include of `from`, although no option names the `folder` that gives it.
    fn may_guess(&self, from: &Path, folder: &Path, path: &Path) -> bool {
        let Setup { roots, repositories, .. } = &*self.setup;
        if roots.iter().any(|root| folder.starts_with(root) && path.starts_with(root)) {
            return true;
        }
        // A workspace that is no repository may be one folder of a library, whose includes start with its name.
        let top = path.strip_prefix(folder).ok().and_then(|below| below.iter().next());
        top.is_some_and(|top| from.starts_with(folder.join(top)) || !roots.iter().any(|root| root.starts_with(folder)))
            && !repositories.iter().any(|root| root.starts_with(folder))
    }

    /// The file nearest to `from` whose path ends in this way. In a repository, that is its path from the top.
    pub fn nearest_ending(&self, from: &Path, ending: &Path) -> Option<PathBuf> {
        let has_ending = |path: &&PathBuf| {
            let from_tops = self.setup.repositories.iter().filter_map(|root| path.strip_prefix(root).ok());
            from_tops.max_by_key(|inner| inner.as_os_str().len()).unwrap_or(path).ends_with(ending)
        };
        let named = self.index().get(ending.file_name()?)?.iter().filter(has_ending);
        let shared = |path: &Path| path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
        named.min_by_key(|path| (std::cmp::Reverse(shared(path)), path.components().count())).cloned()
    }

    /// Every source file of the workspace, in no order.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.index().values().flatten().map(PathBuf::as_path)
    }

    /// A file's text, which is not kept.
    pub fn peek(&self, path: &Path) -> Option<String> {
        self.read(path).ok().map(|decoded| decoded.text)
    }

    /// The same, unless a program wrote it.
    pub fn peek_handwritten(&self, path: &Path) -> Option<String> {
        Some(source::read_handwritten(&self.stamped_file(path), self.attributes()).ok()??.text)
    }

    fn read(&self, path: &Path) -> Result<Decoded, String> {
        source::read(&self.stamped_file(path))
    }

    fn stamped_file(&self, path: &Path) -> source::File {
        let file = self.overlay.file(path);
        if file.is_on_disk() {
            self.stamp(path);
        }
        file
    }

    pub fn is_file(&self, path: &Path) -> bool {
        if self.overlay.file(path).is_on_disk() { self.stamp(path).is_file() } else { self.overlay.is_file(path) }
    }

    fn stamp(&self, path: &Path) -> Stamp {
        let stamps = || self.stamps.lock().unwrap_or_else(PoisonError::into_inner);
        let known = stamps().get(path).copied();
        known.unwrap_or_else(|| {
            let stamp = Stamp::of(path);
            *stamps().entry(path.to_path_buf()).or_insert(stamp)
        })
    }

    fn index(&self) -> &FxHashMap<OsString, Vec<PathBuf>> {
        self.by_name.get_or_init(|| {
            let _phase = Phase::Find.enter();
            let mut index: FxHashMap<OsString, Vec<PathBuf>> = FxHashMap::default();
            let Setup { roots, extensions, .. } = &*self.setup;
            for path in roots.iter().flat_map(|root| self.overlay.walk(root, extensions).flatten()) {
                index.entry(path.file_name().unwrap_or_default().into()).or_default().push(path);
            }
            index
        })
    }
}

impl Syntax {
    fn copy(&self) -> Syntax {
        Syntax { parsed: self.parsed.clone(), module: self.module.clone(), ..Syntax::default() }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for (id, file) in self.0.files.iter().map(|(index, file)| (FileId(index as u32), file)) {
            if self.0.is_damaged(id) {
                file.damaged.get_or_init(|| ());
            }
            if let Some(reason) = self.0.failure(id) {
                file.failure.get_or_init(|| reason.into());
            }
        }
        let header = |(index, syntax): (usize, &Syntax)| {
            let (file, uses) = (FileId(index as u32), syntax.uses.load(Ordering::Relaxed));
            let parsed = Arc::clone(syntax.parsed.get()?.as_ref().ok().filter(|_| uses > 0)?);
            Some((file, Header { parsed, bytes: self.0.text(file)?.as_str().len(), uses }))
        };
        self.0.headers.add(self.0.syntax.iter().filter_map(header));
    }
}

impl Includes for Workspace {
    fn directives(&self, file: FileId) -> &[Directive] {
        self.loaded(file).map_or(&[], |loaded| &loaded.directives)
    }

    fn target(&self, file: FileId, index: usize) -> Option<FileId> {
        self.targets(file)[index]
    }

    fn forced(&self, file: FileId) -> Vec<FileId> {
        self.targets(file)[self.directives(file).len()..].iter().flatten().copied().collect()
    }
}
