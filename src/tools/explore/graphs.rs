//! Lays out control-flow graphs.
//!
//! Nobody can read a drawing of a thousand blocks, and laying one out takes minutes. So a large graph is cut into
//! regions, which are runs of the reverse post-order, and the page shows the one that holds the chosen block.

use crate::analysis::Cfg;
use crate::mir::{Block, Function};
use dagre::graph::Graph;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Ranker};
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

const REGION_BLOCKS: usize = 48;
/// The size of a block, which `page.js` draws.
const WIDTH: f64 = 64.0;
const HEIGHT: f64 = 22.0;

/// Each block with its successors.
type Region = Vec<(Block, Vec<Block>)>;

/// Most passes change few regions or none, so each is laid out once.
#[derive(Default)]
pub(super) struct Graphs {
    pub drawn: Vec<Json>,
    numbers: FxHashMap<Region, usize>,
}

impl Graphs {
    /// The numbers of the function's regions among those drawn; none if it is too ill formed to have a graph.
    pub fn of(&mut self, function: &Function) -> Vec<usize> {
        let draw_all = || {
            let cfg = Cfg::new(function);
            let unreachable = function.layout.iter().filter(|&&block| !cfg.is_reachable(block));
            let order = cfg.reverse_post_order().iter().chain(unreachable);
            let blocks: Region = order.map(|&block| (block, function.successors(block).collect())).collect();
            let mut number = |region: &[_]| {
                *self.numbers.entry(region.to_vec()).or_insert_with(|| {
                    self.drawn.push(draw(region));
                    self.drawn.len() - 1
                })
            };
            blocks.chunks(REGION_BLOCKS).map(&mut number).collect()
        };
        crate::compile::catch_crash(draw_all).unwrap_or_default()
    }
}

fn draw(region: &[(Block, Vec<Block>)]) -> Json {
    let (mut graph, name) = (Graph::new(), |block: &Block| block.0.to_string());
    let is_inside = |to: &&Block| region.iter().any(|(block, _)| block == *to);
    let edges = || region.iter().flat_map(|(from, all)| all.iter().filter(is_inside).map(move |to| (from, to)));
    for (block, _) in region {
        graph.set_node(name(block), Some(NodeLabel { width: WIDTH, height: HEIGHT, ..NodeLabel::default() }));
    }
    for (from, to) in edges() {
        graph.set_edge(name(from), name(to), Some(EdgeLabel::default()), None);
    }
    let (nodesep, edgesep, ranksep, marginx, marginy) = (14.0, 8.0, 26.0, 10.0, 10.0);
    let options =
        LayoutOptions { nodesep, edgesep, ranksep, marginx, marginy, ranker: Ranker::TightTree, ..Default::default() };
    dagre::layout(&mut graph, Some(options));
    let node = |(block, successors): &(Block, Vec<Block>)| {
        let (label, successors) = (graph.node(&name(block))?, successors.iter().map(|to| to.0).collect::<Vec<_>>());
        Some(json!({ "block": block.0, "x": label.x? as i32, "y": label.y? as i32, "successors": successors }))
    };
    let edge = |(from, to): (&Block, &Block)| {
        let points =
            graph.edge(&name(from), &name(to), None)?.points.iter().map(|point| [point.x as i32, point.y as i32]);
        Some(json!({ "from": from.0, "to": to.0, "points": points.collect::<Vec<_>>() }))
    };
    json!({ "nodes": region.iter().filter_map(node).collect::<Vec<_>>(), "edges": edges().filter_map(edge).collect::<Vec<_>>() })
}
