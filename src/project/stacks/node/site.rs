//! Starts a Node web app on `$PORT`.

use super::{Manager, Package};
use crate::project::command::steps;
use crate::project::files::among;

const HOST_AND_PORT: &str = "--host 127.0.0.1 --port \"$PORT\"";

pub(super) fn command(package: &Package, manager: Manager) -> Option<String> {
    ["dev", "start", "serve"].into_iter().find_map(|name| {
        let server = steps(package.script(name)?).pop()?;
        let dir = &package.dir;
        let args = match (server.program(), server.verb()) {
            ("vite", "" | "dev" | "serve") => format!("{HOST_AND_PORT} --strictPort"),
            ("next", "" | "dev") => "--hostname 127.0.0.1 --port \"$PORT\"".into(),
            ("astro" | "nuxt" | "nuxi" | "react-router" | "remix", "dev" | "vite:dev")
            | ("ng" | "vue-cli-service" | "webpack", "serve")
            | ("webpack-dev-server", _) => HOST_AND_PORT.into(),
            ("parcel", verb) if verb != "build" => HOST_AND_PORT.into(),
            ("react-scripts", "start") => String::new(),
            // A server of the project's own counts if it reads PORT and has pages to show.
            ("node" | "nodemon" | "tsx" | "ts-node" | "bun", _)
                if server
                    .operands()
                    .any(|it| dir.text(it.trim_start_matches("./")).contains("env.PORT"))
                    && (dir.has("index.html")
                        || dir.folders().any(|it| among("public views", it))) =>
            {
                String::new()
            }
            _ => return None,
        };
        Some(manager.run(name, &args))
    })
}
