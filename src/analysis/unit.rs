//! The declarations that one file can see, served to the evaluator.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::workspace::Workspace;
use crate::checks::Comments;
use crate::contracts::{FALLBACK_FILE, INTRINSIC_FILE, Packs};
use crate::eval::Program;
use crate::frontend;
use crate::ir::{Decl, DeclKind, Name, Outline};
use crate::source::{FileId, Span};

pub struct Unit<'a> {
    packs: &'a Packs,
    outlines: Vec<&'a Outline>,
    /// A name is looked for in one namespace after another.
    by_name: RefCell<FxHashMap<Name, Vec<(Name, &'a Decl)>>>,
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
        Unit { packs, outlines: workspace.outlines(&files, (file, own)), by_name: RefCell::default() }
    }
}

impl<'a> Program<'a> for Unit<'a> {
    fn declarations(&self, namespace: Name, name: Name) -> Vec<&'a Decl> {
        // A later pack's declarations replace an earlier one's.
        let of_packs = |layer: &'a [Outline]| {
            let found = layer.iter().rev().map(|outline| outline.named(namespace, name).collect::<Vec<_>>());
            found.into_iter().find(|decls| !decls.is_empty()).unwrap_or_default()
        };
        let intrinsic = of_packs(&self.packs.intrinsics);
        if !intrinsic.is_empty() && name != crate::ir::USING_NAMESPACE {
            return intrinsic;
        }
        let mut by_name = self.by_name.borrow_mut();
        let all =
            by_name.entry(name).or_insert_with(|| self.outlines.iter().flat_map(|it| it.anywhere(name)).collect());
        let mut found: Vec<&'a Decl> =
            all.iter().filter(|it| it.0 == namespace).map(|it| it.1).chain(intrinsic).collect();
        // These may lead to a header that is not there.
        if found.iter().all(|decl| decl.traits.specialization || decl.kind == DeclKind::Using) {
            found.extend(of_packs(&self.packs.fallbacks));
        }
        found
    }

    fn is_stand_in(&self, decl: &Decl) -> bool {
        matches!(decl.span.file, FALLBACK_FILE | INTRINSIC_FILE)
    }
}

impl Comments for Workspace {
    fn comments(&self, span: Span) -> String {
        self.text(span.file)
            .map(|text| frontend::comment_text(text.slice(span.range())).to_lowercase())
            .unwrap_or_default()
    }
}
