//! The parts of a declaration's head, and a function's body.

use super::{Reader, is_name};
use crate::ir::{Body, Builtin, Initializer, Param, TemplateArg, TemplateParam, TypeExpr};

impl Reader<'_> {
    pub fn body(&mut self) -> Option<Body> {
        let mut initializers = Vec::new();
        while self.eat(if initializers.is_empty() { ":" } else { "," }) {
            let member = self.path(false)?;
            let init = match self.peek() {
                "{" => Initializer::Braces(self.braces()?),
                _ => Initializer::Parens(self.arguments()?),
            };
            initializers.push((member, init));
            self.height = 0;
        }
        Some(Body { initializers, statements: self.block()? })
    }

    /// A list of parameters, none of which is a pack.
    pub fn params(&mut self) -> Option<Vec<Param>> {
        self.expect("(")?;
        let mut params = self.list(")", |it| {
            let (start, ty, name) = (it.at, it.type_descriptor()?, it.optional_name()?);
            let ty = it.dimensions(ty)?;
            let default = if it.eat("=") { Some(it.default_value()?) } else { None };
            Some(Param { name, ty, default, span: it.span(start), variadic: false })
        })?;
        params.retain(|it| !matches!(it.ty, TypeExpr::Builtin(Builtin::Void)));
        Some(params)
    }

    /// `template <...>`
    pub fn template_params(&mut self) -> Option<Vec<TemplateParam>> {
        (self.eat("template") && self.eat("<")).then_some(())?;
        self.angles += 1;
        self.list(">", |it| {
            let ty = if it.eat("typename") || it.eat("class") { None } else { Some(it.type_descriptor()?) };
            let variadic = it.eat("...");
            let name = it.optional_name()?;
            let default = match (it.eat("="), &ty) {
                (false, _) => None,
                (true, None) => Some(TemplateArg::Type(it.type_specifier()?)),
                (true, Some(_)) => Some(TemplateArg::Expr(it.conditional(true)?)),
            };
            Some(TemplateParam { name, ty, default, variadic })
        })
    }

    /// The arguments of a specialization, if it is one.
    pub fn pattern(&mut self) -> Option<Vec<TemplateArg>> {
        if self.words.is_empty() { Some(Vec::new()) } else { self.template_args() }
    }

    /// `: public A, B`, or nothing.
    pub fn bases(&mut self) -> Option<Vec<TypeExpr>> {
        let mut bases = Vec::new();
        while self.eat(if bases.is_empty() { ":" } else { "," }) {
            let _ = self.eat("public") || self.eat("private") || self.eat("protected");
            is_name(self.peek()).then_some(())?;
            bases.push(self.type_specifier()?);
        }
        Some(bases)
    }
}
