// Keeps the attempt at work on the screen, unless the reader has scrolled away from it or is typing.

import { useEffect, useRef } from "../html.js";

const BAR = 64;

/** `list` holds the attempts. While `asks`, the requests at the top of the page matter more. */
export function useKeptInView(list, isFollowing, asks) {
  const isWatched = useRef(true);
  const hasScrolled = useRef(false);
  useEffect(() => {
    isWatched.current = true;
  }, [isFollowing]);
  useEffect(() => {
    if (!isFollowing) return;
    const isFree = () => isWatched.current && !document.activeElement.closest("form") && getSelection().isCollapsed;
    if (asks) {
      if (hasScrolled.current && isFree()) document.querySelector(".request")?.scrollIntoView({ block: "center" });
      hasScrolled.current = false;
      return;
    }
    // The list may have left the page a moment before this is undone.
    const followed = () => list.current?.querySelector("[data-followed]");
    let position = scrollY;
    function keep() {
      // A request that has closed may still have a draft, and news of what became of it.
      if (!isFree() || document.querySelector(".request")) return;
      followed()?.scrollIntoView({ block: "nearest" });
      hasScrolled.current = (position = scrollY) > 0;
    }
    function note() {
      const box = followed()?.getBoundingClientRect();
      if (box && scrollY !== position) isWatched.current = box.bottom > BAR && box.top < innerHeight;
    }
    const observer = new ResizeObserver(keep);
    observer.observe(list.current);
    addEventListener("scroll", note);
    return () => {
      observer.disconnect();
      removeEventListener("scroll", note);
    };
  }, [isFollowing, asks]);
}
