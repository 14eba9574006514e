// What may come next in a filter or an expression, given the text before the caret.
import {runGrid} from './api.js';
import {isNumeric} from './catalog.js';
import {quoteEvent, quoteText} from './quoting.js';

const OFFERED = 8;
const LIST_FUNCTIONS = ['and', 'or', 'xor', 'atleast', 'exactly', 'streak'];
const VALUE_FUNCTIONS = ['in', 'has', 'between', 'not'];
const EVENT_FUNCTIONS = ['did', 'first', 'times', 'total', 'days', 'weeks', 'months'];
const DAYS = ['today', 'today-6', 'today-29', 'today-89'];

/** @param {string} kind @param {string[]} texts */
const ofKind = (kind, texts) => texts.map(text => ({text, kind}));

/** @param {string[]} names */
const functions = names => ofKind('function', names.map(name => `${name}(`));

/** @param {Map<string, string>} types */
const columns = types => [...types].map(([text, kind]) => ({text, kind}));

/** @param {string} before @param {number} start @param {Completions['choices']} candidates */
function matching(before, start, candidates) {
  const typed = before.slice(start);
  const stem = (/** @type {string} */ text) => text.replace(/^'/, '').toLowerCase();
  const choices = candidates
    .filter(({text}) => text !== typed && stem(text).startsWith(stem(typed)));
  return {start, choices: choices.slice(0, OFFERED)};
}

/**
 * Finds the word that is being typed, the tokens before it, and the brackets that are still open.
 * @param {string} before
 */
function analyze(before) {
  const pattern = /'(?:[^']|'')*'?|today-\d*|[\w.]+|[=!<>]=|\S/g;
  const tokens = before.match(pattern) || [];
  const last = tokens[tokens.length - 1] || '';
  const isOpenText = last.startsWith("'") && last.split("'").length % 2 === 0;
  const word = isOpenText || (/^\w/.test(last) && before.endsWith(last)) ? tokens.pop() || '' : '';

  /** @type {{name: string, first: string, argument: number}[]} */
  const open = [];
  tokens.forEach((token, i) => {
    if (token === '(' || token === '[') {
      const name = token === '[' ? token : (tokens[i - 1] || '').toLowerCase();
      open.push({name, first: tokens[i + 1], argument: 0});
    } else if (token === ')' || token === ']') {
      open.pop();
    } else if (token === ',' && open.length > 0) {
      ++open[open.length - 1].argument;
    }
  });
  return {start: before.length - word.length, tokens, open};
}

/** @param {Table} table @param {boolean} isForProperties As between an event's square brackets. */
export function filterCompleter(table, isForProperties = false) {
  /** @type {Map<string, Promise<Lines>>} */
  const commonValues = new Map();

  /** @param {string} name */
  async function valuesOf(name) {
    if (isNumeric(table.fields.get(name) || '')) return [];
    const lines = commonValues.get(name) ||
      runGrid(['RT.FACETS', table.name, 'all()', 'FACET', name, 'TOP', '1000']).catch(() => []);
    commonValues.set(name, lines);
    return ofKind('value', (await lines).map(line => quoteText(String(line[1]))));
  }

  /** @param {ReturnType<analyze>} context */
  async function candidates({tokens, open}) {
    const [previous = '(', subject] = [...tokens].reverse();
    const {name = '', first = '', argument = 0} = open[open.length - 1] || {};
    if (previous === '==' || previous === '!=') return valuesOf(subject);
    if (!'([,&|^-'.includes(previous)) return [];
    if (name === 'in' && argument > 0) return valuesOf(first);
    if (name === 'between' && argument > 0) return [];
    if (EVENT_FUNCTIONS.includes(name)) {
      if (argument === 0) return ofKind('event', [...table.events.keys()].map(e => quoteEvent(e)));
      return name === 'total' && argument === 1 ? columns(table.properties) : ofKind('day', DAYS);
    }
    if (isForProperties || open.some(bracket => bracket.name === '[')) {
      return [...columns(table.properties), ...functions(VALUE_FUNCTIONS)];
    }
    return [...columns(table.fields),
      ...functions([...EVENT_FUNCTIONS, ...VALUE_FUNCTIONS, ...LIST_FUNCTIONS, 'all'])];
  }

  return async (/** @type {string} */ before) => {
    const context = analyze(before);
    return matching(before, context.start, await candidates(context));
  };
}

/** @param {string} before @param {string[]} keys What k1, k2 and so on stand for. */
export function completeExpression(before, keys) {
  const {start, tokens} = analyze(before);
  const startsOperand = '(,&|^-'.includes(tokens.pop() || '(');
  return matching(before, start, !startsOperand ? [] : [
    ...keys.map((kind, i) => ({text: `k${i + 1}`, kind})),
    ...functions([...LIST_FUNCTIONS, 'range', 'between'])]);
}
