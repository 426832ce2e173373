// Activates the bundled extension under a stand-in for VS Code, and prints what it starts or complains of.
// Arguments: the bundle, and JSON with `platform`, `trusted`, `setting`, `folders` and `path`.
import Module, { createRequire } from "node:module";

const { platform, trusted, setting, folders, path } = JSON.parse(process.argv[3]);
const subscribe = () => ({});
const modules = {
  vscode: {
    commands: { registerCommand: subscribe },
    window: { showErrorMessage: console.log },
    workspace: {
      isTrusted: trusted,
      workspaceFolders: folders.map((fsPath) => ({ uri: { scheme: "file", fsPath } })),
      getConfiguration: () => ({ get: (key, fallback) => (key === "path" ? setting : fallback) }),
      onDidChangeConfiguration: subscribe,
      onDidChangeWorkspaceFolders: subscribe,
      onDidGrantWorkspaceTrust: subscribe,
    },
  },
  "vscode-languageclient/node": {
    LanguageClient: function (_id, _name, server) {
      this.start = () => console.log(server.command, ...server.args);
    },
  },
};
const load = Module._load;
Module._load = (name, ...rest) => modules[name] ?? load(name, ...rest);

const extension = createRequire(import.meta.url)(process.argv[2]);
Object.defineProperty(process, "platform", { value: platform });
process.env.PATH = path;
await extension.activate({ subscriptions: [] });
