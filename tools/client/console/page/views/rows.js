import {run, runGrid} from '../api.js';
import {currentTable, isNumeric} from '../catalog.js';
import {box, element, span} from '../dom.js';
import {filterField, rowFilter} from '../filters.js';
import {count, label, number} from '../format.js';
import {adviceToLoad} from '../insight.js';
import {emptyState, panel} from '../panel.js';
import * as state from '../state.js';
import {dataTable} from '../widgets.js';
import {facetCommand, facetFields, facetSidebar, pickFilters} from './facets.js';

const PAGE_SIZE = 25;

/** From 1. */
const page = () => Math.max(1, parseInt(state.get('page'), 10) || 1);

/** @param {string} name @param {string} type */
function column(name, type) {
  const order = state.get('sort') === name && state.getChoice('order', ['ascending', 'descending']);
  const click = () =>
    state.set({sort: name, order: order === 'ascending' ? 'descending' : '', page: ''});
  return {
    head: type === 'TAGS' ? name
      : element('button', {type: 'button', id: `sort-${name}`, click}, name),
    kind: isNumeric(type) ? /** @type {const} */ ('number') : undefined,
    sort: order,
  };
}

/**
 * Numbers keep their plain digits, since many are years or codes.
 * @param {Reply} value
 */
function cell(value) {
  if (value === null) return span('muted', '–');
  if (!Array.isArray(value)) return label(value);
  return span('', ...value.map(tag => span('badge', label(tag))));
}

/** @param {number} shown @param {string} total */
function pager(shown, total) {
  const before = (page() - 1) * PAGE_SIZE;
  /** @param {string} text @param {number} step @param {boolean} isPossible */
  const turn = (text, step, isPossible) => element('button', {
    'type': 'button', 'id': `page-${text}`, 'aria-disabled': String(!isPossible),
    'click': () => isPossible && state.set({page: String(page() + step)}),
  }, text);
  const range = shown > 0 ? `${number(before + 1)}–${number(before + shown)} of ` : '';
  return box('pager', span('muted', range + count(total, 'row')),
    turn('Previous', -1, before > 0), turn('Next', 1, before + shown < Number(total)));
}

/** @param {Table} table @returns {import('../panel.js').Question} */
function question(table) {
  const picks = pickFilters(table);
  const typed = rowFilter() && (picks.length > 0 ? `(${rowFilter()})` : rowFilter());
  const filter = [typed, ...picks].filter(Boolean).join(' & ') || 'all()';
  const everyRow = ['RT.QUERY', table.name, filter,
    ...[...table.fields.keys()].flatMap(name => ['RETURN', name])];
  if (state.get('sort')) {
    const direction = state.get('order') === 'descending' ? 'DESC' : 'ASC';
    everyRow.push('SORTBY', state.get('sort'), direction);
  }
  const offset = page() > 1 ? ['OFFSET', String((page() - 1) * PAGE_SIZE)] : [];
  const onePage = [...everyRow, ...offset, 'LIMIT', String(PAGE_SIZE)];
  const facets = facetFields(table).length > 0 && facetCommand(table, rowFilter() || 'all()');

  return {
    commands: facets ? [onePage, facets] : [onePage],
    csv: ['command', everyRow, `${table.name}-rows`],
    async answer(signal) {
      const [lines, total, counts] = await Promise.all([runGrid(onePage, signal),
        run(['RT.COUNT', table.name, filter], signal), facets && runGrid(facets, signal)]);
      const columns = [{head: 'id'}, ...[...table.fields].map(field => column(...field))];
      const list = lines.length > 0 ? dataTable('Rows', columns, lines.map(line => line.map(cell)))
        : emptyState('No matching rows', 'Try a wider filter, or fewer picks.');
      return [box('browser', counts && facetSidebar(table, counts),
        box('list', list, pager(lines.length, total)))];
    },
  };
}

/** @type {View} */
export const rows = {
  name: 'rows',
  title: 'Rows',
  about: 'Who is in an audience, and what they have in common.',
  async render() {
    const table = await currentTable();
    if (!table) return [adviceToLoad('No tables yet')];
    const answer = panel(element('h2', {}, label(table.name)));
    const update = () => answer.ask(question(table));
    state.watch(update);
    update();
    return [box('card form', filterField(table)), answer.node];
  },
};
