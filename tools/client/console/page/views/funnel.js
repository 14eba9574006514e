import {button, choiceField, field, iconButton, named} from '../controls.js';
import {box, element, fill, span} from '../dom.js';
import {eventPicker} from '../filters.js';
import {count, label, number, percent, share} from '../format.js';
import {renderInsight} from '../insight.js';
import {quoteEvent} from '../quoting.js';
import * as state from '../state.js';
import {bar, colorOf, dataTable, numberColumns, tiles} from '../widgets.js';

/** @typedef {import('../insight.js').Scope} Scope */

const MAX_STEPS = 32;
const MAX_BARS = 6;

/**
 * Without any in the address, the steps are the commonest events.
 * @param {Table} table
 */
function chosenSteps(table) {
  const names = state.getAll('step');
  const filters = state.getAll('step-where');
  return (names.length > 0 ? names : [...table.events.keys()].slice(0, 3))
    .map((name, i) => ({name, where: filters[i] || ''}));
}

/** @param {Table} table */
function stepsField(table) {
  const steps = chosenSteps(table);
  const list = element('ol', {class: 'steps'});
  const save = (isTyping = false) => state.set({
    'step': steps.map(({name}) => name),
    'step-where': steps.some(({where}) => where) ? steps.map(({where}) => where) : [],
  }, isTyping);

  /** @param {() => unknown} change */
  const reshape = change => () => {
    change();
    save();
    show();
    list.querySelectorAll('select')[steps.length - 1].focus();
  };
  const add = button('add', 'Add a step', reshape(() => {
    const unused = [...table.events.keys()].find(name => steps.every(step => step.name !== name));
    steps.push({name: unused || '*', where: ''});
  }));

  function show() {
    add.disabled = steps.length >= MAX_STEPS;
    fill(list, [...steps.map((step, i) => element('li', {},
      span('ordinal', String(i + 1)),
      eventPicker(table, `Step ${i + 1}`, step, save),
      steps.length > 1 &&
        iconButton('remove', `Remove step ${i + 1}`, reshape(() => steps.splice(i, 1))))),
    element('li', {}, add)]);
  }
  show();
  const wrapper = field('Steps', list);
  wrapper.classList.add('full');
  return wrapper;
}

/** @param {Scope} scope */
function command({table, from, to}) {
  const steps = chosenSteps(table).flatMap(({name, where}) => ['STEP', quoteEvent(name, where)]);
  const by = state.get('by') ? ['BY', state.get('by')] : [];
  return ['RT.FUNNEL', table.name, from, to, 'WITHIN', state.get('within', '14d'), ...steps, ...by];
}

/** @typedef {[name: string, counts: string[]]} Group How many reached each step. */

/** @param {string} title @param {number} step @param {Group[]} groups */
function stepBars(title, step, groups) {
  // Groups may overlap, so only a funnel without them says how many dropped off.
  const [[, all]] = groups;
  const before = all[step - 1];
  const lost = step > 0 && groups.length === 1 ? Number(before) - Number(all[step]) : 0;
  const bars = groups.slice(0, MAX_BARS).map(([name, counts], i) => box('step-bar',
    name !== '' && span('group', name),
    bar(share(counts[step], counts[0]), colorOf(i)),
    element('strong', {}, percent(share(counts[step], counts[0]))),
    span('muted', number(counts[step]))));
  return element('li', {},
    box('heading', span('ordinal', String(step + 1)), element('h2', {}, title), lost > 0 &&
      span('lost', `${number(lost)} dropped off (${percent(share(lost, before))})`)),
    ...bars);
}

/** @param {Lines} lines @param {Scope} scope */
function draw(lines, {table}) {
  const by = state.get('by');
  const titles = chosenSteps(table).map(({name, where}) =>
    (name === '*' ? 'Any event' : label(name)) + (where ? ` where ${where}` : ''));
  /** @type {Group[]} */
  const groups = [];
  for (let i = 0; i < lines.length; i += titles.length) {
    const counts = lines.slice(i, i + titles.length).map(line => String(line[line.length - 1]));
    groups.push([by ? label(lines[i][0]) : '', counts]);
  }
  if (groups.every(([, counts]) => counts[0] === '0')) return null;

  const last = titles.length - 1;
  const [[, first]] = groups;
  return [
    !by && tiles(['Conversion', percent(share(first[last], first[0]))],
      ['Started', count(first[0], 'row')], ['Finished', count(first[last], 'row')]),
    element('ol', {class: by ? 'funnel split' : 'funnel'},
      ...titles.map((title, step) => stepBars(title, step, groups))),
    by !== '' && dataTable('Steps', [{head: by}, ...numberColumns(...titles, 'Conversion')],
      groups.map(([name, counts]) =>
        [name, ...counts.map(number), percent(share(counts[last], counts[0]))])),
  ];
}

/** @type {View} */
export const funnel = {
  name: 'funnel',
  title: 'Funnels',
  about: 'How many took each step in order, and where the others stopped.',
  render: () => renderInsight({
    usualDays: '90',
    controls: table => [
      stepsField(table),
      choiceField('Within', 'within', [['15m', '15 minutes'], ['1h', '1 hour'], ['1d', '1 day'],
        ['7d', '7 days'], ['14d', '14 days'], ['30d', '30 days'], ['90d', '90 days']], '14d'),
      choiceField('Break down', 'by', [['', 'None'], ...named(table.fields.keys())]),
    ],
    needs: () => ({details: true}),
    command,
    draw,
  }),
};
