//! Who may use the dashboard: its own page, on loopback, with this start's token.
//!
//! The token travels in a header. A cookie would also go to every other port of this machine.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};
use tiny_http::Request;

use super::http::{Refused, header};
use super::lock;

const TICKET_LIFE: Duration = Duration::from_secs(300);

pub struct Access {
    port: u16,
    token: String,
    /// Each buys the token once, so a copy that stays on a command line is worth nothing.
    tickets: Mutex<Vec<(String, Instant)>>,
}

impl Access {
    pub fn new(port: u16) -> Result<Access> {
        Ok(Access {
            port,
            token: secret()?,
            tickets: Mutex::default(),
        })
    }

    pub fn link(&self) -> String {
        format!("http://127.0.0.1:{}/#token={}", self.port, self.token)
    }

    pub fn one_time_link(&self) -> Result<String> {
        let ticket = secret()?;
        let link = format!("http://127.0.0.1:{}/#ticket={ticket}", self.port);
        lock(&self.tickets).push((ticket, Instant::now()));
        Ok(link)
    }

    /// Gives the token for the ticket that `request` shows.
    pub fn redeem(&self, request: &Request) -> Result<&str, Refused> {
        let mut tickets = lock(&self.tickets);
        tickets.retain(|(_, made)| made.elapsed() < TICKET_LIFE);
        let place = (tickets.iter()).position(|(ticket, _)| shows(request, ticket));
        tickets.remove(place.ok_or(Refused(401, "this link was used, or has expired"))?);
        Ok(&self.token)
    }

    /// Refuses other sites, also those whose name has been pointed at this machine.
    pub fn check_site(&self, request: &Request) -> Result<(), Refused> {
        let host = header(request, "Host").unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        if !matches!(name, "127.0.0.1" | "localhost") || port != self.port.to_string() {
            return Err(Refused(
                403,
                "the dashboard answers only on its own address",
            ));
        }
        match header(request, "Origin") {
            Some(origin) if origin.strip_prefix("http://") != Some(host) => {
                Err(Refused(403, "the dashboard answers only its own page"))
            }
            _ => Ok(()),
        }
    }

    pub fn check_token(&self, request: &Request) -> Result<(), Refused> {
        let advice = "open the link that `ralph dashboard` printed";
        (shows(request, &self.token).then_some(())).ok_or(Refused(401, advice))
    }
}

fn shows(request: &Request, secret: &str) -> bool {
    let shown = header(request, "Authorization").and_then(|value| value.strip_prefix("Bearer "));
    // The time that digests take to compare says nothing of the secret.
    shown.is_some_and(|shown| Sha256::digest(shown) == Sha256::digest(secret))
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
    Ok(data_encoding::HEXLOWER.encode(&bytes))
}
