//! Writes the operands of inline assembly into its template.

use super::Listing;
use crate::description::{Description, Kind, Letter, PhysReg, Piece, Sort};
use crate::emit::Emitter;
use crate::emit::forms::{Forms, physical};
use crate::mir::{AsmGroup, AsmProperties, AsmRole, Function, Inst, Operand};

/// These print a number or a symbol bare, on every target.
const BARE_LETTERS: [&str; 6] = ["c", "n", "l", "P", "p", "a"];

/// One statement of inline assembly, ready for an assembler.
pub(in crate::emit) struct Expansion {
    pub text: String,
    /// How the text spells each block and symbol among the operands.
    pub spellings: Vec<(String, Operand)>,
}

struct Expander<'a> {
    listing: Listing<'a>,
    operands: &'a [Operand],
    groups: Vec<AsmGroup>,
    is_other_dialect: bool,
    number: usize,
}

impl Emitter<'_> {
    /// `number` counts the function's statements.
    pub(in crate::emit) fn expand(&self, function: &Function, inst: Inst, number: usize) -> Result<Expansion, String> {
        let forms = Forms { target: self.target, features: function.options.features };
        let expander = Expander {
            listing: Listing { emitter: self, function, forms },
            operands: function.operands(inst),
            groups: function.asm_groups(inst).collect(),
            is_other_dialect: function.asm_properties(inst).contains(AsmProperties::OTHER_DIALECT),
            number,
        };
        let is_late = |operand: &Operand| {
            matches!(operand, Operand::Frame(_)) || operand.as_reg().is_some_and(|own| own.reg.virt().is_some())
        };
        if expander.operands.iter().any(is_late) {
            return Err("it still has a virtual register or a stack slot".into());
        }
        let mut text = expander.expand(function.asm_template(inst).ok_or("it has no template")?)?;
        if expander.is_other_dialect {
            let [enter, leave] = self.syntax().ok_or("the target has only one dialect")?.dialect_directives();
            text = format!("{enter}\n\t{text}\n\t{leave}");
        }
        let spelling = |&operand: &Operand| match operand {
            Operand::Block(_) => Some((expander.plain(operand), operand)),
            Operand::Symbol { symbol, .. } => Some(Operand::symbol(symbol, 0)).map(|bare| (expander.plain(bare), bare)),
            _ => None,
        };
        Ok(Expansion {
            text: self.bracketed(&text),
            spellings: expander.operands[1..].iter().filter_map(spelling).collect(),
        })
    }

    /// With the settings in which the target's inline assembly is read.
    pub(in crate::emit) fn bracketed(&self, text: &str) -> String {
        let [before, after] = &self.target.assembler.around;
        [&**before, text, after].iter().filter(|part| !part.is_empty()).map(|part| format!("\t{part}\n")).collect()
    }
}

fn rules_for<'a>(target: &'a Description, letter: &'a str) -> impl Iterator<Item = &'a Letter> {
    target.assembler.letters.iter().filter(move |(own, _)| **own == *letter).map(|(_, rule)| rule)
}

impl Expander<'_> {
    fn expand(&self, mut rest: &str) -> Result<String, String> {
        // Between `$(` and `$)`, which alternative this is.
        let (mut out, mut variant) = (String::new(), None);
        loop {
            let is_shown = variant.is_none_or(|own| own == usize::from(self.is_other_dialect));
            let (plain, after) = rest.split_once('$').unwrap_or((rest, ""));
            out += if is_shown { plain } else { "" };
            if plain.len() == rest.len() {
                return Ok(out);
            }
            let length = match after.as_bytes().first() {
                Some(b'{') => after.find('}').ok_or("a `${` in its template is never closed")? + 1,
                Some(b'$' | b'(' | b'|' | b')') => 1,
                _ => after.bytes().take_while(u8::is_ascii_digit).count(),
            };
            let reference;
            (reference, rest) = after.split_at(length);
            match (reference, variant) {
                ("(", _) => variant = Some(0),
                ("|", Some(own)) => variant = Some(own + 1),
                (")", Some(_)) => variant = None,
                _ if is_shown => out += &self.substitute(reference.trim_start_matches('{').trim_end_matches('}'))?,
                _ => {}
            }
        }
    }

    fn substitute(&self, reference: &str) -> Result<String, String> {
        let (target, function) = (self.listing.forms.target, self.listing.function);
        Ok(match reference {
            "$" if self.is_other_dialect => String::new(),
            "$" | "|" => reference.into(),
            ")" => "}".into(),
            ":uid" => format!("{}{:06}", function.global.0 + 1, self.number),
            ":comment" => target.comment.clone(),
            ":private" => ".L".into(),
            _ => {
                let (number, letter) = reference.split_once(':').unwrap_or((reference, ""));
                let group = number.parse().ok().and_then(|number: usize| self.groups.get(number));
                let text = group.ok_or_else(|| format!("`${reference}` in its template names no operand"))?;
                let text = self.operand(text, letter);
                let text = text.ok_or_else(|| format!("the modifier `{letter}` does not apply to operand {number}"))?;
                match self.listing.emitter.syntax().filter(|_| self.is_other_dialect) {
                    Some(syntax) => syntax.operand_in_other_dialect(&text),
                    None => text,
                }
            }
        })
    }

    fn operand(&self, group: &AsmGroup, letter: &str) -> Option<String> {
        let (target, operands) = (self.listing.forms.target, &self.operands[group.operands.clone()]);
        let rules = |wanted| rules_for(target, wanted);
        let is_bare = BARE_LETTERS.contains(&letter);
        (letter.is_empty() || is_bare || rules(letter).next().is_some()).then_some(())?;
        let (sorts, plain): (&[Sort], _) = match operands[0] {
            _ if group.role == AsmRole::Memory => (&[Sort::Memory], self.memory(operands)?),
            Operand::Reg(_) => {
                let register = self.view(physical(&operands[0])?, rules(letter))?;
                (&[Sort::Register], self.plain(Operand::read(register)))
            }
            Operand::Imm(0) => (&[Sort::Zero, Sort::Number], "0".into()),
            Operand::Imm(number) => {
                (&[Sort::Number], if letter == "n" { number.wrapping_neg() } else { number }.to_string())
            }
            Operand::Block(_) => (&[], self.plain(operands[0])),
            Operand::Symbol { .. } => (&[Sort::Symbol], self.plain(operands[0])),
            _ => return None,
        };
        let form = |letter| {
            rules(letter).find_map(|rule| match rule {
                Letter::Prints(sort, form) if sorts.contains(sort) => Some(&**form),
                _ => None,
            })
        };
        Some(form(letter).or_else(|| form("").filter(|_| !is_bare)).unwrap_or("{}").replace("{}", &plain))
    }

    fn view<'r>(&self, register: PhysReg, rules: impl Iterator<Item = &'r Letter>) -> Option<PhysReg> {
        let target = self.listing.forms.target;
        let mut views = rules.filter(|rule| !matches!(rule, Letter::Prints(..))).peekable();
        if views.peek().is_none() {
            return Some(register);
        }
        views.find_map(|rule| match *rule {
            Letter::View(class) => target.view(register, class),
            Letter::Part(part) => target.sub_register(*target[register].supers.last().unwrap_or(&register), part),
            Letter::Prints(..) => None,
        })
    }

    fn memory(&self, fields: &[Operand]) -> Option<String> {
        let (target, mut out) = (self.listing.forms.target, Vec::new());
        let &[Kind::Composite(address)] = target.assembler.constraint("m") else { return None };
        (fields.len() == target[address].fields.len()).then_some(())?;
        self.listing.write_pieces(&mut out, &[Piece::Composite(address, 0)], fields).ok()?;
        String::from_utf8(out).ok()
    }

    fn plain(&self, operand: Operand) -> String {
        let mut out = Vec::new();
        self.listing.write_operand(&mut out, &operand);
        String::from_utf8_lossy(&out).into_owned()
    }
}
