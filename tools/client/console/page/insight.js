// What the views of a table's events share: their layout, range of days, filter and command.
import {runGrid} from './api.js';
import {currentTable} from './catalog.js';
import {segments} from './controls.js';
import {dateRange, dateRangeControl} from './date-range.js';
import {box, element} from './dom.js';
import {filterField, rowFilter} from './filters.js';
import {capitalized, period} from './format.js';
import {emptyState, panel} from './panel.js';
import * as state from './state.js';

const PERS = ['DAY', 'WEEK', 'MONTH'];
const LOAD = 'roarkv load users events.csv --id user_id --time ts --event name';

/** @typedef {{table: Table, from: string, to: string, per: string}} Scope */

/**
 * @typedef {object} Insight
 * @property {string} usualDays
 * @property {string} [usualPer] Without it, the question has no periods.
 * @property {(table: Table) => Content[]} controls
 * @property {(per: string, table: Table) => import('./date-range.js').Needs} [needs]
 * @property {(scope: Scope) => string[]} command Without PER and WHERE.
 * @property {(lines: Lines, scope: Scope) => Content[] | null} draw Null if nothing happened.
 */

/** @param {string} title */
export const adviceToLoad = title =>
  box('card', emptyState(title, 'Load a file of events:', element('code', {}, LOAD)));

/** @param {Table} table */
export const commonestEvent = table => [...table.events.keys()][0];

/** @param {string[]} days @param {string} per */
export const periodAxis = (days, per) => ({
  axis: per === 'WEEK' ? 'Week from' : capitalized(per),
  ticks: days.map(day => period(day, per, false)),
  names: days.map(day => period(day, per)),
});

/** @param {Insight} insight @returns {Promise<Content[]>} */
export async function renderInsight({usualDays, usualPer, controls, needs, command, draw}) {
  const table = await currentTable();
  if (!table) return [adviceToLoad('No tables yet')];
  if (table.events.size === 0) return [adviceToLoad('This table has no events')];

  const currentPer = () => state.getChoice('per', PERS, usualPer);
  const currentRange = () => {
    const per = usualPer && currentPer();
    const filtersProperties = /-where=[^&]/.test(location.hash);
    const {details = false, daysBefore = 0} = needs ? needs(currentPer(), table) : {};
    return dateRange(table, usualDays, {per, daysBefore, details: details || filtersProperties});
  };
  const range = dateRangeControl(currentRange);
  const answer = panel(range.node, usualPer !== undefined &&
    segments('Period', 'per', PERS.map(per => [per, capitalized(per)]), usualPer));

  const update = () => {
    const scope = {table, ...currentRange(), per: currentPer()};
    const words = command(scope);
    if (usualPer && scope.per !== 'DAY') words.push('PER', scope.per);
    if (rowFilter()) words.push('WHERE', rowFilter());
    range.update();
    answer.ask({
      commands: [words],
      csv: ['command', words, `${table.name}-${words[0].slice(3).toLowerCase()}`],
      answer: async signal => draw(await runGrid(words, signal), scope) ||
        [emptyState('No matching events', 'Try a longer range, another event or a wider filter.')],
    });
  };
  state.watch(update);
  update();
  return [box('card form', ...controls(table), filterField(table)), answer.node];
}
