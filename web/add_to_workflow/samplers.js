// Reads an API prompt: which nodes sample, and which of them lack Feedback Guidance.
import { canExceedOne, isLink, switchesToTurn } from "./cfg.js";

export const FEEDBACK_NODES = ["FBGAuto", "FBGApply", "FBGPaper", "FBGGuider"];
export const SENDER = "Anything Everywhere";
const SAMPLER_OUTPUTS = ["GUIDER", "LATENT", "IMAGE", "UPSCALER", "KSAMPLER", "KSAMPLER_ADVANCED"];
const PIPE = /PIPE|CONTEXT/;
const MAY_CARRY_A_MODEL = /^(MODEL|\*)$|MATCHTYPE|PIPE|CONTEXT/;

const isFeedback = ({ class_type }) => FEEDBACK_NODES.includes(class_type);
export const isSender = ({ class_type }) => class_type?.startsWith(SENDER);

function inputsOfType({ inputTypes }, type) {
  return Object.keys(inputTypes).filter((name) => inputTypes[name] === type);
}

function mainModelInputs(definition) {
  const names = inputsOfType(definition, "MODEL");
  return names.includes("model") ? ["model"] : names.filter((name) => !/negative|uncond/.test(name));
}

const pipeInput = ({ inputTypes }) => Object.keys(inputTypes).find((name) => PIPE.test(inputTypes[name]));

function cfgInputs(definition) {
  const names = inputsOfType(definition, "FLOAT");
  return names.includes("cfg") ? ["cfg"] : names.filter((name) => /(^|_)cfg(_|$)/i.test(name));
}

/** Judged by shape and not by name, so that other packs' samplers count. */
function isSampler(definition) {
  if (!definition?.outputTypes.some((type) => SAMPLER_OUTPUTS.includes(type))) return false;
  const isGuider = definition.outputTypes.includes("GUIDER");
  const takesModel = mainModelInputs(definition).length > 0 || pipeInput(definition) !== undefined;
  return takesModel && (isGuider || cfgInputs(definition).length > 0);
}

/** The ids of the nodes that a model has passed through. A patch or a merge keeps only its first model's options. */
function modelPath(prompt, definitions, link) {
  const path = new Set(isLink(link) && link[0] in prompt ? [link[0]] : []);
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

/** The inputs by which a sampler gets its model: a pipe, unless a model's own wire overrides it. */
function sourcesOf(definition, inputs) {
  const [models, pipe] = [mainModelInputs(definition), pipeInput(definition)];
  const usesPipe = !models.length || (isLink(inputs[pipe]) && !models.some((name) => isLink(inputs[name])));
  return usesPipe ? [pipe] : models;
}

function cfgsOf(prompt, definition, id, path) {
  const { inputs } = prompt[id];
  const own = cfgInputs(definition).map((name) => inputs[name]);
  // Lightricks' guiders keep their cfg in a list or on another node.
  if (!own.length) return "negative" in inputs ? [Infinity] : [];
  const overrides = path.filter((each) => prompt[each].class_type === "CFGOverride");
  return [...own, ...overrides.map((each) => prompt[each].inputs.cfg)];
}

/** The models that Anything Everywhere hands to unconnected inputs. It lays those wires only for Run. */
function sentModels(prompt, definitions) {
  const isModel = (link) => isLink(link) && definitions.get(prompt[link[0]]?.class_type)?.outputTypes[link[1]] === "MODEL";
  return Object.values(prompt).filter(isSender).flatMap(({ inputs }) => Object.values(inputs).filter(isModel));
}

/** The nodes that a model has passed through. Of several that are sent without wires, an unguided one counts. */
function wholePath(prompt, definitions, id, input) {
  const wired = modelPath(prompt, definitions, prompt[id].inputs[input]);
  const lacksModel = (each) => definitions.get(prompt[each].class_type)?.inputTypes.model === "MODEL" && !isLink(prompt[each].inputs.model);
  if (wired.length && !wired.some(lacksModel)) return wired;
  const sent = sentModels(prompt, definitions).map((link) => modelPath(prompt, definitions, link));
  return [...wired, ...(sent.find((path) => !path.some((each) => isFeedback(prompt[each]))) ?? sent[0] ?? [])];
}

function describe(prompt, definitions, id, input) {
  const definition = definitions.get(prompt[id].class_type);
  const titleOf = (each) => prompt[each]._meta?.title ?? prompt[each].class_type;
  const path = wholePath(prompt, definitions, id, input);
  const guides = [id, ...path].filter((each) => isFeedback(prompt[each]));
  const cfgs = cfgsOf(prompt, definition, id, path);
  const sampler = { id, input, path, guides, title: titleOf(id), switches: switchesToTurn(prompt, cfgs) };
  if (!path.length) return { ...sampler, state: "unconnected" };
  if (guides.length) return { ...sampler, state: "guided" };
  if (!cfgs.some((cfg) => canExceedOne(prompt, cfg))) return { ...sampler, state: "cfg 1" };
  if (input !== pipeInput(definition)) return { ...sampler, state: "lacking" };
  const packer = path.find((each) => isLink(prompt[each].inputs.model));
  return { ...sampler, state: "piped", packer: packer && titleOf(packer) };
}

/** One entry for each main model input of each sampler or guider that will run. */
export function findSamplers(prompt, definitions) {
  const samplers = Object.entries(prompt).flatMap(([id, { class_type, inputs }]) => {
    const definition = definitions.get(class_type);
    if (!isSampler(definition)) return [];
    return sourcesOf(definition, inputs).map((input) => describe(prompt, definitions, id, input));
  });
  // Some packs' samplers hand their model on, and the guidance with it.
  const lacking = samplers.filter(({ state }) => state === "lacking").map(({ id }) => id);
  return samplers.map((sampler) =>
    sampler.path.some((id) => lacking.includes(id)) ? { ...sampler, state: "inherits" } : sampler,
  );
}
