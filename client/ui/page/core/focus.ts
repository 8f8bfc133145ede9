/** Puts the keyboard's place on any element, without making it a stop for Tab. */
export function focusOn(element: HTMLElement): void {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * A browser drops the focus when its element is moved or removed, as most buttons are once they have worked. This gives
 * it back, or else to the nearest part around it that is left: never to another button, which a second Enter would press.
 */
export function keepFocus(): void {
  let around: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    const path = event.composedPath() as HTMLElement[];
    around = path.slice(0, path.indexOf(document.body));
  });
  addEventListener("pointerdown", () => {
    around = [];
  });
  new MutationObserver(() => {
    const left = around.find((element) => element.offsetHeight > 0);
    if (left && document.activeElement === document.body && document.hasFocus()) focusOn(left);
  }).observe(document.body, { childList: true, subtree: true });
}
