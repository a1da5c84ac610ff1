//! Tables that are kept in partitions, on any number of machines. There is no scheduler here.
//!
//! A fit runs on a driver and reads its table only through [`Table::pass`]. Whoever implements that
//! gives one request to [`Partition::answer`] for every partition, and combines the replies with
//! [`merge`]. Requests and replies are opaque bytes of bounded size. Each partition also keeps a
//! state of about a bit a row. Every step is a pure function, so lost work can be done again.
//!
//! The fits are in [`ellipsoid::distributed`](crate::ellipsoid::distributed) and
//! [`robust::distributed`](crate::robust::distributed). Those from moments need only
//! [`ClassMoments::merged`](crate::ClassMoments::merged).

pub(crate) mod boundary_sweep;
pub(crate) mod driver;
mod incomplete;
pub(crate) mod priority_draw;
pub(crate) mod priority_sample;
pub(crate) mod protocol;
mod reading;
mod row_state;
mod worker;

pub use protocol::merge;
pub use row_state::Held;
pub use worker::Partition;

use crate::Result;

/// A partitioned table, as its driver sees it.
pub trait Table: Sync {
    /// Has every partition answer `request`, keeps their new states, and gives the merged reply.
    fn pass(&self, request: &[u8]) -> Result<Vec<u8>>;

    /// About how many numbers a working set may hold.
    fn budget(&self) -> usize {
        1 << 20
    }
}
