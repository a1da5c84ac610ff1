//! Triangular factors, pivoted Cholesky, TSQR and whitening.

pub(crate) mod pivoted;
pub(crate) mod triangular;
pub(crate) mod tsqr;
pub(crate) mod whitening;
