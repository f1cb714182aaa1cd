//! A server that runs beside a command, on a port of its own.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::address::{Address, Url};
use super::app::{environment, first_bytes};
use super::background::Background;
use super::check_cancel;
use crate::process::{Cancel, Job};

const RECHECK: Duration = Duration::from_millis(50);

/// It is stopped when this is dropped.
pub struct Service {
    // Declared first, so that the server is gone before its port is given up.
    job: Option<Background>,
    address: Address,
}

impl Service {
    /// Takes a port. The service is healthy once `path` answers with a status below 500.
    pub fn reserve(path: &str, cancel: &Cancel) -> Result<Service> {
        let url = format!("http://127.0.0.1:$PORT/{}", path.trim_start_matches('/'));
        let address = Address::reserve(Url::configured(Some(&url))?, cancel)?;
        Ok(Service { job: None, address })
    }

    pub fn port(&self) -> u16 {
        self.address.port
    }

    pub fn start(&mut self, mut job: Job, cancel: &Cancel) {
        (job.env, job.timeout) = (environment(&job.env, self.port()), Duration::MAX);
        self.job = Some(Background::start(job, cancel, |_| ()));
    }

    /// Returns what went wrong if it never becomes healthy.
    pub fn wait_until_healthy(
        &mut self,
        limit: Duration,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        let deadline = Instant::now() + limit;
        let mut last = "did not answer".to_owned();
        while Instant::now() < deadline {
            let answer = first_bytes(&self.address, deadline, cancel).unwrap_or_default();
            let answer = String::from_utf8_lossy(&answer);
            match answer
                .split(' ')
                .nth(1)
                .and_then(|it| it.parse::<u16>().ok())
            {
                Some(..500) => return Ok(None),
                Some(status) => last = format!("answered {status}"),
                None => {}
            }
            cancel.sleep(RECHECK);
            check_cancel(cancel)?;
            if let Some(ended) = self.early_end()? {
                return Ok(Some(ended));
            }
        }
        let message = format!("{last} at {}", self.address.url_of("/"));
        Ok(self.job.as_ref().map(|job| job.explain(&message)))
    }

    /// Says so if it has stopped by itself.
    pub fn early_end(&mut self) -> Result<Option<String>> {
        let Some(job) = &mut self.job else {
            return Ok(None);
        };
        Ok(job.ending()?.map(|ending| job.explain(&ending.to_string())))
    }
}
