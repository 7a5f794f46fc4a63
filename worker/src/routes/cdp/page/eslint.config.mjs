// .ci/javascript installs ESLint outside the source tree, so its packages are looked up from there.
import { createRequire } from "node:module";
import process from "node:process";

const js = createRequire(process.argv[1])("@eslint/js");

export default [
  js.configs.recommended,
  {
    files: ["*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      // The scripts share one scope. The type checker sees all of it, and reports unknown names.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
