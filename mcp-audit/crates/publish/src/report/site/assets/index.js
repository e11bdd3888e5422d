// Searches, sorts and pages the index. A server's text only ever becomes a text node.
(() => {
  "use strict";

  /**
   * @typedef {object} Row
   * @property {string} name
   * @property {string} version
   * @property {boolean} superseded Whether a later version was audited too.
   * @property {string} ecosystem
   * @property {string} href
   * @property {string} verdict
   * @property {number} rank The verdict's place from best to worst.
   * @property {string} phrase
   * @property {number} tools
   * @property {number} exercised
   * @property {number} worked
   * @property {number} reached
   * @property {number} unseen
   * @property {string} coverage The three counts in words.
   * @property {string[]} hosts
   * @property {string[]} programs
   * @property {string[]} powers
   * @property {string[]} codes
   */

  /** How many rows are added at a time, so that the page stays quick however many there are. */
  const PAGE = 200;
  /** How many hosts or codes a cell names. */
  const NAMED = 2;

  /** @type {Row[]} */
  const rows = Reflect.get(globalThis, "rows");
  /** What each verdict, code and power means. */
  const meanings = new Map(Object.entries(Reflect.get(globalThis, "meanings")));
  const entries = rows.map((row) => {
    const title = `${row.ecosystem}:${row.name}@${row.version}`;
    return { row, words: [title, row.phrase, ...row.hosts, ...row.programs, ...row.codes].join(" ").toLowerCase() };
  });
  const names = new Intl.Collator("en");

  /**
   * Each column's order at the first click. Ties keep the order of `rows`: by name, oldest version first.
   * @type {Map<string, (a: Row, b: Row) => number>}
   */
  const ORDERS = new Map([
    ["name", (a, b) => names.compare(a.name, b.name)],
    ["verdict", (a, b) => b.rank - a.rank],
    ["coverage", (a, b) => b.unseen / (b.tools || 1) - a.unseen / (a.tools || 1) || b.reached - a.reached],
    ["hosts", (a, b) => b.hosts.length - a.hosts.length],
    ["codes", (a, b) => b.codes.length - a.codes.length],
  ]);

  /** @param {Row} row */
  const isMostlySeen = (row) => row.tools > 0 && row.exercised * 2 >= row.tools;
  /** @type {Map<string, (row: Row) => boolean>} */
  const COVERAGES = new Map([
    ["all", (row) => row.tools > 0 && row.worked === row.tools],
    ["most", isMostlySeen],
    ["little", (row) => !isMostlySeen(row)],
  ]);

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  /** @param {string} selector */
  const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  /** Each one's id is the name of its setting. */
  const menus = [...document.querySelectorAll("select")];

  /** The view lives in the address, so that it can be shared and survives the back button. */
  let view = new URLSearchParams();
  /** @type {Row[]} */
  let matches = [];

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
   * @param {(Node | string)[]} children
   */
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  /**
   * The first few of a list, beginning with any that the search matched.
   * @param {string[]} list
   * @param {(word: string) => Node | string} shown
   */
  function some(list, shown = (word) => word) {
    const wanted = terms();
    /** @param {string} word */
    const missed = (word) => Number(!wanted.some((term) => word.toLowerCase().includes(term)));
    const named = [...list].sort((a, b) => missed(a) - missed(b)).slice(0, NAMED);
    const lines = named.map((word) => element("div", {}, shown(word)));
    if (list.length > NAMED) lines[NAMED - 1].append(" ", element("small", {}, `+${list.length - NAMED}`));
    return lines;
  }

  /** @param {Row} row */
  function line(row) {
    const bar = element("progress", { max: row.tools, value: row.worked });
    // A line never breaks between a number and its word.
    const counts = row.coverage.replace(/(\d) /g, "$1\u00a0");
    const release = `${row.ecosystem} · ${row.version}${row.superseded ? " · superseded" : ""}`;
    const cells = [
      [element("a", { href: row.href }, row.name), element("small", {}, release)],
      [element("span", { className: `badge ${row.verdict}`, title: meanings.get(row.verdict) }, row.phrase)],
      row.tools ? [bar, element("div", {}, counts)] : [element("small", {}, row.coverage)],
      some(row.hosts),
      some(row.codes, (code) => element("a", { href: `findings/${code}.html`, title: meanings.get(code) }, code)),
    ];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)));
  }

  function terms() {
    return (view.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  }

  function showMore() {
    const body = byId("rows");
    body.append(...matches.slice(body.childElementCount, body.childElementCount + PAGE).map(line));
    byId("count").textContent = matches.length ? `${body.childElementCount} of ${matches.length}` : "Nothing matches.";
    byId("more").hidden = body.childElementCount === matches.length;
  }

  function show() {
    const [wanted, verdict, column] = [terms(), view.get("verdict"), view.get("sort") ?? "verdict"];
    // A menu holds only what it offers, so an address cannot set a filter that the page does not show.
    for (const menu of menus) {
      menu.value = view.get(menu.id) ?? "";
      menu.selectedIndex = Math.max(menu.selectedIndex, 0);
    }
    const [power, coverage] = menus.map((menu) => menu.value);
    const explained = [verdict ?? "", power].filter((name) => meanings.has(name));
    byId("meaning").textContent = explained.map((name) => `${name}: ${meanings.get(name)}`).join(" ");
    matches = entries
      .filter(({ row, words }) => (!verdict || row.verdict === verdict) && wanted.every((term) => words.includes(term)))
      .map(({ row }) => row)
      .filter((row) => (!power || row.powers.includes(power)) && (COVERAGES.get(coverage)?.(row) ?? true))
      .sort(ORDERS.get(column) ?? (() => 0));
    if (view.has("reverse")) matches.reverse();
    for (const button of all("[data-verdict]")) {
      button.setAttribute("aria-pressed", String(button.dataset.verdict === verdict));
    }
    all("[aria-sort]").forEach((heading) => heading.removeAttribute("aria-sort"));
    const heading = all("[data-sort]").find((button) => button.dataset.sort === column)?.parentElement;
    heading?.setAttribute("aria-sort", (column === "name") === view.has("reverse") ? "descending" : "ascending");
    byId("rows").replaceChildren();
    showMore();
  }

  /** @param {Record<string, string | undefined>} changes An empty value clears its setting. */
  function change(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) view.set(name, value);
      else view.delete(name);
    }
    show();
    history.replaceState(null, "", `#${view}`);
  }

  function followAddress() {
    view = new URLSearchParams(location.hash.slice(1));
    search.value = view.get("q") ?? "";
    show();
  }

  search.addEventListener("input", () => change({ q: search.value }));
  menus.forEach((menu) => menu.addEventListener("change", () => change({ [menu.id]: menu.value })));
  byId("more").addEventListener("click", showMore);
  for (const button of all("[data-verdict]")) {
    const { verdict } = button.dataset;
    button.addEventListener("click", () => change({ verdict: view.get("verdict") === verdict ? "" : verdict }));
  }
  for (const button of all("[data-sort]")) {
    const { sort } = button.dataset;
    const turns = () => (view.get("sort") ?? "verdict") === sort && !view.has("reverse");
    button.addEventListener("click", () => change({ sort, reverse: turns() ? "1" : "" }));
  }
  window.addEventListener("hashchange", followAddress);
  followAddress();
  byId("browser").hidden = false;
})();
