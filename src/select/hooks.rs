//! What selection asks of a target that is too irregular for its description.

use super::{ArgumentsUsed, Builder, Value, Values};
use crate::description::{Cond, Op, PhysReg, Ty};
use crate::ir::{Body, Module};
use crate::mir::{Env, Function};
use crate::support::Result;

/// The defaults serve a machine whose `va_list` is a pointer that walks over the arguments in memory.
pub(crate) trait SelectHooks: Sync {
    /// Refuses a module that is not for this machine, and takes out of it what the output must not have.
    fn prepare(&self, _module: &mut Module, _processor: &str) -> Result<()> {
        Ok(())
    }

    /// Selects a whole function, for a machine that the generic form does not suit.
    fn select_function(&self, _env: &Env, _body: &Body, _function: &mut Function) -> Option<Result<()>> {
        None
    }

    /// One more register to set for a variadic call.
    fn variadic_marker(&self, _builder: &mut Builder, _used: &ArgumentsUsed) -> Option<(PhysReg, Value)> {
        None
    }

    /// Runs on entry to a variadic function. Gives the address of the registers that it saved, for `va_start`.
    fn save_variadic_registers(&self, builder: &mut Builder, used: &ArgumentsUsed) -> Value {
        builder.save_argument_registers(used)
    }

    fn va_start(&self, builder: &mut Builder, list: Value, _used: &ArgumentsUsed, saved: Value) {
        builder.store_aligned(list, saved);
    }

    fn va_arg(&self, builder: &mut Builder, list: Value, ty: Ty) -> Value {
        builder.next_stack_argument(list, ty)
    }

    /// An operation on scalar floats that no rule covers, if the machine has a way that beats a library call.
    fn float_operation(&self, _builder: &mut Builder, _op: Op, _ty: Ty, _arguments: &[Value]) -> Option<Value> {
        None
    }

    fn float_comparison(&self, _builder: &mut Builder, _cond: Cond, _a: Value, _b: Value) -> Option<Value> {
        None
    }

    /// Leaves a result on a stack of registers, under the `earlier` ones that are there already.
    fn push_result(&self, builder: &mut Builder, value: Value, _earlier: u8) {
        self.pop_result(builder, builder[value].ty);
    }

    fn pop_result(&self, builder: &mut Builder, ty: Ty) -> Value {
        builder.refuse(ty, format!("{} has no stack of registers to return {ty} on", builder.target.name))
    }

    /// The results of an intrinsic that is more than one `intrinsic` statement can say.
    fn intrinsic(&self, _builder: &mut Builder, _name: &str, _arguments: &[Value]) -> Option<Values> {
        None
    }

    /// The size of a `va_list` in bytes.
    fn va_list_size(&self, pointer: Ty) -> u32 {
        pointer.bytes()
    }
}
