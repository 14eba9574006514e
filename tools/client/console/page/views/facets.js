// The sidebar of the rows. Each pick is a parameter such as pick=country=DE.
import {isNumeric} from '../catalog.js';
import {box, element, span, styled} from '../dom.js';
import {label, number, share} from '../format.js';
import {quoteText} from '../quoting.js';
import * as state from '../state.js';

const MAX_FACETS = 12;
const TOP = 8;

/** @param {Table} table */
export const facetFields = table =>
  [...table.fields].filter(([, type]) => !isNumeric(type)).map(([name]) => name)
    .slice(0, MAX_FACETS);

/** @param {string} field */
const picksOf = field => state.getAll('pick')
  .filter(pick => pick.startsWith(`${field}=`)).map(pick => pick.slice(field.length + 1));

/**
 * The filters that the picks stand for.
 * @param {Table} table
 */
export const pickFilters = table => facetFields(table).filter(field => picksOf(field).length > 0)
  .map(field => `in(${[field, ...picksOf(field).map(quoteText)].join(', ')})`);

/** @param {Table} table @param {string} filter */
export function facetCommand(table, filter) {
  const facets = facetFields(table).flatMap(
    field => ['FACET', field, ...picksOf(field).flatMap(value => ['PICK', value])]);
  return ['RT.FACETS', table.name, filter, ...facets, 'TOP', String(TOP)];
}

/** @param {string} field @param {Lines} lines */
function facet(field, lines) {
  const counts = new Map(lines.filter(line => line[0] === field).map(line => [line[1], line[2]]));
  const [largest = null] = counts.values();
  // A pick stays in sight even when it is not among the commonest values.
  for (const value of picksOf(field)) if (!counts.has(value)) counts.set(value, null);

  const options = [...counts].map(([value, rows]) => {
    const pick = `${field}=${value}`;
    const others = () => state.getAll('pick').filter(other => other !== pick);
    /** @type {HTMLInputElement} */
    const input = element('input', {
      type: 'checkbox', id: `pick-${encodeURIComponent(pick)}`,
      checked: state.getAll('pick').includes(pick),
      change: () => state.set({pick: input.checked ? [...others(), pick] : others(), page: ''}),
    });
    const option = element('label', {title: label(value)},
      input, span('value', label(value)), span('muted', number(rows)));
    return styled(option, {fraction: share(rows, largest)});
  });
  return element('fieldset', {}, element('legend', {class: 'caption'}, field), ...options,
    options.length === 0 && span('muted', 'No values'));
}

/** @param {Table} table @param {Lines} lines */
export const facetSidebar = (table, lines) =>
  box('facets', ...facetFields(table).map(field => facet(field, lines)));
