//! The passes that reorder instructions within a block, and the graph of dependences that they share.

mod aliasing;
mod graph;
mod packetizer;
mod pairing;
mod pressure;
mod scheduler;

pub(crate) use packetizer::form_packets;
pub(crate) use scheduler::schedule;
