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
        let mut params = self.list(")", |reader| {
            let (start, ty, name) = (reader.at, reader.type_descriptor()?, reader.optional_name()?);
            let ty = reader.dimensions(ty)?;
            let default = if reader.eat("=") { Some(reader.default_value()?) } else { None };
            Some(Param { name, ty, default, span: reader.span(start), variadic: false })
        })?;
        params.retain(|parameter| !matches!(parameter.ty, TypeExpr::Builtin(Builtin::Void)));
        Some(params)
    }

    /// `template <...>`
    pub fn template_params(&mut self) -> Option<Vec<TemplateParam>> {
        (self.eat("template") && self.eat("<")).then_some(())?;
        self.angles += 1;
        self.list(">", |reader| {
            let ty = if reader.eat("typename") || reader.eat("class") { None } else { Some(reader.type_descriptor()?) };
            let variadic = reader.eat("...");
            let name = reader.optional_name()?;
            let default = match (reader.eat("="), &ty) {
                (false, _) => None,
                (true, None) => Some(TemplateArg::Type(reader.type_specifier()?)),
                (true, Some(_)) => Some(TemplateArg::Expr(reader.conditional(true)?)),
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
