// The server, and the tables that it has.
import {request, run} from './api.js';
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
export async function describeTable(name) {
  const info = toMap(await run(['RT.INFO', name]));
  const events = [...toMap(info.get('events'))].sort((a, b) => b[1] - a[1]);
  return {
    name,
    timezone: info.get('timezone'),
    rows: info.get('rows'),
    fields: toMap(info.get('fields')),
    properties: toMap(info.get('properties')),
    events: new Map(events),
    memory: toMap(info.get('memory')),
    firstDay: info.get('first-day'),
    lastDay: info.get('last-day'),
    keptFrom: info.get('kept-from'),
    detailFrom: info.get('detail-from'),
  };
}

/** The table that the address names, or else the first, or null if the server has none. */
export async function currentTable() {
  const name = state.get('table') || (await tableNames())[0];
  if (name === undefined) return null;
  const table = await describeTable(name);
  state.set({table: name}, true);
  return table;
}

/** @param {string} type */
export const isNumeric = type => !type.startsWith('TAG');
