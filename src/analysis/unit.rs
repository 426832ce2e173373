//! The declarations that one file can see, served to the evaluator.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::workspace::Workspace;
use crate::classes::Comments;
use crate::frontend;
use crate::host::Trace;
use crate::ir::{Decl, DeclKind, Name, Outline, TypeExpr, Visible};
use crate::packs::{FALLBACK_FILE, INTRINSIC_FILE, Packs};
use crate::source::{self, FileId, Span};

pub struct Unit<'a> {
    workspace: &'a Workspace,
    packs: &'a Packs,
    files: Vec<FileId>,
    outlines: Vec<&'a Outline>,
    /// A name is looked for in one namespace after another.
    by_name: RefCell<FxHashMap<Name, Vec<(Name, &'a Decl)>>>,
    /// The files that only branches which are not taken include, such as the shims for another vendor's compiler.
    dormant: OnceCell<FxHashSet<FileId>>,
    own: (FileId, &'a Outline),
    is_for_kernels: bool,
}

impl<'a> Unit<'a> {
    /// `own` stands for `file`, and may be a variant of it. `extra` are files that it does not include itself.
    pub fn new(
        workspace: &'a Workspace,
        packs: &'a Packs,
        file: FileId,
        own: &'a Outline,
        extra: &[FileId],
    ) -> Unit<'a> {
        let files = workspace.closure(std::iter::once(file).chain(extra.iter().copied()));
        let outlines = workspace.outlines(&files, (file, own));
        let (by_name, dormant) = Default::default();
        Unit { workspace, packs, outlines, files, by_name, dormant, own: (file, own), is_for_kernels: false }
    }

    /// What the kernels of a trace can see: the files of the entry point, and of all that it has called.
    pub fn of_kernels(
        workspace: &'a Workspace,
        packs: &'a Packs,
        (file, own): (FileId, &'a Outline),
        trace: &Trace<'_>,
    ) -> Unit<'a> {
        if trace.is_python || trace.runs.is_empty() {
            let (outlines, files, by_name, dormant) = Default::default();
            return Unit {
                workspace,
                packs,
                outlines,
                files,
                by_name,
                dormant,
                own: (file, own),
                is_for_kernels: true,
            };
        }
        let mut others: Vec<FileId> = trace.entered.iter().map(|function| function.span.file).collect();
        others.dedup();
        others.retain(|&other| !other.is_pack() && !workspace.path(other).is_some_and(crate::source::is_python));
        others.extend(workspace.sole_includer(file));
        Unit { is_for_kernels: true, ..Unit::new(workspace, packs, file, own, &others) }
    }

    /// One for each source file that has a kernel of the trace, since the constants of two such files are their own.
    pub fn for_each_source(
        workspace: &'a Workspace,
        packs: &'a Packs,
        own: (FileId, &'a Outline),
        trace: &Trace<'_>,
    ) -> Vec<(FileId, Unit<'a>)> {
        let mut homes = vec![own.0];
        let kernels = trace.runs.iter().filter_map(|run| run.kernel).filter(|kernel| !kernel.span.is_in_pack());
        for file in kernels.map(|kernel| kernel.span.file) {
            let is_source = !trace.is_python && workspace.path(file).is_some_and(|path| !source::is_header(path));
            homes.extend((is_source && !homes.contains(&file)).then_some(file));
        }
        homes.into_iter().map(|home| (home, Unit::of_kernels(workspace, packs, own, trace).led_by(home, own))).collect()
    }

    /// Puts a file and its includes before all others.
    fn led_by(self, home: FileId, own: (FileId, &'a Outline)) -> Unit<'a> {
        if home == own.0 {
            return self;
        }
        let files = self.workspace.closure([home].into_iter().chain(self.files));
        Unit { outlines: self.workspace.outlines(&files, own), files, ..self }
    }

    fn is_dormant(&self, file: FileId) -> bool {
        let find = || {
            let outline = |file: FileId| {
                if file == self.own.0 { Some(self.own.1) } else { Some(&self.workspace.parsed(file).ok()?.outline) }
            };
            let mut dormant: FxHashSet<FileId> =
                self.files.iter().flat_map(|&file| self.workspace.included(file)).collect();
            let mut pending = Vec::from_iter(
                self.files.iter().copied().filter(|file| !dormant.contains(file) || *file == self.own.0),
            );
            dormant.remove(&self.own.0);
            while let Some(file) = pending.pop() {
                pending.extend(
                    outline(file).into_iter().flat_map(|own| &own.includes).filter(|next| dormant.remove(next)),
                );
            }
            dormant
        };
        self.dormant.get_or_init(find).contains(&file)
    }

    pub fn has(&self, file: FileId) -> bool {
        self.files.contains(&file)
    }
}

impl<'a> Visible<'a> for Unit<'a> {
    fn declarations(&self, namespace: Name, name: Name) -> Vec<&'a Decl> {
        // A later pack's declarations replace an earlier one's.
        let of_packs = |layer: &'a [Outline], namespace: Name| {
            let found = layer.iter().rev().map(|outline| outline.named(namespace, name).collect::<Vec<_>>());
            found.into_iter().find(|decls| !decls.is_empty()).unwrap_or_default()
        };
        let intrinsic = of_packs(&self.packs.intrinsics, namespace);
        if !intrinsic.is_empty() && name != crate::ir::USING_NAMESPACE {
            return intrinsic;
        }
        if self.is_for_kernels && self.packs.vocabulary.stands_in_for(namespace) {
            let home = if namespace == "cuda::std" { Name::new("std") } else { namespace };
            let layers = [&self.packs.builtins, &self.packs.fallbacks].map(|layer| of_packs(layer, home));
            if let Some(stand_ins) =
                layers.into_iter().find(|own| !own.is_empty() && name != crate::ir::USING_NAMESPACE)
            {
                return stand_ins;
            }
        }
        let mut by_name = self.by_name.borrow_mut();
        let all = by_name
            .entry(name)
            .or_insert_with(|| self.outlines.iter().flat_map(|outline| outline.anywhere(name)).collect());
        let mut found: Vec<&'a Decl> =
            all.iter().filter(|(scope, _)| *scope == namespace).map(|(_, decl)| *decl).chain(intrinsic).collect();
        let is_the_toolkits =
            || [&self.packs.builtins, &self.packs.fallbacks].iter().any(|layer| !of_packs(layer, namespace).is_empty());
        if namespace == "" && !found.is_empty() && is_the_toolkits() {
            found.retain(|decl| !self.is_dormant(decl.span.file));
        }
        if found.iter().all(|decl| decl.traits.specialization || decl.only_announces()) {
            let builtins = of_packs(&self.packs.builtins, namespace);
            found.extend(if builtins.is_empty() { of_packs(&self.packs.fallbacks, namespace) } else { builtins });
        } else if self.is_for_kernels && found.iter().all(|decl| decl.kind == DeclKind::Function) {
            // A project adds overloads to CUDA's own.
            let is_rival = |own: &Decl, real: &Decl| {
                let is_of_numbers =
                    |decl: &Decl| decl.params().iter().all(|param| matches!(param.ty, TypeExpr::Builtin(_)));
                let differs = is_of_numbers(own) && !is_of_numbers(real) || own.traits.template;
                real.params().len() == own.params().len() && (real.traits.template || !differs)
            };
            let layers = [&self.packs.builtins, &self.packs.fallbacks].map(|layer| of_packs(layer, namespace));
            let mut others = layers.into_iter().find(|own| !own.is_empty()).unwrap_or_default();
            others.retain(|own| own.kind == DeclKind::Function && !found.iter().any(|real| is_rival(own, real)));
            found.extend(others);
        }
        found
    }

    fn is_stand_in(&self, decl: &Decl) -> bool {
        matches!(decl.span.file, FALLBACK_FILE | INTRINSIC_FILE)
    }

    fn classes_with(&self, member: Name) -> Vec<(Name, &'a Decl)> {
        let all = self.outlines.iter().rev().flat_map(|outline| &outline.decls);
        let has_it = |decl: &Decl| decl.kind == DeclKind::Class && decl.members_named(member).next().is_some();
        all.filter(|(_, decl)| has_it(decl)).map(|(namespace, decl)| (*namespace, decl)).collect()
    }

    fn text(&self, span: Span) -> Option<&'a str> {
        self.workspace.text(span.file).map(|text| text.slice(span.range()))
    }

    fn text_around(&self, span: Span) -> Option<&'a str> {
        self.workspace.text(span.file).map(|text| text.as_str())
    }
}

impl Comments for Workspace {
    fn comments(&self, span: Span) -> String {
        let Some(text) = self.text(span.file).map(|text| text.slice(span.range())) else { return String::new() };
        // A comment at the end of the line before belongs to what stands there.
        let own = text.split_once('\n').filter(|(first, _)| span.start > 0 && first.trim_start().starts_with('/'));
        frontend::comment_text(own.map_or(text, |(_, rest)| rest)).to_lowercase()
    }
}
