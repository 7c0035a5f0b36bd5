//! What the headings of a ships file mean.

/// Words that may stand beside a size: units, and the types of container.
const BESIDE_A_SIZE: &str = "ft foot feet footer footers container containers box boxes no of number \
    count qty hc hq h high cube highcube gp dc dv dry van std standard st rf rh hr reefer reefers \
    ot open top fr flat rack tk tank full laden empty empties mt x s";
/// Words by which a column without a size counts containers.
const OF_CONTAINERS: &str = "teu teus feu feus container containers cntr cntrs box boxes moves lifts \
    hc hq cube reefer reefers empties ft foot";

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Arrival,
    Date,
    Clock,
    Quay,
    Short,
    Long,
    /// It may count containers, but not clearly of one size. It is harmless if it only sums others.
    Unclear,
}

impl Column {
    pub fn counts(self) -> bool {
        matches!(self, Self::Short | Self::Long)
    }
}

/// A heading's numbers and words, in lower case.
pub fn words(heading: &str) -> Vec<String> {
    let letters = Vec::from_iter(heading.to_lowercase().chars());
    let runs = letters.chunk_by(|a, b| {
        (a.is_numeric(), a.is_alphabetic()) == (b.is_numeric(), b.is_alphabetic())
    });
    runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
}

pub fn column(heading: &str) -> Option<Column> {
    let words = words(heading);
    let is_in = |list: &str, word: &String| list.split(' ').any(|it| it == word);
    let size = |word: &String| match &**word {
        "20" | "twenty" => Some(Column::Short),
        // A 45-foot container takes two vehicles too.
        "40" | "forty" | "45" => Some(Column::Long),
        _ => None,
    };
    let sizes = Vec::from_iter(words.iter().filter_map(size));
    let is_plain = words.iter().all(|word| size(word).is_some() || is_in(BESIDE_A_SIZE, word));
    let is_of_the_ship = |word| is_in("capacity length loa draft draught beam", word);
    Some(match (&*words.concat(), &sizes[..]) {
        ("arrival" | "arrives" | "eta" | "arrivals", _) => Column::Arrival,
        ("date" | "arrivaldate" | "etadate", _) => Column::Date,
        ("time" | "arrivaltime" | "etatime", _) => Column::Clock,
        ("quay" | "berth", _) => Column::Quay,
        ("containers", _) => Column::Short,
        (_, [size, others @ ..]) if is_plain && others.iter().all(|it| it == size) => *size,
        _ if words.iter().any(is_of_the_ship) => return None,
        _ if !sizes.is_empty() || words.iter().any(|it| is_in(OF_CONTAINERS, it)) => {
            Column::Unclear
        }
        _ => return None,
    })
}
