"use strict";
const MIN_FILTERED_ROW_COUNT = 9;
const NUMBER = /^[≈\s]*([+-]?\d[\d,]*(?:\.\d+)?)/;

function parseNumber(text) {
  const match = NUMBER.exec(text);
  return match ? Number(match[1].replaceAll(",", "")) : NaN;
}

// In a numeric column, cells without a number sort last in both directions.
function compareCells(first, second, isNumeric, direction) {
  if (!isNumeric) return direction * first.localeCompare(second, undefined, { numeric: true });
  const [a, b] = [parseNumber(first), parseNumber(second)];
  return Number.isNaN(a) - Number.isNaN(b) || direction * (a - b) || 0;
}

// Successive clicks sort one way, then the other, then restore the original order.
function enableSorting(table) {
  const body = table.tBodies[0];
  const originalRows = [...body.rows];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, index) => {
    const isNumeric = !header.classList.contains("label");
    const orders = isNumeric ? ["descending", "ascending", null] : ["ascending", "descending", null];
    const button = Object.assign(document.createElement("button"), { textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const order = orders[(orders.indexOf(header.getAttribute("aria-sort")) + 1) % orders.length];
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      const rows = [...originalRows];
      if (order) {
        header.setAttribute("aria-sort", order);
        const direction = order === "ascending" ? 1 : -1;
        rows.sort((a, b) => compareCells(a.cells[index].textContent, b.cells[index].textContent, isNumeric, direction));
      }
      body.append(...rows);
    });
  });
}

function enableFiltering(section) {
  const rows = [...section.querySelectorAll("tbody tr")];
  if (rows.length < MIN_FILTERED_ROW_COUNT) return;
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows" });
  input.setAttribute("aria-label", "Filter rows");
  section.querySelector("header").append(input);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

function openLinkedSection() {
  const target = document.getElementById(location.hash.slice(1));
  if (target) target.open = true;
}

document.querySelectorAll(".block table").forEach(enableSorting);
document.querySelectorAll(".block").forEach(enableFiltering);
addEventListener("hashchange", openLinkedSection);
openLinkedSection();
