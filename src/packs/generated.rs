//! Families and laws that no pack has, and that the checks write for one subject.

use super::{Alternative, Authority, Compare, Family, Given, LAW_FILE, Law, Limits, Snippet};
use crate::frontend;
use crate::ir::{Builtin, Name, TemplateArg, TypeExpr};

impl Snippet {
    /// `text` is what a reader is shown. `None` on a syntax error.
    pub fn parse(code: &str, text: &str) -> Option<Snippet> {
        Some(Snippet { statements: frontend::parse_statements(LAW_FILE, code)?, code: code.into(), text: text.into() })
    }
}

impl Family {
    /// A family that no class belongs to. Its buffer and its fragment are of bytes, and have these names.
    pub fn generated([buffer, fragment]: [&str; 2], givens: Vec<Given>, construct: Snippet, laws: Vec<Law>) -> Family {
        let byte = || TemplateArg::Type(TypeExpr::Builtin(Builtin::Int { bits: 8, signed: true }));
        Family {
            name: String::new(),
            methods: Vec::new(),
            only: Vec::new(),
            terms: Vec::new(),
            namespaces: Vec::new(),
            includes: Vec::new(),
            defines: Vec::new(),
            helpers: String::new(),
            witness: Vec::new(),
            buffer: (Name::new(buffer), byte()),
            fragment: Some((Name::new(fragment), byte())),
            fragment_of: Vec::new(),
            roles: Vec::new(),
            givens,
            prepare: Vec::new(),
            construct: vec![Alternative { when: None, value: construct }],
            observe: Vec::new(),
            sub_byte: None,
            shared_only: Vec::new(),
            global_only: Vec::new(),
            recipes: Vec::new(),
            laws,
        }
    }

    pub fn is_generated(&self) -> bool {
        self.methods.is_empty()
    }
}

impl Law {
    /// A premise between siblings that always applies. `None` if `moves` is no expression.
    pub fn generated(method: Name, [left, right]: [Snippet; 2], moves: Option<&str>) -> Option<Law> {
        Some(Law {
            name: String::new(),
            rule: None,
            authority: Authority::Sibling,
            method,
            arity: None,
            calls: Vec::new(),
            givens: Vec::new(),
            before: None,
            left,
            right,
            observe: false,
            moves: moves.map_or(Some(None), |text| frontend::parse_expression(LAW_FILE, text).map(Some))?,
            moves_text: moves.map(String::from),
            moves_names: Vec::new(),
            transposed: None,
            compare: Compare::Addresses,
            sides: None,
            limits: Limits::default(),
            message: None,
        })
    }
}
