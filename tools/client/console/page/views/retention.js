import {choiceField} from '../controls.js';
import {box, element, span, styled} from '../dom.js';
import {chosenEvent, eventField} from '../filters.js';
import {capitalized, number, percent, period, share, sum} from '../format.js';
import {commonestEvent, renderInsight} from '../insight.js';
import * as state from '../state.js';
import {scroller} from '../widgets.js';

/** @typedef {import('../insight.js').Scope} Scope */

/** @param {Scope} scope */
function command({table, from, to}) {
  const events = ['start', 'return'].map(name => chosenEvent(name, commonestEvent(table)));
  const words = ['RT.RETENTION', table.name, ...events, from, to];
  if (state.get('periods')) words.push('PERIODS', state.get('periods'));
  if (state.get('cohort') !== 'any') words.push('FIRST');
  if (state.get('counts') === 'later') words.push('ONORAFTER');
  return words;
}

/** @param {string | null} part Null if its period has not begun. @param {string | null} whole */
function heatCell(part, whole) {
  if (part === null || whole === '0') return element('td', {});
  const heat = share(part, whole);
  const cell = element('td', {class: heat > 0.55 ? 'heat hot' : 'heat'},
    span('', percent(heat)), element('small', {}, number(part)));
  return styled(cell, {fraction: heat});
}

/** @param {string} name @param {string | null} size @param {Node[]} cells */
function heatLine(name, size, cells) {
  return element('tr', {}, element('th', {scope: 'row'}, name),
    element('td', {class: 'number'}, number(size)), ...cells);
}

/** @param {Lines} lines @param {Scope} scope */
function draw(lines, {per}) {
  /** @param {Lines} cohorts @param {number} column */
  const total = (cohorts, column) => sum(cohorts.map(line => String(line[column])));
  if (total(lines, 1) === '0') return null;

  const offsets = [...lines[0].slice(2).keys()];
  const overall = offsets.map(offset => {
    const begun = lines.filter(line => line[2 + offset] !== null);
    return heatCell(total(begun, 2 + offset), total(begun, 1));
  });
  const heads = ['Cohort', 'Rows', ...offsets.map(offset => `${capitalized(per)} ${offset}`)];
  return [box('heatmap', scroller('Retention', element('table', {},
    element('thead', {},
      element('tr', {}, ...heads.map(head => element('th', {scope: 'col'}, head)))),
    element('tbody', {},
      heatLine('All cohorts', total(lines, 1), overall),
      ...lines.map(([day, size, ...cells]) =>
        heatLine(period(String(day), per), size, cells.map(cell => heatCell(cell, size))))))))];
}

/** @type {View} */
export const retention = {
  name: 'retention',
  title: 'Retention',
  about: 'Of those who started in a period, how many came back in each one after it.',
  render: () => renderInsight({
    usualDays: '56',
    usualPer: 'WEEK',
    controls: table => [
      eventField(table, 'Started with', 'start', commonestEvent(table)),
      choiceField('Cohort', 'cohort', [['', 'For the first time'], ['any', 'At any time']]),
      eventField(table, 'Came back to', 'return', commonestEvent(table)),
      choiceField('Counted', 'counts', [['', 'In that period'], ['later', 'Then or later']]),
      choiceField('Periods', 'periods', [['4', '4'], ['', '8'], ['12', '12'], ['30', '30']], ''),
    ],
    command,
    draw,
  }),
};
