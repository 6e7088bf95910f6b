//! Marks every place that an indirect branch or call may reach, for machines that fault on reaching any other.

use super::act;
use super::effects::is;
use crate::analysis::Analyses;
use crate::description::{ActionKind, Opcode, Traits};
use crate::ir::FunctionFlags;
use crate::mir::{At, Block, Changed, Env, Function};
use crate::support::{BitSet, Result};

pub(crate) fn mark_branch_targets(function: &mut Function, env: &Env, _: &mut Analyses) -> Result<Changed> {
    if !env.module.flags.tracks_branches() {
        return Ok(Changed::Nothing);
    }
    let own = env.module.globals[function.global].function();
    let mut blocks: BitSet<Block> = function.jump_tables.iter().flatten().copied().collect();
    if !own.is_some_and(|own| own.attributes.flags.contains(FunctionFlags::NOCF_CHECK)) {
        blocks.insert(function.entry());
    }
    let is_target = |&block: &Block| {
        blocks.contains(block) || function[block].address_taken.is_some() || function[block].is_landing_pad
    };
    let targets = function.layout.iter().copied().filter(is_target);
    let mut places: Vec<At> = targets.map(|block| past_directives(function, block)).collect();
    // `longjmp` goes indirectly to where some call returned.
    if function.exposes_returns_twice {
        let returns_here =
            |&inst: &_| is(function, env.target, inst, Traits::CALL) && !is(function, env.target, inst, Traits::RETURN);
        places.extend(function.all_insts().filter(returns_here).map(|call| function.after(call)));
    }
    for at in places {
        let origin = match at {
            At::Before(inst) => function[inst].origin,
            At::End(block) => function.origin_at_end(block),
        };
        act(function, env, at, ActionKind::BranchTarget, &[], origin)?;
        env.log.count("branch targets marked");
    }
    Ok(Changed::Instructions)
}

fn past_directives(function: &Function, block: Block) -> At {
    let first = function.insts(block).find(|&inst| function[inst].opcode != Opcode::CFI_INSTRUCTION);
    first.map_or(At::End(block), At::Before)
}
