// Builds a template in the page, which alone knows each node's size and the order of its widgets.
({ nodes, groups, downloads, note }) => {
  const WIDTH = 330, GAP = 22, TITLE = LiteGraph.NODE_TITLE_HEIGHT, HEADING = 56;
  const SIZES = {
    FBGTracer: [560, 760], FBGToyPlot: [440, 640], SaveImage: [WIDTH, 400], SaveVideo: [WIDTH, 420],
    CLIPTextEncode: [WIDTH, 90],
  };
  // While it runs, a sampler grows a line that shows the scale.
  const SPARE = { KSampler: 44, KSamplerAdvanced: 44, SamplerCustomAdvanced: 44 };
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
    node.setSize(SIZES[class_type] ?? [WIDTH, node.computeSize()[1] + (SPARE[class_type] ?? 0)]);
  }

  const text = LiteGraph.createNode("MarkdownNote");
  graph.add(text);
  text.title = "Read me";
  text.widgets[0].value = note;
  text.pos = [0, TITLE];
  text.setSize([WIDTH + 2 * GAP, 190]);

  let left = 0;
  for (let column = 0; column <= Math.max(...groups.map((group) => group.column)); column++) {
    const here = groups.filter((group) => group.column === column);
    const width = Math.max(...here.flatMap((group) => group.nodes.map((id) => made[id].size[0]))) + 2 * GAP;
    let top = column ? 0 : TITLE + text.size[1] + 2 * GAP;
    for (const { title, colour, nodes: members } of here) {
      let y = top + HEADING;
      for (const id of members) {
        made[id].pos = [left + GAP, y + TITLE];
        y += TITLE + made[id].size[1] + GAP;
      }
      const group = new LiteGraph.LGraphGroup(title);
      graph.add(group);
      Object.assign(group, { color: colour, pos: [left, top], size: [width, y - top] });
      top = y + 2 * GAP;
    }
    left += width + 2 * GAP;
  }

  const height = Math.max(...graph.groups.map((group) => group.pos[1] + group.size[1]));
  const scale = Math.min(1, 1680 / left, 880 / height);
  Object.assign(app.canvas.ds, { scale, offset: [80 / scale, 150 / scale] });
  app.canvas.setDirty(true, true);
  return { x: 70, y: 140, width: left * scale, height: height * scale + 20 };
}
