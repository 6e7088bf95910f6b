//! Reads what functions and calls share: calling conventions, and the attributes of parameters and functions.

use super::Parser;
use super::cursor::{Cursor, shown};
use super::operation::holds_integers;
use crate::ir::attributes::{self, Class};
use crate::ir::{CallingConvention, FunctionAttributes, Parameter, ParameterFlags, Type};
use crate::support::{Diagnostic, Result, Span};

const CONVENTIONS: &str = "ccc fastcc coldcc tailcc preserve_mostcc preserve_allcc preserve_nonecc ghccc swiftcc \
    swifttailcc anyregcc cxx_fast_tlscc cfguard_checkcc graalcc win64cc x86_64_sysvcc x86_stdcallcc x86_fastcallcc \
    x86_thiscallcc x86_vectorcallcc x86_regcallcc x86_intrcc intel_ocl_bicc arm_apcscc arm_aapcscc arm_aapcs_vfpcc \
    aarch64_vector_pcs aarch64_sve_vector_pcs riscv_vector_cc avr_intrcc avr_signalcc msp430_intrcc ptx_kernel \
    ptx_device spir_func spir_kernel amdgpu_kernel amdgpu_vs amdgpu_ps amdgpu_cs amdgpu_gs amdgpu_hs amdgpu_ls \
    amdgpu_es amdgpu_gfx";

/// The attributes of a group or a function, with those that could not be applied.
#[derive(Clone, Debug, Default)]
pub(super) struct AttributeSet {
    pub attributes: FunctionAttributes,
    /// An error if the set is that of a definition. On a declaration these attributes ask nothing of the caller.
    pub refusal: Option<Diagnostic>,
    pub unknown: Vec<(String, Span)>,
}

impl Cursor<'_> {
    #[inline]
    pub fn calling_convention(&mut self) -> Result<CallingConvention> {
        let word = self.peek_word();
        if word.starts_with(b"cc") && word != b"ccc" {
            return Err(self.error_at(self.at, "numbered calling conventions are not supported"));
        }
        // Most calls name none, and this test spares them the search.
        if !word.ends_with(b"cc") && !word.contains(&b'_') {
            return Ok(CallingConvention::C);
        }
        let name = self.keyword(|word| CONVENTIONS.split(' ').find(|name| name.as_bytes() == word));
        Ok(name.map_or(CallingConvention::C, CallingConvention))
    }

    /// Reads `word`, `word(value)`, `word=value`, `"name"` or `"name"="value"` into `set`.
    pub fn function_attribute(&mut self, set: &mut AttributeSet) -> Result<()> {
        let place = self.token_at(self.at);
        let name = match self.peek() {
            b'"' => self.utf8_string()?,
            byte if byte.is_ascii_alphabetic() => shown(self.word()).into_owned(),
            _ => return Err(self.expected("an attribute")),
        };
        let value = if self.eat(b'=') {
            if self.peek() == b'"' { self.utf8_string()? } else { shown(self.word()).into_owned() }
        } else {
            let start = self.at;
            self.skip_arguments()?;
            let arguments = String::from_utf8_lossy(&self.text[start..self.at]);
            arguments.split(['(', ')']).nth(1).unwrap_or_default().trim().into()
        };
        match attributes::apply_function_attribute(&mut set.attributes, &name, &value) {
            Class::Honoured | Class::Harmless => {}
            Class::Refused => _ = set.refusal.get_or_insert_with(|| attributes::refusal("attribute", &name).at(place)),
            Class::Unknown => set.unknown.push((name, place)),
        }
        Ok(())
    }
}

impl<'a> Parser<'a> {
    /// Reads `#N`. A group that is not defined is empty.
    #[inline]
    pub(super) fn attribute_group(&mut self) -> Result<Option<&'a AttributeSet>> {
        self.input.expect(b'#')?;
        let number = self.input.number()?;
        Ok(self.module.tables.attribute_groups.get(&number))
    }

    /// Reads the attributes before a result's type, and that type.
    pub(super) fn result(&mut self) -> Result<Parameter> {
        let (at, mut result) = (self.input.at, Parameter::default());
        self.parameter_attributes(&mut result)?;
        self.input.address_space()?;
        result.ty = self.result_type()?;
        if result.flags.intersects(ParameterFlags::BYVAL | ParameterFlags::SRET | ParameterFlags::NEST) {
            return Err(self.input.error_at(at, "a result cannot be `byval`, `sret` or `nest`"));
        }
        self.checked(result, at)
    }

    /// Reads a parameter's type and attributes.
    #[inline]
    pub(super) fn parameter(&mut self) -> Result<Parameter> {
        let at = self.input.at;
        let mut parameter = Parameter { ty: self.value_type()?, ..Parameter::default() };
        self.parameter_attributes(&mut parameter)?;
        if parameter.flags.is_empty() { Ok(parameter) } else { self.checked(parameter, at) }
    }

    fn checked(&self, mut parameter: Parameter, at: usize) -> Result<Parameter> {
        let extension = ParameterFlags::ZEROEXT | ParameterFlags::SIGNEXT;
        if parameter.flags.contains(extension) {
            return Err(self.input.error_at(at, "this is both `zeroext` and `signext`"));
        }
        if parameter.flags.intersects(extension) && !holds_integers(parameter.ty) {
            return Err(self.wrong_type(at, "an integer type for `zeroext` or `signext`", parameter.ty));
        }
        if parameter.flags.intersects(ParameterFlags::BYVAL | ParameterFlags::SRET)
            && !matches!(parameter.ty, Type::Ptr(_))
        {
            return Err(self.wrong_type(at, "a pointer type for `byval` or `sret`", parameter.ty));
        }
        if parameter.flags.contains(ParameterFlags::BYVAL) {
            parameter.align.get_or_insert(self.types().align(parameter.pointee));
        }
        Ok(parameter)
    }

    #[inline]
    fn parameter_attributes(&mut self, parameter: &mut Parameter) -> Result<()> {
        loop {
            // Clang says this of nearly every argument, and seldom more.
            if self.input.eat_word(b"noundef") && matches!(self.input.peek(), b'%' | b'@' | b'0'..=b'9') {
                return Ok(());
            }
            let (at, word) = (self.input.at, self.input.peek_word());
            match attributes::apply_parameter_attribute(&mut parameter.flags, word) {
                Class::Refused => return Err(self.input.unsupported(at)),
                Class::Unknown => return Ok(()),
                Class::Honoured | Class::Harmless => self.input.pass(word),
            }
            match word {
                b"align" => {
                    let has_parentheses = self.input.eat(b'(');
                    parameter.align = Some(self.input.alignment()?);
                    if has_parentheses {
                        self.input.expect(b')')?;
                    }
                }
                b"byval" | b"elementtype" => {
                    self.input.expect(b'(')?;
                    parameter.pointee = self.sized_type()?;
                    self.input.expect(b')')?;
                }
                _ => self.input.skip_arguments()?,
            }
        }
    }
}
