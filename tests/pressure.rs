//! Runs seeded random functions that keep more values live than there are registers, through calls, PHI cycles and
//! irreducible loops. Each is also interpreted here, so the expected results owe nothing to any compiler.
//!
//! `PRESSURE_SEED` picks other functions.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use fastrand::Rng;
use std::fmt::Write;
use std::process::Command;

const FUNCTIONS: usize = 30;
/// Blocks that a function runs before it returns.
const FUEL: u64 = 40;
/// Stands for `double` among the widths of variables.
const DOUBLE: u32 = 0;

#[derive(Clone, Copy)]
enum Op {
    Constant(u64),
    Copy,
    Binary(&'static str),
    Select,
    /// Of the first function, which uses every register that it may.
    Call,
}

/// `to = op(a, b)`, on variables, with the sources converted to the width of `to`.
struct Statement {
    to: usize,
    op: Op,
    sources: [usize; 2],
}

/// It goes to one of its successors by the low bits of a variable, or returns when the fuel is used up.
struct Block {
    statements: Vec<Statement>,
    selector: usize,
    successors: Vec<usize>,
}

struct Function {
    widths: Vec<u32>,
    /// The variables from here on are never assigned again.
    mutable: usize,
    blocks: Vec<Block>,
}

fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

fn convert(value: u64, from: u32, to: u32) -> u64 {
    match (from, to) {
        (DOUBLE, DOUBLE) => value,
        (_, DOUBLE) => f64::from(value as u8).to_bits(),
        _ => value & mask(to),
    }
}

fn type_name(width: u32) -> String {
    if width == DOUBLE { "double".into() } else { format!("i{width}") }
}

impl Function {
    fn random(random: &mut Rng, is_first: bool) -> Function {
        let count = if is_first { 80 } else { random.usize(4..40) };
        let widths: Vec<u32> = (0..count).map(|_| [8, 16, 32, 32, 64, 64, DOUBLE][random.usize(..7)]).collect();
        let (mutable, blocks, calls) = (random.usize(2..=count), random.usize(1..14), random.usize(..3));
        let statement = |random: &mut Rng| {
            let to = random.usize(..mutable);
            let op = match random.usize(..12) {
                0 => Op::Constant([0, 1, random.u64(..)][random.usize(..3)]),
                1 | 2 => Op::Copy,
                3 => Op::Select,
                choice if choice < 4 + calls && !is_first => Op::Call,
                _ => Op::Binary(["add", "sub", "mul", "xor", "or", "lshr", "udiv"][random.usize(..7)]),
            };
            Statement {
                to,
                op,
                sources: [if random.bool() { to } else { random.usize(..count) }, random.usize(..count)],
            }
        };
        let block = |_| Block {
            statements: (0..random.usize(..9)).map(|_| statement(random)).collect(),
            selector: random.usize(..count),
            successors: (0..[1, 2, 2, 8][random.usize(..4)]).map(|_| random.usize(..blocks)).collect(),
        };
        Function { widths, mutable, blocks: (0..blocks).map(block).collect() }
    }

    /// Every third variable starts as a constant.
    fn initial(index: usize, argument: u64) -> u64 {
        (if index.is_multiple_of(3) { 0 } else { argument }).wrapping_add(index as u64 * 0x0123_4567_89ab)
    }

    fn run(&self, first: &Function, argument: u64) -> u64 {
        let initial = |(index, &width)| convert(Self::initial(index, argument), 64, width);
        let mut values: Vec<u64> = self.widths.iter().enumerate().map(initial).collect();
        let mut block = &self.blocks[0];
        for _ in 0..FUEL {
            for &Statement { to, op, sources } in &block.statements {
                let width = self.widths[to];
                let [a, b] = sources.map(|source| convert(values[source], self.widths[source], width));
                let value = match op {
                    Op::Constant(value) => convert(value, 64, width),
                    Op::Copy => b,
                    Op::Select => [a, b][values[block.selector] as usize & 1],
                    Op::Call => convert(first.run(first, b), 64, width),
                    Op::Binary(_) if width == DOUBLE => ((f64::from_bits(a) + f64::from_bits(b)) * 0.5).to_bits(),
                    Op::Binary("add") => a.wrapping_add(b),
                    Op::Binary("sub") => a.wrapping_sub(b),
                    Op::Binary("mul") => a.wrapping_mul(b),
                    Op::Binary("xor") => a ^ b,
                    Op::Binary("or") => a | b,
                    Op::Binary("lshr") => a >> (b & 7),
                    Op::Binary(_) => a / (b | 1),
                };
                values[to] = convert(value, width, width);
            }
            block = &self.blocks[block.successors[values[block.selector] as usize % block.successors.len()]];
        }
        values.iter().fold(0, |hash, value| hash.wrapping_mul(31) ^ value)
    }
}

/// Writes one function in SSA form, with a PHI for each mutable variable in each block.
struct Writer<'a> {
    function: &'a Function,
    text: String,
    names: Vec<String>,
    temporaries: usize,
}

impl Writer<'_> {
    fn emit(&mut self, instruction: String) -> String {
        self.temporaries += 1;
        writeln!(self.text, "  %t{} = {instruction}", self.temporaries).unwrap();
        format!("%t{}", self.temporaries)
    }

    fn convert(&mut self, value: String, from: u32, to: u32) -> String {
        match (from, to) {
            _ if from == to => value,
            (DOUBLE, _) => {
                let bits = self.emit(format!("bitcast double {value} to i64"));
                self.convert(bits, 64, to)
            }
            (_, DOUBLE) => {
                let byte = self.convert(value, from, 8);
                self.emit(format!("uitofp i8 {byte} to double"))
            }
            _ => self.emit(format!("{} i{from} {value} to i{to}", if from < to { "zext" } else { "trunc" })),
        }
    }

    fn read(&mut self, variable: usize, width: u32) -> String {
        self.convert(self.names[variable].clone(), self.function.widths[variable], width)
    }

    fn constant(value: u64, width: u32) -> String {
        let bits = convert(value, 64, width);
        if width == DOUBLE { format!("0x{bits:016X}") } else { bits.to_string() }
    }

    fn statement(&mut self, &Statement { to, op, sources }: &Statement, selector: usize) {
        let width = self.function.widths[to];
        let ([a, b], ty) = (sources.map(|source| self.read(source, width)), type_name(width));
        self.names[to] = match op {
            Op::Constant(value) => Self::constant(value, width),
            Op::Copy => b,
            Op::Select => {
                let condition = self.read(selector, 1);
                self.emit(format!("select i1 {condition}, {ty} {b}, {ty} {a}"))
            }
            Op::Call => {
                let argument = self.convert(b, width, 64);
                let result = self.emit(format!("call i64 @f0(i64 {argument})"));
                self.convert(result, 64, width)
            }
            Op::Binary(_) if width == DOUBLE => {
                let sum = self.emit(format!("fadd double {a}, {b}"));
                self.emit(format!("fmul double {sum}, 0.5"))
            }
            Op::Binary(name) => {
                let b = match name {
                    "lshr" => self.emit(format!("and {ty} {b}, 7")),
                    "udiv" => self.emit(format!("or {ty} {b}, 1")),
                    _ => b,
                };
                self.emit(format!("{name} {ty} {a}, {b}"))
            }
        };
    }

    fn phis(&self, block: &str, incoming: &[(String, Vec<String>)]) -> String {
        let mut text = format!("{block}:\n");
        let widths = self.function.widths[..self.function.mutable].iter().chain([&64]);
        for (variable, &width) in widths.enumerate() {
            let pairs: Vec<String> =
                incoming.iter().map(|(from, names)| format!("[{}, %{from}]", names[variable])).collect();
            writeln!(text, "  %{block}.{variable} = phi {} {}", type_name(width), pairs.join(", ")).unwrap();
        }
        text
    }

    fn enter(&mut self, block: &str) {
        (0..self.function.mutable).for_each(|variable| self.names[variable] = format!("%{block}.{variable}"));
    }

    /// The mutable variables, and then the fuel.
    fn outgoing(&self, fuel: String) -> Vec<String> {
        self.names[..self.function.mutable].iter().cloned().chain([fuel]).collect()
    }

    fn write(mut self, number: usize) -> String {
        let Function { widths, mutable, blocks } = self.function;
        for (index, &width) in widths.iter().enumerate() {
            let name = if index.is_multiple_of(3) {
                Self::constant(Function::initial(index, 0), width)
            } else {
                let sum = self.emit(format!("add i64 %argument, {}", Function::initial(index, 0)));
                self.convert(sum, 64, width)
            };
            self.names.push(name);
        }
        let entry = std::mem::take(&mut self.text);
        let (mut incoming, mut leaving) = (vec![Vec::new(); blocks.len()], Vec::new());
        incoming[0].push(("entry".to_string(), self.outgoing(FUEL.to_string())));
        let (mut bodies, mut pending) = (Vec::new(), vec![0]);
        while let Some(at) = pending.pop() {
            let block = &blocks[at];
            self.enter(&format!("b{at}"));
            block.statements.iter().for_each(|statement| self.statement(statement, block.selector));
            let fuel = self.emit(format!("add i64 %b{at}.{mutable}, -1"));
            let is_done = self.emit(format!("icmp eq i64 {fuel}, 0"));
            writeln!(self.text, "  br i1 {is_done}, label %out, label %c{at}\nc{at}:").unwrap();
            leaving.push((format!("b{at}"), self.outgoing(fuel.clone())));
            let selector = self.read(block.selector, 8);
            let case = self.emit(format!("and i8 {selector}, {}", block.successors.len() - 1));
            write!(self.text, "  switch i8 {case}, label %b{} [", block.successors[0]).unwrap();
            for (case, &to) in block.successors.iter().enumerate() {
                pending.extend(incoming[to].is_empty().then_some(to));
                incoming[to].push((format!("c{at}"), self.outgoing(fuel.clone())));
                if case > 0 {
                    write!(self.text, " i8 {case}, label %b{to}").unwrap();
                }
            }
            bodies.push((at, std::mem::take(&mut self.text) + " ]\n"));
        }
        let bodies: String =
            bodies.iter().map(|(at, body)| self.phis(&format!("b{at}"), &incoming[*at]) + body).collect();
        self.text = self.phis("out", &leaving);
        self.enter("out");
        let hash = (0..widths.len()).fold("0".to_string(), |hash, variable| {
            let (value, scaled) = (self.read(variable, 64), self.emit(format!("mul i64 {hash}, 31")));
            self.emit(format!("xor i64 {scaled}, {value}"))
        });
        format!(
            "define i64 @f{number}(i64 %argument) {{\nentry:\n{entry}  br label %b0\n{bodies}{}  ret i64 {hash}\n}}\n",
            self.text
        )
    }
}

/// A module whose `main` returns 0, or one more than the number of the first function that gives a wrong result.
fn module(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let functions: Vec<Function> = (0..FUNCTIONS).map(|number| Function::random(&mut random, number == 0)).collect();
    let (mut text, mut main) = (String::new(), "define i32 @main() {\n".to_string());
    for (n, function) in functions.iter().enumerate() {
        text += &Writer { function, text: String::new(), names: Vec::new(), temporaries: 0 }.write(n);
        let argument = random.u64(..);
        let expected = function.run(&functions[0], argument);
        writeln!(main, "  %r{n} = call i64 @f{n}(i64 {argument})\n  %c{n} = icmp eq i64 %r{n}, {expected}").unwrap();
        writeln!(main, "  br i1 %c{n}, label %ok{n}, label %bad{n}\nbad{n}:\n  ret i32 {}\nok{n}:", n + 1).unwrap();
    }
    text + &main + "  ret i32 0\n}\n"
}

fn check(flags: &[&str]) {
    let seed = std::env::var("PRESSURE_SEED").map_or(1, |seed| seed.parse().expect("PRESSURE_SEED is a number"));
    let folder = tempfile::tempdir().unwrap();
    let [source, object, program] = ["pressure.ll", "pressure.o", "pressure"].map(|name| folder.path().join(name));
    std::fs::write(&source, module(seed)).unwrap();
    let mut compile = Command::new(env!("CARGO_BIN_EXE_lowr"));
    compile.args(flags).args(["-verify-machineinstrs", "-relocation-model=pic", "-filetype=obj"]);
    compile.arg(&source).arg("-o").arg(&object);
    let mut link = Command::new("cc");
    link.arg(&object).arg("-o").arg(&program);
    for mut command in [compile, link, Command::new(&program)] {
        let output = command.output().unwrap();
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            panic!("{command:?} ended with {}; see {}\n{errors}", output.status, folder.keep().display());
        }
    }
}

#[test]
fn greedy_allocator() {
    check(&["-O2"]);
}

#[test]
fn verifying_changes_no_code() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pressure.ll"), module(1)).unwrap();
    let [plain, verified] = [&[][..], &["-verify-machineinstrs"]].map(|flags| {
        let mut compile = Command::new(env!("CARGO_BIN_EXE_lowr"));
        let output = compile.current_dir(&folder).args(flags).args(["-O2", "pressure.ll", "-o", "-"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    });
    assert!(plain == verified);
}

#[test]
fn greedy_allocator_without_optimisation() {
    check(&["-O0", "-regalloc=greedy"]);
}

#[test]
fn fast_allocator() {
    check(&["-O0"]);
}

#[test]
fn fast_allocator_after_optimisation() {
    check(&["-O2", "-regalloc=fast"]);
}
