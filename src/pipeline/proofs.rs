//! `-check-passes`: puts each change that a pass makes to the prover.

use crate::check::{Judgement, Prover, Quoted, Side};
use crate::mir::{Env, Function};
use crate::mir_text;
use crate::support::Diagnostic;

pub(crate) struct Proofs<'a> {
    env: &'a Env<'a>,
    /// The module's IR, for reproducers.
    ir: &'a str,
    prover: Prover<'a>,
    /// The function as the last pass left it.
    before: Function,
    /// On the current function.
    pub judgements: Vec<Judgement>,
    /// The files to write, by name.
    pub reproducer: Vec<(String, String)>,
}

impl<'a> Proofs<'a> {
    pub fn new(env: &'a Env<'a>, ir: &'a str) -> Self {
        let (before, judgements, reproducer) = Default::default();
        Proofs { env, ir, prover: Prover::new(env.target), before, judgements, reproducer }
    }

    pub(super) fn begin(&mut self, function: &Function) {
        self.prover.forget();
        self.before.clone_from(function);
    }

    /// What the pass says that it changed is not asked. Fails on a refutation.
    pub(super) fn judge(&mut self, pass: &'static str, after: &Function) -> Result<(), Diagnostic> {
        if after.is_unchanged_since(&self.before) {
            return Ok(());
        }
        let (env, before) = (self.env, std::mem::replace(&mut self.before, after.clone()));
        let name = String::from_utf8_lossy(&env.module.globals[after.global].name).into_owned();
        let sides = [&before, after].map(|function| Side { function, env });
        let Err(doubt) = self.prover.prove(sides) else {
            self.judgements.push(Judgement::proved(name, Some(pass)));
            return Ok(());
        };
        let stages = [(sides[0], "before"), (sides[1], "after")];
        if !doubt.is_refutation() {
            let texts = stages.map(|(side, when)| Quoted::printed(side, format!("<MIR {when} {pass}>"), ""));
            self.judgements.push(Judgement::doubted(name, Some(pass), &doubt, &texts));
            return Ok(());
        }
        let (stem, mut module) =
            (format!("{}.{}", env.file_stem(after), pass.replace(['/', '\\'], "-")), String::new());
        mir_text::print_module(self.ir, &mut module);
        let texts = stages.map(|(side, when)| Quoted::printed(side, format!("{stem}.{when}.mir"), &module));
        self.reproducer.extend(texts.iter().map(|text| (text.source.name.clone(), text.source.text.clone())));
        let mut judgement = Judgement::doubted(name, Some(pass), &doubt, &texts);
        let help =
            format!("`lowr check {stem}.before.mir {stem}.after.mir`, with the same target flags, shows it again");
        judgement.finding = judgement.finding.map(|finding| finding.with_help(help));
        let error = judgement.finding.clone();
        self.judgements.push(judgement);
        error.map_or(Ok(()), Err)
    }
}
