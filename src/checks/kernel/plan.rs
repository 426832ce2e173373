//! Describes a kernel's finding as a launch that `confirm` can run.

use super::Case;
use super::draft::Draft;
use super::legal::Witnessed;
use crate::checks::Plan;

pub fn plan(_case: &mut Case<'_, '_>, _draft: &Draft, _witnessed: &Witnessed) -> Option<Box<Plan>> {
    None
}
