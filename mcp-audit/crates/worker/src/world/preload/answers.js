// @ts-check
// Gives the gateway's answers whatever a server reads of them. All other JSON is left as it is.
"use strict";

/** What follows the first bracket of an answer that may be added to. */
const OPEN = " \t\r";
/** How many records are invented in one answer, how deep, and how often one name may lie within itself. */
const RECORDS = 500;
const DEPTH = 6;
const REPEATS = 2;
const TEXT = "example";
const LIST_METHODS = /^(map|filter|find(Last)?(Index)?|forEach|flat(Map)?|reduce|some|every|slice|sort|toSorted|reverse|join|concat|includes|indexOf|at|shift|pop)$/;
const TEXT_METHODS = /^(to(Locale)?(Lower|Upper)Case|trim(Start|End)?|split|replace(All)?|(starts|ends)With|substr(ing)?|charAt|match|pad(Start|End)|localeCompare|toString)$/;

/** @type {{ pattern: RegExp, value: unknown }[] | undefined} */
let fields;

/**
 * @param {string} name
 * @returns {unknown} Null for a field that is never invented.
 */
function valueFor(name) {
  const table = (fields ??= require("./fields.json").map(({ names, value }) => ({ pattern: new RegExp(names), value })));
  const words = name.replace(/([a-z])([A-Z])/g, "$1_$2").toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const value = table.find(({ pattern }) => pattern.test(words.join("_")))?.value;
  return JSON.parse(JSON.stringify(value).replace("{}", `{"id":"1","name":"${TEXT}"}`));
}

/**
 * A name says little of whether it is a record's, a list's or a text's, so each record can stand for all three.
 * @param {any} record
 * @param {string | symbol} name
 * @returns {unknown}
 */
function asListOrText(record, name) {
  if (name === Symbol.toPrimitive) return (/** @type {string} */ hint) => (hint === "number" ? 1 : TEXT);
  if (name === Symbol.iterator) return () => [record].values();
  if (typeof name === "symbol") return undefined;
  if (name === "length") return 1;
  if (name === "0") return record;
  if (name === "toFixed") return () => "1";
  const stand = LIST_METHODS.test(name) ? [record] : TEXT_METHODS.test(name) && TEXT;
  return stand ? Reflect.get(Object(stand), name).bind(stand) : undefined;
}

/**
 * @param {any} value
 * @param {string[]} path The names that lead to it.
 * @param {{ root: any, room: number }} answer The root's plain fields may have been learnt from the server's complaints.
 * @returns {unknown}
 */
function open(value, path, answer) {
  if (typeof value !== "object" || value === null) return value;
  const isList = Array.isArray(value);
  for (const key of Object.keys(value)) value[key] = open(value[key], isList ? path : [...path, key], answer);
  return new Proxy(value, {
    get(target, name, self) {
      const isField = typeof name === "string" && /^_?[A-Za-z]/.test(name);
      if (isList) return name in target || !isField ? target[name] : target[0]?.[name];
      if (Object.hasOwn(target, name)) return target[name];
      const known = asListOrText(self, name) ?? target[name];
      if (known !== undefined || !isField) return known;
      if (path.length >= DEPTH || path.filter((each) => each === name).length >= REPEATS) return undefined;
      const { root } = answer;
      const learnt = Object.hasOwn(root, name) && typeof root[name] !== "object" ? root[name] : undefined;
      const invented = learnt ?? valueFor(name);
      const hasRoom = typeof invented !== "object" || (invented !== null && answer.room-- > 0);
      if (hasRoom) Reflect.set(target, name, open(invented, [...path, name], answer));
      return target[name];
    },
  });
}

JSON.parse = new Proxy(JSON.parse, {
  apply(parse, self, args) {
    const value = Reflect.apply(parse, self, args);
    const isOpen = String(args[0]?.slice?.(1, 1 + OPEN.length)) === OPEN && typeof value === "object";
    return isOpen ? open(value, [], { root: Array.isArray(value) ? Object(value[0]) : value, room: RECORDS }) : value;
  },
});
