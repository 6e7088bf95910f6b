//! The addresses of thread-local variables, in ELF's four models.

use super::{Call, Passed};
use crate::description::{Features, Op, Ty};
use crate::ir::{GlobalId, TlsModel};
use crate::mir::Symbol;
use crate::select::Builder;
use crate::select::graph::{Operation, Value};

const LOOK_UP: &str = "__tls_get_addr";

impl Builder<'_> {
    /// Takes the model that the variable asks for, or a faster one if that is sure to link.
    pub(in crate::select) fn thread_local_address(&mut self, id: GlobalId, asked: TlsModel) -> Value {
        let (module, pointer) = (self.env.module, self.pointer);
        let global = &module.globals[id];
        if !self.target.routines.contains(LOOK_UP) {
            let (name, target) = (String::from_utf8_lossy(&global.name), &self.target.name);
            return self.refuse(pointer, format!("`@{name}` is thread-local, which {target} does not support"));
        }
        let may_be_shared = self.has_feature(Features::PIC) && !module.flags.pie;
        let safe = match (may_be_shared, global.dso_local) {
            (true, false) => TlsModel::GeneralDynamic,
            (true, true) => TlsModel::LocalDynamic,
            (false, false) => TlsModel::InitialExec,
            (false, true) => TlsModel::LocalExec,
        };
        let symbol = self.symbol(Symbol::Global(id), 0);
        match asked.max(safe) {
            TlsModel::LocalExec => self.make(Operation::new(Op::LocalExec, pointer, &[symbol])),
            TlsModel::InitialExec => self.make(Operation::new(Op::InitialExec, pointer, &[symbol])),
            TlsModel::LocalDynamic if self.target.rules_by_root.contains_key(&(Op::WithinModule, pointer)) => {
                let storage = self.look_up(Op::LocalDynamic, symbol);
                self.make(Operation::new(Op::WithinModule, pointer, &[storage, symbol]))
            }
            TlsModel::LocalDynamic | TlsModel::GeneralDynamic => self.look_up(Op::GeneralDynamic, symbol),
        }
    }

    /// A target with no rule for the argument alone has one for the whole call.
    fn look_up(&mut self, model: Op, symbol: Value) -> Value {
        let name = Symbol::External(self.function.intern_name(LOOK_UP.into()));
        let (routine, pointer): (Value, Ty) = (self.symbol(name, 0), self.pointer);
        let argument = Operation::new(model, pointer, &[symbol, routine]);
        let is_apart = self.is_selectable(argument);
        let argument = self.add_floating(argument);
        if is_apart {
            return self.call_by_name(LOOK_UP, pointer, &[argument]);
        }
        let convention = self.target.convention_named("c", self.function.options.features).unwrap_or_default();
        let results = &[Passed::plain(pointer)];
        self.call(&Call { callee: argument, convention, arguments: &[], is_variadic: false, results })[0]
    }
}
