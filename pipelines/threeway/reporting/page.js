const { fontFamily: font } = getComputedStyle(document.body);
const config = {
  font,
  background: null,
  view: { stroke: null },
  text: { color: "#1c2733", fontSize: 12 },
  axis: {
    domainColor: "#c3cbd4",
    tickColor: "#c3cbd4",
    gridColor: "#edf0f3",
    labelColor: "#566372",
    labelFontSize: 12,
    labelOverlap: true,
    labelSeparation: 6,
    titleColor: "#566372",
    titleFontSize: 12,
    titleFontWeight: "normal",
    titlePadding: 8,
  },
};
const LINE = 15; // the height of a line of a label
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${font}`;

// Vega can only cut a label short, which loses its numbers.
function wrapped(text, room) {
  const fits = (line) => ruler.measureText(line.trimEnd()).width <= room;
  const lines = [""];
  for (const word of text.match(/\S+\s*/g) ?? []) {
    for (const piece of fits(word) ? [word] : word) {
      if (fits(lines.at(-1) + piece)) lines.push(lines.pop() + piece);
      else lines.push(piece);
    }
  }
  return lines.map((line) => line.trimEnd());
}

// Gives each label its `lines` and its `top`, and each mark in a lane its `middle`.
function layOut(chart, width) {
  const labelled = (name) => chart.layer?.filter((one) => one.usermeta === name) ?? [];
  for (const { data } of labelled("lanes")) {
    chart.height = 0;
    for (const label of data.values) {
      Object.assign(label, { lines: wrapped(label.label, width - 40), top: chart.height });
      chart.height += LINE * label.lines.length + 36;
    }
    for (const row of [chart, ...chart.layer].flatMap((one) => one.data?.values ?? [])) {
      const { top, lines } = data.values[row.lane];
      row.middle = top + LINE * lines.length + 14;
    }
  }
  let top = 0;
  for (const { data } of labelled("marker").reverse()) {
    const lines = wrapped(data.values[0].label, width / 2 - 45);
    top -= LINE * lines.length + 2;
    Object.assign(data.values[0], { lines, top });
  }
}

const tip = document.querySelector("#tip");

function showTip(event, numbers) {
  tip.hidden = !numbers;
  if (!numbers) return;
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const { title = "", ...rest } = numbers;
  const pairs = Object.entries(rest).flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
  tip.replaceChildren(element("strong", title), ...pairs);
  const left = Math.min(event.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const below = event.clientY + 16;
  const top = below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 16;
  tip.style.translate = `${Math.max(8, left)}px ${Math.max(8, top)}px`;
}

async function draw(holder) {
  const width = holder.clientWidth;
  if (!width || holder.drawnAt === width) return;
  holder.drawnAt = width;
  const chart = JSON.parse(holder.nextElementSibling.textContent);
  layOut(chart, width);
  const fitted = { ...chart, width, autosize: { type: "fit-x", contains: "padding" } };
  holder.view?.finalize();
  const options = { actions: false, renderer: "svg", tooltip() {}, config };
  holder.view = (await vegaEmbed(holder, fitted, options)).view;
  // A finger does not hover, so a tap must show the numbers, and leave them.
  for (const type of ["pointermove", "click"]) {
    holder.view.addEventListener(type, (event, item) => showTip(event, item?.tooltip));
  }
  holder.onpointerleave = (event) => event.pointerType === "mouse" && showTip(event, null);
}

const drawAll = () => Promise.all([...document.querySelectorAll(".chart")].map(draw));
for (const type of ["pointerdown", "scroll"]) addEventListener(type, (event) => showTip(event, null));
for (const numbers of document.querySelectorAll("details")) numbers.open = false;
let drawing = drawAll();
addEventListener("resize", () => (drawing = drawing.then(drawAll)));
await drawing;
document.body.classList.add("drawn");
