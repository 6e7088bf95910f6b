//! Encodes the instructions whose sources may be constants, and checks the limits on those sources.

use crate::description::{Argument, CompositeId, Description, Encoding, Kind, Opcode};
use crate::emit::Fixup;
use crate::mir::Operand;
use smallvec::SmallVec;

/// The code of a source that follows the instruction as a word of its own.
const LITERAL: u64 = 255;
const FIRST_VECTOR_REGISTER: u16 = 256;
const NULL_REGISTER: u16 = 124;
/// `s_nop 0`
pub(super) const NOP: u32 = 0xbf80_0000;

/// The floats that have the codes from 240 on.
const INLINE_FLOATS: [u32; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];

/// The code of a constant that needs no literal, as a source of this many bits.
pub(super) fn inline_constant(number: i64, bits: u32) -> Option<u64> {
    match if bits == 32 { (number as i32).into() } else { number } {
        number @ 0..=64 => Some(128 + number as u64),
        number @ -16..0 => Some(192 + number.unsigned_abs()),
        _ if bits == 32 => INLINE_FLOATS.iter().position(|&float| float == number as u32).map(|at| 240 + at as u64),
        _ => None,
    }
}

fn words(target: &Description, opcode: Opcode) -> &[(&'static str, Option<Argument>)] {
    if let Encoding::Words(words) = &target[opcode].encoding { words } else { &[] }
}

/// How many scalar registers and literals an instruction can read: the width of the constant bus.
pub(super) fn scalar_limit(target: &Description, opcode: Opcode) -> usize {
    let has = |wanted: &str| words(target, opcode).iter().any(|(word, _)| word.starts_with(wanted));
    match has("vop") {
        true => 2 - usize::from(has("one_scalar")) - usize::from(target[opcode].name.starts_with("V_DIV_FMAS")),
        false => usize::MAX,
    }
}

fn source_bits(target: &Description, opcode: Opcode, slot: usize) -> u32 {
    if let Kind::Register(class) = target[opcode].operands[slot].kind { target[class].bits } else { 32 }
}

pub(super) fn check(target: &Description, opcode: Opcode, operands: &[Operand]) -> Result<(), &'static str> {
    let (mut literal, mut scalars) = (None, SmallVec::<[_; 3]>::new());
    for &(word, argument) in words(target, opcode) {
        let Some(Argument::Operand(slot)) = argument.filter(|_| word.starts_with("src")) else { continue };
        let (operand, bits) = (operands[usize::from(slot)], source_bits(target, opcode, slot.into()));
        match operand {
            Operand::Reg(register) => {
                let is_scalar = |number| number < FIRST_VECTOR_REGISTER && number != NULL_REGISTER;
                let register = register.reg.phys().filter(|&register| is_scalar(target[register].number));
                scalars.extend(register.filter(|register| !scalars.contains(register)));
            }
            Operand::Imm(number) if inline_constant(number, bits).is_some() => {}
            Operand::Imm(number) if !if bits == 32 { -1 << 31..1 << 32 } else { 0..1 << 31 }.contains(&number) => {
                return Err("its literal does not fit in a word");
            }
            _ if literal.replace(operand).is_some_and(|other| other != operand) => return Err("it has two literals"),
            _ => {}
        }
    }
    if scalars.len() + usize::from(literal.is_some()) > scalar_limit(target, opcode) {
        return Err("it reads more scalar registers and literals than the constant bus carries");
    }
    // Its amount is a 16-bit operand, whose constants are not those of a word.
    let is_large = |amount: &Operand| amount.as_imm().is_some_and(|amount| !(-16..=64).contains(&amount));
    if target[opcode].name.starts_with("V_ALIGNBIT") && operands.get(3).is_some_and(is_large) {
        return Err("its amount is too large");
    }
    if &*target[opcode].name == "S_WAITCNT" && operands[0].as_imm().is_some_and(|counts| counts & 8 != 0) {
        return Err("it sets a reserved bit, which its text cannot show");
    }
    let is_export = words(target, opcode).first().is_some_and(|(word, _)| *word == "export");
    if is_export && operands[0].as_imm().and_then(export_name).is_none() {
        return Err("this processor has no such target for exports");
    }
    Ok(())
}

/// The bits that a format always has, where its opcode, its destination and its sources go, and its size in bytes.
fn layout(format: &str) -> (u64, u32, u32, [u32; 3], usize) {
    match format {
        "sop1" => (0x17d << 23, 8, 16, [0; 3], 4),
        "sop2" => (2 << 30, 23, 16, [0, 8, 0], 4),
        "sopc" => (0x17e << 23, 16, 0, [0, 8, 0], 4),
        "vop1" => (0x3f << 25, 9, 17, [0; 3], 4),
        "vop2" => (0, 25, 17, [0, 9, 0], 4),
        _ => (0x35 << 26, 16, 0, [32, 41, 50], 8),
    }
}

pub(super) fn encode(
    target: &Description,
    opcode: Opcode,
    operands: &[Operand],
    code: &mut Vec<u8>,
    fixups: &mut Vec<Fixup>,
) {
    let &[(format, Some(Argument::Number(number))), ref fields @ ..] = words(target, opcode) else { return };
    if format == "export" {
        return code.extend(encode_export(target, operands, number as u64).to_le_bytes());
    }
    let (fixed, opcode_at, result_at, sources_at, size) = layout(format);
    let (mut word, mut literal) = (fixed | (number as u64) << opcode_at, None);
    for &(field, argument) in fields {
        let Some(Argument::Operand(slot)) = argument else { continue };
        let (operand, position) = (operands[usize::from(slot)], usize::from(field.as_bytes()[field.len() - 1] & 3));
        let value = plain_value(target, operand);
        word |= match (field, operand) {
            ("dst", _) => (value & 0xff) << result_at,
            ("mask", _) => value << 8,
            ("mods0" | "mods1" | "mods2", _) => (value & 1) << (61 + position) | (value >> 1) << (8 + position),
            ("src1", _) if format == "vop2" => (value & 0xff) << sources_at[1],
            (_, Operand::Reg(_)) => value << sources_at[position],
            _ => {
                let bits = source_bits(target, opcode, slot.into());
                let inline = operand.as_imm().and_then(|number| inline_constant(number, bits));
                literal = literal.or(inline.is_none().then_some(operand));
                inline.unwrap_or(LITERAL) << sources_at[position]
            }
        };
    }
    code.extend(&word.to_le_bytes()[..size]);
    if let Some(to @ Operand::Symbol { modifier, .. }) = literal {
        let (relocation, is_relative) = match &*target[modifier].name {
            "got32_lo" => (8, true),
            "got32_hi" => (9, true),
            "rel32_lo" => (10, true),
            "rel32_hi" => (11, true),
            _ => (6, false),
        };
        fixups.push(Fixup { offset: code.len() as u32, bytes: 4, to, relocation, is_relative, addend: 0 });
    }
    code.extend(literal.into_iter().flat_map(|literal| (plain_value(target, literal) as u32).to_le_bytes()));
}

/// A register's number, or an immediate.
fn plain_value(target: &Description, operand: Operand) -> u64 {
    let register = operand.as_reg().and_then(|register| register.reg.phys());
    register.map_or(operand.as_imm().unwrap_or(0) as u64, |register| target[register].number.into())
}

fn encode_export(target: &Description, operands: &[Operand], done: u64) -> u64 {
    let value = |at: usize| plain_value(target, operands[at]);
    let sources = (0..4).filter(|at| value(7) >> at & 1 != 0).map(|at| (value(1 + at) & 0xff) << (32 + 8 * at));
    sources.sum::<u64>() | 0x3e << 26 | done << 11 | value(0) << 4 | value(7)
}

pub(super) fn export_name(number: i64) -> Option<String> {
    match number {
        0..8 => Some(format!("mrt{number}")),
        8 => Some("mrtz".into()),
        12..=16 => Some(format!("pos{}", number - 12)),
        20 => Some("prim".into()),
        _ => None,
    }
}

pub(super) fn write_composite(
    target: &Description,
    composite: CompositeId,
    fields: &[Operand],
    out: &mut Vec<u8>,
    write: &mut dyn FnMut(&Operand, &mut Vec<u8>),
) {
    let first = fields[0].as_imm().unwrap_or(0);
    if &*target[composite].name == "counts" {
        return out.extend(super::waits::Counts::unpack(first).to_string().bytes());
    }
    out.extend(export_name(first).unwrap_or_default().bytes());
    for (at, source) in fields[1..5].iter().enumerate() {
        out.extend(if at == 0 { &b" "[..] } else { b", " });
        if plain_value(target, fields[7]) >> at & 1 != 0 { write(source, out) } else { out.extend(b"off") }
    }
}
