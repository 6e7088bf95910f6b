//! What a machine's ELF objects and assembly files hold besides instructions.

use super::{ModifierId, Requirement};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutputRules {
    /// The header's flags are the union of those whose requirement is met.
    pub flags: Vec<(Requirement, u32)>,
    /// The header's operating system and the version of its ABI: the first whose requirement is met.
    pub systems: Vec<(Requirement, u8, u8)>,
    /// Whether addends stand in the relocated fields (`.rel`) instead of the table (`.rela`).
    pub has_implicit_addends: bool,
    pub data_relocations: Vec<DataRelocation>,
    pub attribute_section: Option<AttributeSection>,
    pub attributes: Vec<Attribute>,
    pub directives: Vec<Directive>,
    /// The relocation and the directive for a word that is an address less the global base. If there are any,
    /// position-independent jump tables are made of such words.
    pub from_global_base: Option<(u32, Box<str>)>,
    pub sections: Vec<FixedSection>,
}

/// A section that every object has, and that the program's loader reads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FixedSection {
    pub name: Box<str>,
    pub kind: u32,
    pub alignment: u32,
    pub requires: Requirement,
    /// The size in bytes and the value of each field, and when it is there.
    pub fields: Vec<(u8, i64, Requirement)>,
}

impl OutputRules {
    pub fn data_relocation(&self, bytes: u8, is_relative: bool) -> Option<u32> {
        let mut all = self.data_relocations.iter();
        all.find(|one| one.bytes == bytes && one.is_relative == is_relative).map(|one| one.number)
    }
}

/// Fills whole bytes with an address, or with the distance to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct DataRelocation {
    pub bytes: u8,
    pub is_relative: bool,
    pub number: u32,
}

/// Fills the bit fields of an operand that holds a block, or a symbol under `modifier`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FieldRelocation {
    pub modifier: ModifierId,
    pub number: u32,
    pub base: Base,
    pub addend: i32,
    /// For implicit addends: the field leaves this many low bits to a later relocation of this number.
    pub low_part: Option<(u8, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Base {
    #[default]
    Absolute,
    /// Counted from the instruction's own address.
    Relative,
    /// Completes the relocation on the first step of its `emits` form, and names that place instead of the symbol.
    Paired,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AttributeSection {
    pub name: Box<str>,
    pub kind: u32,
    pub vendor: Box<str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Attribute {
    pub requires: Requirement,
    pub tag: u32,
    pub value: AttributeValue,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum AttributeValue {
    Number(u64),
    /// Texts with one tag are joined.
    Text(String),
}

/// A line of assembly. In one for a function, `{}` stands for its name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Directive {
    pub requires: Requirement,
    pub position: Position,
    pub text: Box<str>,
}

super::named_constants! {
    Position { File "file" BeforeFunction "before_function" AfterFunction "after_function" }
}
