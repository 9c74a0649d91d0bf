// Each slider sets the readouts, and the charts' markers, of its own section.
for (const box of document.querySelectorAll("[data-stops]")) {
  const stops = JSON.parse(box.dataset.stops);
  const input = box.querySelector("input");
  const section = box.closest("section");
  input.addEventListener("input", () => {
    const stop = stops[input.valueAsNumber];
    input.setAttribute("aria-valuetext", stop.value);
    for (const readout of box.querySelectorAll("[data-show]")) readout.textContent = stop[readout.dataset.show];
    for (const marker of section.querySelectorAll("[data-marks]")) {
      const [x, y] = JSON.parse(marker.dataset.marks)[input.valueAsNumber];
      const [line, dot] = marker.children;
      for (const [shape, name, place] of [[line, "x1", x], [line, "x2", x], [dot, "cx", x], [dot, "cy", y]]) {
        shape.setAttribute(name, `${place}%`);
      }
    }
  });
}

// The search keeps the columns and levels in which every word is found, and opens those columns.
const search = document.getElementById("search");
search?.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/[\s=]+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  let found = 0;
  for (const column of document.querySelectorAll("#effects .driver")) {
    const name = column.querySelector(".name").textContent;
    let levels = 0;
    for (const row of column.querySelectorAll("tbody tr")) {
      row.hidden = !matches(`${name} ${row.cells[0].textContent}`);
      levels += !row.hidden;
    }
    column.hidden = !levels && !matches(name);
    column.open = words.length > 0 && !column.hidden;
    found += !column.hidden;
  }
  for (const more of document.querySelectorAll("#drivers-found .more")) more.open = words.length > 0;
  const columns = `${found} ${found === 1 ? "column" : "columns"}`;
  document.getElementById("search-result").textContent = words.length ? `Found in ${columns}.` : "";
});
