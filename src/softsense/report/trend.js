// Keeps the trends on one time axis, and gives the status and its reason at the time that is pointed at.
// A time here is a number on Plotly's linear scale: a row number, or milliseconds on the plant's clock.

const STATUSES = ["good", "uncertain", "bad"]; // From the best to the worst.
const NEAR_PIXELS = 2; // A run can be narrower than a pixel, so a worse status this near is named too.
const LABEL_OFFSET = 16; // The pixels between the pointer and its label.

const trend = document.getElementById("trend");
const inputTrends = [...document.querySelectorAll("#trends .plot:not(#trend)")];
const label = document.getElementById("pointer-label");
const timeAxis = plot => plot._fullLayout.xaxis;
const visibleTimes = plot => timeAxis(plot).range.map(end => timeAxis(plot).r2l(end));

// See `packed_runs` in statuses.py for the format.
async function unpackRuns() {
  const bytes = Uint8Array.from(atob(document.getElementById("runs").textContent), each => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const {pauses, lengths, codes, words} = await new Response(stream).json();
  let end = 0;
  return codes.map((code, i) => {
    const start = end + pauses[i];
    end = start + lengths[i];
    const [status, reason] = words[code];
    return {start, end, status, reason};
  });
}

function shareTimeAxis() {
  const differ = (one, other) => String(visibleTimes(one)) !== String(visibleTimes(other));
  function followTrend() {
    const {l, r} = trend._fullLayout._size;
    for (const plot of inputTrends) {
      if (differ(plot, trend) || plot.layout.margin.l !== l || plot.layout.margin.r !== r) {
        Plotly.relayout(plot, {"xaxis.range": [...timeAxis(trend).range], "margin.l": l, "margin.r": r});
      }
    }
  }
  followTrend();
  trend.on("plotly_relayout", followTrend);
  for (const plot of inputTrends) {
    plot.on("plotly_relayout", change => {
      const byReader = !("margin.l" in change);
      if (byReader && differ(plot, trend)) Plotly.relayout(trend, {"xaxis.range": [...timeAxis(plot).range]});
    });
  }
  for (const button of document.querySelectorAll("[data-view]")) {
    button.onclick = () => Plotly.relayout(trend, {"xaxis.range": JSON.parse(button.dataset.view)});
  }
}

// A strip with very many changes arrives coarse. It is drawn exactly once few enough of them are in view.
function refineStripOnZoom(runs) {
  const strips = STATUSES.map(status => trend.data.findIndex(trace => trace.meta === status));
  const coarse = {x: strips.map(i => trend.data[i].x), y: strips.map(i => trend.data[i].y)};
  const {mostSegments, testStart} = trend.parentElement.dataset;
  const axis = timeAxis(trend), first = axis.d2l(testStart);
  const tested = runs.filter(run => run.end > first);
  if (tested.length <= mostSegments) return;
  trend.on("plotly_relayout", () => {
    const [from, to] = visibleTimes(trend);
    const inView = tested.filter(run => run.end > from && run.start < to);
    const byStatus = STATUSES.map(status => inView.filter(run => run.status === status));
    const exact = {
      x: byStatus.map(some => some.flatMap(run => [run.start, run.end, run.end].map(time => axis.l2d(time)))),
      y: byStatus.map(some => some.flatMap(() => [0, 0, null])),
    };
    Plotly.restyle(trend, inView.length <= mostSegments ? exact : coarse, strips);
  });
}

function timeText(axis, time) {
  if (axis.type !== "date") return `row ${Math.floor(time).toLocaleString("en")}`;
  return new Date(time).toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, "");
}

function pointText(point, axis) {
  // A suspect result has a text, which is escaped for Plotly.
  const value = point.text
    ? new DOMParser().parseFromString(point.text, "text/html").body.textContent
    : Number(point.y.toPrecision(6));
  const time = point.data.mode === "markers" ? "" : ` at ${timeText(axis, axis.d2l(point.x))}`;
  return `${point.data.name}${time}: ${value}`;
}

function paragraph(text, className) {
  return Object.assign(document.createElement("p"), {textContent: text, className});
}

function runParagraph(run, opening = "") {
  const words = `${opening}${run.status}${run.reason ? ": " : ""}${run.reason}`;
  return paragraph(words[0].toUpperCase() + words.slice(1), `status ${run.status}`);
}

function describeTime(runs, axis, time) {
  const reach = NEAR_PIXELS * Math.abs(axis.p2l(1) - axis.p2l(0));
  const near = runs.filter(run => run.end > time - reach && run.start <= time + reach);
  // There are two runs in the hour that is repeated when the clocks go back.
  const here = near.filter(run => run.start <= time && time < run.end);
  const lines = [paragraph(timeText(axis, time), "time"), ...here.map(run => runParagraph(run))];
  if (!here.length) return [...lines, paragraph("The export has no rows here.", "status")];
  const severity = run => STATUSES.indexOf(run.status);
  const worst = near.reduce((one, other) => (severity(other) > severity(one) ? other : one), here[0]);
  if (!here.includes(worst)) {
    const nearby = runParagraph(worst, `Close by, from ${timeText(axis, worst.start)}, `);
    nearby.className = "nearby";
    lines.push(nearby);
  }
  return lines;
}

function placeLabel({clientX, clientY}) {
  const {clientWidth, clientHeight} = document.documentElement;
  const fitsBelow = clientY + LABEL_OFFSET + label.offsetHeight < clientHeight;
  const left = Math.min(clientX + LABEL_OFFSET, clientWidth - label.offsetWidth);
  const top = fitsBelow ? clientY + LABEL_OFFSET : clientY - LABEL_OFFSET - label.offsetHeight;
  label.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

function hideLabel() {
  document.body.classList.remove("pointing");
}

function labelOnPointing(plot, runs) {
  let pointer = null, point = null;
  function show() {
    const axis = timeAxis(plot), box = plot.getBoundingClientRect(), {t, h} = plot._fullLayout._size;
    const x = pointer.clientX - box.left - axis._offset, y = pointer.clientY - box.top - t;
    if (x < 0 || x > axis._length || y < 0 || y > h) return hideLabel();
    // On a lab result, the status is that at its sampling time.
    const time = point?.data.mode === "markers" ? axis.d2l(point.x) : axis.p2l(x);
    label.replaceChildren(...describeTime(runs, axis, time));
    if (point) label.append(paragraph(pointText(point, axis), "point"));
    document.body.classList.add("pointing");
    placeLabel(pointer);
    const cursor = plot.closest("#trends") ? `${axis._offset + axis.l2p(time)}px` : "-100vw";
    document.getElementById("trends").style.setProperty("--cursor", cursor);
  }
  for (const event of ["pointermove", "pointerdown"]) {
    plot.addEventListener(event, moved => {
      if (event === "pointerdown" && moved.pointerType !== "mouse") point = null;
      pointer = moved;
      show();
    });
  }
  // A finger leaves as soon as it is lifted, so its label stays until the page is scrolled.
  plot.addEventListener("pointerleave", left => {
    if (left.pointerType !== "mouse") return;
    pointer = null;
    hideLabel();
  });
  plot.on("plotly_hover", ({points}) => { point = points[0]; if (pointer) show(); });
  plot.on("plotly_unhover", () => { point = null; if (pointer) show(); });
}

shareTimeAxis();
addEventListener("scroll", hideLabel);
unpackRuns().then(runs => {
  refineStripOnZoom(runs);
  for (const plot of document.querySelectorAll(".timed")) labelOnPointing(plot, runs);
  label.dataset.ready = "";
});
