//! English words without their endings, by the Snowball stemmer.

use stemmers::{Algorithm, Stemmer};

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}
