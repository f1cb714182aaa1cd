//! What a sandbox must allow a CLI, and what it must keep from it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::environment::{self, value_of};
use crate::process::Env;
use crate::sandbox::{EngineHome, EngineNeeds};

/// Collects one CLI's needs from the environment and the user's own settings. A project's files
/// are never read, because an agent can write them.
pub(super) struct Survey<'a> {
    pub env: Env,
    pub model: Option<&'a str>,
    pub needs: EngineNeeds,
}

impl Survey<'_> {
    pub fn variable(&self, name: &str) -> Option<String> {
        value_of(name, &self.env)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.variable(name)
            .is_some_and(|value| !["0", "false"].contains(&value.as_str()))
    }

    pub fn hosts(&mut self, hosts: &[&str]) {
        self.needs
            .hosts
            .extend(hosts.iter().map(|host| host.to_string()));
    }

    /// What is no HTTP URL is left out: the CLI cannot use it either.
    pub fn url(&mut self, url: &str) {
        self.needs.hosts.extend(origin(url));
    }

    pub fn urls_in(&mut self, variables: &[&str]) {
        for name in variables {
            self.url(&self.variable(name).unwrap_or_default());
        }
    }

    pub fn tokens(&mut self, variables: &[&str]) {
        let names = variables.iter().map(|name| name.to_string());
        self.needs.variables.extend(names);
    }

    /// A folder that the CLI writes, with the names of its login files and its settings.
    pub fn folder(&mut self, folder: PathBuf, logins: &[&str], settings: &[&str]) {
        self.files(&folder, logins, settings);
        self.needs.state.push(folder);
    }

    /// The same for a folder that `variable` moves.
    pub fn home(&mut self, variable: &str, path: PathBuf, logins: &[&str], settings: &[&str]) {
        self.files(&path, logins, settings);
        self.needs.home = Some(EngineHome {
            variable: variable.into(),
            path,
        });
    }

    /// The same for a folder that [`Cli::contain`](super::cli::Cli::contain) gives a stand-in.
    pub fn files(&mut self, folder: &Path, logins: &[&str], settings: &[&str]) {
        let inside = |name: &&str| folder.join(name);
        self.needs.logins.extend(logins.iter().map(inside));
        self.needs.settings.extend(settings.iter().map(inside));
    }

    pub fn finish(mut self) -> EngineNeeds {
        for list in [&mut self.needs.hosts, &mut self.needs.variables] {
            list.sort();
            list.dedup();
        }
        self.needs
    }

    /// Takes the variables that a settings file sets. A sandbox must allow for them, whether or
    /// not the CLI lets them override the environment.
    pub fn adopt_variables(&mut self, variables: &Value) {
        for (name, value) in variables.as_object().into_iter().flatten() {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            if name.ends_with("_BASE_URL") {
                self.urls_in(&[name]);
            }
            self.env.push(environment::set(name, text));
        }
    }

    /// Takes the base URLs and key variables from the provider section of a settings file.
    pub fn providers(&mut self, key: &str, value: &Value) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.providers(&key.to_lowercase().replace('_', ""), value);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.providers(key, item)),
            Value::String(text) => match (key, reference(text)) {
                ("baseurl" | "api" | "endpoint", Some(name)) => self.urls_in(&[name]),
                ("baseurl" | "api" | "endpoint", None) => self.url(text),
                (_, Some(name)) => self.tokens(&[name]),
                ("envkey" | "env", None) => self.tokens(&[text]),
                _ => {}
            },
            _ => {}
        }
    }

    /// Takes the URLs in arguments such as `--openai-base-url URL` and `-c base_url="URL"`.
    pub fn arguments(&mut self, arguments: &[String]) {
        let words: Vec<_> = arguments
            .iter()
            .flat_map(|argument| argument.split(['=', '"', '\'', ' ']))
            .filter(|word| !word.is_empty())
            .collect();
        for pair in words.windows(2) {
            if pair[0].replace('-', "_").ends_with("base_url") || pair[0] == "--endpoint" {
                self.url(pair[1]);
            }
        }
    }

    pub fn bedrock(&mut self) {
        let region = self
            .variable("AWS_REGION")
            .or(self.variable("AWS_DEFAULT_REGION"));
        let region = region.as_deref().unwrap_or("us-east-1");
        for service in ["bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso"] {
            self.url(&format!("https://{service}.{region}.amazonaws.com"));
        }
        self.urls_in(&["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"]);
        self.tokens(&[
            "AWS_ACCESS_KEY_ID",
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ]);
        self.needs.settings.extend([
            environment::path("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials", &self.env),
            environment::path("AWS_CONFIG_FILE", ".aws/config", &self.env),
            environment::home(&self.env).join(".aws/sso/cache"),
        ]);
    }

    pub fn vertex(&mut self, region_variable: &str, default_region: &str) {
        let region = self.variable(region_variable);
        match region.as_deref().unwrap_or(default_region) {
            "global" => {}
            area @ ("us" | "eu") => {
                self.url(&format!("https://aiplatform.{area}.rep.googleapis.com"))
            }
            region => self.url(&format!("https://{region}-aiplatform.googleapis.com")),
        }
        self.hosts(&[
            "aiplatform.googleapis.com",
            "oauth2.googleapis.com",
            "www.googleapis.com",
        ]);
        self.tokens(&["GOOGLE_APPLICATION_CREDENTIALS"]);
        self.needs.settings.push(environment::path(
            "GOOGLE_APPLICATION_CREDENTIALS",
            ".config/gcloud/application_default_credentials.json",
            &self.env,
        ));
    }
}

/// The name in `{env:NAME}`, `${NAME}` or `$NAME`.
fn reference(text: &str) -> Option<&str> {
    let (_, rest) = ["{env:", "${", "$"]
        .iter()
        .find_map(|mark| text.split_once(mark))?;
    rest.split('}').next()
}

/// `scheme://host:port`, without any password or path.
fn origin(url: &str) -> Option<String> {
    let url: http::Uri = url.trim().parse().ok()?;
    let scheme = url.scheme_str()?;
    let default_port = match scheme {
        "https" => 443,
        "http" => 80,
        _ => return None,
    };
    let port = url.port_u16().unwrap_or(default_port);
    Some(format!("{scheme}://{}:{port}", url.host()?.to_lowercase()))
}
