//! The `security` keys, the trust store and the choice of a back end.

use ralph::process::set_guard_program;
use ralph::project::Config;
use ralph::sandbox::{BACKEND_VARIABLE, Backend, Denial, Trust, widenings};

use super::rig::Rig;

fn load(rig: &Rig, content: &str) -> Result<Config, String> {
    rig.write("project/.ralph/config.json", &format!("{{{content}}}"));
    let config = Config::load(&rig.path("project"));
    config
        .map(Option::unwrap)
        .map_err(|error| error.to_string())
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let rig = Rig::new("");
    for (setting, words) in [
        (r#""mode": "yolo""#, "pass --security yolo"),
        (r#""mode": "strict""#, "not a security mode"),
        (r#""hosts": ["*"]"#, "not a host"),
        (r#""hosts": ["https://example.com/"]"#, "not a host"),
        (r#""host_ports": [0]"#, "from 1 to 65535"),
        (r#""writable": ["../data"]"#, "relative path"),
        (r#""env": ["*"]"#, "not a variable's name"),
        (r#""blocklist": ["rm ("]"#, "unclosed group"),
    ] {
        let error = load(&rig, &format!("\"security\":\n{{{setting}}}")).unwrap_err();
        assert!(error.contains(":2: ") && error.contains(words), "{error}");
    }
}

#[test]
fn each_denial_names_a_setting_that_loads() {
    let rig = Rig::new("");
    for denial in [
        Denial::Host("example.com".into()),
        Denial::HostInSandboxMode("example.com:8443".into()),
        Denial::Direct("[2001:db8::1]:22".into()),
        Denial::HostPort(5432),
        Denial::Socket("/run/a \"b\".sock".into()),
    ] {
        let config = load(&rig, &denial.config_line()).unwrap();
        assert_eq!(widenings(&config).len(), 1, "{denial}");
        assert!(denial.to_string().contains(&denial.config_line()));
    }
}

#[test]
fn acceptance_holds_for_one_value_in_one_checkout() {
    let rig = Rig::new("");
    let trust = |checkout| Trust::load(&rig.machine, &rig.path(checkout)).unwrap();
    let wanted = |content| widenings(&load(&rig, content).unwrap());
    let narrow = wanted(r#""security": {"mode": "sandbox", "blocklist": ["x"]}"#);
    assert_eq!(narrow, []);
    let first = wanted(r#""security": {"hosts": ["a.test"]}, "workspace": {"copy": [".env"]}"#);
    assert_eq!(trust("project").pending(first.clone()).len(), 2);
    trust("project").accept(first.clone()).unwrap();
    assert_eq!(trust("project").pending(first.clone()), []);
    assert_eq!(trust("clone").pending(first.clone()), first);
    let pending =
        trust("project").pending(wanted(r#""security": {"hosts": ["a.test", "b.test"]}"#));
    let pending: Vec<_> = pending.iter().map(ToString::to_string).collect();
    assert_eq!(pending, [r#"security.hosts: "b.test""#]);
}

#[test]
fn without_bubblewrap_landlock_confines_or_ralph_refuses() {
    set_guard_program(env!("CARGO_BIN_EXE_ralph"));
    let mut rig = Rig::new("");
    assert_eq!(rig.sandbox().unwrap().backend(), Some(Backend::Bubblewrap));
    rig.set("PATH", "/nowhere");
    assert_eq!(rig.sandbox().unwrap().backend(), Some(Backend::Landlock));
    rig.set(BACKEND_VARIABLE, "bubblewrap");
    let error = rig.sandbox().unwrap_err().to_string();
    assert!(
        error.contains("bwrap is not installed\nhelp: install"),
        "{error}"
    );
    rig.set(BACKEND_VARIABLE, "none");
    assert!(rig.sandbox().unwrap_err().to_string().contains("set it to"));
}
