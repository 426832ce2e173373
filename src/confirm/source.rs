//! Writes a probe's source: the harness, the user's headers, and one struct for each experiment.

use std::path::Path;

use super::observation::LANES;
use crate::analysis::Build;
use crate::findings::{Experiment, Setting};
use crate::packs::Packs;

const PRELUDE: &str = include_str!("../../kernels/prelude.cuh");
const OBSERVE: &str = include_str!("../../kernels/observe.cuh");
const ALONE: &str = include_str!("../../kernels/alone.cuh");
const HOST_DEVICE: &str = include_str!("../../kernels/host_device.h");
pub const HOST_WORKER: &str = include_str!("../../kernels/host_worker.h");
pub const REPRODUCER: &str = include_str!("../../kernels/reproducer.cuh");

/// Fills in what a harness needs to run device code on the host.
pub fn with_host_device(harness: &str) -> String {
    harness.replace("// ADDRLINT_HOST_DEVICE\n", HOST_DEVICE)
}

/// Source that any backend can compile. Experiment `i` becomes the function `addrlint_case_i`. Either all of them are for
/// one thread alone, or none is.
pub fn probe(packs: &Packs, build: &Build, experiments: &[&Experiment]) -> Result<String, String> {
    let mut text = with_host_device(PRELUDE) + "\n";
    for (shims, _) in packs.shims.iter().zip(&build.shims).filter(|(_, in_reach)| **in_reach) {
        let includes: String = shims.includes.iter().map(|path| format!("#include \"{path}\"\n")).collect();
        text += "// On the host, inline PTX is compiled under other names, and plain C++ takes its place.\n";
        text += "#if !defined(__CUDACC__) && !defined(__CUDACC_RTC__)\n";
        text.extend(shims.replaces.iter().map(|name| format!("#define {name} {name}_in_ptx\n")));
        text += &includes;
        text.extend(shims.replaces.iter().map(|name| format!("#undef {name}\n")));
        text += &format!("{}#else\n{includes}#endif\n\n", shims.code);
    }
    text += OBSERVE;
    if experiments.iter().any(|experiment| experiment.alone) {
        text += &format!("\n{ALONE}\n");
    }
    for header in &build.headers {
        text += &format!("#include \"{}\"\n", spelling(header, build)?);
    }
    text += &format!("\n{}\n", experiments.first().map_or("", |experiment| &experiment.helpers));
    text.extend(experiments.iter().enumerate().map(|(index, experiment)| case(index, experiment)));
    text += "#if !defined(__CUDACC_RTC__)\nstatic struct {\n  void (*run)(unsigned char *, addrlint::Observation *);\n  int window;\n";
    text += "  bool shared, same_slots;\n} const addrlint_cases[] = {\n";
    for (index, experiment) in experiments.iter().enumerate() {
        text += &format!(
            "  {{addrlint_case_{index}, {}, {}, {}}},\n",
            experiment.window.end - experiment.window.start,
            experiment.shared,
            experiment.same_slots
        );
    }
    Ok(text + "};\n#endif\n")
}

/// How to write a header in an `#include`: from an include folder if it lies in one, so that a reproducer travels.
fn spelling(header: &Path, build: &Build) -> Result<String, String> {
    let relative = build.include_folders.iter().find_map(|folder| {
        let short = header.strip_prefix(folder).ok()?;
        let first = build.include_folders.iter().map(|folder| folder.join(short)).find(|path| path.is_file())?;
        (first == header).then_some(short)
    });
    let text = relative.unwrap_or(header).to_str().filter(|text| !text.contains(|c: char| c == '"' || c.is_control()));
    text.map(|text| text.replace('\\', "/")).ok_or_else(|| "the header's path cannot be written in an #include".into())
}

fn case(index: usize, experiment: &Experiment) -> String {
    let mut lines = vec![format!("namespace addrlint_{index} {{")];
    lines.extend(experiment.namespaces.iter().map(|name| format!("using namespace ::{name};")));
    lines.push("struct Case {".into());
    lines.extend(experiment.names.iter().map(|(name, is_type, value)| match is_type {
        true => format!("  using {name} = {value};"),
        false => format!("  static constexpr auto {name} = {value};"),
    }));
    let fragment_bytes = match &experiment.fragment {
        Some((_, ty)) if !experiment.alone => format!("sizeof({ty})"),
        _ => experiment.reach.max(1).to_string(),
    };
    let std::ops::Range { start, end } = experiment.window;
    lines.push(format!(
        "  static constexpr int kStart = {start}, kSize = {}, kFragmentBytes = {fragment_bytes};",
        end - start
    ));
    let (threads, grain) = (if experiment.alone { 1 } else { LANES }, experiment.grain.unwrap_or(0));
    lines.push(format!("  static constexpr int kProbeThreads = {threads}, kProbeGrain = {grain};"));
    lines.push(format!("  static constexpr bool kShared = {};", experiment.shared));
    for (side, route) in ["left", "right"].into_iter().zip(&experiment.routes) {
        lines.push(format!("\n  ADDRLINT_FN static long long {side}(void *addrlint_base, void *addrlint_fragment, int addrlint_lane) {{"));
        let (buffer, element) = &experiment.buffer;
        let mut body = vec![format!("auto *{buffer} = static_cast<{element} *>(addrlint_base);")];
        body.extend(
            experiment
                .fragment
                .iter()
                .map(|(name, ty)| format!("auto &{name} = *static_cast<{ty} *>(addrlint_fragment);")),
        );
        body.extend(experiment.inputs.iter().map(setting));
        body.extend(experiment.prepare.lines().chain(route.lines()).map(|line| line.trim().to_string()));
        body.push(format!("return {};", experiment.moves.as_deref().filter(|_| side == "left").unwrap_or("0")));
        lines.extend(body.iter().map(|line| format!("    {line}")));
        lines.push("  }".into());
    }
    lines.push(format!(
        "}};\n}}  // namespace addrlint_{index}\nADDRLINT_ENTRY(addrlint_case_{index}, addrlint_{index}::Case)\n\n"
    ));
    lines.join("\n")
}

fn setting(Setting { name, ty, parts }: &Setting) -> String {
    match parts.as_deref() {
        None => format!("{ty} {name} = addrlint_lane;"),
        Some([only]) if name.as_str().contains('.') => format!("{name} = {only};"),
        Some([only]) if ty.contains("int") && !ty.contains("::") => format!("{ty} {name} = {only};"),
        Some(parts) => {
            let parts: Vec<String> = parts.iter().map(i64::to_string).collect();
            format!("auto {name} = addrlint::from_parts<{ty}, int>({{{}}});", parts.join(", "))
        }
    }
}
