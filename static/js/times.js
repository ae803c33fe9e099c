// The server writes times in UTC or as relative words. The exact ones are made local here.
// The browser's own variant of the page's language, such as en-GB, knows the reader's habits best.
const { lang } = document.documentElement;
const locales = [...navigator.languages.filter((each) => each.startsWith(lang.slice(0, 2))), lang];
const local = (time, dateStyle, timeStyle) => new Date(time.dateTime).toLocaleString(locales, { dateStyle, timeStyle });

function localize() {
  for (const time of document.querySelectorAll("time[data-local]")) time.textContent = local(time, "medium", "short");
}

localize();
for (const field of document.querySelectorAll("[data-zone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.addEventListener("htmx:afterSettle", localize);
document.addEventListener("pointerover", ({ target }) => {
  if (target instanceof HTMLTimeElement) target.title = local(target, "full", "long");
});
