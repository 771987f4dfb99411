// Follows a cfg through an API prompt's constants and switches.
export const isLink = Array.isArray;
const isSwitch = (inputs) => "on_true" in inputs || "on_false" in inputs;
const isConstant = (inputs) => Object.keys(inputs).join() === "value";

/** Either side of a switch counts, and so does a value that is only known when the workflow runs. */
export function canExceedOne(prompt, value, seen = []) {
  if (!isLink(value)) return value > 1;
  const [id] = value;
  if (seen.includes(id)) return false;
  const { inputs } = prompt[id];
  if (!isSwitch(inputs) && !isConstant(inputs)) return true;
  const choices = isSwitch(inputs) ? [inputs.on_true, inputs.on_false] : [inputs.value];
  return choices.some((choice) => canExceedOne(prompt, choice, [...seen, id]));
}

/** The widget that sets an input, with its value. Nothing, if that is only known in the run. */
function widgetBehind(prompt, id, input, seen = []) {
  const value = prompt[id].inputs[input];
  if (!isLink(value)) return { id, input, value };
  if (seen.includes(id) || !isConstant(prompt[value[0]].inputs)) return;
  return widgetBehind(prompt, value[0], "value", [...seen, id]);
}

/** The switch that keeps a cfg at 1 which could be higher. */
function switchHolding(prompt, value, seen = []) {
  if (!isLink(value) || seen.includes(value[0])) return;
  const [id] = value;
  const { inputs } = prompt[id];
  if (isConstant(inputs)) return switchHolding(prompt, inputs.value, [...seen, id]);
  const widget = isSwitch(inputs) && widgetBehind(prompt, id, "switch");
  if (typeof widget?.value !== "boolean") return;
  const chosen = widget.value ? inputs.on_true : inputs.on_false;
  return canExceedOne(prompt, chosen) ? switchHolding(prompt, chosen, [...seen, id]) : widget;
}

/** Empty unless every cfg is at 1 as the switches stand, and one of them could raise it. */
export function switchesToTurn(prompt, cfgs) {
  const switches = cfgs.filter((cfg) => canExceedOne(prompt, cfg)).map((cfg) => switchHolding(prompt, cfg));
  return switches.every(Boolean) ? switches : [];
}
