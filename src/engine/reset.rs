//! When a limit is lifted, read from the words of a CLI's error.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

/// A stated time is cut to the minute and may have just gone by. That does not make it tomorrow's.
const JUST_PASSED: SignedDuration = SignedDuration::from_secs(10 * 60);
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// A time that names no zone is in `local`.
pub(super) fn read(text: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    static LEAD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\b(?:resets?|try again|retry|ends)\s+(?:(?:at|on|in|after)\s+)?|reached\|")
    });
    LEAD.find_iter(text).find_map(|lead| {
        let rest = &text[lead.end()..];
        instant(rest)
            .or_else(|| delay(rest, now))
            .or_else(|| calendar(rest, now, local))
    })
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("it is valid")
}

/// `1800000000` or `2027-01-15T08:00:00Z`.
fn instant(text: &str) -> Option<Timestamp> {
    let word = text.split([' ', '\n', '"', ')']).next()?;
    let word = word.trim_end_matches(['.', ',']);
    match word.parse() {
        Ok(second) if word.len() == 10 => Timestamp::from_second(second).ok(),
        _ => word.parse().ok(),
    }
}

/// `4h28m20s` or `2 days 17 hours 14 minutes`.
fn delay(text: &str, now: Timestamp) -> Option<Timestamp> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[ ,]|and)*([0-9]+(?:\.[0-9]+)?) ?([a-z]+)"));
    let (mut rest, mut seconds) = (text, None);
    while let Some(part) = PART.captures(rest) {
        let unit = match part[2].to_lowercase().as_str() {
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => break,
        };
        *seconds.get_or_insert(0.0) += part[1].parse::<f64>().ok()? * unit;
        rest = &rest[part[0].len()..];
    }
    let delay = SignedDuration::from_secs(f64::ceil(seconds?) as i64);
    now.checked_add(delay).ok()
}

/// `5pm (Europe/Vilnius)`, `Apr 23 at 4pm`, `Jul 23rd, 2026 4:15 AM` or `11/17/2025`.
fn calendar(text: &str, now: Timestamp, local: &TimeZone) -> Option<Timestamp> {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^
            (?: (?: (?<month>[a-z]{3})[a-z]*\s | (?<number>[0-9]{1,2})/ ) (?<day>[0-9]{1,2})(?:st|nd|rd|th)?
                (?: (?:/|,?\s) (?<year>[0-9]{4}) )? ,?\s?(?:at\s)? )?
            (?: (?<hour>[0-9]{1,2}) (?::(?<minute>[0-9]{2}))? (?:\s?(?<half>[ap])m)? )?
            (?: \s? \( (?<zone>[a-z0-9_/+-]+) \) )?",
        )
    });
    let found = MOMENT.captures(text)?;
    let zone = match found.name("zone") {
        Some(name) => TimeZone::get(name.as_str()).ok()?,
        None => local.clone(),
    };
    let today = now.to_zoned_datetime(zone.clone()).date();
    let time = time_of_day(&found);
    let dates = match number::<i8>(&found, "day") {
        Some(day) => {
            let month = month(&found)?;
            let years = match number(&found, "year") {
                Some(year) => [year, year],
                None => [today.year(), today.year() + 1],
            };
            years.map(|year| Date::new(year, month, day).ok())
        }
        None => time.and(Some([Some(today), today.tomorrow().ok()]))?,
    };
    let mut moments = dates.into_iter().flatten().filter_map(|date| {
        let moment = date.to_datetime(time.unwrap_or(Time::midnight()));
        Some(moment.to_zoned_datetime(zone.clone()).ok()?.timestamp())
    });
    moments.find(|moment| now.duration_since(*moment) < JUST_PASSED)
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

fn month(found: &Captures) -> Option<i8> {
    number(found, "number").or_else(|| {
        let name = found.name("month")?.as_str().to_lowercase();
        (1..)
            .zip(MONTHS)
            .find_map(|(number, month)| (month == name).then_some(number))
    })
}

/// A bare number is no time.
fn time_of_day(found: &Captures) -> Option<Time> {
    let (hour, minute): (i8, _) = (number(found, "hour")?, number(found, "minute"));
    let hour = match found.name("half").map(|half| half.as_str()) {
        Some("a" | "A") => hour % 12,
        Some(_) => hour % 12 + 12,
        None => minute.and(Some(hour))?,
    };
    Time::new(hour, minute.unwrap_or(0), 0, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_in_its_own_time_zone() {
        let now = "2026-04-10T12:00:00Z".parse().unwrap();
        let local = TimeZone::get("America/New_York").unwrap();
        for (text, expected) in [
            ("resets 5pm (Europe/Vilnius)", "2026-04-10T14:00"),
            ("resets 2:20pm (Europe/Vilnius)", "2026-04-11T11:20"),
            ("resets 2:59pm (Europe/Vilnius)", "2026-04-10T11:59"),
            ("resets 12am (UTC)", "2026-04-11T00:00"),
            ("resets Apr 10, 7pm (Asia/Tokyo)", "2027-04-10T10:00"),
            ("resets Apr 23 at 4pm (Asia/Tokyo)", "2026-04-23T07:00"),
            ("usage limit reached|1800000000", "2027-01-15T08:00"),
            ("resets at 2027-01-15T08:00:00Z.", "2027-01-15T08:00"),
            ("Try again at 12:16 PM.", "2026-04-10T16:16"),
            ("try again at Dec 23rd, 2026 4:15 AM.", "2026-12-23T09:15"),
            (
                "try again in 2 days 17 hours 14 minutes",
                "2026-04-13T05:14",
            ),
            ("will reset after 4h27m60s.", "2026-04-10T16:28"),
            ("Please retry in 59.2s.", "2026-04-10T12:01"),
            (
                "reset when your cycle ends on 11/17/2026",
                "2026-11-17T05:00",
            ),
        ] {
            let expected = format!("{expected}:00Z").parse().unwrap();
            assert_eq!(read(text, now, &local), Some(expected), "{text}");
        }
        for text in [
            "try again later.",
            "retry 3 of 5",
            "resets 5pm (Mars/Olympus)",
            "resets Feb 31, 5pm",
            "resets in 99999999999999999999999 days",
        ] {
            assert_eq!(read(text, now, &local), None, "{text}");
        }
    }
}
