"use strict";
// Shows what `columns.rs`, `graphs.rs` and `ranges.rs` worked out. Only the rows in view are in the document, so a
// function of any size answers at once. Nothing here turns text into markup.

const facts = JSON.parse(document.getElementById("facts").textContent);
const { columns, texts } = facts;
const [TEXT, INST, ORIGIN, BLOCK, CHANGE] = [0, 1, 2, 3, 4];
const CHANGES = ["", "added", "edited", "moved", "removed"];
const MARKS = ["", "+", "~", "↕", "−"];
const [ADDED, REMOVED] = [1, 4];
const ROW_HEIGHT = 17;
const CHART_ROWS = 48;

/** The clicked column and row, and for each column the rows that are the same instruction or its kin. */
let choice = null;

function make(parent, tag, attributes = {}, text = "") {
  const isDrawn = tag === "svg" || parent instanceof SVGElement;
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") made.onclick = value;
    else made.setAttribute(name, value);
  }
  made.textContent = text;
  return parent.appendChild(made);
}

function emptied(id) {
  const element = document.getElementById(id);
  element.replaceChildren();
  return element;
}

const rowsWhere = (column, holds) => column.rows.flatMap((row, at) => (holds(row) ? [at] : []));
const isAssembly = column => column.title === "assembly";

// Columns

function addColumn(column, at) {
  const section = make(document.getElementById("columns"), "section", { class: isAssembly(column) ? "narrow" : "" });
  const heading = make(section, "h2", {}, column.title);
  CHANGES.forEach((name, change) => {
    const count = change && rowsWhere(column, row => row[CHANGE] === change).length;
    if (count) make(make(heading, "span", { class: name }), "button", { onclick: () => nextChange(at, change) }, `${count} ${name}`);
  });
  column.section = section;
  column.pane = make(section, "div", { class: "pane" });
  column.sheet = make(column.pane, "div", { style: `height: ${column.rows.length * ROW_HEIGHT}px` });
  column.cited = new Map();
  column.pane.onscroll = () => drawRows(column, at);
  column.pane.onclick = event => {
    const row = event.target.closest(".row");
    if (row) choose(at, Number(row.dataset.row));
  };
}

function drawRows(column, at) {
  if (column.section.hidden) return;
  const first = Math.max(0, Math.floor(column.pane.scrollTop / ROW_HEIGHT) - 8);
  const end = Math.min(column.rows.length, first + Math.ceil(innerHeight / ROW_HEIGHT) + 16);
  column.sheet.replaceChildren();
  for (let index = first; index < end; index++) {
    const row = column.rows[index];
    const states = {
      lit: choice?.lit[at].has(index),
      akin: choice?.origin >= 0 && row[ORIGIN] === choice.origin,
      chosen: choice?.column === at && choice.row === index,
      cited: column.cited.has(index),
    };
    const names = ["row", CHANGES[row[CHANGE]], ...Object.keys(states).filter(name => states[name])];
    const mark = column.firstLine ? `${column.firstLine + index} ` : MARKS[row[CHANGE]];
    const attributes = { class: names.join(" "), style: `top: ${index * ROW_HEIGHT}px`, "data-row": index, "data-mark": mark };
    const line = make(column.sheet, "div", attributes, texts[row[TEXT]]);
    if (states.cited) make(line, "b", {}, (line.title = column.cited.get(index)));
  }
}

function show(at, isShown) {
  columns[at].section.hidden = !isShown;
  columns[at].button.setAttribute("aria-pressed", isShown);
  reveal(at);
}

/** Scrolls a column to the choice, unless that is in view. */
function reveal(at) {
  const column = columns[at];
  if (column.section.hidden) return;
  const akin = () => (choice.origin < 0 ? [] : rowsWhere(column, row => row[ORIGIN] === choice.origin));
  const row = choice && (choice.column === at ? choice.row : [...choice.lit[at]][0] ?? akin()[0]);
  const { pane } = column;
  const top = row == null ? 0 : row * ROW_HEIGHT - pane.scrollTop;
  if (top < 0 || top > pane.clientHeight - ROW_HEIGHT) pane.scrollTop += top - pane.clientHeight / 2;
  drawRows(column, at);
}

function nextChange(at, change) {
  const rows = rowsWhere(columns[at], row => row[CHANGE] === change);
  choose(at, rows.find(row => choice?.column === at && row > choice.row) ?? rows[0]);
}

// Where an instruction came from and what it became

/**
 * Follows instructions across the pass that made `column`. One that the pass removed became those that it added for
 * the same line of input, and the other way round.
 */
function across(column, insts, isForward) {
  const [ends, begins] = isForward ? [REMOVED, ADDED] : [ADDED, REMOVED];
  const [kept, origins] = [new Set(insts), new Set()];
  for (const row of column.rows) {
    if (row[CHANGE] === ends && kept.delete(row[INST]) && row[ORIGIN] >= 0) origins.add(row[ORIGIN]);
  }
  for (const row of column.rows) {
    if (row[CHANGE] === begins && row[INST] >= 0 && origins.has(row[ORIGIN])) kept.add(row[INST]);
  }
  return kept;
}

/** For each column, the rows that are the clicked one at that stage. */
function lineage(at, index) {
  const row = columns[at].rows[index];
  const isLabel = other => other[INST] < 0 && other[BLOCK] === row[BLOCK] && texts[other[TEXT]].startsWith("bb.");
  if (at === 0) return columns.map(column => new Set(rowsWhere(column, other => other[ORIGIN] === index)));
  if (row[INST] < 0) return columns.map(column => new Set(rowsWhere(column, isLabel)));
  const [insts, start] = [[], row[CHANGE] === REMOVED ? at - 1 : at];
  insts[start] = new Set([row[INST]]);
  for (let next = start + 1; next < columns.length; next++) insts[next] = across(columns[next], insts[next - 1], true);
  for (let next = start - 1; next > 0; next--) insts[next] = across(columns[next + 1], insts[next + 1], false);
  const isKin = (other, own) => insts[other[CHANGE] === REMOVED ? own - 1 : own].has(other[INST]);
  return columns.map((column, own) => new Set(rowsWhere(column, other => (own ? isKin(other, own) : other[ORIGIN] === row[ORIGIN]))));
}

function choose(at, row) {
  choice = { column: at, row, origin: columns[at].rows[row][ORIGIN], lit: lineage(at, row) };
  if (columns[at].section.hidden) show(at, true);
  columns.forEach((_, own) => reveal(own));
  drawHistory();
  drawGraph();
  drawRanges();
}

function drawHistory() {
  const pane = emptied("history");
  const entry = (name, text, onclick) => {
    make(pane, "span", {}, name);
    make(pane, onclick ? "button" : "span", onclick ? { onclick } : {}, text);
  };
  if (!choice) return entry("", "Click a line to follow it through the passes.");
  columns.forEach((column, at) => {
    for (const index of [...choice.lit[at]].slice(0, 40)) {
      const row = column.rows[index];
      if (at > 1 && !row[CHANGE] && !isAssembly(column)) continue;
      const name = at === 0 ? `line ${column.firstLine + index}` : `${column.title} ${MARKS[row[CHANGE]]}`;
      entry(name, texts[row[TEXT]].trim().replaceAll("\t", " "), () => choose(at, index));
      if (at === 1 && row[INST] in facts.rules) entry("  by rule", texts[facts.rules[row[INST]]]);
    }
  });
}

// The control-flow graph

function drawGraph() {
  const pane = emptied("graph");
  const near = Math.min(Math.max(choice?.column ?? 1, 1), columns.length - 1);
  const at = isAssembly(columns[near]) ? near - 1 : near;
  const regions = columns[at].graph.map(number => facts.graphs[number]);
  if (!regions.length) return make(pane, "p", { class: "faint" }, "There is no graph at this stage.");
  const block = choice && columns[at].rows[choice.column === at ? choice.row : [...choice.lit[at]][0]]?.[BLOCK];
  const region = regions.find(own => own.nodes.some(node => node.block === block)) ?? regions[0];
  const part = regions.length > 1 ? `, part ${regions.indexOf(region) + 1} of ${regions.length}` : "";
  document.getElementById("graph-title").textContent = `Control flow after ${columns[at].title}${part}`;
  const goTo = to => () => choose(at, columns[at].rows.findIndex(row => row[BLOCK] === to && row[CHANGE] !== REMOVED));

  const points = [...region.nodes.map(node => [node.x + 32, node.y + 11]), ...region.edges.flatMap(edge => edge.points)];
  const [width, height] = [0, 1].map(axis => Math.max(...points.map(point => point[axis])) + 10);
  const svg = make(pane, "svg", { width, height });
  const arrow = make(svg, "marker", { id: "arrow", markerWidth: 6, markerHeight: 6, refX: 6, refY: 3, orient: "auto", markerUnits: "userSpaceOnUse" });
  make(arrow, "path", { d: "M0 0 L6 3 L0 6" });
  for (const { from, to, points } of region.edges) {
    make(svg, "polyline", { class: from === block || to === block ? "edge lit" : "edge", points: points.join(" ") });
  }
  const [all, inside] = [regions.flatMap(own => own.nodes), new Set(region.nodes.map(node => node.block))];
  for (const node of region.nodes) {
    const predecessors = all.filter(other => other.successors.includes(node.block)).map(other => other.block);
    const outside = [predecessors, node.successors].map(blocks => blocks.filter(other => !inside.has(other)));
    const names = `node ${node.block === block ? "lit" : ""} ${outside.flat().length ? "open" : ""}`;
    const group = make(svg, "g", { class: names, transform: `translate(${node.x} ${node.y})`, onclick: goTo(node.block) });
    make(group, "rect", { x: -32, y: -11, width: 64, height: 22, rx: 4 });
    make(group, "text", {}, `bb.${node.block}`);
    if (node.block !== block) continue;
    outside.forEach((blocks, side) => {
      const list = blocks.length && make(pane, "p", {}, side ? "Also goes to" : "Also reached from");
      blocks.forEach(other => make(list, "button", { onclick: goTo(other) }, `bb.${other}`));
    });
    pane.scrollTo(node.x - pane.clientWidth / 2, node.y - pane.clientHeight / 2);
  }
}

// Live ranges, in the rows around the choice

function drawRanges(middle) {
  const pane = emptied("ranges");
  if (!facts.ranges) return make(pane, "p", { class: "faint" }, "No stage has virtual registers without PHIs.");
  const at = facts.ranges.column;
  const column = columns[at];
  const isAkin = row => choice.origin >= 0 && row[ORIGIN] === choice.origin;
  const chosen = choice && (choice.column === at ? choice.row : [...choice.lit[at]][0] ?? rowsWhere(column, isAkin)[0]);
  const count = Math.min(CHART_ROWS, column.rows.length);
  const first = Math.max(0, Math.min((middle ?? chosen ?? 0) - (count >> 1), column.rows.length - count));
  const title = emptied("ranges-title");
  title.append(`Live ranges after ${column.title}`);
  for (const [label, rows] of [["◀ earlier", 0], ["later ▶", count]]) {
    if (count < column.rows.length) make(make(title, "span"), "button", { onclick: () => drawRanges(first + rows) }, label);
  }

  const isInView = ([start, end]) => end > first && start < first + count;
  const ranges = facts.ranges.list.filter(range => range.segments.some(isInView));
  const [left, pitch] = [270, 15];
  const step = Math.max(6, (pane.clientWidth - left - 24) / count);
  const x = row => left + (Math.min(Math.max(row, first), first + count) - first) * step;
  const height = (ranges.length + 1) * pitch + 4;
  const svg = make(pane, "svg", { width: x(Infinity) + 8, height });
  if (chosen != null) make(svg, "rect", { class: "band", x: x(chosen), width: x(chosen + 1) - x(chosen), height });
  for (let index = first, free = 0; index < first + count; index++) {
    const row = column.rows[index];
    if (!texts[row[TEXT]].startsWith("bb.") || row[CHANGE] === REMOVED || x(index) < free) continue;
    make(svg, "text", { class: "faint", x: x(index), y: pitch / 2 }, `bb.${row[BLOCK]}`);
    free = x(index) + 50;
  }
  ranges.forEach((range, index) => {
    const [y, kind] = [(index + 1.5) * pitch, range.isSlot ? "slot" : range.uses.length ? "" : "lane"];
    make(make(svg, "text", { x: 8, y }, `${range.name} `), "tspan", { fill: "var(--faint)" }, range.note);
    for (const [start, end] of range.segments.filter(isInView)) {
      make(svg, "rect", { class: `bar ${kind}`, x: x(start), y: y - 4, width: Math.max(1, x(end) - x(start)), height: 8 });
    }
    for (const [row, writes] of range.uses.filter(([row]) => isInView([row, row + 1]))) {
      const dot = { class: writes ? "use writes" : "use", cx: x(row + (writes ? 0.75 : 0.4)), cy: y, r: 3, onclick: () => choose(at, row) };
      make(make(svg, "circle", dot), "title", {}, texts[column.rows[row][TEXT]].trim());
    }
  });
}

// Findings, and the start

function addFinding({ isError, headline, text, places }) {
  const entry = make(document.getElementById("findings"), "details", { class: isError ? "error" : "" });
  make(entry, "summary", places.length ? { onclick: () => choose(...places[0]) } : {}, headline);
  make(entry, "pre", {}, text);
  places.forEach(([at, row, label], index) => {
    const said = [columns[at].cited.get(row), index ? label : headline].filter(Boolean);
    columns[at].cited.set(row, said.join("; "));
    if (isError) columns[at].button.classList.add("faulty");
  });
}

function addButton({ name, column: at }) {
  const onclick = () => show(at, columns[at].section.hidden);
  const attributes = at == null ? { disabled: "", title: "It changed nothing" } : { onclick };
  const button = make(document.getElementById("passes"), "button", attributes, name);
  if (at != null) columns[at].button = button;
}

function start() {
  const last = columns.length - 1;
  document.title = document.getElementById("title").textContent = `@${facts.function} in ${facts.file}, for ${facts.target}`;
  columns.forEach(addColumn);
  [{ name: "input", column: 0 }, ...facts.passes].forEach(addButton);
  if (isAssembly(columns[last])) addButton({ name: "assembly", column: last });
  facts.findings.forEach(addFinding);
  const fault = facts.findings.find(finding => finding.isError);
  const cited = fault?.places.map(([at]) => at) ?? [];
  const shown = [0, 1, last, ...(fault ? cited : [facts.ranges?.column])];
  columns.forEach((_, at) => show(at, shown.includes(at)));
  if (fault?.places.length) choose(...fault.places[0]);
  else [drawHistory, drawGraph, drawRanges].forEach(draw => draw());
  onresize = () => (columns.forEach(drawRows), drawRanges());
  onkeydown = event => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!step || !columns[choice?.column]?.rows[choice.row + step]) return;
    event.preventDefault();
    choose(choice.column, choice.row + step);
  };
}

start();
