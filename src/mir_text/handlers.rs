//! The `; lowr:` items that say what landing pads catch: `type=@NAME` for each type in order, and then
//! `pad.BLOCK=CLAUSES`, as in `pad.3=catch:1,filter:2:3,cleanup`.

use super::spelling::ir_name;
use crate::ir::Module;
use crate::mir::{Block, Clause, Function, Handlers};
use std::fmt::{self, Write};

pub(super) fn write_handlers(out: &mut String, function: &Function, module: &Module) -> fmt::Result {
    for ty in &function.handlers.types {
        match *ty {
            Some(global) => writeln!(out, "  ; lowr: type=@{}", ir_name(module, global))?,
            None => writeln!(out, "  ; lowr: type=null")?,
        }
    }
    let spell = |clause: &Clause| match clause {
        Clause::Catch(ty) => format!("catch:{ty}"),
        Clause::Filter(types) => types.iter().fold("filter".into(), |text, ty| format!("{text}:{ty}")),
        Clause::Cleanup => "cleanup".into(),
    };
    for (block, clauses) in &function.handlers.clauses {
        writeln!(out, "  ; lowr: pad.{}={}", block.0, clauses.iter().map(spell).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

/// `None` if the text is not a number and a list of clauses about types that are known.
pub(super) fn read_pad(handlers: &mut Handlers, block: &str, clauses: &str) -> Option<()> {
    let clause = |text: &str| {
        let mut words = text.split(':');
        let kind = words.next()?;
        let known = |word: &str| word.parse().ok().filter(|&ty| (1..=handlers.types.len() as u32).contains(&ty));
        let types: Vec<u32> = words.map(known).collect::<Option<_>>()?;
        match (kind, &types[..]) {
            ("catch", &[ty]) => Some(Clause::Catch(ty)),
            ("filter", _) => Some(Clause::Filter(types)),
            ("cleanup", []) => Some(Clause::Cleanup),
            _ => None,
        }
    };
    let clauses = clauses.split(',').map(clause).collect::<Option<_>>()?;
    handlers.clauses.insert(Block(block.parse().ok()?), clauses);
    Some(())
}
