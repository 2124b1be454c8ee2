// A whole text, with the words of the search marked and the ids in it as links.

const MOST_MARKS = 2000;
const escaped = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function marked(text, room) {
  if (!view.words.length) return [text];
  const words = view.words.toSorted((a, b) => b.length - a.length).map(escaped);
  const pieces = text.split(new RegExp(`(${words.join("|")})`, "i"));
  return pieces.map((piece, index) => (index % 2 && room.marks-- > 0 ? element("mark", "", piece) : piece));
}

function reading(text, className) {
  const box = element("p", className);
  const room = { marks: MOST_MARKS };
  for (const piece of text.split(/\b([0-9a-f]{12})\b/)) {
    const item = made.get(piece) ?? ranges.get(piece);
    const holder = item ? box.appendChild(linkTo(item, element("button", "link id"))) : box;
    for (const node of marked(piece, room)) holder.append(node);
  }
  box.normalize();
  return box;
}

/** Scrolls to the next marked word of the details, or with -1 to the one before. */
function nextMatch(step) {
  const marks = [...$("detail").querySelectorAll(".body mark, .call mark")];
  if (!marks.length) return;
  const from = marks.findIndex((mark) => mark.classList.contains("current"));
  const index = (Math.max(from + step, -1) + marks.length) % marks.length;
  marks[from]?.classList.remove("current");
  marks[index].classList.add("current");
  $("match").textContent = `match ${index + 1} of ${number(marks.length)} ↓`;
  marks[index].scrollIntoView({ block: "center" });
}
