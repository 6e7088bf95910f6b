//! What the assembler cannot learn from the description: addresses, impossible operands, and Intel's dialect, which is
//! rewritten in AT&T's.

use super::{INSTRUCTION_POINTER, Parts, Rm, physical};
use crate::description::{Description, Encoding, Opcode};
use crate::emit::Syntax;
use crate::mir::Operand;
use crate::targets::x86_64::Hooks;

/// Each size of a memory operand, with its suffix for integers, for the x87's floats and for its integers.
const SIZES: [(&str, [&str; 3]); 6] = [
    ("byte", ["b", "?", "?"]),
    ("word", ["w", "", "s"]),
    ("dword", ["l", "s", "l"]),
    ("qword", ["q", "l", "ll"]),
    ("tbyte", ["?", "t", "?"]),
    ("xmmword", ["", "?", "?"]),
];

const PREFIXES: [&str; 7] = ["lock", "rep", "repe", "repz", "repne", "repnz", "notrack"];

impl Syntax for Hooks {
    fn split_composite<'t>(&self, text: &'t str) -> Option<Vec<&'t str>> {
        let (segment, text) = text.split_once(':').filter(|_| text.starts_with('%')).unwrap_or(("", text));
        let inside = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
        let inside = inside.filter(|(_, registers)| registers.trim_start().starts_with(['%', ',']));
        let (offset, registers) = inside.unwrap_or((text, ""));
        let mut registers = registers.splitn(3, ',').map(str::trim);
        let [base, index, scale] = std::array::from_fn(|_| registers.next().unwrap_or_default());
        let or = |text: &'t str, default| if text.trim().is_empty() { default } else { text };
        (!text.is_empty()).then(|| vec![base, or(scale, "1"), index, or(offset, "0"), segment.trim()])
    }

    fn can_encode(&self, target: &Description, opcode: Opcode, operands: &[Operand]) -> bool {
        if !matches!(target[opcode].encoding, Encoding::Words(_)) {
            return true;
        }
        let parts = Parts::gather(target, opcode, operands);
        let registers = || operands.iter().filter_map(physical).map(|register| &target[register]);
        let has_high_byte = registers().any(|register| register.bits == 8 && (4..8).contains(&register.number));
        let pointers = registers().filter(|register| register.number == u16::from(INSTRUCTION_POINTER)).count();
        let is_addressable = match parts.rm {
            Rm::Memory(address) if address.base == Some(INSTRUCTION_POINTER) => {
                pointers == 1 && address.index.is_none()
            }
            Rm::Memory(address) => pointers == 0 && address.scale.is_power_of_two(),
            _ => pointers == 0,
        };
        is_addressable && !(has_high_byte && parts.rex() != 0)
    }

    /// An address made of 32-bit registers is a prefix and the address of the whole ones.
    fn reworded(&self, line: &str) -> Option<String> {
        let open = line.find("(%").or_else(|| line.find("(,"))?;
        let close = open + line[open..].find(')')?;
        let registers = &line[open..close];
        let whole = |part: &str| part.trim_end().trim_end_matches('d').replace("%e", "%r");
        let wide = registers.split(',').map(whole).collect::<Vec<_>>().join(",");
        (wide != registers).then(|| format!("addr32 {}{wide}{}", &line[..open], &line[close..]))
    }

    fn dialect_directives(&self) -> [&'static str; 2] {
        [".intel_syntax noprefix", ".att_syntax"]
    }

    fn operand_in_other_dialect(&self, text: &str) -> String {
        let fields = self.split_composite(text).filter(|_| text.contains(['(', ':']) && !text.starts_with("%st"));
        let Some(&[base, scale, index, offset, segment]) = fields.as_deref() else {
            return text.trim_start_matches(['%', '$']).into();
        };
        let scaled = if index.is_empty() { String::new() } else { format!("{index}*{scale}") };
        let terms: Vec<_> = [base, &scaled, offset].into_iter().filter(|term| !term.is_empty()).collect();
        format!("{segment}{}[{}]", if segment.is_empty() { "" } else { ":" }, terms.join(" + ")).replace('%', "")
    }

    fn readings_of_other_dialect(
        &self,
        line: &str,
        split: &dyn Fn(&str) -> Vec<&str>,
        is_register: &dyn Fn(&str) -> bool,
        is_constant: &dyn Fn(&str) -> bool,
    ) -> Vec<String> {
        let (mnemonic, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let mnemonic = &*mnemonic.to_ascii_lowercase();
        if PREFIXES.contains(&mnemonic) && !PREFIXES.iter().any(|prefix| rest.trim_start().starts_with(prefix)) {
            let readings = self.readings_of_other_dialect(rest, split, is_register, is_constant);
            return readings.iter().map(|reading| format!("{mnemonic} {reading}")).collect();
        }
        let is_branch = mnemonic.starts_with('j') || mnemonic.starts_with("loop") || mnemonic == "call";
        let (mut intel, mut operands) = (Intel { is_register, is_constant, is_branch, suffixes: None }, Vec::new());
        for text in split(rest).into_iter().rev() {
            let Some(operand) = intel.operand(text) else { return Vec::new() };
            operands.push(operand);
        }
        let mnemonics = match (mnemonic, intel.suffixes) {
            ("movzx" | "movsx", Some([suffix, ..])) => vec![format!("{}{suffix}", &mnemonic[..4])],
            ("movsd" | "stosd" | "lodsd" | "scasd" | "cmpsd", _) if operands.is_empty() => {
                vec![format!("{}l", &mnemonic[..4])]
            }
            (_, Some([_, _, suffix])) if mnemonic.starts_with("fi") => vec![format!("{mnemonic}{suffix}")],
            (_, Some([_, suffix, _])) if mnemonic.starts_with('f') => vec![format!("{mnemonic}{suffix}")],
            // The dialects disagree on which of these are reversed.
            _ if mnemonic.starts_with("fsub") || mnemonic.starts_with("fdiv") => Vec::new(),
            (_, Some([suffix, ..])) => vec![format!("{mnemonic}{suffix}"), mnemonic.into()],
            _ => vec![mnemonic.into()],
        };
        mnemonics.iter().map(|mnemonic| format!("{mnemonic} {}", operands.join(", "))).collect()
    }
}

struct Intel<'a> {
    is_register: &'a dyn Fn(&str) -> bool,
    is_constant: &'a dyn Fn(&str) -> bool,
    is_branch: bool,
    /// Those of the size that a memory operand stated.
    suffixes: Option<[&'static str; 3]>,
}

impl Intel<'_> {
    fn register(&self, text: &str) -> Option<String> {
        Some(format!("%{}", text.trim().to_ascii_lowercase())).filter(|name| (self.is_register)(name))
    }

    fn operand(&mut self, text: &str) -> Option<String> {
        let (lower, star) = (text.to_ascii_lowercase(), if self.is_branch { "*" } else { "" });
        let sized = lower
            .split_once(" ptr")
            .and_then(|(size, rest)| Some((SIZES.iter().find(|own| own.0 == size.trim())?, rest)));
        if let Some((&(_, suffixes), rest)) = sized {
            self.suffixes = Some(suffixes);
            return Some(format!("{star}{}", self.address(&text[text.len() - rest.len()..])?));
        }
        Some(match self.register(text) {
            Some(register) => format!("{star}{register}"),
            None if text.contains(['[', ':']) => format!("{star}{}", self.address(text)?),
            None if self.is_branch => text.into(),
            None if lower.starts_with("offset ") => format!("${}", &text["offset ".len()..]),
            None => {
                let mut names = text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '.'));
                let is_number = |word: &str| {
                    word.chars().next().is_none_or(|first| first.is_ascii_digit()) || (self.is_constant)(word)
                };
                if names.all(is_number) { format!("${text}") } else { text.into() }
            }
        })
    }

    fn address(&self, text: &str) -> Option<String> {
        let text = text.replace('[', "+").replace(']', "");
        let (segment, text) = match text.split_once(':') {
            Some((segment, rest)) => (self.register(segment.trim_start_matches(['+', ' ']))? + ":", rest),
            None => (String::new(), &*text),
        };
        let (mut base, mut index, mut offset) = (None, None, String::from("0"));
        for term in text.replace('-', "+-").split('+').filter(|term| !term.trim().is_empty()) {
            let scaled = term.split_once('*').and_then(|(a, b)| {
                [(a, b), (b, a)]
                    .into_iter()
                    .find_map(|(register, scale)| Some(format!("{},{scale}", self.register(register)?)))
            });
            match (self.register(term), scaled) {
                (Some(register), _) if base.is_none() => base = Some(register),
                (Some(register), _) | (_, Some(register)) => index.replace(register).is_none().then_some(())?,
                (None, None) => offset.extend(["+", term]),
            }
        }
        let registers = [base.unwrap_or_default(), index.map_or(String::new(), |index| format!(",{index}"))].concat();
        Some(if registers.is_empty() { segment + &offset } else { format!("{segment}{offset}({registers})") })
    }
}
