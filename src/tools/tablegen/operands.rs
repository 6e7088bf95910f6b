//! An instruction's operands, with their ties. Each kind of operand is declared when it is first met.

use super::draft::Draft;
use super::records::{MOST_NESTING, Value};
use super::registers::value_type;
use rustc_hash::FxHashMap;

/// Words that the description language would not take for the name of a variable.
const KEYWORDS: &[&str] = &["in", "if", "as", "def", "early", "tied", "none", "undef", "for", "when", "unless", "_"];

#[derive(Clone)]
pub(super) struct Kind {
    pub name: String,
    /// Of a composite.
    pub fields: Vec<String>,
    /// It is a register and an immediate, called `base` and `offset`.
    pub is_address: bool,
    is_register: bool,
}

#[derive(Default)]
pub(super) struct Kinds(FxHashMap<String, Kind>);

pub(super) struct Operand<'a> {
    /// As the description has it.
    pub name: String,
    pub record: Value<'a>,
    pub kind: Kind,
    pub is_def: bool,
    is_early: bool,
    tied: Option<String>,
}

#[derive(Default)]
pub(super) struct Operands<'a> {
    pub list: Vec<Operand<'a>>,
    /// By a name in the records: the operand, and the field if it names only one.
    names: FxHashMap<&'a str, (usize, Option<usize>)>,
    pub is_variadic: bool,
}

pub(super) fn variable_name(name: &str) -> String {
    let is_awkward = KEYWORDS.contains(&name) || name.starts_with(|c: char| c.is_ascii_digit());
    format!("{}{name}", if is_awkward { "op_" } else { "" })
}

/// The class of an operand that can only be a register.
pub(super) fn class_of(operand: Value) -> Option<Value> {
    let is_plain = operand.is("RegisterOperand") && operand.field("OperandType").text() == "OPERAND_REGISTER";
    Some(if is_plain { operand.field("RegClass") } else { operand }.in_mode()).filter(|class| class.is("RegisterClass"))
}

/// The C++ that a fragment of a pattern tests, on one line.
pub(super) fn predicate(fragment: Value) -> Option<String> {
    let code = ["ImmediateCode", "PredicateCode"].map(|field| fragment.field(field).text()).concat();
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown = if line.len() > 60 { format!("{}...", &line[..line.floor_char_boundary(57)]) } else { line };
    (!shown.is_empty()).then(|| format!("the C++ predicate `{shown}`"))
}

fn leaves<'a>(operand: Value<'a>, name: &'a str, room: u32) -> Vec<(Value<'a>, &'a str)> {
    match &operand.field("MIOperandInfo").arguments()[..] {
        parts if parts.is_empty() || room == 0 => vec![(operand, name)],
        parts => parts.iter().flat_map(|&(part, name)| leaves(part, name, room / 4)).collect(),
    }
}

impl Kind {
    fn plain(name: String, is_register: bool) -> Kind {
        Kind { name, fields: Vec::new(), is_address: false, is_register }
    }
}

impl Kinds {
    pub fn of(&mut self, operand: Value, draft: &mut Draft) -> Kind {
        if let Some(class) = class_of(operand) {
            return Kind::plain(class.lower_name(), true);
        }
        if let Some(known) = self.0.get(operand.name()) {
            return known.clone();
        }
        let mut name = operand.name().to_owned();
        while matches!(&*name, "anything" | "block" | "symbol" | "frame") || !draft.kinds.insert(name.clone()) {
            name.push('_');
        }
        self.0.insert(operand.name().to_owned(), Kind::plain("anything".into(), false));
        let bits = value_type(operand.field("Type")).filter(|ty| ty.is_scalar_int()).map(|ty| ty.bits().min(64));
        let is_pointer = operand.field("Type").name() == "iPTR";
        let kind = match bits.or(is_pointer.then_some(64)) {
            _ if !operand.field("MIOperandInfo").arguments().is_empty() => self.composite(operand, name, draft),
            Some(bits) => {
                draft.statement(operand.name(), format!("immediate {name} = either {bits}"));
                predicate(operand).into_iter().for_each(|why| draft.lose(operand.name(), why, ""));
                Kind::plain(name, false)
            }
            None => Kind::plain("anything".into(), false),
        };
        self.0.insert(operand.name().to_owned(), kind.clone());
        kind
    }

    fn composite(&mut self, operand: Value, name: String, draft: &mut Draft) -> Kind {
        // The fields of these hold registers or numbers, whatever their records say.
        let is_loose = operand.is("PredicateOperand") || operand.is("OptionalDefOperand");
        let parts = leaves(operand, "", MOST_NESTING);
        let kinds: Vec<_> = parts.iter().map(|&(part, _)| self.of(part, draft)).collect();
        let is_address = !is_loose
            && matches!(&kinds[..], [base, offset] if base.is_register && !offset.is_register && offset.name != "anything");
        let field = |at: usize| match parts[at].1 {
            _ if is_address => ["base", "offset"][at].to_owned(),
            own if own.is_empty() || parts[..at].iter().any(|earlier| earlier.1 == own) => format!("part{at}"),
            own => variable_name(own),
        };
        let fields: Vec<_> = (0..parts.len()).map(field).collect();
        let kind_names = kinds.iter().map(|kind| if is_loose { "anything" } else { &kind.name });
        let declared: Vec<_> = fields.iter().zip(kind_names).map(|(field, kind)| format!("{field}: {kind}")).collect();
        let (address, syntax) = (if is_address { "address; " } else { "" }, fields.join("}, {"));
        let text = format!("operand {name}({}) {{ {address}syntax \"{{{syntax}}}\" }}", declared.join(", "));
        draft.statement(operand.name(), text);
        Kind { name, fields, is_address, is_register: false }
    }
}

impl<'a> Operands<'a> {
    pub fn read(instruction: Value<'a>, kinds: &mut Kinds, draft: &mut Draft) -> Operands<'a> {
        let mut operands = Operands::default();
        let listed = |field, is_def| instruction.field(field).arguments().into_iter().map(move |own| (own, is_def));
        for ((argument, name), is_def) in listed("OutOperandList", true).chain(listed("InOperandList", false)) {
            let (record, at) = (argument.operator().unwrap_or(argument), operands.list.len());
            if record.name() == "variable_ops" {
                operands.is_variadic = true;
                continue;
            }
            let mut kind = kinds.of(record, draft);
            if record.field("Type").name() == "OtherVT" && kind.fields.is_empty() && instruction.has("isBranch") {
                kind.name = "block".into();
            } else if is_def && !kind.is_register && kind.fields.is_empty() {
                kind.name = "anything".into();
            }
            let fields = argument.arguments().into_iter().enumerate().filter(|&(field, _)| field < kind.fields.len());
            operands.names.extend(fields.map(|(field, (_, alias))| (alias, (at, Some(field)))));
            operands.names.insert(name, (at, None));
            let name = if name.is_empty() { format!("operand{at}") } else { variable_name(name) };
            operands.list.push(Operand { name, record, kind, is_def, is_early: false, tied: None });
        }
        for constraint in
            instruction.field("Constraints").text().split(',').map(str::trim).filter(|own| !own.is_empty())
        {
            if operands.constrain(constraint).is_none() {
                draft.lose("Constraints", "lowr ties only whole register operands", instruction.name());
            }
        }
        operands
    }

    /// `@earlyclobber $a`, or `$a = $b`.
    fn constrain(&mut self, constraint: &str) -> Option<()> {
        let whole =
            |text: &str| self.names.get(text.trim().strip_prefix('$')?).filter(|own| own.1.is_none()).map(|own| own.0);
        if let Some(name) = constraint.strip_prefix("@earlyclobber") {
            let at = whole(name)?;
            self.list[at].is_early = self.list[at].is_def;
            return Some(());
        }
        let (left, right) = constraint.split_once('=').and_then(|(left, right)| whole(left).zip(whole(right)))?;
        let (def, source) = (&self.list[left.min(right)], &self.list[left.max(right)]);
        let name = (def.is_def && !source.is_def && source.kind.is_register).then(|| def.name.clone())?;
        self.list[left.max(right)].tied = Some(name);
        Some(())
    }

    /// The operand that the records call `name`, and how the description spells it or that field of it.
    pub fn find(&self, name: &str) -> Option<(&Operand<'a>, String)> {
        let &(at, field) = self.names.get(name).filter(|_| !name.is_empty())?;
        let operand = &self.list[at];
        let field = field.map(|field| format!(".{}", operand.kind.fields[field])).unwrap_or_default();
        Some((operand, format!("{}{field}", operand.name)))
    }

    pub fn declaration(&self) -> String {
        let declare = |Operand { name, kind, is_def, is_early, tied, .. }: &Operand| {
            let role = if *is_early {
                "early def "
            } else if *is_def {
                "def "
            } else {
                ""
            };
            format!(
                "{role}{name}: {}{}",
                kind.name,
                tied.as_ref().map(|def| format!(" tied {def}")).unwrap_or_default()
            )
        };
        self.list.iter().map(declare).collect::<Vec<_>>().join(", ")
    }
}
