//! The declarations that one file can see, served to the evaluator.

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
        let outline =
            |it: FileId| if it == file { Some(own) } else { workspace.parsed(it).ok().map(|parsed| &parsed.outline) };
        Unit {
            packs,
            outlines: workspace
                .closure(std::iter::once(file).chain(extra.iter().copied()))
                .into_iter()
                .filter_map(outline)
                .collect(),
        }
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
        let mut found: Vec<&'a Decl> =
            self.outlines.iter().flat_map(|outline| outline.named(namespace, name)).chain(intrinsic).collect();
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
