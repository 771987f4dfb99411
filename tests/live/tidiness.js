// What is wrong with the graph as the screen shows it now, on the classic canvas or in Nodes 2.0.
() => {
  const { graph, canvas } = app, { scale, offset } = canvas.ds, faults = new Set();
  const onScreen = ([x, y, width, height]) => new DOMRect((x + offset[0]) * scale, (y + offset[1]) * scale, width * scale, height * scale);
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const inVue = (node) => document.querySelector(`.lg-node[data-node-id="${node.id}"]`);
  canvas.draw(true, true);

  const things = graph.nodes.map((node) => [node.title, inVue(node)?.getBoundingClientRect() ?? onScreen(node.boundingRect)]);
  for (const node of graph.nodes.filter((node) => node.type.startsWith("FBG") && !inVue(node))) {
    const [x, y, width] = node.boundingRect;
    things.push([`the badge of ${node.title}`, onScreen([x + width - 115, y - 22, 115, 20])]);
  }
  for (const title of document.querySelectorAll(".lg-node [data-testid=node-title]")) {
    const isCut = [title, ...title.querySelectorAll("*")].some((each) => each.clientWidth && each.scrollWidth > each.clientWidth + 1);
    if (isCut) faults.add(`${title.innerText} is cut short`);
  }
  const titles = graph.groups.map(({ title, pos, font_size }) => {
    canvas.ctx.font = `${font_size}px ${LiteGraph.GROUP_FONT}`;
    return [`the title ${title}`, onScreen([pos[0] + 4, pos[1] + 4, canvas.ctx.measureText(title).width + 6, font_size + 4])];
  });
  things.push(...titles, ["the minimap", document.querySelector(".litegraph-minimap").getBoundingClientRect()]);
  things.forEach(([name, box], index) => {
    if (box.left < 58 || box.top < 88 || box.right > innerWidth || box.bottom > innerHeight) faults.add(`${name} is out of view`);
    for (const [other] of things.slice(index + 1).filter(([, each]) => meet(box, each))) faults.add(`${other} covers ${name}`);
  });

  // Wires run behind nodes, but over groups. The page draws each as this curve.
  for (const link of graph.links.values()) {
    const from = graph.getNodeById(link.origin_id).getOutputPos(link.origin_slot);
    const to = graph.getNodeById(link.target_id).getInputPos(link.target_slot);
    const reach = Math.hypot(to[0] - from[0], to[1] - from[1]) / 4;
    for (let t = 0; t < 1; t += 0.005) {
      const mix = 3 * t * t - 2 * t ** 3, bulge = 3 * t * (1 - t) * (1 - 2 * t) * reach;
      const point = onScreen([from[0] + mix * (to[0] - from[0]) + bulge, from[1] + mix * (to[1] - from[1]), 0, 0]);
      for (const [name] of titles.filter(([, box]) => meet(box, point))) faults.add(`a wire crosses ${name}`);
    }
  }

  const box = [...document.querySelectorAll(".comfy-markdown .tiptap, .lg-node .comfy-markdown-content")].find((each) => each.offsetHeight);
  const text = box.firstElementChild, size = parseFloat(getComputedStyle(text).fontSize);
  if (canvas.low_quality) faults.add(`no text is drawn at a scale of ${scale}`);
  if (size < 12) faults.add("the note's text is smaller than that on the nodes");
  if (text.offsetHeight > box.clientHeight + 2) faults.add("the note must be scrolled");
  if (text.offsetHeight < 0.45 * box.clientHeight) faults.add(`the note fills ${text.offsetHeight} of ${box.clientHeight} px`);
  return [...faults];
}
