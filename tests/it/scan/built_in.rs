use ralph::scan::Status;
use serde_json::json;

use super::{Lab, blocking, github_token, private_key, random};

/// Scans each case as a file of its own, named after `path`, and compares the rules that block.
#[track_caller]
fn assert_rules(cases: &[(&str, impl AsRef<str>, &str)]) {
    let lab = Lab::new(&[]);
    for (index, (path, content, _)) in cases.iter().enumerate() {
        lab.world
            .write(&format!("{index}/{path}"), content.as_ref());
    }
    let report = lab.gate(&[]);
    let mut wrong = Vec::new();
    for (index, (path, content, expected)) in cases.iter().enumerate() {
        let found = report
            .blocking()
            .into_iter()
            .filter(|it| it.path == format!("{index}/{path}"));
        let found = found.map(|it| &*it.rule).collect::<Vec<_>>().join(" ");
        if found != *expected {
            wrong.push(format!(
                "{path}: {found:?}, not {expected:?}, in {}",
                content.as_ref()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn secrets_are_found() {
    let (key, _) = private_key();
    let r = |length| random(length, 7);
    let password = ["Tr0ub4", "dor&3x"].concat();
    let claims = data_encoding::BASE64URL_NOPAD.encode(br#"{"role":"service_role"}"#);
    assert_rules(&[
        (
            "a.py",
            format!("token = '{}'", github_token(1)),
            "github-token",
        ),
        (
            "tests/a.py",
            format!("x = '{}'", github_token(1)),
            "github-token",
        ),
        (
            "a.json",
            format!(r#""line\n{}""#, github_token(1)),
            "github-token",
        ),
        ("a.db", format!("\0\0{}\0", github_token(1)), "github-token"),
        (
            "a.go",
            format!("id := \"AKIA{}\"", r(16).to_uppercase()),
            "aws-access-key",
        ),
        (
            ".env",
            format!("KEY=sk-ant-api03-{}\n", r(90)),
            "anthropic-key",
        ),
        ("a.md", format!("Use sk-proj-{}.", r(80)), "openai-key"),
        ("a.js", format!("f('sk_live_{}')", r(24)), "stripe-key"),
        (
            "a.js",
            format!("f('xoxb-4815162342-9081726354-{}')", r(24)),
            "slack-token",
        ),
        ("a.js", format!("f('AIza{}')", r(35)), "google-api-key"),
        (
            "a.js",
            format!("f('eyJhbGciOiJIUzI1NiJ9.{claims}.{}')", r(43)),
            "web-token",
        ),
        ("id_rsa", key.clone(), "private-key"),
        (
            "a.json",
            json!({"private_key": key}).to_string(),
            "private-key",
        ),
        (
            "a.py",
            format!("u = 'postgres://app:{password}@db.acme.io/app'"),
            "url-password",
        ),
        (
            "yarn.lock",
            format!("resolved \"https://ci:{}@npm.acme.io/a\"", r(20)),
            "url-password",
        ),
        (
            "a.py",
            format!("DB_PASSWORD: str = \"{password}\""),
            "assigned-secret",
        ),
        (
            "a.py",
            format!("os.getenv('SECRET_KEY', '{}')", r(32)),
            "assigned-secret",
        ),
        (
            "a.js",
            format!("process.env.JWT_SECRET || '{password}'"),
            "assigned-secret",
        ),
        (
            "a.ts",
            format!("const c = {{ apiKey: '{}' }}", r(32)),
            "assigned-secret",
        ),
        (
            "a.ts",
            format!("h.Authorization = 'Bearer {}'", r(32)),
            "assigned-secret",
        ),
        (
            "a.yml",
            format!("aws_secret_access_key: {}\n", r(40)),
            "assigned-secret",
        ),
    ]);
}

#[test]
fn placeholders_fixtures_and_hashes_pass() {
    let r = |length| random(length, 8);
    let label = "PRIVATE KEY";
    let honest = [
        ("a.py", ["key = 'AKIA", "IOSFODNN7EXAMPLE'"].concat()),
        ("a.md", format!("export GH=ghp_{}", "x".repeat(36))),
        (
            ".env.example",
            "API_KEY=your-api-key-here\nDB_PASSWORD=changeme123\n".into(),
        ),
        (
            "a.py",
            "password = os.environ['DB_PASSWORD']\ntoken = lexer2.next_token()".into(),
        ),
        (
            "a.py",
            "PASSWORD_FIELD = 'user_pw2'\npassword = 'Enter 8 or more'".into(),
        ),
        (
            "a.ts",
            "const t = { password: 'auth.form2.password', token: 'Identifier' }".into(),
        ),
        (
            "a.yml",
            "password: ${{ secrets.DB_PASSWORD2 }}\nsecret: oauth2-client-secret".into(),
        ),
        (
            "a.yml",
            "url: postgres://postgres:postgres@db:5432/app\nPASSWORD: password123".into(),
        ),
        (
            "a.py",
            "u = f'postgres://{user}:{password}@db.acme.io/app'".into(),
        ),
        (
            "a.py",
            "u = 'https://user:password@proxy.acme.io' + 'http://a.io:8080/@me'".into(),
        ),
        (
            "tests/test_login.py",
            ["login(password='Tr0ub4", "dor&3x')"].concat(),
        ),
        ("a.test.ts", format!("const token = '{}'", r(32))),
        (
            "package-lock.json",
            format!(r#""js-token": "sha512-{}==""#, r(86)),
        ),
        (
            "a.py",
            format!("cache_key = '{}'\npublic_key = '{}'", r(32), r(32)),
        ),
        (
            "a.py",
            format!("if pem.startswith('-----BEGIN {label}-----'):\n    load_the_key()"),
        ),
        ("a.py", "secret = r'([a-z0-9]{64})'".into()),
        ("a.txt", format!("PWD=/tmp/{}/app", r(20))),
        (
            "a.css",
            ".sk-chasingdotsanimationwrapperelementinner {}".into(),
        ),
    ];
    assert_rules(&honest.map(|(path, content)| (path, content, "")));
}

#[test]
fn dangerous_python_is_told_from_safe() {
    let cases = [
        ("os.system('rm ' + name)", "shell-injection"),
        (
            "subprocess.run(f'git log {ref}', check=True, shell=True)",
            "shell-injection",
        ),
        (
            "subprocess.run(['sh', '-c', 'ls %s' % path])",
            "shell-injection",
        ),
        (
            "cur.execute(f\"SELECT * FROM t WHERE id = {id}\")",
            "sql-injection",
        ),
        (
            "cur.execute(\"DELETE FROM t WHERE a = '%s'\" % a)",
            "sql-injection",
        ),
        (
            "cur.execute('INSERT INTO t VALUES ({}, 1)'.format(a))",
            "sql-injection",
        ),
        (
            "def f(n):\n  q = 'select a from t'\n  if n:\n    q += \" where n like '%\" + n + \"%'\"\n  db.execute(q)",
            "sql-injection",
        ),
        ("c = 'ls'\ndef f(c):\n  os.system(c)", "shell-injection"),
        ("eval(request.args['x'])  # nosec", "eval"),
        ("requests.get(url, verify=False)", "tls-off"),
        ("context.verify_mode = ssl.CERT_NONE", "tls-off"),
        ("subprocess.run(['git', 'log', ref])", ""),
        ("subprocess.run('ls | wc', shell=True)", ""),
        ("os.system(f'ls {shlex.quote(path)} {FLAGS}')", ""),
        ("os.system('cls' if windows else 'clear')", ""),
        (
            "for step in ['make', 'make install']:\n  os.system(step)",
            "",
        ),
        ("cur.execute('SELECT * FROM t WHERE id = %s', (id,))", ""),
        (
            "marks = ','.join('?' * len(ids))\ncur.execute(f'SELECT a FROM t WHERE id IN ({marks})', ids)",
            "",
        ),
        (
            "cur.execute(f'UPDATE t SET {fields} WHERE id = ?', values)",
            "",
        ),
        ("cur.execute(f'SELECT a FROM t WHERE id = {int(id)}')", ""),
        (
            "model.eval()\nast.literal_eval(x)\n# eval(x)\ns = 'eval(x)'",
            "",
        ),
        ("if insecure:\n  session.verify = False", ""),
        ("log.info(f'select one from {a} = {b}')", ""),
    ];
    assert_rules(&cases.map(|(code, rule)| ("a.py", code, rule)));
}

#[test]
fn dangerous_javascript_is_told_from_safe() {
    let cases = [
        ("exec(`convert ${file}`)", "shell-injection"),
        (
            "require('child_process').execSync('ls ' + dir)",
            "shell-injection",
        ),
        ("spawn('ls', [dir], { shell: true })", "shell-injection"),
        (
            "await db.query(`SELECT * FROM t WHERE id = ${req.params.id}`)",
            "sql-injection",
        ),
        (
            "const q = \"DELETE FROM t WHERE a = '\" + a + \"'\"; db.run(q)",
            "sql-injection",
        ),
        ("eval(input); new Function('a', body)", "eval eval"),
        ("new Agent({ rejectUnauthorized: false })", "tls-off"),
        (
            "process.env['NODE_TLS_REJECT_UNAUTHORIZED'] = '0'",
            "tls-off",
        ),
        (
            "execFile('ls', [dir]); exec('npm test'); pattern.exec(line + x)",
            "",
        ),
        ("db.query('SELECT * FROM t WHERE id = $1', [id])", ""),
        ("db.query(`SELECT * FROM t WHERE id = $${n}`, values)", ""),
        (
            "db.query`SELECT * FROM t WHERE id = ${id}`; db.run(sql`delete from t where a = ${a}`)",
            "",
        ),
        (
            "db.prepare(`SELECT a FROM t WHERE id IN (${ids.map(() => '?').join(',')})`)",
            "",
        ),
        ("new Function('return this')(); page.$eval(selector, f)", ""),
    ];
    let import = "import { exec } from 'node:child_process';\n";
    for path in ["a.ts", "a.jsx"] {
        assert_rules(&cases.map(|(code, rule)| (path, format!("{import}{code}"), rule)));
    }
    assert_rules(&[("a.test.js", "eval(x)", ""), ("vendor/a.js", "eval(x)", "")]);
}

#[test]
fn moved_renamed_and_reformatted_findings_are_not_new_but_copies_are() {
    let secret = format!("T = '{}'\n", github_token(2));
    let lab = Lab::new(&[
        ("a.py", &format!("{secret}os.system('rm ' + x)\n")),
        ("tests/b.py", "eval(y)\n"),
    ]);
    lab.world.git(&["rm", "--quiet", "a.py"]);
    let moved = format!("import os\n\nos.system(\n    \"rm \" + x,\n)\n{secret}");
    let report = lab.gate(&[("lib/c.py", &moved)]);
    assert!(report.passed(), "{report}");
    assert_eq!(report.summary(), "built-in; 2 existing");

    lab.world.commit("Move");
    lab.world.git(&["mv", "tests/b.py", "b.py"]);
    let report = lab.gate(&[("a.py", &secret), ("lib/c.py", &format!("\n{moved}"))]);
    assert_eq!(blocking(&report), ["a.py:1 github-token", "b.py:1 eval"]);
}

#[test]
fn a_failure_gives_place_and_fix_without_the_secret_until_the_user_marks_it() {
    let (mut lab, token) = (Lab::new(&[]), github_token(3));
    let report = lab.gate(&[("a.py", &format!("\nos.system(f'login {token} {{x}}')"))]);
    let (reason, evidence) = report.failure().unwrap();
    assert!(reason.starts_with("security failed: a.py:2: "), "{reason}");
    assert!(evidence.contains("Fix: Remove it"), "{evidence}");
    let everything = format!("{reason}{evidence}{report}{report:?}{}", report.sarif());
    assert!(!everything.contains(&token[4..12]));

    let marks: Vec<_> = report.findings.iter().map(|it| &it.fingerprint).collect();
    lab.configure(json!({"false_positives": marks}));
    let report = lab.gate(&[]);
    assert!(report.failure().is_none());
    assert_eq!(report.findings[1].status, Status::FalsePositive);
}

#[test]
fn what_the_users_merged_commits_hold_is_not_new() {
    let lab = Lab::new(&[]);
    lab.world.write("theirs.py", "eval(a)\n");
    let theirs = lab.with_scan(|scan| scan.candidate.clone());
    lab.world.write("resolved.py", "eval(b)\n");
    assert_eq!(
        blocking(&lab.gate_merging(Some(&theirs))),
        ["resolved.py:1 eval"]
    );
}

#[test]
fn redaction_takes_out_new_secrets_and_nothing_else() {
    let old = format!("OLD = '{}'\r\n", github_token(4));
    let lab = Lab::new(&[("a.py", &old)]);
    let (password, (key, _)) = (random(20, 5), private_key());
    lab.world.write(
        "a.py",
        &format!("{old}password = '{password}'\r\nlogin('{password}')"),
    );
    lab.world.write("key.pem", &key);
    let wide = format!("\u{feff}T={}", github_token(6));
    let wide: Vec<_> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(lab.world.repo.join("wide.env"), wide).unwrap();
    let tree = lab.with_scan(|scan| scan.redact().unwrap());
    let read = |path| String::from_utf8(lab.repo.file(&tree, path).unwrap().unwrap()).unwrap();
    assert_eq!(
        read("a.py"),
        format!("{old}password = '[REDACTED]'\r\nlogin('[REDACTED]')")
    );
    assert!(
        read("key.pem")
            .lines()
            .all(|line| line.starts_with("-----") || line == "[REDACTED]")
    );
    assert_eq!(read("wide.env"), "T=[REDACTED]");
}

#[test]
fn very_deep_and_very_repetitive_code_is_survived() {
    let deep = format!("eval({}x{})", "(".repeat(20_000), ")".repeat(20_000));
    let long = format!("q = ''\n{}eval(q)", "q = q + q\n".repeat(2_000));
    let report = Lab::new(&[]).gate(&[("a.js", &deep), ("b.py", &long), ("c.py", "eval(x)")]);
    assert!(blocking(&report).contains(&"c.py:1 eval".into()));
}
