// A button that has done its work may go away, and another slide under the pointer. A double click must not press it.

const NEAR = 5;
const SOON = 1000;

export function guardClicks() {
  let last;
  function check(event) {
    if (!event.detail) return; // made by the keyboard
    const button = event.target.closest("button");
    const { clientX: x, clientY: y, timeStamp: at } = event;
    const isAgain = last && Math.hypot(x - last.x, y - last.y) < NEAR && (event.detail > 1 || at - last.at < SOON);
    if (isAgain && button !== last.button && button?.closest("form, dialog")) {
      event.preventDefault();
      event.stopPropagation();
    } else last = button && { button, x, y, at };
  }
  addEventListener("click", check, true);
  addEventListener("input", () => (last = null), true);
}
