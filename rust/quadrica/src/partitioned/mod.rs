//! Tables that are kept in partitions, on any number of machines. There is no scheduler here.
//!
//! A fit runs on a driver and reads its table only through [`Table::pass`]. Whoever implements that
//! gives one request to [`Partition::answer`] for every partition, and combines the replies with
//! [`merge`]. Requests and replies are opaque bytes of bounded size. Each partition also keeps a
//! state of about a bit a row. Every step is a pure function, so lost work can be done again.
//!
//! The fits are in [`ellipsoid::partitioned`](crate::ellipsoid::partitioned) and
//! [`robust::partitioned`](crate::robust::partitioned). Those from moments need only
//! [`Summary::merged`](crate::Summary::merged).

pub(crate) mod band;
pub(crate) mod lottery;
mod marks;
pub(crate) mod picks;
pub(crate) mod protocol;
mod reading;
pub(crate) mod remote;
mod worker;

pub use marks::Held;
pub use protocol::merge;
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
