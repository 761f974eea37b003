// scripts/lint sets NODE_PATH to where tests/clients/lint is installed.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { ignores: ["web/**"], languageOptions: { globals: globals.node } },
  {
    files: ["web/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "Identifier[name=/^(dangerouslySetInner|inner|outer|insertAdjacent)HTML$/]",
          message: "What a box sends must stay text.",
        },
      ],
    },
  },
  { files: ["src/kernels/*.js"], languageOptions: { sourceType: "commonjs" } },
];
