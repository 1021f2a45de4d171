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

async function draw(holder) {
  const chart = JSON.parse(holder.nextElementSibling.textContent);
  const fitted = { ...chart, width: "container", autosize: { type: "fit-x", contains: "padding" } };
  await vegaEmbed(holder, fitted, { actions: false, renderer: "svg", config });
}

await Promise.all([...document.querySelectorAll(".chart")].map(draw));
document.body.classList.add("drawn");
