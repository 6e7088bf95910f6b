//! Builds and selects the function that does one case and nothing else.
//!
//! Its register, slot and block of each number stand for the name of that number. The case's symbol stands for itself.

use super::{Action, Base, Case, Fall, Input, Names, Scalar, Signature};
use crate::description::{ClassId, Description, Op, RuleId, Ty};
use crate::ir::GlobalId;
use crate::mir::{Block, Function, Inst, Properties, SlotKind, StackSlot, Symbol, VReg};
use crate::select::calls::Call;
use crate::select::control::EVEN;
use crate::select::graph::{Graph, Value};
use crate::select::{Builder, matching};
use smallvec::SmallVec;

/// Stands for the number of an open input. It is a multiple of any scalar's size.
pub(super) const DISPLACEMENT: i64 = 24;

/// The buffers in which samples are made.
#[derive(Default)]
pub(super) struct Studio {
    function: Function,
    graph: Graph,
    walk: matching::Buffers,
}

pub(super) struct Sample<'a> {
    pub function: &'a Function,
    pub target: &'a Description,
    /// As in `Trail::rules`.
    pub rules: Vec<(Inst, RuleId)>,
}

impl Studio {
    /// `None` if the sample fails, or needs anything besides its instructions.
    pub fn select<'a, 'b: 'a>(&'a mut self, outer: &mut Builder<'b>, case: &Case, names: &Names) -> Option<Sample<'a>> {
        outer.can_hold(case).then_some(())?;
        let (env, Studio { function, graph, walk }) = (outer.env, self);
        function.reset(outer.function.global, outer.function.options);
        function.properties = Properties::SSA;
        graph.clear();
        let mut builder = Builder::new(env, outer.hooks, function, graph, outer.legality);
        builder.origin = outer.origin;
        builder.set_stage(case, names);
        let stage = (builder.function.blocks.len(), builder.function.frame.objects.len());
        builder.perform(case, names);
        builder.check().ok()?;

        let (mut earlier, mut rules) = (0, Vec::new());
        env.log.record(|trail| earlier = trail.rules.len());
        let outcome = matching::cover_nodes(env, graph, outer.legality, function, walk);
        env.log.record(|trail| rules = trail.rules.split_off(earlier));

        let (frame, edges) = (&function.frame, function[function.entry()].successors.len());
        let is_plain = stage == (function.blocks.len(), frame.objects.len())
            && (function.constants.is_empty() && function.live_ins.is_empty() && !frame.is_address_taken)
            && frame.has_calls == matches!(case.action, Action::Call(_))
            && (edges == 2) == matches!(case.action, Action::Branch(..));
        (outcome.is_ok() && is_plain).then_some(Sample { function, target: env.target, rules })
    }
}

impl Builder<'_> {
    /// Whether the result has a register, and the symbols can be told apart.
    fn can_hold(&mut self, case: &Case) -> bool {
        (case.ty == Scalar::Void || self.is_legal(case.ty.ty())) && !case.inputs.iter().all(|input| input.is_symbol())
    }

    /// Makes the stand-ins for the names.
    fn set_stage(&mut self, case: &Case, names: &Names) {
        let blocks = if matches!(case.action, Action::Jump | Action::Branch(..)) { names.given } else { 1 };
        (0..blocks).for_each(|_| _ = self.new_block());
        (0..names.given).for_each(|_| _ = self.function.new_vreg(ClassId::default()));
        // Nothing may follow from a slot's alignment, which is no part of the case.
        let slots = case.inputs.iter().rposition(|input| input.shape.base == Base::Slot).map_or(0, |last| last + 1);
        (0..slots).for_each(|_| _ = self.function.frame.allocate(SlotKind::Local, 1, 1));
        self.function.layout.push(Block(0));
        self.enter(Block(0));
    }

    fn perform(&mut self, case: &Case, names: &Names) {
        let [a, b] = [0, 1].map(|at| self.stand_in(case, at, names));
        let (yes, no) = (Block(2), Block(3));
        let result = match case.action {
            Action::Set => a,
            Action::Binary(op) => self.binary(op, a, b),
            Action::Cast(cast, is_natural) => self.apply_cast(cast, is_natural, case.ty.ty(), a),
            Action::Index(scale) => self.add_scaled(a, b, scale.into()),
            Action::Call(signature) => self.call_with_stand_ins(a, signature),
            Action::Store => {
                return self.store(self.accessed(a, case.inputs[0].shape.reach.access().unwrap_or_default()), b);
            }
            Action::Jump => return self.jump(yes),
            Action::Branch(cond, fall) => {
                let test = self.compare(cond, a, b);
                self.next_block = (fall != Fall::Neither).then_some(if fall == Fall::Yes { yes } else { no });
                return self.branch(test, yes.into(), no.into(), EVEN);
            }
        };
        if case.ty != Scalar::Void {
            let result = if self.graph.shared.contains_key(&result) { self.copy(result) } else { self.pin(result) };
            self.export(result);
        }
    }

    /// An input's value, or the address of the memory that the case stores to.
    fn stand_in(&mut self, case: &Case, at: u32, names: &Names) -> Value {
        let input @ Input { shape, .. } = case.inputs[at as usize];
        let ty = if input.is_memory() { self.pointer } else { shape.ty.ty() };
        match shape.base {
            Base::Absent => return Value::NONE,
            Base::Register => self.give_class(VReg(at), ty),
            _ => {}
        }
        let name = if input.is_symbol() { input.name } else { at };
        let value = self.sum(ty, shape.base, name, if shape.is_open { DISPLACEMENT } else { input.number });
        let Some(access) = shape.reach.access().filter(|_| case.fetches()) else { return value };
        let own = std::mem::replace(&mut self.origin, names.fetch_origin);
        let loaded = self.load(shape.ty.ty(), self.accessed(value, access));
        self.origin = own;
        loaded
    }

    fn give_class(&mut self, register: VReg, ty: Ty) {
        self.function[register].class = self.legality.class(ty).expect("a register has a legal type");
    }

    /// The node for `base + number`.
    pub(in crate::select) fn sum(&mut self, ty: Ty, base: Base, name: u32, number: i64) -> Value {
        let start = match base {
            Base::Absent | Base::Zero => return self.constant(ty, number),
            Base::Register => self.import(ty, VReg(name)),
            Base::Slot => self.slot_address(StackSlot(name)),
            Base::LocalSymbol | Base::ForeignSymbol => self.symbol(Symbol::Global(GlobalId(name)), 0),
        };
        if number == 0 { start } else { self.immediate(Op::Add, start, number) }
    }

    fn call_with_stand_ins(&mut self, callee: Value, signature: Signature) -> Value {
        let mut arguments = SmallVec::<[_; 8]>::new();
        for (name, passed) in (2..).zip(signature.arguments.into_iter().map_while(Signature::decode)) {
            self.give_class(VReg(name), passed.ty);
            arguments.push((passed, self.import(passed.ty, VReg(name))));
        }
        let (result, convention) = (Signature::decode(signature.result), signature.convention.into());
        let (arguments, is_variadic, results) = (&arguments[..], signature.is_variadic, result.as_slice());
        self.call(&Call { callee, convention, arguments, is_variadic, results }).first().copied().unwrap_or(Value::NONE)
    }
}
