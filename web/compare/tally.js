// Counts the votes, and says what they show.
import { counted } from "./elements.js";

const CHANCE = 0.05;

export function tally(pairs) {
  const count = { wins: 0, losses: 0, ties: 0 };
  for (const { vote, sides } of pairs.filter((pair) => pair.vote)) {
    count[vote === "alike" ? "ties" : sides[Number(vote === "right")].side === "with" ? "wins" : "losses"] += 1;
  }
  return count;
}

/** The two-sided sign test: how often a coin would fall at least this unevenly. */
export function signTest(wins, losses) {
  const tosses = wins + losses;
  let [logTerm, tail] = [-tosses * Math.LN2, 0];
  for (let heads = 0; heads <= Math.min(wins, losses); heads++) {
    tail += Math.exp(logTerm);
    logTerm += Math.log((tosses - heads) / (heads + 1));
  }
  return Math.min(2 * tail, 1);
}

export function verdict({ wins, losses }) {
  if (signTest(wins, losses) >= CHANCE) {
    const needed = wins + losses < 6 ? "It takes at least six that prefer a side." : `Chance can give ${wins} to ${losses}.`;
    return `There are too few votes to tell. ${needed}`;
  }
  const share = `${Math.max(wins, losses)} of the ${counted(wins + losses, "pair")} in which you preferred a side`;
  return `Feedback Guidance is ${wins > losses ? "better" : "worse"} than plain CFG here: it ${wins > losses ? "won" : "lost"} ${share}.`;
}
