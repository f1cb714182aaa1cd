//! What a run may spend, over all its workers and reviewers.

use std::time::Duration;

use crate::engine::Usage;

/// Dollars per million tokens in, cached and out, for an engine that reports no cost. They are
/// those of a dear model, so that the estimate errs towards stopping.
const ASSUMED_PRICES: [f64; 3] = [5.0, 0.5, 25.0];

#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub cost: Option<f64>,
    /// In and out, without cached ones.
    pub tokens: Option<u64>,
    pub time: Option<Duration>,
}

#[derive(Default)]
pub struct Spending {
    cost: f64,
    tokens: u64,
    has_warned: bool,
}

impl Spending {
    /// Returns a warning, once, if the budget cannot be kept as it was given.
    pub fn add(&mut self, usage: &Usage, budget: &Budget) -> Option<&'static str> {
        let counts = [usage.input_tokens, usage.cached_tokens, usage.output_tokens];
        let estimate = counts
            .iter()
            .zip(ASSUMED_PRICES)
            .map(|(&count, price)| count as f64 * price / 1e6);
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        self.cost += usage.cost_usd.unwrap_or_else(|| estimate.sum());
        self.tokens = self.tokens.saturating_add(tokens);
        let lacks_cost = budget.cost.is_some() && usage.cost_usd.is_none();
        let warning = match tokens {
            0 if lacks_cost || budget.tokens.is_some() => {
                "an agent reported no spending, so the budget cannot count it; --max-time always works"
            }
            _ if lacks_cost => {
                "the engine reports no cost, so --max-cost goes by an estimate from its tokens"
            }
            _ => return None,
        };
        (!std::mem::replace(&mut self.has_warned, true)).then_some(warning)
    }

    /// Which limit has been reached, if one has.
    pub fn exceeds(&self, budget: &Budget) -> Option<String> {
        let cost = budget
            .cost
            .filter(|&most| self.cost >= most)
            .map(|most| format!("cost, ${most:.2},"));
        let tokens = budget
            .tokens
            .filter(|&most| self.tokens >= most)
            .map(|most| format!("tokens, {most},"));
        Some(format!("the limit on {} was reached", cost.or(tokens)?))
    }
}
