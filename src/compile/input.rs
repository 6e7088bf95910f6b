//! Opens an input: finds its target, and settles how each of its functions is to be compiled.

use super::Options;
use crate::description::Features;
use crate::ir::{self, FunctionFlags, GlobalId, Module};
use crate::mir::{FramePointer, FunctionOptions, Level};
use crate::mir_text::{FunctionText, MirFile};
use crate::support::{BitSet, Diagnostic, Result, Source};
use crate::targets::Target;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct Input {
    pub target: Target,
    pub module: Module,
    /// For MIR input, the text of its embedded IR.
    pub embedded_ir: Option<String>,
    /// Those of the module as a whole.
    pub features: Features,
    /// In the order of the text. An error concerns only its own function.
    pub jobs: Vec<Result<Job>>,
    pub warnings: Vec<Diagnostic>,
    /// How long it took to load the description and read all but the bodies.
    pub opening_time: Duration,
}

/// One function to compile.
pub(crate) struct Job {
    pub global: GlobalId,
    pub options: FunctionOptions,
    /// `None` if its body is IR.
    pub mir: Option<FunctionText>,
}

/// Works out functions' options, resolving each distinct set of features once.
struct Settler<'a> {
    target: &'a Target,
    module: &'a Module,
    options: &'a Options,
    known: FxHashMap<(&'a str, &'a str), Features>,
    warnings: Vec<Diagnostic>,
}

impl Input {
    pub fn open(source: Arc<Source>, options: &Options) -> Result<Input> {
        let (start, mut chosen) = (Instant::now(), options.target.clone());
        let layout = |triple: Option<&str>| {
            let target = chosen.take().map_or_else(
                || Target::built_in(triple.unwrap_or(std::env::consts::ARCH))?.without(&options.without),
                Ok,
            )?;
            Ok(chosen.insert(target).description.layout.clone())
        };
        let (mut module, embedded_ir, texts) = if options.input_is_mir {
            let file = MirFile::open(source, layout)?;
            (file.module, Some(file.ir), Some(file.functions))
        } else {
            (ir::read_module(source, layout)?, None, None)
        };
        let target = chosen.expect("reading a module asks for its layout");
        check_layout(&target, &module)?;
        target.hooks.select.prepare(&mut module, &options.cpu)?;
        let warnings = std::mem::take(&mut module.warnings);
        let mut settler = Settler { target: &target, module: &module, options, known: FxHashMap::default(), warnings };
        let features = settler.features("", "")?;
        let jobs = match texts {
            Some(texts) => {
                texts.into_iter().map(|text| text.and_then(|text| settler.job(text.global, Some(text)))).collect()
            }
            None => {
                let defined = module
                    .globals
                    .entries()
                    .filter(|(_, global)| global.function().is_some() && global.is_definition());
                defined.map(|(id, _)| settler.job(id, None)).collect()
            }
        };
        let warnings = settler.warnings;
        Ok(Input { target, module, embedded_ir, features, jobs, warnings, opening_time: start.elapsed() })
    }

    /// The IR that MIR output embeds.
    pub fn ir(&self) -> &str {
        self.embedded_ir.as_deref().unwrap_or(&self.module.source.text)
    }

    /// A MIR file can leave out a function that its IR defines, but the output would then lack it.
    pub fn check_complete(&self) -> Result<()> {
        let compiled: BitSet<GlobalId> = self.jobs.iter().flatten().map(|job| job.global).collect();
        let mut defined = self.module.globals.entries().filter(|(_, g)| g.function().is_some() && g.is_definition());
        match defined.find(|&(id, _)| !compiled.contains(id)) {
            Some((_, global)) if self.jobs.iter().all(Result::is_ok) => {
                let error = Diagnostic::error("this function is defined, but the file has no MIR for it");
                Err(error.at(global.span).in_source(&self.module.source).with_help("add its MIR, or only declare it"))
            }
            _ => Ok(()),
        }
    }
}

/// IR is laid out for one kind of machine, and would be wrong on another.
fn check_layout(target: &Target, module: &Module) -> Result<()> {
    let describe = |layout: &ir::DataLayout| {
        format!(
            "{}-endian with {}-bit pointers",
            if layout.big_endian { "big" } else { "little" },
            layout.pointer_bits(0)
        )
    };
    let own = ir::DataLayout::parse(&target.description.layout)
        .map_or_else(|_| describe(&module.layout), |own| describe(&own));
    match describe(&module.layout) {
        found if found == own => Ok(()),
        found => Err(Diagnostic::error(format!(
            "the data layout of {} is {found}, but {} is {own}",
            module.source.name,
            target.name()
        ))),
    }
}

impl<'a> Settler<'a> {
    fn features(&mut self, cpu: &'a str, list: &'a str) -> Result<Features> {
        if let Some(&known) = self.known.get(&(cpu, list)) {
            return Ok(known);
        }
        let (options, flags, mut warnings) = (self.options, &self.module.flags, Vec::new());
        let processor = if cpu.is_empty() { &options.cpu } else { cpu };
        let features =
            self.target.description.features.resolve(processor, &[list, &options.features], &mut warnings)?;
        let features = self.with_code_model(self.with_abi(features)?)?;
        let features = flags.features.iter().try_fold(features, |all, flag| {
            let feature = self.target.description.features.bit_named(&flag.replace('-', "_"));
            let refusal = || format!("the module flag `{flag}` is not supported on {}", self.target.name());
            feature.map(|feature| all.with(feature, true)).ok_or_else(|| Diagnostic::error(refusal()))
        })?;
        warnings.retain(|new| self.warnings.iter().all(|old| old.message() != new.message()));
        self.warnings.extend(warnings);
        // A module that no compiler has given flags gets code that links either way.
        let is_pic =
            options.pic.unwrap_or(flags.pic || flags.pie || !flags.are_stated && self.target.description.prefers_pic);
        let features = features.with(Features::PIC, is_pic).with(Features::BIG_ENDIAN, self.module.layout.big_endian);
        self.known.insert((cpu, list), features);
        Ok(features)
    }

    /// Every target has the small model, and has another if it has a feature for it.
    fn with_code_model(&self, features: Features) -> Result<Features> {
        let asked = self.options.code_model.as_deref().or(self.module.flags.code_model);
        let Some(model) = asked.filter(|&model| model != "small") else { return Ok(features) };
        let feature = self.target.description.features.bit_named(&format!("code_model_{model}"));
        let refusal = || format!("the code model `{model}` is not supported on {}", self.target.name());
        feature.map(|feature| features.with(feature, true)).ok_or_else(|| Diagnostic::error(refusal()))
    }

    /// Adds the features of the ABI that is named, or else of the usual one among those that `-float-abi` allows.
    fn with_abi(&self, features: Features) -> Result<Features> {
        let (target, asked) = (&self.target.description, self.options.abi.as_deref());
        let stated = self.module.flags.target_abi.as_deref();
        if let Some((asked, stated)) = asked.zip(stated).filter(|(asked, stated)| asked != stated) {
            return Err(Diagnostic::error(format!("-target-abi is `{asked}`, but the module is for `{stated}`")));
        }
        if let Some(name) = asked.filter(|_| target.features.abis.is_empty()) {
            return Err(Diagnostic::error(format!("{} has no ABI `{name}`", target.name)));
        }
        let usual = target.features.with_abi(features, asked.or(stated))?;
        let Some(is_hard) = self.options.has_hard_float_abi else { return Ok(usual) };
        let suits = |&features: &Features| {
            let lists = target.convention_named("c", features).map(|at| &target.conventions[at].arguments);
            is_hard == lists.into_iter().flatten().flat_map(|list| &list.types).any(|ty| ty.is_float())
        };
        let others =
            target.features.abis.iter().filter(|abi| asked.or(stated).is_none() && abi.default_for.is_met(features));
        std::iter::once(usual).chain(others.map(|abi| features.with(abi.features, true))).find(suits).ok_or_else(|| {
            let which = if is_hard { "hard" } else { "soft" };
            Diagnostic::error(format!(
                "-float-abi={which} is not supported with this ABI and these features of {}",
                target.name
            ))
        })
    }

    fn job(&mut self, id: GlobalId, mir: Option<FunctionText>) -> Result<Job> {
        let (global, source) = (&self.module.globals[id], &self.module.source);
        let cite = |error: Diagnostic| error.at(global.span).in_source(source);
        let function = global.function().ok_or_else(|| cite(Diagnostic::error("this is not a function")))?;
        let (attributes, convention) = (&function.attributes, function.signature.convention.0);
        let has = |flag| attributes.flags.contains(flag);
        let (cpu, list) = (attributes.target_cpu.as_deref(), attributes.target_features.as_deref());
        let features = self.features(cpu.unwrap_or_default(), list.unwrap_or_default()).map_err(cite)?;
        let no_convention =
            || cite(Diagnostic::error(format!("{} has no calling convention `{convention}`", self.target.name())));
        let options = FunctionOptions {
            level: if has(FunctionFlags::OPTNONE) { Level::None } else { self.options.optimisation() },
            features: features.with(Features::OPTSIZE, has(FunctionFlags::OPTSIZE)),
            frame_pointer: match attributes.frame_pointer {
                _ if has(FunctionFlags::NAKED) => FramePointer::WhenNeeded,
                Some(ir::FramePointer::None) => FramePointer::WhenNeeded,
                Some(ir::FramePointer::NonLeaf) => FramePointer::NonLeaf,
                Some(ir::FramePointer::All) => FramePointer::Always,
                None => self.options.frame_pointer.unwrap_or_default(),
            },
            may_use_red_zone: !has(FunctionFlags::NOREDZONE),
            may_use_jump_tables: !has(FunctionFlags::NO_JUMP_TABLES),
            needs_unwind_table: has(FunctionFlags::UWTABLE)
                || !has(FunctionFlags::NOUNWIND)
                || global.personality.is_some(),
            convention: self.target.description.convention_named(convention, features).ok_or_else(no_convention)? as u8,
        };
        Ok(Job { global: id, options, mir })
    }
}
