//! Bundles: instructions that issue together, such as a packet, or a branch with its delay slot.
//!
//! All members read before any writes, except that an `internal` use reads what an earlier member wrote. A `BUNDLE`
//! header is optional and only sums up its members, so the other rules look past it.

use super::operands::overlap;
use super::{Code, Finding, Site, Verifier};
use crate::description::{Opcode, Traits};
use crate::mir::{Block, Inst, InstFlags, RegFlags, RegOperand};
use smallvec::SmallVec;

impl<'a> Verifier<'a> {
    /// The first instruction of each bundle. An instruction on its own is a bundle of one.
    pub(super) fn bundles(&self, block: Block) -> impl Iterator<Item = Inst> + use<'a> {
        let (function, first) = (self.function, self.function.first(block));
        function
            .insts(block)
            .filter(move |&inst| Some(inst) == first || !function[inst].flags.contains(InstFlags::BUNDLED))
    }

    /// The members that run: neither the header nor debug instructions.
    pub(super) fn members(&self, first: Inst) -> impl Iterator<Item = Inst> + use<'a> {
        let (function, target) = (self.function, self.target);
        let is_bundled = move |&inst: &Inst| function[inst].flags.contains(InstFlags::BUNDLED);
        std::iter::successors(Some(first), move |&inst| function.next(inst).filter(is_bundled)).filter(move |&inst| {
            function[inst].opcode != Opcode::BUNDLE && !target[function[inst].opcode].is(Traits::DEBUG)
        })
    }

    pub(super) fn member_with(&self, first: Inst, traits: Traits) -> Option<Inst> {
        self.members(first).find(|&inst| self.info(inst).is(traits))
    }
}

pub(super) fn check(v: &Verifier) {
    for &block in &v.function.layout {
        v.function.insts(block).for_each(|inst| check_links(v, inst));
        v.bundles(block).for_each(|first| check_members(v, first));
    }
}

fn check_links(v: &Verifier, inst: Inst) {
    let function = v.function;
    let is_bundled = |inst: Inst| function[inst].flags.contains(InstFlags::BUNDLED);
    let leads = || function.next(inst).is_some_and(is_bundled);
    let (message, help) = match function[inst].opcode {
        _ if is_bundled(inst) && function.previous(inst).is_none() => {
            ("a bundle continues from outside its block", "move a bundle whole, or unbundle it first")
        }
        Opcode::BUNDLE if is_bundled(inst) => ("a BUNDLE stands inside another bundle", "keep only the first header"),
        Opcode::BUNDLE if !leads() => ("this BUNDLE has no members", "list them in braces after it, or remove it"),
        Opcode::PHI if is_bundled(inst) || leads() => ("a PHI cannot be bundled", "take it out of the bundle"),
        _ => return,
    };
    Finding::new(Code::MalformedBundle, inst, message.into()).report(v, help);
}

fn check_members(v: &Verifier, first: Inst) {
    // Each write so far, and whether a second write of its register would clash with it.
    let mut writes = SmallVec::<[(Site, RegOperand, bool); 8]>::new();
    for inst in v.members(first) {
        let is_internal = |&(_, read): &(Site, RegOperand)| !read.is_def() && read.flags.contains(RegFlags::INTERNAL);
        for (site, read) in v.registers(inst).filter(is_internal) {
            match writes.iter_mut().rfind(|(_, written, _)| overlap(v, *written, read)) {
                Some((.., would_clash)) => *would_clash = false,
                None => {
                    let message = format!("{} is `internal`, but no earlier member writes it", v.name(read.reg));
                    Finding::new(Code::MalformedBundle, site, message).report(
                        v,
                        "remove `internal`, or bundle this instruction after the one that writes the register",
                    );
                }
            }
        }
        let earlier = writes.len();
        for (site, written) in v.registers(inst).filter(|(_, operand)| operand.is_def()) {
            let is_exclusive = is_exclusive(v, inst, written);
            let clash =
                writes[..earlier].iter().find(|&&(_, other, would_clash)| would_clash && overlap(v, other, written));
            if let Some(&(other, ..)) = clash.filter(|_| is_exclusive) {
                Finding::new(Code::BundleDoubleWrite, site, format!("one bundle writes {} twice", v.name(written.reg)))
                    .related(other, "also written here")
                    .report(v, "move one of the instructions to a bundle of its own");
            }
            writes.push((site, written, is_exclusive));
        }
    }
}

/// Whether no other member may write this register. Flags and reserved registers take many writes. A predicated write,
/// which shows as an implicit read of the old value, may not happen. A delay slot writes after its branch.
fn is_exclusive(v: &Verifier, inst: Inst, written: RegOperand) -> bool {
    let keeps_old = |read: RegOperand| read.is_implicit() && !read.is_def() && read.reg == written.reg;
    !written.is_implicit()
        && written.reg.phys().is_none_or(|register| !v.target.reserved.contains(register))
        && !v.function.registers(inst).any(keeps_old)
        && !v.info(inst).is(Traits::CALL | Traits::BRANCH | Traits::META)
}
