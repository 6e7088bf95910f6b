//! Makes the plan for a signature, and remembers it if it has only integers and pointers, as most have.

use super::plan::{Home, Passed, Plan, Route};
use crate::description::{Op, Passing};
use crate::select::Builder;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// For one set of features.
#[derive(Default)]
pub(in crate::select) struct Plans(FxHashMap<u128, Rc<Plan>>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Results,
    Arguments,
    /// Those of a call that returns, which makes all the room on the stack that the callee may use.
    Outgoing,
}

/// Twelve bits for each part of the signature.
#[inline]
fn key(convention: usize, side: Side, signature: impl Iterator<Item = Passed>) -> Option<u128> {
    let mut key = 1 << 10 | (u8::try_from(convention).ok()? as u128) << 2 | side as u128;
    for Passed { ty, extension, copy, is_variadic, is_as_in_memory } in signature {
        (ty.code() < 256 && copy.is_none() && !is_as_in_memory && key >> 116 == 0).then_some(())?;
        let ways =
            u32::from(extension == Op::ZExt) << 2 | u32::from(extension == Op::SExt) << 1 | u32::from(is_variadic);
        key = key << 12 | u128::from(ty.code() << 3 | ways);
    }
    Some(key)
}

impl Builder<'_> {
    /// `None` if the results do not fit in registers, and go through memory that the caller provides.
    pub(super) fn plan_results(&mut self, convention: usize, results: &[Passed]) -> Option<Rc<Plan>> {
        let plan = self.plan(convention, Side::Results, false, results.iter().copied());
        (plan.is_direct || plan.used.stack == 0 && !plan.routes.contains(&Route::ByAddress)).then_some(plan)
    }

    #[inline]
    pub(super) fn plan(
        &mut self,
        convention: usize,
        side: Side,
        has_result_pointer: bool,
        signature: impl Iterator<Item = Passed> + Clone,
    ) -> Rc<Plan> {
        let key = key(convention, side, signature.clone()).filter(|_| !has_result_pointer);
        if let Some(known) = key.and_then(|key| self.legality.plans.0.get(&key)) {
            return known.clone();
        }
        let plan = Rc::new(self.make_plan(convention, side, has_result_pointer, &signature.collect::<Vec<_>>()));
        self.legality.plans.0.extend(key.map(|key| (key, plan.clone())));
        plan
    }

    fn make_plan(&mut self, convention: usize, side: Side, has_result_pointer: bool, signature: &[Passed]) -> Plan {
        let (convention, mut plan, pointer) = (self.convention(convention), Plan::default(), self.pointer);
        let lists = if side == Side::Results { &convention.results } else { &convention.arguments };
        let is_by_position = side != Side::Results && convention.passing.contains(Passing::BY_POSITION);
        let mut place = |plan: &mut Plan, passed| match is_by_position {
            true => self.place_by_position(plan, convention, passed),
            false => self.place_one(plan, convention, lists, passed),
        };
        if has_result_pointer {
            place(&mut plan, Passed::plain(pointer));
            plan.routes.clear();
        }
        signature.iter().for_each(|&passed| place(&mut plan, passed));
        if is_by_position && side == Side::Outgoing {
            plan.used.stack = plan.used.stack.max(self.home_area(convention));
        }
        plan.is_direct = plan.homes.len() == signature.len()
            && plan.homes.iter().all(|(home, _)| matches!(home, Home::Register(_)))
            && signature.iter().zip(&plan.routes).all(|(&passed, &route)| self.travels_whole(lists, passed, route));
        plan
    }
}
