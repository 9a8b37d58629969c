// Keeps the parts of a page that are marked data-live up to date. Every page works without it.

const waitMs = 2000;

/** What the server last sent for each part, so that one that has not changed is left alone. */
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

/**
 * @param {Element} part
 * @returns {boolean} whether replacing it would take a selection or the keyboard's focus away
 */
function inUse(part) {
  const selection = getSelection();
  const selected = selection !== null && !selection.isCollapsed && part.contains(selection.anchorNode);
  return selected || part.querySelector(":focus-visible, :active") !== null;
}

/** @returns {Promise<void>} */
async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(10 * waitMs) });
  if (answer.redirected) {
    location.assign(answer.url); // the sign-in has ended
    return;
  }
  if (!answer.ok) {
    throw new Error(answer.statusText);
  }
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  document.title = page.title;
  for (const [id, before] of shown) {
    const [part, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (part && fresh && fresh.innerHTML !== before && !inUse(part)) {
      shown.set(id, fresh.innerHTML);
      part.replaceChildren(...fresh.childNodes);
    }
  }
}

/** @returns {Promise<void>} */
async function follow() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(
      () => true,
      () => false,
    );
  }
  setTimeout(follow, waitMs);
}

// The frame's own parts are on every page, and are no reason to ask for one again.
if (document.querySelector("main > [data-live]:not(#notices)")) {
  setTimeout(follow, waitMs);
}
// On a phone, filters that are not in use would fill the first screen.
if (
  matchMedia("(max-width: 800px)").matches &&
  !document.querySelector(".filters label > input:not([value=''])")
) {
  document.querySelector(".filters")?.removeAttribute("open");
}
document.querySelector("nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
