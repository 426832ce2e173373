//! What checking gives: verdicts, findings, clauses, and the plans by which `confirm` runs them. It is data alone.

mod call;
mod contract;
mod experiment;
mod finding;
mod launch;
mod picture;
mod played;
mod simulation;
mod wanted;

pub use call::{CallPlan, Given, Sign};
pub use contract::{Clause, Contract, Need};
pub use experiment::{Experiment, Plan, Setting};
pub use finding::{
    Check, ClassReport, Confidence, Finding, Kind, Property, Related, Unbound, Verdict, Witness, places,
};
pub use launch::{Argument, Cell, Dialect, Keyword, LaunchPlan, Region, Script, Setup, Watch};
pub use picture::{Mark, Patch, Picture};
pub use played::{Played, PlayedFault, PlayedLaunch, Refusal, Touched};
pub use simulation::{Rung, RungKey, Simulation, Status};
pub use wanted::{Sizes, Wanted};
