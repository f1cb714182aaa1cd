//! Reads requests and writes answers.

use std::io::{Cursor, Read};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tiny_http::{Header, Request, Response};

use crate::text;

const BODY_LIMIT: u64 = 1 << 20;
/// The page runs only its own scripts, cannot turn text into markup, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

pub type Reply = Response<Cursor<Vec<u8>>>;

/// An error with a status code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub u16, pub &'static str);

pub fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    let found = request.headers().iter().find(|it| it.field.equiv(name));
    found.map(|header| header.value.as_str())
}

pub fn body<T: DeserializeOwned>(request: &mut Request) -> Result<T> {
    let mut bytes = Vec::new();
    let mut reader = request.as_reader().take(BODY_LIMIT + 1);
    if reader.read_to_end(&mut bytes)? as u64 > BODY_LIMIT {
        return Err(Refused(413, "the request is over 1 MB\nhelp: shorten the text").into());
    }
    serde_json::from_slice(&bytes).context("cannot read the request")
}

pub struct Query<'a>(pub &'a str);

impl Query<'_> {
    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let mut pairs = self.0.split('&').filter_map(|pair| pair.split_once('='));
        let value = pairs.find(|(key, _)| *key == name).map(|(_, value)| {
            let value = percent_decode_str(value).decode_utf8_lossy();
            (value.parse()).map_err(|_| anyhow!("{value:?} is no value for `{name}`"))
        });
        value.transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T> {
        (self.optional(name)?).with_context(|| format!("the request lacks `{name}`"))
    }
}

pub fn reply(kind: &str, bytes: impl Into<Vec<u8>>) -> Reply {
    let headers = [
        ("Content-Type", kind),
        ("Content-Security-Policy", POLICY),
        ("Cache-Control", "no-store"),
        ("X-Content-Type-Options", "nosniff"),
        ("Referrer-Policy", "no-referrer"),
        ("Cross-Origin-Resource-Policy", "same-origin"),
    ];
    let response = Response::from_data(bytes).with_chunked_threshold(usize::MAX);
    (headers.into_iter())
        .filter_map(|(name, value)| Header::from_bytes(name, value).ok())
        .fold(response, Response::with_header)
}

pub fn json(value: &impl Serialize) -> Result<Reply> {
    Ok(reply("application/json", serde_json::to_vec(value)?))
}

pub fn failure(error: &anyhow::Error) -> Reply {
    let status = error.downcast_ref().map_or(400, |Refused(code, _)| *code);
    let body = serde_json::json!({"error": text::plain(&text::explain(error))});
    reply("application/json", body.to_string()).with_status_code(status)
}
