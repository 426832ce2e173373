//! Names, types and declarators.

use tree_sitter::Node;

use super::builtin::builtin;
use super::fragment::{Fragment, children};
use super::respell::DECLTYPE;
use super::trees::Fields;
use crate::ir::{LOCAL_TYPE, Name, Obstacle, Path, Segment, Segments, TemplateArg, TypeExpr};

/// What a declarator adds to the type before it.
pub(super) struct Declared<'t> {
    pub name: Option<Node<'t>>,
    pub ty: TypeExpr,
    /// The parameter list, if this declares a function or looks as if it did.
    pub params: Option<Node<'t>>,
}

impl Fragment<'_> {
    pub fn path(&self, node: Node<'_>) -> Option<Path> {
        let (mut global, mut segments) = (false, None);
        self.add_segments(node, &mut global, &mut segments)?;
        Some(Path { global, segments: segments?, span: self.span(node) })
    }

    fn add_segments(&self, node: Node<'_>, global: &mut bool, segments: &mut Option<Segments>) -> Option<()> {
        self.nested(|| match node.kind() {
            "qualified_identifier" => {
                match node.field("scope") {
                    Some(scope) => self.add_segments(scope, global, segments)?,
                    None => *global |= segments.is_none(),
                }
                self.add_segments(node.field("name")?, global, segments)
            }
            // `decltype(x)::name` goes through an alias template of `rules/cpp.toml`.
            "template_type" | "template_function" if self.text(node).starts_with(DECLTYPE) => {
                let operand = self.expr(node.field("arguments")?.named_child(0)?);
                let args = Some(vec![TemplateArg::Type(TypeExpr::Decltype(Box::new(operand)))].into());
                *segments = Some(Segments::after(None, Segment { name: Name::new("addrlint_type"), args }));
                Some(())
            }
            "template_type" | "template_function" | "template_method" => {
                self.add_segments(node.field("name")?, global, segments)?;
                segments.as_mut()?.last_mut()?.args = Some(self.template_args(node.field("arguments")?).into());
                Some(())
            }
            "dependent_name" | "dependent_type" => self.add_segments(node.named_child(0)?, global, segments),
            "identifier" | "type_identifier" | "field_identifier" | "namespace_identifier" => {
                *segments = Some(Segments::after(segments.take(), Segment { name: self.name(node), args: None }));
                Some(())
            }
            _ => None,
        })
    }

    pub fn template_args(&self, list: Node<'_>) -> Vec<TemplateArg> {
        children(list).into_iter().map(|node| self.template_arg(node)).collect()
    }

    pub fn template_arg(&self, node: Node<'_>) -> TemplateArg {
        if node.kind() != "type_descriptor" {
            return TemplateArg::Expr(self.expr(node));
        }
        // `f(x)` reads as a function type, which is far rarer here than a call.
        let call =
            node.field("declarator").is_some_and(|declarator| declarator.kind() == "abstract_function_declarator");
        match call.then(|| super::try_expression(self.tokens, self.token_range(node))).flatten() {
            Some(expr) => TemplateArg::Expr(expr),
            None => TemplateArg::Type(self.type_descriptor(node)),
        }
    }

    pub fn type_descriptor(&self, node: Node<'_>) -> TypeExpr {
        let declared = self.declarator(self.specified_type(node), node.field("declarator"));
        if declared.params.is_some() {
            TypeExpr::Unsupported(Obstacle::Construct("a function type"))
        } else {
            declared.ty
        }
    }

    /// The `type` field of a declaration, with the qualifiers beside it.
    pub fn specified_type(&self, declaration: Node<'_>) -> TypeExpr {
        let ty = declaration.field("type").map(|node| self.type_specifier(node));
        self.qualified(declaration, ty.unwrap_or(TypeExpr::Unsupported(Obstacle::SyntaxError)))
    }

    fn qualified(&self, node: Node<'_>, mut ty: TypeExpr) -> TypeExpr {
        for qualifier in children(node).into_iter().filter(|child| child.kind() == "type_qualifier") {
            match self.text(qualifier) {
                "const" | "constexpr" => ty = TypeExpr::Const(Box::new(ty)),
                "volatile" => ty = TypeExpr::Volatile(Box::new(ty)),
                _ => {}
            }
        }
        ty
    }

    pub fn type_specifier(&self, node: Node<'_>) -> TypeExpr {
        let lowered = self.nested(|| match node.kind() {
            "primitive_type" | "sized_type_specifier" => {
                Some(self.qualified(node, TypeExpr::Builtin(builtin(self.text(node))?)))
            }
            "placeholder_type_specifier" if self.text(node).starts_with("decltype") => {
                Some(TypeExpr::Reference { target: Box::new(TypeExpr::Auto), rvalue: true })
            }
            "placeholder_type_specifier" | "auto" => Some(TypeExpr::Auto),
            "decltype" => Some(TypeExpr::Decltype(Box::new(self.expr(node.named_child(0)?)))),
            "template_type" if self.text(node).starts_with(DECLTYPE) => {
                Some(TypeExpr::Decltype(Box::new(self.expr(node.field("arguments")?.named_child(0)?))))
            }
            "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => match node.field("body") {
                Some(_) => Some(TypeExpr::Named(Path::of(Name::new(LOCAL_TYPE), self.span(node)))),
                None => self.path(node.field("name")?).map(TypeExpr::Named),
            },
            _ => self.path(node).map(TypeExpr::Named),
        });
        lowered.unwrap_or(TypeExpr::Unsupported(Obstacle::Construct("this kind of type")))
    }

    pub fn declarator<'t>(&self, mut ty: TypeExpr, mut next: Option<Node<'t>>) -> Declared<'t> {
        let mut params = None;
        for _ in 0..32 {
            let Some(node) = next else { return Declared { name: None, ty, params } };
            next = node.field("declarator");
            match node.kind().trim_start_matches("abstract_") {
                "pointer_declarator" | "reference_declarator" if params.take().is_some() => {
                    ty = TypeExpr::FunctionPointer;
                }
                "pointer_declarator" => ty = self.qualified(node, TypeExpr::Pointer(Box::new(ty))),
                "reference_declarator" => {
                    ty = TypeExpr::Reference { target: Box::new(ty), rvalue: self.text(node).starts_with("&&") };
                    next = node.named_child(0);
                }
                "array_declarator" => {
                    let size = node.field("size").map(|size| Box::new(self.expr(size)));
                    ty = TypeExpr::Array(Box::new(ty), size);
                }
                "function_declarator" => params = node.field("parameters"),
                "parenthesized_declarator" | "attributed_declarator" | "variadic_declarator" => {
                    next = node.named_child(0)
                }
                "init_declarator" => {}
                _ => return Declared { name: Some(node), ty, params },
            }
        }
        Declared { name: None, ty: TypeExpr::Unsupported(Obstacle::Construct("a declarator nested this deep")), params }
    }

    pub fn declared_name(&self, declared: &Declared<'_>) -> Name {
        declared.name.map_or_else(|| Name::new(""), |node| self.name(node))
    }
}
