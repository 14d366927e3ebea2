// Renders the searchable item list. Data enters the page only through textContent, never as HTML.
const ROWS_PER_PAGE = 100;

const runSelect = document.getElementById("run-select");
const outcomeFilter = document.getElementById("outcome-filter");
const searchInput = document.getElementById("search-input");
const matchCount = document.getElementById("match-count");
const itemList = document.getElementById("item-list");
const showMoreButton = document.getElementById("show-more");

// One listing per run, as built by item_listing.py.
const listings = JSON.parse(document.getElementById("listings").textContent);
let matchingIndices = [];
let latestSearchId = 0;

function getSelectedListing() {
  return listings[runSelect.selectedIndex];
}

function createElement(tagName, textContent = "", className = "") {
  return Object.assign(document.createElement(tagName), { textContent, className });
}

function decodeChunk(base64Text) {
  const bytes = Uint8Array.from(atob(base64Text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// Return an item's full record. Each chunk is decompressed once.
async function loadItem(listing, itemIndex) {
  const chunkIndex = Math.floor(itemIndex / listing.chunkSize);
  listing.decodedChunks ??= [];
  listing.decodedChunks[chunkIndex] ??= decodeChunk(listing.chunks[chunkIndex]);
  const records = await listing.decodedChunks[chunkIndex];
  return records[itemIndex % listing.chunkSize];
}

// A section is a [heading, text] pair of an item's transcript.
function buildPromptSections(prompt) {
  if (typeof prompt === "string") return [["prompt", prompt]];
  return (prompt ?? []).map((message) => [message.role, formatMessage(message)]);
}

function formatMessage({ content, tool_calls: toolCalls }) {
  const formatPart = (part) => (part.type === "text" ? part.text : "[image]");
  const formatToolCall = (call) => `${call.name}(${JSON.stringify(call.arguments)})`;
  const lines = typeof content === "string" ? [content] : content.map(formatPart);
  return [...lines, ...(toolCalls ?? []).map(formatToolCall)].filter(Boolean).join("\n");
}

function formatSampleOutcome(sample) {
  if (sample === undefined) return "unfinished";
  if (sample.vote != null) return `vote ${sample.vote}`;
  if (sample.score != null) return `score ${sample.score}`;
  return sample.status;
}

function buildCallSections(call, sample) {
  const outcome = formatSampleOutcome(sample);
  const heading = `sample ${call.sample} (${outcome}), ${call.role}: ${call.status}`;
  return [
    ...buildPromptSections(call.request),
    ["reasoning", call.reasoning],
    [heading, formatMessage({ content: call.text ?? "", tool_calls: call.tool_calls })],
  ];
}

function buildTranscript(item) {
  const sections = [...buildPromptSections(item.prompt), ["gold", item.gold]];
  const samplesByIndex = new Map(item.samples.map((sample) => [sample.sample, sample]));
  const isUnfinished = item.score === null;
  for (const call of item.calls) {
    const sample = samplesByIndex.get(call.sample);
    if (sample || isUnfinished) sections.push(...buildCallSections(call, sample));
  }
  if (item.cells) {
    const formatCell = ([cell, predictions]) => `${cell}: ${predictions.join(", ")}`;
    sections.push(["predictions", Object.entries(item.cells).map(formatCell).join("\n")]);
  }
  return sections.filter(([, text]) => text != null);
}

async function appendTranscript(parentElement, listing, itemIndex) {
  const item = await loadItem(listing, itemIndex);
  const sections = buildTranscript(item);
  const systemPrompt = listing.systemPrompt || item.system;
  if (systemPrompt) sections.unshift(["system", systemPrompt]);
  for (const [heading, text] of sections) {
    parentElement.append(createElement("h3", heading), createElement("pre", text));
  }
}

function createItemRow(listing, itemIndex) {
  const [id, gold, answer, outcome] = listing.rows[itemIndex];
  const outcomeClass = isWrong(outcome) ? "wrong" : outcome;
  const summary = createElement("summary");
  summary.append(
    createElement("span", id),
    createElement("span", outcome, outcomeClass),
    createElement("span", `answer: ${answer || "-"}`),
    createElement("span", `gold: ${gold || "-"}`, "muted"),
  );
  const row = createElement("details");
  row.append(summary);
  row.addEventListener("toggle", () => appendTranscript(row, listing, itemIndex), { once: true });
  return row;
}

// Append the next page of matching items, and return the new rows.
function appendNextPage() {
  const listing = getSelectedListing();
  const startIndex = itemList.childElementCount;
  const endIndex = startIndex + ROWS_PER_PAGE;
  const pageIndices = matchingIndices.slice(startIndex, endIndex);
  const rows = pageIndices.map((itemIndex) => createItemRow(listing, itemIndex));
  itemList.append(...rows);
  showMoreButton.hidden = endIndex >= matchingIndices.length;
  return rows;
}

function isWrong(outcome) {
  return !["correct", "unfinished", "unused"].includes(outcome);
}

function matchesOutcomeFilter(outcome, filterValue) {
  if (filterValue === "all") return true;
  if (filterValue === "wrong") return isWrong(outcome);
  return outcome === filterValue;
}

function containsQuery(text, query) {
  return text.toLowerCase().includes(query);
}

function formatMatchCount(listing) {
  const formatCount = (count) => count.toLocaleString("en");
  const listedCount = listing.rows.length;
  const text = `${formatCount(matchingIndices.length)} of ${formatCount(listedCount)} items`;
  if (listedCount === listing.itemCount) return text;
  return (
    `${text}. The run has ${formatCount(listing.itemCount)} items. The report keeps wrong ` +
    "items in preference to correct ones; harness export prints all of them."
  );
}

async function updateItemList() {
  latestSearchId += 1;
  const searchId = latestSearchId;
  const listing = getSelectedListing();
  const filterValue = outcomeFilter.value;
  const query = searchInput.value.trim().toLowerCase();
  const indices = [];
  for (const [itemIndex, [id, , , outcome]] of listing.rows.entries()) {
    if (!matchesOutcomeFilter(outcome, filterValue)) continue;
    if (!containsQuery(id, query)) {
      const item = await loadItem(listing, itemIndex);
      if (searchId !== latestSearchId) return; // A newer search has started.
      if (!buildTranscript(item).some(([, text]) => containsQuery(text, query))) continue;
    }
    indices.push(itemIndex);
  }
  matchingIndices = indices;
  matchCount.textContent = formatMatchCount(listing);
  itemList.replaceChildren();
  appendNextPage();
}

for (const control of [runSelect, outcomeFilter, searchInput]) {
  control.addEventListener("input", updateItemList);
}
showMoreButton.addEventListener("click", () => {
  const [firstNewRow] = appendNextPage();
  firstNewRow.querySelector("summary").focus();
});
updateItemList();
