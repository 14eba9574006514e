import {isCancellation} from '../api.js';
import {currentTable, describeTable, tableNames} from '../catalog.js';
import {field} from '../controls.js';
import {daysBetween} from '../days.js';
import {box, element, fill, span} from '../dom.js';
import {bytes, count, label, number, period, share, sum} from '../format.js';
import {adviceToLoad} from '../insight.js';
import {errorState, panel} from '../panel.js';
import * as state from '../state.js';
import {bar, colorOf, dataTable, numberColumns, section, tiles} from '../widgets.js';

const MAX_LISTED = 50;
const MEMORY_PARTS = [['ids', 'Ids'], ['fields', 'Fields'], ['days', 'Who did what each day'],
  ['details', 'Times and properties']];

/** @param {Record<string, string>} parameters @param {string} name */
const linkTo = (parameters, name) =>
  element('a', {href: state.link(parameters, new URLSearchParams())}, label(name));

/** @param {Table} table */
function details(table) {
  const [commonest] = table.events.values();
  const events = [...table.events].map(([event, times]) => [
    linkTo({view: 'trend', table: table.name, event}, event),
    bar(share(times, commonest)), number(times)]);
  const columns = Object.entries({Field: table.fields, Property: table.properties}).flatMap(
    ([kind, types]) => [...types].map(([name, type]) => [name, kind, span('badge', type)]));
  const total = String(table.memory.get('total'));
  const memory = MEMORY_PARTS.map(([part, title]) => [title,
    bar(share(String(table.memory.get(part)), total), colorOf(2)), bytes(table.memory.get(part))]);

  const {firstDay, lastDay} = table;
  const days = firstDay && lastDay ? daysBetween(firstDay, lastDay) + 1 : 0;
  const graph = {head: '', kind: /** @type {const} */ ('graph')};
  return [
    tiles(
      ['Rows', number(table.rows), count(table.fields.size, 'field')],
      ['Events', number(sum(table.events.values())), count(table.events.size, 'kind')],
      ['Days', number(days), firstDay && lastDay ? `${period(firstDay)} – ${period(lastDay)}` : ''],
      ['Memory', bytes(total), `${bytes(Math.round(share(total, table.rows)))} a row`]),
    box('sections',
      events.length > 0 && section('Events',
        dataTable('Events', [{head: 'Name'}, graph, ...numberColumns('Count')], events)),
      columns.length > 0 && section('Fields and properties',
        dataTable('Fields', ['Name', 'Kind', 'Type'].map(head => ({head})), columns)),
      section('Memory',
        dataTable('Memory', [{head: 'Part'}, graph, ...numberColumns('Size')], memory))),
  ];
}

/** @param {string} name */
async function summary(name) {
  const link = linkTo({table: name}, name);
  try {
    const {rows, events, memory} = await describeTable(name);
    return [link, number(rows), number(sum(events.values())), bytes(memory.get('total'))];
  } catch (error) {
    if (isCancellation(error)) throw error;
    return [link, '–', '–', '–'];  // It has gone, or is not this user's to read.
  }
}

/** @param {string[]} names */
async function allTables(names) {
  if (names.length < 2) return null;
  const lines = await Promise.all(names.slice(0, MAX_LISTED).map(summary));
  const title = names.length > MAX_LISTED
    ? `The first ${MAX_LISTED} of ${count(names.length, 'table')}` : 'All tables';
  return box('card', section(title,
    dataTable(title, [{head: 'Name'}, ...numberColumns('Rows', 'Events', 'Memory')], lines)));
}

/**
 * For a user who may read a table, and may not list keys.
 * @param {unknown} error
 */
function unlisted(error) {
  /** @type {HTMLInputElement} */
  const input = element('input', {'type': 'text', 'aria-label': 'Open a table by name',
    'change': () => (location.hash = state.link({table: input.value}, new URLSearchParams()))});
  return box('card', errorState(error, () => location.reload()),
    box('form', field('Open a table by name', input)));
}

/** @type {View} */
export const tables = {
  name: 'tables',
  title: 'Tables',
  about: 'What each table holds, and the memory that it takes.',
  async render() {
    const listing = tableNames().then(allTables).catch(unlisted);
    if (!state.get('table') && await tableNames().then(() => false, () => true)) {
      return [await listing];
    }
    const table = await currentTable();
    if (!table) return [adviceToLoad('No tables yet')];

    const words = ['RT.INFO', table.name];
    const answer = panel(element('h2', {}, label(table.name)), span('badge', table.timezone));
    answer.ask({
      commands: [words],
      csv: ['command', words, `${table.name}-info`],
      answer: async () => details(table),
    });
    const others = box('content');
    listing.then(list => fill(others, [list]));
    return [answer.node, others];
  },
};
