// Keyboard shortcuts and live updates. Every page also works without this script.
const POLL_INTERVAL_MILLISECONDS = 2000;
const ROW_OFFSETS = { j: 1, k: -1 };

const main = document.querySelector("main");
const connectionWarning = document.getElementById("connection-warning");

function isFormControl(element) {
  return element.matches("input, select, textarea");
}

function moveRowFocus(offset) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const currentIndex = rows.indexOf(document.activeElement);
  rows[Math.max(currentIndex + offset, 0)]?.focus();
}

function toggleAllDetails() {
  const elements = [...document.querySelectorAll("details")];
  const isAnyClosed = elements.some((element) => !element.open);
  for (const element of elements) element.open = isAnyClosed;
}

// Mark the searched text, without changing the document.
function highlightSearchText() {
  const searchText = new URLSearchParams(location.search).get("search")?.trim();
  const root = document.querySelector("[data-highlight]");
  if (!searchText || !root || !RegExp.escape) return;
  const pattern = new RegExp(RegExp.escape(searchText), "giu");
  const highlight = new Highlight();
  const textNodes = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (textNodes.nextNode()) {
    const node = textNodes.currentNode;
    for (const match of node.data.matchAll(pattern)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      highlight.add(range);
    }
  }
  CSS.highlights.set("search", highlight);
}

// An element with data-key="x" is activated by the key x.
function handleKeyDown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isFormControl(event.target)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key in ROW_OFFSETS) {
    moveRowFocus(ROW_OFFSETS[event.key]);
    return;
  }
  if (event.key === "e") {
    toggleAllDetails();
    return;
  }
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target || event.repeat) return;
  event.preventDefault();
  if (isFormControl(target)) target.focus();
  else target.click();
}

async function fetchText(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${response.status} ${response.statusText}`);
  return response.text();
}

// Replace a region's content, keeping what the user has opened, entered and focused.
function replaceRegion(region, newRegion) {
  const focusedElement = region.contains(document.activeElement) ? document.activeElement : null;
  if (focusedElement && isFormControl(focusedElement)) return;
  const copyProperty = (selector, property) => {
    const newElements = newRegion.querySelectorAll(selector);
    for (const [index, element] of region.querySelectorAll(selector).entries()) {
      const newElement = newElements[index];
      if (newElement && newElement.name === element.name) newElement[property] = element[property];
    }
  };
  copyProperty("details", "open");
  copyProperty("input, select", "value");
  if (region.isEqualNode(newRegion)) return; // Keep the text selection.
  const focusableSelector = "a, button, summary, [data-row]";
  const focusedIndex = [...region.querySelectorAll(focusableSelector)].indexOf(focusedElement);
  region.replaceChildren(...newRegion.childNodes);
  region.querySelectorAll(focusableSelector)[focusedIndex]?.focus({ preventScroll: true });
}

async function refreshIfChanged() {
  if ((await fetchText(main.dataset.versionUrl)) === main.dataset.version) return;
  const newPage = new DOMParser().parseFromString(await fetchText(location.href), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    replaceRegion(region, newPage.getElementById(region.id));
  }
  main.dataset.version = newPage.querySelector("main").dataset.version;
  highlightSearchText();
}

async function pollForChanges() {
  try {
    if (!document.hidden) await refreshIfChanged();
    connectionWarning.hidden = true;
  } catch {
    connectionWarning.hidden = false;
  }
  setTimeout(pollForChanges, POLL_INTERVAL_MILLISECONDS);
}

highlightSearchText();
document.addEventListener("keydown", handleKeyDown);
if (main.dataset.versionUrl) setTimeout(pollForChanges, POLL_INTERVAL_MILLISECONDS);
