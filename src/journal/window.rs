//! Bounded looks at the journal, for a reader that follows it while agents add steps by the million.

use anyhow::Result;

use super::{Entry, IS_NEWS, Journal};

impl Journal {
    /// Whether any task file has news after number `after`.
    pub fn has_news_after(&self, after: i64) -> Result<bool> {
        let query = format!("SELECT 1 FROM events WHERE number > ? AND {IS_NEWS}");
        Ok(self.connection.prepare_cached(&query)?.exists([after])?)
    }

    pub fn entry(&self, number: i64) -> Result<Option<Entry>> {
        let found = self.select("number = ?2 + 1", number.saturating_sub(1))?;
        Ok(found.into_iter().next())
    }

    /// The last `limit` entries of news between two numbers, oldest first.
    pub fn news_between(&self, after: i64, before: i64, limit: u32) -> Result<Vec<Entry>> {
        self.last_between(IS_NEWS, after, before, limit)
    }

    pub fn steps_between(&self, after: i64, before: i64, limit: u32) -> Result<Vec<Entry>> {
        self.last_between("type = 'step'", after, before, limit)
    }

    /// Like `steps_between`, for the task that entry number `start` is about.
    pub fn steps_of(&self, start: i64, before: i64, limit: u32) -> Result<Vec<Entry>> {
        let condition = "type = 'step' AND record ->> 'task' =
             (SELECT record ->> 'task' FROM events WHERE number = ?2)";
        self.last_between(condition, start, before, limit)
    }

    fn last_between(&self, only: &str, after: i64, before: i64, limit: u32) -> Result<Vec<Entry>> {
        let last = format!(
            "number IN (SELECT number FROM events
             WHERE source = ?1 AND number > ?2 AND number < {before} AND {only}
             ORDER BY number DESC LIMIT {limit})"
        );
        self.select(&last, after)
    }
}
