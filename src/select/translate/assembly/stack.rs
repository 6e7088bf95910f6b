//! Operands on a stack of registers, like the x87's, on which no value lives between instructions.
//!
//! Each is an operand in memory. The template gains lines that push the inputs and pop the outputs, and names the
//! operand by its register.

use super::{Home, Outcome, Slot};
use crate::description::{Description, PhysReg, RegisterStack};
use crate::select::translate::constraints::{Direction, registers_named};

/// The depth of an input that may be anywhere.
const ANY_DEPTH: usize = usize::MAX;

fn registers<'t>(target: &'t Description, stack: &RegisterStack) -> &'t [PhysReg] {
    &target[stack.class].registers
}

fn depth_named(target: &Description, name: &str) -> Option<usize> {
    let all = registers(target, target.assembler.stack.as_ref()?);
    registers_named(target, name).find_map(|named| all.iter().position(|&own| own == named))
}

/// Where on the stack a constraint puts its operand, if there.
pub(super) fn depth(target: &Description, slot: &Slot, alternative: usize) -> Option<usize> {
    let (stack, constraint) = (target.assembler.stack.as_ref()?, &slot.constraint);
    (!constraint.is_indirect && slot.ty.is_float()).then_some(())?;
    match constraint.name(alternative) {
        Some(name) => depth_named(target, name),
        None if !constraint.codes(alternative).contains(&&*stack.code) => None,
        None => Some(if constraint.direction == Direction::Output { 0 } else { ANY_DEPTH }),
    }
}

/// The slots that go this way, the top first. Inputs that may be anywhere go under the others.
fn stacked(slots: &[Slot], direction: Direction) -> Outcome<Vec<usize>> {
    let depth = |(at, slot): (usize, &Slot)| match slot.home {
        Home::Stack(depth) if slot.constraint.direction == direction => Some((depth, at)),
        _ => None,
    };
    let mut found: Vec<_> = slots.iter().enumerate().filter_map(depth).collect();
    found.sort_unstable();
    if found.iter().enumerate().any(|(expected, &(depth, _))| depth != expected && depth != ANY_DEPTH) {
        return Err("the operands on the register stack must start at its top and leave no gap".into());
    }
    Ok(found.into_iter().map(|(_, at)| at).collect())
}

pub(super) fn with_pushes_and_pops(target: &Description, template: String, slots: &[Slot]) -> Outcome<String> {
    let (inputs, outputs) = (stacked(slots, Direction::Input)?, stacked(slots, Direction::Output)?);
    let Some(stack) = target.assembler.stack.as_ref().filter(|_| inputs.len() + outputs.len() > 0) else {
        return Ok(template);
    };
    let all = registers(target, stack);
    if inputs.len().max(outputs.len()) > all.len() {
        return Err("this assembly needs more registers than there are".into());
    }
    let access = |at: usize, way: usize| {
        let mnemonics = stack.accesses.iter().find(|(bits, _)| *bits == slots[at].ty.bits());
        let (_, mnemonics) = mnemonics.ok_or_else(|| format!("operand {at} cannot be on the register stack"))?;
        Ok::<_, String>(format!("{} ${at}", mnemonics[way]))
    };
    let spelling = |at: usize| {
        let depth = [&inputs, &outputs].iter().find_map(|list| list.iter().position(|&own| own == at))?;
        Some(&*target[all[depth]].syntax)
    };
    // The assembly itself pops the inputs that it overwrites or says that it clobbers.
    let is_clobbered = |depth| {
        let mut clobbers = slots.iter().filter(|slot| slot.constraint.direction == Direction::Clobber);
        clobbers.any(|slot| slot.constraint.name(0).and_then(|name| depth_named(target, name)) == Some(depth))
    };
    let is_left = |&(depth, &at): &(usize, &usize)| slots[at].constraint.tie(0).is_none() && !is_clobbered(depth);
    let pushes = inputs.iter().rev().map(|&at| access(at, 0));
    let pops = outputs.iter().map(|&at| access(at, 1));
    let drops = inputs.iter().enumerate().filter(is_left).map(|_| Ok(stack.drop.to_string()));
    let lines: Outcome<Vec<_>> =
        pushes.chain([Ok(spelled_out(&template, spelling))]).chain(pops).chain(drops).collect();
    Ok(lines?.join("\n\t"))
}

/// Replaces each `$N` and `${N:letter}` for which there is a spelling.
fn spelled_out<'t>(mut rest: &str, spelling: impl Fn(usize) -> Option<&'t str>) -> String {
    let mut out = String::new();
    while let Some((plain, after)) = rest.split_once('$') {
        let length = match after.as_bytes().first() {
            Some(b'$') => 1,
            Some(b'{') => after.find('}').map_or(0, |end| end + 1),
            _ => after.bytes().take_while(u8::is_ascii_digit).count(),
        };
        let reference;
        (reference, rest) = after.split_at(length);
        let number = reference.trim_start_matches('{').split([':', '}']).next().and_then(|digits| digits.parse().ok());
        out.extend(number.and_then(&spelling).map_or([plain, "$", reference], |register| [plain, register, ""]));
    }
    out + rest
}
