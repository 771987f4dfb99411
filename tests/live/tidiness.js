// What is wrong with the graph as the screen shows it now, on the classic canvas or in Nodes 2.0.
(noteWidth) => {
  const { rootGraph: graph, canvas } = app, { scale, offset } = canvas.ds, faults = new Set();
  const onScreen = ([x, y, width, height]) => new DOMRect((x + offset[0]) * scale, (y + offset[1]) * scale, width * scale, height * scale);
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const inVue = (node) => document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
  const boxOf = (node) => inVue(node)?.getBoundingClientRect() ?? onScreen(node.boundingRect);
  canvas.draw(true, true);

  const things = graph.nodes.map((node) => [node.title, boxOf(node)]);
  for (const node of graph.nodes.filter((node) => node.type.startsWith("FBG") && !inVue(node))) {
    const [x, y, width] = node.boundingRect;
    things.push([`the badge of ${node.title}`, onScreen([x + width - 115, y - 22, 115, 20])]);
  }
  for (const title of document.querySelectorAll(".lg-node [data-testid=node-title]")) {
    const isCut = [title, ...title.querySelectorAll("*")].some((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 1);
    if (isCut) faults.add(`${title.innerText} is cut short`);
  }
  things.push(["the minimap", document.querySelector(".litegraph-minimap").getBoundingClientRect()]);
  things.forEach(([name, box], index) => {
    // The page's buttons reach down to 130 px while it shows a banner.
    if (box.left < 58 || box.top < 130 || box.right > innerWidth || box.bottom > innerHeight) faults.add(`${name} is out of view`);
    for (const [other] of things.slice(index + 1).filter(([, each]) => meet(box, each))) faults.add(`${other} covers ${name}`);
  });

  // A wire that goes behind a node cannot be followed, unless it starts or ends there.
  const pen = new OffscreenCanvas(innerWidth, innerHeight).getContext("2d", { willReadFrequently: true });
  const wires = [...graph.links.values()];
  if (wires.some((link) => !link.path)) faults.add("a wire is not drawn");
  for (const link of wires.filter(({ path }) => path)) {
    const ends = [link.origin_id, link.target_id].map((id) => graph.getNodeById(id));
    pen.reset();
    pen.setTransform(scale, 0, 0, scale, offset[0] * scale, offset[1] * scale);
    for (const { path } of [link, ...(graph.reroutes.get(link.parentId)?.getReroutes() ?? [])]) pen.stroke(path);
    const name = `the wire from ${ends[0].title} to ${ends[1].title}`;
    if (pen.getImageData(0, 0, 58, innerHeight).data.some(Boolean)) faults.add(`${name} goes behind the side bar`);
    for (const node of graph.nodes.filter((each) => !ends.includes(each))) {
      const { x, y, width, height } = boxOf(node);
      const isBehind = pen.getImageData(x + 4, y + 4, width - 8, height - 8).data.some(Boolean);
      if (isBehind) faults.add(`${name} goes behind ${node.title}`);
    }
  }

  const box = [...document.querySelectorAll(".comfy-markdown .tiptap, .lg-node .comfy-markdown-content")].find((each) => each.offsetHeight);
  const { firstElementChild: first, lastElementChild: last } = box;
  const size = parseFloat(getComputedStyle(first).fontSize) * scale;
  const filled = (last.getBoundingClientRect().bottom - first.getBoundingClientRect().top) / boxOf(graph.findNodesByType("MarkdownNote")[0]).height;
  // An older page's Nodes 2.0 draws all a fifth larger, and zooms out to match.
  const enlarged = graph.findNodesByType("MarkdownNote")[0].size[0] / noteWidth;
  if (canvas.low_quality || scale * enlarged < 0.68) faults.add(`it opens at a scale of ${scale}`);
  if (size < 10.7) faults.add(`the note's text is ${size} px`);
  if (box.scrollHeight > box.clientHeight + 2) faults.add("the note must be scrolled");
  if (filled < 0.45) faults.add(`the note fills ${filled} of its box`);
  return [...faults];
}
