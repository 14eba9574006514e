import {isNumeric} from '../catalog.js';
import {choiceField, named} from '../controls.js';
import {nextPeriod, periodsOver, today} from '../days.js';
import {chosenEvent, eventField} from '../filters.js';
import {label} from '../format.js';
import {commonestEvent, periodAxis, renderInsight} from '../insight.js';
import {chartWithTable} from '../plot.js';
import * as state from '../state.js';
import {colorOf} from '../widgets.js';

/** @typedef {import('../insight.js').Scope} Scope */
/** @typedef {import('../controls.js').Choices} Choices */

const MAX_SERIES = 8;

/** @param {Table} table @returns {Choices} */
function measures(table) {
  const numbers = [...table.properties].filter(([, type]) => isNumeric(type));
  return [['rows', 'Distinct rows'], ['events', 'Events'],
    ...numbers.flatMap(([name]) => /** @type {Choices} */ ([
      [`sum(${name})`, `Sum of ${name}`],
      [`mean(${name})`, `Mean of ${name}`],
      [`percentile(${name}, 50)`, `Median of ${name}`],
      [`percentile(${name}, 95)`, `95th percentile of ${name}`],
      [`min(${name})`, `Lowest ${name}`],
      [`max(${name})`, `Highest ${name}`],
    ]))];
}

const measure = () => state.get('measure', 'rows');

/** @param {string} per */
const rolling = per => (per === 'DAY' ? state.get('rolling') : '');

/** @param {Scope} scope */
function command({table, from, to, per}) {
  const words = ['RT.TREND', table.name, chosenEvent('event', commonestEvent(table)), from, to];
  if (rolling(per)) words.push('ROLLING', rolling(per));
  if (measure() !== 'rows') words.push('MEASURE', measure());
  if (state.get('by')) words.push('BY', state.get('by'), 'TOP', String(MAX_SERIES));
  return words;
}

/** @param {Lines} lines @param {Scope} scope */
function draw(lines, {table, from, to, per}) {
  const by = state.get('by');
  const isCount = !measure().includes('(');
  if (lines.every(line => line[line.length - 1] === (isCount ? '0' : null))) return null;

  // A group has no line for a period in which it did nothing.
  const days = periodsOver(from, to, per);
  const places = new Map(days.map((day, i) => [day, i]));
  const nothing = isCount || measure().startsWith('sum(') ? '0' : null;
  /** @type {Map<string | null, (string | null)[]>} */
  const groups = new Map();
  for (const line of lines) {
    const group = by ? line[1] : '';
    const values = groups.get(group) || days.map(() => nothing);
    values[Number(places.get(String(line[0])))] = line[line.length - 1];
    groups.set(group, values);
  }

  const measureName = new Map(measures(table)).get(measure()) || measure();
  const event = state.get('event', commonestEvent(table));
  const size = (/** @type {(string | null)[]} */ values) =>
    values.reduce((all, value) => all + Number(value), 0);
  return chartWithTable({
    type: 'line',
    title: [event === '*' ? 'Any event' : label(event), '·', measureName, by && `by ${by}`,
      rolling(per) && `over ${rolling(per)} days`].filter(Boolean).join(' '),
    ...periodAxis(days, per),
    series: [...groups].sort((a, b) => size(b[1]) - size(a[1])).map(([group, values], i) =>
      ({name: by ? label(group) : measureName, color: colorOf(i), values})),
    isUnfinished: nextPeriod(to, per) > today(),
  });
}

/** @type {View} */
export const trend = {
  name: 'trend',
  title: 'Trends',
  about: 'How many did something, and how that changes over time.',
  render: () => renderInsight({
    usualDays: '90',
    usualPer: 'DAY',
    controls: table => [
      eventField(table, 'Event', 'event', commonestEvent(table)),
      choiceField('Measure', 'measure', measures(table)),
      choiceField(`Break down (top ${MAX_SERIES})`, 'by',
        [['', 'None'], ...named([...table.fields.keys(), ...table.properties.keys()])]),
      choiceField('Each day covers', 'rolling',
        [['', 'That day'], ['7', 'The last 7 days'], ['30', 'The last 30 days']]),
    ],
    needs: (per, table) => ({
      details: measure() !== 'rows' || table.properties.has(state.get('by')),
      daysBefore: (Number(rolling(per)) || 1) - 1,
    }),
    command,
    draw,
  }),
};
