// The board is drawn once for all its viewers, so each hides what only another person can do.
"use strict";

(() => {
  const me = document.getElementById("board")?.dataset.me;
  if (!me) return;
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`#board [data-for]:not([data-for="${CSS.escape(me)}"]) { display: none; }`);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
})();
