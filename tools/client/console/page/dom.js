// Building the page. Strings only ever become text nodes and attributes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | ((event: any) => unknown)>} attributes
 *     A function listens for the event of that name.
 * @param {...Content} children
 */
export function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? '' : value);
  }
  return fill(node, children);
}

/**
 * Replaces what a node holds. If that has the focus, its successor with the same id gets it.
 * @template {HTMLElement} T
 * @param {T} node
 * @param {Content[]} children
 */
export function fill(node, children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  const successor = focused && document.getElementById(focused.id);
  if (successor) successor.focus();
  return node;
}

/** @param {string} className @param {...Content} children */
export const box = (className, ...children) => element('div', {class: className}, ...children);

/** @param {string} className @param {...Content} children */
export const span = (className, ...children) => element('span', {class: className}, ...children);

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Sets variables for the style sheets, since the security policy forbids style attributes.
 * @param {HTMLElement} node
 * @param {Record<string, string | number>} variables
 */
export function styled(node, variables) {
  for (const [name, value] of Object.entries(variables)) {
    node.style.setProperty(`--${name}`, String(value));
  }
  return node;
}

/** @type {Record<string, string>} Outlines on a grid of 20 by 20. */
const ICONS = {
  tables: 'M3 4h14v12H3zM3 8h14M3 12h14M8 8v8',
  trend: 'M3 3v14h14M6 12l3-4 3 3 5-6',
  retention: 'M3 3h14v4.7H3zM3 7.7v4.6h9.3V3M3 12.3V17h4.7V3',
  funnel: 'M3 4h14l-5.5 6.5V16l-3-1.5v-4z',
  lifecycle: 'M16.5 9A6.6 6.6 0 0 0 4.5 6.3M4 3v4h4M3.5 11a6.6 6.6 0 0 0 12 2.7M16 17v-4h-4',
  stickiness: 'M4 17V3M8 17V8M12 17v-6M16 17v-3',
  rows: 'M7 5h10M7 10h10M7 15h10M3 5h.5M3 10h.5M3 15h.5',
  bitmaps: 'M12.5 10a5 5 0 1 1-10 0 5 5 0 0 1 10 0M17.5 10a5 5 0 1 1-10 0 5 5 0 0 1 10 0',
  download: 'M10 3v10M6 9l4 4 4-4M4 17h12',
  copy: 'M7 7h10v10H7zM13 7V3H3v10h4',
  filter: 'M3 5h14M6 10h8M8.5 15h3',
  add: 'M10 4v12M4 10h12',
  remove: 'M5 5l10 10M15 5L5 15',
  empty: 'M14 9A5 5 0 1 1 4 9a5 5 0 0 1 10 0M12.7 12.7L17 17',
  error: 'M10 3l8 14H2zM10 8.5V12M10 14.4v.2',
};

/** @param {string} name */
export function icon(name) {
  const [svg, path] = ['svg', 'path'].map(
    tag => document.createElementNS('http://www.w3.org/2000/svg', tag));
  svg.setAttribute('viewBox', '0 0 20 20');
  svg.setAttribute('aria-hidden', 'true');
  path.setAttribute('d', ICONS[name]);
  svg.append(path);
  return svg;
}
