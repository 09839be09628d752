const box = document.querySelector("#filter input");
const count = document.querySelector("#filter output");
const rows = Array.from(document.querySelectorAll(".job"), (element) => {
  const parts = element.querySelectorAll(".name, .badge, .where small, .hosts, .written");
  const words = Array.from(parts, (part) => part.textContent);
  return { element, text: words.join(" ").toLowerCase() };
});

function filter() {
  const wanted = box.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { element, text } of rows) {
    element.hidden = !wanted.every((word) => text.includes(word));
    if (!element.hidden) shown += 1;
  }
  count.textContent = box.value.trim() ? `${shown} of ${rows.length}` : "";
}

box.addEventListener("input", filter);
document.querySelector("#filter").hidden = false;
filter();
