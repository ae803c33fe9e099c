// The words that scripts show, in the page's language: see `parts/script_words.html`.
const words = document.getElementById("script-words").dataset;

export const say = (name, values) => words[name].replace(/\{(\w+)\}/g, (_, field) => values[field]);
