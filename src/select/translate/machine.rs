//! Intrinsics whose answer depends on the machine, and those that only a target knows.

use super::Translator;
use crate::description::{Op, PhysReg, Ty};
use crate::ir::{self, Intrinsic, Type};
use crate::select::Builder;
use crate::select::control::Values;
use crate::select::graph::{Detail, Operation, Value};

impl Translator<'_> {
    pub(super) fn other_intrinsic(&mut self, index: u16, result: Type, arguments: &[Value]) -> Value {
        let (wanted, builder) = (self.leaves_of(result), &mut self.builder);
        let name = &*self.body.other_intrinsics[usize::from(index)];
        let found = builder.hooks.intrinsic(builder, name, arguments).or_else(|| {
            let value = builder.try_described(name, arguments)?;
            Some(Values::from_iter((builder[value].ty != Ty::VOID).then_some(value)))
        });
        let is_as_wanted =
            |found: &Values| found.iter().map(|&value| builder[value].ty).eq(wanted.iter().map(|leaf| leaf.0));
        match found.filter(is_as_wanted) {
            Some(found) => self.regroup(result, &mut found.into_iter()),
            None => builder.refuse_intrinsic(name),
        }
    }
}

impl Builder<'_> {
    #[cold]
    fn refuse_intrinsic(&mut self, name: &str) -> Value {
        let described = || self.target.intrinsics.iter().map(|(known, _)| &**known);
        let error = |message| self.env.error_at(self.origin, message);
        let error = if described().any(|known| known == name) {
            error(format!("{} does not have `@{name}` with these arguments and target features", self.target.name))
        } else {
            let error = error(format!("`@{name}` is not an intrinsic that lowr knows for {}", self.target.name));
            error.suggesting(name, described().chain(ir::intrinsic_names().map(|known| known as &str)))
        };
        self.fail(Ty::VOID, error)
    }

    pub(super) fn ask_machine(&mut self, intrinsic: Intrinsic, ty: Ty, arguments: &[Value]) -> Value {
        match intrinsic {
            Intrinsic::ClearCache => self
                .try_described("llvm.clear_cache", arguments)
                .unwrap_or_else(|| self.call_routine("__clear_cache", Ty::VOID, arguments)),
            Intrinsic::AddressOfReturnAddress if self.target.frame.return_address_is_pushed => {
                let size = self.pointer.bytes();
                self.stack_argument(u64::from(size).wrapping_neg(), size.into(), size, false)
            }
            Intrinsic::AddressOfReturnAddress => {
                self.refuse(ty, format!("{} does not keep the return address in memory", self.target.name))
            }
            Intrinsic::UnwindInit => {
                self.function.saves_every_register = true;
                Value::NONE
            }
            Intrinsic::CallFrameAddress => {
                let (start, offset) = (self.stack_argument(0, 0, 1, false), self.resize(Op::SExt, ty, arguments[0]));
                self.binary(Op::Add, start, offset)
            }
            Intrinsic::ReadRegister(name) => match self.named_register(name, ty) {
                // Whatever ran before may have changed it.
                Some(register) => {
                    self.effect(Operation::new(Op::ReadRegister, ty, &[]).with(Detail::Register(register)))
                }
                None => self.undefined(ty),
            },
            Intrinsic::WriteRegister(name) => {
                if let Some(register) = self.named_register(name, self[arguments[0]].ty) {
                    self.function.frame.is_address_taken = true;
                    self.write_register(register, arguments[0]);
                }
                Value::NONE
            }
            // LLVM's reference has a counter read as zero where the machine has none.
            _ => {
                let kind = if intrinsic == Intrinsic::ReadCycleCounter { "cycle" } else { "steady" };
                let count = self.try_described(&format!("llvm.read{kind}counter"), &[]);
                let count = count.unwrap_or_else(|| self.constant(ty, 0));
                self.resize(Op::ZExt, ty, count)
            }
        }
    }

    /// Only a register that the allocator leaves alone can be a variable.
    fn named_register(&mut self, padded: [u8; 4], ty: Ty) -> Option<PhysReg> {
        let (target, text) = (self.target, String::from_utf8_lossy(&padded).into_owned());
        let bare = |name: &'_ str| name.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned();
        let name = bare(&text);
        let found = target.registers.entries().find(|(_, known)| *known.name == name || bare(&known.syntax) == name);
        let found = found.map(|(register, _)| register).filter(|&register| {
            let is_frame_pointer = target.overlap(register, target.frame.frame_pointer);
            self.function.frame.is_address_taken |= is_frame_pointer;
            let is_held = self.legality.class(ty).is_some_and(|class| target[class].members.contains(register));
            is_held && (is_frame_pointer || target.reserved.contains(register))
        });
        if found.is_none() {
            self.refuse(ty, format!("`{name}` is not a reserved register of {} that holds {ty}", target.name));
        }
        found
    }
}
