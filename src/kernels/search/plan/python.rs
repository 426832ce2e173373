//! What differs for a kernel in Python: which function is called, and with what.
//!
//! A Triton kernel is launched directly. A DSL kernel takes layouts and atoms that only its `@cute.jit` function can make,
//! so that function is called, and does the launch itself.

use super::claim::{Claim, ClaimKind};
use crate::findings::{Dialect, Keyword, Script};
use crate::host::{Access, BufferId, GuardKind, Meaning, Parameter, Passed, Run, Space, TensorId, Trace};
use crate::ir::{Decl, ExprKind};
use crate::kernels::search::Case;
use crate::symbolic::{Atom, Form, Point, Role, Symbol};

pub fn script(case: &Case<'_, '_>, claim: &Claim) -> Result<Script, String> {
    let kernel = case.current().and_then(|run| run.kernel).ok_or("there is no kernel to run")?;
    let (dialect, callee) = if is_dsl(case) { (Dialect::Cute, case.trace.entry) } else { (Dialect::Triton, kernel) };
    if matches!(claim.kind, ClaimKind::Alignment(_)) {
        return Err("no probe shows a misaligned access in Python".into());
    } else if case.trace[claim.access.buffer].space != Space::Global {
        return Err("a probe cannot look into the shared memory of a DSL kernel".into());
    } else if dialect == Dialect::Cute && claim.kind == ClaimKind::Wrap {
        return Err("one thread of a DSL kernel cannot be run alone".into());
    } else if dialect == Dialect::Cute && (case.launch().is_none() || !is_decorated(callee, "jit")) {
        return Err("a DSL kernel is run only through a `@cute.jit` function that launches it".into());
    }
    Ok(Script { dialect, callee: callee.span, path: Vec::new(), modules: Vec::new(), pieces: Vec::new() })
}

fn is_dsl(case: &Case<'_, '_>) -> bool {
    case.trace.is_python
        && case.current().and_then(|run| run.kernel).is_some_and(|kernel| is_decorated(kernel, "kernel"))
}

fn is_decorated(function: &Decl, name: &str) -> bool {
    function.decorators().iter().any(|decorator| {
        let callee = if let ExprKind::Call { callee, .. } = &decorator.kind { callee } else { decorator };
        callee.last_name().is_some_and(|last| last == name)
    })
}

/// The sizes of the tensors that a DSL function is given, which need values even if the kernel never sees them.
pub fn sizes(case: &Case<'_, '_>) -> Vec<Form> {
    let tensors = case.trace.tensors.iter().filter(|tensor| is_dsl(case) && !tensor.made);
    tensors.flat_map(|tensor| &tensor.sizes).map(|(_, size)| case.trace[*size].form).collect()
}

/// The conditions under which the first lane of the first program makes an access in its first iteration. An empty grid
/// may be the fault itself, so the grid's own are left out.
pub fn reached(case: &mut Case<'_, '_>, access: &Access) -> Vec<Form> {
    let is_grid =
        |kind| matches!(kind, GuardKind::Range(axis) if matches!(case.trace.meaning(axis), Meaning::Block(_)));
    let guards =
        case.trace.path(access.path).filter(|(_, guard)| !is_grid(guard.kind)).map(|(_, guard)| guard.condition);
    let guards: Vec<Form> = guards.collect();
    let first = |condition: Form| {
        let algebra = &mut case.trace.algebra;
        let axes: Vec<Symbol> =
            algebra.symbols(condition).iter().copied().filter(|&symbol| algebra.role(symbol) == Role::Axis).collect();
        algebra.substitute(condition, &|atom| {
            matches!(atom, Atom::Symbol(symbol) if axes.contains(&symbol)).then_some(Form::ZERO)
        })
    };
    guards.into_iter().map(first).filter(|&condition| condition != Form::ZERO).collect()
}

/// The symbols that the lengths of Triton's blocks are made of.
pub fn block_lengths(case: &Case<'_, '_>) -> Vec<Symbol> {
    let guards = case.accesses.iter().flat_map(|access| case.trace.path(access.path)).map(|(_, guard)| guard);
    let lanes = guards
        .filter(|guard| matches!(guard.kind, GuardKind::Range(axis) if case.trace.meaning(axis) == Meaning::Lane));
    lanes.flat_map(|guard| case.trace.algebra.symbols(guard.condition)).copied().collect()
}

/// The arguments of the callee. Each buffer that they point to is added to `buffers`.
pub fn keywords(
    case: &Case<'_, '_>,
    run: &Run<'_>,
    point: &Point,
    buffers: &mut Vec<BufferId>,
) -> Result<Vec<(String, Keyword)>, String> {
    let mut call = Call { trace: case.trace, point, buffers };
    if !is_dsl(case) {
        return run
            .parameters
            .iter()
            .map(|parameter| Ok((parameter.name.to_string(), call.passed(parameter)?)))
            .collect();
    }
    let mut keywords = Vec::new();
    for param in case.trace.entry.params() {
        let name = param.name.as_str();
        let buffer =
            case.trace.accesses.iter().map(|access| access.buffer).find(|&buffer| case.trace[buffer].name == name);
        let keyword = match buffer {
            Some(buffer) => call.memory(buffer)?,
            None => call.named(name).unwrap_or(Keyword::Other(param.span, String::new())),
        };
        keywords.push((name.to_string(), keyword));
    }
    // What the `__init__` of its class is given is known by name too.
    let constants = point.0.iter().filter(|(symbol, _)| case.trace.algebra.role(*symbol) <= Role::Input);
    for name in constants.map(|(symbol, _)| case.trace.algebra.name(*symbol)) {
        if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && keywords.iter().all(|(known, _)| *known != name)
        {
            keywords.extend(call.named(name).map(|keyword| (name.to_string(), keyword)));
        }
    }
    Ok(keywords)
}

/// The numbers among the arguments, for the reader.
pub fn values(keywords: &[(String, Keyword)]) -> Vec<(String, i64)> {
    let numbers = |(name, keyword): &(String, Keyword)| match keyword {
        Keyword::Number(value) => vec![(name.clone(), *value)],
        Keyword::Tensor(_, axes) => {
            (0..).zip(axes).map(|(axis, dimension)| (format!("{name}.size({axis})"), dimension[0])).collect()
        }
        _ => Vec::new(),
    };
    keywords.iter().flat_map(numbers).collect()
}

/// What a stride would be if its tensor had no gaps.
pub fn packed_stride(trace: &Trace<'_>, stride: Symbol, point: &Point) -> Option<i128> {
    let Meaning::Stride(tensor, axis) = trace.meaning(stride) else { return None };
    packed(trace, tensor, axis, point)
}

fn packed(trace: &Trace<'_>, tensor: TensorId, axis: i64, point: &Point) -> Option<i128> {
    let end = if axis < 0 { 0 } else { rank(trace, tensor)? };
    (axis + 1..end).try_fold(1, |all: i128, inner| all.checked_mul(size(trace, tensor, inner, point)?.max(1)))
}

/// If nothing says it, a tensor has the axes that the code asks about.
fn rank(trace: &Trace<'_>, tensor: TensorId) -> Option<i64> {
    let tensor = &trace[shaped(trace, tensor)];
    tensor.rank.or_else(|| tensor.sizes.iter().map(|(axis, _)| *axis + 1).max().filter(|&rank| rank > 0))
}

fn size(trace: &Trace<'_>, tensor: TensorId, axis: i64, point: &Point) -> Option<i128> {
    let tensor = &trace[shaped(trace, tensor)];
    let axis = tensor.rank.filter(|_| axis < 0).map_or(axis, |rank| rank + axis);
    trace.algebra.value(trace[tensor.sizes.iter().find(|(other, _)| *other == axis)?.1].form, point)
}

fn shaped(trace: &Trace<'_>, tensor: TensorId) -> TensorId {
    trace[tensor].shaped_like.unwrap_or(tensor)
}

struct Call<'c, 'a> {
    trace: &'c Trace<'a>,
    point: &'c Point,
    buffers: &'c mut Vec<BufferId>,
}

impl Call<'_, '_> {
    fn passed(&mut self, parameter: &Parameter) -> Result<Keyword, String> {
        let (trace, unknown) = (self.trace, Keyword::Other(parameter.argument, String::new()));
        let [(_, value)] = &parameter.values[..] else { return Ok(unknown) };
        Ok(match value {
            Passed::Int(node) if trace[*node].ty.is_some_and(|integer| integer.bits == 1) => {
                Keyword::Flag(self.number(trace[*node].form)? != 0)
            }
            Passed::Int(node) => Keyword::Number(self.number(trace[*node].form)?),
            Passed::Pointer(buffer, _) if self.is_absent(&trace[*buffer].name) => Keyword::Nothing,
            Passed::Pointer(buffer, offset) => {
                Keyword::Pointer(self.region(*buffer), self.number(trace[*offset].form)?)
            }
            Passed::Null => Keyword::Nothing,
            Passed::Object(name) => self.named(name).unwrap_or(unknown),
            Passed::Other => unknown,
        })
    }

    fn number(&self, form: Form) -> Result<i64, String> {
        let value = self.trace.algebra.value(form, self.point).and_then(|value| i64::try_from(value).ok());
        value.ok_or_else(|| format!("`{}` has no value at the witness", self.trace.algebra.spell(form)))
    }

    fn region(&mut self, buffer: BufferId) -> usize {
        self.buffers.iter().position(|&known| known == buffer).unwrap_or_else(|| {
            self.buffers.push(buffer);
            self.buffers.len() - 1
        })
    }

    fn symbol(&self, name: &str) -> Option<(Symbol, i128)> {
        self.point.0.iter().copied().find(|(symbol, _)| self.trace.algebra.name(*symbol) == name)
    }

    fn is_absent(&self, name: &str) -> bool {
        self.symbol(&format!("{name} is not None")).is_some_and(|(_, value)| value == 0)
    }

    /// A free parameter, which the point knows by its name.
    fn named(&self, name: &str) -> Option<Keyword> {
        if self.is_absent(name) {
            return Some(Keyword::Nothing);
        }
        let (symbol, value) = self.symbol(name)?;
        let is_flag = self.trace.meaning(symbol) == Meaning::Flag;
        Some(if is_flag { Keyword::Flag(value != 0) } else { Keyword::Number(i64::try_from(value).ok()?) })
    }

    /// A free parameter that is a tensor or a pointer.
    fn memory(&mut self, buffer: BufferId) -> Result<Keyword, String> {
        let (trace, point) = (self.trace, self.point);
        if self.is_absent(&trace[buffer].name) {
            return Ok(Keyword::Nothing);
        }
        let region = self.region(buffer);
        let Some(tensor) = trace[buffer].tensor else { return Ok(Keyword::Pointer(region, 0)) };
        let axis = |axis: i64| {
            let own = point.0.iter().find(|(symbol, _)| trace.meaning(*symbol) == Meaning::Stride(tensor, axis));
            let stride = own.map(|(_, value)| *value).or_else(|| packed(trace, tensor, axis, point))?;
            Some([i64::try_from(size(trace, tensor, axis, point)?).ok()?, i64::try_from(stride).ok()?])
        };
        let axes = rank(trace, tensor).and_then(|rank| (0..rank).map(axis).collect());
        let axes = axes.ok_or_else(|| format!("the shape of `{}` is not known", trace[buffer].name))?;
        Ok(Keyword::Tensor(region, axes))
    }
}
