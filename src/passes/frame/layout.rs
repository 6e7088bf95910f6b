//! Decides which registers to save and where every stack object goes.

use super::Survey;
use crate::description::{ActionKind, Description, PhysReg, Traits};
use crate::mir::{Env, Function, Inst, Operand, SlotKind, StackSlot};
use crate::passes::scavenger::Emergency;
use crate::support::Result;

/// A depth is a distance in bytes below the CFA.
#[derive(Default)]
pub(super) struct Layout {
    pub word: i64,
    pub pushed: Vec<PhysReg>,
    /// The action `enter` pushes the return address and the frame pointer, and sets the latter.
    pub is_entered: bool,
    pub spilled: Vec<(PhysReg, StackSlot)>,
    /// The depth of the stack pointer on entry, after the pushes, during the spills, and in the body. When the stack is
    /// realigned, the last only says where the locals lie from the stack pointer.
    pub entry_depth: i64,
    pub push_depth: i64,
    pub spill_depth: i64,
    pub depth: i64,
    /// The depth of the frame pointer, if there is one.
    pub frame_pointer: Option<i64>,
    pub realignment: Option<i64>,
    pub has_base_pointer: bool,
    /// Dynamic `alloca`s move the stack pointer.
    pub is_variable: bool,
    /// Within reach of any spill, for the scavenger.
    pub emergency: Option<Emergency>,
    /// How far apart the prologue touches the stack, if the frame is large enough to pass a guard page.
    pub probe_interval: Option<i64>,
}

pub(super) fn round_up(bytes: i64, alignment: i64) -> i64 {
    (bytes + alignment - 1) & -alignment
}

impl Layout {
    pub fn new(function: &mut Function, env: &Env, survey: &Survey) -> Result<Layout> {
        let target = env.target;
        let word = i64::from(target.pointer.bytes());
        let entry_depth = if target.frame.return_address_is_pushed { word } else { 0 };
        let mut layout = Layout { word, entry_depth, is_variable: function.has_variable_frame(), ..Layout::default() };
        layout.has_base_pointer = function.uses_base_pointer(target);
        if layout.has_base_pointer {
            check_base_pointer(function, env)?;
        }
        let mut locals = locals_by_density(function, survey);
        let extent = check_size(function, env, survey)?;
        if function.realigns_stack(target) {
            layout.realignment = function.frame.objects.iter().map(|object| i64::from(object.alignment)).max();
        }
        let attributes = env.module.globals[function.global].function().map(|own| &own.attributes);
        layout.probe_interval = (attributes.and_then(|attributes| attributes.probe_interval())).filter(|&interval| {
            extent + layout.realignment.unwrap_or(0) + i64::from(target.frame.red_zone) >= interval
        });
        let mut depth = layout.place_saved(function, target, survey);
        let is_large = extent + depth + survey.pushed + layout.realignment.unwrap_or(0) + 2 * word > survey.reach;
        let emergency = is_large.then(|| function.frame.allocate(SlotKind::Spill, word as u64, word as u32));
        // The densest objects go nearest to the register that addresses them.
        let is_from_below =
            layout.frame_pointer.is_none() || layout.realignment.is_some() || layout.has_steady_stack(function);
        if let Some(protector) = function.frame.protector {
            locals.sort_unstable_by_key(|slot| slot.0.wrapping_sub(protector.0));
        } else if is_from_below {
            locals.reverse();
        }
        locals.splice(if is_from_below { locals.len()..locals.len() } else { 0..0 }, emergency);
        let saved_depth = depth;
        for slot in locals {
            let object = &mut function.frame.objects[slot];
            depth = round_up(depth + object.size as i64, object.alignment.max(1).into());
            object.offset = -depth;
        }
        layout.place_stack_pointer(function, target, survey, saved_depth, depth);
        layout.emergency =
            emergency.map(|slot| Emergency { slot, address: layout.address(function, target, slot, layout.depth) });
        function.frame.size = (layout.depth - entry_depth) as u64;
        Ok(layout)
    }

    /// No frame at all: the function's own code sees to its registers.
    pub fn naked(function: &Function, env: &Env, survey: &Survey) -> Result<Layout> {
        if survey.references.iter().any(|&count| count > 0) || survey.outgoing > 0 {
            let origin = function.origin_at_end(function.entry());
            return Err(env.error_at(origin, "a `naked` function has no frame, but this one needs the stack"));
        }
        Ok(Layout::default())
    }

    pub fn saved(&self) -> impl Iterator<Item = PhysReg> {
        self.pushed.iter().copied().chain(self.spilled.iter().map(|&(register, _)| register))
    }

    /// Whether the function needs no prologue.
    pub fn is_empty(&self) -> bool {
        self.depth == self.entry_depth && self.saved().next().is_none()
    }

    /// Whether the frame pointer is there only because `enter` sets it, so that the stack pointer reaches everything.
    fn has_steady_stack(&self, function: &Function) -> bool {
        self.is_entered && !self.is_variable && self.realignment.is_none() && !function.frame.is_address_taken
    }

    /// A register and an offset from it that reach a slot while the stack pointer is at `depth`.
    pub fn address(&self, function: &Function, target: &Description, slot: StackSlot, depth: i64) -> (PhysReg, i64) {
        let object = &function.frame.objects[slot];
        match self.frame_pointer.filter(|_| !self.has_steady_stack(function)) {
            Some(pointer) if object.is_fixed || self.realignment.is_none() => {
                (target.frame.frame_pointer, object.offset + pointer)
            }
            _ if self.has_base_pointer => (target.frame.base_pointer, object.offset + self.depth),
            _ => (target.frame.stack_pointer, object.offset + depth),
        }
    }

    /// Returns the depth that the saved registers reach.
    fn place_saved(&mut self, function: &mut Function, target: &Description, survey: &Survey) -> i64 {
        // A variadic function may keep its argument registers just below the stack arguments.
        let fixed = function.frame.objects.iter().filter(|object| object.is_fixed);
        let mut depth = fixed.map(|object| object.offset.saturating_neg()).fold(self.entry_depth, i64::max);
        let mut saved = registers_to_save(function, target, survey, self.probe_interval.is_some());
        let link = [target.frame.return_address, target.frame.frame_pointer];
        if !target.actions[ActionKind::Enter as usize].is_empty() {
            self.is_entered = needs_link(function, target, survey);
            saved.retain(|register| !link.contains(register));
            saved.splice(..0, link.into_iter().filter(|_| self.is_entered));
        }
        let can_push = |register: &PhysReg| {
            let can = |kind| function.find_action(target, kind, &[Operand::read(*register)]).is_some();
            self.is_entered && link.contains(register)
                || depth == self.entry_depth && can(ActionKind::Push) && can(ActionKind::Pop)
        };
        let (pushed, spilled): (Vec<_>, Vec<_>) = saved.into_iter().partition(can_push);
        if pushed.iter().chain(&spilled).any(|&saved| saved == link[1])
            && (self.is_entered || function.uses_frame_pointer(target))
        {
            let position = pushed.iter().position(|&register| register == target.frame.frame_pointer);
            self.frame_pointer = Some(position.map_or(depth, |at| self.entry_depth + (at as i64 + 1) * self.word));
        }
        let mut place = |register: PhysReg, bytes: i64| {
            depth = round_up(depth + bytes, bytes);
            let slot = function.frame.allocate_fixed(-depth, bytes as u64, bytes as u32, false);
            (function.frame.objects[slot].kind, function.frame.objects[slot].saves) = (SlotKind::Spill, register);
            (register, slot)
        };
        pushed.iter().for_each(|&register| _ = place(register, self.word));
        self.spilled =
            spilled.into_iter().map(|register| place(register, (target[register].bits / 8).into())).collect();
        self.push_depth = self.entry_depth + pushed.len() as i64 * self.word;
        self.pushed = pushed;
        depth
    }

    fn place_stack_pointer(
        &mut self,
        function: &Function,
        target: &Description,
        survey: &Survey,
        saved: i64,
        used: i64,
    ) {
        let rules = &target.frame;
        let is_leaf = !survey.has_calls && !self.is_variable && self.realignment.is_none();
        // Where calls push, the stack is aligned only at a call.
        let alignment = if is_leaf && rules.return_address_is_pushed { self.word } else { rules.alignment.into() };
        let has_red_zone = is_leaf && function.options.may_use_red_zone && self.probe_interval.is_none();
        let red_zone = if has_red_zone { rules.red_zone.into() } else { 0 };
        let outgoing = if self.is_variable { 0 } else { survey.outgoing };
        self.depth = round_up((used + outgoing - red_zone).max(saved), self.realignment.unwrap_or(alignment));
        let pointer = Operand::read(rules.stack_pointer);
        let takes_one_step = |bytes: i64| {
            let action = function.find_action(target, ActionKind::AddOffset, &[pointer, pointer, Operand::Imm(bytes)]);
            action.is_some_and(|action| action.recipe.steps.len() == 1)
        };
        self.spill_depth = if self.spilled.is_empty() {
            self.push_depth
        } else if self.probe_interval.is_none() && takes_one_step(self.depth) {
            self.depth
        } else {
            round_up(saved, alignment)
        };
    }
}

fn check_base_pointer(function: &Function, env: &Env) -> Result<()> {
    let (target, pointer) = (env.target, env.target.frame.base_pointer);
    let loses_it = |operand: &Operand| match *operand {
        Operand::Mask(mask) => !target[mask].preserved.contains(pointer),
        Operand::Reg(own) => own.is_def() && own.reg.phys().is_some_and(|own| target.overlap(own, pointer)),
        _ => false,
    };
    // The instruction at which a long jump arrives claims every register, but the jump puts the pointers back.
    let may_lose_it = |&inst: &Inst| {
        let info = &target[function[inst].opcode];
        !(info.is(Traits::RETURN) || function.exposes_returns_twice && info.writes.contains(&pointer))
    };
    let mut insts = function.all_insts().filter(may_lose_it);
    let Some(culprit) = insts.find(|&inst| function.operands(inst).iter().any(loses_it)) else { return Ok(()) };
    let name = &target[pointer].name;
    let message = format!("this does not preserve ${name}, which an over-aligned frame of variable size needs");
    Err(env.error_at(function[culprit].origin, message))
}

/// Where `enter` makes frames, a function has one exactly if it uses the stack, whatever it says of frame pointers.
fn needs_link(function: &Function, target: &Description, survey: &Survey) -> bool {
    let rules = &target.frame;
    let is_written = |register: PhysReg| target.units(register).any(|unit| survey.written.contains(unit));
    let mask = target.conventions[usize::from(function.options.convention)].preserves;
    let has_objects = !survey.users.is_empty() || target[mask].saved.iter().copied().any(is_written);
    survey.has_calls
        || is_written(rules.return_address)
        || function.frame.is_address_taken
        || function.has_variable_frame()
        || has_objects
}

/// In the order to save them.
fn registers_to_save(function: &Function, target: &Description, survey: &Survey, probes: bool) -> Vec<PhysReg> {
    let rules = &target.frame;
    let is_written = |register: PhysReg| {
        target.units(register).any(|unit| survey.written.contains(unit)) || probes && register == rules.probe_limit
    };
    // Some conventions preserve the registers of results, except where they hold one.
    let holds_result = |register: PhysReg| {
        let returns = survey.returns.iter().filter_map(|&block| function.terminators(target, block).next());
        let mut read =
            returns.take(1).flat_map(|inst| function.registers(inst)).filter_map(|operand| operand.reg.phys());
        read.any(|result| target.overlap(result, register))
    };
    let has_frame_pointer = function.uses_frame_pointer(target);
    let keeps_link = has_frame_pointer || survey.has_calls || is_written(rules.return_address);
    let special = [
        (rules.return_address, keeps_link && !rules.return_address_is_pushed),
        (rules.frame_pointer, has_frame_pointer),
        (rules.base_pointer, function.uses_base_pointer(target)),
    ];
    let mut saved: Vec<_> = special.iter().filter(|(_, is_saved)| *is_saved).map(|&(register, _)| register).collect();
    let convention = &target.conventions[usize::from(function.options.convention)];
    let may_hold_result = |register| convention.results.iter().any(|list| list.registers.contains(&register));
    for &register in &target[convention.preserves].saved {
        if is_written(register) && !saved.contains(&register) && !(may_hold_result(register) && holds_result(register))
        {
            saved.push(register);
        }
    }
    saved
}

/// The objects that need a place, those with the most references for each byte first.
fn locals_by_density(function: &Function, survey: &Survey) -> Vec<StackSlot> {
    let objects = &function.frame.objects;
    let needs_place = |slot: &StackSlot| {
        let object = &objects[*slot];
        !object.is_fixed && matches!(object.kind, SlotKind::Local | SlotKind::Spill) && survey.references[*slot] > 0
    };
    let mut locals: Vec<_> = objects.ids().filter(needs_place).collect();
    locals.sort_by_cached_key(|&slot| {
        let density = (u64::from(survey.references[slot]) << 16) / objects[slot].size.max(1);
        std::cmp::Reverse((density, objects[slot].alignment))
    });
    locals
}

/// Bounds the bytes that the objects and outgoing arguments span, and refuses more than a pointer could.
fn check_size(function: &Function, env: &Env, survey: &Survey) -> Result<i64> {
    let spans = function.frame.objects.iter().map(|object| {
        let distance = if object.is_fixed { object.offset.unsigned_abs() } else { object.alignment.into() };
        u128::from(object.size) + u128::from(distance)
    });
    let bytes =
        spans.sum::<u128>() + u128::from(survey.outgoing.unsigned_abs() + u64::from(env.target.frame.alignment));
    let limit = 1 << (env.target.pointer.bits() - 1).min(60);
    if bytes >= limit {
        let origin = function.origin_at_end(function.entry());
        return Err(env.error_at(origin, format!("this function's stack frame is over the limit of {limit} bytes")));
    }
    Ok(bytes as i64)
}
