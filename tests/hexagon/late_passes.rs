//! Random functions in physical registers go through every pass after allocation. Their blocks begin and end alike, and
//! an operand is `undef` on the paths that give its register no value, so merging and hoisting must reconcile the two.
//! Every path is also interpreted here, with `None` for what an `undef` operand gave.

use crate::{folder, link_and_run, lowr, seed};
use fastrand::Rng;
use std::fmt::Write;
use std::ops::Range;

const FUNCTIONS: usize = 100;
/// Branches test these bits of `r0`, and each function is called with all their combinations.
const BITS: usize = 4;
/// The words at `r1`. The first half is for loads and stores, and the second receives the registers at the end.
const WORDS: usize = 16;
const WORKING: Range<usize> = 2..10;

#[derive(Clone, Copy)]
enum Op {
    Constant(u32),
    Copy,
    Add,
    /// It has no predicated form.
    Multiply,
    Load(usize),
    Store(usize),
    CopyPair,
    Combine,
    StorePair(usize),
}

/// A register or a pair, as the numbers of its words.
type Words = Range<usize>;

#[derive(Clone)]
struct Step {
    op: Op,
    to: Words,
    /// Each with whether it is `undef`.
    sources: Vec<(Words, bool)>,
}

#[derive(Clone, Copy)]
enum Exit {
    Return,
    Jump(usize),
    /// To the first block if this bit is set.
    Branch(usize, [usize; 2]),
}

struct Block {
    /// One bit for each register that all paths here define.
    defined: u32,
    steps: Vec<Step>,
    exit: Exit,
}

fn mask(words: &Words) -> u32 {
    (1 << words.end) - (1 << words.start)
}

fn name(words: &Words) -> String {
    if words.len() == 2 { format!("$d{}", words.start / 2) } else { format!("$r{}", words.start) }
}

impl Step {
    fn random(random: &mut Rng) -> Step {
        let at = random.usize(..WORDS / 2);
        let (op, to, sources): (_, _, &[usize]) = match random.usize(..12) {
            0 => (Op::Constant(random.u32(..) >> random.u32(..32)), 1, &[]),
            1..=3 => (Op::Copy, 1, &[1]),
            4 | 5 => (Op::Add, 1, &[1, 1]),
            6 => (Op::Multiply, 1, &[1, 1]),
            7 => (Op::Load(at), 1, &[]),
            8 => (Op::Store(at), 0, &[1]),
            9 => (Op::CopyPair, 2, &[2]),
            10 => (Op::Combine, 2, &[1, 1]),
            _ => (Op::StorePair(at & !1), 0, &[2]),
        };
        let mut words = |count: usize| {
            let first = random.usize(WORKING) & !usize::from(count == 2);
            first..first + count
        };
        Step { op, to: words(to), sources: sources.iter().map(|&count| (words(count), false)).collect() }
    }

    fn text(&self) -> String {
        let source = |(words, is_undef): &(Words, bool)| {
            format!("{}renamable {}", if *is_undef { "undef " } else { "" }, name(words))
        };
        let sources = self.sources.iter().map(source).collect::<Vec<_>>().join(", ");
        let value = match self.op {
            Op::Store(at) => return format!("S2_storeri_io $r1, {}, {sources} :: (store (s32))", 4 * at),
            Op::StorePair(at) => return format!("S2_storerd_io $r1, {}, {sources} :: (store (s64))", 4 * at),
            Op::Load(at) => format!("L2_loadri_io $r1, {} :: (load (s32))", 4 * at),
            Op::Constant(number) => format!("A2_tfrsi {}", number as i32),
            Op::Copy | Op::CopyPair => format!("COPY {sources}"),
            Op::Add => format!("A2_add {sources}"),
            Op::Multiply => format!("M2_mpyi {sources}"),
            Op::Combine => format!("A2_combinew {sources}"),
        };
        format!("renamable {} = {value}", name(&self.to))
    }

    fn run(&self, registers: &mut [Option<u32>], memory: &mut [Option<u32>]) {
        let words = self.sources.iter().flat_map(|(words, is_undef)| words.clone().map(move |at| (at, is_undef)));
        let read: Vec<_> = words.map(|(at, is_undef)| registers[at].filter(|_| !is_undef)).collect();
        let both = |op: fn(u32, u32) -> u32| vec![read[0].zip(read[1]).map(|(a, b)| op(a, b))];
        let result = match self.op {
            Op::Store(at) | Op::StorePair(at) => return memory[at..at + read.len()].copy_from_slice(&read),
            Op::Load(at) => vec![memory[at]],
            Op::Constant(number) => vec![Some(number)],
            Op::Copy | Op::CopyPair => read,
            Op::Add => both(u32::wrapping_add),
            Op::Multiply => both(u32::wrapping_mul),
            Op::Combine => vec![read[1], read[0]],
        };
        registers[self.to.clone()].copy_from_slice(&result);
    }
}

/// Adds blocks that lead on to the one after them: one block, or a branch around one or two such regions.
fn add_region(random: &mut Rng, exits: &mut Vec<Exit>, depth: u32) {
    let head = exits.len();
    exits.push(Exit::Jump(head + 1));
    if depth == 0 || random.usize(..3) == 0 {
        return;
    }
    add_region(random, exits, depth - 1);
    let second = exits.len();
    if random.usize(..3) != 0 {
        add_region(random, exits, depth - 1);
        exits[second - 1] = Exit::Jump(exits.len());
    }
    let mut both = [head + 1, second];
    random.shuffle(&mut both);
    exits[head] = Exit::Branch(random.usize(..BITS), both);
    exits.push(Exit::Jump(exits.len() + 1));
}

fn random_exits(random: &mut Rng) -> Vec<Exit> {
    let mut exits = Vec::new();
    (0..2).for_each(|_| add_region(random, &mut exits, 2));
    exits.push(Exit::Return);
    // One more edge, which the nesting does not foresee.
    let from = random.usize(..exits.len());
    if let Exit::Jump(to) = exits[from]
        && to + 1 < exits.len()
    {
        exits[from] = Exit::Branch(random.usize(..BITS), [to, random.usize(to + 1..exits.len())]);
    }
    exits
}

fn random_function(random: &mut Rng) -> Vec<Block> {
    let some = |random: &mut Rng, most| (0..random.usize(..=most)).map(|_| Step::random(random)).collect::<Vec<_>>();
    let empty = |exit| Block { defined: u32::MAX, steps: Vec::new(), exit };
    let mut blocks: Vec<_> = random_exits(random).into_iter().map(empty).collect();
    let tails: Vec<_> = blocks.iter().map(|_| some(random, 4)).collect();
    let load = |to: usize| Step { op: Op::Load(to - WORKING.start), to: to..to + 1, sources: Vec::new() };
    (blocks[0].defined, blocks[0].steps) = (0b11, WORKING.filter(|_| random.bool()).map(load).collect());
    for at in 0..blocks.len() {
        let Block { defined, steps, exit } = &mut blocks[at];
        steps.extend(some(random, 2));
        let successors = match *exit {
            Exit::Return => Vec::new(),
            Exit::Jump(to) => {
                steps.extend_from_slice(&tails[to]);
                vec![to]
            }
            Exit::Branch(_, both) => both.to_vec(),
        };
        let publish = |from: usize| Step {
            op: Op::Store(WORDS / 2 + from - WORKING.start),
            to: 0..0,
            sources: vec![(from..from + 1, false)],
        };
        steps.extend(WORKING.filter(|_| successors.is_empty() && random.usize(..4) != 0).map(publish));
        let mut defined = *defined;
        for step in steps {
            for (words, is_undef) in &mut step.sources {
                *is_undef = mask(words) & !defined != 0 || random.usize(..24) == 0;
            }
            defined |= mask(&step.to);
        }
        let head = some(random, 1);
        for to in successors {
            blocks[to].defined &= defined;
            blocks[to].steps.clone_from(&head);
        }
    }
    blocks
}

fn text(blocks: &[Block], number: usize) -> String {
    let mut text = format!("---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n");
    for (at, block) in blocks.iter().enumerate() {
        let live = (0..WORKING.end).filter(|at| block.defined >> at & 1 != 0).map(|at| format!("$r{at}"));
        writeln!(text, "  bb.{at}:\n    liveins: {}", live.collect::<Vec<_>>().join(", ")).unwrap();
        block.steps.iter().for_each(|step| writeln!(text, "    {}", step.text()).unwrap());
        let exit = match block.exit {
            Exit::Return => "PS_jmpret $r31".to_owned(),
            Exit::Jump(to) => format!("J2_jump %bb.{to}"),
            Exit::Branch(bit, [yes, no]) => format!(
                "$p{0} = S2_tstbit_i $r0, {bit}\n    J2_jumpt $p{0}, %bb.{yes}, implicit-def $pc\n    J2_jump %bb.{no}",
                bit % 2
            ),
        };
        writeln!(text, "    {exit}, implicit-def $pc").unwrap();
    }
    text + "...\n"
}

fn first_word(at: usize) -> u32 {
    (at as u32 + 1).wrapping_mul(0x9e37_79b9)
}

/// The memory that a call leaves.
fn interpret(blocks: &[Block], argument: usize) -> Vec<Option<u32>> {
    let mut memory: Vec<_> = (0..WORDS).map(|at| Some(first_word(at))).collect();
    let (mut registers, mut at) = ([None; WORKING.end], 0);
    loop {
        blocks[at].steps.iter().for_each(|step| step.run(&mut registers, &mut memory));
        at = match blocks[at].exit {
            Exit::Return => return memory,
            Exit::Jump(to) => to,
            Exit::Branch(bit, both) => both[!argument >> bit & 1],
        };
    }
}

/// Gives each call fresh memory, and writes all of that out.
fn driver() -> String {
    let words: String = (0..WORDS).map(|at| format!(".word {}\n", first_word(at))).collect();
    let (calls, step) = (FUNCTIONS << BITS, 4 * WORDS);
    let mut text = format!(".data\n.p2align 3\nmemory:\n.rept {calls}\n{words}.endr\n.text\n.globl _start\n_start:\n");
    for call in 0..calls {
        let (number, argument) = (call >> BITS, call % (1 << BITS));
        writeln!(text, "r0 = #{argument}\nr1 = ##memory+{}\ncall f{number}", call * step).unwrap();
    }
    writeln!(text, "r0 = #1\nr1 = ##memory\nr2 = ##{}\nr6 = #64\ntrap0(#1)", calls * step).unwrap();
    text + "r0 = #0\nr6 = #94\ntrap0(#1)\n"
}

#[test]
fn every_path_keeps_its_meaning() {
    let (mut random, folder) = (Rng::with_seed(seed()), folder("late-passes"));
    let functions: Vec<_> = (0..FUNCTIONS).map(|_| random_function(&mut random)).collect();
    let mir: String = functions.iter().enumerate().map(|(number, blocks)| text(blocks, number)).collect();
    std::fs::write(folder.join("input.mir"), mir).unwrap();
    let statistics = lowr(&folder, "-start-before=machine-cp -stats -filetype=obj input.mir -o code.o");
    let events = [
        "reads forwarded",
        "instructions hoisted",
        "tails merged",
        "missing values defined",
        "triangles converted",
        "diamonds converted",
    ];
    for event in events {
        assert!(statistics.contains(event), "the functions are too easy: no {event}\n{statistics}");
    }
    let printed = link_and_run(&folder, &driver());
    assert_eq!(printed.len(), 4 * WORDS * (FUNCTIONS << BITS));
    for (call, memory) in printed.chunks(4 * WORDS).enumerate() {
        let (number, argument) = (call >> BITS, call % (1 << BITS));
        let actual = memory.chunks(4).map(|bytes| u32::from_le_bytes(bytes.try_into().unwrap()));
        for (at, (expected, actual)) in interpret(&functions[number], argument).into_iter().zip(actual).enumerate() {
            assert_eq!(expected.unwrap_or(actual), actual, "word {at} after f{number}({argument}) in {folder:?}");
        }
    }
}
