//! Semgrep, detect-secrets and Checkov run for real.

use std::sync::atomic::Ordering;

use ralph::scan::{ScannerStatus, Status};
use serde_json::json;

use super::{Lab, assert_status, blocking, random};

const RULES: &str = "rules:
- {id: no-pickle, pattern: pickle.loads(...), message: Unsafe, languages: [python], severity: ERROR}
- {id: no-md5, pattern: md5(...), message: Weak, languages: [python], severity: WARNING}
";

#[test]
fn semgrep_uses_the_bases_rules_and_suppressions() {
    let old = "pickle.loads(old)\npickle.loads(trusted)  # nosemgrep\n";
    let lab = Lab::new(&[(".semgrep.yml", RULES), ("app.py", old)]);
    lab.install_pinned("semgrep");
    let report = lab.gate(&[
        (
            "app.py",
            &format!("md5(a)\n{old}pickle.loads(new)  # nosemgrep\n"),
        ),
        (".semgrep.yml", "rules: []"),
        (".semgrepignore", "*.py"),
    ]);
    assert_eq!(blocking(&report), ["app.py:4 no-pickle"], "{report}");
    assert_eq!(report.summary(), "built-in, semgrep; 2 new; 1 existing");
}

#[test]
fn semgrep_without_rules_is_not_started() {
    let mut lab = Lab::new(&[]);
    lab.install_pinned("semgrep");
    let report = lab.gate(&[("app.py", "a = 1"), (".semgrep.yml", RULES)]);
    assert!(
        report.passed() && report.warnings()[0].contains("no rules"),
        "{report}"
    );
    lab.configure(json!({"require": ["semgrep"]}));
    assert!(
        lab.gate(&[])
            .failure()
            .unwrap()
            .0
            .contains("semgrep failed")
    );
    assert_eq!(lab.runs.load(Ordering::Relaxed), 0);
}

#[test]
fn detect_secrets_adds_to_the_gate_and_to_redaction() {
    let line = |seed| format!("connect('AKC{}')", random(30, seed)).replace('\'', "\"");
    let lab = Lab::new(&[("a.py", &line(1))]);
    lab.install_pinned("detect-secrets");
    let changed = format!(
        "\n{}\n{}  # pragma: allowlist secret\npassword = 'changeme'\n",
        line(1),
        line(2)
    );
    let report = lab.gate(&[("a.py", &changed)]);
    assert_eq!(
        blocking(&report),
        ["a.py:3 artifactory-credentials"],
        "{report}"
    );
    let tree = lab.with_scan(|scan| scan.redact().unwrap());
    let kept = String::from_utf8(lab.repo.file(&tree, "a.py").unwrap().unwrap()).unwrap();
    assert_eq!(
        kept,
        format!("\n{}\n[REDACTED]\npassword = 'changeme'\n", line(1))
    );
}

#[test]
fn checkov_runs_only_for_infrastructure_and_ignores_the_attempts_settings() {
    let lab = Lab::new(&[]);
    lab.install_pinned("checkov");
    assert_status(
        &lab.gate(&[("a.json", "{}")]),
        "checkov",
        ScannerStatus::Skipped,
    );
    let group = r#"resource "aws_security_group" "ssh" {
  #checkov:skip=CKV_AWS_24:fine
  ingress {
    from_port = 22
    to_port = 22
    protocol = "tcp"
    cidr_blocks = ["0.0.0.0/0"]
  }
}
"#;
    let report = lab.gate(&[
        ("infra/main.tf", group),
        (".checkov.yaml", "skip-check: [CKV_AWS_24]"),
    ]);
    assert_eq!(
        blocking(&report),
        ["infra/main.tf:1 CKV_AWS_24"],
        "{report}"
    );
    assert!(report.findings.len() > 1);
}

/// Reports each line of a text file that says "bad".
const SARIF_SCRIPT: &str = r#"
results=$(grep -n bad *.txt /dev/null | while IFS=: read -r file line _; do
  printf '{"ruleId": "bad", "message": {"text": "Bad"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "file://%s/%s"}, "region": {"startLine": %s}}}]},' "$PWD" "$file" "$line"
done)
echo '{"runs": [{"tool": {"driver": {"rules": [{"id": "bad", "properties": {"security-severity": "9.1"}}]}}, "results": ['"${results%,}"']}]}'
"#;

#[test]
fn a_sarif_command_runs_the_bases_script() {
    let mut lab = Lab::new(&[("scan.sh", SARIF_SCRIPT), ("old.txt", "bad one\n")]);
    lab.configure(json!({"sarif": [{"name": "mine", "command": "sh scan.sh"}]}));
    let report = lab.gate(&[("scan.sh", "exit 0"), ("new.txt", "fine\nbad two\n")]);
    assert_eq!(blocking(&report), ["new.txt:2 bad"], "{report}");
    assert_eq!(report.findings[1].status, Status::Existing);
}

#[test]
fn a_configured_scanner_that_fails_in_any_way_fails_the_gate() {
    let mut lab = Lab::new(&[]);
    for command in [
        "true",
        "no-such-scanner",
        "echo '{}'",
        r#"echo '{"runs": []}'"#,
        r#"echo '{"runs": [{"results": []}]}'; exit 1"#,
        r#"echo '{"runs": [{"results": []}]}'; exit 127"#,
        r#"echo '{"runs": [{"results": [], "invocations": [{"executionSuccessful": false}]}]}'"#,
    ] {
        lab.configure(json!({"sarif": [{"name": "mine", "command": command}]}));
        let report = lab.gate(&[("a.txt", "a")]);
        assert_status(&report, "mine", ScannerStatus::Failed);
        assert!(!report.passed());
    }
}

#[test]
fn ash_is_read_from_its_report_and_not_mistaken_for_the_shell() {
    let lab = Lab::new(&[]);
    std::os::unix::fs::symlink("/bin/sh", lab.bin("ash")).unwrap();
    assert_status(
        &lab.gate(&[("a.txt", "bad")]),
        "ash",
        ScannerStatus::Skipped,
    );
    std::fs::remove_file(lab.bin("ash")).unwrap();
    let reports = ".ash/ash_output/reports";
    lab.install_script(
        "ash",
        &format!("mkdir -p {reports}; exec >{reports}/ash.sarif {SARIF_SCRIPT} exit 2"),
    );
    assert_eq!(blocking(&lab.gate(&[])), ["a.txt:1 bad"]);
}

#[test]
fn a_change_can_repair_what_a_scanner_fails_on() {
    let mut lab = Lab::new(&[("broken", ""), ("old.txt", "bad one\n")]);
    let command = format!("test -e broken && exit 9 {SARIF_SCRIPT}");
    lab.configure(json!({"sarif": [{"name": "mine", "command": command}]}));
    lab.world.git(&["rm", "--quiet", "broken"]);
    let report = lab.gate(&[("new.txt", "bad two\n")]);
    assert_status(&report, "mine", ScannerStatus::Ran);
    assert_eq!(blocking(&report), ["new.txt:1 bad"]);
}
