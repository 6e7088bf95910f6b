//! Reads the constraints of inline assembly, and finds the registers that they name.

use crate::description::{ClassId, Description, Features, Kind, PhysReg, Ty};

/// Far above the 30 that GCC allows, and low enough that searches among them cost nothing.
pub(super) const MOST_OPERANDS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Output,
    Input,
    Clobber,
    Label,
}

pub(super) struct Constraint<'a> {
    pub text: &'a str,
    pub direction: Direction,
    /// Its argument points to the operand.
    pub is_indirect: bool,
    pub is_early: bool,
    /// The codes of each alternative.
    alternatives: Vec<Vec<&'a str>>,
}

/// How a value travels in registers.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub class: ClassId,
    /// A type that fills one register of the class.
    pub carrier: Ty,
    /// 2 for an integer that is twice as wide as a register.
    pub count: usize,
    pub fixed: Option<PhysReg>,
}

impl<'a> Constraint<'a> {
    pub fn parse(text: &'a str) -> Constraint<'a> {
        let direction = match text.as_bytes().first() {
            Some(b'=') => Direction::Output,
            Some(b'~') => Direction::Clobber,
            Some(b'!') => Direction::Label,
            _ => Direction::Input,
        };
        let codes = text.trim_start_matches(['=', '~', '!', '*', '&', '%']);
        let marks = &text[..text.len() - codes.len()];
        let alternatives = codes.split('|').map(split_codes).collect();
        Constraint { text, direction, is_indirect: marks.contains('*'), is_early: marks.contains('&'), alternatives }
    }

    pub fn alternative_count(&self) -> usize {
        self.alternatives.len()
    }

    pub fn codes(&self, alternative: usize) -> &[&'a str] {
        &self.alternatives[alternative.min(self.alternatives.len() - 1)]
    }

    pub fn tie(&self, alternative: usize) -> Option<usize> {
        self.codes(alternative).iter().find_map(|code| code.parse().ok())
    }

    /// What stands between its braces.
    pub fn name(&self, alternative: usize) -> Option<&'a str> {
        self.codes(alternative).iter().find_map(|code| code.strip_prefix('{')?.strip_suffix('}'))
    }
}

/// A code is `{name}`, a number, two letters after `^`, or one letter.
fn split_codes(mut rest: &str) -> Vec<&str> {
    let mut codes = Vec::new();
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '{' => rest.find('}').map_or(rest.len(), |end| end + 1),
            '^' => 3,
            '0'..='9' => rest.bytes().take_while(u8::is_ascii_digit).count(),
            _ => 1,
        };
        let code;
        (code, rest) = rest.split_at(rest.ceil_char_boundary(length));
        codes.push(code.trim_start_matches('^'));
    }
    codes
}

/// The registers that a constraint or a clobber can mean by `name`.
pub(super) fn registers_named<'a>(target: &'a Description, name: &'a str) -> impl Iterator<Item = PhysReg> {
    let names = target.registers.entries().skip(1).map(|(id, register)| (&*register.name, id));
    let is_it = move |known: &str| known.trim_start_matches('%').eq_ignore_ascii_case(name);
    target.register_spellings().chain(names).filter(move |(known, _)| is_it(known)).map(|(_, register)| register)
}

impl Registers {
    /// In the register called `name`, or in one that shares its low bits.
    pub fn named(target: &Description, features: Features, name: &str, ty: Ty) -> Option<Registers> {
        let views = registers_named(target, name).flat_map(|register| {
            target.classes.ids().filter_map(move |id| Some((id, Some(target.view(register, id)?))))
        });
        Registers::best(target, features, views.collect(), ty).filter(|found| found.count == 1)
    }

    pub fn among(target: &Description, features: Features, kinds: &[Kind], ty: Ty) -> Option<Registers> {
        let class = |kind: &Kind| if let Kind::Register(class) = *kind { Some((class, None)) } else { None };
        Registers::best(target, features, kinds.iter().filter_map(class).collect(), ty)
    }

    fn best(
        target: &Description,
        features: Features,
        mut all: Vec<(ClassId, Option<PhysReg>)>,
        ty: Ty,
    ) -> Option<Self> {
        all.retain(|&(class, _)| !target[class].types.is_empty() && target[class].requires.is_met(features));
        let way = |(id, fixed): (ClassId, Option<PhysReg>)| {
            let class = &target[id];
            let carrier = if class.types.contains(&ty) && ty.bits() == class.bits { ty } else { class.types[0] };
            let count = ty.bits().div_ceil(carrier.bits()) as usize;
            let fits = ty != Ty::VOID && (count == 1 || count == 2 && carrier.is_scalar_int());
            fits.then_some(Registers { class: id, carrier, count, fixed })
        };
        let cost = |way: &Registers| (way.count, !target[way.class].types.contains(&ty), way.carrier.bits());
        all.into_iter().filter_map(way).min_by_key(cost)
    }
}
