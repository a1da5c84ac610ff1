//! The manual's example: a growth curve and an ellipse for the US census.

use quadrica::{Control, Rows, ellipsoid, growth};

fn main() -> quadrica::Result<()> {
    let years: Vec<f64> = (1790..=1970).step_by(20).map(f64::from).collect();
    let people = [3.93, 7.24, 12.9, 23.2, 39.8, 62.9, 92.0, 122.8, 151.3, 203.2];

    let curve = growth::fit(&years, &people, None, &growth::Settings::default())?;
    println!("{:?}: levels off at {:.0} million", curve.status, curve.estimates.capacity);

    let cells = [&years[..], &people].concat();
    let rows = Rows::column_major(&cells, years.len(), 2)?;
    let (beta, options) = (1.0, ellipsoid::Options::default());
    let fit = ellipsoid::minimum_volume(rows, None, beta, options, Control::default())?;
    let support: Vec<_> = years.iter().zip(&fit.weights).filter(|(_, w)| **w > 0.0).collect();
    println!("rests on {} censuses; converged: {}", support.len(), fit.converged);
    Ok(())
}
