//! The values that only CuTe has.

use std::rc::Rc;

use super::{Pointer, Value};
use crate::ir::Name;
use crate::layout::{self, Layout, Swizzled, Tuple};
use crate::source::Span;
use crate::symbolic::{Form, Symbol};

pub enum Object<'a> {
    /// Never a number or a tuple, which are values of their own.
    Plain(layout::Object),
    Tensor(Tensor<'a>),
    /// A tiled copy or MMA: how threads are arranged, the values that each takes, and the thread that it is for.
    Tiled {
        threads: Layout,
        values: Tuple,
        thread: Option<Form>,
    },
    /// What only a simulated kernel works out, from its parts, by a template of the pack.
    Made {
        template: Name,
        parts: Vec<Value<'a>>,
        size: Value<'a>,
        for_searches: Value<'a>,
    },
}

impl<'a> Object<'a> {
    pub fn pointer(&self) -> Option<&Pointer<'a>> {
        if let Object::Tensor(tensor) = self { Some(&tensor.pointer) } else { None }
    }
}

#[derive(Clone)]
pub struct Tensor<'a> {
    pub pointer: Pointer<'a>,
    /// Each placeholder with the extent and the stride that it stands for.
    pub basis: Rc<[(Symbol, Form, Form)]>,
    pub offset: Form,
    pub layout: Layout,
    pub swizzle: Option<Swizzled>,
    /// Whether it is one thread's share of the layout, by a rule that is not known.
    pub shared_out: bool,
    /// Whether each element is its own coordinates, and no memory.
    pub is_identity: bool,
    /// Where it was last cut into tiles.
    pub cut: Span,
    pub span: Span,
}
