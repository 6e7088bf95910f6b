//! Interned words. Every token is one, marks and strings too, and a word knows what it has been declared to name,
//! so that nothing after the lexer hashes or compares text.

use crate::description::{
    Cond, Features, Fence, FormKind, Kind, ModifierId, Op, Opcode, PhysReg, Question, Shape, SubIndex, TableId, Ty,
};
use crate::support::{IndexVec, Slice, index_type};
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut, Range};
use std::rc::Rc;

index_type!(pub(super) Word);

macro_rules! known_words {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Known { $($name),* }

        impl Word {
            const KNOWN: &[&str] = &[$($text),*];
            $(pub const $name: Word = Word(Known::$name as u32);)*
        }
    };
}

known_words!(
    END "" NEWLINE "\n" SEMICOLON ";" CLOSE_BRACE "}" OPEN_BRACE "{" OPEN "(" CLOSE ")" OPEN_SQUARE "["
    CLOSE_SQUARE "]" COMMA "," COLON ":" DOT "." RANGE ".." ASSIGN "=" ARROW "=>" PLUS "+" MINUS "-" STAR "*"
    SLASH "/" PERCENT "%" AMPERSAND "&" BAR "|" CARET "^" TILDE "~" NOT "!" SHIFT_LEFT "<<" SHIFT_RIGHT ">>"
    EQUAL "==" UNEQUAL "!=" LESS "<" AT_MOST "<=" GREATER ">" AT_LEAST ">=" AND "&&" OR "||"

    TARGET "target" FEATURE "feature" HARMLESS "harmless" REFUSED "refused" CPU "cpu" SUBREGISTER "subregister"
    TUPLES "tuples" THREAD_MASK "thread_mask"
    REGISTER "register" CLASS "class" RESERVED "reserved" MASK "mask" IMMEDIATE "immediate" MODIFIER "modifier"
    OPERAND "operand" TABLE "table" INSTRUCTION "instruction" FORMAT "format" DEFINE "define" RULE "rule"
    FALLBACK "fallback" ASSEMBLER "assembler" INTRINSIC "intrinsic" PACKETS "packets" ISSUE "issue" EXTEND "extend"
    ACTION "action" CONVENTION "convention" FRAME "frame" ELF "elf" RELOCATION "relocation"
    DIRECTIVE "directive" ABI "abi" ZERO_REGISTER "zero_register" REMOVE "remove" DISABLE "disable" ROUTINES "routines"

    SYNTAX "syntax" ENCODING "encoding" MEANING "meaning" READS "reads" WRITES "writes" IS "is" REQUIRES "requires"
    MANUAL "manual" ONLY "only" NEW "new" LIKE "like" FOLDS "folds" ADDRESS "address"

    FOR "for" WHEN "when" UNLESS "unless" IN "in" TEMPLATE "template" INCLUDE "include" IMPLIES "implies"
    IF "if" AS "as" UNDEF "undef" NONE "none" DEF "def"
    EARLY "early" TIED "tied" INTO "into" WITHOUT "without" FEATURES "features" BLOCK "block"
    SYMBOL "symbol" SYMBOLS "symbols" SCALES "scales" SIGNED "signed" UNSIGNED "unsigned" ALIGNED "aligned"
    BITS "bits" NUMBER "number" DWARF "dwarf" PUSHED "pushed" EITHER "either" ALSO "also" NONZERO "nonzero"
    OF "of" OR_WORD "or" CONSTANTS "constants" ABSENT "absent" BLANK "_"
);

impl Word {
    pub const STATEMENTS: (Word, Word) = (Word::TARGET, Word::ROUTINES);
    pub const CLAUSES: (Word, Word) = (Word::SYNTAX, Word::ADDRESS);

    pub fn ends_statement(self) -> bool {
        self <= Word::CLOSE_BRACE
    }
}

/// What a word is by its spelling alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Spelling {
    #[default]
    Mark,
    Name,
    Type(Ty),
    Number(i64),
    Float(f64),
    /// The text keeps its opening quote.
    String,
    /// `$NAME` or `${NAME}`, alone.
    Parameter(Word),
    /// A name or string with a `$` in it, and its entries in `Words::parameters`.
    Pasted(Slice),
}

/// What can stand before a list of arguments in an expression.
#[derive(Clone, Copy, Debug)]
pub(super) enum Callee {
    Op(Op),
    Cond(Cond),
    Question(Question),
    Table(TableId),
    Define(u32),
}

/// A word can name one thing of each sort: `mem` may be an operand, a table and a register at once.
#[derive(Default)]
pub(super) struct Entry {
    pub text: Rc<str>,
    pub spelling: Spelling,
    pub callee: Option<Callee>,
    pub kind: Option<Kind>,
    pub register: Option<PhysReg>,
    pub opcode: Option<Opcode>,
    pub sub_index: Option<SubIndex>,
    pub modifier: Option<ModifierId>,
    pub fence: Option<Fence>,
    pub form: Option<FormKind>,
    pub feature: Option<u8>,
    pub issue: Option<crate::description::IssueId>,
    pub is_template: bool,
}

pub(super) struct Words {
    entries: IndexVec<Word, Entry>,
    ids: FxHashMap<Rc<str>, Word>,
    /// The parameters that words mention, and where in their text.
    pub parameters: Vec<(Word, Range<usize>)>,
}

impl Default for Words {
    fn default() -> Words {
        const EXPECTED: usize = 7000;
        let ids = FxHashMap::with_capacity_and_hasher(EXPECTED, Default::default());
        let mut words = Words { entries: Vec::with_capacity(EXPECTED).into(), ids, parameters: Vec::new() };
        for text in Word::KNOWN {
            words.intern(text);
        }
        for &op in Op::ALL.iter().filter(|op| op.shape() != Shape::Internal) {
            words.entry(op.name()).callee = Some(Callee::Op(op));
        }
        for &cond in Cond::ALL {
            words.entry(cond.name()).callee = Some(Callee::Cond(cond));
        }
        for &question in Question::ALL {
            words.entry(question.name()).callee = Some(Callee::Question(question));
        }
        for &fence in Fence::ALL {
            words.entry(fence.name()).fence = Some(fence);
        }
        for &form in FormKind::ALL {
            words.entry(form.name()).form = Some(form);
        }
        for (bit, name) in (0..).zip(Features::BUILT_IN) {
            words.entry(name).feature = Some(bit);
        }
        words[Word::BLOCK].kind = Some(Kind::Block);
        words[Word::SYMBOL].kind = Some(Kind::Symbol);
        words[Word::FRAME].kind = Some(Kind::Frame);
        words.entry("anything").kind = Some(Kind::Any);
        words[Word::NONE].register = Some(PhysReg::NONE);
        words
    }
}

impl Words {
    pub fn intern(&mut self, text: &str) -> Word {
        if let Some(&word) = self.ids.get(text) {
            return word;
        }
        let (spelling, text) = (self.spelling_of(text), Rc::<str>::from(text));
        let word = self.entries.push(Entry { text: Rc::clone(&text), spelling, ..Entry::default() });
        self.ids.insert(text, word);
        word
    }

    pub fn find(&self, text: &str) -> Option<Word> {
        self.ids.get(text).copied()
    }

    pub fn entry(&mut self, text: &str) -> &mut Entry {
        let word = self.intern(text);
        &mut self[word]
    }

    pub fn text(&self, word: Word) -> &str {
        &self[word].text
    }

    pub fn starts_statement(&self, word: Word) -> bool {
        (Word::STATEMENTS.0..=Word::CLAUSES.1).contains(&word) || self[word].form.is_some()
    }

    /// The spellings of a run of known words.
    pub fn between(&self, (first, last): (Word, Word)) -> impl Iterator<Item = &str> {
        (first.0..=last.0).map(|word| self.text(Word(word)))
    }

    pub fn all(&self, accept: impl Fn(&Entry) -> bool) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(move |entry| accept(entry)).map(|entry| &*entry.text)
    }

    /// The number that a literal, a condition's name or a fence's name stands for.
    pub fn constant(&self, word: Word) -> Option<i64> {
        match self[word] {
            Entry { spelling: Spelling::Number(number), .. } => Some(number),
            Entry { callee: Some(Callee::Cond(cond)), .. } => Some(cond as i64),
            Entry { fence, .. } => fence.map(|fence| fence as i64),
        }
    }

    fn find_parameters(&mut self, text: &str) -> Slice {
        let start = self.parameters.len();
        for dollar in memchr::memchr_iter(b'$', text.as_bytes()) {
            if let Some((name, rest)) = parameter_at(&text[dollar..]) {
                let name = self.intern(name);
                self.parameters.push((name, dollar..text.len() - rest.len()));
            }
        }
        Slice::since(&self.parameters, start)
    }

    fn spelling_of(&mut self, text: &str) -> Spelling {
        if text.as_bytes().contains(&b'$') {
            return match parameter_at(text) {
                Some((name, "")) => Spelling::Parameter(self.intern(name)),
                _ => Spelling::Pasted(self.find_parameters(text)),
            };
        }
        match text.as_bytes().first() {
            Some(b'"') => Spelling::String,
            Some(b'0'..=b'9') => number(text).unwrap_or(Spelling::Name),
            Some(&first) if is_name_byte(first) => Ty::parse(text).map_or(Spelling::Name, Spelling::Type),
            _ => Spelling::Mark,
        }
    }
}

impl Index<Word> for Words {
    type Output = Entry;

    fn index(&self, word: Word) -> &Entry {
        &self.entries[word]
    }
}

impl IndexMut<Word> for Words {
    fn index_mut(&mut self, word: Word) -> &mut Entry {
        &mut self.entries[word]
    }
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Splits a leading `$NAME` or `${NAME}` into the name and what follows.
pub(super) fn parameter_at(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('$')?;
    let (is_braced, text) = text.strip_prefix('{').map_or((false, text), |inside| (true, inside));
    let (name, rest) = text.split_at(text.bytes().take_while(|&byte| is_name_byte(byte)).count());
    let rest = if is_braced { rest.strip_prefix('}')? } else { rest };
    (!name.is_empty()).then_some((name, rest))
}

fn number(text: &str) -> Option<Spelling> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ if text.contains('.') => return text.parse().ok().map(Spelling::Float),
        _ => (text, 10),
    };
    u64::from_str_radix(&digits.replace('_', ""), radix).ok().map(|bits| Spelling::Number(bits as i64))
}
