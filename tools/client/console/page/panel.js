// The card that holds an answer, with its loading, empty and error states and its commands.
import {Failure, download, isCancellation, newestOnly} from './api.js';
import {server} from './catalog.js';
import {button, iconButton} from './controls.js';
import {box, element, fill, icon, span} from './dom.js';
import {quoteForShell} from './quoting.js';

/** @param {string} title @param {...Content} advice */
export function emptyState(title, ...advice) {
  return box('state', icon('empty'), element('h2', {}, title), element('p', {}, ...advice));
}

/** @param {unknown} error @param {() => unknown} retry */
export function errorState(error, retry) {
  return element('div', {class: 'state error', role: 'alert'}, icon('error'),
    element('h2', {}, error instanceof Failure ? error.title : 'The page has failed'),
    element('p', {}, /** @type {Error} */ (error).message),
    button('lifecycle', 'Try again', retry));
}

export const loadingState = () => box('state', box('spinner'), element('p', {}, 'Loading…'));

/** @param {string[]} words */
function commandLine(words) {
  const program = ['roarkv', 'query', ...server.options].map(quoteForShell).join(' ');
  const code = element('code', {},
    span('muted', `${program} `), words.map(quoteForShell).join(' '));
  const note = element('span', {class: 'muted', role: 'status'});
  return box('command', code, note, iconButton('copy', 'Copy the command', async () => {
    await navigator.clipboard.writeText(String(code.textContent));
    note.textContent = 'Copied';
  }));
}

/**
 * @typedef {object} Question
 * @property {string[][]} commands To show under the answer.
 * @property {Parameters<download> | null} csv
 * @property {(signal: AbortSignal) => Promise<Content[]>} answer
 */

/** @param {...Content} tools They stand at the top, beside the button for CSV. */
export function panel(...tools) {
  const body = box('answer', loadingState());
  const commands = box('commands');
  const nextSignal = newestOnly();
  /** @type {Question} */
  let current;

  /** @param {unknown} error */
  const showError = error => fill(body, [errorState(error, () => ask(current))]);
  const save = button('download', 'CSV',
    () => current.csv && download(...current.csv).catch(showError));
  save.setAttribute('aria-label', 'Download as CSV');
  const node = element('section', {class: 'card panel'},
    box('toolbar', ...tools, save), body, commands);

  /**
   * The last answer stays, dimmed, until the next has come.
   * @param {Question} question
   */
  async function ask(question) {
    current = question;
    save.disabled = !question.csv;
    node.setAttribute('aria-busy', 'true');
    fill(commands, question.commands.map(commandLine));
    try {
      fill(body, await question.answer(nextSignal()));
    } catch (error) {
      if (isCancellation(error)) return;
      showError(error);
    }
    node.setAttribute('aria-busy', 'false');
  }
  return {node, ask};
}
