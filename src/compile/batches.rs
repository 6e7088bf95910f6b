//! Groups small functions, so that each stage runs on several in a row.
//!
//! The pipeline's code is many times the size of the processor's instruction cache. Taken through it alone, a small
//! function spends much of its time waiting for code that the function before it has only just run.

use super::input::Input;
use std::cmp::Reverse;

/// More would gain little, and cost memory.
const MOST_BYTES: usize = 256 << 10;
const MOST_FUNCTIONS: usize = 64;

/// Runs of the input's jobs. The largest job of each comes first, and so does the run with the largest job: a worker's
/// buffers then grow only once, and no thread is left with it at the end.
pub(super) fn batches(input: &Input, may_group: bool) -> Vec<Vec<usize>> {
    let text_bytes = |at: usize| {
        let job = input.jobs[at].as_ref().ok().filter(|job| may_group && job.mir.is_none());
        let body = job.and_then(|job| input.module.globals[job.global].function()?.body);
        body.map_or(MOST_BYTES, |body| (body.end - body.start) as usize)
    };
    let (mut batches, mut bytes) = (Vec::<Vec<usize>>::new(), 0);
    for at in 0..input.jobs.len() {
        bytes += text_bytes(at);
        match batches.last_mut() {
            Some(last) if bytes <= MOST_BYTES && last.len() < MOST_FUNCTIONS => last.push(at),
            _ => {
                batches.push(vec![at]);
                bytes = text_bytes(at);
            }
        }
    }
    batches.iter_mut().for_each(|batch| batch.sort_by_key(|&at| Reverse(text_bytes(at))));
    batches.sort_by_key(|batch| Reverse(text_bytes(batch[0])));
    batches
}
