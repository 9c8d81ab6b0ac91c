//! The little of `chrono-tz` that the `cel` crate uses, on top of `jiff`.
//!
//! The real crate holds every zone in tables of pointers, which each argwall process would have to relocate as it
//! starts: over a megabyte of private memory, and most of its start-up time. This way a condition and a policy's
//! `window` also agree on what a zone is.

#![forbid(unsafe_code)]

use chrono::{FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone};

pub const UTC: Tz = Tz(jiff::tz::TimeZone::UTC);

#[derive(Clone, Debug)]
pub struct Tz(jiff::tz::TimeZone);

#[derive(Clone, Debug)]
pub struct TzOffset(Tz, FixedOffset);

impl std::str::FromStr for Tz {
    type Err = jiff::Error;

    fn from_str(name: &str) -> Result<Self, jiff::Error> {
        jiff::tz::TimeZone::get(name).map(Tz)
    }
}

impl Offset for TzOffset {
    fn fix(&self) -> FixedOffset {
        self.1
    }
}

impl Tz {
    fn offset_at(&self, second: i64) -> TzOffset {
        let second = second.clamp(jiff::Timestamp::MIN.as_second(), jiff::Timestamp::MAX.as_second());
        let east = self.0.to_offset(jiff::Timestamp::from_second(second).unwrap_or_default()).seconds();
        TzOffset(self.clone(), FixedOffset::east_opt(east).unwrap_or(chrono::Utc.fix()))
    }
}

impl TimeZone for Tz {
    type Offset = TzOffset;

    fn from_offset(offset: &TzOffset) -> Self {
        offset.0.clone()
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> TzOffset {
        self.offset_at(utc.and_utc().timestamp())
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> TzOffset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }

    /// A local time has the offset of the day before or of the day after, or both, or neither.
    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<TzOffset> {
        let second = local.and_utc().timestamp();
        let holds = |near: &TzOffset| self.offset_at(second - i64::from(near.1.local_minus_utc())).1 == near.1;
        match [-86_400, 86_400].map(|day| Some(self.offset_at(second + day)).filter(holds)) {
            [Some(earlier), Some(later)] if earlier.1 != later.1 => MappedLocalTime::Ambiguous(earlier, later),
            [Some(only), _] | [None, Some(only)] => MappedLocalTime::Single(only),
            [None, None] => MappedLocalTime::None,
        }
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<TzOffset> {
        self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use chrono::{Timelike, Utc};

    #[test]
    fn summer_time_begins_and_ends() {
        let paris: Tz = "Europe/Paris".parse().unwrap();
        let hour = |month| Utc.with_ymd_and_hms(2026, month, 1, 12, 0, 0).unwrap().with_timezone(&paris).hour();
        assert_eq!([hour(1), hour(7)], [13, 14]);
        assert!(matches!(paris.with_ymd_and_hms(2026, 3, 29, 2, 30, 0), MappedLocalTime::None));
        assert!(matches!(paris.with_ymd_and_hms(2026, 10, 25, 2, 30, 0), MappedLocalTime::Ambiguous(..)));
        assert!("Europe/Nowhere".parse::<Tz>().is_err());
    }
}
