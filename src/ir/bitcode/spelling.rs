//! How text spells names, strings, and what bitcode holds as numbers.

use super::Outcome;

pub(super) const CASTS: &str =
    "trunc,zext,sext,fptoui,fptosi,uitofp,sitofp,fptrunc,fpext,ptrtoint,inttoptr,bitcast,addrspacecast,ptrtoaddr";
pub(super) const INTEGER_OPERATIONS: &str = "add,sub,mul,udiv,sdiv,urem,srem,shl,lshr,ashr,and,or,xor";
pub(super) const FLOAT_OPERATIONS: &str = "fadd,fsub,fmul,?,fdiv,?,frem";
pub(super) const ORDERINGS: &str = "?,unordered,monotonic,acquire,release,acq_rel,seq_cst";
pub(super) const ATOMIC_OPERATIONS: &str = "xchg,add,sub,and,nand,or,xor,max,min,umax,umin,fadd,fsub,fmax,fmin,\
    uinc_wrap,udec_wrap,usub_cond,usub_sat,fmaximum,fminimum";

/// Flags, from the lowest bit.
pub(super) const WRAPPING: &[&str] = &[" nuw", " nsw"];
pub(super) const FAST_MATH: &[&str] = &[" fast", " nnan", " ninf", " nsz", " arcp", " contract", " afn", " reassoc"];
pub(super) const ADDRESSING: &[&str] = &[" inbounds", " nusw", " nuw"];

/// The word at this position in a list. A question mark holds the place of a number that means nothing.
pub(super) fn word(list: &'static str, number: u64) -> Outcome<&'static str> {
    let found = list.split(',').nth(number as usize).filter(|&word| word != "?");
    found.ok_or_else(|| {
        format!("{number} is not the number of a word like `{}`", list.rsplit(',').next().unwrap_or(list))
    })
}

pub(super) fn flags(names: &[&str], bits: u64) -> String {
    names.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, name)| *name).collect()
}

pub(super) fn word_if(field: u64, word: &'static str) -> &'static str {
    if field == 0 { "" } else { word }
}

/// The opcode and the predicate.
pub(super) fn comparison(predicate: u64) -> Outcome<(&'static str, &'static str)> {
    Ok(match predicate.checked_sub(32) {
        Some(integer) => ("icmp", word("eq,ne,ugt,uge,ult,ule,sgt,sge,slt,sle", integer)?),
        None => ("fcmp", word("false,oeq,ogt,oge,olt,ole,one,ord,uno,ueq,ugt,uge,ult,ule,une,true", predicate)?),
    })
}

pub(super) fn convention(number: u64) -> String {
    let name = match number {
        0 => return String::new(),
        8..=21 => word(
            "fastcc,coldcc,ghccc,?,?,anyregcc,preserve_mostcc,preserve_allcc,swiftcc,cxx_fast_tlscc,tailcc,\
            cfguard_checkcc,swifttailcc,preserve_nonecc",
            number - 8,
        ),
        _ => word(
            "x86_64_sysvcc,win64cc,x86_vectorcallcc,?,?,x86_intrcc,?,?,?,amdgpu_vs,amdgpu_gs,amdgpu_ps,amdgpu_cs,\
            amdgpu_kernel,x86_regcallcc,?,?,?,?,?,?,?,amdgpu_gfx",
            number.wrapping_sub(78),
        ),
    };
    name.map_or_else(|_| format!(" cc{number}"), |name| format!(" {name}"))
}

/// The field is the logarithm plus one, or zero.
pub(super) fn alignment(before: &str, field: u64) -> Outcome<String> {
    match field {
        0 => Ok(String::new()),
        1..=33 => Ok(format!("{before} align {}", 1u64 << (field - 1))),
        _ => Err("an alignment is above 4 GiB".into()),
    }
}

pub(super) fn address_space(space: u64) -> String {
    if space == 0 { String::new() } else { format!(" addrspace({space})") }
}

pub(super) fn bytes(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}

fn escape(bytes: &[u8], is_plain: impl Fn(u8) -> bool, text: &mut String) {
    let digit = |value: u8| char::from(b"0123456789ABCDEF"[usize::from(value)]);
    for &byte in bytes {
        if is_plain(byte) { text.push(byte.into()) } else { text.extend(['\\', digit(byte >> 4), digit(byte & 15)]) }
    }
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    escape(bytes, |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\', &mut text);
    text + "\""
}

pub(super) fn name(sigil: char, bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    match str::from_utf8(bytes) {
        Ok(text) if bytes.iter().all(is_plain) && text.starts_with(|first: char| !first.is_ascii_digit()) => {
            format!("{sigil}{text}")
        }
        _ => format!("{sigil}{}", quoted(bytes)),
    }
}
