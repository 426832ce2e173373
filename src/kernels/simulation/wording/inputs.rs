//! Words for the layouts and the sizes that a launch does not take.

use super::{Worded, name_of};
use crate::findings::Related;
use crate::host::{Passed, Run, Trace};
use crate::kernels::simulation::far::Narrowing;
use crate::kernels::simulation::symptom::{Excess, Meant, Resource, Slip};
use crate::kernels::simulation::views::Change;
use crate::packs::Rule;

fn listed(numbers: &[i128]) -> String {
    Vec::from_iter(numbers.iter().map(i128::to_string)).join(", ")
}

pub fn word_slip(trace: &Trace<'_>, run: &Run<'_>, slip: &Slip) -> Worded {
    let (name, [old, due, new]) = (&trace[slip.tensor].name, slip.places);
    let (cause, layout) = match slip.view.layout(slip.tensor) {
        Some(layout) => (slip.tensor, Some(layout)),
        None => slip.changed.map_or((slip.tensor, None), |(tensor, _)| (tensor, slip.view.layout(tensor))),
    };
    let indices = layout.filter(|_| cause == slip.tensor).and_then(|layout| layout.indices(old));
    let element =
        indices.map_or_else(|| format!("its element {old}"), |indices| format!("`{name}[{}]`", listed(&indices)));
    let when = layout.map_or(String::new(), |layout| {
        format!(
            "if `{}` has sizes ({}) and strides ({})",
            trace[cause].name,
            listed(&layout.sizes),
            listed(&layout.strides)
        )
    });
    let found = format!("{when}, {element} lies at {due} and is looked for at {new}");
    let is_stride = matches!(slip.intent, Some((Meant::StrideIsRead, _))) || cause != slip.tensor;
    let reason = slip.intent.map(|(meant, span)| {
        let text = match meant {
            Meant::StrideIsRead => "that stride is read here".into(),
            Meant::CopyIsUnused if matches!(slip.changed, Some((_, Change::Permute))) => {
                "the tensor that it takes its strides from may be permuted".into()
            }
            Meant::CopyIsUnused => "its contiguous copy is not what is passed".into(),
            Meant::TestIsUncalled => "`is_contiguous` is tested without being called".into(),
            Meant::Gradient => "a gradient may come with any strides".into(),
            Meant::PeerIsHandled(peer) => format!("only `{}` is made sure to be", trace[peer].name),
            Meant::Made => "it takes its strides from a permuted tensor".into(),
        };
        Related::new(text, if matches!(meant, Meant::Made) { trace[slip.tensor].span } else { span })
    });
    let holds = |passed: &Passed| matches!(passed, Passed::Pointer(own, _) if trace[*own].tensor == Some(slip.tensor));
    let parameter = run.parameters.iter().find(|parameter| parameter.values.iter().any(|value| holds(&value.1)));
    let mut related = Vec::from_iter(reason.clone());
    related.extend(parameter.map(|own| Related::new(format!("`{name}` is passed here"), own.argument)));
    related.extend(slip.visit.call.as_ref().map(Related::of_call));
    let figures = [due as i64, new as i64];
    if is_stride {
        let is_told = |passed: &Passed| matches!(passed, Passed::Int(node) if slip.view.told.iter().any(|(symbol, _)| trace.algebra.mentions(trace[*node].form, *symbol)));
        let told = run.parameters.iter().filter(|own| own.values.iter().any(|value| is_told(&value.1)));
        related.extend(told.take(4).map(|own| Related::new(format!("`{}` changes with it", own.name), own.argument)));
        let message = format!("`{name}` is not stepped through by its own strides: {found}");
        let (rule, label) = (Rule::WrongStride, "this has the wrong stride");
        return Worded { rule, message, span: slip.visit.span, label, related, figures };
    }
    related.push(Related::new("the access is here".into(), slip.visit.span));
    let reason = reason.map_or("nothing checks that".into(), |reason| reason.message);
    let message = format!("`{name}` is indexed as if it were contiguous, but {reason}: {found}");
    let data = trace.buffers.iter().find(|buffer| buffer.tensor == Some(slip.tensor));
    let made = parameter.filter(|_| trace[slip.tensor].allocated).map(|parameter| parameter.argument);
    let span = made.or(data.map(|buffer| buffer.span)).unwrap_or(slip.visit.span);
    Worded { rule: Rule::AssumedContiguous, message, span, label: "its strides are lost here", related, figures }
}

pub fn word_excess(trace: &Trace<'_>, excess: &Excess, when: &str) -> Worded {
    let Excess { asked, most, .. } = *excess;
    let axis = |axis: usize| if trace.is_triton() { format!("axis {axis}") } else { ["x", "y", "z"][axis].into() };
    let mut message = match excess.resource {
        Resource::Threads => format!("the block has {asked} threads, and a device takes {most}"),
        Resource::BoundedThreads => format!("the block has {asked} threads, and `__launch_bounds__` admits {most}"),
        Resource::BlockAxis(at) => {
            format!("the block has {asked} threads along {}, and a device takes {most}", axis(at))
        }
        Resource::GridAxis(at) => format!("the grid has {asked} blocks along {}, and a device takes {most}", axis(at)),
        Resource::Shared(fixed, opts_in) => format!(
            "a block needs {} bytes of shared memory, and gets {} {}",
            asked + fixed,
            most + fixed,
            if opts_in { "at most" } else { "unless the host opts in" }
        ),
        Resource::Lanes(size) => format!("a block has {size} elements, and Triton takes a power of two up to 2^20"),
        Resource::Blocks => "the grid has no blocks, so the launch is refused".into(),
    };
    message += &if when.is_empty() { String::new() } else { format!(" ({when})") };
    let related = excess.checks.iter().map(|&span| Related::new("this check admits that".into(), span)).collect();
    let figures = [most, asked].map(|figure| figure.min(i64::MAX.into()) as i64);
    Worded { rule: Rule::LaunchLimit, message, span: excess.span, label: "the device refuses this", related, figures }
}

pub fn word_narrowing(trace: &Trace<'_>, Narrowing { node, value, .. }: &Narrowing) -> Worded {
    let (node, value) = (trace[*node], *value as i64);
    let wrapped = node.ty.map_or(value, |ty| ty.wrap(value));
    let name =
        trace.algebra.as_symbol(node.form).map_or(trace.algebra.spell(node.form), |symbol| name_of(trace, symbol));
    let message = format!("`{name}` is cut to 32 bits on its way to a kernel: {value} becomes {wrapped}");
    let (rule, label) = (Rule::NarrowIndex, "this has 32 bits");
    Worded { rule, message, span: node.span, label, related: Vec::new(), figures: [value, wrapped] }
}
