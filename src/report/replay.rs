//! What `simulate` prints.

use super::{count, place, printable};
use crate::analysis::{Replay, Status};
use crate::findings::{Played, PlayedFault, PlayedLaunch, Refusal, Touched};
use crate::source::Span;

pub fn played(replay: &Replay, played: &Played) -> String {
    let inputs = Vec::from_iter(played.inputs.iter().map(|(name, value)| format!("{name} = {value}")));
    let with = if inputs.is_empty() { String::new() } else { format!(" with {}", inputs.join(", ")) };
    let mut lines = vec![format!("{}{with}", replay.entry)];
    lines.extend(played.gaps.iter().map(|(gap, span)| format!("  gap on the host: {gap}{}", at(replay, *span))));
    for launch in &played.launches {
        lines.push(String::new());
        lines.extend(launch_lines(replay, launch));
    }
    let faults = played.launches.iter().map(|launch| launch.faults.len()).sum();
    let unfinished = played.launches.iter().filter(|launch| launch.status != Status::Ran).count();
    let mut rest = if unfinished == 0 { String::new() } else { format!(" {unfinished} did not run in full.") };
    if played.launches.is_empty() {
        rest += " No launch was reached, so nothing was checked.";
    } else if !played.gaps.is_empty() {
        rest += " Some host code was left out.";
    }
    lines.push(String::new());
    lines.push(format!("{} in {}.{rest}", count(faults, "fault"), count(played.launches.len(), "launch")));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

pub fn refusal(replay: &Replay, refusal: &Refusal) -> String {
    let entry = &replay.entry;
    match refusal {
        Refusal::NoSuchInput(name, names) if names.is_empty() => {
            format!("`{entry}` has no input `{name}`, nor any other")
        }
        Refusal::NoSuchInput(name, names) => format!("`{entry}` has no input `{name}`. It has: {}", names.join(", ")),
        Refusal::Illegal(Some((check, span))) => {
            format!("`{entry}` refuses these inputs: {check}{}", at(replay, *span))
        }
        Refusal::Illegal(None) => {
            format!("with these inputs, nothing passes the checks of `{entry}` and leads to a launch")
        }
    }
}

fn at(replay: &Replay, span: Span) -> String {
    replay.locate(span).map_or(String::new(), |location| format!(", at {}", place(location)))
}

fn launch_lines(replay: &Replay, launch: &PlayedLaunch) -> Vec<String> {
    let mut lines = vec![format!("launch of {}{}", launch.title, at(replay, launch.span))];
    if let Some([grid, block]) = launch.sizes.map(|both| both.map(|[x, y, z]| format!("({x}, {y}, {z})"))) {
        let share = if launch.is_whole { "" } else { "; only some blocks ran" };
        lines.push(format!("  grid {grid}, block {block}{share}"));
    }
    let width = launch.buffers.iter().map(|buffer| buffer.name.as_str().chars().count()).max().unwrap_or(0);
    lines.extend(launch.buffers.iter().map(|buffer| format!("  {:width$}  {}", buffer.name.as_str(), usage(buffer))));
    for PlayedFault { message, span, other, calls, .. } in &launch.faults {
        lines.push(format!("  fault: {message}{}", at(replay, *span)));
        lines.extend(other.map(|other| format!("    see also{}", at(replay, other).trim_start_matches(','))));
        lines.extend(
            calls.iter().map(|(callee, call)| {
                format!("    in `{callee}`, called{}", at(replay, *call).trim_start_matches(','))
            }),
        );
    }
    lines.extend(launch.gaps.iter().map(|(gap, span)| format!("  gap: {gap}{}", at(replay, *span))));
    lines
}

fn usage(buffer: &Touched) -> String {
    let length = buffer.length.map_or("of any length".into(), |length| count(length.max(0) as usize, "element"));
    let ranges = [("read", buffer.read), ("written", buffer.written)];
    let ranges = ranges.iter().filter_map(|(verb, range)| range.map(|(first, last)| format!("{verb} {first}..{last}")));
    let ranges = Some(Vec::from_iter(ranges).join(", ")).filter(|text| !text.is_empty());
    let space = if buffer.is_shared { ", on the device alone" } else { "" };
    let doubt = if buffer.depends_on_data { " (as zeros in memory lead it)" } else { "" };
    format!("{length}{space}: {}{doubt}", ranges.as_deref().unwrap_or("not touched"))
}
