//! The include folders and macros under which each file is read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::{Database, Settings};
use crate::frontend::Macros;
use crate::packs::Packs;
use crate::source::normalize;

pub struct Preprocessing {
    include_folders: Vec<PathBuf>,
    defines: Vec<String>,
    decoration: Vec<String>,
    database: Arc<Database>,
    /// The macros of each file that has a command of its own, and of all others.
    own: FxHashMap<PathBuf, OnceLock<Macros>>,
    shared: OnceLock<Macros>,
}

impl Preprocessing {
    pub fn new(settings: &Settings, packs: &Packs) -> Preprocessing {
        let absolute = |folder| normalize(&settings.working_directory.join(folder));
        Preprocessing {
            include_folders: settings.include_folders.iter().map(absolute).collect(),
            defines: settings.defines.clone(),
            decoration: packs.decoration.clone(),
            database: Arc::clone(&settings.database),
            own: settings.database.units.keys().map(|path| (path.clone(), OnceLock::new())).collect(),
            shared: OnceLock::new(),
        }
    }

    pub fn include_folders(&self, file: &Path, angled: bool) -> impl Iterator<Item = &Path> {
        self.include_folders.iter().chain(self.database.flags(file).include_folders(angled)).map(PathBuf::as_path)
    }

    pub fn forced_includes(&self, file: &Path) -> &[PathBuf] {
        &self.database.flags(file).forced_includes
    }

    pub fn macros(&self, file: &Path) -> &Macros {
        self.own.get(file).unwrap_or(&self.shared).get_or_init(|| {
            let mut macros = Macros::default();
            self.decoration.iter().for_each(|name| macros.define(name));
            macros.define("__cplusplus 201703L");
            for define in self.database.flags(file).defines_under(&self.defines) {
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                macros.define(&format!("{name} {value}"));
            }
            macros
        })
    }
}
