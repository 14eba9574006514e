// Shows the view that the address names, beside the list of views and the choice of table.
import {cancelRequests, isCancellation, keepToken} from './api.js';
import {describeServer, server, tableNames} from './catalog.js';
import {dropdown, field, named} from './controls.js';
import {box, byId, element, fill, icon, span} from './dom.js';
import {label} from './format.js';
import {errorState, loadingState} from './panel.js';
import * as state from './state.js';
import {bitmaps} from './views/bitmaps.js';
import {funnel} from './views/funnel.js';
import {lifecycle} from './views/lifecycle.js';
import {retention} from './views/retention.js';
import {rows} from './views/rows.js';
import {stickiness} from './views/stickiness.js';
import {tables} from './views/tables.js';
import {trend} from './views/trend.js';

const VIEWS = [tables, trend, retention, funnel, lifecycle, stickiness, rows, bitmaps];

/** The parameters that go along from one view to the next. */
const SHARED = ['table', 'filter', 'days', 'from', 'to'];

const currentView = () => VIEWS.find(({name}) => name === state.get('view')) || tables;

function showLinks() {
  const shared = Object.fromEntries(SHARED.map(name => [name, state.get(name)]));
  VIEWS.forEach((view, i) => {
    const link = byId('views').children[i];
    link.setAttribute('href', state.link({view: view.name, ...shared}, new URLSearchParams()));
    link.setAttribute('aria-current', view === currentView() ? 'page' : 'false');
  });
}

async function showPicker() {
  const names = await tableNames().catch(() => []);  // The view of the tables shows the error.
  const chosen = state.get('table', names[0]);
  const picker = dropdown('Table', named(names), chosen, table => {
    location.hash = state.link({view: currentView().name, table}, new URLSearchParams());
  });
  picker.id = 'table';
  fill(byId('picker'), [chosen !== '' && field('Table', picker)]);
}

async function show() {
  keepToken();
  cancelRequests();
  state.watch(() => {});
  showLinks();
  const view = currentView();
  const content = box('content', loadingState());
  const main = byId('main');
  if (main.contains(document.activeElement)) main.focus();
  document.title = `${view.title} · roarkv`;
  fill(main, [box('title', element('h1', {}, view.title), element('p', {}, view.about)), content]);
  try {
    await describeServer();
    fill(byId('server'), [span('', label(server.address)), span('badge', 'read-only')]);
    tableNames(view === tables);
    showPicker();
    fill(content, await view.render());
  } catch (error) {
    if (!isCancellation(error)) fill(content, [box('card', errorState(error, show))]);
  }
}

fill(byId('views'), VIEWS.map(({name, title}) => element('a', {}, icon(name), title)));
window.addEventListener('hashchange', show);
window.addEventListener('statechange', showLinks);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', show);
show();
