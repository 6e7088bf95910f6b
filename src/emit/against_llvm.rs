//! Tests every instruction of a description against LLVM's tools, over seeded random operands.
//!
//! `llvm-mc` must turn the emitter's text into the emitter's bytes and relocations, and `llc` must accept each
//! instruction as MIR. A target needs only its name in `TARGETS`.

use super::forms::Forms;
use super::{EmitHooks, EmitOptions, Emitter, Format};
use crate::description::{
    Description, Encoding, Features, Form, FormKind, ImmediateId, Input, Instruction, Kind, ModifierId, Opcode,
    OperandInfo, PhysReg, Piece, Traits, Variable,
};
use crate::ir::{GlobalId, Module};
use crate::mir::{At, Block, Env, Function, FunctionOptions, InstFlags, Log, NameId, Operand, Origin, Symbol};
use crate::support::Source;
use crate::targets::Target;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::process::Command;
use std::sync::Arc;

/// Each with the processor that LLVM's tools need, and the features to switch off; all others are on.
const TARGETS: &[(&str, &str, &[&str])] = &[
    ("x86-64", "x86-64", &["big_endian"]),
    ("mips", "mips32r2", &["nooddspreg", "fpxx"]),
    ("mipsel", "mips32r2", &["big_endian", "nooddspreg", "fpxx", "pic"]),
    ("riscv64", "sifive-u74", &["big_endian"]),
    ("riscv32", "generic-rv32", &["big_endian"]),
    ("hexagon", "hexagonv67", &["big_endian"]),
    ("amdgcn", "gfx1100", &["big_endian", "hsa", "large_groups"]),
];
/// With small numbers it has the text of `A2_combineii`, which an assembler then chooses.
const SPELLED_LIKE_ANOTHER: &str = "A4_combineii";
/// llc wants the whole `$vcc` of a 64-thread wave named in the first, and a source repeated in the second.
const STRICTER_IN_LLC: [&str; 2] = ["V_DIV_FMAS_F32_e64", "V_DIV_SCALE_F32_e64"];
const TRIES: usize = 400;
/// Of each form that an instruction can end up in.
const SAMPLES: usize = 8;
/// Enough instructions to put a block beyond a short branch.
const FAR: usize = 200;

struct Subject {
    target: Arc<Description>,
    hooks: Option<&'static dyn EmitHooks>,
    triple: String,
    cpu: &'static str,
    features: Features,
}

fn subjects() -> Vec<Subject> {
    let subject = |&(name, cpu, off): &(&str, &'static str, &[&str])| {
        let target = Target::built_in(name).unwrap_or_else(|error| panic!("{error}"));
        let triple = format!("{}-linux-gnu", target.description.triples[0]);
        let bit = |name: &&str| target.description.features.bit_named(name).unwrap();
        let features = off.iter().map(bit).fold(Features(u64::MAX), |features, bit| features.with(bit, false));
        Subject { target: target.description, hooks: target.hooks.emit, triple, cpu, features }
    };
    TARGETS.iter().map(subject).collect()
}

type Operands = Vec<Operand>;

struct Sampler<'a> {
    target: &'a Description,
    limits: Option<super::Limits>,
    rng: Rng,
}

fn symbol(modifier: ModifierId) -> Operand {
    Operand::Symbol { symbol: Symbol::External(NameId(0)), offset: 0, modifier }
}

impl Sampler<'_> {
    fn number(&mut self, range: ImmediateId) -> i64 {
        let range = &self.target[range];
        loop {
            let bits = self.rng.u32(1..=range.bits);
            let (edge, any) = ((1i64 << (bits - 1)).wrapping_sub(self.rng.i64(0..=1)), self.rng.i64(..) >> (64 - bits));
            let number =
                self.rng.choice([0, 1, edge, edge.wrapping_neg(), any, any]).unwrap() & -i64::from(range.alignment);
            // Of two spellings of a number, selection uses the signed one.
            if range.holds(number) && (!range.is_signed || super::encode::fits_signed(number, range.bits)) {
                return number;
            }
        }
    }

    fn operand(&mut self, kind: Kind) -> Operand {
        let target = self.target;
        match kind {
            Kind::Register(class) if target[class].takes_constants && self.rng.u8(..4) == 0 => {
                let (small, word) = (self.rng.i64(-16..=64), self.rng.i32(..).into());
                Operand::Imm(if target[class].bits > 32 {
                    small
                } else {
                    self.rng.choice([small, word, 0x3f80_0000]).unwrap()
                })
            }
            Kind::Register(class) => {
                let is_plain = |&register: &PhysReg| {
                    !target.reserved.contains(register)
                        || target[class].types.is_empty()
                        || register == target.zero
                        || target.overlap(register, target.frame.stack_pointer)
                };
                let members = target[class].members.iter().filter(|&register| register != target.frame.global_base);
                let choices: Vec<_> = members.filter(is_plain).collect();
                // Short forms favour the first register.
                Operand::read(if self.rng.u8(..4) == 0 { choices[0] } else { self.rng.choice(choices).unwrap() })
            }
            Kind::Immediate(range) => Operand::Imm(self.number(range)),
            Kind::Block => Operand::Block(Block(0)),
            Kind::Symbol => symbol(ModifierId::NONE),
            _ => unreachable!("a described instruction has no operand of kind {kind:?}"),
        }
    }

    fn is_within_limits(&self, opcode: Opcode, operands: &[Operand]) -> bool {
        self.limits.is_none_or(|check| check(self.target, opcode, operands).is_ok())
    }

    fn operands(&mut self, opcode: Opcode) -> Operands {
        loop {
            let operands = self.any_operands(opcode);
            if self.is_within_limits(opcode, &operands) {
                return operands;
            }
        }
    }

    fn any_operands(&mut self, opcode: Opcode) -> Operands {
        let (target, info) = (self.target, &self.target[opcode]);
        let mut operands: Operands = info.operands.iter().map(|operand| self.operand(operand.kind)).collect();
        for piece in &info.syntax {
            if let Piece::Word(table, slot) = *piece {
                operands[usize::from(slot)] = Operand::Imm(self.rng.choice(&target[table].words).unwrap().0);
            }
        }
        for (at, operand) in info.operands.iter().enumerate() {
            match operand.tied {
                Some(first) if usize::from(first) < at => operands[at] = operands[usize::from(first)],
                _ if at == 0 && info.is(Traits::CALL) && operands[0].as_imm().is_some() => {
                    operands[0] = symbol(ModifierId::NONE)
                }
                _ => {}
            }
        }
        let Some((composite, first)) = info.address else { return operands };
        let (mode, fields) = (target[composite].address.as_ref().unwrap(), &mut operands[first.into()..]);
        for (at, field) in (0..).zip(&mut fields[..target[composite].fields.len()]) {
            let Some(register) = field.as_reg().and_then(|register| register.reg.phys()) else { continue };
            let may_be_absent = at != mode.base || mode.symbols.is_some();
            if may_be_absent && self.rng.u8(..3) == 0 || Some(at) == mode.index && target.reserved.contains(register) {
                *field = Operand::NO_REG;
            }
        }
        if let Some(scale) = mode.scale {
            let has_index = mode.index.is_some_and(|index| fields[usize::from(index)] != Operand::NO_REG);
            fields[usize::from(scale)] =
                Operand::Imm(if has_index { *self.rng.choice(&mode.scales).unwrap() } else { 1 });
        }
        match (self.rng.u8(..8), self.rng.choice(&target[composite].rules)) {
            (0, _) if mode.symbols.is_some() => fields[usize::from(mode.offset)] = symbol(ModifierId::NONE),
            (1, Some(&rule)) => overlay(target, fields, &target[rule].recipe.results, &target[rule].variables),
            _ => {}
        }
        operands
    }

    /// Operands that are likely to suit one of the instruction's forms, if it has any.
    fn toward_a_form(&mut self, opcode: Opcode) -> Operands {
        let (info, mut operands) = (&self.target[opcode], self.operands(opcode));
        let form = self.rng.choice(&info.forms).filter(|form| form.kind == FormKind::Short && self.rng.bool());
        for step in form.iter().flat_map(|form| &form.recipe.steps) {
            for (input, operand) in step.operands.iter().zip(self.operands(step.opcode)) {
                if let Input::Slot(slot) = *input {
                    operands[usize::from(slot)] = operand;
                    info.operands[usize::from(slot)].tied.inspect(|&other| operands[usize::from(other)] = operand);
                }
            }
        }
        if self.is_within_limits(opcode, &operands) { operands } else { self.operands(opcode) }
    }

    /// The instruction as the rules use it with symbols.
    fn with_symbols(&mut self, opcode: Opcode) -> Vec<Operands> {
        let rules = self.target.rules.iter().filter(|rule| rule.variables.iter().any(|own| own.kind == Kind::Symbol));
        let steps = rules.flat_map(|rule| rule.recipe.steps.iter().map(move |step| (&**rule, step)));
        let sample = |(rule, step): (&crate::description::Rule, &crate::description::Step)| {
            let mut operands = self.operands(opcode);
            overlay(self.target, &mut operands, &step.operands, &rule.variables);
            operands
        };
        steps.filter(|(_, step)| step.opcode == opcode).map(sample).collect()
    }
}

/// Overwrites the operands that a recipe fixes.
fn overlay(target: &Description, operands: &mut [Operand], inputs: &[Input], variables: &[Variable]) {
    let is_symbol = |slot| variables.iter().any(|variable| variable.slot == slot && variable.kind == Kind::Symbol);
    for (operand, &input) in operands.iter_mut().zip(inputs) {
        *operand = match input {
            Input::Register(register) if register != target.frame.global_base || register == PhysReg::NONE => {
                Operand::read(register)
            }
            Input::Number(number) => Operand::Imm(number),
            Input::Modified(_, modifier) => symbol(modifier),
            Input::Slot(slot) if is_symbol(slot) => symbol(ModifierId::NONE),
            _ => *operand,
        };
    }
}

impl Subject {
    fn described(&self) -> impl Iterator<Item = Opcode> {
        // An encoding with no syntax is only a step of other instructions, and is tested through them.
        let is_step = |info: &Instruction| info.syntax.is_empty() && !matches!(info.encoding, Encoding::None);
        let is_tested = move |info: &Instruction| !is_step(info) && info.requires.is_met(self.features);
        self.target.instructions.ids().skip(Opcode::SHARED.len()).filter(move |&opcode| is_tested(&self.target[opcode]))
    }

    /// The instructions that forms of this kind lead to.
    fn reached_by(&self, kind: FormKind) -> BTreeSet<Opcode> {
        let forms = self.target.instructions.iter().flat_map(|info| &info.forms).filter(|form| form.kind == kind);
        forms.flat_map(|form| &form.recipe.steps).map(|step| step.opcode).collect()
    }

    /// An assembler chooses among short and long forms by itself, so those are tested through their origins.
    fn samples(&self) -> Vec<(Opcode, Vec<Operands>)> {
        let (target, mut sampler) = (
            &*self.target,
            Sampler { target: &self.target, limits: self.hooks.and_then(EmitHooks::limits), rng: Rng::with_seed(1) },
        );
        let (forms, short, long) = (
            Forms { target, features: self.features },
            self.reached_by(FormKind::Short),
            self.reached_by(FormKind::Long),
        );
        let is_pseudo = |opcode: Opcode| matches!(target[opcode].encoding, Encoding::None);
        let is_encoded = |&opcode: &Opcode| {
            let emits = |form: &Form| form.kind == FormKind::Emits && !form.recipe.steps.is_empty();
            !is_pseudo(opcode) || target[opcode].forms.iter().any(emits)
        };
        let can_shrink = |&opcode: &Opcode| target[opcode].forms.iter().any(|form| form.kind == FormKind::Short);
        let mut missing = short.clone();
        let sample = |opcode: Opcode| {
            let (mut counts, mut kept) = (BTreeMap::<Opcode, usize>::new(), sampler.with_symbols(opcode));
            // An assembler's macro for an address takes no number.
            if is_pseudo(opcode) && !kept.is_empty() {
                return (opcode, kept);
            }
            for _ in 0..if target[opcode].forms.is_empty() { SAMPLES } else { TRIES } {
                let operands = sampler.toward_a_form(opcode);
                if is_pseudo(opcode) && forms.find(FormKind::Emits, opcode, &operands).is_none() {
                    continue;
                }
                let last = forms.shortest(opcode, &operands).map_or(opcode, |machine| machine.opcode);
                let count = counts.entry(last).or_default();
                *count += 1;
                missing.remove(&last);
                kept.extend((*count <= SAMPLES).then_some(operands));
            }
            (opcode, kept)
        };
        let origins = self
            .described()
            .filter(is_encoded)
            .filter(|opcode| !short.contains(opcode) && (!long.contains(opcode) || can_shrink(opcode)));
        let samples = origins.map(sample).collect();
        assert!(
            missing.is_empty(),
            "no sample reached {:?}",
            missing.iter().map(|&opcode| &target[opcode].name).collect::<Vec<_>>()
        );
        samples
    }

    /// Operands for the instructions whose forms' guards know more about them than their ranges do.
    fn guarded_samples(&self) -> BTreeMap<Opcode, Operands> {
        let (forms, mut guarded) = (Forms { target: &self.target, features: self.features }, BTreeMap::new());
        for (opcode, samples) in self.samples() {
            for operands in samples {
                guarded.extend(forms.shortest(opcode, &operands).map(|short| (short.opcode, short.operands.to_vec())));
                if forms.find(FormKind::Emits, opcode, &operands).is_some() {
                    guarded.insert(opcode, operands);
                }
            }
        }
        guarded
    }

    fn module(&self, opcodes: impl Iterator<Item = Opcode>) -> Module {
        let text = opcodes.map(|opcode| format!("define void @{}() {{\n  unreachable\n}}\n", self.target[opcode].name));
        crate::ir::read_module(Source::new("instructions.ll", text.collect()), |_| Ok(&self.target.layout)).unwrap()
    }

    fn function(&self, global: GlobalId, opcode: Opcode, samples: &[Operands]) -> Function {
        let mut function = Function::default();
        // A target's first convention may be that of kernels, which come with records that are no code.
        let convention = (self.target.conventions.len() - 1).try_into().unwrap();
        function.reset(global, FunctionOptions { features: self.features, convention, ..FunctionOptions::default() });
        function.intern_name("elsewhere".into());
        let block = function.new_block();
        function.layout = vec![block];
        let repeats = if self.target.is(opcode, Traits::BRANCH) { FAR / samples.len() } else { 1 };
        for operands in std::iter::repeat_n(samples, repeats).flatten() {
            let writers = self.target[opcode].new_values.iter().map(|new| self.writer(operands[usize::from(new.slot)]));
            for (at, (opcode, operands)) in writers.chain([(opcode, operands.clone())]).enumerate() {
                let inst = function.build(&self.target, At::End(block), opcode, &operands, Origin::default());
                function[inst].flags.set(InstFlags::BUNDLED, at > 0);
            }
        }
        function
    }

    /// The plainest instruction that writes a register, for a member of its packet that reads the new value.
    fn writer(&self, register: Operand) -> (Opcode, Operands) {
        let (target, wanted) = (&*self.target, super::forms::physical(&register).unwrap());
        let class = |operand: &OperandInfo| if let Kind::Register(class) = operand.kind { Some(class) } else { None };
        let fill = |opcode: Opcode| {
            let (info, (result, sources)) = (&target[opcode], target[opcode].operands.split_first()?);
            let is_plain = info.new_values.is_empty() && info.predicate.is_none() && info.writes.is_empty();
            let fits = result.is_def && target[class(result)?].members.contains(wanted);
            (is_plain && fits && matches!(info.encoding, Encoding::Fields(_))).then_some(())?;
            let first = |source| Some(Operand::read(*target[class(source)?].registers.first()?));
            Some((opcode, std::iter::once(Some(register)).chain(sources.iter().map(first)).collect::<Option<_>>()?))
        };
        self.described().find_map(fill).unwrap()
    }

    fn emit(&self, module: &Module, functions: &[Function], format: Format) -> Vec<u8> {
        let options = EmitOptions {
            format,
            features: self.features,
            function_sections: true,
            data_sections: false,
            is_terse: false,
            show_encoding: false,
        };
        let emitter = Emitter::new(module, &self.target, self.hooks, options).unwrap();
        let mut templates = super::Templates::default();
        let pieces = functions.iter().map(|function| emitter.function(function, &mut templates).unwrap());
        emitter.finish(pieces.collect()).unwrap()
    }
}

/// Runs a tool on `input`, and gives what it prints.
fn run(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let ran = Command::new(tool).args(arguments).arg(file.path()).output();
    let ran = ran.unwrap_or_else(|error| panic!("cannot run {tool}: {error}"));
    assert!(
        ran.status.success(),
        "{tool} failed on {:?}:\n{}",
        file.keep().unwrap().1,
        String::from_utf8_lossy(&ran.stderr).split("Stack dump").next().unwrap()
    );
    ran.stdout
}

/// Each function's bytes, instructions and relocations.
fn disassemble(object: &[u8], cpu: &str) -> Vec<String> {
    let listing = String::from_utf8(run("llvm-objdump-22", &["-drz", &format!("--mcpu={cpu}")], object)).unwrap();
    assert!(!listing.contains("<unknown>"), "{}", listing.lines().find(|line| line.contains("<unknown>")).unwrap());
    // The names of local labels are each writer's own choice.
    let lines = listing.lines().filter(|line| !line.is_empty() && !line.ends_with(">:"));
    let lines = lines.flat_map(|line| line.split(" <").next()?.split("\t.L").next());
    let listing = lines.collect::<Vec<_>>().join("\n");
    listing.split("Disassembly of section").skip(1).map(String::from).collect()
}

/// A listing's instructions without their bytes, in no particular order.
fn decoded(listing: &str) -> Vec<&str> {
    let texts = listing.lines().filter_map(|line| line.rsplit('\t').find(|part| part.len() > 2));
    let mut texts: Vec<_> = texts.map(|text| text.trim_matches([' ', '}'])).collect();
    texts.sort_unstable();
    texts
}

#[test]
fn encodings_are_those_of_llvm_mc() {
    for subject in subjects() {
        let samples = subject.samples();
        let module = subject.module(samples.iter().map(|&(opcode, _)| opcode));
        let globals = module.globals.ids().zip(&samples);
        let functions: Vec<_> = globals.map(|(global, (opcode, all))| subject.function(global, *opcode, all)).collect();
        let text = subject.emit(&module, &functions, Format::Assembly);
        let flags = ["-filetype=obj", "-o=-", "-mno-compound", "-triple", &subject.triple, "-mcpu", subject.cpu];
        let expected = disassemble(&run("llvm-mc-22", &flags, &text), subject.cpu);
        let actual = disassemble(&subject.emit(&module, &functions, Format::Object), subject.cpu);
        assert_eq!((expected.len(), actual.len()), (samples.len(), samples.len()));
        let mut report = String::new();
        for ((expected, actual), &(opcode, _)) in expected.iter().zip(&actual).zip(&samples) {
            // A branch and the writer of its predicate fit their packet's slots in either order.
            let info = &subject.target[opcode];
            let is_open = &*info.name == SPELLED_LIKE_ANOTHER || info.is(Traits::BRANCH) && !info.new_values.is_empty();
            if expected != actual && !(is_open && decoded(expected) == decoded(actual)) {
                let lines = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
                let (expected, actual) = lines.unwrap_or((expected, actual));
                writeln!(report, "{}\n  llvm-mc:{expected}\n  lowr:   {actual}", subject.target[opcode].name).unwrap();
            }
        }
        assert!(report.is_empty(), "{report}");
    }
}

#[test]
fn llc_accepts_every_instruction() {
    for subject in subjects() {
        let (target, module, mut text) = (&*subject.target, Module::default(), String::new());
        let (env, mut sampler) = (
            Env { target, module: &module, log: Log::default() },
            Sampler { target, limits: subject.hooks.and_then(EmitHooks::limits), rng: Rng::with_seed(2) },
        );
        // llc wants call sequences in pairs, and cannot follow a branch that links, or that only its emitter makes.
        let short = subject.reached_by(FormKind::Short);
        let stands_alone = |opcode: &Opcode| {
            let is_late = short.contains(opcode) || target[*opcode].operands.iter().any(|operand| operand.is_def);
            let names_block = target[*opcode].operands.iter().any(|operand| operand.kind == Kind::Block);
            // Instructions whose names start so have no counterpart in LLVM.
            let is_own = target[*opcode].name.starts_with("LOWR_");
            let is_unfollowed = names_block && (is_late || target.is(*opcode, Traits::CALL));
            !(is_own
                || STRICTER_IN_LLC.contains(&&*target[*opcode].name)
                || is_unfollowed
                || target.is(*opcode, Traits::CALL_START | Traits::CALL_END | Traits::ASSEMBLY_ONLY))
        };
        let mut guarded = subject.guarded_samples();
        for opcode in subject.described().filter(stands_alone) {
            let operands = guarded.remove(&opcode).unwrap_or_else(|| sampler.operands(opcode));
            let function = subject.function(GlobalId::default(), opcode, &[operands]);
            let inst = crate::mir_text::show(&function, &env, function.last(Block(0)).unwrap());
            writeln!(text, "---\nname: {}\nbody: |\n  bb.0:\n    {inst}\n  bb.1:\n...", target[opcode].name).unwrap();
        }
        run(
            "llc-22",
            &[
                "-x",
                "mir",
                "-run-pass=none",
                "-o=-",
                "-verify-machineinstrs",
                "-mtriple",
                &subject.triple,
                "-mcpu",
                subject.cpu,
            ],
            text.as_bytes(),
        );
    }
}
