"use strict";
// Text from the model goes into the page through textContent alone.

const byId = (id) => document.getElementById(id);
const { title, subtitle, nodeWidth, nodes, steps } = JSON.parse(byId("data").textContent);
const BOX = { width: nodeWidth - 16, height: 40 };
const ROW_HEIGHT = 64;
const MARGIN = 24;
const PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b79f00", "#56b4e9"];
const TRANSFER = "transfer";

const sum = (items) => items.reduce((total, item) => total + item.seconds, 0);
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const milliseconds = (seconds) => (seconds * 1e3).toFixed(3);
const percent = (seconds) => ((100 * seconds) / (total || 1)).toFixed(1);
const tail = (text, room) => (text.length > room ? `…${text.slice(1 - room)}` : text);

// An item is a node of the graph, or a step that belongs to none, such as a transfer.
const items = [...nodes];
for (const node of nodes) node.steps = [];
for (const step of steps) {
  if (step.node !== null) nodes[step.node].steps.push(step);
  else items.push({ name: step.name, kind: step.kind ?? step.kernel, backend: step.backend ?? TRANSFER, steps: [step] });
}
for (const item of items) item.seconds = sum(item.steps);
const layers = items.filter((item) => item.backend !== null);
const total = sum(steps);
const slowest = most(nodes.map((node) => node.seconds)) || 1;
const backends = [...new Set(layers.map((item) => item.backend))];
const colour = (item) => `--colour: ${PALETTE[backends.indexOf(item.backend) % PALETTE.length] ?? "#888"}`;

const reach = most(nodes.map((node) => most(node.track.map(Math.abs))));
const size = { width: 2 * (reach + MARGIN) + BOX.width, height: 2 * MARGIN + BOX.height };
size.height += most(nodes.map((node) => node.row)) * ROW_HEIGHT;
const xAt = (node, row) => size.width / 2 + node.track[row - node.row];
const yAt = (row) => MARGIN + row * ROW_HEIGHT;
const view = byId("view");
let scale = 1;
let chosen = [];

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function drawHeader() {
  document.title = `${title}: Ferrule profile`;
  byId("title").textContent = `${title}: ${milliseconds(total)} ms`;
  byId("subtitle").textContent = byId("subtitle").title = subtitle;
  for (const backend of backends) {
    const own = layers.filter((item) => item.backend === backend);
    const count = `${own.length} ${backend === TRANSFER ? "tensor" : "layer"}${own.length === 1 ? "" : "s"}`;
    const text = `${backend}: ${count}, ${milliseconds(sum(own))} ms, ${percent(sum(own))}%`;
    add(byId("legend"), "li", { style: colour(own[0]) }, text);
  }
}

// Down the source's lane, from row `first` to the row above the reader, and then over to the reader.
function route(source, reader, first) {
  let x = xAt(source, first);
  let path = `M${x} ${yAt(first) + BOX.height}`;
  for (let row = first + 1; row <= reader.row; row++) {
    const [next, y] = [xAt(row === reader.row ? reader : source, row), yAt(row)];
    const bend = y - (ROW_HEIGHT - BOX.height) / 2;
    path += `C${x} ${bend} ${next} ${bend} ${next} ${y}${row === reader.row ? "" : `v${BOX.height}`}`;
    x = next;
  }
  return path;
}

function drawEdges() {
  const drawnTo = new Map(); // A lane is drawn once, however many readers branch off it.
  for (const node of nodes.toSorted((a, b) => a.row - b.row)) {
    for (const source of node.sources.map((index) => nodes[index])) {
      add(byId("graph"), "path", { d: route(source, node, drawnTo.get(source) ?? source.row) });
      drawnTo.set(source, node.row - 1);
    }
  }
}

function drawNode(node) {
  const place = `translate(${xAt(node, node.row) - BOX.width / 2} ${yAt(node.row)})`;
  const kind = node.steps.length ? "node" : "node untimed";
  const group = (node.shape = add(byId("graph"), "g", { class: kind, style: colour(node), transform: place }));
  const time = node.steps.length ? `${milliseconds(node.seconds)} ms` : "";
  add(group, "rect", { class: "box", ...BOX, rx: node.backend === null ? 14 : 3 });
  add(group, "rect", { class: "bar", y: BOX.height - 4, height: 4, width: (BOX.width * node.seconds) / slowest });
  add(group, "text", { class: "kind", x: 8, y: 15 }, tail(node.kind, 22));
  add(group, "text", { x: 8, y: 30 }, tail(node.name, 32));
  add(group, "text", { class: "time", x: BOX.width - 6, y: 15 }, time);
  add(group, "title", {}, node.name);
  group.addEventListener("click", () => {
    choose(node);
    node.line?.scrollIntoView({ block: "nearest" });
  });
}

function drawOverview() {
  const overview = byId("overview");
  overview.setAttribute("viewBox", `0 0 1 ${size.height}`);
  for (const node of nodes.filter((node) => node.steps.length)) {
    const y = yAt(node.row) + BOX.height / 2;
    add(overview, "line", { style: colour(node), x2: 0.05 + (0.9 * node.seconds) / slowest, y1: y, y2: y });
  }
  const frame = add(overview, "rect", { width: 1 });
  const follow = () => {
    frame.setAttribute("y", view.scrollTop / scale);
    frame.setAttribute("height", view.clientHeight / scale);
  };
  view.addEventListener("scroll", follow);
  new ResizeObserver(follow).observe(byId("graph"));
  overview.addEventListener("click", (event) => {
    const { top, height } = overview.getBoundingClientRect();
    view.scrollTop = ((event.clientY - top) / height) * size.height * scale - view.clientHeight / 2;
  });
}

function drawList() {
  for (const item of layers.toSorted((a, b) => b.seconds - a.seconds)) {
    const line = (item.line = add(byId("rows"), "tr", { style: colour(item), tabindex: 0, title: item.name }));
    const figures = item.steps.length ? [milliseconds(item.seconds), percent(item.seconds)] : ["", ""];
    for (const text of [tail(item.name, 30), item.kind, item.backend, ...figures]) add(line, "td", {}, text);
    line.addEventListener("click", () => goTo(item));
    line.addEventListener("keydown", (event) => event.key === "Enter" && goTo(item));
  }
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = (item) => {
    const text = [item.name, item.kind, item.backend, ...item.steps.map((step) => step.kernel)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const found = new Set(items.filter(matches));
  for (const item of items) {
    item.line?.toggleAttribute("hidden", !found.has(item));
    item.shape?.classList.toggle("dimmed", !found.has(item));
  }
  const listed = layers.filter((item) => found.has(item));
  const time = `${milliseconds(sum(listed))} ms, ${percent(sum(listed))}%`;
  byId("found").textContent = `${listed.length} of ${layers.length}, slowest first: ${time}`;
}

function facts(item) {
  const rate = (amount, step) => (amount / (step.seconds || Infinity) / 1e9).toFixed(1);
  const speed = (step) => `${rate(step.operations, step)} Gop/s, ${rate(step.nbytes, step)} GB/s`;
  const untimed = item.backend !== null && !item.steps.length;
  return [
    ["Name", item.name],
    ["Kind", item.backend === null ? item.kind : `${item.kind} on ${item.backend}`],
    ...(item.results ?? []).map((type) => ["Gives", type]),
    ...item.steps.map((step) => ["Kernel", `${step.kernel}: ${milliseconds(step.seconds)} ms, ${speed(step)}`]),
    ...(untimed ? [["Time", "None: it is fused into another layer, moves no data, only steers, or did not run."]] : []),
    ...(item.refusals ?? []).map(([backend, why]) => ["Refused", `${backend}: ${why}`]),
  ];
}

function choose(item) {
  for (const element of chosen) element.tagName === "path" ? element.remove() : element.classList.remove("chosen");
  const edges = nodes.flatMap((reader) => reader.sources.map((index) => [nodes[index], reader]));
  const trace = ([source, reader]) => add(byId("graph"), "path", { d: route(source, reader, source.row) });
  chosen = [item.shape, item.line, ...edges.filter((edge) => edge.includes(item)).map(trace)].filter(Boolean);
  for (const element of chosen) element.classList.add("chosen");
  byId("details").replaceChildren();
  for (const [term, text] of facts(item)) {
    add(byId("details"), "dt", {}, term);
    add(byId("details"), "dd", {}, text);
  }
}

function goTo(item) {
  choose(item);
  if (item.shape) centre(xAt(item, item.row), yAt(item.row) + BOX.height / 2);
}

function centre(x, y) {
  view.scrollTo(x * scale - view.clientWidth / 2, y * scale - view.clientHeight / 2);
}

function zoom(factor) {
  const x = (view.scrollLeft + Math.min(view.clientWidth, size.width * scale) / 2) / scale;
  const y = (view.scrollTop + view.clientHeight / 2) / scale;
  scale = Math.min(Math.max(scale * factor, 0.05), 2);
  for (const side of ["width", "height"]) byId("graph").setAttribute(side, size[side] * scale);
  centre(x, y);
}

byId("graph").setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
drawHeader();
drawEdges();
nodes.forEach(drawNode);
drawOverview();
drawList();
filter();
zoom(1);
centre(size.width / 2, 0);
if (layers.length) choose(layers.reduce((a, b) => (b.seconds > a.seconds ? b : a)));

byId("filter").addEventListener("input", filter);
byId("larger").addEventListener("click", () => zoom(1.5));
byId("smaller").addEventListener("click", () => zoom(1 / 1.5));
view.addEventListener("mousemove", (event) => {
  if (event.buttons === 1 && event.target !== view) view.scrollBy(-event.movementX, -event.movementY);
});
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return;
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 300));
});
