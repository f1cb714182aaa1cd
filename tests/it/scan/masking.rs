use ralph::scan::{Mask, mask};
use serde_json::{Value, json};

use super::{github_token, private_key, random};

fn streamed(mask: &Mask, input: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    mask.copy(input, &mut output).unwrap();
    output
}

#[test]
fn secrets_go_and_the_rest_stays() {
    let (token, password) = (github_token(1), random(18, 2));
    let text =
        format!("é \x1b[1m{token}\x1b[0m https://me:{password}@host.io/a PASSWORD={password} ok");
    assert_eq!(
        mask(&text),
        "é \x1b[1m[REDACTED]\x1b[0m https://me:[REDACTED]@host.io/a PASSWORD=[REDACTED] ok"
    );
    let honest = r#"{"input_tokens": 12345678, "key": "a1b2c3d4e5f6a7b8"} token: expected"#;
    assert_eq!(mask(honest), honest);
}

#[test]
fn values_of_secret_variables_are_hidden_also_in_json() {
    let variables = [
        ("MY_TOKEN", "plain \"words\""),
        ("PWD", "/home/someone"),
        ("A_KEY", "1"),
    ];
    let mask = Mask::of_environment(variables.map(|(name, value)| (name.into(), value.into())));
    let text = r#"1 plain "words" and plain \"words\" in /home/someone"#;
    assert_eq!(
        mask.text(text),
        "1 [REDACTED] and [REDACTED] in /home/someone"
    );
}

#[test]
fn a_private_key_is_hidden_across_lines_and_inside_json() {
    let (key, body) = private_key();
    let nested = json!({"output": json!({"key": key}).to_string()});
    let after = random(64, 3);
    let output = streamed(
        &Mask::default(),
        format!("{key}{after}\n{nested}\n").as_bytes(),
    );
    let output = String::from_utf8(output).unwrap();
    assert!(
        body[..5].iter().all(|line| !output.contains(&line[..12])),
        "{output}"
    );
    assert!(output.contains(&after));
    serde_json::from_str::<Value>(output.lines().last().unwrap()).unwrap();
}

#[test]
fn any_mix_of_fragments_stays_valid_json_and_loses_its_token() {
    let (token, value, (key, _)) = (github_token(4), random(24, 5), private_key());
    let fragments = [
        "password",
        "API_KEY",
        "=",
        ": ",
        "\"",
        "'",
        "\\",
        "\n",
        "é",
        "://",
        "a:",
        "@h.io",
        "Bearer ",
        "eyJ",
        "sk-",
        ",",
        "\x1b",
        &key[..32],
        &key,
        &value,
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut some = || {
            (0..rng.usize(..8))
                .map(|_| *rng.choice(&fragments).unwrap())
                .collect::<String>()
        };
        let (first, second) = (some(), format!("{} {token} {}", some(), some()));
        assert!(!mask(&format!("{first}{second}")).contains(&token));
        let line = json!({"a": first, "b": second}).to_string();
        let masked = streamed(&Mask::default(), line.as_bytes());
        let parsed = serde_json::from_slice::<Value>(&masked);
        assert!(
            parsed.is_ok_and(|it| !it.to_string().contains(&token)),
            "{line}"
        );
    }
}
