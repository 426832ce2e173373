// Finds the addrlint program.
import * as fs from "node:fs";
import * as path from "node:path";

/** These come before any other virtual environment in a folder. */
const USUAL_ENVIRONMENTS = [".venv", "venv"];

/**
 * The program that the setting names, else the one in a virtual environment of `folders`, else the one on `PATH`.
 * The caller passes only folders whose programs may be run.
 */
export function findProgram(setting: string, folders: string[]): string | undefined {
  if (setting !== path.basename(setting)) {
    return setting;
  }
  // On Windows a bare name would be looked for in the working directory first, and that is the workspace.
  const onPath = (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  const places = setting ? onPath : [...folders.flatMap(scriptFolders), ...onPath];
  const name = setting || "addrlint";
  const file = process.platform === "win32" && !path.extname(name) ? `${name}.exe` : name;
  return places.map((place) => path.join(place, file)).find(isProgram);
}

/** Where the virtual environments that lie directly in a folder keep their programs. */
function scriptFolders(folder: string): string[] {
  return [...USUAL_ENVIRONMENTS, ...entries(folder)]
    .map((name) => path.join(folder, name))
    .filter((environment) => fs.existsSync(path.join(environment, "pyvenv.cfg")))
    .map((environment) => path.join(environment, process.platform === "win32" ? "Scripts" : "bin"));
}

function entries(folder: string): string[] {
  try {
    return fs.readdirSync(folder).sort();
  } catch {
    return [];
  }
}

function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}
