// Small displays of numbers: tables, tiles and bars.
import {box, element, span, styled} from './dom.js';
import {count, number} from './format.js';

const MAX_LINES = 1000;

/**
 * The colour of the series at an index.
 * @param {number} index
 */
export const colorOf = index => `--series${index % 8}`;

/** @param {string} color */
export const swatch = color => styled(span('swatch'), {color: `var(${color})`});

/** @param {number} fraction */
export function bar(fraction, color = colorOf(0)) {
  return styled(box('bar', box('')), {fraction, color: `var(${color})`});
}

/**
 * A region that scrolls, by keyboard too.
 * @param {string} title
 * @param {Node} content
 */
export function scroller(title, content) {
  return element('div', {'class': 'scroller', 'tabindex': '0', 'role': 'region',
    'aria-label': title}, content);
}

/**
 * @param {string} title
 * @param {{head: Content, kind?: 'number' | 'graph', sort?: string | false}[]} columns
 * @param {Content[][]} lines
 */
export function dataTable(title, columns, lines) {
  const heads = columns.map(({head, kind = '', sort = false}) =>
    element('th', {'scope': 'col', 'class': kind, 'aria-sort': sort}, head));
  const rows = lines.slice(0, MAX_LINES).map(line => element('tr', {},
    ...line.map((cell, i) => element('td', {class: columns[i].kind || ''}, cell))));
  return scroller(title, element('table', {},
    lines.length > MAX_LINES && element('caption', {},
      `The first ${number(MAX_LINES)} of ${count(lines.length, 'line')}. The CSV has them all.`),
    element('thead', {}, element('tr', {}, ...heads)), element('tbody', {}, ...rows)));
}

/** @param {...Content} heads */
export const numberColumns = (...heads) =>
  heads.map(head => ({head, kind: /** @type {const} */ ('number')}));

/** @param {...[title: string, value: string, note?: string]} figures */
export function tiles(...figures) {
  return element('dl', {class: 'tiles'}, ...figures.map(([title, value, note]) => box('',
    element('dt', {}, title), element('dd', {}, value),
    note !== undefined && element('dd', {class: 'muted'}, note))));
}

/** @param {string} title @param {...Content} content */
export const section = (title, ...content) => box('section', element('h2', {}, title), ...content);
