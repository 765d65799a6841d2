// Draws the charts, and fits them and the tables to the width of the screen or of the paper.

const TOOLS = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
const SYMBOLS = {circle: "●", diamond: "◆", square: "■"};
const DASHES = {solid: "━━", dash: "– –", dot: "····"};
const charts = JSON.parse(document.getElementById("charts").textContent);
const plots = [...document.querySelectorAll(".plot")];

// The cells of a table that is too wide are set under each other, so that none is cut off.
function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth);
  }
}

function legendSymbol({type, fill, stackgroup, meta, mode, line, marker}) {
  if (type === "bar" || fill || stackgroup || meta) return "▇";
  if (mode === "markers") return SYMBOLS[marker.symbol] ?? "✖";
  return DASHES[line.dash];
}

// Plotly's own legend would take half of a narrow chart, so it is set as text above the chart.
function addLegend(plot, traces) {
  const legend = Object.assign(document.createElement("div"), {className: "legend"});
  for (const [i, trace] of traces.entries()) {
    if (!(trace.x.bdata ?? trace.x).length) continue; // An array of numbers arrives as `bdata`.
    const symbol = Object.assign(document.createElement("span"), {textContent: legendSymbol(trace)});
    symbol.style.color = (trace.line ?? trace.marker).color;
    const entry = legend.appendChild(document.createElement("button"));
    entry.append(symbol, ` ${trace.name}`);
    entry.onclick = () => Plotly.restyle(plot, {visible: !entry.classList.toggle("faint")}, [i]);
  }
  (plot.closest("#trends") ?? plot).before(legend);
}

function fitPage() {
  fitTables();
  for (const plot of plots) {
    if (plot.clientWidth !== plot.layout.width) Plotly.relayout(plot, {width: plot.clientWidth});
  }
}

fitTables();
for (const plot of plots) {
  const {data, layout} = charts[plot.id];
  const hasTools = plot.classList.contains("tools");
  if (layout.showlegend) addLegend(plot, data);
  layout.showlegend = false;
  layout.width = plot.clientWidth;
  // A finger that is dragged over a chart scrolls the page, until a tool is chosen.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  if (plot.classList.contains("timed")) {
    // Plotly still reports the point under the pointer, but the label is drawn by trend.js.
    layout.hoverdistance = 5;
    for (const trace of data) if (trace.hoverinfo !== "skip") trace.hoverinfo = "none";
  }
  Plotly.newPlot(plot, data, layout, {
    displaylogo: false, displayModeBar: hasTools, modeBarButtons: TOOLS, doubleClick: "reset", showTips: false,
  });
}

addEventListener("resize", fitPage);
// A browser does not redraw charts for its printer, so the page takes the paper's width before it is printed.
for (const [event, onPaper] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(event, () => {
    document.body.classList.toggle("paper", onPaper);
    fitPage();
  });
}
