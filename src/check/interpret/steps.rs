//! What straight-line code is decoded into, and the writer that keeps it short.
//!
//! Each step sets a temporary of its own. Registers are read in place and written at the very end, so a value that is
//! overwritten unread is never computed.

use super::cells::{Cell, Cells, Field, MOST_BITS, Role};
use crate::check::arithmetic::{Types, Value, apply, ones};
use crate::description::{Cond, Op, Ty};
use crate::mir::{Block, Inst};
use crate::support::{BitSet, index_type};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

index_type!(pub(super) RunId);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Work {
    Copy(Cell),
    /// `from >> down << up & mask`
    Slice {
        from: Cell,
        down: u8,
        up: u8,
        mask: u128,
    },
    /// The same bits, with those of `mask` undefined.
    Forget {
        from: Cell,
        mask: u128,
    },
    Apply {
        op: Op,
        types: Types,
        arguments: [Cell; 3],
    },
    Load {
        address: Cell,
        ty: Ty,
        when: Cell,
        inst: Inst,
    },
    Store {
        address: Cell,
        value: Cell,
        ty: Ty,
        when: Cell,
        inst: Inst,
    },
    /// Prints this line of the run's trace.
    Trace(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub to: Cell,
    pub work: Work,
}

pub(super) enum Transfer {
    Goto(RunId),
    Indirect {
        to: Cell,
        from: Block,
    },
    Call {
        to: Cell,
        back: RunId,
    },
    /// A return, or with `to` a tail call. `link` is what the register with the return address holds.
    Leave {
        to: Option<Cell>,
        link: Cell,
    },
    Fault {
        code: &'static str,
        message: String,
    },
}

pub(super) struct Exit {
    pub when: Cell,
    pub inst: Option<Inst>,
    pub transfer: Transfer,
}

pub(super) struct TraceLine {
    pub text: String,
    pub results: Vec<(String, Cell)>,
    /// The condition, address and value of each.
    pub stores: Vec<[Cell; 3]>,
}

/// Instructions up to the next transfer of control. The first exit whose condition holds is taken.
#[derive(Default)]
pub(super) struct Run {
    pub function: usize,
    pub instructions: u64,
    pub steps: Vec<Step>,
    pub exits: Vec<Exit>,
    pub trace: Vec<TraceLine>,
}

/// For each register cell that has been written, the cell with its new value.
pub(super) type Written = FxHashMap<Cell, Cell>;

pub(super) struct Writer<'a> {
    pub cells: &'a mut Cells,
    pub run: Run,
    pub written: Written,
    known: FxHashMap<Work, Cell>,
}

impl<'a> Writer<'a> {
    pub fn new(cells: &'a mut Cells, function: usize) -> Writer<'a> {
        Writer {
            cells,
            run: Run { function, ..Run::default() },
            written: Written::default(),
            known: FxHashMap::default(),
        }
    }

    pub fn number(&mut self, number: i128, bits: u32) -> Cell {
        self.cells.constant(Value::known(number as u128 & ones(bits)))
    }

    pub fn always(&mut self) -> Cell {
        self.number(1, 1)
    }

    pub fn constant_in(&self, cell: Cell) -> Option<Value> {
        (self.cells.roles[cell] == Role::Constant).then(|| self.cells.values[cell])
    }

    pub fn number_in(&self, cell: Cell) -> Option<u128> {
        self.constant_in(cell).filter(|value| value.undefined == 0).map(|value| value.bits)
    }

    pub fn push(&mut self, work: Work, bits: u32) -> Cell {
        let to = self.cells.temporary(self.run.steps.len(), bits);
        self.run.steps.push(Step { to, work });
        to
    }

    /// Work without effects is done once. So equal values are often in the same cell.
    fn share(&mut self, work: Work, bits: u32) -> Cell {
        let cell = self.known.get(&work).copied().unwrap_or_else(|| self.push(work, bits));
        self.known.insert(work, cell);
        cell
    }

    pub fn slice(&mut self, from: Cell, down: u32, up: u32, mask: u128) -> Cell {
        let width = self.cells.widths[from];
        let moved = |bits: u128| bits.checked_shr(down).unwrap_or(0).checked_shl(up).unwrap_or(0) & mask;
        match self.constant_in(from) {
            Some(value) => self.cells.constant(Value { bits: moved(value.bits), undefined: moved(value.undefined) }),
            None if moved(ones(width)) == 0 => self.number(0, 1),
            None if down == 0 && up == 0 && mask & ones(width) == ones(width) => from,
            None => {
                let mask = moved(ones(width));
                self.share(Work::Slice { from, down: down as u8, up: up as u8, mask }, MOST_BITS - mask.leading_zeros())
            }
        }
    }

    pub fn cut(&mut self, from: Cell, bits: u32) -> Cell {
        self.slice(from, 0, 0, ones(bits))
    }

    pub fn forget(&mut self, from: Cell, mask: u128) -> Cell {
        match self.constant_in(from) {
            _ if mask == 0 => from,
            Some(value) => self.cells.constant(Value { undefined: value.undefined | mask, ..value }),
            None => {
                self.share(Work::Forget { from, mask }, self.cells.widths[from].max(MOST_BITS - mask.leading_zeros()))
            }
        }
    }

    /// `op` on integers of `bits` bits.
    pub fn binary(&mut self, op: Op, bits: u32, a: Cell, b: Cell) -> Cell {
        let (ty, zero) = (Ty::int(bits), self.number(0, 1));
        let types = Types { result: ty, first: ty, second: ty, narrow: Ty::VOID };
        self.apply(op, types, [a, b, zero]).expect("plain integer operators work at every width")
    }

    /// `whole` with `bits` bits from `offset` on replaced.
    pub fn insert(&mut self, whole: Cell, part: Cell, offset: u32, bits: u32) -> Cell {
        let mask = ones(bits).checked_shl(offset).unwrap_or(0);
        let (kept, new) = (self.slice(whole, 0, 0, !mask), self.slice(part, 0, offset, mask));
        self.binary(Op::Or, self.cells.widths[kept].max(self.cells.widths[new]).max(1), kept, new)
    }

    /// `None` if the operator cannot be computed at these types.
    pub fn apply(&mut self, op: Op, types: Types, arguments: [Cell; 3]) -> Option<Cell> {
        let folded = apply(op, types, arguments.map(|cell| self.constant_in(cell).unwrap_or_default()))?;
        if arguments.iter().all(|&cell| self.constant_in(cell).is_some()) {
            return Some(self.cells.constant(folded));
        }
        let simpler =
            self.on_equal_sides(op, types, arguments).or_else(|| self.simplified(op, types.result, arguments));
        Some(simpler.unwrap_or_else(|| self.share(Work::Apply { op, types, arguments }, types.result.bits())))
    }

    /// Machines clear and fill registers by operators whose result does not depend on the value, defined or not.
    fn on_equal_sides(&mut self, op: Op, types: Types, [a, b, c]: [Cell; 3]) -> Option<Cell> {
        let zero = self.number(0, 1);
        match op {
            Op::Xor | Op::Sub if a == b => Some(zero),
            Op::And | Op::Or if a == b => Some(a),
            Op::Compare if b == c && b != zero && !types.second.is_float() => {
                let cond = *Cond::ALL.get(self.number_in(a)? as usize)?;
                let is_settled = !cond.is_about_overflow() || matches!(cond, Cond::SSubOverflows | Cond::SSubFits);
                if is_settled { self.apply(op, types, [a, zero, zero]) } else { None }
            }
            _ => None,
        }
    }

    fn simplified(&mut self, op: Op, ty: Ty, [a, b, _]: [Cell; 3]) -> Option<Cell> {
        let bits = ty.bits();
        match (op, self.number_in(a), self.number_in(b)) {
            (Op::Bitcast, ..) => Some(a),
            _ if ty.is_vector() => None,
            (Op::ZExt, ..) | (Op::Add | Op::Sub | Op::Or | Op::Xor, _, Some(0)) | (Op::Mul, _, Some(1)) => Some(a),
            (Op::Add | Op::Or | Op::Xor, Some(0), _) => Some(b),
            (Op::Trunc, ..) => Some(self.cut(a, bits)),
            (Op::And, _, Some(mask)) => Some(self.slice(a, 0, 0, mask)),
            (Op::Shl, _, Some(amount)) if amount < bits.into() => Some(self.slice(a, 0, amount as u32, ones(bits))),
            (Op::LShr, _, Some(amount)) if amount < bits.into() => Some(self.slice(a, amount as u32, 0, u128::MAX)),
            _ => None,
        }
    }

    /// `view` is what had been written when the bundle began, or `None` for the latest values.
    pub fn read(&mut self, fields: &[Field], view: Option<&Written>) -> Cell {
        let zero = self.number(0, 1);
        fields.iter().fold(zero, |all, field| {
            let cell = view.unwrap_or(&self.written).get(&field.cell).copied().unwrap_or(field.cell);
            let part = self.slice(cell, field.in_cell, 0, ones(field.bits));
            self.insert(all, part, field.in_register, field.bits)
        })
    }

    pub fn write(&mut self, fields: &[Field], value: Cell) {
        for field in fields {
            let old = self.written.get(&field.cell).copied().unwrap_or(field.cell);
            let part = self.slice(value, field.in_register, 0, ones(field.bits));
            let new = self.insert(old, part, field.in_cell, field.bits);
            self.written.insert(field.cell, new);
        }
    }

    /// Makes the writes since `earlier` depend on a condition.
    pub fn undo_unless(&mut self, holds: Cell, earlier: &Written) {
        for (register, new) in self.written.clone() {
            let (old, ty) = (earlier.get(&register).copied().unwrap_or(register), Ty::int(self.cells.widths[register]));
            if old != new {
                let types = Types { result: ty, first: Ty::I1, second: ty, narrow: Ty::VOID };
                let chosen = self.apply(Op::Select, types, [holds, new, old]).expect("a cell's value can be selected");
                self.written.insert(register, chosen);
            }
        }
    }

    /// A cell that still has this value once the registers have been written.
    fn lasting(&mut self, cell: Cell) -> Cell {
        let is_overwritten = self.written.get(&cell).is_some_and(|&new| new != cell);
        if is_overwritten { self.share(Work::Copy(cell), MOST_BITS) } else { cell }
    }

    /// Writes the registers, and drops the steps whose values nothing needs.
    pub fn finish(mut self) -> Run {
        let (mut exits, mut needed) = (std::mem::take(&mut self.run.exits), BitSet::default());
        for cell in exits.iter_mut().flat_map(Exit::inputs) {
            *cell = self.lasting(*cell);
            needed.insert(*cell);
        }
        let changes: Vec<_> =
            self.written.iter().map(|(&to, &from)| (to, from)).filter(|(to, from)| to != from).collect();
        let copies: Vec<_> =
            changes.iter().map(|&(to, from)| Step { to, work: Work::Copy(self.lasting(from)) }).collect();
        let Writer { run: Run { mut steps, trace, function, instructions, .. }, cells, .. } = self;
        steps.extend(copies);
        steps.reverse();
        steps.retain(|step| {
            let has_effect = matches!(step.work, Work::Load { .. } | Work::Store { .. } | Work::Trace(_));
            let is_kept = has_effect || cells.roles[step.to] == Role::Register || needed.contains(step.to);
            needed.extend(step.work.inputs(&trace).into_iter().filter(|_| is_kept));
            is_kept
        });
        steps.reverse();
        Run { function, instructions, steps, exits, trace }
    }
}

impl Work {
    fn inputs(self, trace: &[TraceLine]) -> SmallVec<[Cell; 4]> {
        match self {
            Work::Copy(from) | Work::Slice { from, .. } | Work::Forget { from, .. } => smallvec![from],
            Work::Apply { arguments, .. } => SmallVec::from_slice(&arguments),
            Work::Load { address, when, .. } => smallvec![address, when],
            Work::Store { address, value, when, .. } => smallvec![address, value, when],
            Work::Trace(line) => trace[line as usize].results.iter().map(|result| result.1).collect(),
        }
    }
}

impl Exit {
    fn inputs(&mut self) -> impl Iterator<Item = &mut Cell> {
        let others = match &mut self.transfer {
            Transfer::Indirect { to, .. } | Transfer::Call { to, .. } => [Some(to), None],
            Transfer::Leave { to, link } => [to.as_mut(), Some(link)],
            Transfer::Goto(_) | Transfer::Fault { .. } => [None, None],
        };
        std::iter::once(&mut self.when).chain(others.into_iter().flatten())
    }
}
