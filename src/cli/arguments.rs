//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::{Choice, Color, Format, Options};
use crate::packs::Rule;
use crate::source;

#[derive(Parser)]
#[command(
    name = "addrlint",
    version,
    about,
    after_help = "Exit codes: 0 nothing to report, 1 findings, 2 the job could not be done."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Analyse files and folders. Never compiles or runs them
    Check(Adoption),
    /// Check, then prove each finding. This compiles and runs the scanned code: use it only on code that you trust
    Confirm(Confirm),
    #[command(name = crate::confirm::WORKER_COMMAND, hide = true)]
    Worker { task: String },
    /// List the rules, or print one rule's page
    Explain { rule: Option<Rule> },
    /// Print each check's verdict and address formulas for a file, or totals for a folder
    Show {
        #[arg(value_name = "FILE[:LINE]", default_value = ".")]
        target: PathBuf,
        /// Parse every C++ function instead, and list those that are lost to syntax errors
        #[arg(long)]
        unparsed: bool,
        #[command(flatten)]
        context: Context,
    },
    /// Run one function in the simulator, and print its launches and their faults. Never compiles it
    Simulate(Simulate),
    /// List what each entry point needs of its inputs, and whether the code checks it
    Contracts(Contracts),
    /// Run a language server on standard input and output
    Lsp {
        /// Some editors pass this to every server
        #[arg(long, hide = true)]
        stdio: bool,
        #[command(flatten)]
        context: Context,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Check {
    /// Files and folders to report on
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// How to write the results [default: text]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write the results to this file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Report only these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    pub select: Vec<Rule>,
    /// Do not report these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    pub ignore: Vec<Rule>,
    /// Also report findings of low confidence, and code that is merely unchecked or is wrong only for types that it
    /// never claims to support
    #[arg(long)]
    pub pedantic: bool,
    /// When to use colour [default: auto]
    #[arg(long, value_enum, value_name = "WHEN")]
    pub color: Option<Color>,
    /// Exit with 0 even if there are findings
    #[arg(long)]
    pub exit_zero: bool,
    /// Exit with 2 if a file had to be skipped, or was checked only in part
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub context: Context,
}

/// The flags that only `check` has.
#[derive(Args)]
pub struct Adoption {
    #[command(flatten)]
    pub check: Check,
    /// Do not report the findings that this baseline holds
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Report them even if the configuration names a baseline
    #[arg(long, conflicts_with = "baseline")]
    pub no_baseline: bool,
    /// Write all present findings to a baseline, and exit with 0
    #[arg(long, value_name = "FILE", conflicts_with_all = ["since", "fix", "diff", "output", "baseline"])]
    pub write_baseline: Option<PathBuf>,
    /// Report only the findings that this commit does not have
    #[arg(long, value_name = "GIT_REF")]
    pub since: Option<String>,
    /// Apply each fix that checking again proves, and report what is left
    #[arg(long)]
    pub fix: bool,
    /// Print those fixes as a patch, and change nothing
    #[arg(long, conflicts_with_all = ["fix", "format"])]
    pub diff: bool,
    /// Exit with 1 if a smaller share of the launches ran in full
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub min_coverage: Option<f64>,
}

#[derive(Args)]
pub struct Simulate {
    /// The file that defines the function, or a folder above it
    pub path: PathBuf,
    /// The function to start from. Of several with one name, NAME:LINE chooses one
    #[arg(long, value_name = "NAME")]
    pub entry: String,
    /// Give an input a value, as in 'x.size(0)=257'. The others get round values
    #[arg(long = "set", value_name = "INPUT=VALUE", num_args = 1.., value_parser = assignment)]
    pub values: Vec<(String, i128)>,
    /// html draws each faulty buffer
    #[arg(long, value_enum, default_value = "text")]
    pub format: PlayFormat,
    #[command(flatten)]
    pub context: Context,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PlayFormat {
    Text,
    Html,
}

#[derive(Args)]
pub struct Contracts {
    /// Files and folders to report on
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// How to write the contracts
    #[arg(long, value_enum, default_value = "text")]
    pub format: ContractFormat,
    #[command(flatten)]
    pub context: Context,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ContractFormat {
    Text,
    Json,
    Markdown,
}

fn percentage(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|share| (0.0..=100.0).contains(share)).ok_or("it must be a number from 0 to 100".into())
}

fn assignment(text: &str) -> Result<(String, i128), String> {
    let (name, value) = text.rsplit_once('=').ok_or("it must have the form INPUT=VALUE")?;
    let value: i64 = match value.trim() {
        "true" | "True" => 1,
        "false" | "False" => 0,
        digits => digits.parse().map_err(|_| "the value must be an integer of 64 bits, or true or false")?,
    };
    Ok((name.trim().into(), value.into()))
}

#[derive(Args)]
pub struct Confirm {
    /// Where to run the code; auto prefers a GPU
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    pub backend: Backend,
    /// Also run the laws that statically hold or are unknown
    #[arg(long)]
    pub all: bool,
    /// Run each kernel cut out of its file, and call no entry point, so that none of the project's modules is imported
    #[arg(long)]
    pub alone: bool,
    /// Write a reproducer for each finding into this folder
    #[arg(long, value_name = "DIR")]
    pub emit: Option<PathBuf>,
    /// Take NVRTC and the CUDA headers from this toolkit, or from this folder of pip packages
    #[arg(long, value_name = "DIR")]
    pub cuda: Option<PathBuf>,
    /// Run Triton and CuTe DSL kernels with this Python, and not the one on the PATH
    #[arg(long, value_name = "PROGRAM")]
    pub python: Option<PathBuf>,
    /// Compile the GPU probes for an architecture such as sm_90, and run nothing. Needs no GPU
    #[arg(long, value_name = "ARCH", conflicts_with = "backend")]
    pub compile_only: Option<String>,
    /// How long one probe may run
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    pub time_limit: u32,
    #[command(flatten)]
    pub check: Check,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    Auto,
    Gpu,
    Host,
}

/// What decides how the code is read.
#[derive(Args)]
pub struct Context {
    /// Use this configuration instead of the nearest addrlint.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use no addrlint.toml
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
    /// Take include folders, defines and forced includes from this compile_commands.json, or from the one in this folder
    #[arg(long, short = 'p', value_name = "PATH")]
    pub compile_commands: Option<PathBuf>,
    /// Look for includes in this folder
    #[arg(short = 'I', value_name = "DIR")]
    pub include_folders: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Add a pack of laws and recipes
    #[arg(long = "rules", value_name = "FILE")]
    pub packs: Vec<PathBuf>,
    /// Leave out files and folders that match
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Apply --exclude to paths that are named on the command line too
    #[arg(long)]
    pub force_exclude: bool,
    /// Also report on files that git ignores
    #[arg(long)]
    pub no_respect_gitignore: bool,
    /// Also report on files that a generator's mark or .gitattributes declares to be generated
    #[arg(long)]
    pub include_generated: bool,
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
}

impl Context {
    pub fn options(&self) -> Result<Options, String> {
        let unnamed = if self.no_config { Choice::Off } else { Choice::Usual };
        Ok(Options {
            working_directory: std::env::current_dir()
                .map_err(|error| format!("cannot find the working directory: {error}"))?,
            config: self.config.clone().map_or(unnamed, Choice::File),
            compile_commands: self.compile_commands.clone(),
            include_folders: self.include_folders.clone(),
            defines: self.defines.clone(),
            packs: self.packs.clone(),
            exclude: self.exclude.clone(),
            force_exclude: self.force_exclude,
            no_gitignore: self.no_respect_gitignore,
            include_generated: self.include_generated,
            jobs: self.jobs,
            ..Options::default()
        })
    }
}

impl Check {
    pub fn options(&self) -> Result<Options, String> {
        let is_input =
            |path: &&PathBuf| path.is_file() && (source::has_extension(path, &[]) || self.paths.contains(path));
        if let Some(path) = self.output.as_ref().filter(is_input) {
            return Err(format!("--output would overwrite the source file {}", path.display()));
        }
        let (select, ignore) = (self.select.clone(), self.ignore.clone());
        Ok(Options { select, ignore, pedantic: self.pedantic, ..self.context.options()? })
    }
}
