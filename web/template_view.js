// Opens our templates as large as the window allows. The page's own fit leaves their text too small on a laptop.
import { app } from "../../scripts/app.js";
import { around, savedBox } from "./add_to_workflow/placement.js";
import { pageHasSetItsView } from "./add_to_workflow/view.js";

const MARGIN = { left: 70, top: 136, right: 6, bottom: 8 }; // the side bar, the tabs and the Run button
const MINIMAP = 256;

function fittingView({ canvas, ds, graph }) {
  const view = canvas.getBoundingClientRect();
  const [width, height] = [view.width - MARGIN.left - MARGIN.right, view.height - MARGIN.top - MARGIN.bottom];
  const boxes = graph.nodes.map(savedBox);
  const dots = [...graph.reroutes.values()].map(({ pos: [x, y] }) => ({ left: x - 10, top: y - 10, right: x, bottom: y }));
  const { left, top, right, bottom } = around([...boxes, ...dots]);
  const besideMinimap = (box) => Math.max((width - MINIMAP) / (box.right - left), (height - MINIMAP) / (box.bottom - top));
  const scale = Math.max(ds.min_scale, Math.min(1, width / (right - left), height / (bottom - top), ...boxes.map(besideMinimap)));
  return { scale, offset: [MARGIN.left / scale - left, MARGIN.top / scale - top] };
}

app.registerExtension({
  name: "FeedbackGuidance.templateView",
  afterConfigureGraph() {
    const { extra } = app.rootGraph;
    if (!extra.fbg_unopened) return;
    // From now on the view is the artist's: undo, a change of tab and a saved copy all keep it.
    delete extra.fbg_unopened;
    const view = fittingView(app.canvas);
    const takeView = () => {
      Object.assign(app.canvas.ds, view);
      app.canvas.setDirty(true, true);
    };
    // Nodes 2.0 measures its slots in the first frame, so the view must be there by then. A newer page fits later.
    takeView();
    pageHasSetItsView().then(takeView);
  },
});
