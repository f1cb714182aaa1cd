//! npm runs for real against a registry on loopback. The others are scripts that print the
//! documented format, since the real ones need an advisory database.

use ralph::process::Cancel;
use ralph::scan::{Scan, ScannerStatus, Severity, Status};
use serde_json::{Value, json};

use super::{Lab, assert_status, blocking};

fn npm_lock(packages: &[(&str, &str)]) -> String {
    let mut lock = json!({"lockfileVersion": 3, "packages": {"": {"dependencies": {}}}});
    for (name, version) in packages {
        lock["packages"][""]["dependencies"][name] = json!("*");
        lock["packages"][format!("node_modules/{name}")] =
            json!({"version": version, "integrity": "sha512-AAAA"});
    }
    lock.to_string()
}

#[test]
fn npm_audit_blocks_only_for_packages_that_changed() {
    let registry = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = format!("http://{}/", registry.server_addr());
    std::thread::spawn(move || {
        for request in registry.incoming_requests() {
            let advisory = |id: u8| {
                json!([{"id": id, "url": format!("https://example.com/GHSA-{id}"),
                "title": "Bad", "severity": "high", "vulnerable_versions": "<2.0.0"}])
            };
            let body = match request.url().ends_with("/bulk") {
                true => json!({"kept": advisory(1), "bumped": advisory(2)}),
                false => json!({"name": &request.url()[1..], "versions": {}}),
            };
            request
                .respond(tiny_http::Response::from_string(body.to_string()))
                .unwrap();
        }
    });
    let mut lab = Lab::new(&[
        (
            "web/package.json",
            r#"{"dependencies": {"kept": "*", "bumped": "*"}}"#,
        ),
        (
            "web/package-lock.json",
            &npm_lock(&[("kept", "1.0.0"), ("bumped", "1.0.0")]),
        ),
    ]);
    std::os::unix::fs::symlink(which::which("npm").unwrap(), lab.bin("npm")).unwrap();
    lab.env = vec![
        ("npm_config_registry", address),
        ("npm_config_update_notifier", "false".into()),
    ];
    let report = lab.gate(&[(
        "web/package-lock.json",
        &npm_lock(&[("kept", "1.0.0"), ("bumped", "1.1.0")]),
    )]);
    assert_eq!(
        blocking(&report),
        ["web/package-lock.json GHSA-2"],
        "{report}"
    );
    assert_eq!(report.findings[1].status, Status::Existing);
}

/// The one finding of a scanner that prints `report` for the new file `path`.
fn only_finding(program: &str, path: &str, report: Value) -> (Severity, String, String) {
    let lab = Lab::new(&[("a", "")]);
    lab.install_script(
        program,
        &format!("test -f {path} && echo '{report}'; exit 1"),
    );
    let report = lab.gate(&[(path, "new")]);
    let [finding] = &report.findings[..] else {
        panic!("{report}");
    };
    assert_eq!(finding.path, path);
    (
        finding.severity,
        finding.message.clone(),
        finding.hint.clone(),
    )
}

#[test]
fn each_advisory_format_is_read() {
    let expected = |severity| {
        (
            severity,
            "p 1.0 is vulnerable. Bad".into(),
            "Use p 2.0.".into(),
        )
    };
    let grype = json!({"matches": [{
        "vulnerability": {"id": "CVE-1", "severity": "Critical", "description": "Bad", "fix": {"versions": ["2.0"]}},
        "artifact": {"name": "p", "version": "1.0", "locations": [{"path": "/api/go.mod"}]},
    }]});
    assert_eq!(
        only_finding("grype", "api/go.mod", grype),
        expected(Severity::Critical)
    );
    let pip = json!({"dependencies": [
        {"name": "local", "skip_reason": "not on PyPI"},
        {"name": "p", "version": "1.0", "vulns": [{"id": "PYSEC-1", "fix_versions": ["2.0"], "description": "Bad"}]},
    ]});
    assert_eq!(
        only_finding("pip-audit", "requirements.txt", pip),
        expected(Severity::High)
    );
    for (cvss, severity) in [
        (
            json!("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"),
            Severity::Critical,
        ),
        (
            json!("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"),
            Severity::High,
        ),
        (
            json!("CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N"),
            Severity::Medium,
        ),
        (
            json!("CVSS:4.0/AV:L/AC:H/AT:P/PR:L/UI:N/VC:L/VI:N/VA:N/SC:N/SI:N/SA:N"),
            Severity::Low,
        ),
        (json!(null), Severity::High),
    ] {
        let cargo = json!({"vulnerabilities": {"list": [{
            "advisory": {"id": "RUSTSEC-1", "title": "Bad", "cvss": cvss},
            "versions": {"patched": ["2.0"]},
            "package": {"name": "p", "version": "1.0"},
        }]}});
        assert_eq!(
            only_finding("cargo-audit", "Cargo.lock", cargo),
            expected(severity)
        );
    }
}

#[test]
fn a_scanner_with_no_network_fails_the_gate_only_if_it_was_asked_for() {
    let mut lab = Lab::new(&[]);
    lab.install_script(
        "grype",
        "echo 'error: cannot fetch the database' >&2; exit 1",
    );
    let report = lab.gate(&[("go.mod", "module a")]);
    assert!(
        report.passed() && report.warnings()[0].contains("cannot fetch"),
        "{report}"
    );
    lab.configure(json!({"require": ["grype"]}));
    assert!(!lab.gate(&[]).passed());
    let without_runner = lab.with_scan(|scan| {
        Scan {
            runner: None,
            ..scan
        }
        .audit(&Cancel::default())
    });
    assert_status(&without_runner.unwrap(), "grype", ScannerStatus::Skipped);
    lab.configure(json!({"skip": ["grype"]}));
    assert_status(&lab.gate(&[]), "grype", ScannerStatus::Skipped);
}
