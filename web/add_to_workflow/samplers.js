// Reads an API prompt: which nodes sample, and which of them lack Feedback Guidance.
export const FEEDBACK_NODES = ["FBGAuto", "FBGApply", "FBGPaper", "FBGGuider"];
const SAMPLER_OUTPUTS = ["GUIDER", "LATENT", "IMAGE"];
const MAY_CARRY_A_MODEL = /^(MODEL|\*)$|MATCHTYPE|PIPE|CONTEXT/;

const isLink = Array.isArray;

function inputsOfType({ inputTypes }, type) {
  return Object.keys(inputTypes).filter((name) => inputTypes[name] === type);
}

function mainModelInputs(definition) {
  const names = inputsOfType(definition, "MODEL");
  return names.includes("model") ? ["model"] : names.filter((name) => !/negative|uncond/.test(name));
}

function cfgInputs(definition) {
  const names = inputsOfType(definition, "FLOAT");
  return names.includes("cfg") ? ["cfg"] : names.filter((name) => /(^|_)cfg(_|$)/i.test(name));
}

/** Judged by shape and not by name, so that other packs' samplers count. */
function isSampler(definition) {
  if (!definition?.outputTypes.some((type) => SAMPLER_OUTPUTS.includes(type))) return false;
  const isGuider = definition.outputTypes.includes("GUIDER");
  return mainModelInputs(definition).length > 0 && (isGuider || cfgInputs(definition).length > 0);
}

/** Either side of a switch counts, and so does a value that is only known when the workflow runs. */
function canExceedOne(prompt, value, seen = []) {
  if (!isLink(value)) return value > 1;
  const [id] = value;
  if (seen.includes(id)) return false;
  const { inputs } = prompt[id];
  const names = Object.keys(inputs);
  const isSwitch = names.includes("on_true") || names.includes("on_false");
  const isConstant = names.length === 1 && names[0] === "value";
  if (!isSwitch && !isConstant) return true;
  const choices = isSwitch ? [inputs.on_true, inputs.on_false] : [inputs.value];
  return choices.some((choice) => canExceedOne(prompt, choice, [...seen, id]));
}

/** The ids of the nodes that a model has passed through. A patch or a merge keeps only its first model's options. */
function modelPath(prompt, definitions, link) {
  const path = new Set(isLink(link) ? [link[0]] : []);
  for (const id of path) {
    const { class_type, inputs } = prompt[id];
    const inputTypes = definitions.get(class_type)?.inputTypes ?? {};
    const main = ["model", "model1"].find((name) => inputTypes[name] === "MODEL" && isLink(inputs[name]));
    for (const name of main ? [main] : Object.keys(inputs)) {
      if (isLink(inputs[name]) && MAY_CARRY_A_MODEL.test(inputTypes[name] ?? "*")) path.add(inputs[name][0]);
    }
  }
  return [...path];
}

function stateOf(prompt, definition, id, path) {
  const { inputs } = prompt[id];
  if (!path.length) return "unconnected";
  if ([id, ...path].some((each) => FEEDBACK_NODES.includes(prompt[each].class_type))) return "guided";
  const cfgs = cfgInputs(definition).map((name) => inputs[name]);
  // Lightricks' guiders keep their cfg in a list or on another node.
  if (!cfgs.length && "negative" in inputs) return "lacking";
  const overrides = path.filter((each) => prompt[each].class_type === "CFGOverride");
  if (cfgs.length) cfgs.push(...overrides.map((each) => prompt[each].inputs.cfg));
  return cfgs.some((cfg) => canExceedOne(prompt, cfg)) ? "lacking" : "cfg 1";
}

/** One entry for each main model input of each sampler or guider that will run. */
export function findSamplers(prompt, definitions) {
  const samplers = Object.entries(prompt).flatMap(([id, { class_type, inputs, _meta }]) => {
    const definition = definitions.get(class_type);
    if (!isSampler(definition)) return [];
    return mainModelInputs(definition).map((input) => {
      const path = modelPath(prompt, definitions, inputs[input]);
      return { id, input, path, title: _meta?.title ?? class_type, state: stateOf(prompt, definition, id, path) };
    });
  });
  // Some packs' samplers hand their model on, and the guidance with it.
  const lacking = samplers.filter(({ state }) => state === "lacking").map(({ id }) => id);
  return samplers.map((sampler) =>
    sampler.path.some((id) => lacking.includes(id)) ? { ...sampler, state: "inherits" } : sampler,
  );
}
