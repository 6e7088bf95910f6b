//! The build attributes that tell a linker which variant of the machine a file is for.

use super::Emitter;
use crate::description::{AttributeValue, Features};
use object::write::elf::AttributesWriter;

impl Emitter<'_> {
    /// Each tag with its value.
    pub(super) fn attributes(&self, features: Features) -> Vec<(u32, AttributeValue)> {
        let mut chosen: Vec<(u32, AttributeValue)> = Vec::new();
        for attribute in self.target.output.attributes.iter().filter(|one| one.requires.is_met(features)) {
            match (chosen.iter_mut().find(|(tag, _)| *tag == attribute.tag), &attribute.value) {
                (Some((_, AttributeValue::Text(text))), AttributeValue::Text(more)) => text.push_str(more),
                (Some((_, old)), new) => *old = new.clone(),
                (None, new) => chosen.push((attribute.tag, new.clone())),
            }
        }
        chosen
    }

    pub(super) fn encode_attributes(&self, vendor: &str, features: Features) -> Vec<u8> {
        let mut writer = AttributesWriter::new(self.endianness());
        writer.start_subsection(vendor.as_bytes());
        writer.start_subsubsection(object::elf::Tag_File);
        for (tag, value) in self.attributes(features) {
            writer.write_attribute_tag(tag.into());
            match value {
                AttributeValue::Number(number) => writer.write_attribute_integer(number),
                AttributeValue::Text(text) => writer.write_attribute_string(text.as_bytes()),
            }
        }
        writer.end_subsubsection();
        writer.end_subsection();
        writer.data()
    }
}
