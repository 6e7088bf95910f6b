//! The text of `call`, `invoke` and `callbr`.

use super::body::Body;
use super::instructions::labels;
use super::spelling::{self, FAST_MATH, word_if};
use super::stream::Record;
use super::types::{Shape, Type};
use super::{Outcome, entry};

const CONVENTION_BITS: u64 = 0x3ff;

impl Body<'_, '_> {
    pub(super) fn call(&mut self, record: &mut Record) -> Outcome<Option<Type>> {
        let [attributes, marks] = record.take()?;
        let has = |bit: u32| marks >> bit & 1 == 1;
        let flags = spelling::flags(FAST_MATH, if has(17) { record.next()? } else { 0 });
        let tail = [(14, "musttail "), (16, "notail "), (0, "tail ")].into_iter().find(|&(bit, _)| has(bit));
        self.put(format_args!("{}call{flags}", tail.map_or("", |(_, word)| word)))?;
        self.callee_and_arguments(record, attributes, marks >> 1, has(14))
    }

    pub(super) fn invoke(&mut self, record: &mut Record) -> Outcome<Option<Type>> {
        let [attributes, convention, normal, unwind] = record.take()?;
        self.put(format_args!("invoke"))?;
        let result = self.callee_and_arguments(record, attributes, convention, false)?;
        self.put(format_args!(" to label %b{normal} unwind label %b{unwind}")).map(|()| result)
    }

    pub(super) fn asm_goto(&mut self, record: &mut Record) -> Outcome<Option<Type>> {
        let [attributes, marks, next, count] = record.take()?;
        let others = labels(record.slice(count)?);
        self.put(format_args!("callbr"))?;
        let result = self.callee_and_arguments(record, attributes, marks >> 1, false)?;
        self.put(format_args!(" to label %b{next} [{others}]")).map(|()| result)
    }

    pub(super) fn bundle(&mut self, mut record: Record) -> Outcome {
        const METADATA_FOLLOWS: u64 = 1 << 31;
        let (tag, mut operands) = (entry(&self.module.bundle_tags, record.next()?, "bundle tag")?.clone(), Vec::new());
        while let Some(&first) = record.fields.first() {
            let text = match first {
                METADATA_FOLLOWS => format!("metadata {}", self.module.reference(record.take::<2>()?[1])?),
                _ => self.operand(&mut record)?.to_string(),
            };
            self.module.spend(text.len())?;
            operands.push(text);
        }
        self.module.spend(tag.len())?;
        self.bundles.push(format!("{tag}({})", operands.join(", ")));
        Ok(())
    }

    /// Returns the type of the result, if there is one.
    fn callee_and_arguments(
        &mut self,
        record: &mut Record,
        attributes: u64,
        convention: u64,
        must_be_tail: bool,
    ) -> Outcome<Option<Type>> {
        let (attributes, ty) = (self.module.attribute_list(attributes)?, self.module.ty(record.next()?)?);
        let Shape::Function { variadic, result, parameters } = &ty.shape else {
            return Err(format!("`{ty}` is not the type of a function"));
        };
        let (convention, callee) = (spelling::convention(convention & CONVENTION_BITS), self.operand(record)?.bare);
        self.put(format_args!(
            "{convention}{} {} {callee}(",
            attributes.result(),
            if *variadic { &ty } else { result }
        ))?;
        let mut index = 0;
        while index < parameters.len() || *variadic && !record.fields.is_empty() {
            let (comma, own) = (word_if(index as u64, ", "), attributes.parameter(index));
            match parameters.get(index) {
                Some(ty) if ty.text == "metadata" => {
                    // A variable's place may be a value that is defined further on, and says nothing to lowr.
                    let (id, is_debug) = (self.absolute(record.next()?), callee.to_string().starts_with("@llvm.dbg."));
                    let node = if is_debug { "!{}".into() } else { self.module.reference(id)? };
                    self.put(format_args!("{comma}metadata {node}"))?;
                }
                Some(ty) => {
                    self.bare(record.next()?).and_then(|bare| self.put(format_args!("{comma}{ty}{own} {bare}")))?
                }
                None => {
                    let value = self.operand(record)?;
                    self.put(format_args!("{comma}{}{own} {}", value.ty, value.bare))?;
                }
            }
            index += 1;
        }
        let forwarded = if must_be_tail && *variadic { [word_if(index as u64, ", "), "..."] } else { ["", ""] };
        self.put(format_args!("{}{}){}", forwarded[0], forwarded[1], attributes.function()))?;
        if !self.bundles.is_empty() {
            let bundles = std::mem::take(&mut self.bundles).join(", ");
            self.put(format_args!(" [ {bundles} ]"))?;
        }
        Ok((result.text != "void").then(|| result.clone()))
    }
}
