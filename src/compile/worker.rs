//! Takes functions from their text to their output, a batch at a time, on one thread.

use super::input::{Input, Job};
use super::{Options, Report};
use crate::emit::{Emitter, Piece, Templates};
use crate::ir::{Body, BodyReader};
use crate::mir::{Env, Function};
use crate::mir_text;
use crate::pipeline::Runner;
use crate::select::{Selector, View};
use crate::support::{Diagnostic, Dot, Result};

pub(super) enum Product {
    Code(Piece),
    Mir(String),
}

pub(super) struct Outcome {
    pub product: Result<Product, Vec<Diagnostic>>,
    pub report: Report,
    pub missing: super::helpers::Missing,
}

/// The buffers that are reused from function to function.
pub(super) struct Buffers {
    reader: BodyReader,
    selector: Selector,
    templates: Templates,
}

impl Buffers {
    pub fn new(options: &Options) -> Buffers {
        let (reader, templates) = Default::default();
        Buffers { reader, selector: Selector::new(!options.debugging.builds_whole_graph), templates }
    }
}

pub(super) struct Worker<'a> {
    pub input: &'a Input,
    /// `None` if the result is MIR.
    pub emitter: Option<&'a Emitter<'a>>,
    pub runner: Runner<'a>,
    pub buffers: Buffers,
}

impl Worker<'_> {
    /// One outcome for each job. A batch in which anything goes wrong is compiled again a function at a time, which
    /// tells whose fault it was.
    pub fn compile_batch(&mut self, batch: &[usize]) -> Vec<Outcome> {
        let jobs = batch.iter().map(|&at| self.input.jobs[at].as_ref());
        if let (Ok(jobs @ [_, _, ..]), Some(emitter)) =
            (jobs.clone().collect::<Result<Vec<_>, _>>().as_deref(), self.emitter)
        {
            match super::catch_crash(|| self.compile_together(jobs, emitter)) {
                Ok(Some(outcomes)) => return outcomes,
                _ => self.buffers = Buffers::new(self.runner.options),
            }
        }
        let failed = |error: &Diagnostic| Outcome {
            product: Err(vec![error.clone()]),
            report: Report::default(),
            missing: Default::default(),
        };
        jobs.map(|job| job.map_or_else(failed, |job| self.compile(job))).collect()
    }

    fn compile_together(&mut self, jobs: &[&Job], emitter: &Emitter) -> Option<Vec<Outcome>> {
        let Buffers { reader, selector, templates } = &mut self.buffers;
        let (env, runner, hooks) = (self.runner.env, &mut self.runner, self.input.target.hooks.select);
        let mut functions: Vec<_> = jobs.iter().map(|job| Function::new(job.global, job.options)).collect();
        let mut bodies: Vec<_> = jobs.iter().map(|_| Body::default()).collect();
        for (job, body) in jobs.iter().zip(&mut bodies) {
            runner.timed("read", || reader.read(env.module, job.global, body)).ok()?;
        }
        // Each body is dropped once it is selected, and its memory serves the next function.
        let select = |at: usize, function: &mut Function, analyses: &mut _| {
            selector.select(env, hooks, &std::mem::take(&mut bodies[at]), function, analyses)
        };
        runner.run_together(&mut functions, select).ok()?;
        let emit = |function: &Function| {
            let product = Ok(Product::Code(runner.timed("emit", || emitter.function(function, templates)).ok()?));
            Some(Outcome {
                product,
                report: Report::default(),
                missing: super::helpers::missing_from(env.module, function),
            })
        };
        functions.iter().map(emit).collect()
    }

    pub fn compile(&mut self, job: &Job) -> Outcome {
        let mut function = Function::new(job.global, job.options);
        let (env, mut graphs) = (self.runner.env, Vec::new());
        let product = super::catch_crash(|| self.product(job, &mut function, &mut graphs));
        let has_crashed = product.is_err();
        let product = product.unwrap_or_else(|panic| {
            self.buffers = Buffers::new(self.runner.options);
            let (pass, global) = (env.log.pass.get(), &env.module.globals[job.global]);
            let error = Diagnostic::error(format!("`{pass}` crashed on `@{}`", String::from_utf8_lossy(&global.name)));
            Err(vec![error.at(global.span).in_source(&env.module.source).with_note(panic)])
        });
        let is_selected = product.is_ok() && job.mir.is_none();
        let missing =
            if is_selected { super::helpers::missing_from(env.module, &function) } else { Default::default() };
        let mut report = Report { log: env.log.text.take(), files: graphs, has_crashed, ..Report::default() };
        if let Some(proofs) = &mut self.runner.proofs {
            report.files.append(&mut proofs.reproducer);
            report.judgements.append(&mut proofs.judgements);
        }
        Outcome { product, missing, report }
    }

    fn product(
        &mut self,
        job: &Job,
        function: &mut Function,
        graphs: &mut Vec<(String, String)>,
    ) -> Result<Product, Vec<Diagnostic>> {
        let Buffers { reader, selector, templates } = &mut self.buffers;
        let (runner, hooks) = (&mut self.runner, self.input.target.hooks.select);
        let (env, options): (&Env, &Options) = (runner.env, runner.options);
        let is_watched = runner.is_watched(function);
        if let Some(text) = &job.mir {
            runner.timed("read", || text.read(env, job.options, function)).map_err(|error| vec![error])?;
            runner.run_from_mir(function)?;
        } else {
            let mut body = Body::default();
            runner.timed("read", || reader.read(env.module, job.global, &mut body)).map_err(|error| vec![error])?;
            runner.run_from_ir(function, |function, analyses| {
                let body = &std::mem::take(&mut body);
                selector.select(env, hooks, body, function, analyses)?;
                let views = options.debugging.views.iter().filter(|_| is_watched);
                graphs.extend(views.map(|&view| {
                    (graph_name(stage_name(view), env, function), selector.draw(view, env, body, function))
                }));
                Ok(())
            })?;
        }
        if options.debugging.draw_blocks && is_watched {
            graphs.push((graph_name("cfg", env, function), draw_blocks(env, function)));
        }
        if let Some(emitter) = self.emitter {
            return runner
                .timed("emit", || emitter.function(function, templates))
                .map(Product::Code)
                .map_err(|error| vec![error]);
        }
        let print = if options.debugging.simplify_mir { mir_text::print_simplified } else { mir_text::print_function };
        let mut text = String::new();
        runner.timed("print", || print(function, env, &mut text));
        Ok(Product::Mir(text))
    }
}

fn stage_name(view: View) -> &'static str {
    match view {
        View::Input => "legalize-types",
        View::Generic => "isel",
        View::Selected => "sched",
    }
}

fn graph_name(stage: &str, env: &Env, function: &Function) -> String {
    format!("{stage}.{}.dot", env.file_stem(function))
}

fn draw_blocks(env: &Env, function: &Function) -> String {
    let mut dot = Dot::new(&String::from_utf8_lossy(&env.module.globals[function.global].name));
    for &block in &function.layout {
        let lines: String =
            function.insts(block).map(|inst| format!("\n  {}", mir_text::show(function, env, inst))).collect();
        dot.node(block.0, &format!("bb.{}:{lines}", block.0));
        for edge in &function[block].successors {
            dot.edge(block.0, edge.to.0, &format!("{:.0}%", 100.0 * edge.probability.as_f32()));
        }
    }
    dot.finish()
}
