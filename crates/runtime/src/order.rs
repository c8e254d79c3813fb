//! The orders in which subgroups and workgroups can be made to run.

use std::fmt;
use std::str::FromStr;

/// Where a workgroup may wait for another, only this many neighbours change places, so that all of
/// them can be under way at once.
const WINDOW: u64 = 64;

/// An order of subgroups or of workgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// From the first.
    #[default]
    Ascending,
    /// From the last.
    Descending,
    /// Mixed, in the same way for the same seed.
    Shuffled(u32),
}

/// The order of a dispatch. With any but the default, the dispatch runs on one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// The order in which a workgroup's subgroups each run alone to the next barrier. With none,
    /// they run side by side.
    pub subgroups: Option<Order>,
    /// The order in which workgroups start.
    pub workgroups: Order,
}

impl Order {
    /// Each number below `count`, in this order.
    ///
    /// Every order walks round the numbers in equal steps, so it needs no memory however many
    /// there are.
    pub fn of(self, count: u64) -> impl Iterator<Item = u64> {
        let mut next = 0;
        let mut step = 1;
        match self {
            Self::Ascending => {}
            Self::Descending => {
                next = count.saturating_sub(1);
                step = next;
            }
            Self::Shuffled(seed) => {
                // Fibonacci hashing spreads neighbouring seeds over all the bits.
                let hash = (u64::from(seed) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                next = (hash >> 32) % count.max(1);
                step = (hash >> 8) % count.max(1);
            }
        }
        // A step that shares no factor with the count visits every number.
        while greatest_common_divisor(step, count) > 1 {
            step += 1;
        }
        (0..count).map(move |_| {
            let current = next;
            next = (next + step) % count;
            current
        })
    }

    /// The indices of a dispatch's `count` workgroups, in this order.
    pub fn of_workgroups(self, count: u64, may_wait: bool) -> impl Iterator<Item = u64> {
        let window = if may_wait { WINDOW } else { count.max(1) };
        (0..count.div_ceil(window)).flat_map(move |number| {
            let first = number * window;
            let offsets = self.of(window.min(count - first));
            offsets.map(move |offset| first + offset)
        })
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ascending => f.write_str("ascending"),
            Self::Descending => f.write_str("descending"),
            Self::Shuffled(seed) => write!(f, "shuffled:{seed}"),
        }
    }
}

impl FromStr for Order {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.strip_prefix("shuffled:").map(str::parse)) {
            ("ascending", _) => Ok(Self::Ascending),
            ("descending", _) => Ok(Self::Descending),
            (_, Some(Ok(seed))) => Ok(Self::Shuffled(seed)),
            _ => Err("expected `ascending`, `descending`, or `shuffled:` and a seed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_visits_each_workgroup_once() {
        for order in [Order::Ascending, Order::Descending]
            .into_iter()
            .chain((0..9).map(Order::Shuffled))
        {
            assert_eq!(order.to_string().parse(), Ok(order));
            for (count, may_wait) in (0..140).flat_map(|count| [(count, false), (count, true)]) {
                let mut visited: Vec<u64> = order.of_workgroups(count, may_wait).collect();
                visited.sort_unstable();
                assert!(visited.into_iter().eq(0..count), "{order} of {count}");
            }
        }
        assert!(Order::Descending.of(4).eq([3, 2, 1, 0]));
    }
}
