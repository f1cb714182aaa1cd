//! The visual gate, in real Chromium.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ralph::process::{Cancel, Cancelled, set_guard_program};
use ralph::project::Site;
use ralph::verify::visual::{Sighting, Visit, browser, new_problems, visit};
use tempfile::TempDir;

/// Answers on `$PORT`. Its second port stands for another host, and hangs up on every request.
const SERVER: &str = r#"
const http = require("http");
const other = http.createServer((request) => request.socket.destroy());
other.listen(0, "127.0.0.1", () => {
  const elsewhere = `http://127.0.0.1:${other.address().port}`;
  const pages = {
    "/": `<h1>Home</h1>`,
    "/busy": `<h1>Busy</h1><script>alert(1); confirm(2); fetch("/never");
      setInterval(() => fetch("/"), 100)</script>`,
    "/offline": `<script src="${elsewhere}/chart.js"></script>
      <script>fetch("${elsewhere}/data")</script><script>new Chart()</script><script>typo()</script>`,
    "/warm": `<h1>Warm</h1><script>if (!sessionStorage.warm) {
      console.error("stale"); sessionStorage.warm = 1; location.reload() }</script>`,
    "/reload": `<script>location.reload()</script>`,
  };
  const redirects = { "/moved": "/", "/circle": "/circle", "/login": elsewhere };
  http.createServer(({ url }, response) => {
    if (url == "/never") return;
    if (url == "/die") throw new Error("out of luck");
    if (redirects[url]) return response.writeHead(302, { location: redirects[url] }).end();
    response.writeHead(pages[url] ? 200 : 500, { "content-type": "text/html" });
    response.end(pages[url] ?? "Sorry");
  }).listen(process.env.PORT, "127.0.0.1");
  require("fs").writeFileSync("port", process.env.PORT);
});
"#;

struct Project {
    root: TempDir,
    site: Site,
    browser: PathBuf,
    timeout: Duration,
    cancel: Cancel,
}

impl Project {
    fn with_files(files: &[(&str, &str)]) -> Project {
        set_guard_program(env!("CARGO_BIN_EXE_ralph"));
        let root = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(root.path().join(name), text).unwrap();
        }
        Project {
            root,
            site: Site::Static { dir: ".".into() },
            browser: browser().expect("these tests need Chromium"),
            timeout: Duration::MAX,
            cancel: Cancel::default(),
        }
    }

    fn served(command: &str) -> Project {
        Project {
            site: Site::Served {
                command: command.into(),
                dir: ".".into(),
            },
            ..Project::with_files(&[("server.js", SERVER)])
        }
    }

    fn visit(&self, pages: &[&str]) -> Result<Sighting> {
        let pages: Vec<_> = pages.iter().map(|page| page.to_string()).collect();
        let request = Visit {
            walls: None,
            browser: &self.browser,
            site: &self.site,
            url: None,
            pages: &pages,
            root: self.root.path(),
            env: &Vec::new(),
            output: &self.root.path().join("out/visual"),
            timeout: self.timeout,
            hold: None,
        };
        visit(&request, &self.cancel)
    }
}

fn problems(sighting: &Sighting) -> Vec<String> {
    let mut lines: Vec<_> = sighting.problems.iter().map(ToString::to_string).collect();
    lines.sort();
    lines
}

#[test]
fn a_sound_page_has_a_screenshot_at_each_width() {
    let project = Project::with_files(&[
        (
            "index.html",
            r#"<meta name="viewport" content="width=device-width"><link rel="icon" href="logo.svg">
            <div id="root"></div><script type="module" src="app.mjs"></script>"#,
        ),
        ("app.mjs", "console.warn('fine'); root.append('Hello')"),
    ]);
    let sighting = project.visit(&["/"]).unwrap();
    assert_eq!((problems(&sighting), sighting.warnings), (vec![], vec![]));
    let shots = sighting.screenshots.iter().map(|path| {
        let width = fs::read(path).unwrap()[16..20].try_into().unwrap();
        (
            path.file_name().unwrap().to_str().unwrap(),
            u32::from_be_bytes(width),
        )
    });
    assert_eq!(
        shots.collect::<Vec<_>>(),
        [("index-desktop.png", 1280), ("index-phone.png", 390)]
    );
}

#[test]
fn a_secret_that_a_page_prints_is_masked() {
    let page = "<h1>Shop</h1><script>console.error('bad', 'ghp_' + 'Zq8LmN3vB7xK1pR5tY9wC2dF6hJ0sA4eG8uI')</script>";
    let project = Project::with_files(&[("index.html", page)]);
    let sighting = project.visit(&["/"]).unwrap();
    assert_eq!(problems(&sighting), ["/: console error: bad [REDACTED]"]);
    let log = fs::read_to_string(project.root.path().join("out/visual/pages.log")).unwrap();
    assert!(
        log.contains("bad [REDACTED]") && !log.contains("ghp_"),
        "{log}"
    );
}

#[test]
fn faults_are_reported_and_known_again_in_another_workspace() {
    let page = r#"<h1>Shop</h1><img src="gone.png?v=1"><script src="bad.js"></script>
        <script>console.error("no %s at", "cart", Date.now(), { code: 7 }); null.total</script>
        <script>Promise.reject(new Error("from " + location.href))</script>"#;
    let look = |page: &str, pages: &[&str]| {
        let project = Project::with_files(&[("index.html", page), ("bad.js", "let = = 1")]);
        project.visit(pages).unwrap()
    };
    let base = look(page, &["/", "/missing"]);
    assert_eq!(
        problems(&base),
        [
            "/: console error: no cart at <n> {code: 7}",
            "/: request for /gone.png failed: status 404",
            "/: uncaught Error: from /",
            "/: uncaught SyntaxError: Unexpected token '=' in /bad.js",
            "/: uncaught TypeError: Cannot read properties of null (reading 'total')",
            "/missing: the page did not load: status 404",
        ]
    );
    assert_eq!(base.pages, ["/"]);

    let changed = look(
        &format!("\n\n<script>console.error('new')</script>{page}"),
        &["/"],
    );
    let new = new_problems(Some(&base), &changed);
    assert_eq!(
        new.iter().map(|new| &new.text).collect::<Vec<_>>(),
        ["console error: new"]
    );
}

#[test]
fn a_page_is_blank_when_it_draws_nothing() {
    let project = Project::with_files(&[
        ("canvas.html", "<canvas></canvas>"),
        ("image.html", r#"<img src="dot.svg">"#),
        (
            "dot.svg",
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>"#,
        ),
        (
            "root.html",
            r#"<title>App</title><body style="background: linear-gradient(red, blue)">
            <noscript>Turn on scripts</noscript><p hidden>Later</p>
            <div id="root" style="height: 50vh; background: white"></div>"#,
        ),
        (
            "narrow.html",
            r#"<meta name="viewport" content="width=device-width">
            <style>@media (max-width: 500px) { p { display: none } }</style><p>Wide"#,
        ),
    ]);
    let sighting = project.visit(&["/canvas", "/image", "/root", "/narrow"]);
    assert_eq!(
        problems(&sighting.unwrap()),
        [
            "/narrow: the page is blank at phone width",
            "/root: the page is blank at desktop width",
            "/root: the page is blank at phone width",
        ]
    );
}

#[test]
fn a_served_app_is_checked_to_the_end_and_stopped() {
    let project = Project::served("node server.js");
    let sighting = project.visit(&["/moved", "/busy", "/warm", "/broken", "/circle", "/reload"]);
    assert_eq!(
        problems(&sighting.unwrap()),
        [
            "/broken: the page did not load: status 500",
            "/circle: the page did not load: net::ERR_TOO_MANY_REDIRECTS",
            "/reload: the page redirects or reloads without end",
        ]
    );
    let port = fs::read_to_string(project.root.path().join("port")).unwrap();
    assert!(TcpStream::connect(format!("127.0.0.1:{port}")).is_err());
}

#[test]
fn another_host_and_what_follows_from_its_absence_only_warn() {
    let project = Project::served("node server.js");
    let sighting = project.visit(&["/offline", "/login"]).unwrap();
    assert_eq!(
        problems(&sighting),
        ["/offline: uncaught ReferenceError: typo is not defined"]
    );
    let warnings = sighting.warnings.join("\n");
    for expected in [
        "/chart.js failed",
        "Chart is not",
        "Failed to fetch",
        "blank",
        "another host",
    ] {
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn an_endless_script_is_a_problem() {
    let mut project =
        Project::with_files(&[("index.html", "<h1>Hi</h1><script>for (;;);</script>")]);
    project.timeout = Duration::from_secs(2);
    let found = problems(&project.visit(&["/"]).unwrap());
    // On a busy machine the limit may come before the script does.
    let expected = [
        ["/: the page does not respond; a script may never end"],
        ["/: the page did not load in time"],
    ];
    assert!(
        expected.iter().any(|expected| found == expected),
        "{found:?}"
    );
}

#[test]
fn an_app_that_does_not_run_is_a_problem_with_its_log() {
    let sighting = Project::served(r#"echo "no $PWD/db for $PORT"; exit 3"#).visit(&["/"]);
    assert_eq!(
        problems(&sighting.unwrap()),
        ["the app did not start: its command exited with 3; its log ends:\nno ./db for $PORT"]
    );

    let mut silent = Project::served("tail -f /dev/null");
    silent.timeout = Duration::ZERO;
    assert_eq!(
        problems(&silent.visit(&["/"]).unwrap()),
        ["the app did not answer at http://localhost:$PORT/"]
    );

    let sighting = Project::served("node server.js").visit(&["/die"]).unwrap();
    let first = &sighting.problems[0].text;
    assert!(
        first.starts_with("the app stopped") && first.contains("out of luck"),
        "{first}"
    );
}

#[test]
fn a_broken_browser_and_a_cancellation_are_errors() {
    let mut project = Project::with_files(&[]);
    let real = std::mem::replace(&mut project.browser, "false".into());
    let error = project.visit(&["/"]).unwrap_err().to_string();
    assert!(
        error.starts_with("the browser exited with 1\nhelp: "),
        "{error}"
    );

    // The page's request for an image is the sign that it is loading.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let page = format!("<img src='http://{}/'>", listener.local_addr().unwrap());
    fs::write(project.root.path().join("index.html"), page).unwrap();
    project.browser = real;
    let cancel = project.cancel.clone();
    std::thread::spawn(move || listener.accept().map(|_request| cancel.cancel()));
    let error = project.visit(&["/"]).unwrap_err();
    assert!(error.is::<Cancelled>(), "{error:#}");
}
