// Starts `addrlint lsp`. Everything else is the server's work.
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;
let restarting: Promise<void> = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("addrlint.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("addrlint") && restart()),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
  );
  return restart();
}

export async function deactivate(): Promise<void> {
  const old = client;
  client = undefined;
  if (old?.isRunning()) {
    await old.dispose();
  }
}

/** Restarts take turns, so that two servers never run. */
function restart(): Promise<void> {
  restarting = restarting.then(deactivate).then(start, start);
  return restarting;
}

async function start(): Promise<void> {
  const settings = vscode.workspace.getConfiguration("addrlint");
  const command = settings.get<string>("path") || "addrlint";
  const args = ["lsp", ...settings.get<string[]>("arguments", [])];
  // VS Code may take a `.h` file for C.
  const documentSelector = ["cpp", "cuda-cpp", "c", "python"].map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("addrlint", "addrlint", { command, args }, { documentSelector });
  try {
    await client.start();
  } catch (error) {
    void vscode.window.showErrorMessage(`Cannot start ${command}: ${String(error)}. Install addrlint, or set addrlint.path.`);
  }
}
