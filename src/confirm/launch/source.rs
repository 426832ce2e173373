//! Writes a launch's probe: the harness, the kernel as it was cut out, and an entry for the witness and the control.

use super::job::{Job, mirrored_bytes};
use crate::findings::{Argument, LaunchPlan, Setup};

const LAUNCH: &str = include_str!("../../../kernels/launch.cuh");
const HOST_THREADS: &str = include_str!("../../../kernels/host_threads.h");
const REPRODUCER: &str = include_str!("../../../kernels/launch_reproducer.cuh");

/// The toolkit's headers, each with parts of the names that call for it.
const HEADERS: [(&str, &[&str]); 5] = [
    ("cuda_fp16.h", &["half"]),
    ("cuda_bf16.h", &["nv_bfloat16"]),
    ("cuda_fp8.h", &["__nv_fp8"]),
    ("cooperative_groups.h", &["cooperative_groups"]),
    ("cooperative_groups/reduce.h", &["cg::reduce", "cooperative_groups::reduce"]),
];

pub fn setups(plan: &LaunchPlan) -> impl Iterator<Item = &Setup> {
    std::iter::once(&plan.witness).chain(&plan.control)
}

pub fn probe(plan: &LaunchPlan) -> String {
    let entries: String =
        setups(plan).enumerate().map(|(index, setup)| entry(&Job::new(index, setup), setup)).collect();
    let mentions = |parts: &[&str]| parts.iter().any(|part| plan.source.contains(part) || entries.contains(part));
    let includes: String = HEADERS
        .iter()
        .filter(|(_, parts)| mentions(parts))
        .map(|(header, _)| {
            format!("#if defined(__CUDACC_RTC__) || __has_include(<{header}>)\n#include <{header}>\n#endif\n")
        })
        .collect();
    let harness = LAUNCH
        .replace("// ADDRLINT_HOST_THREADS\n", &crate::confirm::source::with_host_device(HOST_THREADS))
        .replace("// ADDRLINT_TOOLKIT_HEADERS\n", &includes);
    let [waits, uses_std] =
        [mentions(&["__sync", "__shfl", "#include"]), mentions(&["std::", "namespace std"])].map(u8::from);
    format!(
        "#define ADDRLINT_WAITS {waits}\n#define ADDRLINT_USES_STD {uses_std}\n\n{harness}\n{}\n{entries}",
        plan.source
    )
}

fn entry(job: &Job, setup: &Setup) -> String {
    // Template arguments are spelled as the kernel's own namespaces see them.
    let name = setup.instance.split('<').next().unwrap_or("");
    let mut body: Vec<String> =
        name.match_indices("::").skip(1).map(|(end, _)| format!("using namespace {};", &name[..end])).collect();
    for (name, [x, y, z]) in ["blockIdx", "threadIdx"].into_iter().zip(setup.only.into_iter().flatten()) {
        body.push(format!("if (!addrlint::is({name}, {x}, {y}, {z})) return;"));
    }
    for (index, members) in setup.arguments.iter().enumerate() {
        body.push(format!("addrlint::Parameter<{index}, decltype(&{})> a{index};", setup.instance));
        body.extend(members.iter().map(|(member, value)| match *value {
            Argument::Number(value) => format!("addrlint::set((*a{index}){member}, {value}ll);"),
            Argument::Pointer(region, offset) => {
                format!("addrlint::point((*a{index}){member}, memory + {}ll);", job.origins[region] + offset)
            }
            Argument::Any => format!("addrlint::set_any((*a{index}){member}, 0);"),
        }));
    }
    if setup.watch.shared {
        let origin = job.origins[setup.watch.region];
        body.push(format!("addrlint::Mirrored mirrored(memory + {origin}ll, {});", mirrored_bytes(setup)));
    }
    let arguments: Vec<String> = (0..setup.arguments.len()).map(|index| format!("*a{index}")).collect();
    body.push(format!("{}({});", setup.instance, arguments.join(", ")));
    let threads: u32 = setup.block.iter().product();
    format!("ADDRLINT_ENTRY({threads}) void {}(char *memory) {{\n  {}\n}}\n\n", job.entry, body.join("\n  "))
}

/// The probe as a program of its own.
pub fn reproducer(plan: &LaunchPlan) -> String {
    let mut text = probe(plan)
        + "#include <vector>\n\nnamespace addrlint {\n"
        + "struct Span { long long start, end, constant; int size; bool watched; };\n"
        + "struct Cell { long long element; bool due; };\n"
        + "struct Job {\n  char const *name;\n  void (*entry)(char *);\n  unsigned sizes[12], shared;\n  long long size, origin;\n"
        + "  int width;\n  bool reads, writes;\n  std::vector<Span> spans;\n  std::vector<Cell> cells;\n};\n\n"
        + "static Job const jobs[] = {\n";
    let list = |items: Vec<String>| items.chunks(10).map(|row| row.join(", ")).collect::<Vec<_>>().join(",\n    ");
    for (index, setup) in setups(plan).enumerate() {
        let job = Job::new(index, setup);
        let spans = job.spans.iter().map(|span| {
            let (value, size) = span.constant.unwrap_or_default();
            format!("{{{}, {}, {value}, {size}, {}}}", span.bytes.start, span.bytes.end, span.watched)
        });
        let cells = setup.watch.cells.iter().map(|cell| format!("{{{}, {}}}", cell.element, u8::from(cell.due)));
        let sizes: Vec<String> = job.sizes().iter().map(u32::to_string).collect();
        text += &format!(
            "  {{\"{}\", {}, {{{}}}, {}, ",
            ["witness", "control"][index],
            job.entry,
            sizes.join(", "),
            job.shared
        );
        text += &format!(
            "{}, {}, {}, {}, {},\n",
            job.size(),
            job.origins[setup.watch.region],
            job.width,
            job.reads,
            job.writes
        );
        text += &format!("   {{{}}},\n   {{{}}}}},\n", list(spans.collect()), list(cells.collect()));
    }
    text + "};\n}  // namespace addrlint\n\n" + REPRODUCER
}
