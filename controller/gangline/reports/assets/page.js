// What all pages share. A page's scripts are joined into one module, this one first.

const data = JSON.parse(document.getElementById("data").textContent);

/** `spec` is "tag.class.class". Strings become text nodes, so nothing is parsed as markup. */
function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag || "div");
  if (classes.length) made.className = classes.join(" ");
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

function styled(target, properties) {
  for (const [name, value] of Object.entries(properties)) target.style.setProperty(name, value);
  return target;
}

function button(spec, children, onclick) {
  return Object.assign(element(`button${spec}`, children), { onclick });
}

const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const number = (value) => numberFormat.format(value);
const plural = (count, noun) => (count === 1 ? noun : `${noun}s`);
const counted = (count, noun) => `${number(count)} ${plural(count, noun)}`;
const sum = (items, value = (item) => item) => items.reduce((all, item) => all + value(item), 0);
const percent = (share) => (share === null ? "n/a" : `${(100 * share).toFixed(1)}%`);
const swatch = (colour, look = "") => styled(element(`i.swatch${look}`), { "--colour": colour });
const legend = (entries) => element(".legend", entries.map((entry) => element("span", entry)));

function table(headings, rows) {
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, cell)));
  const body = element("tbody", rows.map((cells) => row("td", cells)));
  return element(".scrolling", element("table", element("thead", row("th", headings)), body));
}

function themeSwitch() {
  const root = document.documentElement;
  return button(".control.theme", "Light / dark", () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
  });
}

/** Each figure is [value, caption, tone]. */
function pageHeader(command, figures) {
  const cards = figures.map(([value, caption, tone]) =>
    element(".card", element(tone ? `b.${tone}` : "b", value), element("span.muted", caption)),
  );
  const title = element("h1", "gangline ", element("span", command));
  return element("header", element(".spread", title, themeSwitch()), element(".figures", cards));
}

const tooltip = Object.assign(element(".card"), { id: "tooltip", role: "tooltip", hidden: true });
document.body.append(tooltip);
addEventListener("scroll", () => (tooltip.hidden = true), { capture: true });

/** `describe` takes a pointer event, and returns the tooltip's lines or nothing. */
function explainOnHover(target, describe) {
  target.onpointermove = target.onpointerdown = (event) => {
    const lines = describe(event);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.replaceChildren(...lines.filter(Boolean));
    const place = (pointer, size, room) =>
      `${Math.max(8, pointer + size + 22 > room ? pointer - size - 14 : pointer + 14)}px`;
    const { clientWidth, clientHeight } = document.documentElement;
    tooltip.style.left = place(event.clientX, tooltip.offsetWidth, clientWidth);
    tooltip.style.top = place(event.clientY, tooltip.offsetHeight, clientHeight);
  };
  // A finger leaves as soon as it is lifted.
  target.onpointerleave = (event) => (tooltip.hidden ||= event.pointerType !== "touch");
}
