// The filters. Without scripts the page shows every finding, and no filters.
const filters = /** @type {HTMLFormElement} */ (document.getElementById("filters"));
const rule = /** @type {HTMLSelectElement} */ (document.getElementById("rule"));
const path = /** @type {HTMLInputElement} */ (document.getElementById("path"));
const shown = /** @type {HTMLOutputElement} */ (document.getElementById("shown"));
const findings = Array.from(document.querySelectorAll("article"));

/** @returns {void} */
function applyFilters() {
  const part = path.value.trim().toLowerCase();
  for (const finding of findings) {
    const ruleMatches = rule.value === "" || finding.dataset.rule === rule.value;
    finding.hidden = !ruleMatches || !(finding.dataset.path ?? "").toLowerCase().includes(part);
  }
  shown.value = `${findings.filter((finding) => !finding.hidden).length} of ${findings.length} shown`;
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.hidden = findings.length === 0;
applyFilters();
