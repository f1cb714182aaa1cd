//! Serves a static site's folder, and nothing outside it.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use percent_encoding::percent_decode_str;
use tiny_http::{Header, Response, ResponseBox, Server};

pub struct FileServer(Arc<Server>);

impl FileServer {
    pub fn start(listener: TcpListener, root: &Path, dir: &str) -> Result<FileServer> {
        let resolve = |path: &Path| {
            path.canonicalize()
                .with_context(|| format!("cannot open {}", path.display()))
        };
        let folder = Arc::new(Folder {
            workspace: resolve(root)?,
            site: resolve(&root.join(dir))?,
        });
        let server = Server::from_listener(listener, None)
            .map_err(|error| anyhow!("cannot serve the site: {error}"))?;
        let server = Arc::new(server);
        let incoming = server.clone();
        thread::spawn(move || {
            for request in incoming.incoming_requests() {
                let response = folder.answer(request.url());
                // A browser stops reading a video halfway, which must not hold up other files.
                thread::spawn(move || request.respond(response));
            }
        });
        Ok(FileServer(server))
    }
}

impl Drop for FileServer {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

/// Both paths are free of links.
struct Folder {
    workspace: PathBuf,
    site: PathBuf,
}

impl Folder {
    fn answer(&self, url: &str) -> ResponseBox {
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let path = path.trim_start_matches('/');
        let name = percent_decode_str(path).decode_utf8_lossy();
        let index = self.file(&format!("./{name}/index.html"));
        let found = if path.is_empty() || path.ends_with('/') {
            index
        } else if index.is_some() {
            // Relative links in a folder's index need the slash.
            let redirect = Response::empty(302).boxed();
            return with_header(redirect, "Location", &format!("/{path}/{query}"));
        } else {
            self.file(&name)
                .or_else(|| self.file(&format!("{name}.html")))
        };
        let Some((Ok(file), path)) = found.map(|path| (File::open(&path), path)) else {
            return Response::from_string("Not found")
                .with_status_code(404)
                .boxed();
        };
        let kind = mime_guess::from_path(path).first_or_octet_stream();
        let kind = match kind.type_().as_str() {
            "text" => format!("{kind}; charset=utf-8"),
            _ => kind.to_string(),
        };
        with_header(Response::from_file(file).boxed(), "Content-Type", &kind)
    }

    /// The regular file that `name` leads to, unless it is outside the site or hidden, as `.env` is.
    fn file(&self, name: &str) -> Option<PathBuf> {
        let path = self.site.join(name).canonicalize().ok()?;
        let is_hidden = (path.strip_prefix(&self.site).ok()?.iter())
            .any(|part| part.as_encoded_bytes().starts_with(b".") && part != ".well-known");
        (path.starts_with(&self.workspace) && !is_hidden && path.is_file()).then_some(path)
    }
}

fn with_header(mut response: ResponseBox, name: &str, value: &str) -> ResponseBox {
    if let Ok(header) = Header::from_bytes(name, value) {
        response.add_header(header);
    }
    response
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_visible_files_inside_the_site_are_served() {
        let scratch = tempfile::tempdir().unwrap();
        let workspace = scratch.path().canonicalize().unwrap();
        let site = workspace.join("site");
        fs::create_dir_all(site.join("docs")).unwrap();
        for file in [
            "index.html",
            "docs/index.html",
            "a b.html",
            ".env",
            "../private",
        ] {
            fs::write(site.join(file), "text").unwrap();
        }
        symlink("../private", site.join("link")).unwrap();
        let absolute = format!("/%2F{}/private", workspace.display());
        let mut folder = Folder { workspace, site };

        let status = |folder: &Folder, url| folder.answer(url).status_code().0;
        for url in ["/", "/?a=/b", "/docs/", "/a%20b.html", "/a%20b"] {
            assert_eq!(status(&folder, url), 200, "{url}");
        }
        assert_eq!(status(&folder, "/docs"), 302);
        for url in [
            "/../private",
            "/%2e%2e/private",
            &absolute,
            "/link",
            "/.env",
            "/%00",
        ] {
            assert_eq!(status(&folder, url), 404, "{url}");
        }
        folder.workspace.push("elsewhere");
        assert_eq!(status(&folder, "/"), 404);
    }
}
