// A line for a filter or an expression. It completes names, asks the server about the text as it
// is typed, and marks the column of an error.
import {isCancellation, newestOnly} from './api.js';
import {box, element, fill, span} from './dom.js';
import {byteLength, label} from './format.js';

const TYPING_PAUSE_MS = 150;
let boxes = 0;

/**
 * The list of completions under an input, as a combobox.
 * @param {HTMLInputElement} input
 * @param {(before: string) => Promise<Completions>} complete
 */
function completionList(input, complete) {
  const list = element('ul', {'id': `completions${++boxes}`, 'role': 'listbox', 'tabindex': '-1',
    'aria-label': 'Completions', 'mousedown': event => event.preventDefault()});
  /** @type {Completions} */
  let offered = {start: 0, choices: []};
  let active = -1;
  let lookups = 0;

  /** @param {Completions} completions */
  function show(completions, index = -1) {
    [offered, active] = [completions, index];
    fill(list, offered.choices.map(({text, kind}, i) => element('li', {
      'id': `${list.id}-${i}`, 'role': 'option', 'aria-selected': String(i === active),
      'click': () => accept(i),
    }, span('', label(text)), span('muted', kind))));
    list.hidden = offered.choices.length === 0;
    input.setAttribute('aria-expanded', String(!list.hidden));
    input.setAttribute('aria-activedescendant', active < 0 ? '' : `${list.id}-${active}`);
  }

  function close() {
    ++lookups;
    show({start: 0, choices: []});
  }

  async function open() {
    const lookup = ++lookups;
    const completions = await complete(input.value.slice(0, Number(input.selectionStart)));
    if (lookup === lookups) show(completions);
  }

  /** @param {number} index */
  function accept(index) {
    const caret = Number(input.selectionStart);
    input.setRangeText(offered.choices[index].text, offered.start, caret, 'end');
    input.dispatchEvent(new Event('input'));
  }

  input.setAttribute('role', 'combobox');
  input.setAttribute('aria-autocomplete', 'list');
  input.setAttribute('aria-controls', list.id);
  input.addEventListener('input', () => (close(), open()));
  input.addEventListener('click', open);
  input.addEventListener('blur', close);
  input.addEventListener('keydown', event => {
    const size = offered.choices.length;
    if (event.key === 'ArrowDown' && size === 0) open();
    else if (event.key === 'ArrowDown') show(offered, (active + 1) % size);
    else if (event.key === 'ArrowUp' && size > 0) show(offered, (active > 0 ? active : size) - 1);
    else if (['Enter', 'Tab'].includes(event.key) && active >= 0) accept(active);
    else return close();
    event.preventDefault();
  });
  close();
  return list;
}

/**
 * The text with the word at a column marked. The server counts columns in bytes, from 1.
 * @param {string} text
 * @param {number} column
 */
function markColumn(text, column) {
  let start = 0;
  let bytes = 1;
  for (const character of text) {
    if (bytes >= column) break;
    bytes += byteLength(character);
    start += character.length;
  }
  const [word] = /^[\w.]+|^./su.exec(text.slice(start)) || [' '];
  const before = text.slice(0, start);
  const parts = [before, element('mark', {}, word), text.slice(start + word.length)];
  return {parts, position: [...before].length + 1};
}

/**
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.placeholder
 * @param {string} options.value
 * @param {(before: string) => Promise<Completions>} options.complete
 * @param {(text: string, signal: AbortSignal) => Promise<string>} options.check
 *     Gives a note, such as a count, or fails with the server's error.
 * @param {() => number} [options.offset] How many bytes `check` puts before the text.
 * @param {(text: string) => void} options.commit
 *     Gets each text that passes the check, and any text on Enter or on leaving the box.
 */
export function expressionBox({title, placeholder, value, complete, check, offset, commit}) {
  const input = element('input', {'type': 'text', 'aria-label': title, placeholder, value,
    'spellcheck': 'false', 'autocomplete': 'off', 'autocapitalize': 'off'});
  const backdrop = element('div', {'class': 'backdrop', 'aria-hidden': 'true'});
  const note = element('output', {class: 'note'});
  const problem = element('p', {class: 'problem', role: 'status'});
  const nextSignal = newestOnly();
  let timer = 0;

  /** @param {string} message */
  function complain(message) {
    const found = /error at column (\d+): (.*)/s.exec(message);
    const mark = found && markColumn(input.value, Number(found[1]) - (offset ? offset() : 0));
    fill(backdrop, mark ? mark.parts : []);
    backdrop.scrollLeft = input.scrollLeft;
    problem.textContent = found && mark ? `Column ${mark.position}: ${found[2]}` : message;
    input.setAttribute('aria-invalid', String(message !== ''));
  }

  async function refresh(isTyped = false) {
    const text = input.value;
    try {
      note.textContent = await check(text, nextSignal());
      complain('');
      if (isTyped) commit(text);
    } catch (error) {
      if (isCancellation(error)) return;
      note.textContent = '';
      complain(/** @type {Error} */ (error).message);
    }
    note.classList.remove('stale');
  }

  input.addEventListener('input', () => {
    nextSignal();
    fill(backdrop, []);
    note.classList.add('stale');
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_PAUSE_MS, true);
  });
  input.addEventListener('change', () => input.isConnected && commit(input.value));
  input.addEventListener('scroll', () => (backdrop.scrollLeft = input.scrollLeft));
  refresh();
  const line = box('line', box('editor', backdrop, input), note, completionList(input, complete));
  return {node: box('expression', line, problem), input, refresh};
}
