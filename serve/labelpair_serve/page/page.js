const byId = (id) => document.getElementById(id);
let key = "";

const NONE_FITS = "(none fits)";
const DOUBTS = {
  no_fit: "The text is a placeholder, or in another language or field than the model's own texts.",
  unchecked: "This model has no labelled rows to check its answers on, so its scores are estimates.",
};

/** Strings among the children become text nodes, so nothing here is ever read as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function call(route, body) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(route, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    .catch(() => { throw new Error("The server does not answer. Check that it is still running."); });
  byId("unlock").hidden = response.status !== 401;
  if (response.status === 401) throw new Error(key ? "That key is wrong." : "This server needs its API key.");
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

async function showingProblems(action) {
  byId("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    Object.assign(byId("problem"), { textContent: error.message, hidden: false });
  }
}

function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = form.querySelector("button");
    button.disabled = true;
    await showingProblems(() => action(Object.fromEntries(new FormData(form))));
    button.disabled = false;
  });
}

function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", {}, heading)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

function scoreCell(score) {
  if (score === null) return element("td", { className: "score faint", title: "Not reranked" }, "–");
  return element("td", { className: "score" }, score.toFixed(2), element("progress", { value: score }));
}

function candidateRow(score, evidence, isAnswer) {
  const { label, name, recall_score, rerank_score, rule, codes, keywords, examples } = evidence;
  const cited = examples.map(({ title, similarity }) =>
    element("li", {}, element("span", { className: "faint" }, `${similarity.toFixed(2)} `), title));
  return element("tr", { className: isAnswer ? "answer" : "" },
    element("td", {}, nameOf(evidence), element("div", { className: "faint" }, name && name !== label ? label : "")),
    ...[score, recall_score, rerank_score].map(scoreCell),
    element("td", {}, ...[...new Set([...rule, ...codes, ...keywords])].map((word) => element("mark", {}, word))),
    element("td", {}, element("ul", {}, ...cited)));
}

const nameOf = ({ label, name }) => name || label;

async function label(record, rerank) {
  byId("labelled").replaceChildren();
  const { results: [prediction] } = await call("v1/classify", { inputs: [record], rerank, evidence: true });
  if (prediction.stage === "skipped") throw new Error("There is no text to label. Paste one first.");
  const { labels, doubt } = prediction;
  const isDeclined = doubt === "no_fit" && !labels.length;
  const isAnswer = ({ label }) => labels.includes(label) || (label === NONE_FITS && !labels.length && !isDeclined);
  const named = prediction.evidence.filter(({ label }) => labels.includes(label)).map(nameOf).join(", ");
  const answer = named || (isDeclined ? "Declined" : "No label fits");
  const rows = prediction.evidence.map((evidence, place) =>
    candidateRow(prediction.candidates[place].score, evidence, isAnswer(evidence)));
  byId("labelled").append(
    element("p", { className: "faint" }, "Answer"), element("h3", {}, answer),
    element("p", { className: "doubt", hidden: !doubt }, doubt ? `Needs review. ${DOUBTS[doubt]}` : ""));
  // A declined text's scores mean nothing, however high.
  if (!isDeclined) {
    byId("labelled").append(table(["Label", "Final", "Recall", "Reranker", "Terms and codes found", "Nearest examples"], rows));
  }
}

async function rerank({ query, documents }) {
  byId("reranked").replaceChildren();
  const { results } = await call("v1/rerank", { query, documents: documents.split("\n").filter((line) => line.trim()) });
  const rows = results.map((result) =>
    element("tr", {}, scoreCell(result.relevance_score), element("td", {}, result.document.text)));
  byId("reranked").append(table(["Score", "Candidate"], rows));
}

function field(name, place, names) {
  const isLong = name === "abstract" || place === names.length - 1;
  return element("label", {}, name, isLong ? element("textarea", { name, rows: 6 }) : element("input", { name }));
}

let info;

async function start() {
  info = await call("info");
  byId("model").textContent = info.model_id;
  byId("labelling").hidden = !info.labelling;
  byId("reranking").hidden = !info.model_type.reranker;
  byId("fields").replaceChildren(...(info.labelling?.fields ?? []).map(field));
  if (info.labelling?.codes) {
    const input = element("input", { name: "codes", placeholder: "B64D27/24; H02J7/00" });
    byId("fields").append(element("label", {}, "IPC and CPC codes", input));
  }
}

onSubmit(byId("unlock"), (form) => { key = form.key.trim(); return start(); });
onSubmit(document.querySelector("#labelling form"), (record) => label(record, info.labelling.reranker ? "always" : "auto"));
onSubmit(document.querySelector("#reranking form"), rerank);
showingProblems(start);
