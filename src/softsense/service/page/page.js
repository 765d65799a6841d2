// The operators' page. Names and reasons come from users' files, so they only ever go in as text.

import { drawTrend, spanOptions } from "./trend.js";

const $ = id => document.getElementById(id);
const form = $("lab");
let shown = null, correcting = null, listed = "", recent = [];

async function call(path, body, patience = 10e3) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  const posting = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers, ...posting, signal: AbortSignal.timeout(patience) });
  $("login").hidden = response.status !== 401;
  const answer = await response.json();
  if (answer.detail) throw new Error(answer.detail);
  return answer;
}

const route = (sensor, what) => `sensors/${encodeURIComponent(sensor.name)}/${what}`;
const when = time => typeof time === "string" ? time.slice(0, 19).replace("T", " ") : time === null ? "none" : `row ${time}`;
const inField = time => typeof time === "string" ? time.slice(0, 16) : time;
const outcome = lab => [lab.outcome, lab.reason].filter(Boolean).join(": ");
const isTrouble = lab => ["rejected", "ignored"].includes(lab.outcome);

// As many decimals as the uncertainty warrants.
function figures(sensor) {
  const digits = sensor.std ? Math.min(Math.max(1 - Math.floor(Math.log10(sensor.std)), 0), 12) : 2;
  const show = value => value === null ? "—" : value.toFixed(digits);
  const band = sensor.estimate === null ? "—" : `${show(sensor.lower)} to ${show(sensor.upper)}`;
  return { value: show(sensor.estimate), band, correction: (sensor.correction > 0 ? "+" : "") + show(sensor.correction) };
}

function showStatus(node, status) {
  node.textContent = status;
  node.className = `status ${status}`;
}

function showList(sensors) {
  const list = $("sensors");
  if (list.children.length !== sensors.length) {
    list.replaceChildren(...sensors.map(() => $("sensor").content.firstElementChild.cloneNode(true)));
  }
  sensors.forEach((sensor, i) => {
    const button = list.children[i], [name, status, value, band, reason] = button.children, text = figures(sensor);
    name.textContent = sensor.name;
    showStatus(status, sensor.status);
    value.textContent = `${text.value} ${sensor.unit ?? ""}`;
    band.textContent = sensor.estimate === null ? "" : text.band;
    reason.textContent = [sensor.reason, sensor.frozen && "lab updates are frozen"].filter(Boolean).join("; ");
    button.setAttribute("aria-current", sensor.name === shown.name);
    button.onclick = () => { location.hash = new URLSearchParams({ sensor: sensor.name }); };
  });
}

function showSensor(sensor) {
  if (sensor.name !== shown?.name) {
    form.reset();
    tell("");
    tell("", false, "swapped");
    const seconds = sensor.clock !== "rows" && sensor.period < 60;
    Object.assign(form.elements.sampled_at, { type: sensor.clock === "rows" ? "number" : "datetime-local", step: seconds ? 1 : "" });
    $("span").replaceChildren(...spanOptions(sensor));
  }
  shown = sensor;
  for (const [id, text] of Object.entries(figures(sensor))) $(id).textContent = text;
  $("name").textContent = sensor.name === sensor.target ? sensor.name : `${sensor.name}: ${sensor.target}`;
  $("unit").textContent = sensor.unit ?? "";
  $("time").textContent = when(sensor.time);
  $("reason").textContent = sensor.reason;
  showStatus($("status"), sensor.status);
  $("updates").textContent = sensor.frozen ? "Lab updates are frozen: new results are ignored." : "Lab results correct the estimate.";
  $("updates").className = sensor.frozen ? "warning" : "";
  $("freeze").textContent = sensor.frozen ? "Resume updates" : "Freeze updates";
  $("model").textContent = `${sensor.model.slice(0, 8)}, trained until ${when(sensor.trained_until)}`;
  $("rollback").disabled = !sensor.previous_model;
}

function showResults(labs) {
  recent = labs;
  const rows = labs.slice(-6).reverse(), key = JSON.stringify([shown.name, rows]);
  if (key === listed) return;  // a button must not be replaced while it is being pressed
  listed = key;
  $("results").replaceChildren();
  for (const lab of rows) {
    const row = $("results").insertRow();
    const value = lab.value === null ? "—" : Number(lab.value.toPrecision(6));
    for (const text of [when(lab.sampled_at), value, lab.sample_id, outcome(lab)]) row.insertCell().textContent = text;
    row.cells[3].className = isTrouble(lab) ? "warning" : "";
    const button = (textContent, onclick) => Object.assign(document.createElement("button"), { textContent, onclick });
    row.insertCell().append(button("Correct", () => correct(lab)), " ", button("Withdraw…", () => withdraw(lab)));
  }
}

function tell(text, trouble = false, place = "answer") {
  $(place).textContent = text;
  $(place).className = trouble ? "warning" : "";
}

async function send(what, body) {
  try {
    const answer = [await call(route(shown, what), body)].flat().at(-1);
    if (what === "labs") {
      const value = answer.value ?? "The result";
      tell(`${value} at ${when(answer.sampled_at)}: ${outcome(answer)}`, isTrouble(answer));
      if (!isTrouble(answer)) form.reset();  // otherwise it stays, to be put right
    } else {
      tell(what === "reset" ? "Reset. It takes effect at the next reading." : "");
    }
  } catch (error) {
    tell(`Not confirmed. ${error.message}`, true);
  }
  await refresh();
}

async function swap(what, question) {
  const sensor = shown, say = (text, trouble) => tell(`${sensor.name}: ${text}`, trouble, "swapped");
  if (!confirm(question)) return;
  say("warming the model up. The present one runs meanwhile.");
  try {
    const { model } = await call(route(sensor, what), {}, 1800e3);
    say(model === sensor.model ? "the file holds the model that is already running." : `now running ${model.slice(0, 8)}.`);
  } catch (error) {
    say(`not confirmed. ${error.message}`, true);
  }
  await refresh();
}

function correct(lab) {
  const { sampled_at, value, sample_id } = form.elements;
  sampled_at.value = inField(lab.sampled_at);
  sample_id.value = lab.sample_id ?? "";
  correcting = { typed: sampled_at.value, exact: lab.sampled_at, id: lab.sample_id };  // the field drops seconds, and the zone
  value.focus();
}

function withdraw({ sampled_at, sample_id }) {
  if (confirm(`Withdraw the result sampled at ${when(sampled_at)}?`)) send("labs", { sampled_at, sample_id, value: null });
}

form.onsubmit = event => {
  event.preventDefault();
  const { sampled_at, value, sample_id } = Object.fromEntries(new FormData(form));
  const [, beyond, text] = value.trim().match(/^([<>]?)\s*(.*)/), number = Number(text.replace(",", "."));
  if (!text || !Number.isFinite(number)) return tell(`"${value}" is not a number.`, true);
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(text)) return tell(`"${text}" could be ${number} or ${text.replace(",", "")}. Type one of those.`, true);
  const ahead = shown.time !== null && (shown.clock === "rows" ? Number(sampled_at) > shown.time : sampled_at > shown.time);
  if (ahead && !confirm(`That is later than the last reading, at ${when(shown.time)}. Is the sampling time right?`)) return;
  const time = sampled_at === correcting?.typed ? correcting.exact : sampled_at;
  const id = sample_id.trim() || null, same = other => other?.toLowerCase() === id?.toLowerCase();
  const owner = id && !same(correcting?.id) && recent.find(lab => same(lab.sample_id) && `${inField(lab.sampled_at)}` !== `${inField(time)}`);
  if (owner && !confirm(`${id} is the sample taken at ${when(owner.sampled_at)}. Replace that result?`)) return;
  // Only an id would tell the service that a result at another time is the same one.
  const moved = correcting && !correcting.id && time !== correcting.exact;
  const withdrawals = moved && confirm(`Withdraw the result at ${when(correcting.exact)}, in favour of this one?`) ? [{ sampled_at: correcting.exact, value: null }] : [];
  // As in lab files, a result below a limit counts as half of it, and one above as the limit.
  send("labs", [...withdrawals, { sampled_at: time, value: beyond === "<" ? number / 2 : number, sample_id: id }]);
};
// The browser's picker would start from today, which the sensor's clock need not be near.
form.elements.sampled_at.onfocus = ({ target }) => { target.value ||= inField(shown.time); };
form.onreset = () => { correcting = null; };
$("freeze").onclick = () => send(shown.frozen ? "unfreeze" : "freeze", {});
$("reset").onclick = () => confirm(`Forget every lab result that ${shown.name} has learned since training?`) && send("reset", {});
$("reload").onclick = () => swap("reload", `Switch ${shown.name} to the model that its file now holds?`);
$("rollback").onclick = () => swap("rollback", `Switch ${shown.name} back to the model that it ran before?`);
$("login").onsubmit = event => {
  event.preventDefault();
  sessionStorage.token = event.target.elements.token.value.replace(/[^ -~]/g, "");
  refresh();
};

let sensors = [], latest = 0;

function showAll() {
  const wanted = new URLSearchParams(location.hash.slice(1)).get("sensor");
  showSensor(sensors.find(sensor => sensor.name === wanted) ?? sensors[0]);
  showList(sensors);
}

async function refresh() {
  const turn = ++latest;
  let alarm;
  try {
    const [all, health] = await Promise.all([call("sensors"), call("health")]);
    if (turn !== latest) return;
    sensors = all;
    $("screen").hidden = false;
    showAll();
    const minutes = $("span").value;
    const { estimates, labs } = await call(route(shown, `trend?hours=${minutes / 60}`));
    if (turn !== latest) return;
    drawTrend($("trend"), shown, estimates, labs, minutes);
    showResults(labs);
    alarm = health.faults.join(". ");
  } catch {
    // A value that nobody is keeping up must not go on looking good.
    sensors = sensors.map(sensor => ({ ...sensor, estimate: null, correction: null, status: "bad", reason: "no contact with the service" }));
    if (sensors.length) showAll();
    alarm = !$("login").hidden ? sessionStorage.token && "That token was refused." : "No contact with the service. Trying again.";
  }
  $("alarm").textContent = alarm;
  $("alarm").hidden = !alarm;
}

$("span").onchange = window.onhashchange = refresh;
for (;;) {
  await refresh();
  await new Promise(resume => setTimeout(resume, 1000));
}
