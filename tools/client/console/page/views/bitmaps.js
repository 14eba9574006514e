import {request} from '../api.js';
import {iconButton} from '../controls.js';
import {box, element} from '../dom.js';
import {bytes, count, label, number, share, sum} from '../format.js';
import {emptyState, panel} from '../panel.js';
import * as state from '../state.js';
import {bar, dataTable, numberColumns, section, tiles} from '../widgets.js';
import {addKey, bitmapExpression} from './bitmap-expression.js';

/**
 * @typedef {object} Survey
 * @property {{name: string, keys: string, bytes: string}[]} prefixes
 * @property {{name: string, type: string, ids: string, bytes: string}[]} largest
 * @property {boolean} isComplete
 */

/** @param {Survey} survey @param {string} prefix */
function draw({prefixes, largest, isComplete}, prefix) {
  if (largest.length === 0) {
    return [emptyState('No bitmaps here', 'Keys made by R.SETBIT, RI.SET or SETBIT show up here.')];
  }
  const keys = sum(prefixes.map(group => group.keys));
  const memory = sum(prefixes.map(group => group.bytes));
  const groups = prefixes.sort((a, b) => Number(b.bytes) - Number(a.bytes)).map(group => [
    group.name === prefix ? '(no further prefix)' : element('button', {
      type: 'button', class: 'link', click: () => state.set({prefix: group.name}),
    }, label(group.name)),
    bar(share(group.bytes, memory)), number(group.keys), bytes(group.bytes)]);
  const lines = largest.map(key => [label(key.name), key.type, number(key.ids || null),
    bytes(key.bytes), iconButton('add', `Add ${label(key.name)}`, () => addKey(key.name))]);
  return [
    !isComplete && box('warning',
      `These are only the first ${count(keys, 'key')}. Type a prefix to narrow them down.`),
    tiles(['Keys', number(keys)], ['Memory', bytes(memory)]),
    box('sections',
      section('Memory by prefix', dataTable('Prefixes',
        [{head: 'Prefix'}, {head: '', kind: 'graph'}, ...numberColumns('Keys', 'Memory')], groups)),
      section('Largest keys', dataTable('Keys',
        [{head: 'Key'}, {head: 'Type'}, ...numberColumns('Ids', 'Memory', 'Use')], lines))),
  ];
}

/** @param {string} prefix @returns {import('../panel.js').Question} */
function question(prefix) {
  const pattern = `${prefix.replace(/[*?[\]\\]/g, '\\$&')}*`;
  return {
    commands: [['SCAN', '0', 'MATCH', pattern, 'TYPE', 'roaring', 'COUNT', '2000']],
    csv: ['bitmaps', [prefix], 'prefixes'],
    answer: async signal => draw(await request('bitmaps', [prefix], signal), prefix),
  };
}

/** @type {View} */
export const bitmaps = {
  name: 'bitmaps',
  title: 'Bitmaps',
  about: 'Roaring keys and strings: how large they are, and which ids they share.',
  async render() {
    /** @type {HTMLInputElement} */
    const input = element('input', {'type': 'search', 'aria-label': 'Prefix',
      'placeholder': 'Keys that start with…', 'change': () => state.set({prefix: input.value})});
    const survey = panel(input);
    const expression = bitmapExpression();
    /** @type {string | null} */
    let surveyed = null;
    const updateSurvey = () => {
      if (surveyed === state.get('prefix')) return;
      surveyed = input.value = state.get('prefix');
      survey.ask(question(surveyed));
    };
    state.watch(() => {
      expression.update();
      updateSurvey();
    });
    updateSurvey();
    return [expression.node, survey.node];
  },
};
