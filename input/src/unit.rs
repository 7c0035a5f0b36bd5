//! A model's unit of time.

/// What one unit of a model's clock stands for. With any but `Step`, users can write times like `15m` or `2h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Unit {
    #[default]
    Step,
    Second,
    Minute,
    Hour,
    Day,
}

impl Unit {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Step, Self::Second, Self::Minute, Self::Hour, Self::Day];

    /// In the singular.
    pub fn name(self) -> &'static str {
        ["step", "second", "minute", "hour", "day"][self as usize]
    }

    /// As it stands after a number.
    pub fn symbol(self) -> &'static str {
        ["steps", "s", "min", "h", "days"][self as usize]
    }

    /// How many seconds it lasts.
    pub fn seconds(self) -> Option<u32> {
        [None, Some(1), Some(60), Some(3600), Some(86_400)][self as usize]
    }
}
