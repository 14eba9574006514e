import {choiceField} from '../controls.js';
import {nextPeriod} from '../days.js';
import {box, element, span, styled} from '../dom.js';
import {chosenEvent, eventField} from '../filters.js';
import {capitalized, number, percent, period, share, sum} from '../format.js';
import {commonestEvent, isUnfinished, renderInsight} from '../insight.js';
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

/** @typedef {{size: string, returned: string | null, isOpen: boolean}} Cell */

/** @param {Cell} cell `returned` is null for a period after the table's last event. */
function heatCell({size, returned, isOpen}) {
  if (returned === null || size === '0') return element('td', {});
  const fraction = share(returned, size);
  const kind = isOpen ? 'heat open' : fraction > 0.7 ? 'heat hot' : 'heat';
  return styled(element('td', {class: kind},
    span('', percent(fraction)), element('small', {}, number(returned))), {fraction});
}

/** @param {{name: string, size: string, cells: Cell[]}} cohort */
function heatLine({name, size, cells}) {
  return element('tr', {}, element('th', {scope: 'row'}, name),
    element('td', {class: 'number'}, number(size)), ...cells.map(heatCell));
}

/** @param {Lines} lines @param {Scope} scope */
function draw(lines, scope) {
  const {table, per} = scope;
  const cohorts = lines.map(([start, rows, ...counts]) => {
    const size = String(rows);
    let day = String(start);
    const cells = counts.map(returned => {
      if (returned === null || day > String(table.lastDay)) {
        return {size, returned: null, isOpen: true};
      }
      const isOpen = isUnfinished(day, scope);
      day = nextPeriod(day, per);
      return {size, returned, isOpen};
    });
    return {name: period(String(start), per), size, cells};
  });
  const size = sum(cohorts.map(cohort => cohort.size));
  if (size === '0') return null;

  const overall = cohorts[0].cells.map((_, offset) => {
    const over = cohorts.map(({cells}) => cells[offset]).filter(cell => !cell.isOpen);
    return {size: sum(over.map(cell => cell.size)),
      returned: sum(over.map(cell => String(cell.returned))), isOpen: false};
  });
  const heads = ['Cohort', 'Rows', ...overall.map((_, offset) => `${capitalized(per)} ${offset}`)];
  const grid = element('table', {},
    element('thead', {},
      element('tr', {}, ...heads.map(head => element('th', {scope: 'col'}, head)))),
    element('tbody', {},
      ...[{name: 'All cohorts', size, cells: overall}, ...cohorts].map(heatLine)));
  const note = `A dashed ${per.toLowerCase()} lacks some days, and is left out of the first line.`;
  return [box('heatmap', scroller('Retention', grid), element('p', {class: 'muted'}, note))];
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
