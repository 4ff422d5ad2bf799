"use strict";
const { technologies, values, states, families } = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");
const list = dialog.querySelector("ol");
const more = document.getElementById("more");
const AT_A_TIME = 200;
let listed = [];

// Users' words go in only as text nodes.
function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function publication([id, , link]) {
  const made = element(link ? "a" : "span", id);
  return link ? Object.assign(made, { href: link, target: "_blank", rel: "noreferrer" }) : made;
}

function entry({ number, status, members }) {
  const [, title, , year] = members[0];
  const facts = [year, ...["applicant", "office"].map((by) => values[by]?.[number].join("; "))];
  const labels = [families[number][1].join("; "), values.effect?.[number].join("; "), states[status]];
  const lines = [facts, labels].map((parts) => element("p", parts.filter(Boolean).join(" · ")));
  return element("li", element("b", title), element("div", ...members.map(publication)), ...lines);
}

function select({ path, by, value }) {
  const family = (number) => ({ number, status: families[number][0], members: families[number][2] });
  if (path) {
    const [name, numbers] = technologies[path];
    const own = by ? numbers.filter((number) => values[by][number].includes(value)) : numbers;
    return [by ? `${name} × ${value}` : name, own.map(family)];
  }
  const rows = ({ number, members }) => members.map((row) => ({ number, status: row[4], members: [row] }));
  const all = [...families.keys()].map(family).flatMap(by === "rows" ? rows : (each) => each);
  return [states[value] ?? document.title, all.filter(({ status }) => !value || status === value)];
}

function showMore() {
  list.append(...listed.slice(list.children.length, list.children.length + AT_A_TIME).map(entry));
  more.hidden = list.children.length === listed.length;
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  let name;
  [name, listed] = select(target.dataset);
  dialog.querySelector("h2").replaceChildren(name, " ", element("span", listed.length.toLocaleString("en")));
  list.replaceChildren();
  showMore();
  dialog.showModal();
  dialog.scrollTop = 0;
});
more.addEventListener("click", showMore);
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
