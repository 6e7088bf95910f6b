//! Compares the analyses with their definitions on random graphs.

use super::{Analyses, Cfg, Numbering, Role, Sweep, Tracer, Use};
use crate::description::Description;
use crate::mir::{Block, Edge, Function, Probability};
use crate::support::{BitSet, Slice};

fn graph(successors: &[Vec<u32>]) -> Function {
    let mut function = Function::default();
    for targets in successors {
        let block = function.new_block();
        let probability = Probability::ratio(1, targets.len() as u64);
        function[block].successors = targets.iter().map(|&to| Edge { to: Block(to), probability }).collect();
        function.layout.push(block);
    }
    function
}

fn random_graphs() -> impl Iterator<Item = Function> {
    (0..400).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.u32(2..14);
        let mut targets = || {
            let distinct: BitSet<Block> = (0..random.u32(1..4)).map(|_| Block(random.u32(1..size))).collect();
            distinct.iter().map(|block| block.0).collect()
        };
        graph(&(1..size).map(|_| targets()).chain([Vec::new()]).collect::<Vec<_>>())
    })
}

fn reachable(function: &Function, start: Block, avoided: Option<Block>) -> BitSet<Block> {
    let (mut seen, mut pending) = (BitSet::default(), vec![start]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && seen.insert(block) {
            pending.extend(function.successors(block));
        }
    }
    seen
}

#[test]
fn a_dominator_lies_on_every_path() {
    for function in random_graphs() {
        let (analyses, live) = (Analyses::default(), reachable(&function, Block(0), None));
        for above in function.blocks.ids() {
            let around = reachable(&function, Block(0), Some(above));
            for below in function.blocks.ids() {
                let expected = live.contains(below) && !around.contains(below);
                assert_eq!(analyses.dominators(&function).dominates(above, below), expected);
            }
        }
    }
}

#[test]
fn a_loop_holds_what_reaches_its_latches() {
    for function in random_graphs() {
        let analyses = Analyses::default();
        let (cfg, dominators, loops) =
            (analyses.cfg(&function), analyses.dominators(&function), analyses.loops(&function));
        for header in function.blocks.ids() {
            let latches = cfg.predecessors(header).iter().copied().filter(|&from| dominators.dominates(header, from));
            let latches: BitSet<Block> = latches.collect();
            assert_eq!(loops.headed_by(header).is_some(), !latches.is_empty());
            let Some(id) = loops.headed_by(header) else { continue };
            for &block in cfg.reverse_post_order() {
                let expected = block == header || reachable(&function, block, Some(header)).overlaps(&latches);
                assert_eq!((loops.contains(id, block), loops.blocks(id).contains(&block)), (expected, expected));
            }
        }
    }
}

#[test]
fn nested_loops_multiply_frequencies() {
    let function = graph(&[vec![1], vec![2], vec![2, 3], vec![1, 4], vec![]]);
    assert_eq!(Analyses::default().frequencies(&function).to_vec(), [1.0, 2.0, 4.0, 2.0, 1.0]);
}

#[test]
fn a_cycle_with_two_entries_loses_no_flow() {
    let function = graph(&[vec![1, 2], vec![2, 3], vec![1], vec![]]);
    assert_eq!(Analyses::default().frequencies(&function)[Block(3)], 1.0);
}

#[test]
fn a_deep_nest_needs_no_recursion_and_stays_finite() {
    let depth = 50_000;
    let headers = (0..=depth).map(|block| vec![block + 1]);
    let latches = (1..=depth).map(|level| vec![depth + 1 - level, depth + 1 + level]);
    let function = graph(&headers.chain(latches).chain([Vec::new()]).collect::<Vec<_>>());
    let analyses = Analyses::default();
    let loops = analyses.loops(&function);
    let around = std::iter::successors(loops.innermost(Block(depth)), |&id| loops[id].parent);
    assert_eq!(around.count(), depth as usize);
    assert!(analyses.frequencies(&function).iter().all(|frequency| frequency.is_normal()));
}

/// Mostly a chain, with short jumps either way, returns and landing pads.
fn long_graph(random: &mut fastrand::Rng) -> Function {
    let size = 300;
    let mut targets = |block: u32| match random.u8(..40) {
        0 => vec![],
        1 => vec![block - random.u32(..4).min(block)],
        2 => vec![block - random.u32(..4).min(block), block + 1],
        3..8 => vec![block + 1, block + random.u32(2..5)],
        _ => vec![block + 1],
    };
    let inside = |block| targets(block).into_iter().filter(|&to| to < size).collect();
    let mut function = graph(&(0..size).map(inside).collect::<Vec<_>>());
    function.blocks.iter_mut().for_each(|block| block.is_landing_pad = random.u8(..60) == 0);
    function
}

#[test]
fn leaping_over_corridors_changes_no_live_range() {
    let (mut random, mut corridors) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..200 {
        let function = long_graph(&mut random);
        let number = || Numbering::new(&function, &Description::default(), &Cfg::new(&function), |_, _| {});
        let (leaping, mut walking) = (number(), number());
        walking.corridors = Default::default();
        corridors += leaping.extents.ids().filter_map(|rank| leaping.corridors.leap(rank, &[])).count();

        let roles = [Role::READS, Role::READS, Role::WRITES, Role::READS | Role::WRITES];
        let chosen = leaping.extents.iter().filter_map(|at| Some((at.exit, *roles.get(random.usize(..80))?)));
        let uses: Vec<Use> = chosen.map(|(point, role)| Use { point, role }).collect();
        let trace = |numbering: &Numbering| {
            let (mut tracer, mut segments) = (Tracer::new(numbering), Vec::new());
            tracer.trace(&uses, &mut segments, |rank| function[numbering.extents[rank].block].is_landing_pad);
            let pieces = tracer.find_pieces(&uses);
            (segments, pieces)
        };
        assert_eq!(trace(&leaping), trace(&walking));
    }
    assert!(corridors > 10_000, "the graphs have only {corridors} corridors");
}

#[test]
fn a_sweep_finds_what_tracing_each_thing_does() {
    let mut random = fastrand::Rng::with_seed(2);
    let long: Vec<Function> = (0..30).map(|_| long_graph(&mut random)).collect();
    for function in long.into_iter().chain(random_graphs()) {
        let numbering = Numbering::new(&function, &Description::default(), &Cfg::new(&function), |_, _| {});
        let (roles, mut uses) = ([Role::READS, Role::READS, Role::WRITES, Role::READS | Role::WRITES], Vec::new());
        let rarity = numbering.extents.len() * random.usize(1..4) + roles.len();
        let count = if random.bool() { 3 } else { 70 };
        let mut thing = |number: usize| {
            let chosen = numbering.extents.iter().filter_map(|at| Some((at.exit, *roles.get(random.usize(..rarity))?)));
            (number, Slice::append(&mut uses, chosen.map(|(point, role)| Use { point, role })))
        };
        let things: Vec<_> = (0..count).map(&mut thing).collect();

        let (mut swept, mut found) = (Vec::new(), Vec::new());
        Sweep::new(&numbering).trace(&things, &uses, &mut swept, |number, segments| found.push((number, segments)));
        assert_eq!(found.len(), things.len());
        for (number, segments) in found {
            let mut traced = Vec::new();
            Tracer::new(&numbering).trace(&uses[things[number].1.range()], &mut traced, |_| false);
            assert_eq!(swept[segments.range()], traced);
        }
    }
}
