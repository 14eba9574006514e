// All that the page shows follows from the parameters after the # of its address.

const parameters = () => new URLSearchParams(location.hash.slice(1));

/** @type {() => void} */
let listener = () => {};

/** @param {string} name */
export const get = (name, fallback = '') => parameters().get(name) || fallback;

/** @param {string} name */
export const getAll = name => parameters().getAll(name);

/**
 * The parameter if it is one of the choices, and otherwise the fallback.
 * @param {string} name
 * @param {string[]} choices
 */
export function getChoice(name, choices, fallback = choices[0]) {
  return choices.includes(get(name)) ? get(name) : fallback;
}

/** @typedef {Record<string, string | string[]>} Changes An empty value removes its parameter. */

/** @param {Changes} changes */
export function link(changes, base = parameters()) {
  for (const [name, value] of Object.entries(changes)) {
    base.delete(name);
    for (const item of value === '' ? [] : [value].flat()) base.append(name, item);
  }
  return `#${base}`;
}

/**
 * Changes the address, and tells the view. Typing replaces the history's entry, and adds none.
 * @param {Changes} changes
 */
export function set(changes, isTyping = false) {
  const address = link(changes);
  if (address === link({})) return;
  history[isTyping ? 'replaceState' : 'pushState'](null, '', address);
  listener();
  window.dispatchEvent(new Event('statechange'));
}

/**
 * Sets the one function that set() calls.
 * @param {() => void} callback
 */
export function watch(callback) {
  listener = callback;
}
