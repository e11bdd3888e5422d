// Pointing at a box in a server's picture dims all that it is not joined to.
(() => {
  "use strict";

  const sources = [...document.querySelectorAll(".sources li")];
  const targets = [...document.querySelectorAll(".targets li")];
  const edges = [...document.querySelectorAll(".map path")].map((path) => [
    sources[Number(path.getAttribute("data-from"))],
    path,
    targets[Number(path.getAttribute("data-to"))],
  ]);

  /** @param {Element} [box] Without one, nothing is dimmed. */
  function highlight(box) {
    const joined = new Set(edges.filter((edge) => !box || edge.includes(box)).flat());
    edges.flat().forEach((part) => part.classList.toggle("dim", !joined.has(part)));
  }

  for (const box of [...sources, ...targets]) {
    ["mouseenter", "focus"].forEach((event) => box.addEventListener(event, () => highlight(box)));
    ["mouseleave", "blur"].forEach((event) => box.addEventListener(event, () => highlight()));
  }
})();
