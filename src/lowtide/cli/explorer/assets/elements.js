// Making elements. A string only ever becomes a text node, so nothing from the input can become markup.

const TOKEN = /[%@]?"[^"]*"|(?<!\S); .*|\/\/.*|[%@][-\w$.]+|-?\d[\w.+]*|[\w$']+/g;

function byId(id) {
  return document.getElementById(id);
}

function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(className, title, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { title, onclick });
}

// Runs the action for a key, such as "Home" or "Shift+Home". Any other key keeps its usual meaning.
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// A line's text in colour. Each name in it has a `data-name`, and those in `chosen` stand out.
function codeOf(line, chosen) {
  const code = element("code");
  let end = 0;
  for (const { 0: token, index } of line.text.matchAll(TOKEN)) {
    const isName = line.defines.includes(token) || line.uses.includes(token);
    const style = isName ? (chosen?.has(token) ? "name chosen" : "name") : styleOf(token);
    if (!style) continue;
    const span = element("span", style, token);
    if (isName) span.dataset.name = token;
    code.append(line.text.slice(end, index), span);
    end = index + token.length;
  }
  code.append(line.text.slice(end));
  return code;
}

function styleOf(token) {
  if (/^(; |\/\/)/.test(token)) return "comment";
  return /^[@"]/.test(token) ? "symbol" : /^\$?-?\d/.test(token) ? "number" : "";
}
