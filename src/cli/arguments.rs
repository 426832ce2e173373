//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::contracts::Rule;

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
    Check(Check),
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
        #[command(flatten)]
        context: Context,
    },
}

#[derive(Args)]
pub struct Check {
    /// Files and folders to report on
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Write the results to this file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Report only these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    pub select: Vec<Rule>,
    /// Do not report these rules
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    pub ignore: Vec<Rule>,
    /// Also report findings of low confidence, and code that is wrong only for types that it never claims to support
    #[arg(long)]
    pub pedantic: bool,
    #[arg(long, value_enum, value_name = "WHEN", default_value_t = Color::Auto)]
    pub color: Color,
    /// Exit with 0 even if there are findings
    #[arg(long)]
    pub exit_zero: bool,
    /// Exit with 2 if a file had to be skipped
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub context: Context,
}

#[derive(Args)]
pub struct Confirm {
    /// Where to run the code; auto prefers a GPU
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    pub backend: Backend,
    /// Also run the laws that statically hold or are unknown
    #[arg(long)]
    pub all: bool,
    /// Write a reproducer for each finding into this folder
    #[arg(long, value_name = "DIR")]
    pub emit: Option<PathBuf>,
    /// Take NVRTC and the CUDA headers from this toolkit, or from this folder of pip packages
    #[arg(long, value_name = "DIR")]
    pub cuda: Option<PathBuf>,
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
    /// Also report on files whose leading comment says that they are generated
    #[arg(long)]
    pub include_generated: bool,
    /// Threads to use [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Short,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Color {
    Auto,
    Always,
    Never,
}
