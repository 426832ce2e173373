//! Splits a file's tokens into named declarations without parsing them.

use std::ops::Range;
use std::sync::Arc;

use super::lower::Pieces;
use super::{Tokens, brackets};
use crate::ir::{CONSTRUCTOR, CONVERSION, Decl, DeclKind, Name, Outline, Parts, Traits, USING_NAMESPACE};
use crate::source::Span;

const MAX_DEPTH: usize = 256;

pub fn outline(text: &str, tokens: &Arc<Tokens>) -> Outline {
    let (ends, balanced) = brackets::pair(text, &tokens.list);
    if !balanced {
        tokens.mark_damaged();
    }
    let mut outline = Outline::default();
    Scanner { tokens, ends, depth: 0 }.namespace(0..tokens.list.len(), Name::new(""), &mut outline);
    outline
}

struct Scanner<'a> {
    tokens: &'a Arc<Tokens>,
    ends: Vec<u32>,
    depth: usize,
}

/// What is known of the declaration being scanned.
#[derive(Clone)]
struct Draft {
    start: usize,
    /// The end of the enclosing scope.
    limit: usize,
    traits: Traits,
    pieces: Pieces,
}

impl Scanner<'_> {
    fn text(&self, at: usize) -> &'static str {
        self.tokens.list.get(at).map_or("", |token| token.text.as_str())
    }

    fn is_word(&self, at: usize) -> bool {
        self.tokens.list.get(at).is_some_and(|token| token.is_word())
    }

    /// The index after the token or bracket group at `at`.
    fn after(&self, at: usize) -> usize {
        self.ends.get(at).map_or(at, |&end| end as usize) + 1
    }

    /// The index after the template arguments that open at `at`, if they close.
    fn after_angles(&self, mut at: usize) -> Option<usize> {
        let mut depth = 0;
        loop {
            match self.text(at) {
                "<" if depth == 0 || self.is_word(at - 1) => depth += 1,
                ">" => depth -= 1,
                ">>" => depth -= 2,
                ";" | "}" | "" => return None,
                _ => {}
            }
            at = self.after(at);
            if depth <= 0 {
                return Some(at);
            }
        }
    }

    /// The first of `wanted` at or after `at` that is outside brackets and template arguments, else `limit`.
    fn find(&self, mut at: usize, limit: usize, wanted: &[&str]) -> usize {
        while at < limit && !wanted.contains(&self.text(at)) {
            let angles = self.text(at) == "<" && at > 0 && self.is_word(at - 1);
            at = angles.then(|| self.after_angles(at)).flatten().unwrap_or_else(|| self.after(at));
        }
        at.min(limit)
    }

    fn semicolon(&self, mut at: usize, limit: usize) -> usize {
        while at < limit && self.text(at) != ";" {
            at = self.after(at);
        }
        at.min(limit)
    }

    fn span(&self, range: Range<usize>) -> Span {
        self.tokens.span(range)
    }

    fn namespace(&mut self, range: Range<usize>, namespace: Name, outline: &mut Outline) {
        let mut at = range.start;
        while at < range.end {
            let inline = self.text(at) == "inline" && self.text(at + 1) == "namespace";
            let linkage = self.text(at) == "extern" && self.text(at + 2) == "{";
            let open = self.find(
                at,
                if inline || linkage || self.text(at) == "namespace" { range.end } else { at },
                &["{", ";"],
            );
            if open == at || self.text(open) != "{" || self.depth > MAX_DEPTH {
                let mut found = Vec::new();
                at = self.declaration(at, range.end, None, false, &mut found);
                found.into_iter().for_each(|decl| outline.add(namespace, decl));
                continue;
            }
            let mut inner = namespace;
            for name in (at + 1..open).filter(|&name| !inline && self.is_word(name)) {
                let decl = self.decl(&self.draft(at, open), DeclKind::Namespace, self.text(name), name, open);
                outline.add(inner, decl);
                inner = inner.join(Name::new(self.text(name)));
            }
            at = self.after(open);
            self.depth += 1;
            self.namespace(open + 1..(at - 1).min(range.end), inner, outline);
            self.depth -= 1;
        }
    }

    fn members(&mut self, range: Range<usize>, class: &str, mut private: bool) -> Vec<Decl> {
        let (mut members, mut at) = (Vec::new(), range.start);
        self.depth += 1;
        while at < range.end && self.depth <= MAX_DEPTH {
            if matches!(self.text(at), "public" | "private" | "protected") {
                private = self.text(at) != "public";
                at += 2;
            } else {
                at = self.declaration(at, range.end, Some(class), private, &mut members);
            }
        }
        self.depth -= 1;
        members
    }

    fn draft(&self, start: usize, limit: usize) -> Draft {
        Draft { start, limit, traits: Traits::default(), pieces: Pieces::new(self.tokens) }
    }

    fn decl(&self, draft: &Draft, kind: DeclKind, name: &str, name_at: usize, end: usize) -> Decl {
        let (name, end) = (Name::new(name), end.min(draft.limit));
        let span = self.span(draft.start..end);
        let previous_end = draft.start.checked_sub(1).map_or(0, |before| self.tokens.list[before].end);
        let head_end = if draft.pieces.body.is_empty() { span.end } else { self.span(draft.pieces.body.clone()).start };
        let pieces = Pieces { kind, name, whole: draft.start..end, ..draft.pieces.clone() };
        Decl {
            name,
            kind,
            traits: draft.traits,
            span,
            name_span: self.span(name_at..name_at + 1),
            doc_span: Span { start: previous_end.min(span.start), end: head_end.max(span.start), ..span },
            members: Vec::new(),
            parts: Parts::new(Box::new(pieces)),
        }
    }

    /// Scans one declaration and returns the index after it.
    fn declaration(
        &mut self,
        start: usize,
        limit: usize,
        class: Option<&str>,
        private: bool,
        out: &mut Vec<Decl>,
    ) -> usize {
        let mut draft = self.draft(start, limit);
        draft.traits.private = private;
        let at = self.prefix(&mut draft);
        let end = match self.text(at) {
            ";" | "}" => at + 1,
            "using" | "namespace" | "static_assert" => self.simple(draft, at, out),
            "typedef" => self.typedef(draft, at + 1, out),
            _ if draft.traits.friend && self.text(self.find(at, limit, &["(", ";"])) != "(" => {
                self.semicolon(at, limit) + 1
            }
            "enum" => self.enumeration(draft, at, out),
            "class" | "struct" | "union" => self.class(draft, at, class, out),
            _ => self.function_or_variable(draft, at, class, out),
        };
        end.max(start + 1)
    }

    /// Steps over template headers, specifiers and attributes.
    fn prefix(&self, draft: &mut Draft) -> usize {
        let mut at = draft.start;
        loop {
            match self.text(at) {
                "template" if self.text(at + 1) == "<" => {
                    let Some(end) = self.after_angles(at + 1) else { return at };
                    draft.traits.template = true;
                    if draft.pieces.template.is_empty() {
                        draft.pieces.template = at..end;
                    }
                    at = end - 1;
                }
                "static" => draft.traits.is_static = true,
                "__global__" => draft.traits.kernel = true,
                "explicit" => draft.traits.explicit = true,
                "friend" => draft.traits.friend = true,
                "inline" | "constexpr" | "consteval" | "virtual" | "extern" | "mutable" | "\"\"" => {}
                "[" => at = self.after(at) - 1,
                "alignas" => at = self.after(at + 1) - 1,
                _ => return at,
            }
            at += 1;
        }
    }

    fn simple(&self, mut draft: Draft, at: usize, out: &mut Vec<Decl>) -> usize {
        let end = self.semicolon(at, draft.limit);
        let (kind, name, name_at, main) = match (self.text(at), self.text(at + 1), self.text(at + 2)) {
            ("static_assert", ..) => (DeclKind::StaticAssert, "", at, at..end),
            ("namespace", name, _) => (DeclKind::Using, name, at + 1, at + 3..end),
            (_, "namespace", _) => (DeclKind::Using, USING_NAMESPACE, at, at + 2..end),
            (_, name, "=") => (DeclKind::Alias, name, at + 1, at..end),
            (_, first, _) => {
                let last = end.saturating_sub(1);
                let inherits = last >= 2 && self.text(last) == self.text(last - 2);
                let name = if inherits { CONSTRUCTOR } else { self.text(last) };
                (DeclKind::Using, name, last, at + 1 + usize::from(first == "typename")..end)
            }
        };
        draft.pieces.main = main;
        out.push(self.decl(&draft, kind, name, name_at, end + 1));
        end + 1
    }

    fn typedef(&mut self, mut draft: Draft, at: usize, out: &mut Vec<Decl>) -> usize {
        let end = self.semicolon(at, draft.limit);
        let open = self.find(at, end, &["{"]);
        let name_at = self.find(at, end, &["["]).saturating_sub(1);
        if open < end && self.text(at) != "enum" {
            draft.traits.union = self.text(at) == "union";
            let class = self.class_body(draft, name_at, open, false);
            out.push(class);
        } else if open < end {
            self.enumeration(draft.clone(), at, out);
            out.push(self.decl(&draft, DeclKind::Enum, self.text(name_at), name_at, end + 1));
        } else {
            draft.pieces.main = at - 1..end;
            out.push(self.decl(&draft, DeclKind::Alias, self.text(name_at), name_at, end + 1));
        }
        end + 1
    }

    fn class(&mut self, mut draft: Draft, keyword: usize, outer: Option<&str>, out: &mut Vec<Decl>) -> usize {
        let mut at = keyword + 1;
        while matches!(self.text(at), "alignas" | "[") {
            if self.text(at) == "alignas" {
                at += 1;
                draft.pieces.align = at + 1..self.after(at) - 1;
            }
            at = self.after(at);
        }
        let stop = self.find(at, draft.limit, &["{", ";", "(", "="]);
        if !(self.text(stop) == "{" || (self.text(stop) == ";" && (stop == at + 1 || draft.traits.template))) {
            return self.function_or_variable(draft, keyword + 1, outer, out);
        }
        // An export macro may stand before the name.
        while self.is_word(at + 1) && self.text(at + 1) != "final" && at + 1 < stop {
            at += 1;
        }
        let colon = self.find(at, stop, &[":"]);
        draft.traits.union = self.text(keyword) == "union";
        draft.traits.specialization = self.text(at + 1) == "<";
        if draft.traits.specialization {
            draft.pieces.main = at + 1..colon - usize::from(self.text(colon - 1) == "final");
        }
        draft.pieces.extra = colon..stop;
        if self.text(stop) == ";" {
            out.push(self.decl(&draft, DeclKind::Class, self.text(at), at, stop + 1));
            return stop + 1;
        }
        let close = self.after(stop);
        let mut class = self.class_body(draft.clone(), at, stop, self.text(keyword) == "class");
        if at == stop && self.text(close) == ";" {
            // The members of an anonymous union or struct belong to the enclosing class.
            out.append(&mut class.members);
        } else if at != stop {
            out.push(class);
        }
        if at != stop && self.is_word(close) && self.text(close + 1) == ";" {
            draft.pieces = Pieces { extra: at..at + 1, main: close..close + 1, ..Pieces::new(self.tokens) };
            out.push(self.decl(&draft, DeclKind::Variable, self.text(close), close, close + 2));
            return close + 2;
        }
        close
    }

    fn class_body(&mut self, mut draft: Draft, name_at: usize, open: usize, private: bool) -> Decl {
        let close = self.after(open);
        draft.traits.defined = true;
        draft.pieces.body = open..open + 1;
        let mut class = self.decl(&draft, DeclKind::Class, self.text(name_at), name_at, close);
        class.members = self.members(open + 1..(close - 1).min(draft.limit), self.text(name_at), private);
        class
    }

    fn enumeration(&self, mut draft: Draft, keyword: usize, out: &mut Vec<Decl>) -> usize {
        draft.traits.scoped = matches!(self.text(keyword + 1), "class" | "struct");
        let name_at = keyword + 1 + usize::from(draft.traits.scoped);
        let open = self.find(name_at, draft.limit, &["{", ";"]);
        if self.text(open) != "{" {
            return open + 1;
        }
        let close = (self.after(open) - 1).min(draft.limit);
        draft.pieces.main = (self.find(name_at, open, &[":"]) + 1).min(open)..open;
        let name = if self.is_word(name_at) { self.text(name_at) } else { "" };
        let mut decl = self.decl(&draft, DeclKind::Enum, name, name_at, close + 1);
        let mut at = open + 1;
        while at < close {
            let end = self.find(at, close, &[","]);
            let mut item = self.draft(at, close);
            item.pieces.main = (self.find(at, end, &["="]) + 1).min(end)..end;
            decl.members.push(self.decl(&item, DeclKind::Enumerator, self.text(at), at, end));
            at = end + 1;
        }
        out.push(decl);
        self.semicolon(close, draft.limit) + 1
    }

    fn function_or_variable(
        &mut self,
        mut draft: Draft,
        start: usize,
        class: Option<&str>,
        out: &mut Vec<Decl>,
    ) -> usize {
        let mut at = self.find(start, draft.limit, &["(", "=", "{", ";", ",", "[", ":", "operator"]);
        while self.text(at) == "(" && at > start && matches!(self.text(at - 1), "decltype" | "alignas") {
            at = self.find(self.after(at), draft.limit, &["(", "=", "{", ";", ",", "[", ":", "operator"]);
        }
        draft.traits.is_static |= (start..at).any(|word| self.text(word) == "static");
        draft.traits.kernel |= (start..at).any(|word| self.text(word) == "__global__");
        if self.text(at) == "operator" && at < draft.limit {
            let open = self.find(at + 2, draft.limit, &["(", ";"]);
            if self.is_word(at + 1) {
                draft.pieces.extra = at + 1..open;
                return self.function(draft, CONVERSION.into(), at, open, out);
            }
            let name: String = (at..open).map(|part| self.text(part)).collect();
            let (name, type_end) = self.qualify(name, start, at);
            draft.pieces.extra = start..type_end;
            return self.function(draft, name, at, open, out);
        }
        if at == start || at >= draft.limit {
            return self.broken(draft, at, out);
        }
        if self.text(at) != "(" {
            return self.variables(draft, start, out);
        }
        let name_at = at - 1;
        let (mut name, type_end) = self.qualify(self.text(name_at).into(), start, name_at);
        if type_end == start {
            let owner = class.or(name.split_once("::").map(|(owner, _)| owner));
            if owner != Some(self.text(name_at)) {
                // A macro call that no header in reach defines.
                return self.after(at);
            }
            name = if class.is_some() { CONSTRUCTOR.into() } else { format!("{}::{CONSTRUCTOR}", self.text(name_at)) };
        } else if self.text(name_at - 1) == "~" {
            name.insert(0, '~');
        }
        draft.pieces.extra = start..type_end;
        self.function(draft, name, name_at, at, out)
    }

    /// Adds the class to the name of a member that is defined outside it, and says where the return type ends.
    fn qualify(&self, name: String, start: usize, name_at: usize) -> (String, usize) {
        if name_at < start + 2 || self.text(name_at - 1) != "::" {
            return (name, name_at);
        }
        let reaches = |&owner: &usize| {
            let end = if self.text(owner + 1) == "<" { self.after_angles(owner + 1) } else { Some(owner + 1) };
            self.is_word(owner) && end == Some(name_at - 1)
        };
        match (start..name_at).find(reaches) {
            Some(owner) => (format!("{}::{name}", self.text(owner)), owner),
            None => (name, name_at),
        }
    }

    fn function(&self, mut draft: Draft, name: String, name_at: usize, open: usize, out: &mut Vec<Decl>) -> usize {
        if self.text(open) != "(" || self.after(open) == open + 1 {
            return self.broken(draft, open, out);
        }
        let close = self.after(open);
        draft.pieces.main = open..close;
        let mut at = self.find(close, draft.limit, &["{", ";", ":", "=", "->"]);
        draft.traits.is_const = (close..at).any(|word| self.text(word) == "const");
        if self.text(at) == "->" {
            let end = self.find(at, draft.limit, &["{", ";", "="]);
            draft.pieces.extra = at + 1..end;
            at = end;
        }
        let body_start = at;
        if self.text(at) == ":" {
            // A brace after a name opens a member's initializer, and any other opens the body.
            while at < draft.limit && !(self.text(at) == "{" && matches!(self.text(at - 1), ")" | "}" | "...")) {
                at = self.after(at);
            }
        }
        draft.traits.defaulted = self.text(at) == "=" && self.text(at + 1) == "default";
        draft.traits.deleted = self.text(at) == "=" && self.text(at + 1) == "delete";
        draft.traits.defined = self.text(at) == "{" && at < draft.limit;
        let end = if draft.traits.defined { self.after(at) } else { self.semicolon(at, draft.limit) + 1 };
        if draft.traits.defined {
            draft.pieces.body = body_start..end.min(draft.limit);
        }
        out.push(self.decl(&draft, DeclKind::Function, &name, name_at, end));
        end
    }

    fn variables(&self, mut draft: Draft, start: usize, out: &mut Vec<Decl>) -> usize {
        let end = self.semicolon(start, draft.limit);
        draft.traits.is_const = (draft.start..end).any(|word| matches!(self.text(word), "const" | "constexpr"));
        draft.pieces.main = start..end;
        let mut at = start;
        while at < end {
            let name_at = self.find(at, end, &["=", "{", ",", "[", ":"]).max(at + 1) - 1;
            if self.is_word(name_at) && name_at > start {
                out.push(self.decl(&draft, DeclKind::Variable, self.text(name_at), name_at, end + 1));
            } else if at == start && !draft.traits.template {
                return self.broken(draft, at, out);
            }
            at = self.find(name_at, end, &[","]) + 1;
        }
        end + 1
    }

    fn broken(&self, draft: Draft, at: usize, out: &mut Vec<Decl>) -> usize {
        self.tokens.mark_damaged();
        let end = self.after(self.find(at, draft.limit, &[";", "{"]));
        out.push(self.decl(&draft, DeclKind::Broken, "", draft.start, end));
        end
    }
}
