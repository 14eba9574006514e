// Requests to `roarkv console`, which api.h describes.
import * as state from './state.js';

/** Moves the token out of the address, so that links can be shared and other tabs have it. */
export function keepToken() {
  if (!state.get('token')) return;
  localStorage.setItem('token', state.get('token'));
  history.replaceState(null, '', state.link({token: ''}));
}

export class Failure extends Error {
  /** @param {string} title @param {string} message */
  constructor(title, message) {
    super(message);
    this.title = title;
  }
}

let viewRequests = new AbortController();

/** Stops all that the last view was waiting for, on the server too. */
export function cancelRequests() {
  viewRequests.abort();
  viewRequests = new AbortController();
}

/** Makes a function whose every call gives a signal, and aborts the one before. */
export function newestOnly() {
  const view = viewRequests.signal;
  let newest = new AbortController();
  view.addEventListener('abort', () => newest.abort());
  return () => {
    newest.abort();
    if (!view.aborted) newest = new AbortController();
    return newest.signal;
  };
}

/** @param {unknown} error */
export const isCancellation = error => error instanceof Error && error.name === 'AbortError';

/** @param {string} path @param {string[]} words @param {AbortSignal | null} signal */
async function post(path, words, signal) {
  const headers = {Authorization: `Bearer ${localStorage.getItem('token')}`};
  const body = JSON.stringify(words);
  const response = await fetch(`/api/${path}`, {method: 'POST', headers, body, signal})
    .catch(error => {
      if (isCancellation(error)) throw error;
      throw new Failure('The console has stopped', 'Start roarkv console again.');
    });
  if (response.ok) return response;
  if (response.status === 401) {
    throw new Failure('This page needs its token', 'Open the address that roarkv console printed.');
  }
  const title = response.status === 502 ? 'The server cannot be reached' : 'The server refused';
  throw new Failure(title, (await response.text()).replace(/^ERR /, ''));
}

/**
 * @param {string} path
 * @param {string[]} words
 * @param {AbortSignal | null} signal
 * @returns {Promise<any>}
 */
export async function request(path, words = [], signal = viewRequests.signal) {
  return (await post(path, words, signal)).json();
}

/** @param {string[]} words @param {AbortSignal} [signal] */
export const run = (words, signal) => request('command', words, signal);

/** @param {string[]} words @param {AbortSignal} [signal] @returns {Promise<Lines>} */
export const runGrid = async (words, signal) => (await run(words, signal)).slice(1);

/** @param {string} path @param {string[]} words @param {string} name */
export async function download(path, words, name) {
  const bytes = await (await post(`${path}.csv`, words, null)).blob();
  const anchor = document.createElement('a');
  // Excel needs the byte-order mark to read UTF-8.
  anchor.href = URL.createObjectURL(new Blob(['\ufeff', bytes], {type: 'text/csv'}));
  anchor.download = `${name}.csv`;
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}
