import {chosenEvent, eventField} from '../filters.js';
import {commonestEvent, periodAxis, renderInsight} from '../insight.js';
import {chartWithTable} from '../plot.js';
import {colorOf} from '../widgets.js';

const STAGES = [
  {name: 'New', color: colorOf(0)},
  {name: 'Returning', color: colorOf(2)},
  {name: 'Resurrected', color: colorOf(3)},
  {name: 'Dormant', color: colorOf(1), isBelowAxis: true},
];

/** @param {Lines} lines @param {import('../insight.js').Scope} scope */
function draw(lines, {per}) {
  if (lines.every(line => line.slice(1).every(rows => rows === '0'))) return null;
  return chartWithTable({
    type: 'bar',
    title: 'Rows by stage',
    ...periodAxis(lines.map(([day]) => String(day)), per),
    series: STAGES.map((stage, i) => ({...stage, values: lines.map(line => line[i + 1])})),
  });
}

/** @type {View} */
export const lifecycle = {
  name: 'lifecycle',
  title: 'Lifecycle',
  about: 'Who is new, who stayed, who came back after a break, and who went quiet.',
  render: () => renderInsight({
    usualDays: '90',
    usualPer: 'WEEK',
    controls: table => [eventField(table, 'Event', 'event', commonestEvent(table))],
    // The period before the first is needed whole.
    needs: per => ({daysBefore: per === 'MONTH' ? 31 : per === 'WEEK' ? 7 : 1}),
    command: ({table, from, to}) =>
      ['RT.LIFECYCLE', table.name, chosenEvent('event', commonestEvent(table)), from, to],
    draw,
  }),
};
