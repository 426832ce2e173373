//! The HTML report: one file that loads nothing. Users' text reaches it only through [`escape`].

mod buffer;
mod picture;
mod source;

use std::collections::BTreeMap;

use super::{IN_PART, broken_laws, confidence, confirmation, count, outcome, place, printable};
use crate::analysis::{Finding, Replay, Results, Witness};
use crate::confirm::{Confirmations, Difference, Evidence, Outcome, Row};
use crate::findings::{Played, PlayedFault};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// Further related places are listed without their source.
const MAX_ROUTES: usize = 2;

pub fn html(results: &Results, confirmations: Option<&Confirmations>) -> String {
    let mut rules: BTreeMap<&str, usize> = BTreeMap::new();
    results.findings.iter().for_each(|finding| *rules.entry(finding.rule.name()).or_default() += 1);
    let options: String =
        rules.iter().map(|(rule, times)| format!("<option value=\"{rule}\">{rule} ({times})</option>")).collect();
    let findings: String = results
        .findings
        .iter()
        .enumerate()
        .map(|(index, found)| finding(found, outcome(confirmations, index)))
        .collect();
    let summary = super::summary(results) + &confirmations.map(confirmation::summary).unwrap_or_default();
    let summary: String = summary.lines().map(|line| format!("<p>{}</p>", prose(line))).collect();
    let skipped = results
        .errors
        .iter()
        .chain(&results.summary.skipped)
        .map(|problem| format!("{}: skipped: {}", problem.path, problem.reason));
    let laws = broken_laws(results, confirmations).into_iter().map(|(at, text)| format!("{}: {text}", place(at)));
    let in_part = results.summary.partly_parsed.iter().map(|path| format!("{path}: {IN_PART}"));
    let problems: String = skipped
        .chain(in_part)
        .chain(laws)
        .map(|problem| format!("<p class=\"problem\">{}</p>", escape(&problem)))
        .collect();
    let title = count(results.findings.len(), "finding");
    let body = format!(
        r#"<header><h1>addrlint <span>{title}</span></h1>{summary}{problems}</header>
<form id="filters" role="search" hidden>
<label>Rule <select id="rule"><option value="">all rules</option>{options}</select></label>
<label>Path <input id="path" type="search" placeholder="any part of a path"></label>
<output id="shown" aria-live="polite"></output>
</form>
<main>
{findings}</main>
<script>
{SCRIPT}</script>"#
    );
    page(&title, &body)
}

/// What `simulate` prints, with a picture of each fault.
pub fn played_html(replay: &Replay, played: &Played) -> String {
    let faults = Vec::from_iter(played.launches.iter().flat_map(|launch| &launch.faults));
    let article = |fault: &&PlayedFault| {
        let excerpt = |class, label, span| replay.locate(span).map(|at| source::excerpt(class, label, at));
        let other = fault.other.and_then(|other| excerpt("other", "see also", other));
        let excerpts: String = excerpt("blamed", "the fault is here", fault.span).into_iter().chain(other).collect();
        let picture = fault.picture.as_ref().map(buffer::figure).unwrap_or_default();
        format!("<article><h2>{}</h2>{excerpts}{picture}</article>\n", escape(&fault.message))
    };
    let log: String = super::played(replay, played).lines().map(|line| escape(line) + "\n").collect();
    let title = format!("{} in {}", count(faults.len(), "fault"), escape(&replay.entry));
    let articles: String = faults.iter().map(article).collect();
    let header = format!("<header><h1>addrlint <span>{title}</span></h1></header>");
    page(&title, &format!("{header}\n<main>\n{articles}<article><pre>{log}</pre></article></main>"))
}

fn page(title: &str, body: &str) -> String {
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
<title>addrlint: {title}</title>
<style>
{STYLE}</style>
</head>
<body>
{body}
</body>
</html>
"#
    )
}

fn finding(finding: &Finding, ran: Option<(&Outcome, &str)>) -> String {
    let Finding { rule, fingerprint, location, .. } = finding;
    let (routes, rest) = finding.related.split_at(finding.related.len().min(MAX_ROUTES));
    let others: String = routes.iter().map(|(label, at)| source::excerpt("other", label, at)).collect();
    let listed: String =
        rest.iter().map(|(label, at)| format!("<li>{}: {}</li>", escape(&place(at)), escape(label))).collect();
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!("<details><summary>{}</summary><ul>{listed}</ul></details>", count(rest.len(), "more place"))
    };
    let verdict = ran.map(|(outcome, _)| confirmation::verdict(outcome));
    format!(
        r##"<article id="f{fingerprint}" data-rule="{rule}" data-path="{path}">
<p class="tags"><span class="tag {severity}">{rule}</span><span class="tag">{severity}, {confidence} confidence</span>{verdict}<a href="#f{fingerprint}">{place}</a></p>
<h2>{message}</h2>
{blamed}{others}{more}
{picture}<div class="facts">{witness}{confirmed}</div>
<p class="help">{help}</p>
</article>
"##,
        path = escape(&location.path),
        severity = finding.severity.name(),
        confidence = confidence(finding.confidence),
        verdict = verdict.map(|verdict| format!("<span class=\"tag {verdict}\">{verdict}</span>")).unwrap_or_default(),
        place = escape(&place(location)),
        message = escape(&finding.message),
        blamed = source::excerpt("blamed", &finding.label, location),
        picture = finding.witness.as_ref().map(draw).unwrap_or_default(),
        witness = finding.witness.as_ref().map(|example| witness(example, &finding.hidden_when)).unwrap_or_default(),
        confirmed = ran.map(|(outcome, backend)| confirmed(outcome, backend)).unwrap_or_default(),
        help = prose(&rule.advice()),
    )
}

fn draw(witness: &Witness) -> String {
    match &witness.picture {
        Some(picture) => buffer::figure(picture),
        None if witness.expected == witness.actual => String::new(),
        None => picture::strip(witness),
    }
}

fn witness(witness: &Witness, hidden_when: &[String]) -> String {
    let values = witness.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let rows: [(&str, Vec<String>); 5] = [
        ("values", values),
        ("route", vec![witness.routes[0].clone()]),
        ("against", vec![witness.routes[1].clone()]),
        ("hidden when", hidden_when.to_vec()),
        ("instance", vec![witness.instance.clone()]),
    ];
    let row = |(head, cells): &(&str, Vec<String>)| {
        let cells: Vec<String> =
            cells.iter().filter(|cell| !cell.is_empty()).map(|cell| format!("<code>{}</code>", escape(cell))).collect();
        let joint = if *head == "hidden when" { " or " } else { " " };
        (!cells.is_empty()).then(|| format!("<dt>{head}</dt><dd>{}</dd>", cells.join(joint)))
    };
    format!("<section><h3>Witness</h3><dl>{}</dl></section>", rows.iter().filter_map(row).collect::<String>())
}

fn confirmed(outcome: &Outcome, backend: &str) -> String {
    let rows = confirmation::rows(outcome, backend);
    let (verdict, said) = rows.first().map_or(("", ""), |(verdict, said)| (verdict, said));
    let details = match outcome {
        Outcome::Differs(Difference { evidence: Evidence::Accesses { rows, more }, .. }) => address_diff(rows, *more),
        _ => rows.iter().skip(1).map(|(_, line)| format!("<p>{}</p>", escape(line))).collect(),
    };
    format!(
        "<section class=\"confirmation\"><h3>Running the code</h3><p><b>{verdict}</b> {}</p>{details}</section>",
        escape(said)
    )
}

fn address_diff(rows: &[Row], more: usize) -> String {
    let row = |&Row { thread, slot, expected, actual }: &Row| {
        let [expected, actual] = [expected, actual].map(confirmation::byte);
        format!(
            "<tr><td>{thread}</td><td>{slot}</td><td class=\"expected\">{expected}</td><td class=\"actual\">{actual}</td></tr>"
        )
    };
    let head = "<tr><th>thread</th><th>fragment byte</th><th>expected byte</th><th>actual byte</th></tr>";
    let rest = confirmation::more_rows(more).map(|note| format!("<p>{note}</p>")).unwrap_or_default();
    format!("<table>{head}{}</table>{rest}", rows.iter().map(row).collect::<String>())
}

/// A line of our own, with its `code` spans.
fn prose(markdown: &str) -> String {
    let part = |(index, text): (usize, &str)| {
        if index % 2 == 1 { format!("<code>{}</code>", escape(text)) } else { escape(text) }
    };
    markdown.split('`').enumerate().map(part).collect()
}

/// Safe both between tags and in a quoted attribute.
fn escape(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities.iter().fold(printable(text), |text, (plain, entity)| text.replace(plain, entity))
}
