//! Names, types and declarators.

use super::{Reader, is_name};
use crate::frontend::lower::builtin::builtin;
use crate::ir::{Name, Path, Segment, Segments, TemplateArg, TypeExpr};

/// The words that the grammar takes for built-in types, where a type may stand.
#[rustfmt::skip]
pub(super) fn is_primitive(word: &str) -> bool {
    matches!(word,
        "bool" | "char" | "int" | "float" | "double" | "void" | "size_t" | "ssize_t" | "ptrdiff_t" | "intptr_t"
        | "uintptr_t" | "int8_t" | "int16_t" | "int32_t" | "int64_t" | "uint8_t" | "uint16_t" | "uint32_t" | "uint64_t")
}

pub(super) fn is_size(word: &str) -> bool {
    matches!(word, "signed" | "unsigned" | "long" | "short")
}

impl Reader<'_> {
    /// In an expression, a `<` after a name may be a comparison.
    pub(super) fn path(&mut self, in_expression: bool) -> Option<Path> {
        let (start, global, mut segments) = (self.at, self.eat("::"), None);
        loop {
            let name = self.name()?;
            let args = match self.peek() {
                "<" if in_expression => {
                    self.attempt(|reader| reader.template_args().filter(|_| reader.may_follow_template()))
                }
                "<" => Some(self.template_args()?),
                _ => None,
            };
            let read = Segments::after(segments, Segment { name, args: args.map(Into::into) });
            if !self.eat("::") {
                return Some(Path { global, segments: read, span: self.span(start) });
            }
            segments = Some(read);
        }
    }

    /// `a < b && c > d` holds no template arguments, since an operand follows. Nor does `a < b >> c`.
    fn may_follow_template(&self) -> bool {
        if self.is_split {
            return self.angles > 0;
        }
        let next = self.peek();
        let is_operand =
            next.starts_with(|first: char| first.is_alphanumeric() || matches!(first, '_' | '~' | '\'' | '.'));
        !is_operand && !matches!(next, "!" | "++" | "--") || matches!(next, "." | "...")
    }

    pub(super) fn template_args(&mut self) -> Option<Vec<TemplateArg>> {
        self.expect("<")?;
        self.angles += 1;
        let args = self.list(">", Self::template_arg);
        self.angles -= 1;
        args
    }

    /// What can be a type is one.
    pub(super) fn template_arg(&mut self) -> Option<TemplateArg> {
        match self.attempt(|reader| reader.type_descriptor().filter(|_| matches!(reader.peek(), "," | ">" | ">>"))) {
            Some(ty) => Some(TemplateArg::Type(ty)),
            None => self.conditional(true).map(TemplateArg::Expr),
        }
    }

    pub fn type_descriptor(&mut self) -> Option<TypeExpr> {
        let ty = self.specified_type()?;
        self.indirections(ty)
    }

    /// A type with the qualifiers and specifiers on both sides of it.
    pub(super) fn specified_type(&mut self) -> Option<TypeExpr> {
        let start = self.at;
        self.qualified(TypeExpr::Auto, true)?;
        let before = start..self.at;
        let ty = self.type_specifier()?;
        let ty = self.words[before].iter().fold(ty, |ty, word| qualify(ty, word.0));
        self.qualified(ty, true)
    }

    fn qualified(&mut self, mut ty: TypeExpr, with_storage: bool) -> Option<TypeExpr> {
        loop {
            match self.peek() {
                "const" | "constexpr" | "volatile" | "__restrict__" | "__restrict" => {}
                "static" | "extern" | "inline" | "register" | "thread_local" | "mutable" if with_storage => {}
                _ => return Some(ty),
            }
            self.descend()?;
            ty = qualify(ty, self.peek());
            self.at += 1;
        }
    }

    pub(super) fn type_specifier(&mut self) -> Option<TypeExpr> {
        self.descend()?;
        let (start, word) = (self.at, self.peek());
        if is_primitive(word) {
            self.at += 1;
            return builtin(word).map(TypeExpr::Builtin);
        } else if is_size(word) {
            while is_size(self.peek()) || matches!(self.peek(), "int" | "char" | "double") {
                self.at += 1;
            }
            let words: Vec<&str> = self.words[start..self.at].iter().map(|(word, _)| *word).collect();
            return builtin(&words.join(" ")).map(TypeExpr::Builtin);
        } else if self.eat("auto") {
            return Some(TypeExpr::Auto);
        } else if self.eat("decltype") {
            return self.parenthesised().map(|operand| TypeExpr::Decltype(Box::new(operand)));
        }
        self.path(false).map(TypeExpr::Named)
    }

    /// The stars and ampersands that start a declarator.
    pub(super) fn indirections(&mut self, mut ty: TypeExpr) -> Option<TypeExpr> {
        while self.eat("*") {
            self.descend()?;
            ty = self.qualified(TypeExpr::Pointer(Box::new(ty)), false)?;
        }
        let rvalue = self.eat("&&");
        Some(if rvalue || self.eat("&") { TypeExpr::Reference { target: Box::new(ty), rvalue } } else { ty })
    }

    /// The bounds that end a declarator. The last is the innermost.
    pub(super) fn dimensions(&mut self, ty: TypeExpr) -> Option<TypeExpr> {
        if !self.eat("[") {
            return Some(ty);
        }
        self.descend()?;
        let size = if self.peek() == "]" { None } else { Some(Box::new(self.assignment()?)) };
        self.expect("]")?;
        Some(TypeExpr::Array(Box::new(self.dimensions(ty)?), size))
    }

    /// A parameter's name, which may be left out.
    pub(super) fn optional_name(&mut self) -> Option<Name> {
        if self.eat(super::respell::NAMELESS) || !is_name(self.peek()) { Some(Name::new("")) } else { self.name() }
    }
}

fn qualify(ty: TypeExpr, word: &str) -> TypeExpr {
    match word {
        "const" | "constexpr" => TypeExpr::Const(Box::new(ty)),
        "volatile" => TypeExpr::Volatile(Box::new(ty)),
        _ => ty,
    }
}
