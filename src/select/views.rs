//! Draws the data flow of the function just selected, at three points on its way.

use super::Selector;
use super::graph::Placement;
use super::matching::describe_operation;
use crate::ir::Body;
use crate::mir::{Env, Function, Inst, VReg};
use crate::support::{Dot, IndexVec, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    /// The IR, before any type is legalised: `-view-legalize-types-dags`.
    Input,
    /// The legal generic form that rules are matched against: `-view-isel-dags`.
    Generic,
    /// The instructions chosen: `-view-sched-dags`.
    Selected,
}

impl Selector {
    /// A Graphviz graph. `body` and `function` are those of the last call to `select`.
    pub fn draw(&self, view: View, env: &Env, body: &Body, function: &Function) -> String {
        let mut dot = Dot::new(&String::from_utf8_lossy(&env.module.globals[function.global].name));
        match view {
            View::Input => draw_input(&mut dot, env, body),
            View::Generic => self.draw_generic(&mut dot, function),
            View::Selected => draw_selected(&mut dot, env, function),
        }
        dot.finish()
    }

    fn draw_generic(&self, dot: &mut Dot, function: &Function) {
        let (graph, mut edges) = (&self.graph, Vec::new());
        for &block in &function.layout {
            dot.group(&format!("bb.{}", block.0), |dot| {
                for value in graph.phis(block).iter().copied().chain(graph.nodes_backward(block)) {
                    dot.node(value.0, &format!("v{} = {}", value.0, describe_operation(graph, &graph[value])));
                    let mut sources: Vec<_> =
                        graph.inputs(&graph[value]).map(|input| input.value).chain(graph[value].args).collect();
                    while let Some(source) = sources.pop() {
                        match graph[source].placement {
                            Placement::Floating => sources.extend(graph[source].arguments()),
                            _ => edges.push((source, value)),
                        }
                    }
                }
            });
        }
        edges.into_iter().for_each(|(from, to)| dot.edge(from.0, to.0, ""));
    }
}

fn draw_input(dot: &mut Dot, env: &Env, body: &Body) {
    let source = &env.module.source;
    let text = |span: Span| &source.text[span.start as usize..span.end as usize];
    for &block in &body.order {
        dot.group(text(body.blocks[block].name), |dot| {
            body.instructions_of(block)
                .for_each(|id| dot.node(id.0, text(Span::rest_of_line(source, body.instructions[id].offset))));
        });
    }
    for id in body.order.iter().flat_map(|&block| body.instructions_of(block)) {
        body.operands(id)
            .iter()
            .filter_map(|operand| operand.instruction())
            .for_each(|from| dot.edge(from.0, id.0, ""));
    }
}

fn draw_selected(dot: &mut Dot, env: &Env, function: &Function) {
    let mut definitions: IndexVec<VReg, Option<Inst>> = IndexVec::filled(function.vregs.len(), None);
    let registers = |inst, is_def| {
        function
            .registers(inst)
            .filter(move |operand| operand.is_def() == is_def)
            .filter_map(|operand| operand.reg.virt())
    };
    for &block in &function.layout {
        dot.group(&format!("bb.{}", block.0), |dot| {
            for inst in function.insts(block) {
                dot.node(inst.0, &crate::mir_text::show(function, env, inst).to_string());
                registers(inst, true).for_each(|register| definitions[register] = Some(inst));
            }
        });
    }
    for inst in function.all_insts() {
        registers(inst, false)
            .filter_map(|register| definitions[register])
            .for_each(|from| dot.edge(from.0, inst.0, ""));
    }
}
