// Form controls. Those named after a parameter read and write it in the address.
import {box, element, icon, span} from './dom.js';
import {label} from './format.js';
import * as state from './state.js';

/** @typedef {[value: string, text: string][]} Choices */

/** @param {Iterable<string>} names @returns {Choices} */
export const named = names => [...names].map(name => [name, label(name)]);

/**
 * @param {string} title
 * @param {Choices} choices
 * @param {string} chosen It is offered even if it is none of the choices.
 * @param {(value: string) => void} onChange
 */
export function dropdown(title, choices, chosen, onChange) {
  const offered = choices.some(([value]) => value === chosen) ? choices
    : [...choices, ...named([chosen])];
  /** @type {HTMLSelectElement} */
  const select = element('select', {'aria-label': title, 'change': () => onChange(select.value)},
    ...offered.map(([value, text]) => element('option', {value}, text)));
  select.value = chosen;
  return select;
}

/** @param {string} title @param {...Content} controls */
export const field = (title, ...controls) => box('field', span('caption', title), ...controls);

/** @param {string} title @param {string} name @param {Choices} choices */
export function choiceField(title, name, choices, fallback = choices[0][0]) {
  const chosen = state.get(name, fallback);
  return field(title, dropdown(title, choices, chosen, value => state.set({[name]: value})));
}

/**
 * Radio buttons in a row.
 * @param {string} title
 * @param {string} name
 * @param {Choices} choices
 */
export function segments(title, name, choices, fallback = choices[0][0]) {
  const chosen = state.getChoice(name, choices.map(([value]) => value), fallback);
  return element('div', {'class': 'segments', 'role': 'radiogroup', 'aria-label': title},
    ...choices.map(([value, text]) => element('label', {}, element('input', {
      type: 'radio', name, value, checked: value === chosen,
      change: () => state.set({[name]: value}),
    }), text)));
}

/** @param {string} iconName @param {string} text @param {() => unknown} click */
export function button(iconName, text, click) {
  return element('button', {type: 'button', click}, icon(iconName), text);
}

/**
 * A button whose text only shows as a tip.
 * @type {typeof button}
 */
export function iconButton(iconName, text, click) {
  return element('button', {'type': 'button', 'class': 'plain', 'title': text, 'aria-label': text,
    click}, icon(iconName));
}
