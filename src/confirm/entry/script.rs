//! The script that calls a Python entry point.

use std::path::Path;

use serde_json::{Value, json};

use super::{Seen, tool_for};
use crate::confirm::launch::python::Python;
use crate::findings::{CallPlan, Given, Sign};

const HARNESS: &str = include_str!("../../../kernels/entry.py");
/// Where the script leaves its verdict.
const RESULT: &str = "verdict.json";

pub fn text(call: &CallPlan) -> String {
    let sign = match call.sign {
        Sign::Overrun => "overrun",
        Sign::Unwritten => "unwritten",
        Sign::LeftOut => "left out",
        Sign::Layout => "layout",
        Sign::Race | Sign::Divergence => "order",
        Sign::Refusal => "refusal",
    };
    let arguments = |list: &[(String, Given)]| Value::from_iter(list.iter().filter_map(argument));
    let case = json!({
        "file": call.path.to_string_lossy(),
        "function": call.names,
        "kernel": call.kernel,
        "sign": sign,
        "tool": tool_for(&call.sign),
        "is_simulated": call.is_simulated,
        "has_guesses": call.witness.iter().any(|(_, given)| matches!(given, Given::Tensor { is_guess: true, .. })),
        "witness": arguments(&call.witness),
        "control": call.control.as_deref().map(arguments),
    });
    let lines =
        case.as_object().into_iter().flatten().map(|(key, value)| format!("    {key:?}: {},\n", literal(value)));
    HARNESS.replacen(
        "CASE: dict[str, Any] = {}",
        &format!("CASE: dict[str, Any] = {{\n{}}}", lines.collect::<String>()),
        1,
    )
}

fn argument((name, given): &(String, Given)) -> Option<(String, Value)> {
    let value = match given {
        Given::Number(value) => json!(value),
        Given::Flag(value) => json!(value),
        Given::Nothing => Value::Null,
        Given::Tensor { shape, element, is_integer, .. } => {
            json!({"shape": shape, "bytes": element, "integer": is_integer})
        }
        Given::Buffer(_) | Given::Any => return None,
    };
    Some((name.clone(), value))
}

/// The same value in Python. Every JSON string and number is one already.
fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", ")),
        Value::Object(items) => {
            let items = items.iter().map(|(key, value)| format!("{}: {}", json!(key), literal(value)));
            format!("{{{}}}", Vec::from_iter(items).join(", "))
        }
        _ => value.to_string(),
    }
}

pub fn run(python: &Python, call: &CallPlan, folder: &Path) -> Seen {
    let ended = python.run_entry(&text(call), folder);
    let result =
        std::fs::read(folder.join(RESULT)).ok().and_then(|bytes| serde_json::from_slice::<[String; 2]>(&bytes).ok());
    match result {
        Some([verdict, seen]) if verdict == "fault" => Seen::Fault(seen),
        Some([verdict, seen]) if verdict == "clean" => Seen::NoFault(seen),
        Some([_, reason]) => Seen::Nothing(reason),
        None => Seen::Nothing(ended),
    }
}
