// Everything works without this. It applies filters at once, copies SQL, and keeps a live page up to date.

const address = new URL(location.href);
const main = document.querySelector("main");

// An arrow key changes a closed list at each press, so then the choice waits for its button.
let isKeyDown = false;
document.addEventListener("keydown", () => {
  isKeyDown = true;
  setTimeout(() => (isKeyDown = false));
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("select")) return;
  if (isKeyDown) target.form.classList.add("changed");
  else target.form.requestSubmit();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("button.copy")) return;
  await navigator.clipboard.writeText(target.parentElement.querySelector("pre").textContent);
  target.textContent = "Copied";
});

function isInUse() {
  return document.activeElement.matches("input:not([type=hidden]), select") || String(getSelection()) !== "";
}

function replaceWith(fresh) {
  const focusable = () => [...main.querySelectorAll("a, button, summary")];
  const focused = focusable().indexOf(document.activeElement);
  const opened = [...main.querySelectorAll("details[open][id]")].map((each) => each.id);
  const isAtEnd = scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 40;

  main.replaceChildren(...fresh.childNodes);
  Object.assign(main.dataset, fresh.dataset);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  focusable()[focused]?.focus({ preventScroll: true });
  if (isAtEnd) scrollTo(0, document.body.scrollHeight);
}

async function refresh() {
  if (!main.querySelector("[data-live]") || document.hidden || isInUse()) return;
  const version = await fetch(`/version?token=${address.searchParams.get("token")}`);
  if (!version.ok) throw new Error("another site has this port");
  if ((await version.text()) === main.dataset.version) return;
  const response = await fetch(address, { headers: { "X-Refresh": "yes" } });
  if (!response.ok) return; // the store is busy; try again
  replaceWith(new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main"));
}

async function keepFresh() {
  try {
    await refresh();
    setTimeout(keepFresh, 2000);
  } catch {
    document.getElementById("stopped").hidden = false;
  }
}

setTimeout(keepFresh, 2000);
