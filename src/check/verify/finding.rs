//! A broken rule and the places involved, and how those become lines of text.

use super::{Code, Site, Verifier};
use crate::mir::{Block, Env, Function, Inst, TextMarks};
use crate::mir_text;
use crate::support::{Diagnostic, Source, Span};

#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Function,
    Block(Block),
    Successors(Block),
    /// An entry of the `liveins:` line that was read.
    LiveIn(Block, usize),
    Inst(Inst),
    Operand(Site),
}

impl From<Inst> for Place {
    fn from(inst: Inst) -> Place {
        Place::Inst(inst)
    }
}

impl From<Site> for Place {
    fn from(site: Site) -> Place {
        Place::Operand(site)
    }
}

impl Place {
    /// Falls back on the enclosing place where the text has nothing to point at, as for inferred successors.
    fn span(self, marks: &TextMarks) -> Span {
        let block = |block: Block| marks.blocks.get(block.0 as usize);
        let inst = |inst: Inst| marks.instructions.get(inst.0 as usize);
        let (own, enclosing) = match self {
            Place::Function => return marks.name,
            Place::Block(id) => (block(id).map(|block| block.label), Place::Function),
            Place::Successors(id) => (block(id).and_then(|block| block.successors), Place::Block(id)),
            Place::LiveIn(id, index) => (block(id).map(|block| block.live_ins[index].2), Place::Block(id)),
            Place::Inst(id) => (inst(id).map(|inst| inst.span), Place::Function),
            Place::Operand(site) => {
                let operand = inst(site.inst).and_then(|inst| inst.operands.get(site.index));
                (operand.map(|operand| operand.span), Place::Inst(site.inst))
            }
        };
        own.filter(|&span| span != Span::default()).unwrap_or_else(|| enclosing.span(marks))
    }
}

#[must_use = "a finding counts only once `report` is called"]
pub(super) struct Finding {
    diagnostic: Diagnostic,
    /// The first is the place of the fault.
    labels: Vec<(Place, String)>,
}

impl Finding {
    #[cold]
    pub fn new(code: Code, place: impl Into<Place>, message: String) -> Finding {
        let diagnostic = Diagnostic::error(message).with_code(code.name());
        Finding { diagnostic, labels: vec![(place.into(), String::new())] }
    }

    pub fn related(mut self, place: impl Into<Place>, label: impl Into<String>) -> Finding {
        self.labels.push((place.into(), label.into()));
        self
    }

    pub fn note(self, note: String) -> Finding {
        Finding { diagnostic: self.diagnostic.with_note(note), ..self }
    }

    /// Taking the way out here ensures that every finding has one.
    pub fn report(self, verifier: &Verifier, help: impl Into<String>) {
        verifier.findings.borrow_mut().push(Finding { diagnostic: self.diagnostic.with_help(help), ..self });
    }
}

/// Quotes the text that the function was read from or, if a pass made or changed it, the function as it prints.
pub(super) fn cite(mut findings: Vec<Finding>, function: &Function, env: &Env) -> Vec<Diagnostic> {
    if findings.is_empty() {
        return Vec::new();
    }
    let printed;
    let (source, marks) = match &function.marks {
        Some(marks) => (env.module.source.clone(), &**marks),
        None => {
            let text;
            let name = String::from_utf8_lossy(&env.module.globals[function.global].name);
            (text, printed) = mir_text::print_with_marks(function, env);
            (Source::new(format!("<MIR of {name}>"), text), &printed)
        }
    };
    findings.sort_by_key(|finding| finding.labels[0].0.span(marks).start);
    let cite_one = |finding: Finding| {
        let label =
            |diagnostic: Diagnostic, (place, label): (Place, _)| diagnostic.with_label(place.span(marks), label);
        finding.labels.into_iter().fold(finding.diagnostic, label).in_source(&source)
    };
    findings.into_iter().map(cite_one).collect()
}
