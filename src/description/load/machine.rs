//! The statements about the machine as a whole: `target`, features, processors, conventions and the frame.

use super::Loader;
use super::lexer::Token;
use super::words::Word;
use crate::description::{Abi, Convention, Feature, FeatureRole, Features, Passing, Processor, RegisterList, Ty};
use crate::support::Result;

impl Loader<'_> {
    pub(super) fn machine(&mut self) -> Result<()> {
        const CLAUSES: &str = "triples layout pointer elf_machine comment function_alignment loop_alignment prefers_pic \
            only_internal_is_local imported quotes_register_names track";
        let name = self.long_name()?;
        self.target.name = self.text(name).to_owned();
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "triples" => loader.target.triples = loader.texts()?,
                "layout" => loader.target.layout = loader.string()?.to_owned(),
                "pointer" => match loader.types()[..] {
                    [ty] if ty.is_scalar_int() && ty.bits() <= 64 => loader.target.pointer = ty,
                    _ => return Err(loader.error(keyword, "a pointer is one integer type of up to 64 bits")),
                },
                "elf_machine" => loader.target.elf_machine = loader.short_number()?,
                "comment" => loader.target.comment = loader.string()?.to_owned(),
                "function_alignment" => loader.target.function_alignment = loader.power_of_two()?,
                "loop_alignment" => loader.target.loop_alignment = loader.power_of_two()?,
                "prefers_pic" => loader.target.prefers_pic = true,
                "only_internal_is_local" => loader.target.only_internal_is_local = true,
                "imported" => loader.target.is_imported = true,
                "quotes_register_names" => loader.target.quotes_register_names = true,
                "track" => {
                    let lanes = loader.words.intern("lanes");
                    loader.expect(lanes)?;
                    loader.target.tracks_lanes = true;
                }
                _ => return Err(loader.unknown(keyword, "clause", CLAUSES.split(' '))),
            }
            Ok(())
        })
    }

    fn texts<T: for<'t> From<&'t str>>(&mut self) -> Result<Vec<T>> {
        let names = self.long_names(&[])?;
        Ok(names.into_iter().map(|name| self.text(name).into()).collect())
    }

    pub(super) fn check_machine(&mut self) -> Result<(), &'static str> {
        let target = &mut self.target;
        target.function_alignment = target.function_alignment.max(1);
        target.loop_alignment = target.loop_alignment.max(1);
        target.frame.alignment = target.frame.alignment.max(1);
        if target.pointer == Ty::VOID { Err("the description has no `target` block with a `pointer`") } else { Ok(()) }
    }

    pub(super) fn features(&mut self, keyword: Token) -> Result<()> {
        if keyword.word == Word::HARMLESS && self.eat(Word::ABSENT) {
            self.target.features.ignores_absent = true;
            return self.expect(Word::FEATURES);
        }
        if keyword.word != Word::FEATURE && !self.eat(Word::FEATURE) {
            self.expect(Word::FEATURES)?;
        }
        let names = self.long_names(&[Word::IMPLIES])?;
        let implied = if self.eat(Word::IMPLIES) { self.feature_list()? } else { Features::default() };
        for name in names {
            let role = match keyword.word {
                Word::HARMLESS => FeatureRole::Harmless,
                Word::REFUSED => FeatureRole::Refused,
                _ => FeatureRole::Honoured(self.new_feature_bit(name)?),
            };
            let text = self.text(name).into();
            if self.target.features.features.insert(text, Feature { role, implied }).is_some() {
                return Err(self.twice(name, "feature"));
            }
        }
        Ok(())
    }

    fn new_feature_bit(&mut self, name: Token) -> Result<Features> {
        let declared = self.target.features.features.values();
        let honoured = declared.filter(|feature| matches!(feature.role, FeatureRole::Honoured(_))).count();
        let bit = Features::BUILT_IN.len() + honoured;
        self.check_room(name, bit, 64, "honoured features")?;
        self.declare(name, "feature", |entry| &mut entry.feature, bit as u8)?;
        Ok(Features(1 << bit))
    }

    /// Features and earlier processors, with all that they imply.
    fn feature_list(&mut self) -> Result<Features> {
        let mut all = Features::default();
        for name in self.long_names(&[Word::IF])? {
            let (table, text) = (&self.target.features, self.text(name));
            let found = table.features.get(text).map(Feature::switches_on).or_else(|| table.processor(text));
            let known = table.features.keys().map(|name| &**name);
            all = all.with(found.ok_or_else(|| self.unknown(name, "feature", known))?, true);
        }
        Ok(all)
    }

    pub(super) fn abi(&mut self) -> Result<()> {
        let name = self.long_name()?;
        let features = if self.eat(Word::ASSIGN) { self.feature_list()? } else { Features::default() };
        let abi = Abi { name: self.text(name).into(), features, default_for: self.optional_requirement()? };
        self.target.features.abis.push(abi);
        Ok(())
    }

    pub(super) fn zero_register(&mut self) -> Result<()> {
        let (name, register) = (self.token(), self.register_name()?);
        self.target.zero = register;
        if self.target.reserved.contains(register) {
            Ok(())
        } else {
            Err(self.error(name, "reserve this register first"))
        }
    }

    pub(super) fn processor(&mut self) -> Result<()> {
        let names = self.long_names(&[])?;
        let features = if self.eat(Word::ASSIGN) { self.feature_list()? } else { Features::default() };
        for name in names {
            self.check_room(name, self.target.features.processors.len(), 1024, "processors")?;
            if self.target.features.processor(self.text(name)).is_some() {
                return Err(self.twice(name, "processor"));
            }
            self.target.features.processors.push(Processor { name: self.words.text(name.word).into(), features });
        }
        Ok(())
    }

    pub(super) fn convention(&mut self, keyword: Token) -> Result<()> {
        const CLAUSES: &str = "arguments results slot preserves passes widest_direct widest_vector";
        let names = self.long_names(&[Word::IF])?.into_iter().map(|name| self.text(name).into()).collect();
        let requires = self.optional_requirement()?;
        let mut convention = Convention { names, requires, slot: 1, ..Convention::default() };
        let mut preserves = None;
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "arguments" => convention.arguments.push(loader.typed_registers()?),
                "results" => convention.results.push(loader.typed_registers()?),
                "slot" => convention.slot = loader.power_of_two()?,
                "preserves" => preserves = Some(loader.mask_name()?),
                "passes" => convention.passing |= loader.passing()?,
                "widest_vector" => {
                    convention.widest_vector = Some((loader.short_number()?.into(), loader.optional_requirement()?));
                }
                "widest_direct" => convention.widest_direct = Some(loader.short_number()?.into()),
                _ => return Err(loader.unknown(keyword, "clause", CLAUSES.split(' '))),
            }
            Ok(())
        })?;
        convention.preserves = preserves.ok_or_else(|| self.error(keyword, "a convention needs `preserves MASK`"))?;
        // An import only guesses, so what is written after it goes first.
        let at = if self.target.is_imported { 0 } else { self.target.conventions.len() };
        self.target.conventions.insert(at, convention);
        Ok(())
    }

    fn passing(&mut self) -> Result<Passing> {
        let known: Vec<_> = Passing::all().iter_names().map(|(name, way)| (name.to_lowercase(), way)).collect();
        let tokens = self.long_names(&[])?;
        let way = |&token: &Token| {
            let found = known.iter().find(|(name, _)| name == self.text(token)).map(|&(_, way)| way);
            found.ok_or_else(|| self.unknown(token, "way of passing", known.iter().map(|(name, _)| &**name)))
        };
        tokens.iter().map(way).collect()
    }

    fn typed_registers(&mut self) -> Result<RegisterList> {
        let types = self.types();
        self.expect(Word::IN)?;
        let memory = self.words.intern("memory");
        let registers = if self.eat(memory) { Vec::new() } else { self.register_list()? };
        Ok(RegisterList { types, registers })
    }

    pub(super) fn frame(&mut self) -> Result<()> {
        const CLAUSES: &str = "stack_pointer frame_pointer base_pointer return_address alignment red_zone global_base anchor \
            callee chained exception_registers probe_limit";
        self.block(|loader, keyword| {
            match loader.text(keyword) {
                "stack_pointer" => loader.target.frame.stack_pointer = loader.register_name()?,
                "frame_pointer" => loader.target.frame.frame_pointer = loader.register_name()?,
                "base_pointer" => loader.target.frame.base_pointer = loader.register_name()?,
                "return_address" => {
                    loader.target.frame.return_address = loader.register_name()?;
                    loader.target.frame.return_address_is_pushed = loader.eat(Word::PUSHED);
                }
                "alignment" => loader.target.frame.alignment = loader.power_of_two()?,
                "global_base" => loader.target.frame.global_base = loader.register_name()?,
                "chained" => loader.target.frame.is_chained = true,
                "callee" => loader.target.frame.callee = loader.register_name()?,
                "anchor" => {
                    let anchor = (loader.register_name()?, loader.string()?.into(), loader.optional_requirement()?);
                    loader.target.frame.anchors.push(anchor);
                }
                "exception_registers" => {
                    loader.target.frame.exception_registers = vec![loader.register_name()?, loader.register_name()?];
                }
                "probe_limit" => loader.target.frame.probe_limit = loader.register_name()?,
                "red_zone" => loader.target.frame.red_zone = loader.short_number()?.into(),
                _ => return Err(loader.unknown(keyword, "clause", CLAUSES.split(' '))),
            }
            Ok(())
        })
    }

    pub(super) fn remove(&mut self) -> Result<()> {
        for name in self.long_names(&[])? {
            let found = self.target.instructions_called(self.text(name));
            let place = name.place();
            self.removed.extend(
                found.map_err(|error| error.at(place.span).in_source(&self.target.files[usize::from(place.file)]))?,
            );
        }
        Ok(())
    }

    pub(super) fn disable(&mut self) -> Result<()> {
        let names = self.texts::<String>()?;
        self.target.disabled_passes.extend(names);
        Ok(())
    }

    pub(super) fn routines(&mut self) -> Result<()> {
        let names = self.long_names(&[Word::AS])?;
        let names: Vec<Box<str>> = names.into_iter().map(|name| self.text(name).into()).collect();
        if let ([only], true) = (&names[..], names.len() == 1 && self.eat(Word::AS)) {
            let symbol = self.long_name()?;
            self.target.routine_symbols.insert(only.clone(), self.text(symbol).into());
        }
        self.target.routines.extend(names);
        Ok(())
    }
}
