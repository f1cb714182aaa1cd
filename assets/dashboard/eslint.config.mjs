import { createRequire } from "node:module";

const pinned = createRequire(new URL("../../.tools/", import.meta.url));

export default [
  pinned("@eslint/js").configs.recommended,
  {
    rules: {
      // tsc knows the browser's globals, and reports the rest.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text must never become markup: use h() from dom.js.",
        })),
      ],
    },
  },
];
