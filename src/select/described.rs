//! The operations that a description's `intrinsic` statements name.

use super::Builder;
use super::graph::{Detail, Operation, Value};
use crate::description::{Op, RuleId, Traits, Ty};

impl Builder<'_> {
    pub(super) fn has_described(&self, name: &str) -> bool {
        let is_available = |rule: RuleId| self.target[rule].recipe.requires.is_met(self.function.options.features);
        self.target.intrinsics.iter().any(|&(ref known, rule)| **known == *name && is_available(rule))
    }

    /// `None` if no statement of that name takes these arguments.
    pub fn try_described(&mut self, name: &str, arguments: &[Value]) -> Option<Value> {
        let rules = self.target.intrinsics.iter().filter(|(known, _)| **known == *name);
        rules.into_iter().find_map(|&(_, rule)| self.try_rule(rule, arguments))
    }

    pub fn described(&mut self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.try_described(name, arguments).unwrap_or_else(|| {
            self.refuse(result, format!("this needs `{name}`, which {} does not have", self.target.name))
        })
    }

    fn try_rule(&mut self, id: RuleId, arguments: &[Value]) -> Option<Value> {
        let (target, rule) = (self.target, &self.target[id]);
        let ty = target.exprs.nodes[rule.pattern].ty;
        let operation = Operation::new(Op::Intrinsic, ty, arguments).with(Detail::Rule(id));
        let fits = rule.variables.len() == arguments.len() && self.has_legal_types(&operation);
        let effects = Traits::LOADS | Traits::STORES | Traits::ORDERED;
        let has_effect = ty == Ty::VOID || rule.recipe.steps.iter().any(|step| target.is(step.opcode, effects));
        (fits && self.try_rules(operation))
            .then(|| if has_effect { self.effect(operation) } else { self.add_pure(operation) })
    }
}
