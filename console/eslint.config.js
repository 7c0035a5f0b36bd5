import js from "@eslint/js";
import globals from "globals";

const noMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Text from the run must stay text.",
}));

export default [
  { ignores: ["page/libraries.js"] },
  js.configs.recommended,
  { files: ["page/**/*.js"], languageOptions: { globals: globals.browser }, rules: { "no-restricted-properties": ["error", ...noMarkup] } },
  { files: ["tests/**/*.js", "bundle.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
