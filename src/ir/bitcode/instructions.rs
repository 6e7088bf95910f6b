//! The text of each instruction but the calls.

use super::body::{Body, Effect};
use super::spelling::{
    self, ADDRESSING, ATOMIC_OPERATIONS, CASTS, FAST_MATH, FLOAT_OPERATIONS, INTEGER_OPERATIONS, ORDERINGS, WRAPPING,
    alignment, flags, word, word_if,
};
use super::stream::{Record, signed};
use super::types::{Shape, Type};
use super::{Outcome, entry};

impl Body<'_, '_> {
    pub(super) fn instruction(&mut self, mut record: Record) -> Outcome<Effect> {
        let record = &mut record;
        let ty = match record.code {
            2 => self.binary(record)?,
            3 => self.cast(record)?,
            6..=8 => self.vector_operation(record)?,
            16 => self.phi(record)?,
            19 => self.alloca(record)?,
            20 | 41 => self.load(record)?,
            23 => {
                let [list, place, ty] = record.take()?;
                let (list, place, ty) = (self.module.ty(list)?, self.bare(place)?, self.module.ty(ty)?);
                self.put(format_args!("va_arg {list} {place}, {ty}")).map(|()| ty)?
            }
            26 | 27 => self.member_operation(record)?,
            28 => self.compare(record)?,
            29 => {
                let (yes, no, condition) = (self.operand(record)?, self.bare(record.next()?)?, self.operand(record)?);
                let flags = flags(FAST_MATH, record.optional());
                self.put(format_args!("select{flags} {condition}, {yes}, {} {no}", yes.ty)).map(|()| yes.ty)?
            }
            43 => self.element_address(record)?,
            46 => self.compare_exchange(record)?,
            47 => self.landing_pad(record)?,
            56 => {
                let (source, _) = (self.operand(record)?, record.next()?);
                self.put(format_args!("fneg{} {source}", flags(FAST_MATH, record.optional()))).map(|()| source.ty)?
            }
            58 => {
                let source = self.operand(record)?;
                self.put(format_args!("freeze {source}")).map(|()| source.ty)?
            }
            59 => self.atomic_update(record)?,
            44 | 45 => return self.store(record).map(|()| Effect::Nothing),
            36 => {
                let ordering = self.ordering(record.take()?)?;
                return self.put(format_args!("fence{ordering}")).map(|()| Effect::Nothing);
            }
            34 => return Ok(self.call(record)?.map_or(Effect::Nothing, Effect::Gives)),
            13 => return self.invoke(record).map(Effect::Ends),
            57 => return self.asm_goto(record).map(Effect::Ends),
            _ => return self.terminator(record).map(|()| Effect::Ends(None)),
        };
        Ok(Effect::Gives(ty))
    }

    fn terminator(&mut self, record: &mut Record) -> Outcome {
        match (record.code, record.fields) {
            (10, []) => self.put(format_args!("ret void")),
            (10 | 39, _) => {
                let value = self.operand(record)?;
                self.put(format_args!("{} {value}", if record.code == 10 { "ret" } else { "resume" }))
            }
            (11, [to]) => self.put(format_args!("br label %b{to}")),
            (11, &[yes, no, condition]) => {
                let condition = self.bare(condition)?;
                self.put(format_args!("br i1 {condition}, label %b{yes}, label %b{no}"))
            }
            (12, &[ty, value, otherwise, ref cases @ ..]) => {
                let (ty, value) = (self.module.ty(ty)?, self.bare(value)?);
                self.put(format_args!("switch {ty} {value}, label %b{otherwise} ["))?;
                for &[case, to] in cases.as_chunks().0 {
                    let case = self.module.value(case)?;
                    self.put(format_args!("\n    {case}, label %b{to}"))?;
                }
                self.put(format_args!("\n  ]"))
            }
            (15, _) => self.put(format_args!("unreachable")),
            (31, &[ty, address, ref blocks @ ..]) => {
                let (ty, address) = (self.module.ty(ty)?, self.bare(address)?);
                self.put(format_args!("indirectbr {ty} {address}, [{}]", labels(blocks)))
            }
            (48..=52, _) => Err("`catchswitch`, `catchpad` and `cleanuppad` are not supported".into()),
            (code, _) => Err(format!("an instruction of kind {code} is unknown or damaged")),
        }
    }

    fn binary(&mut self, record: &mut Record) -> Outcome<Type> {
        let (left, right) = (self.operand(record)?, self.bare(record.next()?)?);
        let is_float = matches!(left.ty.scalar().shape, Shape::Float);
        let opcode = word(if is_float { FLOAT_OPERATIONS } else { INTEGER_OPERATIONS }, record.next()?)?;
        let names = match opcode {
            _ if is_float => FAST_MATH,
            "add" | "sub" | "mul" | "shl" => WRAPPING,
            "or" => &[" disjoint"],
            _ => &[" exact"],
        };
        self.put(format_args!("{opcode}{} {left}, {right}", flags(names, record.optional()))).map(|()| left.ty)
    }

    fn cast(&mut self, record: &mut Record) -> Outcome<Type> {
        let (source, ty) = (self.operand(record)?, self.module.ty(record.next()?)?);
        let opcode = word(CASTS, record.next()?)?;
        let names = match opcode {
            "trunc" => WRAPPING,
            "zext" | "uitofp" => &[" nneg"],
            _ => FAST_MATH,
        };
        self.put(format_args!("{opcode}{} {source} to {ty}", flags(names, record.optional()))).map(|()| ty)
    }

    fn compare(&mut self, record: &mut Record) -> Outcome<Type> {
        let (left, right) = (self.operand(record)?, self.bare(record.next()?)?);
        let (opcode, predicate) = spelling::comparison(record.next()?)?;
        let flags = flags(if opcode == "icmp" { &[" samesign"] } else { FAST_MATH }, record.optional());
        self.put(format_args!("{opcode}{flags} {predicate} {left}, {right}"))?;
        self.module.with_lanes(left.ty.lanes(), "i1")
    }

    fn vector_operation(&mut self, record: &mut Record) -> Outcome<Type> {
        let vector = self.operand(record)?;
        let element = vector.ty.member(0)?;
        if record.code == 6 {
            let lane = self.operand(record)?;
            return self.put(format_args!("extractelement {vector}, {lane}")).map(|()| element);
        }
        let (other, lanes) = (self.bare(record.next()?)?, self.operand(record)?);
        if record.code == 7 {
            return self.put(format_args!("insertelement {vector}, {element} {other}, {lanes}")).map(|()| vector.ty);
        }
        self.put(format_args!("shufflevector {vector}, {} {other}, {lanes}", vector.ty))?;
        self.module.with_lanes(lanes.ty.lanes(), &element.text)
    }

    fn member_operation(&mut self, record: &mut Record) -> Outcome<Type> {
        let whole = self.operand(record)?;
        let ty = if record.code == 26 {
            self.put(format_args!("extractvalue {whole}"))?;
            record.fields.iter().try_fold(whole.ty, |ty, &index| ty.member(index))?
        } else {
            let member = self.operand(record)?;
            self.put(format_args!("insertvalue {whole}, {member}")).map(|()| whole.ty)?
        };
        record.fields.iter().try_for_each(|index| self.put(format_args!(", {index}"))).map(|()| ty)
    }

    fn phi(&mut self, record: &mut Record) -> Outcome<Type> {
        let ty = self.module.ty(record.next()?)?;
        let (entries, rest) = record.fields.as_chunks();
        self.put(format_args!("phi{} {ty}", flags(FAST_MATH, rest.first().copied().unwrap_or(0))))?;
        for (index, &[value, block]) in (0..).zip(entries) {
            let value = self.bare(signed(value) as u64)?;
            self.put(format_args!("{} [ {value}, %b{block} ]", word_if(index, ",")))?;
        }
        Ok(ty)
    }

    fn landing_pad(&mut self, record: &mut Record) -> Outcome<Type> {
        let [ty, is_cleanup, clauses] = record.take()?;
        let ty = self.module.ty(ty)?;
        self.put(format_args!("landingpad {ty}{}", word_if(is_cleanup, " cleanup")))?;
        for _ in 0..clauses {
            let (kind, value) = (word("catch,filter", record.next()?)?, self.operand(record)?);
            self.put(format_args!(" {kind} {value}"))?;
        }
        Ok(ty)
    }

    fn element_address(&mut self, record: &mut Record) -> Outcome<Type> {
        let (flags, pointee) = (flags(ADDRESSING, record.next()?), self.module.ty(record.next()?)?);
        let (base, mut lanes) = (self.operand(record)?, None);
        self.put(format_args!("getelementptr{flags} {pointee}, {base}"))?;
        while !record.fields.is_empty() {
            let index = self.operand(record)?;
            lanes = lanes.or(index.ty.lanes());
            self.put(format_args!(", {index}"))?;
        }
        if lanes.is_some() { self.module.with_lanes(lanes, &base.ty.scalar().text) } else { Ok(base.ty) }
    }

    fn alloca(&mut self, record: &mut Record) -> Outcome<Type> {
        let [ty, _, count, packed] = record.take()?;
        let (ty, count) = (self.module.ty(ty)?, self.module.value(count)?);
        let marks = flags(&[" inalloca", "", " swifterror"], packed >> 5);
        let align = alignment(",", packed & 31 | packed >> 8 << 5)?;
        let space = record.fields.first().copied().unwrap_or(self.module.stack_space);
        self.put(format_args!(
            "alloca{marks} {ty}, {count}{align}{}{}",
            word_if(space, ","),
            spelling::address_space(space)
        ))?;
        self.module.pointer(space)
    }

    /// With a space before it.
    fn ordering(&self, [ordering, scope]: [u64; 2]) -> Outcome<String> {
        let (scope, ordering) =
            (entry(&self.module.scopes, scope, "scope of synchronisation")?, word(ORDERINGS, ordering)?);
        Ok(if scope == "\"\"" { format!(" {ordering}") } else { format!(" syncscope({scope}) {ordering}") })
    }

    /// What stands before and after the operands of a load or a store.
    fn access(&self, record: &mut Record) -> Outcome<(&'static str, String)> {
        let [align, is_volatile] = record.take()?;
        let align = alignment(",", align)?;
        Ok(match record.fields {
            [] => (word_if(is_volatile, " volatile"), align),
            _ => {
                (if is_volatile == 0 { " atomic" } else { " atomic volatile" }, self.ordering(record.take()?)? + &align)
            }
        })
    }

    fn load(&mut self, record: &mut Record) -> Outcome<Type> {
        let (address, ty) = (self.operand(record)?, self.module.ty(record.next()?)?);
        let (before, after) = self.access(record)?;
        self.put(format_args!("load{before} {ty}, {address}{after}")).map(|()| ty)
    }

    fn store(&mut self, record: &mut Record) -> Outcome {
        let (address, value) = (self.operand(record)?, self.operand(record)?);
        let (before, after) = self.access(record)?;
        self.put(format_args!("store{before} {value}, {address}{after}"))
    }

    fn compare_exchange(&mut self, record: &mut Record) -> Outcome<Type> {
        let (address, old, new) = (self.operand(record)?, self.operand(record)?, self.bare(record.next()?)?);
        let [is_volatile, success, scope, failure, is_weak, align] = record.take()?;
        let (weak, volatile) = (word_if(is_weak, " weak"), word_if(is_volatile, " volatile"));
        let (success, failure, align) =
            (self.ordering([success, scope])?, word(ORDERINGS, failure)?, alignment(",", align)?);
        self.put(format_args!("cmpxchg{weak}{volatile} {address}, {old}, {} {new}{success} {failure}{align}", old.ty))?;
        self.module.type_spelled(&format!("{{ {}, i1 }}", old.ty))
    }

    fn atomic_update(&mut self, record: &mut Record) -> Outcome<Type> {
        let (address, value) = (self.operand(record)?, self.operand(record)?);
        let [operation, is_volatile, ordering, scope, align] = record.take()?;
        let (volatile, operation) = (word_if(is_volatile, " volatile"), word(ATOMIC_OPERATIONS, operation)?);
        let (ordering, align) = (self.ordering([ordering, scope])?, alignment(",", align)?);
        self.put(format_args!("atomicrmw{volatile} {operation} {address}, {value}{ordering}{align}")).map(|()| value.ty)
    }
}

pub(super) fn labels(blocks: &[u64]) -> String {
    blocks.iter().map(|block| format!("label %b{block}")).collect::<Vec<_>>().join(", ")
}
