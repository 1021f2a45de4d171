// Starts `threeway lsp` for .3wd files.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client, watcher;

async function start() {
  const command = vscode.workspace.getConfiguration("threeway").get("path");
  client = new LanguageClient(
    "threeway",
    "threeway",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "threeway" })),
      synchronize: { fileEvents: watcher },
    },
  );
  try {
    await client.start();
  } catch (error) {
    vscode.window.showErrorMessage(
      `\`${command} lsp\` did not start (${error.message ?? error}). Set threeway.path to the program.`,
    );
  }
}

async function stop() {
  if (client?.isRunning()) await client.stop();
}

async function restart() {
  await stop();
  await start();
}

exports.activate = (context) => {
  watcher = vscode.workspace.createFileSystemWatcher("**/*.3wd");
  context.subscriptions.push(
    watcher,
    vscode.commands.registerCommand("threeway.restart", restart),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("threeway.path") && restart(),
    ),
  );
  return start();
};

exports.deactivate = stop;
