// .ci/javascript installs ESLint outside the source tree, so its packages are looked up from there.
import { createRequire } from "node:module";
import process from "node:process";

const js = createRequire(process.argv[1])("@eslint/js");

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
