//! Loops whose bundles hold virtual registers, more of them than the machine has, go through the allocator and
//! `machine-cp`.

use crate::{folder, link_and_run, lowr, seed};
use fastrand::Rng;
use std::fmt::Write;

const LOOPS: usize = 12;
const TRIPS: u32 = 5;
const PASSES: &str = "phi-node-elimination,twoaddressinstruction,register-coalescer,greedy,machine-cp,virtregrewriter";

#[derive(Clone, Copy)]
enum Op {
    Add,
    Xor,
    /// `to += a * b`, which has a tie.
    Accumulate,
    /// `to = a << 32 | b`, for a pair.
    Combine,
    /// The high half of the pair `a`, plus `b`.
    AddHigh,
}

enum Step {
    /// Each member is `to = op(a, b)`. All read before any writes.
    Bundle(Vec<(Op, [usize; 3])>, bool),
    Copy(usize, usize),
    /// Destroys the registers that a callee may.
    Call,
    /// Skips this many of the next steps when the variable is odd.
    Skip(usize, usize),
}

/// The first `pairs` variables have 64 bits.
struct Loop {
    pairs: usize,
    count: usize,
    steps: Vec<Step>,
}

impl Loop {
    fn random(random: &mut Rng) -> Loop {
        let (pairs, count) = (random.usize(1..5), random.usize(20..48));
        let (mut steps, word) = (Vec::new(), |random: &mut Rng| random.usize(pairs..count));
        let member = |random: &mut Rng, may_multiply: bool| match random.usize(..5) {
            0 if may_multiply => (Op::Accumulate, [word(random), word(random), word(random)]),
            1 => (Op::Combine, [random.usize(..pairs), word(random), word(random)]),
            2 => (Op::AddHigh, [word(random), random.usize(..pairs), word(random)]),
            choice => ([Op::Add, Op::Xor][choice % 2], [word(random), word(random), word(random)]),
        };
        for _ in 0..random.usize(2..6) {
            let length = random.usize(2..10);
            steps.extend(random.bool().then(|| Step::Skip(word(random), length)));
            steps.extend((0..length).map(|_| match random.usize(..8) {
                0 => Step::Call,
                1 | 2 => Step::Copy(word(random), word(random)),
                _ => {
                    let mut members: Vec<_> = (0..random.usize(2..=4)).map(|at| member(random, at < 2)).collect();
                    members.sort_by_key(|&(_, [to, ..])| to);
                    members.dedup_by_key(|&mut (_, [to, ..])| to);
                    Step::Bundle(members, random.bool())
                }
            }));
        }
        Loop { pairs, count, steps }
    }

    fn run(&self, argument: u32) -> u32 {
        let start = |at: usize| u64::from(argument.wrapping_add(at as u32 * 77));
        let mut values: Vec<u64> = (0..self.count).map(start).collect();
        for _ in 0..TRIPS {
            let mut steps = self.steps.iter();
            while let Some(step) = steps.next() {
                match *step {
                    Step::Bundle(ref members, _) => {
                        let old = values.clone();
                        for &(op, [to, a, b]) in members {
                            let value = match op {
                                Op::Add => old[a] + old[b],
                                Op::Xor => old[a] ^ old[b],
                                Op::Accumulate => old[to] + old[a] * old[b],
                                Op::Combine => old[a] << 32 | old[b],
                                Op::AddHigh => (old[a] >> 32) + old[b],
                            };
                            values[to] = if to < self.pairs { value } else { value & 0xffff_ffff };
                        }
                    }
                    Step::Copy(to, from) => values[to] = values[from],
                    Step::Skip(test, length) if values[test] & 1 != 0 => _ = steps.nth(length - 1),
                    Step::Call | Step::Skip(..) => {}
                }
            }
        }
        values.iter().fold(0, |hash, &value| hash.rotate_left(3) ^ value as u32)
    }
}

/// Writes one loop as MIR in SSA form.
struct Writer<'a> {
    source: &'a Loop,
    text: String,
    names: Vec<String>,
    registers: usize,
    block: usize,
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "    {line}").unwrap();
    }

    fn fresh(&mut self, class: &str) -> String {
        self.registers += 1;
        format!("%{}:{class}", self.registers)
    }

    fn fresh_like(&mut self, variable: usize) -> String {
        self.fresh(if variable < self.source.pairs { "doubleregs" } else { "intregs" })
    }

    fn define(&mut self, class: &str, value: &str) -> String {
        let name = self.fresh(class);
        self.line(&format!("{name} = {value}"));
        name
    }

    fn next_block(&mut self) {
        self.block += 1;
        writeln!(self.text, "  bb.{}:", self.block).unwrap();
    }

    fn bundle(&mut self, members: &[(Op, [usize; 3])], has_header: bool) {
        let (old, mut lines, mut header) = (self.names.clone(), Vec::new(), Vec::new());
        for &(op, [to, a, b]) in members {
            let (first, second) = (&old[a], &old[b]);
            let value = match op {
                Op::Add => format!("A2_add {first}, {second}"),
                Op::Xor => format!("A2_xor {first}, {second}"),
                Op::Accumulate => format!("M2_maci {}, {first}, {second}", old[to]),
                Op::Combine => format!("A2_combinew {first}, {second}"),
                Op::AddHigh => format!("A2_add {}, {second}", first.replace(':', ".isub_hi:")),
            };
            self.names[to] = self.fresh_like(to);
            header.push(format!("implicit-def {}, implicit {first}, implicit {second}", self.names[to]));
            lines.push(format!("{} = {value}", self.names[to]));
        }
        if has_header {
            lines.insert(0, format!("BUNDLE {}", header.join(", ")));
        }
        match &lines[..] {
            [only] => self.line(only),
            _ => self.line(&format!("{} {{\n      {}\n    }}", lines[0], lines[1..].join("\n      "))),
        }
    }

    fn steps(&mut self, mut steps: &[Step]) {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            match *step {
                Step::Bundle(ref members, has_header) => self.bundle(members, has_header),
                Step::Copy(to, from) => self.names[to] = self.define("intregs", &format!("COPY {}", self.names[from])),
                Step::Call => {
                    self.line("J2_call &spoil, hexagoncsr, implicit-def $pc, implicit-def $r31, implicit $r29")
                }
                Step::Skip(test, length) => {
                    let (old, head) = (self.names.clone(), self.block);
                    let is_odd = self.define("predregs", &format!("S2_tstbit_i {}, 0", old[test]));
                    self.line(&format!("J2_jumpt {is_odd}, %bb.{}, implicit-def $pc", head + 2));
                    self.next_block();
                    self.steps(&steps[..length]);
                    self.next_block();
                    for (at, old) in old.iter().enumerate() {
                        let (new, joined) = (self.names[at].clone(), self.fresh_like(at));
                        self.line(&format!("{joined} = PHI {old}, %bb.{head}, {new}, %bb.{}", head + 1));
                        self.names[at] = joined;
                    }
                    steps = &steps[length..];
                }
            }
        }
    }

    fn write(mut self, number: usize) -> String {
        let argument = self.define("intregs", "COPY $r0");
        let mut starts: Vec<_> = (0..self.source.count)
            .map(|at| self.define("intregs", &format!("A2_addi {argument}, {}", at * 77)))
            .collect();
        for start in &mut starts[..self.source.pairs] {
            *start = self.define("doubleregs", &format!("A4_combineir 0, {start}"));
        }
        starts.push(self.define("intregs", &format!("A2_tfrsi {TRIPS}")));
        self.next_block();
        let entry = std::mem::take(&mut self.text);
        let phis: Vec<_> = (0..starts.len()).map(|at| self.fresh_like(at)).collect();
        self.names = phis.clone();
        self.steps(&self.source.steps);
        let left = self.define("intregs", &format!("A2_addi {}, -1", self.names[self.source.count]));
        let is_done = self.define("predregs", &format!("C2_cmpeqi {left}, 0"));
        self.names[self.source.count] = left;
        self.line(&format!("J2_jumpf {is_done}, %bb.1, implicit-def $pc"));
        let phi = |at: usize| {
            format!("    {} = PHI {}, %bb.0, {}, %bb.{}\n", phis[at], starts[at], self.names[at], self.block)
        };
        let phis: String = (0..phis.len()).map(phi).collect();
        self.next_block();
        let mut hash = self.define("intregs", "A2_tfrsi 0");
        for at in 0..self.source.count {
            let low = self.names[at].replace(":double", ".isub_lo:double");
            let rotated = self.define("intregs", &format!("S6_rol_i_r {hash}, 3"));
            hash = self.define("intregs", &format!("A2_xor {rotated}, {low}"));
        }
        self.line(&format!("$r0 = COPY {hash}\n    PS_jmpret $r31, implicit-def $pc, implicit $r0"));
        let head = format!("---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r0\n");
        format!("{head}{entry}{phis}{}...\n", self.text)
    }
}

/// The loops, and a program that exits with 0 or with one more than the number of the first that is wrong.
fn sources(seed: u64) -> (String, String) {
    let (mut random, mut mir) = (Rng::with_seed(seed), String::new());
    let spoiled: String = (0..16).chain([28]).map(|register| format!("r{register} = #-1\n")).collect();
    let mut driver =
        format!(".globl _start, spoil\nspoil:\n{spoiled}jumpr r31\nexit:\nr0 = r16\nr6 = #94\ntrap0(#1)\n_start:\n");
    for number in 0..LOOPS {
        let (source, argument) = (Loop::random(&mut random), random.u32(..));
        mir +=
            &Writer { source: &source, text: String::new(), names: Vec::new(), registers: 0, block: 0 }.write(number);
        let expected = source.run(argument) as i32;
        writeln!(driver, "r16 = #{}\nr0 = ##{argument}\ncall f{number}", number + 1).unwrap();
        writeln!(driver, "p0 = cmp.eq(r0,##{expected})\nif (!p0) jump exit").unwrap();
    }
    (mir, driver + "r16 = #0\njump exit\n")
}

/// Returns the statistics of the first run.
fn check(name: &str, first: &str, second: &str) -> String {
    let (folder, (mir, driver)) = (folder(name), sources(seed()));
    std::fs::write(folder.join("loops.mir"), mir).unwrap();
    let statistics = lowr(&folder, &format!("{first} -stats loops.mir -o allocated.mir"));
    lowr(&folder, &format!("{second} -filetype=obj allocated.mir -o code.o"));
    link_and_run(&folder, &driver);
    statistics
}

#[test]
fn greedy_allocator_and_copy_propagation() {
    let statistics = check("greedy", &format!("-run-pass={PASSES}"), "-start-after=virtregrewriter");
    for event in ["live ranges spilled", "copies made between pieces", "reads forwarded"] {
        assert!(statistics.contains(event), "the loops are too easy: no {event}\n{statistics}");
    }
}

#[test]
fn copy_propagation_and_scheduling_before_allocation() {
    let passes = "phi-node-elimination,twoaddressinstruction,machine-cp,machine-scheduler,greedy,machine-cp";
    check("early", &format!("-run-pass={passes}"), "-start-before=virtregrewriter");
}

#[test]
fn fast_allocator() {
    check("fast", "-regalloc=fast -stop-after=regallocfast", "-start-after=regallocfast");
}
