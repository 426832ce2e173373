//! Variables outside any frame: constants, CUDA's built-in variables, and arrays in shared or global memory.

use super::{Frame, Operand};
use crate::ir::{Detail, Initializer, Name, Storage, TypeExpr, Variable};
use crate::lower::Evaluator;
use crate::lower::names::types::Type;
use crate::lower::names::{Entity, Found, Scope, Want};
use crate::program::{Buffer, COORDINATE_BYTES, COORDINATES, Code, Outcome, PRIVATE_BASE, Space, StaticVariable, Stop};
use crate::source::Span;

/// A variable that is a buffer of its own.
pub struct Static<'a> {
    /// Its declarator. All of dynamic shared memory is one buffer, which has none.
    key: Span,
    /// The frame that declares it, since each instance of a function has its own.
    owner: Option<u32>,
    /// Its declaration, unless that is inside a function.
    found: Option<Found<'a>>,
    ty: Type,
    variable: (Name, Span),
    /// Its size is known unless this is `None`.
    space: Option<Space>,
}

impl<'a> Evaluator<'a> {
    /// The name by which a static buffer is known everywhere, if it has one, and its type.
    pub fn describe_static(&self, number: u32) -> (Option<String>, Type) {
        let Static { found, ty, .. } = self.statics[number as usize];
        (found.map(|found| self.qualified_name(found)), ty)
    }

    /// A constant object is built anew at each use.
    pub(super) fn global(&mut self, frame: &mut Frame, found: Found<'a>, span: Span) -> Outcome<Operand> {
        let Detail::Variable(variable) = &found.decl.head().detail else {
            return Err(Stop::unsupported("this variable"));
        };
        let coordinate = COORDINATES.iter().position(|&name| variable.name == name);
        let is_constant = found.decl.traits.is_const && !matches!(variable.init, Initializer::Default);
        if let Some(index) = coordinate.filter(|_| self.scope_class(found.scope).is_none()) {
            let address = PRIVATE_BASE + i64::from(index as u32 * COORDINATE_BYTES);
            return Ok(Operand::place(Code::Constant(address), self.resolve_type(found.scope, &variable.ty)?, span));
        } else if !is_constant {
            let (number, ty) = self.place_static(found.scope, variable, Some(found), None)?;
            return Ok(self.static_operand(number, ty, span));
        }
        let scope = self.block(found.scope);
        let code = self.within(frame, scope, |this, frame| this.declare(frame, variable))?;
        match self.lookup(scope, variable.name, Want::Any)? {
            Some(Entity::Local { offset, ty, .. }) => {
                Ok(self.variable_operand(code.then(Code::Local(offset)), ty, span))
            }
            Some(Entity::Constant(code, ty)) => Ok(Operand::value(Code::clone(&code), ty, span)),
            _ => Err(Stop::unsupported("this variable")),
        }
    }

    /// Declares a `__shared__` variable inside a function.
    pub(super) fn declare_shared(&mut self, frame: &Frame, variable: &Variable) -> Outcome<Code> {
        let (number, ty) = self.place_static(frame.scope, variable, None, Some(frame.id))?;
        self.bind(frame.scope, variable.name, Ok(Entity::Static(number, ty)));
        Ok(Code::NOTHING)
    }

    pub(super) fn static_operand(&self, number: u32, ty: Type, span: Span) -> Operand {
        let address = if self.is_tolerant {
            Code::Static(number, span)
        } else {
            Code::Constant(Buffer::Static(number).address())
        };
        self.variable_operand(address, ty, span)
    }

    pub(in crate::lower) fn static_variable(&mut self, number: u32) -> Outcome<StaticVariable> {
        let Static { ty, variable: (name, span), space, .. } = self.statics[number as usize];
        let size = self.exact_size(ty).ok().filter(|_| space.is_some()).map(i64::from);
        let element_size = self.size_of(self.innermost(ty))?.into();
        Ok(StaticVariable { name, span, space: space.unwrap_or(Space::Global), size, element_size })
    }

    fn place_static(
        &mut self,
        scope: Scope,
        variable: &Variable,
        found: Option<Found<'a>>,
        owner: Option<u32>,
    ) -> Outcome<(u32, Type)> {
        let (ty, is_unbounded) = match &variable.ty {
            // Its length does not matter, since only a private array's is checked.
            TypeExpr::Array(element, None) => {
                (self.resolve_type(scope, element).map(|element| self.array_of(element, 1))?, true)
            }
            written => (self.resolve_type(scope, written)?, false),
        };
        let key = if is_unbounded && !self.is_tolerant { Span::default() } else { variable.span };
        let space = match variable.storage {
            Storage::Plain | Storage::Static => Some(Space::Global).filter(|_| !is_unbounded),
            Storage::Shared => Some(if is_unbounded { Space::DynamicShared } else { Space::Shared }),
        };
        let owner = owner.filter(|_| self.is_tolerant && !is_unbounded);
        let is_same =
            |known: &Static<'a>| (known.key, known.owner) == (key, owner) && (known.ty == ty || key == Span::default());
        let number = self.statics.iter().position(is_same).unwrap_or_else(|| {
            let variable = (variable.name, variable.span);
            self.statics.push(Static { key, owner, found: found.filter(|_| !is_unbounded), ty, variable, space });
            self.statics.len() - 1
        });
        Ok((number as u32, ty))
    }
}
