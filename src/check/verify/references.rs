//! Every index names something that exists. Neither the MIR reader nor the public builder lets a bad one through, so
//! these rules catch faults of lowr's own passes.

use super::{Code, Finding, Label, Place, Verifier};
use crate::mir::{Block, Env, Function, Operand, Symbol};
use crate::support::{BitSet, Diagnostic};

/// The first index that is out of its table's range. Such a function cannot be printed, so no line is cited.
pub(super) fn find_dangling(function: &Function, env: &Env) -> Option<Diagnostic> {
    let error = |what: String| {
        let name = String::from_utf8_lossy(&env.module.globals[function.global].name);
        Diagnostic::error(format!("in `{name}`, {what} refers to something that does not exist"))
    };
    let is_block = |block: &Block| (block.0 as usize) < function.blocks.len();
    let edges = function.blocks.iter().flat_map(|block| &block.successors).map(|edge| &edge.to);
    if !function.layout.iter().chain(edges).chain(function.jump_tables.iter().flatten()).all(is_block) {
        return Some(error("the layout, an edge or a jump table".into()));
    }
    function.all_insts().find_map(|inst| {
        let index = function.operands(inst).iter().position(|&operand| !exists(function, env, operand))?;
        Some(error(format!("operand {index} of {}", env.target[function[inst].opcode].name)))
    })
}

fn exists(function: &Function, env: &Env, operand: Operand) -> bool {
    let (index, count) = match operand {
        Operand::Reg(register) => match register.reg.virt() {
            Some(register) => (register.0, function.vregs.len()),
            None => return true,
        },
        Operand::Block(block) => (block.0, function.blocks.len()),
        Operand::Frame(slot) => (slot.0, function.frame.objects.len()),
        Operand::Mask(mask) => (mask.0.into(), env.target.masks.len()),
        Operand::Cfi(cfi) => (cfi.0, function.cfi.len()),
        Operand::Text(name) | Operand::Symbol { symbol: Symbol::External(name), .. } => (name.0, function.names.len()),
        Operand::Symbol { symbol: Symbol::Constant(constant), .. } => (constant.0, function.constants.len()),
        Operand::Symbol { symbol: Symbol::JumpTable(table), .. } => (table.0, function.jump_tables.len()),
        Operand::Symbol { .. } | Operand::Imm(_) => return true,
    };
    (index as usize) < count
}

/// Whether the blocks and their edges make a graph, without which no rule about paths has a meaning.
pub(super) fn check_blocks(v: &Verifier) -> bool {
    let function = v.function;
    let known = v.findings.borrow().len();
    if function.layout.is_empty() {
        Finding::new(Code::FallsOffEnd, Place::Function, "the function has no blocks".into())
            .report(v, "give it a body that starts with `bb.0:`");
    }
    let mut placed = BitSet::default();
    for &block in function.layout.iter().filter(|&&block| !placed.insert(block)) {
        Finding::new(Code::WrongSuccessors, Place::Block(block), format!("{} is laid out twice", Label(block)))
            .report(v, "take a block out of the layout before inserting it elsewhere");
    }
    for &block in &function.layout {
        for gone in function.successors(block).filter(|&to| !placed.contains(to)) {
            let message = format!("{} has the successor {}, which was deleted", Label(block), Label(gone));
            Finding::new(Code::WrongSuccessors, Place::Successors(block), message)
                .report(v, "redirect the edges into a block before deleting it");
        }
    }
    v.findings.borrow().len() == known
}
