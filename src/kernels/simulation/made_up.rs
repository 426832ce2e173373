//! Clears a fault of the doubt that made-up numbers cast on it, where it stays in place whatever they are.
//!
//! A number is made up for the count of a device's processors, and for what host code works out in a way that is not
//! followed. Each is tried at its least and at several times its value, in every combination.

use super::inputs::{Input, Kind};
use super::ladder::Ladder;
use super::symptom::{Observation, Symptom};
use crate::machine::block::{Fault, FaultKind};
use crate::program::Shadow;
use crate::symbolic::Point;

const MAX_MADE_UP: usize = 3;

impl Ladder<'_, '_> {
    /// The symptoms of a run at a point.
    pub fn cleared(&mut self, point: &Point, run: &Observation) -> Vec<Symptom> {
        let has_launch = run.geometry.is_some_and(|geometry| !geometry.is_made_up);
        let clear = |symptom: &Symptom| match symptom {
            Symptom::Fault(fault, buffer) if has_launch && self.comes_regardless(symptom, fault, point) => {
                Symptom::Fault(Fault { shadow: fault.shadow.without(Shadow::MADE_UP), ..fault.clone() }, *buffer)
            }
            _ => symptom.clone(),
        };
        run.symptoms.iter().map(clear).collect()
    }

    fn comes_regardless(&mut self, symptom: &Symptom, fault: &Fault, point: &Point) -> bool {
        let is_open = fault.shadow.only(Shadow::DOUBT) == Shadow::MADE_UP
            && matches!(fault.kind, FaultKind::Outside(_))
            && !self.is_judged(symptom)
            && !self.doubted.iter().any(|known| known.is_like(symptom));
        let holds =
            is_open && self.has_known_size(symptom, fault) && self.stays_at_each_corner(symptom, fault.offset, point);
        self.doubted.extend((is_open && !holds).then(|| symptom.clone()));
        holds
    }

    fn has_known_size(&self, symptom: &Symptom, fault: &Fault) -> bool {
        let (trace, run) = (self.trace, &self.trace.runs[self.run()]);
        let mut handed = run.handover.iter().flat_map(|handover| &handover.buffers);
        let bytes = handed.find(|own| Some(own.buffer) == symptom.buffer()).and_then(|own| own.bytes);
        let shared = run.launch.filter(|_| fault.is_dynamic_shared).map(|launch| trace[launch.shared].form);
        bytes.or(shared).is_none_or(|bytes| !self.inputs.shadow_of(&trace.algebra, bytes).has(Shadow::MADE_UP))
    }

    fn stays_at_each_corner(&mut self, symptom: &Symptom, offset: i64, point: &Point) -> bool {
        let is_made_up = |input: &&Input| input.shadow.has(Shadow::MADE_UP) && input.reaches_launch;
        let made_up = Vec::from_iter(self.inputs.list.iter().filter(is_made_up));
        // A constant that is out of reach has one right value, which need be none of those that are tried.
        let can_vary = |input: &&Input| input.is_size() || input.kind == Kind::Flag;
        if !(1..=MAX_MADE_UP).contains(&made_up.len()) || !made_up.iter().all(can_vary) {
            return false;
        }
        let corner = |corner: usize| {
            let pin = |(number, input): (usize, &&Input)| {
                let ends = if input.is_size() { [input.multiple, 8 * point.get(input.symbol)?] } else { [0, 1] };
                Some((input.symbol, ends[corner >> number & 1]))
            };
            self.inputs.legal_near(self.trace, point, &Vec::from_iter(made_up.iter().enumerate().filter_map(pin)))
        };
        let corners: Option<Vec<Point>> = (0..1 << made_up.len()).map(corner).collect();
        corners.filter(|corners| self.changes_all_that_is_made_up(corners)).is_some_and(|corners| {
            corners.iter().all(|other| {
                let run = self.look_for(other, &[symptom]);
                matches!(run.shows(symptom), Some(Symptom::Fault(again, _)) if again.offset == offset)
            })
        })
    }

    /// A quotient by a large constant is the same at all of them, and so has not been tried.
    fn changes_all_that_is_made_up(&self, corners: &[Point]) -> bool {
        let algebra = &self.trace.algebra;
        let corners = Vec::from_iter(corners.iter().map(|corner| self.inputs.complete(algebra, corner)));
        let changes =
            |form| corners.windows(2).any(|pair| algebra.value(form, &pair[0]) != algebra.value(form, &pair[1]));
        let mut passed = self.passed_forms(self.run()).into_iter();
        passed.all(|form| !self.inputs.shadow_of(algebra, form).has(Shadow::MADE_UP) || changes(form))
    }
}
