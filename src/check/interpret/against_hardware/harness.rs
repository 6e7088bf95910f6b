//! For each machine, the assembly around the instructions under test.
//!
//! The program reads a record from standard input into `state`, loads every register from it, and jumps to the case that
//! it names. The case goes on at `fell` or `branched`, which store the registers and write the record out.

use crate::description::{Description, PhysReg};

/// The address of `state`, here and in the interpreter.
pub const STATE: u64 = 0x60_0000;
/// A record is a header, the memory that instructions access, and a slot for each register.
pub const BRANCHED: usize = 8;
pub const ARENA: std::ops::Range<usize> = 16..80;
pub const SLOT: usize = 16;

pub struct Harness {
    pub target: &'static str,
    pub clang_flags: &'static str,
    /// Empty for the host.
    pub emulator: &'static str,
    /// The classes whose registers the state has, and other registers.
    classes: &'static [&'static str],
    more: &'static [&'static str],
    /// The harness works with these itself.
    scratch: &'static [&'static str],
    /// Instructions whose results depend on their own address, which is 0 in the interpreter.
    pub untried: &'static [&'static str],
    /// The instruction by which a case leaves, given a symbol.
    pub leave: &'static str,
    /// The bits of a register that exist.
    pub mask: fn(&str) -> u128,
    /// Whether an instruction can have this immediate, where its operand's range is wider than that.
    pub allows: fn(&str, i64) -> bool,
    /// The bits of each register in which an instruction is known to differ from its meaning.
    pub inexact: fn(&str) -> u128,
    /// The machine wants ones above a narrower value in a register, and leaves them there.
    pub fills_with_ones: bool,
    /// How to load and to store a register, given its name, its syntax, its size in bytes and its offset in `state`.
    transfer: fn(&str, &str, u32, usize) -> [String; 2],
    /// `LOADS`, `STORES`, `SIZE` and `LOG` stand for those moves, the size of a record and the logarithm of a pointer's.
    text: &'static str,
}

const X86_64: Harness = Harness {
    target: "x86-64",
    clang_flags: "--target=x86_64-linux-gnu",
    emulator: "",
    classes: &["gr64", "vr128"],
    // They go first, while there is a stack.
    more: &["eflags"],
    scratch: &["rip"],
    untried: &[],
    leave: "TAILJMPd64",
    mask: |name| if name == "eflags" { 0x8c5 } else { u128::MAX },
    allows: |_, _| true,
    // When these leave a 32-bit register as it is, they do not clear the rest of it either.
    inexact: |name| {
        if ["CDQ", "BSF32", "BSR32", "LCMPXCHG32"].iter().any(|start| name.starts_with(start)) {
            u128::MAX << 32
        } else {
            0
        }
    },
    fills_with_ones: false,
    transfer: |name, syntax, bytes, at| match (name, if bytes == 16 { "movups" } else { "movq" }) {
        ("eflags", _) => [format!("pushq state+{at}; popfq"), format!("movq $stack, %rsp; pushfq; popq state+{at}")],
        (_, op) => [format!("{op} state+{at}, {syntax}"), format!("{op} {syntax}, state+{at}")],
    },
    text: "
        _start: movl $0, %eax; movl $0, %edi; movl $state, %esi; movl $SIZE, %edx; syscall
            testq %rax, %rax; jnz 1f; movl $60, %eax; syscall
        1:  movl state, %eax; movq cases(,%rax,8), %rax; movq %rax, stack; movq $stack, %rsp
            LOADS
            jmpq *stack
        branched: movb $1, state+8
        fell: STORES
            movl $1, %eax; movl $1, %edi; movl $state, %esi; movl $SIZE, %edx; syscall
            jmp _start
        .data; .zero 64; stack: .zero 8",
};

const MIPS: Harness = Harness {
    target: "mips",
    clang_flags: "--target=mips-linux-gnu -march=mips32r2 -fno-pic",
    emulator: "qemu-mips",
    classes: &["gpr32", "afgr64"],
    more: &["hi0", "lo0", "fcc0"],
    scratch: &["zero", "k0", "k1", "ra"],
    untried: &[],
    leave: "JAL",
    mask: |_| u128::MAX,
    allows: |_, _| true,
    inexact: |_| 0,
    fills_with_ones: false,
    transfer: |name, syntax, bytes, at| match name {
        "hi0" | "lo0" => [format!("lw $k1, {at}($k0); mt{name:.2} $k1"), format!("mf{name:.2} $k1; sw $k1, {at}($k0)")],
        "fcc0" => [format!("lbu $k1, {at}($k0); ctc1 $k1, $25"), format!("cfc1 $k1, $25; sb $k1, {at}($k0)")],
        _ => ["l", "s"].map(|op| format!("{op}{} {syntax}, {at}($k0)", if bytes == 8 { "dc1" } else { "w" })),
    },
    text: "
        .set noat
        _start: li $2, 4003; li $4, 0; la $5, state; li $6, SIZE; syscall
            bnez $2, 1f; li $2, 4001; syscall
        1:  la $k0, state; lw $ra, 0($k0); sll $ra, $ra, 2; la $k1, cases; addu $ra, $ra, $k1; lw $ra, 0($ra)
            LOADS
            jr $ra
        branched: li $k1, 1; sb $k1, 8($k0)
        fell: STORES
            li $2, 4004; li $4, 1; la $5, state; li $6, SIZE; syscall
            b _start",
};

const RISCV64: Harness = Harness {
    target: "riscv64",
    clang_flags: "--target=riscv64-linux-gnu -march=rv64gc -mno-relax",
    emulator: "qemu-riscv64",
    classes: &["gpr", "fpr64"],
    more: &[],
    scratch: &["x0", "x1", "x3", "x4"],
    untried: &[],
    leave: "PseudoCALL",
    mask: |_| u128::MAX,
    allows: |name, n| name != "C_LUI" || (1..32).contains(&n) || n >= 0xfffe0,
    inexact: |_| 0,
    fills_with_ones: true,
    transfer: |name, syntax, bytes, at| {
        let (bank, size) = (if name.starts_with('f') { "f" } else { "" }, if bytes == 8 { "d" } else { "w" });
        ["l", "s"].map(|op| format!("{bank}{op}{size} {syntax}, {at}(gp)"))
    },
    text: "
        _start: li a7, 63; li a0, 0; la a1, state; li a2, SIZE; ecall
            bnez a0, 1f; li a7, 93; ecall
        1:  la gp, state; lw ra, 0(gp); slli ra, ra, LOG; la tp, cases; add ra, ra, tp; lw ra, 0(ra)
            LOADS
            jr ra
        branched: li tp, 1; sb tp, 8(gp)
        fell: STORES
            li a7, 64; li a0, 1; la a1, state; li a2, SIZE; ecall
            j _start",
};

const HEXAGON: Harness = Harness {
    target: "hexagon",
    clang_flags: "--target=hexagon-unknown-linux-musl -mcpu=hexagonv67",
    emulator: "qemu-hexagon",
    classes: &["intregs", "predregs"],
    more: &[],
    scratch: &["r31"],
    untried: &["C4_addipc"],
    leave: "J2_call",
    mask: |name| if name.starts_with('p') { 0xff } else { u128::MAX },
    allows: |_, _| true,
    inexact: |_| 0,
    fills_with_ones: false,
    transfer: |name, _, _, at| match format!("memw(##state+{at})") {
        slot if name.starts_with('p') => [format!("r28 = {slot}\n{name} = r28"), format!("r28 = {name}\n{slot} = r28")],
        slot => [format!("{name} = {slot}"), format!("{slot} = {name}")],
    },
    text: "
        _start: r6 = #63; r0 = #0; r1 = ##state; r2 = ##SIZE; trap0(#1)
            p0 = cmp.eq(r0, #0); if (!p0) jump 1f; r6 = #93; trap0(#1)
        1:  r31 = memw(##state); r31 = memw(r31<<#2+##cases)
            LOADS
            jumpr r31
        branched: r28 = #1; memb(##state+8) = r28
        fell: STORES
            r6 = #64; r0 = #1; r1 = ##state; r2 = ##SIZE; trap0(#1)
            jump _start",
};

pub const HARNESSES: [Harness; 6] = [
    X86_64,
    MIPS,
    Harness {
        target: "mipsel",
        clang_flags: "--target=mipsel-linux-gnu -march=mips32r2 -fno-pic",
        emulator: "qemu-mipsel",
        ..MIPS
    },
    RISCV64,
    Harness {
        target: "riscv32",
        clang_flags: "--target=riscv32-unknown-elf -march=rv32gc -mabi=ilp32d -mno-relax",
        emulator: "qemu-riscv32",
        ..RISCV64
    },
    HEXAGON,
];

impl Harness {
    pub fn is_scratch(&self, name: &str) -> bool {
        self.scratch.contains(&name)
    }

    /// In the order of their slots.
    pub fn registers(&self, target: &Description) -> Vec<PhysReg> {
        let more = target.registers.ids().filter(|&register| self.more.contains(&&*target[register].name));
        let classes = target.classes.iter().filter(|class| self.classes.contains(&&*class.name));
        let all = more.chain(classes.flat_map(|class| class.registers.iter().copied()));
        all.filter(|&register| !self.is_scratch(&target[register].name)).collect()
    }

    pub fn assembly(&self, target: &Description, cases: usize) -> String {
        let registers = self.registers(target);
        let transfer = |(at, &register): (usize, &PhysReg)| {
            let register = &target[register];
            (self.transfer)(&register.name, &register.syntax, register.bits.div_ceil(8), ARENA.end + SLOT * at)
        };
        let moves: Vec<_> = registers.iter().enumerate().map(transfer).collect();
        let loads: Vec<_> = moves.iter().map(|[load, _]| load.as_str()).collect();
        let stores: Vec<_> = moves.iter().rev().map(|[_, store]| store.as_str()).collect();
        let (size, word) = (ARENA.end + SLOT * registers.len(), target.pointer.bytes());
        let text = self.text.replace("SIZE", &size.to_string()).replace("LOG", &word.ilog2().to_string());
        let text = text.replace("LOADS", &loads.join("\n")).replace("STORES", &stores.join("\n")).replace("; ", "\n");
        let table: String = (0..cases).map(|case| format!(".{word}byte case{case}\n")).collect();
        format!(
            ".text\n.globl _start\n.globl fell\n.globl branched\n{text}\n.data\n.p2align 3\ncases:\n{table}\
             .section .state,\"aw\"\nstate: .zero {size}\n"
        )
    }
}
