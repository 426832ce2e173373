//! A run at one point, as a launch: its sizes, its template arguments and its arguments.

use super::claim::{Claim, ClaimKind};
use super::{Footprint, memory, python};
use crate::findings::{Argument, Setup};
use crate::host::{BufferId, Meaning, Passed, Run, Space, TemplateValue};
use crate::ir::TypeExpr;
use crate::kernels::search::Case;
use crate::symbolic::{Form, Point, Role};

const MAX_VALUES: usize = 10;
const MAX_THREADS: u64 = 1024;
/// Dynamic shared memory for a kernel that has no launch to say how much.
const MADE_UP_SHARED: u32 = 32 << 10;

pub fn describe(case: &Case<'_, '_>, claim: &Claim, footprint: &Footprint) -> Result<Setup, String> {
    let (trace, point) = (&*case.trace, &footprint.point);
    let run = case.current().ok_or("there is no kernel to run")?;
    let number = |form: Form| {
        let value = trace.algebra.value(form, point).and_then(|value| i64::try_from(value).ok());
        value.ok_or_else(|| format!("`{}` has no value at the witness", trace.algebra.spell(form)))
    };
    let size =
        |form: Form| u32::try_from(number(form)?).map_err(|_| "a size of the launch is out of range".to_string());
    let named = |name: &str, otherwise: u32| {
        ["x", "y", "z"].map(|axis| {
            let found = point
                .0
                .iter()
                .find(|(symbol, _)| trace.algebra.name(*symbol).strip_prefix(name) == Some(&format!(".{axis}")));
            found.and_then(|(_, value)| u32::try_from(*value).ok()).unwrap_or(otherwise)
        })
    };
    let (mut grid, mut block) = (named("gridDim", 1), named("blockDim", 1));
    let uses_shared = case.accesses.iter().any(|access| trace[access.buffer].space == Space::DynamicShared);
    let mut shared = if uses_shared { MADE_UP_SHARED } else { 0 };
    if let Some(launch) = run.launch {
        for axis in 0..3 {
            (grid[axis], block[axis]) = (size(trace[launch.grid[axis]].form)?, size(trace[launch.block[axis]].form)?);
        }
        shared = size(trace[launch.shared].form)?;
    }
    if !(1..=MAX_THREADS).contains(&block.iter().fold(1, |all, &size| u64::from(size).saturating_mul(all))) {
        return Err(format!("no GPU launches a block of {} by {} by {}", block[0], block[1], block[2]));
    }

    let mut buffers: Vec<BufferId> = Vec::new();
    let mut pointer = |buffer: BufferId, offset: i64| {
        buffers.extend((!buffers.contains(&buffer)).then_some(buffer));
        Argument::Pointer(buffers.iter().position(|&known| known == buffer).unwrap_or(0), offset)
    };
    let (mut arguments, mut values) = (Vec::new(), Vec::new());
    for parameter in run.parameters.iter().filter(|_| !trace.is_python) {
        let mut members = Vec::new();
        for (name, value) in &parameter.values {
            let member = name.strip_prefix(parameter.name.as_str()).unwrap_or("");
            match value {
                Passed::Int(node) => members.push((member.to_string(), Argument::Number(number(trace[*node].form)?))),
                Passed::Pointer(buffer, offset) => {
                    members.push((member.to_string(), pointer(*buffer, number(trace[*offset].form)?)));
                }
                Passed::Null => {}
                Passed::Other => members.push((member.to_string(), Argument::Any)),
                // The members of an object that comes from outside are known by their use.
                Passed::Object(object) => {
                    let within = |name: &str| {
                        let rest = name.strip_prefix(object.as_str()).filter(|rest| rest.starts_with('.'))?;
                        (!rest.contains("..") && !rest.contains('(')).then(|| format!("{member}{rest}"))
                    };
                    members.push((member.to_string(), Argument::Any));
                    for &(symbol, value) in
                        point.0.iter().filter(|(symbol, _)| trace.algebra.role(*symbol) == Role::Input)
                    {
                        members.extend(
                            within(trace.algebra.name(symbol)).map(|name| (name, Argument::Number(value as i64))),
                        );
                    }
                    for access in &case.accesses {
                        let name =
                            within(&trace[access.buffer].name).filter(|name| members.iter().all(|old| old.0 != *name));
                        members.extend(name.map(|name| (name, pointer(access.buffer, 0))));
                    }
                }
            }
        }
        values.extend(members.iter().filter_map(|(member, value)| match value {
            Argument::Number(value) => Some((format!("{}{member}", parameter.name), *value)),
            _ => None,
        }));
        arguments.push(members);
    }
    let keywords = if trace.is_python { python::keywords(case, run, point, &mut buffers)? } else { Vec::new() };
    values.extend(python::values(&keywords));
    // What sizes the launch, or is loaded, says as much as what is passed.
    let sizes: Vec<Form> = run.launch.iter().flat_map(|launch| launch.grid).map(|size| trace[size].form).collect();
    for &(symbol, value) in &point.0 {
        let (form, name) = (trace.algebra.form_of(symbol), trace.algebra.name(symbol));
        let tells =
            trace.algebra.role(symbol) == Role::Data || sizes.iter().any(|&size| trace.algebra.mentions(size, symbol));
        if tells && case.parameter_name(form).is_none() && values.iter().all(|(known, _)| *known != name) {
            values.push((name.to_string(), value as i64));
        }
    }
    values.truncate(MAX_VALUES);

    let watched = claim.access.buffer;
    buffers.extend((trace[watched].space != Space::Global).then_some(watched));
    let region = buffers.iter().position(|&buffer| buffer == watched);
    let region =
        region.ok_or_else(|| format!("`{}` is not among the kernel's arguments", case.buffer_name(watched)))?;
    let regions =
        buffers.iter().map(|&buffer| memory::region(case, claim, footprint, buffer)).collect::<Result<Vec<_>, _>>()?;
    let index = |meaning: fn(usize) -> Meaning| {
        [0, 1, 2].map(|axis| {
            point
                .0
                .iter()
                .find(|(symbol, _)| trace.meaning(*symbol) == meaning(axis))
                .map_or(0, |(_, value)| *value as u32)
        })
    };
    Ok(Setup {
        instance: if trace.is_python { run.title.clone() } else { instance(case, run, point)? },
        values,
        grid,
        block,
        made_up: run.launch.is_none(),
        only: (claim.kind == ClaimKind::Wrap).then(|| [index(Meaning::Block), index(Meaning::Thread)]),
        shared,
        arguments,
        keywords,
        watch: memory::watch(case, claim, footprint, &regions, region)?,
        regions,
    })
}

fn instance(case: &Case<'_, '_>, run: &Run<'_>, point: &Point) -> Result<String, String> {
    let (algebra, kernel) = (&case.trace.algebra, run.kernel.ok_or("there is no kernel to run")?);
    let parameters = &kernel.head().template;
    let spell = |(index, value): (usize, &TemplateValue)| match value {
        TemplateValue::Number(form) => {
            let value = algebra.value(*form, point)?;
            // An enumeration takes no plain number.
            Some(match parameters.get(index).and_then(|parameter| parameter.ty.as_ref()) {
                Some(TypeExpr::Named(ty))
                    if parameters
                        .iter()
                        .all(|parameter| Some(parameter.name) != ty.segments.first().map(|segment| segment.name)) =>
                {
                    format!("({}){value}", ty.spelling())
                }
                _ => value.to_string(),
            })
        }
        TemplateValue::Type { spelling, size: None } => {
            Some(spelling.clone()).filter(|spelling| !spelling.contains('?'))
        }
        // The source leaves this type open, or takes it from a header that is not in reach.
        TemplateValue::Type { spelling, size: Some(size) } => {
            let counts =
                ["idx", "index", "int", "size", "offset"].iter().any(|word| spelling.to_lowercase().contains(word));
            Some(match (algebra.value(*size, point)?, counts) {
                (4, false) => "float".into(),
                (8, false) => "double".into(),
                (bytes @ (1 | 2 | 4 | 8), _) => format!("int{}_t", 8 * bytes),
                _ => return None,
            })
        }
    };
    let arguments: Option<Vec<String>> = run.template_arguments.iter().enumerate().map(spell).collect();
    let arguments = arguments.ok_or_else(|| format!("a template argument of `{}` is not known", run.title))?;
    let name = run.namespace.map_or(kernel.name, |namespace| namespace.join(kernel.name));
    Ok(if arguments.is_empty() { format!("::{name}") } else { format!("::{name}<{}>", arguments.join(", ")) })
}
