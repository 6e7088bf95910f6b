//! The verifier: is this function well formed? See `docs/verifier.md`.
//!
//! Each group of rules reports what it finds and carries on, so none may assume that another has passed. The one
//! exception is `references`: until every index is known to name something, nothing else can look at the function.

mod bundles;
mod code;
mod control;
mod copies;
mod explain;
mod finding;
mod frame;
mod operands;
mod paths;
mod phis;
mod physical;
mod properties;
mod references;
mod shapes;
mod virtuals;

use crate::analysis::{Analyses, Cfg};
use crate::description::{Description, Instruction};
use crate::mir::{Block, Env, Function, Inst, Operand, OperandMarks, Properties, Reg, RegOperand};
use crate::mir_text;
use crate::support::Diagnostic;
use code::Code;
use finding::{Finding, Place};
use std::cell::RefCell;
use std::fmt;

pub(crate) use explain::{CODES, explain};

/// Everything that is wrong with a function, in the order of its lines.
pub(crate) fn verify(function: &Function, env: &Env) -> Vec<Diagnostic> {
    if let Some(unprintable) = references::find_dangling(function, env) {
        return vec![unprintable];
    }
    // Fresh ones, because the pipeline's are only as right as the last pass's account of what it changed.
    let analyses = Analyses::default();
    let verifier = Verifier { function, env, target: env.target, analyses, findings: RefCell::default() };
    operands::check(&verifier);
    properties::check(&verifier);
    bundles::check(&verifier);
    frame::check_objects(&verifier);
    if references::check_blocks(&verifier) {
        control::check(&verifier);
        phis::check(&verifier);
        frame::check_call_sequences(&verifier);
        virtuals::check(&verifier);
        physical::check(&verifier);
    }
    finding::cite(verifier.findings.into_inner(), function, env)
}

struct Verifier<'a> {
    function: &'a Function,
    env: &'a Env<'a>,
    target: &'a Description,
    analyses: Analyses,
    findings: RefCell<Vec<Finding>>,
}

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Site {
    inst: Inst,
    index: usize,
}

impl<'a> Verifier<'a> {
    fn info(&self, inst: Inst) -> &'a Instruction {
        &self.target[self.function[inst].opcode]
    }

    fn cfg(&self) -> &Cfg {
        self.analyses.cfg(self.function)
    }

    fn holds(&self, property: Properties) -> bool {
        self.function.properties.contains(property)
    }

    fn name(&self, reg: impl Into<Reg>) -> String {
        mir_text::show_operand(self.function, self.env, Operand::read(reg)).to_string()
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = (Site, Operand)> + use<'a> {
        self.function.operands(inst).iter().enumerate().map(move |(index, &operand)| (Site { inst, index }, operand))
    }

    fn registers(&self, inst: Inst) -> impl Iterator<Item = (Site, RegOperand)> + use<'a> {
        self.operands(inst).filter_map(|(site, operand)| Some((site, operand.as_reg()?)))
    }

    /// The `killed` and `dead` flags that the text put on an operand.
    fn marks(&self, site: Site) -> OperandMarks {
        let marks = self.function.marks.as_ref().and_then(|marks| marks.instructions.get(site.inst.0 as usize));
        marks.and_then(|marks| marks.operands.get(site.index)).copied().unwrap_or_default()
    }
}

/// A block's name in a message.
struct Label(Block);

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "bb.{}", self.0.0)
    }
}
