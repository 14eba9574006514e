// Putting names and values into filters and shell commands, so that they stay one value.
import {STRAY_BYTES, hexEscape, strayByte} from './format.js';

/** @param {string} text */
export const quoteText = text => `'${text.replaceAll("'", "''")}'`;

/**
 * An event as commands take it.
 * @param {string} name
 * @param {string} properties A filter.
 */
export function quoteEvent(name, properties = '') {
  const event = /^(\*|[A-Za-z_][\w.]*)$/.test(name) ? name : quoteText(name);
  return properties.trim() ? `${event}[${properties}]` : event;
}

/**
 * For bash and zsh.
 * @param {string} word
 */
export function quoteForShell(word) {
  if (/^[\w.:/+-]+$/.test(word)) return word;
  if (/[\p{C}]/u.test(word)) {
    const escaped = word.replace(/['\\]/g, '\\$&')
      .replace(STRAY_BYTES, character => hexEscape(strayByte(character)))
      .replace(/\p{C}/gu, text => [...new TextEncoder().encode(text)].map(hexEscape).join(''));
    return `$'${escaped}'`;
  }
  if (word.includes("'") && !/["$`\\]|![^=]/.test(word)) return `"${word}"`;
  return `'${word.replaceAll("'", "'\\''")}'`;
}
