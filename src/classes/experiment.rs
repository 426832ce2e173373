//! Describes a law at one point as C++ text and numbers, so that the real code can be run there.
//!
//! Only the law's own text and resolved template arguments go in. The evaluator's addresses size the window and serve
//! as the prediction, and take no part in what the probe computes.

use std::rc::Rc;

use super::Checker;
use super::compare::{Comparison, Difference};
use super::subject::{Inputs, Subject, resolve_type};
use super::trial::{Mode, Trial};
use crate::findings::{Experiment, Plan, Setting};
use crate::ir::Name;
use crate::lower::Entity;
use crate::machine::Access;
use crate::packs::{Compare, Law, Sides, Snippet};

/// Bytes on each side of the predicted accesses, and the window for a law that has no prediction.
const RED_ZONE: i64 = 4096;
const BLIND_WINDOW: i64 = 128 << 10;
const LANES: i64 = 32;
/// A probe tells this many bytes of a fragment apart, and has room for this many.
const SLOTS: i64 = 2048;
const MAX_REACH: i64 = 256 << 10;
/// What fits into an H100's shared memory with room to spare.
const MAX_SHARED_WINDOW: i64 = 208 << 10;

impl<'a> Checker<'_, 'a> {
    /// `hiding` is an instance and a point at which the law was found to hold.
    pub(super) fn plan(
        &mut self,
        trial: &Trial<'a>,
        witness: &[i64],
        hiding: Option<(Rc<Trial<'a>>, Vec<i64>)>,
    ) -> Option<Plan> {
        let scaled = |factor: i64| {
            witness
                .iter()
                .enumerate()
                .map(move |(index, &steps)| if trial.own_variables().contains(&index) { steps * factor } else { steps })
        };
        let mut points = (0..8).map(|shift| scaled(1 << shift).collect::<Vec<_>>());
        let aligned = points
            .find_map(|point| self.experiment(trial, &point).filter(|experiment| experiment.predicted.is_some()))?;
        let zeroed: Vec<i64> = scaled(0).collect();
        let hidden = hiding.iter().map(|(trial, point)| (&**trial, point)).chain([(trial, &zeroed)]);
        let control = hidden.into_iter().find_map(|(trial, point)| {
            self.experiment(trial, point).filter(|experiment| experiment.predicted.is_none())
        });
        // Where nothing hides the bug, the reference route against itself still shows that the probe is sound.
        let itself = || Experiment {
            routes: [1, 1].map(|side| aligned.routes[side].clone()),
            moves: None,
            predicted: None,
            ..aligned.clone()
        };
        let control = control.unwrap_or_else(itself);
        Some(Plan::Law(Box::new([aligned, control])))
    }

    /// An experiment for a law that was not found violated, at a small point that moves every input it can.
    pub(super) fn trial_run(&mut self, subject: &Rc<Subject<'a>>, index: usize) -> Option<Experiment> {
        let law = &self.family.laws[index];
        let mut inputs = subject.inputs.clone();
        let mut script = subject.constructed.fork(self.evaluator);
        inputs.declare(self.evaluator, &mut script, subject.scope, &law.givens).ok()?;
        let own = subject.inputs.places.len()..inputs.places.len();
        let point = |moved: Option<usize>| -> Vec<i64> {
            let moves = |index: usize| own.contains(&index) && moved.is_none_or(|only| only == index);
            inputs
                .variables
                .iter()
                .enumerate()
                .map(|(index, variable)| if moves(index) { variable.least.max(1) } else { variable.least })
                .collect()
        };
        if self.judge(subject, index).verdict.as_ref()?.is_decided() {
            let trial = self.trial(subject, index)?.ok()?;
            let mut points = std::iter::once(None).chain(own.clone().map(Some)).map(point);
            return points.find_map(|point| {
                self.experiment(&trial, &point)
                    .filter(|experiment| experiment.shared || !self.needs_shared(&trial, &point))
            });
        }
        (!self.family.is_generated()).then_some(())?;
        let mut compiles =
            |snippet: &&Snippet| script.fork(self.evaluator).statements(self.evaluator, &snippet.statements).is_ok();
        let observer = if law.observe {
            Some(self.family.observe.iter().map(|alternative| &alternative.value).find(&mut compiles)?)
        } else {
            None
        };
        [&law.left, &law.right].iter().all(compiles).then_some(())?;
        let blind = self.describe(subject, law, &inputs, &point(own.clone().next()), observer)?;
        Some(Experiment { window: -RED_ZONE..BLIND_WINDOW, shared: true, ..blind })
    }

    /// `None` if the routes cannot run at the point, or would make a misaligned access, which a GPU refuses.
    fn experiment(&mut self, trial: &Trial<'a>, point: &[i64]) -> Option<Experiment> {
        let comparison = trial.compare(self.evaluator, point, Mode::default()).ok()?;
        let warp = self.whole_warp(trial, point);
        let accesses = || {
            warp.iter()
                .chain([&comparison])
                .flat_map(|comparison| [&comparison.left, &comparison.right])
                .flat_map(|run| &run.state.accesses)
        };
        let misaligned = |access: &Access| {
            !access.touch && access.offset % i64::from(1u32 << access.width.trailing_zeros().min(4)) != 0
        };
        let mut observer =
            trial.subject.observer.as_ref().ok().filter(|_| trial.law.observe).map(|(snippet, _)| *snippet);
        if comparison.left.state.accesses.iter().chain(&comparison.right.state.accesses).any(misaligned) {
            observer = Some(
                self.touching_observer(&trial.subject).filter(|_| trial.law.observe && trial.law.moves.is_some())?,
            );
        }
        // A pointer that is only looked at needs no memory behind it.
        let real = || accesses().filter(|access| !access.touch);
        let start = real().map(|access| access.offset).min().unwrap_or(0).min(0) - RED_ZONE;
        let end = real().map(|access| access.offset + i64::from(access.width)).max().unwrap_or(0).max(0) + RED_ZONE;
        let window = start.div_euclid(1024) * 1024..(end.div_euclid(1024) + 1) * 1024;
        let shared =
            window.end - window.start <= MAX_SHARED_WINDOW && !self.calls_any(trial, point, &self.family.global_only);
        let figures = |difference: Difference| (difference.expected, difference.actual, difference.unit != "bytes");
        let mut described = self.describe(&trial.subject, trial.law, &trial.inputs, point, observer)?;
        if described.alone {
            described.same_slots = comparison.compare == Compare::Slots;
            described.reach = comparison.left.state.fragment.end.max(comparison.right.state.fragment.end);
            let low_bits = accesses().fold(16, |bits, access| bits | access.offset | i64::from(access.width));
            described.grain = (trial.law.sides == Some(Sides::Footprints)).then_some(1 << low_bits.trailing_zeros());
            let is_seen = trial.difference(&comparison).is_none_or(|difference| difference.left.slot < Some(SLOTS));
            (is_seen && described.reach <= MAX_REACH).then_some(())?;
        }
        let shared = shared && !described.alone;
        Some(Experiment { window, shared, predicted: trial.difference(&comparison).map(figures), ..described })
    }

    /// Both routes for each lane, since a probe runs them all.
    fn whole_warp(&mut self, trial: &Trial<'a>, point: &[i64]) -> Vec<Comparison> {
        let is_thread =
            |name: Name| self.family.givens.iter().any(|given| given.name == name && !given.samples.is_empty());
        let threads: Vec<bool> = trial.inputs.places.iter().map(|(_, name, _)| is_thread(*name)).collect();
        let at = |lane: i64| {
            point.iter().zip(&threads).map(|(&value, &thread)| if thread { lane } else { value }).collect::<Vec<_>>()
        };
        let lanes = if threads.contains(&true) { LANES } else { 0 };
        (0..lanes).filter_map(|lane| trial.compare(self.evaluator, &at(lane), Mode::default()).ok()).collect()
    }

    fn needs_shared(&mut self, trial: &Trial<'a>, point: &[i64]) -> bool {
        self.calls_any(trial, point, &self.family.shared_only)
    }

    fn calls_any(&mut self, trial: &Trial<'a>, point: &[i64], names: &[Name]) -> bool {
        let Ok(Comparison { left, right, .. }) =
            trial.compare(self.evaluator, point, Mode { traced: true, ..Mode::default() })
        else {
            return false;
        };
        let mut functions =
            left.state.calls.iter().chain(&right.state.calls).map(|call| call.function).collect::<Vec<_>>().into_iter();
        functions.any(|id| {
            let (name, owner) = (self.evaluator.function(id).decl.name, self.evaluator.function(id).owner);
            names.contains(&name)
                || owner
                    .and_then(|ty| self.evaluator.class_definition(ty).ok())
                    .is_some_and(|definition| names.contains(&definition.decl.name))
        })
    }

    /// The family's last-resort observer that only looks at a pointer, if it works for this class.
    fn touching_observer(&mut self, subject: &Subject<'a>) -> Option<&'a Snippet> {
        let point = subject.inputs.grid().swap_remove(0);
        self.family.observe.iter().rev().map(|alternative| &alternative.value).find(|observer| {
            let accesses = subject.observe(self.evaluator, observer, &point, false).map(|state| state.accesses);
            accesses.is_ok_and(|all| !all.is_empty() && all.iter().all(|access| access.touch))
        })
    }

    fn describe(
        &mut self,
        subject: &Subject<'a>,
        law: &Law,
        inputs: &Inputs,
        point: &[i64],
        observer: Option<&Snippet>,
    ) -> Option<Experiment> {
        // Such a law's routes make many accesses into one fragment, of which memory shows only the last.
        (law.compare != Compare::Bytes).then_some(())?;
        let family = self.family;
        let snippets = [
            subject.prepared_with,
            law.before.as_ref(),
            Some(subject.construction.0),
            Some(&law.left),
            Some(&law.right),
            observer,
        ];
        let join = |parts: &[Option<&Snippet>]| {
            parts
                .iter()
                .flatten()
                .map(|snippet| snippet.code.trim())
                .filter(|code| !code.is_empty())
                .collect::<Vec<_>>()
                .join("\n")
        };
        let [prepare, before, construct, left, right, observer] = snippets;
        let mut words: Vec<Name> =
            snippets.into_iter().flatten().flat_map(Snippet::names).chain(law.moves_names.iter().copied()).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        words.retain(|&word| seen.insert(word) && subject.names.contains(&word));
        let names =
            words.into_iter().filter_map(|name| match self.evaluator.resolve_name(subject.scope, name).ok()? {
                Entity::Type(ty) => Some((name, true, self.evaluator.spell(ty))),
                constant => Some((name, false, self.evaluator.spell_constant(&constant)?)),
            });
        let names = names.collect();
        let fragment =
            family.fragment.as_ref().zip(subject.fragment).map(|((name, _), ty)| (*name, self.evaluator.spell(ty)));
        let mut spell =
            |written| resolve_type(self.evaluator, subject.scope, written).ok().map(|ty| self.evaluator.spell(ty));
        let mut settings = Vec::new();
        for given in family.givens.iter().chain(&law.givens) {
            let parts =
                inputs.places.iter().zip(&inputs.variables).zip(point).filter(|(input, _)| input.0.1 == given.name);
            let parts =
                given.samples.is_empty().then(|| parts.map(|((_, variable), steps)| steps * variable.step).collect());
            settings.push(Setting { name: given.name, ty: spell(&given.ty)?, parts });
        }
        Some(Experiment {
            namespaces: family.namespaces.clone(),
            helpers: family.helpers.clone(),
            names,
            buffer: (family.buffer.0, spell(&family.buffer.1)?),
            fragment,
            inputs: settings,
            prepare: join(&[prepare]),
            routes: [join(&[before, construct, left, observer]), join(&[construct, right, observer])],
            moves: law.moves_text.clone(),
            same_slots: law.compare != Compare::Addresses,
            same_addresses: law.compare != Compare::Fragment,
            window: 0..0,
            shared: false,
            alone: family.is_generated(),
            reach: 0,
            grain: None,
            predicted: None,
        })
    }
}
