//! The position of the least of up to 1,024 costs, in one pass of vector minima.
//!
//! Each cost's lowest ten bits are replaced by its lane, so costs within 2e-13 of each other count
//! as tied. Of tied lanes the one that differs least from the asker's wins, so that they pair off.

use pulp::Simd;

pub(super) const MOST_LANES: usize = 1024;
const LANE_BITS: u64 = MOST_LANES as u64 - 1;
/// Keeps a lane's number from being a subnormal float, which could compare equal to any other.
const TAG: u64 = 1 << 62;

/// Each lane's number, in the low bits of a float.
#[inline(always)]
pub(super) fn lanes<S: Simd>() -> &'static [S::f64s] {
    static LANES: [u64; MOST_LANES] = {
        let mut lanes = [0; MOST_LANES];
        let mut lane = 0;
        while lane < MOST_LANES {
            lanes[lane] = TAG | lane as u64;
            lane += 1;
        }
        lanes
    };
    S::as_simd_f64s(bytemuck::cast_slice(&LANES)).0
}

/// One entry of [`lanes`].
#[inline(always)]
pub(super) fn tagged(lane: usize) -> f64 {
    f64::from_bits(TAG | lane as u64)
}

pub(super) struct Cheapest<S: Simd> {
    simd: S,
    own_lane: usize,
    /// One running minimum for each vector of eight costs, so that they do not wait on each other.
    least: [S::f64s; 8],
}

impl<S: Simd> Cheapest<S> {
    #[inline(always)]
    pub fn new(simd: S, own_lane: usize) -> Self {
        Self { simd, own_lane, least: [simd.splat_f64s(f64::MAX); 8] }
    }

    /// Takes the `v`th vector of eight finite costs.
    #[inline(always)]
    pub fn offer(&mut self, v: usize, costs: S::f64s, lanes: S::f64s) {
        let simd = self.simd;
        let rounded = simd.and_f64s(costs, simd.splat_f64s(f64::from_bits(!LANE_BITS)));
        let key =
            simd.or_f64s(rounded, simd.xor_f64s(lanes, simd.splat_f64s(tagged(self.own_lane))));
        self.least[v] = simd.min_f64s(self.least[v], key);
    }

    #[inline(always)]
    pub fn lane(&self) -> usize {
        let mut least = self.least[0];
        for &other in &self.least[1..8 / S::F64_LANES] {
            least = self.simd.min_f64s(least, other);
        }
        (self.simd.reduce_min_f64s(least).to_bits() & LANE_BITS) as usize ^ self.own_lane
    }
}
