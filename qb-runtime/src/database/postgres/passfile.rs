//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::fs;
use std::path::Path;

/// The password on the first line that matches. As in libpq, a file that others can use is passed over.
pub fn find_password(path: &Path, wanted: [&str; 4]) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).ok()?) & 0o077 != 0 {
        return None;
    }
    let text = fs::read(path).ok()?;
    String::from_utf8_lossy(&text).lines().find_map(|line| {
        let mut fields = split(line).into_iter();
        let matches = |wanted: &&str| {
            fields
                .next()
                .is_some_and(|field| field == "*" || field == *wanted)
        };
        wanted.iter().all(matches).then(|| fields.next())?
    })
}

fn split(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
