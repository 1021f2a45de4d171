// Tokenises specs with the libraries that VS Code itself uses.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const EXAMPLES = path.join(__dirname, "../../../examples");

const wasm = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const grammar = new textmate.Registry({
  onigLib: oniguruma.loadWASM(wasm.buffer).then(() => oniguruma),
  loadGrammar: async () => require("../syntaxes/threeway.tmLanguage.json"),
}).loadGrammar("source.threeway");

// Each piece of the text that is not blank, with its innermost scope.
async function tokens(text) {
  const [loaded, found] = [await grammar, []];
  let state = textmate.INITIAL;
  for (const line of text.split("\n")) {
    const result = loaded.tokenizeLine(line, state);
    state = result.ruleStack;
    for (const { startIndex, endIndex, scopes } of result.tokens) {
      found.push([line.slice(startIndex, endIndex).trim(), scopes.at(-1).replace(".threeway", "")]);
    }
  }
  assert.equal(state.depth, 1, "a text is left open");
  return found.filter(([piece]) => piece);
}

const specs = fs.readdirSync(EXAMPLES, { recursive: true }).filter((name) => name.endsWith(".3wd"));
assert.ok(specs.length > 4);
for (const name of specs) {
  test(`all of ${name} but its brackets has a scope`, async () => {
    const found = await tokens(fs.readFileSync(path.join(EXAMPLES, name), "utf8"));
    const bare = found.filter(([piece, scope]) => scope === "source" && /[^\s()[\]{}]/.test(piece));
    assert.deepEqual(bare, []);
    assert.ok(found.some(([piece, scope]) => piece === "stage" && scope === "storage.type"));
  });
}

for (const [text, piece, scope] of [
  ["LET 利润率 = 1", "利润率", "entity.name.type"],
  ["let letter = order", "order", "variable.other"],
  ["after 28 days: reject", "days", "keyword.other.unit"],
  ["reject when months > 48", "months", "variable.other"],
  ["reject when bureau.end > 1", ".end", "variable.other.member"],
  ["    months | expect", "expect", "variable.other"],
  ["    expect | months", "expect", "variable.other"],
  ["expect rows(items) > 0 else warn", "warn", "keyword.other"],
  ["reject when key = 1", "key", "variable.other"],
  ['items a = file("a.csv", nulls: []) key id', "key", "keyword.other"],
  ['items a = file("a.csv", nulls: []) key id', "nulls", "variable.parameter"],
  ["evaluate chance of bad risk", "chance of bad", "keyword.other"],
  ['let a = "say ""#1""" # why', '"say ""#1"""', "string.quoted.double"],
  ['let a = "say ""#1""" # why', "# why", "comment.line.number-sign"],
  ['items a = query("""\n  select 1 # no\n""") key id', "select 1 # no", "string.quoted.triple"],
  ["let a = `loan #` * 1_000.5e-3", "1_000.5e-3", "constant.numeric"],
]) {
  test(`${piece} in ${JSON.stringify(text)} is ${scope}`, async () => {
    assert.equal(new Map(await tokens(text)).get(piece), scope);
  });
}
