// Builds a template in the page, which alone knows each node's size and the order of its widgets.
// The page draws no text when zoomed far out, so a template must stay small enough to fit a laptop's screen.
({ nodes, groups, downloads, folded, note }) => {
  const WIDTH = 290, GAP = 12, TITLE = LiteGraph.NODE_TITLE_HEIGHT, HEADING = 42;
  const SIZES = {
    FBGTracer: [500, 760], FBGToyPlot: [370, 540], SaveImage: [WIDTH, 250], SaveVideo: [WIDTH, 330],
    CLIPTextEncode: [WIDTH, 90],
  };
  // The Vue view draws a node taller than the canvas does, and more so with advanced inputs shown.
  const roomInVue = (node) => (node.flags.collapsed ? 14 : node.computeSize()[1] + 40 + 4 * (node.widgets?.length ?? 0));
  const graph = app.graph, made = {};
  graph.clear();

  for (const [id, { class_type, inputs, _meta }] of Object.entries(nodes)) {
    const node = (made[id] = LiteGraph.createNode(class_type));
    graph.add(node);
    if (_meta.title) node.title = _meta.title;
    if (downloads[id]) node.properties.models = [downloads[id]];
    for (const widget of node.widgets ?? []) {
      if (widget.options?.values?.includes?.("randomize")) widget.value = "fixed";
      else if (/seed$/.test(widget.name)) widget.value = 0;
    }
    for (const [name, value] of Object.entries(inputs)) {
      if (Array.isArray(value)) made[value[0]].connect(value[1], node, node.findInputSlot(name));
      else node.widgets.find((widget) => widget.name === name).value = value;
    }
    node.setSize(SIZES[class_type] ?? [WIDTH, node.computeSize()[1]]);
    node.flags.collapsed = folded.includes(id);
  }

  const text = LiteGraph.createNode("MarkdownNote");
  graph.add(text);
  text.title = "Read me";
  text.widgets[0].value = note;
  text.setSize([WIDTH + 2 * GAP, 190 + 30 * Object.keys(downloads).length]);

  let left = 0;
  for (let column = 0; column <= Math.max(...groups.map((group) => group.column)); column++) {
    const here = groups.filter((group) => group.column === column);
    const width = Math.max(...here.flatMap((group) => group.nodes.map((id) => made[id].size[0]))) + 2 * GAP;
    const hasNote = column === groups[0].column;
    if (hasNote) text.pos = [left, TITLE];
    let top = hasNote ? TITLE + text.size[1] + GAP : 0;
    for (const { title, colour, nodes: members } of here) {
      let y = top + HEADING;
      for (const node of members.map((id) => made[id])) {
        node.pos = [left + GAP, y + TITLE];
        y += TITLE + Math.max(node.flags.collapsed ? 0 : node.size[1] + GAP, roomInVue(node));
      }
      const group = new LiteGraph.LGraphGroup(title);
      graph.add(group);
      Object.assign(group, { color: colour, pos: [left, top], size: [width, y - top] });
      top = y + GAP;
    }
    left += width + GAP;
  }

  const height = Math.max(...graph.groups.map((group) => group.pos[1] + group.size[1]));
  const scale = Math.min(1, 1270 / left, 620 / height);
  Object.assign(app.canvas.ds, { scale, offset: [76 / scale, 110 / scale] });
  app.canvas.setDirty(true, true);
  return { x: 70, y: 100, width: left * scale, height: height * scale + 20 };
}
