//! Executes runs of steps, and reports what goes wrong at its instruction.

use super::calls::Activation;
use super::cells::Cells;
use super::decode::Code;
use super::image::Image;
use super::library::Heap;
use super::steps::{Run, RunId, TraceLine, Transfer, Work};
use crate::check::arithmetic::{Types, Value, apply, holds, ones};
use crate::description::{Cond, Op, Ty};
use crate::mir::{Env, Function, Inst};
use crate::support::{Diagnostic, Result, Span};
use rustc_hash::FxHashSet;
use std::io::Write;
use std::rc::Rc;

/// How many callers a report names.
const CALLERS_SHOWN: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnUndefined {
    Stop,
    /// Once for each instruction. The run goes on with the bits that happen to be there.
    Warn,
    Ignore,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub is_tracing: bool,
    pub on_undefined: OnUndefined,
    pub most_instructions: u64,
}

/// Why a run ended before its function returned.
pub(crate) enum Stop {
    Exit(u8),
    Fault(Diagnostic),
}

/// An instruction of one of the program's functions, or the function as a whole.
pub(super) type Site = (usize, Option<Inst>);

pub(crate) struct Machine<'a> {
    pub(super) env: &'a Env<'a>,
    pub(super) functions: &'a [Function],
    pub(super) settings: Settings,
    pub(super) image: Image<'a>,
    pub(super) cells: Cells,
    pub(super) code: Code,
    pub(super) heap: Heap,
    pub(super) stack: Vec<Activation>,
    /// How often each function is on that stack.
    pub(super) depths: Vec<u32>,
    /// The instruction that is at work, as far as a report can need it.
    pub(super) site: Site,
    pub(super) output: &'a mut dyn Write,
    /// Takes the trace, warnings and the program's standard error.
    pub(super) log: &'a mut dyn Write,
    warned: FxHashSet<Site>,
    pub instructions: u64,
}

/// The operators that most instructions are made of, without `apply`'s work for lanes and undefined bits.
#[inline]
fn quickly(op: Op, types: Types, [a, b, c]: [Value; 3]) -> Option<u128> {
    if a.undefined | b.undefined | c.undefined != 0 || types.result.is_vector() {
        return None;
    }
    let (a, b, c) = (a.bits, b.bits, c.bits);
    Some(match op {
        Op::Add => a.wrapping_add(b) & ones(types.result.bits()),
        Op::Sub => a.wrapping_sub(b) & ones(types.result.bits()),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Select if a != 0 => b,
        Op::Select => c,
        Op::Compare => holds(*Cond::ALL.get(a as usize)?, types.second.bits(), b, c).ok()?.into(),
        _ => return None,
    })
}

/// In hexadecimal, with `?` for each digit that has an undefined bit.
pub(super) fn show(value: Value) -> String {
    let digits = (128 - (value.bits | value.undefined).leading_zeros()).div_ceil(4).max(1);
    let digit = |at: u32| match value.undefined >> (4 * at) & 15 {
        0 => char::from_digit((value.bits >> (4 * at) & 15) as u32, 16).unwrap_or('?'),
        _ => '?',
    };
    "0x".chars().chain((0..digits).rev().map(digit)).collect()
}

impl<'a> Machine<'a> {
    pub fn new(
        env: &'a Env<'a>,
        functions: &'a [Function],
        settings: Settings,
        output: &'a mut dyn Write,
        log: &'a mut dyn Write,
    ) -> Result<Machine<'a>> {
        let (image, mut cells) = (Image::new(env, functions)?, Cells::new(env.target));
        cells.set(env.target.frame.stack_pointer, Value::known(image.memory.stack.end.into()));
        Ok(Machine {
            env,
            functions,
            settings,
            image,
            cells,
            code: Code::default(),
            heap: Heap::default(),
            stack: Vec::new(),
            depths: vec![0; functions.len()],
            site: (0, None),
            output,
            log,
            warned: FxHashSet::default(),
            instructions: 0,
        })
    }

    /// Runs until a function returns to the interpreter itself.
    pub(super) fn execute(&mut self, mut next: Option<RunId>) -> Result<(), Stop> {
        while let Some(id) = next {
            let run = self.code.runs[id].as_ref().map(Rc::clone).unwrap_or_else(|| self.decode(id));
            self.steps(&run)?;
            // Even a loop of no instructions comes to the limit.
            self.instructions += run.instructions.max(u64::from(run.exits.len() == 1));
            next = self.exit(&run)?;
            if self.instructions > self.settings.most_instructions && next.is_some() {
                let message = format!("the run has not ended after {} instructions", self.settings.most_instructions);
                return Err(self.fault("too-long", message));
            }
        }
        Ok(())
    }

    pub(super) fn steps(&mut self, run: &Run) -> Result<(), Stop> {
        for step in &run.steps {
            let values = &self.cells.values;
            let value = match step.work {
                Work::Copy(from) => values[from],
                Work::Slice { from, down, up, mask } => {
                    let Value { bits, undefined } = values[from];
                    let undefined = if undefined == 0 { 0 } else { undefined >> down << up & mask };
                    Value { bits: bits >> down << up & mask, undefined }
                }
                Work::Forget { from, mask } => Value { undefined: values[from].undefined | mask, ..values[from] },
                Work::Apply { op, types, arguments: [a, b, c] } => {
                    match quickly(op, types, [values[a], values[b], values[c]]) {
                        Some(bits) => Value::known(bits),
                        None => apply(op, types, [values[a], values[b], values[c]]).unwrap_or(Value::UNDEFINED),
                    }
                }
                Work::Load { address, ty, when, inst } => {
                    self.site = (run.function, Some(inst));
                    self.load(values[address], ty, values[when])?
                }
                Work::Store { address, value, ty, when, inst } => {
                    self.site = (run.function, Some(inst));
                    self.store(values[address], ty, values[value], values[when])?;
                    continue;
                }
                Work::Trace(line) => {
                    self.trace(&run.trace[line as usize]);
                    continue;
                }
            };
            self.cells.values[step.to] = value;
        }
        Ok(())
    }

    #[inline]
    fn load(&mut self, address: Value, ty: Ty, when: Value) -> Result<Value, Stop> {
        if when != Value::known(1) {
            return Ok(Value::UNDEFINED.cut(ty.bits()));
        }
        let address = self.defined(address, "the address of this load")? as u64;
        self.image.memory.load(address, ty).ok_or_else(|| self.bad_access("load", address))
    }

    #[inline]
    fn store(&mut self, address: Value, ty: Ty, value: Value, when: Value) -> Result<(), Stop> {
        if self.defined(when, "the condition of this store")? == 0 {
            return Ok(());
        }
        let address = self.defined(address, "the address of this store")? as u64;
        self.image.memory.store(address, ty, value).ok_or_else(|| self.bad_access("store", address))
    }

    fn exit(&mut self, run: &Run) -> Result<Option<RunId>, Stop> {
        for exit in &run.exits {
            self.site = (run.function, exit.inst);
            if self.defined(self.cells.values[exit.when], "the condition of this branch")? == 0 {
                continue;
            }
            return match exit.transfer {
                Transfer::Goto(to) => Ok(Some(to)),
                Transfer::Indirect { to, from } => {
                    let address = self.defined(self.cells.values[to], "the destination of this jump")? as u64;
                    let lost = || self.fault("bad-jump", format!("{address:#x} is no block of this function"));
                    let to = self.image.block_at(run.function, address).ok_or_else(lost)?;
                    Ok(Some(self.code.edge(run.function, &self.functions[run.function], Some(from), to)))
                }
                Transfer::Call { to, back } => self.call(self.cells.values[to], Some(back)),
                Transfer::Leave { to, link } => self.leave(to.map(|to| self.cells.values[to]), self.cells.values[link]),
                Transfer::Fault { code, ref message } => Err(self.fault(code, message.clone())),
            };
        }
        unreachable!("a run's last exit has no condition")
    }

    fn trace(&mut self, line: &TraceLine) {
        let values = &self.cells.values;
        let results = line.results.iter().map(|(name, cell)| format!("{name} = {}", show(values[*cell])));
        let stores = line.stores.iter().filter(|&&[when, ..]| values[when].bits != 0);
        let stores =
            stores.map(|&[_, address, value]| format!("[{}] = {}", show(values[address]), show(values[value])));
        let effects = results.chain(stores).collect::<Vec<_>>().join(", ");
        self.tell(&format!("{}{}{effects}\n", line.text, if effects.is_empty() { "" } else { "  ; " }));
    }

    /// What the program has printed comes first. If a stream is closed there is nobody left to tell.
    pub(super) fn tell(&mut self, text: &str) {
        _ = self.output.flush();
        _ = self.log.write_all(text.as_bytes());
    }

    /// The bits of a value that has to be defined.
    #[inline]
    pub(super) fn defined(&mut self, value: Value, what: &str) -> Result<u128, Stop> {
        if value.undefined != 0 {
            let shown = if value.bits | value.undefined > 1 { format!(": {}", show(value)) } else { String::new() };
            self.undefined(format!("{what} is undefined{shown}"))?;
        }
        Ok(value.bits)
    }

    #[cold]
    pub(super) fn undefined(&mut self, message: String) -> Result<(), Stop> {
        let help = "-trace shows where the undefined bits come from";
        match self.settings.on_undefined {
            OnUndefined::Stop => {
                return Err(Stop::Fault(
                    self.cited(Diagnostic::error(message).with_code("undefined-value").with_help(help)),
                ));
            }
            OnUndefined::Warn if self.warned.insert(self.site) => {
                let warning = self.cited(Diagnostic::warning(message).with_code("undefined-value").with_help(help));
                self.tell(&format!("{warning}\n"));
            }
            OnUndefined::Warn | OnUndefined::Ignore => {}
        }
        Ok(())
    }

    #[cold]
    pub(super) fn bad_access(&self, what: &str, address: u64) -> Stop {
        self.fault("bad-address", format!("this {what} fails: {}", self.image.explain(address)))
    }

    #[cold]
    pub(super) fn fault(&self, code: &'static str, message: String) -> Stop {
        Stop::Fault(self.cited(Diagnostic::error(message).with_code(code)))
    }

    fn span(&self, (function, inst): Site) -> Span {
        let (module, function) = (self.env.module, &self.functions[function]);
        let whole = function.marks.as_ref().map_or(module.globals[function.global].span, |marks| marks.name);
        inst.map_or(whole, |inst| Span::rest_of_line(&module.source, function[inst].origin.0))
    }

    pub(super) fn name(&self, function: usize) -> String {
        format!("@{}", String::from_utf8_lossy(&self.env.module.globals[self.functions[function].global].name))
    }

    fn cited(&self, report: Diagnostic) -> Diagnostic {
        let source = &self.env.module.source;
        let caller = |site: Site| {
            format!(", called by {} at line {}", self.name(site.0), source.position(self.span(site).start).0)
        };
        let callers =
            self.stack.iter().rev().filter(|activation| activation.back.is_some()).map(|activation| activation.caller);
        let more = if callers.clone().count() > CALLERS_SHOWN { ", ..." } else { "" };
        let callers: String = callers.take(CALLERS_SHOWN).map(caller).collect();
        report
            .at(self.span(self.site))
            .in_source(source)
            .with_note(format!("in {}{callers}{more}", self.name(self.site.0)))
    }
}
