//! What selection asks of a target whose calling convention is too irregular for its description.

use super::{ArgumentsUsed, Builder, Value};
use crate::description::{PhysReg, Ty};

/// The defaults serve a machine whose `va_list` is a pointer that walks over the arguments in memory.
pub(crate) trait SelectHooks: Sync {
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

    /// The size of a `va_list` in bytes.
    fn va_list_size(&self, pointer: Ty) -> u32 {
        pointer.bytes()
    }
}
