//! Turns an x86-64 instruction into bytes: prefixes, opcode, ModRM, SIB, displacement and immediate.
//!
//! The description gives each instruction these words, in any order:
//!
//! | Word | Says |
//! |---|---|
//! | `size(n)` | The operand size in bits, 32 if not given; 16 and 64 need a prefix |
//! | `lock`, `prefix(byte)` | A prefix; 0 is none |
//! | `opcode(n)` | The opcode with its escape bytes, such as `0x0f38f2` |
//! | `sized(n)` | The same, with the low bit cleared at size 8 |
//! | `plus(x)` | A register or condition that is added to the opcode |
//! | `reg(x)`, `rm(x)` | The two halves of ModRM; `rm` can be an address |
//! | `vex(x)` | A VEX prefix, with its register |
//! | `imm(x)`, `imm8(x)` to `imm64(x)` | The immediate; plain `imm` has the operand size, up to 32 bits |
//! | `rel8(x)`, `rel32(x)` | A place, counted from the instruction's end |
//! | `relaxable` | A linker may rewrite it to bypass the GOT |

mod syntax;

use super::Hooks;
use crate::description::{
    Argument, CompositeId, Description, Encoding, Instruction, ModifierId, Opcode, PhysReg, Slot,
};
use crate::emit::{EmitHooks, Fixup, Syntax};
use crate::mir::Operand;
use object::elf;

/// Bits of a register's `number`, besides the three that go into a field.
const EXTENDED: u8 = 0x08;
const NEEDS_REX: u8 = 0x10;
const INSTRUCTION_POINTER: u8 = 0x20;

/// As `rm`, a SIB byte follows; as an index, there is none.
const ESCAPE: u8 = 4;
/// As `rm` or a base, with no displacement asked for, there is a 32-bit one instead of the register.
const NO_BASE: u8 = 5;

#[derive(Clone, Copy)]
struct Address {
    base: Option<u8>,
    scale: u8,
    index: Option<u8>,
    offset: Operand,
    segment: Option<u8>,
}

#[derive(Clone, Copy, Default)]
enum Rm {
    #[default]
    Absent,
    Register(u8),
    Memory(Address),
}

#[derive(Clone, Copy)]
struct Immediate {
    value: Operand,
    /// 0 stands for the operand size.
    bytes: u8,
    is_relative: bool,
}

/// An instruction's words with its operands filled in.
#[derive(Clone, Copy, Default)]
struct Parts {
    size: u8,
    is_locked: bool,
    prefix: u8,
    opcode: u32,
    is_sized: bool,
    plus: u8,
    reg: u8,
    rm: Rm,
    vex: Option<u8>,
    immediate: Option<Immediate>,
    is_relaxable: bool,
}

fn physical(operand: &Operand) -> Option<PhysReg> {
    operand.as_reg()?.reg.phys()
}

impl Address {
    #[inline(always)]
    fn new(target: &Description, fields: &[Operand]) -> Address {
        let fields = &fields[..5];
        let number = |field: usize| physical(&fields[field]).map(|register| target[register].number as u8);
        let scale = fields[1].as_imm().unwrap_or(1) as u8;
        Address { base: number(0), scale, index: number(2), offset: fields[3], segment: number(4) }
    }
}

/// What a word does with its argument.
#[derive(Clone, Copy)]
enum Role {
    Size,
    Lock,
    Prefix,
    Opcode { is_sized: bool },
    Plus,
    Reg,
    Rm,
    Vex,
    Immediate { bytes: u8, is_relative: bool },
    Relaxable,
}

impl Role {
    fn of(word: &str) -> Role {
        let immediate = |bytes, is_relative| Role::Immediate { bytes, is_relative };
        match word {
            "size" => Role::Size,
            "lock" => Role::Lock,
            "prefix" => Role::Prefix,
            "opcode" | "sized" => Role::Opcode { is_sized: word == "sized" },
            "plus" => Role::Plus,
            "reg" => Role::Reg,
            "rm" => Role::Rm,
            "vex" => Role::Vex,
            "imm" => immediate(0, false),
            "imm8" => immediate(1, false),
            "imm16" => immediate(2, false),
            "imm32" => immediate(4, false),
            "imm64" => immediate(8, false),
            "rel8" => immediate(1, true),
            "rel32" => immediate(4, true),
            "relaxable" => Role::Relaxable,
            _ => unreachable!("`{word}` is not a word of x86-64's encodings"),
        }
    }
}

/// An instruction's words, with those that name no operand applied already.
struct Template {
    fixed: Parts,
    /// The two commonest words have places of their own.
    reg: Option<Slot>,
    address: Option<Slot>,
    open: Vec<(Role, Slot)>,
}

impl Template {
    #[cold]
    fn new(target: &Description, info: &Instruction) -> Template {
        let Encoding::Words(words) = &info.encoding else { unreachable!("the emitter encodes all other kinds") };
        let mut template = Template { fixed: Parts::default(), reg: None, address: None, open: Vec::new() };
        for &(word, argument) in words {
            match (Role::of(word), argument.unwrap_or(Argument::Number(0))) {
                (role, Argument::Number(number)) => template.fixed.apply(target, role, &Operand::Imm(number)),
                (Role::Rm, Argument::Operand(slot)) if info.address.is_some_and(|(_, first)| first == slot) => {
                    template.address = Some(slot);
                }
                (Role::Reg, Argument::Operand(slot)) => template.reg = Some(slot),
                (role, Argument::Operand(slot)) => template.open.push((role, slot)),
            }
        }
        template
    }
}

impl Parts {
    #[inline(always)]
    fn gather(target: &Description, opcode: Opcode, operands: &[Operand]) -> Parts {
        let prepared = target[opcode].prepared.get_or_init(|| Box::new(Template::new(target, &target[opcode])));
        let template: &Template = prepared.downcast_ref().expect("a target has one encoder");
        let mut parts = template.fixed;
        if let Some(slot) = template.reg {
            parts.apply(target, Role::Reg, &operands[usize::from(slot)]);
        }
        if let Some(slot) = template.address {
            parts.rm = Rm::Memory(Address::new(target, &operands[slot.into()..]));
        }
        template.open.iter().for_each(|&(role, slot)| parts.apply(target, role, &operands[usize::from(slot)]));
        if let Some(immediate) = parts.immediate.as_mut().filter(|immediate| immediate.bytes == 0) {
            immediate.bytes = if matches!(parts.size, 8 | 16) { parts.size / 8 } else { 4 };
        }
        parts
    }

    #[inline(always)]
    fn apply(&mut self, target: &Description, role: Role, &value: &Operand) {
        let number = || match value {
            Operand::Imm(number) => number as u32,
            _ => physical(&value).map_or(0, |register| target[register].number.into()),
        };
        match role {
            Role::Size => self.size = number() as u8,
            Role::Lock => self.is_locked = true,
            Role::Prefix => self.prefix = number() as u8,
            Role::Opcode { is_sized } => (self.opcode, self.is_sized) = (self.opcode + number(), is_sized),
            // A condition takes all four bits, where a register leaves its highest to the REX prefix.
            Role::Plus if matches!(value, Operand::Imm(_)) => self.opcode += number(),
            Role::Plus => self.plus = number() as u8,
            Role::Reg => self.reg = number() as u8,
            Role::Rm => self.rm = Rm::Register(number() as u8),
            Role::Vex => self.vex = Some(number() as u8),
            Role::Immediate { bytes, is_relative } => self.immediate = Some(Immediate { value, bytes, is_relative }),
            Role::Relaxable => self.is_relaxable = true,
        }
    }

    /// The REX prefix, or 0 if none is needed.
    fn rex(&self) -> u8 {
        let (base, index) = match self.rm {
            Rm::Absent => (self.plus, 0),
            Rm::Register(number) => (number, 0),
            Rm::Memory(address) => (address.base.unwrap_or(0), address.index.unwrap_or(0)),
        };
        let bits = u8::from(self.size == 64) << 3
            | (self.reg & EXTENDED) >> 1
            | (index & EXTENDED) >> 2
            | (base & EXTENDED) >> 3;
        if bits != 0 || (self.reg | base) & NEEDS_REX != 0 { 0x40 | bits } else { 0 }
    }

    fn write_prefixes_and_opcode(&self, rex: u8, code: &mut Vec<u8>) {
        let mut push_unless_zero = |byte: u8| {
            if byte != 0 {
                code.push(byte);
            }
        };
        if let Rm::Memory(Address { segment: Some(prefix), .. }) = self.rm {
            push_unless_zero(prefix);
        }
        let [_, first_escape, escape, opcode] = self.opcode.to_be_bytes();
        if let Some(register) = self.vex {
            let map = if first_escape == 0 { 1 } else { 2 + u8::from(escape == 0x3a) };
            let prefix = [0x66, 0xf3, 0xf2].iter().position(|&byte| byte == self.prefix).map_or(0, |at| at as u8 + 1);
            code.extend([0xc4, !rex << 5 | map, (rex & 8) << 4 | (!register & 15) << 3 | prefix]);
        } else {
            let (size, lock) = (if self.size == 16 { 0x66 } else { 0 }, if self.is_locked { 0xf0 } else { 0 });
            if size | lock | self.prefix | escape == 0 {
                push_unless_zero(rex);
            } else {
                [size, lock, self.prefix, rex, first_escape, escape].into_iter().for_each(push_unless_zero);
            }
        }
        code.push(opcode - u8::from(self.is_sized && self.size == 8) + (self.plus & 7));
    }
}

struct Output<'a> {
    target: &'a Description,
    code: &'a mut Vec<u8>,
    fixups: &'a mut Vec<Fixup>,
}

impl Output<'_> {
    /// ModRM and SIB have the same three fields.
    fn triple(&mut self, high: u8, middle: u8, low: u8) {
        self.code.push(high << 6 | (middle & 7) << 3 | low & 7);
    }

    /// `after` is how many bytes of the instruction follow a relative field.
    #[inline(always)]
    fn field(
        &mut self,
        value: Operand,
        bytes: u8,
        after: Option<u8>,
        relocation: impl FnOnce(&Self) -> elf::RelocationType,
    ) {
        if !matches!(value, Operand::Imm(_)) {
            let (offset, relocation) = (self.code.len() as u32, relocation(self).0);
            let addend = after.map_or(0, |after| -i32::from(bytes + after));
            self.fixups.push(Fixup { offset, bytes, to: value, relocation, is_relative: after.is_some(), addend });
        }
        let end = self.code.len() + usize::from(bytes);
        self.code.extend_from_slice(&value.as_imm().unwrap_or(0).to_le_bytes());
        self.code.truncate(end);
    }

    fn address(&mut self, parts: &Parts, rex: u8, address: Address) {
        if address.base == Some(INSTRUCTION_POINTER) {
            self.triple(0, parts.reg, NO_BASE);
            let after = parts.immediate.map_or(0, |immediate| immediate.bytes);
            return self.field(address.offset, 4, Some(after), |this| match this.modifier(address.offset) {
                "gotpcrel" if !parts.is_relaxable => elf::R_X86_64_GOTPCREL,
                "gotpcrel" if rex != 0 => elf::R_X86_64_REX_GOTPCRELX,
                "gotpcrel" => elf::R_X86_64_GOTPCRELX,
                "plt" => elf::R_X86_64_PLT32,
                "gottpoff" => elf::R_X86_64_GOTTPOFF,
                "tlsgd" => elf::R_X86_64_TLSGD,
                "tlsld" => elf::R_X86_64_TLSLD,
                _ => elf::R_X86_64_PC32,
            });
        }
        let (mode, bytes) = match (address.base, address.offset.as_imm()) {
            (None, _) => (0, 4),
            (Some(base), Some(0)) if base & 7 != NO_BASE => (0, 0),
            (_, Some(-128..128)) => (1, 1),
            _ => (2, 4),
        };
        match (address.base, address.index) {
            (Some(base), None) if base & 7 != ESCAPE => self.triple(mode, parts.reg, base),
            (base, index) => {
                self.triple(mode, parts.reg, ESCAPE);
                let scale = index.map_or(0, |_| address.scale.trailing_zeros() as u8);
                self.triple(scale, index.unwrap_or(ESCAPE), base.unwrap_or(NO_BASE));
            }
        }
        self.field(address.offset, bytes, None, |this| match this.modifier(address.offset) {
            "tpoff" => elf::R_X86_64_TPOFF32,
            "dtpoff" => elf::R_X86_64_DTPOFF32,
            _ => elf::R_X86_64_32S,
        });
    }

    fn immediate(&mut self, parts: &Parts, Immediate { value, bytes, is_relative }: Immediate) {
        // The processor sign-extends the immediate of a 64-bit operation and of `push`, which has no size.
        let is_extended = matches!(parts.size, 0 | 64);
        self.field(value, bytes, is_relative.then_some(0), |_| match (bytes, is_relative) {
            (1, true) => elf::R_X86_64_PC8,
            (_, true) => elf::R_X86_64_PLT32,
            (1, _) => elf::R_X86_64_8,
            (2, _) => elf::R_X86_64_16,
            (4, _) if is_extended => elf::R_X86_64_32S,
            (4, _) => elf::R_X86_64_32,
            _ => elf::R_X86_64_64,
        });
    }

    fn modifier(&self, operand: Operand) -> &str {
        let modifier = if let Operand::Symbol { modifier, .. } = operand { modifier } else { ModifierId::NONE };
        &self.target[modifier].name
    }
}

/// The instruction of each length that the processor manuals recommend for doing nothing.
const NOPS: [&[u8]; 10] = [
    b"\x90",
    b"\x66\x90",
    b"\x0f\x1f\0",
    b"\x0f\x1f\x40\0",
    b"\x0f\x1f\x44\0\0",
    b"\x66\x0f\x1f\x44\0\0",
    b"\x0f\x1f\x80\0\0\0\0",
    b"\x0f\x1f\x84\0\0\0\0\0",
    b"\x66\x0f\x1f\x84\0\0\0\0\0",
    b"\x66\x2e\x0f\x1f\x84\0\0\0\0\0",
];

impl EmitHooks for Hooks {
    fn encode(
        &self,
        target: &Description,
        opcode: Opcode,
        operands: &[Operand],
        code: &mut Vec<u8>,
        fixups: &mut Vec<Fixup>,
    ) {
        let parts = Parts::gather(target, opcode, operands);
        let rex = parts.rex();
        parts.write_prefixes_and_opcode(rex, code);
        let mut output = Output { target, code, fixups };
        match parts.rm {
            Rm::Absent => {}
            Rm::Register(number) => output.triple(3, parts.reg, number),
            Rm::Memory(address) => output.address(&parts, rex, address),
        }
        if let Some(immediate) = parts.immediate {
            output.immediate(&parts, immediate);
        }
    }

    fn syntax(&self) -> Option<&dyn Syntax> {
        Some(self)
    }

    fn pad(&self, mut bytes: usize, code: &mut Vec<u8>) {
        while bytes > 0 {
            let nop = NOPS[bytes.min(NOPS.len()) - 1];
            code.extend_from_slice(nop);
            bytes -= nop.len();
        }
    }

    /// Writes `segment:offset(base,index,scale)`, less the parts that say nothing.
    fn write_composite(
        &self,
        _: &Description,
        _: CompositeId,
        fields: &[Operand],
        out: &mut Vec<u8>,
        write: &mut dyn FnMut(&Operand, &mut Vec<u8>),
    ) {
        let [base, scale, index, offset, segment, ..] = fields else { unreachable!("an address has five fields") };
        let is_present = |field| physical(field).is_some();
        let has_registers = is_present(base) || is_present(index);
        if is_present(segment) {
            write(segment, out);
            out.push(b':');
        }
        if *offset != Operand::Imm(0) || !has_registers {
            write(offset, out);
        }
        if !has_registers {
            return;
        }
        out.push(b'(');
        if is_present(base) {
            write(base, out);
        }
        let scaled = [index, scale].into_iter().filter(|&field| is_present(index) && *field != Operand::Imm(1));
        for field in scaled {
            out.push(b',');
            write(field, out);
        }
        out.push(b')');
    }
}
