// The controls that choose rows and events.
import {run} from './api.js';
import {filterCompleter} from './completion.js';
import {dropdown, field, iconButton, named} from './controls.js';
import {box, fill} from './dom.js';
import {expressionBox} from './expression-box.js';
import {byteLength, count, number} from './format.js';
import {quoteEvent} from './quoting.js';
import * as state from './state.js';

export const rowFilter = () => state.get('filter').trim();

/** @param {Table} table */
export function filterField(table) {
  const {node} = expressionBox({
    title: 'Filter',
    placeholder: 'All rows. Type a field, or did(',
    value: state.get('filter'),
    complete: filterCompleter(table),
    async check(text, signal) {
      const rows = await run(['RT.COUNT', table.name, text.trim() ? text : 'all()'], signal);
      return text.trim() ? `${number(rows)} of ${count(table.rows, 'row')}` : count(rows, 'row');
    },
    commit: filter => state.set({filter, page: ''}, true),
  });
  const wrapper = field('Filter', node);
  wrapper.classList.add('wide');
  return wrapper;
}

/** @typedef {{name: string, where: string}} EventChoice An event, and a filter of properties. */

/**
 * @param {Table} table
 * @param {string} title
 * @param {EventChoice} choice It is changed in place.
 * @param {(isTyping: boolean) => void} onChange
 */
export function eventPicker(table, title, choice, onChange) {
  const holder = box('where');
  /** @type {ReturnType<expressionBox> | null} */
  let editor = null;

  function openEditor() {
    editor = editor || expressionBox({
      title: `${title}: properties`,
      placeholder: 'With any properties',
      value: choice.where,
      complete: filterCompleter(table, true),
      async check(text, signal) {
        const filter = `did(${quoteEvent(choice.name, text)}, today, today)`;
        if (text.trim()) await run(['RT.COUNT', table.name, filter], signal);
        return '';
      },
      offset: () => byteLength(`did(${quoteEvent(choice.name)}[`),
      commit(text) {
        choice.where = text;
        onChange(true);
      },
    });
    fill(holder, [editor.node]);
    return editor.input;
  }

  const events = dropdown(title, [...named(table.events.keys()), ['*', 'Any event']], choice.name,
    name => {
      choice.name = name;
      onChange(false);
    });
  if (choice.where) openEditor();
  const opener = table.properties.size > 0 &&
    iconButton('filter', `${title}: filter by properties`, () => openEditor().focus());
  return box('event', box('joined', events, opener), holder);
}

/**
 * The event that the parameter `name` holds.
 * @param {string} name
 * @param {string} fallback
 */
export const chosenEvent = (name, fallback) =>
  quoteEvent(state.get(name, fallback), state.get(`${name}-where`));

/** @param {Table} table @param {string} title @param {string} name @param {string} fallback */
export function eventField(table, title, name, fallback) {
  const choice = {name: state.get(name, fallback), where: state.get(`${name}-where`)};
  return field(title, eventPicker(table, title, choice,
    isTyping => state.set({[name]: choice.name, [`${name}-where`]: choice.where}, isTyping)));
}
