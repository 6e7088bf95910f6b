//! An instruction's assembly text and encoding. One that C++ has a hand in is left out whole.

use super::draft::{Draft, quoted};
use super::operands::Operands;
use super::patterns::Obstacle;
use super::records::Value;
use rustc_hash::FxHashMap;

/// `None` if the record has none.
type Clause = Result<Option<String>, Obstacle>;

pub(super) fn syntax(record: Value, operands: &Operands) -> Clause {
    let (mut text, variant) = (String::new(), first_variant(record.field("AsmString").text()));
    let mut rest = variant.trim();
    while let Some((before, after)) = rest.split_once('$') {
        text += &plain(before);
        let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
        let name;
        (name, rest) = after.strip_prefix('{').and_then(|inside| inside.split_once('}')).unwrap_or(after.split_at(end));
        if name.is_empty() {
            rest = rest.strip_prefix('$').unwrap_or(rest);
            text.push('$');
            continue;
        }
        let unknown = || ("AsmString".to_owned(), "it names no operand, or passes a modifier to C++".to_owned());
        let (operand, spelled) = operands.find(name).ok_or_else(unknown)?;
        match operand.record.field("PrintMethod").text() {
            "" | "printOperand" => text += &format!("{{{spelled}}}"),
            method => return Err((method.to_owned(), "C++ that prints an operand, so there is no syntax".into())),
        }
    }
    text += &plain(rest);
    Ok((!text.is_empty()).then(|| format!("syntax {}", quoted(&text))))
}

fn plain(text: &str) -> String {
    text.replace('\t', " ").replace("\\{", "{").replace("\\}", "}").replace('{', "{{").replace('}', "}}")
}

/// Takes `a` of each `{a|b}`.
fn first_variant(text: &str) -> String {
    let (mut result, mut depth, mut is_skipping, mut previous) = (String::new(), 0, false, ' ');
    for character in text.chars() {
        match (character, depth) {
            _ if previous == '\\' => result.extend((!is_skipping).then_some(character)),
            ('{', 0) if previous != '$' => depth = 1,
            ('|', 1) => is_skipping = true,
            ('}', 1) => (depth, is_skipping) = (0, false),
            _ => {
                depth += i32::from(depth > 0 && character == '{') - i32::from(depth > 1 && character == '}');
                result.extend((!is_skipping).then_some(character));
            }
        }
        previous = character;
    }
    result
}

/// The names of the formats so far, by their fields.
#[derive(Default)]
pub(super) struct Formats(FxHashMap<String, String>);

impl Formats {
    pub fn encoding(&mut self, record: Value, operands: &Operands, draft: &mut Draft) -> Clause {
        let size = record.field("Size").number().and_then(|bytes| usize::try_from(bytes).ok()?.checked_mul(8));
        let bits: Vec<_> =
            record.field("Inst").items().take(size.filter(|&size| size > 0).unwrap_or(usize::MAX)).collect();
        if record.has("isPseudo") || bits.is_empty() {
            let is_other = record.field("Inst").operator().is_some() && !record.has("isPseudo");
            return if is_other {
                Err(("Inst".into(), "encodings of variable length are not read".into()))
            } else {
                Ok(None)
            };
        }
        if let method @ [_, ..] = record.field("PostEncoderMethod").text().as_bytes() {
            return Err((
                String::from_utf8_lossy(method).into(),
                "C++ that changes an encoding, so there is none".into(),
            ));
        }
        let place = |bit: &Value| bit.field("index").number();
        let continues = |low: &Value, high: &Value| {
            low.field("var").text() == high.field("var").text()
                && place(low).map(|at| at.wrapping_add(1)) == place(high)
        };
        let runs = bits.chunk_by(continues).flat_map(|run| run.chunks(32));
        let fields: Vec<_> = runs.map(|run| field(run, operands)).rev().collect::<Result<_, _>>()?;
        let fresh = format!("{}_format", record.name());
        let name = self.0.entry(fields.join(" ")).or_insert_with_key(|fields| {
            draft.statement(record.name(), format!("format {fresh} = {fields}"));
            fresh
        });
        Ok(Some(format!("encoding {name}")))
    }
}

/// Bits that are all constant or unset, or that follow one another in one operand.
fn field(run: &[Value], operands: &Operands) -> Result<String, Obstacle> {
    let unknown = || ("Inst".to_owned(), "it has bits that are neither constant nor an operand's".to_owned());
    let Some(low) = run[0].field("index").number() else {
        let digit = |bit: &Value| if bit.is_set() { bit.number().ok_or_else(unknown) } else { Ok(0) };
        let value = run.iter().rev().try_fold(0, |high, bit| Ok::<_, Obstacle>(high << 1 | digit(bit)? & 1))?;
        return Ok(format!("{value:#x}:{}", run.len()));
    };
    let (operand, spelled) = operands.find(run[0].field("var").text()).ok_or_else(unknown)?;
    match operand.record.field("EncoderMethod").text() {
        "" if !operand.kind.fields.is_empty() && spelled == operand.name => Err((
            operand.record.name().into(),
            "nothing says how the operand's fields are packed, so there is no encoding".into(),
        )),
        "" => Ok(format!("{spelled}[{low}..{}]", low.saturating_add(run.len() as i64))),
        method => Err((method.to_owned(), "C++ that encodes an operand, so there is no encoding".into())),
    }
}
