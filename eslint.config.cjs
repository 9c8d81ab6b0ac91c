// `scripts/lint` runs this, with NODE_PATH set to the tests' own packages.
const globals = Object.fromEntries(
  "Buffer Blob URL __filename console document fetch location module process require setInterval window".split(" ").map((name) => [name, "readonly"]),
);

module.exports = [{ ignores: ["target", "crates/audit/tests"] }, require("@eslint/js").configs.recommended, { languageOptions: { globals } }];
