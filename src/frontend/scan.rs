//! Splits a file's tokens into named declarations without parsing them.

use std::ops::Range;
use std::sync::Arc;

use super::attributes::PACKED;
use super::lexer::MAX_SPELLING;
use super::lower::Pieces;
use super::{Tokens, brackets};
use crate::ir::{CONSTRUCTOR, CONVERSION, Decl, DeclKind, Name, Outline, Parts, Placement, Traits, USING_NAMESPACE};
use crate::source::Span;

const MAX_DEPTH: usize = 256;

pub fn outline(text: &str, tokens: &Arc<Tokens>) -> Outline {
    let (ends, balanced) = brackets::pair(text, &tokens.list);
    if !balanced {
        tokens.mark_damaged(0);
    }
    let mut outline = Outline::default();
    let type_keywords = ["struct", "class", "union", "enum"].map(Name::new);
    Scanner { tokens, ends, depth: 0, type_keywords }.namespace(0..tokens.list.len(), Name::new(""), &mut outline);
    outline
}

struct Scanner<'a> {
    tokens: &'a Arc<Tokens>,
    ends: Vec<u32>,
    depth: usize,
    type_keywords: [Name; 4],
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
                _ if depth > MAX_DEPTH as isize => return None,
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
                outline.instantiations.extend(self.instantiation(at, range.end));
                at = self.declaration(at, range.end, None, false, &mut found);
                found.into_iter().for_each(|decl| outline.add(namespace, decl));
                continue;
            }
            let mut inner = namespace;
            for name in (at + 1..open).filter(|&name| !inline && self.is_word(name)) {
                let decl = self.decl(&self.draft(at, open), DeclKind::Namespace, self.text(name), name, open);
                outline.add(inner, decl);
                if inner.as_str().len() < MAX_SPELLING {
                    inner = inner.join(Name::new(self.text(name)));
                }
            }
            at = self.after(open);
            self.depth += 1;
            self.namespace(open + 1..(at - 1).min(range.end), inner, outline);
            self.depth -= 1;
        }
    }

    fn instantiation(&self, start: usize, limit: usize) -> Option<Decl> {
        if self.text(start) != "template" || matches!(self.text(start + 1), "<" | "class" | "struct" | "union") {
            return None;
        }
        let open = self.find(start, limit, &["(", ";"]);
        let name_at = self.name_before(start + 1, open).filter(|_| self.text(open) == "(")?;
        let mut draft = self.draft(start, limit);
        (draft.pieces.main, draft.pieces.extra) = (open..self.after(open), start + 1..name_at);
        draft.pieces.template_id = name_at..open;
        let end = self.semicolon(open, limit) + 1;
        Some(self.decl(&draft, DeclKind::Function, self.text(name_at), name_at, end))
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
        if at < range.end {
            self.tokens.mark_damaged(at);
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
            // An explicit instantiation declares nothing new.
            "template" if self.text(at + 1) != "<" => self.semicolon(at, limit) + 1,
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

    /// Steps over template headers and specifiers.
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
                "requires" if draft.traits.template => {
                    draft.pieces.constraint = at + 1..self.after_constraint(at + 1);
                    at = draft.pieces.constraint.end - 1;
                }
                "virtual" => draft.traits.is_virtual = true,
                "static" => draft.traits.is_static = true,
                "__global__" => draft.traits.kernel = true,
                "explicit" => draft.traits.explicit = true,
                "friend" => draft.traits.friend = true,
                "inline" | "constexpr" | "consteval" | "extern" | "mutable" | "\"\"" => {}
                "const"
                    if self.text(at + 1) == "struct" && [at + 2, at + 3].iter().any(|&next| self.text(next) == "{") => {
                }
                "alignas" => at = self.after(at + 1) - 1,
                _ => return at,
            }
            at += 1;
        }
    }

    /// The end of a `requires` clause: names and groups, with `&&` or `||` between them.
    fn after_constraint(&self, mut at: usize) -> usize {
        loop {
            at += usize::from(self.text(at) == "requires");
            let is_name = self.is_word(at);
            at = self.after(at);
            if is_name && self.text(at) == "<" {
                at = self.after_angles(at).unwrap_or(at);
            } else if !is_name && self.text(at) == "{" {
                at = self.after(at);
            }
            if !matches!(self.text(at), "::" | "&&" | "||") {
                return at;
            }
            at += 1;
        }
    }

    fn simple(&mut self, mut draft: Draft, at: usize, out: &mut Vec<Decl>) -> usize {
        let end = self.semicolon(at, draft.limit);
        if (self.text(at + 2), self.text(at + 4)) == ("=", "{") && matches!(self.text(at + 3), "struct" | "union") {
            draft.traits.union = self.text(at + 3) == "union";
            let class = self.class_body(draft, at + 1, at + 4, false);
            out.push(class);
            return end + 1;
        }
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
        let parenthesis = self.find(at, end, &["("]);
        let is_pointer = self.text(parenthesis + 1) == "*" && self.after(parenthesis) == parenthesis + 4;
        let name_at = if is_pointer { parenthesis + 2 } else { self.find(at, end, &["["]).saturating_sub(1) };
        if open < end && self.text(at) != "enum" {
            draft.traits.union = self.text(at) == "union";
            self.class_layout(&mut draft, at + 1);
            let class = self.class_body(draft, name_at, open, false);
            out.push(class);
        } else if open < end {
            self.enumeration(draft.clone(), at, out);
            // Its enumerators are in the enclosing scope already, and under the new name too.
            let (mut again, mut named) =
                (Vec::new(), self.decl(&draft, DeclKind::Enum, self.text(name_at), name_at, end + 1));
            self.enumeration(draft, at, &mut again);
            named.members = again.pop().map(|own| own.members).unwrap_or_default();
            out.push(named);
        } else {
            draft.pieces.main = at - 1..end;
            out.push(self.decl(&draft, DeclKind::Alias, self.text(name_at), name_at, end + 1));
        }
        end + 1
    }

    /// Steps over what a class says of its layout after its keyword.
    fn class_layout(&self, draft: &mut Draft, mut at: usize) -> usize {
        while self.text(at) == "alignas" || self.text(at).starts_with(PACKED) {
            if self.text(at) == "alignas" {
                draft.pieces.align = at + 2..self.after(at + 1) - 1;
                at = self.after(at + 1);
            } else {
                let own = self.text(at)[PACKED.len()..].parse().ok();
                (draft.traits.packing, at) = (draft.traits.packing.into_iter().chain(own).min(), at + 1);
            }
        }
        at
    }

    fn class(&mut self, mut draft: Draft, keyword: usize, outer: Option<&str>, out: &mut Vec<Decl>) -> usize {
        let mut at = self.class_layout(&mut draft, keyword + 1);
        // A macro that no header in reach defines may give the alignment.
        if self.is_word(at) && self.text(at + 1) == "(" && self.is_word(self.after(at + 1)) {
            at = self.after(at + 1);
        }
        let stop = self.find(at, draft.limit, &["{", ";", "(", "="]);
        if !(self.text(stop) == "{" || (self.text(stop) == ";" && (stop == at + 1 || draft.traits.template))) {
            return self.function_or_variable(draft, keyword + 1, outer, out);
        }
        // An export macro may stand before the name.
        while self.is_word(at + 1) && self.text(at + 1) != "final" && at + 1 < stop {
            at += 1;
        }
        // A nested class that is defined outside its owner keeps the owner's name before its own.
        let first = at;
        while self.text(at + 1) == "::" && self.is_word(at + 2) && at + 2 < stop {
            at += 2;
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
        if first < at {
            class.name = Name::new(&String::from_iter((first..=at).map(|part| self.text(part))));
        }
        let name_at = close + usize::from(self.text(close) == "*");
        if self.is_word(name_at) && matches!(self.text(name_at + 1), ";" | "," | "[" | "=" | "{") {
            if at == stop {
                class.name = Name::new(&format!("type_of_{}", self.text(name_at)));
            }
            draft.pieces = Pieces { class: Some(class.name), ..Pieces::new(self.tokens) };
            out.push(class);
            return self.variables(draft, close, out);
        }
        if at == stop && self.text(close) == ";" && outer.is_none() && draft.traits.union {
            out.push(Decl { name: Name::new(crate::ir::ANONYMOUS_UNION), ..class });
        } else if at == stop && self.text(close) == ";" {
            // The members of an anonymous union or struct belong to the enclosing class.
            let fields = class.members.iter_mut().filter(|member| member.kind == DeclKind::Variable).skip(1);
            for field in fields.filter(|field| field.traits.placement == Placement::Own) {
                field.traits.placement = if draft.traits.union { Placement::Overlaps } else { Placement::Follows };
            }
            out.append(&mut class.members);
        } else if at != stop {
            out.push(class);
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
        draft.traits.is_virtual |= (start..at).any(|word| self.text(word) == "virtual");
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
            draft.pieces.template_id = self.owner_id(type_end, at);
            return self.function(draft, name, at, open, out);
        }
        if at == start || at >= draft.limit {
            return self.broken(draft, at, out);
        }
        if self.text(at) != "(" {
            return self.variables(draft, start, out);
        }
        if matches!(self.text(at + 1), "*" | "&") && self.after(at) == at + 4 && matches!(self.text(at + 4), "(" | "[")
        {
            // A pointer or reference to a function or an array.
            let end = self.semicolon(at, draft.limit);
            draft.pieces.main = start..end;
            out.push(self.decl(&draft, DeclKind::Variable, self.text(at + 2), at + 2, end + 1));
            return end + 1;
        }
        let name_at = self.name_before(start, at).unwrap_or(at - 1);
        draft.traits.specialization = name_at + 1 < at;
        let tilde = usize::from(name_at > start && self.text(name_at - 1) == "~");
        let own = format!("{}{}", "~".repeat(tilde), self.text(name_at));
        let (mut name, type_end) = self.qualify(own, start, name_at - tilde);
        if type_end == start && tilde == 0 {
            let owner = class.or(name.split_once("::").map(|(owner, _)| owner));
            if owner != Some(self.text(name_at)) {
                return self.macro_call(draft, name_at, at, out);
            }
            name = if class.is_some() { CONSTRUCTOR.into() } else { format!("{}::{CONSTRUCTOR}", self.text(name_at)) };
        }
        draft.pieces.extra = start..type_end;
        draft.pieces.template_id =
            if draft.traits.specialization { name_at..at } else { self.owner_id(type_end, name_at - tilde) };
        self.function(draft, name, name_at, at, out)
    }

    /// A call of a macro that no header in reach defines. With a block after it, it is the head of a function.
    fn macro_call(&self, mut draft: Draft, name_at: usize, open: usize, out: &mut Vec<Decl>) -> usize {
        let body = self.after(open);
        if self.text(body) != "{" || body >= draft.limit || !self.is_word(name_at) {
            return body;
        }
        let end = self.after(body).min(draft.limit);
        draft.traits.defined = true;
        draft.pieces.body = body..end;
        out.push(self.decl(&draft, DeclKind::Function, self.text(name_at), name_at, end));
        end
    }

    /// The name that ends just before `end`, with its template arguments if it has any.
    fn name_before(&self, start: usize, end: usize) -> Option<usize> {
        let mut at = start;
        while at < end {
            let angles = (self.is_word(at) && self.text(at + 1) == "<").then(|| self.after_angles(at + 1)).flatten();
            let next = angles.unwrap_or_else(|| self.after(at));
            if next == end {
                return self.is_word(at).then_some(at);
            }
            at = next;
        }
        None
    }

    /// Adds the class to the name of a member that is defined outside it, and says where the return type ends.
    fn qualify(&self, name: String, start: usize, name_at: usize) -> (String, usize) {
        if name_at < start + 2 || self.text(name_at - 1) != "::" {
            return (name, name_at);
        }
        match self.name_before(start, name_at - 1) {
            Some(owner) => (format!("{}::{name}", self.text(owner)), owner),
            None => (name, name_at),
        }
    }

    /// The class between a function's return type and its name, if that is written with template arguments.
    fn owner_id(&self, type_end: usize, name_at: usize) -> Range<usize> {
        if type_end + 2 < name_at { type_end..name_at - 1 } else { 0..0 }
    }

    fn function(&mut self, mut draft: Draft, name: String, name_at: usize, open: usize, out: &mut Vec<Decl>) -> usize {
        if self.text(open) != "(" || self.after(open) == open + 1 {
            return self.broken(draft, open, out);
        }
        let close = self.after(open);
        draft.pieces.main = open..close;
        let mut at = self.find(close, draft.limit, &["{", ";", ":", "=", "->", "requires"]);
        draft.traits.is_const = (close..at).any(|word| self.text(word) == "const");
        if self.text(at) == "->" {
            let end = self.find(at, draft.limit, &["{", ";", "=", "requires"]);
            draft.pieces.extra = at + 1..end;
            at = end;
        }
        if self.text(at) == "requires" {
            draft.pieces.constraint = at + 1..self.after_constraint(at + 1).min(draft.limit);
            at = self.find(draft.pieces.constraint.end, draft.limit, &["{", ";", ":", "="]);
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
        let members = self.local_types(draft.pieces.body.clone());
        out.push(Decl { members, ..self.decl(&draft, DeclKind::Function, &name, name_at, end) });
        end
    }

    fn local_types(&mut self, body: Range<usize>) -> Vec<Decl> {
        let (mut found, mut at) = (Vec::new(), body.start);
        while at < body.end {
            let opens = || self.text(self.find(at, body.end, &["{", ";", ",", ")", "=", ">"])) == "{";
            at = if self.type_keywords.contains(&self.tokens.list[at].text) && opens() {
                let start = at - usize::from(self.text(at - 1) == "typedef");
                self.declaration(start, body.end, None, false, &mut found).max(at + 1)
            } else {
                at + 1
            };
        }
        found.retain(|decl| matches!(decl.kind, DeclKind::Class | DeclKind::Enum));
        found
    }

    fn variables(&self, mut draft: Draft, start: usize, out: &mut Vec<Decl>) -> usize {
        let end = self.semicolon(start, draft.limit);
        let follows_class = draft.pieces.class.is_some();
        let head_end = if follows_class { self.find(draft.start, end, &["{"]) } else { end };
        draft.traits.is_const =
            (draft.start..head_end).any(|word| matches!(self.text(word), "const" | "constexpr" | "concept"));
        draft.pieces.main = start..end;
        let mut at = start;
        while at < end {
            let stop = self.find(at, end, &["=", "{", ",", "[", ":"]);
            let name_at = stop.max(at + 1) - 1;
            // A lone word before a colon and a word is a macro's label.
            if self.text(stop) == ":" && (stop > start + 1 || !self.is_word(stop + 1)) {
                out.push(self.bit_field(draft.clone(), at..stop, end));
            } else if draft.traits.template
                && !self.is_word(name_at)
                && let Some(name_at) = self.name_before(at, stop)
            {
                (draft.traits.specialization, draft.traits.defined) = (true, true);
                draft.pieces.template_id = name_at..stop;
                out.push(self.decl(&draft, DeclKind::Variable, self.text(name_at), name_at, end + 1));
            } else if name_at > start && self.text(name_at - 1) == "::" {
                // A static member, which its class has declared.
            } else if self.is_word(name_at) && (name_at > start || follows_class) {
                out.push(self.decl(&draft, DeclKind::Variable, self.text(name_at), name_at, end + 1));
            } else if at == start && !draft.traits.template {
                return self.broken(draft, at, out);
            }
            at = self.find(name_at, end, &[","]) + 1;
        }
        end + 1
    }

    /// `declarator` ends at the colon, and holds the type too if it is the first of its statement. It may have no name.
    fn bit_field(&self, mut draft: Draft, declarator: Range<usize>, end: usize) -> Decl {
        let start = draft.pieces.main.start;
        let first_end = self.find(start, end, &["=", "{", ",", "[", ":"]);
        let is_of_type = matches!(self.text(first_end - 1), "int" | "char" | "short" | "long");
        let has_name = first_end > start + 1 && !is_of_type && self.text(first_end - 2) != "::";
        let type_end = first_end - usize::from(has_name);
        draft.traits.bit_field = true;
        draft.pieces.extra = start..type_end;
        draft.pieces.main = declarator.start.max(type_end)..declarator.end;
        draft.pieces.align = declarator.end + 1..self.find(declarator.end, end, &[","]);
        let name = if draft.pieces.main.is_empty() { "" } else { self.text(declarator.end - 1) };
        self.decl(&draft, DeclKind::Variable, name, declarator.end - 1, end + 1)
    }

    fn broken(&self, draft: Draft, at: usize, out: &mut Vec<Decl>) -> usize {
        self.tokens.mark_damaged(draft.start);
        let end = self.after(self.find(at, draft.limit, &[";", "{"]));
        out.push(self.decl(&draft, DeclKind::Broken, "", draft.start, end));
        end
    }
}
