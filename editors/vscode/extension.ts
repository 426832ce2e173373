// Starts `addrlint lsp`. Everything else is the server's work.
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

import { findProgram } from "./program";

let client: LanguageClient | undefined;
let restarting: Promise<void> = Promise.resolve();

export function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("addrlint.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("addrlint") && restart()),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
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
  const setting = settings.get<string>("path", "");
  // A repository can bring a virtual environment with any program in it.
  const folders = vscode.workspace.isTrusted ? (vscode.workspace.workspaceFolders ?? []) : [];
  const command = findProgram(setting, folders.map((folder) => folder.uri.fsPath));
  if (command === undefined) {
    const places = setting ? "on PATH" : "on PATH or in a virtual environment of a trusted workspace";
    void vscode.window.showErrorMessage(`There is no ${setting || "addrlint"} ${places}. Install it, or set addrlint.path.`);
    return;
  }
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
