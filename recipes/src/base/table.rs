//! The tables of packages. Each line is a value, and then the keys that lead to it.

/// A line with no key is its own key, with `_` for `-`.
pub fn look_up(table: &'static str, key: &str) -> Option<&'static str> {
    table.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let is_found = match line.split_once(' ') {
            Some((_, keys)) => keys.split(' ').any(|known| known == key),
            None => line.replace('-', "_") == key,
        };
        line.split(' ').next().filter(|_| is_found)
    })
}
