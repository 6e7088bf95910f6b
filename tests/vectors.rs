//! Runs seeded random vector expressions as lowr compiles them and as clang does, and compares the results.
//!
//! `LOWR_SEEDS=FIRST..END` tries other seeds. A failure shows the first function that differs.

use fastrand::Rng;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::path::Path;
use std::process::Command;

const FUNCTIONS: usize = 100;
/// Enough for the longest vector.
const BUFFER: usize = 512;

#[derive(Clone, Copy, PartialEq)]
struct Ty {
    is_float: bool,
    bits: u32,
    /// 0 for a scalar.
    lanes: u32,
}

impl Ty {
    fn element(self) -> Ty {
        Ty { lanes: 0, ..self }
    }

    fn int(self, bits: u32) -> Ty {
        Ty { is_float: false, bits, ..self }
    }

    fn suffix(self) -> String {
        format!("v{}{}{}", self.lanes, if self.is_float { 'f' } else { 'i' }, self.bits)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.is_float, self.bits) {
            (1.., ..) => write!(out, "<{} x {}>", self.lanes, self.element()),
            (_, true, 32) => out.write_str("float"),
            (_, true, _) => out.write_str("double"),
            (.., bits) => write!(out, "i{bits}"),
        }
    }
}

/// Writes only operations whose results LLVM defines exactly.
struct Generator {
    rng: Rng,
    body: String,
    names: u32,
    declarations: BTreeSet<String>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn any_lanes(&mut self) -> u32 {
        self.pick(&[1, 2, 2, 2, 3, 4, 4, 4, 4, 6, 8, 8, 8, 9, 16, 16, 32])
    }

    fn any_type(&mut self, lanes: u32) -> Ty {
        let is_float = self.rng.u8(..4) == 0;
        let bits =
            if is_float { self.pick(&[32, 64]) } else { self.pick(&[1, 1, 8, 8, 8, 16, 16, 24, 32, 32, 32, 64, 64]) };
        Ty { is_float, bits, lanes }
    }

    fn emit(&mut self, instruction: String) -> String {
        self.names += 1;
        writeln!(self.body, "  %v{} = {instruction}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    fn call(&mut self, name: &str, ty: Ty, result: Ty, arguments: &[(Ty, &str)]) -> String {
        let callee = format!("{result} @llvm.{name}.{}", ty.suffix());
        let types: Vec<_> = arguments.iter().map(|(ty, _)| ty.to_string()).collect();
        self.declarations.insert(format!("declare {callee}({})", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        self.emit(format!("call {callee}({})", arguments.join(", ")))
    }

    fn literal(&mut self, ty: Ty) -> String {
        let (top, any) = (i64::MIN >> (64 - ty.bits), self.rng.i64(..) >> (64 - ty.bits));
        let number = self.pick(&[0, 0, 1, -1, 2, 7, 255, top, !top, any, any]) << (64 - ty.bits) >> (64 - ty.bits);
        if ty.is_float { format!("{:.2}", (number % 1000) as f64 / 4.0) } else { number.to_string() }
    }

    fn constant(&mut self, ty: Ty) -> String {
        let element = ty.element();
        if self.rng.bool() {
            return format!("splat ({element} {})", self.literal(element));
        }
        list(element, (0..ty.lanes).map(|_| self.literal(element)))
    }

    fn load(&mut self, ty: Ty) -> String {
        let alignment = self.pick(&[1, 16]);
        let offset = self.rng.usize(..BUFFER / 2) / alignment * alignment;
        let address = self.emit(format!("getelementptr i8, ptr %in, i64 {offset}"));
        if ty.is_float || ty.bits.is_multiple_of(8) {
            return self.emit(format!("load {ty}, ptr {address}, align {alignment}"));
        }
        let bytes = self.emit(format!("load {}, ptr {address}, align {alignment}", ty.int(8)));
        self.emit(format!("trunc {} {bytes} to {ty}", ty.int(8)))
    }

    /// A NaN's sign and payload are not defined, so this value has none.
    fn settled(&mut self, ty: Ty, depth: u32) -> String {
        let value = self.value(ty, depth);
        if !ty.is_float {
            return value;
        }
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        self.emit(format!("select {} {is_nan}, {ty} splat ({} 0.5), {ty} {value}", ty.int(1), ty.element()))
    }

    fn value(&mut self, ty: Ty, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.rng.u8(..5) == 0 { self.constant(ty) } else { self.load(ty) };
        };
        match self.rng.u8(..16) {
            0..=7 if ty.bits == 1 && self.rng.bool() => self.comparison(ty, depth),
            0..=1 if !ty.is_float && ty.bits <= 32 => self.promoted(ty, depth),
            0..=5 if ty.is_float => self.float_arithmetic(ty, depth),
            0..=5 => self.arithmetic(ty, depth),
            6..=8 => self.conversion(ty, depth),
            9..=10 => self.shuffle(ty, depth),
            11 => {
                let (mask, mut yes, no) = (self.comparison(ty.int(1), depth), self.value(ty, depth), self.value(ty, 0));
                if !ty.is_float && self.rng.bool() {
                    let (op, sides) = (self.word("add sub or xor"), self.pick(&[(&yes, &no), (&no, &yes)]));
                    yes = self.emit(format!("{op} {ty} {}, {}", sides.0, sides.1));
                }
                self.emit(format!("select {} {mask}, {ty} {yes}, {ty} {no}", ty.int(1)))
            }
            12..=13 => self.insertions(ty, depth),
            14 => self.bitcast(ty, depth),
            _ => self.passed_on(ty, depth),
        }
    }

    fn comparison(&mut self, mask: Ty, depth: u32) -> String {
        let ty = self.any_type(mask.lanes);
        let (a, b) = (self.value(ty, depth), self.value(ty, 0));
        let (kind, conditions) = match ty.is_float {
            true => ("fcmp", "oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno"),
            false => ("icmp", "eq ne slt sle sgt sge ult ule ugt uge"),
        };
        let condition = self.word(conditions);
        self.emit(format!("{kind} {condition} {ty} {a}, {b}"))
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    fn arithmetic(&mut self, ty: Ty, depth: u32) -> String {
        let (a, element) = (self.value(ty, depth), ty.element());
        let b = if self.rng.u8(..4) == 0 { self.splat(ty, 0) } else { self.value(ty, depth / 2) };
        let plain = "add sub mul and or xor smin smax umin umax";
        let op = self.word(match ty.bits {
            1 => plain,
            _ => {
                "add sub mul mul and or xor shl lshr ashr shl lshr ashr udiv sdiv urem srem smin smax umin umax \
                 sadd.sat uadd.sat ssub.sat usub.sat abs ctpop ctlz cttz bitreverse bswap fshl fshr"
            }
        });
        match op {
            "shl" | "lshr" | "ashr" => {
                let most = (1 << ty.bits.ilog2()) - 1;
                let amount = match self.rng.u8(..4) {
                    0 => self.emit(format!("and {ty} {b}, splat ({element} {most})")),
                    1 => list(element, (0..ty.lanes).map(|_| self.rng.u32(..ty.bits))),
                    2 => format!("splat ({element} {})", self.pick(&[1, 3, ty.bits / 2, ty.bits - 1])),
                    _ => {
                        let any = self.load(element);
                        let amount = self.emit(format!("and {element} {any}, {most}"));
                        self.spread(ty, &amount)
                    }
                };
                self.emit(format!("{op} {ty} {a}, {amount}"))
            }
            "udiv" | "sdiv" | "urem" | "srem" => {
                let small = self.emit(format!("and {ty} {b}, splat ({element} 63)"));
                let divisor = match self.rng.bool() {
                    true => self.emit(format!("or {ty} {small}, splat ({element} 1)")),
                    false => format!("splat ({element} {})", self.pick(&[2, 3, 7, 8, 10, 14, 100, -5, -16])),
                };
                self.emit(format!("{op} {ty} {a}, {divisor}"))
            }
            "add" | "sub" | "mul" | "and" | "or" | "xor" => self.emit(format!("{op} {ty} {a}, {b}")),
            "bswap" if !ty.bits.is_multiple_of(16) => a,
            "ctpop" | "bitreverse" | "bswap" => self.call(op, ty, ty, &[(ty, &a)]),
            "abs" | "ctlz" | "cttz" => self.call(op, ty, ty, &[(ty, &a), (element.int(1), "false")]),
            "fshl" | "fshr" => {
                let filler = if self.rng.bool() { a.clone() } else { self.value(ty, 0) };
                self.call(op, ty, ty, &[(ty, &a), (ty, &filler), (ty, &b)])
            }
            _ => self.call(op, ty, ty, &[(ty, &a), (ty, &b)]),
        }
    }

    /// Arithmetic in wider lanes as C's promotions write it, and near misses.
    fn promoted(&mut self, ty: Ty, depth: u32) -> String {
        let wide = ty.int(self.pick(&[2 * ty.bits.max(4), 64]).next_power_of_two());
        let usual = self.word("zext zext sext");
        let [a, b] = [depth, 0].map(|depth| {
            let (narrow, extension) =
                (ty.int(self.pick(&[ty.bits, ty.bits, ty.bits.min(8)])), self.pick(&[usual, usual, "zext"]));
            let value = self.value(narrow, depth);
            match narrow == wide || self.rng.u8(..5) == 0 {
                true => self.value(wide, 0),
                false => self.emit(format!("{extension} {narrow} {value} to {wide}")),
            }
        });
        let most = (1i64 << ty.bits) - 1;
        let number = |number: i64| format!("splat ({} {number})", wide.element());
        let steps = match self.rng.u8(..9) {
            0 => vec![("mul", b), ("lshr", number(ty.bits.into()))],
            1 => vec![("mul", b), ("ashr", number(3))],
            2 => vec![("add", b), ("add", number(1)), ("lshr", number(1))],
            3 => vec![("add", number(1)), ("add", b), ("lshr", number(1))],
            4 => vec![("usub.sat", if self.rng.bool() { b } else { self.splat(wide, 0) })],
            5 => vec![("sub", b), ("abs", "false".into())],
            6 => vec![("sub", b), ("smax", number(0)), (self.word("umin smin"), number(most))],
            7 => vec![("mul", b), (self.word("umin smin"), number(most)), ("smax", number(0))],
            _ => vec![("mul", b), ("smin", number(most / 2)), ("smax", number(!(most / 2)))],
        };
        let result = steps.into_iter().fold(a, |a, (op, b)| match op {
            "abs" => self.call(op, wide, wide, &[(wide, &a), (ty.element().int(1), &b)]),
            "usub.sat" | "smin" | "smax" | "umin" => self.call(op, wide, wide, &[(wide, &a), (wide, &b)]),
            _ => self.emit(format!("{op} {wide} {a}, {b}")),
        });
        self.emit(format!("trunc {wide} {result} to {ty}"))
    }

    fn float_arithmetic(&mut self, ty: Ty, depth: u32) -> String {
        let (a, b) = (self.value(ty, depth), self.settled(ty, depth / 2));
        match self.word("fadd fsub fmul fdiv fneg fabs sqrt floor ceil trunc rint copysign minnum maxnum olt ogt") {
            "fneg" => self.emit(format!("fneg {ty} {a}")),
            op @ ("fadd" | "fsub" | "fmul" | "fdiv") => self.emit(format!("{op} {ty} {a}, {b}")),
            "copysign" => self.call("copysign", ty, ty, &[(ty, &a), (ty, &b)]),
            op @ ("minnum" | "maxnum") => {
                // A sum makes a signalling NaN quiet, and either zero the positive one.
                let quiet = self.emit(format!("fadd {ty} {a}, zeroinitializer"));
                let sides = if self.rng.bool() { [(ty, &*quiet), (ty, &*b)] } else { [(ty, &*b), (ty, &*quiet)] };
                let extreme = self.call(op, ty, ty, &sides);
                self.emit(format!("fadd {ty} {extreme}, zeroinitializer"))
            }
            condition @ ("olt" | "ogt") => {
                let mask = self.emit(format!("fcmp {condition} {ty} {a}, {b}"));
                self.emit(format!("select {} {mask}, {ty} {a}, {ty} {b}", ty.int(1)))
            }
            op => self.call(op, ty, ty, &[(ty, &a)]),
        }
    }

    fn conversion(&mut self, to: Ty, depth: u32) -> String {
        let from = self.any_type(to.lanes);
        if from == to || from.is_float && to.bits == 1 {
            return self.value(to, depth);
        }
        let mut a = self.value(from, depth);
        let op = match (from.is_float, to.is_float, from.bits < to.bits) {
            (true, true, true) => "fpext",
            (true, true, false) => "fptrunc",
            (false, false, true) => self.word("zext sext"),
            (false, false, false) => "trunc",
            (false, true, _) => self.word("sitofp uitofp"),
            (true, false, _) => self.word("fptosi fptoui"),
        };
        if from.is_float && !to.is_float {
            let (size, mask) = (self.call("fabs", from, from, &[(from, &a)]), from.int(1));
            let limit = 2f64.powi(to.bits as i32 - i32::from(op == "fptosi")).to_bits();
            let fits = self.emit(format!("fcmp olt {from} {size}, splat ({} 0x{limit:016X})", from.element()));
            let source = if op == "fptosi" { &a } else { &size };
            a = self.emit(format!("select {mask} {fits}, {from} {source}, {from} splat ({} 99.5)", from.element()));
        }
        self.emit(format!("{op} {from} {a} to {to}"))
    }

    fn shuffle(&mut self, ty: Ty, depth: u32) -> String {
        let from = if self.rng.bool() { ty } else { Ty { lanes: self.any_lanes(), ..ty } };
        let (a, b, count) = (self.value(from, depth), self.value(from, 0), from.lanes);
        let (kind, start, sources) = (self.rng.u8(..9), self.rng.u32(..2 * count), self.rng.u32(1..=2));
        let mut pick = |at: u32| match kind {
            0 => start + at,
            1 => start % 2 + 2 * at,
            2 => start % 4 + 4 * at,
            3 => at % 2 * count + start % 2 * count / 2 + at / 2,
            4 => ty.lanes - 1 - at,
            5 => at + self.rng.u32(..2) * count,
            6 => start + at / 2,
            _ => self.rng.u32(..2 * count),
        } % (sources * count);
        let picks: Vec<u32> = (0..ty.lanes).map(&mut pick).collect();
        // Lanes that are left open are then taken from elsewhere.
        let has_holes = self.rng.u8(..3) == 0;
        let is_open: Vec<bool> = picks.iter().map(|_| has_holes && self.rng.bool()).collect();
        let (index, lanes) = (ty.int(32), || (0..).zip(&picks).zip(&is_open));
        let mask = list(
            index.element(),
            lanes().map(|((_, pick), &open)| if open { "poison".into() } else { pick.to_string() }),
        );
        let partial = self.emit(format!("shufflevector {from} {a}, {from} {b}, {index} {mask}"));
        let (rest, mask) = (self.value(ty, 0), lanes().map(|((at, _), &open)| at + u32::from(open) * ty.lanes));
        self.emit(format!("shufflevector {ty} {partial}, {ty} {rest}, {index} {}", list(index.element(), mask)))
    }

    fn index(&mut self, ty: Ty) -> String {
        if self.rng.u8(..6) != 0 {
            return self.rng.u32(..ty.lanes).to_string();
        }
        let any = self.load(ty.element().int(32));
        self.emit(format!("urem i32 {any}, {}", ty.lanes))
    }

    fn scalar(&mut self, element: Ty, depth: u32) -> String {
        let ty = Ty { lanes: self.any_lanes(), ..element };
        match self.rng.u8(..5) {
            0 => self.literal(element),
            1 => self.load(element),
            2 => {
                let (vector, op) = (self.value(ty, depth), self.word("add mul and or xor smin smax umin umax"));
                match ty.is_float {
                    true => self.call("vector.reduce.fadd", ty, element, &[(element, "1.0"), (ty, &vector)]),
                    false => self.call(&format!("vector.reduce.{op}"), ty, element, &[(ty, &vector)]),
                }
            }
            _ => {
                let (vector, index) = (self.value(ty, depth), self.index(ty));
                self.emit(format!("extractelement {ty} {vector}, i32 {index}"))
            }
        }
    }

    fn splat(&mut self, ty: Ty, depth: u32) -> String {
        let scalar = self.scalar(ty.element(), depth);
        self.spread(ty, &scalar)
    }

    fn spread(&mut self, ty: Ty, scalar: &str) -> String {
        let low = self.emit(format!("insertelement {ty} poison, {} {scalar}, i32 0", ty.element()));
        self.emit(format!("shufflevector {ty} {low}, {ty} poison, {} zeroinitializer", ty.int(32)))
    }

    fn insertions(&mut self, ty: Ty, depth: u32) -> String {
        let (start, indices, depth) = match self.rng.u8(..3) {
            0 => return self.splat(ty, depth),
            1 => ("poison".into(), (0..ty.lanes).map(|lane| lane.to_string()).collect(), 0),
            _ => (self.value(ty, depth), vec![self.index(ty)], depth),
        };
        indices.into_iter().fold(start, |vector, index: String| {
            let scalar = self.scalar(ty.element(), depth);
            self.emit(format!("insertelement {ty} {vector}, {} {scalar}, i32 {index}", ty.element()))
        })
    }

    /// From another vector, directly or through a scalar.
    fn bitcast(&mut self, to: Ty, depth: u32) -> String {
        let (size, other) = (to.bits * to.lanes, self.any_type(0));
        let fits = size.is_multiple_of(other.bits) && size / other.bits <= 32;
        let from = if fits { Ty { lanes: size / other.bits, ..other } } else { to };
        // LLVM 22 loses the last lane when it turns `<9 x i1>` into an integer.
        if size == 9 {
            return self.value(to, depth);
        }
        let a = self.settled(from, depth);
        if size > 256 || self.rng.bool() {
            return self.emit(format!("bitcast {from} {a} to {to}"));
        }
        let whole = self.emit(format!("bitcast {from} {a} to i{size}"));
        let changed = self.emit(format!("add i{size} {whole}, -1"));
        self.emit(format!("bitcast i{size} {changed} to {to}"))
    }

    /// Through a call and a phi.
    fn passed_on(&mut self, ty: Ty, depth: u32) -> String {
        let (a, b, test) = (self.value(ty, depth), self.value(ty, 0), self.load(ty.element().int(1)));
        let (callee, at) = (format!("{ty} @second.{}", ty.suffix()), self.names);
        self.declarations.insert(format!("define {callee}({ty} %a, {ty} %b) {{\n  ret {ty} %b\n}}"));
        writeln!(
            self.body,
            "  br label %test{at}\ntest{at}:\n  br i1 {test}, label %call{at}, label %join{at}\ncall{at}:"
        )
        .unwrap();
        let called = self.emit(format!("call {callee}({ty} {a}, {ty} {b})"));
        writeln!(self.body, "  br label %join{at}\njoin{at}:").unwrap();
        self.emit(format!("phi {ty} [{a}, %test{at}], [{called}, %call{at}]"))
    }

    fn function(&mut self, number: usize) -> String {
        let (lanes, depth) = (self.any_lanes(), self.rng.u32(1..=3));
        let mut ty = self.any_type(lanes);
        let mut result = self.settled(ty, depth);
        if ty.bits == 1 {
            (result, ty) = (self.emit(format!("zext {ty} {result} to {}", ty.int(8))), ty.int(8));
        }
        let body = std::mem::take(&mut self.body);
        format!(
            "define void @f{number}(ptr %in, ptr %out) {{\n{body}  store {ty} {result}, ptr %out, align 1\n  ret void\n}}\n"
        )
    }
}

fn list<T: fmt::Display>(element: Ty, lanes: impl Iterator<Item = T>) -> String {
    format!("<{}>", lanes.map(|lane| format!("{element} {lane}")).collect::<Vec<_>>().join(", "))
}

/// Prints one checksum for each function, over inputs that are rich in equal lanes and extreme values.
const DRIVER: &str = r#"
#include <stdio.h>
#include <string.h>
extern void (*const functions[FUNCTIONS])(void *, void *);
int main(void) {
    static _Alignas(16) unsigned char in[BUFFER], out[BUFFER];
    static const unsigned char bytes[] = {0, 0xff, 0x80, 0x7f, 0x40, 1, 0x41, 0xc1};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int f = 0; f < FUNCTIONS; f++) {
        unsigned long state = 1, sum = 0;
        for (int round = 0; round < 24; round++) {
            for (int i = 0; i < BUFFER; i++) {
                state = state * 6364136223846793005 + 1442695040888963407;
                in[i] = round % 4 ? bytes[(state >> 40) % (1 << round % 4)] : state >> 40;
            }
            memset(out, 0x55, BUFFER);
            functions[f](in, out);
            for (int i = 0; i < BUFFER; i++) sum = sum * 1000003 + out[i];
        }
        printf("%lx\n", sum);
    }
}
"#;

fn run(directory: &Path, program: &str, arguments: &str) -> String {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(directory).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    assert!(
        output.status.success() || program.ends_with(".exe"),
        "{program} {arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn checksums(directory: &Path, compiler: &str, flags: &str) -> String {
    run(directory, compiler, &format!("{flags} vectors.ll -o vectors.o"));
    run(directory, "clang-22", "driver.o vectors.o -lm -o vectors.exe");
    run(directory, directory.join("vectors.exe").to_str().unwrap(), "")
}

fn check(seed: u64, flags: &str) {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), body: String::new(), names: 0, declarations: BTreeSet::new() };
    let functions: Vec<String> = (0..FUNCTIONS).map(|number| generator.function(number)).collect();
    let table: Vec<String> = (0..FUNCTIONS).map(|number| format!("ptr @f{number}")).collect();
    let mut module =
        format!("@functions = constant [{FUNCTIONS} x ptr] [{}]\n{}", table.join(", "), functions.concat());
    generator.declarations.iter().for_each(|declaration| writeln!(module, "{declaration}").unwrap());

    let directory = &Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("vectors{}", flags.replace(' ', "")));
    std::fs::create_dir_all(directory).unwrap();
    std::fs::write(directory.join("vectors.ll"), module).unwrap();
    std::fs::write(directory.join("driver.c"), DRIVER).unwrap();
    run(directory, "clang-22", &format!("-c -DFUNCTIONS={FUNCTIONS} -DBUFFER={BUFFER} driver.c"));
    let expected = checksums(directory, "clang-22", "-c -O0 -fPIC");
    let flags = format!("{flags} -verify-machineinstrs -relocation-model=pic -filetype=obj");
    let actual = checksums(directory, env!("CARGO_BIN_EXE_lowr"), &flags);
    assert_eq!(expected.lines().count(), FUNCTIONS, "clang's program stopped early, with seed {seed}");
    let mut actual = actual.lines();
    for (expected, function) in expected.lines().zip(&functions) {
        assert!(actual.next() == Some(expected), "seed {seed} differs in {}:\n{function}", directory.display());
    }
}

fn check_seeds(usual: u64, flags: &str) {
    let chosen = std::env::var("LOWR_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("LOWR_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    chosen.unwrap_or(usual..usual + 1).for_each(|seed| check(seed, flags));
}

#[test]
fn optimised() {
    check_seeds(1, "-O2");
}

#[test]
fn unoptimised() {
    check_seeds(2, "-O0");
}

#[test]
fn with_sse4() {
    check_seeds(3, "-O2 -mcpu=x86-64-v2");
}
