//! Takes seeded random functions over partly defined tuples through coalescing and allocation with few registers, with
//! every pass verified and proved. `TUPLE_SEED` and `TUPLE_COUNT` pick other functions.

use fastrand::Rng;
use std::fmt::Write;
use std::process::Command;

const FEW_REGISTERS: &str = "lowr-target 1\ninclude \"amdgpu.target\"\nreserved vgpr48..vgpr251 sgpr56..sgpr104\n";

/// A tuple that the function assigns again and again. The same lanes always have values.
#[derive(Clone)]
struct Variable {
    is_vector: bool,
    lanes: usize,
    defined: u32,
    register: usize,
}

fn class(is_vector: bool, lanes: usize) -> String {
    match (is_vector, lanes) {
        (true, 1) => "vgpr_32".into(),
        (false, 1 | 2) => format!("sreg_{}", 32 * lanes),
        _ => format!("{}_{}", if is_vector { "vreg" } else { "sgpr" }, 32 * lanes),
    }
}

fn index(first: usize, lanes: usize) -> String {
    (first..first + lanes).map(|lane| format!("sub{lane}")).collect::<Vec<_>>().join("_")
}

fn bits(first: usize, lanes: usize) -> u32 {
    ((1 << lanes) - 1) << first
}

struct Writer {
    rng: Rng,
    variables: Vec<Variable>,
    blocks: Vec<String>,
    registers: usize,
}

impl Writer {
    fn line(&mut self, text: &str) {
        writeln!(self.blocks.last_mut().unwrap(), "    {text}").unwrap();
    }

    fn new_register(&mut self) -> usize {
        self.registers += 1;
        self.registers - 1
    }

    fn define(&mut self, is_vector: bool, lanes: usize, text: &str) -> usize {
        let register = self.new_register();
        self.line(&format!("%{register}:{} = {text}", class(is_vector, lanes)));
        register
    }

    /// Some lanes of a variable of this bank, of which at least those in `needed` have values.
    fn part(&mut self, is_vector: bool, lanes: usize, needed: u32) -> Option<String> {
        (0..8).find_map(|_| {
            let from =
                self.rng.choice(&self.variables).filter(|from| from.is_vector == is_vector && from.lanes >= lanes)?;
            let first = self.rng.usize(..=from.lanes - lanes);
            let fits = (is_vector || first.is_multiple_of(lanes.min(4))) && needed << first & !from.defined == 0;
            let suffix = if lanes == from.lanes { String::new() } else { format!(".{}", index(first, lanes)) };
            fits.then(|| format!("%{}{suffix}", from.register))
        })
    }

    fn word(&mut self, is_vector: bool) -> String {
        let (number, own) = (self.rng.u8(..40), if is_vector { "%2" } else { "%1" });
        let [a, b] = [0; 2].map(|_| self.part(is_vector, 1, 1).unwrap_or(own.into()));
        let text = match (self.rng.u8(..5), is_vector) {
            (0, _) => return a,
            (1, true) => format!("V_MOV_B32_e32 {number}, implicit $exec"),
            (1, false) => format!("S_MOV_B32 {number}"),
            (2, true) => format!("COPY {}", self.word(false)),
            (_, true) => format!("V_SUB_U32_e64 {a}, {b}, 0, implicit $exec"),
            (_, false) => format!("S_MUL_I32 {a}, {b}"),
        };
        format!("%{}", self.define(is_vector, 1, &text))
    }

    /// A new value with the lanes that a variable must have, built from words and from parts of other tuples.
    fn sequence(&mut self, Variable { is_vector, lanes, defined, .. }: Variable) -> usize {
        let (mut parts, mut first) = (Vec::new(), 0);
        while first < lanes {
            let length = self
                .rng
                .choice([1, 1, 2, 4, 8])
                .filter(|&run| run < lanes && first + run <= lanes && (is_vector || first % run == 0));
            let run = length.and_then(|run| Some((run, self.part(is_vector, run, defined >> first & bits(0, run))?)));
            let (length, source) = match run {
                Some((length, source)) => (length, Some(source)),
                None if defined >> first & 1 != 0 => (1, Some(self.word(is_vector))),
                None => (1, self.rng.bool().then(|| format!("%{}", self.define(is_vector, 1, "IMPLICIT_DEF")))),
            };
            parts.extend(source.map(|source| format!("{source}, %subreg.{}", index(first, length))));
            first += length;
        }
        self.define(is_vector, lanes, &format!("REG_SEQUENCE {}", parts.join(", ")))
    }

    fn store(&mut self, is_vector: bool, lanes: usize, part: &str) {
        let data =
            if is_vector { part.into() } else { format!("%{}", self.define(true, lanes, &format!("COPY {part}"))) };
        let (size, offset) = (["DWORD", "DWORDX2", "DWORDX3", "DWORDX4"][lanes - 1], 16 * self.rng.u32(..200));
        self.line(&format!("GLOBAL_STORE_{size}_SADDR %2, {data}, %0, {offset}, 0, implicit $exec"));
    }

    fn statement(&mut self) {
        let at = self.rng.usize(..self.variables.len());
        let own @ Variable { is_vector, lanes, defined, register } = self.variables[at].clone();
        let (lane, count) = (self.rng.usize(..lanes), self.rng.choice([1, 2, 4]).unwrap());
        self.variables[at].register = match self.rng.u8(..6) {
            0 if let Some(source) = self.part(is_vector, lanes, defined) => {
                self.define(is_vector, lanes, &format!("COPY {source}"))
            }
            1 if let Some(part) = self.part(is_vector, count, bits(0, count)) => {
                return self.store(is_vector, count, &part);
            }
            2 if let Some(pair) = self.part(is_vector, 2, 3).filter(|_| lanes > 2) => {
                let text = match is_vector {
                    true => format!("V_LSHLREV_B64_e64 3, {pair}, implicit $exec"),
                    false => format!("S_LSHL_B64 {pair}, 3, implicit-def $scc"),
                };
                let (shifted, index) = (self.define(is_vector, 2, &text), index(lane.min(lanes - 2) & !1, 2));
                self.define(is_vector, lanes, &format!("INSERT_SUBREG %{register}, %{shifted}, %subreg.{index}"))
            }
            3 | 4 => {
                let word = self.word(is_vector);
                self.define(is_vector, lanes, &format!("INSERT_SUBREG %{register}, {word}, %subreg.sub{lane}"))
            }
            _ => self.sequence(own),
        };
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..self.rng.u8(1..5) {
            match self.rng.u8(..if depth == 0 { 1 } else { 4 }) {
                2 => self.guard(depth - 1),
                3 => self.repeat(depth - 1),
                _ => (0..3).for_each(|_| self.statement()),
            }
        }
    }

    /// Ends a block with a test and, at last, a branch. Gives its number.
    fn test(&mut self) -> usize {
        let word = self.word(false);
        self.line(&format!("S_CMP_LT_U32 {word}, %1, implicit-def $scc"));
        self.blocks.push(String::new());
        self.blocks.len() - 2
    }

    fn branch(&mut self, from: usize, to: usize) {
        writeln!(self.blocks[from], "    S_CBRANCH_SCC1 %bb.{to}, implicit $scc").unwrap();
    }

    fn guard(&mut self, depth: u32) {
        let (head, before) = (self.test(), self.variables.clone());
        self.region(depth);
        let last = self.blocks.len() - 1;
        self.blocks.push(String::new());
        self.branch(head, last + 1);
        for (at, old) in before.iter().enumerate() {
            let text = format!("PHI %{}, %bb.{head}, %{}, %bb.{last}", old.register, self.variables[at].register);
            if old.register != self.variables[at].register {
                self.variables[at].register = self.define(old.is_vector, old.lanes, &text);
            }
        }
    }

    fn repeat(&mut self, depth: u32) {
        let (header, before, first) = (self.blocks.len(), self.variables.clone(), self.registers);
        self.blocks.push(String::new());
        (0..before.len()).for_each(|at| self.variables[at].register = self.new_register());
        self.region(depth);
        let last = self.test();
        self.branch(last, header);
        for ((phi, old), new) in (first..).zip(&before).zip(&self.variables) {
            let (class, [old, new]) = (class(old.is_vector, old.lanes), [old.register, new.register]);
            self.blocks[header]
                .insert_str(0, &format!("    %{phi}:{class} = PHI %{old}, %bb.{}, %{new}, %bb.{last}\n", header - 1));
        }
    }
}

fn function(seed: u64) -> String {
    let mut writer =
        Writer { rng: Rng::with_seed(seed), variables: Vec::new(), blocks: vec![String::new()], registers: 0 };
    writer.line("liveins: $sgpr0_sgpr1, $sgpr2, $vgpr0");
    for (is_vector, lanes, name) in [(false, 2, "sgpr0_sgpr1"), (false, 1, "sgpr2"), (true, 1, "vgpr0")] {
        writer.define(is_vector, lanes, &format!("COPY ${name}"));
    }
    for _ in 0..writer.rng.u8(5..12) {
        let is_vector = writer.rng.u8(..3) > 0;
        let lanes = writer.rng.choice([2, 2, if is_vector { 3 } else { 2 }, 4, 4, 8, 8, 16]).unwrap();
        let defined = (writer.rng.u32(..) | writer.rng.u32(..) | 1 << writer.rng.usize(..lanes)) & bits(0, lanes);
        let variable = Variable { is_vector, lanes, defined, register: 0 };
        let register = writer.sequence(variable.clone());
        writer.variables.push(Variable { register, ..variable });
    }
    writer.repeat(2);
    for Variable { is_vector, lanes, defined, register } in writer.variables.clone() {
        for lane in (0..lanes).filter(|lane| defined >> lane & 1 != 0) {
            if writer.rng.u8(..4) > 0 {
                writer.store(is_vector, 1, &format!("%{register}.sub{lane}"));
            }
        }
    }
    writer.line("S_ENDPGM 0");
    let body: String =
        writer.blocks.iter().enumerate().map(|(number, text)| format!("  bb.{number}:\n{text}")).collect();
    format!("---\nname: seed{seed}\ntracksRegLiveness: true\nbody: |\n{body}...\n")
}

#[test]
fn partly_defined_tuples_are_allocated_and_proved() {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, folder) = (number("TUPLE_SEED", 0), std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("tuples"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("few.target"), FEW_REGISTERS).unwrap();
    std::fs::write(folder.join("in.mir"), (first..first + number("TUPLE_COUNT", 40)).map(function).collect::<String>())
        .unwrap();
    let ran = Command::new(std::env::var("LOWR").unwrap_or(env!("CARGO_BIN_EXE_lowr").into()))
        .args(["-target-file=few.target", "in.mir", "-o", "out.mir", "-stop-after=stack-slot-coloring", "-stats"])
        .args(["-verify-machineinstrs", "-check-passes"])
        .current_dir(folder)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&ran.stderr);
    println!("{report}");
    assert!(ran.status.success() && report.contains(" proved, 0 unknown, 0 refuted"));
    for event in
        ["greedy - spills", "copies coalesced", "operands marked undefined", "registers with independent lanes"]
    {
        assert!(report.contains(event), "no function has {event}");
    }
}
