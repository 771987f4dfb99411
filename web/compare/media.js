// A pair's files: pictures that open at full size, videos that play in step, and sound.
import { element } from "./elements.js";

const TAGS = {
  img: /\.(png|jpe?g|webp|gif|avif|apng|svg)$/,
  video: /\.(mp4|webm|mov|mkv|m4v)$/,
  audio: /\.(flac|mp3|opus|ogg|wav|m4a)$/,
};
const DRIFT_SECONDS = 0.08;

function shown(file, address) {
  const [tag] = Object.entries(TAGS).find(([, form]) => form.test(file)) ?? [];
  if (tag === "img") return element(tag, { src: address, loading: "lazy", alt: "A result", title: "Open at full size" });
  if (tag === "video") return element(tag, { src: address, controls: true, loop: true, muted: true, preload: "none" });
  if (tag === "audio") return element(tag, { src: address, controls: true, preload: "none" });
  return element("a", { href: address, download: file.split("/").at(-1) }, "Download the result");
}

/** A click or an arrow key swaps the two in place, which shows small differences best. */
function openFullSize(pictures, first) {
  let at = first;
  const [picture, name] = [element("img", { alt: "A result at full size" }), element("b", {})];
  const show = () => ([picture.src, name.textContent] = [pictures[at].src, ["Left", "Right"][at]]);
  const swap = () => show((at = (at + 1) % pictures.length));
  const close = element("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const bar = element("p", {}, name, " · Click the picture, or press an arrow key, for the other side. ", close);
  const dialog = element("dialog", { className: "fbg-full-size", onclose: () => dialog.remove() }, bar, picture);
  picture.onclick = swap;
  dialog.onkeydown = (event) => {
    event.stopPropagation();
    if (["ArrowLeft", "ArrowRight"].includes(event.key)) swap(event.preventDefault());
  };
  show();
  pictures[0].closest(".fbg-compare").append(dialog);
  dialog.showModal();
}

function joinPictures(pictures) {
  pictures.forEach((picture, at) => {
    picture.onclick = () => openFullSize(pictures, at);
    // An animation starts when it is first drawn, so neither is drawn before both have come.
    picture.style.visibility = "hidden";
    picture.onload = picture.onerror = () => {
      if (pictures.every((each) => each.complete)) for (const each of pictures) each.style.visibility = "";
    };
  });
}

function joinVideos(videos, watcher) {
  const catchUp = (video, leader) => {
    if (Math.abs(video.currentTime - leader.currentTime) > DRIFT_SECONDS) video.currentTime = leader.currentTime;
  };
  for (const [video, other] of [videos, videos.toReversed()]) {
    video.onplay = () => other.play().catch(() => {});
    video.onpause = () => other.pause();
    video.onseeked = () => video.paused && catchUp(other, video);
    video.onratechange = () => (other.playbackRate = video.playbackRate);
    video.onvolumechange = () => (other.muted ||= !video.muted);
  }
  videos[0].ontimeupdate = () => videos.some((each) => each.seeking || each.paused) || catchUp(videos[1], videos[0]);
  watcher.observe(videos[0]);
}

/** A browser cannot hold hundreds of videos, so only those in view play. */
export const videoWatcher = () =>
  new IntersectionObserver(
    (entries) => entries.forEach(({ target, isIntersecting }) => (isIntersecting ? target.play().catch(() => {}) : target.pause())),
    { threshold: 0.5 },
  );

/** The elements of the left side, and of the right. */
export function mediaOf(sides, address, watcher) {
  const [left, right] = sides.map(({ files }) => files.map((file) => shown(file, address(file))));
  left.forEach((one, at) => {
    const both = [one, right[at]].filter((each) => each?.tagName === one.tagName);
    if (one.tagName === "IMG") joinPictures(both);
    if (one.tagName === "VIDEO" && both.length === 2) joinVideos(both, watcher);
    if (one.tagName === "AUDIO") both.forEach((each, side) => (each.onplay = () => both[1 - side]?.pause()));
  });
  return [left, right];
}
