// The days that a question covers. The address has either `from` and `to`, or `days`.
import {dropdown} from './controls.js';
import {addDays, nextPeriod, today} from './days.js';
import {box, element, span} from './dom.js';
import * as state from './state.js';

/** @type {[string, string][]} */
const PRESETS = [
  ['7', 'Last 7 days'], ['30', 'Last 30 days'], ['56', 'Last 8 weeks'], ['90', 'Last 90 days'],
  ['365', 'Last 12 months'], ['all', 'All time'],
];

/**
 * @typedef {object} Needs What a question needs of the days that a table keeps.
 * @property {string} [per]
 * @property {boolean} [details]
 * @property {number} [daysBefore] How far it looks back from its first day.
 */

/**
 * A preset ends with the table's last event, so that old data shows at once. It starts no earlier
 * than the table can answer for.
 * @param {Table} table
 * @param {string} usualDays
 * @param {Needs} needs
 */
export function dateRange(table, usualDays, {per = 'DAY', details = false, daysBefore = 0}) {
  const [from, to] = [state.get('from'), state.get('to')];
  if ([from, to].every(day => /^\d{4}-\d\d-\d\d$/.test(day))) return {from, to, preset: ''};

  const preset = state.getChoice('days', PRESETS.map(([days]) => days), usualDays);
  const last = [table.lastDay || today(), addDays(today(), 1)].sort()[0];
  const starts = [table.firstDay || last];
  if (preset !== 'all') starts.push(addDays(last, 1 - Number(preset)));
  for (const kept of [table.keptFrom, details && table.detailFrom]) {
    if (kept) starts.push(nextPeriod(addDays(kept, daysBefore - 1), per));
  }
  const first = starts.reduce((a, b) => (a > b ? a : b));
  return {from: first < last ? first : last, to: last, preset};
}

/** @param {() => ReturnType<dateRange>} current */
export function dateRangeControl(current) {
  const choose = () => {
    if (from.value && to.value) state.set({days: '', from: from.value, to: to.value}, true);
  };
  const [from, to] = ['From', 'To'].map(name => element('input', {
    'type': 'date', 'aria-label': name, 'max': '9999-12-31', 'change': choose}));
  const presets = dropdown('Range', [...PRESETS, ['', 'Custom']], current().preset,
    days => (days ? state.set({days, from: '', to: ''}) : choose()));

  function update() {
    const range = current();
    presets.value = range.preset;
    // Assigning even the same value would interrupt someone who is typing a date.
    if (from.value !== range.from) from.value = range.from;
    if (to.value !== range.to) to.value = range.to;
  }
  return {node: box('range', presets, box('dates', from, span('muted', '–'), to)), update};
}
