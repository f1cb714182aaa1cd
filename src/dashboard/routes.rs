//! Which request goes where.

use anyhow::Result;
use tiny_http::{Method, Request};

use super::http::{self, Query, Refused, Reply, json};
use super::{Site, actions, assets, evidence, findings, pulse};

const UNKNOWN: Refused = Refused(404, "the dashboard has no such page");

pub fn answer(site: &Site, mut request: Request) {
    let reply = route(site, &mut request).unwrap_or_else(|error| http::failure(&error));
    // The page may have been closed meanwhile.
    let _ = request.respond(reply);
}

fn route(site: &Site, request: &mut Request) -> Result<Reply> {
    site.access.check_site(request)?;
    let (method, url) = (request.method().clone(), request.url().to_owned());
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let Some(name) = path.strip_prefix("/api/") else {
        return Ok(assets::find(path).ok_or(UNKNOWN)?);
    };
    if (&method, name) == (&Method::Post, "token") {
        return json(&site.access.redeem(request)?);
    }
    site.access.check_token(request)?;
    let query = Query(query);
    match (method, name) {
        (Method::Get, "pulse") => pulse::wait(site, &query),
        (Method::Get, "board") => site.view(|view| view.board()),
        (Method::Get, "task") => site.view(|view| view.task(&query.required::<String>("id")?)),
        (Method::Get, "run") => site.view(|view| view.run(query.required("number")?)),
        (Method::Get, "steps") => pulse::steps(site, &query),
        (Method::Get, "file") => evidence::file(site, &query),
        (Method::Get, "diff") => evidence::diff(site, &query),
        (Method::Get, "screenshot") => evidence::screenshot(site, &query),
        (Method::Get, "audit") => evidence::audit_log(site, &query),
        (Method::Get, "findings") => findings::scan(site, &query),
        (Method::Post, "action") => json(&actions::perform(site, http::body(request)?)?),
        _ => Err(UNKNOWN.into()),
    }
}
