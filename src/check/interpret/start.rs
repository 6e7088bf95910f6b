//! Starts a whole program, or one function on arguments that the user gives.

use super::machine::{Machine, Stop, show};
use crate::check::arithmetic::{Value, float, float_bits, ones, signed};
use crate::description::{Description, PhysReg, Traits, Ty};
use crate::ir::{self, GlobalId, Module, ParameterFlags, Scalar, Signature, Type};
use crate::support::{Diagnostic, Result};

/// Above the first stack pointer: room for stack arguments.
const ARGUMENT_ROOM: u64 = 4096;
const MOST_ELEMENTS: usize = 1 << 24;

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Undefined,
    Integer(i128),
    Float(f64),
}

pub(crate) enum Given {
    Number(Number),
    Global(GlobalId),
    /// Stands for the address of new memory with these elements.
    Memory(Ty, Vec<Number>),
}

#[derive(Clone, Copy)]
enum Destination {
    NextParameter,
    Register(PhysReg),
    Global(GlobalId),
}

/// `VALUE`, `$register=VALUE` or `@global=MEMORY`.
pub(crate) struct Argument {
    destination: Destination,
    given: Given,
}

fn number(text: &str) -> Option<Number> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let integer = digits.strip_prefix("0x").map_or(digits.parse(), |digits| u128::from_str_radix(digits, 16));
    match integer {
        _ if text == "undef" => Some(Number::Undefined),
        Ok(size) => Some(Number::Integer((size as i128).wrapping_mul(sign))),
        Err(_) => text.parse().ok().map(Number::Float),
    }
}

/// `TYPE VALUE, VALUE...`, where `COUNT*VALUE` repeats one.
fn elements(text: &str) -> Option<Given> {
    let (ty, list) = text.trim().split_once(' ')?;
    let mut all = Vec::new();
    for item in list.split(',') {
        let (count, value) = item.split_once('*').unwrap_or(("1", item));
        let count = count.trim().parse().ok().filter(|&count: &usize| count <= MOST_ELEMENTS - all.len())?;
        all.extend(std::iter::repeat_n(number(value.trim())?, count));
    }
    Some(Given::Memory(Ty::parse(ty).filter(|ty| !ty.is_vector() && ty.bits() <= 128)?, all))
}

impl Argument {
    /// What it gives, if it names no place of its own.
    pub fn positional(&self) -> Option<&Given> {
        matches!(self.destination, Destination::NextParameter).then_some(&self.given)
    }

    pub fn parse(target: &Description, module: &Module, text: &str) -> Result<Argument> {
        let global = |name: &str| {
            module.lookup(name.as_bytes()).ok_or_else(|| Diagnostic::error(format!("there is no `@{name}`")))
        };
        let malformed = || {
            Diagnostic::error(format!("`{text}` is not an argument")).with_help(
                "write a number, `undef`, `@global` or `[i32 1, 2, 8*0]`, perhaps after `$register=` or `@global=`",
            )
        };
        let (place, value) = text.split_once('=').unwrap_or(("", text));
        let given = match (value.strip_prefix('@'), value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))) {
            (Some(name), _) => Given::Global(global(name)?),
            (_, Some(list)) => elements(list).ok_or_else(malformed)?,
            _ => Given::Number(number(value).ok_or_else(malformed)?),
        };
        let destination = match place.split_at_checked(1) {
            None if place.is_empty() => Destination::NextParameter,
            Some(("@", name)) if matches!(given, Given::Memory(..)) => Destination::Global(global(name)?),
            Some(("$", name)) => {
                let found = target.registers.entries().skip(1).find(|(_, register)| &*register.name == name);
                let unknown = Diagnostic::error(format!("{} has no register `${name}`", target.name));
                let names = target.registers.iter().map(|register| &*register.name);
                Destination::Register(found.ok_or_else(|| unknown.suggesting(name, names))?.0)
            }
            _ => return Err(malformed()),
        };
        Ok(Argument { destination, given })
    }
}

impl Number {
    /// An integer is a number where a float is wanted, and a float its bits where an integer is.
    pub fn at(self, ty: Ty) -> Value {
        let of_float = |number| float_bits(number, ty.bits().min(64)).map_or(Value::UNDEFINED, Value::known);
        let value = match self {
            Number::Undefined => Value::UNDEFINED,
            Number::Integer(number) if ty == Ty::F32 || ty == Ty::F64 => of_float(number as f64),
            Number::Integer(number) => Value::known(number as u128),
            Number::Float(number) => of_float(number),
        };
        value.cut(ty.bits())
    }
}

pub(crate) fn shown(value: Value, ty: Ty) -> String {
    match float(value.bits, ty.bits()) {
        _ if value.undefined == ones(ty.bits()) => "undef".into(),
        _ if value.undefined != 0 || ty.is_vector() => show(value),
        Ok(number) if ty == Ty::F32 => format!("{:?}", number as f32),
        Ok(number) if ty == Ty::F64 => format!("{number:?}"),
        _ if ty.is_float() || ty.bits() == 1 => show(value),
        _ => signed(value.bits, ty.bits()).to_string(),
    }
}

impl<'a> Machine<'a> {
    fn signature(&self, function: usize) -> &'a Signature {
        &self.env.module.globals[self.functions[function].global]
            .function()
            .expect("MIR belongs to a function")
            .signature
    }

    /// `None` for an aggregate, for nothing, and for what no cell holds.
    fn type_of(&self, ty: Type) -> Option<Ty> {
        let element = match ty.scalar()? {
            Scalar::Int(bits) => Ty::int(bits.into()),
            Scalar::Float(kind) => Ty::float(kind.bits()),
            Scalar::Ptr(_) => self.env.target.pointer,
        };
        Some(ty.lanes().map_or(element, |lanes| element.vector(lanes.into()))).filter(|ty| ty.bits() <= 128)
    }

    fn allocate(&mut self, size: u64) -> Result<u64, Stop> {
        self.image
            .memory
            .allocate(size, 16)
            .ok_or_else(|| Stop::Fault(Diagnostic::error("the arguments do not fit in memory")))
    }

    fn prepare_entry(&mut self, function: usize) {
        let stack = &self.image.memory.stack;
        self.set_stack_pointer(stack.end - ARGUMENT_ROOM.min((stack.end - stack.start) / 4));
        self.site = (function, None);
        self.cells.set(self.env.target.frame.callee, Value::known(self.image.function(function).into()));
    }

    /// Passes values as the function's parameters; those past its signature have the types that they come with.
    fn pass(&mut self, function: usize, values: &[(Ty, Value)]) -> Result<(), Stop> {
        let signature = self.signature(function);
        let [mut placer, _] = self.placers(self.functions[function].options.convention.into());
        for (at, &(ty, value)) in values.iter().enumerate() {
            let parameter = signature.parameters.get(at);
            let homes = self.homes(&mut placer, ty, signature.variadic && parameter.is_none())?;
            let is_unsigned = parameter.is_some_and(|parameter| parameter.flags.contains(ParameterFlags::ZEROEXT));
            self.send(&homes, if is_unsigned { Ty::int(128) } else { ty }, value);
        }
        Ok(())
    }

    fn call_and_wait(&mut self, function: usize) -> Result<(), Stop> {
        let start = self.call(Value::known(self.image.function(function).into()), None)?;
        self.execute(start)
    }

    /// The value that a function with a scalar result has just returned.
    fn result(&mut self, function: usize) -> Result<Option<(Ty, Value)>, Stop> {
        let Some(ty) = self.type_of(self.signature(function).result.ty) else { return Ok(None) };
        let [_, mut placer] = self.placers(self.functions[function].options.convention.into());
        let homes = self.homes(&mut placer, ty, false)?;
        let value = self.receive(&homes, ty)?;
        self.defined(value, "the result")?;
        Ok(Some((ty, value)))
    }

    /// Runs the constructors, `main` and the destructors, and gives the exit code.
    pub fn run_program(&mut self, main: usize, arguments: &[&[u8]]) -> Result<u8> {
        let code_of = |outcome| match outcome {
            Ok(code) | Err(Stop::Exit(code)) => Ok(code),
            Err(Stop::Fault(fault)) => Err(fault),
        };
        let module = self.env.module;
        let code =
            code_of(self.run_structors(&module.constructors, false).and_then(|()| self.run_main(main, arguments)))?;
        self.stack.clear();
        code_of(self.run_structors(&module.destructors, true).map(|()| code))
    }

    fn run_structors(&mut self, list: &[ir::Structor], is_reversed: bool) -> Result<(), Stop> {
        let mut list = list.to_vec();
        list.sort_by_key(|structor| structor.priority);
        if is_reversed {
            list.reverse();
        }
        for structor in list {
            if let Some(function) = self.functions.iter().position(|function| function.global == structor.function) {
                self.prepare_entry(function);
                self.call_and_wait(function)?;
            }
        }
        Ok(())
    }

    fn run_main(&mut self, main: usize, arguments: &[&[u8]]) -> Result<u8, Stop> {
        let pointer = self.env.target.pointer;
        let word = u64::from(pointer.bytes());
        let list = self.allocate(word * (arguments.len() as u64 + 1))?;
        for (at, argument) in (0..).zip(arguments) {
            let text = self.allocate(argument.len() as u64 + 1)?;
            self.image.memory.write(text, argument);
            self.image.memory.store(list + word * at, pointer, Value::known(text.into()));
        }
        let (count, environment) = (arguments.len() as u64, list + word * arguments.len() as u64);
        let values = [(Ty::I32, count), (pointer, list), (pointer, environment)];
        self.prepare_entry(main);
        self.pass(main, &values.map(|(ty, number)| (ty, Value::known(number.into()))))?;
        self.call_and_wait(main)?;
        Ok(self.result(main)?.map_or(0, |(_, value)| value.bits as u8))
    }

    /// Gives a line for each result, and for each piece of memory that the arguments gave.
    pub fn run_function(&mut self, function: usize, arguments: &[Argument]) -> Result<String, Stop> {
        let (signature, pointer) = (self.signature(function), self.env.target.pointer);
        let (mut values, mut registers, mut pieces) = (Vec::new(), Vec::new(), Vec::new());
        self.prepare_entry(function);
        for Argument { destination, given } in arguments {
            let (name, ty) = match *destination {
                Destination::NextParameter => {
                    (format!("argument {}", values.len()), self.parameter_type(signature, values.len(), given)?)
                }
                Destination::Register(register) => {
                    (format!("*${}", self.env.target[register].name), Ty::int(self.env.target[register].bits.min(128)))
                }
                Destination::Global(id) => {
                    (format!("@{}", String::from_utf8_lossy(&self.env.module.globals[id].name)), pointer)
                }
            };
            let value = match given {
                Given::Number(number) => number.at(ty),
                Given::Global(id) => Value::known(self.image.globals[*id].into()),
                Given::Memory(element, numbers) => {
                    let address = self.fill(*destination, *element, numbers)?;
                    pieces.push((name, address, *element, numbers.len()));
                    Value::known(address.into())
                }
            };
            match *destination {
                Destination::NextParameter => values.push((ty, value)),
                Destination::Register(register) => registers.push((register, value)),
                Destination::Global(_) => {}
            }
        }
        self.pass(function, &values)?;
        registers.into_iter().for_each(|(register, value)| self.cells.set(register, value));
        self.call_and_wait(function)?;
        let mut report = match self.result(function)? {
            Some((ty, value)) => format!("result = {ty} {}\n", shown(value, ty)),
            None => self.returned_registers()?,
        };
        for (name, address, ty, count) in pieces {
            let element =
                |at| self.image.memory.load(address + at * u64::from(ty.bytes()), ty).unwrap_or(Value::UNDEFINED);
            let elements: Vec<_> = (0..count as u64).map(|at| shown(element(at), ty)).collect();
            report += &format!("{name} = [{ty} {}]\n", elements.join(", "));
        }
        Ok(report)
    }

    fn parameter_type(&self, signature: &Signature, at: usize, given: &Given) -> Result<Ty, Stop> {
        match (signature.parameters.get(at), given) {
            (None, Given::Number(Number::Float(_))) => Ok(Ty::F64),
            (None, _) => Ok(self.env.target.pointer),
            (Some(parameter), _) => self
                .type_of(parameter.ty)
                .filter(|_| !parameter.flags.contains(ParameterFlags::BYVAL))
                .ok_or_else(|| {
                    self.fault(
                        "cannot-run",
                        format!("parameter {at} is no scalar, so give the registers, as in `$NAME=1`"),
                    )
                }),
        }
    }

    /// Puts elements into new memory, or into a variable that the program defines.
    fn fill(&mut self, destination: Destination, ty: Ty, numbers: &[Number]) -> Result<u64, Stop> {
        let size = u64::from(ty.bytes());
        let address = match destination {
            Destination::Global(id) if self.env.module.globals[id].is_definition() => self.image.globals[id],
            _ => self.allocate(size * numbers.len() as u64)?,
        };
        if let Destination::Global(id) = destination {
            self.image.globals[id] = address;
        }
        for (at, number) in (address..).step_by(size as usize).zip(numbers) {
            self.image.memory.store(at, ty, number.at(ty)).ok_or_else(|| self.bad_access("argument", at))?;
        }
        Ok(address)
    }

    /// Without a signature, the results are the registers that the last return has read.
    fn returned_registers(&mut self) -> Result<String, Stop> {
        let (target, function) = (self.env.target, &self.functions[self.site.0]);
        let Some(inst) = self.site.1.filter(|&inst| !target[function[inst].opcode].is(Traits::CALL)) else {
            return Ok(String::new());
        };
        let results = &target.conventions[usize::from(function.options.convention)].results;
        let mut report = String::new();
        for register in
            function.registers(inst).filter(|operand| !operand.is_def()).filter_map(|operand| operand.reg.phys())
        {
            let lists =
                results.iter().filter(|list| list.registers.iter().any(|&listed| target.overlap(register, listed)));
            let Some(narrowest) = lists.flat_map(|list| &list.types).map(|ty| ty.bits()).min() else { continue };
            // A vector register may hold only a scalar.
            let (value, bits) = (self.cells.get(register), target[register].bits);
            self.defined(
                value.cut(if bits > 64 { narrowest } else { bits }),
                &format!("the result in ${}", target[register].name),
            )?;
            let decimal = if bits <= 64 { format!(" ({})", shown(value, Ty::int(bits))) } else { String::new() };
            report += &format!("${} = {}{decimal}\n", target[register].name, show(value));
        }
        Ok(report)
    }
}
