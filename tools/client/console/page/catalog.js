// The server, and the tables that it has.
import {request, run, viewSignal} from './api.js';
import * as state from './state.js';

/** @type {{address: string, options: string[]}} */
export const server = {address: '', options: []};

export async function describeServer() {
  Object.assign(server, await request('server'));
}

/** @type {Promise<string[]> | null} */
let names = null;

/** Listing walks every key of the server, so its result is kept until `isFresh` asks again. */
export function tableNames(isFresh = false) {
  if (!names || isFresh) {
    names = request('tables', [], null);
    names.catch(() => (names = null));
  }
  return names;
}

/** @param {Reply[]} flat @returns {Map<string, any>} */
function toMap(flat) {
  const map = new Map();
  for (let i = 0; i < flat.length; i += 2) map.set(flat[i], flat[i + 1]);
  return map;
}

/** @param {string} name @returns {Promise<Table>} */
export async function describeTable(name, signal = viewSignal()) {
  const info = toMap(await run(['RT.INFO', name], signal));
  return {
    name,
    timezone: info.get('timezone'),
    rows: info.get('rows'),
    fields: toMap(info.get('fields')),
    properties: toMap(info.get('properties')),
    events: toMap(info.get('events')),
    memory: toMap(info.get('memory')),
    firstDay: info.get('first-day'),
    lastDay: info.get('last-day'),
    keptFrom: info.get('kept-from'),
    detailFrom: info.get('detail-from'),
  };
}

/** The table that the address names, or else the first, or null if the server has none. */
export async function currentTable() {
  const signal = viewSignal();
  const name = state.get('table') || (await tableNames())[0];
  if (name === undefined) return null;
  const table = await describeTable(name, signal);
  state.set({table: name}, true);
  return table;
}

/**
 * The events with their counts, the commonest first.
 * @param {Table} table
 */
export const rankedEvents = table => [...table.events].sort((a, b) => Number(b[1]) - Number(a[1]));

/** @param {Table} table */
export const eventNames = table => rankedEvents(table).map(([name]) => name);

/** @param {string} type */
export const isNumeric = type => !type.startsWith('TAG');
