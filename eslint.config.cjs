// scripts/lint sets NODE_PATH to where tests/clients/lint is installed.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["src/kernels/*.js"], languageOptions: { sourceType: "commonjs" } },
];
