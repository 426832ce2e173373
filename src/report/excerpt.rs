//! Source lines with labels, drawn by miette. It is handed only the lines that it shows, clipped and made printable.

use std::collections::BTreeMap;
use std::fmt;

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteError, MietteSpanContents, SourceCode,
    SourceSpan, SpanContents,
};

use super::printable;
use crate::analysis::{Location, Severity};
use crate::source::Position;

const MAX_LINE_CHARS: usize = 200;
const MAX_LABEL_LINES: usize = 8;

#[derive(Debug)]
pub struct Excerpt {
    message: Option<String>,
    severity: Severity,
    source: Lines,
    labels: Vec<LabeledSpan>,
}

/// Some lines from the middle of a file.
#[derive(Debug)]
struct Lines {
    path: String,
    /// How many come before them.
    skipped: usize,
    text: String,
}

impl Excerpt {
    /// The labels are close together in one file, and the first is the primary one.
    pub fn new(message: Option<String>, severity: Severity, labels: &[(&str, &Location)]) -> Option<Excerpt> {
        let first = labels.first()?.1;
        let end = |location: &Location| {
            location.end.min(Position { line: location.start.line + MAX_LABEL_LINES, column: usize::MAX })
        };
        // For each line that is shown, how many characters are cut from its start.
        let mut cuts: BTreeMap<usize, usize> = BTreeMap::new();
        for (_, location) in labels {
            cuts.entry(location.start.line).or_insert(if location.start.column > MAX_LINE_CHARS - 20 {
                location.start.column - 40
            } else {
                0
            });
        }
        let last = labels.iter().map(|(_, location)| end(location).line).max()?;
        for line in cuts.keys().next()?.saturating_sub(1).max(1)..=last + 1 {
            cuts.entry(line).or_insert(0);
        }
        let (mut source, mut shown, skipped) = (String::new(), BTreeMap::new(), cuts.keys().next()? - 1);
        for (&line, &cut) in &cuts {
            let Some(text) = first.text.line(line) else { continue };
            let text = printable(text.chars().skip(cut).take(MAX_LINE_CHARS).collect::<String>().trim_end());
            shown.insert(line, (source.len(), cut, text.clone()));
            source += &(text + "\n");
        }
        let offset = |at: Position| {
            let (start, cut, text) = shown.get(&at.line)?;
            Some(
                start
                    + text
                        .char_indices()
                        .nth((at.column - 1).saturating_sub(*cut))
                        .map_or(text.len(), |(offset, _)| offset),
            )
        };
        let label = |(index, (text, location)): (usize, &(&str, &Location))| {
            let (start, stop) = (offset(location.start)?, offset(end(location))?);
            let make = if index == 0 { LabeledSpan::new_primary_with_span } else { LabeledSpan::new_with_span };
            Some(make(Some(printable(text)), start..stop.max(start)))
        };
        let labels = labels.iter().enumerate().filter_map(label).collect();
        Some(Excerpt {
            message: message.as_deref().map(printable),
            severity,
            source: Lines { path: printable(&first.path), skipped, text: source },
            labels,
        })
    }

    pub fn render(&self, color: bool) -> String {
        let theme = if color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let mut text = String::new();
        match GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            .with_links(false)
            .render_report(&mut text, self)
        {
            Ok(()) => {
                text.trim_start_matches('\n').split_inclusive('\n').skip(usize::from(self.message.is_none())).collect()
            }
            Err(_) => format!("{self}\n"),
        }
    }
}

impl SourceCode for Lines {
    fn read_span<'s>(
        &'s self,
        span: &SourceSpan,
        before: usize,
        after: usize,
    ) -> Result<Box<dyn SpanContents<'s> + 's>, MietteError> {
        let read = self.text.read_span(span, before, after)?;
        let (path, line) = (self.path.clone(), self.skipped + read.line());
        Ok(Box::new(MietteSpanContents::new_named(
            path,
            read.data(),
            *read.span(),
            line,
            read.column(),
            read.line_count(),
        )))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message.as_deref().unwrap_or("related"))
    }
}

impl std::error::Error for Excerpt {}

impl Diagnostic for Excerpt {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
        })
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}
