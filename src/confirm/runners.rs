//! Chooses what runs each language. One that is missing does not keep the findings in another from being run.

use std::path::Path;

use super::backend::Backend;
use super::entry::program::Tools;
use super::launch::python::Python;
use super::{Choice, Options, toolkit};
use crate::analysis::{Finding, Results};
use crate::findings::{Dialect, Plan};
use crate::source::is_python;

const NOT_OPENED: &str = "nothing was found that could run it";

pub struct Runners {
    /// Each is there if the results call for it. The error says why it cannot be had.
    compiler: Option<Result<Backend, String>>,
    pythons: Vec<(Dialect, Result<Python, String>)>,
    /// There if C++ is run on a GPU, and a whole toolkit is installed.
    pub tools: Option<Tools>,
    /// The backend of the first that can be had, and a description of all.
    pub name: &'static str,
    pub description: String,
    /// What is missing of a backend that was asked for by name.
    pub absent: Option<String>,
}

impl Runners {
    /// Fails if nothing can be run, unless that is only because `auto` finds no Python for its kernels.
    pub fn open(options: &Options, results: &Results, scratch: &Path) -> Result<Runners, String> {
        if let Some(folder) = options.cuda.as_deref().filter(|folder| !folder.is_dir()) {
            return Err(format!("--cuda: {} is not a folder", folder.display()));
        }
        let compiles =
            results.findings.iter().any(|finding| {
                (finding.plan.is_some() || finding.call.is_some()) && !is_python(&finding.location.absolute)
            }) || results.classes.iter().flat_map(|class| &class.checks).any(|check| check.experiment.is_some())
                || !results.classes.iter().any(|class| is_python(&class.location.absolute));
        let compiler = compiles.then(|| Backend::open(options, scratch));
        let is_needed = |&wanted: &Dialect| results.findings.iter().any(|finding| dialect(finding) == Some(wanted));
        let open = |dialect| match options.compile_only {
            Some(_) => (dialect, Err("a Python kernel is compiled only when it is run".to_string())),
            None => (dialect, Python::open(options, dialect, scratch)),
        };
        let pythons: Vec<_> = [Dialect::Triton, Dialect::Cute].into_iter().filter(is_needed).map(open).collect();

        let compilers =
            compiler.iter().map(|opened| opened.as_ref().map(|backend| (backend.name(), &backend.description)));
        let all: Vec<_> = compilers
            .chain(pythons.iter().map(|(_, opened)| opened.as_ref().map(|python| (name(python), &python.description))))
            .collect();
        let (opened, missing): (Vec<_>, Vec<_>) =
            (all.iter().flatten().collect(), all.iter().filter_map(|runner| runner.err().cloned()).collect());
        let is_named = options.backend != Choice::Auto;
        let absent = (!missing.is_empty()).then(|| missing.join("; and "));
        if let Some(absent) = absent.as_ref().filter(|_| opened.is_empty() && (is_named || compiles)) {
            return Err(absent.clone());
        }
        let name =
            opened.first().map_or(if options.backend == Choice::Gpu { "gpu" } else { "host" }, |(name, _)| *name);
        let describe = |&&(runner, description): &&(&str, &String)| {
            if runner == name { description.clone() } else { format!("on the {runner}, {description}") }
        };
        let description = match opened.is_empty() {
            true => "nothing was run".into(),
            false => opened.iter().map(describe).collect::<Vec<_>>().join("; "),
        };
        let on_gpu =
            options.compile_only.is_none() && matches!(&compiler, Some(Ok(backend)) if backend.name() == "gpu");
        let [nvcc, sanitizer] =
            ["nvcc", "compute-sanitizer"].map(|name| toolkit::program(options.cuda.as_deref(), name));
        let tools = nvcc.zip(sanitizer).filter(|_| on_gpu);
        let tools = tools.map(|(nvcc, sanitizer)| Tools { nvcc, sanitizer, time_limit: options.time_limit });
        Ok(Runners { name, description, absent: absent.filter(|_| is_named), compiler, pythons, tools })
    }

    pub fn compiler(&self) -> Result<&Backend, String> {
        self.compiler.as_ref().ok_or(NOT_OPENED)?.as_ref().map_err(String::clone)
    }

    pub fn python(&self, dialect: Dialect) -> Result<&Python, String> {
        self.pythons.iter().find(|(known, _)| *known == dialect).ok_or(NOT_OPENED)?.1.as_ref().map_err(String::clone)
    }

    /// The backend that a finding is run on.
    pub fn name_for(&self, finding: &Finding) -> &'static str {
        dialect(finding).and_then(|dialect| self.python(dialect).ok()).map_or(self.name, name)
    }
}

fn name(python: &Python) -> &'static str {
    if python.on_gpu { "gpu" } else { "host" }
}

/// An entry point in Python is called where Triton is, which comes with PyTorch.
fn dialect(finding: &Finding) -> Option<Dialect> {
    let cut_out = finding.plan.as_ref().and_then(|plan| match &*plan.0 {
        Plan::Launch(plan) => Some(plan.python.as_ref()?.dialect),
        _ => None,
    });
    cut_out.or(finding.call.as_ref().filter(|call| is_python(&call.0.path)).map(|_| Dialect::Triton))
}
