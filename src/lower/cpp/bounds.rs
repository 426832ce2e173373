//! What a kernel's text says of the launches that it takes.

use crate::ir::{Decl, Name};
use crate::lower::Evaluator;
use crate::lower::handed::{Argument, Concrete, Handed};
use crate::lower::names::Entity;
use crate::source::Span;

const BOUNDS: &str = "__launch_bounds__";

impl Evaluator<'_> {
    /// The most threads that `__launch_bounds__` admits, if it is a product of numbers, constants and template parameters.
    pub fn launch_bound(&mut self, namespace: Name, kernel: &Decl, template: &[Argument<'_>]) -> Option<i64> {
        let before = self.program.text_around(kernel.name_span)?.get(..kernel.name_span.start as usize)?;
        let head = &before[before.rfind([';', '}', '{', '#']).map_or(0, |end| end + 1)..];
        let (_, rest) = head.lines().filter(|line| !line.contains("//")).find_map(|line| line.split_once(BOUNDS))?;
        let first = rest.trim_start().strip_prefix('(')?.split([',', ')']).next()?;
        let scope = self.namespace_scope(namespace);
        first.split('*').map(str::trim).try_fold(1i64, |product, factor| {
            let passed = kernel.head().template.iter().zip(template).find(|(param, _)| param.name == factor);
            let value = match (factor.parse().ok(), passed) {
                (Some(number), _) => number,
                (_, Some((_, Handed::Leaf(Concrete::Number(number, _))))) => *number,
                (_, Some(_)) => return None,
                _ => match self.resolve_name(scope, Name::new(factor)).ok()? {
                    Entity::Constant(code, _) => code.constant()?,
                    _ => return None,
                },
            };
            product.checked_mul(value)
        })
    }

    /// Whether the file that holds a place asks for more than the usual shared memory, outside the functions that ran.
    pub fn may_opt_in(&self, place: Span, entered: &[&Decl]) -> bool {
        let text = self.program.text_around(place).unwrap_or("");
        let has_run =
            |at: usize| entered.iter().any(|own| own.span.file == place.file && own.span.range().contains(&at));
        ["MaxDynamicSharedMemory", "MAX_DYNAMIC_SHARED"]
            .iter()
            .any(|word| text.match_indices(word).any(|(at, _)| !has_run(at)))
    }
}
