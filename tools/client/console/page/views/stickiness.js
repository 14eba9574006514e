import {chosenEvent, eventField} from '../filters.js';
import {count} from '../format.js';
import {commonestEvent, renderInsight} from '../insight.js';
import {chartWithTable} from '../plot.js';
import {colorOf} from '../widgets.js';

/** @param {Lines} lines @param {import('../insight.js').Scope} scope */
function draw(lines, {per}) {
  if (lines.every(([, rows]) => rows === '0')) return null;
  const names = lines.map(([periods]) => count(String(periods), per.toLowerCase()));
  return chartWithTable({
    type: 'bar',
    title: `Rows by active ${per.toLowerCase()}s`,
    axis: 'Active in',
    ticks: names,
    names,
    series: [{name: 'Rows', color: colorOf(0), values: lines.map(([, rows]) => rows)}],
  });
}

/** @type {View} */
export const stickiness = {
  name: 'stickiness',
  title: 'Stickiness',
  about: 'In how many days, weeks or months of the range each row was active.',
  render: () => renderInsight({
    usualDays: '30',
    usualPer: 'DAY',
    controls: table => [eventField(table, 'Event', 'event', commonestEvent(table))],
    command: ({table, from, to}) =>
      ['RT.STICKINESS', table.name, chosenEvent('event', commonestEvent(table)), from, to],
    draw,
  }),
};
