//! Tokens whose prefix names their issuer.

use std::ops::{Range, RangeInclusive};

use super::{Secret, Setting, run_end, value};

pub const WEB_TOKEN: &str = "eyJ";

pub struct Format {
    rule: &'static str,
    what: &'static str,
    /// Separated by spaces.
    pub prefixes: &'static str,
    /// What may follow the prefix, besides letters and digits.
    punctuation: &'static str,
    length: RangeInclusive<usize>,
}

const fn format(
    rule: &'static str,
    what: &'static str,
    prefixes: &'static str,
    punctuation: &'static str,
    length: RangeInclusive<usize>,
) -> Format {
    Format {
        rule,
        what,
        prefixes,
        punctuation,
        length,
    }
}

#[rustfmt::skip]
pub static FORMATS: &[Format] = &[
    format("age-key", "an age secret key", "AGE-SECRET-KEY-1", "", 58..=58),
    format("anthropic-key", "an Anthropic key", "sk-ant-", "-_", 32..=250),
    format("aws-access-key", "an AWS access key", "AKIA ASIA", "", 16..=16),
    format("azure-storage-key", "an Azure storage key", "AccountKey=", "+/=", 86..=88),
    format("digitalocean-token", "a DigitalOcean token", "dop_v1_ doo_v1_", "", 64..=64),
    format("discord-webhook", "a Discord webhook", "discord.com/api/webhooks/", "/-_", 70..=120),
    format("docker-token", "a Docker Hub token", "dckr_pat_", "-_", 27..=64),
    format("github-token", "a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "", 30..=251),
    format("github-token", "a GitHub token", "github_pat_", "_", 50..=244),
    format("gitlab-token", "a GitLab token", "glpat- glrt- gldt-", "-_.", 20..=300),
    format("google-api-key", "a Google API key", "AIza", "-_", 35..=35),
    format("google-oauth", "a Google OAuth secret", "GOCSPX- ya29.", "-_.", 28..=2048),
    format("groq-key", "a Groq key", "gsk_", "", 48..=56),
    format("hugging-face-token", "a Hugging Face token", "hf_", "", 34..=40),
    format("linear-key", "a Linear key", "lin_api_", "", 40..=40),
    format("npm-token", "an npm token", "npm_", "", 36..=36),
    format("openai-key", "an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "-_", 32..=250),
    format("openai-key", "an OpenAI-style key", "sk-", "", 32..=100),
    format("openrouter-key", "an OpenRouter key", "sk-or-v1-", "", 64..=64),
    format("pypi-token", "a PyPI token", "pypi-AgE", "-_", 50..=1000),
    format("sendgrid-key", "a SendGrid key", "SG.", "-_.", 66..=67),
    format("shopify-token", "a Shopify token", "shpat_ shpss_ shpca_", "", 32..=32),
    format("slack-token", "a Slack token", "xoxb- xoxp- xoxa- xoxs- xapp-", "-", 24..=250),
    format("slack-webhook", "a Slack webhook", "hooks.slack.com/services/", "/", 40..=60),
    format("stripe-key", "a Stripe key", "sk_live_ rk_live_ sk_test_ whsec_", "", 24..=250),
    format("supabase-key", "a Supabase secret key", "sb_secret_ sbp_", "-_", 30..=64),
    format("vault-token", "a Vault token", "hvs.", "-_", 24..=250),
    format("xai-key", "an xAI key", "xai-", "", 70..=90),
];

impl Format {
    pub fn read(&self, text: &[u8], prefix: Range<usize>, setting: Setting) -> Option<Secret> {
        let is_listed = |listed: &str| listed.as_bytes() == &text[prefix.clone()];
        if !starts_word(text, prefix.start) || !self.prefixes.split(' ').any(is_listed) {
            return None;
        }
        let belongs =
            |byte: u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(&byte);
        let end = run_end(text, prefix.end, self.length.end() + 1, belongs);
        let body = str::from_utf8(&text[prefix.end..end])
            .ok()?
            .trim_end_matches('.');
        // An AWS key has capitals only, and lacks the marks that a slice of base64 would meet.
        let is_shaped = self.rule != "aws-access-key"
            || !(body.contains(|c: char| c.is_ascii_lowercase())
                || matches!(text.get(end), Some(b'+' | b'='))
                || text[..prefix.start].ends_with(b"+"));
        let is_made_up = value::is_filler(body)
            || value::is_words(body)
            || (setting.is_illustration && value::has_sequence(body));
        (self.length.contains(&body.len()) && is_shaped && !is_made_up).then(|| Secret {
            is_certain: true,
            ..Secret::guess(self.rule, self.what, prefix.start..prefix.end + body.len())
        })
    }
}

/// A signed JSON Web Token, unless it is meant to be public.
pub fn web_token(text: &[u8], start: usize) -> Option<Secret> {
    if !starts_word(text, start) || !text[start..].starts_with(WEB_TOKEN.as_bytes()) {
        return None;
    }
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let token = str::from_utf8(&text[start..run_end(text, start, 8192, belongs)]).ok()?;
    let token = token.trim_end_matches('.');
    let [_, claims, signature] = token.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let claims = data_encoding::BASE64URL_NOPAD
        .decode(claims.as_bytes())
        .ok()?;
    let claims = String::from_utf8(claims).ok()?;
    let is_public = ["\"anon\"", "John Doe", "1234567890", "supabase-demo"]
        .iter()
        .any(|mark| claims.contains(mark));
    (signature.len() >= 32 && !is_public).then(|| {
        Secret::guess(
            "web-token",
            "a signed web token",
            start..start + token.len(),
        )
    })
}

/// Escapes such as `\n` and `%3D`, and colour codes, end in a letter and are no part of a word.
fn starts_word(text: &[u8], start: usize) -> bool {
    match &text[..start] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
        [] => true,
    }
}
