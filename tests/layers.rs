//! The runtime's folders import each other only as the table in `docs/architecture.md` says.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each folder with its row, from the top.
fn documented_rows(root: &Path) -> BTreeMap<String, usize> {
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer |"))
        .skip(2);
    let first_cells = table.map_while(|line| line.split('|').nth(1));
    let folders = |(row, cell): (usize, &str)| {
        Vec::from_iter(
            cell.split(',')
                .map(|name| (name.trim_matches([' ', '`', '/']).to_owned(), row)),
        )
    };
    first_cells.enumerate().flat_map(folders).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// Unit tests may use any layer.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let within = |path: PathBuf| {
        if path.is_dir() {
            sources(&path)
        } else {
            vec![path]
        }
    };
    entries(folder)
        .into_iter()
        .filter(|path| !path.ends_with("tests"))
        .flat_map(within)
        .collect()
}

#[test]
fn a_folder_imports_only_folders_in_lower_rows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (rows, mut imports) = (documented_rows(root), 0);
    for folder in entries(&root.join("qb-runtime/src"))
        .iter()
        .filter(|path| path.is_dir())
    {
        let layer = folder.file_name().unwrap().to_str().unwrap();
        let own_row = *rows
            .get(layer)
            .unwrap_or_else(|| panic!("the table lacks {layer}"));
        for file in sources(folder) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            for path in code.flat_map(|line| line.split("crate::").skip(1)) {
                let other = path
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .next()
                    .unwrap();
                if let Some(&row) = rows.get(other).filter(|_| other != layer) {
                    assert!(
                        row > own_row,
                        "{} imports {other}, which is not below {layer}",
                        file.display()
                    );
                    imports += 1;
                }
            }
        }
    }
    assert!(imports > 500, "only {imports} imports were found");
}
