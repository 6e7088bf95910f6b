//! Expands the expressions that stand for ordered sets of registers, which the records hold as they were written.

use super::records::{MOST_NESTING, Value};
use rustc_hash::FxHashSet;

/// No description can have more registers.
const MOST_MEMBERS: usize = 8192;

/// The registers' names, as the records spell them, or what in the expression is not understood.
pub(super) fn expand(set: Value) -> Result<Vec<String>, String> {
    expand_within(set, MOST_NESTING)
}

/// The members of each register that a `RegisterTuples` stands for.
pub(super) fn tuples(record: Value) -> Result<Vec<Vec<String>>, String> {
    tuples_within(record, MOST_NESTING)
}

fn tuples_within(record: Value, room: u32) -> Result<Vec<Vec<String>>, String> {
    let columns: Vec<_> =
        record.field("SubRegs").items().map(|set| expand_within(set, room)).collect::<Result<_, _>>()?;
    let length = columns.iter().map(Vec::len).min().unwrap_or(0);
    Ok((0..length).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect())
}

fn expand_within(set: Value, room: u32) -> Result<Vec<String>, String> {
    let unknown = || format!("the set `{}` is not understood", set.spelling());
    let room = room.checked_sub(1).ok_or_else(unknown)?;
    let each =
        |sets: &[(Value, &str)]| sets.iter().map(|&(set, _)| expand_within(set, room)).collect::<Result<Vec<_>, _>>();
    let arguments = set.arguments();
    let mut members = match (set.operator().map(Value::name), &arguments[..]) {
        (None, _) if set.is("Register") => vec![set.name().to_owned()],
        (None, _) if set.is("RegisterClass") => expand_within(set.field("MemberList"), room)?,
        (None, _) if set.is("CalleeSavedRegs") => expand_within(set.field("SaveList"), room)?,
        (None, _) if set.is("RegisterTuples") => tuples_within(set, room)?.iter().map(|row| row.join("_")).collect(),
        (None, _) if set.name().is_empty() => each(&set.items().map(|item| (item, "")).collect::<Vec<_>>())?.concat(),
        (Some("add"), all) => each(all)?.concat(),
        (Some(name @ ("sub" | "and")), [(first, _), others @ ..]) => {
            let others: FxHashSet<_> = each(others)?.into_iter().flatten().collect();
            expand_within(*first, room)?.into_iter().filter(|own| others.contains(own) == (name == "and")).collect()
        }
        (Some("interleave"), all) => {
            let sets = each(all)?;
            let rows = 0..sets.iter().map(Vec::len).max().unwrap_or(0);
            rows.flat_map(|row| sets.iter().filter_map(move |set| set.get(row).cloned())).collect()
        }
        (Some("sequence"), [(format, _), bounds @ ..]) => {
            let bounds: Option<Vec<_>> = bounds.iter().map(|(bound, _)| bound.number()?.try_into().ok()).collect();
            bounds.and_then(|bounds| sequence(format.text(), &bounds)).ok_or_else(unknown)?
        }
        (Some(name), [(inner, _), (count, _)]) => {
            let members = expand_within(*inner, room)?;
            count.number().and_then(|count| rearranged(name, members, count)).ok_or_else(unknown)?
        }
        _ => return Err(unknown()),
    };
    let mut seen = FxHashSet::default();
    members.retain(|member| seen.insert(member.clone()));
    Ok(members)
}

/// `bounds` are the first number, the last, and perhaps a step.
fn sequence(format: &str, bounds: &[i32]) -> Option<Vec<String>> {
    let (before, rest) = format.split_once('%')?;
    let (width, after) = rest.split_once(['u', 'd'])?;
    let width = if width.is_empty() { 0 } else { usize::from(width.parse::<u8>().ok()?) };
    let (&first, &last, step) = (bounds.first()?, bounds.get(1)?, bounds.get(2).map_or(1, |step| step.unsigned_abs()));
    let count = first.abs_diff(last).checked_div(step).filter(|&count| (count as usize) < MOST_MEMBERS)?;
    let number = |at: u32| i64::from(first) + i64::from(at * step) * if first <= last { 1 } else { -1 };
    Some((0..=count).map(|at| format!("{before}{:0width$}{after}", number(at))).collect())
}

fn rearranged(operator: &str, mut members: Vec<String>, count: i64) -> Option<Vec<String>> {
    let (length, size) = (members.len().max(1) as i64, usize::try_from(count).ok());
    match operator {
        "shl" => members = members.split_off(size?.min(members.len())),
        "trunc" => members.truncate(size?),
        "rotl" => members.rotate_left(count.rem_euclid(length) as usize),
        "rotr" => members.rotate_right(count.rem_euclid(length) as usize),
        "decimate" => members = members.into_iter().step_by(size.filter(|&size| size > 0)?).collect(),
        _ => return None,
    }
    Some(members)
}
