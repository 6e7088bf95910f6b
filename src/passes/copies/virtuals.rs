//! Forwards copies between virtual registers, before or after they have their assignments.
//!
//! Reading a copy's source instead makes the source live for longer. With assignments, that is safe only while nothing
//! writes its physical register, so writes are compared by where they will land. Removing copies can leave a register
//! as two unrelated live ranges, which then get a name each.

use crate::analysis::{Analyses, Scope};
use crate::description::{Description, Kind, Opcode, PhysReg, SubIndex, Traits};
use crate::mir::{Block, Changed, Env, Function, Inst, Operand, Properties, Reg, RegOperand, VReg, note};
use crate::mir_text::{show, show_reg};
use crate::passes::effects::{is, overlap};
use crate::regalloc::tidy;
use smallvec::SmallVec;

/// The most copies that are remembered at once.
const MOST_KNOWN: usize = 8;

/// A destination, and the source that it still equals.
type Known = SmallVec<[(VReg, VReg); MOST_KNOWN]>;

pub(super) fn propagate(function: &mut Function, env: &Env, analyses: &Analyses) -> Changed {
    for block in function.layout.clone() {
        forward(function, env, block);
    }
    if !function.properties.contains(Properties::SSA) {
        tidy(function, env, analyses.cfg(function), Scope::Everything);
    }
    Changed::Instructions
}

fn forward(function: &mut Function, env: &Env, block: Block) {
    let (target, mut known, mut next) = (env.target, Known::new(), function.first(block));
    while let Some(inst) = next {
        next = function.next(inst);
        if function[inst].opcode == Opcode::BUNDLE {
            continue;
        }
        if !is(function, target, inst, Traits::META) && read_sources(function, env, inst, &known) {
            function.refresh_header(inst);
        }
        let copy = as_move(function, inst);
        if copy.is_some_and(|(to, from)| to == from || known.contains(&(to, from)) || known.contains(&(from, to))) {
            note!(env, "{} changes nothing", show(function, env, inst));
            env.log.count("redundant copies deleted");
            function.remove(inst);
            continue;
        }
        known
            .retain(|&mut (to, from)| !destroys(function, target, inst, to) && !destroys(function, target, inst, from));
        if known.len() == MOST_KNOWN {
            known.remove(0);
        }
        // The rewriter removes a copy within one physical register.
        known.extend(
            copy.filter(|&(to, from)| !overlap(target, home(function, to.into()), home(function, from.into()))),
        );
    }
}

fn as_move(function: &Function, inst: Inst) -> Option<(VReg, VReg)> {
    let (to, from) = function.as_copy(inst).filter(|_| !function.is_in_bundle(inst))?;
    let is_whole = to.sub == SubIndex::WHOLE && from.sub == SubIndex::WHOLE && from.reads();
    to.reg.virt().zip(from.reg.virt()).filter(|_| is_whole)
}

/// Where a register will be.
fn home(function: &Function, reg: Reg) -> Reg {
    reg.virt()
        .map(|register| function[register].assignment)
        .filter(|&home| home != PhysReg::NONE)
        .map_or(reg, Reg::from)
}

fn destroys(function: &Function, target: &Description, inst: Inst, register: VReg) -> bool {
    let own = home(function, register.into());
    function.operands(inst).iter().any(|operand| match *operand {
        Operand::Reg(written) => written.is_def() && overlap(target, home(function, written.reg), own),
        Operand::Mask(mask) => own.phys().is_some_and(|own| !target[mask].preserved.contains(own)),
        _ => false,
    })
}

/// Returns whether any operand changed.
fn read_sources(function: &mut Function, env: &Env, inst: Inst, known: &Known) -> bool {
    let (target, mut has_changed) = (env.target, false);
    for at in 0..function.operands(inst).len() {
        let read =
            function.operands(inst)[at].as_reg().filter(|read| read.reads() && !read.is_def() && !read.is_implicit());
        let Some(read) = read else { continue };
        let Some(&(to, from)) = known.iter().find(|&&(to, _)| read.reg == to.into()) else { continue };
        let new = Operand::Reg(RegOperand { reg: from.into(), ..read });
        let fits = match target[function[inst].opcode].operands.get(at) {
            Some(info) if info.tied.is_some() => false,
            Some(info) if info.kind != Kind::Any => function.fits(target, &new, info.kind),
            _ => function[inst].opcode == Opcode::COPY && target.is_subclass(function[from].class, function[to].class),
        };
        if fits && !function.writes_early(inst) {
            note!(env, "{} reads {} instead", show(function, env, inst), show_reg(env, from));
            env.log.count("reads forwarded");
            function.operands_mut(inst)[at] = new;
            has_changed = true;
        }
    }
    has_changed
}
