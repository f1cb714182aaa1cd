//! Passwords in URLs.

use super::{Secret, Setting, run_end, value};
use crate::scan::purpose::is_among;

/// Reads `user:password@host` at `start`.
pub fn password(text: &[u8], start: usize, setting: Setting) -> Option<Secret> {
    let belongs = |byte: u8| byte.is_ascii_graphic() && !b"/\"'`\\,".contains(&byte);
    let authority = str::from_utf8(&text[start..run_end(text, start, 400, belongs)]).ok()?;
    let (login, address) = authority.rsplit_once('@')?;
    let (user, password) = login.split_once(':')?;
    let host = address.split([':', '?', '#', ')', '>']).next()?;
    if password.len() < 6
        || password == user
        || user.contains('?')
        || value::is_placeholder(password)
    {
        return None;
    }
    // A name without a dot is a neighbour in a compose file or a CI job.
    let is_local = !host.contains('.') || is_among(host, "127.0.0.1 0.0.0.0 host.docker.internal");
    let is_reserved = host
        .split('.')
        .any(|part| is_among(part, "example test invalid localhost"));
    let is_secret = match () {
        () if is_local || setting.is_illustration => value::looks_random(password),
        () if is_reserved => value::looks_like_password(password),
        () => true,
    };
    let from = start + user.len() + 1;
    is_secret.then(|| {
        Secret::guess(
            "url-password",
            "a URL with a password",
            from..from + password.len(),
        )
    })
}
