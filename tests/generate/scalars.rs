//! Random scalar IR with defined results: every operator, at odd and even widths, on constants and on variables.

use fastrand::Rng;
use std::fmt::Write;

const WIDTHS: &[u32] = &[1, 3, 8, 8, 16, 16, 24, 32, 32, 32, 33, 48, 64, 64, 64, 65, 96, 128, 128, 200, 256];
const STEPS: usize = 8;

struct Case<'a> {
    rng: &'a mut Rng,
    text: String,
    names: usize,
    bits: u32,
    values: Vec<String>,
}

/// A module with the `cases` and `case_count` that `scalars-driver.c` runs.
pub fn module(seed: u64, count: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = String::new();
    for index in 0..count {
        let bits = WIDTHS[rng.usize(..WIDTHS.len())];
        let case = Case { rng: &mut rng, text: String::new(), names: 0, bits, values: Vec::new() };
        writeln!(text, "define void @case{index}(ptr %in, ptr %out) {{\n{}  ret void\n}}", case.body()).unwrap();
    }
    let table: Vec<String> = (0..count).map(|index| format!("ptr @case{index}")).collect();
    text + &format!("@cases = constant [{count} x ptr] [{}]\n@case_count = constant i32 {count}\n", table.join(", "))
}

impl Case<'_> {
    fn body(mut self) -> String {
        let ty = self.ty();
        for input in 0..4 {
            let (offset, align) = if self.rng.bool() { (64 * input, 16) } else { (64 * input + 1, 1) };
            let whole = format!("i{}", self.bits.next_multiple_of(8));
            let address = self.add(format!("getelementptr i8, ptr %in, i32 {offset}"));
            let loaded = self.add(format!("load {whole}, ptr {address}, align {align}"));
            let value = self.resize("zext", &loaded, self.bits.next_multiple_of(8), self.bits);
            self.values.push(value);
        }
        for step in 0..STEPS {
            let value = self.step(&ty);
            self.values.push(value.clone());
            // Unstored values have one user, which may fold them.
            if step == STEPS - 1 || self.rng.bool() {
                let whole = self.resize("zext", &value, self.bits, self.bits.next_multiple_of(8));
                let address = self.add(format!("getelementptr i8, ptr %out, i32 {}", 64 * step + 1));
                writeln!(self.text, "  store i{} {whole}, ptr {address}, align 1", self.bits.next_multiple_of(8))
                    .unwrap();
            }
        }
        self.text
    }

    fn ty(&self) -> String {
        format!("i{}", self.bits)
    }

    fn add(&mut self, instruction: String) -> String {
        self.names += 1;
        writeln!(self.text, "  %v{} = {instruction}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn resize(&mut self, extension: &str, value: &str, from: u32, to: u32) -> String {
        let op = if to < from { "trunc" } else { extension };
        if from == to { value.into() } else { self.add(format!("{op} i{from} {value} to i{to}")) }
    }

    fn constant(&mut self) -> i128 {
        let power = 1i128 << self.rng.u32(..self.bits.min(127));
        let choices =
            [0, 1, -1, self.rng.i128(-20..40), self.rng.i128(..), self.rng.i128(0..1000), power, power - 1, -power];
        let spare = 128 - self.bits.min(128);
        self.pick(&choices) << spare >> spare
    }

    fn variable(&mut self) -> String {
        let at = if self.rng.bool() { self.values.len() - 1 } else { self.rng.usize(..self.values.len()) };
        self.values[at].clone()
    }

    fn operand(&mut self) -> String {
        if self.rng.u8(..3) == 0 { self.constant().to_string() } else { self.variable() }
    }

    fn step(&mut self, ty: &str) -> String {
        let (a, b) = (if self.rng.u8(..10) == 0 { self.operand() } else { self.variable() }, self.operand());
        match self.rng.u8(..14) {
            0..=2 => {
                let op = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                self.add(format!("{op} {ty} {a}, {b}"))
            }
            3 | 4 => {
                let (op, amount) = (self.pick(&["shl", "lshr", "ashr"]), self.amount(ty));
                self.add(format!("{op} {ty} {a}, {amount}"))
            }
            // For the widths between, clang calls routines that 32-bit libraries lack.
            5 if matches!(self.bits, 2..=64 | 129..) => self.divide(ty, &a),
            6 | 7 => {
                let (test, other) = (self.condition(ty, &a, &b), self.operand());
                self.use_condition(ty, &test, &a, &other)
            }
            8 | 9 => self.intrinsic(ty, &a, &b),
            10 => {
                let (other, extensions) =
                    (self.pick(WIDTHS), [self.pick(&["zext", "sext"]), self.pick(&["zext", "sext"])]);
                let there = self.resize(extensions[0], &a, self.bits, other);
                let changed = self.add(format!("add i{other} {there}, {there}"));
                let chosen = if self.rng.bool() { there } else { changed };
                self.resize(extensions[1], &chosen, other, self.bits)
            }
            11 if self.bits <= 64 => self.through_float(ty, &a, &b),
            _ => self.switch(ty, &a, &b),
        }
    }

    fn amount(&mut self, ty: &str) -> String {
        if self.bits == 1 || self.rng.bool() {
            return self.rng.u32(..self.bits).to_string();
        }
        let any = self.variable();
        self.add(format!("and {ty} {any}, {}", (1 << self.bits.ilog2()) - 1))
    }

    fn divide(&mut self, ty: &str, a: &str) -> String {
        let op = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        let divisor = match self.constant() {
            -1 | 0 => {
                let any = self.variable();
                let next = self.add(format!("add {ty} {any}, 1"));
                let is_unsafe = self.add(format!("icmp ule {ty} {next}, 1"));
                self.add(format!("select i1 {is_unsafe}, {ty} 1, {ty} {any}"))
            }
            number => number.to_string(),
        };
        self.add(format!("{op} {ty} {a}, {divisor}"))
    }

    fn condition(&mut self, ty: &str, a: &str, b: &str) -> String {
        let test = if self.rng.u8(..4) == 0 && self.bits > 1 {
            let op = self.pick(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]);
            let pair = self.add(format!("call {{ {ty}, i1 }} @llvm.{op}.with.overflow.{ty}({ty} {a}, {ty} {b})"));
            self.add(format!("extractvalue {{ {ty}, i1 }} {pair}, 1"))
        } else {
            let predicate = self.pick(&["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]);
            let right = if self.rng.u8(..4) == 0 { "0" } else { b };
            self.add(format!("icmp {predicate} {ty} {a}, {right}"))
        };
        if self.rng.u8(..4) > 0 {
            return test;
        }
        let (op, left, right) = (self.pick(&["and", "or", "xor"]), self.variable(), self.operand());
        let other = self.condition(ty, &left, &right);
        self.add(format!("{op} i1 {test}, {other}"))
    }

    fn use_condition(&mut self, ty: &str, test: &str, yes: &str, no: &str) -> String {
        match self.rng.u8(..4) {
            0 => self.resize("zext", test, 1, self.bits),
            1 => self.resize("sext", test, 1, self.bits),
            2 => self.add(format!("select i1 {test}, {ty} {yes}, {ty} {no}")),
            _ => {
                let n = self.text.len();
                writeln!(self.text, "  br i1 {test}, label %y{n}, label %n{n}").unwrap();
                writeln!(self.text, "y{n}:\n  br label %j{n}\nn{n}:\n  br label %j{n}\nj{n}:").unwrap();
                self.add(format!("phi {ty} [{yes}, %y{n}], [{no}, %n{n}]"))
            }
        }
    }

    fn switch(&mut self, ty: &str, a: &str, b: &str) -> String {
        let (n, targets, spare) = (self.text.len() + 1, self.rng.usize(1..6), 128 - self.bits.min(128));
        let (start, spread) = (self.pick(&[0, 1, -8, 120]), self.pick(&[4, 20, 60, 300]));
        let mut cases: Vec<i128> =
            (0..self.rng.usize(..24)).map(|_| (start + self.rng.i128(0..spread)) << spare >> spare).collect();
        cases.extend(self.rng.bool().then(|| self.constant()));
        cases.sort_unstable();
        cases.dedup();
        let (narrow, extension) = (self.resize("zext", a, self.bits, self.bits.min(8)), self.pick(&["zext", "sext"]));
        let subject = self.resize(extension, &narrow, self.bits.min(8), self.bits);
        let arms: Vec<String> =
            cases.iter().map(|case| format!("{ty} {case}, label %s{n}.{}", self.rng.usize(..=targets))).collect();
        writeln!(self.text, "  switch {ty} {subject}, label %s{n}.0 [{}]", arms.join(" ")).unwrap();
        (0..=targets).for_each(|target| writeln!(self.text, "s{n}.{target}:\n  br label %e{n}").unwrap());
        writeln!(self.text, "e{n}:").unwrap();
        let inputs: Vec<String> =
            (1..=targets).map(|target| format!(", [{}, %s{n}.{target}]", self.constant())).collect();
        self.add(format!("phi {ty} [{b}, %s{n}.0]{}", inputs.concat()))
    }

    fn intrinsic(&mut self, ty: &str, a: &str, b: &str) -> String {
        let (name, rest) = match self.rng.u8(..7) {
            0 if self.bits.is_multiple_of(16) => ("bswap", String::new()),
            0 | 1 => (self.pick(&["ctpop", "bitreverse"]), String::new()),
            2 => (self.pick(&["ctlz", "cttz", "abs"]), ", i1 false".into()),
            // clang, the oracle, cannot compile or link other wide ones.
            3 if self.bits <= 64 || self.bits == 128 => {
                (self.pick(&["fshl", "fshr"]), format!(", {ty} {}, {ty} {}", self.pick(&[a, b]), self.operand()))
            }
            4 if self.bits > 1 => {
                let name = self.pick(&["scmp", "ucmp"]);
                return self.add(format!("call {ty} @llvm.{name}.{ty}.{ty}({ty} {a}, {ty} {b})"));
            }
            5 if self.bits > 1 => (self.pick(&["sshl.sat", "ushl.sat"]), format!(", {ty} {}", self.amount(ty))),
            _ => {
                let names = ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"];
                (self.pick(&names), format!(", {ty} {b}"))
            }
        };
        self.add(format!("call {ty} @llvm.{name}.{ty}({ty} {a}{rest})"))
    }

    /// A NaN's bits are not defined, so floats come back only by comparison, classification or saturation.
    fn through_float(&mut self, ty: &str, a: &str, b: &str) -> String {
        let (float, suffix) = self.pick(&[("float", "f32"), ("double", "f64")]);
        let [x, y] = [a, b].map(|value| {
            let op = self.pick(&["sitofp", "uitofp"]);
            self.add(format!("{op} {ty} {value} to {float}"))
        });
        let z = match self.pick(&["fadd", "fsub", "fmul", "fdiv", "fdiv", "copysign", "fneg", "fabs"]) {
            "fneg" => self.add(format!("fneg {float} {x}")),
            "fabs" => self.add(format!("call {float} @llvm.fabs.{suffix}({float} {x})")),
            op if op.starts_with('f') => self.add(format!("{op} {float} {x}, {y}")),
            name => self.add(format!("call {float} @llvm.{name}.{suffix}({float} {x}, {float} {y})")),
        };
        let predicates =
            ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];
        let test = match self.rng.u8(..3) {
            0 => {
                let name = self.pick(&["fptosi", "fptoui"]);
                return self.add(format!("call {ty} @llvm.{name}.sat.{ty}.{suffix}({float} {z})"));
            }
            1 => format!("call i1 @llvm.is.fpclass.{suffix}({float} {z}, i32 {})", self.rng.u32(..256) << 2),
            _ => format!("fcmp {} {float} {z}, {}", self.pick(&predicates), self.pick(&[&x, "0.0", "1.0"])),
        };
        let test = self.add(test);
        self.use_condition(ty, &test, a, b)
    }
}
