//! Writes the probe of a kernel in Python: the statements that were cut out, the launches, and the harness.

use serde_json::{Value, json};

use super::job::Job;
use super::source::setups;
use crate::findings::{Dialect, Keyword, LaunchPlan, Script, Setup};

const HARNESS: &str = include_str!("../../../kernels/launch.py");

/// A script that has no kernel, and can only say what it would run one with.
pub fn identification(dialect: Dialect) -> String {
    format!("DIALECT = {:?}\n\n{HARNESS}", name(dialect))
}

pub fn probe(plan: &LaunchPlan, script: &Script) -> String {
    let pieces: String =
        script.pieces.iter().map(|(module, statement)| format!("    ({module}, {}),\n", quoted(statement))).collect();
    let launches: String = setups(plan)
        .zip(["witness", "control"])
        .map(|(setup, name)| format!("    {name:?}: {},\n", quoted(&launch(setup).to_string())))
        .collect();
    format!(
        "DIALECT = {:?}\nCALLEE = {}\nMODULES = {}\n# The code under test: statements, each with the index of its module.\n\
         PIECES = [\n{pieces}]\nLAUNCHES = {{\n{launches}}}\n\n{HARNESS}",
        name(script.dialect),
        json!(script.path),
        json!(script.modules),
    )
}

fn name(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Triton { "triton" } else { "cute" }
}

/// Addresses count from the start of the job's range, as those of its spans do.
fn launch(setup: &Setup) -> Value {
    let job = Job::new(0, setup);
    let argument = |(name, keyword): &(String, Keyword)| match keyword {
        Keyword::Number(value) => json!([name, {"value": value}]),
        Keyword::Flag(value) => json!([name, {"value": value}]),
        Keyword::Nothing => json!([name, {"value": null}]),
        Keyword::Pointer(region, offset) => json!([name, {"region": region, "address": job.origins[*region] + offset}]),
        Keyword::Tensor(region, axes) => {
            json!([name, {"region": region, "address": job.origins[*region], "axes": axes}])
        }
        Keyword::Other(_, written) => json!([name, {"written": written}]),
    };
    let regions = setup.regions.iter().zip(&job.origins);
    let cells = setup.watch.cells.iter();
    json!({
        "arguments": Vec::from_iter(setup.keywords.iter().map(argument)),
        "grid": job.grid,
        "only": job.only,
        "regions": Vec::from_iter(regions.map(|(region, origin)| json!({"origin": origin, "element": region.element, "cycle": region.cycle}))),
        "spans": Vec::from_iter(job.spans.iter().map(|span| json!([span.bytes.start, span.bytes.end, span.region]))),
        "watch": {
            "region": setup.watch.region,
            "width": job.width,
            "reads": job.reads,
            "writes": job.writes,
            "elements": Vec::from_iter(cells.clone().map(|cell| cell.element)),
            "due": Vec::from_iter(cells.map(|cell| u8::from(cell.due))),
        },
    })
}

/// A Python string, in the form that reads best. Every JSON string is one too.
fn quoted(text: &str) -> String {
    let is_plain = !text.contains("'''") && !text.ends_with(['\'', '\\']) && !text.contains(['\0', '\r']);
    if is_plain { format!("r'''{text}'''") } else { json!(text).to_string() }
}
