//! Telling a fixed typo from another word.
//!
//! `lgin` for `login` is a typo; `cart` for `chart`, `get` for `set` and `1` for `2` are other
//! tasks. In doubt the answer is no, because a task that is mistaken for a finished one is skipped.

use super::words::HYPHENS;

/// Everyday words that are one slip away from another. Who wrote one of them meant it.
const REAL_WORDS: &str = "\
    abort about adapt adapter adopt alert alter back bank batch beach bench black blank block blog \
    board bond bound brad branch brand bread break broad build built card cart case cash casual \
    causal cause chain chair chance change char charge chart chat check chick clan clean clear \
    click clock clone close cloud coach coast code cold color colon comet command commend comment \
    complete compete compile compose compute connect consent contact content contest context \
    contract convert correct cost count court cover cream crate create crash cross curse curve \
    data date deploy desert dessert diary dairy draft drift drive even event except expect expert \
    export fail field file filler filter flat float font food form format forum four frame from \
    front grade grant graph grid group guest heap heart host inset insert interact interest lead \
    lean learn least lease line link lint list live load lock logic login logo long loop lose loss \
    main manager mode model modal module modulo mouse move movie note page paint pain pane panel \
    past paste patch path pause phase phrase pint place plain plan plane planet plant plate play \
    point poll pool port post price pride prime print prize prompt quit quite quiet quota quote \
    read ready real rest reset resent resize revise route router sale salt save scale scan scope \
    score seed send sever server service shape share shared sheet shell shift shirt shop short \
    sigh sign site slack slice slide slot sort space spam span spare speed spend stack staff stage \
    star stare start stat state stats status step stick stock stop store storm story stream string \
    strong stuff style suit suite table tablet task team test text theme there thread threat three \
    tie time timer title tool trace track trade trail train tree trial unit unite user value valve \
    vote waste word work world write";

/// Text as lower-case words, numbers and symbols, without the punctuation of prose.
#[derive(PartialEq, Eq)]
pub struct Wording(Vec<String>);

impl Wording {
    pub fn new(text: &str) -> Wording {
        let mut tokens: Vec<String> = Vec::new();
        let mut previous = ' ';
        for c in text.chars().filter_map(without_accent) {
            let continues = (c.is_numeric() && previous.is_numeric())
                || (c.is_alphabetic()
                    && previous.is_alphabetic()
                    && !(c.is_uppercase() && previous.is_lowercase()));
            match tokens.last_mut() {
                Some(token) if continues => token.extend(c.to_lowercase()),
                _ if c.is_whitespace() || ".,:;'\"`‘’“”".contains(c) => {}
                _ if c == '-' && previous.is_alphabetic() => {}
                _ => tokens.push(c.to_lowercase().collect()),
            }
            previous = c;
        }
        tokens.dedup_by(|a, b| a == b && a.len() > 1 && is_word(a));
        Wording(tokens)
    }

    /// Equal for texts that differ only in case, spacing and punctuation.
    pub fn key(&self) -> String {
        self.join(|word| word)
    }

    /// Equal for texts that may differ by typos, which leave a word's first letter alone.
    pub fn outline(&self) -> String {
        self.join(|word| &word[..word.ceil_char_boundary(1)])
    }

    fn join(&self, part_of: impl Fn(&str) -> &str) -> String {
        let mut joined = String::new();
        for token in &self.0 {
            match is_word(token) {
                true => joined.push_str(part_of(token)),
                false => joined.extend([token, " "]),
            }
        }
        joined
    }

    /// Whether `fixed` is this text with at most two typos fixed.
    pub fn is_draft_of(&self, fixed: &Wording) -> bool {
        self.key() == fixed.key()
            || self.changes(fixed).is_some_and(|changes| {
                changes.len() <= 2 && changes.iter().all(|(old, new)| is_typo(old, new))
            })
    }

    /// Whether the two read like neighbours in a series: the same but for a word or a number.
    pub fn is_sibling_of(&self, other: &Wording) -> bool {
        let numbers = |wording: &Wording| -> Vec<String> {
            let numbers = wording
                .0
                .iter()
                .filter(|token| token.starts_with(char::is_numeric));
            numbers.cloned().collect()
        };
        numbers(self) != numbers(other)
            || self
                .changes(other)
                .is_some_and(|changes| changes.len() == 1)
    }

    fn changes<'a>(&'a self, other: &'a Wording) -> Option<Vec<(&'a String, &'a String)>> {
        let pairs = self.0.iter().zip(&other.0);
        (self.0.len() == other.0.len()).then(|| pairs.filter(|(a, b)| a != b).collect())
    }
}

/// Equal for names that differ only in case, accents and the shape of quotes and hyphens.
pub fn spelling(name: &str) -> String {
    let letters = name.chars().filter_map(without_accent).map(|c| match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        c if HYPHENS.contains(&c) => '-',
        c => c,
    });
    letters.collect::<String>().to_lowercase()
}

/// An accent may be part of its letter or follow it, and the two look the same.
fn without_accent(c: char) -> Option<char> {
    match c {
        '\u{300}'..='\u{36f}' => None,
        'À'..='ž' if c.is_alphabetic() => slug::slugify(c.to_string()).chars().next(),
        _ => Some(c),
    }
}

/// A word in an alphabet. In scripts such as Chinese, one character is the whole meaning.
fn is_word(token: &str) -> bool {
    token.chars().all(|c| c.is_alphabetic() && c < '\u{530}')
}

fn is_typo(old: &str, new: &str) -> bool {
    let is_real = |word: &str| REAL_WORDS.split(' ').any(|real| real == word);
    let is_numeral = |word: &str| word.chars().all(|c| "ivx".contains(c));
    if !is_word(old) || !is_word(new) || is_numeral(old) {
        return false;
    }
    let (a, b): (Vec<char>, Vec<char>) = (old.chars().collect(), new.chars().collect());
    let (short, long) = if a.len() <= b.len() {
        (&a, &b)
    } else {
        (&b, &a)
    };
    let at = short.iter().zip(long).take_while(|(x, y)| x == y).count();
    if at == 0 || at == long.len() || long.len() < 3 {
        return false;
    }
    let is_last = at + 1 == long.len();
    let is_slip = if short.len() != long.len() {
        let is_doubled = long[at] == long[at - 1];
        // An ending makes another word: `user` and `users`, `parse` and `parser`.
        let is_ending = is_last && "sdrxy".contains(long[at]);
        short[at..] == long[at + 1..] && (is_doubled || (long.len() >= 4 && !is_ending))
    } else if a[at + 1..] == b[at + 1..] {
        a.len() >= 5 && (!is_last || are_neighbours_on_keyboard(a[at], b[at]))
    } else {
        a[at] == b[at + 1] && a[at + 1] == b[at] && a[at + 2..] == b[at + 2..]
    };
    let stem = old.strip_suffix('s').filter(|_| new.ends_with('s'));
    is_slip && !is_real(old) && !stem.is_some_and(is_real)
}

fn are_neighbours_on_keyboard(a: char, b: char) -> bool {
    let rows = "qwertyuiop asdfghjkl zxcvbnm";
    (rows.find(a).zip(rows.find(b))).is_some_and(|(a, b)| a.abs_diff(b) == 1)
}
