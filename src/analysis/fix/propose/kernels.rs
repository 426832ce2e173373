//! Mends for kernels and launches, in C++ and in Python. Each rewrites the blamed expression alone.

use std::ops::Range;

use super::{Candidate, Edit};
use crate::analysis::is_python;
use crate::analysis::workspace::Workspace;
use crate::checks::Finding;
use crate::contracts::Rule;
use crate::frontend::python::spellings;

pub const RULES: [Rule; 4] = [Rule::DroppedTail, Rule::UnguardedTail, Rule::WrongStride, Rule::NarrowIndex];

/// The blamed expression, with the tokens that no bracket in it encloses.
struct Blamed<'t> {
    text: &'t str,
    range: Range<usize>,
    outer: Vec<Range<usize>>,
    is_python: bool,
}

pub fn candidates(workspace: &Workspace, finding: &Finding) -> Vec<Candidate> {
    let Some((text, path)) = workspace.text(finding.span.file).zip(workspace.path(finding.span.file)) else {
        return Vec::new();
    };
    let blamed = Blamed::new(text.as_str(), finding.span.range(), is_python(path));
    let edits = match finding.rules.first() {
        Some(Rule::DroppedTail) => blamed.round_up(),
        Some(Rule::WrongStride) => blamed.other_stride(finding),
        Some(Rule::NarrowIndex) => blamed.widen(),
        Some(Rule::UnguardedTail) if blamed.is_python => blamed.add_mask(finding),
        _ => None,
    };
    edits.map(Candidate::plain).into_iter().collect()
}

impl<'t> Blamed<'t> {
    fn new(text: &'t str, range: Range<usize>, is_python: bool) -> Blamed<'t> {
        let (mut outer, mut depth) = (Vec::new(), 0usize);
        for token in spellings(text.get(range.clone()).unwrap_or("")) {
            let start = token.as_ptr().addr() - text.as_ptr().addr();
            depth = depth.saturating_sub(usize::from([")", "]"].contains(&token)));
            outer.extend((depth == 0).then_some(start..start + token.len()));
            depth += usize::from(["(", "["].contains(&token));
        }
        Blamed { text, range, outer, is_python }
    }

    fn find(&self, token: &str) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.outer.iter().filter(move |it| self.text[(*it).clone()] == *token).cloned()
    }

    /// `n / tile` becomes `(n + tile - 1) / tile`.
    fn round_up(&self) -> Option<Vec<Edit>> {
        let end = self.find("/").next_back()?.end;
        let (top, tile) =
            (self.text[self.range.start..end].trim_end_matches('/').trim_end(), self.text[end..self.range.end].trim());
        let after = self.range.start + top.len();
        let slack = tile.parse::<i64>().map_or(format!("{tile} - 1"), |it| (it - 1).to_string());
        (!tile.contains('\n')).then(|| {
            vec![Edit::new(self.range.start..self.range.start, "("), Edit::new(after..after, format!(" + {slack})"))]
        })
    }

    /// The finding is hidden when `used == wanted`, and names both as the kernel does.
    fn other_stride(&self, finding: &Finding) -> Option<Vec<Edit>> {
        let (used, wanted) = finding.hidden_when.first()?.split_once(" == ")?;
        let mut places = self.find(used);
        let place = places.next().filter(|_| places.next().is_none() && spellings(wanted).count() == 1)?;
        Some(vec![Edit::new(place, wanted)])
    }

    /// The first factor gets 64 bits.
    fn widen(&self) -> Option<Vec<Edit>> {
        let first = self.text[self.range.start..self.find("*").next()?.start].trim_end();
        let end = self.range.start + first.len();
        let (open, close) = if self.is_python {
            let alias = self.text.split_once("import triton.language as ")?.1.split_whitespace().next()?;
            (format!("{alias}.cast("), format!(", {alias}.int64)"))
        } else {
            ("static_cast<long long>(".into(), ")".into())
        };
        Some(vec![Edit::new(self.range.start..self.range.start, open), Edit::new(end..end, close)])
    }

    /// A store takes the mask that another access has. A load would need an `other`, which only its author knows.
    fn add_mask(&self, finding: &Finding) -> Option<Vec<Edit>> {
        let inside = self.find("(").next_back()?.end..self.find(")").next_back()?.start;
        let end = inside.start + self.text.get(inside.clone())?.trim_end().trim_end_matches(',').len();
        // A third argument may be a mask already.
        let is_bare = Blamed::new(self.text, inside.start..end, true).find(",").count() == 1;
        let is_store = is_bare && self.find("store").next().is_some();
        let mut guards = finding.related.iter().filter(|it| it.message.ends_with("is guarded here"));
        let guard = guards.find(|it| is_store && it.span.file == finding.span.file)?;
        let written = self.text.get(guard.span.range())?;
        // A mask that is held in a variable has the place of its assignment.
        let mask = written.split_once(" = ").map_or(written, |it| it.0);
        (!mask.contains('\n')).then(|| vec![Edit::new(end..end, format!(", mask={mask}"))])
    }
}
