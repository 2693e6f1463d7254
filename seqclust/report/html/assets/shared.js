// The data, and the helpers of all charts. Users' text reaches the page only through textContent and fillText.
"use strict";

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const itemCount = data.ids.length;
const TEXT_COLOR = "#1d2329",
  MUTED_COLOR = "#59636d",
  GRID_COLOR = "#e3e7ea";

const getCluster = (node) => data.tree.clusters[node];
const getColor = (cluster) => data.colors.at(cluster); // noise is -1, and its colour is the last
const formatInteger = (value) => value.toLocaleString("en");
const formatNumber = (value) => String(Number(value.toPrecision(3)));
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const getExtent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);

let matches = new Set(); // the items that match the search
const painters = [];
const repaint = () => painters.forEach((paint) => paint());
addEventListener("resize", repaint);

// Registers a canvas to be drawn at the device resolution, and returns the function that redraws it.
function registerChart(canvas, draw) {
  const paint = () => {
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    draw(context, width, height);
  };
  painters.push(paint);
  return paint;
}

function createScale(low, high, from, to) {
  const map = (value) => from + ((value - low) / (high - low || 1)) * (to - from);
  return Object.assign(map, { low, high, from, to });
}

function computeTicks({ low, high, from, to }) {
  if (!(high > low)) return [low];
  const minStep = (high - low) / Math.max(2, Math.abs(to - from) / 60);
  const step = [1, 2, 5, 10]
    .map((factor) => factor * 10 ** Math.floor(Math.log10(minStep)))
    .find((candidate) => candidate >= minStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

function drawText(context, text, x, y, align = "left", color = TEXT_COLOR) {
  context.textAlign = align;
  context.fillStyle = color;
  context.fillText(text, x, y);
}

function truncateText(context, text, width) {
  let truncated = text.slice(0, 120);
  while (truncated.length > 1 && context.measureText(truncated).width > width) truncated = truncated.slice(0, -1);
  return truncated === text ? text : `${truncated.slice(0, -1)}…`;
}

function drawRectangle(context, color, x, y, width, height) {
  context.fillStyle = color;
  context.fillRect(x, y, width, height);
}

function drawXAxis(context, x, top, bottom, title, formatTick = formatNumber) {
  for (const tick of computeTicks(x)) {
    drawRectangle(context, GRID_COLOR, x(tick), top, 1, bottom - top);
    drawText(context, formatTick(tick), x(tick), bottom + 11, "center", MUTED_COLOR);
  }
  drawText(context, title, (x.from + x.to) / 2, bottom + 28, "center");
}

function drawYAxis(context, y, left, right, title, formatTick = formatNumber, tickValues = computeTicks(y)) {
  for (const tick of tickValues) {
    drawRectangle(context, GRID_COLOR, left, y(tick), right - left, 1);
    drawText(context, formatTick(tick), left - 5, y(tick), "right", MUTED_COLOR);
  }
  context.save();
  context.rotate(-Math.PI / 2);
  drawText(context, title, -(y.from + y.to) / 2, 8, "center");
  context.restore();
}

function describeItem(item) {
  const cluster = getCluster(item) < 0 ? "noise" : `cluster ${getCluster(item)}`;
  return [data.ids[item], cluster, data.referenceLabels?.[item]].filter(Boolean).join(" · ");
}

function addTooltip(canvas, getText) {
  const tooltip = getElement("tooltip");
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    tooltip.textContent = getText(event.offsetX, event.offsetY) ?? "";
    tooltip.hidden = !tooltip.textContent;
    tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - tooltip.offsetWidth - 20)}px`;
    tooltip.style.top = `${event.clientY + 14}px`;
  });
}
