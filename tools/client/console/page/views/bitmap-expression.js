// An expression over bitmaps, whose keys k1, k2 and so on are the parameters named `key`.
import {run} from '../api.js';
import {completeExpression} from '../completion.js';
import {field, iconButton} from '../controls.js';
import {box, element, fill, span} from '../dom.js';
import {expressionBox} from '../expression-box.js';
import {count, label} from '../format.js';
import {panel} from '../panel.js';
import * as state from '../state.js';

const SHOWN_IDS = 50;

const keys = () => state.getAll('key');

/** Without any text, the expression is the ids that all of the keys have. */
const usualExpression = () => keys().map((_, i) => `k${i + 1}`).join(' & ');

/** @param {string} name @param {string} text */
const command = (name, text) =>
  [name, text.trim() ? text : usualExpression(), String(keys().length), ...keys()];

/** @param {string} key */
export const addKey = key => state.set({key: [...keys(), key]});

/** @returns {import('../panel.js').Question} */
function question() {
  const text = state.get('expression');
  if (!text.trim() && keys().length === 0) {
    const advice = box('ids muted', 'Add keys by name, or from the list below.');
    return {commands: [], csv: null, answer: async () => [advice]};
  }
  const query = command('R.QUERY', text);
  const firstIds = [...query, 'LIMIT', String(SHOWN_IDS)];
  return {
    commands: [command('R.COUNT', text), firstIds],
    csv: ['command', query, 'ids'],
    async answer(signal) {
      /** @type {string[]} */
      const ids = await run(firstIds, signal);
      const note = ids.length === SHOWN_IDS ? `The first ${SHOWN_IDS}` : !ids.length && 'No ids';
      return [box('ids', ...ids.map(id => span('badge', id)), note && span('muted', note))];
    },
  };
}

export function bitmapExpression() {
  const chips = box('chips');
  const adder = element('input', {
    'type': 'text', 'aria-label': 'Add a key', 'placeholder': 'A key, then Enter',
    keydown(event) {
      if (event.key !== 'Enter' || adder.value === '') return;
      addKey(adder.value);
      adder.value = '';
    },
  });
  const editor = expressionBox({
    title: 'Expression',
    placeholder: '',
    value: state.get('expression'),
    complete: async before => completeExpression(before, keys().map(label)),
    check: async (text, signal) => (text.trim() || keys().length > 0
      ? count(await run(command('R.COUNT', text), signal), 'id') : ''),
    commit: expression => state.set({expression}, true),
  });
  const answer = panel(box('form',
    field('Keys', box('chips', chips, adder)), field('Expression', editor.node)));

  let shownKeys = JSON.stringify(keys());
  function update() {
    fill(chips, keys().map((key, i) => span('chip', element('code', {}, `k${i + 1}`), label(key),
      iconButton('remove', `Remove k${i + 1}`, () => {
        state.set({key: keys().filter((_, other) => other !== i)});
        adder.focus();
      }))));
    editor.input.placeholder = usualExpression() || 'k1 & k2 - k3';
    if (shownKeys !== JSON.stringify(keys())) editor.refresh();
    shownKeys = JSON.stringify(keys());
    answer.ask(question());
  }
  update();
  answer.node.classList.add('calculator');
  return {node: answer.node, update};
}
