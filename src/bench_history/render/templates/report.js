"use strict";

const data = JSON.parse(document.getElementById("chart-data").textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const tone = (direction) => colour({ worse: "bad", better: "good" }[direction] || "quiet");

// Plotly reads tags in its labels, so every name goes through here.
const asText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const tip = (title, ...lines) => [`<b>${asText(shortened(title, 90))}</b>`, ...lines.filter(Boolean).map(asText)].join("<br>");

// Names often differ only at their end, so the middle is what goes.
function shortened(text, most) {
  const letters = [...text];
  const half = Math.floor(most / 2);
  return letters.length <= most ? text : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

function nameAxis(element, names) {
  const most = Math.max(19, Math.floor(element.clientWidth / 24));
  return {
    tickvals: names.map((_, index) => index),
    ticktext: names.map((name) => `${asText(shortened(name, most))} `),
    range: [names.length - 0.5, -0.5],
    showgrid: false,
  };
}

function runAxis(trend, ticks) {
  const last = trend.runs.length - 1;
  const stride = Math.max(1, Math.ceil(last / ticks));
  const places = trend.runs.map((_, place) => place).filter((place) => (last - place) % stride === 0);
  const agree = (length) => trend.dates[0].slice(0, length) === trend.dates[last].slice(0, length);
  // The time within one day, the day within one year, and otherwise the whole date.
  const part = agree(10) ? [11] : agree(4) ? [5, 10] : [0, 10];
  const label = (place) => trend.dates[place].slice(...part);
  return { tickvals: places, ticktext: places.map(label), tickangle: 0, showgrid: false };
}

function draw(element, traces, { xaxis, yaxis, ...layout }) {
  const axis = { fixedrange: true, ticks: "", automargin: true, zeroline: false, gridcolor: colour("line") };
  const base = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("ink") }, align: "left" },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 8, r: 12, t: 8, b: 24 },
    showlegend: false,
    dragmode: false,
  };
  const axes = { xaxis: { ...axis, ...xaxis }, yaxis: { ...axis, ...yaxis } };
  element.style.height = `${layout.height}px`;
  return Plotly.react(element, traces, { ...base, ...layout, ...axes }, { displayModeBar: false, responsive: true });
}

function drawDeltas(element) {
  const rows = data.deltas;
  const symbol = (row) => {
    if (row.evidence === "worse" || row.evidence === "better") return row.delta < 0 ? "triangle-left" : "triangle-right";
    return row.evidence === "unchanged" ? "square" : "circle-open";
  };
  const traces = rows.map((row, index) => ({
    x: [row.delta],
    y: [index],
    mode: "markers",
    marker: { symbol: symbol(row), size: symbol(row).startsWith("triangle") ? 14 : 10, color: tone(row.evidence), line: { width: symbol(row).endsWith("open") ? 2 : 0 } },
    error_x: { array: [row.interval[1] - row.delta], arrayminus: [row.delta - row.interval[0]], color: tone(row.evidence), thickness: 1.5 },
    hovertext: [tip(row.model, ...row.tip)],
    hoverinfo: "text",
  }));
  const title = data.lowerIsBetter ? "← better · worse →" : "← worse · better →";
  return draw(element, traces, {
    height: 70 + 30 * rows.length,
    xaxis: { zeroline: true, zerolinecolor: colour("quiet"), rangemode: "tozero", tickangle: 0, title: { text: title, font: { size: 12 } } },
    yaxis: nameAxis(element, rows.map((row) => row.model)),
  });
}

function drawTrend(element, trend) {
  const line = {
    y: trend.scores,
    mode: "lines+markers",
    line: { color: colour("accent"), width: 2 },
    marker: {
      symbol: trend.setChanges.map((change) => (change ? "diamond" : "circle")),
      size: trend.setChanges.map((change) => (change ? 10 : trend.runs.length > 60 ? 2 : 5)),
      opacity: 1,
      line: { width: 0 },
    },
    hovertext: trend.runs.map((run, at) => tip(run, trend.dates[at], `${data.measure} ${+trend.scores[at].toPrecision(4)}`, trend.setChanges[at])),
    hoverinfo: "text",
  };
  const across = (step) => ({ x0: step.at - 0.5, x1: step.at - 0.5, yref: "paper", y0: 0, y1: 1 });
  return draw(element, [line], {
    height: 160,
    margin: { l: 8, r: 18, t: 22, b: 22 },
    hovermode: "x",
    xaxis: runAxis(trend, 3),
    yaxis: { nticks: 5, range: commonRange },
    shapes: trend.steps.map((step) => ({ type: "line", ...across(step), line: { color: tone(step.direction), width: 1.5, dash: "dash" } })),
    annotations: trend.steps.map((step) => ({
      x: step.at - 0.5,
      yref: "paper",
      y: 1,
      yanchor: "bottom",
      showarrow: false,
      text: `${step.up ? "▲" : "▼"}${trend.steps.length > 3 ? "" : ` ${step.delta}`}`,
      font: { color: tone(step.direction), size: 11 },
    })),
  });
}

// One scale for all models, so that a flat line is not magnified into drama.
const everyScore = data.trends.flatMap((trend) => trend.scores).sort((a, b) => a - b);
const padding = (everyScore.at(-1) - everyScore[0]) * 0.1 || 0.05;
const commonRange = [everyScore[0] - padding, everyScore.at(-1) + padding];

function drawHeat(element) {
  const trend = data.trends[document.getElementById("heat-model").value];
  const heat = trend.heat;
  const left = heat.leftOut ? ` Left out: the other ${heat.leftOut.toLocaleString("en")}.` : "";
  document.getElementById("heat-note").textContent = `Worst first; darker is worse, and grey has no score.${left}`;
  const map = {
    type: "heatmap",
    z: heat.scores,
    zmin: heat.range[0],
    zmax: heat.range[1],
    colorscale: [[0, "#67130f"], [0.35, "#c9553a"], [0.7, "#f3c392"], [1, "#fbf6ec"]],
    reversescale: data.lowerIsBetter,
    colorbar: { orientation: "h", thickness: 8, len: 160, lenmode: "pixels", x: 1, xanchor: "right", y: 1, outlinewidth: 0, nticks: 3 },
    xgap: trend.runs.length > 60 ? 0 : 1,
    ygap: 1,
    texttemplate: element.clientWidth / trend.runs.length > 60 ? "%{z:.2f}" : "",
    textfont: { size: 11 },
    hovertext: heat.scores.map((row, at) => row.map((score, run) => tip(heat.scenarios[at], trend.runs[run], `${data.measure} ${score}`))),
    hoverinfo: "text",
    hoverongaps: false,
  };
  return draw(element, [map], {
    plot_bgcolor: "#d3d7de",
    height: 90 + 22 * heat.scenarios.length,
    xaxis: runAxis(trend, element.clientWidth > 600 ? 10 : 2),
    yaxis: nameAxis(element, heat.scenarios),
  });
}

function sortBy(table, header) {
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  table.querySelectorAll("thead th").forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const order = new Intl.Collator(undefined, { numeric: true });
  const compare = (one, other) => {
    const [a, b] = [one, other].map((row) => row.cells[header.cellIndex]);
    if (a.dataset.value === "" || b.dataset.value === "") return (a.dataset.value === "") - (b.dataset.value === "");
    const difference = "value" in a.dataset ? a.dataset.value - b.dataset.value : order.compare(a.textContent, b.textContent);
    return ascending ? difference : -difference;
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

function filter(input) {
  const words = input.value.toLowerCase().split(/\s+/);
  const rows = [...document.getElementById(input.dataset.filters).tBodies[0].rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById(`${input.dataset.filters}-count`).textContent = `${shown} of ${rows.length} rows`;
}

for (const table of document.querySelectorAll("table.sortable")) {
  table.querySelectorAll("thead th").forEach((header) => header.addEventListener("click", () => sortBy(table, header)));
}
for (const input of document.querySelectorAll("[data-filters]")) {
  input.addEventListener("input", () => filter(input));
  filter(input);
}

const drawn = [...document.querySelectorAll(".trend")].map((element, index) => drawTrend(element, data.trends[index]));
if (data.deltas.length) drawn.push(drawDeltas(document.getElementById("deltas")));
if (data.trends.length) {
  const heat = document.getElementById("heat");
  drawn.push(drawHeat(heat));
  document.getElementById("heat-model").addEventListener("change", () => drawHeat(heat));
}
Promise.all(drawn).then(() => document.body.classList.add("drawn"));
